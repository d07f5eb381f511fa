//! Names for data: the variable, struct and field at an address.
//!
//! A global is found by its address. For the heap, the stack and shared memory, the type is
//! inferred from the instruction that made the access.

mod callers;
mod flow;
mod holder;
mod live;
mod name;
mod shards;
mod sources;
mod types;

use std::ops::Range;

use hashbrown::HashMap;

use crate::binary::Binary;
use crate::lookup::Symbols;
use crate::module::{ModuleAddress, ModuleId, ModuleKind};
use callers::Callees;
use flow::{Accesses, Base, TracedAccess, gcd};
pub use live::Pointer;
pub use name::{ArrayElement, DataName};
use shards::Shards;
use sources::{Catalog, is_thread_local, symbols_in};
pub use types::idioms::is_library_type;
pub use types::{Declaration, DeclaredMember, Field, FieldKind, Language, Layout, Nested};
use types::{Fuel, Position, UnknownIndex};

/// `malloc` ignores any greater alignment that a type asks for.
const ALLOCATOR_ALIGNMENT: u64 = 16;

/// Loading a module keeps the offsets in its pages.
const SMALLEST_PAGE: u64 = 4096;

/// A module as one process had it loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// The start of the module's executable mapping.
    pub at: ModuleAddress,
    /// The address at which that was mapped.
    pub runtime: u64,
}

/// A global variable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Global {
    /// Its name, as in [`DataName::variable`].
    pub name: String,
    /// Its bytes at run time.
    pub addresses: Range<u64>,
    /// Its layout, if its type is known.
    pub layout: Option<Layout>,
    /// Where it is declared.
    pub declared: Option<Declaration>,
}

/// Names data in the modules of one recording. Each variable, type and function is read once,
/// when it is first needed. Damage that is met on the way shows in [`Symbols::notes`].
pub struct DataNames<'a> {
    symbols: &'a Symbols,
    modules: HashMap<ModuleId, Option<Shards<'a>>>,
    callees: Callees,
}

impl<'a> DataNames<'a> {
    /// Prepares to name data.
    pub fn new(symbols: &'a Symbols) -> Self {
        let (modules, callees) = Default::default();
        Self { symbols, modules, callees }
    }

    /// Names an access of `size` bytes at a run-time address, if a variable of the image is there.
    pub fn global(&mut self, image: Image, address: u64, size: Option<u16>) -> Option<DataName> {
        let global = self.globals_in(image, address..address.checked_add(1)?).pop()?;
        let offset = address.checked_sub(global.addresses.start)?;
        let field_bytes = 0..global.addresses.end - global.addresses.start;
        let typed = global.layout.and_then(|layout| layout.name_at(offset, size));
        let name = typed.unwrap_or(DataName { offset, field_bytes, ..DataName::default() });
        let declared = name.declared.or(global.declared);
        Some(DataName { variable: Some(global.name), declared, ..name })
    }

    /// The variables of an image that overlap some run-time addresses, in order.
    pub fn globals_in(&mut self, image: Image, addresses: Range<u64>) -> Vec<Global> {
        let module = image.at.module;
        let Some(binary) = self.symbols.binary(module) else { return Vec::new() };
        let Some(linked) = binary.mapped_address(image.at.offset) else { return Vec::new() };
        let bias = image.runtime.wrapping_sub(linked);
        let linked = addresses.start.wrapping_sub(bias)..addresses.end.wrapping_sub(bias);
        if !may_hold(binary, &linked) {
            return Vec::new();
        }
        let slots = binary.image().map(|image| image.function_slots(&linked)).unwrap_or_default();
        let globals = slots.into_iter().chain(symbols_in(binary, linked)).filter_map(|symbol| {
            let described = self.catalog(module).and_then(|catalog| {
                let typed = catalog.describe(&symbol, None)?;
                Some((Layout(catalog.source.types()[typed.ty].clone()), typed.declared))
            });
            let (layout, declared) = described.unzip();
            let stated = symbol.addresses.end - symbol.addresses.start;
            // kallsyms states no sizes, so a symbol may include the padding after it.
            let exact = layout.as_ref().filter(|layout| !layout.0.is_open_ended);
            let start = symbol.addresses.start.wrapping_add(bias);
            let addresses = start..start.checked_add(exact.map_or(stated, Layout::size))?;
            Some(Global { name: symbol.name, addresses, layout, declared: declared.flatten() })
        });
        globals.filter(|global| global.addresses.end > addresses.start).collect()
    }

    /// The type and field that the instruction at `code` touched at a run-time address.
    /// There is none if the address rules out what the code suggests.
    pub fn infer(&mut self, code: ModuleAddress, address: u64) -> Option<DataName> {
        self.name_touched(code, Some(address))
    }

    /// The type and field that the instruction at `code` touches, with no address to check it by.
    pub fn accessed_by(&mut self, code: ModuleAddress) -> Option<DataName> {
        self.name_touched(code, None)
    }

    /// Reads the functions around some instructions on all threads of the current rayon pool, which
    /// is nearly all the work of [`Self::infer`].
    pub fn prepare(&mut self, mut code: Vec<ModuleAddress>) {
        code.sort_unstable();
        code.dedup();
        for code in code.chunk_by(|a, b| a.module == b.module) {
            let module = code[0].module;
            if let Some((binary, shards)) = self.symbols.binary(module).zip(self.shards(module)) {
                shards.analyse(code.iter().filter_map(|at| binary.address(at.offset)));
            }
        }
    }

    fn name_touched(&mut self, code: ModuleAddress, address: Option<u64>) -> Option<DataName> {
        let at = self.symbols.binary(code.module)?.address(code.offset)?;
        let traced = self.accesses_around(code.module, at)?.touched.get(&at)?.clone();
        self.name(code.module, at, &traced, address)
    }

    fn accesses_around(&mut self, module: ModuleId, code: u64) -> Option<&Accesses> {
        self.shards(module)?.of(code).accesses_around(code)
    }

    /// `traced` is from the function around `code`.
    fn name(
        &mut self,
        module: ModuleId,
        code: u64,
        traced: &TracedAccess,
        address: Option<u64>,
    ) -> Option<DataName> {
        let catalog = &self.shards(module)?.of(code).catalog;
        let ty = &catalog.source.types()[traced.ty];
        let (start, align) = match &traced.variable {
            Some(it) if !is_thread_local(it.addresses.start) => (it.addresses.start, SMALLEST_PAGE),
            _ => (0, ty.align.min(ALLOCATOR_ALIGNMENT)),
        };
        let excess =
            |address: u64| address.wrapping_sub(start.wrapping_add_signed(traced.at.offset));
        let is_aligned =
            address.is_none_or(|it| excess(it).is_multiple_of(gcd(align, traced.at.stride)));
        let size = traced.size.map_or(1, u64::from);
        let place = Position::find(ty, traced.at.target(size), &Fuel::for_one_type());
        let place = place.filter(|_| is_aligned)?;
        let is_element = place.unknown_index == UnknownIndex::Objects;
        let name = DataName::inferred(place, size)?;
        Some(match (&traced.variable, traced.at.holder) {
            (Some(variable), _) => DataName { variable: Some(variable.name.clone()), ..name },
            (_, Some(holder)) if traced.at.base != Base::Frame => {
                name.held_by(catalog.holders.get(holder), is_element)
            }
            _ => name,
        })
    }

    fn catalog(&mut self, module: ModuleId) -> Option<&mut Catalog<'a>> {
        self.shards(module).map(Shards::catalog)
    }

    fn shards(&mut self, module: ModuleId) -> Option<&mut Shards<'a>> {
        let open = || Catalog::new(self.symbols, module).map(Shards::new);
        self.modules.entry(module).or_insert_with(open).as_mut()
    }
}

/// Most addresses are in no image, and are told so without reading its symbols.
fn may_hold(binary: &Binary, linked: &Range<u64>) -> bool {
    match (binary.kind(), binary.image()) {
        (ModuleKind::File, Some(image)) => image.overlaps(linked),
        (ModuleKind::File | ModuleKind::Jit { .. }, _) => false,
        _ => !linked.is_empty(),
    }
}
