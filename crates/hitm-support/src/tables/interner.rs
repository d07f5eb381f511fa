//! Numbers for values of any kind.

use std::hash::{BuildHasher, Hash};

use hashbrown::{DefaultHashBuilder, HashTable};

/// Numbers distinct values in the order in which they come. It takes half the room of an `IndexSet`
/// of small values, as it keeps no hashes.
pub struct Interner<T> {
    values: Vec<T>,
    numbers: ValueNumbers,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: ValueNumbers::default() }
    }
}

impl<T: Hash + Eq> Interner<T> {
    /// A new value gets the next number.
    pub fn number(&mut self, value: T) -> u32 {
        let number = self.numbers.number(&value, |number| &self.values[number as usize]);
        if number as usize == self.values.len() {
            self.values.push(value);
        }
        number
    }

    /// The value that has a number.
    pub fn get(&self, number: u32) -> &T {
        &self.values[number as usize]
    }

    /// How many values it has.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Takes out the values in the order of their numbers, and keeps the room.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.numbers.numbers.clear();
        self.values.drain(..)
    }

    /// In the order of their numbers.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }
}

/// Numbers distinct values that the caller keeps.
#[derive(Default)]
pub struct ValueNumbers {
    numbers: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl ValueNumbers {
    /// A new value gets the next number. `kept` gives each earlier value by its own.
    pub fn number<T: Hash + Eq>(&mut self, value: T, kept: impl Fn(u32) -> T) -> u32 {
        let (hash, next) = (self.hasher.hash_one(&value), self.numbers.len() as u32);
        let rehash = |&number: &u32| self.hasher.hash_one(kept(number));
        *self.numbers.entry(hash, |&number| kept(number) == value, rehash).or_insert(next).get()
    }
}
