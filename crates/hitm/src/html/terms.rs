//! What a newcomer needs to be told: the words that a page uses, and what it cannot show.

use std::collections::BTreeSet;

use hitm_core::diff::{Change, Status};
use hitm_core::report::{Evidence, Usage, Verdict};
use maud::{Markup, html};

use super::finding;
use crate::phrases::{Remark, subject};

const LINE: &str = "The block of bytes in which cores cache memory. To write any of it, a core must \
    take it from all others, and they wait to get it back.";
const COST: &str = "The time lost waiting for the data, as a share of all sampled memory time. It \
    is no share of run time and promises no speed-up: measure the fix.";
const WAITING: &str = "The share of the samples in which a thread waited for the data. It promises \
    no speed-up: measure the fix.";
const TRANSFER: &str = "A sampled load or atomic that had to fetch its line from another core's \
    cache. It is remote if that core is on another NUMA node.";
const WEAK: &str = "So few samples show the conflict that another recording may give another \
    verdict or cost.";
const INFERRED: &str = "No sample showed who called this library code. The caller is that of like \
    accesses.";
const TIMER: &str = "why a thread waits, how many cycles it loses, or where a line came from. \
    Faint contention goes unseen, so what is missing here is not ruled out.";
const RATIO: &str = "The later cost over the earlier, for the same amount of other work. It is \
    what is judged, since fixing one finding raises the share of every other.";

pub fn limits(evidence: Evidence) -> Option<Remark> {
    (evidence == Evidence::Timer).then(|| Remark::new("What a timer cannot show", TIMER))
}

fn of_verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::FalseSharing => {
            "Threads use different data that happens to lie in one line, and some write. Moving it \
             apart removes the cost."
        }
        Verdict::TrueSharing => {
            "Threads use the same data, and some write it. Padding does not help; writing it less \
             often does."
        }
        Verdict::Mixed => "Part of the cost is false sharing, and part is true sharing.",
        Verdict::ReadOnly => "The line's mapping cannot be written.",
        Verdict::RemoteMemory => {
            "Threads load from the memory of another NUMA node, which is slower."
        }
        Verdict::WriterUnseen => {
            "The line keeps coming from other cores, but no writer was sampled."
        }
        Verdict::OneThread => "One thread at a time uses the line.",
        Verdict::Unknown => "The recording does not say which threads ran.",
        Verdict::Stray => "Too few samples show another thread taking the line.",
    }
}

fn of_status(status: Status) -> &'static str {
    match status {
        Status::New => "Only the later run has it, and the earlier would have shown it.",
        Status::Worse => "Its cost rose by more than noise.",
        Status::Moved => "The same code fights over other data, or over the same in another way.",
        Status::Fixed => "Only the earlier run has it, and the later would have shown it.",
        Status::Better => "Its cost fell by more than noise.",
        Status::Unknown => "These runs cannot tell.",
        Status::Unchanged => "Any difference is within noise.",
    }
}

/// The words that some findings need.
pub fn explained<'a>(
    usages: impl Iterator<Item = &'a Usage> + Clone,
    evidence: Evidence,
) -> Markup {
    let mut verdicts = BTreeSet::from_iter(usages.clone().map(|usage| usage.verdict));
    if verdicts.contains(&Verdict::Mixed) {
        verdicts.extend([Verdict::FalseSharing, Verdict::TrueSharing]);
    }
    let mut terms = Vec::from_iter(verdicts.first().map(|_| ("cache line".into(), LINE)));
    terms.extend(verdicts.iter().map(|&verdict| (verdict.to_string(), of_verdict(verdict))));
    terms.extend(usages.clone().any(subject::is_weak).then(|| ("weak".into(), WEAK)));
    let mut rows = usages.flat_map(|usage| usage.main_folds(finding::ROWS).0);
    terms.extend(rows.any(|it| it.is_code_inferred()).then(|| ("? after code".into(), INFERRED)));
    match evidence {
        _ if verdicts.is_empty() => {}
        Evidence::Hardware => terms.extend([("cost".into(), COST), ("transfer".into(), TRANSFER)]),
        Evidence::Timer => terms.push(("waiting".into(), WAITING)),
    }
    list(terms)
}

pub fn of_changes(changes: &[&Change]) -> Markup {
    let statuses = BTreeSet::from_iter(changes.iter().map(|change| change.status));
    let terms = statuses.iter().map(|&status| (status.to_string(), of_status(status)));
    list(
        terms
            .chain(changes.iter().find_map(|it| it.ratio).map(|_| ("ratio".into(), RATIO)))
            .collect(),
    )
}

fn list(terms: Vec<(String, &str)>) -> Markup {
    html! {
        @if !terms.is_empty() {
            dl.terms {
                @for (term, meaning) in terms {
                    div { dt.(term.replace(' ', "-")) { (term) } " " dd { (meaning) } }
                }
            }
        }
    }
}
