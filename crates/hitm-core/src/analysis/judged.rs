//! What is kept of a line once it has its verdict.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::outline::Outline;
use super::sharing::Split;
use super::touch::Spot;
use crate::module::ModuleAddress;
use crate::report::Verdict;
use crate::timeline::{Location, MappingCursor, Memory};

/// A line and its verdict. The order is that of cost, with a full tie-break.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Judged {
    pub cycles: u64,
    pub transfers: u64,
    /// Negated, so that among equals the lowest address ranks first.
    offset: u64,
    memory: Memory,
    bucket: u32,
    verdict: u16,
    has_pair_interference: u16,
    /// The line's start in the lowest pid.
    pub spot: Spot,
    pub false_weight: u64,
    pub true_weight: u64,
}

impl Judged {
    /// A line on which no transfer was classed.
    #[inline(always)]
    pub fn new(bucket: usize, location: Location, outline: &Outline, verdict: Verdict) -> Self {
        Self {
            cycles: outline.cycles,
            transfers: outline.transfers.total(),
            offset: !location.offset,
            memory: location.memory,
            bucket: bucket as u32,
            verdict: verdict as u16,
            has_pair_interference: 0,
            spot: outline.spot,
            false_weight: 0,
            true_weight: 0,
        }
    }

    /// The same line, with what its transfers turned out to be.
    pub fn classed(self, split: &Split, has_pair_interference: bool) -> Self {
        Self {
            has_pair_interference: has_pair_interference.into(),
            false_weight: split.false_weight,
            true_weight: split.true_weight,
            ..self
        }
    }

    pub fn location(&self) -> Location {
        Location { memory: self.memory, offset: !self.offset }
    }

    pub fn bucket(&self) -> usize {
        self.bucket as usize
    }

    #[inline]
    pub fn verdict(&self) -> Verdict {
        Verdict::ALL[usize::from(self.verdict)]
    }

    pub fn has_pair_interference(&self) -> bool {
        self.has_pair_interference != 0
    }
}

/// A line that belongs in a finding, and the two accesses that best explain it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Suspect {
    pub line: Judged,
    /// The instruction that pays the most, then the one that makes it pay.
    pub code: [Spot; 2],
    pub data: [Spot; 2],
    pub is_skidded: [u32; 2],
}

impl Suspect {
    /// Its two instructions, where the samples give them exactly.
    pub fn exact_code(&self, cursor: &mut MappingCursor) -> [Option<ModuleAddress>; 2] {
        let mut exact = |side: usize| {
            self.code[side].module_address_by(cursor).filter(|_| self.is_skidded[side] == 0)
        };
        [exact(0), exact(1)]
    }
}
