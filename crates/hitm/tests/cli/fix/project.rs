//! A small program in a folder of its own, and a recording in which two threads share its data.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use hitm_synth::{Access, Arch, Binary, Synth};
use tempfile::TempDir;

use crate::program::BASE;
use crate::support::*;

/// Two threads write at these offsets from a symbol.
pub type Fight = [(&'static str, u64); 2];

/// The first two words of the global `probe`: two members, or two elements of 8 bytes.
pub const WORDS: Fight = [("probe", 0), ("probe", 8)];
/// The starts of two elements of 16 bytes.
pub const PAIRS: Fight = [("probe", 0), ("probe", 16)];

pub struct Project {
    /// It holds the folder, the program and the recording.
    pub outside: TempDir,
    pub folder: PathBuf,
    command: Vec<String>,
    source: PathBuf,
}

impl Project {
    /// `compiler` is run in the folder, and given `-o` and the source.
    pub fn new(compiler: &str, source: &str, text: impl AsRef<[u8]>) -> Self {
        let outside = tempfile::tempdir().unwrap();
        let folder = outside.path().join("project");
        let command = compiler.split(' ').map(String::from).collect();
        Self { source: source.into(), outside, folder, command }.with(source, text)
    }

    pub fn with(self, path: &str, text: impl AsRef<[u8]>) -> Self {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.folder.join(path)).unwrap()
    }

    pub fn binary(&self) -> PathBuf {
        self.outside.path().join("program")
    }

    fn recording(&self) -> PathBuf {
        self.outside.path().join("perf.data")
    }

    #[track_caller]
    pub fn build(&self) {
        let mut compiler = Command::new(&self.command[0]);
        compiler.args(&self.command[1..]).arg("-o").arg(self.binary()).arg(&self.source);
        let built = compiler.current_dir(&self.folder).output().unwrap();
        let (said, source) = (String::from_utf8_lossy(&built.stderr), self.read(&self.source));
        assert!(built.status.success(), "{said}\n{}", String::from_utf8_lossy(&source));
    }

    /// What it prints, unless it was built for another machine.
    #[track_caller]
    fn run(&self) -> String {
        match option_env!("HITM_CC_IS_ARM") {
            Some(_) => String::new(),
            None => stdout(Command::new(self.binary()).output().unwrap()),
        }
    }

    /// The addresses of a global, whose name may be mangled as Rust's are.
    pub fn symbol(&self, name: &str) -> std::ops::Range<u64> {
        let (binary, bytes) =
            (Binary::open(&self.binary()).unwrap(), fs::read(self.binary()).unwrap());
        binary.symbol(name).unwrap_or_else(|_| {
            let mut names = bytes.split(|&byte| byte == 0).filter_map(|it| str::from_utf8(it).ok());
            binary
                .symbol(names.find(|it| it.starts_with("_R") && it.ends_with(name)).unwrap())
                .unwrap()
        })
    }

    /// Builds it, and records the threads of each fight.
    #[track_caller]
    pub fn record_all(self, fights: &[Fight]) -> Self {
        self.build();
        let binary = Binary::open(&self.binary()).unwrap();
        let synth =
            if binary.arch().unwrap() == Arch::X86_64 { Synth::x86() } else { Synth::spe() };
        let base = if self.command[0] == "go" { 0 } else { BASE };
        let synth = binary.load(server(synth), PID, self.binary().to_str().unwrap(), base).unwrap();
        let turn = |(thread, &(name, offset))| {
            let address = base + self.symbol(name).start + offset;
            [pull, Access::store].map(|access| by(thread, access(address)))
        };
        let turns = fights.iter().flat_map(|fight| (1..).zip(fight)).flat_map(turn);
        fs::write(self.recording(), synth.repeat(100, &Vec::from_iter(turns)).to_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn record(self, fight: Fight) -> Self {
        self.record_all(&[fight])
    }

    pub fn fix_in(&self, folder: &Path, flags: &[&str]) -> Output {
        hitm().current_dir(folder).arg("fix").args(flags).arg(self.recording()).output().unwrap()
    }

    /// The patch, which must not be empty.
    #[track_caller]
    pub fn diff(&self, flags: &[&str]) -> Vec<u8> {
        let before = self.read(&self.source);
        let Output { status, stdout, stderr } = self.fix_in(&self.folder, flags);
        let said = String::from_utf8_lossy(&stderr);
        assert!(
            status.success() && !stdout.is_empty(),
            "{said}\n{}",
            String::from_utf8_lossy(&before)
        );
        assert_eq!(self.read(&self.source), before);
        stdout
    }

    #[track_caller]
    pub fn apply(&self, diff: &[u8], command: &[&str]) {
        let file = file_of(diff);
        let mut tool = Command::new(command[0]);
        tool.args(&command[1..]).stdin(file.reopen().unwrap()).current_dir(&self.folder);
        let applied = tool.output().unwrap();
        assert!(applied.status.success(), "{applied:?}\n{}", String::from_utf8_lossy(diff));
    }

    /// The source after the patch. It must print what it did, and get no second patch.
    #[track_caller]
    pub fn patched_with(&self, flags: &[&str]) -> String {
        let printed = self.run();
        self.apply(&self.diff(flags), &["patch", "-p1", "--fuzz=0"]);
        let again = self.fix_in(&self.folder, flags);
        assert_eq!(stdout(again), "", "a second patch");
        self.build();
        let source = String::from_utf8_lossy(&self.read(&self.source)).into_owned();
        assert_eq!(self.run(), printed, "{source}");
        source
    }

    #[track_caller]
    pub fn patched(&self) -> String {
        self.patched_with(&[])
    }

    /// Asserts that there is no patch, but this reason, and advice.
    #[track_caller]
    pub fn assert_left(&self, reason: &str) {
        assert_left(self.fix_in(&self.folder, &[]), reason, &self.read(&self.source));
    }
}

#[track_caller]
pub fn assert_left(output: Output, reason: &str, source: &[u8]) {
    let [patch, said, source] =
        [&output.stdout, &output.stderr, source].map(String::from_utf8_lossy);
    let is_left = output.status.success() && patch.is_empty() && said.contains("try: ");
    assert!(is_left && said.contains(reason), "no {reason:?} for\n{source}\n{said}{patch}");
}

#[track_caller]
pub fn assert_has(source: &str, piece: &str) {
    assert!(source.contains(piece), "no {piece:?} in\n{source}");
}
