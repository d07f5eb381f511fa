//! The call chains of the rows that are shown, as trees.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::gather::{Visit, on_a_line};
use super::lines::{LineSums, RowKey, Site};
use super::{CallGraph, Calls, Context};
use crate::perf::sample::field;
use crate::symbols::Code;
use crate::timeline::Location;
use crate::views::labels::Labels;
use crate::workers::merge_sums;
use crate::{Result, Sample};

/// The kernel's usual limit on a chain, which perf applies too.
const MOST_FRAMES: usize = 127;

pub(super) type RowCalls = HashMap<(Location, RowKey), Vec<Calls>>;

/// The summed period of each chain of each row.
type Periods = HashMap<((Location, RowKey), Vec<Site>), u128>;
/// A chain's functions, and its summed period.
type Chain<'a> = (Vec<&'a str>, u128);

pub(super) fn of_rows(context: Context, labels: &Labels, lines: &[LineSums]) -> Result<RowCalls> {
    let events = context.recording.events();
    let has_chains = events.iter().any(|event| event.attr.samples(field::CALLCHAIN));
    let Some(graph) = context.options.call_graph.filter(|_| has_chains && !lines.is_empty()) else {
        return Ok(RowCalls::default());
    };
    let periods = read_chains(context, lines)?;
    let sites = HashSet::<_>::from_iter(periods.keys().flat_map(|(_, chain)| chain).copied());
    let frames = name_frames(labels, sites);

    let mut line_periods = HashMap::<Location, u128>::default();
    let mut rows = HashMap::<_, Vec<Chain>>::default();
    for ((row, sites), &period) in &periods {
        let mut chain = Vec::from_iter(sites.iter().flat_map(|it| &frames[it]).map(String::as_str));
        if graph.from_caller {
            chain.reverse();
        }
        *line_periods.entry(row.0).or_default() += period;
        rows.entry(*row).or_default().push((chain, period));
    }
    let trees = rows.into_iter().map(|(row, mut chains)| {
        chains.sort_unstable();
        let tree = Tree { graph, line: line_periods[&row.0], row: period_of(&chains) };
        (row, tree.branches(&chains, 0))
    });
    Ok(trees.collect())
}

fn read_chains(context: Context, lines: &[LineSums]) -> Result<Periods> {
    let timeline = context.recording.timeline();
    let shown = HashSet::<_>::from_iter(lines.iter().map(|line| line.location));
    let (parts, _) =
        context.recording.scan("reading callers", Periods::default, |sums, sample| {
            let (Sample::Record(record), Some(access)) = (sample, on_a_line(sample)) else {
                return;
            };
            let visit = Visit::of(timeline, &access, sample.perf_data_src());
            let line = visit.line(context.line_size);
            if shown.contains(&line) {
                let chain = record.call_chain().take(MOST_FRAMES);
                let sites =
                    chain.map(|ip| (ip, timeline.module_address(visit.space, ip, visit.time)));
                let key = ((line, RowKey::of(context, &visit)), sites.collect());
                *sums.entry(key).or_default() += u128::from(record.period());
            }
        })?;
    let mut periods = Periods::default();
    parts.into_iter().for_each(|part| merge_sums(&mut periods, part));
    Ok(periods)
}

/// The functions at each site, innermost first.
fn name_frames(labels: &Labels, sites: HashSet<Site>) -> HashMap<Site, Vec<String>> {
    let places = Vec::from_iter(sites.iter().filter_map(|site| site.1));
    let code: HashMap<_, _> = places.iter().zip(labels.symbols.code(&places)).collect();
    let name = |(ip, at): Site| match at.map(|at| &code[&at]) {
        Some(Code { symbol: Some(symbol), frames }) => {
            let inlined = frames.split_last().map_or(&[][..], |(_, inner)| inner).iter();
            let inlined = inlined.filter_map(|frame| frame.function.as_ref());
            inlined.map(|name| format!("{name} (inlined)")).chain([symbol.clone()]).collect()
        }
        _ if ip == 0 => vec!["0".into()],
        _ => vec![format!("{ip:#x}")],
    };
    sites.into_iter().map(|site| (site, name(site))).collect()
}

fn period_of(chains: &[Chain]) -> u128 {
    chains.iter().map(|chain| chain.1).sum()
}

/// The periods that one row's tree is measured against.
struct Tree {
    graph: CallGraph,
    line: u128,
    row: u128,
}

impl Tree {
    /// How sorted chains that agree in their first `depth` frames go on.
    fn branches(&self, chains: &[Chain], depth: usize) -> Vec<Calls> {
        let going_on = &chains[chains.partition_point(|chain| chain.0.len() <= depth)..];
        let mut groups = Vec::from_iter(going_on.chunk_by(|a, b| a.0[depth] == b.0[depth]));
        groups.sort_by_cached_key(|group| Reverse(period_of(group)));
        groups.into_iter().filter_map(|group| self.branch(group, depth)).collect()
    }

    fn branch(&self, chains: &[Chain], depth: usize) -> Option<Calls> {
        let (first, last, period) = (&chains.first()?.0, &chains.last()?.0, period_of(chains));
        let common = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let percent = 100.0 * period as f64 / self.line.max(1) as f64;
        (percent >= self.graph.threshold).then(|| Calls {
            frames: first[depth..common].iter().map(|&name| name.into()).collect(),
            percent,
            is_whole_row: period == self.row,
            branches: self.branches(chains, common),
        })
    }
}
