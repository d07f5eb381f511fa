use std::cell::Cell;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Nanos, Tid};

/// A switch record. A per-task one names only one side.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Switch {
    pub time: Nanos,
    pub before: Tid,
    pub after: Tid,
}

/// Who ran on one CPU when.
#[derive(Default)]
pub(crate) struct Schedule {
    switches: Vec<Switch>,
    /// How many switches came before the last time asked about.
    passed: Cell<usize>,
}

impl Schedule {
    pub fn new(mut switches: Vec<Switch>) -> Self {
        // They nearly always are, and sorting would take half their size again.
        if !switches.is_sorted_by_key(|switch| switch.time) {
            switches.sort_by_key(|switch| switch.time);
        }
        Self { switches, passed: Cell::new(0) }
    }

    pub fn is_empty(&self) -> bool {
        self.switches.is_empty()
    }

    #[inline]
    pub fn thread_at(&self, time: Nanos) -> Tid {
        let around = |passed: usize| (self.switches[..passed].last(), self.switches.get(passed));
        let (mut last, mut next) = around(self.passed.get());
        if last.is_some_and(|last| time < last.time) || next.is_some_and(|next| next.time <= time) {
            self.passed.set(self.switches.partition_point(|switch| switch.time <= time));
            (last, next) = around(self.passed.get());
        }
        let named =
            last.and_then(|last| last.after.known()).or(next.and_then(|next| next.before.known()));
        // A task is traced slightly before its switch-in record and after its switch-out record.
        named.unwrap_or_else(|| match (last, next) {
            (Some(last), Some(next)) if next.time.0 - time.0 < time.0 - last.time.0 => next.after,
            (Some(last), _) => last.before,
            (None, next) => next.map_or(Tid::UNKNOWN, |next| next.after),
        })
    }
}
