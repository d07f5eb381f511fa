//! Data that never reached the recording.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Cpu;
use crate::wording::{count, percent, ranges};

/// What the kernel and the hardware dropped while recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Losses {
    /// Records of any kind that found perf's buffer full.
    pub records: u64,
    /// Samples that the kernel counted as lost. Since perf 6.0 these include `records`.
    pub samples: u64,
    /// Stretches of trace that the driver announced.
    pub stretches: u64,
    /// Stretches after which tracing paused, by CPU.
    pub truncated: BTreeMap<u32, u64>,
    /// Stretches that ended in hardware data loss, by CPU.
    pub partial: BTreeMap<u32, u64>,
    /// Stretches in which the core skipped samples, by CPU.
    pub collided: BTreeMap<u32, u64>,
}

impl Losses {
    pub(crate) fn count_stretch(
        &mut self,
        cpu: Cpu,
        truncated: bool,
        partial: bool,
        collided: bool,
    ) {
        self.stretches += 1;
        let flags = [
            (truncated, &mut self.truncated),
            (partial, &mut self.partial),
            (collided, &mut self.collided),
        ];
        for (_, by_cpu) in flags.into_iter().filter(|(is_set, _)| *is_set) {
            *by_cpu.entry(cpu.0).or_default() += 1;
        }
    }

    /// A sentence for each kind of loss, given how many samples were kept.
    pub(crate) fn warnings(&self, kept: u64) -> Vec<String> {
        let mut warnings = Vec::new();
        let lost = self.records.max(self.samples);
        if lost > 0 {
            warnings.push(format!(
                "{} ({}) lost while recording; a larger buffer (`-m`) or period (`-c`) avoids that",
                count(lost, "record"),
                percent(lost as f64 / kept.saturating_add(lost) as f64),
            ));
        }
        let kinds = [
            (
                &self.truncated,
                "truncated",
                "tracing paused until perf emptied the buffer; record with a larger one (`-m ,64M`)",
            ),
            (
                &self.partial,
                "partial",
                "the hardware lost data, and the last record of each was dropped",
            ),
            (
                &self.collided,
                "collided",
                "samples were skipped while a slow one was in flight; record with a longer period (`-c`)",
            ),
        ];
        for (by_cpu, kind, meaning) in kinds.into_iter().filter(|kind| !kind.0.is_empty()) {
            let cpus = ranges(by_cpu.keys().filter_map(|&cpu| Some(Cpu(cpu).known()?.0)));
            let place = if cpus.is_empty() { cpus } else { format!(" (CPU {cpus})") };
            let flagged: u64 = by_cpu.values().sum();
            warnings.push(format!(
                "{flagged} of {} trace stretches {kind}{place}: {meaning}",
                self.stretches
            ));
        }
        warnings
    }
}
