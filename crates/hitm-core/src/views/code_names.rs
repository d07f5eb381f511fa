//! What perf calls the thread and the code of a single sample.

use std::borrow::Cow;

use super::labels::{self, Labels};
use crate::module::{Module, ModuleId, ModuleKind};
use crate::symbols::{Symbol, SymbolPaths};
use crate::{Nanos, Pid, Recording, Tid};

/// Names samples one by one, on any number of threads.
pub struct CodeNames<'a> {
    labels: Labels<'a>,
    /// By module.
    objects: Vec<String>,
}

/// What holds an address.
#[derive(Clone, Copy, Default)]
pub struct CodeName<'a> {
    /// The function.
    pub symbol: Option<Symbol<'a>>,
    /// The mapped object's position in [`crate::Timeline::modules`], and its name.
    pub object: Option<(usize, &'a str)>,
}

impl<'a> CodeNames<'a> {
    /// No binary is read until it is needed.
    pub fn new(recording: &'a Recording, paths: &SymbolPaths) -> Self {
        let labels = Labels::new(recording.timeline(), paths);
        let name = |(id, module): (u32, &Module)| match module.kind {
            ModuleKind::KernelModule { .. } => labels.object(Some(ModuleId(id))),
            _ => labels::path(module),
        };
        Self { objects: (0..).zip(labels.timeline.modules()).map(name).collect(), labels }
    }

    /// A thread's name, or a colon and its ID.
    pub fn thread(&self, tid: Tid, time: Nanos) -> Cow<'a, str> {
        let name = self.labels.timeline.thread_name(tid, time);
        name.map_or_else(|| labels::command(None, tid).into(), Cow::from)
    }

    /// What holds an address of a process.
    pub fn at(&self, pid: Pid, address: u64, time: Nanos) -> CodeName<'_> {
        let Labels { timeline, symbols } = &self.labels;
        let space = timeline.space(pid, time);
        let Some(at) = timeline.module_address(space, address, time) else {
            return CodeName::default();
        };
        let (symbol, module) = (symbols.symbol(at), at.module.0 as usize);
        // Kernel code can lie outside the kernel's recorded mapping, but then it has a name.
        let is_mapped = symbol.is_some() || timeline.mapping(space, address, time).is_some();
        CodeName { symbol, object: is_mapped.then(|| (module, &*self.objects[module])) }
    }

    /// A sentence for each file that was at hand but could not be used.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.labels.warnings()
    }
}
