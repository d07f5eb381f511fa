//! Tells the user why names are missing or uncertain, and what to do.

mod problem;

use std::fmt;

use hitm_support::text::printable;

use crate::module::{BuildId, Module, ModuleId, ModuleKind};
pub use problem::Problem;
use problem::Problem::*;
pub(crate) use problem::Problems;

/// One reason why a module's names are missing or uncertain. It displays as advice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModuleNote {
    /// The module's index.
    pub id: ModuleId,
    /// The module, as the recording describes it.
    pub module: Module,
    /// What is wrong.
    pub problem: Problem,
}

const UNVERIFIED: &str = "unverified, as the recording has no build ID for";
const JIT_ADVICE: &str = "Names are wrong if another process wrote it";

/// Whether a report's note is about a binary that was used on trust. A JIT map always is.
pub fn says_unverified(note: &str) -> bool {
    note.contains(UNVERIFIED) && !note.contains(JIT_ADVICE)
}

/// One sentence for all those binaries.
pub(crate) fn on_trust(notes: &[ModuleNote]) -> Option<String> {
    const MOST_NAMED: usize = 3;
    let is_on_trust = |note: &&ModuleNote| {
        matches!(note.problem, Unverified { .. } | UnverifiedList { .. })
            && !matches!(note.module.kind, ModuleKind::Jit { .. })
    };
    let notes = Vec::from_iter(notes.iter().filter(is_on_trust));
    if notes.len() < 2 {
        return notes.first().map(ToString::to_string);
    }
    let names = Vec::from_iter(notes.iter().take(MOST_NAMED).map(|note| note.module.name()));
    let more = if notes.len() > MOST_NAMED { " and others" } else { "" };
    Some(format!(
        "{} files are {UNVERIFIED} them: {}{more}. Names are wrong if they have changed since.",
        notes.len(),
        names.join(", ")
    ))
}

impl ModuleNote {
    /// Whether a file was at hand but could not be used, which calls for a warning.
    pub fn is_fault(&self) -> bool {
        matches!(self.problem, BuildIdDiffers { .. } | Contradicted { .. } | Damaged { .. })
    }

    fn cause(&self) -> String {
        let file = match self.problem.file() {
            Some(file) if *file == self.module.path => "this file".into(),
            Some(file) => printable(file.as_os_str().as_encoded_bytes()),
            None => "the recording".into(),
        };
        let wanted = self.module.build_id.as_ref();
        let wanted = wanted.map(|id| format!(" (build ID {id})")).unwrap_or_default();
        match &self.problem {
            NotFound => format!("not found{wanted}"),
            BuildIdDiffers { found, .. } => {
                let found = found.clone().map_or("none".into(), |id| BuildId(id).to_string());
                format!(
                    "{file} (build ID {found}) is not the recorded build{wanted} and was not used"
                )
            }
            Damaged { cause, .. } => format!("cannot use {file}: {}", printable(cause)),
            HiddenKernelAddresses { .. } => format!("{file} has no kernel addresses"),
            NotDownloaded { cause } => format!("not downloaded: {}", printable(cause)),
            MissingDwarf { .. } => format!("this build's {file} is missing"),
            ReusedAddresses { functions, .. } => {
                format!("{functions} functions in {file} overlap another and are not named")
            }
            Unverified { .. } | UnverifiedList { .. } => {
                format!("{file} is {UNVERIFIED} it")
            }
            Contradicted { .. } => {
                format!(
                    "{file} does not fit the recording, so it is another build and was not used"
                )
            }
            NoSymbols => "stripped, so only exported symbols are named".into(),
            Problem::NoGoTypes => "no DWARF, so no types or fields".into(),
            NoDwarf => "no DWARF, so no source lines".into(),
        }
    }

    fn advice(&self) -> &'static str {
        use ModuleKind::{File, Jit, Kernel, KernelModule};
        match (&self.problem, &self.module.kind) {
            (NotFound, Jit { .. }) => "Have the runtime write /tmp/perf-PID.map or a jitdump",
            (NotFound | BuildIdDiffers { .. } | Contradicted { .. }, Kernel { .. }) => {
                "Pass the recorded kernel with --vmlinux, or its symbols with --kallsyms"
            }
            (NotFound, KernelModule { .. }) => "Pass --kallsyms, or --symfs with its .ko file",
            (NotFound | BuildIdDiffers { .. } | Contradicted { .. } | MissingDwarf { .. }, _) => {
                "Pass --symfs DIR, with the recorded machine's files under DIR"
            }
            (Damaged { .. }, _) => "Replace it to get the names that it holds",
            (HiddenKernelAddresses { .. }, _) => {
                "Copy /proc/kallsyms as root before the machine restarts, and pass --kallsyms"
            }
            (NotDownloaded { .. }, _) => "Check the server, or install the debug package",
            (ReusedAddresses { .. }, _) => "Turn off the runtime's collection of code",
            (Unverified { .. }, Jit { .. }) => JIT_ADVICE,
            (UnverifiedList { .. }, _) => "Names are wrong if it is from another kernel",
            (Unverified { .. }, _) => {
                "Names are wrong if it has changed since; record with --buildid-mmap to be sure"
            }
            (Problem::NoGoTypes, _) => "Build it without -s and -w in -ldflags",
            (NoSymbols | NoDwarf, File) => "Install its debug package, or build it with -g",
            (NoSymbols | NoDwarf, _) => "Install the kernel's debug package, or pass --vmlinux",
        }
    }
}

impl fmt::Display for ModuleNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}.", self.module.name(), self.cause(), self.advice())
    }
}
