//! What is known of a thread's registers, and how an instruction changes that.

use std::ops::Range;

use hitm_symbols::instruction::{
    Architecture, Comparison, Condition, Decision, Effect, Flags, Register, Registers, Step, Sum,
    Term,
};

use super::code::Insn;

/// The bit in `sample_regs_user` of each x86 register, by DWARF number, and of the flags.
const X86_BITS: [u32; 16] = [0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23];
const X86_FLAGS: u32 = 9;
/// Where an x86 kernel is linked. It has absolute addresses, which move with it when it boots.
const X86_KERNEL: Range<i64> = -0x7f00_0000..-0x4000_0000;

/// Where an event's samples keep each register. On AArch64 perf has no flags.
#[derive(Clone, Copy)]
pub(super) struct RegisterLayout {
    positions: [u8; Register::COUNT],
    present: u32,
    flags: Option<usize>,
}

impl RegisterLayout {
    pub fn new(architecture: Architecture, mask: u64) -> Self {
        let position =
            |bit: u32| (mask >> bit & 1 == 1).then(|| (mask & ((1 << bit) - 1)).count_ones() as u8);
        let (bits, flags) = match architecture {
            Architecture::Aarch64 => (Vec::from_iter(0..Register::COUNT as u32), None),
            Architecture::X86_64 => (X86_BITS.into(), position(X86_FLAGS)),
        };
        let mut layout = Self { positions: [0; _], present: 0, flags: flags.map(usize::from) };
        for (number, position) in bits.into_iter().map(position).enumerate() {
            layout.positions[number] = position.unwrap_or(0);
            layout.present |= u32::from(position.is_some()) << number;
        }
        layout
    }
}

/// A register's value.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub bits: u64,
    /// Whether it rests on what other samples saw in memory. It then never decides a branch.
    pub is_inferred: bool,
}

impl Value {
    #[inline]
    pub fn exact(bits: u64) -> Self {
        Self { bits, is_inferred: false }
    }

    #[inline]
    fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        Self { bits: change(self.bits), ..self }
    }

    #[inline]
    fn join(self, other: Self, operation: impl FnOnce(u64, u64) -> u64) -> Self {
        let is_inferred = self.is_inferred | other.is_inferred;
        Self { bits: operation(self.bits, other.bits), is_inferred }
    }

    #[inline]
    fn cut(self, narrow: bool) -> Self {
        self.map(|bits| if narrow { bits & 0xffff_ffff } else { bits })
    }
}

/// The registers and flags at one instruction.
#[derive(Clone, Default)]
pub(super) struct State {
    values: [u64; Register::COUNT],
    known: u32,
    inferred: u32,
    pub flags: Option<Flags>,
    /// How much higher the code ran than it was linked.
    pub bias: u64,
    pub is_x86_kernel: bool,
}

impl State {
    /// Takes a sample's registers.
    #[inline]
    pub fn load(&mut self, layout: &RegisterLayout, values: &[[u8; 8]]) {
        let value = |position: usize| values.get(position).copied().map(u64::from_le_bytes);
        let count = (u32::BITS - layout.present.leading_zeros()) as usize;
        for (slot, position) in self.values.iter_mut().zip(layout.positions).take(count) {
            *slot = value(position.into()).unwrap_or(0);
        }
        (self.known, self.inferred) = (layout.present, 0);
        self.flags = layout.flags.and_then(value).map(Flags::of_rflags);
    }

    #[inline]
    pub fn get(&self, Register(number): Register) -> Option<Value> {
        let number = usize::from(number) % Register::COUNT;
        let is_inferred = self.inferred >> number & 1 == 1;
        (self.known >> number & 1 == 1).then(|| Value { bits: self.values[number], is_inferred })
    }

    #[inline]
    pub fn set(&mut self, Register(number): Register, value: Value) {
        let number = usize::from(number) % Register::COUNT;
        self.values[number] = value.bits;
        self.known |= 1 << number;
        self.inferred = self.inferred & !(1 << number) | u32::from(value.is_inferred) << number;
    }

    #[inline]
    pub fn forget(&mut self, registers: Registers) {
        self.known &= !registers.0;
    }

    fn term(&self, term: Term) -> Option<Value> {
        Some(self.get(term.register)?.map(|bits| term.of(bits as i64) as u64))
    }

    #[inline]
    pub fn sum(&self, sum: &Sum) -> Option<Value> {
        let moves = sum.is_pc_relative || self.is_x86_kernel && X86_KERNEL.contains(&sum.constant);
        let bias = if moves { self.bias } else { 0 };
        let mut total = Value::exact(bias.wrapping_add_signed(sum.constant));
        if let Some(base) = sum.base {
            total = total.join(self.get(base)?, u64::wrapping_add);
        }
        if let Some(index) = sum.index {
            total = total.join(self.term(index)?, u64::wrapping_add);
        }
        Some(total)
    }

    fn compare(&self, comparison: &Comparison) -> Option<Flags> {
        let (left, right) = (self.get(comparison.left)?, self.sum(&comparison.right)?);
        (!left.is_inferred && !right.is_inferred).then(|| comparison.flags(left.bits, right.bits))
    }

    /// Whether a branch is taken from here, if that is known.
    #[inline]
    pub fn takes(&self, decision: &Decision) -> Option<bool> {
        let Decision::Branches(condition @ Condition { own, .. }) = decision else { return None };
        condition.holds(own.as_ref().map_or(self.flags, |own| self.compare(own))?)
    }

    /// Moves past an instruction. `load` gives the 8 bytes at an offset in its access.
    #[inline]
    pub fn apply(&mut self, insn: &Insn, load: impl Fn(u8) -> Option<Value>) {
        match &insn.decision {
            Decision::Compares(comparison) => self.flags = self.compare(comparison),
            Decision::ChangesFlags => self.flags = None,
            Decision::None | Decision::Branches(_) => {}
        }
        if insn.has_more_effects {
            return self.apply_all(&insn.step, &load);
        }
        let result = insn.effect.as_ref().and_then(|effect| self.result(effect, load));
        self.forget(insn.step.written);
        if let Some((to, value)) = result {
            self.set(to, value);
        }
    }

    #[inline(never)]
    fn apply_all(&mut self, step: &Step, load: &dyn Fn(u8) -> Option<Value>) {
        let mut results = [None; 3];
        for (result, effect) in results.iter_mut().zip(step.effects()) {
            *result = self.result(&effect, load);
        }
        self.forget(step.written);
        results.into_iter().flatten().for_each(|(to, value)| self.set(to, value));
    }

    fn result(
        &self,
        effect: &Effect,
        load: impl Fn(u8) -> Option<Value>,
    ) -> Option<(Register, Value)> {
        Some(match *effect {
            Effect::Set { to, ref sum, narrow } => (to, self.sum(sum)?.cut(narrow)),
            Effect::And { to, from, mask } => (to, self.get(from)?.map(|bits| bits & mask)),
            Effect::MultiplyAdd { to, base, factors: [first, second], narrow } => {
                let product = self.term(first)?.join(self.term(second)?, u64::wrapping_mul);
                let base = base.map_or(Some(Value::exact(0)), |base| self.get(base))?;
                (to, product.join(base, u64::wrapping_add).cut(narrow))
            }
            Effect::Load { to, offset } => (to, load(offset)?),
            Effect::AddLoaded { to } => (to, self.get(to)?.join(load(0)?, u64::wrapping_add)),
            Effect::Select { .. } | Effect::Store { .. } | Effect::ThreadPointer { .. } => {
                return None;
            }
        })
    }

    /// Moves back before an instruction, solving its copies and additions for their source.
    #[inline]
    pub fn undo(&mut self, Insn { step, decision, .. }: &Insn) {
        if matches!(decision, Decision::Compares(_) | Decision::ChangesFlags) {
            self.flags = None;
        }
        let source = step.effects().find_map(|effect| {
            let Effect::Set { to, sum, narrow } = effect else { return None };
            let base = sum.base?;
            // The upper half of a copy's source is lost. That of a 32-bit counter was zero.
            let is_solvable = (!narrow || base == to)
                && sum.index.is_none_or(|index| !step.written.contains(index.register));
            let rest = self.sum(&Sum { base: None, ..sum }).filter(|_| is_solvable)?;
            Some((base, self.get(to)?.join(rest, u64::wrapping_sub).cut(narrow)))
        });
        self.forget(step.written);
        source.into_iter().for_each(|(base, value)| self.set(base, value));
    }
}
