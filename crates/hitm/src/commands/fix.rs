use std::path::Path;

use anyhow::{Context, Result};
use hitm_core::ReportOptions;
use hitm_core::report::{BlindSpot, Finding, FixKind, Outcome, Report};
use hitm_patch::{Change, Options, Patch};
use hitm_support::text::wording::percent;

use crate::input::Input;
use crate::terminal::output;

/// A cheaper finding gets no advice here, so that the patch's account stays short.
const LEAST_ADVISED: f64 = 0.01;

/// Print a patch that removes the false sharing from the source under the current folder
///
/// It writes no file. What cannot be patched safely gets advice on standard error.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hitm fix\n  hitm fix before.data | patch -p1")]
pub struct Args {
    /// Patch types in shared memory or a mapped file too. Every program that uses them must be rebuilt
    #[arg(long)]
    shared: bool,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let symbols = self.input.symbol_paths()?;
        let options = ReportOptions { symbols, lines: 0, ..ReportOptions::default() };
        let report = self.input.read(|recording| recording.report(&options))?;
        let patch = Patch::new(&report, Path::new("."), Options { includes_shared: self.shared })
            .context("cannot read the current folder")?;
        output::warn(&Vec::from_iter(report.warnings.iter().map(ToString::to_string)));
        account(&report, &patch).iter().for_each(|line| output::tell(line));
        output::plain(|out| out.write_all(&patch.diff))
    }
}

/// What the patch does for each finding, and what is left to do by hand.
fn account(report: &Report, patch: &Patch) -> Vec<String> {
    let is_blind = matches!(report.outcome, Outcome::TooFewSamples | Outcome::CannotTell);
    if is_blind && report.findings.is_empty() && report.blind_spot != Some(BlindSpot::Timer) {
        return vec![report.summary.clone()];
    }
    let mut lines = Vec::new();
    for (position, finding) in report.findings.iter().enumerate() {
        let changes =
            Vec::from_iter(patch.changes.iter().filter(|it| it.findings.contains(&position)));
        let is_patched = |change: &&Change| change.result.is_ok();
        let is_advised = finding.usage.share >= LEAST_ADVISED
            && finding.fix.as_ref().is_none_or(|it| it.kind != FixKind::Leave);
        if !is_advised && !changes.iter().any(|it| is_patched(it) && it.findings[0] == position) {
            continue;
        }
        lines.push(heading(position, finding));
        for change in &changes {
            lines.push(match &change.result {
                _ if change.findings[0] != position => {
                    format!("  {}: as for #{}", change.name, change.findings[0] + 1)
                }
                Ok(how) if change.is_shared => format!(
                    "  patched {} at {how}. It is shared: rebuild every program that uses it",
                    change.name
                ),
                Ok(how) => format!("  patched {} at {how}", change.name),
                Err(obstacle) => format!("  not patched, {}: {obstacle}", change.name),
            });
        }
        let is_by_hand = finding.fix.as_ref().is_some_and(|it| it.kind == FixKind::Blocks);
        let is_left = |it: &&Change| !is_patched(it) && it.findings[0] == position;
        if is_by_hand || changes.is_empty() || changes.iter().any(is_left) {
            lines.push(format!("  try: {}", finding.advice));
        }
    }
    lines
}

fn heading(position: usize, finding: &Finding) -> String {
    let usage = &finding.usage;
    format!("#{} {}, {}: {}", position + 1, percent(usage.share), usage.verdict, finding.what)
}
