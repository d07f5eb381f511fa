//! What the listed findings cost, in a sentence, and listing fewer.

use hitm_recording::Sampling;
use hitm_support::text::wording::{count, percent, thousands};

use super::{Evidence, Finding, Report};

fn share(listed: &[Finding]) -> String {
    percent(listed.iter().map(|finding| finding.usage.share).sum())
}

/// For hardware evidence.
pub(crate) fn waste(listed: &[Finding], all: u64, sampling: &Sampling) -> Option<String> {
    let subject = match (listed.len() as u64, all) {
        (0, 0) => return None,
        (0, all) => return Some(format!("{}.", count(all, "finding"))),
        (_, 1) => "1 finding wastes".into(),
        (1, all) => format!("The costliest of {} findings wastes", thousands(all)),
        (listed, all) if listed == all => format!("{all} findings waste"),
        (listed, all) => format!("The {listed} listed of {} findings waste", thousands(all)),
    };
    let whole = match sampling.latency_covers_only_misses {
        true => "the time of sampled cache misses",
        false => "sampled memory time",
    };
    Some(format!("{subject} {} of {whole}.", share(listed)))
}

/// For timer evidence.
pub(crate) fn waiting(listed: &[Finding], all: u64) -> String {
    let subject = match listed.len() as u64 {
        0 => return format!("{}.", count(all, "finding")),
        listed if listed == all => count(all, "finding"),
        listed => format!("the {listed} listed of {} findings", thousands(all)),
    };
    format!("Threads wait on {subject} in {} of the samples.", share(listed))
}

impl Report {
    /// Drops all but the first `most` findings, and makes the summary say so.
    pub fn keep_findings(&mut self, most: usize) {
        let cost = |report: &Self| match report.evidence {
            Evidence::Hardware => {
                waste(&report.findings, report.totals.findings, &report.recording.sampling)
            }
            Evidence::Timer => Some(waiting(&report.findings, report.totals.findings)),
        };
        let before = cost(self);
        self.findings.truncate(most);
        self.lines.iter_mut().for_each(|line| line.finding = line.finding.filter(|&it| it < most));
        if let Some((before, after)) = before.zip(cost(self))
            && let Some(outcome) = self.summary.strip_suffix(&before)
        {
            self.summary = format!("{outcome}{after}");
        }
    }
}
