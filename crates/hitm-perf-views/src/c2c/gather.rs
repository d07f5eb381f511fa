//! The two passes over the recording.

use hashbrown::HashMap;
use hitm_recording::line_filter::{LineFilter, Marker};
use hitm_recording::timeline::{Location, Memory, Space};
use hitm_recording::{
    Access, Cpu, DataSrc, DecodeFaults, Nanos, Pid, Recording, Result, Sample, Tid, Timeline,
    Visitor, is_kernel, no_memory_samples,
};
use hitm_support::buckets::{BucketWriter, Buckets};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::counts::{Class, Counter, Counts, is_memory_operation, is_transfer};
use super::mapped::Mapped;
use super::options::Shown;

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
    /// Nothing unless the sample is on some line.
    #[inline(always)]
    pub fn of(timeline: &Timeline, sample: Sample) -> Option<Self> {
        let access @ Access { time, cpu, tid, address, ip, physical, latency, .. } =
            on_a_line(sample)?;
        let space = timeline.space_of(&access);
        let Location { memory, offset } = timeline.locate(space, address, time);
        let class = Class::of(sample.data_src_with_distance(), true, true);
        Some(Self { time, cpu, tid, address, ip, physical, offset, memory, space, latency, class })
    }

    #[inline]
    pub fn line(&self, size: u64) -> Location {
        Location { memory: self.memory, offset: self.offset }.aligned(size)
    }

    #[inline]
    pub fn replace_if_earlier(&self, first: &mut Self) {
        if self.time <= first.time && self < first {
            *first = *self;
        }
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

/// The first pass: sums all samples, and marks the lines to keep.
struct Census<'a> {
    marker: Marker<'a>,
    timeline: &'a Timeline,
    keeps_all: bool,
    code: Mapped<2>,
    data: Mapped<8>,
    /// Samples by what decides their class, since working that out takes many branches.
    waiting: HashMap<u64, u64>,
    totals: Counts,
    all_samples: u64,
}

impl Census<'_> {
    /// These go in bits that `data_src` does not use.
    const HAS_ADDRESS: u64 = 1 << 62;
    const IS_MAPPED: u64 = 1 << 63;
    const MOST_WAITING: usize = 1024;

    #[inline(always)]
    fn count(&mut self, word: DataSrc, flags: u64) {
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

    fn is_mapped(&mut self, access: &Access) -> bool {
        let space = self.timeline.space_of(access);
        self.data.has(self.timeline, space, access.address)
            & (is_kernel(access.ip) || self.code.has(self.timeline, space, access.ip))
    }
}

impl Visitor for Census<'_> {
    #[inline(always)]
    fn see(&mut self, sample: Sample) -> u64 {
        let word = sample.data_src_with_distance();
        let Some(access) = on_a_line(sample) else {
            self.count(word, 0);
            return 0;
        };
        let is_mapped = self.is_mapped(&access);
        self.count(word, Self::HAS_ADDRESS | (Self::IS_MAPPED * u64::from(is_mapped)));
        (self.keeps_all | is_transfer(word)).into()
    }

    #[inline(always)]
    fn visit(&mut self, sample: Sample, _: u64) {
        self.marker.mark(sample);
    }
}

/// The access, if the sample is of a load or a store that is on some line.
#[inline(always)]
fn on_a_line(sample: Sample) -> Option<Access> {
    sample.access().filter(|access| access.address != 0)
}

pub(super) fn gather(
    recording: &Recording,
    shown: Shown,
    line_size: u64,
    budget: usize,
) -> Result<Gathered> {
    let (timeline, filter) = (recording.timeline(), &LineFilter::new(recording, line_size));
    let (censuses, faults) = recording.scan_with("counting", || Census {
        marker: Marker::new(filter),
        timeline,
        keeps_all: shown == Shown::Everything,
        code: Mapped::new(),
        data: Mapped::new(),
        waiting: HashMap::default(),
        totals: Counts::default(),
        all_samples: 0,
    })?;
    let (mut totals, mut all_samples) = (Counts::default(), 0);
    for mut census in censuses {
        census.settle();
        totals += &census.totals;
        all_samples += census.all_samples;
    }
    if totals[Counter::Records] == 0 {
        return Err(no_memory_samples(recording, all_samples, &faults));
    }

    // Showing every line needs the rest for sorting them.
    let fifths = if shown == Shown::Everything { 1 } else { 3 };
    let visits = Buckets::new(budget / 5 * fifths);
    let writers = filter.keep_marked(
        recording,
        BucketWriter::default,
        #[inline(always)]
        |writer, sample, bucket| {
            if let Some(visit) = Visit::of(timeline, sample) {
                visits.push(writer, bucket, visit);
            }
        },
    )?;
    writers.into_iter().try_for_each(|writer| visits.finish(writer))?;
    Ok(Gathered { visits, totals, all_samples, faults })
}
