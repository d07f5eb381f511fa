//! The functions and static variables of one unit, from one pass over it.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{Abbreviation, DebuggingInformationEntry, UnitOffset};

use super::entry::Entry;
use super::location::{self, Location};
use crate::symbols::dwarf::Unit;

#[derive(Clone, Copy)]
pub(super) struct FunctionEntry {
    pub offset: UnitOffset,
    /// The address at which it is entered.
    pub entry: u64,
}

#[derive(Default)]
pub(super) struct UnitIndex<'a> {
    /// In order of address.
    functions: Vec<(Range<u64>, FunctionEntry)>,
    variables: HashMap<u64, UnitOffset>,
    /// The variables at the top level, by name.
    defined: HashMap<&'a [u8], UnitOffset>,
    external: HashMap<&'a [u8], UnitOffset>,
}

impl<'a> UnitIndex<'a> {
    pub fn new(unit: &Arc<Unit<'a>>) -> gimli::Result<Self> {
        let mut index = Self::default();
        let mut entry = Entry { unit: unit.clone(), die: DebuggingInformationEntry::null() };
        let unit = unit.get();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (mut at_entry, is_top_level) = (entries.clone(), entries.next_depth() == 1);
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            entries.skip_attributes(abbreviation.attributes())?;
            match abbreviation.tag() {
                // Real functions have a range or two each.
                gimli::DW_TAG_subprogram
                    if crate::symbols::frames::has_code(abbreviation)
                        && index.functions.len() < entries.next_offset().0 =>
                {
                    at_entry.read_entry(&mut entry.die)?;
                    index.add_function(&entry)?;
                }
                gimli::DW_TAG_variable if is_top_level || has_one_location(abbreviation) => {
                    at_entry.read_entry(&mut entry.die)?;
                    index.add_variable(&entry, is_top_level);
                }
                _ => {}
            }
        }
        index.functions.sort_by_key(|(code, _)| code.start);
        Ok(index)
    }

    fn add_function(&mut self, entry: &Entry<'a>) -> gimli::Result<()> {
        let (code, offset) = (entry.code()?, entry.die.offset());
        let function =
            |part: &Range<u64>| (part.clone(), FunctionEntry { offset, entry: code[0].start });
        self.functions.extend(code.iter().map(function));
        Ok(())
    }

    fn add_variable(&mut self, entry: &Entry<'a>, is_top_level: bool) {
        let expression = entry.die.attr(gimli::DW_AT_location).and_then(|it| it.exprloc_value());
        let pieces = expression.map(|expression| location::pieces(entry.unit.get(), expression));
        let name = entry.name().filter(|_| is_top_level);
        if let Some([(Range { end: u64::MAX, .. }, Location::Fixed(address))]) = pieces.as_deref() {
            // A variable of no size shares its address with the next.
            self.variables.insert(*address, entry.die.offset());
            self.defined.extend(name.map(|name| (name, entry.die.offset())));
        } else if entry.has(gimli::DW_AT_declaration) {
            self.external.extend(name.map(|name| (name, entry.die.offset())));
        }
    }

    pub fn function_at(&self, address: u64) -> Option<FunctionEntry> {
        let before = self.functions.partition_point(|(code, _)| code.start <= address);
        let (code, function) = self.functions[..before].last()?;
        code.contains(&address).then_some(*function)
    }

    pub fn variable_at(&self, address: u64) -> Option<UnitOffset> {
        self.variables.get(&address).copied()
    }

    pub fn external(&self, name: &str) -> Option<UnitOffset> {
        self.external.get(name.as_bytes()).copied()
    }

    pub fn defined(&self, name: &str) -> Option<UnitOffset> {
        self.defined.get(name.as_bytes()).copied()
    }
}

fn has_one_location(abbreviation: &Abbreviation) -> bool {
    abbreviation.attributes().iter().any(|attribute| {
        attribute.name() == gimli::DW_AT_location
            && matches!(attribute.form(), gimli::DW_FORM_exprloc | gimli::DW_FORM_block1)
    })
}
