//! Finds the object at an address, and says what lies where in it.

use std::ops::Range;

use hitm_recording::objects::{Elements, LiveField, LiveObject};

use super::classes::{described_type, source_name};
use super::collector::Collector;
use super::vm::Vm;

/// How far before an address its object's header is looked for, and in what steps.
const REACH: u64 = 16 << 20;
const FIRST_STEP: u64 = 512;
const LONGEST_STEP: u64 = 256 << 10;
/// Each word that looks like a header costs system calls.
const MOST_CANDIDATES: usize = 2000;

/// The low bits of an object's first word tell its state.
const TAG: u64 = 0b11;
const UNLOCKED: u64 = 0b01;
const HAS_MONITOR: u64 = 0b10;
const MOVED: u64 = 0b11;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub bytes: Range<u64>,
    pub class: u64,
    /// Whether it is not an object of the class, but the lock that the VM made for one.
    pub is_monitor: bool,
    pub is_old: bool,
}

pub struct Heap {
    pub collector: Collector,
    /// The base and shift of classes' addresses, if headers hold only 32 bits of them.
    class_encoding: Option<(u64, u32)>,
    reference_size: u64,
}

/// Whether a word can be the first of an object that is still at its address.
fn may_be_mark(word: u64) -> bool {
    /// An unlocked object has its age and hash there, unless it is biased to a thread.
    const HASH_END: u32 = 39;
    const BIASED: u64 = 0b100;
    const ADDRESSES: Range<u64> = 1 << 32..1 << 52;
    match word & TAG {
        UNLOCKED => word >> HASH_END == 0 || word & BIASED != 0 && word < ADDRESSES.end,
        MOVED => false,
        _ => ADDRESSES.contains(&word),
    }
}

/// The header size and the element size of an array, from a class's negative layout helper.
fn array_layout(helper: i32) -> Option<(u64, u64)> {
    let [shift, _element_type, header, _tag] = helper.to_le_bytes();
    (helper < 0 && shift <= 3).then(|| (header.into(), 1 << shift))
}

fn header_field(name: &str, offset: u64, size: u64) -> LiveField {
    LiveField { name: name.into(), offset, size, ..LiveField::default() }
}

impl Heap {
    pub fn new(
        vm: &Vm,
        collector: Collector,
        short_classes: bool,
        short_references: bool,
    ) -> Option<Self> {
        let base = vm.global("CompressedKlassPointers::_narrow_klass._base")?;
        let shift = vm.global("CompressedKlassPointers::_narrow_klass._shift")?;
        let reference_size = if short_references { 4 } else { 8 };
        Some(Self {
            collector,
            class_encoding: short_classes.then_some((base, shift)),
            reference_size,
        })
    }

    fn header_size(&self) -> u64 {
        if self.class_encoding.is_some() { 12 } else { 16 }
    }

    /// The class that an object's second word names. A class and its `Class` object point to each
    /// other, which nothing else does by chance.
    fn class_in(&self, vm: &Vm, word: u64) -> Option<u64> {
        let class = match self.class_encoding {
            Some((base, shift)) => base.checked_add(u64::from(word as u32).checked_shl(shift)?)?,
            None => word,
        };
        let handle = vm.pointer(Some(class).filter(|it| it % 8 == 0)?, "Klass::_java_mirror")?;
        let mirror = vm.memory.at(handle).filter(|it| self.collector.reserved.contains(it))?;
        (self.class_of_mirror(vm, mirror)? == class).then_some(class)
    }

    fn class_of_mirror(&self, vm: &Vm, mirror: u64) -> Option<u64> {
        let offset: u32 = vm.global("java_lang_Class::_klass_offset")?;
        vm.memory.at(mirror.checked_add(offset.into())?)
    }

    /// The object that starts at an address, if a header is there.
    pub fn starting_at(&self, vm: &Vm, start: u64) -> Option<Object> {
        let [mark, second] = vm.memory.fresh::<[u64; 2]>(start)?;
        let class = self.class_in(vm, Some(second).filter(|_| may_be_mark(mark))?)?;
        let helper: i32 = vm.field(class, "Klass::_layout_helper")?;
        let number =
            |offset: u64| vm.memory.fresh::<u32>(start.checked_add(offset)?).map(u64::from);
        let size = match array_layout(helper) {
            Some((header, element)) => {
                (header + element * number(self.header_size())?).next_multiple_of(8)
            }
            None if vm.class_of_classes()? == class => {
                8 * number(vm.global::<u32>("java_lang_Class::_oop_size_offset")?.into())?
            }
            None => u64::try_from(helper).ok()? & !7,
        };
        let end = start
            .checked_add(size)
            .filter(|&end| size >= 16 && end <= self.collector.reserved.end)?;
        Some(Object { bytes: start..end, class, is_monitor: false, is_old: false })
    }

    /// The headers from an address back to `floor`, nearest first.
    fn headers_before(&self, vm: &Vm, address: u64, floor: u64) -> impl Iterator<Item = Object> {
        let (mut end, mut step) = ((address & !7) + 8, FIRST_STEP);
        let blocks = std::iter::from_fn(move || {
            let start = Some(end.saturating_sub(step) & !(FIRST_STEP - 1))
                .map(|it| it.max(floor))
                .filter(|&it| it < end)?;
            let words = vm.memory.array::<u64>(start, (end - start) / 8)?;
            (end, step) = (start, LONGEST_STEP.min(step * 4));
            let marks = words.into_iter().enumerate().rev().filter(|&(_, word)| may_be_mark(word));
            Some(marks.map(move |(number, _)| start + 8 * number as u64))
        });
        blocks.flatten().take(MOST_CANDIDATES).filter_map(move |start| self.starting_at(vm, start))
    }

    /// The object or monitor that holds an address. It is right only if no collection ran meanwhile.
    pub fn find(&self, vm: &Vm, address: u64) -> Option<Object> {
        if !self.collector.reserved.contains(&address) {
            return self.monitor(vm, address);
        }
        let area = self.collector.area(vm, address)?;
        let object = if area.is_one_object {
            self.starting_at(vm, area.start)?
        } else {
            let mut headers =
                self.headers_before(vm, address, area.start.max(address.saturating_sub(REACH)));
            let nearest = headers.next()?;
            // A program's data can look like a header, but hardly like two that adjoin.
            let is_followed = self.starting_at(vm, nearest.bytes.end).is_some();
            if !is_followed
                && headers.next().is_some_and(|outer| outer.bytes.end > nearest.bytes.start)
            {
                return None;
            }
            nearest
        };
        object.bytes.contains(&address).then_some(Object { is_old: area.is_old, ..object })
    }

    /// A contended `synchronized` has its lock outside the heap. It and its object point to each other.
    fn monitor(&self, vm: &Vm, address: u64) -> Option<Object> {
        let size = vm.tables.get("ObjectMonitor")?;
        let starts = ((address & !7).saturating_sub(size.saturating_sub(8))..=address).step_by(8);
        starts.take(64).find_map(|start| {
            vm.field(start, "ObjectMonitor::_header").filter(|&mark| may_be_mark(mark))?;
            let object = vm.memory.at(vm.pointer(start, "ObjectMonitor::_object")?)?;
            let object = Some(object).filter(|it| self.collector.reserved.contains(it))?;
            vm.memory.fresh::<u64>(object).filter(|&mark| mark == start | HAS_MONITOR)?;
            let mut class = self.starting_at(vm, object)?.class;
            if vm.class_of_classes()? == class {
                class = self.class_of_mirror(vm, object)?;
            }
            Some(Object {
                bytes: start..start.checked_add(size)?,
                class,
                is_monitor: true,
                is_old: true,
            })
        })
    }

    /// What the recording holds of an object. None of its contents are read.
    pub fn describe(&self, vm: &Vm, object: &Object) -> Option<LiveObject> {
        let (start, size) = (object.bytes.start, object.bytes.end - object.bytes.start);
        let header = self.header_size();
        let mut fields =
            vec![header_field(LiveField::MONITOR, 0, 8), header_field("<class>", 8, header - 8)];
        let (mut name, mut elements) = (type_name(vm, object.class)?, None);
        if object.is_monitor {
            (name, fields) =
                (format!("monitor of {name}"), vec![header_field(LiveField::MONITOR, 0, size)]);
        } else if let Some((offset, size)) =
            array_layout(vm.field(object.class, "Klass::_layout_helper")?)
        {
            fields.push(header_field("length", header, 4));
            elements = Some(Elements { type_name: name.strip_suffix("[]")?.into(), offset, size });
        } else if vm.class_of_classes()? == object.class {
            let class = self.class_of_mirror(vm, start)?;
            name = format!("{}.class", type_name(vm, class)?);
            fields.extend(vm.own_fields(class, true, self.reference_size)?);
        } else {
            fields.extend(vm.instance_fields(object.class, self.reference_size)?);
        }
        fields.sort_by_key(|field| field.offset);
        let is_sound =
            fields.windows(2).all(|pair| pair[0].offset + pair[0].size <= pair[1].offset)
                && fields.last().is_some_and(|last| last.offset + last.size <= size);
        is_sound.then(|| LiveObject {
            start,
            size,
            class: Some(name),
            fields,
            elements,
            ..LiveObject::default()
        })
    }
}

fn type_name(vm: &Vm, class: u64) -> Option<String> {
    let name = vm.internal_name(class)?;
    Some(if name.starts_with('[') { described_type(&name)?.0 } else { source_name(&name) })
}
