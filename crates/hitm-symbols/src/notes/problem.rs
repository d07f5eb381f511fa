//! What can stand in the way of a module's names.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

/// The kinds of [`ModuleNote`](super::ModuleNote), worst first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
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
    /// A file that no build ID vouches for does not fit the samples, and was not used.
    Contradicted {
        /// The binary, or the list of the kernel's symbols.
        file: PathBuf,
    },
    /// A file could not be read, in whole or in part.
    Damaged {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The kernel's addresses are zero, as `kernel.kptr_restrict` makes them.
    HiddenKernelAddresses {
        /// The list of symbols that has them so, or none if it is the recording.
        file: Option<PathBuf>,
    },
    /// A debuginfod server was asked, and gave no file.
    NotDownloaded {
        /// What the client said.
        cause: String,
    },
    /// Part of the DWARF is in a `.dwo` or supplementary file, and no such file of this build
    /// was found.
    MissingDwarf {
        /// The first such file, as the DWARF names it.
        file: PathBuf,
    },
    /// A runtime compiled different functions to the same addresses, so they are not named.
    ReusedAddresses {
        /// Its map or jitdump.
        file: PathBuf,
        /// How many functions overlap another.
        functions: usize,
    },
    /// A file was used on trust, because the recording has no build ID to check it by.
    Unverified {
        /// The file.
        file: PathBuf,
    },
    /// A list of the kernel's symbols was used on trust, because the recording does not give the
    /// kernel's size to check it by.
    UnverifiedList {
        /// The list.
        file: PathBuf,
    },
    /// The binary is stripped, so at most its exported symbols are known.
    NoSymbols,
    /// There are symbols, but no source lines or types.
    NoDwarf,
    /// A Go program has only its runtime's table of functions and lines, so no types.
    NoGoTypes,
}

impl Problem {
    /// The file that the problem lies in.
    pub fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::BuildIdDiffers { file, .. }
            | Self::Damaged { file, .. }
            | Self::MissingDwarf { file }
            | Self::ReusedAddresses { file, .. }
            | Self::Contradicted { file }
            | Self::UnverifiedList { file }
            | Self::Unverified { file } => Some(file),
            Self::HiddenKernelAddresses { file } => file.as_ref(),
            Self::NotFound
            | Self::NotDownloaded { .. }
            | Self::NoSymbols
            | Self::NoDwarf
            | Self::NoGoTypes => None,
        }
    }
}

/// The problems of one module, which all of its files and layers add to.
#[derive(Clone, Default)]
pub(crate) struct Problems(Arc<Mutex<BTreeSet<Problem>>>);

impl Problems {
    pub fn add(&self, problem: Problem) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(problem);
    }

    pub fn extend(&self, problems: impl IntoIterator<Item = Problem>) {
        problems.into_iter().for_each(|problem| self.add(problem));
    }

    pub fn damaged(&self, file: &Path, cause: impl fmt::Display) {
        self.add(Problem::Damaged { file: file.into(), cause: cause.to_string() });
    }

    /// The problems in order, less those that add nothing to the one before.
    pub fn to_vec(&self) -> Vec<Problem> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut problems = Vec::from_iter(all.iter().cloned());
        problems.dedup_by(|a, b| match (a, b) {
            (Problem::Damaged { file: a, .. }, Problem::Damaged { file: b, .. }) => a == b,
            (Problem::MissingDwarf { .. }, Problem::MissingDwarf { .. })
            | (Problem::NoDwarf, Problem::NoSymbols) => true,
            _ => false,
        });
        problems
    }
}
