//! `perf script`: every sample, in time order.

mod branch;
mod columns;
mod entry;
mod event;
mod itrace;
mod options;
mod side_band;
mod side_text;
mod text;

pub use hitm_recording::container::RecordKind;
use hitm_recording::{DecodeFaults, Error, Nanos, Recording, Result, Sample};
use hitm_support::parallel::format_in_turn;

use crate::names::code::CodeNames;
use crate::names::filter::NameTest;
use crate::time_order::TimeOrder;
use branch::BranchFlags;
pub use columns::ColumnChoice;
use entry::Entry;
use event::{ScriptEvent, of_recorded, of_spe};
pub use itrace::Itrace;
use itrace::Trigger;
pub use options::{ScriptOptions, Since};
use side_band::Met;
use text::Printer;

/// Gives `write` the header and then the list, unless the recording lacks what is asked for.
///
/// Returns a sentence for each thing that was lost, damaged or left out.
pub fn write<E: From<Error> + Send>(
    recording: &Recording,
    options: &ScriptOptions,
    header: &str,
    write: impl Fn(&[u8]) -> Result<(), E> + Sync,
) -> Result<Vec<String>, E> {
    let script = Script::new(recording, options)?;
    write(header.as_bytes())?;
    let mut printer = Printer::new(&script);
    let print = |batch: &[Entry]| {
        format_in_turn(&printer.plan(batch), |task, out| printer.write(task, out), &write)
    };
    let (faults, samples) = match options.records.contains(&RecordKind::FINISHED_ROUND) {
        true => script.list_as_stored(print)?,
        false => script.list_by_time(print)?,
    };
    let mut warnings = recording.warnings(&faults, samples);
    if !recording.has_spe() && recording.has_records(RecordKind::AUXTRACE) {
        warnings.push("its trace is not from Arm SPE, so only sample records are listed".into());
    }
    warnings.extend(script.names.labels.warnings());
    Ok(warnings)
}

/// One line: an [`Entry`] as a sample of one event.
#[derive(Clone, Copy)]
struct EventSample<'a> {
    event: &'a ScriptEvent,
    /// The data's address, or a branch's target.
    address: u64,
    physical: u64,
    branch: BranchFlags,
    parts: &'a [Entry],
}

impl<'a> EventSample<'a> {
    /// Latest first.
    fn branches(self) -> impl Iterator<Item = &'a Entry> {
        self.parts.iter().filter(|part| part.first_event == entry::BRANCH)
    }
}

/// In the order of the file, this many entries are listed together.
const BATCH: usize = 32 << 10;

/// A recording's samples, ready to list.
struct Script<'a> {
    recording: &'a Recording,
    options: &'a ScriptOptions,
    name_test: Option<NameTest>,
    /// The recorded events, then those for SPE. One that was not chosen has no name.
    events: Vec<ScriptEvent>,
    names: CodeNames<'a>,
}

impl<'a> Script<'a> {
    fn new(recording: &'a Recording, options: &'a ScriptOptions) -> Result<Self> {
        let recorded =
            recording.events().iter().map(|event| of_recorded(recording, event, options));
        let mut events = recorded.collect::<Result<Vec<_>>>()?;
        if recording.has_spe() {
            events.extend(of_spe(recording, options)?);
        }
        if options.records.contains(&RecordKind::FINISHED_ROUND) {
            if recording.has_spe() {
                return Err(Error::NoRounds("it is a trace"));
            } else if recording.compressed {
                return Err(Error::NoRounds("it is compressed"));
            }
        }
        let names = CodeNames::new(recording, &options.naming);
        Ok(Self { recording, options, name_test: options.names.test(&names.labels), events, names })
    }

    /// Visits the entries in order, some tens of thousands at a time, each followed by its parts.
    /// Returns what could not be used, and how many samples were read.
    fn list_by_time<E: From<Error>>(
        &self,
        visit: impl FnMut(&[Entry]) -> Result<(), E>,
    ) -> Result<(DecodeFaults, u64), E> {
        let side_records = |add: &mut dyn FnMut(Nanos, &[Entry])| {
            side_band::walk(self.recording, &self.names, &self.options.records, |met| {
                if let Met::Record(entries) = met {
                    add(entries[0].time, entries);
                }
                Ok(())
            })
        };
        let add = |sample: Sample, number, entries: &mut _| self.add(sample, number, entries);
        let order = TimeOrder::new(self.recording, add, side_records)?;
        order.for_each_batch(visit)?;
        Ok((order.faults, order.samples))
    }

    fn list_as_stored<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&[Entry]) -> Result<(), E>,
    ) -> Result<(DecodeFaults, u64), E> {
        let (mut batch, mut faults, mut samples) = (Vec::new(), DecodeFaults::default(), 0);
        side_band::walk::<E>(self.recording, &self.names, &self.options.records, |met| {
            match met {
                Met::Record(entries) => batch.extend_from_slice(entries),
                Met::Samples(extent) => {
                    let mut reader = self.recording.samples_in(extent);
                    while reader.next_block(|sample| {
                        self.add(sample, samples, &mut batch);
                        samples += 1;
                    })? {}
                    faults.add(&reader.faults());
                }
            }
            if batch.len() >= BATCH {
                visit(&batch)?;
                batch.clear();
            }
            Ok(())
        })?;
        visit(&batch)?;
        Ok((faults, samples))
    }

    #[inline]
    fn add(&self, sample: Sample, number: u64, entries: &mut Vec<Entry>) {
        let (timeline, itrace) = (self.recording.timeline(), self.options.itrace);
        if let Some(test) = &self.name_test
            && !test.accepts(&self.names.labels, sample.task(), sample.ip(), sample.time())
        {
            return;
        }
        match sample {
            Sample::Record(sample) => {
                let most_frames = self.options.most_frames.unwrap_or(usize::MAX);
                let event = &self.events[sample.event_index];
                Entry::add_record(sample, event, most_frames, timeline, entries);
            }
            Sample::Spe(_) if itrace.period > 1 && !(number + 1).is_multiple_of(itrace.period) => {}
            Sample::Spe(sample) => {
                Entry::add_spe(sample, itrace, self.recording.events().len(), timeline, entries)
            }
        }
    }

    /// The lines of one sample, which is given with its parts.
    #[inline]
    fn lines<'s>(&'s self, sample: &'s [Entry]) -> impl Iterator<Item = EventSample<'s>> {
        let (entry, parts) = (&sample[0], &sample[1..]);
        let events = self.events[entry.first_event as usize..]
            .iter()
            .zip(0..u16::BITS - entry.events.leading_zeros());
        events.filter(|(_, bit)| entry.events >> bit & 1 != 0).map(move |(event, _)| {
            let Entry { address, physical, target, branch, .. } = *entry;
            let line = EventSample { event, address, physical, branch, parts };
            match event.trigger {
                None => line,
                Some(Trigger::Any) => EventSample { address: target, ..line },
                Some(Trigger::Branch) => EventSample { address: target, physical: 0, ..line },
                Some(_) => EventSample { branch: BranchFlags::default(), parts: &[], ..line },
            }
        })
    }
}
