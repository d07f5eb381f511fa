//! Shows the inspector the slow timer's samples, from the file that perf is writing.

use std::io;
use std::path::Path;

use hitm_recording::appended_notes_mark;
use hitm_recording::container::GrowingFile;

use crate::Notice;
use crate::live::{Batch, Clock, Inspector};

pub struct Follower {
    inspector: Inspector,
    file: Option<GrowingFile>,
    /// perf's own, which no system call reads.
    clock: Option<Clock>,
    notes: Vec<u8>,
}

impl Follower {
    pub fn start(max_size: u64) -> io::Result<Self> {
        let inspector = Inspector::start(max_size)?;
        Ok(Self { inspector, file: None, clock: None, notes: Vec::new() })
    }

    /// Takes in what perf has written since the last call, and says whether more is wanted.
    pub fn follow(&mut self, path: &Path, notify: &dyn Fn(Notice)) -> bool {
        self.file = self.file.take().or_else(|| GrowingFile::open(path));
        let Some(file) = &mut self.file else { return false };
        let Some(period) = file.timer_period() else { return false };
        let mut samples = file.new_samples();
        samples.retain(|sample| sample.pid.0 != std::process::id());
        if let Some(latest) = samples.iter().map(|sample| sample.time.0).max() {
            let clock = *self.clock.insert(Clock::having_reached(latest, self.clock));
            self.inspector.show(Batch { busy: samples.len() as u64 * period, samples, clock });
        }
        self.notes.extend(self.inspector.notes());
        self.inspector.tell(notify);
        true
    }

    /// What to append to perf's file.
    pub fn finish(mut self, notify: &dyn Fn(Notice)) -> Vec<u8> {
        self.inspector.finish();
        self.notes.extend(self.inspector.notes());
        self.inspector.tell(notify);
        if !self.notes.is_empty() {
            self.notes.extend(appended_notes_mark(self.notes.len() as u64));
        }
        self.notes
    }
}
