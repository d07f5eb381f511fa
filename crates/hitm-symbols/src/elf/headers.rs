//! The headers of an ELF file, in one form for both classes.

use std::ops::Range;
use std::sync::OnceLock;

use object::read::elf::{Dyn, FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, elf};

use super::unpack::Unpacked;
use crate::code::c_string;
use crate::instruction::Architecture;
use crate::module::BuildId;

/// The section names that matter are shorter.
const LONGEST_SECTION_NAME: usize = 64;

/// Real files have a few notes before the build ID. Hostile ones can repeat them without end.
const MOST_NOTES: usize = 4096;

pub(crate) struct Headers {
    pub is_64: bool,
    pub is_relocatable: bool,
    /// Whether it is a program and no library.
    pub is_program: bool,
    pub architecture: Option<Architecture>,
    pub build_id: Option<BuildId>,
    pub segments: Vec<Segment>,
    /// The template of each thread's variables.
    pub thread_locals: Option<Segment>,
    pub sections: Vec<Section>,
}

impl Headers {
    pub fn parse<H: FileHeader<Endian = LE>>(bytes: &[u8]) -> object::Result<Self> {
        let header = H::parse(bytes)?;
        let endian = header.endian()?;
        let programs = header.program_headers(endian, bytes)?;
        let sections = header.section_headers(endian, bytes)?;
        let names = header.shstrndx(endian, bytes).ok().and_then(|at| sections.get(at as usize));
        let names = names.map(|names| names.data(endian, bytes)).transpose()?.unwrap_or_default();
        let section_notes = sections.iter().map(|section| section.notes(endian, bytes));
        let notes = section_notes.chain(programs.iter().map(|it| it.notes(endian, bytes)));
        let loadable = programs.iter().filter(|program| program.p_type(endian) == elf::PT_LOAD);
        // A library that can be run has an interpreter too, and a static program has none.
        let dynamic = sections.iter().find_map(|it| it.dynamic(endian, bytes).ok().flatten());
        let is_marked = dynamic.into_iter().flat_map(|(entries, _)| entries).any(|entry| {
            entry.d_tag(endian) == elf::DT_FLAGS_1 && entry.val(endian) & elf::DF_1_PIE.0 != 0
        });
        let thread_locals = programs.iter().find(|it| it.p_type(endian) == elf::PT_TLS);
        Ok(Self {
            is_program: is_marked || header.e_type(endian) == elf::ET_EXEC,
            thread_locals: thread_locals.map(Segment::new),
            is_64: header.is_class_64(),
            is_relocatable: header.e_type(endian) == elf::ET_REL,
            architecture: Architecture::of_elf_machine(header.e_machine(endian).0),
            build_id: build_id_note(notes.flatten().flatten()).map(|id| BuildId(id.into())),
            segments: loadable.map(Segment::new).collect(),
            sections: sections.iter().map(|section| Section::new(section, names)).collect(),
        })
    }
}

/// A loadable segment.
pub(crate) struct Segment {
    pub address: u64,
    pub offset: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub align: u64,
    pub is_executable: bool,
}

impl Segment {
    fn new(header: &impl ProgramHeader<Endian = LE>) -> Self {
        Self {
            address: header.p_vaddr(LE).into(),
            offset: header.p_offset(LE).into(),
            file_size: header.p_filesz(LE).into(),
            memory_size: header.p_memsz(LE).into(),
            align: header.p_align(LE).into(),
            is_executable: header.p_flags(LE).contains(elf::PF_X),
        }
    }
}

pub(crate) struct Section {
    pub name: String,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub align: u64,
    pub link: usize,
    pub entry_size: u64,
    /// The contents, where they are not the file's bytes as they stand.
    pub unpacked: OnceLock<Unpacked>,
}

impl Section {
    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.contains(flag)
    }

    pub fn is_compressed(&self) -> bool {
        self.has(elf::SHF_COMPRESSED) || self.is_gnu_compressed()
    }

    pub fn is_gnu_compressed(&self) -> bool {
        self.name.starts_with(".zdebug_")
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    fn new(header: &impl SectionHeader<Endian = LE>, names: &[u8]) -> Self {
        let name = c_string(names, header.sh_name(LE) as usize);
        Self {
            name: String::from_utf8_lossy(&name[..name.len().min(LONGEST_SECTION_NAME)]).into(),
            kind: header.sh_type(LE),
            flags: header.sh_flags(LE),
            address: header.sh_addr(LE).into(),
            offset: header.sh_offset(LE).into(),
            size: header.sh_size(LE).into(),
            align: header.sh_addralign(LE).into(),
            link: header.sh_link(LE) as usize,
            entry_size: header.sh_entsize(LE).into(),
            unpacked: OnceLock::new(),
        }
    }
}

pub(crate) fn build_id_note<'a, H: FileHeader<Endian = LE>>(
    groups: impl Iterator<Item = NoteIterator<'a, H>>,
) -> Option<&'a [u8]> {
    let mut notes = groups.flat_map(|notes| notes.map_while(Result::ok)).take(MOST_NOTES);
    let note =
        notes.find(|it| it.name() == elf::ELF_NOTE_GNU && it.n_type(LE) == elf::NT_GNU_BUILD_ID)?;
    Some(note.desc())
}
