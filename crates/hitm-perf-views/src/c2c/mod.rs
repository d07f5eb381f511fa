//! `perf c2c report`: the lines that saw HITMs or peer loads, and who used them.
//!
//! 1. `gather` sums all samples, and keeps those on lines that saw a transfer.
//! 2. `lines` sums those by line, and then by row for the lines that are shown.
//! 3. `describe` turns the sums into records of what is shown.
//! 4. `chains` reads the rows' call chains, if there are any.
//! 5. `text` writes the records, once they are sorted.

mod chains;
mod counts;
mod describe;
mod gather;
mod lines;
mod mapped;
mod model;
mod options;
#[cfg(test)]
mod tests;
mod text;

use hashbrown::HashSet;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::{Recording, Result};
use hitm_support::buckets::Buckets;
use hitm_support::parallel::share_tasks;
use hitm_support::sorting::{Pile, Sorted, Sorter};
use rayon::prelude::*;

use crate::names::labels::{Labels, SPE_EVENT};
use chains::{Calls, Chains};
use counts::Counts;
use describe::{Describer, Records, words};
use gather::{Gathered, Visit};
use lines::{Shared, Summer};
use model::{LINES, RowCode};
use options::Context;
pub use options::{C2cOptions, Grouping, Metric, Shown};

/// Everything that `c2c report` shows.
pub struct C2c {
    options: C2cOptions,
    metric: Metric,
    events: Vec<String>,

    /// Sums over all memory samples.
    totals: Counts,
    shared: Shared,
    /// The lists [`LINES`] and [`model::PARETO`].
    lines: Sorted,
    calls: Option<Calls>,
    codes: Vec<RowCode>,
    /// What limits the result.
    pub warnings: Vec<String>,
}

impl C2c {
    /// Counts as `perf c2c report` does.
    pub fn new(recording: &Recording, options: C2cOptions) -> Result<Self> {
        Self::within(crate::memory_budget(recording), recording, options)
    }

    fn within(budget: usize, recording: &Recording, options: C2cOptions) -> Result<Self> {
        let line_size = recording.line_size().bytes() << u32::from(options.double_lines);
        let Gathered { visits, totals, all_samples, faults } =
            gather::gather(recording, options.shown, line_size, budget)?;
        let metric = options.metric.unwrap_or_else(|| Self::usual_metric(recording, &totals));
        let labels = &Labels::new(recording.timeline(), &options.naming);
        let context = Context { recording, options: &options, labels, metric, line_size, budget };
        let describer = Describer::default();
        let (shared, lines, calls) =
            rank(context, &describer, visits, totals.sum(metric.counters()))?;
        let (codes, why_no_nodes) = describer.finish(context);

        let mut warnings = recording.warnings(&faults, all_samples);
        warnings.extend(labels.warnings());
        warnings.extend(why_no_nodes.filter(|_| lines.len(LINES) > 0).map(String::from));
        let recorded = recording.events().iter().map(|event| event.name.clone());
        let events = recorded.chain(recording.has_spe().then(|| SPE_EVENT.into())).collect();
        Ok(Self { options, metric, events, totals, shared, lines, calls, codes, warnings })
    }

    fn usual_metric(recording: &Recording, totals: &Counts) -> Metric {
        let is_arm = matches!(recording.machine().arch.as_deref(), Some("aarch64" | "arm64"));
        let has = |metric: Metric| totals.sum(metric.counters()) > 0;
        if is_arm && (has(Metric::Peers) || !has(Metric::Hitms)) {
            Metric::Peers
        } else {
            Metric::Hitms
        }
    }
}

/// Takes the lines that are shown from their samples to their places, a few at a time. `total` is
/// the metric of all samples.
fn rank(
    context: Context,
    describer: &Describer,
    visits: Buckets<Visit>,
    total: u64,
) -> Result<(Shared, Sorted, Option<Calls>)> {
    let (ranking, chains) = (Sorter::new(2, context.budget), Chains::new(context));
    let new_summer = || {
        let chains = chains.as_ref().map(|chains| (chains, chains.sorter.pile()));
        let records = Records { ranking: ranking.pile(), chains };
        Summer { context, describer, total, shared: Shared::default(), records, chosen: Vec::new() }
    };
    let order = visits.largest_first(BUCKETS);
    let summers =
        share_tasks(BUCKETS, new_summer, |summer, task| summer.sum(&visits, order[task]))?;
    drop(visits);
    let (mut shared, mut chosen, mut piles) = (Shared::default(), HashSet::new(), Vec::new());
    for Summer { shared: own, records, chosen: lines, .. } in summers {
        shared.lines += own.lines;
        shared.counts += &own.counts;
        chosen.extend(lines.into_iter().map(words));
        piles.extend(records.chains.map(|(_, pile)| pile).into_iter().chain([records.ranking]));
    }
    piles.into_par_iter().try_for_each(Pile::finish)?;
    let shows_all = context.options.shown == Shown::Everything;
    let chains = chains.filter(|_| shows_all || !chosen.is_empty());
    let calls = chains.map(|it| it.finish(|line| shows_all || chosen.contains(&line), &ranking));
    let calls = calls.transpose()?;
    Ok((shared, ranking.finish()?, calls))
}
