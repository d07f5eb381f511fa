use std::hash::Hash;

use hashbrown::HashMap;

use crate::digest;

const HINTS: usize = 1024;

/// Numbers distinct keys from 0, for loops in which few keys come up again and again.
pub(super) struct Numbering<K> {
    keys: Vec<K>,
    numbers: HashMap<K, u32>,
    /// The number last given for each hint. It is checked, so a stale one does no harm.
    recent: Box<[u32; HINTS]>,
}

impl<K> Default for Numbering<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), numbers: HashMap::new(), recent: Box::new([0; _]) }
    }
}

impl<K: Copy + Hash + Eq> Numbering<K> {
    /// A new key gets the next number. `hint` is any cheap digest of the key.
    #[inline(always)]
    pub fn number(&mut self, key: K, hint: u64) -> usize {
        let recent = &mut self.recent[digest::slot(hint, HINTS)];
        if self.keys.get(*recent as usize) != Some(&key) {
            *recent = *self.numbers.entry(key).or_insert_with(|| {
                self.keys.push(key);
                self.keys.len() as u32 - 1
            });
        }
        *recent as usize
    }

    /// In the order of their numbers.
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    pub fn clear(&mut self) {
        // Clearing takes time in proportion to capacity, which one crowded use must not raise for all.
        self.numbers.clear();
        self.numbers.shrink_to(self.keys.len().max(HINTS));
        self.keys.clear();
    }
}
