//! Replays the side-band records in time order.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::hash::Hash;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::objects::ObjectId;
use super::ranges::{Entry, RangeIndex, RangeSet};
use super::{Change, History, Mapping, Memory, Region, Space, SpaceMaps, Task, Timeline, Versions};
use crate::id_table::IdTable;
use crate::machine::PAGE_SIZE;
use crate::module::{BuildId, KERNEL_NAME, Module, ModuleId, ModuleKind};

use crate::{Nanos, Pid, printable};

impl Timeline {
    /// `build_ids` are those of the file's header, by path.
    pub(crate) fn build(mut history: History, build_ids: &HashMap<Vec<u8>, BuildId>) -> Self {
        let object_count = std::mem::take(&mut history.objects).count();
        let mut modules = history.modules.into_values();
        let is_kernel = |module: &Module| matches!(module.kind, ModuleKind::Kernel { .. });
        let kernel_module = modules.iter().position(is_kernel).unwrap_or_else(|| {
            let path = OsStr::from_bytes(KERNEL_NAME).into();
            modules.push(Module {
                path,
                build_id: None,
                kind: ModuleKind::Kernel { anchor: None },
            });
            modules.len() - 1
        });
        for module in modules.iter_mut().filter(|module| module.build_id.is_none()) {
            module.build_id = build_ids.get(module.path.as_os_str().as_bytes()).cloned();
        }
        let code = history.mappings.iter().filter(|mapping| mapping.executable);
        let code =
            HashSet::<_>::from_iter(code.map(|mapping| &modules[mapping.module.0 as usize].path));
        let has_code = modules.iter().map(|module| code.contains(&module.path)).collect();
        drop(code);
        history.mappings.shrink_to_fit();
        let mut timeline = Self {
            has_code,
            tasks: HashMap::default(),
            processes: HashMap::default(),
            thread_names: history.thread_names.into_values().iter().map(printable).collect(),
            spaces: Vec::new(),
            mappings: history.mappings,
            modules: Arc::new(modules),
            kernel_module: ModuleId(kernel_module as u32),
            is_shared_writably: vec![false; object_count],
            shared: RangeSet::default(),
            aliased: RangeSet::default(),
            exceptional: RangeSet::default(),
            final_spaces: IdTable::default(),
        };
        timeline.add_space(Pid::UNKNOWN, None);

        timeline.index_shared_memory();
        history.changes.sort_by_key(|(time, _)| *time);
        let mut mapped = timeline.replay_tasks(history.changes);
        for (tid, pid) in history.met {
            timeline
                .tasks
                .entry(tid)
                .or_insert(Versions { first: Task { pid, name: None }, later: Vec::new() });
        }
        // A parent's number is lower than its children's, so its maps are ready when they ask.
        mapped.sort_by_key(|(space, _)| *space);
        let mut replay = MapReplay {
            next_remapped: Memory::FIRST_REMAPPED,
            shared_regions: HashMap::default(),
            exceptional: Vec::new(),
        };
        for group in mapped.chunk_by(|a, b| a.0 == b.0) {
            replay.index_space(
                &mut timeline,
                group[0].0,
                group.iter().map(|(_, position)| *position),
            );
        }
        timeline.exceptional = RangeSet::new(replay.exceptional);

        timeline.index_final_spaces();
        timeline
    }

    fn add_space(&mut self, pid: Pid, parent: Option<(Space, Nanos)>) -> Space {
        self.spaces.push(SpaceMaps { pid, parent, mappings: None, exceptions: None });
        Space(self.spaces.len() as u32 - 1)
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
                Change::Fork { pid, tid, parent_pid, parent_tid, inherits } => {
                    let name = self.thread_name_number(parent_tid, time);
                    add_version(&mut self.tasks, tid, time, Task { pid, name });
                    if pid != parent_pid && pid.0 == tid.0 {
                        let parent = self.processes.get(&parent_pid).filter(|_| inherits);
                        self.start_process(pid, time, parent.map(|spaces| *spaces.at(time)));
                    }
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

    fn index_shared_memory(&mut self) {
        let shared = self.mappings.iter().filter(|mapping| mapping.shared);
        shared.clone().for_each(|mapping| {
            self.is_shared_writably[mapping.object.0 as usize] |= mapping.writable
        });
        let mut only_biases = HashMap::new();
        for mapping in shared.clone() {
            let only = only_biases.entry(mapping.object.0).or_insert(Some(bias(mapping)));
            *only = only.filter(|&only| only == bias(mapping));
        }
        // Lines that are neighbours in an object must be neighbours in memory too.
        let is_plain = |mapping: &&Mapping| {
            only_biases[&mapping.object.0].is_some_and(|bias| bias % PAGE_SIZE == 0)
        };
        let aliased = shared.clone().filter(|mapping| !is_plain(mapping));
        self.aliased = RangeSet::new(aliased.map(|mapping| mapping.range.clone()).collect());
        self.shared = RangeSet::new(shared.map(|mapping| mapping.range.clone()).collect());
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

fn add_version<K: Hash + Eq, T: Copy>(
    map: &mut HashMap<K, Versions<T>>,
    key: K,
    time: Nanos,
    value: T,
) {
    let versions = map.entry(key).and_modify(|versions| versions.later.push((time, value)));
    versions.or_insert(Versions { first: value, later: Vec::new() });
}

/// What is left of a mapping after later ones covered parts of it.
#[derive(Clone)]
struct Piece {
    range: Range<u64>,
    mapping: u32,
    /// Whether it is still exactly what one `mmap` call made.
    is_intact: bool,
}

/// The pieces of one address space at the current point of the replay, by start.
#[derive(Default)]
struct Pieces(BTreeMap<u64, Piece>);

impl Pieces {
    /// Removes a range, and returns what was in it.
    fn cut(&mut self, range: &Range<u64>) -> Vec<Piece> {
        let overlapping =
            self.0.range(..range.end).rev().take_while(|(_, piece)| piece.range.end > range.start);
        let mut cut = Vec::from_iter(overlapping.map(|(_, piece)| piece.clone()));
        for piece in &mut cut {
            self.0.remove(&piece.range.start);
            for rest in [piece.range.start..range.start, range.end..piece.range.end] {
                piece.is_intact &= rest.start == rest.end;
                if !rest.is_empty() {
                    self.0.insert(
                        rest.start,
                        Piece { range: rest, mapping: piece.mapping, is_intact: false },
                    );
                }
            }
            piece.range = piece.range.start.max(range.start)..piece.range.end.min(range.end);
        }
        cut
    }
}

struct MapReplay {
    next_remapped: u32,
    shared_regions: HashMap<u32, Region>,
    exceptional: Vec<Range<u64>>,
}

impl MapReplay {
    fn index_space(
        &mut self,
        timeline: &mut Timeline,
        space: Space,
        positions: impl Iterator<Item = u32>,
    ) {
        let (mut pieces, mut mappings, mut exceptions) =
            (Pieces::default(), Vec::new(), Vec::new());
        for position in positions {
            let new = timeline.mappings[position as usize].clone();
            if new.range.is_empty() {
                continue;
            }
            let mut covered = pieces.cut(&new.range);
            if !new.shared
                && timeline.spaces[space.0 as usize].parent.is_some()
                && timeline.shared.overlaps(&new.range)
            {
                // Whatever the parent shares at these addresses, the child now has its own there.
                let (since, value) = (new.since, (Memory(space.0), 0));
                exceptions.extend(uncovered(&new.range, &covered).map(|range| Entry {
                    range,
                    since,
                    value,
                }));
            }
            if covered.is_empty() {
                covered.extend(inherited_piece(timeline, space, &new));
            }
            let since = if covered.is_empty() { Nanos(0) } else { new.since };
            let (kept, replaced): (Vec<_>, Vec<_>) =
                covered.iter().partition(|piece| continues(timeline, piece, &new));

            // What perf found already mapped may be several mappings that the kernel merged. Their
            // record then comes again whenever one of them is remapped, so it counts only once.
            let was_merged = |piece: &&Piece| {
                let old = &timeline.mappings[piece.mapping as usize];
                old.since == Nanos(0) && old.object == new.object
            };
            let is_intact = kept.is_empty() && !replaced.iter().any(was_merged);

            let mut region =
                kept.iter().map(|piece| timeline.mappings[piece.mapping as usize].region).min();
            if new.shared {
                region = Some(*self.shared_regions.entry(new.object.0).or_insert(new.region));
                let memory = Memory(Memory::FIRST_SHARED + new.object.0);
                exceptions.push(Entry {
                    range: new.range.clone(),
                    since,
                    value: (memory, bias(&new)),
                });
            } else if !replaced.is_empty() {
                let value = (Memory(self.next_remapped), 0);
                exceptions.extend(replaced.iter().map(|piece| Entry {
                    range: piece.range.clone(),
                    since,
                    value,
                }));
                self.next_remapped += 1;
            }
            timeline.mappings[position as usize].region = region.unwrap_or(new.region);
            mappings.push(Entry { range: new.range.clone(), since, value: position });
            pieces
                .0
                .insert(new.range.start, Piece { range: new.range, mapping: position, is_intact });
        }
        self.exceptional
            .extend(HashSet::<_>::from_iter(exceptions.iter().map(|entry| entry.range.clone())));
        let maps = &mut timeline.spaces[space.0 as usize];
        drop(pieces);
        maps.mappings = Some(Box::new(RangeIndex::new(mappings)));
        maps.exceptions = (!exceptions.is_empty()).then(|| Box::new(RangeIndex::new(exceptions)));
    }
}

/// The parts of a range outside some pieces of it, which come highest first.
fn uncovered(range: &Range<u64>, pieces: &[Piece]) -> impl Iterator<Item = Range<u64>> {
    let starts = pieces.iter().map(|piece| piece.range.end).chain([range.start]);
    let ends = [range.end].into_iter().chain(pieces.iter().map(|piece| piece.range.start));
    starts.zip(ends).map(|(start, end)| start..end).filter(|range| !range.is_empty())
}

/// What a child had from its parent at either end of a new mapping.
fn inherited_piece(timeline: &Timeline, space: Space, new: &Mapping) -> Option<Piece> {
    let find = |address| {
        timeline
            .inherited(space, new.since, |maps, time| maps.mappings.as_ref()?.get(address, time))
    };
    let mapping = find(new.range.start).or_else(|| find(new.range.end - 1))?;
    let old = &timeline.mappings[mapping as usize].range;
    Some(Piece {
        range: old.start.max(new.range.start)..old.end.min(new.range.end),
        mapping,
        is_intact: false,
    })
}

/// What to add to an address to get its offset in the mapped object.
fn bias(mapping: &Mapping) -> u64 {
    mapping.offset.wrapping_sub(mapping.range.start)
}

/// Whether a new record only grows or re-protects a piece, and so shows the same memory.
fn continues(timeline: &Timeline, piece: &Piece, new: &Mapping) -> bool {
    let old = &timeline.mappings[piece.mapping as usize];
    if old.object != new.object || old.shared != new.shared {
        return false;
    }
    if new.object != ObjectId::ANONYMOUS {
        return bias(old) == bias(new);
    }
    // The kernel reports no unmapping, and no `mprotect` that changes nothing. So a record that
    // repeats an earlier `mmap` exactly is a second `mmap`, except where the heap shrank and grew.
    let is_heap = timeline.modules[new.module.0 as usize].path.as_os_str() == "[heap]";
    let repeats = piece.is_intact
        && old.prot == new.prot
        && old.module == new.module
        && old.since < new.since;
    !repeats || is_heap
}
