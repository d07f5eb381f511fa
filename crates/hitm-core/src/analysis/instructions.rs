//! What the sampled instructions do to memory.
//!
//! Reading a large binary in order is several times faster than reading it here and there, so the
//! instructions are noted while gathering and decoded together.

use hashbrown::{HashMap, HashSet};

use super::touch::Touch;
use crate::module::ModuleAddress;
use crate::symbols::{MemoryOperand, Symbols};
use crate::timeline::MappingCursor;

/// Past this many, a worker's further instructions are decoded when they are asked for.
const MOST_NOTED: usize = 1 << 18;

/// The instructions that one worker has seen.
pub(super) struct Noted<'a> {
    cursor: MappingCursor<'a>,
    /// Saves a look-up for an address that was just noted.
    recent: Box<[u64; 1 << 14]>,
    places: HashSet<ModuleAddress>,
}

impl<'a> Noted<'a> {
    pub fn new(cursor: MappingCursor<'a>) -> Self {
        Self { cursor, recent: Box::new([0; _]), places: HashSet::new() }
    }

    #[inline(always)]
    pub fn note(&mut self, touch: &Touch, is_needed: bool) {
        let slot = &mut self.recent[(touch.ip.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50) as usize];
        if (is_needed & (*slot != touch.ip)) && self.places.len() < MOST_NOTED {
            *slot = touch.ip;
            self.places.extend(self.cursor.module_address(touch.space, touch.ip, touch.time));
        }
    }
}

pub(super) struct Instructions<'a> {
    symbols: &'a Symbols,
    decoded: HashMap<ModuleAddress, Option<MemoryOperand>>,
}

impl<'a> Instructions<'a> {
    pub fn decode<'n>(symbols: &'a Symbols, noted: impl Iterator<Item = Noted<'n>>) -> Self {
        let mut all = HashSet::new();
        noted.for_each(
            |noted| if all.is_empty() { all = noted.places } else { all.extend(noted.places) },
        );
        let places = Vec::from_iter(all);
        Self { symbols, decoded: places.iter().copied().zip(symbols.operands(&places)).collect() }
    }

    /// The operand at an address, if that instruction can be the one that a sample came from.
    #[inline]
    pub fn operand(&self, at: ModuleAddress, is_load: bool) -> Option<MemoryOperand> {
        self.any_operand(at).filter(|operand| if is_load { operand.reads } else { operand.writes })
    }

    #[inline]
    pub fn any_operand(&self, at: ModuleAddress) -> Option<MemoryOperand> {
        self.decoded.get(&at).copied().unwrap_or_else(|| self.symbols.operand(at))
    }
}
