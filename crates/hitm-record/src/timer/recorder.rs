//! Runs the bursts, and keeps the file within its limit.

use std::{io, mem};

use super::buffers::Buffers;
use super::file::{DataFile, records};
use super::intake::{self, Intake};
use super::kernel::{now, own_cpu_time};
use super::overhead::Overhead;
use super::schedule::Schedule;
use super::target::timers::Timers;
use crate::live::{Batch, Clock, Inspector};

/// Thinning starts at this share of the limit, since the file grows on while it is rewritten.
const NEARLY_FULL: f64 = 7.0 / 8.0;
/// What each thinning keeps.
const THINNING: f64 = 2.0 / 3.0;

pub struct Recorder {
    pub timers: Timers,
    pub buffers: Buffers,
    pub intake: Intake,
    pub inspector: Inspector,
    pub file: DataFile,
    /// Nanoseconds between a running thread's samples.
    pub period: u64,
    pub schedule: Schedule,
    /// Absent if the user has set the rate.
    pub overhead: Option<Overhead>,
    pub max_size: u64,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Progress {
    /// When the burst that is under way is to end.
    burst_end: Option<u64>,
    /// The nanoseconds spent on turning timers and probes on and off, since the last burst.
    switching: u64,
    /// What the size limit has done so far.
    pub is_thinned: bool,
    pub is_full: bool,
    /// Scratch space for one buffer's records.
    taken: Vec<u8>,
    kept: Vec<u8>,
}

impl Recorder {
    /// Does what is due, and then sleeps for at most `longest` nanoseconds.
    pub fn step(&mut self, longest: u64) -> io::Result<()> {
        if self.intake.probes.deadline().is_some_and(|deadline| now() >= deadline) {
            self.timed(|it| it.intake.probes.disarm());
        }
        match self.progress.burst_end {
            Some(end) if now() >= end || self.file.len() >= self.max_size => {
                self.end_burst(true)?
            }
            Some(_) => self.drain()?,
            None => {
                let time = now();
                if self.is_due(time) {
                    self.inspector.show(Batch {
                        samples: Vec::new(),
                        busy: 0,
                        clock: Clock::MONOTONIC,
                    });
                    self.timed(|it| it.timers.switch(true));
                    self.progress.burst_end = Some(self.schedule.start(time, now()));
                }
                self.drain()?;
            }
        }
        if self.intake.probes.next_round().is_some_and(|round| now() >= round) {
            self.timed(|it| it.intake.probes.arm(&it.buffers));
        }
        if self.progress.burst_end.is_none() && self.is_nearly_full() && !self.file.is_rewriting() {
            self.make_room()?;
        }
        // The work would take a CPU from the threads that are being sampled.
        let can_wait = self.progress.burst_end.is_some() && self.overhead.is_some();
        if self.file.is_rewriting() && !can_wait {
            return self.file.continue_rewrite(|record| intake::survives(record, &self.schedule));
        }
        let next = self.progress.burst_end.unwrap_or_else(|| self.schedule.next_start(now()));
        let probes = &self.intake.probes;
        let next = next.min(probes.deadline().or(probes.next_round()).unwrap_or(next));
        self.buffers.wait(next.saturating_sub(now()).min(longest));
        Ok(())
    }

    fn is_due(&self, time: u64) -> bool {
        self.schedule.next_start(time) <= time && self.file.len() < self.max_size
    }

    fn is_nearly_full(&self) -> bool {
        self.file.len() as f64 >= self.max_size as f64 * NEARLY_FULL
    }

    /// Does something that interrupts the target, and counts the time as lost to it.
    fn timed(&mut self, work: impl FnOnce(&mut Self)) {
        let before = own_cpu_time();
        work(self);
        self.progress.switching += own_cpu_time() - before;
    }

    fn end_burst(&mut self, may_go_on: bool) -> io::Result<()> {
        let time = now();
        let burst = self.schedule.end(time);
        // At a rate of the user's, one burst follows the other until the file needs thinning.
        let needs_pause = self.overhead.is_some() || self.is_nearly_full();
        let goes_on = may_go_on && !needs_pause && self.is_due(time);
        self.progress.burst_end = goes_on.then(|| self.schedule.start(time, time));
        if !goes_on {
            self.timed(|it| it.timers.switch(false));
        }
        self.intake.probes.disarm();
        self.drain()?;
        let activity = mem::take(&mut self.intake.activity);
        match activity.samples + activity.switches {
            0 => self.schedule.forget(burst.start),
            _ => self.file.append(&records::burst(&burst))?,
        }
        let busy = activity.running.max(activity.samples * self.period) as f64;
        let (samples, busy) = (mem::take(&mut self.intake.live), busy / self.schedule.duty());
        self.inspector.show(Batch { samples, busy: busy as u64, clock: Clock::MONOTONIC });
        if !may_go_on {
            return Ok(());
        }
        self.timed(|it| {
            it.intake.probes.choose();
            it.intake.probes.arm(&it.buffers);
        });
        let switching = mem::take(&mut self.progress.switching);
        if let Some(overhead) = &mut self.overhead {
            overhead.add(activity, burst.end - burst.start, switching);
            if let Some(factor) = overhead.excess(self.schedule.duty()) {
                self.schedule.make_rarer(factor);
                self.file.start_rewrite()?;
            }
        }
        Ok(())
    }

    /// Moves what the buffers hold to the file.
    fn drain(&mut self) -> io::Result<()> {
        let (Progress { taken, kept, .. }, before) = (&mut self.progress, self.file.len());
        for (_, ring) in &mut self.buffers.rings {
            ring.take(taken);
            kept.clear();
            self.intake.take(taken, &self.schedule, kept);
            self.file.append(kept)?;
        }
        let notes = self.inspector.notes();
        self.intake.lasting_bytes += notes.len() as u64;
        self.file.append(&notes)?;
        if self.file.len() > before { self.file.end_round() } else { Ok(()) }
    }

    /// Thins the file, unless threads and mappings fill most of it or too little would be left.
    fn make_room(&mut self) -> io::Result<()> {
        if self.intake.lasting_bytes < self.max_size / 4 * 3 && self.schedule.thin(THINNING) {
            self.progress.is_thinned = true;
            return self.file.start_rewrite();
        }
        self.progress.is_full = true;
        Ok(())
    }

    /// Ends the sampling, and leaves the file with all its records, within its limit if it can be.
    pub fn stop(&mut self) -> io::Result<()> {
        if self.progress.burst_end.is_some() {
            self.end_burst(false)?;
        }
        self.release_target();
        self.inspector.finish();
        self.drain()?;
        let was_cut = self.progress.is_full;
        while self.file.is_rewriting() || (self.is_nearly_full() && !self.progress.is_full) {
            match self.file.is_rewriting() {
                true => self.file.continue_rewrite(|it| intake::survives(it, &self.schedule))?,
                false => self.make_room()?,
            }
        }
        // A file that only its last records took past the limit lacks nothing.
        self.progress.is_full = was_cut;
        Ok(())
    }

    /// Leaves the target to run on unwatched.
    pub fn release_target(&mut self) {
        self.intake.probes.disarm();
        self.timers.close();
    }
}
