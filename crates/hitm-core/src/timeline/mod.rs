//! Which threads, address spaces and mappings existed when.
//!
//! The timeline is built once and never changes, so samples can be looked up in any order.

mod build;
mod cursor;
mod history;
mod images;
mod objects;
mod ranges;
mod switches;

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(crate) use cursor::MappingCursor;
pub(crate) use history::{Change, FileId, History, MapRecord};
use ranges::{RangeIndex, RangeSet};
pub(crate) use switches::{Schedule, Switch};

use crate::digest::{Digest, scramble};
use crate::id_table::IdTable;
use crate::machine::is_kernel;
use crate::module::{Module, ModuleAddress, ModuleId};
use crate::symbols::{SymbolPaths, Symbols};
use crate::{Access, Nanos, Pid, Tid};

/// An address space: a process from a fork or an exec to the next.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable,
)]
#[repr(transparent)]
pub struct Space(u32);

impl Space {
    /// The kernel's half of every address space.
    pub const KERNEL: Self = Self(0);
    /// Marks a process that no record describes. The other bits are its pid.
    const UNDESCRIBED: u32 = 1 << 31;

    /// A number that no other space has.
    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0
    }
}

/// A body of memory in which equal offsets are the same bytes: the kernel, a shared object, or a
/// process's private memory until something else is mapped over it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable,
)]
#[repr(transparent)]
pub struct Memory(u32);

impl Memory {
    /// Memory below this number belongs to the [`Space`] of the same number.
    const FIRST_SHARED: u32 = 1 << 29;
    const FIRST_REMAPPED: u32 = 1 << 30;

    /// A number that no other memory has.
    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0
    }

    /// Whether it is an object mapped with `MAP_SHARED`.
    #[inline]
    pub fn is_shared(self) -> bool {
        (Self::FIRST_SHARED..Self::FIRST_REMAPPED).contains(&self.0)
    }
}

/// A byte of memory, the same whichever process touches it at whichever address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// The memory that holds it.
    pub memory: Memory,
    /// Its offset in a shared object, or else its address.
    pub offset: u64,
}

impl Location {
    /// The start of the aligned block of `size` bytes, a power of two, that holds it.
    #[inline]
    pub fn aligned(self, size: u64) -> Self {
        Self { offset: self.offset & !(size - 1), ..self }
    }
}

impl Digest for Location {
    #[inline(always)]
    fn digest(self) -> u64 {
        scramble(self.offset ^ u64::from(self.memory.0).rotate_right(20))
    }
}

/// Mappings that grew from, or re-protected, one another, or that share one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Region(u32);

impl Region {
    /// Stands for memory that no record describes.
    pub(crate) const UNMAPPED: Self = Self(u32::MAX);

    /// A number that no other region has.
    #[inline]
    pub(crate) fn number(self) -> u32 {
        self.0
    }
}

/// One mapping record.
#[derive(Clone, Debug)]
pub struct Mapping {
    /// Its addresses.
    pub range: Range<u64>,
    /// The offset of its start in the mapped object.
    pub offset: u64,
    /// When it was made.
    pub since: Nanos,
    /// What is mapped.
    pub module: ModuleId,
    /// What it belongs to.
    pub region: Region,
    /// Whether it was mapped with `MAP_SHARED`.
    pub shared: bool,
    /// Whether it can be executed.
    pub executable: bool,
    /// Whether it can be written.
    pub writable: bool,
    /// Whether offsets in its module are run-time addresses.
    is_absolute: bool,
    prot: u8,
    object: objects::ObjectId,
}

impl Mapping {
    /// Whether it is private memory with no file behind it.
    #[inline]
    pub fn is_anonymous(&self) -> bool {
        self.object == objects::ObjectId::ANONYMOUS
    }

    /// The place in the mapped module that an address stands for.
    #[inline]
    pub fn module_address(&self, address: u64) -> ModuleAddress {
        let in_file = address.wrapping_sub(self.range.start).wrapping_add(self.offset);
        ModuleAddress {
            module: self.module,
            offset: if self.is_absolute { address } else { in_file },
        }
    }
}

/// A thread from its creation, or a change of its name, on.
#[derive(Clone, Copy)]
struct Task {
    pid: Pid,
    name: Option<u32>,
}

struct SpaceMaps {
    pid: Pid,
    /// The space that it was forked from, and when.
    parent: Option<(Space, Nanos)>,
    /// Positions in [`Timeline::mappings`].
    mappings: Option<Box<RangeIndex<u32>>>,
    /// Only where an address is not simply this space's own: the memory, and what to add to the
    /// address. Most spaces have none.
    exceptions: Option<Box<RangeIndex<(Memory, u64)>>>,
}

/// Values in time order. The first also holds before its time, since clocks and records can lag.
#[derive(Clone)]
struct Versions<T> {
    first: T,
    later: Vec<(Nanos, T)>,
}

impl<T> Versions<T> {
    #[inline]
    fn at(&self, time: Nanos) -> &T {
        let count = self.later.partition_point(|(since, _)| *since <= time);
        self.later[..count].last().map_or(&self.first, |(_, value)| value)
    }

    /// The last value, and from when it holds.
    fn last(&self) -> (Nanos, &T) {
        self.later.last().map_or((Nanos(0), &self.first), |(since, value)| (*since, value))
    }
}

/// The threads, address spaces and mappings of a recording.
pub struct Timeline {
    tasks: HashMap<Tid, Versions<Task>>,
    processes: HashMap<Pid, Versions<Space>>,
    /// By thread: its process and space from some time to the end, which most samples fall in.
    final_spaces: IdTable<(Nanos, Pid, Space)>,
    thread_names: Vec<String>,
    spaces: Vec<SpaceMaps>,
    mappings: Vec<Mapping>,
    modules: Arc<Vec<Module>>,
    kernel_module: ModuleId,
    /// By module: whether a file of its path is ever mapped as code.
    has_code: Vec<bool>,
    /// By object: whether any process can write to it through a shared mapping.
    is_shared_writably: Vec<bool>,
    /// The addresses at which any process ever has shared memory.
    shared: RangeSet,
    /// Those of them that show an object which is also mapped at another address, or not in whole pages.
    aliased: RangeSet,
    /// The addresses that are in any space's `exceptions`.
    exceptional: RangeSet,
}

impl Timeline {
    /// Everything that was mapped, by [`ModuleId`].
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// Prepares to name addresses in its modules.
    pub fn symbols(&self, paths: &SymbolPaths) -> Symbols {
        Symbols::sharing(self.modules.clone(), paths)
    }

    /// Every mapping record, in time order.
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    /// About how many bytes it takes.
    pub(crate) fn approximate_size(&self) -> usize {
        2 * size_of_val(&self.mappings[..])
            + 160 * (self.spaces.len() + self.tasks.len() + self.modules.len())
    }

    /// The process that a thread belongs to.
    #[inline]
    pub fn pid_of(&self, tid: Tid, time: Nanos) -> Pid {
        self.tasks.get(&tid).map_or(Pid::UNKNOWN, |task| task.at(time).pid)
    }

    /// A sample's process: the one that it names, or else that of its thread.
    #[inline]
    pub fn process_of(&self, pid: Pid, tid: Tid, time: Nanos) -> Pid {
        pid.known().unwrap_or_else(|| self.pid_of(tid, time))
    }

    /// A thread's name, safe to print.
    pub fn thread_name(&self, tid: Tid, time: Nanos) -> Option<&str> {
        Some(self.numbered_thread_name(self.thread_name_number(tid, time)?))
    }

    /// A number that stands for a thread's name. Equal names have equal numbers.
    #[inline]
    pub(crate) fn thread_name_number(&self, tid: Tid, time: Nanos) -> Option<u32> {
        self.tasks.get(&tid)?.at(time).name
    }

    pub(crate) fn numbered_thread_name(&self, number: u32) -> &str {
        &self.thread_names[number as usize]
    }

    /// The only thread of a process, if it never had another.
    pub(crate) fn only_thread_of(&self, pid: Pid) -> Option<Tid> {
        let mut threads = self.tasks.iter().filter(|(_, task)| task.at(Nanos::UNKNOWN).pid == pid);
        threads.next().filter(|_| threads.next().is_none()).map(|(tid, _)| *tid)
    }

    /// The address space of a process.
    #[inline]
    pub fn space(&self, pid: Pid, time: Nanos) -> Space {
        self.processes
            .get(&pid)
            .map_or(Space(Space::UNDESCRIBED | pid.0), |spaces| *spaces.at(time))
    }

    /// The address space in which an access was made.
    #[inline(always)]
    pub fn space_of(&self, access: &Access) -> Space {
        self.space_of_thread(access.pid, access.tid, access.time)
    }

    /// The address space of a thread, whose process may be unknown.
    #[inline(always)]
    pub(crate) fn space_of_thread(&self, pid: Pid, tid: Tid, time: Nanos) -> Space {
        match self.final_spaces.get(tid.0.into()) {
            Some(&(since, own, space))
                if since <= time && pid.known().is_none_or(|pid| pid == own) =>
            {
                space
            }
            _ => self.space_of_task(pid, tid, time),
        }
    }

    #[inline(never)]
    fn space_of_task(&self, pid: Pid, tid: Tid, time: Nanos) -> Space {
        // Among several processes, a thread of none shares memory with no other: a guess could merge
        // two lines.
        let only_process =
            || self.processes.keys().next().copied().filter(|_| self.processes.len() == 1);
        let pid = self.process_of(pid, tid, time).known().or_else(only_process);
        self.space(pid.unwrap_or(Pid(tid.0)), time)
    }

    /// The process that has an address space.
    #[inline]
    pub fn owner(&self, space: Space) -> Pid {
        match self.spaces.get(space.0 as usize) {
            Some(maps) => maps.pid,
            None if space.0 == u32::MAX => Pid::UNKNOWN,
            None => Pid(space.0 & !Space::UNDESCRIBED),
        }
    }

    /// The first answer from a space or, as they were at each fork, its ancestors.
    #[inline]
    fn inherited<T>(
        &self,
        space: Space,
        time: Nanos,
        ask: impl Fn(&SpaceMaps, Nanos) -> Option<T>,
    ) -> Option<T> {
        let (mut maps, mut time) = (self.spaces.get(space.0 as usize)?, time);
        loop {
            if let Some(answer) = ask(maps, time) {
                return Some(answer);
            }
            let (parent, forked) = maps.parent?;
            (maps, time) = (&self.spaces[parent.0 as usize], forked);
        }
    }

    /// The mapping that holds an address.
    ///
    /// Clocks can disagree, so the first mapping of an address is also found before its time.
    #[inline]
    pub fn mapping(&self, space: Space, address: u64, time: Nanos) -> Option<&Mapping> {
        let space = if is_kernel(address) { Space::KERNEL } else { space };
        let position =
            self.inherited(space, time, |maps, time| maps.mappings.as_ref()?.get(address, time))?;
        Some(&self.mappings[position as usize])
    }

    /// Whether nobody can write to a mapping's memory.
    pub(crate) fn is_read_only(&self, mapping: &Mapping) -> bool {
        !(mapping.writable || mapping.shared && self.is_shared_writably[mapping.object.0 as usize])
    }

    /// The place in a module that an address stands for.
    #[inline]
    pub fn module_address(&self, space: Space, address: u64, time: Nanos) -> Option<ModuleAddress> {
        self.module_address_in(self.mapping(space, address, time), address)
    }

    #[inline]
    fn module_address_in(&self, mapping: Option<&Mapping>, address: u64) -> Option<ModuleAddress> {
        match mapping {
            Some(mapping) => Some(mapping.module_address(address)),
            None => is_kernel(address)
                .then_some(ModuleAddress { module: self.kernel_module, offset: address }),
        }
    }

    /// The byte of memory that an address stands for.
    #[inline(always)]
    pub fn locate(&self, space: Space, address: u64, time: Nanos) -> Location {
        if self.exceptional.contains(address) && !is_kernel(address) {
            return self.locate_exception(space, address, time);
        }
        let space = if is_kernel(address) { Space::KERNEL } else { space };
        Location { memory: Memory(space.0), offset: address }
    }

    fn locate_exception(&self, space: Space, address: u64, time: Nanos) -> Location {
        let exception = self.inherited(space, time, |maps, time| {
            let (memory, bias) = maps.exceptions.as_ref()?.get(address, time)?;
            // A child gets its own copy of what its parent had mapped privately.
            let is_own = std::ptr::eq(maps, &self.spaces[space.0 as usize]);
            Some(if is_own || memory.is_shared() { (memory, bias) } else { (Memory(space.0), 0) })
        });
        let (memory, bias) = exception.unwrap_or((Memory(space.0), 0));
        Location { memory, offset: address.wrapping_add(bias) }
    }

    /// Whether the bytes at an address may be at another too, in this process or any other.
    #[inline]
    pub(crate) fn may_have_alias(&self, address: u64) -> bool {
        self.aliased.contains(address)
    }
}
