//! The wall time and peak memory of a command.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Measurement {
    pub seconds: f64,
    pub megabytes: f64,
}

impl Measurement {
    /// The median time and the highest memory of some runs.
    pub fn of_runs(runs: &[Self]) -> Self {
        let seconds = median(runs.iter().map(|run| run.seconds).collect());
        Self { seconds, megabytes: runs.iter().map(|run| run.megabytes).fold(0.0, f64::max) }
    }
}

/// Runs a command. An interactive one is given a terminal, and quits once it has drawn its first screen.
pub fn measure(command: &mut Command, is_interactive: bool) -> Result<Measurement> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    if is_interactive {
        attach_terminal(command)?;
    }
    run_once(command).with_context(|| format!("cannot time {command:?}"))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

fn attach_terminal(command: &mut Command) -> Result<()> {
    let mut keyboard =
        File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?);
    pty::unlockpt(&keyboard)?;
    let terminal = pty::ioctl_tiocgptpeer(&keyboard, OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    tcsetwinsize(&terminal, Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })?;
    command.stdin(terminal.try_clone()?).stdout(terminal).env("TERM", "xterm");
    keyboard.write_all(b"q\n")?;
    thread::spawn(move || io::copy(&mut keyboard, &mut io::sink()));
    Ok(())
}

fn run_once(command: &mut Command) -> Result<Measurement> {
    let start = Instant::now();
    let mut child = command.spawn()?;
    let mut messages = Vec::new();
    child.stderr.take().expect("standard error is piped").read_to_end(&mut messages)?;
    let usage = child.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(usage.status.success(), "{}\n{}", usage.status, String::from_utf8_lossy(&messages));
    Ok(Measurement { seconds, megabytes: usage.rusage.maxrss as f64 / 1e6 })
}
