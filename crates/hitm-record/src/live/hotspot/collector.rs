//! What the garbage collector may have moved.

use std::ops::Range;

use super::vm::Vm;

#[derive(Clone, Copy)]
pub enum Kind {
    G1,
    Serial,
}

pub struct Collector {
    kind: Kind,
    /// Its `CollectedHeap`.
    heap: u64,
    /// The addresses that objects can have.
    pub reserved: Range<u64>,
}

/// The part of the heap around an address.
pub struct Area {
    /// No object reaches into it from before this.
    pub start: u64,
    /// Whether it is all one object.
    pub is_one_object: bool,
    /// Whether its objects stay through the frequent collections of young ones.
    pub is_old: bool,
}

impl Vm<'_> {
    fn memory_region(&self, base: u64, field: &str) -> Option<Range<u64>> {
        let region = self.place(base, field)?;
        let start = self.pointer(region, "MemRegion::_start")?;
        let words: u64 = self.field(region, "MemRegion::_word_size")?;
        Some(start..start.checked_add(words.checked_mul(8)?)?)
    }
}

impl Collector {
    pub fn new(vm: &Vm, kind: Kind) -> Option<Self> {
        let heap = vm.pointer(0, "Universe::_collectedHeap")?;
        Some(Self { kind, heap, reserved: vm.memory_region(heap, "CollectedHeap::_reserved")? })
    }

    /// How many collections there have been, unless one is under way. Objects move only in those.
    pub fn collections(&self, vm: &Vm) -> Option<u32> {
        // A collection marks itself as active, and then counts itself.
        let count = vm.memory.fresh(vm.place(self.heap, "CollectedHeap::_total_collections")?)?;
        let names = ["CollectedHeap::_is_gc_active", "CollectedHeap::_is_stw_gc_active"];
        let is_active: u8 =
            vm.memory.fresh(names.iter().find_map(|name| vm.place(self.heap, name))?)?;
        (is_active == 0).then_some(count)
    }

    pub fn area(&self, vm: &Vm, address: u64) -> Option<Area> {
        match self.kind {
            Kind::G1 => self.region(vm, address),
            Kind::Serial => {
                let old = vm.pointer(self.heap, "GenCollectedHeap::_old_gen")?;
                let old = vm.memory_region(old, "Generation::_reserved")?;
                let is_old = old.contains(&address);
                let start = if is_old { old.start } else { self.reserved.start };
                Some(Area { start, is_one_object: false, is_old })
            }
        }
    }

    /// A large object has regions of its own, and starts with the first of them.
    fn region(&self, vm: &Vm, address: u64) -> Option<Area> {
        let manager = vm.place(self.heap, "G1CollectedHeap::_hrm")?;
        let table = vm.place(manager, "HeapRegionManager::_regions")?;
        let regions = vm.pointer(table, "G1HeapRegionTable::_base")?;
        let size = 1_u64.checked_shl(vm.field(table, "G1HeapRegionTable::_shift_by")?)?;
        let tag_of = |number| {
            let kind = vm.place(vm.word(regions, number)?, "HeapRegion::_type")?;
            vm.field::<u32>(kind, "HeapRegionType::_tag").map(u64::from)
        };
        let [free, continues, large, young] = [
            "HeapRegionType::FreeTag",
            "HeapRegionType::ContinuesHumongousTag",
            "HeapRegionType::HumongousMask",
            "HeapRegionType::YoungMask",
        ]
        .map(|name| vm.tables.get(name));
        let mut number = address.checked_sub(self.reserved.start)? / size;
        while tag_of(number)? == continues? {
            number = number.checked_sub(1)?;
        }
        let tag = tag_of(number).filter(|&tag| Some(tag) != free)?;
        let start = self.reserved.start + number * size;
        Some(Area { start, is_one_object: tag & large? != 0, is_old: tag & young? == 0 })
    }
}
