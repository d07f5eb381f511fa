//! Merges the sums that agree in their labels into rows, and sorts those.

use super::facts::Layout;
use super::gather::{DETAILS, Gathered};
use super::options::MemOptions;
use super::row::{Row, Shape, Sums};
use crate::data_src::DataSrc;
use crate::views::sorting::{Decoder, Pile, Sorted, Sorter};
use crate::workers::share_tasks;
use crate::{Recording, Result};

/// The rows of all tables.
pub(super) struct Rows {
    pub shape: Shape,
    /// For each event a list of all rows, and then for each a list of the widest.
    pub records: Sorted,
    /// By event.
    pub totals: Vec<Sums>,
}

/// Takes gathered records in order.
struct Grouper<'a> {
    shape: &'a Shape,
    sums: usize,
    has_detail: [bool; DETAILS.len()],
    /// What the records of the open row start with. It is empty if there is none.
    start: Vec<u8>,
    event: usize,
    row: Row,
    record: Vec<u8>,
    /// By event.
    totals: Vec<Sums>,
    widest: Vec<Vec<Option<u64>>>,
    pile: Pile<'a>,
}

impl<'a> Grouper<'a> {
    fn new(shape: &'a Shape, layout: &Layout, events: usize, pile: Pile<'a>) -> Self {
        let has_detail = DETAILS.map(|fact| layout.find(fact).is_some());
        let (start, event, row, record) = Default::default();
        let (totals, widest) = (vec![Sums::default(); events], vec![Vec::new(); events]);
        let sums = layout.sums;
        Self { shape, sums, has_detail, start, event, row, record, totals, widest, pile }
    }

    #[inline]
    fn add(&mut self, record: &[u8]) {
        let rest = record.strip_prefix(&self.start[..]).filter(|_| !self.start.is_empty());
        let mut rest = rest.map_or_else(|| self.open_row(record), Decoder);
        let sums = std::array::from_fn(|at| if at < self.sums { rest.number() } else { 0 });
        let [latency, word] = self.has_detail.map(|has| if has { rest.number() } else { 0 });
        self.shape.add(&mut self.row, sums, latency as u32, DataSrc(word));
    }

    /// Returns what follows the record's labels.
    fn open_row<'r>(&mut self, record: &'r [u8]) -> Decoder<'r> {
        self.close_row();
        let mut rest = Decoder(record);
        self.event = rest.number() as usize;
        self.shape.start(&mut self.row, &mut rest);
        self.start.extend_from_slice(&record[..record.len() - rest.0.len()]);
        rest
    }

    fn close_row(&mut self) {
        if !self.start.is_empty() {
            self.record.clear();
            if self.shape.write(&self.row, &mut self.widest[self.event], &mut self.record) {
                self.pile.add(self.totals.len() + self.event, &self.record);
            }
            self.pile.add(self.event, &self.record);
            self.totals[self.event].add(&self.row.sums);
            self.start.clear();
        }
    }
}

pub(super) fn make_rows(
    recording: &Recording,
    Gathered { sums, lists, layout, labels, .. }: Gathered,
    options: &MemOptions,
) -> Result<Rows> {
    let (shape, events) = (Shape::new(options, labels), recording.events().len() + 1);
    let sorter = Sorter::new(2 * events, options.memory_budget);
    sums.begin_reading(&recording.progress);
    let parts = share_tasks(lists, Vec::new, |totals, list| {
        let mut grouper = Grouper::new(&shape, &layout, events, sorter.pile());
        sums.for_each(list, &recording.progress, |record| grouper.add(record))?;
        grouper.close_row();
        totals.push(grouper.totals);
        grouper.pile.finish()
    })?;
    drop(sums);
    let mut totals = vec![Sums::default(); events];
    for part in parts.iter().flatten() {
        totals.iter_mut().zip(part).for_each(|(sums, more)| sums.add(more));
    }
    Ok(Rows { shape, records: sorter.finish()?, totals })
}
