//! The chains of pointers that lead from global variables to the heap.

use std::collections::HashSet;
use std::ops::Range;

use hitm_recording::container::Fields;
use hitm_recording::objects::{Holder, LiveObject, Step};

use super::glibc::is_libc;
use super::pages::Pages;
use crate::allocations::FILE_NAME;
use crate::live::{Look, Process, Region};

/// How much is searched: of all variables, of each object that they lead to, and of all of those.
const MOST_GLOBAL_BYTES: u64 = 8 << 20;
const MOST_OBJECT_BYTES: u64 = 64 << 10;
const MOST_HEAP_BYTES: u64 = 1 << 20;
const MOST_POINTERS: usize = 1 << 16;
const LONGEST_CHAIN: usize = 3;
/// What is searched of an object that has no size before it.
const USUAL_OBJECT_BYTES: u64 = 512;
/// A pointer may pass over this much: an array's count, a shared pointer's, or padding to a line.
const LONGEST_PREFIX: u64 = 128;
const MOST_TRIED: usize = 32;
const MOST_HOLDERS: usize = 4;

struct Pointer {
    at: u64,
    to: u64,
    /// The position of the one that led to it, unless it is in a global.
    parent: Option<u32>,
}

/// The pointers that one search found, nearest to the globals first.
pub struct Pointers {
    pub time: u64,
    all: Vec<Pointer>,
    /// Their positions, by what they point to.
    by_target: Vec<u32>,
}

/// The segments of a loaded file that can be written, by the program headers at its start.
fn variables(process: &Process, first: &Region) -> Option<Vec<Range<u64>>> {
    const LOAD: u32 = 1;
    const WRITABLE: u32 = 2;
    const ENTRY: usize = 56;
    let mut start = [0; 2048];
    process.read(first.range.start, &mut start).filter(|()| start.starts_with(b"\x7fELF\x02"))?;
    let (table, count) = (Fields(&start[32..]).u64()?, Fields(&start[56..]).read::<u16>()?);
    let segments = start.get(table as usize..)?.chunks_exact(ENTRY).take(count.into());
    let mut loaded = segments
        .map(Fields)
        .filter_map(|mut entry| {
            let (kind, flags, [_, address, _, _, size]) =
                (entry.u32()?, entry.u32()?, entry.read::<[u64; 5]>()?);
            (kind == LOAD).then_some((flags & WRITABLE != 0, address, size))
        })
        .peekable();
    let bias = first.range.start.wrapping_sub(loaded.peek()?.1);
    let bytes = |(_, address, size): (bool, u64, u64)| {
        let start = address.wrapping_add(bias) & !7;
        start..start.saturating_add(size).saturating_add(address % 8)
    };
    Some(loaded.filter(|segment| segment.0).map(bytes).collect())
}

/// A runtime's own variables only point into the heap to manage it.
fn is_programs(region: &Region) -> bool {
    let runtimes = ["ld-", "libstdc++", "libjemalloc", "libtcmalloc", "libmimalloc", FILE_NAME];
    !is_libc(region) && !runtimes.iter().any(|name| region.file_name_starts_with(name))
}

impl Pointers {
    pub fn search(pages: &mut Pages, look: &Look) -> Self {
        let (process, mut room) = (pages.process, MOST_GLOBAL_BYTES);
        let mut found = Self { time: look.now, all: Vec::new(), by_target: Vec::new() };
        let has_code =
            |file: &Region| process.maps.iter().any(|it| it.inode == file.inode && it.is_code());
        let files =
            process.maps.iter().filter(|it| it.inode != 0 && it.offset == 0 && !it.is_shared);
        let files = files.filter(|file| is_programs(file) && has_code(file));
        for bytes in files.filter_map(|file| variables(process, file)).flatten() {
            // No one file takes all the room.
            let len = (bytes.end - bytes.start).min(room / 2);
            found.scan(process, bytes.start..bytes.start + len, None);
            room -= len;
        }
        let (mut seen, mut room, mut level) = (HashSet::new(), MOST_HEAP_BYTES, 0..0);
        for _ in 1..LONGEST_CHAIN {
            level = level.end..found.all.len();
            for position in level.clone() {
                let start = found.all[position].to;
                if room > 0 && seen.insert(start) {
                    let len = likely_size(pages, start).min(room);
                    found.scan(process, start..start + len, Some(position as u32));
                    // A read costs much the same, however short.
                    room = room.saturating_sub(len.max(USUAL_OBJECT_BYTES));
                }
            }
        }
        found.by_target = Vec::from_iter(0..found.all.len() as u32);
        found.by_target.sort_unstable_by_key(|&position| found.all[position as usize].to);
        found
    }

    fn scan(&mut self, process: &Process, bytes: Range<u64>, parent: Option<u32>) {
        const STEP: u64 = 64 << 10;
        let heaps = || process.maps.iter().filter(|region| region.may_be_heap());
        let Some((first, last)) = heaps().next().zip(heaps().next_back()) else { return };
        let is_to_heap = |to: u64| {
            (first.range.start..last.range.end).contains(&to)
                && to.is_multiple_of(8)
                && process.region(to).is_some_and(Region::may_be_heap)
        };
        for start in bytes.clone().step_by(STEP as usize) {
            let mut part = vec![0; STEP.min(bytes.end - start) as usize];
            if process.read(start, &mut part).is_none() {
                return;
            }
            let words = part.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
            let pointers = (start..).step_by(8).zip(words).filter(|&(_, to)| is_to_heap(to));
            let pointers = pointers.map(|(at, to)| Pointer { at, to, parent });
            self.all.extend(pointers.take(MOST_POINTERS - self.all.len()));
        }
    }

    /// The chains to an object. The search only guessed how large those on the way are, so
    /// `allocation` is asked for the one that holds an address.
    pub fn holders(
        &self,
        object: &LiveObject,
        mut allocation: impl FnMut(u64) -> Option<Range<u64>>,
    ) -> Vec<Holder> {
        let from = |to: u64| self.by_target.partition_point(|&it| self.all[it as usize].to < to);
        let end = object.end().min(object.start + LONGEST_PREFIX + 1);
        let mut near = self.by_target[from(object.start)..from(end)].to_vec();
        near.sort_unstable();
        let chains = near.into_iter().take(MOST_TRIED).filter_map(|position| {
            let mut pointer = &self.all[position as usize];
            let (into, mut steps) = (pointer.to - object.start, Vec::new());
            while let Some(parent) = pointer.parent.map(|it| &self.all[it as usize]) {
                let outer = allocation(parent.to).filter(|outer| {
                    let is_at_start = parent.to - outer.start <= LONGEST_PREFIX;
                    is_at_start && outer.contains(&pointer.at) && outer.start != object.start
                })?;
                steps.insert(
                    0,
                    Step { offset: pointer.at - parent.to, room: outer.end - parent.to },
                );
                pointer = parent;
            }
            Some(Holder { global: pointer.at, steps, into })
        });
        chains.take(MOST_HOLDERS).collect()
    }
}

/// By the header that glibc's allocator would have put there.
fn likely_size(pages: &mut Pages, start: u64) -> u64 {
    let size = pages.word(start - 8).map(|word| word & !7);
    let size = size.filter(|size| (32..1 << 32).contains(size) && size.is_multiple_of(16));
    size.map_or(USUAL_OBJECT_BYTES, |size| MOST_OBJECT_BYTES.min(size - 8))
}

/// Whether a chain still ends at its object.
pub fn leads_to(pages: &mut Pages, holder: &Holder, start: u64) -> bool {
    let first = pages.word(holder.global);
    let last = first.and_then(|to| {
        holder.steps.iter().try_fold(to, |to, step| pages.word(to.checked_add(step.offset)?))
    });
    last == Some(start + holder.into)
}
