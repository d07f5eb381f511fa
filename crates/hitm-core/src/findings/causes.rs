//! Groups lines by their cause.

use std::ops::AddAssign;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use hitm_recording::Result;
use hitm_recording::timeline::{Location, Memory};
use hitm_support::buckets::{BucketWriter, Buckets, Part};
use hitm_support::budget;
use hitm_support::parallel::share_tasks;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::attribution::{self, Attribution};
use super::cause_key::{CauseKey, VariableId};
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::verdicts::judged::{Judged, WHOLE};
use crate::verdicts::line_list::LineList;

/// A worker sums this many causes at a time. Its sums then wait in parts, to be summed again.
const MOST_OPEN: usize = 7 << 8;
const PARTS: usize = 128;
/// How many causes the workers together sum at a time.
const MOST_SUMMED: usize = 56_000;

/// Some lines with one cause.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Cause {
    pub key: CauseKey,
    pub costliest: Judged,
    /// The global that all of them are in.
    variable: VariableId,
    pub line_count: u64,
    pub cost: Cost,
    pub estimated: Cost,
    /// The cost of the lines whose split is known, and its true part, both times [`WHOLE`].
    split_cost: Cost,
    true_cost: Cost,
    pub conflicts: u64,
    pub transfers: u64,
}

impl Cause {
    /// The sums of one line, whatever its cause.
    pub fn alone(line: Judged) -> Self {
        Self::of(line, CauseKey(0), VariableId::NONE)
    }

    fn of(line: Judged, key: CauseKey, variable: VariableId) -> Self {
        // A line that nothing measured still has a say.
        let weight = line.cost.0.max(1) * u64::from(line.weighed > 0);
        Self {
            key,
            costliest: line,
            variable,
            line_count: 1,
            cost: line.cost,
            estimated: line.estimated,
            split_cost: Cost(weight.saturating_mul(WHOLE.into())),
            true_cost: Cost(weight.saturating_mul(line.true_share.into())),
            conflicts: line.conflicts.into(),
            transfers: line.transfers,
        }
    }

    pub fn true_share(&self) -> Option<f64> {
        (self.split_cost.0 > 0).then(|| self.true_cost.share_of(self.split_cost))
    }

    fn add_to(self, causes: &mut HashMap<CauseKey, Self>) {
        match causes.entry(self.key) {
            Entry::Occupied(sum) => *sum.into_mut() += self,
            Entry::Vacant(place) => _ = place.insert(self),
        }
    }
}

impl AddAssign for Cause {
    fn add_assign(&mut self, other: Self) {
        if self.variable != other.variable {
            self.variable = VariableId::NONE;
        }
        self.costliest = self.costliest.max(other.costliest);
        self.line_count += other.line_count;
        self.cost += other.cost;
        self.estimated += other.estimated;
        self.split_cost += other.split_cost;
        self.true_cost += other.true_cost;
        self.conflicts += other.conflicts;
        self.transfers += other.transfers;
    }
}

/// A line, and its cause.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
struct Member {
    offset: u64,
    memory: Memory,
    cause: CauseKey,
}

/// The causes of all candidate lines.
pub(crate) struct Causes {
    /// Partial sums, in [`PARTS`] that have no cause in common.
    parts: Buckets<Cause>,
    /// In the buckets of their accesses.
    members: Buckets<Member>,
    variables: Vec<String>,
}

impl Causes {
    /// Gives the candidates their final verdicts, and adds them to `lines`.
    pub fn find(
        context: Context,
        Attribution { attributed, pool, variables }: Attribution,
        lines: &mut LineList,
    ) -> Result<Self> {
        let (parts, members) = (Buckets::new(budget::LIST), Buckets::new(budget::SHORT_LIST));
        let causes = Self { parts, members, variables };
        let new_worker = || (Collector::default(), LineList::new(context.options.lines));
        let workers = share_tasks(attribution::PARTS, new_worker, |(collector, lines), part| {
            attributed.read(part, |block| {
                for candidate in block {
                    let (line, cause) = pool.settle(candidate);
                    if line.verdict().is_contended() || line.has_moved() {
                        lines.add(line);
                        if let Some(key) = cause {
                            collector.add(Cause::of(line, key, candidate.variable), &causes);
                        }
                    }
                }
            })
        })?;
        for (mut collector, own_lines) in workers {
            collector.close(&causes);
            causes.parts.finish(collector.parts)?;
            causes.members.finish(collector.members)?;
            lines.absorb(own_lines);
        }
        Ok(causes)
    }

    /// Visits each cause once, on all threads, and returns each thread's state.
    pub fn visit<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Cause) + Sync,
    ) -> Result<Vec<S>> {
        let (most, new_worker) =
            (budget::per_thread(MOST_SUMMED), || (new_state(), HashMap::new()));
        let workers = share_tasks(PARTS, new_worker, |(state, sums), bucket| {
            let sum = |part: Part<Cause>| {
                sums.clear();
                let fits = part.read_if_it_fits(|block| {
                    block.iter().for_each(|cause| cause.add_to(sums));
                    sums.len() <= most
                })?;
                sums.values().filter(|_| fits).for_each(|&cause| visit(state, cause));
                Ok(fits)
            };
            self.parts.split_until_it_fits(bucket, |cause| cause.key.0 / PARTS as u64, sum)
        })?;
        Ok(workers.into_iter().map(|(state, _)| state).collect())
    }

    /// Visits a bucket's lines, with their causes.
    pub fn lines(&self, bucket: usize, mut visit: impl FnMut(Location, CauseKey)) -> Result<()> {
        Ok(self.members.read(bucket, |members| {
            for &Member { offset, memory, cause } in members {
                visit(Location { memory, offset }, cause);
            }
        })?)
    }

    /// The global that all of a cause's lines are in.
    pub fn variable(&self, cause: &Cause) -> Option<String> {
        self.variables.get(cause.variable.0 as usize).cloned()
    }
}

/// One thread's way into the partial sums and the lists of members.
#[derive(Default)]
struct Collector {
    parts: BucketWriter<Cause>,
    members: BucketWriter<Member>,
    open: HashMap<CauseKey, Cause>,
}

impl Collector {
    fn add(&mut self, cause: Cause, into: &Causes) {
        let Location { memory, offset } = cause.costliest.location();
        let member = Member { offset, memory, cause: cause.key };
        into.members.push(&mut self.members, cause.costliest.bucket(), member);
        cause.add_to(&mut self.open);
        if self.open.len() == MOST_OPEN {
            self.close(into);
        }
    }

    fn close(&mut self, into: &Causes) {
        for (key, cause) in self.open.drain() {
            into.parts.push(&mut self.parts, key.0 as usize % PARTS, cause);
        }
    }
}
