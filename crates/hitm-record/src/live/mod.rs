//! What only a running process can tell: which objects are at the addresses that it uses most.
//!
//! The [`Inspector`] has a thread of its own, which turns the timer's samples into hot addresses,
//! and lets each process's [`Runtime`]s look at them. The process is read, and never stopped.

mod code;
mod generated;
mod heap;
mod heat;
mod hotspot;
mod inspection;
mod notes;
mod process;

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use hitm_recording::timer::LiveSample;

use crate::Notice;
use crate::timer::{now, own_cpu_time};
use inspection::Inspection;
pub use notes::Notes;
pub use process::{Process, Region};

/// Samples are dropped once so many batches wait.
const MOST_BATCHES: usize = 8;
/// The notes take no more than this part of the size limit, and no more than this many bytes.
const PART_OF_FILE: u64 = 16;
const MOST_NOTE_BYTES: u64 = 64 << 20;

/// Something that knows how one kind of program keeps its objects. Each serves one process.
pub trait Runtime {
    /// Learns what it can, while the look [has time](Look::has_time).
    fn look(&mut self, process: &Process, look: &Look, notes: &mut Notes);

    /// Does what little must be done between looks, such as when a burst of samples begins.
    fn glance(&mut self, _process: &Process, _clock: Clock) {}
}

/// All that is tried on a process that has just been met, or has started a new program.
fn runtimes() -> Vec<Box<dyn Runtime>> {
    // A JVM is asked first, since it must be seen between its collections.
    vec![Box::<generated::GeneratedCode>::default(), Box::<heap::Heap>::default()]
}

/// The clock of the recording's samples.
#[derive(Clone, Copy)]
pub struct Clock {
    /// How far it is ahead of the monotonic clock.
    ahead: i64,
}

impl Clock {
    pub const MONOTONIC: Self = Self { ahead: 0 };

    /// A clock that has reached some time by now, and that is no later than it must be for that.
    pub fn having_reached(time: u64, earlier: Option<Self>) -> Self {
        let ahead = time.wrapping_sub(now()) as i64;
        Self { ahead: earlier.map_or(ahead, |earlier| earlier.ahead.max(ahead)) }
    }

    pub fn now(self) -> u64 {
        now().wrapping_add_signed(self.ahead)
    }
}

/// One look at a process.
pub struct Look<'a> {
    /// When it began.
    pub now: u64,
    pub clock: Clock,
    /// The instruction and the time of each sample since the last look.
    pub code: &'a [(u64, u64)],
    /// The words that those samples show to be hot, the likeliest to be contended first.
    pub data: &'a [u64],
    /// Whether no more follow, since the process or the recording has ended.
    pub is_last: bool,
    /// The CPU time of this thread at which the budget is spent.
    deadline: u64,
}

impl Look<'_> {
    /// Whether the target can afford more work now. Asking takes a system call.
    pub fn has_time(&self) -> bool {
        own_cpu_time() < self.deadline
    }

    /// Whether it can afford work that can wait, and still have time for a look at objects.
    pub fn has_spare_time(&self) -> bool {
        const RESERVE: u64 = 300_000;
        own_cpu_time() + RESERVE < self.deadline
    }
}

/// The samples of some stretch of time. One without any only has the runtimes take a glance.
pub struct Batch {
    pub samples: Vec<LiveSample>,
    /// For how many nanoseconds the target has run since the last batch.
    pub busy: u64,
    pub clock: Clock,
}

/// The recorder's end of the thread that looks.
pub struct Inspector {
    batches: Option<SyncSender<Batch>>,
    learnt: Receiver<notes::Learnt>,
    thread: Option<JoinHandle<()>>,
    messages: Vec<String>,
}

impl Inspector {
    /// Starts the thread, for a recording with this size limit.
    pub fn start(max_size: u64) -> io::Result<Self> {
        let ((batches, waiting), (found, learnt)) =
            (mpsc::sync_channel(MOST_BATCHES), mpsc::channel());
        let notes = Notes::new(found, MOST_NOTE_BYTES.min(max_size / PART_OF_FILE));
        let thread = thread::Builder::new().spawn(move || Inspection::new(notes).run(&waiting))?;
        Ok(Self { batches: Some(batches), learnt, thread: Some(thread), messages: Vec::new() })
    }

    /// Hands over samples, and never waits.
    pub fn show(&self, batch: Batch) {
        if let Some(batches) = &self.batches {
            _ = batches.try_send(batch);
        }
    }

    /// The records of the notes that have been made since the last call.
    pub fn notes(&mut self) -> Vec<u8> {
        let mut records = Vec::new();
        for learnt in self.learnt.try_iter() {
            match learnt {
                notes::Learnt::Record(record) => records.extend(record),
                notes::Learnt::Message(message) => self.messages.push(message),
            }
        }
        records
    }

    /// Waits for the last looks. Their notes are then still to be taken.
    pub fn finish(&mut self) {
        self.batches = None;
        // If the thread has panicked, the recording lacks only names.
        _ = self.thread.take().map(JoinHandle::join);
    }

    /// Passes on what the runtimes had to say.
    pub fn tell(&mut self, notify: &dyn Fn(Notice)) {
        self.messages.drain(..).for_each(|message| notify(Notice::Unnamed(message)));
    }
}
