//! Ranks the causes and the remote memory, and picks the findings to list.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};
use hitm_recording::Result;
use hitm_recording::timeline::Location;
use hitm_support::buckets::Buckets;
use rayon::prelude::*;

use super::cause_key::CauseKey;
use super::causes::{Cause, Causes};
use super::listing::{Listing, Score, TopFindings};
use super::remote::{self, Area, CodeUses, RemoteUse};
use crate::context::Context;
use crate::verdicts::conflicts::LineConflicts;
use crate::verdicts::judged::{CandidateLine, Judged};

/// Fewer remote loads from one mapping make no finding.
const FEWEST_REMOTE_LOADS: u64 = 4;

/// A cause that is listed.
pub(crate) struct ListedCause {
    pub sums: Cause,
    pub costliest: CandidateLine,
    pub variable: Option<String>,
}

/// The candidates of some lines. Each bucket is read at most once.
fn find_candidates(
    mut lines: Vec<&Judged>,
    candidates: &Buckets<CandidateLine>,
) -> Result<HashMap<Location, CandidateLine>> {
    lines.sort_unstable_by_key(|line| line.bucket());
    let find = |lines: &[&Judged]| {
        let (wanted, mut found) =
            (HashSet::<_>::from_iter(lines.iter().map(|it| it.location())), Vec::new());
        candidates.read_while(lines[0].bucket(), |block| {
            let listed =
                block.iter().filter(|candidate| wanted.contains(&candidate.line.location()));
            found.extend(listed.map(|candidate| (candidate.line.location(), *candidate)));
            found.len() < wanted.len()
        })?;
        Ok(found)
    };
    let found = lines.par_chunk_by(|a, b| a.bucket() == b.bucket()).map(find);
    Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// A finding before it is described.
pub(crate) enum Subject<C = ListedCause> {
    Lines(Box<C>),
    Remote(Area, Box<RemoteUse>),
}

/// All that can be a finding.
pub(crate) struct Candidates {
    pub causes: Causes,
    pub candidates: Buckets<CandidateLine>,
    pub remote: (HashMap<Area, RemoteUse>, CodeUses),
    pub drawn: BTreeMap<Location, LineConflicts>,
}

pub(crate) struct Ranking<'a> {
    /// The findings to list, costliest first.
    pub findings: Vec<Subject>,

    /// How many there are in all.
    pub count: u64,
    causes: &'a Causes,
    drawn: &'a BTreeMap<Location, LineConflicts>,
    /// The position in `findings` of each listed cause.
    positions: HashMap<CauseKey, usize>,
}

impl<'a> Ranking<'a> {
    /// The lines of each of so many findings whose conflicts were kept.
    pub fn drawn_lines(&self, findings: usize) -> Result<Vec<Vec<(Location, &'a LineConflicts)>>> {
        let buckets = BTreeSet::from_iter(self.drawn.values().map(|line| line.bucket));
        let wanted = HashSet::<Location>::from_iter(self.drawn.keys().copied());
        let find = |bucket| {
            let mut found = Vec::new();
            self.listed_lines(bucket, |line, finding| {
                found.extend(wanted.contains(&line).then_some((line, finding)))
            })?;
            Ok(found)
        };
        let found = buckets.into_par_iter().map(find).collect::<Result<Vec<_>>>()?;
        let mut lines = vec![Vec::new(); findings];
        for (line, finding) in BTreeSet::from_iter(found.into_iter().flatten()) {
            lines[finding].push((line, &self.drawn[&line]));
        }
        Ok(lines)
    }

    /// Visits a bucket's lines that are in a listed finding, with that finding's position.
    pub fn listed_lines(
        &self,
        bucket: usize,
        mut visit: impl FnMut(Location, usize),
    ) -> Result<()> {
        self.causes.lines(bucket, |line, cause| {
            if let Some(&position) = self.positions.get(&cause) {
                visit(line, position);
            }
        })
    }
}

impl Candidates {
    pub fn rank(&mut self, context: Context, listing: Listing) -> Result<Ranking<'_>> {
        let top = self.enter(context, listing)?;
        let (count, winners) = (top.count, top.into_winners());
        let lines = winners.iter().filter_map(|(_, subject)| match subject {
            Subject::Lines(cause) => Some(&cause.costliest),
            Subject::Remote(..) => None,
        });
        let costliest = find_candidates(lines.collect(), &self.candidates)?;
        let mut positions = HashMap::new();
        let list = |(position, (_, subject))| match subject {
            Subject::<Cause>::Lines(sums) => {
                positions.insert(sums.key, position);
                let (line, variable) = (sums.costliest, self.causes.variable(&sums));
                let costliest = CandidateLine { line, ..costliest[&line.location()] };
                Subject::Lines(Box::new(ListedCause { sums: *sums, costliest, variable }))
            }
            Subject::Remote(area, remote) => Subject::Remote(area, remote),
        };
        let mut findings = Vec::from_iter(winners.into_iter().enumerate().map(list));
        let areas = findings.iter_mut().filter_map(|subject| match subject {
            Subject::Lines(_) => None,
            Subject::Remote(area, remote) => Some((*area, &mut **remote)),
        });
        remote::name_code(
            areas.collect(),
            &mut self.remote.1,
            context.options.accesses_per_finding,
        );
        Ok(Ranking { findings, count, causes: &self.causes, drawn: &self.drawn, positions })
    }

    fn enter(&self, context: Context, listing: Listing) -> Result<TopFindings<Subject<Cause>>> {
        let new_top = || TopFindings::new(context.options.findings, listing);
        let enter = |top: &mut TopFindings<_>, cause| {
            top.enter(score(&cause), || Subject::Lines(Box::new(cause)))
        };
        let tops = self.causes.visit(new_top, enter)?;
        let mut all = new_top();
        tops.into_iter().for_each(|top| all.absorb(top));
        for (score, area, remote) in self.remote_findings() {
            all.enter(score, || Subject::Remote(area, Box::new(remote.clone())));
        }
        Ok(all)
    }

    fn remote_findings(&self) -> impl Iterator<Item = (Score, Area, &RemoteUse)> {
        self.remote.0.iter().filter_map(|(&area, remote)| {
            let (count, costliest_line) =
                (remote.count(), Reverse(remote.costliest.map(|it| it.1)));
            let score = Score { cost: remote.cost.0, count, costliest_line, is_contended: false };
            (count >= FEWEST_REMOTE_LOADS).then_some((score, area, remote))
        })
    }

    /// The score of every finding, with its cause unless it is about remote memory.
    pub(super) fn scores(&self) -> Result<Vec<(Score, Option<CauseKey>)>> {
        let own = self.causes.visit(Vec::new, |own, it| own.push((score(&it), Some(it.key))))?;
        Ok(own.into_iter().flatten().chain(self.remote_findings().map(|it| (it.0, None))).collect())
    }
}

fn score(cause: &Cause) -> Score {
    let (line, cost, count) = (cause.costliest, cause.cost.0, cause.transfers);
    Score {
        cost,
        count,
        costliest_line: Reverse(Some(line.data)),
        is_contended: line.verdict().is_contended(),
    }
}
