//! Types, variables and functions from DWARF.

mod definitions;
mod entry;
mod function;
mod globals;
mod index;
mod location;
mod scan;
mod types;

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;

use super::path::Fuel;
use super::source::{Function, Source, TypedVariable, fits};
use super::types::{TypeId, TypeKey, Types};
use crate::symbols::dwarf::{Dwarf, Unit, UnitId};
use crate::symbols::table::Variable;
use definitions::Definitions;
use entry::Entry;
use globals::Mentions;
use index::UnitIndex;

/// For one variable or function, in attributes, members and bytes of names. The largest real ones
/// need a small part of it, and a module that needs more is not read again.
const FUEL: usize = 1 << 25;

pub(super) struct DwarfSource<'a> {
    dwarf: Dwarf<'a>,
    types: Types,
    indexes: HashMap<UnitId, Option<Rc<UnitIndex<'a>>>>,
    mentions: Option<Rc<Mentions>>,
    definitions: Definitions,
    fuel: Fuel,
    /// Whether symbols and DWARF agree on the addresses of variables. In kernel modules they do not.
    has_addresses: bool,
}

impl<'a> DwarfSource<'a> {
    pub(super) fn new(dwarf: Dwarf<'a>, has_addresses: bool) -> Self {
        let (types, indexes, definitions) = Default::default();
        Self {
            dwarf,
            types,
            indexes,
            mentions: None,
            definitions,
            fuel: Fuel::new(FUEL),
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

    fn entry(&self, id: UnitId, offset: gimli::UnitOffset) -> Option<Entry<'a>> {
        self.entry_in(self.dwarf.unit(id)?, offset)
    }

    fn entry_in(&self, unit: Arc<Unit<'a>>, offset: gimli::UnitOffset) -> Option<Entry<'a>> {
        self.spend(0)?;
        let die = self.dwarf.checked(unit.get().entry(offset))?;
        self.spend(1 + die.attrs().len())?;
        Some(Entry { unit, die })
    }

    fn typed(
        &mut self,
        id: UnitId,
        offset: gimli::UnitOffset,
        symbol: &Variable,
    ) -> Option<TypedVariable> {
        let entry = self.entry(id, offset)?;
        let ty = self.load(self.type_of(&entry)?)?;
        // An array that is declared without its length has only its name to go by.
        let is_unsized =
            self.types[ty].is_open_ended && entry.name() == Some(symbol.name.as_bytes());
        let declared = self.origins(&entry).find_map(|entry| entry.declaration());
        (is_unsized || fits(&self.types[ty], symbol)).then_some(TypedVariable { ty, declared })
    }

    fn defined_in(&mut self, id: UnitId, symbol: &Variable) -> Option<TypedVariable> {
        let index = self.index(id)?;
        index.variables_at(symbol.addresses.start).find_map(|offset| self.typed(id, offset, symbol))
    }

    fn known_to(&mut self, code: u64, symbol: &Variable) -> Option<TypedVariable> {
        let id = self.dwarf.unit_id_at(code)?;
        self.defined_in(id, symbol).or_else(|| {
            let offset = self.index(id)?.external(&symbol.name)?;
            self.typed(id, offset, symbol)
        })
    }

    fn by_name(&mut self, symbol: &Variable) -> Option<TypedVariable> {
        let ids: Vec<_> = self.dwarf.unit_ids().collect();
        let named = |id| Some((id, self.index(id)?.defined(&symbol.name)?));
        let [(id, offset)] = ids.into_iter().filter_map(named).collect::<Vec<_>>()[..] else {
            return None;
        };
        self.typed(id, offset, symbol)
    }

    fn by_address(&mut self, symbol: &Variable) -> Option<TypedVariable> {
        let mentions =
            self.mentions.get_or_insert_with(|| Mentions::new(&self.dwarf).into()).clone();
        [Mentions::units_with, Mentions::units_merging].into_iter().find_map(|guess| {
            let units = guess(&mentions, &self.dwarf, symbol.addresses.start);
            units.into_iter().find_map(|id| self.defined_in(id, symbol))
        })
    }
}

impl Source for DwarfSource<'_> {
    fn types(&self) -> &Types {
        &self.types
    }

    fn load(&mut self, key: TypeKey) -> Option<TypeId> {
        self.load_nested(key, 0)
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

    fn result_of(&mut self, callee: u64, caller: u64) -> Option<TypeKey> {
        let id = self.dwarf.unit_id_at(caller)?;
        let function = self.index(id)?.function_at(callee).filter(|it| it.entry == callee)?;
        self.type_of(&self.entry(id, function.offset)?)
    }
}
