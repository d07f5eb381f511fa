//! One module's variables, each looked up once.

use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;
use hitm_support::tables::interner::Interner;

use super::btf::BtfSource;
use super::dwarf::DwarfSource;
use super::{TypeSource, TypedVariable};
use crate::binary::Binary;
use crate::code::Variable;
use crate::elf::Elf;
use crate::module::ModuleKind;
use crate::naming::holder::Holder;
use crate::naming::types::idioms;

/// Smaller constants are more likely numbers than addresses.
const LOWEST_FIXED_ADDRESS: u64 = 1 << 21;

/// The variables and types of a module that has debug information.
pub(crate) struct Catalog<'a> {
    binary: &'a Binary,
    pub image: Option<&'a Elf>,
    pub source: Box<dyn TypeSource + 'a>,
    pub holders: Interner<Holder>,
    /// By address.
    symbols: HashMap<u64, Option<Rc<Variable>>>,
    /// By address, and whether code that uses the variable was known.
    typed: HashMap<(u64, bool), Option<TypedVariable>>,
    got: Option<HashMap<u64, u64>>,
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
    pub fn new(binary: &'a Binary) -> Option<Self> {
        let has_addresses = !matches!(binary.kind(), ModuleKind::KernelModule { .. });
        let source: Box<dyn TypeSource> = match binary.dwarf() {
            Some(dwarf) => Box::new(DwarfSource::new(dwarf, has_addresses)),
            None => Box::new(BtfSource::new(binary)?),
        };
        let (holders, symbols, typed) = Default::default();
        Some(Self { binary, image: binary.image(), source, holders, symbols, typed, got: None })
    }

    /// A symbol's type and declaration.
    pub fn describe(&mut self, symbol: &Variable, user: Option<u64>) -> Option<TypedVariable> {
        let find = || self.source.variable(symbol, user);
        self.typed.entry((symbol.addresses.start, user.is_some())).or_insert_with(find).clone()
    }

    /// The variable that holds an address.
    pub fn variable_at(&mut self, address: u64) -> Option<Rc<Variable>> {
        let find = || symbols_in(self.binary, address..address.checked_add(1)?).pop().map(Rc::new);
        self.symbols.entry(address).or_insert_with(find).clone()
    }

    /// Whether a constant is an address, as it can be in code that is linked for a fixed place.
    pub fn is_address(&self, constant: i64) -> bool {
        let address = constant as u64;
        let is_linked =
            |it: &Elf| it.overlaps(&(address..address.saturating_add(1))) && it.is_fixed();
        address >= LOWEST_FIXED_ADDRESS && self.image.is_some_and(is_linked)
    }

    /// The address that the loader puts in a slot of the global offset table.
    pub fn got_entry(&mut self, slot: i64) -> Option<i64> {
        let image = self.image?;
        let got = self.got.get_or_insert_with(|| image.got());
        got.get(&(slot as u64)).map(|&address| address as i64)
    }
}
