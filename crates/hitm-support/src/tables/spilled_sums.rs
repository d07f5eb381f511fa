//! Sums by key in bounded memory, however many keys there are.

use std::hash::{BuildHasher, Hash};
use std::ops::AddAssign;

use hashbrown::hash_map::Entry;
use hashbrown::{DefaultHashBuilder, HashMap};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::buckets::{BucketWriter, Buckets, Part, Plain, Result};
use crate::budget::{self, per_thread};
use crate::parallel::share_tasks;

/// Partial sums wait in so many parts, which have no key in common.
const PARTS: usize = 128;
/// A worker's open sums stay in its core's cache.
const OPEN_BYTES: usize = 224 << 10;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Keyed<K, V>(K, V);

/// The sums. Each worker sums a few keys at a time, and its partial sums are summed again at the end.
pub struct SpilledSums<K, V> {
    parts: Buckets<Keyed<K, V>>,
    hasher: DefaultHashBuilder,
}

/// One worker's values on their way into [`SpilledSums`].
pub struct OpenSums<K, V> {
    sums: HashMap<K, V>,
    writer: BucketWriter<Keyed<K, V>>,
}

impl<K, V> Default for OpenSums<K, V> {
    fn default() -> Self {
        Self { sums: HashMap::new(), writer: BucketWriter::default() }
    }
}

impl<K: Plain + Hash + Eq, V: Plain + AddAssign> Default for SpilledSums<K, V> {
    fn default() -> Self {
        Self { parts: Buckets::new(budget::LIST), hasher: DefaultHashBuilder::default() }
    }
}

impl<K: Plain + Hash + Eq, V: Plain + AddAssign> SpilledSums<K, V> {
    /// Adds a value to the sum for a key, by way of the calling thread's open sums.
    #[inline]
    pub fn add(&self, open: &mut OpenSums<K, V>, key: K, value: V) {
        add_to(&mut open.sums, key, value);
        if open.sums.len() >= OPEN_BYTES / size_of::<Keyed<K, V>>() {
            self.close(open);
        }
    }

    #[inline(never)]
    fn close(&self, open: &mut OpenSums<K, V>) {
        for (key, sum) in open.sums.drain() {
            let part = self.hasher.hash_one(key) as usize % PARTS;
            self.parts.push(&mut open.writer, part, Keyed(key, sum));
        }
    }

    /// Takes in what a worker still holds, and reports any write that failed.
    pub fn finish(&self, mut open: OpenSums<K, V>) -> Result<()> {
        self.close(&mut open);
        self.parts.finish(open.writer)
    }

    /// Visits each key once with its sum, a table at a time on all threads, and returns each thread's state.
    pub fn visit<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &HashMap<K, V>) + Sync,
    ) -> Result<Vec<S>> {
        let most = per_thread(budget::LIST) / size_of::<Keyed<K, V>>();
        let new_worker = || (new_state(), HashMap::new());
        let workers = share_tasks(PARTS, new_worker, |(state, sums), bucket| {
            let sum = |part: Part<Keyed<K, V>>| {
                sums.clear();
                let fits = part.read_if_it_fits(|block| {
                    block.iter().for_each(|&Keyed(key, value)| add_to(sums, key, value));
                    sums.len() <= most
                })?;
                if fits {
                    visit(state, sums);
                }
                Ok(fits)
            };
            let key = |&Keyed(key, _): &_| self.hasher.hash_one::<K>(key) / PARTS as u64;
            self.parts.split_until_it_fits(bucket, key, sum)
        })?;
        Ok(workers.into_iter().map(|(state, _)| state).collect())
    }
}

#[inline]
fn add_to<K: Hash + Eq, V: AddAssign>(sums: &mut HashMap<K, V>, key: K, value: V) {
    match sums.entry(key) {
        Entry::Occupied(sum) => *sum.into_mut() += value,
        Entry::Vacant(place) => _ = place.insert(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_comes_once_with_its_whole_sum_however_often_it_was_put_aside() {
        const KEYS: u64 = 20_000;
        let sums = SpilledSums::<u64, u64>::default();
        for _ in 0..2 {
            let mut open = OpenSums::default();
            (0..2 * KEYS).for_each(|turn| sums.add(&mut open, turn % KEYS, turn % KEYS));
            assert!(open.sums.len() < KEYS as usize);
            sums.finish(open).unwrap();
        }
        let mut all = sums.visit(Vec::new, |all, sums| all.extend(sums.clone())).unwrap().concat();
        all.sort_unstable();
        assert_eq!(all, Vec::from_iter((0..KEYS).map(|key| (key, 4 * key))));
    }
}
