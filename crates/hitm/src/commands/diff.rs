use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use hitm_core::ReportOptions;
use hitm_core::diff::Diff;
use hitm_core::report::Report;
use hitm_support::text::wording::percent;

use super::page_file::PageFlags;
use crate::input::{Input, ReadFlags};
use crate::phrases::changes::Comparison;
use crate::terminal::output;
use crate::{html, markdown, saved, text};

/// How many of a recording's findings are compared.
const FINDINGS: usize = 1000;
const OVER_THRESHOLD: u8 = 3;

/// Show what a change fixed, moved or made worse
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hitm diff perf.data.old perf.data\n  hitm diff --fail-above 5 baseline.json perf.data"
)]
pub struct Args {
    /// The earlier run: a recording, or a report saved with `hitm report --json`
    before: PathBuf,
    /// The later run, likewise
    after: PathBuf,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
    /// Print the comparison as Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    page: PageFlags,
    /// Exit with status 3 if new or worse contention exceeds this share of the sampled cost
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    fail_above: Option<f64>,
    #[command(flatten)]
    flags: ReadFlags,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number.filter(|it| (0.0..=100.0).contains(it)).ok_or("expected a number from 0 to 100")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut inputs = [self.before, self.after].map(|file| Input::new(file, self.flags.clone()));
        let page = self.page.prepare(&inputs.each_ref())?;
        let before = report(&mut inputs[0])?;
        // The second analysis has threads of its own, which cannot use what the first's have kept.
        mimalloc::collect(true);
        let reports = [before, report(&mut inputs[1])?];
        let names = inputs.map(|input| input.name());
        let diff = Diff::between(&reports[0], &reports[1])
            .with_context(|| format!("cannot compare {} with {}", names[0], names[1]))?;
        let comparison = Comparison { names, reports, diff };
        let printed = match page {
            Some(page) => page.write(|sources| html::diff::page(&comparison, sources)),
            None if self.json => output::json(&comparison.diff),
            None if self.markdown => {
                output::plain(|out| out.write_all(markdown::diff(&comparison).as_bytes()))
            }
            None => output::text(|out| text::diff::write(out, &comparison)),
        };
        // The gate comes first: a reader that closes the pipe early must not make it pass.
        match self.fail_above {
            Some(limit) if !passes(&comparison.diff, limit)? => Ok(OVER_THRESHOLD.into()),
            _ => printed.map(|()| ExitCode::SUCCESS),
        }
    }
}

fn report(input: &mut Input) -> Result<Report> {
    if let Some(report) = saved::report(input).with_context(|| input.name())? {
        return Ok(report);
    }
    let symbols = input.symbol_paths()?;
    let options =
        ReportOptions { lines: 0, findings: FINDINGS, symbols, ..ReportOptions::default() };
    input.read(|recording| recording.report(&options))
}

/// Whether new or worse contention is within the limit. It is an error if the runs cannot tell.
fn passes(diff: &Diff, limit: f64) -> Result<bool> {
    let is_over = |share: f64| share * 100.0 > limit;
    if is_over(diff.regressed_share) {
        let share = percent(diff.regressed_share);
        output::tell(&format!(
            "new or worse contention holds {share} of sampled cost, which is over {limit}%"
        ));
        return Ok(false);
    }
    ensure!(
        !is_over(diff.regressed_share + diff.uncertain_share),
        "these runs cannot show that new or worse contention is within {limit}%: {} of the later one's cost could not be compared",
        percent(diff.uncertain_share)
    );
    Ok(true)
}
