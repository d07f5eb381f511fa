//! A64 instructions, by the encoding classes of the Arm manual (C4.1).

mod decision;
mod operand;
mod step;

use super::{Register, Term};
pub(super) use decision::decision;
pub(super) use operand::operand;
pub(super) use step::{flow, step};

#[derive(Clone, Copy)]
pub(crate) struct Word(pub u32);

impl Word {
    /// The instruction at the start of `code`.
    pub fn at(code: &[u8]) -> Option<Self> {
        Some(Self(u32::from_le_bytes(*code.first_chunk()?)))
    }

    fn bits(self, high: u32, low: u32) -> u32 {
        (self.0 >> low) & ((2 << (high - low)) - 1)
    }

    fn bit(self, index: u32) -> bool {
        self.bits(index, index) == 1
    }

    fn is(self, mask: u32, value: u32) -> bool {
        self.0 & mask == value
    }

    /// Whether it has any of these masks and values.
    pub fn is_any(self, patterns: &[(u32, u32)]) -> bool {
        patterns.iter().any(|&(mask, value)| self.is(mask, value))
    }

    /// The bytes that the usual `size` field stands for.
    fn size(self) -> u16 {
        1 << self.bits(31, 30)
    }

    /// The usual `L` bit.
    fn is_load(self) -> bool {
        self.bit(22)
    }

    /// The `V` bit.
    fn is_vector(self) -> bool {
        self.bit(26)
    }

    /// The register at `low`, where 31 is the stack pointer.
    fn or_sp(self, low: u32) -> Register {
        Register(self.bits(low + 4, low) as u8)
    }

    /// The register at `low`, where 31 is zero.
    fn or_zero(self, low: u32) -> Option<Register> {
        Some(self.or_sp(low)).filter(|register| register.0 != 31)
    }

    fn signed(self, high: u32, low: u32) -> i64 {
        i64::from((self.0 << (31 - high)) as i32 >> (31 - high + low))
    }

    fn is_narrow(self) -> bool {
        !self.bit(31)
    }

    /// The bits of its registers.
    fn width(self) -> u8 {
        if self.is_narrow() { 32 } else { 64 }
    }

    /// The immediate of an addition or subtraction.
    fn addend(self) -> i64 {
        i64::from(self.bits(21, 10)) << (12 * self.bits(22, 22))
    }

    /// The register at bit 16, extended as the `option` field says.
    fn extended(self, scale: i64) -> Option<Term> {
        let (bits, signed) = (8 << self.bits(14, 13), self.bit(15));
        Some(Term { register: self.or_zero(16)?, bits, signed, scale })
    }

    /// The sign of an addition or subtraction.
    fn sign(self) -> i64 {
        if self.bit(30) { -1 } else { 1 }
    }

    /// The destination of an instruction that can write SP unless it sets the flags.
    fn destination(self, sets_flags: bool) -> Option<Register> {
        if sets_flags { self.or_zero(0) } else { Some(self.or_sp(0)) }
    }
}
