//! Types, variables and functions from DWARF.

mod closures;
mod definitions;
mod erased;
mod function;
mod go;
mod index;
mod location;
mod mentions;
mod merged;
mod references;
mod types;
mod variables;

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;
use gimli::UnitOffset;

use super::{Function, TypeSource, TypedVariable};
use crate::code::Variable;
use crate::dwarf::{ByUnit, Dwarf, Entry, Unit, UnitId, is_record};
use crate::elf::Elf;
use crate::naming::types::{Fuel, Language, Type, TypeKey, Types};
use definitions::Definitions;
use go::GoTypes;
use index::UnitIndex;
use mentions::Mentions;

/// For one variable or function, in attributes, members and bytes of names. The largest real ones
/// need a small part of it, and a module that needs more is not read again.
const FUEL: usize = 1 << 25;

/// What it costs to keep an attribute or a location, so that they cannot fill memory.
pub(crate) const FUEL_TO_KEEP: usize = 16;

/// What is kept of one module's DWARF from one question to the next.
pub(crate) struct DwarfSource<'a> {
    dwarf: Arc<Dwarf<'a>>,
    shared: Arc<Shared<'a>>,
    types: Types,
    fuel: Fuel,
    /// Whether symbols and DWARF agree on the addresses of variables. In kernel modules they do not.
    has_addresses: bool,
}

/// What a source has in common with its siblings.
#[derive(Default)]
struct Shared<'a> {
    indexes: ByUnit<UnitIndex<'a>>,
    mentions: Mentions,
    definitions: Definitions,
    go_types: OnceLock<GoTypes>,
}

impl<'a> DwarfSource<'a> {
    pub fn new(dwarf: Dwarf<'a>, has_addresses: bool) -> Self {
        let (shared, types) = Default::default();
        Self { dwarf: dwarf.into(), shared, types, fuel: Fuel::new(FUEL), has_addresses }
    }

    fn spend(&self, amount: usize) -> Option<()> {
        let left = self.fuel.spend(amount);
        if left.is_none() {
            self.dwarf.damaged("a type or function is large beyond reason");
        }
        left
    }

    fn refuel(&mut self) -> Option<()> {
        self.spend(0).map(|()| self.fuel = Fuel::new(FUEL))
    }

    fn index(&self, id: UnitId) -> Option<Arc<UnitIndex<'a>>> {
        self.shared.indexes.get(id, || {
            let unit = self.dwarf.unit(id)?;
            self.dwarf.count_read(&unit);
            self.dwarf.checked(UnitIndex::new(&unit)).map(Arc::new)
        })
    }

    fn entry(&self, id: UnitId, offset: UnitOffset) -> Option<Entry<'a>> {
        self.entry_at((self.dwarf.unit(id)?, offset))
    }

    fn entry_at(&self, (unit, offset): (Arc<Unit<'a>>, UnitOffset)) -> Option<Entry<'a>> {
        self.spend(0)?;
        self.dwarf
            .entry(unit, offset)
            .filter(|entry| self.spend(1 + entry.die.attrs().len()).is_some())
    }
}

impl<'a> TypeSource<'a> for DwarfSource<'a> {
    fn sibling(&self) -> Option<Box<dyn TypeSource<'a> + 'a>> {
        let (dwarf, shared, types) = (self.dwarf.clone(), self.shared.clone(), Types::default());
        Some(Box::new(Self { dwarf, shared, types, fuel: Fuel::new(FUEL), ..*self }))
    }

    fn unit_at(&self, code: u64) -> Option<UnitId> {
        self.dwarf.unit_id_at(code)
    }

    fn types(&self) -> &Types {
        &self.types
    }

    fn types_mut(&mut self) -> &mut Types {
        &mut self.types
    }

    fn read(&mut self, key: TypeKey, depth: usize) -> Option<Type> {
        let TypeKey::Dwarf(unit, offset) = key else { return None };
        let entry = self.entry(unit, offset)?;
        let mut ty = self.read_type(&entry, depth)?;
        if is_record(entry.die.tag()) && ty.origin.is_none() {
            ty.origin = Some(FixedState::default().hash_one((Arc::as_ptr(&self.dwarf), key)));
        }
        if is_record(entry.die.tag()) && self.is_standard(&entry) {
            ty.is_standard = true;
            self.restore_element_type(&entry, &mut ty);
        }
        self.restore_stored_type(&entry, &mut ty, depth);
        ty.align_to(entry.number(gimli::DW_AT_alignment));
        Some(ty)
    }

    fn damaged(&self, cause: &str) {
        self.dwarf.damaged(cause);
    }

    fn variable(&mut self, symbol: &Variable, user: Option<u64>) -> Option<TypedVariable> {
        self.refuel()?;
        user.and_then(|code| self.known_to(code, symbol)).or_else(|| match self.has_addresses {
            true => self.by_address(symbol),
            false => self.by_name(symbol),
        })
    }

    fn entry_of(&mut self, code: u64) -> Option<u64> {
        Some(self.index(self.dwarf.unit_id_at(code)?)?.function_at(code)?.entry)
    }

    fn function(&mut self, code: u64) -> Option<Function> {
        self.refuel()?;
        let id = self.dwarf.unit_id_at(code)?;
        let offset = self.index(id)?.function_at(code)?.offset;
        self.read_function(self.entry(id, offset)?)
    }

    fn merged_function(&mut self, image: &Elf, name: &str, code: Range<u64>) -> Option<Function> {
        self.refuel()?;
        self.read_merged(image, name, code)
    }

    fn results_of(&mut self, callee: u64, caller: u64) -> Option<Vec<TypeKey>> {
        let mut id = self.dwarf.unit_id_at(caller)?;
        let calling = self.index(id)?.function_at(caller)?;
        let language = self.language(&self.entry(id, calling.offset)?);
        // The others describe their calls, so that the units of their callees need not be read.
        if matches!(language, Some(Language::Go | Language::Rust)) {
            id = self.dwarf.unit_id_at(callee)?;
        }
        let function = self.index(id)?.function_at(callee).filter(|it| it.entry == callee)?;
        let function = self.entry(id, function.offset)?;
        if language != Some(Language::Go) {
            return Some(vec![self.type_of(&function)?]);
        }
        self.go_results(&function)
    }

    fn described_by(&mut self, descriptor: u64, of_values: bool) -> Option<TypeKey> {
        self.go_type(descriptor, of_values)
    }
}
