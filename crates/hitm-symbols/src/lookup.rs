//! The modules of a recording, each opened when it is first asked about.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::binary::Binary;
use crate::code::{Code, Symbol};
use crate::instruction::MemoryOperand;
use crate::locate::{Search, SymbolPaths, UsedFile};
use crate::module::{Module, ModuleAddress, ModuleId};
use crate::module_list::ModuleList;
use crate::notes::{ModuleNote, on_trust};
use crate::sampled_code::SampledCode;

const GROUP: usize = 64;
type Group = [OnceLock<Box<Binary>>; GROUP];

/// Names addresses in the modules of one recording. Nothing is read until it is needed.
pub struct Symbols {
    pub(crate) search: Arc<Search>,
    modules: Arc<ModuleList>,
    /// By module, in groups that are made on first use: most of a long list are never opened.
    binaries: Vec<OnceLock<Box<Group>>>,
}

impl Symbols {
    /// Prepares to name addresses in `modules`, which [`ModuleId`]s index.
    pub fn new(modules: &[Module], paths: &SymbolPaths) -> Self {
        Self::sharing(Arc::new(ModuleList::of(modules)), paths, None)
    }

    /// Like [`Self::new`], for a packed list. Files without a build ID are tested against `sampled`.
    pub fn sharing(
        modules: Arc<ModuleList>,
        paths: &SymbolPaths,
        sampled: Option<Arc<SampledCode>>,
    ) -> Self {
        let binaries = modules.ids().step_by(GROUP).map(|_| OnceLock::new()).collect();
        Self { search: Arc::new(Search::new(paths, &modules, sampled)), modules, binaries }
    }

    /// The memory access of the instruction at an address, if its binary is at hand.
    ///
    /// In a large binary this costs a system call. For many addresses use [`Self::operands`].
    pub fn operand(&self, at: ModuleAddress) -> Option<MemoryOperand> {
        self.binary(at.module)?.operand(at.offset)
    }

    /// [`Self::operand`] for each address, in the order given, and several times faster.
    pub fn operands(&self, at: &[ModuleAddress]) -> Vec<Option<MemoryOperand>> {
        self.by_module(at, Binary::operands)
    }

    /// The function or variable at an address, under the name that perf gives it.
    ///
    /// For a variable in `.bss`, the offset continues that of the file's last mapping.
    pub fn symbol(&self, at: ModuleAddress) -> Option<Symbol<'_>> {
        let binary = self.binary(self.named_by(at.module))?;
        let address = binary.address(at.offset)?;
        binary.table().find(address)
    }

    /// The function, file, line and inlined callers of each address, in the order given.
    pub fn code(&self, at: &[ModuleAddress]) -> Vec<Code> {
        let named = |at: &ModuleAddress| ModuleAddress { module: self.named_by(at.module), ..*at };
        self.by_module(&Vec::from_iter(at.iter().map(named)), Binary::code)
    }

    /// Whether a module is a runtime's interpreter, of which a recording has only the name.
    pub fn is_interpreter(&self, module: ModuleId) -> bool {
        self.search.copied(module).is_some_and(|it| it.copy.bytes.is_empty())
    }

    /// Generated code that was copied without names may have them in its process's JIT map.
    fn named_by(&self, module: ModuleId) -> ModuleId {
        let nameless = self.search.copied(module).filter(|it| it.copy.function.is_none());
        nameless.map_or(module, |copied| copied.origin)
    }

    /// Asks the modules in parallel, each about its distinct offsets in ascending order.
    fn by_module<T: Clone + Default + Send + Sync>(
        &self,
        at: &[ModuleAddress],
        ask: fn(&Binary, &[u64]) -> Vec<T>,
    ) -> Vec<T> {
        let mut places: Vec<(ModuleAddress, usize)> = at.iter().copied().zip(0..).collect();
        places.par_sort_unstable();
        let modules: Vec<_> = places.chunk_by(|a, b| a.0.module == b.0.module).collect();
        let ask = |places: &&[(ModuleAddress, usize)]| {
            let mut offsets: Vec<u64> = places.iter().map(|(at, _)| at.offset).collect();
            offsets.dedup();
            self.binary(places[0].0.module).map(|binary| ask(binary, &offsets)).unwrap_or_default()
        };
        let answers: Vec<Vec<T>> = modules.par_iter().map(ask).collect();
        let mut in_order = vec![T::default(); at.len()];
        for (places, answers) in modules.into_iter().zip(answers) {
            for (repeats, answer) in places.chunk_by(|a, b| a.0 == b.0).zip(answers) {
                repeats[1..].iter().for_each(|&(_, index)| in_order[index] = answer.clone());
                in_order[repeats[0].1] = answer;
            }
        }
        in_order
    }

    /// What stood in the way of the names asked for so far, by module and then by kind.
    pub fn notes(&self) -> Vec<ModuleNote> {
        let opened =
            |ModuleId(id)| self.binaries[id as usize / GROUP].get()?[id as usize % GROUP].get();
        self.modules.ids().filter_map(|id| Some(opened(id)?.notes(id))).flatten().collect()
    }

    /// A sentence for each file that could not be used, and one for all that were used on trust.
    pub fn warnings(&self) -> Vec<String> {
        let notes = self.notes();
        let faults = notes.iter().filter(|note| note.is_fault()).map(ModuleNote::to_string);
        faults.chain(on_trust(&notes)).collect()
    }

    /// Every file that naming a module's addresses can use. This opens all of them.
    pub fn files(&self, module: ModuleId) -> Vec<UsedFile> {
        self.binary(self.named_by(module)).map(Binary::files).unwrap_or_default()
    }

    /// The opened module, unless the recording has no such module.
    pub fn binary(&self, module: ModuleId) -> Option<&Binary> {
        let index = Some(module.0 as usize).filter(|&index| index < self.modules.len())?;
        let group = self.binaries[index / GROUP]
            .get_or_init(|| Box::new([const { OnceLock::new() }; GROUP]));
        let open = || Box::new(Binary::open(module, &self.modules.get(module), &self.search));
        Some(group[index % GROUP].get_or_init(open))
    }
}
