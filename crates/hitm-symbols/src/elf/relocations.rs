//! Relocations.

use object::{LittleEndian as LE, elf};

use super::Elf;

/// One row of a 64-bit `SHT_RELA` section.
pub(crate) struct Relocation {
    pub offset: u64,
    pub symbol: usize,
    pub kind: elf::RelocationType,
    pub addend: i64,
}

impl Elf {
    pub(super) fn relocations(&self, section: &str) -> impl Iterator<Item = Relocation> + use<'_> {
        let rows = object::pod::slice_from_all_bytes::<elf::Rela64<LE>>(self.section(section));
        rows.unwrap_or_default().iter().map(|row| Relocation {
            offset: row.r_offset.get(LE),
            symbol: row.r_sym(LE, false) as usize,
            kind: row.r_type(LE, false),
            addend: row.r_addend.get(LE),
        })
    }
}
