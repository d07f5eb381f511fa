//! Groups lines into findings, and ranks those.

use std::cmp::Reverse;

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Context;
use super::judge::Suspect;
use super::remote::{Area, RemoteUse};
use super::touch::Spot;
use crate::Result;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::BUCKETS;
use crate::module::ModuleAddress;
use crate::report::Verdict;
use crate::timeline::{Location, Memory, Space};

const MEMBER_BUDGET: usize = 8 << 20;

/// An instruction, the same in every process that maps its file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum CodeKey {
    Mapped(ModuleAddress),
    Unmapped(Space, u64),
}

impl CodeKey {
    pub fn of(context: Context, code: Spot) -> Self {
        code.module_address(context).map_or(Self::Unmapped(code.space, code.address), Self::Mapped)
    }

    pub fn module_address(self) -> Option<ModuleAddress> {
        match self {
            Self::Mapped(at) => Some(at),
            Self::Unmapped(..) => None,
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct CauseKey {
    verdict: Verdict,
    /// Sorted, since which side pays more varies from line to line.
    code: [CodeKey; 2],
}

/// The lines with one cause.
pub(super) struct Cause {
    pub costliest: Suspect,
    pub line_count: u64,
    pub false_weight: u64,
    pub true_weight: u64,
    cycles: u64,
    transfers: u64,
    number: u32,
}

impl Cause {
    fn add(&mut self, suspect: &Suspect) {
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
            Self::Remote(_, remote) => (
                remote.cycles(),
                remote.sources.total().count,
                Reverse(remote.costliest.map(|line| line.1)),
            ),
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
    suspects: &Buckets<Suspect>,
    remote: HashMap<Area, RemoteUse>,
) -> Result<Ranking> {
    let mut causes = HashMap::<CauseKey, Box<Cause>>::default();
    let (members, mut writer) = (Buckets::new(MEMBER_BUDGET), BucketWriter::default());
    for bucket in 0..BUCKETS {
        suspects.read(bucket, |block| {
            for suspect in block {
                let mut code = suspect.code.map(|code| CodeKey::of(context, code));
                code.sort_unstable();
                let number = causes.len() as u32;
                let cause = causes
                    .entry(CauseKey { verdict: suspect.line.verdict(), code })
                    .or_insert_with(|| {
                        Box::new(Cause {
                            costliest: *suspect,
                            line_count: 0,
                            false_weight: 0,
                            true_weight: 0,
                            cycles: 0,
                            transfers: 0,
                            number,
                        })
                    });
                cause.add(suspect);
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
    let findings = choose(subjects, context.options.findings);
    let positions = findings.iter().enumerate().filter_map(|(position, subject)| match subject {
        Subject::Lines(cause) => Some((cause.number, position)),
        Subject::Remote(..) => None,
    });
    Ok(Ranking { positions: positions.collect(), findings, count, members })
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
