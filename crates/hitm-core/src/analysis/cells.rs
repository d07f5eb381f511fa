//! Groups one bucket's touches by line.

use std::iter;

use foldhash::HashMap;

use super::Context;
use super::tally::Tally;
use super::touch::Touch;
use crate::timeline::{Location, Space};
use crate::{AccessKind, Nanos, Node, Place, Source, Tid};

/// A line's first touches each get a cell: few are alike, and looking would cost more than it saves.
const UNMERGED: u32 = 256;
const NONE: u32 = u32::MAX;

/// Touches of one line that differ only in time and latency.
pub(super) struct Cell {
    /// The earliest.
    pub touch: Touch,
    pub last: Nanos,
    pub tally: Tally,
    next: u32,
}

#[derive(PartialEq, Eq, Hash)]
struct CellKey {
    line: u32,
    address: u64,
    ip: u64,
    tid: Tid,
    space: Space,
    nodes: (Node, Node),
    source: Source,
    kind: AccessKind,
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
    by_key: HashMap<CellKey, u32>,
}

impl CellTable {
    pub fn clear(&mut self) {
        self.lines.clear();
        self.by_location.clear();
        self.cells.clear();
        self.by_key.clear();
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
            let Touch { address, ip, tid, space, node, home, source, kind, .. } = *touch;
            let key = CellKey {
                line: number,
                address,
                ip,
                tid,
                space,
                nodes: (node, home),
                source: class_of(source),
                kind,
            };
            if let Some(cell) = self.cells.get_mut(*self.by_key.entry(key).or_insert(new) as usize)
            {
                (cell.touch.time, cell.last) =
                    (cell.touch.time.min(touch.time), cell.last.max(touch.time));
                cell.tally += Tally::one(touch.latency);
                return;
            }
        }
        self.cells.push(Cell {
            touch: *touch,
            last: touch.time,
            tally: Tally::one(touch.latency),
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
