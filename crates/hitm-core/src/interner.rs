use std::hash::Hash;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

/// Numbers distinct values in the order in which they come.
pub(crate) struct Interner<T>(IndexSet<T, DefaultHashBuilder>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn number(&mut self, value: T) -> u32 {
        self.0.insert_full(value).0 as u32
    }

    pub fn get(&self, number: u32) -> &T {
        &self.0[number as usize]
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn into_values(self) -> Vec<T> {
        self.0.into_iter().collect()
    }
}
