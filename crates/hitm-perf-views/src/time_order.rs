//! A recording's samples in time order, in bounded memory.
//!
//! Merging the streams would not do: a trace's clock can jump back by any amount, and sample
//! records are in order only within a CPU. So one pass finds keys that cut the samples into batches
//! of equal size, a second deals the samples among them, and each batch is then sorted on its own.
//! With a `Sorter` in its place, a list of few fields takes half as long again.

use std::sync::Mutex;

use hitm_recording::{DecodeFaults, Error, Nanos, Recording, Result, Sample, Stream};
use hitm_support::buckets::{BucketWriter, Buckets, Plain};
use hitm_support::budget;
use hitm_support::parallel::share_tasks;
use rayon::slice::ParallelSliceMut;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The first pass keeps the key of one sample in this many.
const STRIDE: u64 = 256;
/// A key's low bits number the sample in its stream.
const NUMBER_BITS: u32 = 40;

/// The time, the stream's rank from 1 and the sample's number, so that no two samples have the same.
type Key = u128;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
struct Keyed<T> {
    key: Key,
    value: T,
}

/// Values made from samples, in the order of the samples' times.
///
/// Samples of the same time keep their order in the file, with traces by CPU and then thread.
/// Those without a time come last.
pub struct TimeOrder<T> {
    batches: Buckets<Keyed<T>>,
    batch_count: usize,
    /// How many samples were read.
    pub samples: u64,
    pub faults: DecodeFaults,
}

impl<T: Plain> TimeOrder<T> {
    /// Reads the recording on all threads of the current rayon pool.
    ///
    /// `extract` gets each sample with its number in its stream, and adds any number of values.
    /// Those stay together, in order. `others` passes on values that no sample gives, with their
    /// times, and is called twice. They come before the samples of the same time.
    pub fn new(
        recording: &Recording,
        extract: impl Fn(Sample, u64, &mut Vec<T>) + Sync,
        others: impl Fn(&mut dyn FnMut(Nanos, &[T])) -> Result<()>,
    ) -> Result<Self> {
        let keyed_others = |visit: &mut dyn FnMut(Key, &[T])| {
            let mut count: u64 = 0;
            others(&mut |time, values| {
                visit(Key::from(time.0) << 64 | Key::from(count), values);
                count += 1;
            })
        };
        let mut other_keys = Vec::new();
        keyed_others(&mut |key, _| keep_some(&mut other_keys, key))?;
        let cuts = batch_starts(recording, other_keys)?;
        let (batches, mut writer) = (Buckets::new(budget::TIME_ORDER), BucketWriter::default());
        keyed_others(&mut |key, values| {
            let batch = cuts.partition_point(|&start| start <= key);
            values.iter().for_each(|&value| batches.push(&mut writer, batch, Keyed { key, value }));
        })?;
        batches.finish(writer)?;
        let new_state = || (BucketWriter::default(), Vec::new(), 0);
        let deal = |(writer, values, batch): &mut (_, Vec<T>, usize), sample: Sample, key: Key| {
            extract(sample, number(key), values);
            let (earlier, later) = cuts.split_at(*batch);
            if earlier.last() > Some(&key) || later.first().is_some_and(|&next| next <= key) {
                *batch = cuts.partition_point(|&start| start <= key);
            }
            values.drain(..).for_each(|value| batches.push(writer, *batch, Keyed { key, value }));
        };
        let (states, samples, faults) = scan_keyed(recording, "sorting", new_state, deal)?;
        states.into_iter().try_for_each(|(writer, ..)| batches.finish(writer))?;
        Ok(Self { batches, batch_count: cuts.len() + 1, samples, faults })
    }

    /// Visits the values, some tens of thousands at a time. One sample's are never parted.
    pub fn for_each_batch<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&[T]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut unsorted, mut order) = (Vec::new(), Vec::new());
        let mut sort = |batch, sorted: &mut Vec<T>| {
            unsorted.clear();
            self.batches.read(batch, |block| unsorted.extend_from_slice(block))?;
            order.extend(unsorted.iter().enumerate().map(|(at, keyed)| (keyed.key, at)));
            // The stable sort is the quicker here, since it merges the runs that it finds.
            order.par_sort_by_key(|&(key, _)| key);
            sorted.clear();
            sorted.extend(order.drain(..).map(|(_, at)| unsorted[at].value));
            Ok::<_, Error>(())
        };
        let (mut current, mut next) = (Vec::new(), Vec::new());
        let mut outcome = sort(0, &mut next);
        for batch in 1..=self.batch_count {
            std::mem::replace(&mut outcome, Ok(()))?;
            std::mem::swap(&mut current, &mut next);
            // One thread sorts the next batch while the others work on this one.
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| outcome = sort(batch, &mut next));
                visit(&current)
            })?;
        }
        Ok(())
    }
}

fn number(key: Key) -> u64 {
    key as u64 & ((1 << NUMBER_BITS) - 1)
}

fn keep_some(keys: &mut Vec<Key>, key: Key) {
    if number(key).is_multiple_of(STRIDE) {
        keys.push(key);
    }
}

/// The first key of each batch but the first. `keys` has those that were kept of other values.
fn batch_starts(recording: &Recording, mut keys: Vec<Key>) -> Result<Vec<Key>> {
    let keep = |keys: &mut Vec<Key>, _: Sample, key: Key| keep_some(keys, key);
    let (kept, samples, _) = scan_keyed(recording, "timing", Vec::new, keep)?;
    let samples = samples + STRIDE * keys.len() as u64;
    keys.extend(kept.into_iter().flatten());
    keys.sort_unstable();
    // Every batch costs each thread an open block, so a huge file gets larger batches too.
    let batch_len = (32 * samples.isqrt()).max(STRIDE);
    Ok(keys.into_iter().step_by((batch_len / STRIDE) as usize).skip(1).collect())
}

/// Returns each thread's state, the number of samples, and what could not be used.
fn scan_keyed<S: Send>(
    recording: &Recording,
    stage: &'static str,
    new_state: impl Fn() -> S + Sync,
    visit: impl Fn(&mut S, Sample, Key) + Sync,
) -> Result<(Vec<S>, u64, DecodeFaults)> {
    let streams = &recording.streams;
    let mut ranked = Vec::from_iter(0..streams.len());
    ranked.sort_by_key(|&stream| match &streams[stream] {
        Stream::Records(_) => None,
        Stream::Trace(queue) => Some((queue.cpu, queue.tid)),
    });
    recording.progress.begin(stage, recording.sample_bytes());
    let read = Mutex::new((0, DecodeFaults::default()));
    let states = share_tasks(ranked.len(), new_state, |state, rank| {
        let (mut reader, mut number) = (recording.stream(ranked[rank])?, 0);
        while reader.next_block(|sample| {
            let position = (rank as u64 + 1) << NUMBER_BITS | number;
            visit(state, sample, Key::from(sample.time().0) << 64 | Key::from(position));
            number += 1;
        })? {}
        let (samples, faults) = &mut *read.lock().expect("no holder panics");
        *samples += number;
        faults.add(&reader.faults());
        Ok::<_, Error>(())
    })?;
    let (samples, faults) = read.into_inner().expect("no holder panics");
    Ok((states, samples, faults))
}

#[cfg(test)]
mod tests {
    use hitm_recording::ReadOptions;
    use hitm_synth::{Access, Step, Synth};

    use super::*;

    #[test]
    fn samples_come_in_time_order_however_the_clock_jumps() {
        let time = |number: u64| Synth::START + number * 7919 % 5000 * 40;
        let steps = (0..20_000).flat_map(|number| {
            [
                Step::At(time(number)),
                Step::Access(Access::load(64).pc(number).on(number as u32 % 2)),
            ]
        });
        let mut expected = Vec::from_iter((0..20_000).map(|number| [number, !number]));
        expected.sort_by_key(|&[number, _]| time(number));
        for synth in [Synth::spe(), Synth::x86()] {
            let file = tempfile::NamedTempFile::new().unwrap();
            synth.steps(steps.clone()).write(&file).unwrap();
            let recording = Recording::open(&file, ReadOptions::default()).unwrap();
            let both =
                |sample: Sample, _, values: &mut Vec<_>| values.extend([sample.ip(), !sample.ip()]);
            let (order, mut values) =
                (TimeOrder::new(&recording, both, |_| Ok(())).unwrap(), Vec::new());
            let add = |batch: &[u64]| -> Result<()> {
                values.extend_from_slice(batch.as_chunks::<2>().0);
                Ok(())
            };
            order.for_each_batch(add).unwrap();
            assert!(order.batch_count > 1 && values == expected);
        }
    }
}
