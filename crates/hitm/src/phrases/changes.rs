//! What is said of a comparison.

use anstyle::Style;
use hitm_core::diff::{Change, Diff, Side, Status};
use hitm_core::report::{Evidence, Finding, Report};
use hitm_support::text::wording::{percent, thousands};

use super::recording::heading;
use super::{Remark, Tone};
use crate::terminal::style::{ADVICE, ERROR, PLAIN, WARNING};
use crate::terminal::table::Column::{Left, Names, Right, Spare};
use crate::terminal::table::{Cell, Table};

/// The most changes to list for each status.
const LISTED: usize = 10;

/// Two reports, and what changed between them.
pub struct Comparison {
    pub names: [String; 2],
    pub reports: [Report; 2],
    pub diff: Diff,
}

impl Comparison {
    pub fn headings(&self) -> [Remark; 2] {
        [(0, "Before"), (1, "After")].map(|(side, label)| {
            Remark::new(label, heading(&self.names[side], &self.reports[side]))
        })
    }

    pub fn warnings(&self) -> impl Iterator<Item = Remark> {
        self.diff.warnings.iter().map(|it| Remark::new("Warning", it).toned(Tone::Warning))
    }

    /// The changes to list. What got worse comes first.
    pub fn listed(&self) -> Vec<&Change> {
        let by_status = self.diff.changes.chunk_by(|a, b| a.status == b.status);
        by_status.flat_map(|same| same.iter().take(LISTED)).collect()
    }

    /// The costliest finding of a change, with its report: the later, if that lists it.
    pub fn finding(&self, change: &Change) -> Option<(&Finding, &Report)> {
        let (side, report) = (change.latest(), &self.reports[usize::from(change.after.is_some())]);
        let is_it = |it: &&Finding| (it.usage.address, &it.what) == (side.address, &side.what);
        Some((report.findings.iter().find(is_it)?, report))
    }

    /// What to know after reading the table.
    pub fn notes(&self) -> Vec<Remark> {
        let listed = self.listed();
        let reasons = (1..).zip(&listed).filter_map(|(number, change)| {
            Some(Remark::new(format!("Row {number}"), remark(change)?))
        });
        let cut = (listed.len() < self.diff.changes.len()).then(|| {
            format!("only the {LISTED} costliest of each kind are listed; `--json` has all")
        });
        let has_fixed = listed.iter().any(|change| change.status == Status::Fixed);
        let fixed = (self.diff.evidence == Evidence::Timer && has_fixed).then(|| {
            "with timer samples, fixed means that threads are no longer seen to wait there".into()
        });
        reasons
            .chain([cut, fixed].into_iter().flatten().map(|it| Remark::new("Note", it)))
            .collect()
    }
}

pub fn table(changes: &[&Change], evidence: Evidence) -> Table {
    let mut table = Table::new(&[
        ("#", Right),
        ("change", Left),
        ("before", Right),
        ("after", Right),
        ("ratio", Right),
        (if evidence == Evidence::Timer { "samples" } else { "transfers" }, Spare),
        ("verdict", Left),
        ("what", Names),
    ]);
    for (number, change) in (1..).zip(changes) {
        let each = |show: fn(&Side) -> String| {
            [&change.before, &change.after].map(|side| side.as_ref().map_or("-".into(), show))
        };
        let [before, after] = each(|side| percent(side.share));
        table.row([
            number.into(),
            Cell(change.status.to_string(), style(change.status)),
            before.into(),
            after.into(),
            change.ratio.map(|ratio| format!("{ratio:.2}x")).unwrap_or_default().into(),
            each(|side| thousands(side.samples)).join(" / ").into(),
            change.latest().verdict.into(),
            (&change.latest().what).into(),
        ]);
    }
    table
}

fn remark(change: &Change) -> Option<String> {
    let before = change.before.as_ref().filter(|before| {
        change.status == Status::Moved || before.verdict != change.latest().verdict
    });
    let was = before.map(|before| format!("was {}: {}", before.verdict, before.what));
    change.reason.clone().or(was)
}

fn style(status: Status) -> Style {
    match status {
        Status::New | Status::Worse => ERROR,
        Status::Moved | Status::Unknown => WARNING,
        Status::Fixed | Status::Better => ADVICE,
        Status::Unchanged => PLAIN,
    }
}
