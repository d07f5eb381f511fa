//! The installed perf, which records hardware events.

pub(crate) mod cache;
pub mod flags;
mod follower;
pub(crate) mod hardware;
pub(crate) mod run;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, anyhow};
use hitm_support::text::printable;

use crate::machine::host::version;

/// The first version that can be told to stop sampling while its command runs on.
const OLDEST: (u32, u32) = (5, 9);
const INSTALL: &str = "install it (Debian: linux-perf; Ubuntu: linux-tools-$(uname -r); Fedora and Amazon Linux: perf), or name it with --perf";

/// Which perf to run.
#[derive(Clone)]
pub struct Perf {
    /// Its path, or its name on the `PATH`.
    pub program: PathBuf,
}

impl Perf {
    /// Its version, or how to install it.
    pub(crate) fn version(&self) -> Result<String> {
        let unusable = |why| anyhow!("cannot run {}: {why}; {INSTALL}", self.program.display());
        let output = Command::new(&self.program).arg("--version").output();
        let output = output.map_err(|error| unusable(error.to_string()))?;
        // Ubuntu's perf is a script that fails unless this very kernel's package is installed.
        let said = String::from_utf8_lossy(&output.stdout);
        let version = said.trim().strip_prefix("perf version ");
        version.map(printable).ok_or_else(|| unusable(gist(&output.stderr)))
    }

    /// What is wrong with a version that is too old. Distributions backport, so it may still work.
    pub(crate) fn age_warning(release: &str) -> Option<String> {
        let (major, minor) = OLDEST;
        version(release).filter(|&found| found < OLDEST).map(|_| {
            format!("perf {release} is too old: install {major}.{minor} or later, which also runs on older kernels")
        })
    }

    /// `perf record` with these flags.
    pub(crate) fn record(&self, flags: &[OsString]) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("record").args(flags);
        command
    }

    /// Records a command that does nothing and keeps nothing. The error is perf's reason.
    pub(crate) fn try_recording(&self, flags: &[OsString]) -> Result<(), String> {
        let mut trial = self.record(flags);
        trial.args(["-N", "-B", "-o", "-", "--", "true"]);
        let output = trial.stdout(Stdio::null()).output().map_err(|error| error.to_string())?;
        if output.status.success() { Ok(()) } else { Err(gist(&output.stderr)) }
    }
}

/// The line of perf's complaint that says most: the one after `Error:`, else the first.
fn gist(complaint: &[u8]) -> String {
    let complaint = String::from_utf8_lossy(complaint);
    let error = complaint.split_once("Error:").map_or(&*complaint, |parts| parts.1);
    let is_telling = |line: &&str| !line.is_empty() && !line.starts_with("Failure to open");
    let line = error.lines().map(str::trim).find(is_telling);
    printable(line.unwrap_or("it gave no reason").trim_end_matches('.'))
}
