//! What perf calls the thread and the code of a single sample.

use std::borrow::Cow;

use hashbrown::HashMap;
use hitm_recording::timeline::{MappingCursor, Space};
use hitm_recording::{Nanos, Recording, Tid, Timeline};
use hitm_symbols::Symbol;
use hitm_symbols::module::{Module, ModuleAddress, ModuleId, ModuleKind};

use super::labels::{self, Labels, Naming};

/// Names samples one by one, on any number of threads.
pub(crate) struct CodeNames<'a> {
    pub labels: Labels<'a>,
    objects: ObjectNames<'a>,
}

/// What holds an address.
#[derive(Clone, Copy, Default)]
pub struct CodeName<'a> {
    /// The function.
    pub symbol: Option<Symbol<'a>>,
    /// Where in which mapped object it is, and the object's name.
    pub object: Option<(ModuleAddress, &'a str)>,
}

impl<'a> CodeNames<'a> {
    /// No binary is read until it is needed.
    pub fn new(recording: &'a Recording, naming: &Naming) -> Self {
        let labels = Labels::new(recording.timeline(), naming);
        let name = |module: &Module| match module.kind {
            ModuleKind::KernelModule { .. } => labels::short_name(module),
            _ => labels::path(module),
        };
        Self { objects: ObjectNames::new(labels.timeline, name), labels }
    }

    /// A thread's name, or a colon and its ID.
    pub fn thread(&self, tid: Tid, time: Nanos) -> Cow<'a, str> {
        let name = self.labels.timeline.thread_name(tid, time);
        name.map_or_else(|| labels::command(None, tid).into(), Cow::from)
    }

    /// For one thread to name addresses with.
    pub fn cursor(&self) -> NameCursor<'_> {
        NameCursor { names: self, mappings: MappingCursor::new(self.labels.timeline), object: None }
    }
}

/// Names addresses, and quickly if they are in the same mapping as the last.
pub(crate) struct NameCursor<'a> {
    names: &'a CodeNames<'a>,
    mappings: MappingCursor<'a>,
    object: Option<(ModuleId, &'a str)>,
}

impl<'a> NameCursor<'a> {
    /// What holds the code at an address.
    #[inline]
    pub fn at(&mut self, space: Space, address: u64, time: Nanos) -> CodeName<'a> {
        let Labels { timeline, symbols, .. } = &self.names.labels;
        if let object @ Some((at, _)) = self.mapped_at(space, address, time) {
            return CodeName { symbol: symbols.symbol(at), object };
        }
        // Kernel code can lie outside the kernel's recorded mapping, but then it has a name.
        let at = timeline.module_address(space, address, time);
        let symbol = at.and_then(|at| symbols.symbol(at));
        CodeName { symbol, object: symbol.and(at).map(|at| self.object(at)) }
    }

    /// Where in which object an address is, if it is mapped, and the object's name.
    #[inline]
    pub fn mapped_at(
        &mut self,
        space: Space,
        address: u64,
        time: Nanos,
    ) -> Option<(ModuleAddress, &'a str)> {
        let mapping = self.mappings.mapping(space, address, time)?;
        Some(self.object(mapping.module_address(address)))
    }

    #[inline]
    fn object(&mut self, at: ModuleAddress) -> (ModuleAddress, &'a str) {
        self.object.take_if(|last| last.0 != at.module);
        (at, self.object.get_or_insert_with(|| (at.module, self.names.objects.get(at.module))).1)
    }
}

/// A name for each module. Most are simply their paths, and so take no memory.
pub(crate) struct ObjectNames<'a> {
    timeline: &'a Timeline,
    others: HashMap<ModuleId, String>,
}

impl<'a> ObjectNames<'a> {
    pub fn new(timeline: &'a Timeline, name: impl Fn(&Module) -> String) -> Self {
        let others = (0..).map(ModuleId).zip(timeline.modules()).filter_map(|(id, module)| {
            let name = name(&module);
            (module.path.as_os_str() != name.as_str()).then_some((id, name))
        });
        Self { timeline, others: others.collect() }
    }

    #[inline]
    pub fn get(&self, id: ModuleId) -> &str {
        let path = || self.timeline.module_path(id).to_str().expect("it equals some text");
        self.others.get(&id).map_or_else(path, String::as_str)
    }
}
