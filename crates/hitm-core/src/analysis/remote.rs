//! Memory that another node serves, summed by mapping.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::AddAssign;

use hashbrown::HashMap;

use super::Context;
use super::cells::Cell;
use super::code_key::CodeKey;
use super::shared_sums::{Adder, SharedSums};
use super::tally::{self, Routes, Sources, Tally};
use super::touch::Spot;
use crate::machine::is_kernel;
use crate::timeline::{MappingCursor, Region, Space};
use crate::{Node, Pid, Source};

/// A mapping with all its growth, or all of a process's memory that has no mapping record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Area {
    region: Region,
    /// The kernel's, for shared memory.
    space: Space,
}

impl Area {
    #[inline(always)]
    pub fn at(cursor: &mut MappingCursor, Spot { space, address, time }: Spot) -> Self {
        if is_kernel(address) {
            return Self { region: Region::UNMAPPED, space: Space::KERNEL };
        }
        match cursor.mapping(space, address, time) {
            Some(mapping) if mapping.shared => {
                Self { region: mapping.region, space: Space::KERNEL }
            }
            Some(mapping) => Self { region: mapping.region, space },
            None => Self { region: Region::UNMAPPED, space },
        }
    }
}

/// The remote loads of one instruction from one area.
#[derive(Clone, Copy)]
pub(super) struct CodeUse {
    pub tally: Tally,
    /// The instruction's address in the lowest pid.
    pub ip: (Pid, u64),
}

impl Default for CodeUse {
    fn default() -> Self {
        Self { tally: Tally::default(), ip: (Pid::UNKNOWN, u64::MAX) }
    }
}

impl AddAssign for CodeUse {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.tally += other.tally;
        self.ip = self.ip.min(other.ip);
    }
}

pub(super) type CodeUses = SharedSums<(Area, CodeKey), CodeUse>;

/// What being on another node costs one area.
#[derive(Default)]
pub(super) struct RemoteUse {
    pub lines: u64,
    /// Its costliest line.
    pub costliest: Option<(u64, Spot)>,
    /// The remote loads, and the other loads of lines that have the remote-memory verdict.
    pub cycles: u64,
    /// The remote loads, by process, the user's and the home node, and source.
    loads: HashMap<(Pid, Node, Node, Source), Tally>,
    /// Its costliest instructions, and how many more there are. [`name_code`] fills them in.
    pub code: Vec<(CodeKey, CodeUse)>,
    pub omitted_code: u64,
}

impl RemoteUse {
    pub fn count(&self) -> u64 {
        self.loads.values().map(|tally| tally.count).sum()
    }

    pub fn pids(&self) -> BTreeSet<Pid> {
        self.loads.keys().filter_map(|(pid, ..)| pid.known()).collect()
    }

    pub fn sources_and_routes(&self) -> (Sources, Routes) {
        let (mut sources, mut routes) = <(Sources, Routes)>::default();
        for (&(_, user, home, source), &tally) in &self.loads {
            sources.add(source, tally);
            routes.add(user, home, tally);
        }
        (sources, routes)
    }

    fn keep_costliest_code(&mut self, most: usize) {
        if self.code.len() > most {
            self.code.select_nth_unstable_by_key(most, |(key, used)| (Reverse(used.tally), *key));
            self.omitted_code += (self.code.len() - most) as u64;
            self.code.truncate(most);
        }
    }
}

impl AddAssign for RemoteUse {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.costliest = self.costliest.max(other.costliest);
        self.cycles += other.cycles;
        tally::merge(&mut self.loads, other.loads);
    }
}

/// Gives each of some areas its `most` costliest instructions.
pub(super) fn name_code(mut areas: HashMap<Area, &mut RemoteUse>, code: CodeUses, most: usize) {
    for ((area, key), used) in code.into_shards().into_iter().flatten() {
        let Some(area) = areas.get_mut(&area) else { continue };
        area.code.push((key, used));
        if area.code.len() > most.saturating_mul(16) {
            area.keep_costliest_code(most);
        }
    }
    areas.into_values().for_each(|area| area.keep_costliest_code(most));
}

/// One worker's sums.
pub(super) struct RemoteUses<'a> {
    context: Context<'a>,
    areas: HashMap<Area, RemoteUse>,
    code: Adder<'a, (Area, CodeKey), CodeUse>,
    code_cursor: MappingCursor<'a>,
}

impl<'a> RemoteUses<'a> {
    pub fn new(context: Context<'a>, code: &'a CodeUses) -> Self {
        let code_cursor = MappingCursor::new(context.timeline);
        Self { context, areas: HashMap::new(), code: code.adder(), code_cursor }
    }

    /// Adds one line's remote loads. `spot` is where the line is.
    #[inline(always)]
    pub fn add_line<'c>(
        &mut self,
        area: Area,
        spot: Spot,
        remote: impl Iterator<Item = &'c Cell>,
        other_cycles: u64,
    ) {
        let (sums, mut cycles) = (self.areas.entry(area).or_default(), other_cycles);
        for &Cell { ref touch, tally, .. } in remote {
            let pid = self.context.timeline.owner(touch.space);
            cycles += tally.cycles;
            *sums.loads.entry((pid, touch.node, touch.home, touch.source)).or_default() += tally;
            let key = touch.code_key(&mut self.code_cursor);
            self.code.add((area, key), key.offset, CodeUse { tally, ip: (pid, touch.ip) });
        }
        sums.lines += 1;
        sums.cycles += cycles;
        if sums.costliest < Some((cycles, spot)) {
            sums.costliest = Some((cycles, spot));
        }
    }

    pub fn into_areas(self) -> HashMap<Area, RemoteUse> {
        self.areas
    }
}
