//! Merges the sums that agree in their labels into rows, and sorts those.

pub(super) mod breakdown;
pub(super) mod record;

use hitm_recording::{DataSrc, Recording, Result};
use hitm_support::parallel::share_tasks;
use hitm_support::sorting::{Decoder, Encode, Pile, Sorter};

use super::gather::facts::{SAMPLES, WEIGHT};
use super::gather::{DETAILS, Gathered};
use super::options::MemOptions;
use crate::calls::chains::RowChains;
use crate::calls::tree::Drawing;
use crate::{CallGraph, Style};
use record::{Row, Sums};

/// Takes gathered records in order.
struct Grouper<'a> {
    gathered: &'a Gathered,
    options: &'a MemOptions,
    has_detail: [bool; DETAILS.len()],
    /// What the records of the open row start with. It is empty if there is none.
    start: Vec<u8>,
    event: usize,
    row: Row,
    chains: Option<RowChains<'a>>,
    record: Vec<u8>,
    /// By event.
    totals: Vec<Sums>,
    widest: Vec<Vec<Option<u64>>>,
    pile: Pile<'a>,
}

impl Grouper<'_> {
    #[inline]
    fn add(&mut self, record: &[u8]) {
        let Gathered { layout, shape, frames: names, .. } = self.gathered;
        let rest = record.strip_prefix(&self.start[..]).filter(|_| !self.start.is_empty());
        let mut rest = rest.map_or_else(|| self.open_row(record), Decoder);
        let frames = names.as_ref().map(|_| rest.number() as usize).map(|len| rest.bytes(len));
        let sums = std::array::from_fn(|at| if at < layout.sums { rest.number() } else { 0 });
        let [latency, word] = self.has_detail.map(|has| if has { rest.number() } else { 0 });
        shape.add(&mut self.row, sums, latency as u32, DataSrc(word));
        if let Some((chains, frames)) = self.chains.as_mut().zip(frames) {
            chains.add(&mut Decoder(frames), |_| (sums[WEIGHT].into(), sums[SAMPLES]));
        }
    }

    /// Returns what follows the record's labels.
    fn open_row<'r>(&mut self, record: &'r [u8]) -> Decoder<'r> {
        self.close_row();
        let mut rest = Decoder(record);
        self.event = rest.number() as usize;
        self.gathered.shape.start(&mut self.row, &mut rest);
        self.start.extend_from_slice(&record[..record.len() - rest.0.len()]);
        rest
    }

    fn close_row(&mut self) {
        if self.start.is_empty() {
            return;
        }
        let Gathered { shape, wholes, frames, .. } = self.gathered;
        let (whole, chains) = (wholes[self.event], self.chains.take());
        self.chains = frames.as_ref().map(RowChains::new);
        if whole.percent(self.row.sums.all[WEIGHT]) >= self.options.least_percent {
            self.record.clear();
            let is_wide = shape.write(&self.row, &mut self.widest[self.event], &mut self.record);
            if let Some((graph, chains)) = self.options.call_graph.zip(chains) {
                let calls = self.calls(graph, chains, whole.weight.into());
                self.record.text(&calls);
            }
            if is_wide {
                self.pile.add(wholes.len() + self.event, &self.record);
            }
            self.pile.add(self.event, &self.record);
        }
        self.totals[self.event].add(&self.row.sums);

        self.start.clear();
    }

    fn calls(&self, graph: CallGraph, chains: RowChains, whole: u128) -> String {
        // Most rows of a long table end here.
        let is_light = u128::from(self.row.sums.all[WEIGHT]) < graph.least_period(whole);
        if is_light && graph.style != Style::Fractal {
            return String::new();
        }
        let (separator, cuts_trunk) = (self.options.separator.as_deref(), self.options.cuts_trunk);
        let mut text = Vec::new();
        Drawing { graph, separator, cuts_trunk }.draw(chains, whole, &mut text, &mut |_| ());
        String::from_utf8(text).expect("it is made of text")
    }
}

/// Adds each event's rows to its list of `sorter`, and the widest of them to a list after all of
/// those. Returns the sums of each event's rows.
pub(crate) fn make_rows(
    recording: &Recording,
    gathered: &Gathered,
    options: &MemOptions,
    sorter: &Sorter,
) -> Result<Vec<Sums>> {
    let mut totals = vec![Sums::default(); gathered.wholes.len()];
    gathered.sums.begin_reading(&recording.progress);
    let parts = share_tasks(gathered.lists, Vec::new, |parts, list| {
        let mut grouper = Grouper {
            gathered,
            options,
            has_detail: DETAILS.map(|fact| gathered.layout.find(fact).is_some()),
            start: Vec::new(),
            event: 0,
            row: Row::default(),
            chains: gathered.frames.as_ref().map(RowChains::new),
            record: Vec::new(),
            totals: totals.clone(),
            widest: vec![Vec::new(); totals.len()],
            pile: sorter.pile(),
        };
        gathered.sums.for_each(list, &recording.progress, |record| grouper.add(record))?;
        grouper.close_row();
        parts.push(grouper.totals);
        grouper.pile.finish()
    })?;
    for part in parts.iter().flatten() {
        totals.iter_mut().zip(part).for_each(|(sums, more)| sums.add(more));
    }
    Ok(totals)
}
