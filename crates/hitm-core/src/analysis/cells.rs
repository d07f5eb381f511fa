//! Groups one bucket's touches by line, in bounded memory.

use hashbrown::HashMap;

use super::Context;
use super::numbering::Numbering;
use super::tally::Tally;
use super::touch::Touch;
use crate::buckets::Buckets;
use crate::digest::scramble;
use crate::timeline::{Location, Space};
use crate::{AccessKind, Nanos, Node, Result, Source, Tid};

/// The cells that the workers together hold at once, and the fewest that one of them does.
const ALL_CELLS: usize = 1 << 18;
const FEWEST_CELLS: usize = 1 << 14;

/// Touches of one line that differ only in time and latency.
pub(super) struct Cell {
    /// The earliest.
    pub touch: Touch,
    /// The position of the line's cell before this one.
    earlier: u32,
    pub last: Nanos,
    pub tally: Tally,
}

/// The end of one line's list of cells.
#[derive(Clone, Copy)]
struct Chain {
    last: u32,
    len: u32,
}

impl Chain {
    const EMPTY: Self = Self { last: u32::MAX, len: 0 };
}

/// The cells of one line.
#[derive(Clone)]
pub(super) struct Cells<'a> {
    all: &'a [Cell],
    next: u32,
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a Cell;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a Cell> {
        self.all.get(self.next as usize).inspect(|cell| self.next = cell.earlier)
    }
}

/// A line that has cells.
pub(super) type Line<'a> = (Location, Cells<'a>);

/// The lines in one block of memory.
pub(super) enum Block<'a> {
    Single(Line<'a>),
    Pair([Line<'a>; 2]),
}

/// The blocks whose hashes start with some bits.
#[derive(Clone, Copy)]
struct Share {
    mask: u64,
    bits: u64,
}

impl Share {
    const ALL: Self = Self { mask: 0, bits: 0 };

    #[inline(always)]
    fn holds(self, block: Location) -> bool {
        self.mask == 0 || scramble(block.digest()) & self.mask == self.bits
    }

    /// Its parts, of which there are as many as the next power of two.
    fn split(self, parts: usize) -> impl Iterator<Item = Self> {
        let free = self.mask.trailing_zeros().saturating_sub(parts.next_power_of_two().ilog2());
        let mask = u64::MAX << free;
        (0..=(mask ^ self.mask) >> free)
            .map(move |part| Self { mask, bits: self.bits | part << free })
    }
}

/// Line, address, instruction, thread, space, the user's and the home node, source and kind.
type CellKey = (u32, u64, u64, Tid, Space, Node, Node, Source, AccessKind);

/// Its tables are reused from bucket to bucket.
pub(super) struct CellTable<'a> {
    context: Context<'a>,
    most_cells: usize,
    blocks: Numbering<Location>,
    /// By block number and then line.
    chains: Vec<[Chain; 2]>,
    cells: Vec<Cell>,
    merged: HashMap<CellKey, u32>,
}

impl<'a> CellTable<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            most_cells: (ALL_CELLS / rayon::current_num_threads()).max(FEWEST_CELLS),
            blocks: Numbering::default(),
            chains: Vec::new(),
            cells: Vec::new(),
            merged: HashMap::new(),
        }
    }

    /// Visits a bucket's lines, in no particular order.
    ///
    /// A bucket with too many is read several times, for a share of them each time.
    pub fn group(
        &mut self,
        touches: &Buckets<Touch>,
        bucket: usize,
        mut visit: impl FnMut(Block),
    ) -> Result<()> {
        let mut shares = vec![Share::ALL];
        while let Some(share) = shares.pop() {
            self.blocks.clear();
            self.chains.clear();
            self.cells.clear();
            self.merged.clear();
            // One block cannot be shared out, and neither can those with one hash.
            let is_full = |table: &Self| {
                table.cells.len() > table.most_cells
                    && table.chains.len() > 1
                    && share.mask & 1 == 0
            };
            let mut read = 0;
            let is_whole = touches.read_while(bucket, |block| {
                self.add_all(block, share);
                read += block.len();
                !is_full(self)
            })?;
            if is_whole {
                self.blocks().for_each(&mut visit);
            } else {
                // Some room is left, since the parts will differ in size.
                shares.extend(share.split((touches.len(bucket) * 9 / 8).div_ceil(read)));
            }
        }
        Ok(())
    }

    fn add_all(&mut self, touches: &[Touch], share: Share) {
        let pair_bit = self.context.pair_bit();
        for touch in touches {
            let line = touch.line(self.context);
            let block = Location { offset: line.offset & !pair_bit, ..line };
            if share.holds(block) {
                self.add(block, usize::from(line != block), touch);
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, block: Location, half: usize, touch: &Touch) {
        let number = self.blocks.number(block, block.digest());
        if number == self.chains.len() {
            self.chains.push([Chain::EMPTY; 2]);
        }
        // A line's first touches each get a cell, since merging costs more time than it saves.
        // Later ones are merged, so that a line that is hot for hours still fits in memory.
        let chain = self.chains[number][half];
        if chain.len as usize > self.most_cells / 4 && self.merge((2 * number + half) as u32, touch)
        {
            return;
        }
        self.chains[number][half] = Chain { last: self.cells.len() as u32, len: chain.len + 1 };
        let (last, tally) = (touch.time, Tally::one(touch.latency));
        self.cells.push(Cell { touch: *touch, earlier: chain.last, last, tally });
    }

    /// Returns false if the touch is the first of its kind, and must get the next cell.
    #[inline(never)]
    fn merge(&mut self, line: u32, touch: &Touch) -> bool {
        let Touch { address, ip, tid, space, node, home, source, kind, time, latency } = *touch;
        let position = *self
            .merged
            .entry((line, address, ip, tid, space, node, home, source, kind))
            .or_insert(self.cells.len() as u32);
        let Some(cell) = self.cells.get_mut(position as usize) else { return false };
        (cell.touch.time, cell.last) = (time.min(cell.touch.time), time.max(cell.last));
        cell.tally += Tally::one(latency);
        true
    }

    #[inline(always)]
    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.blocks.keys().iter().zip(&self.chains).map(|(&block, chains)| {
            let line = |half: usize| {
                let offset = block.offset | (self.context.pair_bit() * half as u64);
                (Location { offset, ..block }, Cells { all: &self.cells, next: chains[half].last })
            };
            if (chains[0].len > 0) & (chains[1].len > 0) {
                Block::Pair([line(0), line(1)])
            } else {
                Block::Single(line(usize::from(chains[0].len == 0)))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_share_hold_each_of_its_hashes_once() {
        let parts = Vec::from_iter(Share::ALL.split(3).flat_map(|part| part.split(2)));
        assert_eq!(parts.len(), 8);
        for hash in (0..1000).map(scramble) {
            assert_eq!(parts.iter().filter(|part| hash & part.mask == part.bits).count(), 1);
        }
        let narrowest = Share { mask: u64::MAX << 1, bits: 6 };
        assert_eq!(Vec::from_iter(narrowest.split(16).map(|part| part.bits)), [6, 7]);
    }
}
