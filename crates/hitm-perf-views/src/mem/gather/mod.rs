//! The pass over the recording.

mod chains;
mod entries;
pub(super) mod facts;

use std::hash::BuildHasher;
use std::sync::Mutex;

use hashbrown::DefaultHashBuilder;
use hitm_recording::container::field;
use hitm_recording::timeline::MappingCursor;
use hitm_recording::{DecodeFaults, Recording, Result, no_memory_samples};
use hitm_support::sorting::{Encode, Pile, Sorted, Sorter};
use hitm_symbols::module::ModuleAddress;
use rayon::prelude::*;

use super::labels::dictionary::Dictionary;
use super::options::MemOptions;
use super::rows::record::{Shape, Whole};
use crate::calls::frames::{FrameNames, FramePlaces};
use crate::names::filter::NameTest;
use crate::names::labels::Labels;
use chains::ChainTable;
use entries::Entries;
use facts::{Fact, Layout, SAMPLES, WEIGHT};

/// How many entries are labelled together.
const BATCH: usize = 2048;

/// The facts that a record has after its sums, for percentiles and breakdowns.
pub(crate) const DETAILS: [Fact; 2] = [Fact::Latency, Fact::DataSrc];

pub(crate) struct Gathered {
    /// Each record has an event, a label for each key, any call chain after its length, the needed
    /// sums and the needed [`DETAILS`]. Those with the same event and labels are in the same list.
    pub sums: Sorted,
    pub lists: usize,
    pub layout: Layout,
    pub shape: Shape,
    /// By event.
    pub wholes: Vec<Whole>,
    /// If records have call chains.
    pub frames: Option<FrameNames>,
    pub warnings: Vec<String>,
}

/// Turns entries into records.
struct Labeller<'a> {
    labels: &'a Labels<'a>,
    layout: &'a Layout,
    dictionaries: Vec<Dictionary>,
    options: &'a MemOptions,
    names: Option<NameTest>,
    wholes: Mutex<Vec<Whole>>,
    lists: usize,
    hasher: DefaultHashBuilder,
}

impl Labeller<'_> {
    fn code(&self, entry: &[u64]) -> Option<ModuleAddress> {
        let module = entry[self.layout.find(Fact::CodeModule)?];
        facts::place(module, entry[self.layout.position(Fact::CodeOffset)])
    }

    /// The entries that the options keep, whatever their names.
    fn selected<'w>(&self, words: &'w [u64]) -> impl Iterator<Item = &'w [u64]> {
        let only_named = self.options.only_named;
        let entries = words.chunks_exact(self.layout.entry_len());
        entries.filter(move |entry| !only_named || self.labels.symbol(self.code(entry)).is_some())
    }

    fn wanted<'w>(&self, words: &'w [u64]) -> impl Iterator<Item = &'w [u64]> {
        self.selected(words).filter(|entry| {
            let Some(names) = &self.names else { return true };
            let fact = |fact| self.layout.find(fact).map(|at| entry[at]);
            let thread = fact(Fact::Command).map(|it| facts::thread_name(self.labels.timeline, it));
            thread.is_none_or(|(name, tid)| names.accepts_thread(name, tid))
                && names.accepts_code(self.labels, self.code(entry), fact(Fact::Ip).unwrap_or(0))
        })
    }

    /// Finds source lines and types ahead of their use, as each search reads debug information anew.
    fn prepare(&self, tables: &[impl AsRef<[u64]>]) {
        for dictionary in self.dictionaries.iter().filter(|it| it.key.needs_debug_info()) {
            dictionary.numbers(tables.iter().flat_map(|it| self.wanted(it.as_ref())), self.labels);
        }
    }

    fn add(&self, words: &[u64], chains: Option<&ChainTable>, pile: &mut Pile) {
        let (layout, mut record) = (self.layout, Vec::new());
        let (event, chains) = (layout.position(Fact::Event), chains.zip(layout.find(Fact::Chain)));
        let details = DETAILS.into_iter().filter_map(|fact| layout.find(fact));
        let further = Vec::from_iter((0..layout.sums).chain(details));
        for batch in words.chunks(BATCH * layout.entry_len()) {
            let entries = Vec::from_iter(self.wanted(batch));
            let counts_all = self.names.is_some() && !self.options.totals_are_relative;
            let all = counts_all.then(|| Vec::from_iter(self.selected(batch)));
            let mut wholes = self.wholes.lock().expect("no holder panics");
            for entry in all.as_ref().unwrap_or(&entries) {
                wholes[entry[event] as usize].samples += entry[SAMPLES];
                wholes[entry[event] as usize].weight += entry[WEIGHT];
            }
            drop(wholes);
            let number = |it: &Dictionary| it.numbers(entries.iter().copied(), self.labels);
            let numbers = Vec::from_iter(self.dictionaries.iter().map(number));
            for (at, entry) in entries.iter().enumerate() {
                record.clear();
                record.number(entry[event]);
                for (dictionary, numbers) in self.dictionaries.iter().zip(&numbers) {
                    dictionary.write(entry, numbers.get(at).copied(), self.labels, &mut record);
                }
                let list = self.hasher.hash_one(&record) as usize % self.lists;
                if let Some((chains, position)) = chains {
                    let frames = chains.frames(entry[position]);
                    record.number(frames.len() as u64).extend_from_slice(frames);
                }
                for &position in &further {
                    record.number(entry[position]);
                }
                pile.add(list, &record);
            }
        }
    }
}

struct Worker<'a> {
    entries: Entries,
    chains: Option<ChainTable<'a>>,
    pile: Pile<'a>,
    cursor: MappingCursor<'a>,
    samples: u64,
}

impl Worker<'_> {
    #[cold]
    fn make_room(&mut self, labeller: &Labeller) {
        let words = self.entries.settle();
        if !self.pile.has_failed() {
            labeller.prepare(&[words]);
            labeller.add(words, self.chains.as_ref(), &mut self.pile);
        }
        self.entries.clear();
        self.chains.iter_mut().for_each(ChainTable::clear);
    }
}

pub(crate) fn gather(
    recording: &Recording,
    options: &MemOptions,
    memory: usize,
) -> Result<Gathered> {
    let labels = &Labels::new(recording.timeline(), &options.naming);
    let graph = options.call_graph.filter(|_| recording.has_call_chains());
    let (layout, lists) = (Layout::new(options, graph.is_some()), Sorter::parallel_lists());
    let labeller = Labeller {
        labels,
        layout: &layout,
        dictionaries: options.keys().map(|key| Dictionary::new(key, &layout, memory / 8)).collect(),
        options,
        names: options.names.test(labels),
        wholes: Mutex::new(vec![Whole::default(); recording.events().len() + 1]),
        lists,
        hasher: DefaultHashBuilder::default(),
    };
    let budget = table_budget(memory) / (1 + usize::from(graph.is_some()));
    let (sorter, places) =
        (Sorter::new(lists, memory), graph.map(|it| FramePlaces::new(labels, it)));
    let (workers, faults) = recording.scan(
        "counting",
        || Worker {
            entries: Entries::new(&layout, budget),
            chains: places.as_ref().map(|places| ChainTable::new(places.writer(), budget)),
            pile: sorter.pile(),
            cursor: MappingCursor::new(recording.timeline()),
            samples: 0,
        },
        #[inline(always)]
        |worker, sample| {
            worker.samples += 1;
            let Some(word) = options.data_src(sample) else { return };
            let mut all = layout.read(recording, labels, &mut worker.cursor, sample, word);
            let mut is_full = false;
            if let Some(chains) = &mut worker.chains {
                all[Fact::Chain as usize] = chains.number(sample);
                is_full = chains.is_full();
            }
            let of = |fact: Fact| all[fact as usize];
            let latency = of(Fact::Latency);
            let sums =
                [1, latency.max(1), latency, of(Fact::InstructionLatency), of(Fact::StageLatency)];
            if worker.entries.add(&sums, layout.facts.iter().map(|&fact| of(fact))) || is_full {
                worker.make_room(&labeller);
            }
        },
    )?;
    let all_samples = workers.iter().map(|worker| worker.samples).sum();
    require_data_sources(recording, all_samples, &faults)?;
    finish(workers, &labeller)?;
    let frames = places.map(FramePlaces::into_names);
    let wholes = labeller.wholes.into_inner().expect("no holder panics");
    let ranked = labeller.dictionaries.into_iter().map(Dictionary::into_ranked);
    let (shape, sums) = (Shape::new(options, ranked.collect()), sorter.finish()?);
    let mut warnings = recording.warnings(&faults, all_samples);
    warnings.extend(labels.warnings());
    Ok(Gathered { sums, lists, layout, shape, wholes, frames, warnings })
}

/// The bytes for one thread's entries. Every thread needs buffers too, so many get less in all.
fn table_budget(budget: usize) -> usize {
    let threads = rayon::current_num_threads();
    (budget / 2).saturating_sub(threads * (budget / 64)).max(budget / 8) / threads
}

fn finish(workers: Vec<Worker>, labeller: &Labeller) -> Result<()> {
    let parts = workers.into_iter().map(|it| (it.entries.into_words(), (it.chains, it.pile)));
    let (tables, rest): (Vec<_>, Vec<_>) = parts.unzip();
    labeller.prepare(&tables);
    tables.into_par_iter().zip(rest).try_for_each(|(words, (chains, mut pile))| {
        labeller.add(&words, chains.as_ref(), &mut pile);
        drop((words, chains));
        pile.finish()
    })?;
    Ok(())
}

pub(crate) fn require_data_sources(
    recording: &Recording,
    samples: u64,
    faults: &DecodeFaults,
) -> Result<()> {
    let has_sources = recording.events().iter().any(|event| event.attr.samples(field::DATA_SRC));
    if samples > 0 && (has_sources || recording.has_spe()) {
        return Ok(());
    }
    Err(no_memory_samples(recording, samples, faults))
}
