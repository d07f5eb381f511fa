//! The inspector's thread: whom to look at, and when the target can afford it.

use std::collections::HashMap;
use std::sync::mpsc::Receiver;

use hitm_recording::timer::LiveSample;
use hitm_recording::{Pid, Tid};

use super::code::Code;
use super::heat::Heat;
use super::{Batch, Clock, Look, Notes, Process, Runtime, runtimes};
use crate::timer::own_cpu_time;

/// An unoptimised build needs this much more time, and keeps no promise about it.
const SLOWNESS: u64 = if cfg!(debug_assertions) { 20 } else { 1 };
/// This thread runs for at most one nanosecond in this many of the target's.
const TARGET_TIME_PER_OWN: u64 = 100 / SLOWNESS;
/// The nanoseconds that it may run for at the start, and the most that it can save up.
const ADVANCE: u64 = 10_000_000 * SLOWNESS;
const MOST_SAVED: u64 = 40_000_000 * SLOWNESS;
const MOST_PROCESSES: usize = 128;
/// Of a process's samples between two looks, so many are kept, and so many of those decoded.
const MOST_KEPT: usize = 1 << 14;
const MOST_DECODED: usize = 256;
/// The mappings are read again after so many nanoseconds, or the fewer if one is missing.
const MAPS_LIFETIME: u64 = 1_000_000_000;
const INCOMPLETE_MAPS_LIFETIME: u64 = 10_000_000;

/// A process that has had samples.
struct Subject {
    process: Process,
    runtimes: Vec<Box<dyn Runtime>>,
    code: Code,
    heat: Heat,
    maps_read: u64,
    looked_at: u64,
}

/// What a process has done since the last look at it.
#[derive(Default)]
struct Pending {
    code: Vec<(u64, u64)>,
    /// The latest samples.
    samples: Vec<LiveSample>,
}

pub struct Inspection {
    subjects: HashMap<Pid, Subject>,
    pending: HashMap<Pid, Pending>,
    notes: Notes,
    clock: Clock,
    /// The CPU time up to which this thread may run.
    deadline: u64,
}

impl Inspection {
    pub fn new(notes: Notes) -> Self {
        let (subjects, pending) = Default::default();
        let deadline = own_cpu_time() + ADVANCE;
        Self { subjects, pending, notes, clock: Clock::MONOTONIC, deadline }
    }

    /// Looks after each batch, until there are no more.
    pub fn run(mut self, batches: &Receiver<Batch>) {
        while let Ok(first) = batches.recv() {
            std::iter::once(first).chain(batches.try_iter()).for_each(|batch| self.add(batch));
            for Subject { process, runtimes, .. } in self.subjects.values_mut() {
                runtimes.iter_mut().for_each(|runtime| runtime.glance(process, self.clock));
            }
            let mut waiting = Vec::from_iter(self.pending.keys().copied());
            waiting.sort_by_key(|pid| self.subjects.get(pid).map(|subject| subject.looked_at));
            for pid in waiting {
                if own_cpu_time() >= self.deadline {
                    break;
                }
                self.look_at(pid);
            }
        }
        // The recording is over, and the last looks close the times of its objects.
        self.deadline = own_cpu_time() + ADVANCE;
        Vec::from_iter(self.subjects.keys().copied()).into_iter().for_each(|pid| self.leave(pid));
    }

    fn add(&mut self, Batch { samples, busy, clock }: Batch) {
        let earned = self.deadline + busy / TARGET_TIME_PER_OWN;
        (self.clock, self.deadline) = (clock, earned.min(own_cpu_time() + MOST_SAVED));
        let stride = samples.len().div_ceil(MOST_DECODED * self.subjects.len().max(1));
        for (number, sample) in samples.into_iter().enumerate() {
            if self.pending.len() >= MOST_PROCESSES && !self.pending.contains_key(&sample.pid) {
                continue;
            }
            let Pending { code, samples } = self.pending.entry(sample.pid).or_default();
            code.extend((code.len() < MOST_KEPT).then_some((sample.ip, sample.time.0)));
            if samples.len() >= 2 * MOST_DECODED {
                samples.drain(..MOST_DECODED);
            }
            if samples.is_empty() || number % stride == 0 {
                samples.push(sample);
            }
        }
    }

    fn look_at(&mut self, pid: Pid) -> Option<()> {
        let Pending { code, samples } = self.pending.remove(&pid)?;
        let (tid, now) = (samples.last()?.tid, self.clock.now());
        if !self.subjects.get(&pid).is_some_and(|subject| subject.process.is_alive()) {
            self.meet(pid, tid)?;
        }
        let subject = self.subjects.get_mut(&pid)?;
        subject.update_maps(tid, now, code.iter().map(|&(ip, _)| ip));
        // The other half is for the runtimes.
        let halfway = own_cpu_time().midpoint(self.deadline);
        subject.decode(&samples, halfway);
        let data = subject.heat.take_hot();
        subject.update_maps(tid, now, data.iter().copied());
        let Self { clock, deadline, .. } = *self;
        let look = Look { now, clock, code: &code, data: &data, is_last: false, deadline };
        subject.look(&look, &mut self.notes);
        Some(())
    }

    fn meet(&mut self, pid: Pid, tid: Tid) -> Option<()> {
        self.leave(pid);
        let (process, now) = (Process::open(pid, tid)?, self.clock.now());
        if self.subjects.len() >= MOST_PROCESSES {
            let idlest = self.subjects.iter().min_by_key(|(_, subject)| subject.looked_at);
            self.leave(*idlest?.0);
        }
        let ((code, heat), runtimes) = (Default::default(), runtimes());
        let subject = Subject { process, runtimes, code, heat, maps_read: now, looked_at: now };
        self.subjects.insert(pid, subject);
        Some(())
    }

    /// Takes the last look at a process.
    fn leave(&mut self, pid: Pid) {
        let Some(mut subject) = self.subjects.remove(&pid) else { return };
        let code = self.pending.remove(&pid).unwrap_or_default().code;
        let Self { clock, deadline, .. } = *self;
        let look =
            Look { now: clock.now(), clock, code: &code, data: &[], is_last: true, deadline };
        subject.look(&look, &mut self.notes);
    }
}

impl Subject {
    fn update_maps(&mut self, tid: Tid, now: u64, mut used: impl Iterator<Item = u64>) {
        let is_complete = used.all(|address| self.process.region(address).is_some());
        let lifetime = if is_complete { MAPS_LIFETIME } else { INCOMPLETE_MAPS_LIFETIME };
        if now.saturating_sub(self.maps_read) > lifetime {
            self.process.read_maps(tid);
            self.maps_read = now;
        }
    }

    /// Decodes samples until this thread's CPU time reaches `deadline`. They come by CPU, so they
    /// are taken in rounds that each have some of all.
    fn decode(&mut self, samples: &[LiveSample], deadline: u64) {
        const PER_ROUND: usize = 8;
        let rounds = samples.len().div_ceil(PER_ROUND);
        for round in (0..rounds).take_while(|&round| round == 0 || own_cpu_time() < deadline) {
            for sample in samples[round..].iter().step_by(rounds) {
                let addresses = self.code.addresses(&self.process, sample);
                addresses.into_iter().for_each(|address| self.heat.add(sample.tid, address));
            }
        }
    }

    fn look(&mut self, look: &Look, notes: &mut Notes) {
        self.looked_at = look.now;
        self.runtimes.iter_mut().for_each(|runtime| runtime.look(&self.process, look, notes));
    }
}
