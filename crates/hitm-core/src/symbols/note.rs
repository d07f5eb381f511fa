//! What was found for a module, and what was not.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use crate::module::{BuildId, Module, ModuleId};
use crate::printable;

/// One reason why a module's names are missing or uncertain. It displays as advice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModuleNote {
    /// The module's index.
    pub id: ModuleId,
    /// The module, as the recording describes it.
    pub module: Module,
    /// What is wrong.
    pub problem: Problem,
}

/// The kinds of [`ModuleNote`], worst first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    /// No file for the module was found.
    NotFound,
    /// Only another build was found, and it was not used.
    BuildIdDiffers {
        /// The other build.
        file: PathBuf,
        /// Its build ID, if it has one.
        found: Option<Vec<u8>>,
    },
    /// A file could not be read, in whole or in part.
    Damaged {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A file was used on trust, because the recording has no build ID to check it by.
    Unverified {
        /// The file.
        file: PathBuf,
    },
    /// The binary is stripped, so at most its exported symbols are known.
    NoSymbols,
    /// There are symbols, but no source lines or types.
    NoDwarf,
}

impl fmt::Display for ModuleNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", shown(&self.module.path))?;
        let supply = "Pass --symfs DIR, with the recorded machine's files under DIR.";
        let add_debug_info = "Install its debug package, or build it with -g.";
        let wanted = self.module.build_id.as_ref();
        let wanted = wanted.map(|id| format!(" (build ID {id})")).unwrap_or_default();
        match &self.problem {
            Problem::NotFound => write!(f, "not found{wanted}. {supply}"),
            Problem::BuildIdDiffers { file, found } => {
                let found = found.clone().map_or("none".into(), |id| BuildId(id).to_string());
                write!(
                    f,
                    "{} has build ID {found}, so it is not what was recorded{wanted} and was not \
                     used. {supply}",
                    shown(file)
                )
            }
            Problem::Damaged { file, cause } => write!(
                f,
                "cannot read {}: {}. Names may be missing until it is replaced.",
                shown(file),
                printable(cause)
            ),
            Problem::Unverified { file } => write!(
                f,
                "unverified, because the recording has no build ID for it. Names are wrong if {} \
                 has changed since. Record with --buildid-mmap to have it checked.",
                shown(file)
            ),
            Problem::NoSymbols => {
                write!(f, "stripped, so only exported symbols are named. {add_debug_info}")
            }
            Problem::NoDwarf => write!(f, "no DWARF, so no source lines. {add_debug_info}"),
        }
    }
}

fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

/// A file that supplies names for a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UsedFile {
    /// What it supplies.
    pub role: FileRole,
    /// Where it was found.
    pub path: PathBuf,
    /// The path under a `--symfs` directory at which a copy of it is found. It is relative and
    /// never leads out of that directory.
    pub symfs_path: PathBuf,
}

/// The kinds of [`UsedFile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// The program, library, kernel image or kernel module.
    Binary,
    /// A separate file with its symbols or DWARF.
    Debug,
}

/// The problems of one module, which all of its files and layers add to.
#[derive(Clone, Default)]
pub(super) struct Problems(Arc<Mutex<BTreeSet<Problem>>>);

impl Problems {
    pub(super) fn add(&self, problem: Problem) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(problem);
    }

    pub(super) fn damaged(&self, file: &Path, cause: impl fmt::Display) {
        self.add(Problem::Damaged { file: file.into(), cause: cause.to_string() });
    }

    /// The problems in order. One cause is enough for each damaged file.
    pub(super) fn to_vec(&self) -> Vec<Problem> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut problems = Vec::from_iter(all.iter().cloned());
        problems.dedup_by(|a, b| match (a, b) {
            (Problem::Damaged { file: a, .. }, Problem::Damaged { file: b, .. }) => a == b,
            _ => false,
        });
        problems
    }
}
