//! Who does what on the lines and findings that are shown.

use std::cmp::Ordering;
use std::mem::take;
use std::ops::AddAssign;
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_recording::timeline::{MappingCursor, Space};
use hitm_recording::{AccessKind, Nanos, Pid, Tid, TimeSpan};
use hitm_support::parallel::merge_sums;
use hitm_support::tables::latencies::Latencies;
use hitm_support::tables::tally::Tally;
use hitm_symbols::MemoryOperand;

use super::objects::Visits;
use super::picture::{LineSamples, Turns, Unlisted};
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::evidence::gathered::Gathered;
use crate::evidence::kept_access::{KeptAccess, ProcessAddress};
use crate::evidence::tally::{self, Routes, Sources, Threads};
use crate::findings::code_key::CodeKey;
use crate::report::{Operation, Transfers};

pub(super) const TIME_SLICES: usize = 40;

/// The samples of one instruction at one offset.
#[derive(Clone, Default)]
pub(crate) struct Row {
    /// The first of its accesses by process and address: the data, and the instruction's address.
    pub first: Option<(ProcessAddress, u64)>,
    /// When it last went to the address of that one.
    pub last_time: u64,
    pub span: TimeSpan,
    pub loads: u64,
    pub stores: u64,
    pub atomics: u64,
    pub cycles: u64,
    pub cost: Cost,
    pub transfers: Transfers,
    pub is_skidded: bool,
    /// A line, its picture and its finding share one copy.
    pub tids: Arc<Threads>,
    pub latencies: Latencies,
}

impl Row {
    pub fn data(&self) -> Option<ProcessAddress> {
        self.first.map(|(data, _)| data)
    }

    /// What its instruction does, which the hardware reports as either a load or a store.
    pub fn operation(&self, operand: Option<MemoryOperand>) -> Operation {
        let reads = self.loads > 0 || operand.is_some_and(|operand| operand.reads);
        let writes = self.stores > 0 || operand.is_some_and(|operand| operand.writes);
        match (reads, writes) {
            _ if self.atomics > 0 || operand.is_some_and(|it| it.atomic) => Operation::Atomic,
            (true, true) => Operation::Update,
            (_, true) => Operation::Write,
            (_, false) => Operation::Read,
        }
    }

    pub fn visits(&self) -> Option<Visits> {
        Some(Visits { data: self.data()?, last: Some(Nanos(self.last_time)), anywhere: self.span })
    }

    /// Takes in the last time at some address. This comes before any change to `first`.
    fn extend_time(&mut self, data: ProcessAddress, last_time: u64) {
        let place = |data: ProcessAddress| (data.space, data.address);
        match self.data().map_or(Ordering::Less, |first| place(data).cmp(&place(first))) {
            Ordering::Less => self.last_time = last_time,
            Ordering::Equal => self.last_time = self.last_time.max(last_time),
            Ordering::Greater => {}
        }
    }

    fn add(&mut self, access: &KeptAccess) {
        self.extend_time(access.data(), access.time.0);
        let first = self.first.get_or_insert((access.data(), access.ip));
        if (access.space, access.address, access.time)
            < (first.0.space, first.0.address, first.0.time)
        {
            *first = (access.data(), access.ip);
        }
        self.span.add(access.time);
        self.loads += u64::from(!access.kind.is(AccessKind::STORE));
        self.stores += u64::from(access.kind.is(AccessKind::STORE));
        self.atomics += u64::from(access.kind.is(AccessKind::ATOMIC));
        self.cycles += u64::from(access.latency);
        self.cost += access.cost();
        self.transfers += tally::transfers(access.source, 1);
        self.is_skidded |= access.kind.is(AccessKind::SKIDDED);
        if !self.tids.contains(access.tid) {
            Arc::make_mut(&mut self.tids).insert(access.tid);
        }
        self.latencies.add_known(access.latency);
    }
}

impl AddAssign for Row {
    fn add_assign(&mut self, other: Self) {
        if self.first.is_none() {
            return *self = other;
        }
        other.data().into_iter().for_each(|data| self.extend_time(data, other.last_time));
        self.first = self.first.min(other.first.or(self.first));
        self.span = self.span.union(other.span);
        self.loads += other.loads;
        self.stores += other.stores;
        self.atomics += other.atomics;
        self.cycles += other.cycles;
        self.cost += other.cost;
        self.transfers += other.transfers;
        self.is_skidded |= other.is_skidded;
        *Arc::make_mut(&mut self.tids) += Arc::unwrap_or_clone(other.tids);
        self.latencies += other.latencies;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RowKey {
    pub code: CodeKey,
    pub offset: u64,
}

impl RowKey {
    #[inline]
    pub fn of(
        context: Context,
        cursor: &mut MappingCursor,
        code: ProcessAddress,
        address: u64,
    ) -> Self {
        Self { code: CodeKey::of(cursor, code), offset: address & (context.line_size - 1) }
    }
}

/// The rows for which a profile had no room, and their stores.
#[derive(Clone, Copy, Default)]
pub(crate) struct Omitted {
    pub rows: u64,
    pub stores: u64,
}

/// A set of processes, each kept as its first thread.
#[derive(Clone, Default)]
pub(crate) struct Processes(Threads);

impl Processes {
    /// In order.
    pub fn to_vec(&self) -> Vec<Pid> {
        let mut pids = Vec::from_iter(self.0.iter().map(|tid| Pid(tid.0)));
        pids.shrink_to_fit();
        pids
    }
}

/// All samples of a line or a finding.
#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub rows: HashMap<RowKey, Row>,
    pub sources: Sources,
    pub routes: Routes,
    pub omitted: Omitted,
    pub unlisted: Unlisted,
    pub pids: Processes,
    last_space: Option<Space>,
    /// Transfers by slice of time. Empty if none has a time.
    pub over_time: Vec<u64>,
    /// When each thread used it, if it is one line.
    turns: HashMap<Tid, Turns>,
    /// The samples of the line, or of the finding's costliest.
    pub line: Option<Arc<LineSamples>>,
}

impl Profile {
    /// For loads that are not kept line by line.
    pub fn of_remote((sources, routes): (Sources, Routes)) -> Self {
        Self { sources, routes, ..Self::default() }
    }

    /// Returns whether the row is new.
    #[inline]
    pub fn add_to_row(&mut self, key: RowKey, access: &KeptAccess) -> bool {
        let row = self.rows.entry(key).or_default();
        let is_new = row.first.is_none();
        row.add(access);
        is_new
    }

    /// Call it once all accesses of its line are added.
    pub fn finish_line(&mut self, context: Context, gathered: &Gathered) {
        let (turns, unlisted) = (take(&mut self.turns), take(&mut self.unlisted));
        self.line =
            Some(Arc::new(LineSamples::new(context, gathered, &self.rows, unlisted, turns)));
    }

    /// Adds one of a finding's lines.
    pub fn add_line(&mut self, line: &Self, with_rows: bool) {
        let rows = if with_rows { line.rows.clone() } else { HashMap::new() };
        let (sources, routes) = (line.sources.clone(), line.routes.clone());
        let (pids, over_time) = (line.pids.clone(), line.over_time.clone());
        *self += Self { rows, sources, routes, pids, over_time, ..Self::default() };
    }

    /// Adds an access to all but the rows.
    #[inline]
    pub fn add(
        &mut self,
        context: Context,
        access: &KeptAccess,
        slice: Option<usize>,
        is_line: bool,
    ) {
        if self.last_space.replace(access.space) != Some(access.space)
            && let Some(Pid(pid)) = context.timeline.owner(access.space).known()
        {
            self.pids.0.insert(Tid(pid));
        }
        if is_line {
            self.turns.entry(access.tid).or_default().add(access, slice);
        }
        self.sources.add(
            access.source,
            Tally { cycles: access.latency.into(), count: access.kind.waits().into() },
        );

        let count = (!access.kind.is(AccessKind::REPEATED)).into();
        self.routes.add(
            access.node(context),
            access.home,
            Tally { cycles: access.latency.into(), count },
        );
        if let Some(slice) = slice {
            if self.over_time.is_empty() {
                self.over_time = vec![0; TIME_SLICES];
            }
            self.over_time[slice] += u64::from(access.source.is_transfer());
        }
    }
}

impl AddAssign for Profile {
    fn add_assign(&mut self, other: Self) {
        merge_sums(&mut self.rows, other.rows);
        merge_sums(&mut self.turns, other.turns);
        self.unlisted += other.unlisted;
        self.sources += &other.sources;
        self.routes += other.routes;
        self.pids.0 += other.pids.0;

        self.over_time.resize(self.over_time.len().max(other.over_time.len()), 0);
        self.over_time.iter_mut().zip(other.over_time).for_each(|(sum, count)| *sum += count);
    }
}

/// In the order of the findings and of the lines.
pub(crate) struct Profiles {
    pub findings: Vec<Profile>,
    pub lines: Vec<Profile>,
    /// The finding of each line that is in one.
    pub line_findings: Vec<(usize, usize)>,
}
