//! Gathers the lines that timer samples show to be contended.
//!
//! A timer sees no transfers. So [`screen`] decides which lines threads fight over, and their
//! accesses go on to the other stages in the hardware's terms: a sample that waited is a transfer of
//! one cycle. [`restate`] takes those terms out of the report again.

mod busy;
mod census;
mod restate;
mod screen;
mod timing;

use busy::BusyLines;
pub(super) use census::Census;
use hashbrown::HashMap;
pub(super) use restate::restate;
use screen::Contended;

use super::context::Context;
use super::gather::Gathered;
use super::instructions::Instructions;
use super::sums::Sums;
use super::touch::Touch;
use crate::buckets::{BucketWriter, Buckets};
use crate::digest::scramble;
use crate::line_filter::BUCKETS;
use crate::timeline::Location;
use crate::timer::{Extent, Timer};
use crate::workers::share_tasks;
use crate::{AccessKind, DecodeFaults, Result};

/// Waiting within this many bytes above a thread's stack pointer makes no line busy. Those lines
/// take most accesses, and a thread that does share one waits for it too.
const OWN_FRAMES: u64 = 16 << 10;

pub(super) fn gather<'a>(context: Context<'a>, timer: Timer) -> Result<(Gathered<'a>, Census)> {
    let (busy, census, faults) = count(context, &timer)?;
    let candidates = collect(context, &timer, &busy)?;
    let overlap = { timer }.overlap;
    let contended = screen::screen(context, &candidates, &census, &overlap)?;
    let gathered = Gathered {
        touches: select(context, &candidates, &contended)?,
        sums: Sums::of_timer(census.kept, census.span),
        local_dram: Default::default(),
        instructions: Instructions::decode(context.symbols, Vec::new()),
        all_samples: census.samples,
        faults,
    };
    Ok((gathered, census))
}

/// Counts the samples, and the stalls on each line.
fn count(context: Context, timer: &Timer) -> Result<(BusyLines, Census, DecodeFaults)> {
    let busy = BusyLines::new(context.recording);
    let (workers, faults) =
        timer.scan("finding busy lines", Extent::Stall, Census::default, |census, tick| {
            census.add(&tick);
            let stall = tick.accesses.first();
            if let Some(stall) =
                stall.filter(|it| it.address.wrapping_sub(tick.stack) >= OWN_FRAMES)
            {
                busy.add_stall(Touch::of(context, stall).line(context));
            }
        })?;
    let mut census = Census::new(timer.period);
    workers.into_iter().for_each(|part| census.merge(part));
    Ok((busy, census, faults))
}

/// Keeps the accesses to busy lines.
fn collect(context: Context, timer: &Timer, busy: &BusyLines) -> Result<Buckets<Touch>> {
    let candidates = Buckets::new(context.touch_budget(0) / 2);
    let (workers, _) = timer.scan(
        "collecting lines",
        Extent::All,
        <(BucketWriter<Touch>, Vec<Location>)>::default,
        |(writer, lines), tick| {
            let Some(first) = tick.accesses.first() else { return };
            let space = context.timeline.space_of(first);
            lines.clear();
            for access in tick.accesses {
                let place = context.timeline.locate(space, access.address, tick.time);
                let line = place.aligned(context.line_size);
                if busy.may_hold(line) {
                    let kind = access.kind.with(AccessKind::REPEATED, lines.contains(&line));
                    let bucket = (scramble(line.offset & !context.pair_bit()) >> 56) as usize;
                    candidates.push(
                        writer,
                        bucket % BUCKETS,
                        Touch { kind, ..Touch::of(context, access) },
                    );
                    lines.push(line);
                }
            }
        },
    )?;
    workers.into_iter().try_for_each(|(writer, _)| candidates.finish(writer))?;
    Ok(candidates)
}

/// The accesses that the verdicts of the contended lines rest on.
fn select(
    context: Context,
    candidates: &Buckets<Touch>,
    contended: &HashMap<Location, Contended>,
) -> Result<Buckets<Touch>> {
    let selected = Buckets::new(context.touch_budget(0) / 2);
    let writers = share_tasks(BUCKETS, BucketWriter::default, |writer, bucket| {
        candidates.read(bucket, |block| {
            let weigh = |touch: &Touch| contended.get(&touch.line(context))?.weigh(touch, context);
            block.iter().filter_map(weigh).for_each(|touch| selected.push(writer, bucket, touch));
        })
    })?;
    writers.into_iter().try_for_each(|writer| selected.finish(writer))?;
    Ok(selected)
}
