//! Types, variables and functions from DWARF.

mod entry;
mod function;
mod globals;
mod index;
mod location;
mod types;

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::source::{Function, Source, TypedVariable};
use super::types::{TypeId, TypeKey, Types};
use crate::symbols::dwarf::{Dwarf, Unit, UnitId};
use crate::symbols::table::Variable;
use entry::Entry;
use globals::Mentions;
use index::UnitIndex;

pub(super) struct DwarfSource<'a> {
    dwarf: Dwarf<'a>,
    types: Types,
    indexes: HashMap<UnitId, Option<Rc<UnitIndex<'a>>>>,
    mentions: Option<Mentions>,
    /// Whether symbols and DWARF agree on the addresses of variables. In kernel modules they do not.
    has_addresses: bool,
}

impl<'a> DwarfSource<'a> {
    pub(super) fn new(dwarf: Dwarf<'a>, has_addresses: bool) -> Self {
        let (types, indexes) = Default::default();
        Self { dwarf, types, indexes, mentions: None, has_addresses }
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
        let die = self.dwarf.checked(unit.get().entry(offset))?;
        Some(Entry { unit, die })
    }

    fn variable_entry(&mut self, symbol: &Variable, user: Option<u64>) -> Option<Entry<'a>> {
        let start = symbol.addresses.start;
        if let Some(id) = user.and_then(|code| self.dwarf.unit_id_at(code))
            && let Some(index) = self.index(id)
            && let Some(offset) = index.variable_at(start).or_else(|| index.external(&symbol.name))
        {
            return self.entry(id, offset);
        }
        if !self.has_addresses {
            let ids: Vec<_> = self.dwarf.unit_ids().collect();
            let named = |id| Some((id, self.index(id)?.defined(&symbol.name)?));
            let [(id, offset)] = ids.into_iter().filter_map(named).collect::<Vec<_>>()[..] else {
                return None;
            };
            return self.entry(id, offset);
        }
        let mentions = self.mentions.get_or_insert_with(|| Mentions::new(&self.dwarf));
        let units = mentions.likely_units(&self.dwarf, start);
        let defined = |id| Some((id, self.index(id)?.variable_at(start)?));
        let (id, offset) = units.into_iter().find_map(defined)?;
        self.entry(id, offset)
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
        let entry = self.variable_entry(symbol, user)?;
        let ty = self.load(self.type_of(&entry)?)?;
        let declared = self.origins(&entry).find_map(|entry| entry.declaration());
        Some(TypedVariable { ty, declared })
    }

    fn entry_of(&mut self, code: u64) -> Option<u64> {
        Some(self.index(self.dwarf.unit_id_at(code)?)?.function_at(code)?.entry)
    }

    fn function(&mut self, code: u64) -> Option<Function> {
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
