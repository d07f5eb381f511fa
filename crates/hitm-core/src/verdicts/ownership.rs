//! Follows a line from thread to thread, to see whether they fight over it.
//!
//! A thread that comes back to a line which another has taken meanwhile is in a *conflict*. So is
//! one that writes a line which another has just had to fetch from a core. A line that is only
//! handed on has none, however many transfers that takes.

use hitm_recording::Cpu;

use super::history::{Event, History, Wait};
use crate::evidence::cost::{Cost, TRANSFER_CYCLES};
use crate::report::EvidenceKind;

/// One sampled conflict explains no more misses than this.
const MISSES_PER_CONFLICT: f32 = 16.0;
/// A sampled miss and a sampled write bear out no more conflicts than this.
const CONFLICTS_PER_SAMPLE: u32 = 3;
/// Where no transfer was reported, a line needs this many conflicts of its own.
pub(crate) const AMPLE_CONFLICTS: u32 = 8;
/// Writes alone count if at least one in so many takes the line back.
const WRITES_PER_CONFLICT: u32 = 16;
const QUICK_NANOS: u64 = 2000;
/// A core goes on while a store waits, so only this much of the wait is taken as lost.
const STORE_PART: f32 = 0.5;
/// With this many transfers on one CPU, a thread is not just pulling its line after it. One that
/// moves needs more for each stay.
pub(crate) const REPEATED_TRANSFERS: u32 = 4;
const TRANSFERS_PER_STAY: u32 = 16;
/// At this period, hardly any line that is handed on shows two of its transfers.
const SPARSE_PERIOD: f32 = 1000.0;

/// What one thread has done so far.
#[derive(Clone, Copy)]
struct Visits {
    /// One more than the position of its last event.
    after_last: usize,
    cpu: Cpu,
    moves: u32,
    transfers: u32,
}

/// Some events, and how many accesses they stand for.
#[derive(Clone, Copy, Default)]
struct Count {
    events: u32,
    accesses: f32,
}

impl Count {
    #[inline(always)]
    fn add(&mut self, event: &Event, counts: bool) {
        self.events += u32::from(counts);
        self.accesses += event.weight * f32::from(counts);
    }

    fn mean_weight(self) -> f32 {
        self.accesses / self.events.max(1) as f32
    }
}

/// What the order of a line's events shows.
#[derive(Default)]
pub(crate) struct Ownership {
    conflicts: u32,
    writes: Count,
    misses: Count,
    hits: Count,
    from_memory: u32,
    transfers: u32,
    is_on_one_cpu: bool,
    miss_cost: f32,
    hidden_writes: Count,
    /// Those that took the line back.
    retaking_writes: Count,
    /// Whether a thread that stays on its CPU keeps getting transfers.
    pub has_steady_victim: bool,
    visits: Vec<Visits>,
}

impl Ownership {
    pub fn follow(&mut self, history: &History) {
        *self = Self { visits: std::mem::take(&mut self.visits), ..Self::default() };
        self.visits.clear();
        let (mut after_write, mut after_transfer) = (0, 0);
        let (mut last_cpu, has_cpus) =
            (Cpu::UNKNOWN, history.events.iter().all(|it| it.cpu != Cpu::UNKNOWN));
        self.is_on_one_cpu = has_cpus && history.events.windows(2).all(|it| it[0].cpu == it[1].cpu);
        for (position, event) in history.events.iter().enumerate() {
            if usize::from(event.thread) >= self.visits.len() {
                let new = Visits { after_last: 0, cpu: Cpu::UNKNOWN, moves: 0, transfers: 0 };
                self.visits.resize(usize::from(event.thread) + 1, new);
            }
            let own = &mut self.visits[usize::from(event.thread)];
            let has_been = own.after_last > 0;
            // A write also has to take the line from those that only read it.
            let was_taken = if event.writes { position } else { after_write } > own.after_last;
            let takes_back =
                event.writes & (after_transfer > own.after_last) & (after_transfer >= after_write);
            let is_conflict = has_been & was_taken | takes_back;
            let is_hidden = event.wait == Wait::Hidden;
            after_transfer =
                if event.wait == Wait::Transfer { position + 1 } else { after_transfer };
            own.moves += u32::from(has_been & (own.cpu != event.cpu));
            own.transfers += u32::from(event.wait == Wait::Transfer);
            (own.after_last, own.cpu) = (position + 1, event.cpu);
            after_write = if event.writes { position + 1 } else { after_write };

            self.conflicts += u32::from(is_conflict);
            self.writes.add(event, event.writes);
            self.misses.add(event, event.missed());
            self.hits.add(event, event.wait == Wait::Hit);
            self.from_memory += u32::from(event.wait == Wait::Memory);
            self.transfers += u32::from(event.wait == Wait::Transfer);
            self.miss_cost += event.cost * f32::from(event.missed());
            self.hidden_writes.add(event, is_hidden);
            // Threads that share a CPU share its cache.
            let has_moved = std::mem::replace(&mut last_cpu, event.cpu) != event.cpu;
            self.retaking_writes.add(event, is_hidden & is_conflict & (has_moved | !has_cpus));
        }
        self.has_steady_victim = self.visits.iter().any(|own| match own.moves {
            0 => own.transfers >= REPEATED_TRANSFERS,
            moves => own.transfers > TRANSFERS_PER_STAY * (moves + 1),
        });
    }

    /// The conflicts that a miss and a write bear out, if those explain the misses.
    fn missed_conflicts(&self, history: &History) -> u32 {
        // Any line that changes hands at all may have one stray miss.
        let is_stray = self.misses.events == 1 && self.conflicts < AMPLE_CONFLICTS;
        let per_sample = if is_stray { 1 } else { CONFLICTS_PER_SAMPLE };
        let conflicts = self.conflicts.min(per_sample * self.misses.events.min(self.writes.events));
        // Writes and loads can be sampled at very different rates.
        let explained = self.conflicts as f32
            * self.writes.mean_weight()
            * history.write_surplus
            * MISSES_PER_CONFLICT;
        self.unseen_conflicts().max(if explained >= self.misses.accesses { conflicts } else { 0 })
    }

    /// Among many threads, few samples seldom show one coming back. But a second thread's transfer
    /// stands for far more of them than there are threads to hand the line on.
    fn unseen_conflicts(&self) -> u32 {
        let is_sparse = self.misses.mean_weight() >= SPARSE_PERIOD
            && self.visits.iter().all(|own| own.transfers < REPEATED_TRANSFERS);
        let takers = self.visits.iter().filter(|own| own.transfers > 0).count() as u32;
        let counts = is_sparse && self.writes.events > 0 && self.hits.events < AMPLE_CONFLICTS;
        CONFLICTS_PER_SAMPLE * takers.saturating_sub(1) * u32::from(counts)
    }

    /// The writes that take the line back, unless something shows that they only take turns.
    fn written_conflicts(&self, history: &History) -> u32 {
        let (conflicts, writes) = (self.retaking_writes.events, self.hidden_writes);
        let has_only_hits = self.hits.events >= AMPLE_CONFLICTS
            && 4.0 * self.hits.accesses > writes.accesses
            && self.misses.accesses * MISSES_PER_CONFLICT < self.hits.accesses;
        let counts = conflicts >= AMPLE_CONFLICTS
            && conflicts * WRITES_PER_CONFLICT >= writes.events
            && conflicts > 4 * self.from_memory
            && !has_only_hits
            && alternate_up_close(&history.events);
        if counts { conflicts } else { 0 }
    }

    /// What a hidden write is taken to lose when it takes the line back.
    fn write_price(&self) -> f32 {
        let is_measured = self.misses.events >= AMPLE_CONFLICTS;
        let miss = self.miss_cost / self.misses.accesses.max(1.0);
        STORE_PART * if is_measured { miss } else { TRANSFER_CYCLES as f32 }
    }

    /// The evidence of memory samples that the line is contended. `cost` is what its loads lost.
    pub fn evidence(&self, history: &History, cost: f32) -> Proof {
        let scaled = |conflicts: u32| (conflicts as f32 * history.scale) as u32;
        let write_price = self.write_price();
        let estimate = self.retaking_writes.accesses * write_price;
        let missed = self.missed_conflicts(history);
        let written =
            if estimate > 2.0 * cost || missed == 0 { self.written_conflicts(history) } else { 0 };
        if written > 0 {
            let estimate = (estimate - cost).max(0.0);
            return Proof {
                kind: EvidenceKind::Writes,
                conflicts: scaled(written),
                estimate,
                write_price,
            };
        }
        let (kind, counts) = match self.transfers {
            0 => (
                EvidenceKind::SlowAccesses,
                missed >= AMPLE_CONFLICTS && missed > 4 * self.from_memory && !self.is_on_one_cpu,
            ),
            _ => (EvidenceKind::Transfers, true),
        };
        Proof {
            kind,
            conflicts: if counts { scaled(missed) } else { 0 },
            estimate: 0.0,
            write_price,
        }
    }

    /// The same for a line that timer samples waited for.
    pub fn evidence_of_waits(&self, history: &History) -> Proof {
        let conflicts = self.conflicts.min(self.writes.events).min(self.misses.events);
        let conflicts = (conflicts as f32 * history.scale) as u32;
        // A read often takes the wait for a write just after it.
        let write_price = STORE_PART * self.miss_cost / self.retaking_writes.accesses.max(1.0);
        Proof { kind: EvidenceKind::Waits, conflicts, estimate: 0.0, write_price }
    }

    /// What its writes may lose, if they alternate and are too few to be sure.
    pub fn doubtful_writes(&self) -> Cost {
        let is_doubtful = (2..AMPLE_CONFLICTS).contains(&self.retaking_writes.events)
            && self.hits.events + self.from_memory == 0;
        Cost((self.retaking_writes.accesses * self.write_price()) as u64 * u64::from(is_doubtful))
    }

    /// Whether several threads use it, one writes, and too few loads show whether that is free.
    pub fn may_hide_misses(&self) -> bool {
        self.visits.len() > 1
            && self.writes.events > 0
            && !self.is_on_one_cpu
            && self.hits.events < AMPLE_CONFLICTS
            && self.from_memory == 0
    }

    pub fn has_conflict(&self) -> bool {
        self.conflicts > 0 && self.misses.events > 0
    }
}

/// What shows that a line is contended.
pub(crate) struct Proof {
    pub kind: EvidenceKind,
    pub conflicts: u32,
    /// The time that its writes are taken to lose, beyond what was measured.
    pub estimate: f32,
    /// What one of them is taken to lose if it takes the line back.
    pub write_price: f32,
}

/// Sparse samples of threads that take turns alternate too, but not those that lie closest together.
fn alternate_up_close(events: &[Event]) -> bool {
    let steps = events.windows(2).map(|it| (it[1].time - it[0].time, it[0].thread != it[1].thread));
    let mut steps = Vec::from_iter(steps);
    let changes = |steps: &[(u64, bool)]| steps.iter().filter(|step| step.1).count();
    // A change of hands takes time, so the very closest are never one. Turns this short are a fight.
    let quick = steps.iter().filter(|step| step.1 && step.0 <= QUICK_NANOS).count();
    if 4 * quick >= changes(&steps) {
        return true;
    }
    let (all, closest) = (changes(&steps), (steps.len() / 8).max(steps.len().min(8)));
    steps.select_nth_unstable_by_key(closest - 1, |&(gap, changes)| (gap, !changes));
    4 * changes(&steps[..closest]) * steps.len() >= all * closest
}
