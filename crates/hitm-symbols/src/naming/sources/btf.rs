//! The kernel's compact type information (`Documentation/bpf/btf.rst`).
//!
//! It has every type and each function's prototype, but of the variables usually only the per-CPU
//! ones, and no locations. A module's continues the numbers of the kernel's types and strings.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use hashbrown::{HashMap, HashSet};

use super::{Function, Pointee, Pointer, TypeSource, TypedVariable, fits};
use crate::binary::Binary;
use crate::code::{Variable, c_string};
use crate::lookup::Symbols;
use crate::module::ModuleKind;
use crate::naming::types::TypeKey::Btf;
use crate::naming::types::{Member, Shape, Type, TypeKey, Types, idioms};

/// The magic number and version 1.
const SIGNATURE: [u8; 3] = [0x9f, 0xeb, 1];

const INT: u32 = 1;
const PTR: u32 = 2;
const ARRAY: u32 = 3;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
const FWD: u32 = 7;
const TYPEDEF: u32 = 8;
const VOLATILE: u32 = 9;
const CONST: u32 = 10;
const RESTRICT: u32 = 11;
const FUNC: u32 = 12;
const FUNC_PROTO: u32 = 13;
const VAR: u32 = 14;
const DATASEC: u32 = 15;
const FLOAT: u32 = 16;
const DECL_TAG: u32 = 17;
const TYPE_TAG: u32 = 18;
const ENUM64: u32 = 19;

/// The fixed part of a type's record.
#[derive(Clone, Copy)]
struct BtfType {
    name: u32,
    kind: u32,
    count: usize,
    has_bit_fields: bool,
    size_or_type: u32,
    /// Which of the parts it is in.
    part: usize,
    /// The offset there of the words that follow.
    rest: usize,
}

/// The BTF of one file.
struct Part<'a> {
    bytes: Cow<'a, [u8]>,
    strings: Range<usize>,
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) struct BtfSource<'a> {
    binary: &'a Binary,
    path: PathBuf,
    /// For a module, the kernel's and then its own.
    parts: Vec<Part<'a>>,
    /// Type 1 comes first.
    records: Vec<BtfType>,
    /// The types of functions and variables, by a name that only one symbol has.
    named: HashMap<(u32, Vec<u8>), u32>,
    types: Types,
}

impl<'a> BtfSource<'a> {
    /// Reads the BTF of the kernel, or of one of its modules.
    pub(crate) fn new(binary: &'a Binary, symbols: &'a Symbols) -> Option<Self> {
        let (path, bytes) = binary.btf()?;
        let (parts, records, named, types) = Default::default();
        let mut source = Self { binary, path, parts, records, named, types };
        if let ModuleKind::KernelModule { .. } = binary.kind() {
            // A module that is built apart from the kernel may bring its own base.
            let own = binary.image().map(|image| image.section(".BTF.base"));
            let own = own.filter(|base| !base.is_empty() && matches!(bytes, Cow::Borrowed(_)));
            let kernels = || Some(symbols.binary(symbols.search.kernel_id()?)?.btf()?.1);
            source.read_records(own.map(Cow::from).or_else(kernels)?)?;
        }
        let first_own = source.records.len();
        if source.read_records(bytes).is_none() {
            binary.damaged(&source.path, "bad BTF");
            return None;
        }
        source.index_names(first_own, &binary.table().repeated_names());
        Some(source)
    }

    /// A word at an offset in those that follow a record.
    fn word(&self, of: BtfType, offset: usize) -> Option<u32> {
        word(&self.parts[of.part].bytes, of.rest + offset)
    }

    fn read_records(&mut self, bytes: Cow<'a, [u8]>) -> Option<()> {
        let field = |offset| word(&bytes, offset).map(|word| word as usize);
        let header = field(4).filter(|_| bytes.starts_with(&SIGNATURE))?;
        let mut offset = header + field(8)?;
        let end = offset + field(12)?;
        let strings = header + field(16)?..header + field(16)? + field(20)?;
        while offset < end {
            let info = word(&bytes, offset + 4)?;
            let record = BtfType {
                name: word(&bytes, offset)?,
                kind: info >> 24 & 0x7f,
                count: info as usize & 0xff_ffff,
                has_bit_fields: info >> 31 == 1,
                size_or_type: word(&bytes, offset + 8)?,
                part: self.parts.len(),
                rest: offset + 12,
            };
            offset = record.rest
                + match record.kind {
                    INT | VAR | DECL_TAG => 4,
                    ARRAY => 12,
                    ENUM | FUNC_PROTO => 8 * record.count,
                    STRUCT | UNION | DATASEC | ENUM64 => 12 * record.count,
                    PTR | FWD..=FUNC | FLOAT | TYPE_TAG => 0,
                    _ => return None,
                };
            self.records.push(record);
        }
        (offset == end && end.max(strings.end) <= bytes.len())
            .then(|| self.parts.push(Part { bytes, strings }))
    }

    /// BTF describes only one of the static functions that share a name, and does not say which.
    fn index_names(&mut self, first: usize, repeated: &HashSet<&[u8]>) {
        let symbols =
            self.records[first..].iter().filter(|record| matches!(record.kind, FUNC | VAR));
        let named = symbols.map(|record| (record, self.text(record.name)));
        let unique = named.filter(|(_, name)| !repeated.contains(name) && name.len() <= 512);
        self.named = unique.map(|(it, name)| ((it.kind, name.to_vec()), it.size_or_type)).collect();
    }

    fn text(&self, offset: u32) -> &[u8] {
        let mut offset = offset as usize;
        for Part { bytes, strings } in &self.parts {
            match offset.checked_sub(strings.len()) {
                Some(beyond) => offset = beyond,
                None => return c_string(bytes, strings.start + offset),
            }
        }
        &[]
    }

    fn record(&self, id: u32) -> Option<BtfType> {
        self.records.get((id as usize).checked_sub(1)?).copied()
    }

    fn read_type(&mut self, record: BtfType, depth: usize) -> Option<Type> {
        let name = idioms::type_name(self.text(record.name));
        let (size, target) = (u64::from(record.size_or_type), record.size_or_type);
        Some(match record.kind {
            INT | ENUM | ENUM64 | FLOAT => Type::new(name, size, Shape::Scalar),
            PTR => Type::new(Some("pointer".into()), 8, Shape::Pointer(Some(Btf(target)))),
            ARRAY => {
                let count = self.word(record, 8)?.into();
                Type::array(self.held(Btf(self.word(record, 0)?), depth)?, Some(count))
            }
            STRUCT | UNION => {
                let member = |index| self.read_member(record, 12 * index, depth);
                Type::record(name, size, (0..record.count).filter_map(member).collect())
            }
            TYPEDEF => self.held(Btf(target), depth)?.aliased(name),
            VOLATILE | CONST | RESTRICT | TYPE_TAG => Type::clone(&*self.held(Btf(target), depth)?),
            _ => Type::opaque(),
        })
    }

    fn read_member(&mut self, of: BtfType, at: usize, depth: usize) -> Option<Member> {
        let name = idioms::member_name(self.text(self.word(of, at)?));
        let ty = self.held(Btf(self.word(of, at + 4)?), depth)?;
        let place = u64::from(self.word(of, at + 8)?);
        let (bit, width) =
            if of.has_bit_fields { (place & 0xff_ffff, place >> 24) } else { (place, 0) };
        Some(Member::new(name, ty, bit, Some(width).filter(|&it| it > 0)))
    }

    /// The prototype of the function that starts at an address. A compiler's clone of a function
    /// may take other arguments, and has a suffix that keeps it from being found.
    fn prototype(&self, entry: u64) -> Option<BtfType> {
        let symbol = self.binary.table().find(entry).filter(|symbol| symbol.offset == 0)?;
        let id = self.named.get(&(FUNC, symbol.name.into()))?;
        self.record(*id).filter(|record| record.kind == FUNC_PROTO)
    }

    /// Whether a parameter or result of this type takes at most one general register.
    fn is_simple(&mut self, id: u32) -> bool {
        self.held(Btf(id), 0).is_some_and(|ty| !ty.is_record() && ty.size <= 8)
    }
}

impl<'a> TypeSource<'a> for BtfSource<'a> {
    fn types(&self) -> &Types {
        &self.types
    }

    fn types_mut(&mut self) -> &mut Types {
        &mut self.types
    }

    fn read(&mut self, key: TypeKey, depth: usize) -> Option<Type> {
        let Btf(id) = key else { return None };
        if id == 0 { Some(Type::opaque()) } else { self.read_type(self.record(id)?, depth) }
    }

    fn damaged(&self, cause: &str) {
        self.binary.damaged(&self.path, format_args!("bad BTF: {cause}"));
    }

    fn variable(&mut self, symbol: &Variable, _user: Option<u64>) -> Option<TypedVariable> {
        let id = *self.named.get(&(VAR, symbol.name.as_bytes().into()))?;
        let ty = self.load(Btf(id), 0).filter(|&ty| fits(&self.types[ty], symbol))?;
        Some(TypedVariable { ty, declared: None })
    }

    fn entry_of(&mut self, code: u64) -> Option<u64> {
        Some(self.binary.table().function(code)?.start)
    }

    fn function(&mut self, code: u64) -> Option<Function> {
        let code = self.binary.table().function(code)?;
        let arguments = self.binary.image()?.architecture()?.arguments();
        let mut pointers = Vec::new();
        if let Some(prototype) = self.prototype(code.start)
            && self.is_simple(prototype.size_or_type)
        {
            for (index, &register) in arguments.iter().enumerate().take(prototype.count) {
                let id = self.word(prototype, 8 * index + 4)?;
                if !self.is_simple(id) {
                    break;
                }
                let code = code.start..code.start.saturating_add(1);
                let pointer = |ty| Pointer {
                    code,
                    register,
                    to: Pointee::of_type(ty),
                    offset: 0,
                    is_passing: false,
                };
                pointers.extend(self.pointee(Btf(id)).map(pointer));
            }
        }
        Some(Function { code: vec![code], pointers, ..Function::default() })
    }

    fn results_of(&mut self, callee: u64, _caller: u64) -> Option<Vec<TypeKey>> {
        Some(vec![Btf(self.prototype(callee)?.size_or_type)])
    }
}
