//! A copy of the timer's samples, in which those near one instruction lie together.
//!
//! In the order of time, the samples of a large program are all over its code, which a worker then
//! keeps forgetting and decoding again.

use hitm_support::buckets;
use hitm_support::budget::{self, per_thread};
use hitm_support::parallel::share_tasks;
use hitm_support::shelf::{Shelf, Shelved};
use hitm_support::tables::digest::slot;
use rayon::prelude::*;

use crate::{DecodeFaults, Error, Recording, Result, Sample};

const GROUPS: usize = 256;
/// Code is dealt among the groups in regions of this size.
const REGION_BYTES: u64 = 32 << 10;
/// A worker takes about so many bytes of samples at a time.
const TASK_BYTES: u64 = 1 << 20;

pub(super) struct SamplesByPlace {
    shelf: Shelf,
    /// Each has some pieces of one group, and each piece has whole records.
    tasks: Vec<Vec<Shelved>>,
    /// What could not be copied.
    pub faults: DecodeFaults,
}

/// One worker's samples on their way to the shelf.
struct Dealer {
    open: Vec<Vec<u8>>,
    pieces: Vec<(usize, Shelved)>,
    outcome: buckets::Result<()>,
}

impl Dealer {
    fn close(&mut self, group: usize, shelf: &Shelf) {
        if self.outcome.is_ok() && !self.open[group].is_empty() {
            self.outcome =
                shelf.put(&self.open[group]).map(|piece| self.pieces.push((group, piece)));
        }
        self.open[group].clear();
    }
}

impl SamplesByPlace {
    /// Copies the samples of the event at this position.
    pub fn copy(recording: &Recording, event: usize) -> Result<Self> {
        let shelf = Shelf::new(budget::LIST);
        let piece_bytes = (per_thread(budget::PARTS) / GROUPS).max(4 << 10);
        let new_dealer =
            || Dealer { open: vec![Vec::new(); GROUPS], pieces: Vec::new(), outcome: Ok(()) };
        let (dealers, faults) =
            recording.scan_records("sorting samples", new_dealer, |dealer, sample| {
                let Sample::Record(record) = sample else { return };
                if record.event_index == event {
                    let (group, parts) = (slot(sample.ip() / REGION_BYTES, GROUPS), record.bytes());
                    if dealer.open[group].len() + parts[0].len() + parts[1].len() > piece_bytes {
                        dealer.close(group, &shelf);
                    }
                    let open = &mut dealer.open[group];
                    open.reserve_exact(piece_bytes.saturating_sub(open.len()));
                    parts.into_iter().for_each(|bytes| open.extend_from_slice(bytes));
                }
            })?;
        let pieces = dealers.into_par_iter().map(|mut dealer| {
            (0..GROUPS).for_each(|group| dealer.close(group, &shelf));
            dealer.outcome.map(|()| dealer.pieces)
        });
        let mut pieces = pieces.collect::<buckets::Result<Vec<_>>>()?.concat();
        pieces.sort_unstable_by_key(|&(group, _)| group);
        // Each task decodes its group's code anew, so a small group stays whole.
        let per_task =
            (recording.sample_bytes() / GROUPS as u64).max(TASK_BYTES) as usize * 2 / piece_bytes;
        let tasks = pieces.chunk_by(|a, b| a.0 == b.0).flat_map(|group| group.chunks(per_task));
        let tasks = tasks.map(|task| task.iter().map(|&(_, piece)| piece).collect()).collect();
        Ok(Self { shelf, tasks, faults })
    }

    /// Visits them as [`Recording::scan`] does.
    pub fn scan<S: Send>(
        &self,
        recording: &Recording,
        stage: &'static str,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Sample) + Sync,
    ) -> Result<Vec<S>> {
        recording.progress.begin(stage, self.tasks.iter().flatten().map(|piece| piece.len).sum());
        share_tasks(self.tasks.len(), new_state, |state, task| {
            self.tasks[task].iter().try_for_each(|&piece| {
                recording.visit_copied(&self.shelf.get(piece)?, &mut |sample| visit(state, sample));
                recording.progress.advance(piece.len);
                Ok::<_, Error>(())
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use hitm_synth::{Access, Synth};

    use super::*;
    use crate::ReadOptions;

    #[test]
    fn the_copy_has_each_sample_of_its_event_once_and_beside_its_neighbours() {
        let code = |number: u64| number % 7 * REGION_BYTES + number / 7;
        let accesses =
            (0..20_000).flat_map(|number| [Access::load(64).pc(code(number)), Access::store(64)]);
        let file = tempfile::NamedTempFile::new().unwrap();
        Synth::x86().accesses(accesses).write(&file).unwrap();
        let recording = Recording::open(&file, ReadOptions::default()).unwrap();
        let copy = SamplesByPlace::copy(&recording, 0).unwrap();
        let add = |seen: &mut Vec<u64>, sample: Sample| seen.push(sample.ip());
        let mut seen = copy.scan(&recording, "", Vec::new, add).unwrap().concat();
        assert_eq!(seen.chunk_by(|a, b| a / REGION_BYTES == b / REGION_BYTES).count(), 7);
        seen.sort_unstable_by_key(|ip| (ip % REGION_BYTES, *ip));
        assert_eq!(seen, Vec::from_iter((0..20_000).map(code)));
    }
}
