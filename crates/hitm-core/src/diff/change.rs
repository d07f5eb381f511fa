//! What became of one cause.

use std::fmt;

use serde::Serialize;

use super::run;
use crate::report::{Address, Finding, Usage, Verdict};

/// What became of one cause.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The verdict on it.
    pub status: Status,
    /// Its findings in the earlier report, if that lists any.
    pub before: Option<Side>,
    /// Its findings in the later report, if that lists any.
    pub after: Option<Side>,
    /// Its later cost over its earlier, for the same amount of other work.
    pub ratio: Option<f64>,
    /// Why the status is not what the two sides suggest.
    pub reason: Option<String>,
}

impl Change {
    /// The side that names it: the later, if there is one.
    pub fn latest(&self) -> &Side {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has a side")
    }

    pub(super) fn share(&self) -> f64 {
        self.before.iter().chain(&self.after).map(|side| side.share).fold(0.0, f64::max)
    }
}

/// The findings of one cause in one report. The names are those of the costliest.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Side {
    /// What it is about, in a few words.
    pub what: String,
    /// The global variable.
    pub variable: Option<String>,
    /// The outermost struct.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Why its lines move.
    pub verdict: Verdict,
    /// Their share of the report's sampled cost.
    pub share: f64,
    /// The transfers or, for timer evidence, the samples that it rests on.
    pub samples: u64,
    /// How many of the report's findings it stands for.
    pub findings: usize,
    /// The [`Usage::address`] of the costliest, by which its report gives the rest.
    #[serde(skip)]
    pub address: Address,
}

impl Side {
    pub(super) fn of(findings: &[&Finding], share: impl Fn(&Usage) -> f64) -> Option<Self> {
        let share = |finding: &&Finding| share(&finding.usage);
        let costliest =
            findings.iter().copied().rev().max_by(|a, b| share(a).total_cmp(&share(b)))?;
        Some(Self {
            what: costliest.what.clone(),
            variable: costliest.variable.clone(),
            type_name: costliest.type_name.clone(),
            verdict: costliest.usage.verdict,
            share: findings.iter().map(share).sum(),
            samples: findings
                .iter()
                .map(|it| run::evidence(&it.usage))
                .fold(0, u64::saturating_add),
            findings: findings.len(),
            address: costliest.usage.address,
        })
    }
}

/// What became of a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Only the later run has it.
    New,
    /// It costs more.
    Worse,
    /// The same code fights over other data, or the same data in another way.
    Moved,
    /// Only the earlier run has it.
    Fixed,
    /// It costs less.
    Better,
    /// The reports cannot tell.
    Unknown,
    /// Any difference is within sampling noise.
    Unchanged,
}

impl Status {
    pub(super) fn is_regression(self) -> bool {
        matches!(self, Self::New | Self::Worse)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
