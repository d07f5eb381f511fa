//! Numbered lists of plain values that move to a temporary file past a memory budget.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, RwLock};
use std::{io, mem};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Error, Result};

/// Each writer keeps one open block per bucket, so blocks are small.
const BLOCK_BYTES: usize = 8 << 10;

/// A value that can be stored as its bytes.
pub trait Plain: Copy + Send + Sync + FromBytes + IntoBytes + Immutable {}
impl<T: Copy + Send + Sync + FromBytes + IntoBytes + Immutable> Plain for T {}

enum Block<T> {
    Held(Vec<T>),
    Spilled { at: u64, len: usize },
}

/// The lists. Values keep their order within one writer's share of a bucket, and no other.
pub(crate) struct Buckets<T> {
    blocks: RwLock<Vec<Vec<Block<T>>>>,
    budget: u64,
    stored: AtomicU64,
    /// The file has no name, so it is gone however the process ends.
    file: OnceLock<io::Result<File>>,
    failure: Mutex<Option<io::Error>>,
}

impl<T: Plain> Buckets<T> {
    const BLOCK_LEN: usize = BLOCK_BYTES / size_of::<T>();

    /// Empty buckets that keep up to `budget` bytes in memory.
    pub fn new(budget: usize) -> Self {
        Self {
            blocks: RwLock::default(),
            budget: budget as u64,
            stored: AtomicU64::new(0),
            file: OnceLock::new(),
            failure: Mutex::new(None),
        }
    }

    /// Adds a value by way of the calling thread's writer.
    #[inline]
    pub fn push(&self, writer: &mut BucketWriter<T>, bucket: usize, value: T) {
        match writer.open.get_mut(bucket) {
            Some(block) if block.len() < block.capacity() => block.push(value),
            _ => self.open_block(writer, bucket).push(value),
        }
    }

    #[cold]
    fn open_block<'w>(&self, writer: &'w mut BucketWriter<T>, bucket: usize) -> &'w mut Vec<T> {
        if writer.open.len() <= bucket {
            writer.open.resize_with(bucket + 1, Vec::new);
        }
        let block = &mut writer.open[bucket];
        self.store(bucket, block);
        block.reserve_exact(Self::BLOCK_LEN);
        block
    }

    /// Stores what a writer still holds, and reports any write that failed.
    pub fn finish(&self, writer: BucketWriter<T>) -> Result<()> {
        for (bucket, mut block) in writer.open.into_iter().enumerate() {
            self.store(bucket, &mut block);
        }
        let failure = self.failure.lock().expect("no holder panics").take();
        failure.map_or(Ok(()), |error| Err(Error::Temporary(error)))
    }

    fn store(&self, bucket: usize, values: &mut Vec<T>) {
        if values.is_empty() {
            return;
        }
        let stored = self.stored.fetch_add(values.as_bytes().len() as u64, Relaxed);
        let block = match stored.checked_sub(self.budget) {
            None => Block::Held(mem::take(values)),
            Some(at) => {
                if let Err(error) = self.file().and_then(|f| f.write_all_at(values.as_bytes(), at))
                {
                    *self.failure.lock().expect("no holder panics") = Some(error);
                }
                Block::Spilled { at, len: values.drain(..).len() }
            }
        };
        let mut blocks = self.blocks.write().expect("no holder panics");
        if blocks.len() <= bucket {
            blocks.resize_with(bucket + 1, Vec::new);
        }
        blocks[bucket].push(block);
    }

    fn file(&self) -> io::Result<&File> {
        self.file.get_or_init(tempfile::tempfile).as_ref().map_err(|error| error.kind().into())
    }

    /// Visits a bucket's values, a block at a time.
    pub fn read(&self, bucket: usize, mut visit: impl FnMut(&[T])) -> Result<()> {
        let blocks = self.blocks.read().expect("no holder panics");
        let mut buffer = Vec::new();
        for block in blocks.get(bucket).into_iter().flatten() {
            visit(match block {
                Block::Held(values) => values,
                &Block::Spilled { at, len } => {
                    buffer.resize(len, T::new_zeroed());
                    let read = self.file().and_then(|f| f.read_exact_at(buffer.as_mut_bytes(), at));
                    read.map_err(Error::Temporary)?;
                    &buffer
                }
            });
        }
        Ok(())
    }

    /// A bucket's values.
    pub fn load(&self, bucket: usize) -> Result<Vec<T>> {
        let len = |block: &Block<T>| match block {
            Block::Held(values) => values.len(),
            Block::Spilled { len, .. } => *len,
        };
        let count = self
            .blocks
            .read()
            .expect("no holder panics")
            .get(bucket)
            .into_iter()
            .flatten()
            .map(len)
            .sum();
        let mut values = Vec::with_capacity(count);
        self.read(bucket, |block| values.extend_from_slice(block))?;
        Ok(values)
    }
}

/// One thread's values on their way into [`Buckets`].
pub(crate) struct BucketWriter<T> {
    open: Vec<Vec<T>>,
}

impl<T> Default for BucketWriter<T> {
    fn default() -> Self {
        Self { open: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_in_order_whatever_the_budget() {
        for budget in [0, 20_000, 1 << 30] {
            let (buckets, mut writer) = (Buckets::new(budget), BucketWriter::default());
            (0..30_000u64).for_each(|n| buckets.push(&mut writer, n as usize % 3 * 5, n));
            buckets.finish(writer).unwrap();
            assert_eq!(buckets.load(5).unwrap(), Vec::from_iter((1..30_000).step_by(3)));
            assert_eq!(buckets.load(4).unwrap(), []);
            assert_eq!(buckets.file.get().is_some(), budget < 240_000);
        }
    }
}
