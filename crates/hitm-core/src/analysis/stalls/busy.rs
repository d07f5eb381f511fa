//! Counts, in fixed memory, the samples that wait for each line.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::screen::LEAST_STALLS;
use crate::Recording;
use crate::digest::scramble;
use crate::timeline::Location;

/// About one slot for every sample, up to 32 MiB.
const RECORDING_BYTES_PER_SLOT: u64 = 256;
const MOST_SLOTS: u64 = 32 << 20;

/// Lines that share a slot add up, so a few others slip through, and none is missed.
pub(super) struct BusyLines(Vec<AtomicU8>);

impl BusyLines {
    pub fn new(recording: &Recording) -> Self {
        let bytes = recording.sample_bytes();
        let slots = (bytes / RECORDING_BYTES_PER_SLOT).next_power_of_two().min(MOST_SLOTS);
        Self((0..slots).map(|_| AtomicU8::new(0)).collect())
    }

    #[inline]
    fn slot(&self, line: Location) -> &AtomicU8 {
        &self.0[(scramble(line.offset) >> 24) as usize & (self.0.len() - 1)]
    }

    #[inline]
    pub fn add_stall(&self, line: Location) {
        // Counting on would make the workers fight over the slot.
        let more = |count: u8| (u64::from(count) < LEAST_STALLS).then_some(count + 1);
        _ = self.slot(line).fetch_update(Relaxed, Relaxed, more);
    }

    #[inline]
    pub fn may_hold(&self, line: Location) -> bool {
        u64::from(self.slot(line).load(Relaxed)) >= LEAST_STALLS
    }
}
