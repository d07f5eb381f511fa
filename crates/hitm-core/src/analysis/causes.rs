//! Groups lines into findings, and ranks those.

use std::cmp::Reverse;
use std::ops::AddAssign;

use hashbrown::hash_map::Entry;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Context;
use super::cause_key::{CauseKey, Keyer, NameNumbers, VariableId};
use super::contest::{Contest, Score};
use super::data_names::Namer;
use super::judge::{Judged, Suspect};
use super::remote::{self, Area, CodeUses, RemoteUse};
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

/// Some lines with one cause.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Cause {
    key: CauseKey,
    costliest: Judged,
    /// The global that all of them are in.
    variable: VariableId,
    pub line_count: u64,
    pub false_weight: u64,
    pub true_weight: u64,
    cycles: u64,
    transfers: u64,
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

    fn score(&self) -> Score {
        Score {
            cycles: self.cycles,
            count: self.transfers,
            costliest_line: Reverse(Some(self.costliest.spot)),
            is_contended: self.costliest.verdict().is_contended(),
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

impl RemoteUse {
    fn score(&self) -> Score {
        let costliest_line = Reverse(self.costliest.map(|(_, spot)| spot));
        Score { cycles: self.cycles, count: self.count(), costliest_line, is_contended: false }
    }
}

/// A cause that is listed.
pub(super) struct ListedCause {
    pub sums: Cause,
    pub costliest: Suspect,
    pub variable: Option<String>,
}

/// The suspects of some lines. Each bucket is read at most once.
fn find_suspects(
    mut lines: Vec<&Judged>,
    suspects: &Buckets<Suspect>,
) -> Result<HashMap<Location, Suspect>> {
    lines.sort_unstable_by_key(|line| line.bucket());
    let find = |lines: &[&Judged]| {
        let (wanted, mut found) =
            (HashSet::<_>::from_iter(lines.iter().map(|it| it.location())), Vec::new());
        suspects.read_while(lines[0].bucket(), |block| {
            let listed = block.iter().filter(|suspect| wanted.contains(&suspect.line.location()));
            found.extend(listed.map(|suspect| (suspect.line.location(), *suspect)));
            found.len() < wanted.len()
        })?;
        Ok(found)
    };
    let found = lines.par_chunk_by(|a, b| a.bucket() == b.bucket()).map(find);
    Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// A finding before it is described.
pub(super) enum Subject<C = ListedCause> {
    Lines(Box<C>),
    Remote(Area, Box<RemoteUse>),
}

/// A line, and the fingerprint of its cause.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
struct Member {
    offset: u64,
    memory: Memory,
    cause: u64,
}

pub(super) struct Ranking {
    /// The findings to list, costliest first.
    pub findings: Vec<Subject>,
    /// How many there are in all.
    pub count: u64,
    members: Buckets<Member>,
    /// The position in `findings` of each listed cause, by its fingerprint.
    positions: HashMap<u64, usize>,
}

impl Ranking {
    /// Visits a bucket's lines that are in a listed finding, with that finding's position.
    pub fn listed_lines(
        &self,
        bucket: usize,
        mut visit: impl FnMut(Location, usize),
    ) -> Result<()> {
        self.members.read(bucket, |members| {
            for &Member { offset, memory, cause } in members {
                if let Some(&position) = self.positions.get(&cause) {
                    visit(Location { memory, offset }, position);
                }
            }
        })
    }
}

pub(super) fn rank<'a>(
    context: Context<'a>,
    namer: &mut Namer<'a>,
    suspects: Buckets<Suspect>,
    (remote, remote_code): (HashMap<Area, RemoteUse>, CodeUses),
) -> Result<Ranking> {
    let mut names = NameNumbers::new(namer);
    let (parts, members) = find_causes(context, &mut names, &suspects)?;
    let mut contest = enter_causes(context, parts)?;
    for (area, remote) in remote {
        contest.enter(remote.score(), || Subject::Remote(area, Box::new(remote)));
    }

    let (count, variables) = (contest.count, names.into_variables());
    let winners = contest.into_winners();
    let lines = winners.iter().filter_map(|subject| match subject {
        Subject::Lines(cause) => Some(&cause.costliest),
        Subject::Remote(..) => None,
    });
    let costliest = find_suspects(lines.collect(), &suspects)?;
    let mut findings = Vec::from_iter(winners.into_iter().map(|subject| match subject {
        Subject::Lines(sums) => Subject::Lines(Box::new(ListedCause {
            costliest: costliest[&sums.costliest.location()],
            variable: sums.variable.name(&variables),
            sums: *sums,
        })),
        Subject::Remote(area, remote) => Subject::Remote(area, remote),
    }));
    let (mut positions, mut areas) = (HashMap::new(), HashMap::new());
    for (position, subject) in findings.iter_mut().enumerate() {
        match subject {
            Subject::Lines(cause) => _ = positions.insert(cause.sums.key.fingerprint(), position),
            Subject::Remote(area, remote) => _ = areas.insert(*area, &mut **remote),
        }
    }
    remote::name_code(areas, remote_code, context.options.accesses_per_finding);
    Ok(Ranking { positions, findings, count, members })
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
        let member = Member { offset, memory, cause: key.0.fingerprint() };
        self.members.0.push(&mut self.members.1, line.bucket(), member);
        Cause::of(line, key).add_to(&mut self.open);
        if self.open.len() == MOST_OPEN {
            self.close();
        }
    }

    fn close(&mut self) {
        for (key, cause) in self.open.drain() {
            self.parts.0.push(&mut self.parts.1, key.fingerprint() as usize % PARTS, cause);
        }
    }

    fn finish(mut self) -> Result<()> {
        self.close();
        self.parts.0.finish(self.parts.1)?;
        self.members.0.finish(self.members.1)
    }
}

/// Returns partial sums in [`PARTS`] that have no cause in common, and each bucket's lines.
fn find_causes(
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

fn enter_causes(context: Context, parts: Buckets<Cause>) -> Result<Contest<Subject<Cause>>> {
    let new_contest = || Contest::new(context.options.findings);
    let workers = share_tasks(
        PARTS,
        || (new_contest(), HashMap::new()),
        |(contest, causes), part| {
            parts.read(part, |block| block.iter().for_each(|cause| cause.add_to(causes)))?;
            for (_, cause) in causes.drain() {
                contest.enter(cause.score(), || Subject::Lines(Box::new(cause)));
            }
            Ok(())
        },
    )?;
    let mut all = new_contest();
    workers.into_iter().for_each(|(contest, _)| all.absorb(contest));
    Ok(all)
}
