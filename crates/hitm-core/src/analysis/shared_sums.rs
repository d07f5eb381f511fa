//! A table of sums that all workers add to, for when a copy each would be too large.

use std::ops::AddAssign;
use std::sync::Mutex;

use hashbrown::HashTable;
use prefetch_index::prefetch_index;

use crate::digest::{Digest, scramble};

/// Enough that workers seldom wait for each other.
const SHARDS: usize = 32;
/// Enough additions in a row for their cache misses to overlap.
const BATCH: usize = 128;

pub(super) struct SharedSums<K, V>([Mutex<HashTable<(K, V)>>; SHARDS]);

impl<K: Copy + Digest + Eq, V: AddAssign + Default> SharedSums<K, V> {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }

    pub fn adder(&self) -> Adder<'_, K, V> {
        Adder { sums: self, waiting: std::array::from_fn(|_| Vec::new()) }
    }

    pub fn into_sums(self) -> impl Iterator<Item = (K, V)> {
        self.0.into_iter().flat_map(|shard| shard.into_inner().expect("no holder panics"))
    }
}

/// One worker's values on their way into the table. The last go in when it is dropped.
pub(super) struct Adder<'a, K: Copy + Digest + Eq, V: AddAssign + Default> {
    sums: &'a SharedSums<K, V>,
    waiting: [Vec<(K, V)>; SHARDS],
}

impl<K: Copy + Digest + Eq, V: AddAssign + Default> Adder<'_, K, V> {
    #[inline(always)]
    pub fn add(&mut self, key: K, value: V) {
        let shard = (hash(key) >> 32) as usize % SHARDS;
        self.waiting[shard].push((key, value));
        if self.waiting[shard].len() == BATCH {
            self.flush(shard);
        }
    }

    #[inline(never)]
    fn flush(&mut self, shard: usize) {
        let mut sums = self.sums.0[shard].lock().expect("no holder panics");
        for likely in
            self.waiting[shard].iter().filter_map(|&(key, _)| sums.find(hash(key), |_| true))
        {
            prefetch_index(std::slice::from_ref(likely), 0);
        }
        for (key, value) in self.waiting[shard].drain(..) {
            let entry = sums.entry(hash(key), |sum| sum.0 == key, |sum| hash(sum.0));
            entry.or_insert_with(|| (key, V::default())).get_mut().1 += value;
        }
    }
}

impl<K: Copy + Digest + Eq, V: AddAssign + Default> Drop for Adder<'_, K, V> {
    fn drop(&mut self) {
        (0..SHARDS).for_each(|shard| self.flush(shard));
    }
}

#[inline(always)]
fn hash(key: impl Digest) -> u64 {
    scramble(key.digest())
}
