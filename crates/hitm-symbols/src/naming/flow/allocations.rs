//! The types of new memory, which a function often fills before it gives it to a variable.

use super::machine::Machine;
use super::value::{Base, Value};

impl Machine<'_, '_> {
    /// What the allocator that is called at an index returns.
    pub(super) fn allocation(&self, call: usize) -> Value {
        let learnt = self.allocations.get(&call).copied();
        learnt.unwrap_or(Value::exact(Base::Allocation(call), 0))
    }

    /// Notes that a pointer into new memory turns out to have a type.
    pub(super) fn learn(&mut self, pointer: Value, typed: Value) {
        let (Base::Allocation(call), Base::Object(ty), 0) =
            (pointer.base, typed.base, pointer.stride)
        else {
            return;
        };
        if self.catalog.source.types()[ty].size > 1 {
            self.lessons.push((call, typed.shifted(pointer.offset.wrapping_neg())));
        }
    }

    /// Types the allocations by what the last run showed, and says whether there are any.
    pub(super) fn type_allocations(&mut self) -> bool {
        for (call, typed) in std::mem::take(&mut self.lessons) {
            let agreed = match self.allocations.get(&call) {
                Some(&known) => self.lattice().better(known, typed).unwrap_or(Value::UNKNOWN),
                None => typed,
            };
            self.allocations.insert(call, agreed);
        }
        !self.allocations.is_empty()
    }
}
