use std::hash::Hash;

use hashbrown::HashMap;

/// Numbers distinct values in the order in which they come.
pub(crate) struct Interner<T>(HashMap<T, u32>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn number(&mut self, value: T) -> u32 {
        self.number_or(value, self.len() as u32)
    }

    /// The value's number, which is `number` if it is new.
    pub fn number_or(&mut self, value: T, number: u32) -> u32 {
        *self.0.entry(value).or_insert(number)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn into_values(self) -> Vec<T> {
        let mut pairs = Vec::from_iter(self.0);
        pairs.sort_unstable_by_key(|pair| pair.1);
        pairs.into_iter().map(|pair| pair.0).collect()
    }
}
