//! A method's name and lines, and where it uses memory.

use std::ops::RangeInclusive;

use hitm_symbols::jit::SourceFunction;

use super::bytecode::{Dispatch, Operation, operations};
use super::classes::source_name;
use super::numbers::Numbers;
use super::vm::Vm;

/// The JDK's own packages. Their files are given as in its image, which marks them as a library's.
const JDK_PACKAGES: [&str; 5] = ["java/", "javax/", "jdk/", "sun/", "com/sun/"];
/// The classes whose methods the compiler replaces by accesses, and those that soon come to them.
const INTRINSIC: [&str; 3] =
    ["java/lang/invoke/VarHandle", "jdk/internal/misc/Unsafe", "sun/misc/Unsafe"];
const CONCURRENT: &str = "java/util/concurrent/";
/// A method with more bytecode seldom leaves no trace where it is inlined.
const LARGEST_INLINED: u16 = 70;

/// What an instruction of bytecode does with memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    /// Its place is unknown until the interpreter has run it.
    Field {
        place: Option<FieldPlace>,
        writes: bool,
    },
    Element {
        writes: bool,
    },
    Length,
    Monitor,
    /// Anything, if it was inlined. The callee is given if it is sure, and small enough for that.
    Call {
        has_run: bool,
        is_concurrent: bool,
        callee: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldPlace {
    pub offset: u32,
    /// The least and the most bytes that it has.
    pub sizes: [u16; 2],
}

/// Positions are offsets in the bytecode.
#[derive(Default)]
pub struct Method {
    /// A class that the VM generated has no file.
    pub source: SourceFunction,
    /// The position at which each line starts.
    pub lines: Vec<(u32, u32)>,
    pub uses: Vec<(u32, Use)>,
    /// Where each lock is released, and where it was taken.
    pub releases: Vec<(u32, u32)>,
    pub loops: Vec<RangeInclusive<u32>>,
}

impl Method {
    /// The release of a lock has the line of its `synchronized`, since their code is alike.
    pub fn line(&self, position: u32) -> Option<u32> {
        let position = self.releases.iter().find(|it| it.0 == position).map_or(position, |it| it.1);
        self.lines.iter().filter(|it| it.0 <= position).max_by_key(|it| it.0).map(|it| it.1)
    }
}

/// Each row adds to the position and the line: 5 and 3 bits of a byte, or two numbers after 0xff.
fn line_table(mut numbers: Numbers) -> Option<Vec<(u32, u32)>> {
    let (mut position, mut line, mut rows) = (0_u32, 0_u32, Vec::new());
    loop {
        let (further, lines) = match numbers.byte()? {
            0 => return Some(rows),
            0xff => (numbers.signed()?, numbers.signed()?),
            both => ((both >> 3).into(), (both & 7).into()),
        };
        (position, line) = (position.checked_add_signed(further)?, line.checked_add_signed(lines)?);
        rows.push((position, line));
    }
}

impl Vm<'_> {
    pub fn method(&self, method: u64) -> Option<Method> {
        const HAS_LINES: u16 = 1;
        const SYNCHRONIZED: u16 = 0x20;
        let body = self.pointer(method, "Method::_constMethod")?;
        let pool = self.pointer(body, "ConstMethod::_constants")?;
        let mut found = Method { source: self.source_of(body, pool)?, ..Method::default() };
        // The bytecode follows the structure, and the lines follow that.
        let size = 8 * u64::from(self.field::<u32>(body, "ConstMethod::_constMethod_size")?);
        let rest = size.checked_sub(self.tables.get("ConstMethod")?)?;
        let rest = self.memory.array::<u8>(self.after(body, "ConstMethod")?, rest)?;
        let (code, tables) =
            rest.split_at_checked(self.field::<u16>(body, "ConstMethod::_code_size")?.into())?;
        let flags = ["ConstMethod::_flags", "ConstMethod::_flags._flags"];
        if flags.iter().find_map(|name| self.field::<u16>(body, name))? & HAS_LINES != 0 {
            found.lines = line_table(Numbers::new(tables, self.version))?;
        }
        if self.field::<u16>(method, "Method::_access_flags")? & SYNCHRONIZED != 0 {
            found.uses.push((0, Use::Monitor));
        }
        for (position, operation) in operations(code).unwrap_or_default() {
            match operation {
                Operation::Loop { head } => found.loops.push(head..=position),
                Operation::Monitor { taken } if taken != position => {
                    found.releases.push((position, taken))
                }
                _ => {}
            }
            found.uses.extend(self.use_of(pool, operation).map(|used| (position, used)));
        }
        Some(found)
    }

    fn source_of(&self, body: u64, pool: u64) -> Option<SourceFunction> {
        let text = |base, index| self.text_constant(pool, self.field::<u16>(base, index)?.into());
        let class = self.internal_name(self.pointer(pool, "ConstantPool::_pool_holder")?)?;
        let (package, class_name) = class.split_at(class.rfind('/').map_or(0, |slash| slash + 1));
        let image =
            if JDK_PACKAGES.iter().any(|it| package.starts_with(it)) { "jrt:/" } else { "" };
        Some(SourceFunction {
            name: format!(
                "{}.{}",
                source_name(class_name),
                text(body, "ConstMethod::_name_index")?
            ),
            file: text(pool, "ConstantPool::_source_file_name_index")
                .map(|file| format!("{image}{package}{file}")),
        })
    }

    fn use_of(&self, pool: u64, operation: Operation) -> Option<Use> {
        Some(match operation {
            Operation::Field { entry, writes } => {
                let entry = self.cache_entry(pool, entry).filter(|entry| entry.has_run);
                Use::Field { place: entry.and_then(|it| self.field_place(it.address)), writes }
            }
            Operation::Call { entry, dispatch } => {
                let Some(entry) = entry.and_then(|entry| self.cache_entry(pool, entry)) else {
                    return Some(Use::Call { has_run: true, is_concurrent: false, callee: None });
                };
                // A reference to a member has its class in its low half. A class has its name in
                // its high half, and its place among those that are resolved in its low one.
                let class = self
                    .constant(pool, self.constant(pool, entry.constant)? as u32 & 0xffff)?
                    as u32;
                let name = self.text_constant(pool, class >> 16).unwrap_or_default();
                let is_intrinsic = INTRINSIC.iter().any(|start| name.starts_with(start));
                let callee = (entry.has_run && !is_intrinsic)
                    .then(|| self.callee(pool, entry.address, class & 0xffff, dispatch));
                Use::Call {
                    has_run: entry.has_run,
                    is_concurrent: is_intrinsic || name.starts_with(CONCURRENT),
                    callee: callee
                        .flatten()
                        .filter(|&callee| self.may_be_inlined(callee) == Some(true)),
                }
            }
            Operation::Element { writes } => Use::Element { writes },
            Operation::Length => Use::Length,
            Operation::Monitor { .. } => Use::Monitor,
            Operation::Loop { .. } | Operation::Other => return None,
        })
    }

    fn field_place(&self, entry: u64) -> Option<FieldPlace> {
        // The top bits of its flags give its type: byte, boolean, char, short, int, long, float,
        // double or reference.
        let sizes = match self.field::<u32>(entry, "ConstantPoolCacheEntry::_flags")? >> 28 {
            0 | 1 => [1, 1],
            2 | 3 => [2, 2],
            4 | 6 => [4, 4],
            5 | 7 => [8, 8],
            _ => [4, 8],
        };
        Some(FieldPlace { offset: self.field(entry, "ConstantPoolCacheEntry::_f2")?, sizes })
    }

    fn cache_entry(&self, pool: u64, number: u16) -> Option<CacheEntry> {
        let entries =
            self.after(self.pointer(pool, "ConstantPool::_cache")?, "ConstantPoolCache")?;
        let address = entries
            .checked_add(self.tables.get("ConstantPoolCacheEntry")?.checked_mul(number.into())?)?;
        // The bytecodes that have resolved it are above its index in the pool.
        let indices: u32 = self.field(address, "ConstantPoolCacheEntry::_indices")?;
        Some(CacheEntry { address, constant: indices & 0xffff, has_run: indices >> 16 != 0 })
    }

    fn callee(&self, pool: u64, entry: u64, class: u32, dispatch: Dispatch) -> Option<u64> {
        const IS_FINAL: u32 = 1 << 20;
        let second = self.field(entry, "ConstantPoolCacheEntry::_f2");
        match dispatch {
            Dispatch::Fixed => self.pointer(entry, "ConstantPoolCacheEntry::_f1"),
            Dispatch::Virtual
                if self.field::<u32>(entry, "ConstantPoolCacheEntry::_flags")? & IS_FINAL != 0 =>
            {
                second
            }
            // It is a place in the table of virtual methods, which only a subclass can change.
            Dispatch::Virtual => {
                let classes = self.pointer(pool, "ConstantPool::_resolved_klasses")?;
                let class =
                    self.word(self.place(classes, "Array<Klass*>::_data")?, class.into())?;
                self.field::<u64>(class, "Klass::_subklass").filter(|&it| it == 0)?;
                self.word(self.after(class, "InstanceKlass")?, second?)
            }
            Dispatch::Other => None,
        }
    }

    /// A native or abstract method has no bytecode.
    fn may_be_inlined(&self, method: u64) -> Option<bool> {
        let size: u16 =
            self.field(self.pointer(method, "Method::_constMethod")?, "ConstMethod::_code_size")?;
        Some((1..=LARGEST_INLINED).contains(&size))
    }
}

struct CacheEntry {
    address: u64,
    constant: u32,
    has_run: bool,
}
