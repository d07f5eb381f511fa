//! Thread-local variables, which are given addresses that no module has.

use super::Catalog;
use crate::instruction::Architecture;
use crate::naming::flow::{Base, Value};

/// The address given to the start of a module's block of them.
pub(super) const THREAD_LOCALS: u64 = 1 << 56;

/// Where a library's block lies is up to the loader. This keeps it out of a constant's reach.
const DISTANCE_IN_A_LIBRARY: i64 = 1 << 40;

pub(crate) fn is_thread_local(address: u64) -> bool {
    address.wrapping_sub(THREAD_LOCALS) <= u32::MAX.into()
}

impl Catalog<'_> {
    /// The address of an offset in the block.
    pub fn thread_local(&self, offset: u64) -> Value {
        Value::exact(Base::Image, THREAD_LOCALS.wrapping_add(offset) as i64)
    }

    /// From the thread pointer to an offset in the block.
    pub fn thread_distance(&self, offset: u64) -> Value {
        let distance = self.distance_to_block().map(|it| it.wrapping_add_unsigned(offset));
        distance.map_or(Value::UNKNOWN, |distance| Value::exact(Base::Zero, distance))
    }

    pub fn thread_pointer(&self) -> Value {
        let back = |distance: i64| self.thread_local(0).shifted(distance.wrapping_neg());
        self.distance_to_block().map_or(Value::UNKNOWN, back)
    }

    /// A program's own block ends at the thread pointer on x86-64, and follows 16 bytes on AArch64.
    fn distance_to_block(&self) -> Option<i64> {
        let headers = &self.image?.headers;
        let block = headers.thread_locals.as_ref()?;
        let aligned = |size: u64| size.checked_next_multiple_of(block.align.max(1));
        match headers.architecture? {
            _ if !headers.is_program => Some(DISTANCE_IN_A_LIBRARY),
            Architecture::Aarch64 => aligned(16)?.try_into().ok(),
            Architecture::X86_64 => {
                let end = aligned(block.address.checked_add(block.memory_size)?)?;
                block.address.checked_signed_diff(end)
            }
        }
    }
}
