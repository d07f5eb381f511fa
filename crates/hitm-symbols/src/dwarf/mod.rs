//! A module's DWARF, of which only the units that are asked for are parsed.

mod addresses;
mod companions;
mod entry;
pub(crate) mod frames;
mod lines;
mod split;
mod units;

use std::convert::Infallible;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, RwLock};
use std::thread;

use gimli::{DebugTypeSignature, SectionId};
use hashbrown::HashMap;

use crate::elf::{Elf, Section};
use crate::locate::Finder;
use addresses::Coverage;
use companions::Companion;
pub(crate) use entry::{Entry, LONGEST_CHAIN, Scan, has_code, is_pointer, is_record};
pub(crate) use lines::file_path;

/// How DWARF sections are read.
pub(crate) type Reader<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

type Sections<'a> = Arc<gimli::Dwarf<Reader<'a>>>;

/// The files that hold a module's DWARF, and the indexes that outlive any one [`Dwarf`].
pub(crate) struct DebugInfo {
    elf: Arc<Elf>,
    finder: Finder,
    supplement: Option<Companion>,
    package: OnceLock<Option<Companion>>,
    /// The start of every unit in `.debug_info`, and in the supplement's.
    starts: OnceLock<Vec<usize>>,
    supplement_starts: OnceLock<Vec<usize>>,
    /// The `.dwo` file of each of `starts`.
    split_objects: OnceLock<Vec<OnceLock<Option<Box<Companion>>>>>,
    type_units: OnceLock<HashMap<DebugTypeSignature, UnitId>>,
    /// The code that `.debug_aranges` lists.
    listed: OnceLock<Coverage>,
    /// The code of the units that it omits. Clang omits all of them.
    unlisted: OnceLock<Coverage>,
}

impl DebugInfo {
    pub fn new(elf: Arc<Elf>, finder: Finder) -> Self {
        Self {
            supplement: companions::supplement(&finder, &elf),
            elf,
            finder,
            package: OnceLock::new(),
            starts: OnceLock::new(),
            supplement_starts: OnceLock::new(),
            split_objects: OnceLock::new(),
            type_units: OnceLock::new(),
            listed: OnceLock::new(),
            unlisted: OnceLock::new(),
        }
    }

    pub fn reader(&self) -> Dwarf<'_> {
        self.reader_without(&[])
    }

    /// A reader that spares the time to decompress what only describes variables.
    pub fn code_reader(&self) -> Dwarf<'_> {
        self.reader_without(&[SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugTypes])
    }

    fn reader_without(&self, unwanted: &[SectionId]) -> Dwarf<'_> {
        let name = |id: SectionId| (!unwanted.contains(&id)).then(|| id.name());
        let mut sections = thread::scope(|scope| {
            // Callers hold locks that the tasks of a thread pool could wait for.
            if self.elf.find_section(".debug_info").is_some_and(Section::is_compressed) {
                use SectionId::*;
                for others in
                    [[DebugLine, DebugRngLists, DebugRanges], [DebugStr, DebugLocLists, DebugLoc]]
                {
                    scope.spawn(move || others.map(|id| section(&self.elf, id, name(id))));
                }
                self.elf.section(".debug_info");
            }
            load(&self.elf, name)
        });
        sections.sup = self.supplement.as_ref().map(|it| Arc::new(load(&it.elf, name)));
        Dwarf {
            info: self,
            sections: Arc::new(sections),
            parsed: ByUnit::default(),
            table_bytes: AtomicUsize::new(0),
        }
    }
}

fn section<'a>(elf: &'a Elf, id: SectionId, name: Option<&str>) -> Reader<'a> {
    use SectionId::{DebugMacinfo, DebugMacro, DebugNames};
    let name = name.filter(|_| !matches!(id, DebugMacinfo | DebugMacro | DebugNames));
    Reader::new(name.map(|name| elf.section(name)).unwrap_or_default(), gimli::LittleEndian)
}

fn load(elf: &Elf, name: impl Fn(SectionId) -> Option<&'static str>) -> gimli::Dwarf<Reader<'_>> {
    let Ok(sections) = gimli::Dwarf::load(|id| Ok::<_, Infallible>(section(elf, id, name(id))));
    sections
}

/// Identifies a unit within its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum UnitId {
    /// The unit at this offset in `.debug_info`, or the split unit that it stands for.
    Main(usize),
    /// The unit at this offset in `.debug_types`.
    Types(usize),
    /// The unit at this offset in the supplementary file.
    Supplementary(usize),
    /// The type unit with this signature in the `.dwp` file.
    Packaged(u64),
}

/// Something that is kept of each unit once it is made, for any thread.
pub(crate) struct ByUnit<T>(RwLock<HashMap<UnitId, Option<Arc<T>>>>);

impl<T> Default for ByUnit<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> ByUnit<T> {
    /// Nobody waits for `make`, so two threads may both call it. They get the same result.
    pub fn get(&self, id: UnitId, make: impl FnOnce() -> Option<Arc<T>>) -> Option<Arc<T>> {
        let known = self.0.read().expect("no holder panics").get(&id).cloned();
        known.unwrap_or_else(|| {
            let made = make();
            self.0.write().expect("no holder panics").entry(id).or_insert(made).clone()
        })
    }
}

/// A parsed unit.
pub(crate) struct Unit<'a> {
    pub id: UnitId,
    sections: Sections<'a>,
    unit: gimli::Unit<Reader<'a>>,
    skeleton: Option<Box<Unit<'a>>>,
}

impl<'a> Unit<'a> {
    /// The unit with the sections that its entries refer to.
    pub(crate) fn get(&self) -> gimli::UnitRef<'_, Reader<'a>> {
        self.unit.unit_ref(&self.sections)
    }

    fn is_split(&self) -> bool {
        self.sections.file_type == gimli::DwarfFileType::Dwo
    }

    /// The unit whose line program has this one's rows and file names.
    pub(crate) fn with_lines(&self) -> gimli::UnitRef<'_, Reader<'a>> {
        self.skeleton.as_deref().unwrap_or(self).get()
    }
}

/// A reader of one module's DWARF. Damage is noted, and reads as absence.
pub(crate) struct Dwarf<'a> {
    info: &'a DebugInfo,
    sections: Sections<'a>,
    parsed: ByUnit<Unit<'a>>,
    table_bytes: AtomicUsize,
}
