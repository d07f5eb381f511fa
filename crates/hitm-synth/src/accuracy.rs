//! Records the programs in `bench/timer` with the timer, and counts the right verdicts.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::bench::measure::median;
use crate::programs::Hitm;

const HEADER: &str = "\
| Program | Flags | Truth | Right | Waiting | Together | Slowdown |
|---|---|---|--:|--:|--:|--:|";

const FALSE: Option<&str> = Some("false-sharing");
const TRUE: Option<&str> = Some("true-sharing");
const PADDED: &str = "-DPADDED";

/// A program, its compiler flags, and the verdict of its first finding.
type Case = (&'static str, &'static str, Option<&'static str>);

/// The programs that the method was developed on.
const DEVELOPMENT: &[Case] = &[
    ("atomic_neighbours", "", FALSE),
    ("plain_neighbours", "", FALSE),
    ("heap_structs", "", FALSE),
    ("writer_beside_reader", "", FALSE),
    ("lock_beside_data", "", FALSE),
    ("sparse_store", "", FALSE),
    ("overwritten_base", "", FALSE),
    ("unseen_pointer", "", FALSE),
    ("many_objects", "", FALSE),
    ("short_threads", "", FALSE),
    ("shared_counter", "", TRUE),
    ("shared_mutex", "", TRUE),
    ("read_only", "", None),
    ("phases", "", None),
    ("phases", "-DSTEPS=100000", None),
    ("rare_writer", "", None),
    ("rare_visitor", "", None),
    ("pointer_chase", "", None),
    ("double_buffer", "", None),
];

/// Programs that have led to no change in the method. One that does moves to the list above.
const HELD_OUT: &[Case] = &[
    ("histogram", "", FALSE),
    ("random_states", "", FALSE),
    ("spin_locks", "", FALSE),
    ("row_sums", "", FALSE),
    ("flag_beside_counter", "", FALSE),
    ("processes", "", FALSE),
    ("reference_count", "", TRUE),
    ("shared_rwlock", "", TRUE),
    ("array_halves", "", None),
    ("private_malloc", "", None),
];

#[derive(clap::Args)]
pub struct Options {
    /// Run only the programs whose name contains one of these words
    filter: Vec<String>,
    #[command(flatten)]
    hitm: Hitm,
    /// The C compiler and its flags
    #[arg(long, default_value = "cc -O2")]
    cc: String,
    /// Where programs and recordings are kept. Those that exist are used again
    #[arg(long, default_value = "target/accuracy")]
    dir: PathBuf,
    /// Recordings of each program
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

/// One recording's result.
struct Run {
    verdict: Option<String>,
    waiting: f64,
    together: f64,
    /// The program's time when recorded, over its time alone just before.
    slowdown: f64,
}

pub fn run(options: &Options) -> Result<()> {
    fs::create_dir_all(&options.dir)?;
    let mut out = io::stdout();
    for (title, cases) in [("Development", DEVELOPMENT), ("Held out", HELD_OUT)] {
        writeln!(out, "\n{title}:\n\n{HEADER}")?;
        let is_chosen = |case: &&Case| {
            options.filter.is_empty() || options.filter.iter().any(|word| case.0.contains(word))
        };
        for &case @ (name, _, truth) in cases.iter().filter(is_chosen) {
            let twin = (truth == FALSE).then_some((name, PADDED, None));
            for case in [case].into_iter().chain(twin) {
                writeln!(out, "{}", options.row(case).with_context(|| format!("in {name}"))?)?;
            }
        }
    }
    Ok(())
}

impl Options {
    fn row(&self, case @ (name, flags, truth): Case) -> Result<String> {
        let program = self.compile(case)?;
        let runs = (0..self.runs).map(|number| self.run(&program, number));
        let runs = runs.collect::<Result<Vec<_>>>()?;
        let percent = |figure: fn(&Run) -> f64| 100.0 * median(runs.iter().map(figure).collect());
        Ok(format!(
            "| `{name}` | {flags} | {} | {} of {} | {:.0}% | {:.0}% | {:+.0}% |",
            truth.unwrap_or("none").replace('-', " "),
            runs.iter().filter(|run| run.verdict.as_deref() == truth).count(),
            runs.len(),
            percent(|run| run.waiting),
            percent(|run| run.together),
            percent(|run| run.slowdown - 1.0),
        ))
    }

    fn compile(&self, (name, flags, _): Case) -> Result<PathBuf> {
        let program = self.dir.join(format!("{name}{flags}"));
        if !program.exists() {
            let mut words = self.cc.split_whitespace().chain(flags.split_whitespace());
            let mut cc = Command::new(words.next().context("--cc is empty")?);
            cc.args(words).args(["-g", "-pthread", &format!("bench/timer/{name}.c"), "-o"]);
            output(cc.arg(&program))?;
        }
        Ok(program)
    }

    fn run(&self, program: &Path, number: u32) -> Result<Run> {
        let [recording, slowdown] =
            ["data", "slowdown"].map(|kind| program.with_extension(format!("{number}.{kind}")));
        if !slowdown.exists() {
            let seconds = |command: &mut _| anyhow::Ok(output(command)?.trim().parse::<f64>()?);
            let alone = seconds(&mut Command::new(program))?;
            let mut record = Command::new(&self.hitm.path);
            record.args(["record", "--source", "timer"]);
            let recorded = seconds(record.arg("-o").arg(&recording).arg("--").arg(program))?;
            fs::write(&slowdown, (recorded / alone).to_string())?;
        }
        let report =
            output(Command::new(&self.hitm.path).args(["report", "--json"]).arg(recording))?;
        let report: Value = serde_json::from_str(&report)?;
        let (first, timer) = (&report["findings"][0], &report["recording"]["timer"]);
        Ok(Run {
            verdict: first["verdict"].as_str().map(String::from),
            waiting: first["share"].as_f64().unwrap_or(0.0),
            together: timer["together"].as_f64().context("the evidence is not the timer's")?,
            slowdown: fs::read_to_string(slowdown)?.parse()?,
        })
    }
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
