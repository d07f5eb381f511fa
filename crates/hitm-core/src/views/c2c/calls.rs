//! The call chains of a line's rows, as trees.

use std::borrow::Cow;
use std::cmp::Reverse;

use hashbrown::HashMap;

use super::lines::RowKey;
use super::model::Calls;
use super::options::CallGraph;

/// A chain's functions, innermost first, and its summed period.
pub(super) type Chain<'a> = (Vec<Cow<'a, str>>, u128);

/// The trees of the rows with these keys, from the chains of all of their line's rows.
pub(super) fn of_rows(
    graph: CallGraph,
    keys: &[RowKey],
    mut rows: HashMap<RowKey, Vec<Chain>>,
) -> Vec<Vec<Calls>> {
    let line = rows.values().map(|chains| period_of(chains)).sum();
    let trees = keys.iter().map(|key| {
        let mut chains = rows.remove(key).unwrap_or_default();
        if graph.from_caller {
            chains.iter_mut().for_each(|chain| chain.0.reverse());
        }
        chains.sort_unstable();
        Tree { graph, line, row: period_of(&chains) }.branches(&chains, 0)
    });
    trees.collect()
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
            frames: first[depth..common].iter().map(|name| name.to_string()).collect(),
            percent,
            is_whole_row: period == self.row,
            branches: self.branches(chains, common),
        })
    }
}
