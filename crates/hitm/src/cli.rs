//! The command line.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{
    bundle, c2c, completions, diff, doctor, dump, export, fix, info, man, mem, record, report,
    script, view,
};
use crate::other_flags;

/// Shows which data the cores fight over, and what to change.
#[derive(Parser)]
#[command(version, after_help = "Example:\n  hitm record -- ./server\n  hitm report")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// Ends the process if the command line is wrong or asks for help.
    pub fn from_command_line() -> Self {
        let matches = other_flags::add_to(Self::command()).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    Record(record::Args),
    Report(report::Args),
    Fix(fix::Args),
    Diff(diff::Args),
    View(view::Args),
    Doctor(doctor::Args),
    Bundle(bundle::Args),
    Export(export::Args),
    Info(info::Args),
    C2c(c2c::Args),
    Mem(mem::Args),
    Script(script::Args),
    Dump(dump::Args),
    Completions(completions::Args),
    Man(man::Args),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Record(args) => return args.run(),
            Self::Report(args) => args.run()?,
            Self::Fix(args) => args.run()?,
            Self::Diff(args) => return args.run(),
            Self::View(args) => args.run()?,
            Self::Doctor(args) => return args.run(),
            Self::Bundle(args) => args.run()?,
            Self::Export(args) => args.run()?,
            Self::Info(args) => args.run()?,
            Self::C2c(args) => return args.run(),
            Self::Mem(args) => return args.run(),
            Self::Script(args) => args.run()?,
            Self::Dump(args) => args.run()?,
            Self::Completions(args) => args.run(Cli::command())?,
            Self::Man(args) => args.run(Cli::command())?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_has_examples(command: &clap::Command, name: &str) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let (_, examples) = help.split_once("Example").unwrap_or_default();
        assert!(examples.contains(name), "`{name} --help` has no example");
        for example in examples.lines().filter(|line| line.starts_with("  hitm ")) {
            let words = shlex::split(example).unwrap();
            let words = words.iter().take_while(|word| !matches!(word.as_str(), "|" | ">"));
            if let Err(error) = Cli::try_parse_from(words) {
                panic!("{example}: {error}");
            }
        }
        for inner in command.get_subcommands() {
            assert_has_examples(inner, &format!("{name} {}", inner.get_name()));
        }
    }

    #[test]
    fn perfs_other_flags_clash_with_none_of_hitms() {
        other_flags::add_to(Cli::command()).debug_assert();
    }

    #[test]
    fn every_command_has_an_example_and_every_example_parses() {
        assert_has_examples(&Cli::command(), "hitm");
    }
}
