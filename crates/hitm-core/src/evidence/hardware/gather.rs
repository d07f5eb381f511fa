//! The two passes over the recording: one sums all samples and marks the lines that may be
//! contended, and the other keeps the samples on those lines.

use hashbrown::HashMap;
use hitm_recording::line_filter::{KEEPING, LineFilter, Marker};
use hitm_recording::timeline::MappingCursor;
use hitm_recording::timer::Timer;
use hitm_recording::{
    Access, AccessKind, DecodeFaults, Node, Place, Recording, Result, Sample, Source, Visitor,
};
use hitm_support::buckets::{BucketWriter, Buckets};
use hitm_support::parallel::merge_sums;
use hitm_support::tables::digest::spread;

use super::sums::Sums;
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::evidence::crossing::{self, Crossings};
use crate::evidence::gathered::{Counted, Gathered};
use crate::evidence::instructions::{Instructions, Noted, Seen};
use crate::evidence::kept_access::{DISTANT, KeptAccess, ProcessAddress};
use crate::evidence::survey::{Draw, Survey};
use crate::findings::remote::Area;

/// In larger recordings the loads from memory are estimated. Only their rough number matters.
const EXACT_LOCAL_BYTES: u64 = 64 << 20;
const LOCAL_STRIDE: u64 = 16;

const MEMORY_SOURCES: u64 = Source::all_at(&[Place::Dram, Place::OtherSocket]);

/// Flags in the keys of the first pass.
const MARKED: u64 = 1;
const FROM_MEMORY: u64 = 2;
const DRAWN: u64 = 4;

/// An access on a mispredicted path changed nothing, and must not decide a verdict.
#[inline(always)]
pub(crate) fn is_usable(access: &Access) -> bool {
    (access.address != 0) & !access.kind.is(AccessKind::SPECULATIVE)
}

#[inline(always)]
pub(crate) fn is_from(access: &Access, place: Place) -> bool {
    access.kind.waits() & (access.source == Source::at(place))
}

/// What is counted over all samples.
#[derive(Default)]
struct Counts {
    sums: Sums,
    other_samples: u64,
    memory_loads: HashMap<(Area, Option<Node>), u64>,
    drawn: Vec<KeptAccess>,
}

/// The first pass: counts the samples, and marks the lines that were fetched from afar. With
/// `KEEPS_ALL` it keeps every sample instead, and is the only pass.
struct Counter<'a, const KEEPS_ALL: bool> {
    context: Context<'a>,
    counts: Counts,
    cursor: MappingCursor<'a>,
    /// Local loads are counted where the hash of their address and serial number is below this.
    local_limit: u64,
    local_weight: u64,
    draw: Draw,
    filter: &'a LineFilter<'a>,
    marker: Marker<'a>,
    keeper: Keeper<'a>,
}

impl<'a, const KEEPS_ALL: bool> Counter<'a, KEEPS_ALL> {
    fn new(filter: &'a LineFilter, keeper: Keeper<'a>) -> Self {
        let context @ Context { recording, .. } = keeper.context;
        let is_numa = recording.machine().nodes.len() > 1;
        let stride = if recording.sample_bytes() > EXACT_LOCAL_BYTES { LOCAL_STRIDE } else { 1 };
        Self {
            context,
            counts: Counts::default(),
            cursor: MappingCursor::new(context.timeline),
            local_limit: if is_numa { u64::MAX / stride } else { 0 },
            local_weight: stride,
            draw: Draw::from(recording.approximate_samples()),
            filter,
            marker: Marker::new(filter),
            keeper,
        }
    }

    #[inline(never)]
    fn survey(&mut self, access: &Access) {
        let access =
            Some(access).filter(|it| is_usable(it)).map(|it| KeptAccess::of(self.context, it));
        self.counts.drawn.extend(access.filter(|access| !access.is_quiet()));
    }

    fn count_local(&mut self, access: &Access) {
        if access.kind.waits() && is_usable(access) {
            let space = self.context.timeline.space_of(access);
            let area =
                Area::at(&mut self.cursor, ProcessAddress::new(space, access.address, access.time));
            let node = self.context.recording.machine().node_of_cpu(access.cpu);
            let node = Some(node).filter(|_| is_from(access, Place::Dram));
            *self.counts.memory_loads.entry((area, node)).or_default() += self.local_weight;
        }
    }
}

impl<const KEEPS_ALL: bool> Visitor for Counter<'_, KEEPS_ALL> {
    #[inline(always)]
    fn see(&mut self, sample: Sample) -> u64 {
        let Some(access) = sample.access() else {
            self.counts.other_samples += 1;
            return 0;
        };
        let is_local = access.source.is_among(MEMORY_SOURCES)
            & (spread(access.address ^ sample.serial()) < self.local_limit);
        let is_drawn = self.draw.takes(access.address, sample.serial());
        self.counts.sums.add(&access);
        if KEEPS_ALL {
            self.keeper.keep(sample, LineFilter::bucket_of(self.filter.key(sample)));
        }
        (MARKED * u64::from(!KEEPS_ALL & sample.source().is_among(DISTANT)))
            | (FROM_MEMORY * u64::from(is_local))
            | (DRAWN * u64::from(is_drawn))
    }

    #[inline(always)]
    fn visit(&mut self, sample: Sample, key: u64) {
        if key & MARKED != 0 {
            self.marker.mark(sample);
        }
        if key & FROM_MEMORY != 0 {
            sample.access().inspect(|access| self.count_local(access));
        }
        if key & DRAWN != 0 {
            sample.access().inspect(|access| self.survey(access));
        }
    }
}

/// One thread's way into the kept accesses.
struct Keeper<'a> {
    context: Context<'a>,
    accesses: &'a Buckets<KeptAccess>,
    writer: BucketWriter<KeptAccess>,
    instructions: Noted<'a>,
    /// The cost of the samples that have no latency.
    unmeasured: Cost,
}

impl Keeper<'_> {
    #[inline(always)]
    fn keep(&mut self, sample: Sample, bucket: usize) {
        let Some(access) = sample.access().filter(is_usable) else { return };
        let access = KeptAccess::of(self.context, &access);
        self.accesses.push(&mut self.writer, bucket, access);
        if access.is_unmeasured() {
            self.unmeasured += access.cost();
        }
        // Remote memory is mostly lines with one sample, whose widths nobody asks for.
        self.instructions.note(&access, !access.is_far());
    }
}

pub(crate) fn gather(context: Context<'_>) -> Result<Gathered<'_>> {
    let (recording, block_size) = (context.recording, context.line_size + context.pair_bit());
    let filter = &LineFilter::new(recording, block_size);

    let (accesses, seen) =
        (Buckets::packed(context.access_budget(filter.size())), Seen::new(recording));
    let new_keeper = || Keeper {
        context,
        accesses: &accesses,
        writer: BucketWriter::default(),
        instructions: Noted::new(&seen, context.timeline),
        unmeasured: Cost(0),
    };

    let keeps_all = is_dense(recording)?;
    let (mut counts, mut keepers, faults) = match keeps_all {
        true => count::<true>(recording, filter, new_keeper)?,
        false => count::<false>(recording, filter, new_keeper)?,
    };
    let draw = Draw::from(recording.approximate_samples());
    let survey = Survey::new(context, std::mem::take(&mut counts.drawn), draw);
    let crossings = Crossings::find(context, &survey, filter);
    if !keeps_all {
        let mut marker = Marker::new(filter);
        survey.shared().for_each(|it| marker.mark_key(crossing::key(filter, it.0)));
        drop(marker);
        keepers = filter.keep_marked(
            recording,
            new_keeper,
            #[inline(always)]
            |keeper, sample, bucket| keeper.keep(sample, bucket),
        )?;
    }

    let (mut places, mut unmeasured) = (Vec::new(), Cost(0));
    for keeper in keepers {
        accesses.finish(keeper.writer)?;
        unmeasured += keeper.unmeasured;
        places.extend(keeper.instructions.places);
    }
    crossings.carry(context, filter, &accesses)?;
    let Counts { sums, other_samples, memory_loads, .. } = counts;
    Ok(Gathered {
        span: sums.span,
        time: sums.time() + unmeasured,
        timer: Timer::for_callers(context.recording, context.symbols),
        all_samples: other_samples + sums.count(),
        counted: Counted::Memory(Box::new(sums)),
        instructions: Instructions::decode(context.symbols, places),
        accesses,
        memory_loads,
        survey,
        faults,
    })
}

fn count<'a, const KEEPS_ALL: bool>(
    recording: &Recording,
    filter: &'a LineFilter,
    new_keeper: impl Fn() -> Keeper<'a> + Sync,
) -> Result<(Counts, Vec<Keeper<'a>>, DecodeFaults)> {
    let stage = if KEEPS_ALL { KEEPING } else { "finding transfers" };
    let new_counter = || Counter::<KEEPS_ALL>::new(filter, new_keeper());
    let (counters, faults) = recording.scan_with(stage, new_counter)?;
    let (mut all, mut keepers) = (Counts::default(), Vec::new());
    for Counter { counts, keeper, .. } in counters {
        all.sums.merge(&counts.sums);
        all.other_samples += counts.other_samples;
        merge_sums(&mut all.memory_loads, counts.memory_loads);
        all.drawn.extend(counts.drawn);
        keepers.push(keeper);
    }
    Ok((all, keepers, faults))
}

/// Whether so many accesses would be kept anyway that keeping all saves a pass.
///
/// It goes by the start of a few streams. That can mislead, so it applies only to recordings that
/// are small enough to keep whole.
fn is_dense(recording: &Recording) -> Result<bool> {
    const MOST_BYTES: u64 = 256 << 20;
    const PROBES: usize = 4;
    if recording.sample_bytes() > MOST_BYTES {
        return Ok(false);
    }
    let (mut all, mut marked, count) = (0, 0, recording.stream_count());
    for number in (0..count).step_by(count.div_ceil(PROBES).max(1)) {
        recording.stream(number)?.next_block(|sample| {
            all += 1;
            marked += u32::from(sample.source().is_among(DISTANT));
        })?;
    }
    Ok(marked * 5 > all)
}
