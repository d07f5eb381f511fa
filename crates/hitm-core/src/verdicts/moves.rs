//! Tells data that threads use at once from data that a task takes from thread to thread.
//!
//! Over a whole run, both have several users. But no two threads have a task's data at the same
//! time. So among the samples that lie closest together, those of two threads are on different
//! data, and those on one datum are of one thread. Either can show that tasks move.
//!
//! No two threads have data that a lock guards at once, either. But then the second waits at the
//! lock, or reads what nobody writes. So only samples of data with one [`Role`] are paired.

use super::history::{Event, Wait};

/// Each sample is paired with those of other threads among so many after it.
const NEIGHBOURS: usize = 3;
/// A task stays for more than so many visits to the line. One request can make as many.
const VISITS_PER_REQUEST: u64 = 2;
/// A datum with so many samples is tried alone. A line's other data are tried together.
const AMPLE_SAMPLES: u16 = 64;
/// A trial takes the closest pairs, until chance would have given so many meetings.
const AMPLE_MEETINGS: f64 = 16.0;
/// Some close pairs lie across a task's move: this part of what chance would give.
const ACROSS_MOVES: f64 = 0.1;
/// How much likelier shared data are taken to be, before the samples are seen. A move that is
/// missed mostly leaves a line mixed, while one that is imagined gives the opposite verdict.
const ODDS_OF_SHARING: f64 = 8.0;
/// Odds of a move up to these are common by chance, and count for nothing.
const ODDS_BY_CHANCE: f64 = 4.0;
/// Fewer samples never get beyond those.
const FEWEST_SAMPLES: usize = 8;

/// How a datum is written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Constant,
    Plain,
    /// A lock, or anything else that atomics write.
    Atomic,
}

/// Two samples, which *meet* if they are of two threads and on one datum.
struct Pair {
    /// The datum whose trial it is in, or `None` for that of the rest.
    trial: Option<u16>,
    gap: u64,
    meets: bool,
    /// The chance that they would, if the samples came in any order.
    chance: f32,
}

/// Counts some of a line's samples.
#[derive(Default)]
struct Counts {
    by_thread: Vec<u16>,
    by_datum: Vec<u16>,
    by_both: Vec<u16>,
}

impl Counts {
    fn fill(
        &mut self,
        threads: usize,
        data: usize,
        uses: impl Iterator<Item = (u16, Option<u16>)>,
    ) {
        self.by_thread.clear();
        self.by_thread.resize(threads, 0);
        self.by_datum.clear();
        self.by_datum.resize(data, 0);
        self.by_both.clear();
        self.by_both.resize(threads * data, 0);
        for (thread, datum) in uses {
            self.by_thread[usize::from(thread)] += 1;
            if let Some(datum) = datum.map(usize::from) {
                self.by_datum[datum] += 1;
                self.by_both[usize::from(thread) * data + datum] += 1;
            }
        }
    }

    fn of(&self, thread: u16, datum: u16) -> f32 {
        self.by_both[usize::from(thread) * self.by_datum.len() + usize::from(datum)].into()
    }

    fn trial(&self, datum: u16) -> Option<u16> {
        Some(datum).filter(|_| self.by_datum[usize::from(datum)] >= AMPLE_SAMPLES)
    }
}

/// Its tables are reused from line to line.
#[derive(Default)]
pub(crate) struct Moves {
    all: Counts,
    /// The samples that are being paired.
    paired: Counts,
    of_one_role: Vec<Event>,
    /// By datum, the time and thread of the last visit.
    last_visits: Vec<Option<(u64, u16)>>,
    pairs: Vec<Pair>,
    /// What each trial found.
    results: Vec<(Option<u16>, Odds)>,
}

impl Moves {
    /// Tries the data that `datum_of` gives a number, which is less than `data`.
    pub fn find(
        &mut self,
        events: &[Event],
        threads: usize,
        data: usize,
        datum_of: impl Fn(&Event) -> Option<u16>,
        role_of: impl Fn(&Event) -> Role,
    ) {
        self.results.clear();
        if events.len() < FEWEST_SAMPLES {
            return;
        }
        let use_of = |event: &Event| (event.thread, datum_of(event));
        let turn = time_between_transfers(events);
        self.all.fill(threads, data, events.iter().map(use_of));
        for role in [Role::Plain, Role::Atomic] {
            self.of_one_role.clear();
            self.of_one_role.extend(events.iter().filter(|event| role_of(event) == role));
            self.paired.fill(threads, data, self.of_one_role.iter().map(use_of));
            // Within one turn, samples show only the order in which a visit uses the data.
            self.pair_threads(turn.unwrap_or(0), &datum_of);
        }
        self.try_pairs();
        // Without transfers, one long visit would pass for a task's stay.
        if let Some(turn) = turn {
            let shortest = turn.saturating_mul(VISITS_PER_REQUEST * threads as u64);
            // A visit has few writes and misses, but may have any number of hits.
            let visits = events.iter().filter(|event| event.wait != Wait::Hit);
            self.paired.fill(threads, data, visits.clone().map(use_of));
            self.pair_visits(visits.filter_map(|it| Some((it, datum_of(it)?))), shortest);
            self.try_pairs();
        }
    }

    /// Pairs samples of two threads, which meet if they are on one datum. Here and below, a pair
    /// within `shortest` counts only if it meets.
    fn pair_threads(&mut self, shortest: u64, datum_of: impl Fn(&Event) -> Option<u16>) {
        let events = &self.of_one_role;
        for (position, event) in events.iter().enumerate() {
            let Some(datum) = datum_of(event) else { continue };
            let later = events[position + 1..].iter().take(NEIGHBOURS);
            for other in later.filter(|other| other.thread != event.thread) {
                let of_other = f32::from(self.paired.by_thread[usize::from(other.thread)]);
                // However rare a thread's other accesses are, one of them proves little.
                let chance = (self.paired.of(other.thread, datum) / of_other).min(0.5);
                let (gap, meets) = (other.time - event.time, datum_of(other) == Some(datum));
                if chance > 0.0 && (meets || gap > shortest) {
                    self.pairs.push(Pair { trial: self.all.trial(datum), gap, meets, chance });
                }
            }
        }
    }

    /// Pairs successive visits to one datum, which meet if they are of two threads.
    fn pair_visits<'e>(&mut self, visits: impl Iterator<Item = (&'e Event, u16)>, shortest: u64) {
        self.last_visits.clear();
        self.last_visits.resize(self.paired.by_datum.len(), None);
        for (event, datum) in visits {
            let last = self.last_visits[usize::from(datum)].replace((event.time, event.thread));
            let Some((time, thread)) = last else { continue };
            let on_datum = f32::from(self.paired.by_datum[usize::from(datum)]);
            let chance = (on_datum - self.paired.of(thread, datum)) / (on_datum - 1.0);
            let (gap, meets) = (event.time - time, thread != event.thread);
            if chance > 0.0 && (meets || gap > shortest) {
                self.pairs.push(Pair { trial: self.all.trial(datum), gap, meets, chance });
            }
        }
    }

    /// How much of the sharing of a datum remains if only use at the same time counts.
    pub fn at_once(&self, datum: u16) -> f32 {
        let results = self.results.iter().filter(|it| it.0 == self.all.trial(datum));
        let [shared, all] = results.fold([ODDS_OF_SHARING; 2], |[shared, all], (_, odds)| {
            [shared + odds.shared_even_so, all + odds.moving]
        });
        (shared / all) as f32
    }

    fn try_pairs(&mut self) {
        self.pairs.sort_unstable_by_key(|pair| (pair.trial, pair.gap, !pair.meets));
        let trials = self.pairs.chunk_by(|a, b| a.trial == b.trial);
        self.results.extend(trials.map(|pairs| (pairs[0].trial, Odds::of(pairs))));
        self.pairs.clear();
    }
}

/// How much better a moving task explains some pairs than shared data do.
struct Odds {
    moving: f64,
    /// The part of that which the meetings that were seen leave to sharing.
    shared_even_so: f64,
}

impl Odds {
    /// How long a task stays is not known, so this is a mean over each number of the closest pairs.
    fn of(pairs: &[Pair]) -> Self {
        let [mut meetings, mut expected, mut moving, mut shared] = [0.0; 4];
        let mut odds = 1.0;
        for pair in pairs {
            let chance = f64::from(pair.chance);
            odds *= match pair.meets {
                true => ACROSS_MOVES,
                false => (1.0 - ACROSS_MOVES * chance) / (1.0 - chance),
            };
            (meetings, expected) = (meetings + f64::from(pair.meets), expected + chance);
            let surplus = chance * f64::max(odds - ODDS_BY_CHANCE, 0.0);
            // The wider of these pairs lie across more moves than the next visit would.
            let ratio = f64::min(meetings / expected, 1.0);
            (moving, shared) = (moving + surplus, shared + surplus * ratio * ratio);
            if expected >= AMPLE_MEETINGS {
                break;
            }
        }
        Self { moving: moving / expected.max(1.0), shared_even_so: shared / expected.max(1.0) }
    }
}

fn time_between_transfers(events: &[Event]) -> Option<u64> {
    let transfers = events.iter().filter(|event| event.wait == Wait::Transfer);
    let transfers: f32 = transfers.map(|event| event.weight).sum();
    let span = events.last()?.time - events.first()?.time;
    (transfers > 0.0).then(|| (span as f32 / transfers) as u64)
}
