//! One opened ELF file: its headers, and its sections on demand.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::elf::{self, FileHeader32, FileHeader64};
use object::read::elf::{CompressionHeader, FileHeader, ProgramHeader, SectionHeader};
use object::{FileKind, LittleEndian as LE};

use super::demangle::c_string;
use super::mapped::Mapped;
use super::note::Problems;
use crate::instruction::{Architecture, MemoryOperand};

/// Instructions of larger files are read by system call, since scattered reads of a mapping
/// would make all of it resident.
const LARGEST_FILE_DECODED_IN_PLACE: usize = 8 << 20;

/// No compressed section is believed to grow by more. Real ones reach about 20.
const GREATEST_EXPANSION: u64 = 200;

/// The section names that matter are shorter.
const LONGEST_SECTION_NAME: usize = 64;

/// A little-endian ELF file of either class. Addresses are those that it was linked for.
pub(crate) struct Elf {
    path: PathBuf,
    bytes: Mapped,
    large_file: Option<File>,
    problems: Problems,
    pub(super) headers: Headers,
}

pub(super) struct Headers {
    pub is_64: bool,
    pub architecture: Option<Architecture>,
    pub build_id: Option<Vec<u8>>,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
}

/// A loadable segment.
pub(super) struct Segment {
    address: u64,
    offset: u64,
    file_size: u64,
    memory_size: u64,
    align: u64,
}

pub(super) struct Section {
    pub name: String,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: usize,
    pub entry_size: u64,
    /// The contents, where they are not the file's bytes as they stand.
    unpacked: OnceLock<Vec<u8>>,
}

impl Section {
    pub(super) fn has(&self, flag: elf::SectionFlags) -> bool {
        self.flags.contains(flag)
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }
}

impl Elf {
    /// Reads the headers. Damage that is met later is added to `problems`.
    pub(super) fn open(path: &Path, file: File, problems: &Problems) -> io::Result<Self> {
        let mut magic = [0; 4];
        if file.read_exact_at(&mut magic, 0).is_err() || magic != elf::ELFMAG {
            return Err(io::Error::other("not an ELF file"));
        }
        let bytes = Mapped::new(&file)?;
        let headers = match FileKind::parse(&*bytes) {
            Ok(FileKind::Elf32) => Headers::parse::<FileHeader32<LE>>(&bytes),
            _ => Headers::parse::<FileHeader64<LE>>(&bytes),
        };
        Ok(Self {
            path: path.into(),
            headers: headers.map_err(io::Error::other)?,
            large_file: (bytes.len() > LARGEST_FILE_DECODED_IN_PLACE).then_some(file),
            bytes,
            problems: problems.clone(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The instruction set, if it is one that can be decoded.
    pub(crate) fn architecture(&self) -> Option<Architecture> {
        self.headers.architecture
    }

    /// Notes that part of this file cannot be read.
    pub(crate) fn damaged(&self, cause: impl std::fmt::Display) {
        self.problems.damaged(&self.path, cause);
    }

    /// The address of a file offset. Offsets past a segment's bytes continue into its `.bss`.
    pub(crate) fn address(&self, offset: u64) -> Option<u64> {
        let within = |size: fn(&Segment) -> u64| {
            self.headers.segments.iter().find_map(|segment| {
                let into = offset.checked_sub(segment.offset).filter(|&n| n < size(segment))?;
                segment.address.checked_add(into)
            })
        };
        within(|segment| segment.file_size).or_else(|| within(|segment| segment.memory_size))
    }

    /// The inverse of [`Self::address`].
    pub(crate) fn offset(&self, address: u64) -> Option<u64> {
        self.headers.segments.iter().find_map(|segment| {
            let into = address.checked_sub(segment.address).filter(|&n| n < segment.memory_size)?;
            segment.offset.checked_add(into)
        })
    }

    /// The bytes from an address to the end of its segment, if the file holds them.
    pub(crate) fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.headers.segments.iter().find_map(|segment| {
            let into = address.checked_sub(segment.address).filter(|&n| n < segment.file_size)?;
            Some(&self.slice(segment.offset, segment.file_size)?[into as usize..])
        })
    }

    pub(super) fn operand(&self, address: u64) -> Option<MemoryOperand> {
        let architecture = self.architecture()?;
        let code = self.bytes_at(address)?;
        let Some(file) = &self.large_file else { return architecture.operand(code) };
        let mut copy = [0; Architecture::LONGEST_INSTRUCTION];
        let length = file.read_at(&mut copy, self.offset(address)?).ok()?;
        architecture.operand(&copy[..length.min(code.len())])
    }

    /// A section's contents, decompressed. They are empty if it is absent or damaged.
    pub(crate) fn section(&self, name: &str) -> &[u8] {
        self.find_section(name).map_or(&[], |section| self.contents(section))
    }

    /// The header of a section that has contents in this file.
    pub(super) fn find_section(&self, name: &str) -> Option<&Section> {
        let mut sections = self.headers.sections.iter();
        sections.find(|it| it.name == name && it.kind != elf::SHT_NOBITS && it.size > 0)
    }

    pub(super) fn contents<'a>(&'a self, section: &'a Section) -> &'a [u8] {
        let Some(stored) = self.slice(section.offset, section.size) else {
            self.damaged(format_args!("{} runs past the end of the file", section.name));
            return &[];
        };
        if !section.has(elf::SHF_COMPRESSED) {
            return stored;
        }
        section.unpacked.get_or_init(|| {
            let contents = match self.headers.is_64 {
                true => decompress::<elf::CompressionHeader64<LE>>(stored),
                false => decompress::<elf::CompressionHeader32<LE>>(stored),
            };
            self.release(stored);
            let damaged = |error: &_| self.damaged(format_args!("{}: {error}", section.name));
            contents.inspect_err(damaged).unwrap_or_default()
        })
    }

    /// Stops a part of the file that has been read from counting as resident memory.
    pub(crate) fn release(&self, part: &[u8]) {
        self.bytes.release(part);
    }

    pub(super) fn whole_file(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn has_dwarf(&self) -> bool {
        self.find_section(".debug_info").is_some()
    }

    pub(super) fn has_symbols(&self) -> bool {
        self.find_section(".symtab").is_some()
    }

    /// Whether this is a binary that can run, as opposed to a separate debug file.
    pub(super) fn has_code(&self) -> bool {
        let mut code = self.headers.sections.iter().filter(|it| it.has(elf::SHF_EXECINSTR));
        code.next().is_none_or(|section| section.kind != elf::SHT_NOBITS)
    }

    fn slice(&self, offset: u64, size: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
    }

    /// Makes a debug file convert file offsets as its missing binary would. Stripping rewrites
    /// the offsets, but a linker puts each segment at the first one that suits its address.
    pub(super) fn restore_offsets(&mut self) {
        let mut end = 0_u64;
        for segment in &mut self.headers.segments {
            let padding = segment.address.wrapping_sub(end) % segment.align.max(1);
            segment.offset = end.saturating_add(padding);
            segment.file_size = 0;
            end = segment.offset.saturating_add(segment.memory_size);
        }
    }
}

impl Headers {
    fn parse<H: FileHeader<Endian = LE>>(bytes: &[u8]) -> object::Result<Self> {
        let header = H::parse(bytes)?;
        let endian = header.endian()?;
        let programs = header.program_headers(endian, bytes)?;
        let sections = header.section_headers(endian, bytes)?;
        let names = header.shstrndx(endian, bytes).ok().and_then(|at| sections.get(at as usize));
        let names = names.map(|names| names.data(endian, bytes)).transpose()?.unwrap_or_default();
        let section_notes = sections.iter().map(|section| section.notes(endian, bytes));
        let notes = section_notes.chain(programs.iter().map(|it| it.notes(endian, bytes)));
        let build_id = notes.flatten().flatten().flat_map(|notes| notes.map_while(Result::ok));
        // Real files have a few notes. Hostile ones can repeat them without end.
        let build_id = build_id.take(4096).find(|note| {
            note.name() == elf::ELF_NOTE_GNU && note.n_type(endian) == elf::NT_GNU_BUILD_ID
        });
        let loadable = programs.iter().filter(|program| program.p_type(endian) == elf::PT_LOAD);
        Ok(Self {
            is_64: header.is_class_64(),
            architecture: match header.e_machine(endian) {
                elf::EM_AARCH64 => Some(Architecture::Aarch64),
                elf::EM_X86_64 => Some(Architecture::X86_64),
                _ => None,
            },
            build_id: build_id.map(|note| note.desc().to_vec()),
            segments: loadable.map(Segment::new).collect(),
            sections: sections.iter().map(|section| Section::new(section, names)).collect(),
        })
    }
}

impl Segment {
    fn new(header: &impl ProgramHeader<Endian = LE>) -> Self {
        Self {
            address: header.p_vaddr(LE).into(),
            offset: header.p_offset(LE).into(),
            file_size: header.p_filesz(LE).into(),
            memory_size: header.p_memsz(LE).into(),
            align: header.p_align(LE).into(),
        }
    }
}

impl Section {
    fn new(header: &impl SectionHeader<Endian = LE>, names: &[u8]) -> Self {
        let name = c_string(names, header.sh_name(LE) as usize);
        Self {
            name: String::from_utf8_lossy(&name[..name.len().min(LONGEST_SECTION_NAME)]).into(),
            kind: header.sh_type(LE),
            flags: header.sh_flags(LE),
            address: header.sh_addr(LE).into(),
            offset: header.sh_offset(LE).into(),
            size: header.sh_size(LE).into(),
            link: header.sh_link(LE) as usize,
            entry_size: header.sh_entsize(LE).into(),
            unpacked: OnceLock::new(),
        }
    }
}

fn decompress<H: CompressionHeader<Endian = LE>>(stored: &[u8]) -> io::Result<Vec<u8>> {
    let (header, packed) =
        object::pod::from_bytes::<H>(stored).map_err(|()| io::ErrorKind::UnexpectedEof)?;
    let size: u64 = header.ch_size(LE).into();
    if size > (packed.len() as u64 * GREATEST_EXPANSION).max(16 << 20) {
        return Err(io::Error::other(format!("{} bytes claim to hold {size}", packed.len())));
    }
    let mut contents = Vec::new();
    contents.try_reserve_exact(size as usize)?;
    match header.ch_type(LE) {
        elf::ELFCOMPRESS_ZLIB => {
            let finish = flate2::FlushDecompress::Finish;
            flate2::Decompress::new(true).decompress_vec(packed, &mut contents, finish)?;
        }
        elf::ELFCOMPRESS_ZSTD => {
            zstd::Decoder::with_buffer(packed)?.take(size).read_to_end(&mut contents)?;
        }
        _ => return Err(io::Error::other("unknown compression")),
    }
    if contents.len() as u64 != size {
        return Err(io::Error::other("compressed data ends early"));
    }
    Ok(contents)
}
