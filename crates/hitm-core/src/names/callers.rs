//! The user's code behind an access that a library makes, and who takes a lock.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::label::{CodeNames, Level};
use super::library::{handles_lock, releases};
use super::sightings::Site;
use crate::context::Context;
use crate::findings::code_key::CodeKey;
use crate::report::{Callers, Taker};

const CHAINS_PER_ACCESS: usize = 3;
/// A chain is longer only to reach the user's code.
const CALLERS_SHOWN: usize = 4;
const MOST_TAKERS: usize = 8;

/// The ways in which one row's instruction was reached.
#[derive(Clone, Default)]
pub(crate) struct Reached {
    /// With their samples.
    sites: Vec<(Site, u64)>,
    /// Whether they are those of like accesses, as no sample showed its own.
    pub is_inferred: bool,
}

/// The sums of equal keys, greatest first.
fn ranked<K: Ord, V: Copy + Default + AddAssign + Ord>(
    parts: impl Iterator<Item = (K, V)>,
) -> Vec<(K, V)> {
    let mut sums = BTreeMap::<K, V>::new();
    parts.for_each(|(key, value)| *sums.entry(key).or_default() += value);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, sum)| Reverse(*sum));
    sums
}

impl Reached {
    pub fn seen(sites: impl Iterator<Item = (Site, u64)>) -> Self {
        Self { sites: sites.collect(), is_inferred: false }
    }

    pub fn inferred(site: Site) -> Self {
        Self { sites: vec![(site, 1)], is_inferred: true }
    }

    pub fn borrowed(&self) -> Self {
        Self { is_inferred: true, ..self.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    pub fn absorb(&mut self, other: &mut Self) {
        self.sites.append(&mut other.sites);
    }

    /// Keeps the commonest, since each has to be named.
    pub fn keep(&mut self, most: usize) {
        self.sites = ranked(self.sites.drain(..));
        self.sites.truncate(most);
        self.sites.shrink_to_fit();
    }

    pub fn calls(&self) -> impl Iterator<Item = CodeKey> {
        self.sites.iter().flat_map(|(site, _)| site.calls())
    }

    /// The frames of each way, innermost first, and its samples.
    pub fn stacks<'n>(&self, code: CodeKey, names: &'n CodeNames) -> Vec<(Vec<Level<'n>>, u64)> {
        let stack = |calls: &mut dyn Iterator<Item = CodeKey>| {
            std::iter::once(code).chain(calls).flat_map(|code| names.levels(code)).collect()
        };
        match self.is_empty() {
            true => vec![(stack(&mut std::iter::empty()), 1)],
            false => self.sites.iter().map(|(site, n)| (stack(&mut site.calls()), *n)).collect(),
        }
    }

    /// The first frame in the user's own source, on the ways that have most samples in common.
    pub fn own_level<'n>(&self, code: CodeKey, names: &'n CodeNames) -> Option<Level<'n>> {
        let shown = names.shown(code);
        if shown.is_own {
            return Some(shown);
        }
        let own_calls = self.sites.iter().filter_map(|(site, samples)| {
            Some((site.calls().find(|&call| names.shown(call).is_own)?, *samples))
        });
        Some(names.shown(ranked(own_calls).first()?.0))
    }

    pub fn commonest(&self, context: Context, code: CodeKey, names: &CodeNames) -> Vec<Callers> {
        let chains = self.sites.iter().filter(|_| !self.is_inferred).map(|(site, samples)| {
            let mut calls = Vec::from_iter(site.calls());
            let is_own =
                Vec::from_iter([code].iter().chain(&calls).map(|&it| names.shown(it).is_own));
            // Beyond the user's outermost function, a runtime only starts the thread.
            calls.truncate(is_own.iter().rposition(|&it| it).unwrap_or(usize::MAX));
            calls.truncate(is_own.iter().position(|&it| it).unwrap_or(0).max(CALLERS_SHOWN));
            (calls, *samples)
        });
        let commonest = ranked(chains.filter(|(calls, _)| !calls.is_empty()));
        let describe = |(calls, samples): (Vec<CodeKey>, u64)| Callers {
            samples,
            chain: calls.into_iter().map(|call| names.shown(call).label(context)).collect(),
        };
        commonest.into_iter().take(CHAINS_PER_ACCESS).map(describe).collect()
    }

    /// Whether the library code that makes the access is a lock's.
    pub fn is_in_lock(&self, code: CodeKey, names: &CodeNames) -> bool {
        let stacks = self.stacks(code, names);
        let in_library = stacks[0].0.iter().take_while(|level| !level.is_own);
        in_library.filter_map(Level::function).any(handles_lock)
    }
}

/// One access to a lock, and its part of all sampled time.
pub(crate) struct LockUse<'a> {
    pub code: CodeKey,
    pub reached: &'a Reached,
    pub share: f64,
}

/// One way in which the user's code reached a lock.
struct Way<'a> {
    level: Level<'a>,
    label: String,
    is_release: bool,
    share: f64,
}

impl<'a> Way<'a> {
    fn of(context: Context, stack: &[Level<'a>], share: f64) -> Option<Self> {
        // A program's own wrappers say no more of who takes the lock than a library does.
        let is_taker = |it: &Level| it.is_own && !it.function().is_some_and(handles_lock);
        let outermost = || stack.iter().rposition(|level| level.is_own);
        let depth = stack.iter().position(is_taker).or_else(outermost)?;
        let is_release = stack[..depth].iter().filter_map(Level::function).any(releases);
        Some(Self { level: stack[depth], label: stack[depth].label(context), is_release, share })
    }

    fn function(&self) -> &str {
        self.level.function().unwrap_or(&self.label)
    }
}

/// The user's functions that take a lock, with the cost of both taking and releasing it.
pub(crate) fn takers<'a>(
    context: Context,
    names: &CodeNames,
    uses: impl Iterator<Item = LockUse<'a>>,
) -> Vec<Taker> {
    let mut ways = Vec::new();
    for LockUse { code, reached, share } in uses.filter(|it| it.share > 0.0) {
        let stacks = reached.stacks(code, names);
        let all: u64 = stacks.iter().map(|(_, samples)| samples).sum();
        ways.extend(stacks.iter().filter_map(|(stack, samples)| {
            Way::of(context, stack, share * *samples as f64 / all as f64)
        }));
    }
    ways.sort_by(|a, b| (a.function(), &a.label).cmp(&(b.function(), &b.label)));
    let sum = |ways: &[Way]| ways.iter().map(|way| way.share).sum::<f64>();
    let by_function = ways.chunk_by(|a, b| a.function() == b.function()).filter_map(|ways| {
        let takes = |line: &[Way]| line.iter().any(|way| !way.is_release);
        let lines = ways.chunk_by(|a, b| a.label == b.label);
        let best =
            &lines.max_by(|a, b| takes(a).cmp(&takes(b)).then(sum(a).total_cmp(&sum(b))))?[0];
        let frame = best.level.frame.cloned().unwrap_or_default();
        Some(Taker { code: best.label.clone(), frame, share: sum(ways) })
    });
    let mut takers = Vec::from_iter(by_function);
    takers.sort_by(|a, b| b.share.total_cmp(&a.share));
    takers.truncate(MOST_TAKERS);
    takers
}
