//! The wall time, CPU time and peak memory of a command.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use wait4::Wait4;

#[derive(Clone, Copy, Default)]
pub struct Measurement {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub megabytes: f64,
    /// Whether `timeout` ended it, so that it would have taken longer.
    pub is_cut: bool,
}

impl Measurement {
    /// The run with the median time, with the highest memory of all.
    pub fn of_runs(runs: &mut [Self]) -> Self {
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let megabytes = runs.iter().map(|run| run.megabytes).fold(0.0, f64::max);
        Self { megabytes, ..runs[(runs.len() - 1) / 2] }
    }

    /// The share of its CPU time that one thread spent alone, if the rest kept `cpus` busy.
    pub fn serial_share(self, cpus: usize) -> Option<f64> {
        let alone = (cpus as f64 * self.seconds - self.cpu_seconds) / (cpus - 1) as f64;
        (cpus > 1).then(|| (alone / self.cpu_seconds).clamp(0.0, 1.0))
    }
}

/// The status with which `timeout` says that it ended its command.
const TIMED_OUT: i32 = 124;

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
    let is_cut = usage.status.code() == Some(TIMED_OUT);
    let has_run = usage.status.success() || is_cut;
    ensure!(has_run, "{}\n{}", usage.status, String::from_utf8_lossy(&messages));
    let cpu_seconds = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
    Ok(Measurement { seconds, cpu_seconds, megabytes: usage.rusage.maxrss as f64 / 1e6, is_cut })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_command_is_no_measurement_and_one_that_was_ended_says_so() {
        assert!(!measure(&mut Command::new("true"), false).unwrap().is_cut);
        assert!(measure(&mut Command::new("false"), false).is_err());
        assert!(
            measure(Command::new("timeout").args(["0.01", "sleep", "9"]), false).unwrap().is_cut
        );
    }

    #[test]
    fn the_serial_share_follows_from_wall_and_cpu_time() {
        // One second alone, and then two on each of four CPUs.
        let run = Measurement { seconds: 3.0, cpu_seconds: 9.0, ..Measurement::default() };
        assert_eq!([4, 1].map(|cpus| run.serial_share(cpus)), [Some(1.0 / 9.0), None]);
    }
}
