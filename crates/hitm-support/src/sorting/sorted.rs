//! The ways to read sorted records.

use std::io;

use rayon::prelude::*;

use super::merge::Merge;
use super::record::Decoder;
use super::runs::{Run, Store};
use crate::Progress;
use crate::buckets::Result;
use crate::parallel::format_in_turn;

/// So few records that their text, which can be fifty times as long, stays in a core's cache.
const BATCH_BYTES: usize = 16 << 10;

/// Numbered lists of records, each in order. No record is empty.
pub struct Sorted {
    pub(super) store: Store,
    /// The runs of each list.
    pub(super) lists: Vec<Vec<Run>>,
}

/// Some records that follow each other.
#[derive(Default)]
pub struct Batch {
    /// How many come before them.
    pub start: usize,
    bytes: Vec<u8>,
    lens: Vec<usize>,
}

impl Batch {
    /// In order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = Decoder<'_>> {
        let mut rest = Decoder(&self.bytes);
        self.lens.iter().map(move |&len| Decoder(rest.bytes(len)))
    }
}

/// How many batches some runs make. A long record leaves some after it empty.
fn batch_count(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.bytes).sum::<usize>().div_ceil(BATCH_BYTES)
}

impl Sorted {
    /// How many records a list has.
    pub fn len(&self, list: usize) -> usize {
        self.lists[list].iter().map(|run| run.len).sum()
    }

    /// Begins a stage that visits each list with [`Self::for_each`].
    pub fn begin_reading(&self, progress: &Progress) {
        let batches: usize = self.lists.iter().map(|runs| batch_count(runs)).sum();
        progress.begin("sorting", (batches * BATCH_BYTES) as u64);
    }

    /// Visits a list's records in order, on this thread.
    pub fn for_each(
        &self,
        list: usize,
        progress: &Progress,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<()> {
        let mut merge = Merge::new(&self.store, &self.lists[list])?;
        (1..=batch_count(&self.lists[list])).try_for_each(|batches| {
            progress.advance(BATCH_BYTES as u64);
            merge.visit_to(batches * BATCH_BYTES, &mut visit)
        })
    }

    /// Merges some runs. The batches end at the first error, which is left in `outcome`.
    fn batches(
        &self,
        runs: &[Run],
        outcome: &mut Result<()>,
    ) -> Result<impl Iterator<Item = Batch>> {
        let (mut merge, mut start) = (Merge::new(&self.store, runs)?, 0);
        Ok((1..=batch_count(runs))
            .map_while(move |made| {
                let mut batch = Batch { start, ..Batch::default() };
                *outcome = merge.visit_to(made * BATCH_BYTES, |record| {
                    batch.bytes.extend_from_slice(record);
                    batch.lens.push(record.len());
                });
                start += batch.lens.len();
                outcome.is_ok().then_some(batch)
            })
            .fuse())
    }

    /// Visits a list's records in no order, on all threads of the current rayon pool.
    pub fn survey(&self, list: usize, visit: impl Fn(&Batch) + Sync) -> io::Result<()> {
        let survey = |run: &[Run]| {
            let mut outcome = Ok(());
            self.batches(run, &mut outcome)?.for_each(|batch| visit(&batch));
            outcome
        };
        self.lists[list].par_chunks(1).try_for_each(survey).map_err(io::Error::other)
    }

    /// Formats a list's records on all threads of the current rayon pool, and writes them in order.
    pub fn format(
        &self,
        list: usize,
        out: &mut (dyn io::Write + Send),
        format: impl Fn(&Batch, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        self.in_batches(list, |batches| {
            format_in_turn(batches, |batch, text| format(&batch, text), |text| out.write_all(text))
        })
    }

    /// Gives `read` a list's records in order.
    pub fn in_batches(
        &self,
        list: usize,
        read: impl FnOnce(&mut (dyn Iterator<Item = Batch> + Send)) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut outcome = Ok(());
        read(&mut self.batches(&self.lists[list], &mut outcome).map_err(io::Error::other)?)?;
        outcome.map_err(io::Error::other)
    }
}
