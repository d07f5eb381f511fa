//! `perf script`: every sample, in time order.

mod branch;
mod columns;
mod entry;
mod itrace;

pub use branch::BranchFlags;
use columns::Family;
pub use columns::{Column, ColumnChoice, Columns};
pub use entry::Entry;
pub use itrace::Itrace;
use itrace::Trigger;

use super::{CodeNames, TimeOrder};
use crate::data_src::DataSrc;
use crate::perf::event::Attr;
use crate::perf::record::RecordKind;
use crate::perf::sample::field;
use crate::symbols::SymbolPaths;
use crate::{Error, Event, Recording, Result, Sample};

/// Values of an event's type.
const TRACEPOINT: u32 = 2;
const RAW: u32 = 4;
/// Software events.
const DUMMY: u64 = 9;
const PAGE_FAULTS: [u64; 3] = [2, 5, 6];

/// What to list.
#[derive(Clone, Debug, Default)]
pub struct ScriptOptions {
    /// The fields of each line.
    pub columns: ColumnChoice,
    /// The samples to make of SPE records.
    pub itrace: Itrace,
    /// Whether to leave out call chains.
    pub hide_call_chains: bool,
    /// Where to look for names.
    pub symbols: SymbolPaths,
}

/// A recorded event, or one that is made of SPE records.
#[derive(Default)]
pub struct ScriptEvent {
    /// Its name.
    pub name: String,
    /// What its lines show.
    pub columns: Columns,
    /// Whether a call chain takes the place of the code's address.
    pub shows_call_chain: bool,
    /// Whether the data's address gets a symbol too, as that of a page fault does.
    pub names_address: bool,
    trigger: Option<Trigger>,
}

/// One line: an [`Entry`] as a sample of one event.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The event.
    pub event: &'a ScriptEvent,
    /// The data's address, or a branch's target.
    pub address: u64,
    /// The data's physical address, or 0.
    pub physical: u64,
    /// Where the data came from.
    pub data_src: DataSrc,
    /// What kind of branch it was.
    pub branch: BranchFlags,
    parts: &'a [Entry],
}

impl<'a> Line<'a> {
    /// Its call chain, innermost first.
    pub fn frames(self) -> impl Iterator<Item = u64> {
        self.parts.iter().filter(|part| part.first_event == entry::FRAME).map(|part| part.ip)
    }

    /// Its branch stack, latest first.
    pub fn branches(self) -> impl Iterator<Item = &'a Entry> {
        self.parts.iter().filter(|part| part.first_event == entry::BRANCH)
    }
}

/// A recording's samples, sorted and ready to list.
pub struct Script<'a> {
    recording: &'a Recording,
    /// The recorded events, then those for SPE. One that was not chosen has no name.
    pub events: Vec<ScriptEvent>,
    /// Names for threads and code.
    pub names: CodeNames<'a>,
    /// The samples, each followed by its parts.
    pub entries: TimeOrder<Entry>,
}

impl<'a> Script<'a> {
    /// Reads and sorts the samples, on all threads of the current rayon pool.
    pub fn new(recording: &'a Recording, options: &ScriptOptions) -> Result<Self> {
        let recorded =
            recording.events().iter().map(|event| of_recorded(recording, event, options));
        let mut events = recorded.collect::<Result<Vec<_>>>()?;
        let (first_spe_event, timeline, itrace) =
            (events.len(), recording.timeline(), options.itrace);
        if recording.spe.is_some() {
            events.extend(of_spe(recording, options)?);
        }
        let entries = TimeOrder::new(recording, |sample, number, entries| match sample {
            Sample::Record(sample) => {
                Entry::add_record(sample, &events[sample.event_index], timeline, entries);
            }
            Sample::Spe(_) if itrace.period > 1 && (number + 1) % itrace.period != 0 => {}
            Sample::Spe(sample) => {
                Entry::add_spe(sample, itrace, first_spe_event, timeline, entries)
            }
        })?;
        Ok(Self { recording, events, names: CodeNames::new(recording, &options.symbols), entries })
    }

    /// The lines of one sample, which is given with its parts.
    #[inline]
    pub fn lines<'s>(&'s self, sample: &'s [Entry]) -> impl Iterator<Item = Line<'s>> {
        let (entry, parts) = (&sample[0], &sample[1..]);
        let events = self.events[entry.first_event as usize..]
            .iter()
            .zip(0..u16::BITS - entry.events.leading_zeros());
        events.filter(|(_, bit)| entry.events >> bit & 1 != 0).map(move |(event, _)| {
            let Entry { address, physical, target, branch, data_src, .. } = *entry;
            let line =
                Line { event, address, physical, data_src: DataSrc(data_src), branch, parts };
            match event.trigger {
                None => line,
                Some(Trigger::Any) => Line { address: target, ..line },
                Some(Trigger::Branch) => Line { address: target, physical: 0, ..line },
                Some(_) => Line { branch: BranchFlags::default(), parts: &[], ..line },
            }
        })
    }

    /// A sentence for each thing that was lost, damaged or left out so far.
    pub fn warnings(&self) -> Vec<String> {
        let recording = self.recording;
        let mut warnings = recording.warnings(&self.entries.faults, self.entries.samples);
        if recording.spe.is_none() && recording.record_counts.contains_key(&RecordKind::AUXTRACE) {
            warnings
                .push("its trace is not from Arm SPE, so only sample records are listed".into());
        }
        warnings.extend(self.names.warnings());
        warnings
    }
}

/// Beside a trace, perf lets these be asked for even where they are not recorded.
const BESIDE_TRACE: u64 =
    field::ADDR | field::DATA_SRC | field::WEIGHT | field::CPU | field::PHYS_ADDR;

fn of_recorded(
    recording: &Recording,
    event: &Event,
    options: &ScriptOptions,
) -> Result<ScriptEvent> {
    let (attr, name) = (&event.attr, event.name.clone());
    let (kind, config) = (attr.kind.get(), attr.config.get());
    let family = match kind {
        TRACEPOINT => Family::Tracepoint,
        _ if kind == RAW || recording.pmu_name(event).starts_with("cpu") => Family::Core,
        _ => Family::Other,
    };
    let assumed = match () {
        () if (kind, config) == (Attr::SOFTWARE, DUMMY) || recording.is_spe_event(event) => !0,
        () if recording.spe.is_some() => BESIDE_TRACE,
        () => 0,
    };
    let columns = options.columns.columns(family, attr.sample_type.get(), assumed);
    let columns = columns.map_err(|field| Error::NotRecorded { event: name.clone(), field })?;
    Ok(ScriptEvent {
        name,
        columns,
        shows_call_chain: attr.samples(field::CALLCHAIN)
            && columns.has(Column::Ip)
            && !options.hide_call_chains,
        names_address: kind == Attr::SOFTWARE && PAGE_FAULTS.contains(&config),
        trigger: None,
    })
}

fn of_spe(recording: &Recording, options: &ScriptOptions) -> Result<Vec<ScriptEvent>> {
    let recorded = recording.events().iter().map(|event| {
        let own = if recording.is_spe_event(event) { field::CPU } else { 0 };
        event.attr.sample_type.get() & (field::TIME | own)
    });
    let sample_type = recorded.fold(field::IP | field::TID, |all, fields| all | fields);
    let columns = options.columns.columns(Family::Other, sample_type, BESIDE_TRACE);
    let columns = columns.map_err(|field| Error::NotRecorded { event: "SPE".into(), field })?;
    let events = (0..).zip(itrace::EVENTS).map(|(bit, (_, name, trigger))| {
        let name = if options.itrace.events >> bit & 1 != 0 { name } else { "" };
        ScriptEvent { name: name.into(), columns, trigger: Some(trigger), ..ScriptEvent::default() }
    });
    Ok(events.collect())
}
