//! The files of a process that runs in a container.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::module::{ModuleId, ModuleKind};
use crate::symbols::{FileRole, ModuleNote, SymbolPaths, Symbols, UsedFile};
use crate::{Pid, Timeline};

/// A running process that has a root of its own.
pub(super) struct Container {
    symbols: Symbols,
    /// The number in its JIT files' names inside and in the recording.
    pids: [u32; 2],
}

impl Container {
    pub fn of(pid: Pid, timeline: &Timeline, paths: &SymbolPaths) -> Option<Self> {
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
        let mut modules = Vec::from_iter(timeline.modules());
        for module in
            modules.iter_mut().filter(|module| module.kind == ModuleKind::Jit { pid: pid.0 })
        {
            module.kind = ModuleKind::Jit { pid: inner };
        }
        let symbols = Symbols::new(&modules, &SymbolPaths { symfs: Some(root), ..paths.clone() });
        Some(Self { symbols, pids: [inner, pid.0] })
    }

    pub fn notes(&self) -> Vec<ModuleNote> {
        self.symbols.notes()
    }

    pub fn files(&self, module: ModuleId) -> Vec<UsedFile> {
        let mut files = self.symbols.files(module);
        let [inner, outer] = self.pids.map(|pid| format!("-{pid}."));
        for file in files.iter_mut().filter(|file| file.role == FileRole::Jit) {
            file.symfs_path = file.symfs_path.to_string_lossy().replace(&inner, &outer).into();
        }
        files
    }
}
