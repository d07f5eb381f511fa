//! Sums over all memory samples.

use std::collections::BTreeMap;

use super::tally::{Sources, Tally};
use crate::report::{Totals, Verdict};
use crate::time_span::TimeSpan;
use crate::{Access, AccessKind, Source};

pub(super) struct Sums {
    by_operation: [Sources; AccessKind::OPERATIONS],
    pub span: TimeSpan,
    pub without_address: u64,
    /// Samples at the top of a 12-bit or a 16-bit latency counter.
    pub saturated: u64,
}

impl Sums {
    pub fn new() -> Self {
        Self {
            by_operation: Default::default(),
            span: TimeSpan::default(),
            without_address: 0,
            saturated: 0,
        }
    }

    /// Sums in which each of `kept` timer samples stands for one cycle.
    pub fn of_timer(kept: u64, span: TimeSpan) -> Self {
        let mut sums = Self { span, ..Self::new() };
        sums.by_operation[0].add(Source::UNKNOWN, Tally { cycles: kept, count: kept });
        sums
    }

    #[inline(always)]
    pub fn add(&mut self, access: &Access) {
        self.by_operation[access.kind.operation_index()]
            .add(access.source, Tally::one(access.latency));
        self.span.add(access.time);
        if access.address == 0 || access.latency >= 0xfff {
            self.without_address += u64::from(access.address == 0);
            self.saturated += u64::from(access.latency == 0xfff || access.latency == 0xffff);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.by_operation
            .iter_mut()
            .zip(&other.by_operation)
            .for_each(|(sum, other)| *sum += other);
        self.span = self.span.union(other.span);
        self.without_address += other.without_address;
        self.saturated += other.saturated;
    }

    fn of(&self, accept: impl Fn(AccessKind) -> bool) -> Sources {
        let mut sum = Sources::default();
        let kinds = (0..).map(AccessKind::from_operation_index).zip(&self.by_operation);
        kinds.filter(|(kind, _)| accept(*kind)).for_each(|(_, sources)| sum += sources);
        sum
    }

    pub fn count(&self) -> u64 {
        self.of(|_| true).total().count
    }

    pub fn retired(&self, accept: impl Fn(AccessKind) -> bool) -> Sources {
        self.of(|kind| !kind.is(AccessKind::SPECULATIVE) && accept(kind))
    }

    pub fn speculative(&self) -> u64 {
        self.of(|kind| kind.is(AccessKind::SPECULATIVE)).total().count
    }

    pub fn totals(&self, lines: BTreeMap<Verdict, u64>) -> Totals {
        let count = |accept: fn(AccessKind) -> bool| self.retired(accept).total().count;
        let waited = self.retired(AccessKind::waits);
        Totals {
            samples: count(|_| true),
            loads: count(|kind| !kind.is(AccessKind::STORE)),
            stores: count(|kind| kind.is(AccessKind::STORE)),
            atomics: count(|kind| kind.is(AccessKind::ATOMIC)),
            speculative: self.speculative(),
            cycles: Some(waited.total().cycles),
            transfers: Some(waited.transfers()),
            sources: waited.to_report(),
            lines,
            findings: 0,
        }
    }
}
