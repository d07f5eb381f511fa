//! The files that name a recording's code and data, for use on another machine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use crate::module::{ModuleId, ModuleKind};
use crate::symbols::{FileRole, ModuleNote, SymbolPaths, Symbols, UsedFile};
use crate::timeline::{MappingCursor, Region, Space};
use crate::{Pid, Recording, Result, Sample, Timeline};

/// What belongs in a `--symfs` folder for a recording.
#[derive(Debug, Default)]
pub struct Bundle {
    /// Where each file is here, by its path in the folder. That path never leads out of it.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// What was not found, or lacks names.
    pub notes: Vec<ModuleNote>,
}

/// The modules that one worker's samples need, each with the lowest process that has it.
struct Needs<'a> {
    timeline: &'a Timeline,
    code: MappingCursor<'a>,
    data: MappingCursor<'a>,
    modules: HashMap<ModuleId, Pid>,
    regions: HashSet<(Space, Option<Region>)>,
}

impl Needs<'_> {
    fn add(&mut self, sample: Sample) {
        let ((pid, tid), time) = (sample.task(), sample.time());
        let pid = self.timeline.process_of(pid, tid, time);
        let space = self.timeline.space(pid, time);
        let mut need = |module| {
            _ = self.modules.entry(module).and_modify(|own| *own = pid.min(*own)).or_insert(pid)
        };
        let callers = match sample {
            Sample::Record(record) => Some(record.call_chain()),
            Sample::Spe(_) => None,
        };
        for address in std::iter::once(sample.ip()).chain(callers.into_iter().flatten()) {
            self.code
                .module_address(space, address, time)
                .into_iter()
                .for_each(|at| need(at.module));
        }
        // A library's variables can be fought over by code that is all elsewhere.
        if let Some(access) = sample.access().filter(|access| access.is_transfer()) {
            let region =
                self.data.mapping(space, access.address, time).map(|mapping| mapping.region);
            if self.regions.insert((space, region)) || region.is_none() {
                self.timeline
                    .image_start(space, access.address, time)
                    .into_iter()
                    .for_each(|(at, _)| need(at.module));
            }
        }
    }
}

impl Recording {
    /// Finds the binaries, debug files, kernel symbols and JIT maps that the samples need.
    ///
    /// Without a `symfs`, the files of a process that still runs in a container come from its root.
    pub fn bundle(&self, paths: &SymbolPaths) -> Result<Bundle> {
        let (mut bundle, modules) = (Bundle::default(), self.timeline.modules());
        let here = Symbols::new(modules, paths);
        let mut containers = HashMap::new();
        let mut found_inside = BTreeSet::new();
        for (module, pid) in self.needed_modules()? {
            let is_user = matches!(
                modules[module.0 as usize].kind,
                ModuleKind::File | ModuleKind::Jit { .. }
            );
            let container =
                containers.entry(pid).or_insert_with(|| Container::of(pid, self, paths));
            let inside = container
                .as_ref()
                .filter(|_| is_user)
                .map(|container| container.files(module))
                .unwrap_or_default();
            // Without a build ID, this machine's file at the same path would pass for the container's.
            let is_unverifiable =
                is_user && container.is_some() && modules[module.0 as usize].build_id.is_none();
            let has_all =
                inside.iter().any(|file| matches!(file.role, FileRole::Debug | FileRole::Jit));
            let outside = if has_all || is_unverifiable { Vec::new() } else { here.files(module) };
            found_inside.extend((!inside.is_empty() || is_unverifiable).then_some(module));
            for UsedFile { path, symfs_path, .. } in inside.into_iter().chain(outside) {
                bundle.files.entry(symfs_path).or_insert(path);
            }
        }
        bundle
            .notes
            .extend(here.notes().into_iter().filter(|note| !found_inside.contains(&note.id)));
        let notes_inside =
            containers.values().flatten().flat_map(|container| container.symbols.notes());
        bundle.notes.extend(notes_inside.filter(|note| found_inside.contains(&note.id)));
        bundle.notes.sort_by_key(|note| note.id);
        Ok(bundle)
    }

    fn needed_modules(&self) -> Result<BTreeMap<ModuleId, Pid>> {
        let timeline = &self.timeline;
        let cursor = || MappingCursor::new(timeline);
        let new_needs = || Needs {
            timeline,
            code: cursor(),
            data: cursor(),
            modules: HashMap::new(),
            regions: HashSet::new(),
        };
        let mut modules = BTreeMap::<ModuleId, Pid>::new();
        for (module, pid) in self
            .scan("listing binaries", new_needs, Needs::add)?
            .0
            .into_iter()
            .flat_map(|needs| needs.modules)
        {
            modules.entry(module).and_modify(|own| *own = pid.min(*own)).or_insert(pid);
        }
        Ok(modules)
    }
}

/// A running process that has a root of its own.
struct Container {
    symbols: Symbols,
    /// The number in its JIT files' names inside and in the recording.
    pids: [u32; 2],
}

impl Container {
    fn of(pid: Pid, recording: &Recording, paths: &SymbolPaths) -> Option<Self> {
        let root = PathBuf::from(format!("/proc/{pid}/root"));
        let identity =
            |path: &Path| path.metadata().map(|metadata| (metadata.dev(), metadata.ino())).ok();
        if paths.symfs.is_some() || identity(&root)? == identity(Path::new("/"))? {
            return None;
        }
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let pids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
        let inner =
            pids.and_then(|pids| pids.split_whitespace().last()?.parse().ok()).unwrap_or(pid.0);
        let mut modules = recording.timeline.modules().to_vec();
        for module in
            modules.iter_mut().filter(|module| module.kind == ModuleKind::Jit { pid: pid.0 })
        {
            module.kind = ModuleKind::Jit { pid: inner };
        }
        let symbols = Symbols::new(&modules, &SymbolPaths { symfs: Some(root), ..paths.clone() });
        Some(Self { symbols, pids: [inner, pid.0] })
    }

    fn files(&self, module: ModuleId) -> Vec<UsedFile> {
        let mut files = self.symbols.files(module);
        let [inner, outer] = self.pids.map(|pid| format!("-{pid}."));
        for file in files.iter_mut().filter(|file| file.role == FileRole::Jit) {
            file.symfs_path = file.symfs_path.to_string_lossy().replace(&inner, &outer).into();
        }
        files
    }
}
