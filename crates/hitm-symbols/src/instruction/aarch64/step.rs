//! The steps of A64 instructions.

use super::Word;
use crate::instruction::{Access, Effect, Flow, Register, Step, Sum, Term};

const NOP: u32 = 0xd503_201f;
/// The mask and value of a DMB that orders all accesses, in any domain.
const FULL_BARRIER: (u32, u32) = (0xffff_f3ff, 0xd503_33bf);

/// The masks and values of the vector instructions whose result goes to a general register.
const VECTOR_TO_GENERAL: [(u32, u32); 10] = [
    // Conversions to integers and fixed point, FMOV, SMOV and UMOV.
    (0x5f22_fc00, 0x1e20_0000),
    (0x5f27_fc00, 0x1e26_0000),
    (0x5f26_0000, 0x1e00_0000),
    (0xbfe0_ec00, 0x0e00_2c00),
    // SVE: element counts, ADDVL, predicate counts, LASTA and CLASTA.
    (0xff20_e000, 0x0420_e000),
    (0xff20_f000, 0x0420_5000),
    (0xff38_c000, 0x2520_8000),
    (0xff38_f800, 0x2528_8800),
    (0xff2e_e000, 0x0520_a000),
    (0xff20_f800, 0x0420_5800),
];

impl Step {
    fn write(&mut self, register: Option<Register>) {
        register.into_iter().for_each(|register| self.written.insert(register));
    }

    fn compute(&mut self, to: Option<Register>, effect: impl FnOnce(Register) -> Option<Effect>) {
        self.write(to);
        to.and_then(effect).into_iter().for_each(|effect| self.add(effect));
    }

    fn set(&mut self, to: Option<Register>, sum: Option<Sum>, narrow: bool) {
        self.compute(to, |to| Some(Effect::Set { to, sum: sum?, narrow }));
    }

    /// Loads or stores a general register, which is followed only if all of it moves.
    fn transfer(&mut self, register: Option<Register>, is_load: bool, whole: bool, offset: u8) {
        if is_load {
            self.compute(register, |to| whole.then_some(Effect::Load { to, offset }));
        } else if whole {
            self.add(Effect::Store { from: register, offset });
        }
    }

    fn write_back(&mut self, base: Register, by: i64) {
        self.set(Some(base), Some(Sum::offset(Some(base), by)), false);
    }
}

/// The flow of [`step`], without decoding what cannot change that.
#[inline]
pub(crate) fn flow(word: Word, pc: u64) -> Flow {
    let may_lead_elsewhere = word.bits(28, 26) == 0b101 || word.0 >> 16 == 0;
    if may_lead_elsewhere { step(word, pc).flow } else { Flow::Next }
}

pub(crate) fn step(word: Word, pc: u64) -> Step {
    let operand = super::operand(word);
    let mut step = Step::of_length(4);
    let mut address = None;
    match word.bits(28, 25) {
        0b1000 | 0b1001 => with_immediate(&mut step, word, pc),
        0b1010 | 0b1011 => {
            control(&mut step, word, pc);
            step.is_fence = word.is_any(&[FULL_BARRIER]);
            // DC ZVA.
            address = Some(Sum::offset(word.or_zero(0), 0));
        }
        0b0101 | 0b1101 => with_registers(&mut step, word),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => {
            if let Some(operand) = operand {
                let size = i64::from(operand.size.unwrap_or(0));
                address = memory(&mut step, word, pc, size, operand.reads);
            }
        }
        _ if word.0 >> 16 == 0 => step.flow = Flow::Stop,
        _ if word.is_any(&VECTOR_TO_GENERAL) => {
            step.write(word.destination(!word.is(0xff20_f000, 0x0420_5000)));
        }
        _ => {}
    }
    step.access = operand.map(|operand| Access { address, segment: None, operand });
    step
}

fn with_immediate(step: &mut Step, word: Word, pc: u64) {
    let narrow = word.is_narrow();
    match word.bits(25, 23) {
        0b000 | 0b001 => {
            let distance = word.signed(23, 5) << 2 | i64::from(word.bits(30, 29));
            let address = match word.bit(31) {
                true => (pc & !0xfff).wrapping_add_signed(distance << 12),
                false => pc.wrapping_add_signed(distance),
            };
            step.set(word.or_zero(0), Some(Sum::pc_relative(address)), false);
        }
        0b010 => {
            let sum = Sum::offset(Some(word.or_sp(5)), word.sign() * word.addend());
            step.set(word.destination(word.bit(29)), Some(sum), narrow);
        }
        0b011 => step.write(word.destination(word.bit(22))),
        0b100 => step.compute(word.destination(word.bits(30, 29) == 0b11), |to| {
            let mask = bit_mask(word)?;
            match (word.bits(30, 29), word.or_zero(5)) {
                (0b00 | 0b11, Some(from)) => Some(Effect::And { to, from, mask }),
                (0b01, None) => {
                    Some(Effect::Set { to, sum: Sum::offset(None, mask as i64), narrow })
                }
                _ => None,
            }
        }),
        0b101 => {
            let value = i64::from(word.bits(20, 5)) << (16 * word.bits(22, 21));
            // MOVN and MOVZ, but not MOVK.
            let value = (!word.bit(29)).then_some(if word.bit(30) { value } else { !value });
            step.set(word.or_zero(0), value.map(|value| Sum::offset(None, value)), narrow);
        }
        0b110 => {
            let sum = shifted_field(word).map(|term| Sum::indexed(None, Some(term)));
            step.set(word.or_zero(0), sum, narrow);
        }
        _ => step.write(word.or_zero(0)),
    }
}

/// The immediate of a logical instruction: a rotated run of ones, repeated.
pub(crate) fn bit_mask(word: Word) -> Option<u64> {
    let size = 1 << (word.bits(22, 22) << 6 | (!word.bits(15, 10) & 0x3f)).checked_ilog2()?;
    let run = u64::MAX >> (63 - word.bits(15, 10) % size);
    let repeated = (0..64).step_by(size as usize).fold(0, |mask, at| mask | run << at);
    let mask = u64::rotate_right(repeated, word.bits(21, 16));
    Some(if word.is_narrow() { mask & 0xffff_ffff } else { mask })
}

/// `LSL`, `UBFIZ`, `SBFIZ` and the extensions, which keep the low bits of a register.
fn shifted_field(word: Word) -> Option<Term> {
    let (rotation, top) = (word.bits(21, 16), word.bits(15, 10));
    let width = u32::from(word.width());
    let shift = width.checked_sub(rotation)? % width;
    let term = Term {
        register: word.or_zero(5)?,
        bits: top as u8 + 1,
        signed: !word.bit(30),
        scale: 1 << shift,
    };
    (!word.bit(29) && (rotation == 0 || top < rotation)).then_some(term)
}

fn with_registers(step: &mut Step, word: Word) {
    let (to, first, second) = (word.or_zero(0), word.or_zero(5), word.or_zero(16));
    let narrow = word.is_narrow();
    if word.is(0x7fe0_ffe0, 0x2a00_03e0) {
        step.set(to, Some(Sum::offset(second, 0)), narrow);
    } else if word.is(0x1fe0_0000, 0x0b00_0000) {
        let scale = word.sign() << word.bits(15, 10);
        let index = second.map(|register| Term::scaled(register, scale));
        step.set(to, Some(Sum::indexed(first, index)), narrow);
    } else if word.is(0x1fe0_0000, 0x0b20_0000) {
        let index = word.extended(word.sign() << word.bits(12, 10));
        let sum = Sum::indexed(Some(word.or_sp(5)), index);
        step.set(word.destination(word.bit(29)), Some(sum), narrow);
    } else if word.is(0xffe0_0c00, 0x9a80_0000) {
        step.compute(to, |to| Some(Effect::Select { to, from: [first, second] }));
    } else if word.is(0x7f40_0000, 0x1b00_0000) {
        // MADD, MSUB and their widening forms.
        let (bits, signed) = (if word.bit(21) { 32 } else { 64 }, !word.bit(23));
        let term = |register, scale| Term { register, bits, signed, scale };
        step.compute(to, |to| {
            let factors = [term(first?, if word.bit(15) { -1 } else { 1 }), term(second?, 1)];
            Some(Effect::MultiplyAdd { to, base: word.or_zero(10), factors, narrow })
        });
    } else if !word.is(0x1fe0_0000, 0x1a40_0000) {
        // All but the conditional comparisons have a destination.
        step.write(to);
    }
}

fn control(step: &mut Step, word: Word, pc: u64) {
    let target = |high, low| pc.wrapping_add_signed(word.signed(high, low) * 4);
    step.flow = match word.bits(31, 24) {
        0x14..=0x17 => Flow::Jump(target(25, 0)),
        0x94..=0x97 => Flow::Call(Some(target(25, 0))),
        0x34 | 0x35 | 0xb4 | 0xb5 | 0x54 => Flow::Branch(target(23, 5)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Flow::Branch(target(18, 5)),
        0xd6 | 0xd7 if word.bits(23, 21) == 0 => Flow::IndirectJump,
        0xd6 | 0xd7 if word.bits(23, 21) == 1 => Flow::Call(None),
        0xd6 | 0xd7 => Flow::Stop,
        // SVC, HVC and SMC return; BRK and HLT do not.
        0xd4 if word.bits(23, 21) != 0 => Flow::Stop,
        _ if word.0 == NOP => Flow::Padding,
        _ => Flow::Next,
    };
    match (word.bits(31, 24), step.flow) {
        (_, Flow::Call(_)) => step.write(Some(Register(30))),
        (0xd4, Flow::Next) => step.write(Some(Register(0))),
        // MRS from TPIDR_EL0.
        _ if word.is(0xffff_ffe0, 0xd53b_d040) => {
            step.compute(word.or_zero(0), |to| Some(Effect::ThreadPointer { to }));
        }
        // MRS and SYSL.
        (0xd5, _) if word.bit(21) => step.write(word.or_zero(0)),
        _ => {}
    }
}

/// Adds what a load or store of `size` bytes does to registers, and returns its address.
fn memory(step: &mut Step, word: Word, pc: u64, size: i64, reads: bool) -> Option<Sum> {
    let base = word.or_sp(5);
    let at = |offset| Some(Sum::offset(Some(base), offset));
    let form = (word.bits(29, 28), word.bit(24), word.bit(21), word.bits(11, 10));
    let address = match form {
        (0b00, ..) if word.is_vector() => {
            match (word.bit(23), word.or_zero(16)) {
                (false, _) => {}
                (true, None) => step.write_back(base, size),
                (true, Some(by)) => {
                    let sum = Sum::indexed(Some(base), Some(Term::scaled(by, 1)));
                    step.set(Some(base), Some(sum), false);
                }
            }
            return at(0);
        }
        (0b00, ..) => {
            exclusive_or_ordered(step, word, size);
            return at(0);
        }
        (0b01, false, ..) => Some(Sum::pc_relative(pc.wrapping_add_signed(word.signed(23, 5) * 4))),
        (0b01, true, false, 0b00) | (0b11, false, false, 0b00 | 0b10) => at(word.signed(20, 12)),
        (0b01, ..) => {
            // Copies, tags and 128-bit atomics may change any register that they name.
            [0, 5, 16].into_iter().for_each(|low| step.write(word.or_zero(low)));
            return None;
        }
        (0b10, ..) => return at(pair(step, word, size)),
        (_, true, ..) => at(i64::from(word.bits(21, 10)) * size),
        (_, _, false, indexing) => at(if indexing == 0b11 { word.signed(20, 12) } else { 0 }),
        (.., 0b10) => {
            Some(Sum::indexed(Some(base), word.extended(if word.bit(12) { size } else { 1 })))
        }
        (.., 0b00) => at(0),
        _ => {
            // LDRAA and LDRAB, whose base is signed.
            step.write(word.or_zero(0));
            step.write(word.bit(11).then_some(base));
            return None;
        }
    };
    if !word.is_vector() {
        step.transfer(word.or_zero(0), reads, size == 8, 0);
    }
    if let (0b11, false, false, 0b01 | 0b11) = form {
        step.write_back(base, word.signed(20, 12));
    }
    address
}

fn exclusive_or_ordered(step: &mut Step, word: Word, size: i64) {
    let (is_ordered, is_double) = (word.bit(23), word.bit(21));
    if is_double && is_ordered {
        step.transfer(word.or_zero(16), true, size == 8, 0);
    } else if is_double && !word.bit(31) {
        // CASP.
        step.write(word.or_zero(16));
        step.write(Word(word.0 | 1 << 16).or_zero(16));
    } else if word.is_load() {
        let whole = word.bits(31, 30) == 0b11;
        step.transfer(word.or_zero(0), true, whole, 0);
        step.transfer(word.or_zero(10).filter(|_| is_double), true, whole, 8);
    } else if is_ordered {
        step.transfer(word.or_zero(0), false, size == 8, 0);
    } else {
        step.write(word.or_zero(16));
    }
}

/// Returns the offset of the access from its base.
fn pair(step: &mut Step, word: Word, size: i64) -> i64 {
    let is_tag_store = word.is(0xc440_0000, 0x4000_0000);
    let offset = word.signed(21, 15) * if is_tag_store { 16 } else { size / 2 };
    if !word.is_vector() {
        step.transfer(word.or_zero(0), word.is_load(), size == 16, 0);
        step.transfer(word.or_zero(10), word.is_load(), size == 16, 8);
    }
    if word.bit(23) {
        step.write_back(word.or_sp(5), offset);
    }
    if word.bits(24, 23) == 0b01 { 0 } else { offset }
}
