//! `perf script`: every sample, in time order.

mod branch;
mod columns;
mod entry;
mod event;
mod itrace;
mod options;

use super::{CodeNames, TimeOrder};
use crate::data_src::DataSrc;
use crate::perf::record::RecordKind;
use crate::{Recording, Result, Sample};
pub use branch::BranchFlags;
pub use columns::{Column, ColumnChoice, Columns};
pub use entry::Entry;
pub use event::ScriptEvent;
use event::{of_recorded, of_spe};
pub use itrace::Itrace;
use itrace::Trigger;
pub use options::ScriptOptions;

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
