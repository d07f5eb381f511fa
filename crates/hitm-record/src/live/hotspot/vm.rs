//! Reads HotSpot's structures by the names of their fields.

use std::collections::HashSet;

use zerocopy::{FromBytes, IntoBytes};

use super::memory::Memory;
use super::tables::Tables;

const MOST_FLAGS: u64 = 10_000;

pub struct Vm<'a> {
    pub tables: &'a Tables,
    pub memory: &'a Memory<'a>,
    /// The release of Java, such as 17.
    pub version: u32,
}

impl<'a> Vm<'a> {
    pub fn new(tables: &'a Tables, memory: &'a Memory<'a>) -> Option<Self> {
        let version = memory.at(tables.get("Abstract_VM_Version::_vm_major_version")?)?;
        Some(Self { tables, memory, version })
    }

    /// The address of a field of the structure at `base`.
    pub fn place(&self, base: u64, field: &str) -> Option<u64> {
        base.checked_add(self.tables.get(field)?)
    }

    /// The address just after a structure, where some have their tables.
    pub fn after(&self, base: u64, type_name: &str) -> Option<u64> {
        self.place(base, type_name)
    }

    pub fn field<T: FromBytes + IntoBytes>(&self, base: u64, field: &str) -> Option<T> {
        self.memory.at(self.place(base, field)?)
    }

    /// A field that holds a pointer other than null.
    pub fn pointer(&self, base: u64, field: &str) -> Option<u64> {
        self.field(base, field).filter(|&pointer| pointer != 0)
    }

    pub fn global<T: FromBytes + IntoBytes>(&self, field: &str) -> Option<T> {
        self.field(0, field)
    }

    /// An element of a table of words.
    pub fn word(&self, table: u64, index: u64) -> Option<u64> {
        self.memory.at(table.checked_add(index.checked_mul(8)?)?)
    }

    /// The elements of an `Array` whose first is in the field `data`.
    pub fn array<T: FromBytes + IntoBytes + Clone>(
        &self,
        array: u64,
        data: &str,
    ) -> Option<Vec<T>> {
        let length: u32 = self.field(array, "Array<int>::_length")?;
        self.memory.array(self.place(array, data)?, length.into())
    }

    pub fn symbol(&self, symbol: u64) -> Option<String> {
        const LONGEST: u16 = 500;
        let length: u16 = self.field(symbol, "Symbol::_length")?;
        let bytes =
            self.memory.array(self.place(symbol, "Symbol::_body")?, length.min(LONGEST).into())?;
        Some(String::from_utf8_lossy(&bytes).into())
    }

    /// An entry of a class's constant pool.
    pub fn constant(&self, pool: u64, index: u32) -> Option<u64> {
        let length: u32 = self.field(pool, "ConstantPool::_length")?;
        self.word(
            self.after(pool, "ConstantPool").filter(|_| (1..length).contains(&index))?,
            index.into(),
        )
    }

    pub fn text_constant(&self, pool: u64, index: u32) -> Option<String> {
        self.symbol(self.constant(pool, index)?)
    }

    /// Those of some `-XX` switches that are on.
    pub fn switches_on(&self, names: &[&'static str]) -> Option<HashSet<&'static str>> {
        let (flags, count) =
            (self.pointer(0, "JVMFlag::flags")?, self.global::<u64>("JVMFlag::numFlags")?);
        let (size, mut on) = (self.tables.get("JVMFlag")?, HashSet::new());
        for flag in (0..count.min(MOST_FLAGS)).map(|n| flags.wrapping_add(n.wrapping_mul(size))) {
            let Some(name) = self.pointer(flag, "JVMFlag::_name") else { continue };
            let name = self.memory.c_string(name)?;
            if let Some(&name) = names.iter().find(|&&wanted| wanted == name)
                && self.memory.at::<u8>(self.pointer(flag, "JVMFlag::_addr")?)? != 0
            {
                on.insert(name);
            }
        }
        Some(on)
    }
}
