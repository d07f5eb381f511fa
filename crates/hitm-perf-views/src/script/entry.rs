//! What is kept of a sample while it waits for its turn.

use std::mem::offset_of;
use std::ops::Range;

use hitm_recording::container::{Trailer, field, until_nul, words};
use hitm_recording::spe::Field;
use hitm_recording::{Cpu, Nanos, Pid, RecordSample, Sample, SpeSample, Tid, Timeline};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::branch::BranchFlags;
use super::columns::Column;
use super::event::ScriptEvent;
use super::itrace::Itrace;

/// A sample or another record, or a part of the one before it: some frames of its call chain, one of
/// its branches, or some of its text.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Entry {
    pub time: Nanos,
    /// The code's address, or where a branch was.
    pub ip: u64,
    /// Where a branch went.
    pub target: u64,
    pub branch: BranchFlags,
    pub address: u64,
    pub physical: u64,
    pub data_src: u64,
    pub period: u64,
    pub weight: u64,
    pub pid: Pid,
    pub tid: Tid,
    pub cpu: Cpu,
    /// The position of the event that the lowest bit of `events` stands for.
    pub first_event: u32,
    /// A bit for each event that it is a sample of. A part has none.
    pub events: u16,
    /// The latency of the whole instruction, and its latency to retire.
    pub latencies: [u16; 2],
    /// Each is one more than the logarithm of the size, or 0.
    page_orders: [u8; 2],
}

/// The values of `first_event` in the parts of a sample.
const FRAMES: u32 = 0;
pub const BRANCH: u32 = 1;
/// The parts of any other record: the name of its thread, if it has one, and its lines.
pub const THREAD: u32 = 2;
pub const TEXT: u32 = 3;

/// Where such a part has its bytes.
const TEXT_BYTES: Range<usize> = 0..offset_of!(Entry, first_event);
/// A part holds so many frames there, and their number in place of the first latency.
const FRAMES_IN_A_PART: usize = TEXT_BYTES.end / size_of::<u64>();

impl Entry {
    /// Whether it is a sample or another record, and no part of one.
    pub fn is_sample(&self) -> bool {
        self.events != 0
    }

    /// The sizes of the data's and the code's page, or 0.
    pub fn page_sizes(&self) -> [u64; 2] {
        self.page_orders.map(|order| (1u128 << order >> 1) as u64)
    }

    fn of(sample: Sample, timeline: &Timeline) -> Self {
        let ((pid, tid), time) = (sample.task(), sample.time());
        Self {
            time,
            ip: sample.ip(),
            address: sample.data_address(),
            physical: sample.physical_address(),
            data_src: sample.perf_data_src().0,
            weight: sample.weight().into(),
            pid: timeline.process_of(pid, tid, time),
            tid,
            cpu: sample.cpu(),
            ..Self::new_zeroed()
        }
    }

    fn branch(ip: u64, target: u64, branch: BranchFlags) -> Self {
        Self { ip, target, branch, first_event: BRANCH, ..Self::new_zeroed() }
    }

    /// Adds a record that is no sample. One of the kernel's has a trailer, an event and a thread.
    pub fn add_text(origin: Option<(Trailer, usize, &str)>, text: &str, entries: &mut Vec<Self>) {
        let mut entry = Self { events: 1, ..Self::new_zeroed() };
        if let Some((Trailer { pid, tid, time, cpu }, event, _)) = origin {
            entry = Self { pid, tid, time, cpu, first_event: event as u32, ..entry };
        }
        entries.push(entry);
        // The NUL gives even an empty name a part.
        let thread = origin.map(|(.., name)| format!("{name}\0")).unwrap_or_default();
        for (first_event, text) in [(THREAD, &*thread), (TEXT, text)] {
            entries.extend(text.as_bytes().chunks(TEXT_BYTES.len()).map(|bytes| {
                let mut part = Self { first_event, ..Self::new_zeroed() };
                part.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
                part
            }));
        }
    }

    /// The text in those of some parts that are of a kind, if any are.
    pub fn text(parts: &[Self], kind: u32) -> Option<Vec<u8>> {
        let parts = parts.iter().filter(|part| part.first_event == kind);
        let pieces = Vec::from_iter(parts.map(|part| until_nul(&part.as_bytes()[TEXT_BYTES])));
        (!pieces.is_empty()).then(|| pieces.concat())
    }

    /// The call chain in some parts, innermost first.
    pub fn frames(parts: &[Self]) -> impl Iterator<Item = u64> {
        let parts = parts.iter().filter(|part| part.first_event == FRAMES);
        parts.flat_map(|part| words(part.as_bytes()).take(part.latencies[0].into()))
    }

    pub fn add_record(
        sample: RecordSample,
        event: &ScriptEvent,
        most_frames: usize,
        timeline: &Timeline,
        entries: &mut Vec<Self>,
    ) {
        let word = |field| sample.word(field).unwrap_or(0);
        let weights = word(field::WEIGHT_STRUCT);
        let page_order = |field| (u64::BITS - word(field).leading_zeros()) as u8;
        entries.push(Self {
            // perf shows these two as they were recorded, with a tag or beyond 32 bits.
            address: word(field::ADDR),
            weight: word(field::WEIGHT) | u64::from(weights as u32),
            period: sample.period(),
            first_event: sample.event_index as u32,
            events: 1,
            latencies: [(weights >> 32) as u16, (weights >> 48) as u16],
            page_orders: [field::DATA_PAGE_SIZE, field::CODE_PAGE_SIZE].map(page_order),
            ..Self::of(Sample::Record(sample), timeline)
        });
        if event.shows_call_chain {
            let mut frames = sample.call_chain().take(most_frames).peekable();
            while frames.peek().is_some() {
                let mut part = Self { first_event: FRAMES, ..Self::new_zeroed() };
                for (position, frame) in (0..FRAMES_IN_A_PART).zip(&mut frames) {
                    part.as_mut_bytes().as_chunks_mut().0[position] = frame.to_le_bytes();
                    part.latencies[0] += 1;
                }
                entries.push(part);
            }
        }
        if event.columns.has(Column::Brstack) {
            let mut words = words(sample.branch_stack().unwrap_or_default());
            while let (Some(from), Some(to), Some(flags)) =
                (words.next(), words.next(), words.next())
            {
                entries.push(Self::branch(from, to, BranchFlags(flags)));
            }
        }
    }

    pub(super) fn add_spe(
        sample: SpeSample,
        itrace: Itrace,
        first_event: usize,
        timeline: &Timeline,
        entries: &mut Vec<Self>,
    ) {
        let events = itrace.events_of(sample.record);
        if events == 0 {
            return;
        }
        let entry = Self {
            target: sample.address(Field::Target),
            branch: BranchFlags::of(sample.record),
            period: itrace.period,
            first_event: first_event as u32,
            events,
            ..Self::of(Sample::Spe(sample), timeline)
        };
        entries.push(entry);
        let previous = sample.address(Field::PreviousTarget);
        let this =
            (entry.branch.0 != 0).then(|| Self::branch(entry.ip, entry.target, entry.branch));
        let before = (previous != 0).then(|| Self::branch(0, previous, BranchFlags(0)));
        entries.extend(this.into_iter().chain(before).take(itrace.branches as usize));
    }
}
