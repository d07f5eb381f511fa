//! What only Go's DWARF has: lists of results, and the runtime's descriptors of types.

use std::sync::Arc;

use gimli::{AttributeValue, DwAt};
use hashbrown::HashMap;

use super::DwarfSource;
use crate::dwarf::{Entry, Scan, Unit};
use crate::naming::types::TypeKey;

const ELEMENT: DwAt = DwAt(0x2902);
const RUNTIME_TYPE: DwAt = DwAt(0x2904);

#[derive(Default)]
pub(super) struct GoTypes {
    /// By the descriptor's address or, in most versions, its offset among the descriptors.
    described: HashMap<u64, TypeKey>,
    /// The address of the first descriptor.
    start: u64,
    /// `runtime.g`.
    pub goroutine: Option<TypeKey>,
}

impl GoTypes {
    /// The linker puts every type in one of the units that are called `runtime`.
    fn add(&mut self, unit: &Arc<Unit<'_>>) -> gimli::Result<()> {
        let mut scan = Scan::new(unit)?;
        while let Some((depth, abbreviation)) = scan.next()? {
            if depth == 0 && scan.read_name()? != Some(b"runtime") {
                break;
            } else if abbreviation.attributes().iter().any(|it| it.name() == RUNTIME_TYPE) {
                let name = scan.read_name()?;
                let key = TypeKey::Dwarf(unit.id, scan.entry().die.offset());
                self.goroutine = self.goroutine.or((name == Some(b"runtime.g")).then_some(key));
                if let Some(AttributeValue::Addr(at @ 1..)) =
                    scan.entry().die.attr_value(RUNTIME_TYPE)
                {
                    self.described.insert(at, key);
                }
            }
        }
        Ok(())
    }
}

impl<'a> DwarfSource<'a> {
    /// Go lists a function's results among its parameters.
    pub(super) fn go_results(&self, function: &Entry<'a>) -> Option<Vec<TypeKey>> {
        let is_result = |parameter: &&Entry<'a>| {
            let flag = |it: Entry<'a>| it.die.attr_value(gimli::DW_AT_variable_parameter);
            self.origins(parameter).find_map(flag) == Some(AttributeValue::Flag(true))
        };
        self.children(function)?.iter().filter(is_result).map(|it| self.type_of(it)).collect()
    }

    pub(super) fn go_types(&self) -> &GoTypes {
        self.shared.go_types.get_or_init(|| {
            let symbols = self.dwarf.elf().symbols(".symtab");
            let start = symbols.and_then(|it| it.address_of("runtime.types")).unwrap_or(0);
            let mut types = GoTypes { start, ..GoTypes::default() };
            for id in self.dwarf.unit_ids() {
                self.dwarf.visit(id, |unit| types.add(unit));
            }
            types
        })
    }

    /// The type that a descriptor stands for, or that of its values if it is a map's.
    pub(super) fn go_type(&mut self, descriptor: u64, of_values: bool) -> Option<TypeKey> {
        let types = self.go_types();
        let by_offset = types.described.get(&descriptor.checked_sub(types.start)?);
        match *by_offset.or(types.described.get(&descriptor))? {
            TypeKey::Dwarf(unit, offset) if of_values => {
                self.key(&self.entry(unit, offset)?, ELEMENT)
            }
            key => Some(key),
        }
    }
}
