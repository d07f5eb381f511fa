//! The class of a C++ object, from its virtual table and the name that `typeid` gives.

use std::collections::HashMap;

use hitm_recording::objects::{Elements, LiveObject};
use hitm_symbols::demangle;

use super::pages::Pages;
use crate::live::Process;

/// A virtual destructor is the class's own, and few are declared later than this.
const MOST_METHODS: u64 = 8;
const MOST_REMEMBERED: usize = 4096;
/// The next element of an array is looked for in so many bytes.
const LARGEST_ELEMENT: u64 = 4096;

#[derive(Clone)]
struct Class {
    name: String,
    methods: Vec<u64>,
}

/// By the address of their virtual table.
#[derive(Default)]
pub struct Classes(HashMap<u64, Option<Class>>);

impl Classes {
    /// Adds its class to an object that has one.
    pub fn describe(&mut self, pages: &mut Pages, object: &mut LiveObject) -> Option<()> {
        let process = pages.process;
        let table = pages.word(object.start).filter(|&table| is_in_file(process, table))?;
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        let class = self.0.entry(table).or_insert_with(|| Class::read(process, table)).clone()?;
        let mut offsets = (8..LARGEST_ELEMENT.min(object.size / 2 + 1)).step_by(8);
        let size = offsets.find(|offset| pages.word(object.start + offset) == Some(table));
        object.elements =
            size.map(|size| Elements { type_name: class.name.clone(), offset: 0, size });
        (object.class, object.methods) = (Some(class.name), class.methods);
        Some(())
    }
}

fn is_in_file(process: &Process, address: u64) -> bool {
    process.region(address).is_some_and(|region| region.inode != 0 && !region.is_shared)
}

/// Before a virtual table are the object's offset in its outermost one, and its `type_info`. That
/// has a virtual table too, and the mangled name.
fn type_info(process: &Process, table: u64) -> Option<(u64, Vec<u8>)> {
    let read = |address: u64| is_in_file(process, address).then(|| process.word(address))?;
    read(table.checked_sub(16)?).filter(|&offset| offset == 0)?;
    let info = read(table - 8)?;
    let name = read(info.checked_add(8)?)?;
    // Only what is constant is copied, so the name is none of the program's data.
    process.region(name).filter(|region| region.inode != 0 && !region.is_writable())?;
    Some((read(info)?, process.text(name)?))
}

impl Class {
    fn read(process: &Process, table: u64) -> Option<Self> {
        let (table_of_info, name) = type_info(process, table)?;
        type_info(process, table_of_info).filter(|(_, kind)| kind.starts_with(b"N10__cxxabiv1"))?;
        // GCC marks the names of classes that are local to a file.
        let symbol = [b"_ZTS", name.strip_prefix(b"*").unwrap_or(&name)].concat();
        let name = demangle(&symbol).strip_prefix("typeinfo name for ")?.into();
        let slots = (0..MOST_METHODS).map_while(|slot| process.word(table + 8 * slot));
        let is_code = |address: &u64| process.region(*address).is_some_and(|it| it.is_code());
        let methods = Vec::from_iter(slots.take_while(is_code));
        (!methods.is_empty()).then_some(Self { name, methods })
    }
}
