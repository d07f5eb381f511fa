//! Tells, in fixed memory, which accesses may be to a line of interest.
//!
//! Most of a recording is to lines that no other core ever had. One pass marks the lines that
//! matter, and the next keeps only accesses to marked lines. A few others slip through, which costs
//! only time, since the kept accesses are then grouped exactly.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::stream::Stream;
use crate::{Access, Recording, Result, Timeline};

/// Kept accesses are split into this many buckets, so that each is grouped within a core's cache.
pub(crate) const BUCKETS: usize = 256;

/// About one bit for every sample, up to 32 MiB.
const RECORDING_BYTES_PER_WORD: u64 = 4096;
const MOST_WORDS: u64 = 4 << 20;

/// A Bloom filter with two bits in one word for each marked block of memory.
pub(crate) struct LineFilter<'a> {
    timeline: &'a Timeline,
    block_size: u64,
    words: Vec<AtomicU64>,
}

impl<'a> LineFilter<'a> {
    /// A filter for aligned blocks of `block_size` bytes, with none marked.
    pub fn new(recording: &'a Recording, block_size: u64) -> Self {
        let bytes: u64 = recording.streams.iter().map(Stream::len).sum();
        let words = (bytes / RECORDING_BYTES_PER_WORD).next_power_of_two().min(MOST_WORDS);
        let words = (0..words).map(|_| AtomicU64::new(0)).collect();
        Self { timeline: recording.timeline(), block_size, words }
    }

    /// Marks the aligned `block_size` bytes around every access that `is_marked` accepts.
    pub fn build(
        recording: &'a Recording,
        block_size: u64,
        is_marked: impl Fn(&Access) -> bool + Sync,
    ) -> Result<Self> {
        let filter = Self::new(recording, block_size);
        recording.scan_selected(
            "finding transfers",
            || (),
            #[inline(always)]
            |(), sample| {
                sample.access().is_some_and(
                    #[inline(always)]
                    |access| is_marked(&access),
                )
            },
            #[inline(always)]
            |(), sample| {
                sample.access().iter().for_each(
                    #[inline(always)]
                    |access| filter.mark(access),
                )
            },
        )?;
        Ok(filter)
    }

    /// Marks the block that an access is to.
    #[inline(always)]
    pub fn mark(&self, access: &Access) {
        let (word, bits) = self.bits(self.hash(access));
        // Writing what is already there would make the workers fight over the word.
        if word.load(Relaxed) & bits != bits {
            word.fetch_or(bits, Relaxed);
        }
    }

    /// If the access may be to a marked block: the bucket that all accesses to that block go to.
    #[inline(always)]
    pub fn bucket(&self, access: &Access) -> Option<usize> {
        let hash = self.hash(access);
        let (word, bits) = self.bits(hash);
        (word.load(Relaxed) & bits == bits).then_some((hash >> 56) as usize % BUCKETS)
    }

    /// Private memory is hashed by address alone, which saves finding the process.
    #[inline(always)]
    fn hash(&self, access: &Access) -> u64 {
        let mut offset = access.address;
        if self.timeline.may_be_shared(offset) {
            offset =
                self.timeline.locate(self.timeline.space_of(access), offset, access.time).offset;
        }
        let product = u128::from(offset & !(self.block_size - 1)) * 0x9e37_79b9_7f4a_7c15;
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xff51_afd7_ed55_8ccd)
    }

    #[inline(always)]
    fn bits(&self, hash: u64) -> (&AtomicU64, u64) {
        let word = &self.words[(hash >> 22) as usize & (self.words.len() - 1)];
        (word, 1 << (hash >> 44 & 63) | 1 << (hash >> 50 & 63))
    }
}
