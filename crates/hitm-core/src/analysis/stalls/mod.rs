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

use super::Context;
use super::gather::{Gathered, Sums, TOUCH_BUDGET};
use super::instructions::Instructions;
use super::touch::Touch;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::{BUCKETS, scramble};
use crate::timeline::Location;
use crate::timer::{Tick, Timer};
use crate::workers::share_tasks;
use crate::{AccessKind, DecodeFaults, Result};

pub(super) fn gather<'a>(context: Context<'a>, timer: Timer) -> Result<(Gathered<'a>, Census)> {
    let busy = BusyLines::find(context, &timer)?;
    let (candidates, census, faults) = collect(context, &timer, &busy)?;
    let contended = screen::screen(context, &candidates, &census)?;
    let gathered = Gathered {
        touches: select(context, &candidates, &contended)?,
        sums: Sums::of_timer(census.kept, census.span),
        local_dram: Default::default(),
        instructions: Instructions::decode(context.symbols, std::iter::empty()),
        all_samples: census.samples,
        faults,
    };
    Ok((gathered, census))
}

/// A kept sample's accesses, each with its line.
#[inline]
fn touches<'a>(context: Context<'a>, tick: &Tick<'a>) -> impl Iterator<Item = (Touch, Location)> {
    let accesses = if tick.is_kept { tick.accesses } else { &[] };
    accesses.iter().map(move |access| {
        let touch = Touch::of(context, access);
        (touch, touch.line(context))
    })
}

/// Counts all samples, and keeps the accesses to busy lines.
fn collect(
    context: Context,
    timer: &Timer,
    busy: &BusyLines,
) -> Result<(Buckets<Touch>, Census, DecodeFaults)> {
    let candidates = Buckets::new(TOUCH_BUDGET / 2);
    let (workers, faults) = timer.scan(
        "collecting lines",
        <(BucketWriter<Touch>, Census, Vec<Location>)>::default,
        |(writer, census, lines), tick| {
            census.add(&tick);
            lines.clear();
            for (mut touch, line) in touches(context, &tick).filter(|it| busy.may_hold(it.1)) {
                touch.kind = touch.kind.with(AccessKind::REPEATED, lines.contains(&line));
                lines.push(line);
                let pair = line.offset & !context.pair_bit();
                candidates.push(writer, (scramble(pair) >> 56) as usize % BUCKETS, touch);
            }
        },
    )?;
    let mut census = Census::new(timer.period);
    for (writer, part, _) in workers {
        candidates.finish(writer)?;
        census.merge(part);
    }
    Ok((candidates, census, faults))
}

/// The accesses that the verdicts of the contended lines rest on.
fn select(
    context: Context,
    candidates: &Buckets<Touch>,
    contended: &HashMap<Location, Contended>,
) -> Result<Buckets<Touch>> {
    let selected = Buckets::new(TOUCH_BUDGET / 2);
    let writers = share_tasks(BUCKETS, BucketWriter::default, |writer, bucket| {
        candidates.read(bucket, |block| {
            let weigh = |touch: &Touch| contended.get(&touch.line(context))?.weigh(touch, context);
            block.iter().filter_map(weigh).for_each(|touch| selected.push(writer, bucket, touch));
        })
    })?;
    writers.into_iter().try_for_each(|writer| selected.finish(writer))?;
    Ok(selected)
}
