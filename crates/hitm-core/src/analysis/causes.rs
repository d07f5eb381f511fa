//! Groups lines into findings, and ranks those.

use std::cmp::Reverse;

use hashbrown::HashMap;
use rayon::prelude::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Context;
use super::cause_key::{CauseKey, Keyer, VariableId};
use super::data_names::Namer;
use super::judge::{Judged, Suspect};
use super::remote::{self, Area, CodeUses, RemoteUse};
use super::touch::Spot;
use crate::buckets::{BucketWriter, Buckets};

use crate::timeline::{Location, Memory};
use crate::{Result, digest};

const MEMBER_BUDGET: usize = 4 << 20;
/// The lines of further causes wait in a temporary file, in parts that are then summed one by one.
const MOST_CAUSES: usize = 7 << 11;
const PARTS: usize = 128;

/// The lines with one cause.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    costliest: Judged,
    variable: VariableId,
    pub line_count: u64,
    pub false_weight: u64,
    pub true_weight: u64,
    cycles: u64,
    transfers: u64,
    number: u32,
}

impl Cause {
    /// It has no lines until they are added, the first one too.
    fn new(first: &Keyed, number: u32) -> Self {
        Self {
            costliest: first.line,
            variable: first.variable,
            line_count: 0,
            false_weight: 0,
            true_weight: 0,
            cycles: 0,
            transfers: 0,
            number,
        }
    }

    fn add(&mut self, Keyed { line, variable, .. }: &Keyed) {
        if self.variable != *variable {
            self.variable = VariableId::NONE;
        }
        self.costliest = self.costliest.max(*line);
        self.line_count += 1;
        self.false_weight += line.false_weight;
        self.true_weight += line.true_weight;
        self.cycles += line.cycles;
        self.transfers += line.transfers;
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Keyed {
    line: Judged,
    key: CauseKey,
    variable: VariableId,
}

/// A cause that is listed.
pub(super) struct ListedCause {
    pub sums: Cause,
    pub costliest: Suspect,
    /// The global that all its lines are in.
    pub variable: Option<String>,
}

impl ListedCause {
    fn new(sums: Cause, suspects: &Buckets<Suspect>, variables: &[String]) -> Result<Box<Self>> {
        let mut costliest = None;
        suspects.read_while(sums.costliest.bucket(), |block| {
            costliest = block.iter().find(|suspect| suspect.line == sums.costliest).copied();
            costliest.is_none()
        })?;
        let costliest = costliest.expect("a cause's lines are suspects");
        Ok(Box::new(Self { sums, costliest, variable: sums.variable.name(variables) }))
    }
}

/// A finding before it is described.
pub(super) enum Subject<C = Cause> {
    Lines(C),
    Remote(Area, Box<RemoteUse>),
}

impl Subject {
    fn is_contended(&self) -> bool {
        matches!(self, Self::Lines(cause) if cause.costliest.verdict().is_contended())
    }

    fn cycles(&self) -> u64 {
        match self {
            Self::Lines(cause) => cause.cycles,
            Self::Remote(_, remote) => remote.cycles,
        }
    }

    /// No two subjects share a line, so this breaks every tie.
    fn rank(&self) -> Reverse<(u64, u64, Reverse<Option<Spot>>)> {
        Reverse(match self {
            Self::Lines(cause) => {
                (cause.cycles, cause.transfers, Reverse(Some(cause.costliest.spot)))
            }
            Self::Remote(_, remote) => {
                (remote.cycles, remote.count(), Reverse(remote.costliest.map(|line| line.1)))
            }
        })
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Member {
    offset: u64,
    memory: Memory,
    cause: u32,
}

pub(super) struct Ranking {
    /// The findings to list, costliest first.
    pub findings: Vec<Subject<Box<ListedCause>>>,
    /// How many there are in all.
    pub count: u64,
    members: Buckets<Member>,
    /// The position in `findings` of each listed cause.
    positions: HashMap<u32, usize>,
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
                self.positions
                    .get(&cause)
                    .into_iter()
                    .for_each(|&position| visit(Location { memory, offset }, position));
            }
        })
    }
}

/// Sums causes a table at a time, and keeps only those that may yet be listed.
struct Contest {
    open: HashMap<CauseKey, Cause>,
    leaders: Vec<Subject>,
    places: usize,
    /// The least cost that can still be listed, without contention and with.
    bars: [u64; 2],
    /// How many subjects there have been, besides the open ones.
    count: u64,
    members: Buckets<Member>,
    writer: BucketWriter<Member>,
}

impl Contest {
    fn has_room_for(&self, key: &CauseKey) -> bool {
        self.open.len() < MOST_CAUSES || self.open.contains_key(key)
    }

    fn add(&mut self, keyed: &Keyed) {
        let number = self.count as u32 + self.open.len() as u32;
        let cause = self.open.entry(keyed.key).or_insert_with(|| Cause::new(keyed, number));
        cause.add(keyed);
        let (line, cause) = (&keyed.line, cause.number);
        let Location { memory, offset } = line.location();
        self.members.push(&mut self.writer, line.bucket(), Member { offset, memory, cause });
    }

    /// No later line may have any of the open causes.
    fn close(&mut self) {
        let causes = Vec::from_iter(self.open.drain().map(|(_, cause)| Subject::Lines(cause)));
        self.enter(causes);
    }

    fn enter(&mut self, subjects: impl IntoIterator<Item = Subject>) {
        for subject in subjects {
            self.count += 1;

            if subject.cycles() < self.bars[usize::from(subject.is_contended())] {
                continue;
            }
            self.leaders.push(subject);
            if self.leaders.len() > self.places.saturating_mul(8) {
                self.thin_out();
            }
        }
    }

    fn thin_out(&mut self) {
        self.leaders.sort_by_cached_key(Subject::rank);
        let mut seen = [0; 2];
        self.leaders.retain(|subject| {
            let kind = usize::from(subject.is_contended());
            seen[kind] += 1;
            if seen[kind] == self.places {
                self.bars[kind] = subject.cycles();
            }
            seen[kind] <= self.places
        });
    }
}

pub(super) fn rank<'a>(
    context: Context<'a>,
    namer: &mut Namer<'a>,
    suspects: Buckets<Suspect>,
    (remote, remote_code): (HashMap<Area, RemoteUse>, CodeUses),
) -> Result<Ranking> {
    let mut contest = Contest {
        open: HashMap::new(),
        leaders: Vec::new(),
        places: context.options.findings,
        bars: [0; 2],
        count: 0,
        members: Buckets::new(MEMBER_BUDGET),
        writer: BucketWriter::default(),
    };
    contest.enter(remote.into_iter().map(|(area, remote)| Subject::Remote(area, Box::new(remote))));
    let variables = add_suspects(&mut contest, Keyer::new(context, namer), &suspects)?;
    let Contest { mut leaders, count, members, writer, places, .. } = contest;
    members.finish(writer)?;
    choose(&mut leaders, places);

    let listed = leaders.iter().enumerate().filter_map(|(position, subject)| match subject {
        Subject::Lines(cause) => Some((cause.number, position)),
        Subject::Remote(..) => None,
    });
    let positions = listed.collect();
    let list = |subject| match subject {
        Subject::Lines(cause) => {
            Ok(Subject::Lines(ListedCause::new(cause, &suspects, &variables)?))
        }
        Subject::Remote(area, remote) => Ok(Subject::Remote(area, remote)),
    };
    let mut findings = leaders.into_par_iter().map(list).collect::<Result<Vec<_>>>()?;
    let areas = findings.iter_mut().filter_map(|subject| match subject {
        Subject::Lines(_) => None,
        Subject::Remote(area, remote) => Some((*area, &mut **remote)),
    });
    remote::name_code(areas.collect(), remote_code, context.options.accesses_per_finding);
    Ok(Ranking { positions, findings, count, members })
}

/// Returns the names of the variables.
fn add_suspects(
    contest: &mut Contest,
    mut keyer: Keyer,
    suspects: &Buckets<Suspect>,
) -> Result<Vec<String>> {
    let (waiting, mut writer) = (Buckets::new(MEMBER_BUDGET), BucketWriter::default());
    suspects.read_all(|suspect| {
        let (key, variable) = keyer.key(suspect);
        let keyed = Keyed { line: suspect.line, key, variable };
        if contest.has_room_for(&key) {
            contest.add(&keyed);
        } else {
            waiting.push(&mut writer, digest::slot(key.digest(), PARTS), keyed);
        }
    })?;
    waiting.finish(writer)?;
    contest.close();
    for part in 0..PARTS {
        waiting.read(part, |block| block.iter().for_each(|keyed| contest.add(keyed)))?;
        contest.close();
    }
    Ok(keyer.into_variables())
}

/// Keeps the costliest, except that other findings never take more than half the places from contention.
fn choose(subjects: &mut Vec<Subject>, most: usize) {
    subjects.sort_by_cached_key(Subject::rank);
    let contended = subjects.iter().filter(|subject| subject.is_contended()).count();
    let mut places_for_others = most - contended.min(most.div_ceil(2));
    subjects.retain(|subject| {
        let has_place = subject.is_contended() || places_for_others > 0;
        places_for_others -= usize::from(has_place && !subject.is_contended());
        has_place
    });
    subjects.truncate(most);
}
