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

/// Seconds of runs after which a slow command is not repeated.
const TIME_BUDGET: f64 = 5.0;

#[derive(Clone, Copy)]
pub struct Measurement {
    pub seconds: f64,
    pub megabytes: f64,
}

/// The median time and the highest memory of up to `runs` runs.
///
/// An interactive command is given a terminal, and quits once it has drawn its first screen.
pub fn measure(command: &mut Command, runs: u32, is_interactive: bool) -> Result<Measurement> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let (mut times, mut megabytes) = (Vec::new(), 0f64);
    while times.len() < runs as usize && times.iter().sum::<f64>() < TIME_BUDGET {
        if is_interactive {
            attach_terminal(command)?;
        }
        let run = run_once(command).with_context(|| format!("cannot time {command:?}"))?;
        times.push(run.seconds);
        megabytes = megabytes.max(run.megabytes);
    }
    Ok(Measurement { seconds: median(times), megabytes })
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
