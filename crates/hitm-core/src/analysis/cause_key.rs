//! What lines must have in common to be one finding.

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Context;
use super::code_key::CodeKey;
use super::data_names::{FieldKey, Named, Namer};
use super::judge::Suspect;
use crate::digest::scramble;
use crate::interner::Interner;
use crate::machine::PAGE_SIZE;
use crate::module::ModuleAddress;
use crate::timeline::MappingCursor;

const MOST_REMEMBERED: usize = 1 << 15;

/// A verdict, and for each of a line's two accesses its field or, failing that, its instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct CauseKey {
    verdict: u64,
    /// Sorted, since which side pays more varies from line to line.
    sides: [[u64; 2]; 2],
}

impl CauseKey {
    /// Starts a side that is a field. No instruction's words do.
    const FIELD: u64 = u64::MAX;

    pub fn digest(self) -> u64 {
        self.sides.as_flattened().iter().fold(self.verdict, |digest, word| scramble(digest ^ word))
    }
}

/// The number of a global variable, if there is one.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(super) struct VariableId(u64);

impl VariableId {
    pub const NONE: Self = Self(u64::MAX);

    /// Its name, among [`Keyer::into_variables`].
    pub fn name(self, variables: &[String]) -> Option<String> {
        variables.get(self.0 as usize).cloned()
    }
}

impl Suspect {
    pub fn name(&self, context: Context, namer: &mut Namer) -> [Named; 2] {
        namer.name_pair(self.exact_code(&mut MappingCursor::new(context.timeline)), self.data)
    }
}

/// The fields of a line's two accesses, and the variable that both are to.
type Names = ([Option<u32>; 2], VariableId);

pub(super) struct Keyer<'n, 'a> {
    context: Context<'a>,
    namer: &'n mut Namer<'a>,
    cursor: MappingCursor<'a>,
    fields: Interner<FieldKey>,
    variables: Interner<String>,
    /// Outside of globals, names follow from the instructions and the offsets in the page.
    inferred: HashMap<([Option<ModuleAddress>; 2], [u64; 2]), Names>,
}

impl<'n, 'a> Keyer<'n, 'a> {
    pub fn new(context: Context<'a>, namer: &'n mut Namer<'a>) -> Self {
        Self {
            context,
            namer,
            cursor: MappingCursor::new(context.timeline),
            fields: Interner::default(),
            variables: Interner::default(),
            inferred: HashMap::new(),
        }
    }

    /// A line's cause, and the variable that both of its accesses are to.
    pub fn key(&mut self, suspect: &Suspect) -> (CauseKey, VariableId) {
        let (fields, variable) = self.names(suspect);
        let mut sides = [0, 1].map(|side| match fields[side] {
            Some(field) => [CauseKey::FIELD, field.into()],
            None => CodeKey::of(&mut self.cursor, suspect.code[side]).words(),
        });
        sides.sort_unstable();
        (CauseKey { verdict: suspect.line.verdict() as u64, sides }, variable)
    }

    fn names(&mut self, suspect: &Suspect) -> Names {
        if suspect.data.iter().any(|&data| self.namer.may_be_global(data)) {
            return self.look_up(suspect);
        }
        let code = suspect.exact_code(&mut self.cursor);
        if !code.iter().flatten().any(|at| self.namer.may_infer(at)) {
            return ([None; 2], VariableId::NONE);
        }
        let key = (code, suspect.data.map(|data| data.address % PAGE_SIZE));
        if let Some(&names) = self.inferred.get(&key) {
            return names;
        }
        if self.inferred.len() == MOST_REMEMBERED {
            self.inferred.clear();
        }
        let names = self.look_up(suspect);
        *self.inferred.entry(key).or_insert(names)
    }

    fn look_up(&mut self, suspect: &Suspect) -> Names {
        let names = suspect.name(self.context, self.namer).map(|named| named.name);
        let fields =
            names.each_ref().map(|name| Some(self.fields.number(FieldKey::of(name.as_ref()?)?)));
        let [first, second] = names.each_ref().map(|name| name.as_ref()?.variable.as_ref());
        let variable =
            first.filter(|_| first == second).map(|name| self.variables.number(name.clone()));
        (fields, variable.map_or(VariableId::NONE, |number| VariableId(number.into())))
    }

    pub fn into_variables(self) -> Vec<String> {
        self.variables.into_values()
    }
}
