//! Sums the samples that agree in the needed facts.

use std::hash::{BuildHasher, Hasher};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::MemSelection;
use super::facts::{Fact, Layout};
use crate::timeline::MappingCursor;
use crate::views::labels::Labels;
use crate::{DecodeFaults, Recording, Result, Sample};

/// What is summed. The weight is the latency, or 1.
#[derive(Clone, Copy)]
pub(super) enum Sum {
    Samples,
    Weight,
    Latency,
    InstructionLatency,
    StageLatency,
}

const SUMS: usize = Sum::StageLatency as usize + 1;

/// Look-ups mostly miss the cache. Among this many at once, their waits overlap.
const BATCH: usize = 256;

/// One thread's entries for one event. How many facts an entry has depends on the options, so all
/// lie in one vector: each entry's sums, then its facts.
#[derive(Default)]
struct Entries {
    words: Vec<u64>,
    starts: HashTable<usize>,
    hasher: DefaultHashBuilder,
    /// Entries of one sample each, still to be added.
    pending: Vec<u64>,
}

impl Entries {
    #[inline(always)]
    fn add(&mut self, sums: [u64; SUMS], facts: impl ExactSizeIterator<Item = u64>) {
        let stride = SUMS + facts.len();
        self.pending.extend(sums);
        self.pending.extend(facts);
        if self.pending.len() == BATCH * stride {
            self.settle(stride);
        }
    }

    #[inline(never)]
    fn settle(&mut self, stride: usize) {
        let Self { words, starts, hasher, pending } = self;
        let hash = |entry: &[u64]| {
            let mut hasher = hasher.build_hasher();
            entry[SUMS..stride].iter().for_each(|&fact| hasher.write_u64(fact));
            hasher.finish()
        };
        let mut guesses = [None; BATCH];
        for (guess, entry) in guesses.iter_mut().zip(pending.chunks_exact(stride)) {
            *guess = starts.find(hash(entry), |_| true).copied();
        }
        let is_same = |a: &[u64], b: &[u64]| {
            a[SUMS..stride].iter().zip(&b[SUMS..]).fold(true, |same, (a, b)| same & (a == b))
        };
        for (guess, entry) in guesses.iter_mut().zip(pending.chunks_exact(stride)) {
            let is_right = is_same(guess.map_or(entry, |start| &words[start..]), entry);
            *guess = guess.filter(|_| is_right);
        }
        for (guess, entry) in guesses.into_iter().zip(pending.chunks_exact(stride)) {
            let search = || starts.find(hash(entry), |&start| is_same(&words[start..], entry));
            if let Some(start) = guess.or_else(|| search().copied()) {
                words[start..].iter_mut().zip(&entry[..SUMS]).for_each(|(sum, more)| *sum += more);
            } else {
                starts.insert_unique(hash(entry), words.len(), |&start| hash(&words[start..]));
                words.extend_from_slice(entry);
            }
        }
        pending.clear();
    }

    fn into_words(mut self, stride: usize) -> Vec<u64> {
        self.settle(stride);
        self.words
    }
}

/// The sums and facts of some samples.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a>(&'a [u64]);

impl Entry<'_> {
    pub fn sum(self, sum: Sum) -> u64 {
        self.0[sum as usize]
    }

    /// The fact at a [`Layout::position`].
    pub fn fact(self, position: usize) -> u64 {
        self.0[SUMS + position]
    }
}

/// One event's entries, in no order. Several can have the same facts.
pub(super) struct Sums<'a> {
    pub entries: Vec<Entry<'a>>,
    pub layout: &'a Layout,
}

pub(super) struct Gathered {
    /// By thread, then by event, with SPE after the recorded events.
    words: Vec<Vec<Vec<u64>>>,
    /// Samples of any kind.
    pub all_samples: u64,
    pub faults: DecodeFaults,
}

impl Gathered {
    pub fn sums<'a>(&'a self, event: usize, layout: &'a Layout) -> Sums<'a> {
        let stride = SUMS + layout.facts.len();
        let entries = self.words.iter().flat_map(|events| events[event].chunks_exact(stride));
        Sums { entries: entries.map(Entry).collect(), layout }
    }
}

struct Worker<'a> {
    events: Vec<Entries>,
    cursor: MappingCursor<'a>,
    samples: u64,
}

pub(super) fn gather(
    recording: &Recording,
    labels: &Labels,
    layout: &Layout,
    selection: &MemSelection,
) -> Result<Gathered> {
    let spe = recording.events().len();
    let (workers, faults) = recording.scan(
        "counting",
        || Worker {
            events: (0..=spe).map(|_| Entries::default()).collect(),
            cursor: MappingCursor::new(recording.timeline()),
            samples: 0,
        },
        #[inline(always)]
        |worker, sample| {
            worker.samples += 1;
            let Some(word) = selection.data_src(sample) else { return };
            let all = layout.read(recording, labels, &mut worker.cursor, sample, word);
            let of = |fact: Fact| all[fact as usize];
            let event = match sample {
                Sample::Spe(_) => spe,
                Sample::Record(record) => record.event_index,
            };
            let latency = of(Fact::Latency);
            let sums =
                [1, latency.max(1), latency, of(Fact::InstructionLatency), of(Fact::StageLatency)];
            worker.events[event].add(sums, layout.facts.iter().map(|&fact| of(fact)));
        },
    )?;
    let all_samples = workers.iter().map(|worker| worker.samples).sum();
    let stride = SUMS + layout.facts.len();
    let words = workers
        .into_iter()
        .map(|it| it.events.into_iter().map(|it| it.into_words(stride)).collect());
    Ok(Gathered { words: words.collect(), all_samples, faults })
}
