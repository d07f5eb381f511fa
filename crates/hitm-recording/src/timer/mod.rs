//! Accesses from timer samples, for machines whose hardware does not sample memory.
//!
//! A sample holds a thread's registers, and the binary holds the instructions around it. Together
//! they give the addresses that the thread was using.

mod by_place;
mod code;
mod event;
mod invariants;
mod live;
mod origin;
mod overlap;
mod reader;
mod registers;
mod stack;
#[cfg(test)]
mod tests;
mod unwind;
mod walk;

use std::mem::take;
use std::sync::Mutex;

use hashbrown::HashSet;
use hitm_support::tables::digest::scramble;
use hitm_symbols::Symbols;
use hitm_symbols::instruction::Architecture;
use hitm_symbols::module::ModuleAddress;

use self::code::Image;
use self::invariants::Invariants;
use crate::container::field;
use crate::timeline::Space;
use crate::{Access, DecodeFaults, Nanos, Recording, Result, Sample, Tid, is_kernel};
use by_place::SamplesByPlace;
pub use code::CodeBytes;
use code::CodeGraph;
use invariants::Observations;
pub use live::{LiveSample, LiveWalker};
use origin::Origin;
pub use overlap::Overlap;
use overlap::RunTimes;
pub use reader::{Resolution, SampleReader};
use registers::RegisterLayout;
pub use walk::Scope;
use walk::Walker;

/// Invariants are learnt from about this much of a recording, spread evenly: some 70,000 samples.
const SURVEYED_BYTES: u64 = 16 << 20;
/// The idle task of every CPU.
const IDLE: Tid = Tid(0);
/// How many callers are found: enough to get out of a lock's or a container's own functions.
pub const CALLERS: usize = 6;

/// One timer sample.
#[non_exhaustive]
pub struct TimerSample<'a> {
    /// When it was taken.
    pub time: Nanos,
    /// Its thread.
    pub tid: Tid,
    /// Whether another thread was running.
    pub is_together: bool,
    /// What was found, or `None` if its thread could not have waited for another, and so nothing was
    /// looked for.
    pub resolution: Option<Resolution>,
    /// The access that it waited for, and then the others around it.
    pub accesses: &'a [Access],
    /// How many bytes each of those has, or 1 if that is unknown.
    pub sizes: &'a [u16],
    /// With [`Scope::Callers`], the return addresses at each, innermost first, and then zeros.
    pub callers: &'a [[u64; CALLERS]],
    /// The stack pointer, or 0.
    pub stack: u64,
}

/// The timer samples of a recording.
pub struct Timer<'a> {
    recording: &'a Recording,
    symbols: &'a Symbols,
    /// For user code and for the kernel, each on AArch64 and on x86-64.
    layouts: [[RegisterLayout; 2]; 2],
    invariants: Invariants,
    /// The event's position among the recording's.
    event: usize,
    /// Nanoseconds between a running thread's samples.
    pub period: u64,
    /// When threads ran together.
    pub overlap: Overlap,
    /// The threads that wait for an atomic across two lines. That is slow even while they run alone.
    splitting: HashSet<Tid>,
    /// Decoded code is kept from one pass to the next.
    walkers: Mutex<Vec<Walker>>,
    /// What passes read in place of the recording, if that has too much code to keep decoded.
    by_place: Option<SamplesByPlace>,
}

impl<'a> Timer<'a> {
    /// Makes one pass, to learn when threads ran and what their code always accesses.
    /// Returns `None` unless timer samples are the recording's best evidence.
    pub fn survey(recording: &'a Recording, symbols: &'a Symbols) -> Result<Option<Self>> {
        let Some(event) = recording.timer() else { return Ok(None) };
        let mut timer = Self::new(recording, symbols, event);
        let (runs, observations, splitting) = timer.observe()?;
        let (mut code, mut invariants) = (CodeGraph::default(), take(&mut timer.invariants));
        observations.add_to(&mut invariants, |space, ip| timer.origin(&mut code, space, ip));
        let overlap = runs.into_overlap(recording, timer.period)?;
        Ok(Some(Self { invariants, overlap, splitting, ..timer }))
    }

    /// The timer that was recorded beside hardware samples for its stacks, if there is one. All its
    /// samples are read, each by itself.
    pub fn for_callers(recording: &'a Recording, symbols: &'a Symbols) -> Option<Self> {
        Some(Self::new(recording, symbols, recording.timer_with_stack()?))
    }

    fn new(recording: &'a Recording, symbols: &'a Symbols, (event, period): (usize, u64)) -> Self {
        let attr = &recording.events()[event].attr;
        let layouts = [attr.sample_regs_user.get(), attr.sample_regs_intr.get()].map(|mask| {
            [Architecture::Aarch64, Architecture::X86_64].map(|it| RegisterLayout::new(it, mask))
        });
        let (invariants, overlap) = (Invariants::noted_in(recording), Overlap::always());
        let (splitting, walkers) = Default::default();
        Self {
            recording,
            symbols,
            layouts,
            invariants,
            event,
            period,
            overlap,
            splitting,
            walkers,
            by_place: None,
        }
    }

    /// Makes later passes quicker if the samples are all over a large program. That takes a pass.
    pub fn prepare_passes(&mut self) -> Result<()> {
        let walkers = self.walkers.get_mut().expect("no holder panics");
        if walkers.iter().any(|walker| walker.code.has_forgotten) {
            walkers.clear();
            self.by_place = Some(SamplesByPlace::copy(self.recording, self.event)?);
        }
        Ok(())
    }

    /// Whether its samples have stacks or call chains.
    pub fn shows_callers(&self) -> bool {
        self.recording.events()[self.event].attr.samples(field::STACK_USER | field::CALLCHAIN)
    }

    /// Frees all that a later pass for callers can do without.
    pub fn shrink(&mut self) {
        self.walkers = Mutex::default();
        if !self.shows_callers() {
            (self.invariants, self.by_place) = Default::default();
        }
    }

    fn observe(&self) -> Result<(RunTimes, Observations, HashSet<Tid>)> {
        let line_size = self.recording.line_size().bytes();
        let bytes = self.recording.sample_bytes();
        let highest_surveyed = u64::MAX / (1 + bytes / SURVEYED_BYTES);
        let probes = self.recording.probes(self.event);
        let (workers, _) = self.scan_with_reader(
            "reading code",
            <(RunTimes, Observations, HashSet<Tid>)>::default,
            |(runs, observations, splitting), reader, sample| {
                let Sample::Record(record) = sample else { return };
                let ((pid, tid), time) = (sample.task(), sample.time());
                let is_surveyed = if record.event_index == self.event {
                    if tid != IDLE {
                        runs.add(tid, sample.cpu(), time, self.period);
                    }
                    scramble(time.0) <= highest_surveyed
                } else {
                    // Probes are few, and only they show their addresses.
                    Some(record.event_index) == probes
                };
                if is_surveyed {
                    reader.walk(record, Scope::All);
                    let space = self.recording.timeline.space(pid, time);
                    observations.add(space, tid, &reader.walker.found);
                    if reader
                        .walker
                        .found
                        .iter()
                        .any(|it| it.is_stall && it.is_split_atomic(line_size))
                    {
                        splitting.insert(tid);
                    }
                }
            },
        )?;
        let (mut runs, mut observations, mut splitting) =
            <(RunTimes, Observations, HashSet<Tid>)>::default();
        for worker in workers {
            runs.merge(worker.0);
            observations.merge(worker.1);
            splitting.extend(worker.2);
        }
        Ok((runs, observations, splitting))
    }

    /// The code that holds a place in a module, and the address that the place was linked for.
    fn image(&self, at: ModuleAddress) -> Option<(Image<'a>, u64)> {
        // The addresses in a kernel module's file are blank.
        if is_kernel(at.offset) && self.recording.timeline.is_loaded_by_kernel(at.module) {
            return None;
        }
        let binary = self.symbols.binary(at.module)?;
        let image = Image { module: at.module, architecture: binary.architecture()?, code: binary };
        Some((image, binary.address(at.offset)?))
    }

    fn origin(&self, code: &mut CodeGraph, space: Space, ip: u64) -> Option<Origin> {
        let at = self.recording.timeline.module_address(space, ip, Nanos::UNKNOWN)?;
        let (image, pc) = self.image(at)?;
        let origin = origin::origin(code, image, pc)?;
        Some(Origin { variable: origin.variable.wrapping_add(ip.wrapping_sub(pc)), ..origin })
    }

    /// Visits every sample, as [`Recording::scan`] does.
    pub fn scan<S: Send>(
        &self,
        stage: &'static str,
        scope: Scope,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, TimerSample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        self.scan_with_reader(stage, new_state, |state, reader, sample| {
            if let Some(sample) = reader.read(sample, scope) {
                visit(state, sample);
            }
        })
    }

    /// A reader for one thread's pass over samples.
    pub fn reader(&self) -> SampleReader<'_> {
        self.reader_among(0)
    }

    /// The same for one that shares the room for decoded code with so many others.
    fn reader_among(&self, others: usize) -> SampleReader<'_> {
        let mut walker = self.walkers.lock().expect("no holder panics").pop().unwrap_or_default();
        walker.code.others = others;
        SampleReader::new(self, walker)
    }

    fn scan_with_reader<S: Send>(
        &self,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &mut SampleReader, Sample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        let new_worker = || (new_state(), self.reader_among(rayon::current_num_threads() - 1));
        let visit =
            |(state, reader): &mut (S, SampleReader), sample: Sample| visit(state, reader, sample);
        let (workers, faults) = match &self.by_place {
            Some(copy) => {
                (copy.scan(self.recording, stage, new_worker, visit)?, copy.faults.clone())
            }
            None => self.recording.scan_records(stage, new_worker, visit)?,
        };
        let (states, walkers): (Vec<S>, Vec<Walker>) =
            workers.into_iter().map(|(state, reader)| (state, reader.walker)).unzip();
        self.walkers.lock().expect("no holder panics").extend(walkers);
        Ok((states, faults))
    }
}
