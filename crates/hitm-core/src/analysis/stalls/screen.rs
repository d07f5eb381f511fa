//! Decides which lines are contended.
//!
//! Waiting alone proves nothing: a private atomic is slow, and a tight loop of reads collects most
//! of its thread's samples. There must also be enough writes, and enough use by a second thread at
//! the same time, to explain the waiting.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::census::Census;
use super::timing::{Distances, Probes, Timing};
use crate::analysis::context::Context;
use crate::analysis::touch::{Spot, Touch};
use crate::buckets::Buckets;
use crate::digest::scramble;
use crate::line_filter::BUCKETS;
use crate::time_span::TimeSpan;
use crate::timeline::Location;
use crate::timer::Overlap;
use crate::workers::share_tasks;
use crate::{AccessKind, Nanos, Place, Result, Source, Tid};

/// The fewest samples that must wait for a line, and that must show a write and a second thread.
pub(super) const LEAST_STALLS: u64 = 20;
const LEAST_CONFLICTS: u64 = 5;
/// An access is in sight for a few nanoseconds or more, and a transfer takes a hundred or so. One
/// sighting therefore explains no more than this many stalls.
const STALLS_PER_CONFLICT: u64 = 50;
/// The lines of one instruction must hold these thousandths of their threads' samples.
const LEAST_STALL_PERMILLE: u64 = 10;
const LEAST_CONFLICT_PERMILLE: u64 = 2;
/// How many of a thread's mean gaps between samples are cut from each end of its period.
const TRIMMED_GAPS: u64 = 3;

/// One thread's accesses by one instruction at one offset.
#[derive(Clone, Copy, Default)]
struct Use {
    count: u64,
    stalls: u64,
    writes: u64,
    /// Those that stand for their sample.
    samples: u64,
    span: TimeSpan,
}

#[derive(Default)]
struct Line {
    /// By thread, offset and instruction.
    uses: HashMap<(Tid, u64, u64), Use>,
    /// The instructions that wait to read it.
    readers: HashMap<u64, Spot>,
    probes: Probes,
}

/// A line that has passed the tests of its own counts.
pub(super) struct Contended {
    stalls: u64,
    writes: u64,
    conflicts: u64,
    /// The instruction that waits the most.
    victim: u64,
    /// The threads and offsets that are used often enough to matter.
    regulars: HashSet<(Tid, u64)>,
    /// Each thread's period on the line, less its ends.
    periods: HashMap<Tid, (Nanos, Nanos)>,
    /// The reads that the C library's locks make of their own fields.
    lock_reads: HashSet<u64>,
    timing: Timing,
}

impl Line {
    #[inline]
    fn add(&mut self, touch: &Touch, context: Context) {
        let used = self.uses.entry((touch.tid, touch.offset(context), touch.ip)).or_default();
        used.count += 1;
        used.stalls += u64::from(touch.kind.is(AccessKind::STALLED));
        used.samples += u64::from(!touch.kind.is(AccessKind::REPEATED));
        used.span.add(touch.time);
        if touch.kind.writes() {
            used.writes += 1;
            self.probes.offer(touch.time, touch.tid);
        } else if touch.kind.is(AccessKind::STALLED) {
            let code = touch.code();
            self.readers.entry(code.address).and_modify(|it| *it = code.min(*it)).or_insert(code);
        }
    }

    fn sum_by<K: std::hash::Hash + Eq>(
        &self,
        key: fn((Tid, u64, u64)) -> K,
        amount: fn(&Use) -> u64,
    ) -> HashMap<K, u64> {
        let mut sums = HashMap::default();
        self.uses.iter().for_each(|(&at, used)| *sums.entry(key(at)).or_default() += amount(used));
        sums
    }

    /// How many sightings there are of what makes the line move.
    fn conflicts(&self, writes: u64) -> Option<u64> {
        let by_thread = self.sum_by(|(tid, ..)| tid, |used| used.samples);
        let busiest = *by_thread.values().max()?;
        let of_others = by_thread.values().sum::<u64>() - busiest;
        // One write can make every other user wait.
        let users = by_thread.values().filter(|&count| count * STALLS_PER_CONFLICT >= busiest);
        let conflicts = of_others.min(writes * (users.count().max(2) as u64 - 1));
        (writes.min(of_others) >= LEAST_CONFLICTS).then_some(conflicts)
    }

    /// A thread that looks in now and then must not turn false sharing into true.
    fn regulars(&self) -> HashSet<(Tid, u64)> {
        let place = |(tid, offset, _)| (tid, offset);
        let most_stalls = self.sum_by(place, |used| used.stalls).into_values().max().unwrap_or(0);
        let (counts, mut most) = (self.sum_by(place, |used| used.count), HashMap::new());
        for (&(_, offset), &count) in &counts {
            let most: &mut u64 = most.entry(offset).or_insert(most_stalls);
            *most = count.max(*most);
        }
        let is_regular = |offset, count| count * STALLS_PER_CONFLICT >= most[&offset];
        counts.into_iter().filter(|&(at, count)| is_regular(at.1, count)).map(|it| it.0).collect()
    }

    /// Periods are widened when lines are judged. Left whole, that of a thread would overlap that
    /// of its successor, and the bytes that it handed on would look shared.
    fn periods(&self) -> HashMap<Tid, (Nanos, Nanos)> {
        let mut threads = HashMap::<Tid, (TimeSpan, u64)>::new();
        for (&(tid, ..), used) in &self.uses {
            let (span, samples) = threads.entry(tid).or_default();
            (*span, *samples) = (span.union(used.span), *samples + used.samples);
        }
        let trimmed = |(tid, (span, samples)): (Tid, (TimeSpan, u64))| {
            let (Nanos(first), Nanos(last)) = span.ends()?;
            let end = (last - first) / samples.max(4 * TRIMMED_GAPS) * TRIMMED_GAPS;
            Some((tid, (Nanos(first + end), Nanos(last - end))))
        };
        threads.into_iter().filter_map(trimmed).collect()
    }

    /// A mutex reads its kind before its lock word. That read takes the miss, and cannot be moved.
    fn lock_reads(&self, context: Context) -> HashSet<u64> {
        let is_lock = |code: &Spot| {
            let symbol = code.module_address(context).and_then(|at| context.symbols.symbol(at));
            symbol.is_some_and(|symbol| symbol.name.trim_start_matches('_').starts_with("pthread_"))
        };
        self.readers.iter().filter(|(_, code)| is_lock(code)).map(|(&ip, _)| ip).collect()
    }

    fn into_contended(self, context: Context, period: u64, overlap: &Overlap) -> Option<Contended> {
        let total = |amount: fn(&Use) -> u64| self.uses.values().map(amount).sum::<u64>();
        let stalls = Some(total(|used| used.stalls)).filter(|&stalls| stalls >= LEAST_STALLS)?;
        let writes = total(|used| used.writes);
        let conflicts = self.conflicts(writes).filter(|it| it * STALLS_PER_CONFLICT >= stalls)?;
        let by_instruction = self.sum_by(|(.., ip)| ip, |used| used.stalls).into_iter();
        let victim = by_instruction.max_by_key(|&(ip, stalls)| (stalls, Reverse(ip)))?.0;
        let (regulars, periods) = (self.regulars(), self.periods());
        let (lock_reads, timing) =
            (self.lock_reads(context), self.probes.into_timing(period, overlap));
        Some(Contended { stalls, writes, conflicts, victim, regulars, periods, lock_reads, timing })
    }
}

impl Contended {
    /// The touch as the verdict is to count it, if at all.
    ///
    /// A read often takes the miss for a write to other bytes just after it. So beside every two
    /// stalls, one write is counted as a transfer.
    #[inline]
    pub fn weigh(&self, touch: &Touch, context: Context) -> Option<Touch> {
        let is_drawn = || (scramble(touch.time.0 ^ touch.ip) >> 8) % self.writes < self.stalls / 2;
        let is_stall =
            touch.kind.is(AccessKind::STALLED) && !self.lock_reads.contains(&{ touch.ip });
        let counts = is_stall || touch.kind.writes() && is_drawn();
        let source = if counts { Source::transfer(Place::PeerCore) } else { Source::UNKNOWN };
        let &(first, last) = self.periods.get(&{ touch.tid })?;
        let weighed = Touch { source, time: Nanos::clamp(touch.time, first, last), ..*touch };
        self.regulars.contains(&(touch.tid, touch.offset(context))).then_some(weighed)
    }
}

pub(super) fn screen(
    context: Context,
    candidates: &Buckets<Touch>,
    census: &Census,
    overlap: &Overlap,
) -> Result<HashMap<Location, Contended>> {
    let workers = share_tasks(BUCKETS, Vec::new, |found, bucket| {
        let mut lines = HashMap::<Location, Line>::default();
        candidates.read(bucket, |block| {
            block.iter().for_each(|it| lines.entry(it.line(context)).or_default().add(it, context));
        })?;
        let passed = |(at, line): (_, Line)| {
            Some((at, line.into_contended(context, census.period, overlap)?))
        };
        let mut lines = HashMap::<_, _>::from_iter(lines.into_iter().filter_map(passed));
        candidates.read(bucket, |block| {
            for touch in block.iter().filter(|touch| !touch.kind.is(AccessKind::REPEATED)) {
                if let Some(line) = lines.get_mut(&touch.line(context)) {
                    line.timing.add(touch.time, touch.tid);
                }
            }
        })?;
        found.extend(lines);
        Ok(())
    })?;
    // Lines are taken together, since one instruction can fight over many objects.
    let mut groups = HashMap::<u64, Vec<_>>::new();
    for line in workers.into_iter().flatten() {
        groups.entry(line.1.victim).or_default().push(line);
    }
    groups.values_mut().for_each(keep_simultaneous);
    Ok(groups.into_values().filter(|group| is_costly(group, census)).flatten().collect())
}

/// Lines with too few samples for a test of their own take one together.
fn keep_simultaneous(group: &mut Vec<(Location, Contended)>) {
    let distances = group.iter().map(|(_, line)| line.timing.distances);
    let thin = distances.filter(|distances| distances.are_simultaneous().is_none());
    let pooled = thin.fold(Distances::default(), Distances::plus).are_simultaneous();
    group.retain(|(_, line)| line.timing.distances.are_simultaneous().or(pooled) == Some(true));
}

fn is_costly(group: &[(Location, Contended)], census: &Census) -> bool {
    let lines = || group.iter().map(|(_, line)| line);
    let threads = HashSet::<_>::from_iter(lines().flat_map(|line| &line.regulars).map(|it| it.0));
    let samples: u64 = threads.iter().filter_map(|tid| census.by_thread.get(tid)).sum();
    let reaches = |amount: fn(&Contended) -> u64, permille| {
        lines().map(amount).sum::<u64>() * 1000 >= samples * permille
    };
    reaches(|line| line.stalls, LEAST_STALL_PERMILLE)
        && reaches(|line| line.conflicts, LEAST_CONFLICT_PERMILLE)
}
