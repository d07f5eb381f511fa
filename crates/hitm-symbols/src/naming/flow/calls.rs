//! What a call does to the registers.

use super::graph::Decoded;
use super::machine::{Machine, value_of};
use super::state::{RESULTS, State};
use super::value::{Base, Value};
use crate::elf::GotSlot;
use crate::instruction::{Architecture, Register, Registers};
use crate::naming::sources::{Callee, Pointee};
use crate::naming::types::{Language, Shape, Target, Type, TypeKey};

/// The registers in which Go passes integers and pointers, and returns them.
fn go_registers(architecture: Architecture) -> Vec<Register> {
    match architecture {
        Architecture::Aarch64 => (0..16).map(Register).collect(),
        Architecture::X86_64 => [0, 3, 2, 5, 4, 8, 9, 10, 11].map(Register).into(),
    }
}

/// The registers that [`Callee::GoRoutine`] may change.
fn go_scratch(architecture: Architecture) -> &'static [u8] {
    match architecture {
        Architecture::Aarch64 => &[20, 21, 25, 26, 27],
        Architecture::X86_64 => &[4, 5, 11],
    }
}

impl Machine<'_, '_> {
    /// Runs the call at an index, whose callee may be known.
    pub(super) fn call(&mut self, index: usize, address: Option<u64>, state: &mut State) {
        let Decoded { address: code, step, callee } = &self.graph.instructions[index];
        let first = state[self.architecture.arguments()[0]];
        let special = match callee {
            Callee::WriteBarrier => return,
            Callee::GoRoutine => {
                let scratch = go_scratch(self.architecture).iter();
                return scratch.for_each(|&number| state[Register(number)] = Value::UNKNOWN);
            }
            Callee::GoObject | Callee::GoArray | Callee::GoMapValue => self.made(*callee, state),
            Callee::ThreadLocalAddress => match self.slot_at(first) {
                Some(GotSlot::ThreadLocal(offset)) => Some(self.catalog.thread_local(offset)),
                _ => None,
            },
            Callee::Allocator => Some(self.allocation(index)),
            Callee::Ordinary | Callee::NeverReturns => None,
        };
        // A descriptor's function gives a variable's distance from the thread pointer, and no more.
        if let (None, Some(GotSlot::Descriptor(offset))) =
            (address, self.slot_at(state[RESULTS[0]]))
        {
            state[RESULTS[0]] = self.catalog.thread_distance(offset);
            return;
        }
        let stated = self.function.results.get(&code.wrapping_add(step.length.into()));
        let results = stated.map(|&result| vec![result]);
        let results = results.or_else(|| self.catalog.source.results_of(address?, *code));
        // An unknown call that comes first is a tracing hook, which keeps every register.
        let is_first = index == self.graph.blocks[self.graph.entry].instructions.start;
        if is_first && results.is_none() && special.is_none() {
            return;
        }
        let is_go = self.function.language == Some(Language::Go);
        let all = Registers(u32::MAX).iter().filter(|&it| !self.is_frame_register(it));
        for register in all.filter(|it| is_go || RESULTS.contains(it)) {
            state[register] = Value::UNKNOWN;
        }
        state.forget_constants();
        match special {
            Some(value) => state[RESULTS[0]] = value,
            None => _ = self.receive(&results.unwrap_or_default(), state),
        }
    }

    /// Types the registers that hold a call's results, as far as their order is sure.
    fn receive(&mut self, results: &[TypeKey], state: &mut State) -> Option<()> {
        let language = self.function.language;
        let registers = match language {
            Some(Language::Go) => go_registers(self.architecture),
            _ => RESULTS.into(),
        };
        let mut free = &registers[..];
        for &result in results {
            let ty = self.catalog.source.load(result, 0)?;
            let (shape, mut offsets) = (&self.catalog.source.types()[ty], Vec::new());
            match language {
                Some(Language::Go) => add_go_words(shape, 0, &mut offsets)?,
                Some(Language::Rust) if shape.size <= 16 => offsets.extend([0, 8]),
                // A C++ class is returned through memory if it has a destructor, which is not told.
                _ => offsets.extend(matches!(shape.shape, Shape::Pointer(_)).then_some(0)),
            }
            for (&register, offset) in free.split_off(..offsets.len())?.iter().zip(offsets) {
                let target = Target { offset, stride: 0, size: 8, may_repeat: false };
                if let Some(pointee) = self.catalog.source.pointee_at(ty, target, None, self.fuel) {
                    state[register] = value_of(pointee, self.catalog);
                }
            }
        }
        Some(())
    }

    /// What Go's runtime makes of the type that it is passed: first, or fifth to later `growslice`s.
    fn made(&mut self, callee: Callee, state: &State) -> Option<Value> {
        let registers = go_registers(self.architecture);
        let places = if callee == Callee::GoArray { &[0, 4][..] } else { &[0] };
        let descriptor = places.iter().find_map(|&it| state[registers[it]].exactly(Base::Image))?;
        let source = &mut self.catalog.source;
        let key = source.described_by(descriptor as u64, callee == Callee::GoMapValue)?;
        let ty = source.load(key, 0)?;
        let stride = if callee == Callee::GoArray { source.types()[ty].size } else { 0 };
        Some(value_of(Pointee { ty, stride, holder: None }, self.catalog))
    }

    fn slot_at(&mut self, address: Value) -> Option<GotSlot> {
        self.catalog.got_slot(address.exactly(Base::Image)? as u64)
    }
}

/// Lists the offsets of the parts of a value that each take a register. It fails where a part may
/// be a floating-point number, or the whole goes through memory.
fn add_go_words(ty: &Type, start: i64, offsets: &mut Vec<i64>) -> Option<()> {
    (offsets.len() <= Register::COUNT).then_some(())?;
    match &ty.shape {
        Shape::Pointer(_) => offsets.push(start),
        Shape::Scalar => {
            let name = ty.name.as_deref()?;
            let is_integer = ty.size < 4 || name.starts_with("int") || name.starts_with("uint");
            offsets.push(is_integer.then_some(start)?);
        }
        Shape::Record(members) if !members.is_empty() => members.iter().try_for_each(|member| {
            add_go_words(&member.ty, start.checked_add_unsigned(member.offset)?, offsets)
        })?,
        _ => return None,
    }
    Some(())
}
