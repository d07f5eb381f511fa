//! Where in each module samples fell, to test files that no build ID vouches for.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::code::TableBuilder;
use crate::elf::Elf;
use crate::instruction::Architecture;
use crate::jit::CopiedModule;
use crate::module::ModuleId;

/// Functions are decoded from their start, up to this far.
const LONGEST_SWEEP: u64 = 16 << 10;

/// What a sample says that the instruction at its address does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Claim {
    /// Nothing: it is of no access, or its address has skidded past the access.
    Runs,
    /// It reads memory.
    Loads,
    /// It writes memory.
    Stores,
}

pub(crate) type Claims = BTreeMap<(u64, Claim), u64>;

/// What a recording shows of the code that ran.
#[derive(Default)]
pub struct SampledCode {
    /// The recorded machine's.
    pub architecture: Option<Architecture>,
    /// How many samples make each claim about each offset: for the kernel, and
    /// for the modules without a build ID.
    pub places: HashMap<ModuleId, Claims>,
    /// The run-time address of the kernel's `_edata` or `_etext`, if perf recorded either.
    pub kernel_end: Option<u64>,
    /// The modules that are copies of generated code.
    pub copies: HashMap<ModuleId, Arc<CopiedModule>>,
}

/// Whether so many places are `impossible` that the file is not what ran.
///
/// A few always can be: the kernel patches its code, and a sample can be put in the wrong mapping.
pub(crate) fn is_refuted(places: &Claims, impossible: impl Fn(u64, Claim) -> bool) -> bool {
    const FEWEST_SAMPLES: u64 = 8;
    let (mut all, mut wrong, mut wrong_places) = (0, 0, 0_usize);
    for (&(offset, claim), &samples) in places {
        all += samples;
        if impossible(offset, claim) {
            (wrong, wrong_places) = (wrong + samples, wrong_places + 1);
        }
    }
    let exceeds = |parts: usize| wrong_places * parts > places.len() && wrong * parts as u64 > all;
    // A rebuild leaves the code before the change in its place.
    wrong >= FEWEST_SAMPLES && (wrong_places >= 2 && exceeds(2) || wrong_places >= 16 && exceeds(4))
}

impl SampledCode {
    /// Whether the samples in a module cannot have come from this image of it.
    pub(crate) fn refutes(
        &self,
        module: ModuleId,
        image: &Arc<Elf>,
        address_of: impl Fn(u64) -> Option<u64>,
    ) -> bool {
        let (Some(places), Some(architecture)) = (self.places.get(&module), image.architecture())
        else {
            return false;
        };
        if self.architecture.is_some_and(|recorded| recorded != architecture) {
            return is_refuted(places, |_, _| true);
        }
        let mut functions = TableBuilder::default();
        if architecture == Architecture::X86_64 {
            let table = if image.has_symbols() { ".symtab" } else { ".dynsym" };
            image.add_symbols(&mut functions, table);
        }
        let functions = functions.finish();
        let is_possible = |offset, claim| {
            let address = address_of(offset).filter(|&address| image.is_code(address))?;
            let before = functions.function(address).map(|function| address - function.start);
            let is_inside_instruction = before.filter(|&it| it < LONGEST_SWEEP).is_some_and(|it| {
                let function = image.bytes_at(address - it).unwrap_or_default();
                architecture.is_inside_instruction(function, it as usize)
            });
            let code = image.bytes_at(address)?;
            let does_otherwise =
                claim != Claim::Runs && architecture.rules_out(code, claim == Claim::Stores);
            Some(!is_inside_instruction && !does_otherwise)
        };
        image.has_code()
            && is_refuted(places, |offset, claim| is_possible(offset, claim) != Some(true))
    }
}
