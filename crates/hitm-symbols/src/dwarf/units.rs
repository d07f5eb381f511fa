//! Parses units on demand, and follows references between them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use gimli::{
    AttributeValue, DebugInfoOffset, DebugTypeSignature, DwAt, Reader as _, UnitOffset, UnitType,
};
use hashbrown::HashMap;

use super::companions::Companion;
use super::{Dwarf, Entry, Reader, Unit, UnitId};
use crate::elf::Elf;
use crate::locate::UsedFile;

/// A guess at the pages that a unit's abbreviations, lines, ranges and strings make resident.
const READ_AROUND_A_UNIT: usize = 1 << 20;
/// The same for one entry, which mostly lies near others that were just read.
const READ_AROUND_AN_ENTRY: usize = 16 << 10;

/// Units can share their tables of abbreviations and files, so a small hostile file could take
/// hours. One reader parses at most this many bytes of tables for each byte of the file.
const MOST_TABLE_BYTES_PER_BYTE: usize = 64;

impl<'a> Dwarf<'a> {
    /// Every unit of the module's own `.debug_info`.
    pub(crate) fn unit_ids(&self) -> impl Iterator<Item = UnitId> + use<'a> {
        self.starts().iter().copied().map(UnitId::Main)
    }

    /// How many those are.
    pub(crate) fn unit_count(&self) -> usize {
        self.starts().len()
    }

    /// One of them, by its position.
    pub(crate) fn unit_id(&self, position: usize) -> UnitId {
        UnitId::Main(self.starts()[position])
    }

    /// The unit that holds an offset in `.debug_info`.
    pub(crate) fn unit_id_holding(&self, offset: usize) -> Option<UnitId> {
        start_before(self.starts(), offset).map(UnitId::Main)
    }

    /// A unit, parsed once and kept.
    pub(crate) fn unit(&self, id: UnitId) -> Option<Arc<Unit<'a>>> {
        // A kept unit's pages may have been released since it was last asked for.
        self.info.elf.count_read(READ_AROUND_AN_ENTRY);
        self.parsed.get(id, || self.parse(id))
    }

    /// Visits a unit without keeping it or its pages, for passes over many units.
    pub(crate) fn visit<T>(
        &self,
        id: UnitId,
        visitor: impl FnOnce(&Arc<Unit<'a>>) -> gimli::Result<T>,
    ) -> Option<T> {
        let unit = self.parse(id)?;
        self.count_read(&unit);
        self.checked(visitor(&unit))
    }

    /// The file that holds the units.
    pub(crate) fn elf(&self) -> &'a Elf {
        &self.info.elf
    }

    /// Counts a unit towards the pages that are worth releasing.
    pub(crate) fn count_read(&self, unit: &Unit<'a>) {
        let package = self.info.package.get().and_then(Option::as_ref).filter(|_| unit.is_split());
        let elf = package.map_or(&*self.info.elf, |package| &package.elf);
        elf.count_read(unit.unit.header.length_including_self() + READ_AROUND_A_UNIT);
    }

    pub(crate) fn entry(&self, unit: Arc<Unit<'a>>, offset: UnitOffset) -> Option<Entry<'a>> {
        Some(Entry { die: self.checked(unit.get().entry(offset))?, unit })
    }

    /// Where the entry is that this one inherits attributes from.
    pub(crate) fn origin(&self, entry: &Entry<'a>) -> Option<(Arc<Unit<'a>>, UnitOffset)> {
        let origin = self.follow(entry, gimli::DW_AT_abstract_origin);
        origin.or_else(|| self.follow(entry, gimli::DW_AT_specification))
    }

    /// Where the entry is that an attribute refers to.
    pub(crate) fn follow(
        &self,
        from: &Entry<'a>,
        name: DwAt,
    ) -> Option<(Arc<Unit<'a>>, UnitOffset)> {
        let unit = &from.unit;
        let (id, offset) = match (from.die.attr_value(name)?, unit.id) {
            (AttributeValue::UnitRef(offset), _) => return Some((unit.clone(), offset)),
            (AttributeValue::DebugTypesRef(signature), _) => {
                let id = self.type_units().get(&signature).copied();
                let unit = self.unit(id.unwrap_or(UnitId::Packaged(signature.0)))?;
                let (_, offset) = type_of(&unit.unit.header)?;
                return Some((unit, offset));
            }
            (AttributeValue::DebugInfoRefSup(offset), _)
            | (AttributeValue::DebugInfoRef(offset), UnitId::Supplementary(_)) => {
                let starts = self.starts_in(self.sections.sup()?, &self.info.supplement_starts);
                (UnitId::Supplementary(start_before(starts, offset.0)?), offset)
            }
            // The offset is into the split unit's own file.
            (AttributeValue::DebugInfoRef(offset), id) if unit.is_split() => (id, offset),
            (AttributeValue::DebugInfoRef(offset), _) => (self.unit_id_holding(offset.0)?, offset),
            _ => return None,
        };
        let unit = self.unit(id)?;
        let offset = offset.to_unit_offset(&unit.unit.header)?;
        Some((unit, offset))
    }

    /// The supplement, package and `.dwo` files that the units are in.
    pub(crate) fn companion_files(&self) -> Vec<UsedFile> {
        self.unit_ids().for_each(|id| _ = self.visit(id, |_| Ok(())));
        let info = self.info;
        let split_objects = info.split_objects.get().into_iter().flatten();
        let split_objects = split_objects.filter_map(|slot| slot.get()?.as_deref());
        let shared = info.supplement.iter().chain(info.package.get().into_iter().flatten());
        shared.chain(split_objects).map(Companion::used_file).collect()
    }

    /// The value, or a note that the DWARF is damaged.
    pub(crate) fn checked<T>(&self, result: gimli::Result<T>) -> Option<T> {
        let note = |error: &_| match error {
            gimli::Error::TooManyIterations => self.damaged("a unit repeats itself beyond reason"),
            _ => self.damaged(error),
        };
        result.inspect_err(note).ok()
    }

    /// Notes that the DWARF is damaged.
    pub(crate) fn damaged(&self, cause: impl std::fmt::Display) {
        self.info.elf.damaged(format_args!("bad DWARF: {cause}"));
    }

    /// A skeleton whose split unit is missing still has its lines.
    fn parse(&self, id: UnitId) -> Option<Arc<Unit<'a>>> {
        let unit = self.parse_as_stored(id)?;
        Some(Arc::new(match self.split(&unit) {
            Some((sections, split)) => {
                Unit { id, sections: Arc::new(sections), unit: split, skeleton: Some(unit.into()) }
            }
            None => unit,
        }))
    }

    pub(super) fn parse_as_stored(&self, id: UnitId) -> Option<Unit<'a>> {
        let sections = match id {
            UnitId::Main(_) | UnitId::Types(_) => self.sections.clone(),
            UnitId::Supplementary(_) => self.sections.sup.clone()?,
            UnitId::Packaged(signature) => {
                let found = self.package()?.find_tu(DebugTypeSignature(signature), &self.sections);
                Arc::new(self.checked(found)??)
            }
        };
        let mut type_units = sections.type_units().map_while(Result::ok);
        let header = match id {
            UnitId::Main(start) | UnitId::Supplementary(start) => {
                self.checked(sections.unit_header(DebugInfoOffset(start)))?
            }
            UnitId::Types(start) => type_units.find(|header| header.offset().0 == start)?,
            UnitId::Packaged(_) => type_units.next().or_else(|| sections.units().next().ok()?)?,
        };
        let unpacked = gimli::Section::reader(&self.sections.debug_info).len();
        let file_size = self.info.elf.whole_file().len().max(unpacked);
        if self.table_bytes.load(Relaxed) > file_size.max(1 << 20) * MOST_TABLE_BYTES_PER_BYTE {
            self.damaged("units repeat their tables beyond reason");
            return None;
        }
        self.table_bytes.fetch_add(abbreviation_bytes(&sections, &header), Relaxed);
        let unit = self.checked(sections.unit(header))?;
        let files = unit.line_program.as_ref().map_or(0, |lines| lines.header().header_length());
        self.table_bytes.fetch_add(files, Relaxed);
        Some(Unit { id, sections, unit, skeleton: None })
    }

    pub(super) fn starts(&self) -> &'a [usize] {
        self.starts_in(&self.sections, &self.info.starts)
    }

    fn starts_in(
        &self,
        sections: &gimli::Dwarf<Reader<'a>>,
        starts: &'a OnceLock<Vec<usize>>,
    ) -> &'a [usize] {
        starts.get_or_init(|| self.headers(sections).map(|header| header.offset().0).collect())
    }

    /// Reading one header makes its neighbourhood resident, so pages are released on the way.
    pub(super) fn headers(
        &self,
        sections: &gimli::Dwarf<Reader<'a>>,
    ) -> impl Iterator<Item = gimli::UnitHeader<Reader<'a>>> {
        let mut headers = sections.units();
        std::iter::from_fn(move || {
            let header = self.checked(headers.next())??;
            self.info.elf.count_read(header.length_including_self());
            Some(header)
        })
    }

    fn type_units(&self) -> &'a HashMap<DebugTypeSignature, UnitId> {
        self.info.type_units.get_or_init(|| {
            let main = self.headers(&self.sections).map(|it| (UnitId::Main(it.offset().0), it));
            let types = self.sections.type_units().map_while(Result::ok);
            let all = main.chain(types.map(|it| (UnitId::Types(it.offset().0), it)));
            all.filter_map(|(id, header)| Some((type_of(&header)?.0, id))).collect()
        })
    }
}

fn type_of(header: &gimli::UnitHeader<Reader<'_>>) -> Option<(DebugTypeSignature, UnitOffset)> {
    match header.type_() {
        UnitType::Type { type_signature: id, type_offset: at }
        | UnitType::SplitType { type_signature: id, type_offset: at } => Some((id, at)),
        _ => None,
    }
}

/// The size of a unit's table of abbreviations, or the most that it can be.
fn abbreviation_bytes(
    sections: &gimli::Dwarf<Reader<'_>>,
    unit: &gimli::UnitHeader<Reader<'_>>,
) -> usize {
    let section = gimli::Section::reader(&sections.debug_abbrev);
    let table = section.get(unit.debug_abbrev_offset().0..).unwrap_or_default();
    let mut rest = Reader::new(table, gimli::LittleEndian);
    let mut skip_table = || {
        while rest.read_uleb128()? != 0 {
            let _tag_and_children = (rest.read_uleb128()?, rest.read_u8()?);
            while let (1.., form) = (rest.read_uleb128()?, rest.read_uleb128()?) {
                if form == gimli::DW_FORM_implicit_const.0.into() {
                    rest.skip_leb128()?;
                }
            }
        }
        gimli::Result::Ok(())
    };
    skip_table().map_or(table.len(), |()| table.len() - rest.len())
}

fn start_before(starts: &[usize], offset: usize) -> Option<usize> {
    starts[..starts.partition_point(|&start| start <= offset)].last().copied()
}
