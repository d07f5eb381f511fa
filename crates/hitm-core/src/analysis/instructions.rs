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

/// After this many touches with nothing new, only a few are looked at.
const MOST_DULL: u32 = 1024;

/// The instructions that one worker has seen.
pub(super) struct Noted<'a> {
    cursor: MappingCursor<'a>,
    /// Saves a look-up for an address that was just noted.
    recent: Box<[u64; 1 << 14]>,
    places: HashSet<ModuleAddress>,
    /// How many touches in a row had no new instruction.
    dull: u32,
}

impl<'a> Noted<'a> {
    pub fn new(cursor: MappingCursor<'a>) -> Self {
        Self { cursor, recent: Box::new([0; _]), places: HashSet::new(), dull: 0 }
    }

    #[inline(always)]
    pub fn note(&mut self, touch: &Touch, is_needed: bool) {
        self.dull = self.dull.wrapping_add(1);
        if self.dull > MOST_DULL && !self.dull.is_multiple_of(64) {
            return;
        }
        let slot = &mut self.recent[(touch.ip.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50) as usize];
        if (is_needed & (*slot != touch.ip)) && self.places.len() < MOST_NOTED {
            *slot = touch.ip;
            let place = self.cursor.module_address(touch.space, touch.ip, touch.time);
            if place.is_some_and(|place| self.places.insert(place)) {
                self.dull = 0;
            }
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

    /// One instruction of the module that has the most.
    pub fn of_busiest_module(&self) -> Option<ModuleAddress> {
        let mut modules = HashMap::new();
        self.decoded.keys().for_each(|&at| modules.entry(at.module).or_insert((0, at)).0 += 1);
        modules.into_values().max().map(|(_, at)| at)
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
