//! The two passes over the recording.

use foldhash::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::counts::{Class, is_memory_operation, is_transfer};
use super::{Context, Counter, Counts, Shown};
use crate::analysis::caveats::no_memory_samples;
use crate::buckets::{BucketWriter, Buckets};
use crate::data_src::DataSrc;
use crate::line_filter::LineFilter;
use crate::timeline::{Location, Memory, Space};
use crate::{Access, Cpu, DecodeFaults, Nanos, Pid, Result, Sample, Tid, Timeline};

/// Past this, kept samples go to a temporary file.
const VISIT_BUDGET: usize = 96 << 20;

/// A kept sample. The order of the fields makes the earliest the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Visit {
    pub time: Nanos,
    pub cpu: Cpu,
    pub tid: Tid,
    pub address: u64,
    pub ip: u64,
    pub physical: u64,
    offset: u64,
    memory: Memory,
    pub space: Space,
    pub latency: u32,
    pub class: Class,
}

impl Visit {
    #[inline]
    pub fn of(timeline: &Timeline, access: &Access, word: DataSrc) -> Self {
        let &Access { time, cpu, tid, address, ip, physical, latency, .. } = access;
        let space = timeline.space_of(access);
        let Location { memory, offset } = timeline.locate(space, address, time);
        let class = Class::of(word, true, true);
        Self { time, cpu, tid, address, ip, physical, offset, memory, space, latency, class }
    }

    #[inline]
    pub fn line(&self, size: u64) -> Location {
        Location { memory: self.memory, offset: self.offset }.aligned(size)
    }

    pub fn pid(&self, timeline: &Timeline) -> Pid {
        timeline.pid_of(self.tid, self.time).known().unwrap_or_else(|| timeline.owner(self.space))
    }
}

pub(super) struct Gathered {
    pub visits: Buckets<Visit>,
    pub totals: Counts,
    /// Samples of any kind.
    pub all_samples: u64,
    pub faults: DecodeFaults,
}

/// Sums samples by what decides their class, since working that out takes many branches.
#[derive(Default)]
struct Census {
    waiting: HashMap<u64, u64>,
    totals: Counts,
    all_samples: u64,
}

impl Census {
    /// These go in bits that `data_src` does not use.
    const HAS_ADDRESS: u64 = 1 << 62;
    const IS_MAPPED: u64 = 1 << 63;
    const MOST_WAITING: usize = 1024;

    #[inline(always)]
    fn add(&mut self, word: DataSrc, has_address: bool, is_mapped: bool) {
        let flags =
            (u64::from(has_address) * Self::HAS_ADDRESS) | (u64::from(is_mapped) * Self::IS_MAPPED);
        *self.waiting.entry(word.0 & (Self::HAS_ADDRESS - 1) | flags).or_default() += 1;
        if self.waiting.len() > Self::MOST_WAITING {
            self.settle();
        }
    }

    #[cold]
    fn settle(&mut self) {
        for (key, samples) in self.waiting.drain() {
            self.all_samples += samples;
            if is_memory_operation(DataSrc(key)) {
                let has = |flag| key & flag != 0;
                let class = Class::of(DataSrc(key), has(Self::HAS_ADDRESS), has(Self::IS_MAPPED));
                self.totals.add(class, samples);
            }
        }
    }
}

/// The access, if the sample is of a load or a store that is on some line.
#[inline(always)]
pub(super) fn on_a_line(sample: Sample) -> Option<Access> {
    sample.access().filter(|access| access.address != 0)
}

/// As in perf, a mapping counts only from its record on.
#[inline(always)]
fn is_mapped(timeline: &Timeline, access: &Access) -> bool {
    let space = timeline.space_of(access);
    let has = |address| {
        timeline.mapping(space, address, access.time).is_some_and(|it| it.since <= access.time)
    };
    has(access.address) & (crate::machine::is_kernel(access.ip) || has(access.ip))
}

pub(super) fn gather(context: Context) -> Result<Gathered> {
    let (recording, timeline) = (context.recording, context.recording.timeline());
    let filter = LineFilter::new(recording, context.line_size);
    let keeps_all = context.options.shown == Shown::Everything;
    let (censuses, faults) = recording.scan(
        "counting",
        Census::default,
        #[inline(always)]
        |census, sample| {
            let word = sample.perf_data_src();
            let Some(access) = on_a_line(sample) else { return census.add(word, false, false) };
            census.add(word, true, is_mapped(timeline, &access));
            if keeps_all | is_transfer(word) {
                filter.mark(&access);
            }
        },
    )?;
    let (mut totals, mut all_samples) = (Counts::default(), 0);
    for mut census in censuses {
        census.settle();
        totals += &census.totals;
        all_samples += census.all_samples;
    }
    if totals[Counter::Records] == 0 {
        return Err(no_memory_samples(recording, all_samples, &faults));
    }
    Ok(Gathered { visits: keep_visits(context, &filter)?, totals, all_samples, faults })
}

fn keep_visits(Context { recording, .. }: Context, filter: &LineFilter) -> Result<Buckets<Visit>> {
    let visits = Buckets::new(VISIT_BUDGET);
    let (writers, _) = recording.scan(
        "collecting lines",
        BucketWriter::default,
        #[inline(always)]
        |writer, sample| {
            if let Some(access) = on_a_line(sample)
                && let Some(bucket) = filter.bucket(&access)
            {
                let visit = Visit::of(recording.timeline(), &access, sample.perf_data_src());
                visits.push(writer, bucket, visit);
            }
        },
    )?;
    writers.into_iter().try_for_each(|writer| visits.finish(writer))?;
    Ok(visits)
}
