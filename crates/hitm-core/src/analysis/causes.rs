//! Groups lines by their cause.

use std::ops::AddAssign;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::cause_key::{CauseKey, Keyer, NameNumbers, VariableId};
use super::context::Context;
use super::data_names::Namer;
use super::judged::{Judged, Suspect};
use crate::Result;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::BUCKETS;
use crate::timeline::{Location, Memory};
use crate::workers::share_tasks;

const MEMBER_BUDGET: usize = 4 << 20;
/// A worker sums this many causes at a time. Its sums then wait in parts, to be summed again.
const MOST_OPEN: usize = 7 << 8;
/// One thread names this many lines before all start on those whose names follow from theirs.
const FIRST_LINES: usize = 1 << 14;
const PARTS: usize = 128;
const PART_BUDGET: usize = 8 << 20;
/// How many causes the workers together sum at a time.
const MOST_SUMMED: usize = 56_000;

/// Some lines with one cause.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Cause {
    pub key: CauseKey,
    pub costliest: Judged,
    /// The global that all of them are in.
    variable: VariableId,
    pub line_count: u64,
    pub false_weight: u64,
    pub true_weight: u64,
    pub cycles: u64,
    pub transfers: u64,
}

impl Cause {
    fn of(line: Judged, (key, variable): (CauseKey, VariableId)) -> Self {
        let Judged { false_weight, true_weight, cycles, transfers, .. } = line;
        Self {
            key,
            costliest: line,
            variable,
            line_count: 1,
            false_weight,
            true_weight,
            cycles,
            transfers,
        }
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
        self.false_weight += other.false_weight;
        self.true_weight += other.true_weight;
        self.cycles += other.cycles;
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

/// The causes of all suspect lines.
pub(super) struct Causes {
    /// Partial sums, in [`PARTS`] that have no cause in common.
    parts: Buckets<Cause>,
    /// In the buckets of their touches.
    members: Buckets<Member>,
    variables: Vec<String>,
}

impl Causes {
    pub fn find<'a>(
        context: Context<'a>,
        namer: &mut Namer<'a>,
        suspects: &Buckets<Suspect>,
    ) -> Result<Self> {
        let mut names = NameNumbers::new(namer);
        let (parts, members) = collect(context, &mut names, suspects)?;
        Ok(Self { parts, members, variables: names.into_variables() })
    }

    /// Visits each cause once, on all threads, and returns each thread's state.
    pub fn visit<S: Send>(
        &self,
        new_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, Cause) + Sync,
    ) -> Result<Vec<S>> {
        let most = MOST_SUMMED / rayon::current_num_threads();
        let workers = share_tasks(
            PARTS,
            || (new_state(), HashMap::new()),
            |(state, sums), part| {
                sum_part(&self.parts, part, most, sums, |cause| visit(state, cause))
            },
        )?;
        Ok(workers.into_iter().map(|(state, _)| state).collect())
    }

    /// Visits a bucket's lines, with their causes.
    pub fn lines(&self, bucket: usize, mut visit: impl FnMut(Location, CauseKey)) -> Result<()> {
        self.members.read(bucket, |members| {
            for &Member { offset, memory, cause } in members {
                visit(Location { memory, offset }, cause);
            }
        })
    }

    /// The global that all of a cause's lines are in.
    pub fn variable(&self, cause: &Cause) -> Option<String> {
        cause.variable.name(&self.variables)
    }
}

/// Visits each of a part's causes once. If there are more than `most`, it reads the part again for
/// each half of them, and so on. `sums` is only room to work in.
fn sum_part(
    parts: &Buckets<Cause>,
    part: usize,
    most: usize,
    sums: &mut HashMap<CauseKey, Cause>,
    mut visit: impl FnMut(Cause),
) -> Result<()> {
    let mut shares = vec![0..=u64::MAX];
    while let Some(keys) = shares.pop() {
        sums.clear();
        let fits = parts.read_while(part, |block| {
            block.iter().filter(|it| keys.contains(&it.key.0)).for_each(|it| it.add_to(sums));
            sums.len() <= most.max(1)
        })?;
        if fits {
            sums.values().copied().for_each(&mut visit);
        } else {
            let (first, last) = keys.into_inner();
            shares.extend([first..=first.midpoint(last), first.midpoint(last) + 1..=last]);
        }
    }
    Ok(())
}

/// One thread's way into the partial sums and the lists of members.
struct Collector<'c> {
    parts: (&'c Buckets<Cause>, BucketWriter<Cause>),
    members: (&'c Buckets<Member>, BucketWriter<Member>),
    open: HashMap<CauseKey, Cause>,
}

impl<'c> Collector<'c> {
    fn new(parts: &'c Buckets<Cause>, members: &'c Buckets<Member>) -> Self {
        Self {
            parts: (parts, BucketWriter::default()),
            members: (members, BucketWriter::default()),
            open: HashMap::new(),
        }
    }

    fn add(&mut self, line: Judged, key: (CauseKey, VariableId)) {
        let Location { memory, offset } = line.location();
        let member = Member { offset, memory, cause: key.0 };
        self.members.0.push(&mut self.members.1, line.bucket(), member);
        Cause::of(line, key).add_to(&mut self.open);
        if self.open.len() == MOST_OPEN {
            self.close();
        }
    }

    fn close(&mut self) {
        for (key, cause) in self.open.drain() {
            self.parts.0.push(&mut self.parts.1, key.0 as usize % PARTS, cause);
        }
    }

    fn finish(mut self) -> Result<()> {
        self.close();
        self.parts.0.finish(self.parts.1)?;
        self.members.0.finish(self.members.1)
    }
}

fn collect(
    context: Context,
    names: &mut NameNumbers,
    suspects: &Buckets<Suspect>,
) -> Result<(Buckets<Cause>, Buckets<Member>)> {
    let (parts, members) = (Buckets::new(PART_BUDGET), Buckets::new(MEMBER_BUDGET));
    let (mut keyer, mut collector) = (Keyer::new(context), Collector::new(&parts, &members));
    let mut name = |names: &mut NameNumbers, suspects: &Buckets<Suspect>, bucket| {
        suspects.read(bucket, |block| {
            block.iter().for_each(|it| collector.add(it.line, keyer.key(it, names)))
        })
    };
    let (mut done, mut lines) = (0, 0);
    while done < BUCKETS && lines < FIRST_LINES {
        name(names, suspects, done)?;
        (done, lines) = (done + 1, lines + suspects.len(done));
    }

    let (unknown, known) = (Buckets::new(MEMBER_BUDGET), &names.known);
    let new_worker =
        || (Keyer::new(context), Collector::new(&parts, &members), BucketWriter::default());
    let workers = share_tasks(BUCKETS - done, new_worker, |(keyer, collector, writer), task| {
        suspects.read(done + task, |block| {
            for suspect in block {
                match keyer.key_if_known(suspect, known) {
                    Some(key) => collector.add(suspect.line, key),
                    None => unknown.push(writer, 0, *suspect),
                }
            }
        })
    })?;
    for (_, collector, writer) in workers {
        collector.finish()?;
        unknown.finish(writer)?;
    }
    name(names, &unknown, 0)?;
    collector.finish()?;
    Ok((parts, members))
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;
    use crate::digest::scramble;

    #[test]
    fn each_cause_is_summed_whole_however_few_fit_at_a_time() {
        let (parts, mut writer) = (Buckets::new(20_000), BucketWriter::default());
        for turn in 0..3000 {
            let key = CauseKey(scramble(turn % 1000));
            parts.push(&mut writer, 0, Cause { key, cycles: turn % 1000, ..Cause::new_zeroed() });
        }
        parts.finish(writer).unwrap();
        for most in [30, 1000] {
            let mut cycles = Vec::new();
            sum_part(&parts, 0, most, &mut HashMap::new(), |it| cycles.push(it.cycles)).unwrap();
            cycles.sort_unstable();
            assert_eq!(cycles, Vec::from_iter((0..3000).step_by(3)));
        }
    }
}
