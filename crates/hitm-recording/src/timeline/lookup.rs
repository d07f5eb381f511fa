//! The finished timeline, and the questions that it answers.

use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_support::tables::id_table::IdTable;
use hitm_symbols::module::{Module, ModuleAddress, ModuleId, ModuleKind};
use hitm_symbols::module_list::ModuleList;
use hitm_symbols::{SampledCode, SymbolPaths, Symbols};

use super::copies::Copies;
use super::mapping::Mapping;
use super::memory::{Location, Memory, Space};
use super::ranges::{RangeIndex, RangeSet};
use super::versions::Versions;
use crate::{Access, Nanos, Pid, Tid, is_kernel};

/// A thread from its creation, or a change of its name, on.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub pid: Pid,
    pub name: Option<u32>,
}

pub(super) struct SpaceMaps {
    pub pid: Pid,
    /// The space that it was forked from, and when.
    pub parent: Option<(Space, Nanos)>,
    /// Positions in [`Timeline::mappings`].
    pub mappings: Option<Box<RangeIndex<u32>>>,
    /// Only where an address is not simply this space's own: the memory, and what to add to the
    /// address. Most spaces have none.
    pub exceptions: Option<Box<RangeIndex<(Memory, u64)>>>,
}

/// The threads, address spaces and mappings of a recording.
pub struct Timeline {
    pub(super) tasks: HashMap<Tid, Versions<Task>>,
    pub(super) processes: HashMap<Pid, Versions<Space>>,
    /// By thread: its process and space from some time to the end, which most samples fall in.
    pub(super) final_spaces: IdTable<(Nanos, Pid, Space)>,
    pub(super) thread_names: Vec<String>,
    pub(super) spaces: Vec<SpaceMaps>,
    pub(super) mappings: Vec<Mapping>,
    pub(super) modules: Arc<ModuleList>,
    pub(super) copies: Copies,
    pub(super) kernel_module: ModuleId,
    pub(crate) sampled_code: Arc<SampledCode>,
    /// By module: whether a file of its path is ever mapped as code.
    pub(super) has_code: Vec<bool>,
    /// By object: whether any process can write to it through a shared mapping.
    pub(super) is_shared_writably: Vec<bool>,
    /// The addresses that show a shared object which is also mapped at another, or not in whole pages.
    pub(super) aliased: RangeSet,
    /// The addresses that are in any space's `exceptions`.
    pub(super) exceptional: RangeSet,
}

impl Timeline {
    /// Everything that was mapped, in the order of [`ModuleId`].
    pub fn modules(&self) -> impl ExactSizeIterator<Item = Module> {
        self.modules.ids().map(|id| self.module(id))
    }

    /// A copy of one of [`Self::modules`]. It panics if there is no such module.
    pub fn module(&self, id: ModuleId) -> Module {
        self.modules.get(id)
    }

    /// A module's path, without a copy.
    pub fn module_path(&self, id: ModuleId) -> &Path {
        self.modules.path(id)
    }

    /// Whether a module is a file that nothing ever maps as code, and so has no variables.
    pub fn is_data_file(&self, id: ModuleId) -> bool {
        !self.has_code[id.0 as usize] && *self.modules.kind(id) == ModuleKind::File
    }

    /// Whether a module is one that the kernel loaded, and so linked only then.
    pub(crate) fn is_loaded_by_kernel(&self, id: ModuleId) -> bool {
        matches!(self.modules.kind(id), ModuleKind::KernelModule { .. })
    }

    /// Prepares to name addresses in its modules.
    pub fn symbols(&self, paths: &SymbolPaths) -> Symbols {
        Symbols::sharing(self.modules.clone(), paths, Some(self.sampled_code.clone()))
    }

    /// The same for its modules as a container knows them.
    pub(crate) fn symbols_as(&self, modules: &[Module], paths: &SymbolPaths) -> Symbols {
        Symbols::sharing(Arc::new(ModuleList::of(modules)), paths, Some(self.sampled_code.clone()))
    }

    /// Whether only samples can show that a file for a module is wrong. A kallsyms has no build ID.
    pub(crate) fn needs_proof(&self, id: ModuleId) -> bool {
        match self.modules.kind(id) {
            ModuleKind::Kernel { .. } => true,
            ModuleKind::File => !self.modules.has_build_id(id),
            ModuleKind::KernelModule { .. } | ModuleKind::Jit { .. } => false,
        }
    }

    /// Where the kernel's mapping ends, if that is at one of its symbols. Where perf knows none, the
    /// mapping reaches to the next module or to the end of memory.
    pub(crate) fn kernel_end(&self) -> Option<u64> {
        const LARGEST_KERNEL: u64 = 256 << 20;
        let own = &self.mappings.iter().find(|it| it.module == self.kernel_module)?.range;
        let adjoins = self.mappings.iter().any(|it| it.range.start.wrapping_sub(own.end) <= 1);
        (!adjoins && (1..LARGEST_KERNEL).contains(&(own.end - own.start))).then_some(own.end)
    }

    /// Every mapping record, in time order.
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    /// About how many bytes it takes.
    pub fn approximate_size(&self) -> usize {
        2 * size_of_val(&self.mappings[..])
            + 160 * (self.spaces.len() + self.tasks.len())
            + self.modules.approximate_size()
    }

    /// The process that a thread belongs to.
    #[inline]
    pub fn pid_of(&self, tid: Tid, time: Nanos) -> Pid {
        self.tasks.get(&tid).map_or(Pid::UNKNOWN, |task| task.at(time).pid)
    }

    /// Whether any record names a thread.
    pub(crate) fn has_thread(&self, tid: Tid) -> bool {
        self.tasks.contains_key(&tid)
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
    pub fn thread_name_number(&self, tid: Tid, time: Nanos) -> Option<u32> {
        self.tasks.get(&tid)?.at(time).name
    }

    /// Undoes [`Self::thread_name_number`].
    pub fn numbered_thread_name(&self, number: u32) -> &str {
        &self.thread_names[number as usize]
    }

    /// The only thread of a process, if it never had another.
    pub(crate) fn only_thread_of(&self, pid: Pid) -> Option<Tid> {
        let mut threads = self.tasks.iter().filter(|(_, task)| task.at(Nanos::UNKNOWN).pid == pid);
        threads.next().filter(|_| threads.next().is_none()).map(|(tid, _)| *tid)
    }

    pub(crate) fn has_several_processes(&self) -> bool {
        self.processes.len() > 1
    }

    /// The address space of a process.
    #[inline]
    pub fn space(&self, pid: Pid, time: Nanos) -> Space {
        self.processes
            .get(&pid)
            .map_or(Space(Space::UNDESCRIBED | pid.0), |spaces| *spaces.at(time))
    }

    /// The address space in which an access was made.
    #[inline]
    pub fn space_of(&self, access: &Access) -> Space {
        self.space_of_thread(access.pid, access.tid, access.time)
    }

    /// The address space of a thread, whose process may be unknown.
    #[inline]
    pub fn space_of_thread(&self, pid: Pid, tid: Tid, time: Nanos) -> Space {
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
    pub(super) fn inherited<T>(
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
        Some(&self.mappings[self.mapping_position(space, address, time)? as usize])
    }

    #[inline]
    pub(super) fn mapping_position(&self, space: Space, address: u64, time: Nanos) -> Option<u32> {
        let space = if is_kernel(address) { Space::KERNEL } else { space };
        self.inherited(space, time, |maps, time| maps.mappings.as_ref()?.get(address, time))
    }

    /// Whether nobody can write to a mapping's memory.
    pub fn is_read_only(&self, mapping: &Mapping) -> bool {
        !(mapping.writable || mapping.shared && self.is_shared_writably[mapping.object.0 as usize])
    }

    /// The place in a module that an address stands for.
    #[inline]
    pub fn module_address(&self, space: Space, address: u64, time: Nanos) -> Option<ModuleAddress> {
        let mapped = || self.module_address_in(self.mapping(space, address, time), address);
        self.copies.at(space, address, time).or_else(mapped)
    }

    #[inline]
    pub(super) fn module_address_in(
        &self,
        mapping: Option<&Mapping>,
        address: u64,
    ) -> Option<ModuleAddress> {
        match mapping {
            Some(mapping) => Some(mapping.module_address(address)),
            None => is_kernel(address)
                .then_some(ModuleAddress { module: self.kernel_module, offset: address }),
        }
    }

    /// The byte of memory that an address stands for.
    #[inline]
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
