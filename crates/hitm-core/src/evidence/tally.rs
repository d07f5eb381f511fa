//! Sums that can be merged in any order.

use std::ops::AddAssign;

use hashbrown::HashMap;
use hitm_recording::{Node, Source, Tid};
use hitm_support::parallel::merge_sums;
use hitm_support::tables::tally::Tally;
use hitm_support::text::wording::share;

use crate::report::{Route, SourceUse, Transfers};

/// What `count` loads from a source add to the transfers.
#[inline]
pub(crate) fn transfers(source: Source, count: u64) -> Transfers {
    let count = count * u64::from(source.is_transfer());
    let remote = count * u64::from(source.is_remote());
    Transfers { local: count - remote, remote }
}

/// Loads and atomics by source.
#[derive(Clone)]
pub(crate) struct Sources([Tally; Source::COUNT]);

impl Default for Sources {
    fn default() -> Self {
        Self([Tally::default(); _])
    }
}

impl Sources {
    #[inline]
    pub fn add(&mut self, source: Source, tally: Tally) {
        self.0[source.index()] += tally;
    }

    pub fn iter(&self) -> impl Iterator<Item = (Source, Tally)> {
        (0..).map(Source::from_index).zip(self.0).filter(|(_, tally)| tally.count > 0)
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.iter().for_each(|(_, tally)| total += tally);
        total
    }

    pub fn transfers(&self) -> Transfers {
        let mut total = Transfers::default();
        self.iter().for_each(|(source, tally)| total += transfers(source, tally.count));
        total
    }

    pub fn to_report(&self) -> Vec<SourceUse> {
        let all = self.total().count;
        let mut list =
            Vec::from_iter(self.iter().map(|(source, Tally { cycles, count })| SourceUse {
                source: source.place(),
                transfer: source.is_transfer(),
                modified: source.is_modified(),
                count,
                share: share(count, all),
                cycles,
                mean_cycles: (cycles + count / 2) / count,
            }));
        list.sort_by_key(|entry| entry.source);
        list
    }
}

impl AddAssign<&Self> for Sources {
    fn add_assign(&mut self, other: &Self) {
        other.iter().for_each(|(source, tally)| self.add(source, tally));
    }
}

/// Samples by the node of the CPU and of the memory.
#[derive(Clone, Default)]
pub(crate) struct Routes(HashMap<(Node, Node), Tally>);

impl Routes {
    #[inline]
    pub fn add(&mut self, user: Node, home: Node, tally: Tally) {
        *self.0.entry((user, home)).or_default() += tally;
    }

    /// Sorted by user, then home.
    pub fn to_report(&self) -> Vec<Route> {
        let mut list = Vec::from_iter(self.0.iter().map(|((user, home), tally)| Route {
            user_node: user.known(),
            home_node: home.known(),
            samples: tally.count,
            cycles: tally.cycles,
        }));
        list.sort_by_key(|route| (route.user_node, route.home_node));
        list
    }
}

impl AddAssign for Routes {
    fn add_assign(&mut self, other: Self) {
        merge_sums(&mut self.0, other.0);
    }
}

/// A set of threads, 64 to a word, since a process's IDs are mostly in a row.
#[derive(Clone, Default)]
pub(crate) struct Threads(HashMap<u32, u64>);

impl Threads {
    #[inline]
    pub fn insert(&mut self, Tid(tid): Tid) {
        *self.0.entry(tid / 64).or_default() |= 1 << (tid % 64);
    }

    pub fn contains(&self, Tid(tid): Tid) -> bool {
        self.0.get(&(tid / 64)).is_some_and(|bits| bits >> (tid % 64) & 1 == 1)
    }

    /// In order.
    pub fn iter(&self) -> impl Iterator<Item = Tid> {
        let mut words = Vec::from_iter(&self.0);
        words.sort_unstable();
        words.into_iter().flat_map(|(word, &(mut bits))| {
            std::iter::from_fn(move || {
                let lowest = bits.trailing_zeros();
                bits &= bits.checked_sub(1)?;
                Some(Tid(word * 64 + lowest))
            })
        })
    }
}

impl AddAssign for Threads {
    fn add_assign(&mut self, other: Self) {
        if self.0.is_empty() {
            return *self = other;
        }
        other.0.into_iter().for_each(|(word, bits)| *self.0.entry(word).or_default() |= bits);
    }
}
