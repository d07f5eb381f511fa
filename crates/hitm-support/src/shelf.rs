//! Byte strings that are put aside, and move to a temporary file past a memory budget.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::buckets::{Result, TemporaryFileError};

/// Where a string is on its shelf. The default is the empty string.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Shelved {
    start: u64,
    /// How many bytes it has.
    pub len: u64,
}

/// The strings, one after the other. Any thread can add to them.
pub struct Shelf {
    budget: u64,
    end: AtomicU64,
    /// Those that end within the budget.
    held: Mutex<Vec<u8>>,
    file: OnceLock<io::Result<File>>,
}

impl Shelf {
    /// An empty shelf that keeps up to `budget` bytes in memory.
    pub fn new(budget: usize) -> Self {
        let (end, held, file) = Default::default();
        Self { budget: budget as u64, end, held, file }
    }

    /// Adds a string.
    pub fn put(&self, bytes: &[u8]) -> Result<Shelved> {
        let len = bytes.len() as u64;
        let start = self.end.fetch_add(len, Relaxed);
        if start + len <= self.budget {
            let held = &mut *self.held.lock().expect("no holder panics");
            held.resize(held.len().max((start + len) as usize), 0);
            held[start as usize..][..bytes.len()].copy_from_slice(bytes);
        } else {
            self.with_file(|file| file.write_all_at(bytes, start))?;
        }
        Ok(Shelved { start, len })
    }

    /// A copy of a string.
    pub fn get(&self, Shelved { start, len }: Shelved) -> Result<Vec<u8>> {
        if start + len <= self.budget {
            let held = self.held.lock().expect("no holder panics");
            return Ok(held[start as usize..][..len as usize].into());
        }
        let mut bytes = vec![0; len as usize];
        self.with_file(|file| file.read_exact_at(&mut bytes, start)).map(|()| bytes)
    }

    fn with_file(&self, work: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        crate::buckets::temporary_file(&self.file).and_then(work).map_err(TemporaryFileError)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_come_back_whatever_the_budget() {
        let strings = Vec::from_iter((0..100).map(|len| vec![len; len.into()]));
        for budget in [0, 1000, 1 << 20] {
            let shelf = Shelf::new(budget);
            let places = Vec::from_iter(strings.iter().map(|it| shelf.put(it).unwrap()));
            assert_eq!(Vec::from_iter(places.iter().map(|&it| shelf.get(it).unwrap())), strings);
            assert!(shelf.held.lock().unwrap().len() <= budget);
        }
    }
}
