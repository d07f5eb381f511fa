//! A module's symbols and frames, each from the best source at hand.

use std::sync::Arc;

use super::Binary;
use crate::code::{Code, Frame, SymbolTable, TableBuilder, Variable};
use crate::dwarf::{DebugInfo, Dwarf, frames};
use crate::elf::{Elf, plt};
use crate::go_table::GoTable;
use crate::kernel;
use crate::module::ModuleKind;
use crate::notes::Problem;

impl Binary {
    /// The module's functions and variables.
    pub fn table(&self) -> &SymbolTable {
        &self.table.get_or_init(|| self.read_symbols()).0
    }

    pub(super) fn read_symbols(&self) -> (SymbolTable, bool) {
        let mut builder = TableBuilder::default();
        builder.keep_mangled = self.finder.search.paths.keep_mangled;
        let is_listed = self.add_listed_symbols(&mut builder);
        match (&self.image, &self.jit) {
            _ if self.copied.is_some() => {
                self.copied.iter().for_each(|it| it.copy.add_symbols(&mut builder))
            }
            (None, _) if is_listed => self.note(Problem::NoDwarf),
            _ if is_listed => {}
            (Some(image), _) => self.add_elf_symbols(&mut builder, image),
            (_, Some(jit)) => jit.add_symbols(&mut builder),
            _ if self.finder.problems.to_vec().is_empty() => self.note(Problem::NotFound),
            _ => {}
        }
        (builder.finish(), is_listed)
    }

    /// Adds symbols from kallsyms where it is the best source, and says whether it is.
    fn add_listed_symbols(&self, builder: &mut TableBuilder) -> bool {
        let Some(bias) = self.bias else { return false };
        let module = &self.finder.module;
        match module.kind {
            ModuleKind::Kernel { .. } if self.file_with(Elf::has_symbols).is_none() => {
                let list = self.finder.search.kallsyms().as_ref().map_err(Option::clone);
                let added = list.and_then(|it| it.add_kernel(builder, module, bias).map_err(Some));
                if let Some(list) = self.kallsyms().filter(|it| added.is_ok() && it.is_on_trust) {
                    self.note(Problem::UnverifiedList { file: list.path.clone() });
                }
                added.map_err(|problem| self.finder.problems.extend(problem)).is_ok()
            }
            // Only kallsyms knows where a module's variables were put.
            ModuleKind::KernelModule { start } => self.kallsyms().is_some_and(|list| {
                list.add_module(builder, &kernel::module_name(module), start, bias)
            }),
            _ => false,
        }
    }

    fn add_elf_symbols(&self, builder: &mut TableBuilder, image: &Arc<Elf>) {
        if let Some(elf) = self.file_with(Elf::has_symbols) {
            elf.add_symbols(builder, ".symtab");
        } else {
            match (image.embedded_symbols(), GoTable::of(image)) {
                (Some(embedded), _) => Arc::new(embedded).add_symbols(builder, ".symtab"),
                (_, Some(table)) => table.add_symbols(builder),
                _ => self.note(Problem::NoSymbols),
            }
            image.add_symbols(builder, ".dynsym");
        }
        plt::add(builder, image);
    }

    /// The thread-local variables, at their offsets in the module's block plus `start`.
    pub(crate) fn thread_locals(&self, start: u64) -> Vec<Variable> {
        let symbols = self.file_with(Elf::has_symbols).and_then(|elf| elf.symbols(".symtab"));
        symbols.map(|symbols| symbols.thread_locals(start)).unwrap_or_default()
    }

    /// A reader of the module's DWARF. It keeps the units that it parses, so hold on to it.
    pub(crate) fn dwarf(&self) -> Option<Dwarf<'_>> {
        Some(self.debug_info()?.reader())
    }

    pub(super) fn debug_info(&self) -> Option<&DebugInfo> {
        let load = || {
            let elf = self.file_with(Elf::has_dwarf);
            if let (None, Some(image)) = (elf, &self.image) {
                self.note(GoTable::of(image).map_or(Problem::NoDwarf, |_| Problem::NoGoTypes));
            }
            Some(DebugInfo::new(elf?.clone(), self.finder.clone()))
        };
        self.debug_info.get_or_init(load).as_ref()
    }

    fn file_with(&self, has: fn(&Elf) -> bool) -> Option<&Arc<Elf>> {
        let image = self.image.as_ref()?;
        if has(image) {
            return Some(image);
        }
        let debug_file =
            self.debug_file.get_or_init(|| self.finder.debug_file(image).map(Arc::new));
        debug_file.as_ref().filter(|elf| has(elf))
    }

    pub(crate) fn code(&self, offsets: &[u64]) -> Vec<Code> {
        let mut addresses: Vec<u64> = offsets.iter().filter_map(|&it| self.address(it)).collect();
        addresses.sort_unstable();
        addresses.dedup();
        let (table, frames) = rayon::join(|| self.table(), || self.frames(&addresses));
        let name = |offset| {
            let address = self.address(offset)?;
            let symbol = table.find(address).map(|symbol| symbol.name.to_owned());
            let mut frames = frames[addresses.binary_search(&address).ok()?].clone();
            if frames.is_empty() && symbol.is_some() {
                frames.push(Frame::default());
            }
            if let Some(outermost @ Frame { function: None, .. }) = frames.last_mut() {
                outermost.function.clone_from(&symbol);
            }
            Some(Code { symbol, frames })
        };
        offsets.iter().map(|&offset| name(offset).unwrap_or_default()).collect()
    }

    fn frames(&self, addresses: &[u64]) -> Vec<Vec<Frame>> {
        if let Some(info) = self.debug_info() {
            let keep_mangled = self.finder.search.paths.keep_mangled;
            return frames::find(&info.code_reader(), addresses, keep_mangled);
        }
        if let Some(table) = self.image().and_then(GoTable::of) {
            return table.frames(addresses);
        }
        if let Some(copied) = &self.copied {
            return addresses.iter().map(|&address| copied.copy.frames(address)).collect();
        }
        let frame = |&address| self.jit.as_ref()?.frame(address);
        addresses.iter().map(frame).map(Vec::from_iter).collect()
    }
}
