//! Which copy of generated code held at an address and a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_symbols::jit::CopiedModule;
use hitm_symbols::module::{Module, ModuleAddress, ModuleId, ModuleKind};

use super::lookup::Timeline;
use super::memory::Space;
use super::ranges::{RangeIndex, RangeSet};
use crate::{CodeNote, Nanos, Pid};

/// Copies are kept apart from mappings, which a runtime repeats over code that stays.
#[derive(Default)]
pub(super) struct Copies {
    /// The addresses of any.
    anywhere: RangeSet,
    by_space: HashMap<Space, RangeIndex<Option<ModuleId>>>,
}

impl Copies {
    #[inline]
    pub fn at(&self, space: Space, address: u64, time: Nanos) -> Option<ModuleAddress> {
        if self.anywhere.contains(address) { self.seek(space, address, time) } else { None }
    }

    #[inline(never)]
    fn seek(&self, space: Space, address: u64, time: Nanos) -> Option<ModuleAddress> {
        let module = self.by_space.get(&space)?.get(address, time)??;
        Some(ModuleAddress { module, offset: address })
    }
}

impl Timeline {
    /// Makes a module of each copy, and returns them.
    pub(crate) fn add_copies(
        &mut self,
        mut notes: Vec<CodeNote>,
    ) -> HashMap<ModuleId, Arc<CopiedModule>> {
        notes.retain(|note| !note.addresses.is_empty());
        notes.sort_by_key(|note| note.since);
        let anywhere = RangeSet::new(notes.iter().map(|note| note.addresses.clone()).collect());
        let mut by_space = BTreeMap::<_, Vec<_>>::new();
        for note in notes {
            by_space.entry(self.space(Pid(note.pid), Nanos(note.since))).or_default().push(note);
        }
        let modules = Arc::get_mut(&mut self.modules).expect("nothing has been named yet");
        let (mut copied, mut indexes) = (HashMap::new(), HashMap::new());
        for (space, notes) in by_space {
            let kind = ModuleKind::Jit { pid: notes[0].pid };
            let mapped = modules.ids().find(|&id| *modules.kind(id) == kind);
            let module = Module { path: "//anon".into(), build_id: None, kind };
            let origin = mapped.unwrap_or_else(|| modules.push(module.clone()));
            let (mut entries, mut ranges) = (Vec::new(), Vec::new());
            for CodeNote { since, addresses, copy, .. } in notes {
                let id = copy.map(|copy| {
                    let id = modules.push(module.clone());
                    copied.insert(id, Arc::new(CopiedModule { copy, origin }));
                    id
                });
                entries.push((Nanos(since), id));
                ranges.push(addresses);
            }
            indexes.insert(space, RangeIndex::new(entries, |at, _| ranges[at].clone()));
        }
        self.has_code.resize(modules.len(), true);
        self.copies = Copies { anywhere, by_space: indexes };
        copied
    }
}
