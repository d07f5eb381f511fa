//! Follows the chunks of one of glibc's heaps.
//!
//! Each chunk starts with two words: the size of the one before, if that is free, and its own size
//! with three flags. A program's data can look like them, and so can a header that was left behind
//! when two chunks merged. So a chunk is only believed if the chain from the heap's start leads to it.

use std::ops::Range;

use super::Found;
use super::pages::Pages;
use crate::live::Look;

pub const HEADER: u64 = 16;
const SMALLEST: u64 = 32;
pub const PREVIOUS_IN_USE: u64 = 1;
pub const IS_MAPPED: u64 = 2;
pub const OF_THREAD_ARENA: u64 = 4;
pub const FLAGS: u64 = 7;

/// A large heap is not followed from its start each time, but from landmarks about this far apart.
const LANDMARK_BYTES: u64 = 16 << 10;
/// A walk starts at least this far before its goal, so that it passes what may have absorbed that.
const RUN_UP: u64 = 4 << 10;
/// The landmarks are found again after this many nanoseconds for each of them.
const LIFETIME_PER_LANDMARK: u64 = 10_000_000;

/// Where a heap's chunks are.
pub struct Extent {
    pub chunks: Range<u64>,
    /// [`OF_THREAD_ARENA`] or nothing, which its chunks have while they are in use.
    pub arena_flag: u64,
}

#[derive(Clone, Copy, PartialEq)]
struct Chunk {
    at: u64,
    size: u64,
}

/// What is kept of one heap from look to look.
#[derive(Default)]
pub struct Landmarks {
    /// In order.
    chunks: Vec<Chunk>,
    since: u64,
}

impl Chunk {
    fn at(pages: &mut Pages, at: u64) -> Option<(Self, u64)> {
        let word = pages.word(at + 8)?;
        let (size, flags) = (word & !FLAGS, word & FLAGS);
        let is_sane = (SMALLEST..1 << 47).contains(&size) && size.is_multiple_of(HEADER);
        (is_sane && flags & IS_MAPPED == 0).then_some((Self { at, size }, flags))
    }

    fn end(self) -> u64 {
        self.at + self.size
    }

    /// Whether nothing but a fence can follow it.
    fn is_last(self, heap: &Extent) -> bool {
        self.end() + SMALLEST >= heap.chunks.end
    }

    /// The chunk after it, and whether this one is in use, if the two agree.
    fn next(self, pages: &mut Pages, heap: &Extent) -> Option<(Self, bool)> {
        let (_, own_flags) = Self::at(pages, self.at)?;
        let (next, flags) = Self::at(pages, self.end())?;
        let is_in_use = flags & PREVIOUS_IN_USE != 0;
        let agree = match is_in_use {
            true => own_flags & OF_THREAD_ARENA == heap.arena_flag,
            false => own_flags & PREVIOUS_IN_USE != 0 && pages.word(next.at)? == self.size,
        };
        // The last may have grown since the heap's end was read.
        let fits = next.end() <= heap.chunks.end || next.end().is_multiple_of(4096);
        (agree && fits).then_some((next, is_in_use))
    }

    /// Whether it waits in a thread's cache or a fast bin, whose chunks count as in use. Their
    /// first word is the next one's address, mixed with their own.
    fn is_cached(self, pages: &mut Pages) -> bool {
        let start = self.at + HEADER;
        let Some(next) = pages.word(start).map(|word| word ^ start >> 12) else { return false };
        let is_heap = pages.process.region(next).is_some_and(|region| region.may_be_heap());
        let mut has_own_size =
            |at: u64| Self::at(pages, at).is_some_and(|(other, _)| other.size == self.size);
        // A thread's cache points to a chunk's data, and a fast bin to its header.
        let is_link = is_heap && next.is_multiple_of(HEADER);
        next == 0 || is_link && (has_own_size(next - HEADER) || has_own_size(next))
    }
}

impl Landmarks {
    /// The first allocation that overlaps some bytes of the heap.
    pub fn first_in(
        &mut self,
        pages: &mut Pages,
        heap: &Extent,
        bytes: &Range<u64>,
        look: &Look,
    ) -> Found {
        if look.now.saturating_sub(self.since) > self.chunks.len() as u64 * LIFETIME_PER_LANDMARK {
            *self = Self { chunks: Vec::new(), since: look.now };
        }
        self.walk(pages, heap, bytes, look).unwrap_or(Found::Unsure)
    }

    fn start(&mut self, pages: &mut Pages, heap: &Extent, address: u64) -> Option<Chunk> {
        loop {
            let before = self.chunks.partition_point(|chunk| chunk.end() + RUN_UP <= address);
            let Some(&landmark) = self.chunks[..before].last() else {
                return Some(Chunk::at(pages, heap.chunks.start)?.0);
            };
            let is_there = Chunk::at(pages, landmark.at).is_some_and(|it| it.0 == landmark);
            if is_there && landmark.next(pages, heap).is_some() {
                return Some(landmark);
            }
            self.chunks.remove(before - 1);
        }
    }

    fn walk(
        &mut self,
        pages: &mut Pages,
        heap: &Extent,
        goal: &Range<u64>,
        look: &Look,
    ) -> Option<Found> {
        let first = self.start(pages, heap, goal.start)?;
        let (mut chunk, mut passed) = (first, Vec::new());
        // An allocation includes the first word of the next header.
        let found = loop {
            if chunk.is_last(heap) || chunk.at + HEADER >= goal.end {
                break Some(Found::Free);
            }
            let Some((next, is_in_use)) = chunk.next(pages, heap) else { break None };
            if goal.start < next.at + 8 && is_in_use && !chunk.is_cached(pages) {
                let is_followed = next.is_last(heap) || next.next(pages, heap).is_some();
                break is_followed.then(|| Found::rounded(chunk.at + HEADER..next.at + 8));
            }
            chunk = next;
            if chunk.at >= passed.last().unwrap_or(&first).at + LANDMARK_BYTES {
                passed.push(chunk);
                if passed.len().is_multiple_of(8) && !look.has_time() {
                    break Some(Found::Later);
                }
            }
        };
        // A landmark from which the chain breaks may itself be a header that was left behind.
        let from = self.chunks.partition_point(|it| it.at < first.at + u64::from(found.is_some()));
        let to = self.chunks.partition_point(|it| it.at <= chunk.at);
        passed.retain(|_| found.is_some());
        if !passed.is_empty() || found.is_none() {
            self.chunks.splice(from..to, passed);
        }
        found
    }
}
