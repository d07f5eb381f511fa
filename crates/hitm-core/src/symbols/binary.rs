//! One module's files, opened layer by layer.

use std::sync::{Arc, OnceLock};

use super::dwarf::{DebugInfo, Dwarf};
use super::elf::Elf;
use super::note::{FileRole, ModuleNote, Problem, Problems, UsedFile};
use super::search::{self, Identity, Search, first_match};
use super::table::{Builder, Table};
use super::{Code, Frame, elf_symbols, frames, plt};
use crate::module::{BuildId, Module, ModuleId, ModuleKind};

/// A module and whatever was found for it.
///
/// An *offset* is that of a [`crate::module::ModuleAddress`]. An *address* is what the module's
/// symbols and DWARF use.
pub(crate) struct Binary {
    module: Module,
    search: Arc<Search>,
    problems: Problems,
    /// The binary or, failing that, its debug file.
    image: Option<Arc<Elf>>,
    debug_file: OnceLock<Option<Arc<Elf>>>,
    table: OnceLock<Table>,
    debug_info: OnceLock<Option<DebugInfo>>,
}

impl Binary {
    pub(super) fn open(module: &Module, search: &Arc<Search>) -> Self {
        let problems = Problems::default();
        Self {
            image: find_image(module, search, &problems).map(Arc::new),
            module: module.clone(),
            search: search.clone(),
            problems,
            debug_file: OnceLock::new(),
            table: OnceLock::new(),
            debug_info: OnceLock::new(),
        }
    }

    /// The file with the module's code and loaded sections.
    pub(crate) fn image(&self) -> Option<&Elf> {
        self.image.as_deref()
    }

    /// The address of an offset.
    pub(crate) fn address(&self, offset: u64) -> Option<u64> {
        self.image()?.address(offset)
    }

    /// The offset of an address.
    #[allow(dead_code, reason = "for data naming")]
    pub(crate) fn offset(&self, address: u64) -> Option<u64> {
        self.image()?.offset(address)
    }

    /// The module's functions and variables.
    pub(crate) fn table(&self) -> &Table {
        self.table.get_or_init(|| {
            let mut builder = Builder::default();
            if let Some(image) = &self.image {
                if let Some(elf) = self.file_with(Elf::has_symbols) {
                    elf_symbols::add(&mut builder, elf, ".symtab");
                } else {
                    self.problems.add(Problem::NoSymbols);
                    elf_symbols::add(&mut builder, image, ".dynsym");
                }
                plt::add(&mut builder, image);
            }
            builder.finish()
        })
    }

    /// A reader of the module's DWARF. It keeps the units that it parses, so hold on to it.
    #[allow(dead_code, reason = "for data naming")]
    pub(crate) fn dwarf(&self) -> Option<Dwarf<'_>> {
        Some(self.debug_info()?.reader())
    }

    fn debug_info(&self) -> Option<&DebugInfo> {
        let load = || {
            let elf = self.file_with(Elf::has_dwarf);
            if elf.is_none() && self.file_with(Elf::has_symbols).is_some() {
                self.problems.add(Problem::NoDwarf);
            }
            Some(DebugInfo::new(elf?.clone()))
        };
        self.debug_info.get_or_init(load).as_ref()
    }

    fn file_with(&self, has: fn(&Elf) -> bool) -> Option<&Arc<Elf>> {
        let image = self.image.as_ref()?;
        if has(image) {
            return Some(image);
        }
        let debug_file = self.debug_file.get_or_init(|| self.find_debug_file(image).map(Arc::new));
        debug_file.as_ref().filter(|elf| has(elf))
    }

    fn find_debug_file(&self, image: &Elf) -> Option<Elf> {
        let id = build_id(image);
        let identity = match &id {
            Some(id) => Identity::BuildId(id),
            None => Identity::Crc(search::debug_link(image)?.1),
        };
        let places = self.search.debug_files(&self.module.path, id.as_ref(), Some(image));
        let find = |wanted| first_match(places.iter().cloned(), identity, wanted, &self.problems);
        let found = find(Elf::has_dwarf as fn(&Elf) -> bool).or_else(|rejected| {
            rejected.into_iter().for_each(|problem| self.problems.add(problem));
            find(Elf::has_symbols)
        });
        found.ok()
    }

    pub(super) fn code(&self, offsets: &[u64]) -> Vec<Code> {
        let mut addresses: Vec<u64> = offsets.iter().filter_map(|&it| self.address(it)).collect();
        addresses.sort_unstable();
        addresses.dedup();
        let (table, frames) = rayon::join(
            || self.table(),
            || self.debug_info().map(|info| frames::find(&info.code_reader(), &addresses)),
        );
        let name = |offset| {
            let address = self.address(offset)?;
            let symbol = table.find(address).map(|symbol| symbol.name.to_owned());
            let index = addresses.binary_search(&address).ok()?;
            let mut frames = frames.as_ref().map(|all| all[index].clone()).unwrap_or_default();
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

    pub(super) fn notes(&self, id: ModuleId) -> impl Iterator<Item = ModuleNote> {
        let problems = self.problems.to_vec().into_iter();
        problems.map(move |problem| ModuleNote { id, module: self.module.clone(), problem })
    }

    pub(super) fn files(&self) -> Vec<UsedFile> {
        let mut files = Vec::new();
        let Some(image) = self.image() else { return files };
        let id = build_id(image);
        self.file_with(Elf::has_symbols);
        self.file_with(Elf::has_dwarf);
        let debug_file = self.debug_file.get().and_then(Option::as_deref);
        for elf in std::iter::once(image).chain(debug_file) {
            let is_binary = std::ptr::eq(elf, image) && elf.has_code();
            let place = match (&id, is_binary) {
                (Some(id), true) if self.module.build_id.is_some() => {
                    search::debug_directory_path(id, "")
                }
                (_, true) => self.module.path.clone(),
                (Some(id), false) => search::debug_directory_path(id, ".debug"),
                (None, false) => self
                    .module
                    .path
                    .with_file_name(search::debug_link(image).map(|it| it.0).unwrap_or_default()),
            };
            files.push(UsedFile {
                role: if is_binary { FileRole::Binary } else { FileRole::Debug },
                path: elf.path().into(),
                symfs_path: search::confined(&place),
            });
        }
        files
    }
}

fn build_id(elf: &Elf) -> Option<BuildId> {
    elf.headers.build_id.clone().map(BuildId)
}

fn find_image(module: &Module, search: &Search, problems: &Problems) -> Option<Elf> {
    if module.kind != ModuleKind::File {
        problems.add(Problem::NotFound);
        return None;
    }
    let id = module.build_id.as_ref();
    let identity = id.map_or(Identity::Unknown, Identity::BuildId);
    let found = first_match(search.binaries(module), identity, |_| true, problems);
    let found = found.or_else(|rejected| {
        let places = id.map(|_| search.debug_files(&module.path, id, None)).unwrap_or_default();
        first_match(places, identity, |_| true, problems).map_err(|_| rejected)
    });
    match found {
        Ok(mut elf) => {
            if !elf.has_code() {
                elf.restore_offsets();
            }
            if id.is_none() {
                problems.add(Problem::Unverified { file: elf.path().into() });
            }
            return Some(elf);
        }
        Err(rejected) if rejected.is_empty() => problems.add(Problem::NotFound),
        Err(rejected) => rejected.into_iter().for_each(|problem| problems.add(problem)),
    }
    None
}
