//! Weighs the evidence of all lines that one field or instruction pays on.
//!
//! Samples that are spread over thousands of objects show little on any one of them. Together they
//! show whether those objects are contended, and how.

use std::ops::AddAssign;

use hashbrown::HashMap;
use hitm_support::tables::shared_sums::{Adder, SharedSums};

use super::cause_key::{Attributed, CauseKey, Subject};
use crate::evidence::cost::Cost;
use crate::report::Verdict;
use crate::verdicts::judged::{Judged, WHOLE, verdict_of};

/// Fewer conflicts than this are chance.
const FEWEST_CONFLICTS: u64 = 3;
/// Any program has a few conflicts while its threads start and end. So their number,
/// times their lines' share of all time, must reach this: 5 with 3%, or 150 with 0.1%.
const NOTABLE: f64 = 0.15;
/// So many conflicts that are each the only one on their line count as one there.
const LONE_CONFLICTS: u64 = 10;
/// However dense the samples, they must stand for so many, which take about 0.1 ms.
const FEWEST_IN_ALL: u64 = 1000;
/// A line's split stands alone if it rests on so many samples, and a pool's counts from so many.
const OWN_SPLIT: u32 = 8;
const POOLED_SPLIT: u64 = 4;
/// From so many on, it is taken as it is.
const AMPLE_SPLIT: u64 = 32;
/// Beside a line's own samples, the pool's split counts for so many.
const POOL_SAY: u64 = 4;
/// The most that one line counts for: a hot one must not speak for all that its code touches.
const MOST_SAY: u64 = 16;

/// What the lines with a conflict show of one field or instruction.
#[derive(Clone, Copy)]
pub(crate) struct Pooled {
    conflicts: u64,
    /// The conflicts, counted as lone ones, and the cost of those on which it is the side that pays.
    paying: (u64, Cost),
    weighed: u64,
    /// The lines' say in the split, and their true shares, each times its say.
    say: u64,
    true_parts: u64,
    /// The true part of the cost of the lines on which it is both sides, and all of that cost.
    alone: [Cost; 2],
    /// The conflicts of its best line, and what that line is about.
    best: (u32, Subject),
}

impl Pooled {
    /// The true share of one of its lines, if it can be told.
    fn true_share_with(&self, line: &Judged) -> Option<u16> {
        let (own, say) = (u64::from(line.true_share), u64::from(line.weighed));
        // Samples seldom meet on one datum by chance, so a few that all do are proof enough.
        if line.weighed >= OWN_SPLIT || say > 1 && line.true_share == WHOLE {
            return Some(with_doubt(own, say));
        }
        (self.weighed >= POOLED_SPLIT).then(|| {
            let share = (say * own + POOL_SAY * (self.true_parts / self.say)) / (say + POOL_SAY);
            with_doubt(share, say + self.weighed)
        })
    }
}

/// Few samples miss much of the true sharing, so a low share of it is raised by its standard error.
fn with_doubt(share: u64, samples: u64) -> u16 {
    let whole = u64::from(WHOLE);
    let error = if samples < AMPLE_SPLIT { (share * (whole - share) / samples).isqrt() } else { 0 };
    (whole / 2).clamp(share, share + error) as u16
}

impl AddAssign for Pooled {
    fn add_assign(&mut self, other: Self) {
        self.conflicts += other.conflicts;
        self.paying = (self.paying.0 + other.paying.0, self.paying.1 + other.paying.1);
        self.weighed += other.weighed;
        self.say += other.say;
        self.true_parts += other.true_parts;
        self.alone = [0, 1].map(|part| self.alone[part] + other.alone[part]);
        self.best = self.best.max(other.best);
    }
}

pub(crate) type PoolSums = SharedSums<u64, Pooled>;

pub(crate) fn add(sums: &mut Adder<u64, Pooled>, attributed: &Attributed) {
    let Attributed { line, sides, subject, .. } = attributed;
    if line.conflicts == 0 && line.weighed == 0 {
        return;
    }
    let weighed = u64::from(line.weighed).min(MOST_SAY);
    // A few samples seldom hold two on one datum, so the thinnest lines look more false than they are.
    let say = weighed * weighed;
    let alone = line.cost.0 * u64::from(line.weighed > 0 && attributed.is_of_one_field());
    let pooled = Pooled {
        alone: [line.true_share, WHOLE].map(|parts| Cost(alone.saturating_mul(parts.into()))),
        conflicts: line.conflicts.into(),
        paying: (
            if line.conflicts == 1 { 1 } else { LONE_CONFLICTS * u64::from(line.conflicts) },
            if line.conflicts > 0 { line.cost } else { Cost(0) },
        ),
        weighed,
        say,
        true_parts: say * u64::from(line.true_share),
        best: (line.conflicts, *subject),
    };
    sums.add(sides[0], pooled);
    if sides[1] != sides[0] {
        sums.add(sides[1], Pooled { paying: (0, Cost(0)), ..pooled });
    }
}

pub(crate) struct Pool(HashMap<u64, Pooled>);

impl Pool {
    /// `time` is that of all sampled accesses, and `period` their fixed one, if any.
    pub fn new(mut sums: PoolSums, time: Cost, period: Option<u64>) -> Self {
        let mut pool =
            HashMap::from_iter(sums.sums().filter(|it| it.1.conflicts >= FEWEST_CONFLICTS));
        let conflicts = pool.values().map(|it| it.paying.0).sum::<u64>() / LONE_CONFLICTS;
        let cost = pool.values().fold(Cost(0), |sum, it| sum + it.paying.1);
        let is_brief = period.is_some_and(|it| conflicts.saturating_mul(it) < FEWEST_IN_ALL);
        if is_brief || conflicts as f64 * cost.share_of(time.max(cost)) < NOTABLE {
            pool.clear();
        }
        Self(pool)
    }

    /// A line's final verdict and, if it belongs in a finding, its cause.
    pub fn settle(&self, attributed: &Attributed) -> (Judged, Option<CauseKey>) {
        let Attributed { line, sides, subject, .. } = attributed;
        let Some(pooled) = self.0.get(&sides[0]).filter(|_| line.may_join()) else {
            let line = line.cleared();
            return (line, line.is_notable().then(|| CauseKey::new(line.verdict(), *subject)));
        };
        let is_ample = line.weighed >= OWN_SPLIT && u64::from(line.conflicts) >= FEWEST_CONFLICTS;
        let subject = if is_ample { *subject } else { pooled.best.1 };
        let line = line.contended(pooled.true_share_with(line));
        let verdict = match line.verdict() {
            verdict if line.weighed == 0 || verdict == Verdict::FalseSharing => verdict,
            // The elements of one array must not get both a fix and word that there is none.
            _ if attributed.is_of_one_field() && pooled.alone[1].0 > 0 => {
                let share = pooled.alone[0].share_of(pooled.alone[1]);
                verdict_of((share * f64::from(WHOLE)) as u16)
            }
            verdict => verdict,
        };
        // One separation mends mixed lines and the falsely shared ones of the same data.
        let is_separable = verdict == Verdict::Mixed && line.weighed > 0;
        let remedy = if is_separable { Verdict::FalseSharing } else { verdict };
        (line, Some(CauseKey::new(remedy, subject)))
    }
}
