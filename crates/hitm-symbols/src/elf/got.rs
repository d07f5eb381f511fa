//! The global offset table, as the loader fills it.

use std::ops::Range;

use hashbrown::HashMap;
use object::elf;

use super::Elf;
use super::relocations::Relocation;
use crate::code::{Variable, demangle};

/// What a slot holds. Offsets are in the module's block of thread-local variables.
#[derive(Clone, Copy)]
pub(crate) enum GotSlot {
    /// An address in the module.
    Address(u64),
    /// The address of another module's symbol, which has this index in `.dynsym`.
    Import(usize),
    /// The distance from the thread pointer to an offset.
    ThreadDistance(u64),
    /// The argument with which `__tls_get_addr` finds an offset.
    ThreadLocal(u64),
    /// The function that gives the distance to an offset.
    Descriptor(u64),
}

impl Elf {
    /// The slots, by their address.
    pub(crate) fn got(&self) -> HashMap<u64, GotSlot> {
        let mut stored = HashMap::new();
        // Packed relocations, and programs that have none, leave the address in the slot.
        if let Some(table) = self.find_section(".got") {
            let words = self.contents(table).as_chunks().0.iter().map(|&it| u64::from_le_bytes(it));
            stored.extend(table.addresses().step_by(8).zip(words));
        }
        let filled = stored.iter().filter(|(_, address)| **address != 0);
        let mut slots: HashMap<_, _> =
            filled.map(|(&at, &it)| (at, GotSlot::Address(it))).collect();
        let symbols = self.symbols(".dynsym");
        let rows = self.relocations(".rela.dyn").filter(|row| stored.contains_key(&row.offset));
        for row in rows.chain(self.relocations(".rela.plt")) {
            let symbol = symbols.and_then(|it| it.get(row.symbol)).filter(|_| row.symbol != 0);
            let is_import = symbol.as_ref().is_some_and(|symbol| !symbol.is_defined());
            let value = symbol.map_or(0, |it| it.value).wrapping_add_signed(row.addend);
            let slot = match row.kind {
                _ if is_import => Some(GotSlot::Import(row.symbol)),
                elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE => Some(GotSlot::Address(value)),
                elf::R_X86_64_GLOB_DAT | elf::R_AARCH64_GLOB_DAT => Some(GotSlot::Address(value)),
                elf::R_X86_64_TPOFF64 | elf::R_AARCH64_TLS_TPREL => {
                    Some(GotSlot::ThreadDistance(value))
                }
                elf::R_X86_64_TLSDESC | elf::R_AARCH64_TLSDESC => Some(GotSlot::Descriptor(value)),
                // Without a symbol, the linker has put the offset in the next slot.
                elf::R_X86_64_DTPMOD64 | elf::R_AARCH64_TLS_DTPMOD => match row.symbol {
                    0 => stored.get(&row.offset.wrapping_add(8)).copied().map(GotSlot::ThreadLocal),
                    _ => Some(GotSlot::ThreadLocal(value)),
                },
                _ => None,
            };
            match slot {
                Some(slot) => slots.insert(row.offset, slot),
                None => slots.remove(&row.offset),
            };
        }
        slots
    }

    /// Whether the module's constants point to a function, as a virtual table does.
    pub(crate) fn is_in_table(&self, function: u64) -> bool {
        let Some(constants) = self.find_section(".data.rel.ro") else { return false };
        let mut rows = self.relocations(".rela.dyn");
        self.contents(constants).as_chunks().0.contains(&function.to_le_bytes())
            || rows.any(|it| {
                it.addend as u64 == function && constants.addresses().contains(&it.offset)
            })
    }

    /// The name of a symbol of `.dynsym`.
    pub(crate) fn import_name(&self, index: usize) -> Option<String> {
        let symbols = self.symbols(".dynsym")?;
        Some(demangle(symbols.name(&symbols.get(index)?)))
    }

    /// The slots of lazily bound functions at some addresses, as `function@got`. They lie just
    /// before a module's variables, and every call reads one.
    pub(crate) fn function_slots(&self, addresses: &Range<u64>) -> Vec<Variable> {
        let overlaps =
            |other: Range<u64>| other.start < addresses.end && addresses.start < other.end;
        let bytes = |row: &Relocation| row.offset..row.offset.saturating_add(8);
        let slot = |row: Relocation| {
            let name = self.import_name(row.symbol).filter(|name| !name.is_empty())?;
            Some(Variable { name: name + "@got", addresses: bytes(&row) })
        };
        let table = self.find_section(".got.plt").filter(|table| overlaps(table.addresses()));
        let rows = table.into_iter().flat_map(|_| self.relocations(".rela.plt"));
        rows.filter(|row| overlaps(bytes(row))).filter_map(slot).collect()
    }
}
