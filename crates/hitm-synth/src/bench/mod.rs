//! The benchmark: makes inputs, times commands on them and prints tables.

mod input;
pub mod measure;
mod rows;
pub mod scale;
mod tables;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::programs::{Hitm, Perf};
use input::{Input, Shape};
use measure::{Measurement, measure};

/// A command is not run again once its runs have taken this long.
const AMPLE_SECONDS: f64 = 1.0;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Table {
    /// A few commands beside their rivals, with the memory of both
    Headlines,
    /// Every command on every shape, beside perf
    Leads,
    /// The same at ten times the size, without perf
    Growth,
}

#[derive(clap::Args)]
pub struct Options {
    /// Time only what has each of these words in its command or its shape
    filter: Vec<String>,
    /// The tables to print
    #[arg(long, value_enum, value_delimiter = ',', default_value = "headlines,leads,growth")]
    tables: Vec<Table>,
    #[command(flatten)]
    hitm: Hitm,
    #[command(flatten)]
    perf: Perf,
    /// Where inputs are kept, beside arm64/libLLVM.so, amd64/libLLVM.so and ceph/ceph-osd
    #[arg(long, default_value = "target/bench")]
    dir: PathBuf,
    /// Runs of each command, or as many as start within a second
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// End perf after this long, and give the lead as a least one
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    patience: u32,
    /// Leave perf out
    #[arg(long)]
    no_rival: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let timer = &mut Timer { options, known: HashMap::new() };
    options.tables.iter().try_for_each(|table| match table {
        Table::Headlines => tables::headlines(timer),
        Table::Leads => tables::leads(timer),
        Table::Growth => tables::growth(timer),
    })
}

/// Times each command once for each input, however many cells need it.
struct Timer<'a> {
    options: &'a Options,
    known: HashMap<(&'static str, Input), Measurement>,
}

impl Timer<'_> {
    fn is_chosen(&self, command: &str, shape: Shape) -> bool {
        let label = format!("{command} {}", shape.name());
        self.options.filter.iter().all(|word| label.contains(word))
    }

    fn beside(
        &mut self,
        [ours, rival]: [&'static str; 2],
        input: Input,
    ) -> Result<(Measurement, Option<Measurement>)> {
        let is_wanted = !(self.options.no_rival && rival.starts_with("perf"));
        Ok((self.alone(ours, input)?, is_wanted.then(|| self.alone(rival, input)).transpose()?))
    }

    fn alone(&mut self, line: &'static str, input: Input) -> Result<Measurement> {
        if let Some(&known) = self.known.get(&(line, input)) {
            return Ok(known);
        }
        let (mut command, mut runs) = (self.command(line, input)?, Vec::<Measurement>::new());
        while runs.len() < self.options.runs as usize
            && runs.iter().map(|run| run.seconds).sum::<f64>() < AMPLE_SECONDS
        {
            runs.push(measure(&mut command, line == rows::VIEW)?);
        }
        Ok(*self.known.entry((line, input)).or_insert(Measurement::of_runs(&mut runs)))
    }

    fn command(&self, line: &str, input: Input) -> Result<Command> {
        let Options { hitm, perf, dir, patience, .. } = self.options;
        let file = input.prepare(dir, &hitm.path)?;
        let mut words = line.split(' ').flat_map(|word| match word {
            "hitm" => vec![hitm.path.clone()],
            "examples/report" => vec![hitm.path.with_file_name(word)],
            "perf" => vec!["timeout".into(), patience.to_string().into(), perf.path.clone()],
            "FILE" => vec![file.clone()],
            "OUT" => vec![dir.join("export")],
            "PAGE" => vec![dir.join("report.html")],
            _ => vec![word.into()],
        });
        let mut command = Command::new(words.next().expect("a line has a word"));
        command.args(words).env("DEBUGINFOD_URLS", "");
        Ok(command)
    }
}
