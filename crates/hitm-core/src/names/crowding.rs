//! Chooses the rows of each profile, where all of them would not fit in memory.

use std::cmp::Reverse;
use std::ops::AddAssign;
use std::sync::Mutex;

use hashbrown::{HashMap, HashSet};
use hitm_recording::timeline::MappingCursor;
use hitm_recording::{AccessKind, Result};
use hitm_support::tables::spilled_sums::{OpenSums, SpilledSums};
use hitm_support::tables::top::Top;
use rayon::prelude::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::profile::{Omitted, RowKey};
use super::summing::Shown;
use crate::evidence::cost::TRANSFER_CYCLES;
use crate::evidence::kept_access::KeptAccess;
use crate::findings::code_key::CodeKey;
use crate::findings::ranking::Subject;

/// With more rows than this, the profiles get equal shares of so many.
pub(super) const MOST_ROWS: usize = 1 << 15;

/// The rows that one profile keeps, and the rest.
pub(super) struct Chosen {
    pub keys: HashSet<RowKey>,
    pub omitted: Omitted,
}

/// A row of some profile.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct PlainKey {
    code: [u64; 2],
    offset: u32,
    profile: u32,
}

/// What rows are chosen by.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Weight {
    /// Stores have no latency, but they are what the loads wait for.
    cycles: u64,
    stores: u64,
}

impl Weight {
    fn of(access: &KeptAccess) -> Self {
        let stores = access.kind.is(AccessKind::STORE).into();
        Self { cycles: u64::from(access.latency) + u64::from(TRANSFER_CYCLES) * stores, stores }
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.cycles += other.cycles;
        self.stores += other.stores;
    }
}

/// Whether a row explains a finding, its cycles, and its instruction and offset.
type Rank = (bool, u64, Reverse<(CodeKey, u64)>);

/// One profile's rows so far.
struct Choice {
    /// Each has its stores.
    top: Top<Rank, u64>,
    causes: Vec<RowKey>,
    all: Omitted,
}

/// The costliest rows of each profile, in the order of their numbers.
pub(super) fn choose(shown: &Shown) -> Result<Vec<Chosen>> {
    let sums = SpilledSums::default();
    let workers = shown.share(OpenSums::default, |open, bucket| {
        bucket.read(|access, RowKey { code, offset }, owners| {
            for profile in owners.line.into_iter().chain(owners.finding) {
                let key =
                    PlainKey { code: code.words(), offset: offset as u32, profile: profile as u32 };
                sums.add(open, key, Weight::of(access));
            }
            true
        })
    })?;
    workers.into_par_iter().try_for_each(|open| sums.finish(open))?;
    let choices = Vec::from_iter(empty_choices(shown).into_iter().map(Mutex::new));
    let offer = |rows: &mut Vec<(PlainKey, Weight)>, sums: &HashMap<PlainKey, Weight>| {
        rows.clear();
        rows.extend(sums.iter().map(|(&key, &weight)| (key, weight)));
        // One row at a time, the workers would queue for the profiles of a few findings.
        rows.sort_unstable_by_key(|(key, _)| key.profile);
        for rows in rows.chunk_by(|a, b| a.0.profile == b.0.profile) {
            let choice = &mut choices[rows[0].0.profile as usize].lock().expect("no holder panics");
            rows.iter().for_each(|&(key, weight)| choice.offer(key, weight));
        }
    };
    sums.visit(Vec::new, offer)?;
    Ok(choices
        .into_par_iter()
        .map(|it| it.into_inner().expect("no holder panics").finish())
        .collect())
}

fn empty_choices(shown: &Shown) -> Vec<Choice> {
    let context = shown.context;
    let most = (MOST_ROWS / shown.len()).max(context.options.accesses_per_finding).max(2);
    let new = |_| Choice { top: Top::new(most), causes: Vec::new(), all: Omitted::default() };
    let (mut choices, mut cursor) =
        (Vec::from_iter((0..shown.len()).map(new)), MappingCursor::new(context.timeline));
    for (finding, (subject, &line)) in
        shown.ranking.findings.iter().zip(&shown.pictured).enumerate()
    {
        let Subject::Lines(cause) = subject else { continue };
        let sides = cause.costliest.code.into_iter().zip(cause.costliest.data);
        let keys = Vec::from_iter(
            sides.map(|(code, data)| RowKey::of(context, &mut cursor, code, data.address)),
        );
        line.into_iter().chain([finding]).for_each(|it| choices[it].causes.extend(&keys));
    }
    choices
}

impl Choice {
    fn offer(&mut self, key: PlainKey, Weight { cycles, stores }: Weight) {
        let (code, offset) = (CodeKey::of_words(key.code), key.offset.into());
        let is_cause = self.causes.contains(&RowKey { code, offset });
        self.top.offer((is_cause, cycles, Reverse((code, offset))), || stores);
        self.all.rows += 1;
        self.all.stores += stores;
    }

    fn finish(self) -> Chosen {
        let (kept, Omitted { rows, stores }) = (self.top.into_sorted(), self.all);
        let kept_stores: u64 = kept.iter().map(|(_, stores)| stores).sum();
        Chosen {
            omitted: Omitted { rows: rows - kept.len() as u64, stores: stores - kept_stores },
            keys: kept
                .iter()
                .map(|&((.., Reverse((code, offset))), _)| RowKey { code, offset })
                .collect(),
        }
    }
}
