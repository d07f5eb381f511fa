//! Entries, and a pass over them that reads only those that are wanted.

use std::ops::Range;
use std::sync::Arc;

use gimli::{
    Abbreviation, AttributeValue, DebuggingInformationEntry, DwAt, DwTag, Reader as _, UnitOffset,
};

use super::addresses::is_linked;
use super::lines::SourceLine;
use super::{Reader, Unit};

/// An inlined copy refers to its origin, and that to its declaration. Longer chains are loops.
pub(crate) const LONGEST_CHAIN: usize = 8;

/// Attributes can take no bytes and entries can share a list of ranges, so a small hostile unit
/// could take hours. Real ones take less than one step for each of their bytes.
const MOST_STEPS_PER_BYTE: usize = 16;
const MOST_STEPS_IN_A_SMALL_UNIT: usize = 1 << 20;

const MOST_RANGES: usize = 4096;

/// An entry and its unit.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub unit: Arc<Unit<'a>>,
    pub die: DebuggingInformationEntry<Reader<'a>>,
}

impl<'a> Entry<'a> {
    pub fn name(&self) -> Option<&'a [u8]> {
        self.text(gimli::DW_AT_name)
    }

    pub fn text(&self, name: DwAt) -> Option<&'a [u8]> {
        let unit = self.unit.get();
        match self.die.attr_value(name)? {
            // gimli looks for the end a byte at a time, and the names of templates are long.
            AttributeValue::DebugStrRef(start) => {
                let rest = gimli::Section::reader(&unit.dwarf.debug_str).slice().get(start.0..)?;
                Some(&rest[..memchr::memchr(0, rest)?])
            }
            value => Some(unit.attr_string(value).ok()?.slice()),
        }
    }

    /// The file and line that a pair of attributes give.
    pub fn source_line(&self, file: DwAt, line: DwAt) -> SourceLine {
        let file = match self.die.attr_value(file) {
            Some(AttributeValue::FileIndex(index)) => Some(index),
            _ => None,
        };
        SourceLine { file, line: self.number(line).and_then(|line| line.try_into().ok()) }
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.die.attr(name)?.udata_value()
    }

    pub fn has(&self, name: DwAt) -> bool {
        self.die.has_attr(name)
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

pub(crate) fn is_pointer(tag: DwTag) -> bool {
    use gimli::{DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type};
    [DW_TAG_pointer_type, DW_TAG_reference_type, DW_TAG_rvalue_reference_type].contains(&tag)
}

pub(crate) fn is_record(tag: DwTag) -> bool {
    [gimli::DW_TAG_structure_type, gimli::DW_TAG_class_type, gimli::DW_TAG_union_type]
        .contains(&tag)
}

/// Compilers number a unit's abbreviations from 1, and seldom have this many.
const MOST_SIZES: usize = 1 << 14;

pub(crate) struct Scan<'u, 'a> {
    unit: &'u gimli::Unit<Reader<'a>>,
    /// The unit from the next entry on, and where it ends.
    rest: &'a [u8],
    end: usize,
    /// The depth of the next entry, or none before the first.
    depth: Option<usize>,
    /// By code, in a pass over a whole unit: the abbreviations whose entries all have one size.
    /// Stepping over those at once makes the pass several times as fast.
    sizes: Vec<Option<(&'u Abbreviation, usize)>>,
    at_entry: UnitOffset,
    entry: Entry<'a>,
    /// The attributes and bytes of names that may yet be read. Attributes can take no space.
    steps_left: usize,
}

impl<'u, 'a> Scan<'u, 'a> {
    /// A pass over a whole unit.
    pub fn new(unit: &'u Arc<Unit<'a>>) -> gimli::Result<Self> {
        let mut scan = Self::within(unit, unit.get().header.root_offset())?;
        let gimli::Unit { header, abbreviations, .. } = scan.unit;
        let with_size = |abbreviation: &'u Abbreviation| {
            let sizes = abbreviation.attributes().iter().map(|attribute| attribute.size(header));
            Some((abbreviation, sizes.sum::<Option<usize>>()?))
        };
        let numbered = (1..MOST_SIZES as u64).map_while(|code| abbreviations.get(code));
        scan.sizes = [None].into_iter().chain(numbered.map(with_size)).collect();
        Ok(scan)
    }

    /// A pass over an entry, which has depth 0, and all that it holds.
    pub fn within(unit: &'u Arc<Unit<'a>>, root: UnitOffset) -> gimli::Result<Self> {
        let (entry, unit) =
            (Entry { unit: unit.clone(), die: DebuggingInformationEntry::null() }, unit.get().unit);
        // This refuses an offset outside the unit.
        unit.entries_raw(Some(root))?;
        let rest = unit.header.range_from(root..)?.slice();
        let steps_left = unit.unit_length() * MOST_STEPS_PER_BYTE + MOST_STEPS_IN_A_SMALL_UNIT;
        let (end, sizes) = (root.0 + rest.len(), Vec::new());
        Ok(Self { unit, rest, end, depth: None, sizes, at_entry: root, entry, steps_left })
    }

    /// The depth and form of the next entry.
    #[inline]
    pub fn next(&mut self) -> gimli::Result<Option<(usize, &'u Abbreviation)>> {
        while !self.rest.is_empty() && self.depth != Some(0) {
            self.at_entry = UnitOffset(self.end - self.rest.len());
            let (code, len) = match *self.rest {
                [low @ ..0x80, ..] => (low.into(), 1),
                [low, high @ ..0x80, ..] => (usize::from(low & 0x7f) | usize::from(high) << 7, 2),
                _ => (usize::MAX, 0),
            };
            let abbreviation = match self.sizes.get(code) {
                _ if code == 0 => self.rest.split_off(..len).and(None),
                Some(&Some((known, size))) if len + size <= self.rest.len() => {
                    self.rest = &self.rest[len + size..];
                    Some(known)
                }
                _ => self.skip_attributes()?,
            };
            let depth = self.depth.unwrap_or(0);
            let Some(abbreviation) = abbreviation else {
                self.depth = Some(depth.saturating_sub(1));
                continue;
            };
            self.spend(abbreviation.attributes().len())?;
            self.depth = Some(depth + usize::from(abbreviation.has_children()));
            return Ok(Some((depth, abbreviation)));
        }
        Ok(None)
    }

    /// Steps over all that the entry last returned holds, if it says where that ends. GCC's do.
    #[inline]
    pub fn skip_children(&mut self, abbreviation: &Abbreviation) -> gimli::Result<()> {
        let last = abbreviation.attributes().last().map(|it| (it.name(), it.form()));
        if abbreviation.has_children() && last == Some((gimli::DW_AT_sibling, gimli::DW_FORM_ref4))
        {
            let next = self.end - self.rest.len();
            let sibling = self.unit.header.range_from(UnitOffset(next - 4)..)?.read_u32()? as usize;
            if let Some(rest) = sibling.checked_sub(next).and_then(|len| self.rest.get(len..)) {
                (self.rest, self.depth) = (rest, self.depth.map(|depth| depth - 1));
            }
        }
        Ok(())
    }

    /// Steps over any entry.
    fn skip_attributes(&mut self) -> gimli::Result<Option<&'u Abbreviation>> {
        let mut entries = self.unit.entries_raw(Some(self.at_entry))?;
        let abbreviation = entries.read_abbreviation()?;
        entries.skip_attributes(abbreviation.map_or(&[], Abbreviation::attributes))?;
        self.rest = &self.rest[entries.next_offset().0 - self.at_entry.0..];
        Ok(abbreviation)
    }

    /// Reads the attributes of the entry that was last returned.
    pub fn read(&mut self) -> gimli::Result<&Entry<'a>> {
        self.unit.entries_raw(Some(self.at_entry))?.read_entry(&mut self.entry.die)?;
        Ok(&self.entry)
    }

    /// Reads them, and returns its name.
    pub fn read_name(&mut self) -> gimli::Result<Option<&'a [u8]>> {
        let name = self.read()?.name();
        self.spend(name.map_or(0, <[u8]>::len) / 64)?;
        Ok(name)
    }

    /// The entry that was last read.
    pub fn entry(&self) -> &Entry<'a> {
        &self.entry
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> gimli::Result<()> {
        self.steps_left =
            self.steps_left.checked_sub(steps).ok_or(gimli::Error::TooManyIterations)?;
        Ok(())
    }
}

pub(crate) fn has_code(abbreviation: &Abbreviation) -> bool {
    let mut names = abbreviation.attributes().iter().map(|attribute| attribute.name());
    names.any(|name| name == gimli::DW_AT_low_pc || name == gimli::DW_AT_ranges)
}
