//! Names for code addresses, and the binaries and debug files that supply them.
//!
//! Each module is opened at most once, in layers: its ELF headers for [`Symbols::operand`], its
//! symbol table for [`Symbols::symbol`], and the DWARF units that [`Symbols::code`] asks about.

pub(crate) mod binary;
mod companions;
mod debuginfod;
mod demangle;
pub(crate) mod dwarf;
pub(crate) mod elf;
mod elf_symbols;
mod finder;
mod frames;
mod jit;
mod kallsyms;
pub(crate) mod kernel;
pub(crate) mod lines;
mod mapped;
mod note;
mod plt;
mod relocatable;
mod search;
mod shorten;
pub(crate) mod table;
mod unpack;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

pub use crate::instruction::MemoryOperand;
use crate::module::{Module, ModuleAddress, ModuleId};
use binary::Binary;
pub use demangle::demangle;
pub use note::{FileRole, ModuleNote, Problem, UsedFile};
use search::Search;
pub use shorten::shorten;

/// Where to look for binaries and debug files, beyond the usual places.
#[derive(Clone, Debug, Default)]
pub struct SymbolPaths {
    /// A directory that stands for the recorded machine's root.
    pub symfs: Option<PathBuf>,
    /// The recorded kernel's image.
    pub vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's `/proc/kallsyms`.
    pub kallsyms: Option<PathBuf>,
    /// perf's build-ID cache, in place of `$PERF_BUILDID_DIR` or `~/.debug`.
    pub build_id_cache: Option<PathBuf>,
    /// debuginfod's cache, in place of `$DEBUGINFOD_CACHE_PATH` or `~/.cache/debuginfod_client`.
    pub debuginfod_cache: Option<PathBuf>,
    /// The debuginfod servers to ask for missing files. `$DEBUGINFOD_URLS` is never consulted.
    pub debuginfod_urls: Vec<String>,
}

/// What is known about one code address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// The symbol that holds the address.
    pub symbol: Option<String>,
    /// The innermost function, then those that it was inlined into. Without DWARF this is one
    /// frame for the symbol, and without a symbol it is empty.
    pub frames: Vec<Frame>,
}

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Frame {
    /// The function, demangled.
    pub function: Option<String>,
    /// The source file's path, as the compiler saw it.
    pub file: Option<String>,
    /// The line of the instruction or, in outer frames, of the inlined call.
    pub line: Option<u32>,
}

/// The function or variable that holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Its name, demangled and printable.
    pub name: &'a str,
    /// How far into it the address lies.
    pub offset: u64,
    /// Its size, or the distance to the next symbol where none is stated.
    pub size: u64,
}

/// Names addresses in the modules of one recording. Nothing is read until it is needed.
pub struct Symbols {
    search: Arc<Search>,
    modules: Vec<(Module, OnceLock<Box<Binary>>)>,
}

impl Symbols {
    /// Prepares to name addresses in `modules`, which [`ModuleId`]s index.
    pub fn new(modules: &[Module], paths: &SymbolPaths) -> Self {
        Self {
            search: Arc::new(Search::new(paths, modules)),
            modules: modules.iter().map(|module| (module.clone(), OnceLock::new())).collect(),
        }
    }

    /// The memory access of the instruction at an address, if its binary is at hand.
    pub fn operand(&self, at: ModuleAddress) -> Option<MemoryOperand> {
        self.binary(at.module)?.operand(at.offset)
    }

    /// The function or variable at an address, under the name that perf gives it.
    ///
    /// For a variable in `.bss`, the offset continues that of the file's last mapping.
    pub fn symbol(&self, at: ModuleAddress) -> Option<Symbol<'_>> {
        let binary = self.binary(at.module)?;
        let address = binary.address(at.offset)?;
        binary.table().find(address)
    }

    /// The function, file, line and inlined callers of each address, in the order given.
    pub fn code(&self, at: &[ModuleAddress]) -> Vec<Code> {
        let mut by_module = BTreeMap::<ModuleId, Vec<usize>>::new();
        for (index, place) in at.iter().enumerate() {
            by_module.entry(place.module).or_default().push(index);
        }
        let mut named: Vec<(usize, Code)> = by_module
            .into_par_iter()
            .flat_map_iter(|(module, indices)| {
                let offsets: Vec<u64> = indices.iter().map(|&index| at[index].offset).collect();
                let code = match self.binary(module) {
                    Some(binary) => binary.code(&offsets),
                    None => vec![Code::default(); offsets.len()],
                };
                indices.into_iter().zip(code)
            })
            .collect();
        named.sort_unstable_by_key(|&(index, _)| index);
        named.into_iter().map(|(_, code)| code).collect()
    }

    /// What stood in the way of the names asked for so far, by module and then by kind.
    pub fn notes(&self) -> Vec<ModuleNote> {
        let opened = (0..).zip(&self.modules).filter_map(|(id, slot)| Some((id, slot.1.get()?)));
        opened.flat_map(|(id, binary)| binary.notes(ModuleId(id))).collect()
    }

    /// Every file that naming a module's addresses can use. This opens all of them.
    pub fn files(&self, module: ModuleId) -> Vec<UsedFile> {
        self.binary(module).map(Binary::files).unwrap_or_default()
    }

    /// The opened module, unless the recording has no such module.
    pub(crate) fn binary(&self, module: ModuleId) -> Option<&Binary> {
        let (module, binary) = self.modules.get(module.0 as usize)?;
        Some(binary.get_or_init(|| Box::new(Binary::open(module, &self.search))))
    }
}
