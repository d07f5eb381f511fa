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

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use gimli::UnitOffset;
use hashbrown::HashMap;

use super::{Function, TypeSource, TypedVariable};
use crate::code::Variable;
use crate::dwarf::{Dwarf, Entry, Unit, UnitId, is_record};
use crate::elf::Elf;
use crate::naming::types::{Fuel, Language, Type, TypeKey, Types};
use definitions::Definitions;
use go::GoTypes;
use index::UnitIndex;
use mentions::{Mentions, ThreadLocalMentions};

/// For one variable or function, in attributes, members and bytes of names. The largest real ones
/// need a small part of it, and a module that needs more is not read again.
const FUEL: usize = 1 << 25;

/// What it costs to keep an attribute or a location, so that they cannot fill memory.
pub(crate) const FUEL_TO_KEEP: usize = 16;

/// What is kept of one module's DWARF from one question to the next.
pub(crate) struct DwarfSource<'a> {
    dwarf: Dwarf<'a>,
    types: Types,
    indexes: HashMap<UnitId, Option<Rc<UnitIndex<'a>>>>,
    mentions: Option<Rc<Mentions>>,
    thread_locals: Option<ThreadLocalMentions>,
    definitions: Definitions,
    go_types: Option<GoTypes>,
    fuel: Fuel,
    /// Whether symbols and DWARF agree on the addresses of variables. In kernel modules they do not.
    has_addresses: bool,
}

impl<'a> DwarfSource<'a> {
    pub fn new(dwarf: Dwarf<'a>, has_addresses: bool) -> Self {
        let (types, indexes, mentions, thread_locals, definitions, go_types) = Default::default();
        let fuel = Fuel::new(FUEL);
        Self {
            dwarf,
            types,
            indexes,
            mentions,
            thread_locals,
            definitions,
            go_types,
            fuel,
            has_addresses,
        }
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

    fn index(&mut self, id: UnitId) -> Option<Rc<UnitIndex<'a>>> {
        let build = || {
            let unit = self.dwarf.unit(id)?;
            self.dwarf.count_read(&unit);
            self.dwarf.checked(UnitIndex::new(&unit)).map(Rc::new)
        };
        self.indexes.entry(id).or_insert_with(build).clone()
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

impl TypeSource for DwarfSource<'_> {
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
