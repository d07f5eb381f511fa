//! Recording on this machine.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::machines::{Machine, fixture};
use crate::support::{hitm, json, stdout};

pub const SPIN: [&str; 3] = ["/bin/sh", "-c", "while :; do :; done"];

/// The perf that `$PERF` names.
pub fn perf() -> OsString {
    std::env::var_os("PERF").unwrap_or("perf".into())
}

pub fn wait_until(mut has_happened: impl FnMut() -> bool) {
    let mut pause = || {
        std::thread::sleep(Duration::from_millis(10));
        has_happened()
    };
    assert!((0..3000).any(|_| pause()), "it never happened");
}

/// Who writes the file.
#[derive(Clone, Copy)]
pub enum Recorder {
    Timer,
    /// As for hardware, for which a timer stands in.
    Perf,
}

/// A folder that is also the user's home.
pub struct Home(pub TempDir, Machine);

impl Home {
    /// None, with the reason printed, where perf events are not permitted.
    pub fn new() -> Option<Self> {
        let home = Self(tempfile::tempdir().unwrap(), Machine::zen4());
        let mut trial = home.perf("record -e cpu-clock:u --no-bpf-event -N -o - true");
        let output = trial.output().unwrap();
        if !output.status.success() {
            let reason = String::from_utf8_lossy(&output.stderr);
            eprintln!("skipped, since perf can record nothing here:\n{reason}");
        }
        output.status.success().then_some(home)
    }

    /// Shows a process in the machine that is made up for [`Recorder::Perf`].
    pub fn showing(self, pid: u32) -> Self {
        Self(self.0, self.1.process(pid, 1, 1, "0"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn inside(&self, mut command: Command, words: &str) -> Command {
        command.args(words.split_whitespace()).current_dir(&self.0).env("HOME", self.0.path());
        command.env("DEBUGINFOD_URLS", "");
        command
    }

    pub fn perf(&self, words: &str) -> Command {
        self.inside(Command::new(perf()), words)
    }

    /// hitm, with no perf on its `PATH`.
    pub fn hitm(&self, words: &str) -> Command {
        let mut hitm = self.inside(hitm(), words);
        hitm.env("PATH", "/nonexistent");
        hitm
    }

    pub fn record(&self, recorder: Recorder, flags: &str) -> Command {
        match recorder {
            Recorder::Timer => self.hitm(&format!("record --source timer {flags}")),
            Recorder::Perf => {
                let hitm = self.1.with_perf("record --source hardware", fixture("timer-for-ibs"));
                let mut hitm = self.inside(hitm, flags);
                hitm.env("PERF", perf()).env("PATH", std::env::var_os("PATH").unwrap());
                hitm
            }
        }
    }

    /// Runs a shell script, in which `$HITM` records with the timer.
    pub fn script(&self, script: &str) -> Command {
        let mut shell = self.inside(Command::new("/bin/sh"), "-ec");
        let record = format!("{} record --source timer", env!("CARGO_BIN_EXE_hitm"));
        shell.arg(script).env("HITM", record);
        shell
    }

    /// Builds the C program of that name in this folder of tests.
    pub fn compile(&self, name: &str) {
        self.build(
            "cc",
            &format!("-O2 -g -pthread -Wl,--build-id -o {name}"),
            &format!("{name}.c"),
        );
    }

    /// Runs a compiler with some flags on a file in this folder of tests.
    pub fn build(&self, compiler: &str, flags: &str, source: &str) {
        stdout(self.inside(Command::new(compiler), flags).arg(fixture(source)).output().unwrap());
    }

    pub fn size(&self) -> u64 {
        self.path("perf.data").metadata().map_or(0, |file| file.len())
    }

    pub fn info(&self) -> Value {
        json(self.hitm("info --json").output().unwrap())
    }

    pub fn is_cut_short(&self) -> bool {
        json(self.hitm("report --json").output().unwrap())["recording"]["cut_short"] == true
    }

    /// Some fields of each sample, as perf reads them.
    #[track_caller]
    pub fn listing(&self, fields: &str) -> String {
        stdout(self.perf(&format!("script -G -F {fields}")).output().unwrap())
    }

    /// Asserts that the run succeeded and left a finished recording, in which perf and hitm find
    /// the same samples. Returns the command's output.
    #[track_caller]
    pub fn assert_recorded(&self, output: Output) -> String {
        let (printed, info) = (stdout(output), self.info());
        assert!(info["samples"].as_u64() > Some(0) && info["arch"].is_string(), "{info}");
        assert_eq!(info["samples"], self.listing("tid").lines().count());
        printed
    }
}
