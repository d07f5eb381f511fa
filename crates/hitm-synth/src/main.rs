//! Writes the benchmark's workloads and the bundled example, and runs the benchmark.

mod accuracy;
mod bench;
mod programs;
mod seeds;

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use hitm_synth::{Workload, example};

/// Writes synthetic perf recordings, and times hitm on them.
#[derive(Parser)]
enum Command {
    /// Write a benchmark workload
    Workload {
        workload: Workload,
        /// The ELF library whose instructions make the accesses
        #[arg(long)]
        library: PathBuf,
        /// How many accesses to write
        #[arg(long, default_value_t = 2_000_000)]
        records: u64,
        /// Pad SPE records to 64 bytes
        #[arg(long)]
        padded: bool,
        /// Equal seeds give equal files
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// The file to write
        #[arg(short, long)]
        output: PathBuf,
    },
    /// Write examples/server/perf.data again; run it from the repository's root
    Example,
    /// Write the inputs from which fuzzing starts, in a folder for each target
    Seeds { corpus: PathBuf },
    /// Time hitm beside its rivals and print a Markdown table
    Bench(bench::Options),
    /// Check that reports stay exact and small on recordings of awkward shapes
    Scale(bench::scale::Options),
    /// Record real programs with the timer, and print how often their verdicts are right
    Accuracy(accuracy::Options),
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Workload { workload, library, records, padded, seed, output } => {
            let file = File::create(&output)
                .with_context(|| format!("cannot create {}", output.display()))?;
            workload.write(BufWriter::new(file), &library, records, padded, seed)
        }
        Command::Example => Ok(example::server(Path::new("."))?.write(example::RECORDING)?),
        Command::Seeds { corpus } => Ok(seeds::write(&corpus)?),
        Command::Bench(options) => bench::run(&options),
        Command::Scale(options) => bench::scale::run(&options),
        Command::Accuracy(options) => accuracy::run(&options),
    }
}
