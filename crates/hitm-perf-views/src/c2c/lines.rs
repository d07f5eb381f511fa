//! Sums the kept samples by line and by row.

use std::collections::BTreeSet;

use hitm_recording::timeline::Location;
use hitm_recording::{Cpu, Pid, Tid, Timeline};
use hitm_support::buckets::{Buckets, PART_LEN, Part, Result};
use hitm_support::tables::digest::{Digest, scramble};
use hitm_support::tables::numbering::Numbering;
use hitm_support::tables::tally::Tally;
use hitm_symbols::module::ModuleAddress;
use serde::{Deserialize, Serialize};

use super::counts::{Counter, Counts};
use super::describe::{Describer, Records};
use super::gather::Visit;
use super::options::{Context, Grouping, Shown};

/// A contended line has at least one in this many of the metric.
const LEAST_SHARE: u64 = 1000;
/// About what a line and a row take in their tables.
const LINE_BYTES: usize = 800;
const ROW_BYTES: usize = 1200;

/// What a row's samples agree in. What is not in the grouping is left out.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowKey {
    pub offset: u64,
    ip: u64,
    pid: Option<Pid>,
    tid: Option<Tid>,
    pub module: Option<u32>,
}

impl RowKey {
    #[inline]
    pub(super) fn of(context: Context, visit: &Visit) -> Self {
        let timeline = context.recording.timeline();
        let mut key = Self { offset: visit.address % context.line_size, ..Self::default() };
        for grouping in &context.options.grouping {
            match grouping {
                Grouping::Process => key.pid = Some(visit.pid(timeline)),
                Grouping::Thread => key.tid = Some(visit.tid),
                Grouping::Instruction => key.ip = visit.ip,
                Grouping::Object => key.module = code_of(timeline, visit).map(|at| at.module.0),
            }
        }
        key
    }
}

/// A row, among those of all lines.
#[derive(Clone, Copy, PartialEq, Eq)]
struct RowOfLine(Location, RowKey);

impl RowOfLine {
    #[inline]
    fn of(context: Context, visit: &Visit) -> Self {
        Self(visit.line(context.line_size), RowKey::of(context, visit))
    }
}

impl Digest for RowOfLine {
    #[inline]
    fn digest(self) -> u64 {
        let Self(line, RowKey { offset, ip, pid, tid, module }) = self;
        let task = u64::from(pid.map_or(0, |it| it.0)) << 32 | u64::from(tid.map_or(0, |it| it.0));
        let code = ip ^ offset << 56 ^ u64::from(module.unwrap_or(0)) << 24;
        scramble(line.digest() ^ code ^ scramble(task))
    }
}

pub(super) fn code_of(timeline: &Timeline, visit: &Visit) -> Option<ModuleAddress> {
    timeline.module_address(visit.space, visit.ip, visit.time)
}

/// One CPU's part in a row.
pub(super) struct CpuUse {
    pub cpu: Cpu,
    pub metric: u64,
    pub stores: u64,
}

/// The physical lines of some samples. Nearly always they have one.
#[derive(Default)]
pub(super) struct PhysicalLines {
    first: Option<u64>,
    others: BTreeSet<u64>,
}

impl PhysicalLines {
    #[inline]
    fn add(&mut self, visit: &Visit, line_size: u64) {
        let line = visit.physical & !(line_size - 1);
        if visit.physical != 0 && *self.first.get_or_insert(line) != line {
            self.others.insert(line);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.first.iter().chain(&self.others).copied()
    }

    pub fn len(&self) -> u64 {
        self.iter().count() as u64
    }
}

pub(super) struct LineSums {
    pub location: Location,
    pub first: Visit,
    pub counts: Counts,
    pub physical_lines: PhysicalLines,
    is_shown: bool,
}

impl LineSums {
    fn new(location: Location, first: Visit) -> Self {
        let (counts, physical_lines, is_shown) = Default::default();
        Self { location, first, counts, physical_lines, is_shown }
    }

    #[inline]
    fn add(&mut self, visit: &Visit, line_size: u64) {
        visit.replace_if_earlier(&mut self.first);
        self.counts.add(visit.class, 1);
        self.physical_lines.add(visit, line_size);
    }
}

pub(super) struct RowSums {
    /// Its line's position among those that were summed with it.
    pub line: usize,
    pub key: RowKey,
    pub first: Visit,
    pub counts: Counts,
    /// Remote transfers, local transfers and other loads.
    pub latencies: [Tally; 3],
    /// In order.
    pub cpus: Vec<CpuUse>,
    pub physical_lines: PhysicalLines,
}

impl RowSums {
    fn new(line: usize, key: RowKey, first: Visit) -> Self {
        let (counts, latencies, cpus, physical_lines) = Default::default();
        Self { line, key, first, counts, latencies, cpus, physical_lines }
    }

    #[inline]
    fn add(&mut self, visit: &Visit, Context { metric, line_size, .. }: Context) {
        let has = |counter| visit.class.has(counter);
        visit.replace_if_earlier(&mut self.first);
        self.counts.add(visit.class, 1);
        // The classes come in no order, so this must not branch.
        let (is_remote, is_other) =
            (has(metric.remote()), has(Counter::Loads) & !has(Counter::Transfers));
        let kinds = [is_remote, has(metric.local()) & !is_remote, is_other];
        for (tally, is_of_kind) in self.latencies.iter_mut().zip(kinds.map(u64::from)) {
            *tally += Tally { cycles: is_of_kind * u64::from(visit.latency), count: is_of_kind };
        }
        self.physical_lines.add(visit, line_size);
        if let Some(cpu) = visit.cpu.known() {
            // A hot row has every CPU.
            let direct = Some(cpu.0 as usize)
                .filter(|&at| self.cpus.get(at).is_some_and(|it| it.cpu == cpu));
            let at = direct.map_or_else(|| self.cpus.binary_search_by_key(&cpu, |it| it.cpu), Ok);
            let at = at.unwrap_or_else(|at| {
                self.cpus.insert(at, CpuUse { cpu, metric: 0, stores: 0 });
                at
            });
            self.cpus[at].metric +=
                u64::from(metric.counters().iter().fold(false, |any, &it| any | has(it)));
            self.cpus[at].stores += u64::from(has(Counter::Stores));
        }
    }
}

/// The lines that had a transfer.
#[derive(Default)]
pub(super) struct Shared {
    pub lines: u64,
    pub counts: Counts,
}

/// Sums one bucket of visits after another, and describes what is shown.
pub(super) struct Summer<'a> {
    pub context: Context<'a>,
    pub describer: &'a Describer,
    /// The metric of all samples.
    pub total: u64,
    pub shared: Shared,
    pub records: Records<'a>,
    /// The lines that are shown, unless all are.
    pub chosen: Vec<Location>,
}

impl Summer<'_> {
    pub fn sum(&mut self, visits: &Buckets<Visit>, bucket: usize) -> Result<()> {
        let line_size = self.context.line_size;
        let key = |visit: &Visit| visit.line(line_size).digest();
        visits.split_until_it_fits(bucket, key, |part| self.sum_lines(part))
    }

    /// Does nothing, and returns false, if that would take too much memory.
    fn sum_lines(&mut self, part: Part<Visit>) -> Result<bool> {
        let (context, mut numbers, mut lines) = (self.context, Numbering::default(), Vec::new());
        let most = (context.table_budget() / 2 / LINE_BYTES).max(1);
        let fits = part.read_if_it_fits(|visits| {
            for visit in visits {
                let location = visit.line(context.line_size);
                let number = numbers.number(location);
                if number == lines.len() {
                    lines.push(LineSums::new(location, *visit));
                }
                lines[number].add(visit, context.line_size);
            }
            lines.len() <= most
        })?;
        if !fits {
            return Ok(false);
        }
        for line in &mut lines {
            if line.counts[Counter::Transfers] > 0 {
                self.shared.lines += 1;
                self.shared.counts += &line.counts;
            }
            line.is_shown = self.is_shown(&line.counts);
            if line.is_shown {
                self.describer.add_line(context, line, &mut self.records);
                self.chosen
                    .extend((context.options.shown != Shown::Everything).then_some(line.location));
            }
        }
        if lines.iter().any(|line| line.is_shown) {
            let key = |visit: &Visit| RowOfLine::of(context, visit).digest();
            let sum = |part: Part<Visit>| self.sum_rows(part, &mut numbers, &lines);
            part.buckets.split_until_it_fits(part.bucket, key, sum)?;
        }
        Ok(true)
    }

    fn is_shown(&self, line: &Counts) -> bool {
        match self.context.options.shown {
            Shown::Nothing => false,
            Shown::Contended => {
                line.sum(self.context.metric.counters()) * LEAST_SHARE >= self.total.max(1)
            }
            Shown::Everything => true,
        }
    }

    /// The same for the rows of some lines, which `line_numbers` has numbered.
    fn sum_rows(
        &mut self,
        part: Part<Visit>,
        line_numbers: &mut Numbering<Location>,
        lines: &[LineSums],
    ) -> Result<bool> {
        let (context, mut numbers, mut rows) = (self.context, Numbering::default(), Vec::new());
        let most = (context.table_budget() / 2 / ROW_BYTES).clamp(1, PART_LEN);
        let fits = part.read_if_it_fits(|visits| {
            for visit in visits {
                let line = line_numbers.number(visit.line(context.line_size));
                if lines[line].is_shown {
                    let row = RowOfLine::of(context, visit);
                    let number = numbers.number(row);
                    if number == rows.len() {
                        rows.push(RowSums::new(line, row.1, *visit));
                    }
                    rows[number].add(visit, context);
                }
            }
            rows.len() <= most
        })?;
        if fits {
            self.describer.add_rows(context, lines, &rows, &mut self.records);
        }
        Ok(fits)
    }
}
