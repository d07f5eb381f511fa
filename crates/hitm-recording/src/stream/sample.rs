//! A sample as it lies in the recording. Its fields are decoded only when asked for.

use zerocopy::IntoBytes;

use super::trace_context::TraceContext;
use crate::container::{BRANCH_HW_INDEX, Fields, RecordHeader, SampleLayout, field, misc, words};
use crate::spe::{self, Field};
use crate::{
    Access, AccessKind, Cpu, DataSrc, Event, Meaning, Nanos, Pid, PointerTags, Source, Tid,
};

/// An SPE record or a sample record, of any operation or event.
#[derive(Clone, Copy)]
pub enum Sample<'a> {
    /// From an SPE trace.
    Spe(SpeSample<'a>),
    /// From a sample record.
    Record(RecordSample<'a>),
}

impl Sample<'_> {
    /// The memory access that was sampled, if it was one.
    #[inline(always)]
    pub fn access(self) -> Option<Access> {
        match self {
            Self::Spe(sample) => sample.access(),
            Self::Record(sample) => sample.access(),
        }
    }

    /// Where it was served, if it was a memory access. For any other sample this means nothing.
    #[inline]
    pub fn source(self) -> Source {
        match self {
            Self::Spe(sample) => sample.source(),
            Self::Record(sample) => {
                sample.meaning.map_or(Source::UNKNOWN, |meaning| meaning.source)
            }
        }
    }

    /// When it was taken.
    #[inline]
    pub fn time(self) -> Nanos {
        match self {
            Self::Spe(sample) => sample
                .exact_time()
                .unwrap_or_else(|| sample.context.queue.stretch_time(sample.placement.end)),
            Self::Record(sample) => sample.word(field::TIME).map_or(Nanos::UNKNOWN, Nanos),
        }
    }

    /// A number that differs from sample to sample, even in a trace without timestamps.
    #[inline]
    pub fn serial(self) -> u64 {
        match self {
            Self::Spe(sample) => sample.placement.end,
            Self::Record(_) => self.time().0 ^ u64::from(self.weight()),
        }
    }

    /// The CPU that it was taken on.
    #[inline]
    pub fn cpu(self) -> Cpu {
        match self {
            Self::Spe(sample) => sample.context.queue.cpu,
            Self::Record(sample) => {
                sample.word(field::CPU).map_or(Cpu::UNKNOWN, |word| Cpu(word as u32))
            }
        }
    }

    /// The process, if the sample itself names it, and the thread.
    #[inline(always)]
    pub fn task(self) -> (Pid, Tid) {
        match self {
            Self::Spe(sample) => sample.task(),
            Self::Record(sample) => {
                let word = sample.word(field::TID).unwrap_or(u64::MAX);
                (Pid(word as u32), Tid((word >> 32) as u32))
            }
        }
    }

    /// The `data_src` that perf shows for it: 0 for an SPE record of anything but a memory access,
    /// and for a sample record without one.
    #[inline(always)]
    pub fn perf_data_src(self) -> DataSrc {
        match self {
            Self::Spe(sample) => sample.context.encoding.data_src(sample.record),
            Self::Record(sample) => sample.data_src().unwrap_or_default(),
        }
    }

    /// The same, with the distance that a current kernel would give.
    #[inline]
    pub fn data_src_with_distance(self) -> DataSrc {
        match self {
            Self::Spe(_) => self.perf_data_src(),
            Self::Record(sample) => sample.event.dialect.with_distance(self.perf_data_src()),
        }
    }

    /// The instruction's address, or 0.
    #[inline]
    pub fn ip(self) -> u64 {
        match self {
            Self::Spe(sample) => sample.address(Field::Pc),
            Self::Record(sample) => sample.word(field::IP).unwrap_or(0),
        }
    }

    /// The data's virtual address without its tag, or 0.
    #[inline]
    pub fn data_address(self) -> u64 {
        match self {
            Self::Spe(sample) => sample.address(Field::Virtual),
            Self::Record(sample) => sample.tags.strip(sample.word(field::ADDR).unwrap_or(0)),
        }
    }

    /// The data's physical address, or 0.
    #[inline]
    pub fn physical_address(self) -> u64 {
        match self {
            Self::Spe(sample) => sample.record.get_or_zero(Field::Physical) << 8 >> 8,
            Self::Record(sample) => sample.word(field::PHYS_ADDR).unwrap_or(0),
        }
    }

    /// How many events it stands for, as in [`Access::period`].
    #[inline]
    pub(crate) fn period(self) -> u32 {
        let period = match self {
            Self::Spe(sample) => sample.context.interval,
            Self::Record(sample) => sample.known_period(),
        };
        period.unwrap_or(1).clamp(1, u32::MAX.into()) as u32
    }

    /// Its latency in cycles, or 0.
    #[inline]
    pub fn weight(self) -> u32 {
        match self {
            Self::Spe(sample) => sample.record.get_or_zero(Field::TotalLatency) as u32,
            Self::Record(sample) => {
                let whole = || sample.word(field::WEIGHT).map(|weight| weight.min(u32::MAX.into()));
                sample.word(field::WEIGHT_STRUCT).or_else(whole).unwrap_or(0) as u32
            }
        }
    }

    /// An access with the fields that both kinds of sample have.
    #[inline(always)]
    fn to_access(self, kind: AccessKind) -> Access {
        let (pid, tid) = self.task();
        Access {
            time: self.time(),
            ip: self.ip(),
            address: self.data_address(),
            physical: self.physical_address(),
            pid,
            tid,
            cpu: self.cpu(),
            latency: self.weight(),
            issue_latency: 0,
            period: self.period(),
            source: self.source(),
            kind,
        }
    }
}

/// An SPE record, with what is needed to place it in time and among threads.
#[derive(Clone, Copy)]
pub struct SpeSample<'a> {
    /// Its fields.
    pub record: spe::Record<'a>,
    pub(super) source: Source,
    pub(super) placement: spe::Placement,
    pub(super) context: &'a TraceContext<'a>,
}

impl SpeSample<'_> {
    /// A virtual address field without its tag or exception level, or 0.
    #[inline]
    pub fn address(self, field: Field) -> u64 {
        PointerTags::Arm.strip(self.record.get_or_zero(field))
    }

    /// Where the access was served.
    #[inline]
    pub fn source(self) -> Source {
        self.source
    }

    #[inline]
    fn exact_time(self) -> Option<Nanos> {
        Some(self.context.clock?.to_nanos(self.record.get(Field::Timestamp)?))
    }

    #[inline(always)]
    fn task(self) -> (Pid, Tid) {
        match self.record.get(Field::Context) {
            Some(tid) if !self.context.has_foreign_ids => (Pid::UNKNOWN, Tid(tid as u32)),
            Some(tid) => {
                self.context.task_of_foreign(Tid(tid as u32), self.exact_time(), self.placement)
            }
            None => self.context.task_at(self.exact_time(), self.placement),
        }
    }

    /// Its thread, going by anything but context packets.
    pub(super) fn thread_by_other_records(self) -> Option<Tid> {
        self.context.by_switch(self.exact_time()).or_else(|| self.context.by_buffer(self.placement))
    }

    #[inline(always)]
    fn access(self) -> Option<Access> {
        let kind =
            self.record.access_kind()?.with(AccessKind::ROUGH_TIME, self.exact_time().is_none());
        let total = self.record.get_or_zero(Field::TotalLatency);
        let issue = self.record.get_or_zero(Field::IssueLatency);
        Some(Access { issue_latency: issue.min(total) as u16, ..Sample::Spe(self).to_access(kind) })
    }
}

/// A sample record.
#[derive(Clone, Copy)]
pub struct RecordSample<'a> {
    /// Its event's position in [`crate::Recording::events`].
    pub event_index: usize,
    pub(super) event: &'a Event,
    pub(super) header: RecordHeader,
    pub(super) body: &'a [u8],
    pub(super) layout: &'a SampleLayout,
    pub(super) tags: PointerTags,
    pub(super) meaning: Option<Meaning>,
}

impl<'a> RecordSample<'a> {
    /// Its header and its body.
    pub(crate) fn bytes(&self) -> [&[u8]; 2] {
        [self.header.as_bytes(), self.body]
    }

    #[inline]
    pub(crate) fn field(self, field: u64) -> Option<Fields<'a>> {
        self.layout.find(field, self.body)
    }

    /// The first word of a [`field`], if it has that.
    #[inline]
    pub fn word(self, field: u64) -> Option<u64> {
        self.field(field)?.u64()
    }

    /// Whether it is from a virtual machine, whose addresses mean nothing in the process that runs it.
    pub(crate) fn is_guest(self) -> bool {
        self.header.is_guest()
    }

    /// Where the kernel says that the data came from.
    #[inline]
    pub fn data_src(self) -> Option<DataSrc> {
        self.word(field::DATA_SRC).map(DataSrc)
    }

    /// The return addresses, innermost first.
    pub fn call_chain(self) -> impl Iterator<Item = u64> + Clone + 'a {
        let chain = self
            .field(field::CALLCHAIN)
            .and_then(|mut from| from.u64().and_then(|count| from.words(count)));
        // The highest values are the kernel's markers for changes of mode.
        words(chain.unwrap_or_default()).filter(|&ip| ip < -4095i64 as u64)
    }

    /// The entries of its branch stack, of three words each.
    pub fn branch_stack(self) -> Option<&'a [u8]> {
        let mut from = self.field(field::BRANCH_STACK)?;
        let count = from.u64()?;
        from.words(self.event.attr.branch_sample_type.get() >> BRANCH_HW_INDEX & 1)?;
        from.words(count.checked_mul(3)?)
    }

    /// Its period, unless the kernel varied that and did not record it.
    #[inline]
    pub fn known_period(self) -> Option<u64> {
        self.word(field::PERIOD).or(self.event.fixed_period())
    }

    /// How many events it stands for.
    #[inline]
    pub fn period(self) -> u64 {
        self.word(field::PERIOD).unwrap_or(self.event.attr.sample_period.get())
    }

    #[inline(always)]
    fn access(self) -> Option<Access> {
        let Meaning { kind, has_latency, .. } = self.meaning?;
        let is_exact = self.header.has(misc::EXACT_IP) | !self.event.attr.has_constant_skid();
        let access = Sample::Record(self).to_access(kind.with(AccessKind::SKIDDED, !is_exact));
        Some(Access {
            address: if self.is_guest() { 0 } else { access.address },
            latency: access.latency * u32::from(has_latency),
            kind: access.kind.with(AccessKind::ROUGH_TIME, access.time == Nanos::UNKNOWN),
            ..access
        })
    }
}
