//! From an entry to those that it holds or refers to.

use gimli::DwAt;

use super::{DwarfSource, FUEL_TO_KEEP};
use crate::dwarf::{Entry, LONGEST_CHAIN, Scan, file_path, is_pointer};
use crate::naming::types::TypeKey;
use crate::naming::{Declaration, Language};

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

    /// The language of an entry's unit.
    pub(super) fn language(&self, entry: &Entry<'a>) -> Option<Language> {
        let root = self.entry_at((entry.unit.clone(), entry.unit.get().header.root_offset()))?;
        root.language()
    }

    /// DWARF's languages end at C++14. GCC tells the standard in its own name, and Clang does not.
    pub(super) fn has_aligned_new(&self, entry: &Entry<'a>) -> Option<bool> {
        let root = self.entry_at((entry.unit.clone(), entry.unit.get().header.root_offset()))?;
        let producer = root.text(gimli::DW_AT_producer)?.strip_prefix(b"GNU C++")?;
        let mut words = producer.split(|&byte| byte == b' ');
        let is_recent = !matches!(words.next()?, b"" | b"98" | b"11" | b"14");
        Some(is_recent && !words.any(|flag| flag == b"-fno-aligned-new"))
    }

    /// The entry that an attribute refers to.
    pub(super) fn referent(&self, entry: &Entry<'a>, name: DwAt) -> Option<Entry<'a>> {
        self.entry_at(self.dwarf.follow(entry, name)?)
    }

    /// The type that an attribute refers to.
    pub(super) fn key(&self, entry: &Entry<'a>, name: DwAt) -> Option<TypeKey> {
        let (unit, offset) = self.dwarf.follow(entry, name)?;
        Some(TypeKey::Dwarf(unit.id, offset))
    }

    /// An entry, and then those that it inherits attributes from.
    pub(super) fn origins(&self, entry: &Entry<'a>) -> impl Iterator<Item = Entry<'a>> {
        let origin = |entry: &Entry<'a>| self.entry_at(self.dwarf.origin(entry)?);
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
                    marks.extend(is_pointer(tag).then_some(b'*'));
                    continue;
                }
            };
            break;
        }
        [name, if marks.is_empty() { b"" } else { b" " }, &marks].concat()
    }
}

impl Entry<'_> {
    pub(super) fn language(&self) -> Option<Language> {
        match self.die.attr_value(gimli::DW_AT_language)? {
            gimli::AttributeValue::Language(language) => Language::of_dwarf(language),
            _ => None,
        }
    }

    pub(super) fn declaration(&self) -> Option<Declaration> {
        let at = self.source_line(gimli::DW_AT_decl_file, gimli::DW_AT_decl_line);
        Some(Declaration {
            line: at.line?,
            file: file_path(self.unit.with_lines(), at.file?)?.into(),
        })
    }
}
