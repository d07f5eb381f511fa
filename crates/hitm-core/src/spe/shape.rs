//! Recognises a record by its header bytes alone.
//!
//! A core emits few arrangements of packets. Once the packet decoder has met one, a few word
//! compares find it again, and its fields are at known places.

use super::record::{Layout, Window};

/// Longer records are always decoded packet by packet.
pub(super) const LONGEST: usize = 128;
/// Most records are no longer than this, and need only this much compared.
const USUAL: usize = 64;

#[derive(Clone)]
pub(super) struct Shape {
    /// Set for header and padding bytes.
    mask: [u8; LONGEST],
    value: [u8; LONGEST],
    pub layout: Layout,
    pub len: usize,
}

impl Shape {
    /// The shape of `record`, given where its payloads are.
    pub fn new(record: &[u8], is_payload: u128, layout: Layout) -> Self {
        let mut shape = Self { mask: [0; LONGEST], value: [0; LONGEST], layout, len: record.len() };
        for (at, &byte) in record.iter().enumerate().filter(|(at, _)| is_payload >> at & 1 == 0) {
            (shape.mask[at], shape.value[at]) = (0xff, byte);
        }
        shape
    }

    #[inline]
    pub fn matches(&self, window: &Window) -> bool {
        self.matches_from(0, window) && (self.len <= USUAL || self.matches_from(USUAL, window))
    }

    /// Free of branches, so that it compiles to a few vector instructions.
    #[inline]
    fn matches_from(&self, start: usize, window: &Window) -> bool {
        let differences =
            (start..start + USUAL).map(|at| window[at] & self.mask[at] ^ self.value[at]);
        differences.fold(0, |any, difference| any | difference) == 0
    }
}
