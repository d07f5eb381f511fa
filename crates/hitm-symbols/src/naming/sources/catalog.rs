//! One module's variables, each looked up once.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use hitm_support::tables::interner::Interner;

use super::btf::BtfSource;
use super::dwarf::DwarfSource;
use super::thread_locals::{THREAD_LOCALS, is_thread_local};
use super::{Callee, Function, TypeSource, TypedVariable};
use crate::binary::Binary;
use crate::code::Variable;
use crate::elf::{Elf, GotSlot};
use crate::lookup::Symbols;
use crate::module::{ModuleId, ModuleKind};
use crate::naming::holder::Holder;
use crate::naming::types::idioms;

/// Smaller constants are more likely numbers than addresses.
const LOWEST_FIXED_ADDRESS: u64 = 1 << 21;

/// The variables and types of a module that has debug information.
pub(crate) struct Catalog<'a> {
    binary: &'a Binary,
    pub image: Option<&'a Elf>,
    pub source: Box<dyn TypeSource<'a> + 'a>,
    pub holders: Interner<Holder>,
    /// By address.
    symbols: HashMap<u64, Option<Arc<Variable>>>,
    /// By address, and whether code that uses the variable was known.
    typed: HashMap<(u64, bool), Option<TypedVariable>>,
    callees: HashMap<u64, Callee>,
    got: Arc<OnceLock<HashMap<u64, GotSlot>>>,
    thread_locals: Arc<OnceLock<Vec<Variable>>>,
}

/// The variables that overlap some addresses, under the names that the source gives them.
pub(crate) fn symbols_in(binary: &Binary, addresses: Range<u64>) -> Vec<Variable> {
    let mut symbols = binary.table().variables(addresses);
    for symbol in &mut symbols {
        symbol.name.truncate(idioms::variable_name(&symbol.name).len());
    }
    symbols
}

impl<'a> Catalog<'a> {
    pub fn new(symbols: &'a Symbols, module: ModuleId) -> Option<Self> {
        let binary = symbols.binary(module)?;
        let has_addresses = !matches!(binary.kind(), ModuleKind::KernelModule { .. });
        let source: Box<dyn TypeSource<'a>> = match binary.dwarf() {
            Some(dwarf) => Box::new(DwarfSource::new(dwarf, has_addresses)),
            None => Box::new(BtfSource::new(binary, symbols)?),
        };
        Some(Self::with_source(binary, source))
    }

    fn with_source(binary: &'a Binary, source: Box<dyn TypeSource<'a> + 'a>) -> Self {
        let (holders, symbols, typed, callees, got, thread_locals) = Default::default();
        let image = binary.image();
        Self { binary, image, source, holders, symbols, typed, callees, got, thread_locals }
    }

    /// Another catalog of the module, for another thread.
    pub fn sibling(&self) -> Option<Self> {
        let (got, thread_locals) = (self.got.clone(), self.thread_locals.clone());
        Some(Self { got, thread_locals, ..Self::with_source(self.binary, self.source.sibling()?) })
    }

    /// Where the function that holds an address starts.
    pub fn entry_of(&mut self, code: u64) -> Option<u64> {
        self.source.entry_of(code).or_else(|| Some(self.binary.table().function(code)?.start))
    }

    /// The function that holds an address.
    pub fn function(&mut self, code: u64) -> Option<Function> {
        self.source.function(code).or_else(|| {
            let table = self.binary.table();
            self.source.merged_function(self.image?, table.find(code)?.name, table.function(code)?)
        })
    }

    /// A symbol's type and declaration.
    pub fn describe(&mut self, symbol: &Variable, user: Option<u64>) -> Option<TypedVariable> {
        let find = || self.source.variable(symbol, user);
        self.typed.entry((symbol.addresses.start, user.is_some())).or_insert_with(find).clone()
    }

    /// The variable that holds an address.
    pub fn variable_at(&mut self, address: u64) -> Option<Arc<Variable>> {
        let find = || {
            if !is_thread_local(address) {
                return symbols_in(self.binary, address..address.checked_add(1)?)
                    .pop()
                    .map(Arc::new);
            }
            let all = self.thread_locals.get_or_init(|| self.binary.thread_locals(THREAD_LOCALS));
            let found = all.iter().find(|it| it.addresses.contains(&address))?;
            let name = idioms::variable_name(&found.name).into();
            Some(Arc::new(Variable { name, ..found.clone() }))
        };
        self.symbols.entry(address).or_insert_with(find).clone()
    }

    /// Whether a constant is an address, as it can be in code that is linked for a fixed place.
    pub fn is_address(&self, constant: i64) -> bool {
        let address = constant as u64;
        let is_linked =
            |it: &Elf| it.overlaps(&(address..address.saturating_add(1))) && it.is_fixed();
        address >= LOWEST_FIXED_ADDRESS && self.image.is_some_and(is_linked)
    }

    /// What the loader puts in a slot of the global offset table.
    pub fn got_slot(&self, slot: u64) -> Option<GotSlot> {
        let image = self.image?;
        self.got.get_or_init(|| image.got()).get(&slot).copied()
    }

    /// What is special about the function that starts at an address.
    pub fn callee_at(&mut self, entry: u64) -> Callee {
        *self.callees.entry(entry).or_insert_with(|| {
            let symbol = self.binary.table().find(entry).filter(|symbol| symbol.offset == 0);
            symbol.map_or(Callee::Ordinary, |symbol| Callee::named(symbol.name))
        })
    }

    /// Whether the compiler made the function at an address from another, with other arguments.
    pub fn is_clone(&self, entry: u64) -> bool {
        let name = self.binary.table().find(entry).map_or("", |symbol| symbol.name);
        [".isra", ".part", ".constprop"].iter().any(|suffix| name.contains(suffix))
    }
}
