//! Gathers the lines that timer samples show to be contended.
//!
//! A timer sees no transfers, and waiting alone proves nothing. So [`screen`] decides which lines
//! go on to the judge.

mod busy;
pub(crate) mod census;
mod screen;
mod timing;

use hashbrown::HashSet;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::Location;
use hitm_recording::timer::{Scope, Timer, TimerSample};
use hitm_recording::{Access, AccessKind, DecodeFaults, Result};
use hitm_support::buckets::{BucketWriter, Buckets};
use hitm_support::parallel::share_tasks;
use hitm_support::tables::digest::scramble;

use super::cost::Cost;
use super::gathered::{Counted, Gathered};
use super::instructions::Instructions;
use super::kept_access::KeptAccess;
use super::survey::{Draw, Survey};
use crate::context::Context;
use busy::BusyLines;
use census::Census;

/// Waiting within this many bytes above a thread's stack pointer makes no line busy. Those lines
/// take most accesses, and a thread that does share one waits for it too.
const OWN_FRAMES: u64 = 16 << 10;

pub(crate) fn gather<'a>(context: Context<'a>, mut timer: Timer<'a>) -> Result<Gathered<'a>> {
    timer.prepare_passes()?;
    let (busy, census, faults) = count(context, &timer)?;
    let candidates = collect(context, &timer, &busy)?;
    timer.shrink();
    let mut contended = screen::screen(context, &candidates, &census, &timer.overlap)?;
    contended.extend(census.split_atomics());
    let (accesses, survey) = select(context, &candidates, &contended, Draw::from(census.kept))?;
    Ok(Gathered {
        accesses,
        span: census.span,
        time: Cost(census.kept),
        memory_loads: Default::default(),
        instructions: Instructions::decode(context.symbols, Vec::new()),
        survey,
        timer: Some(timer).filter(Timer::shows_callers),
        all_samples: census.samples,
        counted: Counted::Timer(census),
        faults,
    })
}

/// A sample's accesses, on each line that they reach.
fn accesses(context: Context, sample: &TimerSample) -> impl Iterator<Item = KeptAccess> {
    // They differ only in their instructions, addresses and kinds.
    let first = sample.accesses.first().map(|access| KeptAccess::of(context, access));
    sample.accesses.iter().zip(sample.sizes).flat_map(move |(access, &size)| {
        let Access { ip, address, kind, .. } = *access;
        let access = first.map(|first| KeptAccess { ip, address, kind, ..first });
        [access, access.and_then(|access| access.remainder(context, size))].into_iter().flatten()
    })
}

/// Counts the samples, and the stalls on each line.
fn count(context: Context, timer: &Timer) -> Result<(BusyLines, Census, DecodeFaults)> {
    let busy = BusyLines::new(context.recording);
    let (workers, faults) =
        timer.scan("finding busy lines", Scope::Stall, Census::default, |census, sample| {
            census.add(&sample);
            let split = accesses(context, &sample).find(|it| {
                it.kind.is(AccessKind::ATOMIC) && it.remainder(context, sample.sizes[0]).is_some()
            });
            split.into_iter().for_each(|stall| census.add_split_atomic(stall.line(context)));
            let stalls = accesses(context, &sample);
            let others = stalls.filter(|it| {
                split.is_some() || it.address.wrapping_sub(sample.stack) >= OWN_FRAMES
            });
            others.for_each(|stall| busy.add_stall(stall.line(context)));
        })?;
    let mut census = Census::new(timer.period);
    workers.into_iter().for_each(|part| census.merge(part));
    Ok((busy, census, faults))
}

/// Keeps the accesses to busy lines.
fn collect(context: Context, timer: &Timer, busy: &BusyLines) -> Result<Buckets<KeptAccess>> {
    let candidates = Buckets::new(context.access_budget(0) / 2);
    let (workers, _) = timer.scan(
        "collecting lines",
        Scope::All,
        <(BucketWriter<KeptAccess>, Vec<Location>)>::default,
        |(writer, lines), sample| {
            lines.clear();
            for access in accesses(context, &sample) {
                let line = access.line(context);
                if busy.may_hold(line) {
                    let kind = access.kind.with(AccessKind::REPEATED, lines.contains(&line));
                    let bucket = (scramble(line.offset & !context.pair_bit()) >> 56) as usize;
                    candidates.push(writer, bucket % BUCKETS, KeptAccess { kind, ..access });
                    lines.push(line);
                }
            }
        },
    )?;
    workers.into_iter().try_for_each(|(writer, _)| candidates.finish(writer))?;
    Ok(candidates)
}

/// The accesses to the contended lines.
fn select(
    context: Context,
    candidates: &Buckets<KeptAccess>,
    contended: &HashSet<Location>,
    draw: Draw,
) -> Result<(Buckets<KeptAccess>, Survey)> {
    let selected = Buckets::new(context.access_budget(0) / 2);
    let new_worker = <(BucketWriter<KeptAccess>, Vec<KeptAccess>)>::default;
    let workers = share_tasks(BUCKETS, new_worker, |(writer, drawn), bucket| {
        candidates.read(bucket, |block| {
            for access in block.iter().filter(|access| contended.contains(&access.line(context))) {
                selected.push(writer, bucket, *access);
                if !access.is_quiet() && draw.takes(access.address, access.time.0) {
                    drawn.push(*access);
                }
            }
        })
    })?;
    let (writers, drawn): (Vec<_>, Vec<_>) = workers.into_iter().unzip();
    writers.into_iter().try_for_each(|writer| selected.finish(writer))?;
    Ok((selected, Survey::new(context, drawn.concat(), draw)))
}
