mod report;

use std::process::ExitCode;

use anyhow::Result;

use super::record_as_perf;
use crate::record::perf_flags;
use crate::record::source::Accesses;

/// perf's view of cache-to-cache transfers, with perf's flags
#[derive(clap::Args)]
#[command(infer_subcommands = true)]
#[command(after_help = "Example:\n  hitm c2c record -- ./server\n  hitm c2c report")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Record as `hitm record` does, with the flags of `perf c2c record`
    #[command(after_help = record_as_perf::C2C_HELP)]
    Record(record_as_perf::Args),
    Report(Box<report::Args>),
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        match self.command {
            Command::Record(args) => return args.run(perf_flags::C2C, Accesses::default()),
            Command::Report(args) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
