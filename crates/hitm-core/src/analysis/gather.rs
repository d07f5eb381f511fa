//! The two passes over the recording.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Context;
use super::remote::Area;
use super::tally::{self, Sources, Tally};
use super::touch::Touch;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::LineFilter;
use crate::report::{Totals, Verdict};
use crate::time_span::TimeSpan;
use crate::{Access, AccessKind, DecodeFaults, Node, Place, Result, Source};

/// Past this, kept samples go to a temporary file.
const TOUCH_BUDGET: usize = 96 << 20;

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

    #[inline(always)]
    fn add(&mut self, access: &Access) {
        self.by_operation[access.kind.operation_index()]
            .add(access.source, Tally::one(access.latency));
        self.span.add(access.time);
        self.saturated += u64::from(access.latency == 0xfff || access.latency == 0xffff);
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

pub(super) struct Gathered {
    pub touches: Buckets<Touch>,
    pub sums: Sums,
    /// Loads that a node's own memory served. They decide whether moving a mapping would help.
    pub local_dram: HashMap<(Area, Node), Tally>,
    /// Samples of any kind.
    pub all_samples: u64,
    pub faults: DecodeFaults,
}

struct Worker {
    writer: BucketWriter<Touch>,
    sums: Sums,
    local_dram: HashMap<(Area, Node), Tally>,
    other_samples: u64,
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

pub(super) fn gather(context: Context) -> Result<Gathered> {
    let Context { recording, timeline, .. } = context;
    let machine = recording.machine();
    let filter = LineFilter::build(
        recording,
        context.line_size + context.pair_bit(),
        #[inline(always)]
        |access| (access.is_transfer() | is_from(access, Place::RemoteDram)) & is_usable(access),
    )?;
    let touches = Buckets::new(TOUCH_BUDGET);
    let is_numa = machine.nodes.len() > 1;
    let (workers, faults) = recording.scan(
        "collecting lines",
        || Worker {
            writer: BucketWriter::default(),
            sums: Sums::new(),
            local_dram: HashMap::default(),
            other_samples: 0,
        },
        #[inline(always)]
        |worker, sample| {
            let Some(access) = sample.access() else { return worker.other_samples += 1 };
            worker.sums.add(&access);
            if !is_usable(&access) {
                return worker.sums.without_address +=
                    u64::from(!access.kind.is(AccessKind::SPECULATIVE));
            }
            if let Some(bucket) = filter.bucket(&access) {
                touches.push(&mut worker.writer, bucket, Touch::of(context, &access));
            }
            if is_numa & is_from(&access, Place::Dram) {
                let area =
                    Area::at(timeline, timeline.space_of(&access), access.address, access.time);
                *worker.local_dram.entry((area, machine.node_of_cpu(access.cpu))).or_default() +=
                    Tally::one(access.latency);
            }
        },
    )?;
    let mut gathered = Gathered {
        touches,
        sums: Sums::new(),
        local_dram: HashMap::default(),
        all_samples: 0,
        faults,
    };
    for worker in workers {
        gathered.touches.finish(worker.writer)?;
        gathered.sums.merge(&worker.sums);
        tally::merge(&mut gathered.local_dram, worker.local_dram);
        gathered.all_samples += worker.other_samples;
    }
    gathered.all_samples += gathered.sums.of(|_| true).total().count;
    Ok(gathered)
}
