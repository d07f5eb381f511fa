//! The command line.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::commands::{bundle, c2c, diff, doctor, dump, export, info, mem, record, report, script};

/// Shows which data the cores fight over, and what to change.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  hitm record -- ./server\n  hitm report")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Record(record::Args),
    Report(report::Args),
    Diff(diff::Args),
    Doctor(doctor::Args),
    Bundle(bundle::Args),
    Export(export::Args),
    Info(info::Args),
    C2c(c2c::Args),
    Mem(mem::Args),
    Script(script::Args),
    Dump(dump::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Record(args) => return args.run(),
            Self::Report(args) => args.run()?,
            Self::Diff(args) => return args.run(),
            Self::Doctor(args) => return args.run(),
            Self::Bundle(args) => args.run()?,
            Self::Export(args) => args.run()?,
            Self::Info(args) => args.run()?,
            Self::C2c(args) => return args.run(),
            Self::Mem(args) => return args.run(),
            Self::Script(args) => args.run()?,
            Self::Dump(args) => args.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
