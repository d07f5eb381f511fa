use anyhow::{Context, Result};
use hitm_core::ReportOptions;
use hitm_core::report::Report;

use super::page_file::PageFlags;
use crate::input::Input;
use crate::phrases::recording::Listed;
use crate::terminal::output;
use crate::{html, markdown, saved, text};

/// How many findings are listed unless told otherwise: as text or Markdown, and on a page.
const LISTED: usize = 10;
const ON_PAGE: usize = 20;
/// How many accesses of each are folded into its rows.
const ACCESSES: usize = 128;

/// Find the contended cache lines in a recording, and say what to change
///
/// FILE may also be a report that was saved with --json.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hitm report\n  hitm report --html report.html\n  hitm report --symfs ./server-root --json perf.data"
)]
pub struct Args {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print the report as Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    page: PageFlags,
    /// Show this many findings and lines, in full and however small [default: 10 as text, 20 as
    /// HTML, 100 as JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let usual = ReportOptions { symbols: self.input.symbol_paths()?, ..Default::default() };
        if self.json {
            let [findings, lines] = [usual.findings, usual.lines].map(|it| self.top.unwrap_or(it));
            let mut report = self.report(&ReportOptions { findings, lines, ..usual })?;
            report.keep_findings(findings);
            report.lines.truncate(lines);
            return output::json(&report);
        }
        let page = self.page.prepare(&[&self.input])?;
        let most = if page.is_some() { ON_PAGE } else { LISTED };
        let findings = self.top.unwrap_or(most);
        let options = ReportOptions { findings, lines: 0, accesses_per_finding: ACCESSES, ..usual };
        let listed = Listed::new(self.input.name(), self.report(&options)?, self.top, most);
        match page {
            Some(page) => page.write(|sources| html::report::page(&listed, sources)),
            None if self.markdown => {
                output::plain(|out| out.write_all(markdown::report(&listed).as_bytes()))
            }
            None => output::text(|out| text::report::write(out, &listed)),
        }
    }

    fn report(&mut self, options: &ReportOptions) -> Result<Report> {
        // To look at a pipe it would have to be copied whole.
        if self.input.is_file()
            && let Some(report) =
                saved::report(&mut self.input).with_context(|| self.input.name())?
        {
            return Ok(report);
        }
        self.input.read(|recording| recording.report(options))
    }
}
