//! Brings each row together with its call chains, by sorting both.
//!
//! A record starts with its line's location. The line's period comes first, and then each row with
//! its chains after it. The chains go to a shelf, and are drawn only as their row is written.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};
use hitm_recording::{Result, Sample};
use hitm_support::buckets;
use hitm_support::parallel::{Flush, share_tasks};
use hitm_support::shelf::{Shelf, Shelved};
use hitm_support::sorting::{Decoder, Encode, Pile, Sorter};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::describe::words;
use super::gather::Visit;
use super::lines::RowKey;
use super::model::PARETO;
use super::options::Context;
use crate::CallGraph;
use crate::calls::chains::RowChains;
use crate::calls::frames::{FrameNames, FramePlaces, FrameWriter};
use crate::calls::tree::Drawing;

/// About what a chain takes in a table, besides its record.
const CHAIN_BYTES: usize = 128;
/// A larger table leaves a core's cache, and costs more than the sorting that it saves.
const MOST_TABLE_BYTES: usize = 2 << 20;

/// Rows that wait for their chains.
pub(super) struct Chains<'a> {
    context: Context<'a>,
    graph: CallGraph,
    pub sorter: Sorter,
    lists: usize,
    hasher: DefaultHashBuilder,
}

/// The chains of all rows.
pub(super) struct Calls {
    graph: CallGraph,
    names: FrameNames,
    shelf: Shelf,
}

/// What ends a row's record, if there are [`Calls`].
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct RowCalls {
    pub chains: Shelved,
    /// The period of all chains of its line.
    whole: u128,
}

/// One thread's chains, summed for as long as there is room.
struct Reader<'a> {
    /// By record: its list, its period and its samples.
    periods: HashMap<Vec<u8>, (usize, u128, u64)>,
    bytes: usize,
    frames: FrameWriter<'a>,
    record: Vec<u8>,
    pile: Pile<'a>,
}

impl Reader<'_> {
    /// Adds a sample to the sums for the current record.
    fn count(&mut self, list: usize, period: u64) {
        let sum = self.periods.entry_ref(&self.record[..]).or_insert_with(|| {
            self.bytes += CHAIN_BYTES + self.record.len();
            (list, 0, 0)
        });
        sum.1 += u128::from(period);
        sum.2 += 1;
    }

    fn make_room(&mut self) {
        for (start, (list, period, samples)) in self.periods.drain() {
            self.record.clone_from(&start);
            self.pile.add(list, self.record.value(&(period, samples)));
        }
        self.bytes = 0;
    }
}

impl<'a> Chains<'a> {
    /// Nothing unless chains were recorded and are wanted.
    pub fn new(context: Context<'a>) -> Option<Self> {
        let graph = context.options.call_graph.filter(|_| context.recording.has_call_chains())?;
        let lists = Sorter::parallel_lists();
        let sorter = Sorter::new(lists, context.budget);
        Some(Self { context, graph, sorter, lists, hasher: DefaultHashBuilder::default() })
    }

    /// Starts a record afresh, and returns its list. Without a row it is that of the line's period.
    fn start(&self, line: [u64; 2], row: Option<RowKey>, record: &mut Vec<u8>) -> usize {
        record.clear();
        record.number(line[0]).number(line[1]).value(&row);
        self.hasher.hash_one(line) as usize % self.lists
    }

    /// Adds the record that a row is to be ranked by.
    pub fn add_row(&self, line: [u64; 2], key: RowKey, ranked: &[u8], pile: &mut Pile) {
        let mut record = Vec::new();
        let list = self.start(line, Some(key), &mut record);
        record.number(false.into()).extend_from_slice(ranked);
        pile.add(list, &record);
    }

    /// Reads the chains of the rows that were added, and passes the rows on to `ranking`.
    pub fn finish(
        self,
        is_shown: impl Fn([u64; 2]) -> bool + Sync,
        ranking: &Sorter,
    ) -> Result<Calls> {
        let (names, shelf) = (self.read(is_shown)?, Shelf::new(self.context.budget / 8));
        let (sorted, progress) = (self.sorter.finish()?, &self.context.recording.progress);
        sorted.begin_reading(progress);
        let join = |(): &mut (), list| {
            let (start, ranked, chains) = Default::default();
            let (shelf, pile) = (&shelf, ranking.pile());
            let mut join = Join { shelf, pile, whole: 0, start, ranked, chains, outcome: Ok(()) };
            sorted.for_each(list, progress, |record| join.add(record))?;
            join.close_row();
            join.outcome.and(join.pile.finish())
        };
        share_tasks(self.lists, || (), join)?;
        Ok(Calls { graph: self.graph, names, shelf })
    }

    fn read(&self, is_shown: impl Fn([u64; 2]) -> bool + Sync) -> Result<FrameNames> {
        let places = FramePlaces::new(self.context.labels, self.graph);
        let new_reader = || {
            let (periods, bytes, record) = Default::default();
            Reader { periods, bytes, frames: places.writer(), record, pile: self.sorter.pile() }
        };
        let add = |reader: &mut Reader, sample: Sample| self.add_chain(reader, sample, &is_shown);
        for mut reader in self.context.recording.scan("reading callers", new_reader, add)?.0 {
            reader.make_room();
            reader.pile.finish()?;
        }
        Ok(places.into_names())
    }

    fn add_chain(&self, reader: &mut Reader, sample: Sample, is_shown: impl Fn([u64; 2]) -> bool) {
        let (context, timeline) = (self.context, self.context.recording.timeline());
        let Sample::Record(source) = sample else { return };
        let Some(visit) = Visit::of(timeline, sample) else { return };
        let line = words(visit.line(context.line_size));
        if !is_shown(line) {
            return;
        }
        let list = self.start(line, None, &mut reader.record);
        reader.count(list, source.period());
        self.start(line, Some(RowKey::of(context, &visit)), &mut reader.record);
        reader.frames.add(reader.record.number(true.into()), source);
        reader.count(list, source.period());
        if reader.bytes > context.table_budget().min(MOST_TABLE_BYTES) {
            reader.make_room();
        }
    }
}

/// Takes one list's records in order.
struct Join<'a> {
    shelf: &'a Shelf,
    pile: Pile<'a>,
    /// The period of the current line.
    whole: u128,
    /// What the records of the line's period start with or, once a row is open, its chains.
    start: Vec<u8>,
    /// The open row's record, if there is one, and its chains so far.
    ranked: Vec<u8>,
    chains: Vec<u8>,
    outcome: buckets::Result<()>,
}

impl Join<'_> {
    fn add(&mut self, record: &[u8]) {
        if let Some(chain) =
            record.strip_prefix(&self.start[..]).filter(|_| !self.ranked.is_empty())
        {
            return self.chains.extend_from_slice(chain);
        }
        self.close_row();
        let mut rest = Decoder(record);
        let (_, row): (_, Option<RowKey>) = ([rest.number(), rest.number()], rest.value());
        let start = &record[..record.len() - rest.0.len()];
        if row.is_none() {
            self.whole = rest.value::<u128>() + if self.start == start { self.whole } else { 0 };
            start.clone_into(&mut self.start);
        } else if rest.number() == u64::from(false) {
            start.clone_into(&mut self.start);
            self.start.number(true.into());
            self.ranked.extend_from_slice(rest.0);
        }
    }

    fn close_row(&mut self) {
        if !self.ranked.is_empty() && self.outcome.is_ok() {
            self.outcome = self.shelf.put(&self.chains).map(|chains| {
                self.ranked.extend_from_slice(RowCalls { chains, whole: self.whole }.as_bytes());
                self.pile.add(PARETO, &self.ranked);
            });
        }
        self.ranked.clear();
        self.chains.clear();
    }
}

impl RowCalls {
    pub fn of(row: Decoder) -> Self {
        Self::read_from_suffix(row.0).expect("the join has added it").1
    }
}

impl Calls {
    pub fn draw(&self, row: RowCalls, text: &mut Vec<u8>, flush: Flush) -> buckets::Result<()> {
        let (bytes, mut chains) = (self.shelf.get(row.chains)?, RowChains::new(&self.names));
        let mut rest = Decoder(&bytes);
        while !rest.0.is_empty() {
            chains.add(&mut rest, |rest| rest.value());
        }
        drop(bytes);
        let drawing = Drawing { graph: self.graph, separator: None, cuts_trunk: false };
        drawing.draw(chains, row.whole, text, flush);
        Ok(())
    }
}
