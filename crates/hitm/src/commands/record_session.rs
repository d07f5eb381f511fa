//! What the commands that record share: their perf, their files, and what they say.

use std::env;
use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use hitm_record::{Ending, Notice, Perf, Recorded, Session, backup_path, fate, is_worth_keeping};
use hitm_support::text::wording::{count, size};

use crate::files::replacing::{FileKind, start_of};
use crate::terminal::output::{self, tell};

pub const DEFAULT_OUTPUT: &str = "perf.data";
pub const DEFAULT_MAX_SIZE: u64 = 1 << 30;

const RECORDING: FileKind =
    FileKind { name: "a recording", recognises: |file| start_of(file).starts_with("PERFILE2") };

#[derive(clap::Args)]
#[group(skip)]
pub struct PerfFlag {
    /// The perf that records hardware events
    #[arg(long = "perf", value_name = "FILE", default_value = "perf")]
    program: PathBuf,
}

impl From<PerfFlag> for Perf {
    fn from(PerfFlag { program }: PerfFlag) -> Self {
        Self { program }
    }
}

/// Fails if a recording at `path`, which moves the earlier one to `.old`, would lose anything else.
pub fn ensure_replaceable(path: &Path, force: bool) -> Result<()> {
    RECORDING.ensure_replaceable(path, force)?;
    if is_worth_keeping(path) {
        RECORDING.ensure_replaceable(&backup_path(path), force)?;
    }
    Ok(())
}

/// A word as a shell needs it.
fn quoted(word: &OsStr) -> Result<Vec<u8>> {
    Ok(shlex::bytes::try_quote(word.as_encoded_bytes())?.into())
}

/// Prints, for a shell, perf's command line or else this one without `--dry-run`.
pub fn print(session: &Session) -> Result<ExitCode> {
    session.plan.shortfalls.iter().for_each(|reason| tell(reason));
    let words = match session.perf_command() {
        Some(perf) => {
            [perf.get_program()].into_iter().chain(perf.get_args()).map(Into::into).collect()
        }
        None => {
            tell(&format!("it would sample {}, which needs no perf", session.plan));
            let mut words = Vec::from_iter(env::args_os());
            if let Some(flag) = words.iter().position(|word| word == "--dry-run") {
                words.remove(flag);
            }
            words
        }
    };
    let line = words.iter().map(|word| quoted(word)).collect::<Result<Vec<_>>>()?.join(&b' ');
    output::plain(|out| out.write_all(&line).and_then(|()| writeln!(out)))?;
    Ok(ExitCode::SUCCESS)
}

/// Says what is about to be recorded.
pub fn announce(session: &Session) {
    session.plan.shortfalls.iter().for_each(|reason| tell(reason));
    let is_open_ended = session.command.is_empty() && session.duration.is_none();
    let hint = if is_open_ended { "; Ctrl-C stops" } else { "" };
    tell(&format!("sampling {}{hint}", session.plan));
}

/// Records, and returns the command's status.
pub fn run(session: &Session, force: bool) -> Result<ExitCode> {
    ensure_replaceable(&session.output, force)?;
    let recorded = session.run(&|notice| match notice {
        Notice::Starting => announce(session),
        Notice::Full => {
            tell(&format!("the file has reached {}, so sampling stops", size(session.max_size)));
        }
        Notice::Unwritable => tell("the file cannot be written, so sampling stops"),
        Notice::NotPermitted(number) => {
            tell(&format!("you may not record {} of the target, which sudo would", count(number as u64, "descendant")));
        }
        Notice::Unnamed(reason) => tell(&reason),
        Notice::NotCached(error) => tell(&format!(
            "cannot copy the binaries to perf's cache ({error}); keep them until you have the report"
        )),
    })?;
    summarize(&session.output, &recorded)?;
    match recorded.ending {
        Ending::Unfinished(cause) => bail!("{cause}; the file is unfinished, but can be read"),
        Ending::Exited(status) if !status.success() => {
            tell(&format!("the command {}", fate(status)));
            Ok(ExitCode::from(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8))
        }
        Ending::Exited(_) | Ending::Stopped => Ok(ExitCode::SUCCESS),
    }
}

fn summarize(output: &Path, Recorded { info, bytes, .. }: &Recorded) -> Result<()> {
    info.warnings.iter().for_each(|warning| tell(&warning.to_string()));
    let name = quoted(output.as_os_str())?;
    let name = String::from_utf8_lossy(&name);
    let next = match info.samples {
        0 => "record something that runs for longer".into(),
        _ if output == Path::new(DEFAULT_OUTPUT) => "`hitm report` reads it".into(),
        _ => format!("`hitm report {name}` reads it"),
    };
    let (samples, size) = (count(info.samples, "sample"), size(*bytes));
    tell(&format!("wrote {samples} ({size}) to {name}; {next}"));
    Ok(())
}
