//! One opened ELF file: its headers, and its sections on demand.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use object::elf::{self, FileHeader32, FileHeader64};
use object::{FileKind, LittleEndian as LE};

use super::headers::{Headers, Segment};
use super::unpack::{self, Unpacked};
use super::{Section, relocatable};
use crate::files::Mapped;
use crate::instruction::{Architecture, MemoryOperand};
use crate::module::BuildId;
use crate::notes::Problems;

/// Instructions of larger files are read by system call, since scattered reads of a mapping
/// would make all of it resident.
const LARGEST_FILE_DECODED_IN_PLACE: usize = 8 << 20;

/// How much of a file a pass over its DWARF may keep resident.
const MOST_RESIDENT: usize = 16 << 20;

/// The most that one page fault makes resident: a huge page.
const MOST_MAPPED_AT_ONCE: usize = 2 << 20;

/// A little-endian ELF file of either class. Addresses are those that it was linked for.
pub struct Elf {
    path: PathBuf,
    bytes: Mapped,
    bytes_read: AtomicUsize,
    large_file: Option<File>,
    problems: Problems,
    pub(crate) headers: Headers,
}

/// The build ID of an ELF file, if it is one and has one.
pub fn build_id_of(file: &File) -> Option<BuildId> {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).ok().filter(|()| magic == elf::ELFMAG)?;
    Elf::open(Path::new(""), file.try_clone().ok()?, &Problems::default()).ok()?.build_id().cloned()
}

/// Finds what an ELF file exports, as offsets from the address at which its first byte is mapped.
pub fn exports_of(file: File) -> Option<impl Fn(&str) -> Option<u64>> {
    let elf = Elf::open(Path::new(""), file, &Problems::default()).ok()?;
    Some(move |name: &str| elf.symbols(".dynsym")?.address_of(name)?.checked_sub(elf.address(0)?))
}

impl Elf {
    /// Reads the headers. Damage that is met later is added to `problems`.
    pub(crate) fn open(path: &Path, mut file: File, problems: &Problems) -> io::Result<Self> {
        let mut magic = [0; 4];
        if file.read_exact_at(&mut magic, 0).is_err() || magic != elf::ELFMAG {
            file = unpack::elf_file(file)?;
        }
        let bytes = Mapped::new(&file)?;
        let headers = match FileKind::parse(&*bytes) {
            Ok(FileKind::Elf32) => Headers::parse::<FileHeader32<LE>>(&bytes),
            _ => Headers::parse::<FileHeader64<LE>>(&bytes),
        };
        let mut headers = headers.map_err(io::Error::other)?;
        if headers.is_relocatable {
            relocatable::lay_out(&mut headers);
        }
        Ok(Self {
            path: path.into(),
            headers,
            large_file: (bytes.len() > LARGEST_FILE_DECODED_IN_PLACE).then_some(file),
            bytes,
            bytes_read: AtomicUsize::new(0),
            problems: problems.clone(),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn build_id(&self) -> Option<&BuildId> {
        self.headers.build_id.as_ref()
    }

    /// The compressed ELF file of symbols that Fedora and its kin leave in stripped binaries.
    pub(crate) fn embedded_symbols(&self) -> Option<Self> {
        let file = unpack::elf_file(self.contents(self.find_section(".gnu_debugdata")?));
        let elf = file.and_then(|file| Self::open(&self.path, file, &self.problems));
        elf.inspect_err(|error| self.damaged(format_args!(".gnu_debugdata: {error}"))).ok()
    }

    /// The instruction set, if it is one that can be decoded.
    pub fn architecture(&self) -> Option<Architecture> {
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

    /// The address of the offset at which code was mapped. A mapping starts on a page, which may
    /// lie in the segment before.
    pub(crate) fn mapped_address(&self, offset: u64) -> Option<u64> {
        let mut code = self.headers.segments.iter().filter(|segment| segment.is_executable);
        let segment = code.find(|it| offset < it.offset.saturating_add(it.memory_size))?;
        Some(segment.address.wrapping_add(offset).wrapping_sub(segment.offset))
    }

    /// Whether an address is in an executable segment.
    pub(crate) fn is_code(&self, address: u64) -> bool {
        let mut code = self.headers.segments.iter().filter(|segment| segment.is_executable);
        code.any(|segment| address.wrapping_sub(segment.address) < segment.memory_size)
    }

    /// Whether any of these addresses is loaded.
    pub(crate) fn overlaps(&self, addresses: &Range<u64>) -> bool {
        self.headers.segments.iter().any(|it| {
            it.address < addresses.end
                && addresses.start < it.address.saturating_add(it.memory_size)
        })
    }

    /// Whether the file is linked for one place, which a library's address 0 never is.
    pub(crate) fn is_fixed(&self) -> bool {
        self.headers.segments.first().is_some_and(|segment| segment.address != 0)
    }

    /// The bytes from an address to the end of its segment, if the file holds them.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.headers.segments.iter().find_map(|segment| {
            let into = address.checked_sub(segment.address).filter(|&n| n < segment.file_size)?;
            Some(&self.slice(segment.offset, segment.file_size)?[into as usize..])
        })
    }

    pub(crate) fn operand(&self, address: u64) -> Option<MemoryOperand> {
        let architecture = self.architecture()?;
        let code = self.bytes_at(address)?;
        let Some(file) = &self.large_file else { return architecture.operand(code) };
        let mut copy = [0; Architecture::LONGEST_INSTRUCTION];
        let length = file.read_at(&mut copy, self.bytes.offset_of(code)? as u64).ok()?;
        architecture.operand(&copy[..length.min(code.len())])
    }

    /// The operands at ascending addresses, which are read in place and released on the way.
    pub(crate) fn operands(
        &self,
        addresses: impl Iterator<Item = Option<u64>>,
    ) -> Vec<Option<MemoryOperand>> {
        let mut previous = 0;
        let operand = |address: Option<u64>| {
            let (address, code) = (address?, self.bytes_at(address?)?);
            let step = address.abs_diff(std::mem::replace(&mut previous, address));
            self.count_read((step as usize).min(MOST_MAPPED_AT_ONCE));
            self.architecture()?.operand(code)
        };
        let operands = addresses.map(operand).collect();
        self.release(&self.bytes);
        operands
    }

    /// A section's contents, decompressed. They are empty if it is absent or damaged.
    pub(crate) fn section(&self, name: &str) -> &[u8] {
        self.find_section(name).map_or(&[], |section| self.contents(section))
    }

    /// The header of a section that has contents in this file.
    pub(crate) fn find_section(&self, name: &str) -> Option<&Section> {
        let mut sections = self.headers.sections.iter();
        let is_named = |it: &Section| {
            it.name == name || (it.is_gnu_compressed() && name.get(1..) == it.name.get(2..))
        };
        sections.find(|it| is_named(it) && it.kind != elf::SHT_NOBITS && it.size > 0)
    }

    pub(crate) fn contents<'a>(&'a self, section: &'a Section) -> &'a [u8] {
        let Some(stored) = self.slice(section.offset, section.size) else {
            self.damaged(format_args!("{} runs past the end of the file", section.name));
            return &[];
        };
        let name = &section.name;
        let is_unlinked =
            self.headers.is_relocatable && name.starts_with(".debug_") && !name.ends_with(".dwo");
        if !section.is_compressed() && !is_unlinked {
            return stored;
        }
        section.unpacked.get_or_init(|| {
            let done = &|part: &[u8]| self.bytes.release(part);
            let contents = match self.headers.is_64 {
                _ if !section.is_compressed() => Ok(Unpacked::Held(stored.to_vec())),
                _ if section.is_gnu_compressed() => unpack::gnu_section(stored, done),
                true => unpack::section::<elf::CompressionHeader64<LE>>(stored, done),
                false => unpack::section::<elf::CompressionHeader32<LE>>(stored, done),
            };
            let damaged = |error: &_| self.damaged(format_args!("{name}: {error}"));
            let mut contents = contents.inspect_err(damaged).unwrap_or(Unpacked::Held(Vec::new()));
            if is_unlinked {
                let mut linked = contents.to_vec();
                relocatable::relocate(self, name, &mut linked);
                contents = Unpacked::Held(linked);
            }
            self.release(&self.bytes);
            contents
        })
    }

    /// Stops a part of the file that has been read from counting as resident memory.
    pub(crate) fn release(&self, part: &[u8]) {
        self.mappings().for_each(|mapping| mapping.release(part));
    }

    /// The file's own, and those of its unpacked sections.
    fn mappings(&self) -> impl Iterator<Item = &Mapped> {
        let unpacked =
            self.headers.sections.iter().filter_map(|section| match section.unpacked.get()? {
                Unpacked::Mapped(mapping) => Some(mapping),
                Unpacked::Held(_) => None,
            });
        unpacked.chain([&self.bytes])
    }

    /// Counts bytes as read, and releases the whole file whenever they add up to too many.
    pub(crate) fn count_read(&self, bytes: usize) {
        if self.bytes_read.fetch_add(bytes, Relaxed) > MOST_RESIDENT {
            self.bytes_read.store(0, Relaxed);
            if self.mappings().map(|mapping| mapping.len()).sum::<usize>() > MOST_RESIDENT {
                self.mappings().for_each(|mapping| mapping.release(mapping));
            }
        }
    }

    pub(crate) fn whole_file(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn has_dwarf(&self) -> bool {
        self.find_section(".debug_info").is_some()
    }

    pub(crate) fn has_symbols(&self) -> bool {
        self.find_section(".symtab").is_some()
    }

    /// Whether this is a binary that can run, as opposed to a separate debug file.
    pub(crate) fn has_code(&self) -> bool {
        let mut code = self.headers.sections.iter().filter(|it| it.has(elf::SHF_EXECINSTR));
        code.next().is_none_or(|section| section.kind != elf::SHT_NOBITS)
    }

    fn slice(&self, offset: u64, size: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
    }

    /// Makes a debug file convert file offsets as its missing binary would. Stripping rewrites
    /// the offsets, but a linker puts each segment at the first one that suits its address.
    pub(crate) fn restore_offsets(&mut self) {
        let mut end = 0_u64;
        for segment in &mut self.headers.segments {
            let padding = segment.address.wrapping_sub(end) % segment.align.max(1);
            segment.offset = end.saturating_add(padding);
            segment.file_size = 0;
            end = segment.offset.saturating_add(segment.memory_size);
        }
    }
}
