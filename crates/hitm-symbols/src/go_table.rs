//! The table of functions and lines that Go's runtime keeps for its tracebacks, and that stripping
//! leaves in place. This is its form since Go 1.18 (`runtime/symtab.go`).

use hitm_support::text::printable;

use crate::code::{Frame, SymbolKind, TableBuilder, c_string};
use crate::elf::Elf;

const SECTIONS: [&str; 2] = [".gopclntab", ".data.rel.ro.gopclntab"];

/// Where `runtime.firstmoduledata` may be.
const MODULE_SECTIONS: [&str; 2] = [".go.module", ".noptrdata"];

/// The numbers of a function's table of inlined calls, by address, and of the calls themselves.
const INLINED_INDEX: u32 = 2;
const INLINED_CALLS: u32 = 3;

/// Go inlines far less deeply. Longer chains are loops.
const DEEPEST_INLINING: usize = 64;

const LONGEST_NAME: usize = 1024;

/// The sizes and offsets that differ between versions.
struct Version {
    function_size: usize,
    call_size: u64,
    /// Of an inlined call's name, which the place of the call follows.
    call_name: usize,
    /// Of the word in the module's data that functions' data is counted from.
    data_word: usize,
}

const GO_1_18: Version = Version { function_size: 40, call_size: 20, call_name: 12, data_word: 38 };
const GO_1_20: Version = Version { function_size: 44, call_size: 16, call_name: 4, data_word: 40 };

pub(crate) struct GoTable<'a> {
    image: &'a Elf,
    version: Version,
    /// Of the table.
    address: u64,
    text: u64,
    /// The size of the smallest instruction.
    quantum: u64,
    /// Each function's start and the offset of its record, and then the end of the last.
    index: &'a [[u8; 8]],
    names: &'a [u8],
    unit_files: &'a [u8],
    files: &'a [u8],
    changes: &'a [u8],
    records: &'a [u8],
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn long_word(bytes: &[u8], number: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.as_chunks().0.get(number)?))
}

/// The string that starts at an offset, if one does.
fn string(table: &[u8], offset: u32) -> Option<&[u8]> {
    let (before, rest) = table.split_at_checked(offset as usize)?;
    let text = c_string(&rest[..rest.len().min(LONGEST_NAME)], 0);
    (before.last().is_none_or(|&byte| byte == 0) && !text.is_empty()).then_some(text)
}

impl<'a> GoTable<'a> {
    pub fn of(image: &'a Elf) -> Option<Self> {
        let section = SECTIONS.iter().find_map(|name| image.find_section(name))?;
        let bytes = image.contents(section);
        let (version, quantum) = match *bytes.first_chunk()? {
            [0xf0, 0xff, 0xff, 0xff, 0, 0, quantum, 8] => (GO_1_18, quantum.into()),
            [0xf1, 0xff, 0xff, 0xff, 0, 0, quantum, 8] => (GO_1_20, quantum.into()),
            _ => return None,
        };
        let part = |number| bytes.get(usize::try_from(long_word(bytes, number)?).ok()?..);
        // The linker may leave the start of the text to the loader.
        let text = long_word(bytes, 3).filter(|&start| start != 0);
        let count = usize::try_from(long_word(bytes, 1)?).ok()?;
        Some(Self {
            image,
            version,
            address: section.address,
            text: text.or_else(|| Some(image.find_section(".text")?.address))?,
            quantum,
            index: part(8)?.as_chunks().0.get(..=count)?,
            names: part(4)?,
            unit_files: part(5)?,
            files: part(6)?,
            changes: part(7)?,
            records: part(8)?,
        })
    }

    pub fn add_symbols(&self, builder: &mut TableBuilder) {
        for (number, [row, next]) in self.index.array_windows().enumerate() {
            let name = self.record(number).and_then(|it| string(self.names, word(it, 4)?));
            if let (Some(name), Some(size)) = (name, start(next).checked_sub(start(row))) {
                let (address, name) = (self.text.wrapping_add(start(row)), builder.add_name(name));
                builder.add_function(address, size, name, SymbolKind::Function);
            }
        }
    }

    /// The frames at each address, innermost first.
    pub fn frames(&self, addresses: &[u64]) -> Vec<Vec<Frame>> {
        let data = self.function_data();
        addresses.iter().map(|&address| self.frames_at(address, data).unwrap_or_default()).collect()
    }

    /// The outermost frame is left to the symbol table to name.
    fn frames_at(&self, address: u64, data: Option<u64>) -> Option<Vec<Frame>> {
        let in_text = address.checked_sub(self.text)?;
        let after = self.index.partition_point(|row| start(row) <= in_text);
        let number = after.checked_sub(1).filter(|_| after < self.index.len())?;
        let record = self.record(number)?;
        let mut offset = in_text.checked_sub(start(&self.index[number]))?;
        let mut frames = Vec::new();
        while frames.len() < DEEPEST_INLINING {
            let call = data.and_then(|data| self.inlined_call(record, offset, data));
            frames.push(Frame {
                function: call.map(|(name, _)| printable(name)),
                file: self.file(record, offset),
                line: self.value(word(record, 24)?, offset),
            });
            let Some((_, caller)) = call else { return Some(frames) };
            offset = caller;
        }
        None
    }

    fn record(&self, number: usize) -> Option<&'a [u8]> {
        self.records.get(word(&self.index[number], 4)? as usize..)
    }

    fn file(&self, record: &[u8], offset: u64) -> Option<String> {
        let number = word(record, 32)?.checked_add(self.value(word(record, 20)?, offset)?)?;
        string(self.files, word(self.unit_files, 4 * number as usize)?).map(printable)
    }

    /// The name of the function that is inlined at an offset in another, and where it is called.
    fn inlined_call(&self, record: &[u8], offset: u64, data: u64) -> Option<(&'a [u8], u64)> {
        let Version { function_size, call_size, call_name, .. } = self.version;
        let (tables, lists) = (word(record, 28)?, *record.get(function_size - 1)?);
        (tables > INLINED_INDEX && u32::from(lists) > INLINED_CALLS).then_some(())?;
        let trailing = |number: u32| word(record, function_size + 4 * number as usize);
        let index = self.value(trailing(INLINED_INDEX)?, offset)?;
        let calls = data.checked_add(trailing(tables.checked_add(INLINED_CALLS)?)?.into())?;
        let call = self.image.bytes_at(calls.checked_add(u64::from(index) * call_size)?)?;
        Some((string(self.names, word(call, call_name)?)?, word(call, call_name + 4)?.into()))
    }

    /// What a list of changes gives at an offset in its function, unless that is negative.
    fn value(&self, list: u32, offset: u64) -> Option<u32> {
        let mut rest =
            gimli::EndianSlice::new(self.changes.get(list as usize..)?, gimli::LittleEndian);
        let mut number = || gimli::leb128::read::unsigned(&mut rest).ok();
        let (mut value, mut end) = (-1_i64, 0_u64);
        while end <= offset {
            let change = number().filter(|&change| list != 0 && (change != 0 || end == 0))?;
            value = value.checked_add((change >> 1) as i64 ^ -((change & 1) as i64))?;
            end = end.checked_add(number()?.checked_mul(self.quantum).filter(|&it| it > 0)?)?;
        }
        value.try_into().ok()
    }

    /// The address that the data of functions is counted from. The module's description has it,
    /// and starts with the address of this table and that of its names.
    fn function_data(&self) -> Option<u64> {
        let names = self.address.checked_add(long_word(self.image.bytes_at(self.address)?, 4)?)?;
        let head = [self.address, names].map(u64::to_le_bytes);
        MODULE_SECTIONS.iter().find_map(|name| {
            let section = self.image.section(name);
            let start = memchr::memmem::find(section, head.as_flattened())?;
            long_word(&section[start..], self.version.data_word)
        })
    }
}

/// A function's offset in the text.
fn start(row: &[u8; 8]) -> u64 {
    u64::from_le_bytes(*row) & u64::from(u32::MAX)
}
