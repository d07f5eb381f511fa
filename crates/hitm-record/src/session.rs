//! One recording, from the empty file to the finished one.

use std::ffi::{OsString, c_int};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use hitm_recording::{Info, ReadOptions, Recording};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::output_file::OutputFile;
use crate::perf::{cache, run};
use crate::plan::Method;
use crate::{Host, Perf, Plan, timer};

/// How soon a signal, a new binary or the target's end is noticed.
pub(crate) const TICK: Duration = Duration::from_millis(20);

/// What to record, where to, and for how long.
pub struct Session {
    /// The perf to run.
    pub perf: Perf,
    /// What to sample.
    pub plan: Plan,
    /// More flags for perf, if the plan uses it.
    pub perf_flags: Vec<OsString>,
    /// The command and its arguments, if there is one.
    pub command: Vec<OsString>,
    /// The file to write. An earlier one is kept at its [`backup_path`](crate::backup_path).
    pub output: PathBuf,
    /// When to stop, and end the command.
    pub duration: Option<Duration>,
    /// The size to which the timer's samples are thinned, and at which other sampling stops.
    pub max_size: u64,
    /// Whether the command gets the library that tells where each object was allocated.
    pub logs_allocations: bool,
}

/// What happens during a session.
pub enum Notice {
    /// The file is made, and sampling is about to begin.
    Starting,
    /// The file has reached its limit, so sampling stops.
    Full,
    /// The file cannot be written, so sampling stops while the command runs on.
    Unwritable,
    /// So many of the target's descendants may not be recorded by this user.
    NotPermitted(usize),
    /// The binaries could not be copied to the build-ID cache.
    NotCached(io::Error),
    /// Why some objects or code of the target will have no names.
    Unnamed(String),
}

/// How a session ended.
pub enum Ending {
    /// It was told to end, or its processes did. A command's status means nothing.
    Stopped,
    /// The command ended with this status.
    Exited(ExitStatus),
    /// This kept the file from being finished, but it can be read.
    Unfinished(anyhow::Error),
}

/// What a session left.
pub struct Recorded {
    /// What the file holds.
    pub info: Info,
    /// The file's size.
    pub bytes: u64,
    /// Why it holds no more.
    pub ending: Ending,
}

/// Whether a signal has asked for the recording to end.
pub(crate) struct Interruption {
    flag: Arc<AtomicBool>,
    /// The signals that it catches although hitm was started with them ignored, as in a script's
    /// background.
    pub were_ignored: Vec<c_int>,
}

impl Interruption {
    fn watch() -> io::Result<Self> {
        let (host, flag) = (Host::read(), Arc::new(AtomicBool::new(false)));
        // Catching a hang-up that `nohup` ignores would undo `nohup`, for the command too.
        let hang_up = (!host.ignores_signal(SIGHUP)).then_some(SIGHUP);
        let always = [SIGINT, SIGTERM];
        let were_ignored = always.into_iter().filter(|&it| host.ignores_signal(it)).collect();
        for signal in always.into_iter().chain(hang_up) {
            signal_hook::flag::register(signal, flag.clone())?;
        }
        // A write beyond `ulimit -f` is then an error like that of a full disk.
        if !host.ignores_signal(SIGXFSZ) {
            signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        }
        Ok(Self { flag, were_ignored })
    }

    pub fn has_come(&self) -> bool {
        self.flag.load(Ordering::Relaxed)
    }
}

impl Session {
    /// The whole of perf's command line, unless the plan needs no perf.
    pub fn perf_command(&self) -> Option<Command> {
        match &self.plan.method {
            Method::Perf(flags) => Some(run::command(self, flags, None)),
            Method::Timer(_) => None,
        }
    }

    /// Records. If nothing was recorded, the files stay as they were.
    pub fn run(&self, notify: &dyn Fn(Notice)) -> Result<Recorded> {
        let interruption = Interruption::watch()?;
        let (output, file) = OutputFile::create(&self.output)?;
        let ending = match &self.plan.method {
            Method::Perf(flags) => run::record(self, flags, &output, &interruption, notify),
            Method::Timer(settings) => timer::record(self, settings, file, &interruption, notify),
        };
        let info = self.inspect(notify);
        let holds_something = output.is_finished() || info.as_ref().is_ok_and(|it| it.samples > 0);
        let ending = match ending {
            Ok(Ending::Unfinished(error)) | Err(error) if !holds_something => {
                output.discard()?;
                return Err(error.context("nothing was recorded"));
            }
            ending => ending,
        };
        let bytes = output.size();
        output.keep()?;
        let info = info.with_context(|| self.output.display().to_string());
        Ok(Recorded { ending: ending?, info: info?, bytes: bytes? })
    }

    /// Reads the new recording, and secures the binaries that it names.
    fn inspect(&self, notify: &dyn Fn(Notice)) -> hitm_recording::Result<Info> {
        let recording = Recording::open(&self.output, ReadOptions::default())?;
        if let Err(error) = cache::detach_binaries(recording.timeline().modules()) {
            notify(Notice::NotCached(error));
        }
        recording.info()
    }
}

/// How a process ended, as the rest of a sentence.
pub fn fate(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => {
            let name = signal_hook::low_level::signal_name(signal);
            format!("was killed by {}", name.map_or(format!("signal {signal}"), String::from))
        }
        None => format!("exited with status {}", status.code().unwrap_or(0)),
    }
}
