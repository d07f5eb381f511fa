//! Picks the findings to list from any number of candidates.

use std::cmp::Reverse;

use hitm_support::tables::top::Top;

use crate::evidence::kept_access::ProcessAddress;

/// What a candidate is ranked by. No two share a line, so this breaks every tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Score {
    pub cost: u64,
    pub count: u64,
    pub costliest_line: Reverse<Option<ProcessAddress>>,
    pub is_contended: bool,
}

/// Which findings a report lists.
#[derive(Clone, Copy)]
pub(crate) enum Listing {
    /// The costliest, except that other findings never take more than half the places from contention.
    Balanced,
    /// The costliest of those below a score, if there is one.
    Page(Option<Score>),
}

/// Keeps only the candidates that may yet be listed.
pub(crate) struct TopFindings<T> {
    places: usize,
    listing: Listing,
    /// Without contention and with.
    leaders: [Top<Score, T>; 2],
    /// How many have entered.
    pub count: u64,
}

impl<T> TopFindings<T> {
    pub fn new(places: usize, listing: Listing) -> Self {
        Self { places, listing, leaders: [places; 2].map(Top::new), count: 0 }
    }

    pub fn enter(&mut self, score: Score, candidate: impl FnOnce() -> T) {
        self.count += 1;
        match self.listing {
            Listing::Page(Some(last)) if score >= last => {}
            _ => self.leaders[usize::from(score.is_contended)].offer(score, candidate),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.leaders.iter_mut().zip(other.leaders).for_each(|(top, other)| top.absorb(other));
        self.count += other.count;
    }

    /// Costliest first.
    pub fn into_winners(self) -> Vec<(Score, T)> {
        let [mut winners, contended] = self.leaders.map(Top::into_sorted);
        if matches!(self.listing, Listing::Balanced) {
            winners.truncate(self.places - contended.len().min(self.places.div_ceil(2)));
        }
        winners.extend(contended);
        winners.sort_unstable_by_key(|(score, _)| Reverse(*score));
        winners.truncate(self.places);
        winners
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Costs below 500 are contention.
    fn winners(listing: Listing) -> Vec<(Score, u64)> {
        let mut top = TopFindings::new(5, listing);
        for cycles in (0..1000).map(|turn| turn * 37 % 1000) {
            let score = Score {
                cost: cycles,
                count: 0,
                costliest_line: Reverse(None),
                is_contended: cycles < 500,
            };
            top.enter(score, || cycles);
        }
        assert_eq!(top.count, 1000);
        top.into_winners()
    }

    #[test]
    fn contention_keeps_half_the_places_however_many_cost_more() {
        let costs = Vec::from_iter(winners(Listing::Balanced).into_iter().map(|it| it.1));
        assert_eq!(costs, [999, 998, 499, 498, 497]);
    }

    #[test]
    fn pages_list_every_candidate_once_by_cost() {
        let (mut costs, mut last) = (Vec::new(), None);
        for _ in 0..200 {
            let page = winners(Listing::Page(last));
            last = page.last().map(|it| it.0);
            costs.extend(page.into_iter().map(|it| it.1));
        }
        assert_eq!(costs, Vec::from_iter((0..1000).rev()));
    }
}
