//! The table of live allocations that the preloaded library keeps. `library.c` defines it.

use hitm_recording::objects::LiveObject;

use super::pages::Pages;
use crate::allocations::FILE_NAME;

const MARK: &[u8; 16] = b"hitm allocation1";
const SLOTS: u64 = 1 << 22;
const SLOT_BYTES: u64 = 16;
const TRACES: u64 = 1 << 15;
const FRAMES: u64 = 8;
/// For each level, as powers of two: the bytes of a cell, and a bound on those of its objects.
const LEVELS: [(u32, u32); 5] = [(5, 9), (9, 16), (16, 24), (24, 32), (3, 9)];
const ADDRESS: u64 = (1 << 48) - 1;
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

pub struct Table(u64);

impl Table {
    pub fn detect(pages: &mut Pages) -> Option<Self> {
        let mut maps = pages.process.maps.iter();
        let data = maps.find(|it| it.is_writable() && it.file_name_starts_with(FILE_NAME))?;
        let is_mark = |words: [u64; 2]| words.map(u64::to_ne_bytes).as_flattened() == MARK;
        let mark = data.range.clone().step_by(8).find(|&at| pages.pair(at).is_some_and(is_mark))?;
        pages
            .word(mark + MARK.len() as u64)
            .filter(|&table| (1..ADDRESS).contains(&table))
            .map(Self)
    }

    /// The allocation that holds an address. If several claim to, one was freed in a way that the
    /// library does not see.
    pub fn find(&self, pages: &mut Pages, address: u64) -> Option<LiveObject> {
        let mut found = Vec::new();
        for (level, (shift, bound)) in (0..).zip(LEVELS) {
            for cell in address.saturating_sub(1 << bound) >> shift..=address >> shift {
                let area = cell >> 16 << 3 | level;
                let slot = (cell + (area.wrapping_mul(GOLDEN) >> 40)) % SLOTS;
                let [low, high] = pages.pair(self.0 + slot * SLOT_BYTES)?;
                let (start, size) = (low & ADDRESS, low >> 48 | high >> 48 << 16);
                if (start..start + size).contains(&address) {
                    found.push((start, size, high & ADDRESS));
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        let &[(start, size, site)] = &found[..] else { return None };
        Some(LiveObject { start, size, site: self.returns(pages, site), ..LiveObject::default() })
    }

    /// A site is one return address, or the number of a trace.
    fn returns(&self, pages: &mut Pages, site: u64) -> Vec<u64> {
        if site >= TRACES {
            return vec![site];
        }
        let trace = self.0 + SLOTS * SLOT_BYTES + site * FRAMES * 8;
        let frames = (0..FRAMES).map_while(|frame| pages.word(trace + frame * 8));
        frames.take_while(|&address| address != 0).collect()
    }
}
