//! `hitm c2c record` and `hitm mem record`: `hitm record` behind perf's flags.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hitm_core::printable;
use hitm_record::perf_flags::{self, Flag, Letters};
use hitm_record::{
    Accesses, Code, Host, Perf, Plan, Preference, Rate, Request, Session, Source, Target,
};
use hitm_support::text::wording::parse_size;

use super::record_session::{self, DEFAULT_MAX_SIZE, DEFAULT_OUTPUT, PerfFlag};
use crate::terminal::output::{self, tell};

pub const C2C_HELP: &str = "\
Flags, as in perf:
  -e, --event TAGS   Which events to record; `-e list` lists them
  -l, --ldlat N      Drop accesses of fewer cycles [default: 30 for Intel's loads, else none]
  -u, --all-user     Sample user code only
  -k, --all-kernel   Sample kernel code only
Other flags, and all that follow --, are those of `perf record`.

Example:
  hitm c2c record -u -- -a sleep 5";

pub const MEM_HELP: &str = "\
More flags, as in perf:
  -e, --event TAGS   Which events to record; `-e list` lists them
      --ldlat N      Drop accesses of fewer cycles [default: 30 for Intel's loads, else none]
  -U, --all-user     Sample user code only
  -K, --all-kernel   Sample kernel code only
Other flags, and all that follow --, are those of `perf record`.

Example:
  hitm mem record -t load ./server";

/// With any of these, perf names and bounds its own output.
const SELF_MANAGED: [&str; 6] =
    ["control", "kcore", "overwrite", "switch-output", "threads", "timestamp-filename"];

/// These choose what perf records, in ways that the timer cannot.
const NOT_FOR_TIMER: [&str; 7] = ["cgroup", "delay", "event", "i", "no-inherit", "tid", "uid"];
const PLAIN_TIMER: &str = "perf record -e cpu-clock:u -F 10000 -d -T --sample-cpu --user-regs";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    perf: PerfFlag,
    /// perf's flags, then the command
    #[arg(allow_hyphen_values = true, value_name = "FLAGS AND COMMAND")]
    words: Vec<OsString>,
    /// clap drops a leading `--`, which changes what the flags after it mean.
    #[arg(last = true, hide = true)]
    after_dashes: Vec<OsString>,
}

/// What the flags ask for.
#[derive(Default)]
struct Settings {
    request: Request,
    tags: Option<String>,
    output: Option<PathBuf>,
    max_size: Option<u64>,
    force: bool,
    is_dry_run: bool,
    /// Flags for `perf record`.
    passed_on: Vec<Flag>,
}

impl Settings {
    fn apply(&mut self, flag: &Flag) -> Result<()> {
        let value = flag.value.as_deref().unwrap_or_default().to_string_lossy();
        let accesses = &mut self.request.accesses;
        match &*flag.name {
            "tag" => {
                self.tags =
                    Some(self.tags.iter().fold(value.into(), |new, old| format!("{old},{new}")))
            }
            "type" => choose(accesses, &value, &["load", "store"])?,
            "ldlat" => {
                accesses.min_latency = Some(value.parse().context("expected a number of cycles")?)
            }
            "all-user" => accesses.code = Code::User,
            "all-kernel" => accesses.code = Code::Kernel,
            "force" => self.force = true,
            "phys-data" => {}
            "output" => self.output = flag.value.clone().map(PathBuf::from),
            "max-size" => self.max_size = Some(parse_size(&value).map_err(|why| anyhow!(why))?),
            "dry-run" => self.is_dry_run = true,
            name => {
                match name {
                    "all-cpus" | "cpu" if self.request.target == Target::Command => {
                        self.request.target = Target::Machine
                    }
                    "pid" => {
                        self.request.target = Target::Processes(
                            value.split(',').map(str::parse).collect::<Result<_, _>>()?,
                        )
                    }
                    "count" | "freq" => self.request.rate = Some(Rate::InPerfFlags),
                    _ => {}
                }
                self.passed_on.push(flag.clone());
            }
        }
        Ok(())
    }

    fn passes_any(&self, names: &[&str]) -> Option<&Flag> {
        self.passed_on.iter().find(|flag| names.contains(&&*flag.name))
    }

    fn is_left_to_perf(&self) -> bool {
        self.passes_any(&SELF_MANAGED).is_some() || self.output.as_ref().is_some_and(|it| it == "-")
    }

    /// The request with what the flags for perf mean to the timer, which is not perf's to record.
    fn for_timer(&self) -> Result<Request> {
        let refused = self.passes_any(&NOT_FOR_TIMER).or(self.passes_any(&SELF_MANAGED));
        let refused = refused.map(Flag::word).or(self.is_left_to_perf().then(|| "-o -".into()));
        if let Some(word) = refused {
            bail!(
                "only the timer can sample here, and it does not take {}; leave that out, or give it to `{PLAIN_TIMER}`",
                word.display()
            );
        }
        let mut request = Request { preference: Preference::Timer, ..self.request.clone() };
        for flag in &self.passed_on {
            let value = flag.value.as_deref().unwrap_or_default().to_string_lossy();
            let number =
                || value.parse().with_context(|| format!("--{} needs a number", flag.name));
            match &*flag.name {
                "freq" if value == "max" => request.rate = Some(Rate::Frequency(u64::MAX)),
                "freq" => request.rate = Some(Rate::Frequency(number()?)),
                "count" => request.rate = Some(Rate::Period(number()?)),
                "cpu" => request.cpus = Some(value.parse().map_err(|why| anyhow!("--cpu: {why}"))?),
                "mmap-pages" => request.buffer = buffer_bytes(&value)?,
                "all-cpus" | "pid" => {}
                _ => tell(&format!("{} has no effect on the timer", flag.word().display())),
            }
        }
        Ok(request)
    }

    fn record(self, host: &Host, perf: Perf, command: Vec<OsString>) -> Result<ExitCode> {
        let mut plan = Plan::choose(host, &perf, &self.request)?;
        if plan.source == Source::Timer {
            let mut request = self.for_timer()?;
            // So does perf.
            if command.is_empty() && request.target == Target::Command {
                request.target = Target::Machine;
            }
            let reasons = plan.shortfalls;
            plan = Plan::choose(host, &perf, &request)?;
            plan.shortfalls.extend(reasons);
        }
        let is_left_to_perf = self.is_left_to_perf();
        let mut session = Session {
            logs_allocations: false,
            plan,
            perf,
            perf_flags: self.passed_on.iter().map(Flag::word).collect(),
            command,
            output: self.output.unwrap_or(DEFAULT_OUTPUT.into()),
            duration: None,
            max_size: self.max_size.unwrap_or(DEFAULT_MAX_SIZE),
        };
        if is_left_to_perf {
            session
                .perf_flags
                .extend(self.max_size.map(|bytes| format!("--max-size={bytes}B").into()));
        }
        if self.is_dry_run {
            return record_session::print(&session);
        }
        if let Some(mut perf) = session.perf_command().filter(|_| is_left_to_perf) {
            if session.output.is_file() {
                record_session::ensure_replaceable(&session.output, self.force)?;
            }
            record_session::announce(&session);
            return Err(perf.exec()).context("cannot run perf");
        }
        record_session::run(&session, self.force)
    }
}

/// The first buffer of perf's `-m`, which counts pages unless it has a unit.
fn buffer_bytes(sizes: &str) -> Result<Option<u64>> {
    let size = sizes.split(',').next().filter(|size| !size.is_empty());
    let bytes = size.map(|size| match size.parse::<u64>() {
        Ok(pages) => Ok(pages.saturating_mul(rustix::param::page_size() as u64)),
        Err(_) => parse_size(size).map_err(|why| anyhow!("--mmap-pages: {why}")),
    });
    bytes.transpose()
}

/// Keeps the kinds of access that a list names. As in perf, any part of a name selects it.
fn choose(accesses: &mut Accesses, list: &str, names: &[&str]) -> Result<()> {
    let mut chosen = Vec::<&str>::new();
    for part in list.split(',') {
        let before = chosen.len();
        chosen.extend(names.iter().filter(|name| name.contains(&part.to_lowercase())));
        ensure!(chosen.len() > before, "{part} is not one of {}", names.join(", "));
    }
    let has = |kind| chosen.iter().any(|name| name.contains(kind) || name.ends_with("ldst"));
    (accesses.loads, accesses.stores) = (has("load"), has("store"));
    Ok(())
}

/// perf's names for this machine's memory events.
fn event_tags(host: &Host) -> Result<&'static [&'static str]> {
    Ok(match Source::hardware(host).map(|(source, _)| source) {
        Some(Source::Spe) => &["spe-load", "spe-store", "spe-ldst"],
        Some(Source::Pebs | Source::Power) => &["ldlat-loads", "ldlat-stores"],
        Some(Source::Ibs) => &["mem-ldst"],
        Some(Source::Timer) | None => {
            bail!("this machine has no memory events; without -e, the timer is used")
        }
    })
}

/// Ends the program as clap does for the flags that it parses itself.
fn misuse<T>(error: anyhow::Error) -> T {
    let message = format!("{}\n", printable(format!("{error:#}")));
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, message).exit()
}

impl Args {
    /// Puts back a flag that clap has already taken.
    pub fn after(mut self, flag: Option<&str>) -> Self {
        self.words.splice(..0, flag.map(OsString::from));
        self
    }

    /// Records `accesses`, unless the flags ask for others.
    pub fn run(self, own: Letters, accesses: Accesses) -> Result<ExitCode> {
        let dashes = Vec::from_iter((!self.after_dashes.is_empty()).then(|| "--".into()));
        let words = [self.words, dashes, self.after_dashes].concat();
        let (flags, command) = perf_flags::split(words, own).unwrap_or_else(misuse);
        let request = Request { accesses, is_as_perf: true, ..Request::default() };
        let mut settings = Settings { request, ..Settings::default() };
        for flag in &flags {
            settings.apply(flag).with_context(|| format!("--{}", flag.name)).unwrap_or_else(misuse);
        }
        let host = Host::read();
        if let Some(list) = &settings.tags {
            let tags = event_tags(&host)?;
            if list == "list" {
                output::text(|out| {
                    tags.iter().try_for_each(|tag| writeln!(out, "{tag:13}: available"))
                })?;
                return Ok(ExitCode::SUCCESS);
            }
            choose(&mut settings.request.accesses, list, tags).unwrap_or_else(misuse);
            settings.request.preference = Preference::Hardware;
        }
        settings.record(&host, self.perf.into(), command)
    }
}
