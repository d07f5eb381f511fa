//! What is known of a thread's registers, and how an instruction changes that.

use crate::instruction::{
    Architecture, Comparison, Condition, Decision, Effect, Flags, Register, Registers, Step, Sum,
    Term,
};

/// The DWARF numbers of perf's x86 registers, by their bit in `sample_regs_user`.
const X86_NUMBERS: [u8; 24] = {
    const NO: u8 = u8::MAX;
    [0, 3, 2, 1, 4, 5, 6, 7, NO, NO, NO, NO, NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15]
};
const X86_FLAGS: u32 = 9;

/// A register's value.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub bits: u64,
    /// Whether it rests on what other samples saw in memory. It then never decides a branch.
    pub is_recalled: bool,
}

impl Value {
    #[inline]
    pub fn exact(bits: u64) -> Self {
        Self { bits, is_recalled: false }
    }

    #[inline]
    fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        Self { bits: change(self.bits), ..self }
    }

    #[inline]
    fn join(self, other: Self, operation: impl FnOnce(u64, u64) -> u64) -> Self {
        let is_recalled = self.is_recalled | other.is_recalled;
        Self { bits: operation(self.bits, other.bits), is_recalled }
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
    recalled: u32,
    pub flags: Option<Flags>,
    /// How much higher the code ran than it was linked.
    pub bias: u64,
}

impl State {
    /// From a sample's registers, one for each bit of `mask`. On AArch64 perf has no flags.
    #[inline]
    pub fn sampled(
        architecture: Architecture,
        mut mask: u64,
        values: impl Iterator<Item = u64>,
    ) -> Self {
        let mut state = Self::default();
        for value in values {
            let bit = mask.trailing_zeros();
            mask &= mask.wrapping_sub(1);
            let number = match architecture {
                Architecture::Aarch64 => bit as u8,
                Architecture::X86_64 => {
                    if bit == X86_FLAGS {
                        state.flags = Some(Flags::of_rflags(value));
                    }
                    X86_NUMBERS.get(bit as usize).copied().unwrap_or(u8::MAX)
                }
            };
            if usize::from(number) < Register::COUNT {
                state.values[usize::from(number)] = value;
                state.known |= 1 << number;
            }
        }
        state
    }

    #[inline]
    pub fn get(&self, Register(number): Register) -> Option<Value> {
        let number = usize::from(number) % Register::COUNT;
        let is_recalled = self.recalled >> number & 1 == 1;
        (self.known >> number & 1 == 1).then(|| Value { bits: self.values[number], is_recalled })
    }

    #[inline]
    pub fn set(&mut self, Register(number): Register, value: Value) {
        let number = usize::from(number) % Register::COUNT;
        self.values[number] = value.bits;
        self.known |= 1 << number;
        self.recalled = self.recalled & !(1 << number) | u32::from(value.is_recalled) << number;
    }

    #[inline]
    pub fn forget(&mut self, registers: Registers) {
        self.known &= !registers.0;
    }

    #[inline]
    fn term(&self, term: Term) -> Option<Value> {
        Some(self.get(term.register)?.map(|bits| term.of(bits as i64) as u64))
    }

    #[inline]
    pub fn sum(&self, sum: &Sum) -> Option<Value> {
        let bias = if sum.is_pc_relative { self.bias } else { 0 };
        let mut total = Value::exact(bias.wrapping_add_signed(sum.constant));
        if let Some(base) = sum.base {
            total = total.join(self.get(base)?, u64::wrapping_add);
        }
        if let Some(index) = sum.index {
            total = total.join(self.term(index)?, u64::wrapping_add);
        }
        Some(total)
    }

    #[inline]
    fn compare(&self, comparison: &Comparison) -> Option<Flags> {
        let (left, right) = (self.get(comparison.left)?, self.sum(&comparison.right)?);
        (!left.is_recalled && !right.is_recalled).then(|| comparison.flags(left.bits, right.bits))
    }

    /// Whether a branch is taken from here, if that is known.
    #[inline]
    pub fn takes(&self, decision: &Decision) -> Option<bool> {
        let Decision::Branches(condition @ Condition { own, .. }) = decision else { return None };
        condition.holds(own.as_ref().map_or(self.flags, |own| self.compare(own))?)
    }

    /// Moves past an instruction. `load` gives the 8 bytes at an offset in its access.
    #[inline]
    pub fn apply(&mut self, step: &Step, decision: &Decision, load: impl Fn(u8) -> Option<Value>) {
        match decision {
            Decision::Compares(comparison) => self.flags = self.compare(comparison),
            Decision::ChangesFlags => self.flags = None,
            Decision::None | Decision::Branches(_) => {}
        }
        if step.written.0 == 0 {
            return;
        }
        let mut results = [None; 3];
        for (result, effect) in results.iter_mut().zip(step.effects()) {
            *result = self.result(effect, &load);
        }
        self.forget(step.written);
        results.into_iter().flatten().for_each(|(to, value)| self.set(to, value));
    }

    #[inline]
    fn result(
        &self,
        effect: Effect,
        load: impl Fn(u8) -> Option<Value>,
    ) -> Option<(Register, Value)> {
        Some(match effect {
            Effect::Set { to, sum, narrow } => (to, self.sum(&sum)?.cut(narrow)),
            Effect::And { to, from, mask } => (to, self.get(from)?.map(|bits| bits & mask)),
            Effect::MultiplyAdd { to, base, factors: [first, second], narrow } => {
                let product = self.term(first)?.join(self.term(second)?, u64::wrapping_mul);
                let base = base.map_or(Some(Value::exact(0)), |base| self.get(base))?;
                (to, product.join(base, u64::wrapping_add).cut(narrow))
            }
            Effect::Load { to, offset } => (to, load(offset)?),
            Effect::AddLoaded { to } => (to, self.get(to)?.join(load(0)?, u64::wrapping_add)),
            Effect::Select { .. } | Effect::Store { .. } => return None,
        })
    }

    /// Moves back before an instruction, solving its copies and additions for their source.
    #[inline]
    pub fn undo(&mut self, step: &Step, decision: &Decision) {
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
