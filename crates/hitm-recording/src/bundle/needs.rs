//! Which modules a recording's samples need for their names.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use hitm_symbols::module::ModuleId;

use crate::timeline::{MappingCursor, Region, Space};
use crate::{Pid, Recording, Result, Sample, Timeline};

/// Each module that is needed, with the processes that need it.
pub(super) fn modules(recording: &Recording) -> Result<BTreeMap<ModuleId, BTreeSet<Pid>>> {
    let timeline = recording.timeline();
    let (workers, _) = recording.scan("listing binaries", || Needs::new(timeline), Needs::add)?;
    let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, pid) in workers.into_iter().flat_map(|needs| needs.modules) {
        modules.entry(module).or_default().insert(pid);
    }
    // What holds an object, defines it or made it may have no samples of its own.
    for (space, time, object) in recording.objects.all() {
        let code = object.methods.iter().chain(&object.site);
        let code = code.filter_map(|&address| timeline.module_address(space, address, time));
        let globals = object.holders.iter();
        let images = globals.filter_map(|it| Some(timeline.image_start(space, it.global, time)?.0));
        for at in code.chain(images) {
            modules.entry(at.module).or_default().insert(timeline.owner(space));
        }
    }
    Ok(modules)
}

/// What one worker's samples need.
struct Needs<'a> {
    timeline: &'a Timeline,
    code: MappingCursor<'a>,
    data: MappingCursor<'a>,
    modules: HashSet<(ModuleId, Pid)>,
    /// The data's regions whose image has been looked for.
    regions: HashSet<(Space, Region)>,
}

impl<'a> Needs<'a> {
    fn new(timeline: &'a Timeline) -> Self {
        let (code, data) = (MappingCursor::new(timeline), MappingCursor::new(timeline));
        Self { timeline, code, data, modules: HashSet::new(), regions: HashSet::new() }
    }

    fn add(&mut self, sample: Sample) {
        let ((pid, tid), time) = (sample.task(), sample.time());
        let pid = self.timeline.process_of(pid, tid, time);
        let space = self.timeline.space(pid, time);
        let callers = match sample {
            Sample::Record(record) => Some(record.call_chain()),
            Sample::Spe(_) => None,
        };
        for address in std::iter::once(sample.ip()).chain(callers.into_iter().flatten()) {
            if let Some(code) = self.code.module_address(space, address, time) {
                self.modules.insert((code.module, pid));
            }
        }
        // A library's variables can be fought over by code that is all elsewhere.
        if let Some(access) = sample.access().filter(|access| access.is_transfer())
            && let mapping = self.data.mapping(space, access.address, time)
            && mapping.is_none_or(|mapping| self.regions.insert((space, mapping.region)))
            && let Some((image, _)) = self.timeline.image_start(space, access.address, time)
        {
            self.modules.insert((image.module, pid));
        }
    }
}
