//! Numbers for small keys, in the loops over accesses.

use prefetch_index::prefetch_index;

use super::digest::{self, Digest};

/// Small tables are kept this sparse, so that most keys are found at the first try.
const FEWEST_SLOTS: usize = 512;
/// So many stay in the cache anyway.
const CACHED_SLOTS: usize = 8 << 10;
const FREE: u32 = u32::MAX;

/// Numbers distinct keys from 0, in a third to two thirds of the time that `hashbrown` takes.
pub struct Numbering<K> {
    keys: Vec<K>,
    /// A key's number is in the slot of its digest, or in the next that was free.
    slots: Vec<u32>,
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), slots: vec![FREE; FEWEST_SLOTS] }
    }
}

impl<K: Copy + Digest + Eq> Numbering<K> {
    /// A new key gets the next number.
    #[inline]
    pub fn number(&mut self, key: K) -> usize {
        let mut slot = digest::slot(key.digest(), self.slots.len());
        loop {
            let number = self.slots[slot] as usize;
            match self.keys.get(number) {
                Some(other) if *other == key => return number,
                Some(_) => slot = (slot + 1) & (self.slots.len() - 1),
                None => break,
            }
        }
        self.slots[slot] = self.keys.len() as u32;
        self.keys.push(key);
        if self.keys.len() * 3 > self.slots.len() {
            self.grow();
        }
        self.keys.len() - 1
    }

    /// Starts to load what numbering some keys will read, so that the misses of a large table overlap.
    #[inline]
    pub fn prepare(&self, keys: &[K]) {
        if self.slots.len() > CACHED_SLOTS {
            let slots = || keys.iter().map(|key| digest::slot(key.digest(), self.slots.len()));
            slots().for_each(|slot| prefetch_index(&self.slots, slot));
            let last = self.keys.len().saturating_sub(1);
            slots()
                .for_each(|slot| prefetch_index(&self.keys, last.min(self.slots[slot] as usize)));
        }
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![FREE; 4 * self.slots.len()];
        let room = Vec::with_capacity(self.keys.capacity());
        std::mem::replace(&mut self.keys, room).into_iter().for_each(|key| _ = self.number(key));
    }

    /// In the order of their numbers.
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// Forgets all keys.
    pub fn clear(&mut self) {
        if self.keys.len() < FEWEST_SLOTS / 32 && self.slots.len() == FEWEST_SLOTS {
            // Each key's slot is in the run of taken ones that starts at its digest's.
            for key in &self.keys {
                let mut slot = digest::slot(key.digest(), FEWEST_SLOTS);
                while std::mem::replace(&mut self.slots[slot], FREE) != FREE {
                    slot = (slot + 1) % FEWEST_SLOTS;
                }
            }
        } else {
            // One crowded use must not make every later clearing slow.
            self.slots.clear();
            self.slots.resize((4 * self.keys.len()).next_power_of_two().max(FEWEST_SLOTS), FREE);
        }
        self.keys.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::Numbering;

    #[test]
    fn clearing_forgets_a_few_keys_however_they_collided() {
        let mut numbering = Numbering::default();
        for turn in 0..5_000u64 {
            (0..12).for_each(|key| _ = numbering.number(super::digest::scramble(12 * turn + key)));
            numbering.clear();
            assert!(numbering.slots.iter().all(|&slot| slot == super::FREE));
        }
    }

    #[test]
    fn keys_keep_their_numbers_as_the_table_grows() {
        let mut numbering = Numbering::default();
        for stride in [1 << 40, 3] {
            numbering.clear();
            for turn in 0..20_000u64 {
                assert_eq!(numbering.number(turn % 7_000 * stride) as u64, turn % 7_000);
            }
        }
    }
}
