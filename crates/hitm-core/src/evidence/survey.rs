//! An even draw from the writes and the slow accesses, of bounded size.
//!
//! It shows the busy lines that threads share although no transfer says so, and the instructions on
//! them that need a closer look. The draw depends on the samples alone, not on who reads them.

use hashbrown::{HashMap, HashSet};
use hitm_recording::timeline::Location;
use hitm_recording::{AccessKind, Place, Source, Tid};
use hitm_support::tables::digest::spread;
use hitm_symbols::module::ModuleAddress;

use super::cost::Cost;
use super::kept_access::KeptAccess;
use crate::context::Context;

/// The draw is from about so many of a recording's samples.
const SURVEYED_SAMPLES: u64 = 32_000;

const SHARED_CACHES: u64 = Source::all_at(&[Place::SystemCache, Place::RemoteCache]);
const HOT_LOADS: u32 = 128;

/// Says which samples are drawn.
#[derive(Clone, Copy)]
pub(crate) struct Draw(u64);

impl Draw {
    pub fn from(samples: u64) -> Self {
        Self(u64::MAX / samples.div_ceil(SURVEYED_SAMPLES).max(1))
    }

    pub fn takes(self, address: u64, serial: u64) -> bool {
        spread(address ^ serial) <= self.0
    }
}

/// What the drawn accesses of one line have in common.
#[derive(Default)]
struct Users {
    first: Option<Tid>,
    has_several: bool,
    has_write: bool,
    has_atomic: bool,
    /// Its loads from a shared cache, and their cost.
    refetched: (u32, Cost),
}

pub(crate) struct Survey {
    accesses: Vec<KeptAccess>,
    /// The positions of those that [`Self::shared`] gives, and whether their lines have an atomic.
    shared: Vec<(usize, bool)>,
    lines: HashMap<Location, Users>,
    /// The lines from which an atomic reaches into the next.
    split_atomics: HashSet<Location>,
    /// About the cost of the lines that keep coming from a shared cache, though they are used often
    /// enough to stay in a core's own. Something takes them away.
    pub refetched: Cost,
}

impl Survey {
    pub fn new(context: Context, accesses: Vec<KeptAccess>, draw: Draw) -> Self {
        let mut lines = HashMap::with_capacity(accesses.len() / 2);
        for access in &accesses {
            let users: &mut Users = lines.entry(access.line(context)).or_default();
            users.has_several |= *users.first.get_or_insert(access.tid) != { access.tid };
            users.has_write |= access.kind.writes();
            users.has_atomic |= access.kind.is(AccessKind::ATOMIC);
            if access.source.is_among(SHARED_CACHES) {
                users.refetched = (users.refetched.0 + 1, users.refetched.1 + access.cost());
            }
        }
        let hot = lines.values().filter(|users| users.refetched.0 >= HOT_LOADS);
        let Cost(refetched) = hot.fold(Cost(0), |sum, users| sum + users.refetched.1);
        let split = accesses.iter().filter(|access| is_split_atomic(context, access));
        let split_atomics = split.map(|access| access.line(context)).collect();
        let users = accesses.iter().map(|access| &lines[&access.line(context)]).enumerate();
        let shared = users.filter(|(_, users)| users.has_several & users.has_write);
        Self {
            shared: shared.map(|(position, users)| (position, users.has_atomic)).collect(),
            accesses,
            lines,
            split_atomics,
            refetched: Cost(refetched.saturating_mul(u64::MAX / draw.0)),
        }
    }

    /// Such an atomic is slow even if one thread has both lines to itself.
    #[inline]
    pub fn has_split_atomic(&self, line: Location) -> bool {
        !self.split_atomics.is_empty() && self.split_atomics.contains(&line)
    }

    /// The accesses of lines that several threads use and one writes, and whether the line has an
    /// atomic.
    pub fn shared(&self) -> impl Iterator<Item = (&KeptAccess, bool)> {
        self.shared.iter().map(|&(position, has_atomic)| (&self.accesses[position], has_atomic))
    }

    /// An instruction that the report is likely to show.
    pub fn likeliest_code(&self, context: Context) -> Option<ModuleAddress> {
        let accesses = self.shared().map(|(access, _)| (access.cost(), access.code()));
        accesses.max()?.1.module_address(context)
    }

    /// The accesses that may reach the next line, where another thread uses that line or the next.
    pub fn near_ends(&self, context: Context) -> impl Iterator<Item = &KeptAccess> {
        self.accesses.iter().filter(move |access| {
            let line = access.line(context);
            let has_other = |line| {
                let users = self.lines.get(&line);
                users.is_some_and(|it: &Users| it.has_several || it.first != Some(access.tid))
            };
            let next = Location { offset: line.offset.wrapping_add(context.line_size), ..line };
            access.offset(context) + WIDEST_ACCESS > context.line_size
                && (has_other(line) || has_other(next) || self.has_split_atomic(line))
        })
    }
}

fn is_split_atomic(context: Context, access: &KeptAccess) -> bool {
    // An atomic of more than 8 bytes faults unless it is aligned.
    let operand = || context.symbols.operand(access.code().module_address(context)?);
    access.remainder(context, 8).is_some()
        && !access.kind.is(AccessKind::SKIDDED)
        && operand().is_some_and(|it| {
            it.atomic && access.remainder(context, it.size.unwrap_or(1)).is_some()
        })
}

/// An AVX-512 register, or four Neon ones.
const WIDEST_ACCESS: u64 = 64;
