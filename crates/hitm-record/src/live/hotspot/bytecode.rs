//! The instructions of a method's bytecode, as the interpreter leaves them.

use std::collections::HashMap;

/// What an instruction may do to memory. `entry` is a place in the cache of the constant pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Field {
        entry: u16,
        writes: bool,
    },
    Element {
        writes: bool,
    },
    Length,
    /// Taking or releasing the lock that was taken at this position.
    Monitor {
        taken: u32,
    },
    Call {
        entry: Option<u16>,
        dispatch: Dispatch,
    },
    /// A jump back to this position.
    Loop {
        head: u32,
    },
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dispatch {
    Fixed,
    Virtual,
    /// By an interface or a method handle.
    Other,
}

const ENTER: u8 = 194;
const EXIT: u8 = 195;
const WIDE: u8 = 196;
const IINC: u8 = 132;

/// The interpreter replaces some instructions by quicker ones, from 203 up, of the same length.
fn length(code: &[u8], position: usize) -> Option<usize> {
    let operands = (position + 1).next_multiple_of(4);
    let number = |n: usize| {
        Some(i64::from(i32::from_be_bytes(*code.get(operands + 4 * n..)?.first_chunk()?)))
    };
    let switch = |words: i64| Some(operands - position + 4 * usize::try_from(words).ok()?);
    match *code.get(position)? {
        16 | 18 | 21..=25 | 54..=58 | 169 | 188 | 224..=226 | 230 | 237 => Some(2),
        17 | 19 | 20 | IINC | 153..=168 | 178..=184 | 187 | 189 | 192 | 193 | 198 | 199 => Some(3),
        203..=219 | 227 | 231 | 233..=235 => Some(3),
        197 => Some(4),
        185 | 186 | 200 | 201 => Some(5),
        170 => switch(4 + number(2)? - number(1)?),
        171 | 228 | 229 => switch(2 + 2 * number(1)?),
        WIDE => Some(if *code.get(position + 1)? == IINC { 6 } else { 4 }),
        // A debugger's breakpoint hides the instruction.
        202 | 238.. => None,
        _ => Some(1),
    }
}

fn operation(instruction: &[u8], position: u32) -> Operation {
    let operand = instruction.get(1..).and_then(<[u8]>::first_chunk).copied().unwrap_or_default();
    let entry = u16::from_ne_bytes(operand);
    match instruction[0] {
        178 | 180 | 203..=210 | 234 => Operation::Field { entry, writes: false },
        179 | 181 | 211..=219 | 235 => Operation::Field { entry, writes: true },
        46..=53 => Operation::Element { writes: false },
        79..=86 => Operation::Element { writes: true },
        190 => Operation::Length,
        ENTER | EXIT => Operation::Monitor { taken: position },
        183 | 184 => Operation::Call { entry: Some(entry), dispatch: Dispatch::Fixed },
        182 | 227 => Operation::Call { entry: Some(entry), dispatch: Dispatch::Virtual },
        185 | 233 => Operation::Call { entry: Some(entry), dispatch: Dispatch::Other },
        186 => Operation::Call { entry: None, dispatch: Dispatch::Other },
        153..=167 | 198 | 199 => {
            match position.checked_add_signed(i16::from_be_bytes(operand).into()) {
                Some(head) if head <= position => Operation::Loop { head },
                _ => Operation::Other,
            }
        }
        _ => Operation::Other,
    }
}

/// The local variable that an instruction loads a reference from, or stores one in.
fn local(instruction: &[u8]) -> Option<u8> {
    match *instruction {
        [25 | 58, number] => Some(number),
        [opcode @ 42..=45] => Some(opcode - 42),
        [opcode @ 75..=78] => Some(opcode - 75),
        _ => None,
    }
}

/// Each instruction that matters, with its position. `None` if some are unknown.
pub fn operations(code: &[u8]) -> Option<Vec<(u32, Operation)>> {
    let (mut position, mut found) = (0, Vec::new());
    // A `synchronized` block keeps its object in a variable of its own.
    let (mut last_local, mut locks) = (None, HashMap::new());
    while position < code.len() {
        let length = length(code, position).filter(|&it| it > 0)?;
        let (instruction, at) = (code.get(position..position + length)?, position as u32);
        if instruction == [ENTER] {
            locks.insert(last_local, at);
        }
        match (operation(instruction, at), locks.get(&last_local)) {
            (Operation::Other, _) => {}
            (Operation::Monitor { .. }, Some(&taken)) => {
                found.push((at, Operation::Monitor { taken }))
            }
            (operation, _) => found.push((at, operation)),
        }
        (position, last_local) = (position + length, local(instruction));
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_are_never_taken_for_instructions() {
        // aload_0; a quickened getfield; a tableswitch of one case; wide iinc; lastore; goto 4
        let switch =
            [&[170, 0, 0, 0][..], &[194; 4], &[0, 0, 0, 7, 0, 0, 0, 7], &[194; 4]].concat();
        let code = [&[42, 209, 5, 5][..], &switch, &[WIDE, IINC, 0, 1, 0, 194, 80, 167, 255, 229]]
            .concat();
        let field = Operation::Field { entry: 0x505, writes: false };
        let expected = [
            (1, field),
            (30, Operation::Element { writes: true }),
            (31, Operation::Loop { head: 4 }),
        ];
        assert_eq!(operations(&code).unwrap(), expected);
        assert_eq!(operations(&code[..10]), None);
    }
}
