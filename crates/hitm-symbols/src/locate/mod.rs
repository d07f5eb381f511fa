//! Finds the binaries and debug files of a module, and checks that they are the recorded ones.

mod debuginfod;
mod environment;
mod finder;
mod search;

use std::path::{Path, PathBuf};

use crate::files::confined;
pub(crate) use debuginfod::DEBUGINFO;
pub(crate) use finder::{Finder, Identity};
pub use search::cached_binaries;
pub(crate) use search::{
    Search, debug_directory_path, debug_link, exported_btf_path, mirrored, unverified_path,
};

/// Where to look for binaries and debug files, beyond the usual places.
#[derive(Clone, Debug, Default)]
pub struct SymbolPaths {
    /// A directory that stands for the recorded machine's root.
    pub symfs: Option<PathBuf>,
    /// The recorded kernel's image.
    pub vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
    /// perf's build-ID cache, in place of its `buildid.dir`, `$PERF_BUILDID_DIR` and `~/.debug`.
    pub build_id_cache: Option<PathBuf>,
    /// debuginfod's cache, in place of `$DEBUGINFOD_CACHE_PATH` or `~/.cache/debuginfod_client`.
    pub debuginfod_cache: Option<PathBuf>,
    /// The debuginfod servers to ask for missing files. `$DEBUGINFOD_URLS` is never consulted.
    pub debuginfod_urls: Vec<String>,
    /// Whether functions and variables keep the names that the linker knows them by.
    pub keep_mangled: bool,
}

/// A file that supplies names for a module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UsedFile {
    /// What it supplies.
    pub role: FileRole,
    /// Where it was found.
    pub path: PathBuf,
    /// The path under a `--symfs` directory at which a copy of it is found. It is relative and
    /// never leads out of that directory.
    pub symfs_path: PathBuf,
}

impl UsedFile {
    pub(crate) fn new(role: FileRole, path: &Path, recorded_path: &Path) -> Self {
        Self { role, path: path.into(), symfs_path: confined(recorded_path) }
    }
}

/// The kinds of [`UsedFile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileRole {
    /// The program, library, kernel image or kernel module.
    Binary,
    /// A separate file with its symbols or DWARF.
    Debug,
    /// The kernel's list of symbols. `/proc/kallsyms` has no size, so copy it by reading.
    Kallsyms,
    /// The kernel's types, as sysfs exports them.
    Btf,
    /// A `perf-PID.map` or a jitdump.
    Jit,
}
