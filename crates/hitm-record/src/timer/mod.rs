//! hitm's own recorder, for machines whose hardware does not sample memory.
//!
//! The [`kernel`] writes records to the [`buffers`], from which the [`intake`] moves them to the
//! [`mod@file`]. The [`recorder`] runs the timer in bursts, by a [`schedule`] that follows the
//! [`overhead`] and the size limit.

mod buffers;
mod file;
mod intake;
mod kernel;
mod overhead;
mod recorder;
mod schedule;
mod setup;
mod target;

use std::fs::File;
use std::io;
use std::process::Child;
use std::time::Instant;

use anyhow::{Result, anyhow};
use hitm_recording::{size_limit_mark, thinning_mark};
use rustix::process::{Pid, Signal, kill_process};

use crate::session::{Interruption, TICK};
use crate::{Code, Ending, Host, Notice, Session, Target};
pub use file::DATA_SIZE_OFFSET;
pub use file::records::note as note_record;
use file::sections;
pub use kernel::attrs::STACK_BYTES;
use kernel::{Event, Scope, attrs};
pub use kernel::{now, own_cpu_time};
use recorder::Recorder;
pub use target::existing::mappings;

/// How the timer is to sample.
pub struct Settings {
    /// Nanoseconds between a running thread's samples.
    pub period: u64,
    /// Whether it runs only as much as the target can afford.
    pub adapts: bool,
    pub code: Code,
    pub cpus: Vec<u32>,
    /// The bytes of each CPU's buffer, if the user has chosen.
    pub buffer: Option<usize>,
}

/// Whether this user may sample such code at all.
pub fn try_opening(code: Code) -> io::Result<()> {
    Event::open(attrs::timer(1_000_000, code), Scope::OwnThread, None).map(drop)
}

/// Tells when a recording is over.
struct Watch<'a> {
    session: &'a Session,
    interruption: &'a Interruption,
    began: Instant,
    command: Option<Child>,
}

impl Watch<'_> {
    /// How the recording has ended, if it has.
    fn ending(&mut self) -> Option<Ending> {
        let status = self.command.as_mut().and_then(|command| command.try_wait().ok()?);
        let is_due = self.session.duration.is_some_and(|limit| self.began.elapsed() >= limit);
        match status {
            // Ctrl-C reaches the command too.
            _ if self.interruption.has_come() => Some(Ending::Stopped),
            Some(status) => Some(Ending::Exited(status)),
            None => is_due.then_some(Ending::Stopped),
        }
    }

    /// Records until the end, or else until the file is full.
    fn record(
        &mut self,
        recorder: &mut Recorder,
        notify: &dyn Fn(Notice),
    ) -> io::Result<Option<Ending>> {
        let ends_with_target = matches!(self.session.plan.target, Target::Processes(_));
        while !recorder.progress.is_full {
            recorder.step(TICK.as_nanos() as u64)?;
            recorder.inspector.tell(notify);
            if let Some(ending) = self.ending() {
                return Ok(Some(ending));
            }
            if ends_with_target && self.command.is_none() && recorder.timers.have_ended() {
                return Ok(Some(Ending::Stopped));
            }
        }
        Ok(None)
    }

    /// Lets the command run on to the end, unless that has come.
    fn see_out(mut self, mut ending: Option<Ending>) -> Ending {
        while ending.is_none() && self.command.is_some() {
            std::thread::sleep(TICK);
            ending = self.ending();
        }
        if let Some(command) = &mut self.command
            && matches!(command.try_wait(), Ok(None))
            && kill_process(Pid::from_child(command), Signal::TERM).is_ok()
        {
            _ = command.wait();
        }
        ending.unwrap_or(Ending::Stopped)
    }
}

/// Records into the session's empty file. An error means that nothing was recorded or run.
pub fn record(
    session: &Session,
    settings: &Settings,
    file: File,
    interruption: &Interruption,
    notify: &dyn Fn(Notice),
) -> Result<Ending> {
    let host = Host::read();
    let (mut recorder, command) =
        setup::start(&host, session, settings, file, interruption, notify)?;
    let mut watch = Watch { session, interruption, began: Instant::now(), command };
    let (ending, written) = match watch.record(&mut recorder, notify) {
        Ok(ending) => (ending, recorder.stop()),
        Err(error) => (None, Err(error)),
    };
    recorder.release_target();
    recorder.inspector.tell(notify);
    recorder.file.abandon_rewrite();
    let Recorder { mut file, intake, progress, timers: _parent_of_command, .. } = recorder;
    let written = written.and_then(|()| {
        let sections =
            sections::all(&host, &setup::file_events(settings), intake.binaries.by_path());
        let mark = match progress.is_thinned && !progress.is_full {
            true => thinning_mark(session.max_size),
            false => size_limit_mark(progress.is_full.then_some(session.max_size)),
        };
        file.finish(&sections, &mark)
    });
    match (&written, progress.is_full) {
        (Err(_), _) if ending.is_none() => notify(Notice::Unwritable),
        (_, true) => notify(Notice::Full),
        _ => {}
    }
    let ending = watch.see_out(ending);
    if let Err(error) = intake.binaries.finish() {
        notify(Notice::NotCached(error));
    }
    Ok(written.map_or_else(
        |error| Ending::Unfinished(anyhow!("cannot write {}: {error}", session.output.display())),
        |()| ending,
    ))
}
