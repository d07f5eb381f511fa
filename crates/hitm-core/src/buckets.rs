//! Numbered lists of plain values that move to a temporary file past a memory budget.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{OnceLock, RwLock};
use std::{io, mem};

use prefetch_index::prefetch_index;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Error, Result};

/// Each writer keeps one open block per bucket, so blocks are small.
const BLOCK_BYTES: usize = 8 << 10;
/// Writing this much at once takes half the time of writing its blocks one by one.
const RUN_BYTES: usize = 1 << 20;

/// A value that can be stored as its bytes.
pub trait Plain: Copy + Send + Sync + FromBytes + IntoBytes + Immutable {}
impl<T: Copy + Send + Sync + FromBytes + IntoBytes + Immutable> Plain for T {}

/// One bucket's blocks. The budget runs out only once, so the held ones are the earlier.
struct List<T> {
    held: Vec<Vec<T>>,
    spilled: Vec<Spilled>,
    len: usize,
}

/// A block in the file: its run, its first byte there, and how many values it has.
struct Spilled {
    run: u32,
    start: u32,
    len: u32,
}

/// The lists. Values keep their order within one writer's share of a bucket, and no other.
pub(crate) struct Buckets<T> {
    lists: RwLock<Vec<List<T>>>,
    budget: u64,
    stored: AtomicU64,
    /// The file has no name, so it is gone however the process ends.
    file: OnceLock<io::Result<File>>,
    runs: AtomicU32,
}

impl<T: Plain> Buckets<T> {
    const BLOCK_LEN: usize = BLOCK_BYTES / size_of::<T>();

    /// Empty buckets that keep up to `budget` bytes in memory.
    pub fn new(budget: usize) -> Self {
        Self {
            lists: RwLock::default(),
            budget: budget as u64,
            stored: AtomicU64::new(0),
            file: OnceLock::new(),
            runs: AtomicU32::new(0),
        }
    }

    /// Adds a value by way of the calling thread's writer.
    #[inline(always)]
    pub fn push(&self, writer: &mut BucketWriter<T>, bucket: usize, value: T) {
        match writer.open.get_mut(bucket) {
            Some(block) if block.len() < block.capacity() => {
                // The processor cannot foresee so many lists growing at once.
                prefetch_index(&block, block.len() + 128 / size_of::<T>() + 1);
                block.push(value);
            }
            _ => self.open_block(writer, bucket).push(value),
        }
    }

    #[cold]
    fn open_block<'w>(&self, writer: &'w mut BucketWriter<T>, bucket: usize) -> &'w mut Vec<T> {
        if writer.open.len() <= bucket {
            writer.open.resize_with(bucket + 1, Vec::new);
        }
        self.store(writer, bucket);
        let block = &mut writer.open[bucket];
        block.reserve_exact(Self::BLOCK_LEN);
        block
    }

    /// Stores what a writer still holds, and reports any write that failed.
    pub fn finish(&self, mut writer: BucketWriter<T>) -> Result<()> {
        (0..writer.open.len()).for_each(|bucket| self.store(&mut writer, bucket));
        self.write_run(&mut writer.run);
        writer.run.failure.map_or(Ok(()), |error| Err(Error::Temporary(error)))
    }

    fn store(&self, writer: &mut BucketWriter<T>, bucket: usize) {
        let (values, run) = (&mut writer.open[bucket], &mut writer.run);
        let len = values.as_bytes().len();
        if len == 0 {
            return;
        }
        if self.stored.fetch_add(len as u64, Relaxed) < self.budget {
            return self.update(bucket, values.len(), |list| list.held.push(mem::take(values)));
        }
        if run.bytes.len() + len > RUN_BYTES {
            self.write_run(run);
        }
        if run.bytes.is_empty() {
            run.number = self.runs.fetch_add(1, Relaxed);
            run.bytes.reserve_exact(RUN_BYTES);
        }
        let block =
            Spilled { run: run.number, start: run.bytes.len() as u32, len: values.len() as u32 };
        self.update(bucket, values.len(), |list| list.spilled.push(block));
        run.bytes.extend_from_slice(values.as_bytes());
        values.clear();
    }

    fn update(&self, bucket: usize, added: usize, change: impl FnOnce(&mut List<T>)) {
        let mut lists = self.lists.write().expect("no holder panics");
        if lists.len() <= bucket {
            lists.resize_with(bucket + 1, || List {
                held: Vec::new(),
                spilled: Vec::new(),
                len: 0,
            });
        }
        lists[bucket].len += added;
        change(&mut lists[bucket]);
    }

    fn write_run(&self, run: &mut Run) {
        if !run.bytes.is_empty() {
            // A whole run is written, so that the page cache can keep it as one piece.
            run.bytes.resize(RUN_BYTES, 0);
            let written =
                self.file().and_then(|file| file.write_all_at(&run.bytes, run_start(run.number)));
            run.failure = run.failure.take().or(written.err());
            run.bytes.clear();
        }
    }

    fn file(&self) -> io::Result<&File> {
        self.file.get_or_init(tempfile::tempfile).as_ref().map_err(|error| error.kind().into())
    }

    /// How many values a bucket has.
    pub fn len(&self, bucket: usize) -> usize {
        self.lists.read().expect("no holder panics").get(bucket).map_or(0, |list| list.len)
    }

    /// The first `count` buckets in the order that keeps workers evenly busy to the end.
    pub fn largest_first(&self, count: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..count);
        order.sort_by_cached_key(|&bucket| std::cmp::Reverse(self.len(bucket)));
        order
    }

    /// Visits a bucket's values, a block at a time.
    pub fn read(&self, bucket: usize, mut visit: impl FnMut(&[T])) -> Result<()> {
        let visit_all = |block: &[T]| {
            visit(block);
            true
        };
        self.read_while(bucket, visit_all).map(drop)
    }

    /// Visits the values of all buckets.
    pub fn read_all(&self, mut visit: impl FnMut(&T)) -> Result<()> {
        let count = self.lists.read().expect("no holder panics").len();
        (0..count)
            .try_for_each(|bucket| self.read(bucket, |block| block.iter().for_each(&mut visit)))
    }

    /// Like [`Self::read`], but stops and returns false as soon as `visit` does.
    pub fn read_while(&self, bucket: usize, mut visit: impl FnMut(&[T]) -> bool) -> Result<bool> {
        let lists = self.lists.read().expect("no holder panics");
        let Some(list) = lists.get(bucket) else { return Ok(true) };
        for (position, block) in list.held.iter().enumerate() {
            let next = list.held.get(position + 1).map_or(&[][..], |next| next.as_bytes());
            (0..next.len()).step_by(64).for_each(|at| prefetch_index(next, at));
            if !visit(block) {
                return Ok(false);
            }
        }
        let mut buffer = Vec::new();
        for block in &list.spilled {
            self.load_spilled(block, &mut buffer)?;
            if !visit(&buffer) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Replaces `values` with one of the blocks that [`Self::read`] visits, by its position.
    pub fn load_block(&self, bucket: usize, position: usize, values: &mut Vec<T>) -> Result<()> {
        let list = &self.lists.read().expect("no holder panics")[bucket];
        match position.checked_sub(list.held.len()) {
            Some(position) => self.load_spilled(&list.spilled[position], values)?,
            None => values.clone_from(&list.held[position]),
        }
        Ok(())
    }

    fn load_spilled(&self, block: &Spilled, values: &mut Vec<T>) -> Result<()> {
        values.resize(block.len as usize, T::new_zeroed());
        let at = run_start(block.run) + u64::from(block.start);
        self.file()
            .and_then(|file| file.read_exact_at(values.as_mut_bytes(), at))
            .map_err(Error::Temporary)
    }
}

fn run_start(number: u32) -> u64 {
    u64::from(number) * RUN_BYTES as u64
}

/// Blocks that go to the file together.
#[derive(Default)]
struct Run {
    number: u32,
    bytes: Vec<u8>,
    /// Of this run or an earlier one.
    failure: Option<io::Error>,
}

/// One thread's values on their way into [`Buckets`].
pub(crate) struct BucketWriter<T> {
    open: Vec<Vec<T>>,
    run: Run,
}

impl<T> Default for BucketWriter<T> {
    fn default() -> Self {
        Self { open: Vec::new(), run: Run::default() }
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
            let mut values = Vec::<u64>::new();
            buckets.read(5, |block| values.extend(block)).unwrap();
            assert_eq!(values, Vec::from_iter((1..30_000).step_by(3)));
            assert_eq!([4, 5].map(|bucket| buckets.len(bucket)), [0, 10_000]);
            assert_eq!(buckets.file.get().is_some(), budget < 240_000);
        }
    }
}
