//! What changed between two reports.
//!
//! 1. `matching` groups the findings of both that have the same `identity`.
//! 2. `coverage` and `run` say what each report could have shown, and how much other work it sampled.
//! 3. `judge` decides whether a group's cost changed by more than noise.

mod change;
mod coverage;
mod identity;
mod judge;
mod matching;
mod run;

use hitm_support::text::wording::percent;
use serde::Serialize;

use crate::report::{Evidence, Report, Verdict};
pub use change::{Change, Side, Status};
use run::Run;

/// The version of the JSON form. Keys may be added within a version.
pub const SCHEMA: u32 = 1;

/// What a change to a program did to its findings. All text in it is safe to print.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// See [`SCHEMA`].
    pub schema: u32,
    /// What both reports rest on.
    pub evidence: Evidence,
    /// The result in a sentence or two.
    pub summary: String,
    /// The share of the later run's sampled cost that is new or worse contention.
    pub regressed_share: f64,
    /// The share that might be, for all that the reports show.
    pub uncertain_share: f64,
    /// By status, then costliest first.
    pub changes: Vec<Change>,
    /// What limits the comparison, and each report's own warnings.
    pub warnings: Vec<String>,
}

/// One report has hardware evidence and the other timer evidence.
#[derive(Debug, thiserror::Error)]
#[error(
    "one has hardware samples and the other timer samples, which measure different things; \
     record both with the same `hitm record --source`"
)]
pub struct UnlikeEvidence;

impl Diff {
    /// Compares two reports. A finding that one does not list is never taken to be absent from it.
    pub fn between(before: &Report, after: &Report) -> Result<Self, UnlikeEvidence> {
        if before.evidence != after.evidence {
            return Err(UnlikeEvidence);
        }
        let runs = Run::pair(before, after);
        let groups = matching::group([&before.findings, &after.findings]);
        let mut changes = Vec::from_iter(groups.iter().map(|group| judge::judge(group, &runs)));
        changes.sort_by(|a, b| a.status.cmp(&b.status).then(b.share().total_cmp(&a.share())));

        let later_share = |counts: fn(Status, Verdict) -> bool| {
            let sides = changes
                .iter()
                .filter_map(|it| it.after.as_ref().filter(|side| counts(it.status, side.verdict)));
            sides.fold(0.0, |sum, side| sum + side.share)
        };
        let regressed_share =
            later_share(|status, verdict| status.is_regression() && verdict.is_contended());
        let is_partial = coverage::mismatch([before, after]).is_some()
            || [before, after].into_iter().any(coverage::is_cut_short);
        let uncertain_share = if is_partial { 1.0 } else { runs[1].hidden_contention() }
            + later_share(|status, verdict| match verdict {
                Verdict::WriterUnseen | Verdict::Unknown => {
                    status.is_regression() || status == Status::Unknown
                }
                _ => verdict.is_contended() && status == Status::Unknown,
            });
        Ok(Self {
            schema: SCHEMA,
            evidence: after.evidence,
            summary: summary(&changes, regressed_share),
            regressed_share,
            uncertain_share: uncertain_share.min(1.0 - regressed_share),
            changes,
            warnings: run::warnings(&runs),
        })
    }
}

fn summary(changes: &[Change], regressed_share: f64) -> String {
    if changes.is_empty() {
        return "Neither report lists a finding.".into();
    }
    let counts = changes.chunk_by(|a, b| a.status == b.status);
    let counts = Vec::from_iter(counts.map(|same| format!("{} {}", same.len(), same[0].status)));
    let mut summary = format!("{}.", counts.join(", "));
    if regressed_share > 0.0 {
        summary += &format!(
            " New or worse contention holds {} of sampled cost.",
            percent(regressed_share)
        );
    }
    summary
}
