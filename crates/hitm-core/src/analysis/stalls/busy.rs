//! Finds, in fixed memory, the lines that are waited for, written and used by several threads.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::screen::LEAST_STALLS;
use super::{Context, scramble, touches};
use crate::stream::Stream;
use crate::timeline::Location;
use crate::timer::Timer;
use crate::{AccessKind, Result, Tid};

/// About two slots for every sample, up to 32 MiB.
const RECORDING_BYTES_PER_SLOT: u64 = 128;
const MOST_SLOTS: u64 = 8 << 20;

/// A slot's low bits count stalls, and its high bits name its one thread.
const STALLS: u32 = 0x3f;
const WRITTEN: u32 = 0x40;
const SEVERAL_THREADS: u32 = 0x80;
const THREAD_SHIFT: u32 = 8;

/// Lines that share a slot add up, so a few others slip through, and none is missed.
pub(super) struct BusyLines(Vec<AtomicU32>);

impl BusyLines {
    pub fn find(context: Context, timer: &Timer) -> Result<Self> {
        let bytes: u64 = context.recording.streams.iter().map(Stream::len).sum();
        let slots = (bytes / RECORDING_BYTES_PER_SLOT).next_power_of_two().min(MOST_SLOTS);
        let busy = Self((0..slots).map(|_| AtomicU32::new(0)).collect());
        timer.scan(
            "finding busy lines",
            || (),
            |(), tick| {
                touches(context, &tick).for_each(|(it, line)| busy.add(line, tick.tid, it.kind))
            },
        )?;
        Ok(busy)
    }

    #[inline]
    fn slot(&self, line: Location) -> &AtomicU32 {
        &self.0[(scramble(line.offset) >> 24) as usize & (self.0.len() - 1)]
    }

    #[inline]
    fn add(&self, line: Location, tid: Tid, kind: AccessKind) {
        // Thread IDs have 22 bits. One more tells thread 0 from an empty slot.
        let thread = (tid.0 | 1 << 23) << THREAD_SHIFT;
        // Writing what is already there would make the workers fight over the slot.
        _ = self.slot(line).fetch_update(Relaxed, Relaxed, |old| {
            let owner = match old >> THREAD_SHIFT << THREAD_SHIFT {
                0 => thread,
                owner if owner == thread => 0,
                _ => SEVERAL_THREADS,
            };
            let stall = u32::from(kind.is(AccessKind::STALLED) && old & STALLS < STALLS);
            let new = (old + stall) | owner | if kind.writes() { WRITTEN } else { 0 };
            (new != old).then_some(new)
        });
    }

    #[inline]
    pub fn may_hold(&self, line: Location) -> bool {
        let slot = self.slot(line).load(Relaxed);
        u64::from(slot & STALLS) >= LEAST_STALLS && !slot & (WRITTEN | SEVERAL_THREADS) == 0
    }
}
