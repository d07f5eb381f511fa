//! What naming needs from debug information, whatever its format.

mod btf;
mod callees;
mod catalog;
mod dwarf;
mod thread_locals;

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::holder::Holder;
use super::types::{
    DEEPEST_ENTRY, Fuel, Position, Shape, Target, Type, TypeId, TypeKey, Types, UnknownIndex,
};
use super::{Declaration, Language};
use crate::code::Variable;
use crate::dwarf::UnitId;
use crate::elf::Elf;
use crate::instruction::Register;
pub(super) use callees::Callee;
pub(super) use catalog::{Catalog, symbols_in};
pub(super) use thread_locals::is_thread_local;

/// The types, variables and functions of one module.
pub(crate) trait TypeSource<'a>: Send {
    /// Another source for the same module, with no types loaded.
    fn sibling(&self) -> Option<Box<dyn TypeSource<'a> + 'a>> {
        None
    }

    /// The unit of some code, if the source has siblings.
    fn unit_at(&self, _code: u64) -> Option<UnitId> {
        None
    }

    /// The types that have been loaded.
    fn types(&self) -> &Types;

    fn types_mut(&mut self) -> &mut Types;

    /// Reads a type anew. Those that it holds are loaded at `depth`.
    fn read(&mut self, key: TypeKey, depth: usize) -> Option<Type>;

    /// Notes that the debug information is damaged.
    fn damaged(&self, cause: &str);

    /// Describes a symbol. The code at `user` refers to it, which can spare a search.
    fn variable(&mut self, symbol: &Variable, user: Option<u64>) -> Option<TypedVariable>;

    /// Where the function that holds an address starts.
    fn entry_of(&mut self, code: u64) -> Option<u64>;

    /// The function that holds an address.
    fn function(&mut self, code: u64) -> Option<Function>;

    /// A function that has a symbol, and whose code is described only as that of an identical one.
    fn merged_function(&mut self, _: &Elf, _name: &str, _code: Range<u64>) -> Option<Function> {
        None
    }

    /// The types that the function at `callee` returns, where that is quick to tell.
    fn results_of(&mut self, callee: u64, caller: u64) -> Option<Vec<TypeKey>>;

    /// The Go type that has its descriptor at an address, or else the type of that map's values.
    fn described_by(&mut self, _descriptor: u64, _of_values: bool) -> Option<TypeKey> {
        None
    }

    /// Loads a type, once.
    fn load(&mut self, key: TypeKey, depth: usize) -> Option<TypeId> {
        let id = self.types_mut().begin(key).unwrap_or_else(|| {
            let ty = (depth < DEEPEST_ENTRY).then(|| self.read(key, depth + 1))??;
            self.types_mut().finish(key, ty)
        });
        if id.is_none() {
            self.damaged("a type is malformed, holds itself or nests too deeply");
        }
        id
    }

    /// Loads a type for another to hold.
    fn held(&mut self, key: TypeKey, depth: usize) -> Option<Arc<Type>> {
        self.load(key, depth).map(|id| self.types()[id].clone())
    }

    /// What the pointer at a place in a type points to, unless a union makes that doubtful.
    /// `outer` is what the object of that type is called.
    fn pointee_at(
        &mut self,
        ty: TypeId,
        target: Target,
        outer: Option<&Holder>,
        fuel: &Fuel,
    ) -> Option<Pointee> {
        let root = self.types()[ty].clone();
        let place = Position::find(&root, target, fuel)?;
        let keys: Option<Vec<_>> = place.pointees().collect();
        let pointees: Option<Vec<_>> = keys?.into_iter().map(|key| self.load(key, 0)).collect();
        let (pointees, types) = (pointees?, self.types());
        let first = *pointees.first()?;
        let agree = pointees.iter().all(|&other| types[first].is_same(&types[other]));
        let element = outer.filter(|_| place.unknown_index == UnknownIndex::Objects);
        (agree && !matches!(types[first].shape, Shape::Opaque)).then(|| Pointee {
            ty: first,
            stride: if place.is_in_sequence() { types[first].size } else { 0 },
            holder: Holder::of(&place, element.map(Holder::element).as_ref().or(outer)),
        })
    }

    /// What a type points to, if it is a plain pointer.
    fn pointee(&mut self, pointer: TypeKey) -> Option<TypeId> {
        let pointer = self.load(pointer, 0)?;
        let Shape::Pointer(target) = self.types()[pointer].shape else { return None };
        self.load(target?, 0).filter(|&ty| !matches!(self.types()[ty].shape, Shape::Opaque))
    }
}

/// Whether a symbol can be of a type. Variables of no size share their address with the next.
pub(crate) fn fits(ty: &Type, symbol: &Variable) -> bool {
    (1..=symbol.addresses.end - symbol.addresses.start).contains(&ty.size)
}

#[derive(Clone)]
pub(crate) struct TypedVariable {
    pub ty: TypeId,
    pub declared: Option<Declaration>,
}

/// A function's code, and where its variables and those of its inlined calls are kept.
#[derive(Default)]
pub(crate) struct Function {
    /// The first starts at the entry point.
    pub code: Vec<Range<u64>>,
    pub pointers: Vec<Pointer>,
    pub locals: Vec<Local>,
    /// The types that calls return, by their return address.
    pub results: HashMap<u64, TypeKey>,
    /// The return addresses of calls that never return.
    pub dead_ends: HashSet<u64>,
    /// The struct that it returns, if its caller passes the memory for that.
    pub result_in_memory: Option<TypeId>,
    /// What it has captured, if it is a closure of Rust.
    pub captures: Option<TypeId>,
    pub language: Option<Language>,
}

/// What a pointer leads to.
#[derive(Clone)]
pub(crate) struct Pointee {
    pub ty: TypeId,
    /// The size of each element if it leads into an array, and otherwise zero.
    pub stride: u64,
    pub holder: Option<Holder>,
}

impl Pointee {
    pub fn of_type(ty: TypeId) -> Self {
        Self { ty, stride: 0, holder: None }
    }
}

/// In some code, a register points `offset` bytes into an object.
pub(crate) struct Pointer {
    pub code: Range<u64>,
    pub register: Register,
    pub to: Pointee,
    pub offset: i64,
    /// Whether the register may turn out to point to something else, as in a type switch.
    pub is_passing: bool,
}

/// In some code, `bytes` of a variable lie at an offset from a register.
pub(crate) struct Local {
    pub code: Range<u64>,
    /// None stands for the canonical frame address: the caller's stack pointer.
    pub base: Option<Register>,
    pub offset: i64,
    pub ty: TypeId,
    pub bytes: Range<u64>,
    pub name: Option<Holder>,
}
