//! The steps of x86-64 instructions.

use iced_x86::{
    ConditionCode, FlowControl, Instruction, Mnemonic, OpAccess, OpKind, Register as X86,
    UsedMemory,
};

use super::{FACTORY, accessed, decoder};
use crate::instruction::{
    Access, Effect, Flow, MemoryOperand, Register, SegmentBase, Step, Sum, Term,
};

/// The DWARF numbers of the registers, in the order of their encodings.
const DWARF_NUMBERS: [u8; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

const RAX: Register = Register(0);
const RBP: Register = Register(6);
const RSP: Register = Register(7);

pub(crate) fn step(code: &[u8], pc: u64) -> Option<Step> {
    let instruction = decoder(code, pc).decode();
    if instruction.is_invalid() {
        return None;
    }
    let mut step = Step::of_length(instruction.len() as u8);
    step.flow = flow(&instruction);
    step.is_fence = is_fence(&instruction);
    FACTORY.with_borrow_mut(|factory| {
        let info = factory.info(&instruction);
        step.access = accessed(&instruction, info).map(|it| access(&instruction, it));
        let written = info.used_registers().iter().filter(|used| {
            !matches!(used.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::None)
        });
        written.filter_map(|used| general(used.register())).for_each(|it| step.written.insert(it));
    });
    if instruction.mnemonic() == Mnemonic::Call {
        step.written.0 &= !(1 << RSP.0);
    } else if instruction.mnemonic() == Mnemonic::Syscall {
        step.written.insert(RAX);
    }
    stack_effects(&mut step, &instruction);
    effect(&instruction).into_iter().for_each(|effect| step.add(effect));
    Some(step)
}

/// Compilers prefer a locked instruction that changes nothing on the stack to `mfence`.
fn is_fence(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Add | Mnemonic::Or => {
            instruction.has_lock_prefix()
                && (instruction.memory_base(), instruction.memory_index()) == (X86::RSP, X86::None)
                && instruction.try_immediate(1).ok() == Some(0)
        }
        mnemonic => mnemonic == Mnemonic::Mfence,
    }
}

/// The general register that this is all or part of.
pub(crate) fn general(register: X86) -> Option<Register> {
    register.is_gpr().then(|| Register(DWARF_NUMBERS[register.full_register().number() % 16]))
}

pub(crate) fn is_high_byte(register: X86) -> bool {
    matches!(register, X86::AH | X86::BH | X86::CH | X86::DH)
}

pub(crate) fn flow(instruction: &Instruction) -> Flow {
    let target = instruction.near_branch_target();
    match (instruction.flow_control(), instruction.mnemonic()) {
        (_, Mnemonic::Nop) => Flow::Padding,
        (FlowControl::UnconditionalBranch, _) => Flow::Jump(target),
        (FlowControl::ConditionalBranch, _) | (_, Mnemonic::Xbegin) => Flow::Branch(target),
        (FlowControl::IndirectBranch, _) => Flow::IndirectJump,
        (FlowControl::Call, Mnemonic::Call) => Flow::Call(Some(target)),
        (FlowControl::IndirectCall, _) => Flow::Call(None),
        (FlowControl::Return | FlowControl::Exception, _) | (_, Mnemonic::Int3) => Flow::Stop,
        _ => Flow::Next,
    }
}

fn access(instruction: &Instruction, (memory, operand): (UsedMemory, MemoryOperand)) -> Access {
    let address = sum(memory.base(), memory.index(), memory.scale(), memory.displacement());
    let is_pc_relative = instruction.is_ip_rel_memory_operand() && memory.base() == X86::None;
    let segment = match memory.segment() {
        X86::FS => Some(SegmentBase::Fs),
        X86::GS => Some(SegmentBase::Gs),
        _ => None,
    };
    Access { address: address.map(|sum| Sum { is_pc_relative, ..sum }), segment, operand }
}

fn sum(base: X86, index: X86, scale: u32, displacement: u64) -> Option<Sum> {
    [base, index].iter().all(|&it| it == X86::None || it.is_gpr64()).then(|| Sum {
        index: general(index).map(|register| Term::scaled(register, scale.into())),
        ..Sum::offset(general(base), displacement as i64)
    })
}

fn stack_effects(step: &mut Step, instruction: &Instruction) {
    let register = general(instruction.op0_register());
    let (base, by, moved) = match instruction.mnemonic() {
        Mnemonic::Leave => (RBP, 8, Some(Effect::Load { to: RBP, offset: 0 })),
        Mnemonic::Push | Mnemonic::Pushfq => {
            (RSP, -8, register.map(|from| Effect::Store { from: Some(from), offset: 0 }))
        }
        Mnemonic::Pop | Mnemonic::Popfq => {
            (RSP, 8, register.map(|to| Effect::Load { to, offset: 0 }))
        }
        _ => return,
    };
    if instruction.stack_pointer_increment().abs() != 2 {
        step.add(Effect::Set { to: RSP, sum: Sum::offset(Some(base), by), narrow: false });
        moved.into_iter().for_each(|effect| step.add(effect));
    }
}

fn effect(instruction: &Instruction) -> Option<Effect> {
    use Mnemonic::{Add, And, Cdqe, Imul, Mov, Xchg};
    let (first, second) = (instruction.op0_register(), instruction.op1_register());
    let immediate = |operand| instruction.try_immediate(operand).ok();
    if instruction.mnemonic() == Cdqe {
        let term = Term { register: RAX, bits: 32, signed: true, scale: 1 };
        return Some(Effect::Set { to: RAX, sum: Sum::indexed(None, Some(term)), narrow: false });
    }
    if instruction.op0_kind() == OpKind::Memory && instruction.memory_size().size() == 8 {
        return match (instruction.mnemonic(), general(second)) {
            (Mov, from @ Some(_)) => Some(Effect::Store { from, offset: 0 }),
            (Mov, None) if immediate(1) == Some(0) => Some(Effect::Store { from: None, offset: 0 }),
            (Xchg, Some(to)) => Some(Effect::Load { to, offset: 0 }),
            _ => None,
        };
    }
    let to = general(first).filter(|_| first.size() >= 4)?;
    let narrow = first.size() == 4;
    let loads_whole = instruction.op1_kind() == OpKind::Memory && !narrow;
    match (instruction.mnemonic(), general(second)) {
        (Mov, _) if loads_whole => Some(Effect::Load { to, offset: 0 }),
        (Add, _) if loads_whole => Some(Effect::AddLoaded { to }),
        (And, None) => {
            let mask = immediate(1)? & if narrow { 0xffff_ffff } else { u64::MAX };
            Some(Effect::And { to, from: to, mask })
        }
        (Imul, Some(by)) if instruction.op_count() == 2 => {
            let factors = [to, by].map(|register| Term::scaled(register, 1));
            Some(Effect::MultiplyAdd { to, base: None, factors, narrow })
        }
        (_, from @ Some(_)) if instruction.condition_code() != ConditionCode::None && !narrow => {
            Some(Effect::Select { to, from: [Some(to), from] })
        }
        _ => Some(Effect::Set { to, sum: result(instruction, to)?, narrow }),
    }
}

/// The new value of `to`, if it is a sum.
fn result(instruction: &Instruction, to: Register) -> Option<Sum> {
    use Mnemonic::{Add, Dec, Imul, Inc, Lea, Mov, Movsx, Movsxd, Movzx, Neg, Shl, Sub, Xor};
    let source = instruction.op1_register();
    let immediate = |operand| instruction.try_immediate(operand).ok().map(|it| it as i64);
    let times = |base, register, scale| Sum::indexed(base, Some(Term::scaled(register, scale)));
    Some(match (instruction.mnemonic(), general(source)) {
        (Lea, _) => effective_address(instruction)?,
        (Mov, from @ Some(_)) => Sum::offset(from, 0),
        (Mov, None) => Sum::offset(None, immediate(1)?),
        (kind @ (Movsx | Movsxd | Movzx), Some(register)) if !is_high_byte(source) => {
            let bits = source.size() as u8 * 8;
            Sum::indexed(None, Some(Term { register, bits, signed: kind != Movzx, scale: 1 }))
        }
        (Xor | Sub, Some(from)) if from == to => Sum::default(),
        (Add, Some(from)) => times(Some(to), from, 1),
        (Sub, Some(from)) => times(Some(to), from, -1),
        (Add, None) => Sum::offset(Some(to), immediate(1)?),
        (Sub, None) => Sum::offset(Some(to), immediate(1)?.wrapping_neg()),
        (Inc, _) => Sum::offset(Some(to), 1),
        (Dec, _) => Sum::offset(Some(to), -1),
        (Neg, _) => times(None, to, -1),
        (Shl, None) => {
            let width = instruction.op0_register().size() as i64 * 8;
            times(None, to, 1 << (immediate(1)? & (width - 1)))
        }
        (Imul, Some(from)) => times(None, from, immediate(2)?),
        _ => return None,
    })
}

fn effective_address(instruction: &Instruction) -> Option<Sum> {
    let displacement = instruction.memory_displacement64();
    if instruction.is_ip_rel_memory_operand() {
        return Some(Sum::pc_relative(displacement));
    }
    let scale = instruction.memory_index_scale();
    sum(instruction.memory_base(), instruction.memory_index(), scale, displacement)
}
