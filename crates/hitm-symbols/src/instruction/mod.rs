//! What a machine instruction does to memory and to registers.

mod aarch64;
mod condition;
mod impossible;
mod step;
mod text;
mod x86_64;

use aarch64::Word;
pub use condition::{Comparison, Condition, Decision, Flags};
pub use step::{
    Access, Effect, Flow, MemoryOperand, Register, Registers, SegmentBase, Step, Sum, Term,
};

/// An instruction set that can be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// 64-bit Arm.
    Aarch64,
    /// 64-bit x86.
    X86_64,
}

impl Architecture {
    /// No instruction of any architecture has more bytes.
    pub const LONGEST_INSTRUCTION: usize = 15;

    /// The architecture with this ELF `e_machine` number.
    pub(crate) fn of_elf_machine(machine: u16) -> Option<Self> {
        match object::elf::Machine(machine) {
            object::elf::EM_AARCH64 => Some(Self::Aarch64),
            object::elf::EM_X86_64 => Some(Self::X86_64),
            _ => None,
        }
    }

    /// The architecture that `uname -m` calls so.
    pub fn of_uname(name: &str) -> Option<Self> {
        match name {
            "aarch64" | "arm64" => Some(Self::Aarch64),
            "x86_64" => Some(Self::X86_64),
            _ => None,
        }
    }

    /// The memory access of the instruction at the start of `code`, if it makes one.
    ///
    /// Prefetches and cache maintenance are not accesses. An instruction that reads one place and
    /// writes another, such as a string copy, is described by its read.
    pub fn operand(self, code: &[u8]) -> Option<MemoryOperand> {
        match self {
            Self::Aarch64 => aarch64::operand(Word::at(code)?),
            Self::X86_64 => x86_64::operand(code),
        }
    }

    /// All that is known of the instruction at the start of `code`, which lies at address `pc`.
    pub fn step(self, code: &[u8], pc: u64) -> Option<Step> {
        match self {
            Self::Aarch64 => Some(aarch64::step(Word::at(code)?, pc)),
            Self::X86_64 => x86_64::step(code, pc),
        }
    }

    /// The part that the instruction at the start of `code` has in deciding branches.
    pub fn decision(self, code: &[u8]) -> Option<Decision> {
        Some(match self {
            Self::Aarch64 => aarch64::decision(Word::at(code)?),
            Self::X86_64 => x86_64::decision(&x86_64::decoder(code, 0).decode()),
        })
    }

    /// Visits the address and flow of each instruction in `code`, which lies at address `pc`.
    /// It is several times faster than [`Self::step`].
    pub fn sweep(self, code: &[u8], pc: u64, mut visit: impl FnMut(u64, Flow)) {
        match self {
            Self::Aarch64 => (0..).zip(code.as_chunks().0).for_each(|(number, word)| {
                let pc = pc.wrapping_add(4 * number);
                visit(pc, aarch64::flow(Word(u32::from_le_bytes(*word)), pc));
            }),
            Self::X86_64 => x86_64::decoder(code, pc)
                .into_iter()
                .for_each(|instruction| visit(instruction.ip(), x86_64::flow(&instruction))),
        }
    }

    /// The registers that take a C function's first integer and pointer arguments, in order.
    pub fn arguments(self) -> &'static [Register] {
        use Register as R;
        match self {
            Self::Aarch64 => &[R(0), R(1), R(2), R(3), R(4), R(5), R(6), R(7)],
            Self::X86_64 => &[R(5), R(4), R(1), R(2), R(8), R(9)],
        }
    }

    /// The register that points to a function's frame, where one does.
    pub fn frame_pointer(self) -> Register {
        match self {
            Self::Aarch64 => Register(29),
            Self::X86_64 => Register(6),
        }
    }

    /// The register that a call puts its return address in, unless it pushes that.
    pub fn link_register(self) -> Option<Register> {
        (self == Self::Aarch64).then_some(Register(30))
    }

    /// A user program's return address without the signature of pointer authentication.
    pub fn unsigned(self, address: u64) -> u64 {
        if self == Self::Aarch64 { address << 16 >> 16 } else { address }
    }

    /// The stack pointer.
    pub fn stack_pointer(self) -> Register {
        match self {
            Self::Aarch64 => Register(31),
            Self::X86_64 => Register(7),
        }
    }
}
