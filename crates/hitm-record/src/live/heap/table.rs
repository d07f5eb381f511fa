//! The table of live allocations that the preloaded library keeps. `library.c` defines it.

use std::ops::Range;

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
const CELLS_PER_AREA: u64 = 1 << 16;

/// Its address.
pub struct Table(u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    start: u64,
    end: u64,
    site: u64,
}

impl Entry {
    fn of([low, high]: [u64; 2]) -> Self {
        let start = low & ADDRESS;
        Self { start, end: start + (low >> 48 | high >> 48 << 16), site: high & ADDRESS }
    }
}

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

    /// The allocation with this start.
    pub fn at(&self, pages: &mut Pages, start: u64) -> Option<LiveObject> {
        let entry = (0..).zip(LEVELS).find_map(|(level, (shift, _))| {
            let words = pages.pair(self.slot(level, start >> shift))?;
            Some(Entry::of(words)).filter(|entry| entry.start == start)
        })?;
        Some(self.object(pages, entry))
    }

    /// The first allocation that overlaps some bytes. If that overlaps another, one of them was
    /// freed in a way that the library does not see.
    pub fn first_in(&self, pages: &mut Pages, bytes: &Range<u64>) -> Option<LiveObject> {
        let mut found = Vec::new();
        for (level, (shift, bound)) in (0..).zip(LEVELS) {
            let (mut cell, last) =
                (bytes.start.saturating_sub(1 << bound) >> shift, bytes.end >> shift);
            while cell <= last {
                let in_area = CELLS_PER_AREA - cell % CELLS_PER_AREA;
                let slots = pages.rest(self.slot(level, cell))?.as_chunks::<16>().0;
                let slots = &slots[..slots.len().min(in_area.min(last + 1 - cell) as usize)];
                let numbers = slots.iter().map(|slot| u128::from_le_bytes(*slot));
                let entries = numbers.map(|slot| Entry::of([slot as u64, (slot >> 64) as u64]));
                found.extend(entries.filter(|it| it.start < bytes.end && bytes.start < it.end));
                cell += slots.len().max(1) as u64;
            }
        }
        found.sort_unstable();
        found.dedup();
        let first = *found.first()?;
        found.get(1).is_none_or(|next| next.start >= first.end).then(|| self.object(pages, first))
    }

    fn slot(&self, level: u64, cell: u64) -> u64 {
        let area = (cell / CELLS_PER_AREA) << 3 | level;
        self.0 + (cell + (area.wrapping_mul(GOLDEN) >> 40)) % SLOTS * SLOT_BYTES
    }

    fn object(&self, pages: &mut Pages, Entry { start, end, site }: Entry) -> LiveObject {
        let site = self.returns(pages, site);
        LiveObject { start, size: end - start, site, ..LiveObject::default() }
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
