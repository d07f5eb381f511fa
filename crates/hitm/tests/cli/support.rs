use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use hitm_synth::{Access, Mapping, Source, Synth};
use serde_json::Value;
use tempfile::NamedTempFile;

/// The process of [`server`], and the address of a line on its heap.
pub const PID: u32 = 100;
pub const LINE: u64 = 0x10_4000;

/// Whether `cc` builds for AArch64. `.ci/arm` makes it a cross compiler.
pub const IS_ARM: bool = cfg!(target_arch = "aarch64") || option_env!("HITM_CC_IS_ARM").is_some();

/// The command, run in the repository's root, with none of the user's caches in reach.
pub fn hitm() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hitm"));
    command.current_dir(root()).env_clear().env("HOME", "/nonexistent");
    command
}

/// The same, after a shell has run `setup`, such as `ulimit -f 8`.
pub fn hitm_after(setup: &str) -> Command {
    let (mut shell, hitm) = (Command::new("/bin/sh"), hitm());
    shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh"]);
    shell.arg(hitm.get_program()).args(hitm.get_args()).current_dir(root());
    shell
}

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn file_of(recording: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, recording).unwrap();
    file
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed).unwrap();
    packed
}

/// Runs `hitm ARGS -i FILE` on a recording.
pub fn run(recording: &[u8], args: &[&str]) -> Output {
    hitm().args(args).arg("-i").arg(file_of(recording).path()).output().unwrap()
}

#[track_caller]
pub fn stdout(output: Output) -> String {
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The message of a run that ends with this status and prints no result.
#[track_caller]
pub fn refusal(output: Output, status: i32) -> String {
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &[][..]), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub fn json(output: Output) -> Value {
    serde_json::from_str(&stdout(output)).unwrap()
}

#[track_caller]
pub fn report_with(recording: &[u8], flags: &[&str]) -> Value {
    json(run(recording, &[&["report", "--json"], flags].concat()))
}

#[track_caller]
pub fn report(synth: &Synth) -> Value {
    report_with(&synth.to_bytes(), &[])
}

/// One key of each element of an array.
pub fn each(array: &Value, key: &str) -> Value {
    array.as_array().unwrap().iter().map(|element| element[key].clone()).collect()
}

/// Asserts that one of a report's warnings has these words.
#[track_caller]
pub fn assert_warns(report: &Value, words: &str) {
    assert!(
        report["warnings"].to_string().contains(words),
        "no {words:?} in {}",
        report["warnings"]
    );
}

/// Adds a process with a heap and threads 101 to 107.
pub fn server(synth: Synth) -> Synth {
    let synth =
        synth.process(PID, "server").map(PID, Mapping::named("[heap]", 0x10_0000, 0x100_0000));
    (1..8).fold(synth, |synth, number| synth.thread(PID, PID + number, "worker"))
}

/// An access by the [`server`]'s thread `100 + number`, on CPU `number`, from code of its own.
pub fn by(number: u32, access: Access) -> Access {
    let pc = 0x1000 + 0x10 * u64::from(number) + 4 * access.op as u64;
    access.by(PID, PID + number).on(number).pc(pc)
}

/// Some accesses, so many times in turn.
pub fn rounds(count: usize, accesses: &[Access]) -> Vec<Access> {
    accesses.iter().cycle().take(count * accesses.len()).cloned().collect()
}

/// A load that another core serves.
pub fn pull(address: u64) -> Access {
    Access::load(address).source(Source::PeerCore).latency(100)
}

/// Thread 101 reads a line's first word while thread 102 writes its second, 50 times.
pub fn false_sharing(synth: Synth) -> Synth {
    server(synth).repeat(50, &[by(1, pull(LINE)), by(2, Access::store(LINE + 8))])
}

/// Text with single spaces in place of its line breaks and columns.
pub fn words(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
