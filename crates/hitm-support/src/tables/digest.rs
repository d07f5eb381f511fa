//! Hashes of one word, for tables in hot loops. They are the same in every run.

use hashbrown::HashTable;
use prefetch_index::prefetch_index;

/// 2^64 divided by the golden ratio.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Spreads a value over the high bits, and values in a row evenly.
#[inline]
pub fn spread(value: u64) -> u64 {
    value.wrapping_mul(GOLDEN)
}

/// One of `slots` positions, which is a power of two above 1.
#[inline]
pub fn slot(value: u64, slots: usize) -> usize {
    (spread(value) >> (u64::BITS - slots.trailing_zeros())) as usize
}

/// Spreads a value over all bits, as if at random.
#[inline]
pub const fn scramble(value: u64) -> u64 {
    let product = value as u128 * GOLDEN as u128;
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xff51_afd7_ed55_8ccd)
}

/// A key that one word seldom fails to tell from another.
pub trait Digest {
    /// That word.
    fn digest(self) -> u64;
}

impl Digest for u64 {
    #[inline]
    fn digest(self) -> u64 {
        self
    }
}

/// A key's hash for a [`HashTable`], which uses both its highest and its lowest bits.
#[inline]
pub fn table_hash(key: impl Digest) -> u64 {
    scramble(key.digest())
}

/// Starts to load the entry that is most likely a key's.
#[inline]
pub fn prefetch_entry<T>(table: &HashTable<T>, key: impl Digest) {
    if let Some(likely) = table.find(table_hash(key), |_| true) {
        prefetch_index(std::slice::from_ref(likely), 0);
    }
}
