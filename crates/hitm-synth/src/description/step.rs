//! The things that can happen in a recording.

use std::ops::Range;

use crate::{Access, Mapping, Task};

/// A kind of context-switch record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switches {
    /// SWITCH, from a recording of chosen tasks. It does not name the other thread.
    PerTask,
    /// SWITCH_CPU_WIDE, from a recording of whole CPUs.
    CpuWide,
}

/// One thing that happens. Each takes one tick of the clock, except the two that set it.
#[derive(Clone, Debug)]
pub enum Step {
    /// The next step happens at this time in nanoseconds, which may be in the past.
    At(u64),
    /// Steps are now this many nanoseconds apart.
    Tick(u64),
    /// An access is sampled.
    Access(Access),
    /// A thread takes a name.
    Comm(Task, String),
    /// A process runs a new program.
    Exec(Task, String),
    /// The first task creates the second: a thread if their pids are equal, else a process.
    Fork(Task, Task),
    /// A thread ends.
    Exit(Task),
    /// A thread maps memory.
    Map(Task, Mapping),
    /// A thread starts to run. Only a recording with switch records shows it.
    Run(Task),
    /// A thread stops running, and leaves its CPU idle.
    Sleep(Task),
    /// hitm's recorder notes that the timer and the switch records were on for these times.
    Burst(Range<u64>),
    /// hitm's recorder notes the address of a thread's own storage.
    ThreadBase(Task, u64),
    /// hitm's recorder writes a note of this kind, with this payload.
    Note(u32, Vec<u8>),
    /// The kernel drops this many records.
    Lost(Task, u64),
    /// The hardware drops this many samples.
    LostSamples(Task, u64),
    /// An AUX record with these [flags](crate::spe::aux) closes the task's trace so far.
    Aux(Task, u64),
    /// These bytes join the task's trace.
    Trace(Task, Vec<u8>),
    /// An AUXTRACE record for the task's queue holds these bytes, at this stream offset.
    /// The queue's earlier trace is written first, and its later trace follows on from them.
    Chunk(Task, u64, Vec<u8>),
    /// These bytes go into the file as they are, after all that came before.
    Raw(Vec<u8>),
}
