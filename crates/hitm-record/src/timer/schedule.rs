//! When the timer runs.
//!
//! Telling rivals from threads that take turns needs samples close together, so the timer is never
//! slowed. It runs in bursts instead, at most one in each cycle. Thinning drops or shortens bursts
//! of the past just as those to come, so all samples of a file weigh the same.

use std::ops::Range;

use hitm_support::tables::digest::scramble;

/// A burst's length in periods. The analysis looks up to 64 to each side of a write.
const USUAL_PERIODS: u64 = 160;
const FEWEST_PERIODS: u64 = 40;
/// Turning one timer on and off takes about a tenth of this many nanoseconds, so a target with very
/// many gets longer bursts.
const NANOS_PER_TIMER: u64 = 25_000;
/// With fewer bursts than this, thinning shortens them rather than make them rarer.
const AMPLE_BURSTS: usize = 256;
/// Fewer could not stand for a run.
const FEWEST_BURSTS: usize = 4;

struct Burst {
    cycle: u64,
    times: Range<u64>,
}

pub struct Schedule {
    origin: u64,
    /// The lengths of a cycle and of a burst, in nanoseconds.
    cycle: u64,
    length: u64,
    shortest: u64,
    /// The share of the cycles that have a burst.
    share: f64,
    /// The first cycle that has not had its turn.
    next_cycle: u64,
    /// Those that the file is to hold, in order.
    bursts: Vec<Burst>,
}

/// Multiples of the golden ratio: the cycles below any bound are evenly spread.
fn rank(cycle: u64) -> f64 {
    hitm_support::tables::digest::spread(cycle) as f64 / 2_f64.powi(64)
}

impl Schedule {
    /// Runs so many timers for the share `duty` of the time from `origin` on.
    pub fn new(origin: u64, period: u64, timers: usize, duty: f64) -> Self {
        let length = (USUAL_PERIODS * period).max(NANOS_PER_TIMER * timers as u64);
        let shortest = FEWEST_PERIODS * period;
        let cycle = length.max((length as f64 / duty) as u64);
        Self { origin, cycle, length, shortest, share: 1.0, next_cycle: 0, bursts: Vec::new() }
    }

    /// The share of the time that is sampled.
    pub fn duty(&self) -> f64 {
        self.share * self.length as f64 / self.cycle as f64
    }

    /// The next cycle with a burst, and when that is to start. Its place in the cycle is random,
    /// so that it cannot keep step with the program.
    fn next(&self, now: u64) -> (u64, u64) {
        let first = self.next_cycle.max((now - self.origin) / self.cycle);
        let cycle = (first..).find(|&cycle| rank(cycle) < self.share).unwrap_or(first);
        let delay = if cycle == 0 { 0 } else { scramble(cycle) % (self.cycle - self.length + 1) };
        (cycle, self.origin + cycle * self.cycle + delay)
    }

    pub fn next_start(&self, now: u64) -> u64 {
        self.next(now).1
    }

    /// Starts the burst that was `due` at an earlier time. Returns when to end it.
    pub fn start(&mut self, due: u64, now: u64) -> u64 {
        let (cycle, planned) = self.next(due);
        self.next_cycle = cycle + 1;
        // Bursts that abut leave no gap, however late one is ended.
        let abut = self.length == self.cycle;
        let end = if abut { u64::MAX } else { now + self.length };
        self.bursts.push(Burst { cycle, times: now..end });
        if abut { planned + self.length } else { end }
    }

    /// Ends the burst that was started last, and returns its times.
    pub fn end(&mut self, now: u64) -> Range<u64> {
        let last = &mut self.bursts.last_mut().expect("a burst was started").times;
        last.end = last.end.min(now);
        last.clone()
    }

    /// Forgets the burst that started at a time, since the file has nothing of it.
    pub fn forget(&mut self, start: u64) {
        if let Some(at) = self.bursts.iter().rposition(|burst| burst.times.start == start) {
            self.bursts.remove(at);
        }
    }

    fn last_before(&self, time: u64) -> Option<&Range<u64>> {
        let started = self.bursts.partition_point(|burst| burst.times.start <= time);
        self.bursts[..started].last().map(|burst| &burst.times)
    }

    /// The burst that holds a time.
    pub fn burst_at(&self, time: u64) -> Option<&Range<u64>> {
        self.last_before(time).filter(|times| times.contains(&time))
    }

    /// Whether a time is within two cycles of a burst's start.
    pub fn follows_burst(&self, time: u64) -> bool {
        self.last_before(time).is_some_and(|times| time - times.start < 2 * self.cycle)
    }

    /// Keeps the share `factor` of the bursts. None may be under way.
    pub fn make_rarer(&mut self, factor: f64) {
        self.share *= factor;
        self.bursts.retain(|burst| rank(burst.cycle) < self.share);
    }

    /// Keeps about the share `factor` of the samples, unless too little would be left. No burst
    /// may be under way.
    pub fn thin(&mut self, factor: f64) -> bool {
        if self.bursts.len() < AMPLE_BURSTS && self.length > self.shortest {
            self.length = self.shortest.max((self.length as f64 * factor) as u64);
            for Burst { times, .. } in &mut self.bursts {
                times.end = times.end.min(times.start + self.length);
            }
            return true;
        }
        let left = self.bursts.iter().filter(|burst| rank(burst.cycle) < self.share * factor);
        let is_enough = left.count() >= FEWEST_BURSTS;
        if is_enough {
            self.make_rarer(factor);
        }
        is_enough
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: u64 = 100_000;
    const SECOND: u64 = 1_000_000_000;

    /// Runs for some seconds, always `late`, and thins whenever more than `room` is sampled.
    fn run(duty: f64, seconds: u64, late: u64, room: u64) -> Schedule {
        let (mut schedule, mut now) = (Schedule::new(0, PERIOD, 2, duty), 0);
        while now < seconds * SECOND {
            if schedule.next_start(now) > now {
                now = schedule.next_start(now) + late;
            }
            now = schedule.start(now, now) + late;
            schedule.end(now);
            while sampled(&schedule, 0..now) > room {
                assert!(schedule.thin(2.0 / 3.0));
            }
        }
        schedule
    }

    fn sampled(schedule: &Schedule, during: Range<u64>) -> u64 {
        let inside = schedule.bursts.iter().filter(|burst| during.contains(&burst.times.start));
        inside.map(|burst| burst.times.end - burst.times.start).sum()
    }

    #[test]
    fn the_duty_is_kept_although_the_recorder_wakes_late() {
        for duty in [0.1, 0.3, 1.0] {
            let share = sampled(&run(duty, 10, 500_000, u64::MAX), 0..10 * SECOND) as f64 / 1e10;
            assert!((share / duty - 1.0).abs() < 0.02, "{share} for {duty}");
        }
    }

    #[test]
    fn a_thinned_run_has_as_much_of_each_minute() {
        for duty in [0.3, 1.0] {
            let schedule = run(duty, 600, 100_000, SECOND);
            let expected = schedule.duty() * 60e9;
            assert!(expected > 0.06e9);
            for minute in 0..10 {
                let found = sampled(&schedule, minute * 60 * SECOND..(minute + 1) * 60 * SECOND);
                assert!((found as f64 / expected - 1.0).abs() < 0.15, "{minute}: {found}");
            }
        }
    }

    #[test]
    fn thinning_ends_while_some_bursts_are_left() {
        let mut schedule = run(0.3, 10, 0, u64::MAX);
        while schedule.thin(2.0 / 3.0) {}
        assert!((FEWEST_BURSTS..2 * FEWEST_BURSTS).contains(&schedule.bursts.len()));
        assert_eq!(schedule.burst_at(0), Some(&(0..FEWEST_PERIODS * PERIOD)));
        assert_eq!(schedule.burst_at(FEWEST_PERIODS * PERIOD), None);
    }
}
