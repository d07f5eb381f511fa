//! A table of sums that all workers add to, for when a copy each would be too large.

use std::hash::Hash;
use std::ops::AddAssign;
use std::sync::Mutex;

use hashbrown::HashMap;

use crate::digest;

/// Enough that workers seldom wait for each other.
const SHARDS: usize = 32;
/// Enough additions in a row for their cache misses to overlap.
const BATCH: usize = 128;

pub(super) struct SharedSums<K, V>([Mutex<HashMap<K, V>>; SHARDS]);

impl<K: Hash + Eq, V: AddAssign + Default> SharedSums<K, V> {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }

    pub fn adder(&self) -> Adder<'_, K, V> {
        Adder { sums: self, waiting: std::array::from_fn(|_| Vec::new()) }
    }

    /// Tables that have no key in common.
    pub fn into_shards(self) -> Vec<HashMap<K, V>> {
        self.0.into_iter().map(|shard| shard.into_inner().expect("no holder panics")).collect()
    }
}

/// One worker's values on their way into the table. The last go in when it is dropped.
pub(super) struct Adder<'a, K: Hash + Eq, V: AddAssign + Default> {
    sums: &'a SharedSums<K, V>,
    waiting: [Vec<(K, V)>; SHARDS],
}

impl<K: Hash + Eq, V: AddAssign + Default> Adder<'_, K, V> {
    /// `digest` is any cheap digest of the key.
    #[inline(always)]
    pub fn add(&mut self, key: K, digest: u64, value: V) {
        let shard = digest::slot(digest, SHARDS);
        self.waiting[shard].push((key, value));
        if self.waiting[shard].len() == BATCH {
            self.flush(shard);
        }
    }

    #[inline(never)]
    fn flush(&mut self, shard: usize) {
        let mut sums = self.sums.0[shard].lock().expect("no holder panics");
        for (key, value) in self.waiting[shard].drain(..) {
            *sums.entry(key).or_default() += value;
        }
    }
}

impl<K: Hash + Eq, V: AddAssign + Default> Drop for Adder<'_, K, V> {
    fn drop(&mut self) {
        (0..SHARDS).for_each(|shard| self.flush(shard));
    }
}
