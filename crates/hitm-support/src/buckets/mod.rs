//! Numbered lists of plain values that move to a temporary file past a memory budget.

mod packing;
mod pages;
mod parts;
mod spill;

use std::mem;
use std::sync::RwLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use prefetch_index::prefetch_index;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::budget;
pub use pages::Paged;
pub use parts::{PART_LEN, Part};
pub(crate) use spill::temporary_file;
pub use spill::{Result, TemporaryFileError};
use spill::{Run, Spill, Spilled};

/// Each writer keeps one open block per bucket, so blocks are small, and smaller among many threads.
fn block_bytes() -> usize {
    budget::per_thread(64 << 10).clamp(1 << 10, 8 << 10)
}

/// A writer adds so many blocks to the lists at once, or many threads would queue for them.
const BLOCKS_AT_ONCE: usize = 64;

/// A value of at least four bytes that can be stored as those.
pub trait Plain: Copy + Send + Sync + FromBytes + IntoBytes + Immutable {}
impl<T: Copy + Send + Sync + FromBytes + IntoBytes + Immutable> Plain for T {}

/// A block in memory.
enum Held<T> {
    Plain(Vec<T>),
    Packed(Box<[u8]>),
}

impl<T: Plain> Held<T> {
    /// `unpacked` is only room to work in.
    fn values<'a>(&'a self, unpacked: &'a mut Vec<T>) -> &'a [T] {
        match self {
            Self::Plain(values) => values,
            Self::Packed(bytes) => {
                packing::unpack(bytes, unpacked);
                unpacked
            }
        }
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Plain(values) => values.as_bytes(),
            Self::Packed(bytes) => bytes,
        }
    }
}

/// A full block.
enum Stored<T> {
    Held(Held<T>),
    Spilled(Spilled),
}

/// One bucket's blocks. The budget runs out only once, so the held ones are the earlier.
struct List<T> {
    held: Vec<Held<T>>,
    spilled: Vec<Spilled>,
    len: usize,
}

/// The lists. Values keep their order within one writer's share of a bucket, and no other.
pub struct Buckets<T> {
    lists: RwLock<Vec<List<T>>>,
    budget: usize,
    stored: AtomicUsize,
    packs: bool,
    block_len: usize,
    spill: Spill,
}

impl<T: Plain> Buckets<T> {
    /// Empty buckets that keep up to `budget` bytes in memory.
    pub fn new(budget: usize) -> Self {
        let (lists, stored, spill) = Default::default();
        let block_len = block_bytes().div_ceil(size_of::<T>()).next_multiple_of(packing::LANES);
        Self { lists, budget, stored, packs: false, block_len, spill }
    }

    /// The same in about a third of the memory, for values that are many and seldom read.
    pub fn packed(budget: usize) -> Self {
        Self { packs: true, ..Self::new(budget) }
    }

    /// Adds a value by way of the calling thread's writer.
    #[inline]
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
        if writer.open[bucket].len() >= self.block_len {
            self.store(writer, bucket);
            writer.has_filled_block = true;
        }
        // Most lists stay short, and memory that is never needed still takes time to get.
        let block = &mut writer.open[bucket];
        let len = if writer.has_filled_block { usize::MAX } else { 4 * block.len().max(1) };
        block.reserve_exact(len.min(self.block_len) - block.len());
        block
    }

    /// Stores what a writer still holds, and reports any write that failed.
    pub fn finish(&self, mut writer: BucketWriter<T>) -> Result<()> {
        (0..writer.open.len()).for_each(|bucket| self.store(&mut writer, bucket));
        self.hand_over(&mut writer);
        self.spill.finish(writer.run)
    }

    fn store(&self, writer: &mut BucketWriter<T>, bucket: usize) {
        let (values, packed) = (&mut writer.open[bucket], &mut writer.packed);
        let count = values.len();
        if count == 0 {
            return;
        }
        prefetch(values.as_bytes());
        let block = if self.stored.load(Relaxed) >= self.budget {
            packing::pack(values, packed);
            Stored::Spilled(self.spill.add(&mut writer.run, packed))
        } else {
            let block = if self.packs {
                packing::pack(values, packed);
                Held::Packed(packed[..].into())
            } else {
                Held::Plain(mem::take(values))
            };
            self.stored.fetch_add(block.bytes().len(), Relaxed);
            Stored::Held(block)
        };
        values.clear();
        packed.clear();
        writer.stored.push((bucket, count, block));
        if writer.stored.len() == BLOCKS_AT_ONCE {
            self.hand_over(writer);
        }
    }

    fn hand_over(&self, writer: &mut BucketWriter<T>) {
        let mut lists = self.lists.write().expect("no holder panics");
        for (bucket, count, block) in writer.stored.drain(..) {
            if lists.len() <= bucket {
                let empty = || List { held: Vec::new(), spilled: Vec::new(), len: 0 };
                lists.resize_with(bucket + 1, empty);
            }
            lists[bucket].len += count;
            match block {
                Stored::Held(block) => lists[bucket].held.push(block),
                Stored::Spilled(block) => lists[bucket].spilled.push(block),
            }
        }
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

    /// Like [`Self::read`], but stops and returns false as soon as `visit` does.
    pub fn read_while(&self, bucket: usize, mut visit: impl FnMut(&[T]) -> bool) -> Result<bool> {
        let lists = self.lists.read().expect("no holder panics");
        let Some(list) = lists.get(bucket) else { return Ok(true) };
        let (mut buffer, mut values) = (Vec::new(), Vec::new());
        for (position, block) in list.held.iter().enumerate() {
            list.held.get(position + 1).inspect(|next| prefetch(next.bytes()));
            if !visit(block.values(&mut values)) {
                return Ok(false);
            }
        }
        for block in &list.spilled {
            self.spill.load(block, &mut buffer, &mut values)?;
            if !visit(&values) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Replaces `values` with one of the blocks that [`Self::read`] visits, by its position.
    pub fn load_block(&self, bucket: usize, position: usize, values: &mut Vec<T>) -> Result<()> {
        let list = &self.lists.read().expect("no holder panics")[bucket];
        match position.checked_sub(list.held.len()) {
            Some(position) => self.spill.load(&list.spilled[position], &mut Vec::new(), values)?,
            None => list.held[position].values(&mut Vec::new()).clone_into(values),
        }
        Ok(())
    }
}

fn prefetch(bytes: &[u8]) {
    (0..bytes.len()).step_by(64).for_each(|at| prefetch_index(bytes, at));
}

/// One thread's values on their way into [`Buckets`].
pub struct BucketWriter<T> {
    open: Vec<Vec<T>>,
    /// Each with its bucket and its length.
    stored: Vec<(usize, usize, Stored<T>)>,
    /// Room to pack a block in.
    packed: Vec<u8>,
    run: Run,
    has_filled_block: bool,
}

impl<T> Default for BucketWriter<T> {
    fn default() -> Self {
        let (open, stored, packed, run) = Default::default();
        Self { open, stored, packed, run, has_filled_block: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_in_order_whatever_the_budget() {
        for (budget, packs) in
            [0, 20_000, 1 << 30].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let (buckets, mut writer) =
                (Buckets { packs, ..Buckets::new(budget) }, BucketWriter::default());
            (0..30_000u64).for_each(|n| buckets.push(&mut writer, n as usize % 3 * 5, n));
            buckets.finish(writer).unwrap();
            let mut values = Vec::<u64>::new();
            buckets.read(5, |block| values.extend(block)).unwrap();
            assert_eq!(values, Vec::from_iter((1..30_000).step_by(3)));
            assert_eq!([4, 5].map(|bucket| buckets.len(bucket)), [0, 10_000]);
            assert_eq!(!buckets.lists.read().unwrap()[10].spilled.is_empty(), budget <= 20_000);
        }
    }
}
