//! The places where binaries and debug files are kept.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::SymbolPaths;
use super::demangle::c_string;
use super::elf::Elf;
use super::note::{Problem, Problems};
use crate::module::{BuildId, Module};

const DEBUG_DIRECTORY: &str = "/usr/lib/debug";

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub(super) struct Search {
    pub paths: SymbolPaths,
}

/// What makes a candidate the right file.
#[derive(Clone, Copy)]
pub(super) enum Identity<'a> {
    BuildId(&'a BuildId),
    /// The checksum in a `.gnu_debuglink` section.
    Crc(u32),
    Unknown,
}

impl Search {
    pub(super) fn new(paths: &SymbolPaths) -> Self {
        Self { paths: paths.clone() }
    }

    /// Where a path of the recorded machine is on this one.
    pub(super) fn recorded(&self, path: impl AsRef<Path>) -> PathBuf {
        match &self.paths.symfs {
            Some(root) => resolve_under(root, path.as_ref()),
            None => path.as_ref().into(),
        }
    }

    /// The candidates for a module's own file.
    pub(super) fn binaries(&self, module: &Module) -> Vec<PathBuf> {
        let path = module.path.as_os_str().as_bytes();
        let mut places = Vec::new();
        if !path.starts_with(b"[") {
            places.push(self.recorded(&module.path));
        }
        if let Some(id) = &module.build_id {
            // An upgrade unlinks a running program, and may put the same build back.
            let replaced = path.strip_suffix(b" (deleted)");
            places.extend(replaced.map(|path| self.recorded(OsStr::from_bytes(path))));
            places.extend(self.in_build_id_caches(id, &["elf", "vdso", ""]));
            places.extend(self.in_debug_directory(id, ""));
        }
        places
    }

    /// The candidates for the debug file of the binary that was recorded at `path`.
    pub(super) fn debug_files(
        &self,
        path: &Path,
        id: Option<&BuildId>,
        image: Option<&Elf>,
    ) -> Vec<PathBuf> {
        let mut places = Vec::new();
        if let Some(id) = id {
            places.extend(self.in_debug_directory(id, ".debug"));
            places.extend(self.in_build_id_caches(id, &["debug", "elf"]));
        }
        let mirrored = Path::new(DEBUG_DIRECTORY).join(confined(path));
        if let Some((name, _)) = image.and_then(debug_link) {
            let beside = path.with_file_name(name);
            let hidden = path.with_file_name(".debug").join(name);
            places.extend(
                [beside, hidden, mirrored.with_file_name(name)].map(|it| self.recorded(it)),
            );
        }
        places.extend([suffixed(&mirrored, ".debug"), mirrored].map(|it| self.recorded(it)));
        places
    }

    /// perf links `.build-id/xx/rest` to a directory of files or, before 4.8, to the binary.
    pub(super) fn in_build_id_caches(&self, id: &BuildId, names: &[&str]) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for entry in spellings(id).map(|id| build_id_path(&id, "")) {
            for name in names {
                let file = if name.is_empty() { entry.clone() } else { entry.join(name) };
                if self.paths.symfs.is_some() {
                    places.push(self.recorded(Path::new(".debug").join(&file)));
                }
                places.extend(self.build_id_cache().map(|cache| cache.join(file)));
            }
        }
        places
    }

    fn build_id_cache(&self) -> Option<PathBuf> {
        let named = self.paths.build_id_cache.clone().or_else(|| variable("PERF_BUILDID_DIR"));
        named.or_else(|| Some(variable("HOME")?.join(".debug")))
    }

    fn in_debug_directory(&self, id: &BuildId, suffix: &str) -> Vec<PathBuf> {
        spellings(id).map(|id| self.recorded(debug_directory_path(&id, suffix))).collect()
    }
}

/// The first candidate that is the right build and is `wanted`.
///
/// Without one, the error holds the problems of those that exist.
pub(super) fn first_match(
    candidates: impl IntoIterator<Item = PathBuf>,
    identity: Identity<'_>,
    wanted: impl Fn(&Elf) -> bool,
    problems: &Problems,
) -> Result<Elf, Vec<Problem>> {
    let mut rejected = Vec::new();
    for file in candidates {
        let Some(opened) = open_regular(&file) else { continue };
        match opened.and_then(|opened| Elf::open(&file, opened, problems)) {
            Ok(elf) if !wanted(&elf) => {}
            Ok(elf) if identity.matches(&elf) => return Ok(elf),
            Ok(elf) => rejected.push(Problem::BuildIdDiffers { file, found: elf.headers.build_id }),
            Err(cause) => rejected.push(Problem::Damaged { file, cause: cause.to_string() }),
        }
    }
    Err(rejected)
}

impl Identity<'_> {
    fn matches(self, elf: &Elf) -> bool {
        match self {
            Self::BuildId(id) => elf.headers.build_id.as_ref().is_some_and(|it| id.matches(it)),
            Self::Crc(expected) => {
                let mut crc = flate2::Crc::new();
                for part in elf.whole_file().chunks(4 << 20) {
                    crc.update(part);
                    elf.release(part);
                }
                crc.sum() == expected
            }
            Self::Unknown => true,
        }
    }
}

/// Opens a regular file that is not empty. Opening or reading anything else can block or have
/// effects, and the files of `/proc` that do so pass for empty.
pub(super) fn open_regular(path: &Path) -> Option<io::Result<File>> {
    let metadata = fs::metadata(path).ok()?;
    (metadata.is_file() && metadata.len() > 0).then(|| File::open(path))
}

/// The file name and checksum in `.gnu_debuglink`.
pub(super) fn debug_link(elf: &Elf) -> Option<(&OsStr, u32)> {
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

pub(super) fn build_id_path(id: &BuildId, suffix: &str) -> PathBuf {
    let id = id.to_string();
    let (first, rest) = id.split_at(id.len().min(2));
    format!(".build-id/{first}/{rest}{suffix}").into()
}

pub(super) fn debug_directory_path(id: &BuildId, suffix: &str) -> PathBuf {
    Path::new(DEBUG_DIRECTORY).join(build_id_path(id, suffix))
}

pub(super) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    OsString::from_iter([path.as_os_str(), suffix.as_ref()]).into()
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A relative path that stays inside whatever it is joined to.
pub(super) fn confined(path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => drop(inside.pop()),
            _ => {}
        }
    }
    inside
}

/// Resolves a path as if `root` were `/`, so that neither `..` nor a link leads to the host.
fn resolve_under(root: &Path, path: &Path) -> PathBuf {
    let parts = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
    let mut pending = parts(path);
    let mut inside = PathBuf::new();
    let mut links = 0;
    while let Some(part) = pending.pop() {
        inside = confined(&inside.join(part));
        if !inside.as_os_str().is_empty()
            && let Ok(target) = fs::read_link(root.join(&inside))
        {
            links += 1;
            if links > MOST_LINKS {
                return root.into();
            }
            inside.pop();
            pending.extend(parts(&target));
        }
    }
    root.join(inside)
}
