//! Picks the findings to list from any number of candidates.

use std::cmp::Reverse;

use super::touch::Spot;

/// What a candidate is ranked by. No two share a line, so this breaks every tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    pub cycles: u64,
    pub count: u64,
    pub costliest_line: Reverse<Option<Spot>>,
    pub is_contended: bool,
}

/// Keeps only the candidates that may yet be listed.
pub(super) struct Contest<T> {
    places: usize,
    leaders: Vec<(Score, T)>,
    /// The least cost that can still be listed, without contention and with.
    bars: [u64; 2],
    /// How many have entered.
    pub count: u64,
}

impl<T> Contest<T> {
    pub fn new(places: usize) -> Self {
        Self { places, leaders: Vec::new(), bars: [0; 2], count: 0 }
    }

    pub fn enter(&mut self, score: Score, candidate: impl FnOnce() -> T) {
        self.count += 1;
        if score.cycles >= self.bars[usize::from(score.is_contended)] {
            self.leaders.push((score, candidate()));
            if self.leaders.len() > self.places.saturating_mul(8) {
                self.keep([self.places; 2]);
            }
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.leaders.extend(other.leaders);
        self.count += other.count;
    }

    /// The costliest, except that other findings never take more than half the places from contention.
    pub fn into_winners(mut self) -> Vec<T> {
        let contended = self.leaders.iter().filter(|(score, _)| score.is_contended).count();
        self.keep([self.places - contended.min(self.places.div_ceil(2)), self.places]);
        self.leaders.into_iter().take(self.places).map(|(_, winner)| winner).collect()
    }

    /// Sorts the leaders, and keeps so many without contention and with.
    fn keep(&mut self, most: [usize; 2]) {
        self.leaders.sort_unstable_by_key(|(score, _)| Reverse(*score));
        let mut seen = [0; 2];
        self.leaders.retain(|(score, _)| {
            let kind = usize::from(score.is_contended);
            seen[kind] += 1;
            if seen[kind] == most[kind] {
                self.bars[kind] = score.cycles;
            }
            seen[kind] <= most[kind]
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contention_keeps_half_the_places_however_many_cost_more() {
        let mut contest = Contest::new(5);
        for cycles in (0..1000).map(|turn| turn * 37 % 1000) {
            let score = Score {
                cycles,
                count: 0,
                costliest_line: Reverse(None),
                is_contended: cycles < 500,
            };
            contest.enter(score, || cycles);
        }
        assert_eq!(contest.count, 1000);
        assert_eq!(contest.into_winners(), [999, 998, 499, 498, 497]);
    }
}
