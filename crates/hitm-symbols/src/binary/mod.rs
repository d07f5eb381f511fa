//! One module's files, opened layer by layer.

mod names;
mod unwind;
mod used_files;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::code::SymbolTable;
use crate::dwarf::DebugInfo;
use crate::elf::{Elf, relocatable};
use crate::files::read_regular;
use crate::instruction::{Architecture, MemoryOperand};
use crate::jit::{CopiedModule, Jit};
use crate::kernel::{self, Kallsyms};
use crate::locate::{Finder, Search};
use crate::module::{Module, ModuleId, ModuleKind};
use crate::notes::{ModuleNote, Problem, Problems};
use unwind::FrameIndex;
pub use unwind::FrameRule;

/// A module and whatever was found for it.
///
/// An *offset* is that of a [`ModuleAddress`](crate::module::ModuleAddress). An *address* is what the module's
/// symbols and DWARF use.
pub struct Binary {
    finder: Finder,
    /// The binary or, failing that, its debug file.
    image: Option<Arc<Elf>>,
    /// Where offsets are run-time addresses, how much greater they are than addresses.
    bias: Option<u64>,
    jit: Option<Jit>,
    copied: Option<Arc<CopiedModule>>,
    debug_file: OnceLock<Option<Arc<Elf>>>,
    /// With whether it came from kallsyms.
    table: OnceLock<(SymbolTable, bool)>,
    debug_info: OnceLock<Option<DebugInfo>>,
    /// Of `.eh_frame` and `.debug_frame`.
    frame_indexes: [OnceLock<FrameIndex>; 2],
}

impl Binary {
    pub(crate) fn open(id: ModuleId, module: &Module, search: &Arc<Search>) -> Self {
        let mut binary = Self {
            finder: Finder {
                module: module.clone(),
                search: search.clone(),
                problems: Problems::default(),
            },
            image: None,
            bias: (module.kind != ModuleKind::File).then_some(0),
            jit: None,
            copied: search.copied(id).cloned(),
            debug_file: OnceLock::new(),
            table: OnceLock::new(),
            debug_info: OnceLock::new(),
            frame_indexes: Default::default(),
        };
        match module.kind {
            _ if binary.copied.is_some() => {}
            ModuleKind::Jit { pid } => binary.open_jit(pid),
            _ => binary.open_image(id),
        }
        binary
    }

    fn open_jit(&mut self, pid: u32) {
        self.jit = Jit::find(&self.finder.search, pid, &self.finder.problems);
        self.note(match &self.jit {
            Some(jit) => Problem::Unverified { file: jit.file.path.clone() },
            None if self.finder.problems.to_vec().is_empty() => Problem::NotFound,
            None => return,
        });
    }

    fn open_image(&mut self, id: ModuleId) {
        let mut image = match self.finder.image() {
            Ok(image) => image,
            // kallsyms may yet supply what is missing.
            Err(rejected) if self.bias.is_some() => return self.note_supplied_kernel(rejected),
            Err(rejected) if rejected.is_empty() => return self.note(Problem::NotFound),
            Err(rejected) => return self.finder.problems.extend(rejected),
        };
        match self.finder.module.kind {
            ModuleKind::Kernel { .. } => match self.kernel_bias(&image) {
                Ok(bias) => self.bias = Some(bias),
                Err(problem) => return self.note(problem),
            },
            ModuleKind::KernelModule { start } => {
                self.bias = Some(start.wrapping_sub(relocatable::TEXT_START));
            }
            _ if !image.has_code() => image.restore_offsets(),
            _ => {}
        }
        self.image = Some(Arc::new(image));
        if self.finder.module.build_id.is_none() {
            self.check_image(id);
        }
    }

    /// Takes an image that no build ID vouches for on trust, unless the samples refute it.
    fn check_image(&mut self, id: ModuleId) {
        let Some(image) = self.image.clone() else { return };
        let (file, sampled) = (image.path().into(), self.finder.search.sampled.as_ref());
        if sampled.is_some_and(|it| it.refutes(id, &image, |offset| self.address(offset))) {
            (self.image, self.bias) = (None, self.bias.map(|_| 0));
            return self.note(Problem::Contradicted { file });
        }
        self.note(Problem::Unverified { file });
    }

    /// Other kernels that happen to be installed are not worth a note. The user's choice is.
    fn note_supplied_kernel(&self, mut rejected: Vec<Problem>) {
        if let ModuleKind::Kernel { .. } = self.finder.module.kind {
            let Some(supplied) = &self.finder.search.paths.vmlinux else { return };
            rejected.retain(|problem| problem.file() == Some(supplied));
            if rejected.is_empty() {
                self.finder.problems.damaged(supplied, "it is missing, empty or not a file");
            }
        }
        self.finder.problems.extend(rejected);
    }

    fn kernel_bias(&self, image: &Elf) -> Result<u64, Problem> {
        let module = &self.finder.module;
        let anchor = kernel::anchor(module).or_else(|| self.kallsyms()?.anchor(module));
        let (name, address) = anchor.ok_or(Problem::HiddenKernelAddresses { file: None })?;
        let linked = kernel::linked_address(image, name).ok_or_else(|| Problem::Damaged {
            file: image.path().into(),
            cause: format!("it has no symbol {name}"),
        })?;
        Ok(address.wrapping_sub(linked))
    }

    fn kallsyms(&self) -> Option<&Kallsyms> {
        self.finder.search.kallsyms().as_ref().ok()
    }

    fn note(&self, problem: Problem) {
        self.finder.problems.add(problem);
    }

    /// The file with the module's code and loaded sections.
    pub fn image(&self) -> Option<&Elf> {
        self.image.as_deref()
    }

    /// The address of an offset.
    pub fn address(&self, offset: u64) -> Option<u64> {
        match self.bias {
            Some(bias) => Some(offset.wrapping_sub(bias)),
            None => self.image()?.address(offset),
        }
    }

    /// The address of the offset at which the module's executable mapping starts.
    pub(crate) fn mapped_address(&self, offset: u64) -> Option<u64> {
        match self.bias {
            Some(_) => self.address(offset),
            None => self.image()?.mapped_address(offset),
        }
    }

    /// The BTF of the kernel or of a kernel module, and the file that it is in.
    pub(crate) fn btf(&self) -> Option<(PathBuf, Cow<'_, [u8]>)> {
        let (ModuleKind::Kernel { .. } | ModuleKind::KernelModule { .. }) = self.kind() else {
            return None;
        };
        let inside = self.image().filter(|image| !image.section(".BTF").is_empty());
        let inside = inside.map(|image| (image.path().into(), image.section(".BTF").into()));
        inside.or_else(|| {
            let path = self.finder.search.exported_btf(&self.finder.module)?;
            let read = read_regular(&path)?;
            let bytes = read.inspect_err(|error| self.damaged(&path, error)).ok()?;
            Some((path, bytes.into()))
        })
    }

    /// Notes that one of the module's files cannot be read.
    pub(crate) fn damaged(&self, file: &Path, cause: impl std::fmt::Display) {
        self.finder.problems.damaged(file, cause);
    }

    pub(crate) fn kind(&self) -> &ModuleKind {
        &self.finder.module.kind
    }

    pub(crate) fn operand(&self, offset: u64) -> Option<MemoryOperand> {
        match self.image() {
            Some(image) => image.operand(self.address(offset)?),
            None => self.machine_code(offset).and_then(|(it, code)| it.operand(code)),
        }
    }

    /// The code that starts at an address.
    pub fn machine_code(&self, address: u64) -> Option<(Architecture, &[u8])> {
        let code = match (&self.jit, &self.copied) {
            (Some(jit), _) => jit.machine_code(address),
            (_, Some(copied)) => copied.copy.bytes_at(address),
            _ => self.image()?.bytes_at(address),
        };
        self.architecture().zip(code)
    }

    /// The instruction set of its code, if any of that is at hand.
    #[inline]
    pub fn architecture(&self) -> Option<Architecture> {
        match (&self.image, &self.jit) {
            (Some(image), _) => image.architecture(),
            (_, Some(jit)) => jit.architecture,
            _ => self.copied.as_ref().and(self.finder.search.sampled.as_ref())?.architecture,
        }
    }

    /// The operands at ascending offsets.
    pub(crate) fn operands(&self, offsets: &[u64]) -> Vec<Option<MemoryOperand>> {
        match self.image() {
            Some(image) => {
                let decode = |part: &[u64]| image.operands(part.iter().map(|&it| self.address(it)));
                let part_len = (offsets.len() / rayon::current_num_threads() + 1).max(1024);
                offsets.par_chunks(part_len).flat_map_iter(decode).collect()
            }
            None => offsets.iter().map(|&offset| self.operand(offset)).collect(),
        }
    }

    pub(crate) fn notes(&self, id: ModuleId) -> impl Iterator<Item = ModuleNote> {
        // What has no copy of a runtime that names its code was too cold to matter.
        let is_named =
            |copied: &Arc<CopiedModule>| copied.origin == id && copied.copy.function.is_some();
        let needs_no_map = matches!(self.kind(), ModuleKind::Jit { .. })
            && self.copied.is_none()
            && self
                .finder
                .search
                .sampled
                .as_ref()
                .is_some_and(|it| it.copies.values().any(is_named));
        let problems = self.finder.problems.to_vec().into_iter();
        let problems = problems.filter(move |it| !(needs_no_map && *it == Problem::NotFound));
        problems.map(move |problem| ModuleNote { id, module: self.finder.module.clone(), problem })
    }
}
