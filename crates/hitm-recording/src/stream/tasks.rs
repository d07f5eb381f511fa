//! Cuts the streams into tasks, so that all threads can work on the trace of a few busy CPUs.

use std::cmp::Reverse;
use std::ops::Range;

use crate::container::{Queue, TracePiece};
use crate::spe::{self, Field};
use crate::timeline::Switch;
use crate::{DecodeFaults, Recording, Result, Sample, Stream};

/// A trace is cut about every such part of the recording, but no more often than every few megabytes.
const PARTS: u64 = 256;
const SHORTEST: u64 = 4 << 20;
/// Enough for the longest record.
const PROBE_BYTES: u64 = 2 << 10;

/// What one thread reads at a time.
pub(crate) struct Task {
    pub stream: usize,
    /// If that is a trace.
    pub pieces: Range<usize>,
    bytes: u64,
}

/// Samples that follow each other in the order of the streams, and can be read apart from the rest.
pub struct Stretch<'a>(Vec<&'a Task>);

impl Recording {
    /// Cuts the streams into stretches of about so many samples, or more where they cannot be cut.
    pub fn stretches(&self, samples: u64) -> Vec<Stretch<'_>> {
        let least_bytes = samples * (self.sample_bytes() / self.approximate_samples().max(1));
        let mut tasks = Vec::from_iter(&self.tasks);
        tasks.sort_by_key(|task| (task.stream, task.pieces.start));
        let mut bytes = 0;
        let is_last = |task: &&Task| {
            bytes = if bytes + task.bytes < least_bytes { bytes + task.bytes } else { 0 };
            bytes == 0
        };
        tasks.split_inclusive(is_last).map(|tasks| Stretch(tasks.to_vec())).collect()
    }

    /// Visits a stretch's samples that pass the filter, in order, each with its stream.
    #[inline]
    pub fn read_stretch(
        &self,
        stretch: &Stretch,
        mut visit: impl FnMut(&Stream, Sample),
    ) -> Result<DecodeFaults> {
        let (mut faults, mut buffer) = (DecodeFaults::default(), Vec::new());
        for task in &stretch.0 {
            let mut reader = self.part_of_stream(task.stream, task.pieces.clone())?;
            reader.buffer = buffer;
            while reader.next_block(|sample| visit(&self.streams[task.stream], sample))? {}
            faults.add(&reader.faults());
            buffer = reader.buffer;
        }
        Ok(faults)
    }

    /// The traces' come first, and of those the longest.
    pub(crate) fn plan_tasks(&self) -> Result<Vec<Task>> {
        let (mut traces, mut others) = (Vec::new(), Vec::new());
        let usual = (self.sample_bytes() / PARTS).max(SHORTEST);
        for (stream, kind) in self.streams.iter().enumerate() {
            let Stream::Trace(queue) = kind else {
                others.push(Task { stream, pieces: 0..0, bytes: kind.len() });
                continue;
            };
            // Each task reads all switches of its CPU.
            let switch_bytes = self.switches.len(queue.cpu.0 as usize) * size_of::<Switch>();
            let mut open = Task { stream, pieces: 0..0, bytes: 0 };
            for (position, piece) in queue.pieces.iter().enumerate() {
                if open.bytes >= usual.max(switch_bytes as u64)
                    && self.can_start_at(queue, piece)?
                {
                    traces.push(std::mem::replace(
                        &mut open,
                        Task { stream, pieces: position..position, bytes: 0 },
                    ));
                }
                open.pieces.end += 1;
                open.bytes += piece.extent.len;
            }
            traces.push(open);
        }
        traces.sort_by_key(|task| Reverse(task.bytes));
        traces.append(&mut others);
        Ok(traces)
    }

    /// Whether a piece starts with a whole record, whose thread can be told without earlier ones.
    fn can_start_at(&self, queue: &Queue, piece: &TracePiece) -> Result<bool> {
        let mut start = vec![0; piece.extent.len.min(PROBE_BYTES) as usize];
        self.read_extent(piece.extent, &mut start)?;
        let has_schedule = self.clock.is_some() && self.switches.len(queue.cpu.0 as usize) > 0;
        let has = |field| spe::starts_with_field(&start, field);
        Ok(has(Field::Context) || has_schedule && has(Field::Timestamp))
    }
}

#[cfg(test)]
mod tests {
    use hitm_synth::{Access, Step, Synth, spe};

    use super::*;
    use crate::ReadOptions;

    #[test]
    fn a_long_trace_is_cut_only_where_a_record_starts_that_names_its_thread() {
        const RECORDS: u64 = SHORTEST * 5 / 4 / 64 + 20_000;
        let padded = spe::Options { padded: true, ..Default::default() };
        let nameless = spe::Options { context: false, ..padded };
        // One of these chunks in 64 starts with a record.
        let ragged = padded.cut_every(10_001);
        for (options, is_cut) in [(padded, true), (ragged, true), (nameless, false)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let steps = (0..RECORDS).map(|number| Step::Access(Access::load(64 * number)));
            Synth::spe_with(options).stream(file.as_file(), steps).unwrap();
            let recording = Recording::open(&file, ReadOptions::default()).unwrap();
            assert_eq!(recording.tasks.len() > 1, is_cut, "{options:?}");
            let add = |sum: &mut u64, sample: Sample| *sum += sample.data_address() / 64;
            let (sums, faults) = recording.scan("", || 0, add).unwrap();
            assert_eq!(
                (sums.iter().sum::<u64>(), faults.broken_spe_records),
                ((0..RECORDS).sum(), 0)
            );
            for (samples, count) in [(1, recording.tasks.len()), (2 * RECORDS, 1)] {
                let (stretches, mut numbers) = (recording.stretches(samples), Vec::new());
                for stretch in &stretches {
                    let note = |_: &Stream, it: Sample| numbers.push(it.data_address() / 64);
                    recording.read_stretch(stretch, note).unwrap();
                }
                assert!(stretches.len() == count && numbers.into_iter().eq(0..RECORDS));
            }
        }
    }
}
