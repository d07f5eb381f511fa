//! The symbol tables of an ELF file.

use std::sync::Arc;

use object::LittleEndian as LE;
use object::elf::{self, Sym32, Sym64};
use object::read::elf::Sym;

use super::{Elf, Section};
use crate::code::{
    Binding, StoredName, SymbolKind, TableBuilder, TableRow, Variable, c_string, demangle,
};

/// One row of `.symtab` or `.dynsym`.
pub(super) struct ElfSymbol {
    pub name: u32,
    pub value: u64,
    size: u64,
    /// The section that defines it.
    section: Option<usize>,
    kind: elf::SymbolType,
    binding: elf::SymbolBind,
    is_hidden: bool,
}

impl ElfSymbol {
    pub fn is_defined(&self) -> bool {
        self.section.is_some()
    }
}

/// A symbol table section.
#[derive(Clone, Copy)]
pub(crate) struct ElfSymbols<'a> {
    elf: &'a Elf,
    section: &'a Section,
    rows: &'a [u8],
}

impl ElfSymbols<'_> {
    pub(super) fn get(&self, index: usize) -> Option<ElfSymbol> {
        if self.elf.headers.is_64 {
            self.read::<Sym64<LE>>(index)
        } else {
            self.read::<Sym32<LE>>(index)
        }
    }

    fn read<S: Sym<Endian = LE>>(&self, index: usize) -> Option<ElfSymbol> {
        let row = self.rows.get(index.checked_mul(size_of::<S>())?..)?;
        let (symbol, _) = object::pod::from_bytes::<S>(row).ok()?;
        let (headers, section) = (&self.elf.headers, symbol.st_shndx(LE).index().map(usize::from));
        let origin =
            section.filter(|_| headers.is_relocatable).and_then(|it| headers.sections.get(it));
        Some(ElfSymbol {
            name: symbol.st_name(LE),
            value: origin.map_or(0, |it| it.address).wrapping_add(symbol.st_value(LE).into()),
            size: symbol.st_size(LE).into(),
            section,
            kind: symbol.st_type(),
            binding: symbol.st_bind(),
            is_hidden: matches!(symbol.st_visibility(), elf::STV_HIDDEN | elf::STV_INTERNAL),
        })
    }

    pub(super) fn name(&self, symbol: &ElfSymbol) -> &[u8] {
        c_string(self.elf.section_at(self.section.link), symbol.name as usize)
    }

    /// The thread-local variables, at their offsets in the module's block plus `start`.
    pub fn thread_locals(self, start: u64) -> Vec<Variable> {
        let symbols = self.iter().filter(|it| it.kind == elf::STT_TLS && it.is_defined());
        let variable = |symbol: ElfSymbol| {
            let start = start.checked_add(symbol.value)?;
            let addresses = start..start.checked_add(symbol.size)?;
            Some(Variable { name: demangle(self.name(&symbol)), addresses })
        };
        symbols.filter_map(variable).collect()
    }

    pub fn address_of(self, name: &str) -> Option<u64> {
        let (names, name) = (self.elf.section_at(self.section.link), format!("{name}\0"));
        let has_name = |symbol: &ElfSymbol| {
            names.get(symbol.name as usize..).is_some_and(|it| it.starts_with(name.as_bytes()))
        };
        Some(self.iter().find(has_name)?.value)
    }

    /// Has a table in the making keep the names of these symbols, and returns their block.
    pub(super) fn lend_names(&self, elf: &Arc<Elf>, builder: &mut TableBuilder) -> u8 {
        builder.add_block(Box::new(LinkedNames(elf.clone(), self.section.link)))
    }

    fn iter(self) -> impl Iterator<Item = ElfSymbol> {
        (0..).map_while(move |index| self.get(index))
    }
}

/// The string table that a symbol table links to, kept alive.
struct LinkedNames(Arc<Elf>, usize);

impl AsRef<[u8]> for LinkedNames {
    fn as_ref(&self) -> &[u8] {
        self.0.section_at(self.1)
    }
}

impl Elf {
    pub(crate) fn symbols(&self, table: &str) -> Option<ElfSymbols<'_>> {
        let section = self.find_section(table)?;
        Some(ElfSymbols { elf: self, section, rows: self.contents(section) })
    }

    fn section_at(&self, index: usize) -> &[u8] {
        self.headers.sections.get(index).map_or(&[], |section| self.contents(section))
    }

    /// Adds the symbols that perf would take from the table of this name.
    pub(crate) fn add_symbols(self: &Arc<Self>, builder: &mut TableBuilder, table: &str) {
        let Some(symbols) = self.symbols(table) else { return };
        let (names, block) =
            (self.section_at(symbols.section.link), symbols.lend_names(self, builder));
        builder.entries.extend(symbols.iter().filter_map(|symbol| {
            let section = self.headers.sections.get(symbol.section?)?;
            if symbol.name == 0 || !section.has(elf::SHF_ALLOC) {
                return None;
            }
            if symbol.name as usize >= names.len() {
                self.damaged(format_args!("a name in {table} lies outside its string table"));
                return None;
            }
            Some(TableRow {
                address: symbol.value,
                size: symbol.size,
                name: StoredName { block, start: symbol.name },
                kind: kind(&symbol, section, &names[symbol.name as usize..])?,
                binding: match symbol.binding {
                    elf::STB_GLOBAL => Binding::Global,
                    elf::STB_WEAK => Binding::Weak,
                    _ => Binding::Local,
                },
            })
        }));
        self.release(symbols.rows);
    }
}

fn kind(symbol: &ElfSymbol, section: &Section, name: &[u8]) -> Option<SymbolKind> {
    match symbol.kind {
        elf::STT_FUNC | elf::STT_GNU_IFUNC => Some(SymbolKind::Function),
        elf::STT_OBJECT => Some(SymbolKind::Variable),
        elf::STT_NOTYPE if !symbol.is_hidden => {
            // Arm marks where code and data begin with `$x` and `$d`.
            let is_marker = matches!(name, [b'$', b'a' | b'd' | b't' | b'x', 0 | b'.', ..]);
            let is_placed = section.name.contains("text") || section.name.contains("data");
            (is_placed && !is_marker).then_some(SymbolKind::Label)
        }
        _ => None,
    }
}
