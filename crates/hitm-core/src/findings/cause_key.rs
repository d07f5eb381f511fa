//! What lines must have in common to be one finding.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::FixedState;
use hashbrown::{HashMap, HashSet};
use hitm_recording::PAGE_SIZE;
use hitm_recording::timeline::MappingCursor;
use hitm_support::tables::interner::Interner;
use hitm_symbols::module::ModuleAddress;
use hitm_symbols::naming::DataName;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::code_key::CodeKey;
use super::images::Images;
use crate::context::Context;
use crate::names::data_names::{FieldKey, Named, Namer};
use crate::names::idioms::{container_of, is_lock, is_specific};
use crate::names::sightings::Sightings;
use crate::report::Verdict;
use crate::verdicts::judged::{CandidateLine, Judged};

const MOST_REMEMBERED: usize = 1 << 15;

/// A hash of a verdict and a [`Subject`]. It is long enough to tell a cause from all others.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct CauseKey(pub u64);

impl CauseKey {
    pub fn new(verdict: Verdict, subject: Subject) -> Self {
        let subject = if verdict == Verdict::TrueSharing { subject.shared } else { subject.apart };
        Self(hash([verdict as u64, subject]))
    }
}

fn hash(words: [u64; 2]) -> u64 {
    FixedState::default().hash_one(words.as_bytes())
}

fn hash_of(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Sorted, since which side pays more varies from line to line.
fn pair([first, second]: [u64; 2]) -> u64 {
    hash([first.min(second), first.max(second)])
}

/// Hashes of what a line is about. One layout mends all lines of a type, but each lock has its own
/// takers. Data that has no name is known by the user's code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Subject {
    /// If its two accesses are to the same data.
    shared: u64,
    /// If they may not be.
    apart: u64,
}

/// What is known of the data of one of a line's two accesses.
#[derive(Clone, Copy)]
struct Known {
    /// Its field, or else the user's call that leads to it.
    datum: u64,
    /// Its type or variable.
    owner: Option<u64>,
    is_lock: bool,
    is_global: bool,
}

impl Known {
    fn of(name: Option<&DataName>, own_call: impl FnOnce() -> Option<CodeKey>) -> Option<Self> {
        let Some((name, field)) = name.and_then(|name| Some((name, FieldKey::of(name)?))) else {
            let datum = hash(own_call()?.words());
            return Some(Self { datum, owner: None, is_lock: true, is_global: false });
        };
        let (is_lock, is_global) = (is_lock(name), name.variable.is_some());
        let owner = hash_of(container_of(field.owner()).unwrap_or(field.owner()));
        // Many locks have the same type. The elements of an array are taken to be one.
        let is_vague = is_lock && !is_specific(name) && name.array.is_none();
        let variable = name.variable.as_ref().filter(|_| is_lock);
        let datum = hash_of((&field, variable, is_vague.then(own_call)));
        Some(Self { datum, owner: Some(owner), is_lock, is_global })
    }
}

impl Subject {
    /// `sides` are the hashes of their data, or else of their instructions.
    fn of(known: [Option<Known>; 2], sides: [u64; 2]) -> Self {
        let named = || known.iter().flatten().filter(|it| it.owner.is_some());
        let apart = match known.map(|it| it?.owner) {
            [Some(first), Some(second)] => pair([first, second]),
            // Beside a global lies another variable. On the heap it is mostly the same object.
            [Some(only), _] | [_, Some(only)] if named().any(|it| it.is_global) => only,
            [Some(only), _] | [_, Some(only)] => pair([only, only]),
            _ => pair(sides),
        };
        let shared = named().chain(known.iter().flatten()).next();
        let shared = shared.map(|it| it.owner.filter(|_| !it.is_lock).unwrap_or(it.datum));
        Self { shared: shared.unwrap_or(apart), apart }
    }
}

/// A candidate line, and what it may have in common with others.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Attributed {
    pub line: Judged,
    /// A hash of the field or instruction that pays the most, and of the one that makes it pay.
    pub sides: [u64; 2],
    pub subject: Subject,
    /// The variable that both are to.
    pub variable: VariableId,
}

impl Attributed {
    /// Whether both accesses are known to be to one field, if of different objects or elements.
    pub fn is_of_one_field(&self) -> bool {
        self.sides[0] == self.sides[1] && self.subject.shared != self.subject.apart
    }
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

/// The data of a line's two accesses, and the variable that both are to.
#[derive(Clone, Copy)]
pub(crate) struct Names([Option<Known>; 2], VariableId);

/// Outside of globals and without callers, names follow from the instructions and the offsets in the page.
type Clues = ([Option<ModuleAddress>; 2], [u64; 2]);

/// What any thread can tell of names without the namer.
pub(crate) struct KnownNames {
    may_infer: HashSet<ModuleAddress>,
    sightings: Arc<Sightings>,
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
        let (may_infer, sightings) = (namer.allowed().clone(), namer.sightings.clone());
        let known = KnownNames { may_infer, sightings, inferred: HashMap::new() };
        Self { namer, variables: Interner::default(), known }
    }

    pub fn ask(
        &mut self,
        context: Context,
        candidate: &CandidateLine,
        clues: Option<Clues>,
    ) -> Names {
        let mut pair = candidate.name(context, self.namer);
        if clues.is_none() && pair.iter().all(|named| named.name.is_none()) {
            self.namer.name_by_line(&mut pair, candidate.data[0]);
        }
        let names = pair.map(|named| named.name);
        let code = candidate.exact_code(&mut MappingCursor::new(context.timeline));
        let known = [0, 1].map(|side| {
            let own_call = || self.namer.own_call(code[side]?, candidate.data[side]);
            Known::of(names[side].as_deref(), own_call)
        });
        let [first, second] = names.each_ref().map(|name| name.as_ref()?.variable.as_ref());
        let variable =
            first.filter(|_| first == second).map(|name| self.variables.number(name.clone()));
        let names =
            Names(known, variable.map_or(VariableId::NONE, |number| VariableId(number.into())));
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

    pub fn key(&mut self, candidate: &CandidateLine, Names(known, variable): Names) -> Attributed {
        let sides = [0, 1].map(|side| match known[side] {
            Some(known) => known.datum,
            None => hash(CodeKey::of(&mut self.cursor, candidate.code[side]).words()),
        });
        Attributed { line: candidate.line, sides, subject: Subject::of(known, sides), variable }
    }

    /// Fails, with any clues, if only the namer can tell.
    pub fn names(
        &mut self,
        candidate: &CandidateLine,
        known: &KnownNames,
    ) -> Result<Names, Option<Clues>> {
        let objects = &self.context.recording.objects;
        let is_noted = candidate.data.iter().any(|data| objects.has_any(data.space, data.address));
        let has_callers = !known.sightings.on(candidate.line.location()).is_empty();
        if is_noted
            || has_callers
            || candidate.data.iter().any(|&data| self.images.at(data).is_some())
        {
            return Err(None);
        }
        let code = candidate.exact_code(&mut self.cursor);
        if !code.iter().flatten().any(|at| known.may_infer.contains(at)) {
            return Ok(Names([None; 2], VariableId::NONE));
        }
        let clues = (code, candidate.data.map(|data| data.address % PAGE_SIZE));
        known.inferred.get(&clues).copied().ok_or(Some(clues))
    }
}
