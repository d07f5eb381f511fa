//! Counts over all timer samples.

use hashbrown::HashMap;
use hitm_recording::timeline::Location;
use hitm_recording::timer::{Resolution, TimerSample};
use hitm_recording::{AccessKind, Tid, TimeSpan};
use hitm_support::parallel::merge_sums;
use hitm_support::text::wording::share;

use super::screen::LEAST_STALLS;
use crate::report::{TimerSamples, Totals};

#[derive(Default)]
pub(crate) struct Census {
    /// Nanoseconds between a running thread's samples.
    pub period: u64,
    pub span: TimeSpan,
    pub samples: u64,
    /// Those taken while another thread ran.
    together: u64,
    /// The same, and all of a thread whose atomic crosses a line. All other counts are of these.
    pub kept: u64,
    pub by_thread: HashMap<Tid, u64>,
    /// Those whose accesses could not be worked out, by cause.
    pub blind: HashMap<Resolution, u64>,
    /// What those with an address waited for.
    pub loads: u64,
    pub stores: u64,
    pub atomics: u64,
    /// The stalls on atomics that cross the end of each line.
    split_atomics: HashMap<Location, u64>,
}

impl Census {
    pub fn new(period: u64) -> Self {
        Self { period, ..Self::default() }
    }

    /// Adds a sample whose only access is its stall.
    #[inline]
    pub fn add(&mut self, sample: &TimerSample) {
        self.samples += 1;
        self.span.add(sample.time);
        let Some(resolution) = sample.resolution else { return };
        self.kept += 1;
        self.together += u64::from(sample.is_together);
        *self.by_thread.entry(sample.tid).or_default() += 1;
        if resolution != Resolution::Resolved {
            *self.blind.entry(resolution).or_default() += 1;
        }
        if let Some(stall) = sample.accesses.first() {
            self.loads += u64::from(!stall.kind.is(AccessKind::STORE));
            self.stores += u64::from(stall.kind.is(AccessKind::STORE));
            self.atomics += u64::from(stall.kind.is(AccessKind::ATOMIC));
        }
    }

    pub fn add_split_atomic(&mut self, line: Location) {
        *self.split_atomics.entry(line).or_default() += 1;
    }

    /// The lines on which threads often wait for an atomic that crosses into the next.
    pub fn split_atomics(&self) -> impl Iterator<Item = Location> {
        self.split_atomics.iter().filter(|it| *it.1 >= LEAST_STALLS).map(|it| *it.0)
    }

    pub fn totals(&self) -> Totals {
        let Self { samples, loads, stores, atomics, .. } = *self;
        Totals { samples, loads, stores, atomics, ..Totals::default() }
    }

    pub fn to_report(&self) -> TimerSamples {
        let lost = self.blind.iter().filter(|it| matches!(it.0, Resolution::LostAddress(_)));
        let without_address = lost.map(|it| it.1).sum();
        TimerSamples {
            kept: self.kept,
            together: share(self.together, self.samples),
            with_address: self.loads + self.stores,
            without_address,
            without_code: self.blind.values().sum::<u64>() - without_address,
            in_unread_kernel: self.blind.get(&Resolution::NoKernelCode).copied().unwrap_or(0),
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.span = self.span.union(other.span);
        self.samples += other.samples;
        self.kept += other.kept;
        self.together += other.together;
        merge_sums(&mut self.by_thread, other.by_thread);
        merge_sums(&mut self.blind, other.blind);
        merge_sums(&mut self.split_atomics, other.split_atomics);
        self.loads += other.loads;
        self.stores += other.stores;
        self.atomics += other.atomics;
    }
}
