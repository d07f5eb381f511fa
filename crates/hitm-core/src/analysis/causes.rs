//! Groups lines into findings, and ranks those.

use std::cmp::Reverse;

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Context;
use super::code_key::CodeKey;
use super::data_names::{FieldKey, Named, Namer};
use super::judge::Suspect;
use super::remote::{self, Area, CodeUses, RemoteUse};
use super::touch::Spot;
use crate::Result;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::BUCKETS;
use crate::module::ModuleAddress;
use crate::report::Verdict;
use crate::timeline::{Location, Memory};

const MEMBER_BUDGET: usize = 8 << 20;

/// What one of a line's two accesses has in common with those of other lines.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum SideKey {
    Field(FieldKey),
    Code(CodeKey),
}

#[derive(PartialEq, Eq, Hash)]
struct CauseKey {
    verdict: Verdict,
    /// Sorted, since which side pays more varies from line to line.
    sides: [SideKey; 2],
}

impl Suspect {
    fn exact_code(&self, context: Context) -> [Option<ModuleAddress>; 2] {
        [0, 1].map(|side| {
            self.code[side].module_address(context).filter(|_| self.is_skidded[side] == 0)
        })
    }

    pub fn name(&self, context: Context, namer: &mut Namer) -> [Named; 2] {
        namer.name_pair(self.exact_code(context), self.data)
    }

    /// Its cause, and the variable that both of its accesses are to.
    fn cause(&self, context: Context, namer: &mut Namer) -> (CauseKey, Option<String>) {
        let names = self.name(context, namer).map(|named| named.name);
        let mut sides = [0, 1].map(|side| match names[side].as_deref().and_then(FieldKey::of) {
            Some(field) => SideKey::Field(field),
            None => SideKey::Code(CodeKey::of(context, self.code[side])),
        });
        sides.sort_unstable();
        let [first, second] = names.each_ref().map(|name| name.as_ref()?.variable.as_ref());
        (
            CauseKey { verdict: self.line.verdict(), sides },
            first.filter(|_| first == second).cloned(),
        )
    }
}

/// The lines with one cause.
pub(super) struct Cause {
    pub costliest: Suspect,
    /// The global that all its lines are in.
    pub variable: Option<String>,
    pub line_count: u64,
    pub false_weight: u64,
    pub true_weight: u64,
    cycles: u64,
    transfers: u64,
    number: u32,
}

impl Cause {
    fn add(&mut self, suspect: &Suspect, variable: Option<String>) {
        if self.line_count == 0 || self.variable != variable {
            self.variable = variable.filter(|_| self.line_count == 0);
        }
        let line = &suspect.line;
        if self.costliest.line < *line {
            self.costliest = *suspect;
        }
        self.line_count += 1;
        self.false_weight += line.false_weight;
        self.true_weight += line.true_weight;
        self.cycles += line.cycles;
        self.transfers += line.transfers;
    }
}

/// A finding before it is described.
pub(super) enum Subject {
    Lines(Box<Cause>),
    Remote(Area, Box<RemoteUse>),
}

impl Subject {
    fn is_contended(&self) -> bool {
        matches!(self, Self::Lines(cause) if cause.costliest.line.verdict().is_contended())
    }

    /// No two subjects share a line, so this breaks every tie.
    fn rank(&self) -> Reverse<(u64, u64, Reverse<Option<Spot>>)> {
        Reverse(match self {
            Self::Lines(cause) => {
                (cause.cycles, cause.transfers, Reverse(Some(cause.costliest.line.spot)))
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
    pub findings: Vec<Subject>,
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

pub(super) fn rank(
    context: Context,
    namer: &mut Namer,
    suspects: &Buckets<Suspect>,
    (remote, remote_code): (HashMap<Area, RemoteUse>, CodeUses),
) -> Result<Ranking> {
    namer.allow(instruction_costs(context, suspects)?, 4);
    let mut causes = HashMap::<CauseKey, Box<Cause>>::default();
    let (members, mut writer) = (Buckets::new(MEMBER_BUDGET), BucketWriter::default());
    for bucket in 0..BUCKETS {
        suspects.read(bucket, |block| {
            for suspect in block {
                let (key, variable) = suspect.cause(context, namer);
                let number = causes.len() as u32;
                let cause = causes.entry(key).or_insert_with(|| {
                    Box::new(Cause {
                        costliest: *suspect,
                        variable: None,
                        line_count: 0,
                        false_weight: 0,
                        true_weight: 0,
                        cycles: 0,
                        transfers: 0,
                        number,
                    })
                });
                cause.add(suspect, variable);
                let Location { memory, offset } = suspect.line.location();
                members.push(&mut writer, bucket, Member { offset, memory, cause: cause.number });
            }
        })?;
    }
    members.finish(writer)?;

    let mut subjects = Vec::from_iter(causes.into_values().map(Subject::Lines));
    subjects
        .extend(remote.into_iter().map(|(area, remote)| Subject::Remote(area, Box::new(remote))));
    let count = subjects.len() as u64;
    let mut findings = choose(subjects, context.options.findings);
    let areas = findings.iter_mut().filter_map(|subject| match subject {
        Subject::Lines(_) => None,
        Subject::Remote(area, remote) => Some((*area, &mut **remote)),
    });
    remote::name_code(areas.collect(), remote_code, context.options.accesses_per_finding);
    let positions = findings.iter().enumerate().filter_map(|(position, subject)| match subject {
        Subject::Lines(cause) => Some((cause.number, position)),
        Subject::Remote(..) => None,
    });
    Ok(Ranking { positions: positions.collect(), findings, count, members })
}

/// The cost of the lines that each instruction helps to explain.
fn instruction_costs(
    context: Context,
    suspects: &Buckets<Suspect>,
) -> Result<HashMap<ModuleAddress, u64>> {
    let mut costs = HashMap::new();
    for bucket in 0..BUCKETS {
        suspects.read(bucket, |block| {
            for suspect in block {
                for at in suspect.exact_code(context).into_iter().flatten() {
                    *costs.entry(at).or_default() += suspect.line.cycles + suspect.line.transfers;
                }
            }
        })?;
    }
    Ok(costs)
}

/// The costliest, except that other findings never take more than half the places from contention.
fn choose(mut subjects: Vec<Subject>, most: usize) -> Vec<Subject> {
    subjects.sort_by_cached_key(Subject::rank);
    let contended = subjects.iter().filter(|subject| subject.is_contended()).count();
    let mut places_for_others = most - contended.min(most.div_ceil(2));
    subjects.retain(|subject| {
        let has_place = subject.is_contended() || places_for_others > 0;
        places_for_others -= usize::from(has_place && !subject.is_contended());
        has_place
    });
    subjects.truncate(most);
    subjects
}
