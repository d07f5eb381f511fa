//! Who does what on the lines and findings that are shown.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::AddAssign;
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::{Location, MappingCursor, Space};
use hitm_recording::{AccessKind, Error, Nanos, Pid, Result, Tid, TimeSpan};
use hitm_support::parallel::{merge_sums, share_tasks};
use hitm_support::tables::latencies::Latencies;
use hitm_support::tables::tally::Tally;
use hitm_symbols::MemoryOperand;
use rayon::prelude::*;

use super::objects::Visits;
use super::picture::{LineSamples, Turns};
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::evidence::gathered::Gathered;
use crate::evidence::kept_access::{KeptAccess, ProcessAddress};
use crate::evidence::tally::{self, Routes, Sources, Threads};
use crate::findings::code_key::CodeKey;
use crate::findings::ranking::{Ranking, Subject};
use crate::report::{Operation, Transfers};
use crate::verdicts::judged::Judged;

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
    pub tids: Threads,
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
        self.tids.insert(access.tid);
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
        self.tids += other.tids;
        self.latencies += other.latencies;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RowKey {
    pub code: CodeKey,
    pub offset: u64,
}

/// All samples of a line or a finding.
#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub rows: HashMap<RowKey, Row>,
    pub sources: Sources,
    pub routes: Routes,
    pub pids: BTreeSet<Pid>,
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

    fn add(
        &mut self,
        context: Context,
        cursor: &mut MappingCursor,
        access: &KeptAccess,
        slice: Option<usize>,
    ) {
        if self.last_space.replace(access.space) != Some(access.space) {
            self.pids.extend(context.timeline.owner(access.space).known());
        }
        let key =
            RowKey { code: CodeKey::of(cursor, access.code()), offset: access.offset(context) };
        self.rows.entry(key).or_default().add(access);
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
        self.sources += &other.sources;
        self.routes += other.routes;
        self.pids.extend(other.pids);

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

#[derive(Default)]
struct Worker {
    /// By position among the findings and then the lines. A worker meets only some of them.
    profiles: Vec<Option<Box<Profile>>>,
    /// The finding of each listed line that is in one.
    line_findings: Vec<(usize, usize)>,
    wanted: HashMap<Location, usize>,
}

pub(crate) fn profile(
    context: Context,
    gathered: &Gathered,
    lines: &[Judged],
    ranking: &Ranking,
) -> Result<Profiles> {
    let (finding_count, listed_count) = (ranking.findings.len(), lines.len());
    let (lines, pictured) = with_costliest(lines, ranking);
    let mut lines_by_bucket = vec![Vec::new(); BUCKETS];
    lines
        .iter()
        .enumerate()
        .for_each(|(position, line)| lines_by_bucket[line.bucket()].push(position));
    let slice_of = gathered.span.slicer(TIME_SLICES);

    context.recording.progress.begin("summing findings", BUCKETS as u64);
    let new_worker =
        || Worker { profiles: vec![None; finding_count + lines.len()], ..Worker::default() };
    let order = gathered.accesses.largest_first(BUCKETS);
    let workers =
        share_tasks(BUCKETS, new_worker, |Worker { profiles, line_findings, wanted }, task| {
            let bucket = order[task];
            wanted.clear();
            ranking
                .listed_lines(bucket, |location, finding| _ = wanted.insert(location, finding))?;
            // A listed line is summed once, and added to its finding at the end.
            for &line in &lines_by_bucket[bucket] {
                let finding = wanted.insert(lines[line].location(), finding_count + line);
                line_findings.extend(finding.map(|finding| (line, finding)));
            }
            context.recording.progress.advance(1);
            if wanted.is_empty() {
                return Ok::<_, Error>(());
            }
            let mut cursor = MappingCursor::new(context.timeline);
            gathered.accesses.read(bucket, |accesses| {
                for access in accesses {
                    if let Some(&position) = wanted.get(&access.line(context)) {
                        let profile = profiles[position].get_or_insert_default();
                        let slice = slice_of(access.time);
                        profile.add(context, &mut cursor, access, slice);
                        if position >= finding_count {
                            profile.turns.entry(access.tid).or_default().add(access, slice);
                        }
                    }
                }
            })?;
            Ok(())
        })?;

    let mut findings = vec![Profile::default(); finding_count + lines.len()];
    let mut line_findings = Vec::new();
    for worker in workers {
        let parts = findings.par_iter_mut().zip(worker.profiles);
        parts.for_each(|(sum, part)| part.into_iter().for_each(|part| *sum += *part));
        line_findings.extend(worker.line_findings);
    }
    let mut lines = findings.split_off(finding_count);
    lines.par_iter_mut().for_each(|line| {
        let turns = std::mem::take(&mut line.turns);
        line.line = Some(Arc::new(LineSamples::new(context, gathered, &line.rows, turns)));
    });
    line_findings.sort_unstable_by_key(|&(_, finding)| finding);
    findings.par_iter_mut().zip(pictured).enumerate().for_each(
        |(position, (finding, pictured))| {
            let own = &line_findings[line_findings.partition_point(|it| it.1 < position)..];
            let own = own.iter().take_while(|it| it.1 == position);
            own.for_each(|&(line, _)| *finding += lines[line].clone());
            finding.line = pictured.and_then(|line| lines[line].line.clone());
        },
    );
    lines.truncate(listed_count);
    line_findings.retain(|&(line, _)| line < listed_count);
    Ok(Profiles { findings, lines, line_findings })
}

/// The listed lines and then the costliest of each finding, and where among them each finding's is.
fn with_costliest(listed: &[Judged], ranking: &Ranking) -> (Vec<Judged>, Vec<Option<usize>>) {
    let mut lines = listed.to_vec();
    let mut positions: HashMap<_, _> = listed.iter().map(Judged::location).zip(0..).collect();
    let costliest = ranking.findings.iter().map(|subject| {
        let Subject::Lines(cause) = subject else { return None };
        let line = cause.sums.costliest;
        Some(*positions.entry(line.location()).or_insert_with(|| {
            lines.push(line);
            lines.len() - 1
        }))
    });
    let costliest = costliest.collect();
    (lines, costliest)
}
