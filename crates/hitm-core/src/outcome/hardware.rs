//! Whether a recording of memory samples shows contention and, if not, what that is worth.

use hitm_recording::{Place, RECORD_COMMAND, Recording};
use hitm_support::text::wording::count;

use crate::evidence::cost::Cost;
use crate::evidence::hardware::sums::Sums;
use crate::report::{BlindSpot, Finding, Outcome, Totals, Verdict, waste};
use crate::verdicts::line_list::LineList;

/// With no hit among this many samples, contention touches under 0.3% of accesses, at 95% confidence.
const ENOUGH_SAMPLES: u64 = 1000;
const ENOUGH_LOADS: u64 = 100;
/// The result is open if so much of the time goes to lines without a sampled writer, to lines with a
/// few conflicts, or to all lines with too few samples.
const NOTABLE_UNSEEN: f64 = 0.01;
const NOTABLE_DOUBTFUL: f64 = 0.02;
const NOTABLE_STRAY: f64 = 0.05;

const RECORD_EVERYTHING: &str = "hitm record -a -- COMMAND";

pub(crate) struct Conclusion {
    pub outcome: Outcome,
    pub blind_spot: Option<BlindSpot>,
    pub summary: String,
    pub better_recording: Option<&'static str>,
}

impl Conclusion {
    pub fn new(outcome: Outcome, summary: String) -> Self {
        let better_recording = (outcome == Outcome::TooFewSamples).then_some(RECORD_COMMAND);
        Self { outcome, blind_spot: None, summary, better_recording }
    }

    pub fn cannot_tell(reason: BlindSpot) -> Self {
        use BlindSpot::*;
        let summary = match reason {
            Timer => {
                "No contended line was seen. Timer samples cannot prove that there is none.".into()
            }
            _ => format!("This recording cannot tell whether lines are contended: {reason}."),
        };
        let better_recording = match reason {
            NoLoads | NoAddresses | NoThreads | NoDataMappings | WritesFiltered | TooSparse => {
                Some(RECORD_COMMAND)
            }
            WriterUnseen => Some(RECORD_EVERYTHING),
            _ => None,
        };
        Self { outcome: Outcome::CannotTell, blind_spot: Some(reason), summary, better_recording }
    }
}

/// What an outcome rests on. None of it depends on how much is listed.
pub(crate) struct Facts<'a> {
    pub recording: &'a Recording,
    pub sums: &'a Sums,
    pub totals: &'a Totals,
    pub lines: &'a LineList,
    /// The time of all sampled accesses, and that lost on hot lines which a shared cache serves.
    pub time: Cost,
    pub refetched: Cost,
}

impl Facts<'_> {
    fn share(&self, verdict: Verdict) -> f64 {
        self.lines.cost(verdict).share_of(self.time)
    }

    /// What stray lines may cost at most. A few sampled ones may by chance be far too few.
    fn most_stray_share(&self) -> f64 {
        let seen = self.totals.lines.get(&Verdict::Stray).map_or(1.0, |&lines| lines as f64);
        // About Poisson's upper limit at 95%.
        self.share(Verdict::Stray) * (seen + 1.645 * seen.sqrt() + 2.0) / seen
    }

    /// Why the recording could not have shown contention, if it could not.
    fn blind_spot(&self) -> Option<BlindSpot> {
        let Self { recording, sums, totals, .. } = *self;
        let stores_served = sums.retired(|kind| !kind.waits()).transfers().total();
        let has_sources = totals.sources.iter().any(|entry| entry.source != Place::Unknown);
        let sees_snoops =
            recording.cores.report_snoops || totals.sources.iter().any(|entry| entry.modified);
        let is_writer_unseen = self.share(Verdict::WriterUnseen) >= NOTABLE_UNSEEN
            || self.refetched.share_of(self.time) >= NOTABLE_STRAY
            || stores_served > totals.transfers.unwrap_or_default().total();
        Some(match () {
            () if totals.sources.is_empty() => BlindSpot::NoLoads,
            () if sums.without_address >= totals.samples => BlindSpot::NoAddresses,
            () if totals.lines.contains_key(&Verdict::Unknown) => BlindSpot::NoThreads,
            () if recording.may_hide_shared_memory() => BlindSpot::NoDataMappings,
            () if is_writer_unseen && recording.sampling().latency_filter_drops_stores => {
                BlindSpot::WritesFiltered
            }
            () if is_writer_unseen => BlindSpot::WriterUnseen,
            () if recording.machine().is_zen3() => BlindSpot::NoModifiedLines,
            () if recording.cores().any(|core| core.table.is_none()) && !sees_snoops => {
                BlindSpot::UnknownCore
            }
            () if !has_sources => BlindSpot::NoSources,
            () => return None,
        })
    }

    fn outcome(&self) -> Conclusion {
        let totals = self.totals;
        let samples = count(totals.samples, "sample");
        if totals.lines.keys().any(|verdict| verdict.is_contended()) {
            Conclusion::new(Outcome::Contended, String::new())
        } else if let Some(reason) = self.blind_spot() {
            Conclusion::cannot_tell(reason)
        } else if totals.samples < ENOUGH_SAMPLES || totals.loads + totals.atomics < ENOUGH_LOADS {
            let loads = count(totals.loads, "load");
            let summary = format!(
                "No contended line, but too few samples to rule one out ({samples}, {loads})."
            );
            Conclusion::new(Outcome::TooFewSamples, summary)
        } else if self.most_stray_share() >= NOTABLE_STRAY
            || self.lines.doubtful.share_of(self.time) >= NOTABLE_DOUBTFUL
        {
            Conclusion::cannot_tell(BlindSpot::TooSparse)
        } else if self.recording.damage.is_cut_short() {
            Conclusion::cannot_tell(BlindSpot::CutShort)
        } else {
            let transfers = count(totals.transfers.unwrap_or_default().total(), "transfer");
            let summary = format!("No contended line among {samples} ({transfers}).");
            Conclusion::new(Outcome::NoneFound, summary)
        }
    }

    pub fn conclude(&self, findings: &[Finding]) -> Conclusion {
        let conclusion = self.outcome();
        let waste = waste(findings, self.totals.findings, &self.recording.sampling());
        let summary = [Some(conclusion.summary), waste].into_iter().flatten();
        let summary = Vec::from_iter(summary.filter(|part| !part.is_empty())).join(" ");
        Conclusion { summary, ..conclusion }
    }
}
