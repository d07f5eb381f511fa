//! Accesses from timer samples, for machines whose hardware does not sample memory.
//!
//! A sample holds a thread's registers, and the binary holds the instructions around it. Together
//! they give the addresses that the thread was using.

mod code;
mod habits;
mod origin;
mod overlap;
mod registers;
#[cfg(test)]
mod tests;
mod walk;

use std::sync::Mutex;

use code::{Code, Image};
use habits::{Habits, Observations, ThreadHabits};
use origin::Origin;
use overlap::{Overlap, Stretches};
use registers::State;
use walk::{Sighting, Walker};

use crate::machine::is_kernel;
use crate::module::{ModuleAddress, ModuleId};
use crate::perf::event::Event;
use crate::perf::fields::words;
use crate::perf::sample::field;
use crate::symbols::Symbols;
use crate::timeline::Space;
use crate::{
    Access, AccessKind, DecodeFaults, Nanos, RecordSample, Recording, Result, Sample, Source, Tid,
};

impl Event {
    /// The nanoseconds between its samples, if it is a timer that samples user registers.
    fn timer_period(&self) -> Option<u64> {
        const SOFTWARE: u32 = 1;
        const CPU_OR_TASK_CLOCK: [u64; 2] = [0, 1];
        /// The kernel never fires its timer more often.
        const SHORTEST: u64 = 10_000;
        let (attr, asked) = (&self.attr, self.attr.sample_period.get());
        let is_timer =
            attr.kind.get() == SOFTWARE && CPU_OR_TASK_CLOCK.contains(&attr.config.get());
        let needed = [field::IP, field::TID, field::TIME, field::REGS_USER];
        let period = if attr.freq() { 1_000_000_000_u64.checked_div(asked)? } else { asked };
        (is_timer && needed.iter().all(|&field| attr.samples(field))).then(|| period.max(SHORTEST))
    }
}

impl Recording {
    /// Its timer's position among the events, and period, unless hardware sampled memory.
    pub(crate) fn timer(&self) -> Option<(usize, u64)> {
        let events = || self.events().iter();
        let timer = events().enumerate().find_map(|(at, event)| Some((at, event.timer_period()?)));
        timer.filter(|_| self.spe.is_none() && !events().any(|event| self.is_memory_event(event)))
    }
}

/// One timer sample.
pub(crate) struct Tick<'a> {
    pub time: Nanos,
    pub tid: Tid,
    space: Space,
    /// Whether another thread was running.
    pub is_kept: bool,
    pub sight: Sight,
    /// The access that it waited for, with a latency of 1, and then the others around it.
    pub accesses: &'a [Access],
}

/// What became of the search for a sample's accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Sight {
    /// Its instructions were followed.
    Clear,
    /// It waited for the access of this instruction, whose address is lost.
    LostAddress(ModuleAddress),
    /// The code of this module is not at hand.
    NoBinary(ModuleId),
    /// It is in the kernel, in a 32-bit program or in no known mapping.
    Elsewhere,
}

/// The timer samples of a recording.
pub(crate) struct Timer<'a> {
    recording: &'a Recording,
    symbols: &'a Symbols,
    /// The event's position among the recording's.
    event: usize,
    /// Nanoseconds between a running thread's samples.
    pub period: u64,
    overlap: Overlap,
    habits: Habits,
    /// Decoded code is kept from one pass to the next.
    walkers: Mutex<Vec<Walker>>,
}

impl<'a> Timer<'a> {
    /// Makes one pass, to learn when threads ran and what their code habitually accesses.
    /// Returns `None` unless timer samples are the recording's best evidence.
    pub fn survey(recording: &'a Recording, symbols: &'a Symbols) -> Result<Option<Self>> {
        let Some((event, period)) = recording.timer() else { return Ok(None) };
        let (overlap, habits, walkers) = Default::default();
        let timer = Self { recording, symbols, event, period, overlap, habits, walkers };
        let (workers, _) = timer.scan_with_walker(
            "reading code",
            <(Stretches, Observations)>::default,
            |(stretches, observations), walker, sample| {
                let tick = timer.follow(walker, sample);
                // The idle task has no thread of its own.
                if tick.tid != Tid(0) {
                    stretches.add(tick.tid, tick.time, period);
                }
                observations.add(tick.space, tick.tid, &walker.sightings);
            },
        )?;
        let (mut stretches, mut observations) = <(Stretches, Observations)>::default();
        for worker in workers {
            stretches.merge(worker.0);
            observations.merge(worker.1);
        }
        let mut code = Code::default();
        let habits = observations.into_habits(|space, ip| timer.origin(&mut code, space, ip));
        Ok(Some(Self { overlap: stretches.into_overlap(period), habits, ..timer }))
    }

    fn origin(&self, code: &mut Code, space: Space, ip: u64) -> Option<Origin> {
        let at = self.recording.timeline.module_address(space, ip, Nanos::UNKNOWN)?;
        let (image, pc) = self.image(at)?;
        let origin = origin::origin(code, image, pc)?;
        Some(Origin { variable: origin.variable.wrapping_add(ip.wrapping_sub(pc)), ..origin })
    }

    /// Visits every sample, as [`Recording::scan`] does.
    pub fn scan<S: Send>(
        &self,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Tick) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        let (workers, faults) = self.scan_with_walker(
            stage,
            || (new_state(), Vec::new()),
            |(state, accesses), walker, sample| {
                let tick = self.follow(walker, sample);
                self.list_accesses(Sample::Record(sample), &walker.sightings, accesses);
                visit(state, Tick { accesses, ..tick });
            },
        )?;
        Ok((workers.into_iter().map(|worker| worker.0).collect(), faults))
    }

    fn scan_with_walker<S: Send>(
        &self,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &mut Walker, RecordSample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        let idle = || self.walkers.lock().expect("no holder panics");
        let (workers, faults) = self.recording.scan(
            stage,
            || (new_state(), idle().pop().unwrap_or_default()),
            |(state, walker), sample| match sample {
                Sample::Record(sample) if sample.event_index == self.event => {
                    visit(state, walker, sample);
                }
                _ => {}
            },
        )?;
        let (states, walkers): (Vec<S>, Vec<Walker>) = workers.into_iter().unzip();
        idle().extend(walkers);
        Ok((states, faults))
    }

    /// Leaves a sample's accesses with the walker.
    fn follow(&self, walker: &mut Walker, record: RecordSample) -> Tick<'static> {
        let sample = Sample::Record(record);
        let ((pid, tid), time) = (sample.task(), sample.time());
        let space = self.recording.timeline.space(pid, time);
        walker.sightings.clear();
        let sight = self.walk(walker, record, space).unwrap_or(Sight::Elsewhere);
        Tick { time, tid, space, is_kept: self.overlap.covers(time), sight, accesses: &[] }
    }

    fn walk(&self, walker: &mut Walker, record: RecordSample, space: Space) -> Option<Sight> {
        const ABI_64: u64 = 2;
        let sample = Sample::Record(record);
        let mask = self.recording.events()[self.event].attr.sample_regs_user.get();
        // In the kernel, the user registers are those of an earlier moment.
        let ip = Some(sample.ip()).filter(|&ip| !is_kernel(ip))?;
        let mut registers = record.field(field::REGS_USER)?;
        registers.u64().filter(|abi| abi & ABI_64 != 0)?;
        let values = words(registers.words(mask.count_ones().into())?);

        let mapping = self.recording.timeline.mapping(space, ip, sample.time())?;
        let at = mapping.module_address(ip);
        let recall = ThreadHabits(&self.habits, space, sample.task().1);
        let walked = self.image(at).and_then(|(image, pc)| {
            let mut state = State::sampled(image.architecture, mask, values);
            state.bias = ip.wrapping_sub(pc);
            walker.walk(image, pc, &mut state, &recall)
        });
        let lost = walker.sightings.iter().find(|it| it.is_stall && it.address.is_none());
        Some(match (walked, lost) {
            (None, _) => Sight::NoBinary(at.module),
            (_, Some(lost)) => Sight::LostAddress(mapping.module_address(lost.ip)),
            (_, None) => Sight::Clear,
        })
    }

    /// The code that holds a place in a module, and the address that the place was linked for.
    fn image(&self, at: ModuleAddress) -> Option<(Image<'a>, u64)> {
        let binary = self.symbols.binary(at.module)?;
        let elf = binary.image()?;
        let image = Image { module: at.module, architecture: elf.architecture()?, elf };
        Some((image, binary.address(at.offset)?))
    }

    /// The distinct accesses among the sightings, the stall first.
    fn list_accesses(&self, sample: Sample, sightings: &[Sighting], accesses: &mut Vec<Access>) {
        accesses.clear();
        let (tags, (pid, tid)) = (self.recording.machine.pointer_tags(), sample.task());
        for sighting in sightings.iter().find(|it| it.is_stall).into_iter().chain(sightings) {
            let Sighting { ip, address: Some(address), operand, .. } = *sighting else { continue };
            let address = tags.strip(address);
            if is_kernel(address) || accesses.iter().any(|it| (it.ip, it.address) == (ip, address))
            {
                continue;
            }
            accesses.push(Access {
                time: sample.time(),
                ip,
                address,
                physical: 0,
                pid,
                tid,
                cpu: sample.cpu(),
                latency: sighting.is_stall.into(),
                source: Source::UNKNOWN,
                kind: AccessKind::LOAD
                    .with(AccessKind::STORE, operand.writes)
                    .with(AccessKind::ATOMIC, operand.atomic)
                    .with(AccessKind::STALLED, sighting.is_stall),
            });
        }
    }
}
