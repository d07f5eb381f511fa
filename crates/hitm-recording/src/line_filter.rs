//! Tells, in fixed memory, which accesses may be to a line of interest.
//!
//! Most of a recording is to lines that no other core ever had. One pass marks the lines that
//! matter, and the next keeps only accesses to marked lines. A few others slip through, which costs
//! only time, since the kept accesses are then grouped exactly.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hitm_support::tables::digest::{scramble, spread};
use prefetch_index::prefetch_index;

use crate::timeline::Space;
use crate::{Nanos, PAGE_SIZE, Recording, Result, Sample, Timeline, Visitor};

/// Kept accesses are split into this many buckets, so that each is grouped within a core's cache.
pub const BUCKETS: usize = 256;

/// The name of the pass that keeps them.
pub const KEEPING: &str = "collecting lines";

/// About one bit for every sample, up to 32 MiB.
const RECORDING_BYTES_PER_WORD: u64 = 4096;
const MOST_WORDS: u64 = 4 << 20;

/// The words of a page share a cache line, so a thread's own stack and heap need only a few.
const WORDS_PER_PAGE: u64 = 8;

/// Where a key has the number of its word.
const WORD_SHIFT: u32 = 28;

/// Words with four bits set. Turning one of these is quicker than choosing each bit.
static PATTERNS: [u64; 256] = {
    let (mut patterns, mut done, mut draw) = ([0u64; _], 0, 0);
    while done < patterns.len() {
        patterns[done] |= 1 << (scramble(draw) >> 58);
        done += (patterns[done].count_ones() == 4) as usize;
        draw += 1;
    }
    patterns
};

/// A Bloom filter with four bits in one word for each marked block of memory.
pub struct LineFilter<'a> {
    timeline: &'a Timeline,
    block_mask: u64,
    words: Vec<AtomicU64>,
    /// The bits of a key that choose a page's words.
    page_mask: u64,
    /// Held while marking. An atomic update waits for its cache miss, while plain ones overlap
    /// theirs, so the workers take turns instead.
    turn: Mutex<()>,
}

impl<'a> LineFilter<'a> {
    /// A filter for aligned blocks of `block_size` bytes, with none marked.
    pub fn new(recording: &'a Recording, block_size: u64) -> Self {
        let words = recording.sample_bytes() / RECORDING_BYTES_PER_WORD;
        let words = words.clamp(WORDS_PER_PAGE, MOST_WORDS).next_power_of_two();
        Self {
            timeline: recording.timeline(),
            block_mask: !(block_size - 1),
            words: (0..words).map(|_| AtomicU64::new(0)).collect(),
            page_mask: (words - WORDS_PER_PAGE) << WORD_SHIFT,
            turn: Mutex::new(()),
        }
    }

    /// How many bytes it takes.
    pub fn size(&self) -> usize {
        size_of_val(&self.words[..])
    }

    /// Gives `keep` each sample on a marked block, with its bucket, on all threads of the current
    /// rayon pool. Returns each thread's state.
    pub fn keep_marked<S: Send>(
        &self,
        recording: &Recording,
        new_state: impl Fn() -> S + Sync,
        keep: impl Fn(&mut S, Sample, usize) + Sync + Copy + Send,
    ) -> Result<Vec<S>> {
        let new_pass = || Marked { filter: self, state: new_state(), keep };
        let (passes, _) = recording.scan_with(KEEPING, new_pass)?;
        Ok(passes.into_iter().map(|pass| pass.state).collect())
    }

    /// Whether the block with this [`Self::key`] may be marked.
    #[inline]
    fn has(&self, key: u64) -> bool {
        let (word, bits) = self.bits(key);
        !word.load(Relaxed) & bits == 0
    }

    /// The bucket that all accesses to the block with this [`Self::key`] go to.
    #[inline]
    pub fn bucket_of(key: u64) -> usize {
        (key >> 20) as usize % BUCKETS
    }

    /// Starts to load what `has` will need for a key.
    #[inline]
    fn prepare(&self, key: u64) -> u64 {
        prefetch_index(&self.words, (key >> WORD_SHIFT) as usize);
        key
    }

    /// A hash of the block that a sample is to. From the top it has the number of the block's word,
    /// its bucket, its pattern, and how far that is turned. It is never 0.
    ///
    /// Memory that has only one address is hashed by that, which saves finding the process.
    #[inline(always)]
    pub fn key(&self, sample: Sample) -> u64 {
        let mut offset = sample.data_address();
        if self.timeline.may_have_alias(offset) {
            let ((pid, tid), time) = (sample.task(), sample.time());
            let space = self.timeline.space_of_thread(pid, tid, time);
            offset = self.timeline.locate(space, offset, time).offset;
        }
        self.key_of_offset(offset)
    }

    /// The key of the block at an address.
    pub fn key_at(&self, space: Space, address: u64, time: Nanos) -> u64 {
        self.key_of_offset(match self.timeline.may_have_alias(address) {
            true => self.timeline.locate(space, address, time).offset,
            false => address,
        })
    }

    #[inline]
    fn key_of_offset(&self, offset: u64) -> u64 {
        let (block, page) = (spread(offset & self.block_mask), spread(offset / PAGE_SIZE));
        (page >> 11) & self.page_mask | block >> 33 | 1
    }

    #[inline]
    fn bits(&self, key: u64) -> (&AtomicU64, u64) {
        let bits = PATTERNS[usize::from((key >> 8) as u8)].rotate_left((key >> 2) as u32);
        (&self.words[(key >> WORD_SHIFT) as usize], bits)
    }
}

/// The pass of [`LineFilter::keep_marked`].
struct Marked<'a, S, F> {
    filter: &'a LineFilter<'a>,
    state: S,
    keep: F,
}

impl<S, F: Fn(&mut S, Sample, usize)> Visitor for Marked<'_, S, F> {
    #[inline(always)]
    fn see(&mut self, sample: Sample) -> u64 {
        self.filter.prepare(self.filter.key(sample))
    }

    fn select(&self, key: u64) -> bool {
        self.filter.has(key)
    }

    #[inline(always)]
    fn visit(&mut self, sample: Sample, key: u64) {
        (self.keep)(&mut self.state, sample, LineFilter::bucket_of(key));
    }

    fn counts_faults(&self) -> bool {
        false
    }
}

/// One thread's marks on their way into a filter. The last go in when it is dropped.
pub struct Marker<'a> {
    filter: &'a LineFilter<'a>,
    keys: Vec<u64>,
}

impl<'a> Marker<'a> {
    const BULK: usize = 1024;

    /// It has no marks yet.
    pub fn new(filter: &'a LineFilter<'a>) -> Self {
        Self { filter, keys: Vec::with_capacity(Self::BULK) }
    }

    /// Marks the block that a sample is to.
    #[inline]
    pub fn mark(&mut self, sample: Sample) {
        self.mark_key(self.filter.key(sample));
    }

    /// Marks the block that has this [`LineFilter::key`].
    #[inline]
    pub fn mark_key(&mut self, key: u64) {
        self.keys.push(self.filter.prepare(key));
        if self.keys.len() == Self::BULK {
            self.flush();
        }
    }

    #[inline(never)]
    fn flush(&mut self) {
        // Writing what is already there would make the workers fight over the word.
        let mut new = 0;
        for position in 0..self.keys.len() {
            let key = self.keys[position];
            self.keys[new] = key;
            new += usize::from(!self.filter.has(key));
        }
        let _turn = self.filter.turn.lock();
        for (word, bits) in self.keys[..new].iter().map(|&key| self.filter.bits(key)) {
            word.store(word.load(Relaxed) | bits, Relaxed);
        }
        self.keys.clear();
    }
}

impl Drop for Marker<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
