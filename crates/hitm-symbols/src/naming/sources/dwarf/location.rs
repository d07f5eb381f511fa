//! The simple forms of location expressions.

use std::ops::Range;

use gimli::{Expression, Operation, UnitRef};

use crate::dwarf::Reader;
use crate::instruction::Register;
use crate::naming::sources::thread_locals::THREAD_LOCALS;

const LONGEST_EXPRESSION: usize = 128;

/// Where some bytes of a variable are.
#[derive(Clone, Copy)]
pub(super) enum Location {
    /// Their value is a register's plus a constant.
    Value(Register, i64),
    /// Their value is the one that a register had when the function was entered.
    EntryValue(Register),
    /// In memory, at an offset from a register.
    Memory(Register, i64),
    /// In memory, at an offset from the function's frame base.
    Frame(i64),
    /// In memory, at the canonical frame address.
    CallFrame,
    /// In memory, at a fixed address.
    Fixed(u64),
}

/// The parts of a variable whose locations are simple. An undivided variable has every byte.
pub(super) fn pieces<'a>(
    unit: UnitRef<'_, Reader<'a>>,
    expression: Expression<Reader<'a>>,
) -> Vec<(Range<u64>, Location)> {
    let operations = expression.operations(unit.encoding()).take(LONGEST_EXPRESSION);
    let Ok(operations) = operations.collect::<Result<Vec<_>, _>>() else { return Vec::new() };
    let mut end = 0_u64;
    let pieces = operations.split_inclusive(|it| matches!(it, Operation::Piece { .. }));
    let pieces = pieces.filter_map(|piece| match piece {
        [rest @ .., Operation::Piece { size_in_bits, bit_offset }] => {
            let start = end;
            end = end.saturating_add(*size_in_bits);
            let is_whole_bytes = bit_offset.is_none() && start.is_multiple_of(8);
            Some((start / 8..end / 8, location(unit, rest).filter(|_| is_whole_bytes)?))
        }
        _ => Some((0..u64::MAX, location(unit, piece)?)),
    });
    pieces.collect()
}

fn location<'a>(
    unit: UnitRef<'_, Reader<'a>>,
    operations: &[Operation<Reader<'a>>],
) -> Option<Location> {
    use Operation::{Deref, PlusConstant, RegisterOffset, StackValue};
    Some(match *operations {
        [Operation::Register { register }] => Location::Value(general(register)?, 0),
        [RegisterOffset { register, offset, .. }, StackValue] => {
            Location::Value(general(register)?, offset)
        }
        [Operation::EntryValue { expression }, StackValue] => {
            match Expression(expression).operations(unit.encoding()).next() {
                Ok(Some(Operation::Register { register })) => {
                    Location::EntryValue(general(register)?)
                }
                _ => return None,
            }
        }
        [RegisterOffset { register, offset, .. }]
        | [RegisterOffset { register, offset, .. }, Deref { size: 8, .. }, StackValue] => {
            Location::Memory(general(register)?, offset)
        }
        [Operation::FrameOffset { offset }] => Location::Frame(offset),
        [Operation::CallFrameCFA] => Location::CallFrame,
        [Operation::Address { address }] => Location::Fixed(address),
        [Operation::AddressIndex { index }] => Location::Fixed(unit.address(index).ok()?),
        [Operation::UnsignedConstant { value }, Operation::TLS] => {
            Location::Fixed(THREAD_LOCALS.checked_add(value)?)
        }
        // LLVM merges small variables into one, and gives their offsets in it.
        [first, PlusConstant { value }] => match location(unit, &[first])? {
            Location::Fixed(address) => Location::Fixed(address.checked_add(value)?),
            Location::Frame(offset) => Location::Frame(offset.checked_add_unsigned(value)?),
            _ => return None,
        },
        _ => return None,
    })
}

fn general(register: gimli::Register) -> Option<Register> {
    (usize::from(register.0) < Register::COUNT).then_some(Register(register.0 as u8))
}
