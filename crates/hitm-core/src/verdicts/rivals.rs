//! How likely a miss on each datum of a line is to be true sharing.
//!
//! The access that took the line away is hardly ever sampled. So misses are held against their
//! *rivals*: the samples of other threads, near in time, that could have. A read's rivals are
//! writes. A write's are also the reads that missed.

use std::ops::Range;

use super::history::{Event, History, Wait, overlap};
use super::moves::{Moves, Role};
use super::near::{Crowd, Near, part};

/// The most rivals to take on each side of an event, and the most events to search for them.
const RIVALS: usize = 12;
const SEARCHED: usize = 96;
/// A miss is long, so a timer catches it more often than it sees the write that caused it.
const WAITS_PER_MISS: f32 = 2.0;
/// A thread keeps to its data if an instruction returns to one so many times for each change.
const STEADY_RUNS: f32 = 9.0;
/// Rare writes are many, so the only sampled write of a datum mostly stands for this part of a period.
const LONE_WRITE: f32 = 0.4;
/// Moves are sought among so many events for each that is held against its rivals.
const MOVE_EFFORT: usize = 16;
/// With so many events each, two threads that use a line at once are not seen one after the other.
const AMPLE_STAY: u32 = 8;

/// One thread's events on the line.
#[derive(Clone, Copy, Default)]
struct Stay {
    first: u64,
    last: u64,
    events: u32,
}

impl Stay {
    /// Whether one had left the line before the other came, and so only handed it on.
    fn is_apart_from(self, other: Self) -> bool {
        (self.events.min(other.events) >= AMPLE_STAY)
            & ((self.last < other.first) | (other.last < self.first))
    }
}

/// No thread, one, or several.
#[derive(Clone, Copy, PartialEq)]
enum Users {
    Nobody,
    One(u16),
    Several,
}

impl Users {
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nobody, users) | (users, Self::Nobody) => users,
            _ if self == other => self,
            _ => Self::Several,
        }
    }

    /// Whether one of these is not one of the others.
    fn meet(self, others: Self) -> bool {
        self != Self::Nobody && others != Self::Nobody && self.and(others) == Self::Several
    }
}

/// The reads of one datum, or its writes.
pub(crate) struct Usage {
    pub bytes: Range<u16>,
    writes: bool,
    users: Users,
    /// How many of its events are to be passed over before the next is weighed.
    to_skip: usize,
    events: usize,
    /// The samples of its busiest instruction. Several that use one datum are one visit to it.
    visits: u32,
    pub visits_per_event: f32,
    /// What one of its events counts for as a rival, if it did not miss and if it did.
    rivalry: [f32; 2],
    /// The threads that write the datum.
    writers: Users,
    /// Whether any other thread could have taken the line from these accesses.
    pub has_rivals: bool,
    /// The chance that a miss here is true sharing, unless it is an own read.
    pub true_chance: f32,
    /// Whether that depends on which rivals are near.
    is_open: bool,
    /// The first usage that writes its bytes, if they are open to doubt.
    datum: Option<u16>,
    is_atomic: bool,
    role: Role,
    near: Near,
}

impl Usage {
    /// The datum may then belong to a task that moves.
    pub fn has_several_writers(&self) -> bool {
        self.writers == Users::Several
    }

    /// Whether one of its events reads what only that thread writes, which is never stale.
    fn is_own_read(&self, event: &Event) -> bool {
        !self.writes & (self.writers == Users::One(event.thread))
    }

    /// The chance that a hit reads the datum for the first time since another thread wrote it.
    pub fn fresh_chance(&self) -> f32 {
        let written =
            if self.is_open { part(self.near.writes[1], self.near.own_reads) } else { 1.0 };
        self.true_chance.min(written)
    }

    pub fn true_chance_of(&self, event: &Event) -> f32 {
        self.true_chance * f32::from(!self.is_own_read(event))
    }
}

/// Its tables are reused from line to line.
#[derive(Default)]
pub(crate) struct Rivalry {
    pub usages: Vec<Usage>,
    /// By site.
    pub usage_numbers: Vec<u16>,
    /// The thread and usage of each write, in order.
    pub writes: Vec<(u16, u16)>,
    /// The usage, thread and samples of each site that one thread runs.
    lone_sites: Vec<(u16, u16, u32)>,
    /// By thread.
    stays: Vec<Stay>,
    moves: Moves,
}

impl Rivalry {
    #[inline(always)]
    pub fn usage_number(&self, event: &Event) -> usize {
        self.usage_numbers[usize::from(event.site)].into()
    }

    #[inline(always)]
    pub fn usage(&self, event: &Event) -> &Usage {
        &self.usages[self.usage_number(event)]
    }

    /// Whether an event's thread writes to the line.
    pub fn is_by_writer(&self, event: &Event) -> bool {
        self.writes.binary_search_by_key(&event.thread, |it| it.0).is_ok()
    }

    /// Holds about `effort` events against their rivals.
    pub fn weigh(&mut self, history: &History, effort: usize) {
        self.find_usages(history);
        self.settle_plain_usages();
        let open = self.usages.iter().filter(|usage| usage.is_open);
        let stride = open.map(|usage| usage.events).sum::<usize>().div_ceil(effort);
        if stride == 0 {
            return;
        }
        self.find_stays(history);
        for (position, event) in history.events.iter().enumerate() {
            let number = self.usage_numbers[usize::from(event.site)];
            let usage = &mut self.usages[usize::from(number)];
            if !usage.is_open || usage.is_own_read(event) {
                continue;
            }
            let to_skip = &mut usage.to_skip;
            if let Some(fewer) = to_skip.checked_sub(1) {
                *to_skip = fewer;
            } else {
                *to_skip = stride - 1;
                self.meet_rivals(history, position);
            }
        }
        self.find_moves(history, effort * MOVE_EFFORT);
        let crowd = self.crowd(history);
        for usage in self.usages.iter_mut().filter(|usage| usage.is_open) {
            // The reads of a datum's only writer are not held against anything.
            usage.has_rivals = usage.near.has_rivals() || matches!(usage.writers, Users::One(_));
            let at_once = usage.datum.map_or(1.0, |datum| self.moves.at_once(datum));
            usage.true_chance = at_once * usage.near.true_chance(crowd);
        }
    }

    fn find_stays(&mut self, history: &History) {
        self.stays.clear();
        self.stays.resize(history.thread_count(), Stay::default());
        for event in &history.events {
            let stay = &mut self.stays[usize::from(event.thread)];
            let first = if stay.events == 0 { event.time } else { stay.first };
            *stay = Stay { first, last: event.time, events: stay.events + 1 };
        }
    }

    fn crowd(&self, history: &History) -> Crowd {
        let others = (history.thread_count() as f32 - 1.0).max(1.0);
        let runs = |side: usize| self.usages.iter().map(|it| it.near.own_runs[side]).sum::<f32>();
        Crowd {
            others,
            most_writes: self.write_streams().max(others),
            is_steady: runs(1) > STEADY_RUNS * runs(0),
            samples_per_miss: if history.is_of_timer { WAITS_PER_MISS } else { 1.0 },
        }
    }

    fn find_moves(&mut self, history: &History, most_events: usize) {
        for number in 0..self.usages.len() {
            let own = &self.usages[number];
            let writes_it = |it: &Usage| it.writes && overlap(&it.bytes, &own.bytes);
            let datum = own.is_open.then(|| self.usages.iter().position(writes_it)).flatten();
            let is_atomic =
                self.usages.iter().any(|it| it.is_atomic && overlap(&it.bytes, &own.bytes));
            let own = &mut self.usages[number];
            own.datum = datum.map(|datum| datum as u16);
            own.role = match own.writers {
                _ if is_atomic => Role::Atomic,
                Users::Nobody => Role::Constant,
                _ => Role::Plain,
            };
        }
        let Self { usages, usage_numbers, moves, .. } = self;
        let margin = history.events.len().saturating_sub(most_events) / 2;
        let events = &history.events[margin..history.events.len() - margin];
        let usage = |event: &Event| &usages[usize::from(usage_numbers[usize::from(event.site)])];
        let threads = history.thread_count();
        moves.find(events, threads, usages.len(), |it| usage(it).datum, |it| usage(it).role);
    }

    fn find_usages(&mut self, history: &History) {
        self.usages.clear();
        self.usage_numbers.clear();
        for site in &history.sites {
            let is_alike = |it: &Usage| it.writes == site.writes && it.bytes == site.bytes;
            let number = self.usages.iter().position(is_alike).unwrap_or(self.usages.len());
            self.usage_numbers.push(number as u16);
            if number == self.usages.len() {
                self.usages.push(Usage {
                    bytes: site.bytes.clone(),
                    writes: site.writes,
                    users: Users::Nobody,
                    to_skip: 0,
                    events: 0,
                    visits: 0,
                    visits_per_event: 0.0,
                    rivalry: [0.0; 2],
                    writers: Users::Nobody,
                    has_rivals: false,
                    true_chance: 0.0,
                    is_open: false,
                    datum: None,
                    is_atomic: false,
                    role: Role::Constant,
                    near: Near::default(),
                });
            }
            let usage = &mut self.usages[number];
            usage.visits = usage.visits.max(site.samples);
            usage.is_atomic |= site.is_atomic | site.is_lock;
        }
        self.writes.clear();
        for event in &history.events {
            let number = self.usage_numbers[usize::from(event.site)];
            let usage = &mut self.usages[usize::from(number)];
            usage.events += 1;
            usage.users = usage.users.and(Users::One(event.thread));
            self.writes.extend(event.writes.then_some((event.thread, number)));
        }
        self.writes.sort_unstable();
        if history.sites.len() > self.usages.len() {
            self.add_up_visits(history);
        }
        for usage in &mut self.usages {
            usage.visits_per_event = usage.visits as f32 / usage.events as f32;
            let trust = if usage.writes && usage.events == 1 { LONE_WRITE } else { 1.0 };
            usage.rivalry = [trust * usage.visits_per_event, trust];
        }
    }

    /// Threads that run different code each have a busiest instruction of their own.
    fn add_up_visits(&mut self, history: &History) {
        let sites = history.sites.iter().zip(&self.usage_numbers);
        self.lone_sites.clear();
        self.lone_sites.extend(
            sites.filter_map(|(site, &usage)| Some((usage, site.only_thread()?, site.samples))),
        );
        self.lone_sites.sort_unstable();
        for sites in self.lone_sites.chunk_by(|a, b| a.0 == b.0) {
            let busiest = sites.chunk_by(|a, b| a.1 == b.1).map(|own| own[own.len() - 1].2);
            let visits = &mut self.usages[usize::from(sites[0].0)].visits;
            *visits = busiest.sum::<u32>().max(*visits);
        }
    }

    /// Most data have only rivals on the same bytes, or none there, and need no look at times.
    fn settle_plain_usages(&mut self) {
        for number in 0..self.usages.len() {
            let own = &self.usages[number];
            let (mut writers, mut has_rivals) = (Users::Nobody, [false; 2]);
            for other in self.usages.iter().filter(|other| own.writes | other.writes) {
                let is_same = overlap(&own.bytes, &other.bytes);
                writers =
                    writers.and(if is_same & other.writes { other.users } else { Users::Nobody });
                has_rivals[usize::from(is_same)] |= own.users.meet(other.users);
            }
            let ([elsewhere, here], own) = (has_rivals, &mut self.usages[number]);
            own.writers = writers;
            (own.has_rivals, own.is_open) = (elsewhere | here, elsewhere & here);
            own.true_chance = f32::from(here);
        }
    }

    fn meet_rivals(&mut self, history: &History, position: usize) {
        let (events, event) = (&history.events, &history.events[position]);
        self.search(history, event, events[..position].iter().rev());
        self.search(history, event, events[position + 1..].iter());
    }

    fn search<'e>(
        &mut self,
        history: &History,
        event: &Event,
        others: impl Iterator<Item = &'e Event>,
    ) {
        let instruction = |event: &Event| history.sites[usize::from(event.site)].code.address;
        let (own, mut left) = (self.usage(event), RIVALS);
        let stay = |event: &Event| self.stays[usize::from(event.thread)];
        // Other threads' writes, their reads that missed and their hits, which come in no order.
        let (mut near, mut sums) = (own.near, [[0.0; 2]; 3]);
        for other in others.take(SEARCHED).filter(|it| !stay(it).is_apart_from(stay(event))) {
            let usage = self.usage(other);
            let is_same = overlap(&own.bytes, &usage.bytes);
            let visits = other.weight * usage.rivalry[usize::from(other.missed())];
            if other.thread == event.thread {
                let is_same_code = instruction(other) == instruction(event);
                near.own_misses += other.weight * f32::from(other.missed());
                near.own_reads += visits * f32::from(is_same & !other.writes);
                near.own_writes += visits * f32::from(is_same & (other.wait == Wait::Hidden));
                near.own_runs[usize::from(is_same)] += other.weight * f32::from(is_same_code);
                near.own_stores +=
                    other.weight * f32::from(is_same_code & (other.wait == Wait::Hidden));
                continue;
            }
            let kind = usize::from(!other.writes) << usize::from(!other.missed());
            sums[kind][usize::from(is_same)] += visits;
            left -= usize::from(other.writes | event.writes & other.missed());
            if left == 0 {
                break;
            }
        }
        let ([writes, reads, hits], is_write) = (sums, f32::from(event.writes));
        near.writes = [0, 1].map(|side| near.writes[side] + writes[side]);
        near.reads = [0, 1].map(|side| near.reads[side] + reads[side] * is_write);
        near.hits += hits[1] * is_write;
        let number = self.usage_number(event);
        self.usages[number].near = near;
    }

    /// How many pairs of a thread and a datum there would be, if all wrote equally often. A few
    /// stray writes hardly change that.
    fn write_streams(&self) -> f32 {
        let pairs = |count: usize| (count * count.saturating_sub(1)) as f32;
        let alike: f32 = self.writes.chunk_by(|a, b| a == b).map(|run| pairs(run.len())).sum();
        pairs(self.writes.len()) / alike.max(1.0)
    }
}
