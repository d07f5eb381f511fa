use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use hitm_record::{Host, Plan, Preference, Rate, Request, Session, Target};
use hitm_support::text::wording::parse_size;

use super::record_session::{self, DEFAULT_MAX_SIZE, DEFAULT_OUTPUT, PerfFlag};

/// Record a command or a running process with the best sampling that this machine has
#[derive(clap::Args)]
#[command(
    override_usage = "hitm record [OPTIONS] -- COMMAND...\n       hitm record [OPTIONS] -p PIDS\n       hitm record [OPTIONS] -a",
    after_help = "Examples:\n  hitm record -- ./server --threads 8\n  hitm record -o before.data -p 4711 --duration 10"
)]
pub struct Args {
    /// Where to write. An earlier file is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_OUTPUT, value_parser = PathBufValueParser::new().try_map(file))]
    output: PathBuf,
    /// Move or replace FILE and FILE.old even if they are not recordings
    #[arg(long)]
    force: bool,
    /// Record these running processes, such as 4711,4712, and their descendants
    #[arg(short, long, value_name = "PIDS", value_delimiter = ',', conflicts_with = "all_cpus")]
    pid: Vec<u32>,
    /// Record the whole machine
    #[arg(short, long)]
    all_cpus: bool,
    /// Stop after this long, and end the command if there is one
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    duration: Option<Duration>,
    /// Keep the file this small, such as 200M: the timer thins the whole run, and hardware stops sampling [default: 1G]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    /// Take this many samples a second on each busy CPU, whatever that costs. Not for Arm SPE
    #[arg(short = 'F', long, value_name = "HERTZ", value_parser = clap::value_parser!(u64).range(1..))]
    freq: Option<u64>,
    /// Take a sample every so many operations or events, or nanoseconds of the timer
    #[arg(short, long, value_name = "PERIOD", value_parser = clap::value_parser!(u64).range(1..), conflicts_with = "freq")]
    count: Option<u64>,
    /// The size of each CPU's buffer for samples, such as 16M
    #[arg(short = 'm', long, value_name = "SIZE", value_parser = parse_size)]
    buffer: Option<u64>,
    /// Also name the source line that allocated each contended object, by preloading a small library into the command
    #[arg(long, requires = "command", conflicts_with = "pid")]
    allocations: bool,
    /// What takes the samples
    #[arg(long, value_enum, default_value_t)]
    source: Source,
    /// Print the command line that would record, which for hardware events is perf's
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    perf: PerfFlag,
    /// The command and its arguments. With -p or -a, recording lasts as long as it runs
    #[arg(trailing_var_arg = true, required_unless_present_any = ["pid", "all_cpus", "dry_run"])]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Source {
    /// Hardware sampling where it works, else the timer
    #[default]
    Auto,
    /// Arm SPE, Intel PEBS, AMD IBS or POWER's memory events
    Hardware,
    /// Timer samples with registers
    Timer,
}

fn file(path: PathBuf) -> Result<PathBuf, &'static str> {
    let is_file = path.as_os_str() != "-";
    is_file.then_some(path).ok_or("expected a file, since a stream keeps no build IDs or binaries")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|it| !it.is_zero()).ok_or("expected seconds above zero, such as 10 or 0.5")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let host = Host::read();
        for &pid in self.pid.iter().filter(|_| !self.dry_run) {
            ensure!(host.has_process(pid), "there is no process {pid}");
        }
        let request = Request {
            preference: match self.source {
                Source::Auto => Preference::Auto,
                Source::Hardware => Preference::Hardware,
                Source::Timer => Preference::Timer,
            },
            target: match self.pid.is_empty() {
                false => Target::Processes(self.pid),
                true if self.all_cpus => Target::Machine,
                true => Target::Command,
            },
            rate: self.freq.map(Rate::Frequency).or(self.count.map(Rate::Period)),
            buffer: self.buffer,
            ..Request::default()
        };
        let perf = self.perf.into();
        let session = Session {
            plan: Plan::choose(&host, &perf, &request)?,
            perf,
            perf_flags: Vec::new(),
            command: self.command,
            output: self.output,
            duration: self.duration,
            max_size: self.max_size.unwrap_or(DEFAULT_MAX_SIZE),
            logs_allocations: self.allocations,
        };
        match self.dry_run {
            true => record_session::print(&session),
            false => record_session::run(&session, self.force),
        }
    }
}
