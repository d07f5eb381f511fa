//! Groups lines by their cause.

use std::ops::AddAssign;

use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::{Location, Memory};
use hitm_recording::{Error, Result};
use hitm_support::buckets::{BucketWriter, Buckets, Paged};
use hitm_support::budget;
use hitm_support::parallel::share_tasks;
use hitm_support::tables::spilled_sums::{OpenSums, SpilledSums};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::attribution::{self, Attribution};
use super::cause_key::{CauseKey, VariableId};
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::report::Verdict;
use crate::verdicts::judged::{Judged, WHOLE, verdict_of};
use crate::verdicts::line_list::LineList;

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

    /// That of all its lines together.
    pub fn verdict(&self) -> Verdict {
        let parts = self.true_share().map(|share| (share * f64::from(WHOLE)).round() as u16);
        parts.map_or(self.costliest.verdict(), verdict_of)
    }

    pub fn true_share(&self) -> Option<f64> {
        (self.split_cost.0 > 0).then(|| self.true_cost.share_of(self.split_cost))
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
    sums: SpilledSums<CauseKey, Cause>,
    /// In the buckets of their accesses.
    members: Buckets<Member>,
    variables: Vec<String>,
}

/// [`Causes`] by page.
pub(crate) struct PagedCauses {
    sums: Buckets<Cause>,
    members: Paged<Member>,
}

impl Causes {
    /// Gives the candidates their final verdicts, and adds them to `lines`.
    pub fn find(
        context: Context,
        Attribution { attributed, pool, variables }: Attribution,
        lines: &mut LineList,
    ) -> Result<Self> {
        let (sums, members) = (SpilledSums::default(), Buckets::new(budget::SHORT_LIST));
        let causes = Self { sums, members, variables };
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
        for (collector, own_lines) in workers {
            causes.sums.finish(collector.sums)?;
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
        Ok(self
            .sums
            .visit(new_state, |state, sums| sums.values().for_each(|&it| visit(state, it)))?)
    }

    /// Deals them among pages.
    pub fn deal(&self, page_of: impl Fn(CauseKey) -> usize + Sync) -> Result<PagedCauses> {
        let sums = Buckets::packed(budget::SHORT_LIST);
        let add = |writer: &mut _, cause: Cause| sums.push(writer, page_of(cause.key), cause);
        self.visit(BucketWriter::default, add)?.into_iter().try_for_each(|it| sums.finish(it))?;
        let dealer = |_| Ok::<_, Error>(|member: &Member| Some(page_of(member.cause)));
        Ok(PagedCauses { sums, members: Paged::deal(&self.members, BUCKETS, dealer)? })
    }

    /// Replaces them with those of one page.
    pub fn open(&mut self, pages: &PagedCauses, page: usize) -> Result<()> {
        let (sums, mut open) = (SpilledSums::default(), OpenSums::default());
        pages
            .sums
            .read(page, |block| block.iter().for_each(|&it| sums.add(&mut open, it.key, it)))?;
        sums.finish(open)?;
        (self.sums, self.members) = (sums, pages.members.open(page)?);
        Ok(())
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

/// One thread's way into the sums and the lists of members.
#[derive(Default)]
struct Collector {
    sums: OpenSums<CauseKey, Cause>,
    members: BucketWriter<Member>,
}

impl Collector {
    fn add(&mut self, cause: Cause, into: &Causes) {
        let Location { memory, offset } = cause.costliest.location();
        let member = Member { offset, memory, cause: cause.key };
        into.members.push(&mut self.members, cause.costliest.bucket(), member);
        into.sums.add(&mut self.sums, cause.key, cause);
    }
}
