//! Tells, in fixed memory, which accesses may be to a line of interest.
//!
//! Most of a recording is to lines that no other core ever had. One pass marks the lines that
//! matter, and the next keeps only accesses to marked lines. A few others slip through, which costs
//! only time, since the kept accesses are then grouped exactly.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::stream::{Sample, Visitor};
use crate::{Access, Recording, Result, Source, Timeline};

/// Kept accesses are split into this many buckets, so that each is grouped within a core's cache.
pub(crate) const BUCKETS: usize = 256;

/// About one bit for every sample, up to 32 MiB.
const RECORDING_BYTES_PER_WORD: u64 = 4096;
const MOST_WORDS: u64 = 4 << 20;

/// Spreads a value over all bits, the same in every run.
#[inline(always)]
pub(crate) fn scramble(value: u64) -> u64 {
    let product = u128::from(value) * 0x9e37_79b9_7f4a_7c15;
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xff51_afd7_ed55_8ccd)
}

/// A Bloom filter with two bits in one word for each marked block of memory.
pub(crate) struct LineFilter<'a> {
    timeline: &'a Timeline,
    block_size: u64,
    words: Vec<AtomicU64>,
}

impl<'a> LineFilter<'a> {
    /// A filter for aligned blocks of `block_size` bytes, with none marked.
    pub fn new(recording: &'a Recording, block_size: u64) -> Self {
        let bytes = recording.sample_bytes();
        let words = (bytes / RECORDING_BYTES_PER_WORD).next_power_of_two().min(MOST_WORDS);
        let words = (0..words).map(|_| AtomicU64::new(0)).collect();
        Self { timeline: recording.timeline(), block_size, words }
    }

    /// Marks the aligned `block_size` bytes around every access whose source `is_marked` accepts.
    pub fn build(
        recording: &'a Recording,
        block_size: u64,
        is_marked: impl Fn(Source) -> bool + Sync,
    ) -> Result<Self> {
        if is_dense(recording, &is_marked)? {
            return Ok(Self {
                timeline: recording.timeline(),
                block_size,
                words: vec![AtomicU64::new(u64::MAX)],
            });
        }
        let filter = Self::new(recording, block_size);
        let turn = Mutex::new(());
        let new_marker =
            || Marker { filter: &filter, turn: &turn, is_marked: &is_marked, keys: Vec::new() };
        recording.scan_with("finding transfers", new_marker)?.0.iter_mut().for_each(Marker::flush);
        Ok(filter)
    }

    /// Marks the block that an access is to.
    #[inline(always)]
    pub fn mark(&self, access: &Access) {
        let key = self.key(access);
        // Writing what is already there would make the workers fight over the word.
        if !self.has(key) {
            let (word, bits) = self.bits(key);
            word.fetch_or(bits, Relaxed);
        }
    }

    /// Whether the block with this [`Self::key`] may be marked.
    #[inline(always)]
    pub fn has(&self, key: u64) -> bool {
        let (word, bits) = self.bits(key);
        word.load(Relaxed) & bits == bits
    }

    /// The bucket that all accesses to the block with this [`Self::key`] go to.
    #[inline(always)]
    pub fn bucket_of(key: u64) -> usize {
        (key >> 56) as usize % BUCKETS
    }

    /// A hash of the block that an access is to. Its low 16 bits are free for the caller's use.
    ///
    /// Private memory is hashed by address alone, which saves finding the process.
    #[inline(always)]
    pub fn key(&self, access: &Access) -> u64 {
        let mut offset = access.address;
        if self.timeline.may_be_shared(offset) {
            offset =
                self.timeline.locate(self.timeline.space_of(access), offset, access.time).offset;
        }
        scramble(offset & !(self.block_size - 1)) & !0xffff
    }

    #[inline(always)]
    fn bits(&self, hash: u64) -> (&AtomicU64, u64) {
        let word = &self.words[(hash >> 22) as usize & (self.words.len() - 1)];
        (word, 1 << (hash >> 44 & 63) | 1 << (hash >> 50 & 63))
    }
}

/// Whether so many accesses would be kept anyway that marking all saves a pass.
///
/// It goes by the start of a few streams. That can mislead, so it applies only to recordings that
/// are small enough to keep whole.
fn is_dense(recording: &Recording, is_marked: impl Fn(Source) -> bool) -> Result<bool> {
    const MOST_BYTES: u64 = 256 << 20;
    const PROBES: usize = 4;
    if recording.sample_bytes() > MOST_BYTES {
        return Ok(false);
    }
    let (mut all, mut marked, count) = (0, 0, recording.stream_count());
    for number in (0..count).step_by(count.div_ceil(PROBES).max(1)) {
        recording.stream(number)?.next_block(|sample| {
            all += 1;
            marked += u32::from(is_marked(sample.source()));
        })?;
    }
    Ok(marked * 5 > all)
}

/// Marks blocks in bulk. An atomic update waits for its cache miss, while plain ones overlap
/// theirs, so the workers take turns instead.
struct Marker<'a, F> {
    filter: &'a LineFilter<'a>,
    turn: &'a Mutex<()>,
    is_marked: &'a F,
    keys: Vec<u64>,
}

impl<F> Marker<'_, F> {
    const BULK: usize = 8192;

    fn flush(&mut self) {
        self.keys.retain(|&key| !self.filter.has(key));
        let _turn = self.turn.lock();
        for (word, bits) in self.keys.drain(..).map(|key| self.filter.bits(key)) {
            word.store(word.load(Relaxed) | bits, Relaxed);
        }
    }
}

impl<F: Fn(Source) -> bool> Visitor for Marker<'_, F> {
    #[inline(always)]
    fn see(&mut self, sample: Sample) -> u64 {
        (self.is_marked)(sample.source()).into()
    }

    #[inline(always)]
    fn visit(&mut self, sample: Sample, _: u64) {
        let Some(access) = sample.access() else { return };
        self.keys.push(self.filter.key(&access));
        if self.keys.len() == Self::BULK {
            self.flush();
        }
    }
}
