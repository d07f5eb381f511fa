//! Code that a runtime compiled, as it described it in `perf-PID.map` or in a jitdump file.

mod copy;

use std::ops::Range;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use hitm_support::text::printable;

use crate::code::{Frame, SymbolKind, TableBuilder, c_string};
use crate::files::{decoded, read_regular};
use crate::instruction::Architecture;
use crate::kernel::hexadecimal;
use crate::locate::{FileRole, Search, UsedFile};
use crate::notes::{Problem, Problems};
pub use copy::{
    CodeCopy, CompiledFunction, CopiedModule, FixedFrame, InlinedPlace, PlacedInstruction,
    SourceFunction,
};

const MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const CODE_DEBUG_INFO: u32 = 2;

/// V8 pads the file header with this, and adds the size of an ELF header to its lines' addresses.
const V8_PADDING: u32 = 0xdead_beef;
const V8_LINE_SHIFT: u64 = 0x40;

/// The compiled functions of one process.
pub(crate) struct Jit {
    pub file: UsedFile,
    /// Read, not mapped: a runtime that still runs may cut the file to write it anew.
    bytes: Vec<u8>,
    pub architecture: Option<Architecture>,
    /// In order of address.
    functions: Vec<Compiled>,
}

/// Its name, code and lines are places in the file.
#[derive(Clone, Default)]
struct Compiled {
    addresses: Range<u64>,
    name: Range<usize>,
    code: Range<usize>,
    lines: Range<usize>,
    line_count: u64,
    /// The address that the lines give to the first instruction.
    first_address: u64,
}

impl Jit {
    /// Prefers a jitdump, which also has instructions and lines.
    pub fn find(search: &Search, pid: u32, problems: &Problems) -> Option<Self> {
        let dump = PathBuf::from(format!("/tmp/jit-{pid}.dump"));
        let map = PathBuf::from(format!("/tmp/perf-{pid}.map"));
        let mapped = search.jit_dumps.iter().filter(|path| path.file_name() == dump.file_name());
        let mut places = mapped.map(|path| (path, &dump)).chain([(&dump, &dump), (&map, &map)]);
        places.find_map(|(path, usual_path)| {
            let path = search.recorded(path);
            let bytes =
                read_regular(&path)?.inspect_err(|error| problems.damaged(&path, error)).ok()?;
            let file = UsedFile::new(FileRole::Jit, &path, usual_path);
            let mut jit = Self { file, bytes, architecture: None, functions: Vec::new() };
            if usual_path == &map {
                if jit.read_map().is_none() {
                    problems.damaged(&path, "no line is a hexadecimal start and size, and a name");
                }
            } else if jit.read_dump().is_none() {
                problems.damaged(&path, "a jitdump record is malformed or cut off");
            }
            jit.drop_reused_addresses(&path, problems);
            (!jit.functions.is_empty()).then_some(jit)
        })
    }

    pub fn add_symbols(&self, builder: &mut TableBuilder) {
        for function in &self.functions {
            let Range { start, end } = function.addresses;
            let name = builder.add_name(&self.bytes[function.name.clone()]);
            builder.add_function(start, end - start, name, SymbolKind::Function);
        }
    }

    /// The code from an address to the end of its function.
    pub fn machine_code(&self, address: u64) -> Option<&[u8]> {
        let (function, offset) = self.function(address)?;
        self.bytes[function.code.clone()].get(offset as usize..)
    }

    /// The file and line of an address. Some runtimes write malformed rows, and one such row
    /// discredits its function's others.
    pub fn frame(&self, address: u64) -> Option<Frame> {
        let (function, offset) = self.function(address)?;
        let mut rows = &self.bytes[function.lines.clone()];
        let (mut file, mut found) = (&[][..], None);
        for _ in 0..function.line_count {
            let [address] = take_u64s(&mut rows)?;
            let [line, _discriminator] = take_u32s(&mut rows)?;
            let start = address.wrapping_sub(function.first_address);
            if start > function.code.len() as u64 {
                return None;
            }
            let name = c_string(rows, 0);
            if name != b"\xff" {
                file = name;
            }
            if start <= offset {
                found = Some((file, line));
            }
            rows = rows.get(name.len() + 1..)?;
        }
        let (file, line) = found?;
        Some(Frame { function: None, file: Some(printable(file)), line: Some(line) })
    }

    fn function(&self, address: u64) -> Option<(&Compiled, u64)> {
        let after = self.functions.partition_point(|it| it.addresses.start <= address);
        let function = self.functions[..after].last().filter(|it| address < it.addresses.end)?;
        Some((function, address - function.addresses.start))
    }

    /// Each line is a start and a size in hexadecimal, and then the name.
    fn read_map(&mut self) -> Option<()> {
        self.bytes = decoded(&self.bytes).into_bytes();
        let functions = self.bytes.split(|byte| b"\r\n".contains(byte)).filter_map(|line| {
            let (start, rest) = leading_number(line.trim_ascii())?;
            let (size, name) = leading_number(rest)?;
            Some(Compiled {
                addresses: start..start.checked_add(size)?,
                name: self.place_of(name),
                ..Compiled::default()
            })
        });
        self.functions = functions.collect();
        self.functions.first().map(drop)
    }

    /// Keeps what comes before any damage.
    fn read_dump(&mut self) -> Option<()> {
        let [magic, _version, size, machine, padding] = take_u32s(&mut &self.bytes[..])?;
        self.architecture = Architecture::of_elf_machine(machine.try_into().ok()?);
        let mut rest = self.bytes.get(size as usize..).filter(|_| magic == MAGIC)?;
        let line_shift = if padding == V8_PADDING { V8_LINE_SHIFT } else { 0 };
        let mut lines = HashMap::new();
        let mut by_index = HashMap::new();
        while !rest.is_empty() {
            let [kind, size] = take_u32s(&mut &rest[..])?;
            let mut body = rest.split_off(..size as usize)?;
            let [_kind_and_size, _time] = take_u64s(&mut body)?;
            match kind {
                // It precedes the load that it describes.
                CODE_DEBUG_INFO => {
                    let [address, count] = take_u64s(&mut body)?;
                    lines.insert(address, (self.place_of(body), count));
                }
                CODE_LOAD => {
                    let [_thread, _mapping, start, size, index] = take_u64s(&mut body)?;
                    let (name, code) = body.split_at(memchr::memchr(0, body)?);
                    let (lines, line_count) = lines.remove(&start).unwrap_or_default();
                    by_index.insert(index, self.functions.len());
                    self.functions.push(Compiled {
                        addresses: start..start.checked_add(size)?,
                        name: self.place_of(name),
                        code: self.place_of(code[1..].get(..size as usize)?),
                        lines,
                        line_count,
                        first_address: start.wrapping_add(line_shift),
                    });
                }
                CODE_MOVE => {
                    let [_thread, _mapping, _old_start, start, _size, index] =
                        take_u64s(&mut body)?;
                    let Some(&index) = by_index.get(&index) else { continue };
                    let function = self.functions[index].clone();
                    let addresses = start..start.checked_add(function.code.len() as u64)?;
                    self.functions.push(Compiled { addresses, ..function });
                }
                _ => {}
            }
        }
        Some(())
    }

    fn place_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr() - self.bytes.as_ptr().addr();
        start..start + part.len()
    }

    /// Samples are merged by address, so functions that took turns at one cannot be told apart.
    fn drop_reused_addresses(&mut self, path: &Path, problems: &Problems) {
        let functions = &mut self.functions;
        functions.retain(|function| !function.addresses.is_empty());
        functions.sort_by_key(|function| function.addresses.start);
        functions.dedup_by(|a, b| {
            a.addresses == b.addresses && self.bytes[a.name.clone()] == self.bytes[b.name.clone()]
        });
        let starts: Vec<u64> = functions.iter().map(|it| it.addresses.start).collect();
        let (mut next_starts, mut covered) = (starts.iter().skip(1), 0);
        functions.retain(|Compiled { addresses, .. }| {
            let is_clear_of_next = next_starts.next().is_none_or(|&next| addresses.end <= next);
            let is_alone = is_clear_of_next && covered <= addresses.start;
            covered = covered.max(addresses.end);
            is_alone
        });
        if functions.len() < starts.len() {
            let functions = starts.len() - functions.len();
            problems.add(Problem::ReusedAddresses { file: path.into(), functions });
        }
    }
}

/// A hexadecimal number, and what follows the blanks after it.
fn leading_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    Some((hexadecimal(digits)?, rest.trim_ascii_start()))
}

fn take_u32s<const N: usize>(bytes: &mut &[u8]) -> Option<[u32; N]> {
    Some(bytes.split_off(..4 * N)?.as_chunks().0.first_chunk()?.map(u32::from_le_bytes))
}

fn take_u64s<const N: usize>(bytes: &mut &[u8]) -> Option<[u64; N]> {
    Some(bytes.split_off(..8 * N)?.as_chunks().0.first_chunk()?.map(u64::from_le_bytes))
}
