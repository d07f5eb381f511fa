mod report;

use std::process::ExitCode;

use anyhow::Result;

/// perf's view of cache-to-cache transfers, with perf's flags
#[derive(clap::Args)]
#[command(infer_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Report(report::Args),
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        match self.command {
            Command::Report(args) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
