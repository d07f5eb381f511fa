//! Follows a file that perf is still writing, for the samples of its timer.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::{Events, Fields, RecordHeader, RecordKind, SampleLayout, field, words};
use crate::timer::LiveSample;
use crate::{Nanos, Pid, Tid, is_kernel};

/// It holds the longest record.
const WINDOW_BYTES: usize = 128 << 10;
/// A longer list of events or of IDs is not one that perf wrote.
const LONGEST_SECTION: u64 = 64 << 20;
/// The place and size of an event's IDs follow its attributes.
const IDS_SECTION: usize = 16;

/// A recording that is being made.
pub struct GrowingFile {
    file: File,
    events: Events,
    /// The position of the timer that has registers among the events, and its period.
    timer: Option<(usize, u64)>,
    /// Where the first record that has not been read starts.
    at: u64,
    window: Vec<u8>,
}

impl GrowingFile {
    /// `None` until perf has written the header.
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let section = |mut place: Fields| {
            let (at, len) = (place.u64()?, place.u64().filter(|&len| len < LONGEST_SECTION)?);
            let mut bytes = vec![0; len as usize];
            file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
        };
        let mut header = [0; 48];
        file.read_exact_at(&mut header, 0).ok()?;
        let mut header = Fields(header.strip_prefix(b"PERFILE2")?);
        let (_, entry_size) = (header.u64()?, header.u64().filter(|&it| it > IDS_SECTION as u64)?);
        let (table, mut events) = (section(Fields(header.words(2)?))?, Events::default());
        for entry in table.chunks_exact(entry_size as usize) {
            let (attr, ids) = entry.split_at(entry.len() - IDS_SECTION);
            events.add(attr, words(&section(Fields(ids))?))?;
        }
        let timer =
            events.list.iter().enumerate().find_map(|(at, it)| Some((at, it.timer_period()?)));
        Some(Self { at: header.u64()?, file, events, timer, window: vec![0; WINDOW_BYTES] })
    }

    /// The nanoseconds between a running thread's samples, if it has a timer with registers.
    pub fn timer_period(&self) -> Option<u64> {
        self.timer.map(|(_, period)| period)
    }

    /// The timer's samples of user code that have been written since the last call.
    pub fn new_samples(&mut self) -> Vec<LiveSample> {
        let mut samples = Vec::new();
        while let Ok(filled) = self.file.read_at(&mut self.window, self.at) {
            let (mut rest, start) = (&self.window[..filled], self.at);
            while let Some(header) = RecordHeader::of(rest)
                && let Some(body) = rest.get(RecordHeader::SIZE..header.len())
            {
                let trace = Fields(body).u64().filter(|_| header.kind() == RecordKind::AUXTRACE);
                let len = trace.unwrap_or(0).saturating_add(header.len() as u64);
                if header.kind() == RecordKind::SAMPLE {
                    samples.extend(self.sample(body));
                }
                self.at = self.at.saturating_add(len);
                rest = rest.get(len as usize..).unwrap_or_default();
            }
            if self.at == start || filled < WINDOW_BYTES {
                break;
            }
        }
        samples
    }

    fn sample(&self, body: &[u8]) -> Option<LiveSample> {
        let is_timer = |position: usize| self.timer.is_some_and(|timer| timer.0 == position);
        let (_, event) = self.events.of_sample(body).filter(|(position, _)| is_timer(*position))?;
        let layout = SampleLayout::of(&event.attr, body)?;
        let (mut task, registers) =
            (layout.find(field::TID, body)?, layout.find(field::REGS_USER, body)?);
        let ip = layout.find(field::IP, body)?.u64().filter(|&ip| !is_kernel(ip))?;
        let time = Nanos(layout.find(field::TIME, body)?.u64()?);
        let (task, mask) = ((Pid(task.u32()?), Tid(task.u32()?)), event.attr.sample_regs_user);
        LiveSample::new(task, time, ip, mask.get(), registers.0)
    }
}
