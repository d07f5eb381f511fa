//! Who makes whom miss on a line, which is what prices a layout that does not exist yet.
//!
//! It is kept for a draw of the lines, each as likely as it is costly.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use hitm_recording::timeline::Location;
use hitm_support::tables::digest::scramble;
use hitm_support::tables::top::Top;
use hitm_symbols::module::ModuleAddress;

use super::history::{Event, History, Wait, overlap};
use super::locks::Extent;
use super::near::part;
use crate::evidence::kept_access::ProcessAddress;

/// A line with this share of all time is always drawn. So a finding that is worth fixing has ten.
pub(super) const SURE_SHARE: f64 = 1.0 / 2048.0;
/// Estimated costs are no part of all time, so shares alone do not bound the draw.
const MOST_LINES: usize = 2048;
/// So many of a datum's misses are held against so many rivals on each side, among so many events.
const MISSES: usize = 24;
const RIVALS: usize = 4;
const SEARCHED: usize = 48;
/// So many of a datum's instructions get the chance to name it.
const SITES: usize = 4;
const AMPLE_READS: u32 = 16;
const MOST_THREADS: usize = 8;
/// A datum is a thread's own if the thread makes this share of its writes.
const OWN: f32 = 0.9;

/// Some bytes that instructions use as one, or a whole lock.
#[derive(Clone, Default)]
pub(crate) struct Datum {
    pub bytes: Range<u16>,
    /// All of the lock that it is, which may reach beyond the line.
    pub lock: Option<Extent>,
    /// Its busiest instructions, where they are exact, and what they access.
    pub sites: Vec<(Option<ModuleAddress>, ProcessAddress)>,
    /// When it was last used.
    pub last: u64,
    /// Its share of the line's writes.
    pub writes: f32,
    /// How often its busiest threads use it.
    pub rates: Vec<Rate>,
    /// How many samples wrote it.
    pub write_samples: u32,
    /// The thread that makes nearly all of its writes.
    pub owner: Option<u64>,
    /// The one thread that uses it, if ample samples show no other, and no write.
    pub only_reader: Option<u64>,
    /// Whether they are plain stores, by threads that hardly read it.
    pub is_only_set: bool,
    pub is_atomic: bool,
    /// Whether its instructions were decoded, so that its bytes are more than a guess.
    pub has_size: bool,
    /// Whether it is an atomic that reaches into the next line.
    pub is_split_atomic: bool,
    /// The share of the line's cost that it pays as true sharing.
    pub true_cost: f32,
}

/// How many accesses one thread's samples of a datum stand for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rate {
    pub thread: u64,
    pub uses: f32,
    pub writes: f32,
}

/// How often something happens between two of a line's data.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub data: [usize; 2],
    pub share: f32,
}

#[derive(Clone, Default)]
pub(crate) struct LineConflicts {
    /// The share of all time that it stands for.
    pub weight: f64,
    /// The bucket of its accesses.
    pub bucket: usize,
    pub data: Vec<Datum>,
    /// The first misses because of the second, at this share of the line's cost.
    pub conflicts: Vec<Pair>,
    /// A thread writes the first and next the second, in this share of its writes.
    pub successions: Vec<Pair>,
}

/// The lines that have been drawn.
pub(crate) struct DrawnLines(Top<(u64, Location), LineConflicts>);

impl Default for DrawnLines {
    fn default() -> Self {
        Self(Top::new(MOST_LINES))
    }
}

impl DrawnLines {
    /// `share` is the line's share of all time. Its history must have been split.
    #[inline]
    pub fn offer(
        &mut self,
        (bucket, line): (usize, Location),
        history: &History,
        share: f64,
        line_size: u64,
    ) {
        let luck = (scramble(line.offset) >> 11).max(1) as f64 / (1_u64 << 53) as f64;
        if share > luck * SURE_SHARE {
            let describe = || LineConflicts {
                bucket,
                weight: share.max(SURE_SHARE),
                ..LineConflicts::of(history, line_size)
            };
            self.0.offer(((share / luck).to_bits(), line), describe);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.0.absorb(other.0);
    }

    pub fn into_lines(self) -> BTreeMap<Location, LineConflicts> {
        self.0.into_sorted().into_iter().map(|((_, line), conflicts)| (line, conflicts)).collect()
    }
}

impl LineConflicts {
    #[inline(never)]
    fn of(history: &History, line_size: u64) -> Self {
        let mut order = Vec::from_iter(0..history.sites.len());
        order.sort_by_key(|&site| Reverse(history.sites[site].samples));
        let all_paid: f32 = history.sites.iter().flat_map(|site| site.paid).sum();
        let (mut data, mut numbers) = (Vec::<Datum>::new(), vec![0; order.len()]);
        let mut false_costs = Vec::new();
        for position in order {
            let site = &history.sites[position];
            let number = data.iter().position(|it| it.bytes == site.bytes).unwrap_or(data.len());
            if number == data.len() {
                let lock = history.lock_at(&site.bytes);
                data.push(Datum { bytes: site.bytes.clone(), lock, ..Datum::default() });
                false_costs.push(0.0);
            }
            let datum = &mut data[number];
            if datum.sites.len() < SITES {
                datum.sites.push((site.exact, site.data));
            }
            datum.is_atomic |= site.is_atomic;
            datum.has_size |= site.size.is_some();
            datum.is_split_atomic |= site.is_split_atomic(line_size);
            datum.true_cost += part(site.paid[1], all_paid);
            false_costs[number] += part(site.paid[0], all_paid);
            numbers[position] = number;
        }
        let events = Events { history, numbers: &numbers };
        events.count_uses(&mut data);
        let (conflicts, successions) =
            (events.conflicts(&false_costs), events.successions(data.len()));
        Self { data, conflicts, successions, ..Self::default() }
    }
}

/// A line's events, by datum.
struct Events<'a> {
    history: &'a History,
    /// Each site's datum.
    numbers: &'a [usize],
}

impl Events<'_> {
    fn datum(&self, event: &Event) -> usize {
        self.numbers[usize::from(event.site)]
    }

    fn count_uses(&self, data: &mut [Datum]) {
        // With each rate go the plain stores among its writes.
        let threads = self.history.thread_count();
        let mut rates = vec![(Rate::default(), 0.0); data.len() * threads];
        let mut samples = vec![0; data.len()];
        for event in &self.history.events {
            let (datum, site) = (self.datum(event), &self.history.sites[usize::from(event.site)]);
            let (rate, stores) = &mut rates[datum * threads + usize::from(event.thread)];
            rate.uses += event.weight;
            rate.writes += event.weight * f32::from(event.writes);
            *stores += event.weight * f32::from(event.writes && !site.reads && !site.is_atomic);
            samples[datum] += 1;
            data[datum].last = event.time;
            data[datum].write_samples += u32::from(event.writes);
        }
        let all_writes: f32 = rates.iter().map(|(rate, _)| rate.writes).sum();
        for (number, datum) in data.iter_mut().enumerate() {
            let own = &rates[number * threads..][..threads];
            let users = (0..).zip(own).filter(|(_, (rate, _))| rate.uses > 0.0);
            let rate =
                |(at, &(rate, _)): (u16, &(_, _))| Rate { thread: self.history.tid(at), ..rate };
            datum.rates = users.map(rate).collect();
            let writers = || datum.rates.iter().filter(|rate| rate.writes > 0.0);
            let writes: f32 = writers().map(|rate| rate.writes).sum();
            let stores: f32 = own.iter().map(|(_, stores)| stores).sum();
            datum.writes = part(writes, all_writes);
            datum.owner = writers().find(|it| it.writes >= OWN * writes).map(|it| it.thread);
            datum.is_only_set =
                datum.has_size && stores > 0.8 * writers().map(|it| it.uses).sum::<f32>();
            if let ([only], 0, AMPLE_READS..) =
                (&datum.rates[..], datum.write_samples, samples[number])
            {
                datum.only_reader = Some(only.thread);
            }
            datum.rates.sort_by(|a, b| b.uses.total_cmp(&a.uses));
            datum.rates.truncate(MOST_THREADS);
            datum.rates.shrink_to_fit();
        }
    }

    /// Divides what each datum pays for false sharing among the rivals near its misses.
    fn conflicts(&self, false_costs: &[f32]) -> Vec<Pair> {
        let events = &self.history.events;
        let mut misses = vec![Vec::new(); false_costs.len()];
        for (position, event) in events.iter().enumerate() {
            if event.missed() || event.wait == Wait::Hidden {
                misses[self.datum(event)].push(position);
            }
        }
        let mut conflicts = Vec::new();
        for (payer, misses) in misses.iter().enumerate().filter(|it| false_costs[it.0] > 0.0) {
            let mut rivals = vec![0.0; false_costs.len()];
            for &position in misses.iter().step_by(misses.len().div_ceil(MISSES).max(1)) {
                let (event, (before, after)) = (&events[position], events.split_at(position));
                let is_rival = |other: &&Event| self.is_false_rival(event, other);
                let before = before.iter().rev().take(SEARCHED).filter(is_rival).take(RIVALS);
                for rival in before.chain(after.iter().take(SEARCHED).filter(is_rival).take(RIVALS))
                {
                    rivals[self.datum(rival)] += rival.weight;
                }
            }
            let scale = false_costs[payer] / rivals.iter().sum::<f32>();
            let pair = |(rival, weight)| Pair { data: [payer, rival], share: scale * weight };
            conflicts.extend(rivals.into_iter().enumerate().filter(|it| it.1 > 0.0).map(pair));
        }
        conflicts
    }

    fn is_false_rival(&self, event: &Event, other: &Event) -> bool {
        let bytes = |event: &Event| &self.history.sites[usize::from(event.site)].bytes;
        other.thread != event.thread
            && (other.writes || event.writes && other.missed())
            && !overlap(bytes(event), bytes(other))
    }

    fn successions(&self, data: usize) -> Vec<Pair> {
        let (mut last, mut counts) =
            (vec![None; self.history.thread_count()], vec![0.0; data * data]);
        for event in self.history.events.iter().filter(|event| event.writes) {
            let datum = self.datum(event);
            if let Some(before) = last[usize::from(event.thread)].replace(datum) {
                counts[before * data + datum] += 1.0;
            }
        }
        let all: f32 = counts.iter().sum();
        let seen = counts.into_iter().enumerate().filter(|it| it.1 > 0.0);
        seen.map(|(at, count)| Pair { data: [at / data, at % data], share: count / all }).collect()
    }
}
