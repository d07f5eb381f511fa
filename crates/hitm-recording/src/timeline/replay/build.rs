//! Builds the timeline by replaying the side-band records in time order.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use hitm_support::tables::id_table::IdTable;
use hitm_support::text::printable;
use hitm_symbols::module::{BuildId, KERNEL_NAME, Module, ModuleKind};
use hitm_symbols::module_list::ModuleList;

use super::doubts::Doubts;
use super::spaces::replay_mappings;
use crate::timeline::lookup::{SpaceMaps, Task};
use crate::timeline::versions::{Versions, add_version};
use crate::timeline::{Change, History, Mapping, RangeSet, Space};
use crate::{Nanos, Pid, Tid, Timeline};

impl Timeline {
    /// `build_ids` are those of the file's header, by path.
    pub(crate) fn build(
        mut history: History,
        build_ids: &HashMap<Vec<u8>, BuildId>,
    ) -> (Self, Option<Doubts>) {
        let object_count = std::mem::take(&mut history.objects).count();
        drop(history.module_numbers);
        let mut modules = history.modules;
        let kernel_module = modules.kernel().unwrap_or_else(|| {
            let (path, kind) =
                (OsStr::from_bytes(KERNEL_NAME).into(), ModuleKind::Kernel { anchor: None });
            modules.push(Module { path, build_id: None, kind })
        });
        modules.fill_build_ids(|path| build_ids.get(path).cloned());
        history.mappings.shrink_to_fit();
        let mut timeline = Self {
            has_code: has_code(&modules, &history.mappings),
            tasks: HashMap::default(),
            processes: HashMap::default(),
            thread_names: history.thread_names.into_values().iter().map(printable).collect(),
            spaces: Vec::new(),
            mappings: history.mappings,
            modules: Arc::new(modules),
            copies: Default::default(),
            kernel_module,
            sampled_code: Arc::default(),
            is_shared_writably: vec![false; object_count],
            aliased: RangeSet::default(),
            exceptional: RangeSet::default(),
            final_spaces: IdTable::default(),
        };
        timeline.add_space(Pid::UNKNOWN, None);

        history.changes.sort_by_key(|(time, _)| *time);
        let mapped = timeline.replay_tasks(history.changes);
        for (tid, pid) in history.met {
            timeline
                .tasks
                .entry(tid)
                .or_insert(Versions { first: Task { pid, name: None }, later: Vec::new() });
        }
        let doubts = Doubts::new(&timeline, &history.vague, &mapped);
        replay_mappings(&mut timeline, mapped);
        timeline.index_final_spaces();
        (timeline, doubts)
    }

    fn add_space(&mut self, pid: Pid, parent: Option<(Space, Nanos)>) -> Space {
        self.spaces.push(SpaceMaps { pid, parent, mappings: None, exceptions: None });
        Space(self.spaces.len() as u32 - 1)
    }

    fn start_thread(&mut self, pid: Pid, tid: Tid, time: Nanos, parent: Tid) {
        let name = self.thread_name_number(parent, time);
        add_version(&mut self.tasks, tid, time, Task { pid, name });
    }

    fn start_process(&mut self, pid: Pid, time: Nanos, parent: Option<Space>) -> Space {
        let space = self.add_space(pid, parent.map(|parent| (parent, time)));
        add_version(&mut self.processes, pid, time, space);
        space
    }

    fn current_space(&mut self, pid: Pid, time: Nanos) -> Space {
        let known = self.processes.get(&pid).map(|spaces| *spaces.at(time));
        known.unwrap_or_else(|| self.start_process(pid, time, None))
    }

    /// Returns the space that each mapping went into.
    fn replay_tasks(&mut self, changes: Vec<(Nanos, Change)>) -> Vec<(Space, u32)> {
        let mut mapped = Vec::with_capacity(self.mappings.len());
        for (time, change) in changes {
            match change {
                Change::Name { pid, tid, name, exec } => {
                    add_version(&mut self.tasks, tid, time, Task { pid, name: Some(name) });
                    if exec {
                        self.start_process(pid, time, None);
                    }
                }
                Change::NewThread { pid, tid, parent_tid } => {
                    self.start_thread(pid, tid, time, parent_tid)
                }
                Change::NewProcess { pid, parent_pid, parent_tid, inherits } => {
                    self.start_thread(pid, Tid(pid.0), time, parent_tid);
                    let parent = self.processes.get(&parent_pid).filter(|_| inherits);
                    self.start_process(pid, time, parent.map(|spaces| *spaces.at(time)));
                }
                Change::Map { pid, position } => {
                    mapped.push((
                        pid.map_or(Space::KERNEL, |pid| self.current_space(pid, time)),
                        position,
                    ));
                }
            }
        }
        mapped
    }

    fn index_final_spaces(&mut self) {
        let entries = self.tasks.iter().filter_map(|(tid, task)| {
            let (named, &Task { pid, .. }) = task.last();
            let has_one_process = task.later.iter().all(|(_, later)| later.pid == task.first.pid);
            let (started, &space) = self.processes.get(&pid)?.last();
            Some((
                tid.0.into(),
                (if has_one_process { started } else { started.max(named) }, pid, space),
            ))
        });
        self.final_spaces = entries.collect();
    }
}

/// By module: whether a file of its path is ever mapped as code.
fn has_code(modules: &ModuleList, mappings: &[Mapping]) -> Vec<bool> {
    let code = mappings.iter().filter(|mapping| mapping.executable);
    let code = HashSet::<_>::from_iter(code.map(|mapping| modules.path(mapping.module)));
    modules.ids().map(|id| code.contains(modules.path(id))).collect()
}
