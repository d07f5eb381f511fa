//! What lines must have in common to be one finding.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use hashbrown::{HashMap, HashSet};
use hitm_recording::PAGE_SIZE;
use hitm_recording::timeline::MappingCursor;
use hitm_support::tables::interner::Interner;
use hitm_symbols::module::ModuleAddress;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::code_key::CodeKey;
use super::images::Images;
use crate::context::Context;
use crate::names::data_names::{FieldKey, Named, Namer};
use crate::report::Verdict;
use crate::verdicts::judged::{CandidateLine, Judged};

const MOST_REMEMBERED: usize = 1 << 15;

/// A hash of a verdict and, for each of a line's two accesses, its field or else its instruction.
/// It is long enough to tell a cause from all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct CauseKey(pub u64);

impl CauseKey {
    /// Starts a side that is a field. No instruction's words do.
    const FIELD: u64 = u64::MAX;

    pub fn new(verdict: Verdict, pair: u64) -> Self {
        Self(hash([verdict as u64, pair]))
    }

    /// Sorted, since which side pays more varies from line to line.
    pub fn pair([first, second]: [u64; 2]) -> u64 {
        hash([first.min(second), first.max(second)])
    }
}

fn hash(words: [u64; 2]) -> u64 {
    FixedState::default().hash_one(words.as_bytes())
}

/// A candidate line, and what it may have in common with others.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Attributed {
    pub line: Judged,
    /// A hash of the field or instruction that pays the most, and of the one that makes it pay.
    pub sides: [u64; 2],
    /// The variable that both are to.
    pub variable: VariableId,
}

/// The position of a global variable's name among [`NameNumbers::variables`], if there is one.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct VariableId(pub u64);

impl VariableId {
    pub const NONE: Self = Self(u64::MAX);
}

impl CandidateLine {
    pub fn name(&self, context: Context, namer: &mut Namer) -> [Named; 2] {
        namer.name_pair(self.exact_code(&mut MappingCursor::new(context.timeline)), self.data)
    }
}

/// The fields of a line's two accesses, and the variable that both are to.
pub(crate) type Names = ([Option<u64>; 2], VariableId);

/// Outside of globals, names follow from the instructions and the offsets in the page.
type Clues = ([Option<ModuleAddress>; 2], [u64; 2]);

/// What any thread can tell of names without the namer.
pub(crate) struct KnownNames {
    may_infer: HashSet<ModuleAddress>,
    inferred: HashMap<Clues, Names>,
}

/// Asks the namer, which only one thread can, and numbers its answers.
pub(crate) struct NameNumbers<'n, 'a> {
    namer: &'n mut Namer<'a>,
    pub variables: Interner<String>,
    pub known: KnownNames,
}

impl<'n, 'a> NameNumbers<'n, 'a> {
    pub fn new(namer: &'n mut Namer<'a>) -> Self {
        let known = KnownNames { may_infer: namer.allowed().clone(), inferred: HashMap::new() };
        Self { namer, variables: Interner::default(), known }
    }

    pub fn ask(
        &mut self,
        context: Context,
        candidate: &CandidateLine,
        clues: Option<Clues>,
    ) -> Names {
        let names = candidate.name(context, self.namer).map(|named| named.name);
        let fields = names
            .each_ref()
            .map(|name| Some(FixedState::default().hash_one(FieldKey::of(name.as_ref()?)?)));
        let [first, second] = names.each_ref().map(|name| name.as_ref()?.variable.as_ref());
        let variable =
            first.filter(|_| first == second).map(|name| self.variables.number(name.clone()));
        let names = (fields, variable.map_or(VariableId::NONE, |number| VariableId(number.into())));
        if let Some(clues) = clues.filter(|_| self.known.inferred.len() < MOST_REMEMBERED) {
            self.known.inferred.insert(clues, names);
        }
        names
    }
}

/// Finds what a line's two accesses are to.
pub(crate) struct Keyer<'a> {
    pub context: Context<'a>,
    cursor: MappingCursor<'a>,
    images: Images<'a>,
}

impl<'a> Keyer<'a> {
    pub fn new(context: Context<'a>) -> Self {
        let timeline = context.timeline;
        Self { context, cursor: MappingCursor::new(timeline), images: Images::new(timeline) }
    }

    pub fn key(&mut self, candidate: &CandidateLine, (fields, variable): Names) -> Attributed {
        let mut side = |side: usize| match fields[side] {
            Some(field) => [CauseKey::FIELD, field],
            None => CodeKey::of(&mut self.cursor, candidate.code[side]).words(),
        };
        Attributed { line: candidate.line, sides: [side(0), side(1)].map(hash), variable }
    }

    /// Fails, with any clues, if only the namer can tell.
    pub fn names(
        &mut self,
        candidate: &CandidateLine,
        known: &KnownNames,
    ) -> Result<Names, Option<Clues>> {
        let objects = &self.context.recording.objects;
        let is_noted = candidate.data.iter().any(|data| objects.has_any(data.space, data.address));
        if is_noted || candidate.data.iter().any(|&data| self.images.at(data).is_some()) {
            return Err(None);
        }
        let code = candidate.exact_code(&mut self.cursor);
        if !code.iter().flatten().any(|at| known.may_infer.contains(at)) {
            return Ok(([None; 2], VariableId::NONE));
        }
        let clues = (code, candidate.data.map(|data| data.address % PAGE_SIZE));
        known.inferred.get(&clues).copied().ok_or(Some(clues))
    }
}
