//! Where glibc's allocator has its memory: the main heap, the heaps of threads' arenas, and the
//! chunks that have a mapping each.

use std::collections::HashMap;
use std::ops::Range;

use hitm_recording::PAGE_SIZE;

use super::Found;
use super::chunks::{
    Extent, FLAGS, HEADER, IS_MAPPED, Landmarks, OF_THREAD_ARENA, PREVIOUS_IN_USE,
};
use super::pages::Pages;
use crate::live::{Look, Region};

/// The alignment and the greatest size of a thread arena's heaps.
const THREAD_HEAP: u64 = 64 << 20;
/// The size of what starts each of them: before glibc 2.35, and since.
const HEAP_INFO_SIZES: [u64; 2] = [32, 48];
/// Somewhere in these bytes an arena ends, by the version.
const ARENA_SIZES: Range<u64> = 2080..2400;
/// A smaller chunk gets no mapping, unless the program asks for that.
const SMALLEST_MAPPED: u64 = 128 << 10;
const LARGEST_ALIGNMENT: u32 = 30;
/// So many pages of a mapping that are no chunk are passed over, in the search for one.
const MOST_OTHER_PAGES: usize = 64;
/// Before Linux 6.7, a thread's stack joins the mapping above it.
const USUAL_STACKS: [u64; 2] = [2 << 20, 8 << 20];
/// For so many nanoseconds, a search that has failed is not made again.
const FOREIGN_LIFETIME: u64 = 1_000_000_000;

pub struct Glibc {
    first_chunk: u64,
    /// By each heap's first chunk.
    landmarks: HashMap<u64, Landmarks>,
    /// The rest of each mapping in which the search for chunks gave up, and when it did.
    foreign: Vec<(Range<u64>, u64)>,
}

pub fn is_libc(region: &Region) -> bool {
    region.file_name_starts_with("libc.so") || region.file_name_starts_with("libc-2.")
}

/// A fork can split it into several mappings.
fn main_heap(pages: &Pages) -> Option<Range<u64>> {
    let mut parts = pages.process.maps.iter().filter(|region| region.name.as_os_str() == "[heap]");
    let first = parts.next()?;
    Some(first.range.start..parts.next_back().unwrap_or(first).range.end)
}

impl Glibc {
    /// `None` unless the C library's own variables point to both ends of a heap of chunks. Under
    /// another allocator, they do not.
    pub fn detect(pages: &mut Pages) -> Option<Self> {
        let (heap, process) = (main_heap(pages)?, pages.process);
        let data = process.maps.iter().filter(|region| is_libc(region) && region.is_writable());
        let words = data.flat_map(|region| region.range.clone().step_by(8));
        let pointers =
            words.filter_map(|address| pages.word(address)).filter(|it| heap.contains(it));
        let pointers = Vec::from_iter(pointers.map(|pointer| pointer.next_multiple_of(HEADER)));
        let mut is_top = |&chunk: &u64| {
            let end =
                pages.word(chunk + 8).and_then(|size| chunk.checked_add(size ^ PREVIOUS_IN_USE));
            end.is_some_and(|end| end.is_multiple_of(PAGE_SIZE) && end.abs_diff(heap.end) < 1 << 32)
        };
        pointers.iter().find(|chunk| is_top(chunk))?;
        let first_chunk = *pointers.iter().min()?;
        let [before, size] = pages.pair(first_chunk)?;
        (before == 0 && size & FLAGS == PREVIOUS_IN_USE).then(|| Self {
            first_chunk,
            landmarks: HashMap::new(),
            foreign: Vec::new(),
        })
    }

    /// The first allocation that overlaps some bytes of one page.
    pub fn first_in(&mut self, pages: &mut Pages, bytes: &Range<u64>, look: &Look) -> Found {
        let last = bytes.end - 1;
        let main = main_heap(pages).filter(|heap| heap.contains(&last));
        let main = main.map(|heap| Extent { chunks: self.first_chunk..heap.end, arena_flag: 0 });
        match main.or_else(|| thread_heap(pages, last)) {
            Some(heap) if heap.chunks.contains(&last) => {
                let landmarks = self.landmarks.entry(heap.chunks.start).or_default();
                landmarks.first_in(pages, &heap, bytes, look)
            }
            Some(_) => Found::Free,
            None => self.mapped_chunk(pages, last, look.now).map_or(Found::Unsure, Found::rounded),
        }
    }

    /// The kernel joins neighbouring mappings, so the chunks are followed from the start of all.
    fn mapped_chunk(&mut self, pages: &mut Pages, address: u64, now: u64) -> Option<Range<u64>> {
        self.foreign.retain(|(_, time)| now < time + FOREIGN_LIFETIME);
        if self.foreign.iter().any(|(bytes, _)| bytes.contains(&address)) {
            return None;
        }
        let region = &pages.process.region(address)?.range;
        let starts =
            USUAL_STACKS.iter().map(|size| region.start + size).filter(|&it| it <= address);
        let first =
            [region.start].into_iter().chain(starts).find(|&at| mapped_size(pages, at).is_some());
        let (mut at, mut passed) = (first.unwrap_or(region.start), 0);
        while at <= address {
            match mapped_size(pages, at) {
                Some(size) if address < at + size => {
                    return Some(aligned_start(pages, at, size)..at + size)
                        .filter(|it| it.start <= address);
                }
                Some(size) => at += size,
                None if passed < MOST_OTHER_PAGES => (at, passed) = (at + PAGE_SIZE, passed + 1),
                None => {
                    self.foreign.push((at..region.end, now));
                    break;
                }
            }
        }
        None
    }
}

/// Such a heap starts with its arena's address, the heap before it, its size, and how much of it
/// has been made accessible. The first one then holds the arena.
fn thread_heap(pages: &mut Pages, address: u64) -> Option<Extent> {
    let base = address - address % THREAD_HEAP;
    pages.process.region(base).filter(|it| it.may_be_heap() && it.range.contains(&address))?;
    let ([arena, before], [size, accessible]) = (pages.pair(base)?, pages.pair(base + 16)?);
    let (info_size, is_first) = (arena % THREAD_HEAP, before == 0);
    let is_heap = HEAP_INFO_SIZES.contains(&info_size)
        && before.is_multiple_of(THREAD_HEAP)
        && is_first == (arena == base + info_size)
        && pages.word(arena - info_size)? == arena
        && (PAGE_SIZE..=THREAD_HEAP).contains(&size)
        && [size, accessible].iter().all(|it| it.is_multiple_of(PAGE_SIZE));
    let start = match is_heap.then_some(is_first)? {
        true => arena_end(pages, arena)?.next_multiple_of(HEADER),
        false => base + info_size,
    };
    Some(Extent { chunks: start..base + size, arena_flag: OF_THREAD_ARENA })
}

/// An arena ends with the next arena, the next free one, its number of threads, its bytes, and the
/// most bytes that it has had.
fn arena_end(pages: &mut Pages, arena: u64) -> Option<u64> {
    ARENA_SIZES.step_by(8).map(|size| arena + size).find(|&end| {
        let [next, _, threads, bytes, most] =
            [5, 4, 3, 2, 1].map(|words| pages.word(end - 8 * words).unwrap_or(0));
        let are_sizes = [bytes, most].iter().all(|&it| it > 0 && it.is_multiple_of(PAGE_SIZE));
        are_sizes && threads < 1 << 22 && pages.process.region(next).is_some()
    })
}

/// The size of the chunk with a mapping of its own that starts at a page.
fn mapped_size(pages: &mut Pages, page: u64) -> Option<u64> {
    let [before, word] = pages.pair(page)?;
    let size = word ^ IS_MAPPED;
    let is_chunk = before == 0 && size.is_multiple_of(PAGE_SIZE) && size >= SMALLEST_MAPPED;
    // Advice or a policy for its pages can split a chunk's mapping.
    let last = pages.process.region(page.checked_add(size)? - 1);
    (is_chunk && last.is_some_and(Region::may_be_heap)).then_some(size)
}

/// An aligned allocation has a second header, which says how far it is from the first.
fn aligned_start(pages: &mut Pages, mapping: u64, size: u64) -> u64 {
    let starts = (5..=LARGEST_ALIGNMENT).flat_map(|bits| {
        let start = (mapping + HEADER).next_multiple_of(1 << bits);
        [start, start + (1 << bits)]
    });
    let mut leads = starts.map(|start| start - HEADER - mapping).filter(|&lead| lead < size);
    let lead =
        leads.find(|&lead| pages.pair(mapping + lead) == Some([lead, (size - lead) | IS_MAPPED]));
    mapping + lead.unwrap_or(0) + HEADER
}
