//! Reads one SPE buffer's stream.

use std::collections::BTreeMap;
use std::ops::Range;

use super::trace_context::TraceContext;
use super::visitor::Visitor;
use super::{Sample, SpeSample};
use crate::container::{BLOCK_BYTES, Queue, TracePiece};
use crate::spe::{Decoder, Field, Placement, Record, Sink};
use crate::timeline::Schedule;
use crate::{Cpu, DecodeFaults, Nanos, Pid, Recording, Result, Tid};

/// Turns records into samples.
struct Samples<'a, V> {
    context: &'a TraceContext<'a>,
    unknown_sources: &'a mut BTreeMap<u16, u64>,
    visitor: &'a mut V,
}

impl<V: Visitor> Sink for Samples<'_, V> {
    #[inline(always)]
    fn see(&mut self, record: Record, placement: Placement) -> u64 {
        let (source, is_unlisted) = self.context.sources.of(record);
        if is_unlisted && self.visitor.counts_faults() {
            count_unknown(self.unknown_sources, record);
        }
        self.visitor.see(Sample::Spe(SpeSample {
            record,
            source,
            placement,
            context: self.context,
        }))
    }

    fn select(&self, key: u64) -> bool {
        self.visitor.select(key)
    }

    #[inline(always)]
    fn visit(&mut self, record: Record, placement: Placement, key: u64) {
        let (source, _) = self.context.sources.of(record);
        self.visitor.visit(
            Sample::Spe(SpeSample { record, source, placement, context: self.context }),
            key,
        );
    }
}

#[cold]
fn count_unknown(counts: &mut BTreeMap<u16, u64>, record: Record) {
    *counts.entry(record.get_or_zero(Field::DataSource) as u16).or_default() += 1;
}

pub(super) struct TraceReader<'a> {
    recording: &'a Recording,
    context: TraceContext<'a>,
    decoder: Decoder,
    pieces: std::slice::Iter<'a, TracePiece>,
    current: Option<TracePiece>,
    /// How many bytes at the start of the buffer begin a record that the next block completes.
    held: usize,
    unknown_sources: BTreeMap<u16, u64>,
}

impl<'a> TraceReader<'a> {
    pub fn new(recording: &'a Recording, queue: &'a Queue, pieces: Range<usize>) -> Result<Self> {
        let timeline = &recording.timeline;
        let schedule = Schedule::new(&recording.switches, queue.cpu)?;
        let is_per_cpu = queue.cpu != Cpu::UNKNOWN;
        let pid =
            if is_per_cpu { timeline.pid_of(queue.tid, Nanos::UNKNOWN) } else { Pid::UNKNOWN };
        let tid = pid.known().and_then(|pid| timeline.only_thread_of(pid));
        let fallback = (pid, tid.unwrap_or(Tid::UNKNOWN));
        let (sources, clock) = (recording.cores.sources(queue.cpu), recording.clock);

        Ok(Self {
            recording,
            context: TraceContext {
                queue,
                sources,
                encoding: recording.cores.perf_encoding(queue.cpu),
                clock,
                interval: recording.spe_interval(queue.cpu),
                schedule,
                has_foreign_ids: recording.has_foreign_context_ids,
                timeline,
                fallback,
            },
            decoder: Decoder::new(),
            pieces: queue.pieces[pieces.start..pieces.end.min(queue.pieces.len())].iter(),
            current: None,
            held: 0,
            unknown_sources: BTreeMap::new(),
        })
    }

    /// Returns how many bytes it read.
    #[inline]
    pub fn next_block(
        &mut self,
        buffer: &mut Vec<u8>,
        visitor: &mut impl Visitor,
    ) -> Result<usize> {
        let Some((position, read)) = self.refill(buffer)? else { return Ok(0) };
        let filled = self.held + read;
        let mut sink =
            Samples { context: &self.context, unknown_sources: &mut self.unknown_sources, visitor };
        let used = self.decoder.decode(&buffer[..filled], position, &mut sink);
        buffer.copy_within(used..filled, 0);
        self.held = filled - used;
        self.context.schedule.check()?;
        Ok(read)
    }

    /// Goes on at a later piece, unless it has come that far.
    pub fn skip_to(&mut self, share: f64) {
        let all = &self.context.queue.pieces;
        let piece = (all.len() as f64 * share) as usize;
        if piece >= all.len() - self.pieces.len() {
            (self.pieces, self.current, self.held) = (all[piece..].iter(), None, 0);
            self.decoder = Decoder::new();
        }
    }

    /// Reads on after the held bytes. Returns the buffer's stream position and the bytes read.
    fn refill(&mut self, buffer: &mut Vec<u8>) -> Result<Option<(u64, usize)>> {
        loop {
            if let Some(piece) = self.current.as_mut().filter(|piece| piece.extent.len > 0) {
                let (block, position) = (piece.extent.take(BLOCK_BYTES as u64), piece.position);
                piece.position = position.wrapping_add(block.len);
                let filled = self.held + block.len as usize;
                buffer.resize(buffer.len().max(filled), 0);
                self.recording.read_extent(block, &mut buffer[self.held..filled])?;
                return Ok(Some((position.wrapping_sub(self.held as u64), block.len as usize)));
            }
            self.current = self.pieces.next().copied();
            if self.current.is_none_or(|piece| !piece.continues) {
                self.decoder.interrupt(&buffer[..std::mem::take(&mut self.held)]);
            }
            if self.current.is_none() {
                return Ok(None);
            }
        }
    }

    pub fn faults(&self) -> DecodeFaults {
        DecodeFaults {
            broken_spe_records: self.decoder.broken_records,
            unknown_spe_packets: self.decoder.unknown_packets,
            unknown_sources: self.unknown_sources.clone(),
            ..DecodeFaults::default()
        }
    }
}
