//! What timer evidence is worth.

use super::hardware::Conclusion;
use crate::evidence::timer::census::Census;
use crate::report::{BlindSpot, Finding, Outcome, Totals, waiting};

/// With fewer kept samples, a line that holds 2% of them is too thin to be reported.
const ENOUGH_SAMPLES: u64 = 1000;

impl Census {
    pub fn conclude(&self, totals: &Totals, findings: &[Finding]) -> Conclusion {
        let samples = self.to_report();
        if totals.lines.keys().any(|verdict| verdict.is_contended()) {
            Conclusion::new(Outcome::Contended, waiting(findings, totals.findings))
        } else if samples.is_mostly_unread() {
            Conclusion::cannot_tell(BlindSpot::UnreadCode)
        } else if samples.searched() >= ENOUGH_SAMPLES {
            Conclusion::cannot_tell(BlindSpot::Timer)
        } else if self.kept < ENOUGH_SAMPLES && self.samples >= 2 * ENOUGH_SAMPLES {
            Conclusion::cannot_tell(BlindSpot::NotTogether)
        } else {
            let summary =
                "No contended line was seen, but there are too few samples. Record for longer.";
            Conclusion::new(Outcome::TooFewSamples, summary.into())
        }
    }
}
