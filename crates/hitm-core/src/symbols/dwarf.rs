//! A module's DWARF, of which only the units that are asked for are parsed.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::{HashMap, HashSet};
use gimli::{AttributeValue, DebugInfoOffset, SectionId, UnitOffset};

use super::elf::Elf;

/// How DWARF sections are read.
pub(crate) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

type Sections<'a> = Arc<gimli::Dwarf<Reader<'a>>>;

/// The files that hold a module's DWARF, and the indexes that outlive any one [`Dwarf`].
pub(super) struct DebugInfo {
    elf: Arc<Elf>,
    /// The start of every unit in `.debug_info`.
    starts: OnceLock<Vec<usize>>,
    /// The code that `.debug_aranges` lists.
    listed: OnceLock<Coverage>,
    /// The code of the units that it omits. Clang omits all of them.
    unlisted: OnceLock<Coverage>,
}

/// Address ranges and the starts of their units, in order of address.
struct Coverage(Vec<(Range<u64>, usize)>);

impl Coverage {
    fn new(mut ranges: Vec<(Range<u64>, usize)>) -> Self {
        ranges.retain(|(range, _)| is_linked(range));
        ranges.sort_unstable_by_key(|(range, unit)| (range.start, *unit));
        // Where ranges overlap, as those of merged functions do, the first unit has them.
        let mut covered = 0;
        ranges.retain_mut(|(range, _)| {
            range.start = range.start.max(covered);
            covered = covered.max(range.end);
            !range.is_empty()
        });
        Self(ranges)
    }

    fn find(&self, address: u64) -> Option<usize> {
        let (range, unit) = self.0.get(self.0.partition_point(|it| it.0.end <= address))?;
        range.contains(&address).then_some(*unit)
    }
}

/// Linkers move the code that they discard to address 0 or 1, where it overlaps real code.
pub(crate) fn is_linked(range: &Range<u64>) -> bool {
    range.start > 1 && range.start < range.end
}

impl DebugInfo {
    pub(super) fn new(elf: Arc<Elf>) -> Self {
        Self { elf, starts: OnceLock::new(), listed: OnceLock::new(), unlisted: OnceLock::new() }
    }

    pub(super) fn reader(&self) -> Dwarf<'_> {
        self.reader_without(&[])
    }

    /// A reader that spares the time to decompress what only describes variables.
    pub(super) fn code_reader(&self) -> Dwarf<'_> {
        self.reader_without(&[SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugTypes])
    }

    fn reader_without(&self, unwanted: &[SectionId]) -> Dwarf<'_> {
        let sections = load(&self.elf, |id| (!unwanted.contains(&id)).then(|| id.name()));
        Dwarf { info: self, sections: Arc::new(sections), parsed: Mutex::default() }
    }
}

fn load(elf: &Elf, name: impl Fn(SectionId) -> Option<&'static str>) -> gimli::Dwarf<Reader<'_>> {
    use SectionId::{DebugMacinfo, DebugMacro, DebugNames};
    let Ok(sections) = gimli::Dwarf::load(|id| {
        let name = name(id).filter(|_| !matches!(id, DebugMacinfo | DebugMacro | DebugNames));
        let bytes = name.map(|name| elf.section(name)).unwrap_or_default();
        Ok::<_, std::convert::Infallible>(Reader::new(bytes, gimli::LittleEndian))
    });
    sections
}

/// Identifies a unit within its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum UnitId {
    /// The unit at this offset in `.debug_info`.
    Main(usize),
}

/// A parsed unit.
pub(crate) struct Unit<'a> {
    #[allow(dead_code, reason = "for data naming")]
    pub id: UnitId,
    sections: Sections<'a>,
    unit: gimli::Unit<Reader<'a>>,
}

impl<'a> Unit<'a> {
    /// The unit with the sections that its entries refer to.
    pub(crate) fn get(&self) -> gimli::UnitRef<'_, Reader<'a>> {
        self.unit.unit_ref(&self.sections)
    }

    /// The unit whose line program has this one's rows and file names.
    pub(crate) fn with_lines(&self) -> gimli::UnitRef<'_, Reader<'a>> {
        self.get()
    }
}

/// A reader of one module's DWARF. Damage is noted, and reads as absence.
pub(crate) struct Dwarf<'a> {
    info: &'a DebugInfo,
    sections: Sections<'a>,
    parsed: Mutex<HashMap<UnitId, Option<Arc<Unit<'a>>>>>,
}

impl<'a> Dwarf<'a> {
    /// The unit that describes the code at an address.
    pub(crate) fn unit_id_at(&self, address: u64) -> Option<UnitId> {
        let listed = self.listed().find(address);
        listed.or_else(|| self.unlisted().find(address)).map(UnitId::Main)
    }

    /// Every unit of the module's own `.debug_info`.
    #[allow(dead_code, reason = "for data naming")]
    pub(crate) fn unit_ids(&self) -> impl Iterator<Item = UnitId> + use<'a> {
        self.starts().iter().copied().map(UnitId::Main)
    }

    /// A unit, parsed once and kept.
    pub(crate) fn unit(&self, id: UnitId) -> Option<Arc<Unit<'a>>> {
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        parsed.entry(id).or_insert_with(|| self.parse(id)).clone()
    }

    /// Visits a unit without keeping it or its pages, for passes over many units.
    pub(crate) fn visit<T>(
        &self,
        id: UnitId,
        visitor: impl FnOnce(&Arc<Unit<'a>>) -> gimli::Result<T>,
    ) -> Option<T> {
        let result = self.checked(visitor(&self.parse(id)?));
        self.info.elf.release(self.info.elf.whole_file());
        result
    }

    /// The entry that a reference attribute of an entry in `unit` leads to.
    pub(crate) fn follow(
        &self,
        unit: &Arc<Unit<'a>>,
        reference: AttributeValue<Reader<'a>>,
    ) -> Option<(Arc<Unit<'a>>, UnitOffset)> {
        match reference {
            AttributeValue::UnitRef(offset) => Some((unit.clone(), offset)),
            AttributeValue::DebugInfoRef(offset) => {
                let starts = self.starts();
                let index = starts.partition_point(|&start| start <= offset.0).checked_sub(1)?;
                let unit = self.unit(UnitId::Main(starts[index]))?;
                let offset = offset.to_unit_offset(&unit.unit.header)?;
                Some((unit, offset))
            }
            _ => None,
        }
    }

    /// The value, or a note that the DWARF is damaged.
    pub(crate) fn checked<T>(&self, result: gimli::Result<T>) -> Option<T> {
        result.inspect_err(|error| self.info.elf.damaged(format_args!("bad DWARF: {error}"))).ok()
    }

    fn parse(&self, id: UnitId) -> Option<Arc<Unit<'a>>> {
        let UnitId::Main(start) = id;
        let header = self.checked(self.sections.unit_header(DebugInfoOffset(start)))?;
        let unit = self.checked(self.sections.unit(header))?;
        Some(Arc::new(Unit { id, sections: self.sections.clone(), unit }))
    }

    fn starts(&self) -> &'a [usize] {
        self.info.starts.get_or_init(|| {
            let mut headers = self.sections.units();
            let headers = std::iter::from_fn(|| self.checked(headers.next())?);
            headers.map(|header| header.offset().0).collect()
        })
    }

    fn listed(&self) -> &'a Coverage {
        self.info.listed.get_or_init(|| {
            let mut ranges = Vec::new();
            let mut headers = self.sections.debug_aranges.headers();
            while let Some(header) = self.checked(headers.next()).flatten() {
                let entries = header.entries().map_while(Result::ok).map(|entry| entry.range());
                ranges.extend(entries.map(|it| (it.begin..it.end, header.debug_info_offset().0)));
            }
            Coverage::new(ranges)
        })
    }

    fn unlisted(&self) -> &'a Coverage {
        self.info.unlisted.get_or_init(|| {
            let headers = self.sections.debug_aranges.headers().map_while(Result::ok);
            let listed: HashSet<usize> = headers.map(|it| it.debug_info_offset().0).collect();
            let mut ranges = Vec::new();
            for &start in self.starts().iter().filter(|start| !listed.contains(start)) {
                self.visit(UnitId::Main(start), |unit| {
                    let mut list = unit.with_lines().unit_ranges()?;
                    while let Some(range) = list.next()? {
                        ranges.push((range.begin..range.end, start));
                    }
                    Ok(())
                });
            }
            Coverage::new(ranges)
        })
    }
}
