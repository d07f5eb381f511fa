//! Sums the kept samples by line and by row.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::gather::{Gathered, Visit};
use super::{Context, Counter, Counts, Grouping, Metric, Shown};
use crate::analysis::tally::Tally;
use crate::line_filter::BUCKETS;
use crate::machine::is_kernel;
use crate::module::{ModuleAddress, ModuleId};
use crate::timeline::Location;
use crate::workers::share_tasks;
use crate::{Cpu, Pid, Result, Tid, Timeline};

/// A contended line has at least one in this many of the metric.
const LEAST_SHARE: u64 = 1000;

/// What a row's samples agree in. What is not in the grouping is left out.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct RowKey {
    pub offset: u64,
    ip: u64,
    pid: Option<Pid>,
    tid: Option<Tid>,
    object: Option<ModuleId>,
}

impl RowKey {
    #[inline]
    pub fn of(context: Context, visit: &Visit) -> Self {
        let timeline = context.recording.timeline();
        let mut key = Self { offset: visit.address % context.line_size, ..Self::default() };
        for grouping in &context.options.grouping {
            match grouping {
                Grouping::Process => key.pid = Some(visit.pid(timeline)),
                Grouping::Thread => key.tid = Some(visit.tid),
                Grouping::Instruction => key.ip = visit.ip,
                Grouping::Object => key.object = code_of(timeline, visit).map(|at| at.module),
            }
        }
        key
    }
}

/// The address of some code, and its place in a module.
pub(super) type Site = (u64, Option<ModuleAddress>);

pub(super) fn code_of(timeline: &Timeline, visit: &Visit) -> Option<ModuleAddress> {
    timeline.module_address(visit.space, visit.ip, visit.time)
}

/// One CPU's part in a row.
pub(super) struct CpuUse {
    pub cpu: Cpu,
    pub metric: u64,
    pub stores: u64,
}

pub(super) struct RowSums {
    pub key: RowKey,
    pub first: Visit,
    pub counts: Counts,
    /// Remote transfers, local transfers and other loads.
    pub latencies: [Tally; 3],
    /// In order.
    pub cpus: Vec<CpuUse>,
    pub physical_lines: BTreeSet<u64>,
}

impl RowSums {
    fn new(key: RowKey, first: Visit) -> Self {
        let (counts, latencies, cpus, physical_lines) = Default::default();
        Self { key, first, counts, latencies, cpus, physical_lines }
    }

    fn add(&mut self, visit: &Visit, metric: Metric, line_size: u64) {
        let has = |counter| visit.class.has(counter);
        self.first = self.first.min(*visit);
        self.counts.add(visit.class, 1);
        let is_other = has(Counter::Loads) & !has(Counter::Transfers);
        let kinds = [has(metric.remote()), has(metric.local()), is_other];
        if let Some(kind) = kinds.iter().position(|&is| is) {
            self.latencies[kind] += Tally::one(visit.latency);
        }
        if visit.physical != 0 {
            self.physical_lines.insert(visit.physical & !(line_size - 1));
        }
        if let Some(cpu) = visit.cpu.known() {
            let at = self.cpus.binary_search_by_key(&cpu, |it| it.cpu).unwrap_or_else(|at| {
                self.cpus.insert(at, CpuUse { cpu, metric: 0, stores: 0 });
                at
            });
            self.cpus[at].metric += u64::from(metric.counters().iter().copied().any(has));
            self.cpus[at].stores += u64::from(has(Counter::Stores));
        }
    }
}

pub(super) struct LineSums {
    pub location: Location,
    pub first: Visit,
    pub counts: Counts,
    pub physical_lines: BTreeSet<u64>,
    /// Those that are shown, in no order.
    pub rows: Vec<RowSums>,
}

#[derive(Default)]
pub(super) struct Summed {
    pub shared_lines: u64,
    pub shared: Counts,
    /// Those that are shown, in order.
    pub lines: Vec<LineSums>,
}

pub(super) fn sum(context: Context, metric: Metric, gathered: &Gathered) -> Result<Summed> {
    let parts = share_tasks(BUCKETS, Summed::default, |summed, bucket| {
        sum_bucket(context, metric, gathered, bucket, summed)
    })?;
    let mut summed = Summed::default();
    for part in parts {
        summed.shared_lines += part.shared_lines;
        summed.shared += &part.shared;
        summed.lines.extend(part.lines);
    }
    summed.lines.sort_by_cached_key(|LineSums { counts, first, location, .. }| {
        let pid = (!is_kernel(first.address)).then(|| first.pid(context.recording.timeline()));
        (Reverse(counts.sum(metric.counters())), pid, first.address, *location)
    });
    Ok(summed)
}

fn sum_bucket(
    context: Context,
    metric: Metric,
    gathered: &Gathered,
    bucket: usize,
    summed: &mut Summed,
) -> Result<()> {
    let mut lines = HashMap::<Location, Counts>::default();
    gathered.visits.read(bucket, |visits| {
        for visit in visits {
            lines.entry(visit.line(context.line_size)).or_default().add(visit.class, 1);
        }
    })?;
    for counts in lines.values().filter(|counts| counts[Counter::Transfers] > 0) {
        summed.shared_lines += 1;
        summed.shared += counts;
    }
    let total = gathered.totals.sum(metric.counters());
    lines.retain(|_, counts| match context.options.shown {
        Shown::Nothing => false,
        Shown::Contended => counts.sum(metric.counters()) * LEAST_SHARE >= total.max(1),
        Shown::Everything => true,
    });
    if lines.is_empty() {
        return Ok(());
    }

    let mut rows = HashMap::<Location, HashMap<RowKey, Box<RowSums>>>::default();
    rows.extend(lines.keys().map(|&line| (line, HashMap::default())));
    gathered.visits.read(bucket, |visits| {
        for visit in visits {
            if let Some(rows) = rows.get_mut(&visit.line(context.line_size)) {
                let key = RowKey::of(context, visit);
                let row = rows.entry(key).or_insert_with(|| Box::new(RowSums::new(key, *visit)));
                row.add(visit, metric, context.line_size);
            }
        }
    })?;
    summed.lines.extend(rows.into_iter().filter_map(|(location, rows)| {
        let mut rows = Vec::from_iter(rows.into_values().map(|row| *row));
        let first = rows.iter().map(|row| row.first).min()?;
        let physical_lines = rows.iter().flat_map(|row| &row.physical_lines).copied().collect();
        if context.options.shown == Shown::Contended {
            rows.retain(|row| row.counts[Counter::Stores] + row.counts.sum(metric.counters()) > 0);
        }
        Some(LineSums { location, first, counts: lines.remove(&location)?, physical_lines, rows })
    }));
    Ok(())
}
