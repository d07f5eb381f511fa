//! From a session to a recorder that follows its target.

use std::collections::HashSet;
use std::fs::File;
use std::process::{Child, Command};
use std::{io, mem};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hitm_support::text::printable;

use super::buffers::Buffers;
use super::file::records::{self, Kind, PROBE_ID, TIMER_ID};
use super::file::{DataFile, FileEvent};
use super::intake::Intake;
use super::kernel::{self, Scope, attrs, now};
use super::overhead::Overhead;
use super::recorder::Recorder;
use super::schedule::Schedule;
use super::target::timers::Timers;
use super::{Settings, try_opening};
use crate::live::Inspector;
use crate::machine::access::step_after_refusal;
use crate::machine::processes::{self, threads};
use crate::session::Interruption;
use crate::{Code, Host, Notice, Session, Target, allocations};

/// A target that starts threads faster than they can be attached to is listed no more often.
const MOST_LISTINGS: usize = 16;

pub fn file_events(settings: &Settings) -> [FileEvent; 2] {
    let name = match settings.code {
        Code::All => "cpu-clock",
        Code::User => "cpu-clock:u",
        Code::Kernel => "cpu-clock:k",
    };
    let timer = attrs::with_side_band(attrs::timer(settings.period, settings.code));
    [
        FileEvent { id: TIMER_ID, name, attr: timer },
        FileEvent { id: PROBE_ID, name: "hitm:probe", attr: attrs::probe(0) },
    ]
}

fn refusal(host: &Host, target: &Target, error: io::Error) -> anyhow::Error {
    anyhow!("cannot open the timer: {error}. {}", step_after_refusal(host, target))
}

/// Returns the recorder, and the command if there is one. That is started last, so that it never
/// runs if recording cannot.
pub fn start(
    host: &Host,
    session: &Session,
    settings: &Settings,
    file: File,
    interruption: &Interruption,
    notify: &dyn Fn(Notice),
) -> Result<(Recorder, Option<Child>)> {
    let target = &session.plan.target;
    let refused = |error| refusal(host, target, error);
    let mut command = session.command.split_first().map(|(program, arguments)| {
        let mut command = Command::new(program);
        kernel::ignore_signals(command.args(arguments), interruption.were_ignored.clone());
        command
    });
    ensure!(command.is_some() || *target != Target::Command, "there is no command to record");
    if let Some(command) = command.as_mut().filter(|_| session.logs_allocations) {
        allocations::preload(command)?;
    }
    kernel::allow_many_files(command.as_mut());
    try_opening(settings.code).map_err(refused)?;
    let measure = || Overhead::measure(settings.period, settings.code);
    let overhead = settings
        .adapts
        .then(measure)
        .transpose()
        .context("cannot lock a buffer in memory; raise `ulimit -l`")?;
    let duty = overhead.as_ref().map_or(1.0, Overhead::first_duty);

    let unwritable = || format!("cannot write {}", session.output.display());
    let file = DataFile::new(file, &session.output, &file_events(settings));
    let timer = attrs::timer(settings.period, settings.code);
    let mut recorder = Recorder {
        file: file.with_context(unwritable)?,
        buffers: Buffers::open(&host.online_cpus(), settings.buffer)?,
        timers: Timers::new(timer, settings.cpus.clone()),
        intake: Intake::new()?,
        inspector: Inspector::start(session.max_size)?,
        period: settings.period,
        schedule: Schedule::new(now(), settings.period, 0, duty),
        overhead,
        max_size: session.max_size,
        progress: Default::default(),
    };
    if settings.code != Code::User {
        recorder.file.append(&recorder.intake.binaries.kernel()).with_context(unwritable)?;
    }
    let running = match target {
        Target::Command => Vec::new(),
        Target::Processes(pids) => attach(host, &mut recorder, pids, notify)?,
        Target::Machine => {
            recorder.timers.follow(Scope::Everyone, &recorder.buffers).map_err(refused)?;
            processes::all(&host.procfs)
        }
    };
    for pid in running {
        let described = recorder.intake.describe(pid, *target == Target::Machine);
        recorder.file.append(&described).with_context(unwritable)?;
    }
    recorder.intake.lasting_bytes = recorder.file.len();

    notify(Notice::Starting);
    let child = match command {
        Some(command) if *target == Target::Command => {
            let launched = recorder.timers.launch(command, recorder.buffers).map_err(refused)?;
            (recorder.timers, recorder.buffers) = (launched.0, launched.1);
            Some(launched.2)
        }
        command => command.map(|mut command| command.spawn()),
    };
    let unrunnable = || format!("cannot run {}", printable(session.command[0].as_encoded_bytes()));
    recorder.schedule = Schedule::new(now(), settings.period, recorder.timers.count(), duty);
    Ok((recorder, child.transpose().with_context(unrunnable)?))
}

/// Follows every thread of some processes and of their descendants. Returns the processes that
/// need to be described.
fn attach(
    host: &Host,
    recorder: &mut Recorder,
    named: &[u32],
    notify: &dyn Fn(Notice),
) -> Result<Vec<u32>> {
    let (mut met, mut attached, mut refused) = (HashSet::new(), Vec::new(), HashSet::new());
    // A thread that starts meanwhile inherits the events only if its parent has them already.
    for _ in 0..MOST_LISTINGS {
        let family = processes::with_descendants(&host.procfs, named);
        let listed = family
            .iter()
            .flat_map(|&pid| threads(&host.procfs, pid).into_iter().map(move |tid| (pid, tid)));
        let mut listed = Vec::from_iter(listed);
        met.extend(heirs(recorder)?);
        listed.retain(|&(_, tid)| met.insert(tid));
        if listed.is_empty() {
            break;
        }
        for (pid, tid) in listed {
            let Err(error) = recorder.timers.follow(Scope::Thread(tid), &recorder.buffers) else {
                attached.push(pid);
                continue;
            };
            match error.raw_os_error() {
                Some(libc::ESRCH) => {}
                Some(libc::EMFILE | libc::ENFILE) => bail!(
                    "cannot attach to so many threads; raise `ulimit -Hn`, or record the whole machine with -a"
                ),
                Some(libc::EACCES | libc::EPERM) if !named.contains(&pid) => {
                    _ = refused.insert(pid)
                }
                _ => return Err(refusal(host, &Target::Processes(vec![pid]), error)),
            }
        }
    }
    ensure!(!attached.is_empty(), "the process has ended");
    if !refused.is_empty() {
        notify(Notice::NotPermitted(refused.len()));
    }
    attached.sort_unstable();
    attached.dedup();
    Ok(attached)
}

/// Empties the buffers, and returns the threads that have started with the events of their parent.
fn heirs(recorder: &mut Recorder) -> io::Result<Vec<u32>> {
    let (mut heirs, mut taken, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for (_, ring) in &mut recorder.buffers.rings {
        ring.take(&mut taken);
        let forks = records::split(&mut taken).filter(|record| record.kind() == Kind::Fork);
        heirs.extend(forks.map(|fork| fork.forked_thread()));
        recorder.intake.take(&mut taken, &recorder.schedule, &mut kept);
        recorder.file.append(&mem::take(&mut kept))?;
    }
    Ok(heirs)
}
