//! The memory and the mappings of a process that is running.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use hitm_recording::container::until_nul;
use hitm_recording::{PAGE_SIZE, Pid, Tid};

use crate::timer::mappings;

/// No name that is read is longer.
const LONGEST_TEXT: usize = 1024;

/// A mapping that can be accessed.
pub struct Region {
    pub range: Range<u64>,
    /// Its offset in its file.
    pub offset: u64,
    /// 0 if it has no file.
    pub inode: u64,
    pub protection: i32,
    pub is_shared: bool,
    /// Its file, or else `//anon` or a name in brackets.
    pub name: PathBuf,
}

impl Region {
    pub fn is_code(&self) -> bool {
        self.protection & libc::PROT_EXEC != 0
    }

    /// Some runtimes write their code through a second mapping of a file in memory.
    pub fn is_generated_code(&self) -> bool {
        let name = self.name.as_os_str().as_bytes();
        let names: [&[u8]; 5] = [b"//anon", b"[anon", b"/anon_hugepage", b"/dev/zero", b"/memfd:"];
        self.is_code() && names.iter().any(|start| name.starts_with(start))
    }

    pub fn is_writable(&self) -> bool {
        self.protection & libc::PROT_WRITE != 0
    }

    /// Whether it is private memory that can be written, and that has no file.
    pub fn may_be_heap(&self) -> bool {
        self.inode == 0
            && self.is_writable()
            && !self.is_shared
            && self.name.as_os_str() != "[stack]"
    }

    pub fn file_name_starts_with(&self, prefix: &str) -> bool {
        self.name.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
    }

    /// Reading a device's memory can have effects.
    fn is_device(&self) -> bool {
        let is_memory = ["/dev/shm", "/dev/zero", "/dev/zero (deleted)", "/dev/hugepages"];
        self.inode != 0
            && self.name.as_os_str().as_bytes().starts_with(b"/dev/")
            && !is_memory.iter().any(|it| self.name.starts_with(it))
    }
}

/// One process, for as long as it runs one program.
pub struct Process {
    pub pid: Pid,
    /// In order. They may be a second old.
    pub maps: Vec<Region>,
    /// It stays with the address space, so after an exit or an exec it reads nothing.
    memory: File,
}

impl Process {
    /// Opens it by one of its threads, since the first may have ended.
    pub fn open(pid: Pid, tid: Tid) -> Option<Self> {
        let memory = File::open(format!("/proc/{pid}/task/{tid}/mem")).ok()?;
        let mut process = Self { pid, maps: Vec::new(), memory };
        process.read_maps(tid);
        Some(process).filter(|process| !process.maps.is_empty())
    }

    pub(super) fn read_maps(&mut self, tid: Tid) {
        let text = fs::read(format!("/proc/{}/task/{tid}/maps", self.pid)).unwrap_or_default();
        let regions = mappings(&text).map(|it| Region {
            range: it.range,
            offset: it.offset,
            inode: it.inode,
            protection: it.protection,
            is_shared: it.is_shared,
            name: OsStr::from_bytes(it.name).into(),
        });
        if !text.is_empty() {
            self.maps = regions.collect();
        }
    }

    /// Whether it still runs the same program. An unmapped address is then an error.
    pub(super) fn is_alive(&self) -> bool {
        !matches!(self.memory.read_at(&mut [0], 0), Ok(0))
    }

    pub fn region(&self, address: u64) -> Option<&Region> {
        let at = self.maps.partition_point(|region| region.range.end <= address);
        self.maps.get(at).filter(|region| region.range.start <= address)
    }

    /// Fills all of `bytes`. The process may change them meanwhile.
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let is_device = self.region(address).is_some_and(Region::is_device);
        (!is_device).then(|| self.memory.read_exact_at(bytes, address).ok())?
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    /// A string that ends with a zero.
    pub fn text(&self, address: u64) -> Option<Vec<u8>> {
        let mut bytes = [0; LONGEST_TEXT];
        let in_page = LONGEST_TEXT.min((PAGE_SIZE - address % PAGE_SIZE) as usize);
        let (first, rest) = bytes.split_at_mut(in_page);
        self.read(address, first)?;
        if !first.contains(&0) {
            self.read(address + in_page as u64, rest)?;
        }
        Some(until_nul(&bytes).to_vec()).filter(|text| text.len() < LONGEST_TEXT)
    }
}
