//! Decoding: a recording is a set of streams, each of which can be read apart from the others.

mod queue;
mod records;
mod sample;
mod trace;

pub(crate) use queue::Queue;
use records::RecordReader;
pub use sample::{RecordSample, Sample, SpeSample};
use trace::TraceReader;

use crate::damage::DecodeFaults;
use crate::perf::input::Extent;
use crate::workers::share_tasks;
use crate::{Recording, Result};

/// A stretch of sample records, or all of one SPE buffer.
pub(crate) enum Stream {
    Records(Extent),
    Trace(Queue),
}

impl Stream {
    pub fn len(&self) -> u64 {
        match self {
            Self::Records(extent) => extent.len,
            Self::Trace(queue) => queue.len(),
        }
    }
}

enum Reader<'a> {
    Records(RecordReader<'a>),
    Trace(Box<TraceReader<'a>>),
}

/// Decodes one stream, a block at a time, in the order in which its samples were written.
pub struct StreamReader<'a> {
    recording: &'a Recording,
    reader: Reader<'a>,
    buffer: Vec<u8>,
}

impl StreamReader<'_> {
    /// Visits the samples in the next block that pass the recording's filter.
    /// Returns false, having visited none, at the end of the stream.
    #[inline]
    pub fn next_block(&mut self, mut visit: impl FnMut(Sample)) -> Result<bool> {
        let Recording { selection, timeline, .. } = self.recording;
        let selected = inlined(
            #[inline(always)]
            |sample| {
                if selection.as_ref().is_none_or(|selection| selection.accepts(sample, timeline)) {
                    visit(sample);
                }
            },
        );
        let read = match &mut self.reader {
            Reader::Records(reader) => reader.next_block(&mut self.buffer, selected)?,
            Reader::Trace(reader) => reader.next_block(&mut self.buffer, selected)?,
        };
        self.recording.progress.advance(read as u64);
        Ok(read > 0)
    }

    /// What could not be used so far.
    pub fn faults(&self) -> DecodeFaults {
        match &self.reader {
            Reader::Records(reader) => reader.faults(),
            Reader::Trace(reader) => reader.faults(),
        }
    }
}

/// An attribute on a closure is allowed only where the closure is an argument.
fn inlined<F: FnMut(Sample)>(closure: F) -> F {
    closure
}

impl Recording {
    /// How many streams it has.
    pub fn stream_count(&self) -> usize {
        self.streams.len()
    }

    /// A reader for the stream with this number, which is below [`Self::stream_count`].
    pub fn stream(&self, number: usize) -> Result<StreamReader<'_>> {
        let reader = match &self.streams[number] {
            Stream::Records(extent) => Reader::Records(RecordReader::new(self, *extent)),
            Stream::Trace(queue) => Reader::Trace(Box::new(TraceReader::new(self, queue)?)),
        };
        Ok(StreamReader { recording: self, reader, buffer: Vec::new() })
    }

    /// Visits every sample that passes the filter, on all threads of the current rayon pool.
    ///
    /// Returns each thread's state. Which thread sees which samples varies from run to run.
    /// `stage` names the pass in [`crate::Progress`].
    pub fn scan<S: Send>(
        &self,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Sample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        self.progress.begin(stage, self.streams.iter().map(Stream::len).sum());
        let new_worker = || (new_state(), DecodeFaults::default(), Vec::new());
        let workers =
            share_tasks(self.streams.len(), new_worker, |(state, faults, buffer), number| {
                let mut reader = self.stream(number)?;
                std::mem::swap(&mut reader.buffer, buffer);
                while reader.next_block(
                    #[inline(always)]
                    |sample| visit(state, sample),
                )? {}
                faults.add(&reader.faults());
                *buffer = reader.buffer;
                Ok(())
            })?;
        let mut faults = DecodeFaults::default();
        workers.iter().for_each(|worker| faults.add(&worker.1));
        Ok((workers.into_iter().map(|worker| worker.0).collect(), faults))
    }
}
