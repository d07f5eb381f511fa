//! Decoding: a recording is a set of streams, each of which can be read apart from the others.

mod context_ids;
mod file_order;
mod records;
mod sample;
pub(crate) mod tasks;
mod trace;
mod trace_context;
mod visitor;

use std::ops::Range;

use hitm_support::parallel::share_tasks;

use crate::container::{Extent, Queue, RecordKind};
use crate::{DecodeFaults, Error, Recording, Result};
pub use file_order::InFile;
use records::RecordReader;
pub use sample::{RecordSample, Sample, SpeSample};
pub use tasks::Stretch;
use trace::TraceReader;
pub use visitor::Visitor;
use visitor::{EverySample, Filtered};

/// A stretch of sample records, or all of one SPE buffer.
pub enum Stream {
    /// Whole records, of which the first and the last are samples.
    Records(Extent),
    /// An SPE buffer.
    Trace(Queue),
}

impl Stream {
    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Records(extent) => extent.len,
            Self::Trace(queue) => queue.len(),
        }
    }
}

enum ByKind<'a> {
    Records(RecordReader<'a>),
    Trace(Box<TraceReader<'a>>),
}

/// Decodes one stream, a block at a time, in the order in which its samples were written.
pub struct StreamReader<'a> {
    recording: &'a Recording,
    reader: ByKind<'a>,
    buffer: Vec<u8>,
}

impl StreamReader<'_> {
    /// Visits the samples in the next block that pass the recording's filter.
    /// Returns false, having visited none, at the end of the stream.
    #[inline]
    pub fn next_block<F: FnMut(Sample)>(&mut self, visit: F) -> Result<bool> {
        self.visit_block(&mut EverySample(visit, |visit: &mut F, sample: Sample| visit(sample)))
    }

    fn visit_block(&mut self, visitor: &mut impl Visitor) -> Result<bool> {
        match self.recording {
            Recording { selection: Some(selection), timeline, .. } => {
                self.decode_block(&mut Filtered { selection, timeline, inner: visitor })
            }
            _ => self.decode_block(visitor),
        }
    }

    #[inline(never)]
    fn decode_block(&mut self, visitor: &mut impl Visitor) -> Result<bool> {
        let read = match &mut self.reader {
            ByKind::Records(reader) => reader.next_block(&mut self.buffer, visitor)?,
            ByKind::Trace(reader) => reader.next_block(&mut self.buffer, visitor)?,
        };
        self.recording.progress.advance(read as u64);
        Ok(read > 0)
    }

    /// What could not be used so far.
    pub fn faults(&self) -> DecodeFaults {
        match &self.reader {
            ByKind::Records(reader) => reader.faults(),
            ByKind::Trace(reader) => reader.faults(),
        }
    }
}

impl Recording {
    /// How many streams it has.
    pub fn stream_count(&self) -> usize {
        self.streams.len()
    }

    /// The size of its samples and traces.
    pub fn sample_bytes(&self) -> u64 {
        self.streams.iter().map(Stream::len).sum()
    }

    /// About how many samples it has, without reading them.
    pub fn approximate_samples(&self) -> u64 {
        const SPE_RECORD_BYTES: u64 = 48;
        match self.record_counts.get(&RecordKind::SAMPLE) {
            Some(&samples) if self.spe.is_none() => samples,
            _ => self.sample_bytes() / SPE_RECORD_BYTES,
        }
    }

    /// A reader for the stream with this number, which is below [`Self::stream_count`].
    pub fn stream(&self, number: usize) -> Result<StreamReader<'_>> {
        self.part_of_stream(number, 0..usize::MAX)
    }

    /// Of a trace, it reads only these pieces.
    fn part_of_stream(&self, number: usize, pieces: Range<usize>) -> Result<StreamReader<'_>> {
        let reader = match &self.streams[number] {
            Stream::Records(extent) => ByKind::Records(RecordReader::new(self, *extent)),
            Stream::Trace(queue) => ByKind::Trace(Box::new(TraceReader::new(self, queue, pieces)?)),
        };
        Ok(StreamReader { recording: self, reader, buffer: Vec::new() })
    }

    /// A reader for any run of whole sample records.
    pub fn samples_in(&self, extent: Extent) -> StreamReader<'_> {
        let reader = ByKind::Records(RecordReader::new(self, extent));
        StreamReader { recording: self, reader, buffer: Vec::new() }
    }

    /// Visits whole sample records that were copied from it.
    pub(crate) fn visit_copied(&self, bytes: &[u8], visit: &mut dyn FnMut(Sample)) {
        let pass = |visit: &mut &mut dyn FnMut(Sample), sample: Sample| visit(sample);
        RecordReader::new(self, Extent::of(0, 0..0))
            .visit_records(bytes, &mut EverySample(visit, pass));
    }

    /// Visits every sample that passes the filter, on all threads of the current rayon pool.
    ///
    /// Returns each thread's state. Which thread sees which samples varies from run to run.
    /// `stage` names the pass in [`hitm_support::Progress`].
    pub fn scan<S: Send>(
        &self,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Sample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        self.scan_from(0, stage, new_state, visit)
    }

    /// Like [`Self::scan`], without the SPE traces.
    pub(crate) fn scan_records<S: Send>(
        &self,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Sample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        let traces = self.streams.partition_point(|stream| matches!(stream, Stream::Trace(_)));
        self.scan_from(traces, stage, new_state, visit)
    }

    fn scan_from<S: Send>(
        &self,
        first_stream: usize,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Sample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        let visit = &visit;
        let new_visitor = || {
            EverySample(
                new_state(),
                #[inline(always)]
                move |state: &mut S, sample: Sample| visit(state, sample),
            )
        };
        let (visitors, faults) = self.visit_from(first_stream, stage, new_visitor)?;
        Ok((visitors.into_iter().map(|visitor| visitor.0).collect(), faults))
    }

    /// Visits the samples of a few blocks from all over the recording, the same in every run.
    pub(crate) fn browse_samples(&self, mut visit: impl FnMut(Sample)) -> Result<()> {
        const MOST_BLOCKS: usize = 8;
        let chosen = self.streams.len().min(MOST_BLOCKS);
        for turn in 0..chosen {
            let mut stream = self.stream((2 * turn + 1) * self.streams.len() / (2 * chosen))?;
            let blocks = MOST_BLOCKS / chosen;
            for block in 0..blocks {
                // All traces start with the recording, when little but the loader runs.
                if let ByKind::Trace(trace) = &mut stream.reader {
                    trace.skip_to((block * chosen + turn) as f64 / MOST_BLOCKS as f64);
                }
                stream.next_block(&mut visit)?;
            }
        }
        Ok(())
    }

    /// Like [`Self::scan`], for a pass that has more to do for a few samples.
    pub fn scan_with<V: Visitor + Send>(
        &self,
        stage: &'static str,
        new_visitor: impl Fn() -> V + Sync,
    ) -> Result<(Vec<V>, DecodeFaults)> {
        self.visit_from(0, stage, new_visitor)
    }

    fn visit_from<V: Visitor + Send>(
        &self,
        first_stream: usize,
        stage: &'static str,
        new_visitor: impl Fn() -> V + Sync,
    ) -> Result<(Vec<V>, DecodeFaults)> {
        let streams = &self.streams[first_stream..];
        self.progress.begin(stage, streams.iter().map(Stream::len).sum());
        let new_worker = || (new_visitor(), DecodeFaults::default(), Vec::new());
        let tasks = Vec::from_iter(self.tasks.iter().filter(|task| task.stream >= first_stream));
        let workers = share_tasks(tasks.len(), new_worker, |(visitor, faults, buffer), number| {
            let mut reader =
                self.part_of_stream(tasks[number].stream, tasks[number].pieces.clone())?;
            std::mem::swap(&mut reader.buffer, buffer);
            while reader.visit_block(visitor)? {}
            faults.add(&reader.faults());
            *buffer = reader.buffer;
            Ok::<_, Error>(())
        })?;
        let mut faults = DecodeFaults::default();
        workers.iter().for_each(|worker| faults.add(&worker.1));
        Ok((workers.into_iter().map(|worker| worker.0).collect(), faults))
    }
}
