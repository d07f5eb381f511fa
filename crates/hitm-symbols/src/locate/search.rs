//! The places where binaries and debug files are kept.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use super::debuginfod::{self, EXECUTABLE};
use super::{DEBUGINFO, SymbolPaths, environment};
use crate::code::c_string;
use crate::elf::Elf;
use crate::files::{confined, read_regular, resolve_under};
use crate::jit::CopiedModule;
use crate::kernel::{self, Kallsyms, PROC_KALLSYMS};
use crate::module::{BuildId, Module, ModuleId, ModuleKind};
use crate::module_list::ModuleList;
use crate::notes::Problem;
use crate::sampled_code::SampledCode;

const DEBUG_DIRECTORY: &str = "/usr/lib/debug";

const EXPORTED_BTF: &str = "/sys/kernel/btf";

/// Directories with an entry for each installed kernel, and the image's path inside the entry.
const INSTALLED: [(&str, &str); 5] = [
    ("/usr/lib/debug/boot", ""),
    ("/usr/lib/debug/lib/modules", "vmlinux"),
    ("/lib/modules", "build/vmlinux"),
    ("/lib/modules", "vmlinux"),
    ("/boot", ""),
];

/// Where a running kernel has its own BTF, or that of a module.
pub(crate) fn exported_btf_path(module: &Module) -> PathBuf {
    Path::new(EXPORTED_BTF).join(match module.kind {
        ModuleKind::KernelModule { .. } => kernel::module_name(module),
        _ => "vmlinux".into(),
    })
}

/// What all the modules of a recording share.
pub(crate) struct Search {
    pub paths: SymbolPaths,
    /// A runtime maps its jitdump so that the recording has the path.
    pub jit_dumps: Vec<PathBuf>,
    /// Absent if the modules are not those of a recording.
    pub sampled: Option<Arc<SampledCode>>,
    kernel: Option<(ModuleId, Module)>,
    configured_caches: OnceLock<Vec<PathBuf>>,
    kallsyms: OnceLock<Result<Kallsyms, Option<Problem>>>,
}

impl Search {
    pub fn new(
        paths: &SymbolPaths,
        modules: &ModuleList,
        sampled: Option<Arc<SampledCode>>,
    ) -> Self {
        let files = modules.ids().map(|id| modules.path(id));
        let jit_dumps = files.filter(|it| it.extension() == Some("dump".as_ref()));
        Self {
            paths: paths.clone(),
            jit_dumps: jit_dumps.map(PathBuf::from).collect(),
            kernel: modules.kernel().map(|id| (id, modules.get(id))),
            sampled,
            configured_caches: OnceLock::new(),
            kallsyms: OnceLock::new(),
        }
    }

    pub fn copied(&self, module: ModuleId) -> Option<&Arc<CopiedModule>> {
        self.sampled.as_ref()?.copies.get(&module)
    }

    pub fn kallsyms(&self) -> &Result<Kallsyms, Option<Problem>> {
        self.kallsyms.get_or_init(|| self.find_kallsyms())
    }

    /// The first list that belongs to the recorded kernel. The error says what is wrong with the
    /// first that was refused, if there was one.
    fn find_kallsyms(&self) -> Result<Kallsyms, Option<Problem>> {
        if let Some(path) = &self.paths.kallsyms {
            return self.read_kallsyms(path.clone(), fs::read(path), true).map_err(Some);
        }
        let id = self.kernel.as_ref().and_then(|(_, kernel)| kernel.build_id.as_ref());
        let bundled = self.paths.symfs.as_ref().map(|_| self.recorded(PROC_KALLSYMS));
        let bundled = bundled.and_then(|path| Some((read_regular(&path)?, path, true)));
        let running = id.into_iter().filter(|id| kernel::is_running(id));
        let running = running.map(|_| (fs::read(PROC_KALLSYMS), PROC_KALLSYMS.into(), false));
        let cached = id.into_iter().flat_map(|id| self.in_build_id_caches(id, &["kallsyms"]));
        let cached = cached.filter_map(|path| Some((read_regular(&path)?, path, false)));
        let mut refused = None;
        for (text, path, is_supplied) in bundled.into_iter().chain(running).chain(cached) {
            match self.read_kallsyms(path, text, is_supplied) {
                Ok(list) => return Ok(list),
                Err(problem) => refused = refused.or(Some(problem)),
            }
        }
        Err(refused)
    }

    fn read_kallsyms(
        &self,
        path: PathBuf,
        text: io::Result<Vec<u8>>,
        is_supplied: bool,
    ) -> Result<Kallsyms, Problem> {
        let list = Kallsyms::new(path, text, is_supplied)?;
        let (Some((id, kernel)), Some(sampled)) = (&self.kernel, &self.sampled) else {
            return Ok(list);
        };
        list.checked(kernel, sampled.kernel_end, sampled.places.get(id))
    }

    pub fn kernel_id(&self) -> Option<ModuleId> {
        Some(self.kernel.as_ref()?.0)
    }

    /// The BTF of the recorded kernel or one of its modules: a copy under symfs, or this machine's
    /// if it runs that kernel.
    pub fn exported_btf(&self, module: &Module) -> Option<PathBuf> {
        let path = exported_btf_path(module);
        let copy = self.paths.symfs.as_ref().map(|_| self.recorded(&path));
        let id = self.kernel.as_ref().and_then(|(_, kernel)| kernel.build_id.as_ref());
        let running = || id.is_some_and(kernel::is_running).then_some(path);
        copy.filter(|path| path.exists()).or_else(running)
    }

    /// The images of all installed kernels, for a build ID to choose from.
    fn installed_kernels(&self) -> Vec<PathBuf> {
        let mut images = Vec::new();
        for (directory, inside) in INSTALLED {
            let entries = fs::read_dir(self.recorded(directory)).into_iter().flatten().flatten();
            let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
            names.sort();
            for name in names {
                let entry = Path::new(directory).join(&name);
                if !inside.is_empty() {
                    images.push(self.recorded(entry.join(inside)));
                } else if name.as_encoded_bytes().starts_with(b"vmlinux") {
                    images.push(self.recorded(entry));
                }
            }
        }
        images
    }

    /// Where a path of the recorded machine is on this one.
    pub fn recorded(&self, path: impl AsRef<Path>) -> PathBuf {
        match &self.paths.symfs {
            Some(root) => resolve_under(root, path.as_ref()),
            None => path.as_ref().into(),
        }
    }

    /// Where a relative path in a file that was found leads.
    pub fn beside(&self, file: &Path, relative: &Path) -> Option<PathBuf> {
        // A process's root in /proc is a link that reads as `/`, wherever it leads.
        if let Some(root) = &self.paths.symfs
            && let Ok(inside) = file.strip_prefix(root)
        {
            let path = self.recorded(inside).with_file_name(relative);
            return Some(self.recorded(path.strip_prefix(root).ok()?));
        }
        let path = file.canonicalize().ok()?.with_file_name(relative);
        let root = self.paths.symfs.as_ref().and_then(|root| root.canonicalize().ok());
        let inside = root.and_then(|root| Some(self.recorded(path.strip_prefix(root).ok()?)));
        Some(inside.unwrap_or(path))
    }

    /// The candidates for a module's own file.
    pub fn binaries(&self, module: &Module) -> Vec<PathBuf> {
        let path = module.path.as_os_str().as_bytes();
        let is_kernel = matches!(module.kind, ModuleKind::Kernel { .. });
        let mut places = Vec::from_iter(self.paths.vmlinux.clone().filter(|_| is_kernel));
        if !path.starts_with(b"[") {
            places.push(self.recorded(&module.path));
        } else if is_kernel && self.paths.symfs.is_some() {
            places.push(self.recorded(unverified_path(module)));
        }
        if let Some(id) = &module.build_id {
            // An upgrade unlinks a running program, and may put the same build back.
            let replaced = path.strip_suffix(b" (deleted)");
            places.extend(replaced.map(|path| self.recorded(OsStr::from_bytes(path))));
            places.extend(self.in_build_id_caches(id, &["elf", "vdso", ""]));
            places.extend(self.in_debug_directory(id, ""));
            places.extend(self.in_debuginfod_caches(id, EXECUTABLE));
            if is_kernel {
                places.extend(self.installed_kernels());
            }
        }
        places
    }

    /// The candidates for the debug file of the binary that was recorded at `path`.
    pub fn debug_files(
        &self,
        path: &Path,
        id: Option<&BuildId>,
        image: Option<&Elf>,
    ) -> Vec<PathBuf> {
        let mut places = id.map(|id| self.debug_files_by_id(id)).unwrap_or_default();
        // A kernel module may be compressed where its debug file is not.
        let is_packed = path.file_stem().is_some_and(|stem| stem.as_bytes().ends_with(b".ko"));
        let mirrored = mirrored(&if is_packed { path.with_extension("") } else { path.into() });
        let mut named = Vec::new();
        if let Some((name, _)) = image.and_then(debug_link) {
            let beside = path.with_file_name(name);
            let hidden = path.with_file_name(".debug").join(name);
            named.extend([beside, hidden, mirrored.with_file_name(name)]);
        }
        named.extend([mirrored.with_added_extension("debug"), mirrored]);
        places.extend(named.iter().map(|it| self.recorded(it)));
        if self.kernel.as_ref().is_some_and(|(_, kernel)| kernel.path == path) {
            places.extend(self.installed_kernels());
        }
        places
    }

    pub fn debug_files_by_id(&self, id: &BuildId) -> Vec<PathBuf> {
        let installed = self.in_debug_directory(id, ".debug");
        let cached = self.in_build_id_caches(id, &["debug", "elf"]);
        [installed, cached, self.in_debuginfod_caches(id, DEBUGINFO)].concat()
    }

    /// perf links `.build-id/xx/rest` to a directory of files or, before 4.8, to the binary.
    pub fn in_build_id_caches(&self, id: &BuildId, names: &[&str]) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for entry in spellings(id).map(|id| build_id_path(&id, "")) {
            for name in names {
                let file = if name.is_empty() { entry.clone() } else { entry.join(name) };
                if self.paths.symfs.is_some() {
                    places.push(self.recorded(Path::new(".debug").join(&file)));
                }
                places.extend(self.build_id_caches().iter().map(|cache| cache.join(&file)));
            }
        }
        places
    }

    fn build_id_caches(&self) -> &[PathBuf] {
        match &self.paths.build_id_cache {
            Some(only) => std::slice::from_ref(only),
            None => self.configured_caches.get_or_init(environment::build_id_caches),
        }
    }

    fn in_debug_directory(&self, id: &BuildId, suffix: &str) -> Vec<PathBuf> {
        spellings(id).map(|id| self.recorded(debug_directory_path(&id, suffix))).collect()
    }

    fn in_debuginfod_caches(&self, id: &BuildId, file: &str) -> Vec<PathBuf> {
        spellings(id).flat_map(|id| debuginfod::cached(&self.paths, &id, file)).collect()
    }
}

/// Where perf's build-ID cache would hold a binary.
pub fn cached_binaries(id: &BuildId) -> Vec<PathBuf> {
    Search::new(&SymbolPaths::default(), &ModuleList::default(), None)
        .in_build_id_caches(id, &["elf"])
}

/// Where a module that has no build ID is looked for under `--symfs`.
pub(crate) fn unverified_path(module: &Module) -> &Path {
    let is_unnamed = module.path.as_os_str().as_bytes().starts_with(b"[");
    if is_unnamed { Path::new("/vmlinux") } else { &module.path }
}

/// A path's counterpart in the debug directory.
pub(crate) fn mirrored(path: &Path) -> PathBuf {
    Path::new(DEBUG_DIRECTORY).join(confined(path))
}

/// The file name and checksum in `.gnu_debuglink`.
pub(crate) fn debug_link(elf: &Elf) -> Option<(&OsStr, u32)> {
    let (name, crc) = elf.section(".gnu_debuglink").split_last_chunk()?;
    let name = Path::new(OsStr::from_bytes(c_string(name, 0))).file_name()?;
    Some((name, u32::from_le_bytes(*crc)))
}

/// The ID, and the shorter ones that old versions of perf would have padded to it.
fn spellings(id: &BuildId) -> impl Iterator<Item = BuildId> {
    let shorter = [16, 8].into_iter().filter(|&length| length < id.0.len());
    let unpadded = shorter.map(|length| &id.0[..length]).filter(|short| id.matches(short));
    std::iter::once(id.clone()).chain(unpadded.map(|short| BuildId(short.to_vec())))
}

fn build_id_path(id: &BuildId, suffix: &str) -> PathBuf {
    let id = id.to_string();
    let (first, rest) = id.split_at(id.len().min(2));
    format!(".build-id/{first}/{rest}{suffix}").into()
}

pub(crate) fn debug_directory_path(id: &BuildId, suffix: &str) -> PathBuf {
    Path::new(DEBUG_DIRECTORY).join(build_id_path(id, suffix))
}
