//! Decoding: a recording is a set of streams, each of which can be read apart from the others.

mod queue;
mod records;
mod sample;
mod trace;
mod visitor;

pub(crate) use queue::Queue;
use records::RecordReader;
pub use sample::{RecordSample, Sample, SpeSample};
use trace::TraceReader;
use visitor::Steps;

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
    pub fn next_block<F: FnMut(Sample)>(&mut self, mut visit: F) -> Result<bool> {
        self.next_block_in_steps(
            &mut visit,
            &select_none(|visit: &mut F, sample| visit(sample)),
            &|_, _| {},
        )
    }

    #[inline(always)]
    fn next_block_in_steps<S>(
        &mut self,
        state: &mut S,
        select: &impl Fn(&mut S, Sample) -> bool,
        visit: &impl Fn(&mut S, Sample),
    ) -> Result<bool> {
        let Recording { selection, timeline, .. } = self.recording;
        let mut steps = Steps { selection: selection.as_ref(), timeline, state, select, visit };
        let read = match &mut self.reader {
            Reader::Records(reader) => reader.next_block(&mut self.buffer, &mut steps)?,
            Reader::Trace(reader) => reader.next_block(&mut self.buffer, &mut steps)?,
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

/// A first step that does all the work.
#[inline(always)]
fn select_none<S>(visit: impl Fn(&mut S, Sample)) -> impl Fn(&mut S, Sample) -> bool {
    #[inline(always)]
    move |state, sample| {
        visit(state, sample);
        false
    }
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
        self.scan_selected(stage, new_state, select_none(visit), |_, _| {})
    }

    /// Like [`Self::scan`], for a pass that has more to do for a few samples.
    ///
    /// `select` sees every sample, and `visit` a little later those for which it returned true.
    /// This is much faster than a branch in one closure, as long as `select` itself has none that
    /// is hard to predict: use `&` and `|` in it.
    pub(crate) fn scan_selected<S: Send>(
        &self,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        select: impl Fn(&mut S, Sample) -> bool + Sync,
        visit: impl Fn(&mut S, Sample) + Sync,
    ) -> Result<(Vec<S>, DecodeFaults)> {
        self.progress.begin(stage, self.streams.iter().map(Stream::len).sum());
        let new_worker = || (new_state(), DecodeFaults::default(), Vec::new());
        let workers =
            share_tasks(self.streams.len(), new_worker, |(state, faults, buffer), number| {
                let mut reader = self.stream(number)?;
                std::mem::swap(&mut reader.buffer, buffer);
                while reader.next_block_in_steps(state, &select, &visit)? {}
                faults.add(&reader.faults());
                *buffer = reader.buffer;
                Ok(())
            })?;
        let mut faults = DecodeFaults::default();
        workers.iter().for_each(|worker| faults.add(&worker.1));
        Ok((workers.into_iter().map(|worker| worker.0).collect(), faults))
    }
}
