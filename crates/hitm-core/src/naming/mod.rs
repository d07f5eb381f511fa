//! Names for data: the variable, struct and field at an address.
//!
//! A global is found by its address. For the heap, the stack and shared memory, the type is
//! inferred from the instruction that made the access.

mod btf;
mod catalog;
mod dwarf;
mod flow;
mod idioms;
mod layout;
mod name;
mod path;
mod source;
mod types;

use std::ops::Range;

use foldhash::HashMap;

use crate::module::{ModuleAddress, ModuleId, ModuleKind};
use crate::symbols::Symbols;
use crate::symbols::binary::Binary;
use crate::symbols::table::Variable;
use btf::BtfSource;
use catalog::Catalog;
use dwarf::DwarfSource;
use flow::{Touch, Touches, gcd};
pub use layout::{Field, Layout};
pub use name::{ArrayElement, DataName, Declaration, FieldKind};
use path::{Fuel, Place};
use source::{Source, TypedVariable};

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
    catalogs: HashMap<ModuleId, Option<Catalog<'a>>>,
    /// By the function's entry point.
    functions: HashMap<(ModuleId, u64), Option<Touches>>,
}

impl<'a> DataNames<'a> {
    /// Prepares to name data.
    pub fn new(symbols: &'a Symbols) -> Self {
        Self { symbols, catalogs: HashMap::default(), functions: HashMap::default() }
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
        let globals = catalog::symbols_in(binary, linked).into_iter().filter_map(|symbol| {
            let (layout, declared) = self.describe(module, &symbol).unzip();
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
        let (name, touch) = self.inference(code)?;
        let (anchor, align) = match &touch.variable {
            Some(variable) => (variable.addresses.start, SMALLEST_PAGE),
            None => (
                0,
                self.catalog(code.module)?.source.types()[touch.ty].align.min(ALLOCATOR_ALIGNMENT),
            ),
        };
        let start = address.wrapping_sub(touch.at.offset as u64).wrapping_sub(anchor);
        start.is_multiple_of(gcd(align, touch.at.stride)).then_some(name)
    }

    /// The type and field that the instruction at `code` touches, with no address to check it by.
    pub fn touched_by(&mut self, code: ModuleAddress) -> Option<DataName> {
        Some(self.inference(code)?.0)
    }

    fn inference(&mut self, code: ModuleAddress) -> Option<(DataName, Touch)> {
        let address = self.symbols.binary(code.module)?.address(code.offset)?;
        let entry = self.catalog(code.module)?.source.entry_of(address)?;
        let catalog = self.catalogs.get_mut(&code.module)?.as_mut()?;
        let analyse = || Touches::of(&catalog.source.function(address)?, catalog);
        let touches = self.functions.entry((code.module, entry)).or_insert_with(analyse);
        let touch = touches.as_ref()?.at(address)?.clone();
        let size = touch.size.map_or(1, u64::from);
        let ty = &catalog.source.types()[touch.ty];
        let name = DataName::inferred(
            Place::find(ty, touch.at.target(size), &Fuel::for_one_type())?,
            size,
        )?;
        let variable = touch.variable.as_ref().map(|variable| variable.name.clone());
        Some((DataName { variable, ..name }, touch))
    }

    fn describe(
        &mut self,
        module: ModuleId,
        symbol: &Variable,
    ) -> Option<(Layout, Option<Declaration>)> {
        let catalog = self.catalog(module)?;
        let TypedVariable { ty, declared } = catalog.describe(symbol, None)?;
        Some((Layout(catalog.source.types()[ty].clone()), declared))
    }

    fn catalog(&mut self, module: ModuleId) -> Option<&mut Catalog<'a>> {
        let open = || {
            let binary = self.symbols.binary(module)?;
            let has_addresses = !matches!(binary.kind(), ModuleKind::KernelModule { .. });
            let source: Box<dyn Source> = match binary.dwarf() {
                Some(dwarf) => Box::new(DwarfSource::new(dwarf, has_addresses)),
                None => Box::new(BtfSource::new(binary)?),
            };
            Some(Catalog::new(binary, source))
        };
        self.catalogs.entry(module).or_insert_with(open).as_mut()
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
