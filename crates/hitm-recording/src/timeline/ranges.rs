use std::ops::Range;

use crate::Nanos;

/// Finds the entry that held at an address and a time, however often addresses were reused. An entry
/// is a value that holds for some addresses from some time on, until a later one covers them.
///
/// It is a segment tree over the gaps between all entries' bounds: leaf `gaps + n` is gap `n`, and
/// the parent of node `n` is `n / 2`.
pub(super) struct RangeIndex<T> {
    bounds: Vec<u64>,
    entries: Vec<(Nanos, T)>,
    /// By gap: the last entry to cover it, plus one, or 0. It answers most questions.
    latest: Vec<u32>,
    /// Node by node, the entries that cover all its gaps, in order. Empty if none overlap.
    covers: Vec<Cover>,
    /// By node: where its entries end in `covers`.
    cover_ends: Vec<u32>,
}

/// An entry's position, beside its time so that a search misses the cache less often.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Cover {
    since: u64,
    entry: u32,
}

impl<T: Copy> RangeIndex<T> {
    /// `range` gives an entry's addresses from its position and value. Entries that overlap must be
    /// in time order.
    pub fn new(mut entries: Vec<(Nanos, T)>, range: impl Fn(usize, T) -> Range<u64>) -> Self {
        entries.shrink_to_fit();
        let ranges = || entries.iter().enumerate().map(|(at, &(_, value))| range(at, value));
        let mut bounds = Vec::from_iter(ranges().flat_map(|range| [range.start, range.end]));
        bounds.sort_unstable();
        bounds.dedup();
        bounds.shrink_to_fit();
        let gaps = bounds.len().saturating_sub(1);
        let leaf = |address| gaps + bounds.partition_point(|&bound| bound < address);

        let for_each_cover = |visit: &mut dyn FnMut(usize, u32)| {
            for (position, range) in (0..).zip(ranges()) {
                let (mut low, mut high) = (leaf(range.start), leaf(range.end));
                while low < high {
                    let sides =
                        [(low % 2 == 1).then_some(low), (high % 2 == 1).then_some(high - 1)];
                    sides.into_iter().flatten().for_each(|node| visit(node, position));
                    (low, high) = (low.div_ceil(2), high / 2);
                }
            }
        };

        let (mut latest, mut counts) = (vec![0; 2 * gaps], vec![0; 2 * gaps]);
        for_each_cover(&mut |node, position| {
            latest[node] = position + 1;
            counts[node] += 1;
        });
        for node in 2..latest.len() {
            latest[node] = latest[node].max(latest[node / 2]);
        }
        let (mut covers, mut cover_ends) = (Vec::new(), Vec::new());
        if entries.iter().any(|&(since, _)| since != Nanos(0)) {
            // Each is its node's start until the node is filled.
            let mut all = 0;
            cover_ends = counts;
            cover_ends.iter_mut().for_each(|count| (*count, all) = (all, all + *count));
            covers = vec![Cover::default(); all as usize];
            for_each_cover(&mut |node, entry| {
                let since = entries[entry as usize].0.0;
                covers[cover_ends[node] as usize] = Cover { since, entry };
                cover_ends[node] += 1;
            });
        }
        Self { bounds, entries, latest: latest[gaps..].to_vec(), covers, cover_ends }
    }

    #[inline]
    pub fn get(&self, address: u64, time: Nanos) -> Option<T> {
        let (_, since, value) = self.latest(address)?;
        if since <= time { Some(value) } else { self.get_earlier(self.gap(address)?, time) }
    }

    /// The last entry at an address, with its time and some addresses around for which it is too.
    #[inline]
    pub fn latest(&self, address: u64) -> Option<(Range<u64>, Nanos, T)> {
        let gap = self.gap(address)?;
        let (since, value) = self.entries[self.latest.get(gap)?.checked_sub(1)? as usize];
        Some((self.bounds[gap]..self.bounds[gap + 1], since, value))
    }

    pub fn bound_below(&self, address: u64) -> Option<u64> {
        self.gap(address).map(|gap| self.bounds[gap])
    }

    #[inline]
    fn gap(&self, address: u64) -> Option<usize> {
        self.bounds.partition_point(|&bound| bound <= address).checked_sub(1)
    }

    fn get_earlier(&self, gap: usize, time: Nanos) -> Option<T> {
        let leaf = self.latest.len() + gap;
        let candidates = (0..=leaf.ilog2()).map(|level| leaf >> level).filter_map(|node| {
            let (start, end) =
                (*self.cover_ends.get(node - 1)? as usize, self.cover_ends[node] as usize);
            last_until(&self.covers[start..end], time)
        });
        candidates.max().map(|entry| self.entries[entry as usize].1)
    }
}

/// The last of some entries whose time is not after `time`.
///
/// It starts where an even pace would put that, and widens its steps from there. Halving a long
/// list would miss the cache at every step.
#[inline]
fn last_until(covers: &[Cover], Nanos(time): Nanos) -> Option<u32> {
    let (first, last) = (*covers.first().filter(|it| it.since <= time)?, *covers.last()?);
    if last.since <= time {
        return Some(last.entry);
    }
    let part = (time - first.since) as f64 / (last.since - first.since) as f64;
    let guess = ((part * covers.len() as f64) as usize).min(covers.len() - 1);
    let (mut low, mut high, mut step) = (guess, guess, 1);
    while covers[low].since > time {
        (low, high, step) = (low.saturating_sub(step), low, 2 * step);
    }
    while covers[high].since <= time {
        (low, high, step) = (high, (high + step).min(covers.len() - 1), 2 * step);
    }
    Some(covers[low + covers[low..high].partition_point(|it| it.since <= time) - 1].entry)
}

/// Some addresses, as the sorted bounds of disjoint ranges.
#[derive(Default)]
pub(crate) struct RangeSet(Vec<u64>);

impl RangeSet {
    pub fn new(ranges: Vec<Range<u64>>) -> Self {
        Self(Self::merge(ranges).into_iter().flat_map(|range| [range.start, range.end]).collect())
    }

    /// The same addresses, in as few ranges as can be.
    pub fn merge(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        ranges
    }

    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        let next = self.0.partition_point(|&bound| bound <= range.start);
        next % 2 == 1 || self.0.get(next).is_some_and(|&start| start < range.end)
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        !self.0.is_empty() && self.0.partition_point(|&bound| bound <= address) % 2 == 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn times_are_found_at_any_pace(steps in vec((0..3u64, 0..12u32), 0..80)) {
            let times = steps.iter().scan(5, |time, (step, shift)| { *time += step << shift; Some(*time) });
            let covers = Vec::from_iter(times.zip(0..).map(|(since, entry)| Cover { since, entry }));
            for time in covers.iter().flat_map(|it| it.since - 1..it.since + 2).chain([0, u64::MAX]) {
                let expected = covers.iter().rfind(|it| it.since <= time).map(|it| it.entry);
                prop_assert_eq!(last_until(&covers, Nanos(time)), expected);
            }
        }

        #[test]
        fn it_finds_what_a_linear_search_finds(ranges in vec((0..40u64, 1..15u64), 0..30)) {
            let ranges = Vec::from_iter(ranges.into_iter().map(|(start, len)| start..start + len));
            let entries = Vec::from_iter((0..ranges.len()).map(|at| (Nanos(at as u64 / 2), at)));
            let index = RangeIndex::new(entries.clone(), |at, _| ranges[at].clone());
            for (address, time) in (0..56).flat_map(|address| (0..16).map(move |time| (address, Nanos(time)))) {
                let expected = entries.iter().rfind(|&&(since, at)| ranges[at].contains(&address) && since <= time);
                prop_assert_eq!(index.get(address, time), expected.map(|entry| entry.1));
            }
        }
    }
}
