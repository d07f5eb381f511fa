//! Memory that another node serves, summed by mapping.

use std::ops::AddAssign;

use hashbrown::HashMap;

use super::cells::Cell;
use super::tally::{self, Routes, Sources, Tally};
use super::touch::Spot;
use crate::Nanos;
use crate::machine::is_kernel;
use crate::timeline::{MappingCursor, Region, Space};

/// A mapping with all its growth, or all of a process's memory that has no mapping record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Area {
    region: Option<Region>,
    /// None for shared memory.
    space: Option<Space>,
}

impl Area {
    #[inline]
    pub fn at(cursor: &mut MappingCursor, Spot { space, address, time }: Spot) -> Self {
        if is_kernel(address) {
            return Self { region: None, space: Some(Space::KERNEL) };
        }
        let mapping = cursor.mapping(space, address, time);
        let is_shared = mapping.is_some_and(|mapping| mapping.shared);
        Self { region: mapping.map(|mapping| mapping.region), space: (!is_shared).then_some(space) }
    }
}

/// The loads of one instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct CodeUse {
    pub tally: Tally,
    /// Negated, so that the default stands for none.
    first_time: u64,
}

impl CodeUse {
    pub fn time(self) -> Nanos {
        Nanos(!self.first_time)
    }
}

impl AddAssign for CodeUse {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.tally += other.tally;
        self.first_time = self.first_time.max(other.first_time);
    }
}

/// What being on another node costs one area.
#[derive(Default)]
pub(super) struct RemoteUse {
    pub lines: u64,
    /// Its costliest line.
    pub costliest: Option<(u64, Spot)>,
    /// The remote loads.
    pub sources: Sources,
    pub routes: Routes,
    /// The cost of the other loads of lines that have the remote-memory verdict.
    pub other_cycles: u64,
    pub code: HashMap<(Space, u64), CodeUse>,
}

impl RemoteUse {
    /// Adds one line's remote loads. `spot` is where the line is.
    pub fn add_line<'a>(
        &mut self,
        spot: Spot,
        remote: impl Iterator<Item = &'a Cell>,
        other_cycles: u64,
    ) {
        let mut cycles = other_cycles;
        for Cell { touch, tally, .. } in remote {
            cycles += tally.cycles;
            self.sources.add(touch.source, *tally);
            self.routes.add(touch.node, touch.home, *tally);
            *self.code.entry((touch.space, touch.ip)).or_default() +=
                CodeUse { tally: *tally, first_time: !touch.time.0 };
        }
        self.lines += 1;
        self.other_cycles += other_cycles;
        self.costliest = self.costliest.max(Some((cycles, spot)));
    }

    pub fn cycles(&self) -> u64 {
        self.sources.total().cycles + self.other_cycles
    }
}

impl AddAssign for RemoteUse {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.costliest = self.costliest.max(other.costliest);
        self.sources += &other.sources;
        self.routes += other.routes;
        self.other_cycles += other.other_cycles;
        tally::merge(&mut self.code, other.code);
    }
}
