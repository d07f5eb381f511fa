//! Groups one bucket's touches by line.

use std::hash::BuildHasher;
use std::iter;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::Context;
use super::tally::Tally;
use super::touch::Touch;
use crate::timeline::Location;
use crate::{Nanos, Place, Source};

/// A line's first touches each get a cell: few are alike, and looking would cost more than it saves.
const UNMERGED: u32 = 256;
const NONE: u32 = u32::MAX;

/// Touches of one line that differ only in time and latency.
pub(super) struct Cell {
    /// The earliest.
    pub touch: Touch,
    pub last: Nanos,
    pub tally: Tally,
    line: u32,
    next: u32,
}

impl Cell {
    #[inline(always)]
    fn takes(&self, line: u32, touch: &Touch) -> bool {
        let key = |touch: &Touch| {
            (
                touch.address,
                touch.ip,
                touch.tid,
                touch.space,
                touch.node,
                touch.home,
                touch.kind,
                class_of(touch.source),
            )
        };
        self.line == line && key(&self.touch) == key(touch)
    }
}

#[derive(Clone, Copy)]
pub(super) struct LineCells {
    pub location: Location,
    first: u32,
    len: u32,
}

#[derive(Default)]
pub(super) struct CellTable {
    pub lines: Vec<LineCells>,
    by_location: HashMap<Location, u32>,
    cells: Vec<Cell>,
    merging: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl CellTable {
    pub fn clear(&mut self) {
        self.lines.clear();
        self.by_location.clear();
        self.cells.clear();
        self.merging.clear();
    }

    #[inline]
    pub fn add(&mut self, context: Context, touch: &Touch) {
        let location = touch.line(context);
        let number = *self.by_location.entry(location).or_insert_with(|| {
            self.lines.push(LineCells { location, first: NONE, len: 0 });
            self.lines.len() as u32 - 1
        });
        let (line, new) = (&mut self.lines[number as usize], self.cells.len() as u32);
        if line.len >= UNMERGED {
            let Self { cells, merging, hasher, .. } = self;
            let hash = |touch: &Touch| {
                hasher.hash_one((
                    touch.ip ^ class_of(touch.source).index() as u64,
                    touch.address ^ u64::from(touch.tid.0) << 32,
                ))
            };
            if let Some(&found) =
                merging.find(hash(touch), |&cell| cells[cell as usize].takes(number, touch))
            {
                let cell = &mut cells[found as usize];
                (cell.touch.time, cell.last) =
                    (Nanos::min(cell.touch.time, touch.time), cell.last.max(touch.time));
                cell.tally += Tally::one(touch.latency);
                return;
            }
            merging.insert_unique(hash(touch), new, |&cell| hash(&cells[cell as usize].touch));
        }
        self.cells.push(Cell {
            touch: *touch,
            last: touch.time,
            tally: Tally::one(touch.latency),
            line: number,
            next: line.first,
        });
        (line.first, line.len) = (new, line.len + 1);
    }

    pub fn line(&self, location: Location) -> Option<LineCells> {
        self.by_location.get(&location).map(|&number| self.lines[number as usize])
    }

    /// In no particular order.
    #[inline]
    pub fn cells(&self, line: LineCells) -> impl Iterator<Item = &Cell> + Clone {
        iter::successors(self.cells.get(line.first as usize), |cell| {
            self.cells.get(cell.next as usize)
        })
    }
}

/// Judging tells remote sources apart, and otherwise only transfers from the rest.
#[inline]
fn class_of(source: Source) -> Source {
    let local =
        if source.is_transfer() { Source::transfer(Place::PeerCore) } else { Source::UNKNOWN };
    if source.is_remote() { source } else { local }
}
