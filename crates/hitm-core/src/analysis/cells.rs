//! Groups one bucket's touches by line.

use hashbrown::HashMap;

use super::Context;
use super::numbering::Numbering;
use super::tally::Tally;
use super::touch::Touch;
use crate::timeline::{Location, Space};
use crate::{AccessKind, Nanos, Node, Source, Tid};

/// A line's first touches each get a cell, since merging costs more time than it saves. Later ones
/// are merged, so that a line that is hot for hours still fits in memory.
const UNMERGED: usize = 1 << 16;

/// Touches of one line that differ only in time and latency.
pub(super) struct Cell {
    /// The earliest.
    pub touch: Touch,
    pub last: Nanos,
    pub tally: Tally,
}

/// Line, address, instruction, thread, space, the user's and the home node, source and kind.
type CellKey = (usize, u64, u64, Tid, Space, Node, Node, Source, AccessKind);

#[derive(Default)]
pub(super) struct CellTable {
    lines: Numbering<Location>,
    /// By line number. The lists are reused from bucket to bucket.
    cells: Vec<Vec<Cell>>,
    merged: HashMap<CellKey, usize>,
}

impl CellTable {
    pub fn clear(&mut self) {
        for (number, cells) in self.cells.iter_mut().enumerate().take(self.lines.keys().len()) {
            cells.clear();
            // Hot lines show up first, so only the first lists are worth keeping large.
            cells.shrink_to(if number < 4 { UNMERGED } else { 16 });
        }
        self.lines.clear();
        self.merged.clear();
    }

    #[inline(always)]
    pub fn add(&mut self, context: Context, touch: &Touch) {
        let location = touch.line(context);
        let line = self.lines.number(location, location.offset);
        if self.cells.len() == line {
            self.cells.push(Vec::with_capacity(1));
        }
        if self.cells[line].len() < UNMERGED || !self.merge(line, touch) {
            self.cells[line].push(Cell {
                touch: *touch,
                last: touch.time,
                tally: Tally::one(touch.latency),
            });
        }
    }

    /// Returns false if the touch is the first of its kind, and must get the line's next cell.
    fn merge(&mut self, line: usize, touch: &Touch) -> bool {
        let Touch { address, ip, tid, space, node, home, source, kind, time, latency } = *touch;
        let cells = &mut self.cells[line];
        let position = *self
            .merged
            .entry((line, address, ip, tid, space, node, home, source, kind))
            .or_insert(cells.len());
        let Some(cell) = cells.get_mut(position) else { return false };
        (cell.touch.time, cell.last) = (time.min(cell.touch.time), time.max(cell.last));
        cell.tally += Tally::one(latency);
        true
    }

    /// In no particular order.
    pub fn lines(&self) -> impl Iterator<Item = (Location, &[Cell])> {
        self.lines.keys().iter().zip(&self.cells).map(|(&location, cells)| (location, &cells[..]))
    }

    #[inline]
    pub fn cells(&self, location: Location) -> Option<&[Cell]> {
        self.lines.get(location).map(|line| &self.cells[line][..])
    }
}
