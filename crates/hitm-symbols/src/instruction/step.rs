//! What an instruction does to the general registers and to control flow, on any architecture.

/// A general register by its DWARF number, which is below [`Register::COUNT`].
///
/// On AArch64 these are X0 to X30 and SP. On x86-64 they are RAX, RDX, RCX, RBX, RSI, RDI, RBP,
/// RSP and R8 to R15.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u8);

impl Register {
    /// No architecture has more.
    pub const COUNT: usize = 32;
}

/// A set of registers, as one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(pub u32);

impl Registers {
    /// Whether the set holds a register.
    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 == 1
    }

    /// Adds a register.
    pub fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.0;
    }

    /// The registers, in order.
    pub fn iter(self) -> impl Iterator<Item = Register> {
        let rest = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|&bits| bits != 0).map(|bits| Register(bits.trailing_zeros() as u8))
    }
}

/// The low bits of a register, extended to 64 and multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    /// The register.
    pub register: Register,
    /// How many of its bits count, from 1 to 64.
    pub bits: u8,
    /// Whether they are extended by their sign.
    pub signed: bool,
    /// The factor.
    pub scale: i64,
}

impl Term {
    pub(super) fn scaled(register: Register, scale: i64) -> Self {
        Self { register, bits: 64, signed: false, scale }
    }

    /// The term's value when its register holds `value`.
    pub fn of(self, value: i64) -> i64 {
        let unused = 64 - self.bits;
        let extended = match self.signed {
            true => value << unused >> unused,
            false => ((value as u64) << unused >> unused) as i64,
        };
        extended.wrapping_mul(self.scale)
    }
}

/// `base + index + constant`, wrapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// A whole register.
    pub base: Option<Register>,
    /// A scaled register.
    pub index: Option<Term>,
    /// The rest.
    pub constant: i64,
    /// Whether the constant was computed from the instruction's own address.
    pub is_pc_relative: bool,
}

impl Sum {
    pub(super) fn offset(base: Option<Register>, constant: i64) -> Self {
        Self { base, constant, ..Self::default() }
    }

    pub(super) fn indexed(base: Option<Register>, index: Option<Term>) -> Self {
        Self { base, index, ..Self::default() }
    }

    pub(super) fn pc_relative(address: u64) -> Self {
        Self { constant: address as i64, is_pc_relative: true, ..Self::default() }
    }
}

/// An x86 segment whose base is added to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentBase {
    /// Thread-local storage.
    Fs,
    /// The kernel's per-CPU storage.
    Gs,
}

/// An instruction's use of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The first byte, unless vector registers or the vector length decide it.
    pub address: Option<Sum>,
    /// What the address is relative to.
    pub segment: Option<SegmentBase>,
    /// The size and direction.
    pub operand: MemoryOperand,
}

/// One result of an instruction. All of its results are computed from the registers before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// `to = sum`.
    Set {
        /// The destination.
        to: Register,
        /// Its value.
        sum: Sum,
        /// Whether that is cut to 32 bits.
        narrow: bool,
    },
    /// `to = from & mask`.
    And {
        /// The destination.
        to: Register,
        /// The source.
        from: Register,
        /// The bits that are kept.
        mask: u64,
    },
    /// `to = base + factors[0] * factors[1]`.
    MultiplyAdd {
        /// The destination.
        to: Register,
        /// The addend, where none stands for zero.
        base: Option<Register>,
        /// The two terms.
        factors: [Term; 2],
        /// Whether the result is cut to 32 bits.
        narrow: bool,
    },
    /// `to` becomes one of two whole registers.
    Select {
        /// The destination.
        to: Register,
        /// The choices, where none stands for zero.
        from: [Option<Register>; 2],
    },
    /// `to` becomes 8 bytes of the access.
    Load {
        /// The destination.
        to: Register,
        /// Where they start in the access.
        offset: u8,
    },
    /// The 8 bytes of the access are added to `to`.
    AddLoaded {
        /// The destination.
        to: Register,
    },
    /// `to` becomes the thread pointer, from its system register.
    ThreadPointer {
        /// The destination.
        to: Register,
    },
    /// 8 bytes of the access become `from`.
    Store {
        /// The source, where none stands for zero.
        from: Option<Register>,
        /// Where they start in the access.
        offset: u8,
    },
}

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    /// To the next one.
    #[default]
    Next,
    /// To the next one, having done nothing. Compilers fill gaps with these.
    Padding,
    /// To this address.
    Jump(u64),
    /// To this address or to the next instruction.
    Branch(u64),
    /// To an address in a register or in memory.
    IndirectJump,
    /// Into a function, at this address if it is fixed, and then to the next instruction.
    Call(Option<u64>),
    /// Out of the function, by a return or a trap.
    Stop,
}

impl Flow {
    /// Whether the next instruction can follow.
    pub fn continues(self) -> bool {
        !matches!(self, Self::Jump(_) | Self::IndirectJump | Self::Stop)
    }
}

/// One decoded instruction. A call is described as its caller sees it, with the stack pointer
/// unchanged, but what the callee writes is left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// Its size in bytes.
    pub length: u8,
    /// Its use of memory.
    pub access: Option<Access>,
    /// Every general register that it may change, whether or not an effect says how.
    pub written: Registers,
    /// Where it leads.
    pub flow: Flow,
    /// Whether all that it does is to wait until earlier stores are done.
    pub is_fence: bool,
    effects: [Option<Effect>; 3],
}

impl Step {
    pub(super) fn of_length(length: u8) -> Self {
        Self { length, ..Self::default() }
    }

    /// Those of its results that have a simple form.
    pub fn effects(&self) -> impl Iterator<Item = Effect> {
        self.effects.into_iter().flatten()
    }

    pub(super) fn add(&mut self, effect: Effect) {
        if let Some(free) = self.effects.iter_mut().find(|slot| slot.is_none()) {
            *free = Some(effect);
        }
    }
}

/// How one instruction uses the memory at its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryOperand {
    /// The bytes touched, unless registers or the vector length decide that.
    pub size: Option<u16>,
    /// Whether it reads them.
    pub reads: bool,
    /// Whether it writes them, or may.
    pub writes: bool,
    /// Whether it is an atomic read-modify-write, or the exclusive load or store of one.
    /// Acquire loads and release stores are not.
    pub atomic: bool,
}
