//! What a recording lacks: data that never reached the file, and data that the file lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Cpu;
use crate::wording::{count, percent, ranges, size};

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

/// What is wrong with the file's structure.
#[derive(Default)]
pub(crate) struct Damage {
    pub header_repaired: bool,
    pub unfinished: bool,
    pub cut_off_bytes: u64,
    pub ends_inside_record: bool,
    pub thread_files_missing: bool,
    pub short_trace_chunks: u64,
    pub malformed_records: u64,
    pub undecodable_bytes: u64,
    pub sections: BTreeSet<&'static str>,
    skipped_bytes: u64,
    first_skipped: Option<u64>,
}

impl Damage {
    pub fn skip(&mut self, range: Range<u64>) {
        self.skipped_bytes += range.end - range.start;
        self.first_skipped.get_or_insert(range.start);
    }

    pub fn lacks_sections(&self) -> bool {
        self.unfinished || self.cut_off_bytes > 0
    }

    /// A sentence for each kind of damage, counting what decoding met.
    pub fn warnings(&self, decoding: &DecodeFaults) -> Vec<String> {
        const SECTIONS: &str = "the machine's description and the build IDs at its end";
        let mut warnings = Vec::new();
        let mut warn =
            |applies: bool, text: &dyn Fn() -> String| warnings.extend(applies.then(text));
        warn(self.header_repaired, &|| {
            "the file's header is damaged, and was pieced together from the rest".into()
        });
        warn(self.unfinished, &|| {
            format!("perf did not finish this file: its last records are lost, with {SECTIONS}")
        });
        warn(self.cut_off_bytes > 0, &|| {
            format!(
                "the file is cut off: {} of records are lost, with {SECTIONS}",
                size(self.cut_off_bytes)
            )
        });
        warn(self.ends_inside_record && !self.lacks_sections(), &|| {
            "the data ends inside a record: that record and any after it are lost".into()
        });
        warn(self.short_trace_chunks > 0 && !self.lacks_sections(), &|| {
            format!(
                "{} cut short: the rest of each is lost",
                count(self.short_trace_chunks, "trace chunk")
            )
        });
        warn(self.thread_files_missing, &|| {
            "this is the header of a `--threads` recording, and its data.N files are missing".into()
        });
        warn(self.skipped_bytes > 0, &|| {
            let (skipped, first) = (size(self.skipped_bytes), self.first_skipped.unwrap_or(0));
            format!("{skipped} of damaged data skipped, the first at byte {first:#x}")
        });
        warn(self.undecodable_bytes > 0, &|| {
            format!(
                "the compressed data is damaged: its last {} are lost",
                size(self.undecodable_bytes)
            )
        });
        let malformed = self.malformed_records + decoding.malformed_samples;
        warn(malformed > 0, &|| format!("{} skipped", count(malformed, "malformed record")));
        warn(decoding.broken_spe_records > 0, &|| {
            format!(
                "{} dropped",
                count(decoding.broken_spe_records, "damaged or incomplete SPE record")
            )
        });
        warn(decoding.unknown_spe_packets > 0, &|| {
            format!(
                "{} of an unknown kind skipped",
                count(decoding.unknown_spe_packets, "SPE packet")
            )
        });
        warn(!self.sections.is_empty(), &|| {
            let sections = Vec::from_iter(self.sections.iter().copied()).join(", ");
            format!("damaged or missing header sections ignored: {sections}")
        });
        warnings
    }
}

/// What one pass over the samples could not use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DecodeFaults {
    /// Sample records that do not fit their event.
    pub malformed_samples: u64,
    /// SPE records with bad bytes, or without their start or end.
    pub broken_spe_records: u64,
    /// Packets of an unknown kind in SPE records that were otherwise whole.
    pub unknown_spe_packets: u64,
    /// How often each data-source value came up that its core's table does not have.
    pub unknown_sources: BTreeMap<u16, u64>,
}

impl DecodeFaults {
    pub(crate) fn add(&mut self, other: &Self) {
        self.malformed_samples += other.malformed_samples;
        self.broken_spe_records += other.broken_spe_records;
        self.unknown_spe_packets += other.unknown_spe_packets;
        for (&source, count) in &other.unknown_sources {
            *self.unknown_sources.entry(source).or_default() += count;
        }
    }
}
