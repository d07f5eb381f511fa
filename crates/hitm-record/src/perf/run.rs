//! One run of `perf record`, from its command line to the finished file.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use hitm_recording::size_limit_mark;
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionread};
use rustix::process::{Pid, Signal, kill_process};

use super::follower::Follower;
use crate::output_file::OutputFile;
use crate::session::{Interruption, TICK};
use crate::{Ending, Notice, Perf, Session, allocations, fate};

/// The whole of perf's command line, given the flags of the plan.
pub fn command(session: &Session, planned: &[OsString], control: Option<String>) -> Command {
    let mut perf = session.perf.record(planned);
    perf.args(control).arg("-o").arg(&session.output).args(&session.perf_flags);
    if !session.command.is_empty() {
        perf.arg("--").args(&session.command);
    }
    perf
}

/// Runs perf until it ends, stopping it on a signal or at a limit.
pub fn record(
    session: &Session,
    planned: &[OsString],
    file: &OutputFile,
    interruption: &Interruption,
    notify: &dyn Fn(Notice),
) -> Result<Ending> {
    let (orders, mut control) = io::pipe()?;
    fcntl_setfd(&orders, FdFlags::empty())?;
    // perf reads this once it samples, which on a large machine is seconds after it starts.
    control.write_all(b"ping\n")?;
    let flag = format!("--control=fd:{}", orders.as_raw_fd());
    let mut perf = command(session, planned, Some(flag));
    if session.logs_allocations {
        // perf hands its environment on to the command.
        allocations::preload(&mut perf)?;
    }
    let mut follower = Follower::start(session.max_size)?;
    notify(Notice::Starting);
    let mut perf = perf.spawn().context("cannot run perf")?;
    let (mut began, mut is_full, mut was_stopped) = (None, false, false);
    let status = loop {
        if let Some(status) = perf.try_wait()? {
            break status;
        }
        if began.is_none() && ioctl_fionread(&orders)? == 0 {
            began = Some(Instant::now());
        }
        // Any order wakes perf, which then writes what its buffers hold.
        let is_followed = !is_full && follower.follow(&session.output, notify);
        if is_followed && began.is_some() && ioctl_fionread(&orders)? == 0 {
            control.write_all(b"ping\n")?;
        }
        // perf's own --max-size would kill the command.
        if !is_full && !was_stopped && file.size()? >= session.max_size {
            is_full = true;
            control.write_all(b"disable\n")?;
            notify(Notice::Full);
        }
        let is_due =
            began.zip(session.duration).is_some_and(|(began, limit)| began.elapsed() >= limit);
        let is_over = is_due || (is_full && session.command.is_empty());
        if !was_stopped && (is_over || interruption.has_come()) {
            was_stopped = true;
            kill_process(Pid::from_child(&perf), Signal::INT)?;
        }
        thread::sleep(TICK);
    };
    if !file.is_finished() {
        let warning = Perf::age_warning(&session.perf.version()?).map(|it| format!(" ({it})"));
        return Ok(Ending::Unfinished(anyhow!(
            "perf {}{}",
            fate(status),
            warning.unwrap_or_default()
        )));
    }
    // perf reads no order after its command ends, when its last buffers fill the file.
    let was_cut = is_full && (session.command.is_empty() || ioctl_fionread(&orders)? == 0);
    let end = [follower.finish(notify), size_limit_mark(was_cut.then_some(session.max_size))];
    let marked = File::options()
        .append(true)
        .open(&session.output)
        .and_then(|mut it| it.write_all(&end.concat()));
    marked.with_context(|| format!("cannot finish {}", session.output.display()))?;
    Ok(if was_stopped || interruption.has_come() {
        Ending::Stopped
    } else {
        Ending::Exited(status)
    })
}
