use anyhow::{Result, ensure};
use hitm_core::ReportOptions;

use crate::input::Input;
use crate::view::{self, Browser, Start};

/// Each listed line is gone over again, which takes time if it is a busy one.
const LISTED: usize = 25;

/// Browse the findings in the terminal, down to source and disassembly; ? lists the keys
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hitm view\n  hitm view --top 500 --symfs ./server-root")]
pub struct Args {
    /// How many findings and lines to list [default: 25]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(view::has_terminal(), "the browser needs a terminal; `hitm report` prints text");
        browse(&self.input, self.top, Start::Findings, None)
    }
}

/// Reads the recording and opens the browser, with a notice until the first key.
pub fn browse(
    input: &Input,
    top: Option<usize>,
    start: Start,
    notice: Option<&'static str>,
) -> Result<()> {
    let top = top.unwrap_or(LISTED);
    let options = ReportOptions {
        findings: top,
        lines: top,
        symbols: input.symbol_paths()?,
        ..ReportOptions::default()
    };
    let (report, symbols) = input.read(|recording| {
        let symbols = recording.timeline().symbols(&options.symbols);
        recording.report(&options).map(|report| (report, symbols))
    })?;
    view::run(Browser::new(&input.name(), &report, &symbols, start, notice))
}
