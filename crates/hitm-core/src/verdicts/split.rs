//! Splits a line's cost into the part that would go away if its data were moved apart, and the part
//! that would stay.

use super::history::{History, Wait, overlap};
use super::near::part;
use super::rivals::Rivalry;

/// A thread that has taken the line with an atomic makes about so many plain writes for free.
const WRITES_PER_ATOMIC: f32 = 8.0;

/// How many samples are held against their rivals: so many in all, divided among the lines by their
/// cost, within these bounds.
const EFFORT_IN_ALL: f64 = 40_000.0;
const LEAST_EFFORT: usize = 8;
const MOST_EFFORT: usize = 384;

/// How one line's cost divides.
#[derive(Clone, Copy, Default)]
pub(crate) struct Split {
    pub true_share: f32,
    /// How many samples that rests on: mostly those that pay for it and have a rival.
    pub weighed: u32,
}

/// The hits of one usage on data that other threads may have written.
#[derive(Clone, Copy, Default)]
struct Hits {
    /// How many uses of the datum they stand for.
    uses: f32,
    last_time: u64,
    events: u16,
    /// Those of threads that write to the line.
    by_writers: u16,
}

/// Its tables are reused from line to line.
#[derive(Default)]
pub(crate) struct Splitter {
    rivalry: Rivalry,
    /// By usage.
    hits: Vec<Hits>,
    /// For each usage, the chance that a read which misses there is true sharing later.
    read_later: Vec<f32>,
}

impl Splitter {
    /// Also tells each site what it pays. A hidden write that follows another thread may have paid
    /// `write_price`. `share` is the line's share of all time.
    pub fn split(&mut self, history: &mut History, write_price: f32, share: f64) -> Split {
        let effort = (share * EFFORT_IN_ALL) as usize;
        self.rivalry.weigh(history, effort.clamp(LEAST_EFFORT, MOST_EFFORT));
        let [mut writes, mut hidden, mut atomic] = [0.0; 3];
        for event in &history.events {
            writes += event.weight * f32::from(event.writes);
            hidden += event.weight * f32::from(event.wait == Wait::Hidden);
            atomic += event.weight * f32::from(event.writes & event.missed());
        }
        // A timer's waits count no misses.
        let fresh_uses = self.true_later(history, if history.is_of_timer { 0.0 } else { atomic });
        let write_later = part(fresh_uses, writes * self.visits_per_write());
        let write_price = write_price * part(hidden, hidden + WRITES_PER_ATOMIC * atomic);
        let (mut sums, mut weighed, mut last_thread) = ([0.0; 2], 0, None);
        for event in &history.events {
            let follows_other =
                last_thread.replace(event.thread).is_some_and(|it| it != event.thread);
            let usage = self.rivalry.usage(event);
            let chance = usage.true_chance_of(event);
            let (cost, chance) = match event.wait {
                Wait::Hidden if follows_other => {
                    (event.weight * write_price, chance.max(write_later))
                }
                _ if !event.missed() => continue,
                _ if event.writes => (event.cost.max(1.0), chance),
                _ => (
                    event.cost.max(1.0),
                    chance + (1.0 - chance) * self.read_later[self.rivalry.usage_number(event)],
                ),
            };
            let site = &mut history.sites[usize::from(event.site)];
            for (kind, share) in [1.0 - chance, chance].into_iter().enumerate() {
                site.paid[kind] += cost * share;
                sums[kind] += cost * share * f32::from(usage.has_rivals);
            }
            weighed += u32::from(usage.has_rivals);
        }
        // Where nothing points to false sharing, each further sample without a sign of it counts.
        if weighed > 0 && sums[0] == 0.0 {
            weighed = weighed.max(history.events.len() as u32 / 2);
        }
        Split { true_share: part(sums[1], sums[0] + sums[1]), weighed }
    }

    /// A miss on one datum is true sharing too if the thread goes on to use another, freshly written
    /// one for free. This finds the chance of that for reads, and returns how often the threads
    /// that write use such data.
    fn true_later(&mut self, history: &History, missed_writes: f32) -> f32 {
        let Self { rivalry, hits, read_later } = self;
        read_later.clear();
        read_later.resize(rivalry.usages.len(), 0.0);
        if rivalry.usages.iter().all(|usage| usage.true_chance == 0.0) {
            return 0.0;
        }
        hits.clear();
        hits.resize(rivalry.usages.len(), Hits::default());
        let (mut false_reads, mut fresh_uses) = (0.0, 0.0);
        for event in &history.events {
            let usage = rivalry.usage(event);
            let chance = usage.true_chance_of(event);
            false_reads +=
                event.weight * (1.0 - chance) * f32::from(event.missed() & !event.writes);
            if chance == 0.0 {
                continue;
            }
            let is_by_writer = !usage.has_several_writers() && rivalry.is_by_writer(event);
            if event.wait == Wait::Hit {
                let hits = &mut hits[rivalry.usage_number(event)];
                hits.events += 1;
                hits.by_writers += u16::from(is_by_writer);
                // Several instructions that read one datum are one use of it. A timer sample shows
                // them all, and otherwise the busiest stands for them.
                let is_new = std::mem::replace(&mut hits.last_time, event.time) != event.time;
                let uses =
                    if history.is_of_timer { f32::from(is_new) } else { usage.visits_per_event };
                hits.uses += event.weight * uses;
            } else if is_by_writer {
                // That others read some of what it writes is weaker proof than reading theirs.
                fresh_uses += event.weight * chance * if event.writes { chance } else { 1.0 };
            }
        }
        for (usage, hits) in rivalry.usages.iter().zip(&*hits).filter(|it| it.1.events > 0) {
            // Each write that missed explains a hit just after it.
            let fresh = (hits.uses - missed_writes).max(0.0) * usage.fresh_chance();
            fresh_uses += fresh * f32::from(hits.by_writers) / f32::from(hits.events);
            // The data of tasks that move get a small chance from noise, which must not add up.
            let fresh = fresh * if usage.has_several_writers() { usage.true_chance } else { 1.0 };
            for (other, free) in rivalry.usages.iter().zip(&mut *read_later) {
                *free += fresh * f32::from(!overlap(&usage.bytes, &other.bytes));
            }
        }
        read_later.iter_mut().for_each(|free| *free = part(*free, false_reads));
        fresh_uses
    }

    /// A thread visits the line about as often as it writes its busiest datum.
    fn visits_per_write(&self) -> f32 {
        let writes = &self.rivalry.writes;
        let busiest = |own: &[(u16, u16)]| own.chunk_by(|a, b| a == b).map(<[_]>::len).max();
        let visits: usize = writes.chunk_by(|a, b| a.0 == b.0).filter_map(busiest).sum();
        visits as f32 / writes.len().max(1) as f32
    }
}
