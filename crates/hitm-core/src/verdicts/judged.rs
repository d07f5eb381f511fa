//! What is kept of a line once it has been judged.

use hitm_recording::timeline::{Location, MappingCursor, Memory};
use hitm_symbols::module::ModuleAddress;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::outline::Outline;
use super::ownership::Proof;
use super::split::Split;
use crate::evidence::cost::Cost;
use crate::evidence::kept_access::ProcessAddress;
use crate::report::{EvidenceKind, Strength, Support, Verdict};

/// Shares are kept in these parts, so that their sums do not depend on the order.
pub(crate) const WHOLE: u16 = 1000;
/// A kind of sharing names a line if it has this much of the cost.
const DECISIVE: u16 = 800;
/// With fewer conflicts, a count is uncertain by more than a fifth.
const FIRM_CONFLICTS: u64 = 25;

/// The bits of [`Judged::traits`].
const PAIR_INTERFERENCE: u8 = 1;
const SPLIT_ATOMIC: u8 = 2;

const KINDS: [EvidenceKind; 4] = [
    EvidenceKind::Transfers,
    EvidenceKind::SlowAccesses,
    EvidenceKind::Writes,
    EvidenceKind::Waits,
];

/// A line and its verdict. The order is that of cost, with a full tie-break.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Judged {
    pub cost: Cost,
    pub transfers: u64,
    /// Negated, so that among equals the lowest address ranks first.
    offset: u64,
    /// The part of its cost that was not measured.
    pub estimated: Cost,
    memory: Memory,
    /// The line's start in the lowest pid.
    pub data: ProcessAddress,
    pub conflicts: u32,
    /// How many misses its split rests on.
    pub weighed: u32,
    /// In parts of [`WHOLE`].
    pub true_share: u16,
    bucket: u16,
    verdict: u8,
    kind: u8,
    traits: u8,
    /// Whether it is contended if other lines show that its cause is.
    may_join: u8,
}

impl Judged {
    /// A line that is not contended.
    #[inline(always)]
    pub fn new(bucket: usize, location: Location, outline: &Outline, verdict: Verdict) -> Self {
        Self {
            cost: outline.cost,
            transfers: outline.transfers,
            offset: !location.offset,
            estimated: Cost(0),
            memory: location.memory,
            data: outline.data,
            conflicts: 0,
            weighed: 0,
            true_share: 0,
            bucket: bucket as u16,
            verdict: verdict as u8,
            kind: 0,
            traits: 0,
            may_join: 0,
        }
    }

    /// The same line, with its evidence of contention. Its verdict stands unless that is borne out.
    pub fn with_proof(self, proof: &Proof, split: Split) -> Self {
        let estimated = Cost(proof.estimate as u64);
        Self {
            cost: self.cost + estimated,
            estimated,
            conflicts: proof.conflicts,
            weighed: split.weighed,
            true_share: (split.true_share * f32::from(WHOLE)).round() as u16,
            kind: proof.kind as u8,
            may_join: 1,
            ..self
        }
    }

    pub fn with_pair_interference(self, has_some: bool) -> Self {
        Self { traits: self.traits | if has_some { PAIR_INTERFERENCE } else { 0 }, ..self }
    }

    pub fn with_split_atomic(self, has_one: bool) -> Self {
        Self { traits: self.traits | if has_one { SPLIT_ATOMIC } else { 0 }, ..self }
    }

    /// The same line as a contended one, with its true share if that can be told.
    pub fn contended(self, true_share: Option<u16>) -> Self {
        Self {
            verdict: true_share.map_or(Verdict::Mixed, verdict_of) as u8,
            weighed: true_share.map_or(0, |_| self.weighed.max(1)),
            true_share: true_share.unwrap_or(0),
            ..self
        }
    }

    /// The same line, since nothing bears out its evidence.
    pub fn cleared(self) -> Self {
        Self { cost: Cost(self.cost.0 - self.estimated.0), estimated: Cost(0), weighed: 0, ..self }
    }

    pub fn location(&self) -> Location {
        Location { memory: self.memory, offset: !self.offset }
    }

    pub fn bucket(&self) -> usize {
        self.bucket.into()
    }

    #[inline]
    pub fn verdict(&self) -> Verdict {
        Verdict::ALL[usize::from(self.verdict)]
    }

    pub fn has_pair_interference(&self) -> bool {
        self.traits & PAIR_INTERFERENCE != 0
    }

    /// Whether it was seen to come from another core, or an atomic locks it with the next.
    pub fn has_moved(&self) -> bool {
        self.transfers > 0 || self.traits & SPLIT_ATOMIC != 0
    }

    pub fn may_join(&self) -> bool {
        self.may_join != 0
    }

    /// Whether it belongs in a finding.
    pub fn is_notable(&self) -> bool {
        match self.verdict() {
            _ if self.traits & SPLIT_ATOMIC != 0 => true,
            Verdict::OneThread => self.has_pair_interference(),
            verdict => {
                verdict.is_contended()
                    || matches!(verdict, Verdict::WriterUnseen | Verdict::Unknown)
            }
        }
    }

    /// The evidence for it, or for all of a cause's lines if it is their costliest.
    pub fn support(&self, conflicts: u64, estimated: Cost) -> Option<Support> {
        self.verdict().is_contended().then(|| Support {
            kind: KINDS[usize::from(self.kind)],
            conflicts,
            strength: if conflicts < FIRM_CONFLICTS { Strength::Weak } else { Strength::Firm },
            cost_is_estimate: estimated.0 > 0,
        })
    }
}

pub(crate) fn verdict_of(true_share: u16) -> Verdict {
    match true_share {
        DECISIVE.. => Verdict::TrueSharing,
        _ if WHOLE - true_share >= DECISIVE => Verdict::FalseSharing,
        _ => Verdict::Mixed,
    }
}

/// A line that may belong in a finding, and the two accesses that best explain it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct CandidateLine {
    pub line: Judged,
    /// The instruction that pays the most, then the one that makes it pay.
    pub code: [ProcessAddress; 2],
    pub data: [ProcessAddress; 2],
    pub is_skidded: [u16; 2],
    pub is_lock: [u16; 2],
}

impl CandidateLine {
    /// Its two instructions, where the samples give them exactly.
    pub fn exact_code(&self, cursor: &mut MappingCursor) -> [Option<ModuleAddress>; 2] {
        let mut exact = |side: usize| {
            self.code[side].module_address_by(cursor).filter(|_| self.is_skidded[side] == 0)
        };
        [exact(0), exact(1)]
    }
}
