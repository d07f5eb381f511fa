//! Which findings of two reports are about the same thing.
//!
//! Addresses and line numbers change with every build, so only names are compared. One cause can
//! be several findings, and a different number in each report: a compiler unrolls a loop, or
//! chance picks another pair of accesses as a line's costliest.

use std::collections::{BTreeMap, BTreeSet};

use crate::report::{AccessUse, Finding, Verdict};

/// The findings of one cause, in the earlier and the later report.
#[derive(Default)]
pub(super) struct Group<'a> {
    pub sides: [Vec<&'a Finding>; 2],
    /// Neither side has the other's data.
    pub has_moved: bool,
    /// It has one side, but might be one of the other report's findings, if those had names.
    pub lacks_names: bool,
}

/// The names of one kind in a finding.
#[derive(Default)]
struct Names {
    /// Those of the accesses that cause it.
    causes: BTreeSet<String>,
    all: BTreeSet<String>,
}

impl Names {
    fn of(finding: &Finding, name: impl Fn(&AccessUse) -> Option<String>) -> Self {
        let accesses = || finding.usage.accesses.iter();
        Self {
            causes: accesses().filter(|access| access.is_cause).filter_map(&name).collect(),
            all: accesses().filter_map(&name).collect(),
        }
    }

    /// Whether its causes are all on the other's lines.
    fn is_within(&self, other: &Self) -> bool {
        !self.causes.is_empty() && self.causes.is_subset(&other.all)
    }

    fn matches(&self, other: &Self) -> bool {
        self.is_within(other) || other.is_within(self)
    }
}

struct Identity<'a> {
    finding: &'a Finding,
    /// 0 in the earlier report, 1 in the later.
    side: usize,
    data: Names,
    code: Names,
    /// Without symbols, code is named by its offset, which holds for one build only.
    has_functions: bool,
}

fn data_name(access: &AccessUse) -> Option<String> {
    let owner = access.type_name.as_ref().or(access.variable.as_ref())?;
    Some(format!("{owner} {}", without_indices(access.field.as_deref().unwrap_or_default())))
}

fn without_indices(path: &str) -> String {
    let mut is_index = false;
    let keep = |c: &char| {
        is_index = *c == '[' || (is_index && *c != ']');
        !is_index || *c == '['
    };
    path.chars().filter(keep).collect()
}

/// Compilers number the copies of a function that they specialise, as in `work.constprop.0`.
fn code_name(access: &AccessUse) -> Option<String> {
    let name = access.function_name();
    let marks = [" [clone ", ".cold", ".constprop", ".isra", ".llvm.", ".lto_priv", ".part."];
    Some(name[..marks.iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len())].into())
}

impl<'a> Identity<'a> {
    fn new(side: usize, finding: &'a Finding) -> Self {
        let mut causes = finding.usage.accesses.iter().filter(|access| access.is_cause);
        Self {
            finding,
            side,
            data: Names::of(finding, data_name),
            code: Names::of(finding, code_name),
            has_functions: causes.all(|access| access.frame.function.is_some()),
        }
    }

    fn is_remote(&self) -> bool {
        self.finding.usage.verdict == Verdict::RemoteMemory
    }

    fn both_name_data(&self, other: &Self) -> bool {
        !self.data.causes.is_empty() && !other.data.causes.is_empty()
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self.is_remote(), other.is_remote()) {
            (true, true) => self.finding.usage.mapping == other.finding.usage.mapping,
            (false, false) if self.both_name_data(other) => self.data.matches(&other.data),
            (false, false) => self.code.matches(&other.code),
            _ => false,
        }
    }

    /// Whether it might have turned into the other: one of the two rivals is still there.
    fn is_akin(&self, other: &Self) -> bool {
        self.both_name_data(other)
            && (self.code.matches(&other.code) || !self.data.causes.is_disjoint(&other.data.causes))
    }

    /// Whether their names would show it if they were the same.
    fn is_distinct(&self, other: &Self) -> bool {
        self.is_remote()
            || other.is_remote()
            || self.both_name_data(other)
            || (self.has_functions && other.has_functions)
    }
}

/// Disjoint sets of findings.
struct Sets {
    parents: Vec<usize>,
    is_alone: Vec<bool>,
}

impl Sets {
    fn root(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    /// Joins each earlier finding to the related later ones, among those that are still alone.
    /// Returns which findings were joined.
    fn join<'a>(
        &mut self,
        all: &[Identity<'a>],
        related: fn(&Identity<'a>, &Identity<'a>) -> bool,
    ) -> Vec<bool> {
        let [earlier, later] = [0, 1].map(|side| {
            Vec::from_iter((0..all.len()).filter(|&it| self.is_alone[it] && all[it].side == side))
        });
        let mut joined = vec![false; all.len()];
        for &a in &earlier {
            for &b in later.iter().filter(|&&b| related(&all[a], &all[b])) {
                let root = self.root(b);
                self.parents[root] = self.root(a);
                (joined[a], joined[b]) = (true, true);
                (self.is_alone[a], self.is_alone[b]) = (false, false);
            }
        }
        joined
    }
}

pub(super) fn group(reports: [&[Finding]; 2]) -> Vec<Group<'_>> {
    let sides = reports.into_iter().enumerate();
    let all = Vec::from_iter(
        sides.flat_map(|(side, list)| list.iter().map(move |it| Identity::new(side, it))),
    );
    let mut sets = Sets { parents: Vec::from_iter(0..all.len()), is_alone: vec![true; all.len()] };
    sets.join(&all, Identity::is_same);
    let has_moved = sets.join(&all, Identity::is_akin);
    let alone = Vec::from_iter(all.iter().zip(&sets.is_alone).filter(|it| *it.1).map(|it| it.0));

    let mut groups = BTreeMap::<usize, Group>::new();
    for (index, one) in all.iter().enumerate() {
        let group = groups.entry(sets.root(index)).or_default();
        group.sides[one.side].push(one.finding);
        group.has_moved = has_moved[index];
        group.lacks_names = sets.is_alone[index]
            && alone.iter().any(|other| other.side != one.side && !one.is_distinct(other));
    }
    groups.into_values().collect()
}
