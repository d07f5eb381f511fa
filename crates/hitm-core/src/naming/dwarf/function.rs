//! Where a function keeps its variables.

use std::ops::Range;

use gimli::{AttributeValue, DebuggingInformationEntry, Expression};

use super::DwarfSource;
use super::entry::Entry;
use super::location::{self, Location};
use crate::instruction::Register;
use crate::naming::path::{Fuel, Target};
use crate::naming::source::{Function, Local, Pointer, Source};
use crate::naming::types::TypeId;
use crate::symbols::dwarf::Reader;

/// In entries, locations and members of types. The largest real functions need a tenth of it.
const FUEL: usize = 1 << 22;

/// What one location costs, so that they cannot fill memory.
const FUEL_PER_LOCATION: usize = 8;

struct Reading {
    function: Function,
    /// The register and offset, where none stands for the canonical frame address.
    frame_base: Option<(Option<Register>, i64)>,
    fuel: Fuel,
}

impl<'a> DwarfSource<'a> {
    pub(super) fn read_function(&mut self, mut entry: Entry<'a>) -> Option<Function> {
        let held = entry.unit.clone();
        let unit = held.get();
        let root = self.entry_in(held.clone(), unit.header.root_offset())?;
        let language = root.die.attr_value(gimli::DW_AT_language);
        let function = Function {
            code: self.dwarf.checked(entry.code())?,
            has_many_results: language == Some(AttributeValue::Language(gimli::DW_LANG_Go)),
            ..Function::default()
        };
        let mut scopes = vec![(0, function.code.clone())];
        let mut reading =
            Reading { function, frame_base: frame_base(&entry), fuel: Fuel::new(FUEL) };
        let mut entries = self.dwarf.checked(unit.entries_raw(Some(entry.die.offset())))?;
        self.dwarf.checked(entries.read_entry(&mut DebuggingInformationEntry::null()))?;
        while entries.next_depth() > 0 && !entries.is_empty() {
            if reading.fuel.spend(1).is_none() {
                self.dwarf.damaged("a function has variables beyond reason");
                return None;
            }
            let depth = entries.next_depth();
            while scopes.pop_if(|(open, _)| *open >= depth).is_some() {}
            if !self.dwarf.checked(entries.read_entry(&mut entry.die))? {
                continue;
            }
            match entry.die.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    self.add_variable(&mut reading, &entry, &scopes.last()?.1);
                }
                gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site => {
                    self.add_call(&mut reading.function, &entry);
                }
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine => {
                    let code = self.dwarf.checked(entry.code())?;
                    reading.fuel.spend(code.len());
                    scopes.push((depth, code));
                }
                // A nested function has its own frame.
                gimli::DW_TAG_subprogram => scopes.push((depth, Vec::new())),
                _ => {}
            }
        }
        Some(reading.function)
    }

    fn add_call(&self, function: &mut Function, call: &Entry<'a>) -> Option<()> {
        let after = call.die.attr_value(gimli::DW_AT_call_return_pc);
        let after = after.or_else(|| call.die.attr_value(gimli::DW_AT_low_pc))?;
        let callee = self.referent(call, gimli::DW_AT_call_origin);
        let callee = callee.or_else(|| self.referent(call, gimli::DW_AT_abstract_origin))?;
        function.results.insert(call.unit.get().attr_address(after).ok()??, self.type_of(&callee)?);
        Some(())
    }

    fn add_variable(
        &mut self,
        reading: &mut Reading,
        variable: &Entry<'a>,
        scope: &[Range<u64>],
    ) -> Option<()> {
        let locations = self.dwarf.checked(locations(variable, scope, &reading.fuel))?;
        locations.first()?;
        let ty = self.load(self.type_of(variable)?)?;
        for (code, expression) in locations {
            for (bytes, location) in location::pieces(variable.unit.get(), expression) {
                reading.fuel.spend(FUEL_PER_LOCATION)?;
                let bytes = bytes.start..bytes.end.min(self.types[ty].size);
                self.add_piece(reading, ty, code.clone(), bytes, location);
            }
        }
        Some(())
    }

    fn add_piece(
        &mut self,
        reading: &mut Reading,
        ty: TypeId,
        code: Range<u64>,
        bytes: Range<u64>,
        location: Location,
    ) -> Option<()> {
        let function = &mut reading.function;
        let start = i64::try_from(bytes.start).ok()?;
        let mut pointee = || {
            let target = Target { offset: start, stride: 0, size: 8, may_repeat: false };
            self.pointee_at(ty, target, &reading.fuel)
        };
        match location {
            Location::Value(register, excess) => {
                let (ty, offset) = (pointee()?, excess.checked_neg()?);
                // The address of a scalar field says nothing of the struct around it.
                let target = &self.types[ty];
                if target.is_record() || offset.unsigned_abs() <= target.size {
                    function.pointers.push(Pointer { code, register, ty, offset });
                }
            }
            Location::EntryValue(register) => {
                let entry = function.code.first()?.start;
                let code = entry..entry + 1;
                function.pointers.push(Pointer { code, register, ty: pointee()?, offset: 0 });
            }
            Location::Memory(register, offset) => {
                if self.types[ty].is_record() {
                    let (code, offset) = (code.clone(), start.checked_sub(offset)?);
                    function.pointers.push(Pointer { code, register, ty, offset });
                }
                function.locals.push(Local { code, base: Some(register), offset, ty, bytes });
            }
            Location::Frame(offset) => {
                let (base, start) = reading.frame_base?;
                let offset = start.checked_add(offset)?;
                function.locals.push(Local { code, base, offset, ty, bytes });
            }
            Location::CallFrame => {
                function.locals.push(Local { code, base: None, offset: 0, ty, bytes });
            }
            Location::Fixed(_) => {}
        }
        Some(())
    }
}

fn frame_base(function: &Entry<'_>) -> Option<(Option<Register>, i64)> {
    let expression = function.die.attr(gimli::DW_AT_frame_base)?.exprloc_value()?;
    match location::pieces(function.unit.get(), expression).first()?.1 {
        Location::CallFrame => Some((None, 0)),
        Location::Value(register, offset) | Location::Memory(register, offset) => {
            Some((Some(register), offset))
        }
        _ => None,
    }
}

type Locations<'a> = Vec<(Range<u64>, Expression<Reader<'a>>)>;

/// A variable's locations and the code in which each holds.
fn locations<'a>(
    variable: &Entry<'a>,
    scope: &[Range<u64>],
    fuel: &Fuel,
) -> gimli::Result<Locations<'a>> {
    let mut locations = Vec::new();
    let Some(attribute) = variable.die.attr(gimli::DW_AT_location) else { return Ok(locations) };
    if let Some(expression) = attribute.exprloc_value() {
        fuel.spend(scope.len());
        locations.extend(scope.iter().map(|code| (code.clone(), expression)));
    } else if let Some(mut list) = variable.unit.get().attr_locations(attribute.value())? {
        while let Some(entry) = list.next()?
            && fuel.spend(FUEL_PER_LOCATION).is_some()
        {
            locations.push((entry.range.begin..entry.range.end, entry.data));
        }
    }
    Ok(locations)
}
