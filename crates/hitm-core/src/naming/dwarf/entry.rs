//! Entries, their attributes and the references between them.

use std::ops::Range;
use std::sync::Arc;

use gimli::{AttributeValue, DebuggingInformationEntry, DwAt};

use super::DwarfSource;
use super::scan::Scan;
use crate::naming::Declaration;
use crate::naming::types::TypeKey;
use crate::symbols::dwarf::{Reader, Unit, is_linked};
use crate::symbols::lines::file_path;

/// An inlined copy refers to its origin, and that to its declaration. Longer chains are loops.
const LONGEST_CHAIN: usize = 8;

/// What it costs to keep an attribute or a location, so that they cannot fill memory.
pub(super) const FUEL_TO_KEEP: usize = 16;

const MOST_RANGES: usize = 4096;

/// An entry and its unit.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub unit: Arc<Unit<'a>>,
    pub die: DebuggingInformationEntry<Reader<'a>>,
}

impl<'a> Entry<'a> {
    pub fn name(&self) -> Option<&'a [u8]> {
        let name = self.die.attr_value(gimli::DW_AT_name)?;
        Some(self.unit.get().attr_string(name).ok()?.slice())
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.die.attr(name)?.udata_value()
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.die.has_attr(name)
    }

    pub fn declaration(&self) -> Option<Declaration> {
        let AttributeValue::FileIndex(file) = self.die.attr_value(gimli::DW_AT_decl_file)? else {
            return None;
        };
        let line = self.number(gimli::DW_AT_decl_line)?.try_into().ok()?;
        Some(Declaration { file: file_path(self.unit.with_lines(), file)?.into(), line })
    }

    /// The code of a function or scope.
    pub fn code(&self) -> gimli::Result<Vec<Range<u64>>> {
        let mut list = self.unit.get().die_ranges(&self.die)?;
        let ranges = std::iter::from_fn(|| list.next().transpose()).take(MOST_RANGES);
        let mut code: Vec<_> =
            ranges.map(|range| range.map(|it| it.begin..it.end)).collect::<Result<_, _>>()?;
        code.retain(is_linked);
        Ok(code)
    }
}

impl<'a> DwarfSource<'a> {
    /// The entries directly inside one, but for functions.
    pub(super) fn children(&self, parent: &Entry<'a>) -> Option<Vec<Entry<'a>>> {
        let mut scan = self.dwarf.checked(Scan::within(&parent.unit, parent.die.offset()))?;
        let mut children = Vec::new();
        while let Some((depth, abbreviation)) = self.dwarf.checked(scan.next())? {
            let attributes = 1 + abbreviation.attributes().len();
            self.spend(attributes)?;
            if depth == 1 && abbreviation.tag() != gimli::DW_TAG_subprogram {
                self.spend(attributes * FUEL_TO_KEEP)?;
                children.push(self.dwarf.checked(scan.read())?.clone());
            }
        }
        Some(children)
    }

    pub(super) fn name(&self, entry: &Entry<'a>) -> Option<&'a [u8]> {
        entry.name().filter(|name| self.spend(name.len()).is_some())
    }

    /// The entry that an attribute refers to.
    pub(super) fn referent(&self, entry: &Entry<'a>, name: DwAt) -> Option<Entry<'a>> {
        let (unit, offset) = self.dwarf.follow(&entry.unit, entry.die.attr_value(name)?)?;
        self.entry_in(unit, offset)
    }

    /// The type that an attribute refers to.
    pub(super) fn key(&self, entry: &Entry<'a>, name: DwAt) -> Option<TypeKey> {
        let (unit, offset) = self.dwarf.follow(&entry.unit, entry.die.attr_value(name)?)?;
        Some(TypeKey::Dwarf(unit.id, offset))
    }

    /// An entry, and then those that it inherits attributes from.
    pub(super) fn origins(&self, entry: &Entry<'a>) -> impl Iterator<Item = Entry<'a>> {
        let origin = |entry: &Entry<'a>| {
            self.referent(entry, gimli::DW_AT_abstract_origin)
                .or_else(|| self.referent(entry, gimli::DW_AT_specification))
        };
        std::iter::successors(Some(entry.clone()), origin).take(LONGEST_CHAIN)
    }

    /// The type of a variable, or of a function's result.
    pub(super) fn type_of(&self, entry: &Entry<'a>) -> Option<TypeKey> {
        self.origins(entry).find_map(|entry| self.key(&entry, gimli::DW_AT_type))
    }

    /// A pointer's name, found without loading what it points to.
    pub(super) fn pointer_name(&self, pointer: &Entry<'a>) -> Vec<u8> {
        let next = |entry: &Entry<'a>| self.referent(entry, gimli::DW_AT_type);
        let (mut name, mut marks): (&[u8], _) = (b"void", Vec::new());
        for entry in std::iter::successors(Some(pointer.clone()), next).take(LONGEST_CHAIN) {
            name = match (self.name(&entry), entry.die.tag()) {
                (Some(name), _) => name,
                (_, gimli::DW_TAG_subroutine_type) => b"function",
                (_, gimli::DW_TAG_structure_type | gimli::DW_TAG_union_type) => b"struct",
                (_, tag) => {
                    marks.extend(super::types::is_pointer(tag).then_some(b'*'));
                    continue;
                }
            };
            break;
        }
        [name, if marks.is_empty() { b"" } else { b" " }, &marks].concat()
    }
}
