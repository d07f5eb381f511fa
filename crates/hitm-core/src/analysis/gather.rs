//! The two passes over the recording.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use super::Context;
use super::instructions::{Instructions, Noted};
use super::remote::Area;
use super::tally::{self, Sources, Tally};
use super::touch::Touch;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::LineFilter;
use crate::report::{Totals, Verdict};
use crate::stream::{Sample, Visitor};
use crate::time_span::TimeSpan;
use crate::timeline::MappingCursor;
use crate::{Access, AccessKind, DecodeFaults, Node, Place, Result, Source};

/// Past this, less what the timeline takes, kept samples go to a temporary file.
pub(super) const TOUCH_BUDGET: usize = 96 << 20;

/// In larger recordings local loads are estimated. They only choose between two kinds of advice.
const EXACT_LOCAL_BYTES: u64 = 64 << 20;

/// Sums over all memory samples.
pub(super) struct Sums {
    by_operation: [Sources; AccessKind::OPERATIONS],
    pub span: TimeSpan,
    pub without_address: u64,
    /// Samples at the top of a 12-bit or a 16-bit latency counter.
    pub saturated: u64,
}

impl Sums {
    fn new() -> Self {
        Self {
            by_operation: Default::default(),
            span: TimeSpan::default(),
            without_address: 0,
            saturated: 0,
        }
    }

    /// Sums in which each of `kept` timer samples stands for one cycle.
    pub fn of_timer(kept: u64, span: TimeSpan) -> Self {
        let mut sums = Self { span, ..Self::new() };
        sums.by_operation[0].add(Source::UNKNOWN, Tally { cycles: kept, count: kept });
        sums
    }

    #[inline(always)]
    fn add(&mut self, access: &Access) {
        self.by_operation[access.kind.operation_index()]
            .add(access.source, Tally::one(access.latency));
        self.span.add(access.time);
        if access.address == 0 || access.latency >= 0xfff {
            self.without_address += u64::from(access.address == 0);
            self.saturated += u64::from(access.latency == 0xfff || access.latency == 0xffff);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.by_operation
            .iter_mut()
            .zip(&other.by_operation)
            .for_each(|(sum, other)| *sum += other);
        self.span = self.span.union(other.span);
        self.without_address += other.without_address;
        self.saturated += other.saturated;
    }

    fn of(&self, accept: impl Fn(AccessKind) -> bool) -> Sources {
        let mut sum = Sources::default();
        let kinds = (0..).map(AccessKind::from_operation_index).zip(&self.by_operation);
        kinds.filter(|(kind, _)| accept(*kind)).for_each(|(_, sources)| sum += sources);
        sum
    }

    pub fn retired(&self, accept: impl Fn(AccessKind) -> bool) -> Sources {
        self.of(|kind| !kind.is(AccessKind::SPECULATIVE) && accept(kind))
    }

    pub fn speculative(&self) -> u64 {
        self.of(|kind| kind.is(AccessKind::SPECULATIVE)).total().count
    }

    pub fn totals(&self, lines: BTreeMap<Verdict, u64>) -> Totals {
        let count = |accept: fn(AccessKind) -> bool| self.retired(accept).total().count;
        let waited = self.retired(AccessKind::waits);
        Totals {
            samples: count(|_| true),
            loads: count(|kind| !kind.is(AccessKind::STORE)),
            stores: count(|kind| kind.is(AccessKind::STORE)),
            atomics: count(|kind| kind.is(AccessKind::ATOMIC)),
            speculative: self.speculative(),
            cycles: Some(waited.total().cycles),
            transfers: Some(waited.transfers()),
            sources: waited.to_report(),
            lines,
            findings: 0,
        }
    }
}

pub(super) struct Gathered<'a> {
    pub touches: Buckets<Touch>,
    pub sums: Sums,
    /// Loads that a node's own memory served. They decide whether moving a mapping would help.
    pub local_dram: HashMap<(Area, Node), u64>,
    pub instructions: Instructions<'a>,
    /// Samples of any kind.
    pub all_samples: u64,
    pub faults: DecodeFaults,
}

struct Worker<'a> {
    context: Context<'a>,
    filter: &'a LineFilter<'a>,
    touches: &'a Buckets<Touch>,
    is_numa: bool,
    /// Local loads are counted on one line in this many, a power of two.
    local_stride: u64,
    writer: BucketWriter<Touch>,
    sums: Sums,
    cursor: MappingCursor<'a>,
    local_dram: HashMap<(Area, Node), u64>,
    instructions: Noted<'a>,
    other_samples: u64,
}

impl<'a> Worker<'a> {
    fn new(context: Context<'a>, filter: &'a LineFilter<'a>, touches: &'a Buckets<Touch>) -> Self {
        let timeline = context.timeline;
        Self {
            context,
            filter,
            touches,
            is_numa: context.recording.machine().nodes.len() > 1,
            local_stride: if context.recording.sample_bytes() > EXACT_LOCAL_BYTES { 8 } else { 1 },
            writer: BucketWriter::default(),
            sums: Sums::new(),
            cursor: MappingCursor::new(timeline),
            local_dram: HashMap::new(),
            instructions: Noted::new(MappingCursor::new(timeline)),
            other_samples: 0,
        }
    }
}

/// Flags in a [`LineFilter::key`].
const USABLE: u64 = 1;
const LOCAL_DRAM: u64 = 2;

impl Visitor for Worker<'_> {
    #[inline(always)]
    fn see(&mut self, sample: Sample) -> u64 {
        let Some(access) = sample.access() else {
            self.other_samples += 1;
            return 0;
        };
        self.sums.add(&access);
        let key = self.filter.key(&access);
        let is_counted = self.is_numa & ((key >> 16) & (self.local_stride - 1) == 0);
        let local_dram = LOCAL_DRAM * u64::from(is_counted & is_from(&access, Place::Dram));
        if is_usable(&access) { key | USABLE | local_dram } else { 0 }
    }

    #[inline(always)]
    fn select(&self, key: u64) -> bool {
        (key != 0) & (self.filter.has(key) | (key & LOCAL_DRAM != 0))
    }

    #[inline(always)]
    fn visit(&mut self, sample: Sample, key: u64) {
        let Some(access) = sample.access() else { return };
        let touch = Touch::of(self.context, &access);
        if self.filter.has(key) {
            self.touches.push(&mut self.writer, LineFilter::bucket_of(key), touch);
            // Remote memory is mostly lines with one sample, whose widths nobody asks for.
            let is_far = is_from(&access, Place::RemoteDram)
                | (touch.source == Source::transfer(Place::OtherSocket));
            self.instructions.note(&touch, !is_far);
        }
        if key & LOCAL_DRAM != 0 {
            let area = Area::at(&mut self.cursor, touch.spot());
            *self.local_dram.entry((area, touch.node)).or_default() += self.local_stride;
        }
    }
}

/// An access on a mispredicted path changed nothing, and must not decide a verdict.
#[inline(always)]
pub(super) fn is_usable(access: &Access) -> bool {
    (access.address != 0) & !access.kind.is(AccessKind::SPECULATIVE)
}

#[inline(always)]
pub(super) fn is_from(access: &Access, place: Place) -> bool {
    access.kind.waits() & (access.source == Source::at(place))
}

pub(super) fn gather(context: Context<'_>) -> Result<Gathered<'_>> {
    let recording = context.recording;

    let is_of_interest =
        |source: Source| source.is_transfer() | (source == Source::at(Place::RemoteDram));
    let filter =
        LineFilter::build(recording, context.line_size + context.pair_bit(), is_of_interest)?;
    let touches = Buckets::new(TOUCH_BUDGET.saturating_sub(context.timeline.approximate_size()));
    let (workers, faults) =
        recording.scan_with("collecting lines", || Worker::new(context, &filter, &touches))?;

    let (mut sums, mut local_dram, mut other_samples, mut noted) =
        (Sums::new(), HashMap::new(), 0, Vec::new());
    for worker in workers {
        touches.finish(worker.writer)?;
        sums.merge(&worker.sums);
        tally::merge(&mut local_dram, worker.local_dram);
        other_samples += worker.other_samples;
        noted.push(worker.instructions);
    }
    let all_samples = other_samples + sums.of(|_| true).total().count;
    let instructions = Instructions::decode(context.symbols, noted.into_iter());
    Ok(Gathered { touches, sums, local_dram, instructions, all_samples, faults })
}
