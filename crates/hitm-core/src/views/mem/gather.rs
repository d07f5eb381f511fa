//! Sums the samples that agree in the needed facts.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::MemSelection;
use super::facts::{Fact, Layout};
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

/// One thread's entries for one event. How many facts an entry has depends on the options, so all
/// lie in one vector: each entry's sums, then its facts.
#[derive(Default)]
struct Entries {
    words: Vec<u64>,
    starts: HashTable<usize>,
    hasher: RandomState,
}

impl Entries {
    #[inline(always)]
    fn add(&mut self, facts: &[u64], sums: [u64; SUMS]) {
        let Self { words, starts, hasher } = self;
        let hash = |facts: &[u64]| {
            let mut hasher = hasher.build_hasher();
            facts.iter().for_each(|&fact| hasher.write_u64(fact));
            hasher.finish()
        };
        let facts_at = |&start: &usize| &words[start + SUMS..][..facts.len()];
        let is_same = |start: &usize| facts_at(start).iter().zip(facts).all(|(a, b)| a == b);
        if let Some(&start) = starts.find(hash(facts), is_same) {
            words[start..].iter_mut().zip(sums).for_each(|(sum, value)| *sum += value);
        } else {
            starts.insert_unique(hash(facts), words.len(), |start| hash(facts_at(start)));
            words.extend(sums.iter().chain(facts));
        }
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

struct Worker {
    events: Vec<Entries>,
    facts: Vec<u64>,
    samples: u64,
}

pub(super) fn gather(
    recording: &Recording,
    layout: &Layout,
    selection: &MemSelection,
) -> Result<Gathered> {
    let spe = recording.events().len();
    let (workers, faults) = recording.scan(
        "counting",
        || Worker {
            events: (0..=spe).map(|_| Entries::default()).collect(),
            facts: vec![0; layout.facts.len()],
            samples: 0,
        },
        #[inline(always)]
        |worker, sample| {
            worker.samples += 1;
            let Some(word) = selection.data_src(sample) else { return };
            let all = layout.read(recording, sample, word);
            let of = |fact: Fact| all[fact as usize];
            worker.facts.iter_mut().zip(&layout.facts).for_each(|(slot, &fact)| *slot = of(fact));
            let event = match sample {
                Sample::Spe(_) => spe,
                Sample::Record(record) => record.event_index,
            };
            let latency = of(Fact::Latency);
            let sums =
                [1, latency.max(1), latency, of(Fact::InstructionLatency), of(Fact::StageLatency)];
            worker.events[event].add(&worker.facts, sums);
        },
    )?;
    let all_samples = workers.iter().map(|worker| worker.samples).sum();
    let words = workers.into_iter().map(|it| it.events.into_iter().map(|it| it.words).collect());
    Ok(Gathered { words: words.collect(), all_samples, faults })
}
