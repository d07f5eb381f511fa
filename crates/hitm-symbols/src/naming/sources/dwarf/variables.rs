//! The ways to find the entry of a global variable.

use gimli::UnitOffset;

use super::DwarfSource;
use super::mentions::Mentions;
use crate::code::{Variable, demangle};
use crate::dwarf::UnitId;
use crate::naming::sources::thread_locals::{THREAD_LOCALS, is_thread_local};
use crate::naming::sources::{TypeSource, TypedVariable, fits};

impl<'a> DwarfSource<'a> {
    fn typed(
        &mut self,
        id: UnitId,
        offset: UnitOffset,
        symbol: &Variable,
    ) -> Option<TypedVariable> {
        let entry = self.entry(id, offset)?;
        let ty = self.load(self.type_of(&entry)?, 0)?;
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

    pub(super) fn known_to(&mut self, code: u64, symbol: &Variable) -> Option<TypedVariable> {
        let id = self.dwarf.unit_id_at(code)?;
        self.defined_in(id, symbol).or_else(|| {
            let offset =
                self.index(id)?.external(&symbol.name).or_else(|| self.unplaced(id, symbol))?;
            self.typed(id, offset, symbol)
        })
    }

    /// The one entry that has a thread-local variable's name and no location.
    fn unplaced(&mut self, id: UnitId, symbol: &Variable) -> Option<UnitOffset> {
        let index = self.index(id).filter(|_| is_thread_local(symbol.addresses.start))?;
        let name = |offset| {
            let entry = self.entry(id, offset)?;
            let linked = self.origins(&entry).find_map(|it| it.text(gimli::DW_AT_linkage_name));
            linked.or(entry.name()).map(demangle)
        };
        let mut named =
            index.unplaced.iter().filter(|&&it| name(it).as_ref() == Some(&symbol.name));
        named.next().copied().filter(|_| named.next().is_none())
    }

    pub(super) fn by_name(&mut self, symbol: &Variable) -> Option<TypedVariable> {
        let ids: Vec<_> = self.dwarf.unit_ids().collect();
        let named = |id| Some((id, self.index(id)?.defined(&symbol.name)?));
        let [(id, offset)] = ids.into_iter().filter_map(named).collect::<Vec<_>>()[..] else {
            return None;
        };
        self.typed(id, offset, symbol)
    }

    pub(super) fn by_address(&mut self, symbol: &Variable) -> Option<TypedVariable> {
        if is_thread_local(symbol.addresses.start) {
            let offset = symbol.addresses.start - THREAD_LOCALS;
            let units = self.shared.mentions.units_with_thread_local(&self.dwarf, offset);
            return units.into_iter().find_map(|id| self.defined_in(id, symbol));
        }
        [Mentions::units_with, Mentions::units_merging].into_iter().find_map(|guess| {
            let units = guess(&self.shared.mentions, &self.dwarf, symbol.addresses.start);
            units.into_iter().find_map(|id| self.defined_in(id, symbol))
        })
    }
}
