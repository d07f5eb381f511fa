use anyhow::Result;
use hitm_core::ReportOptions;

use crate::input::Input;
use crate::{output, text};

/// How many findings the text lists, and how many of those it goes into, unless told otherwise.
const LISTED: usize = 10;
const EXPLAINED: usize = 5;
const ACCESSES: usize = 8;

/// Find the contended cache lines in a recording, and say what to change
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hitm report\n  hitm report --symfs ./server-root --json perf.data"
)]
pub struct Args {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// How many findings and lines to show [default: 10 as text, 100 as JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let all = ReportOptions { symbols: self.input.symbol_paths()?, ..ReportOptions::default() };
        let options = match self.top {
            Some(top) if self.json => ReportOptions { lines: top, findings: top, ..all },
            None if self.json => all,
            top => ReportOptions {
                lines: 0,
                findings: top.unwrap_or(LISTED),
                accesses_per_finding: ACCESSES,
                ..all
            },
        };
        let report = self.input.read(|recording| recording.report(&options))?;
        if self.json {
            return output::json(&report);
        }
        output::text(|out| {
            text::report::write(out, &self.input.name(), &report, self.top.unwrap_or(EXPLAINED))
        })
    }
}
