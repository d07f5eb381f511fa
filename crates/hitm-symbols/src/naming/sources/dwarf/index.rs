//! The functions and static variables of one unit, from one pass over it.

use std::ops::Range;
use std::sync::Arc;

use gimli::{Abbreviation, UnitOffset};
use hashbrown::HashMap;

use super::location::{self, Location};
use crate::dwarf::{Entry, Scan, Unit, has_code};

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
    variables: Vec<(u64, UnitOffset)>,
    /// The variables at the top level, by name.
    defined: HashMap<&'a [u8], UnitOffset>,
    external: HashMap<&'a [u8], UnitOffset>,
    /// The variables that have a symbol but no location, as thread-local ones have on AArch64.
    pub unplaced: Vec<UnitOffset>,
    /// Where the entries at the top level start or stop being those of Rust's standard library.
    standard_bounds: Vec<UnitOffset>,
}

impl<'a> UnitIndex<'a> {
    pub fn new(unit: &Arc<Unit<'a>>) -> gimli::Result<Self> {
        let mut index = Self::default();
        let mut scan = Scan::new(unit)?;
        while let Some((depth, abbreviation)) = scan.next()? {
            let is_inside = index.standard_bounds.len() % 2 == 1;
            let is_namespace = abbreviation.tag() == gimli::DW_TAG_namespace;
            if depth == 1 && (is_namespace || is_inside) {
                let name = scan.read_name()?.filter(|_| is_namespace);
                if is_inside != matches!(name, Some(b"core" | b"alloc" | b"std" | b"hashbrown")) {
                    index.standard_bounds.push(scan.entry().die.offset());
                }
            }
            match abbreviation.tag() {
                gimli::DW_TAG_subprogram if has_code(abbreviation) => {
                    let ranges = index.add_function(scan.read()?)?;
                    scan.spend(ranges * size_of::<(Range<u64>, FunctionEntry)>())?;
                }
                gimli::DW_TAG_variable if depth == 1 => {
                    let name = scan.read_name()?;
                    index.add_variable(scan.entry(), name);
                }
                gimli::DW_TAG_variable if has_one_location(abbreviation) => {
                    index.add_variable(scan.read()?, None);
                }
                gimli::DW_TAG_variable if has_symbol(abbreviation) => {
                    index.unplaced.push(scan.read()?.die.offset());
                }
                // Its static variables are described with the function that it is a copy of.
                gimli::DW_TAG_inlined_subroutine => scan.skip_children(abbreviation)?,
                _ => {}
            }
        }
        index.variables.sort_unstable();
        index.functions.sort_by_key(|(code, _)| code.start);
        Ok(index)
    }

    /// Returns how many parts it has.
    fn add_function(&mut self, entry: &Entry<'a>) -> gimli::Result<usize> {
        let (code, offset) = (entry.code()?, entry.die.offset());
        let function =
            |part: &Range<u64>| (part.clone(), FunctionEntry { offset, entry: code[0].start });
        self.functions.extend(code.iter().map(function));
        Ok(code.len())
    }

    fn add_variable(&mut self, entry: &Entry<'a>, name: Option<&'a [u8]>) {
        let expression = entry.die.attr(gimli::DW_AT_location).and_then(|it| it.exprloc_value());
        let pieces = expression.map(|expression| location::pieces(entry.unit.get(), expression));

        if let Some([(Range { end: u64::MAX, .. }, Location::Fixed(address))]) = pieces.as_deref() {
            self.variables.push((*address, entry.die.offset()));
            self.defined.extend(name.map(|name| (name, entry.die.offset())));
        } else if entry.has(gimli::DW_AT_declaration) {
            self.external.extend(name.map(|name| (name, entry.die.offset())));
        } else if !entry.has(gimli::DW_AT_location) {
            self.unplaced.push(entry.die.offset());
        }
    }

    pub fn function_at(&self, address: u64) -> Option<FunctionEntry> {
        let before = self.functions.partition_point(|(code, _)| code.start <= address);
        let (code, function) = self.functions[..before].last()?;
        code.contains(&address).then_some(*function)
    }

    /// Each part of each function.
    pub fn functions(&self) -> impl Iterator<Item = &(Range<u64>, FunctionEntry)> {
        self.functions.iter()
    }

    pub fn variables_at(&self, address: u64) -> impl Iterator<Item = UnitOffset> {
        let from = &self.variables[self.variables.partition_point(|it| it.0 < address)..];
        from.iter().take_while(move |it| it.0 == address).map(|it| it.1)
    }

    pub fn is_standard(&self, entry: UnitOffset) -> bool {
        self.standard_bounds.partition_point(|&bound| bound <= entry) % 2 == 1
    }

    pub fn external(&self, name: &str) -> Option<UnitOffset> {
        self.external.get(name.as_bytes()).copied()
    }

    pub fn defined(&self, name: &str) -> Option<UnitOffset> {
        self.defined.get(name.as_bytes()).copied()
    }
}

fn has_symbol(abbreviation: &Abbreviation) -> bool {
    abbreviation.attributes().iter().any(|it| it.name() == gimli::DW_AT_linkage_name)
}

fn has_one_location(abbreviation: &Abbreviation) -> bool {
    abbreviation.attributes().iter().any(|attribute| {
        attribute.name() == gimli::DW_AT_location
            && matches!(attribute.form(), gimli::DW_FORM_exprloc | gimli::DW_FORM_block1)
    })
}
