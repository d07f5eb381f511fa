//! Generated code that was copied out of its process while it ran.

use std::ops::Range;

use hitm_support::text::printable;
use serde::{Deserialize, Serialize};

use crate::FrameRule;
use crate::code::{Frame, SymbolKind, TableBuilder};
use crate::instruction::{Architecture, Effect, Flow};
use crate::module::ModuleId;

/// A stretch of generated code, with whatever its runtime knew of it. Recordings hold this form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeCopy {
    /// The address of its first byte.
    pub start: u64,
    /// The instructions, or none for an interpreter.
    pub bytes: Vec<u8>,
    /// The function that they are all or part of.
    pub function: Option<CompiledFunction>,
    /// What [`InlinedPlace::function`] counts in.
    pub functions: Vec<SourceFunction>,
    /// What [`PlacedInstruction::place`] and [`InlinedPlace::caller`] count in.
    pub places: Vec<InlinedPlace>,
    /// The instructions whose source is known, in order.
    pub instructions: Vec<PlacedInstruction>,
}

/// One compilation of a function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompiledFunction {
    /// Its source.
    pub source: SourceFunction,
    /// All its code.
    pub addresses: Range<u64>,
    /// Its stack frame, if that has one size throughout.
    pub frame: Option<FixedFrame>,
}

/// A stack frame that ends with the caller's frame pointer and the return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixedFrame {
    /// The address from which the frame is built.
    pub from: u64,
    /// Its size in bytes.
    pub size: u32,
}

/// A function as it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceFunction {
    /// Its name.
    pub name: String,
    /// Its file.
    pub file: Option<String>,
}

/// A line of a function, as it was inlined at one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InlinedPlace {
    /// The function.
    pub function: u32,
    /// The line, if it is certain.
    pub line: Option<u32>,
    /// The place of the call, which is listed earlier.
    pub caller: Option<u32>,
}

/// An instruction whose source is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedInstruction {
    /// Where it starts in [`CodeCopy::bytes`].
    pub offset: u32,
    /// Its size.
    pub length: u8,
    /// Its innermost place.
    pub place: u32,
}

/// A [`CodeCopy`] as a module of its own. Copies that took turns at an address are so kept apart.
#[derive(Clone, Debug)]
pub struct CopiedModule {
    /// The copy.
    pub copy: CodeCopy,
    /// The module of the memory that it was in, whose JIT map may name it.
    pub origin: ModuleId,
}

impl SourceFunction {
    fn frame(&self, line: Option<u32>) -> Frame {
        Frame {
            function: Some(printable(&self.name)),
            file: self.file.as_ref().map(printable),
            line,
        }
    }
}

impl CodeCopy {
    /// The code from an address on.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let offset = usize::try_from(address.checked_sub(self.start)?).ok()?;
        self.bytes.get(offset..).filter(|rest| !rest.is_empty())
    }

    pub(crate) fn add_symbols(&self, builder: &mut TableBuilder) {
        if let Some(CompiledFunction { source, addresses, .. }) = &self.function {
            let name = builder.add_name(source.name.as_bytes());
            let size = addresses.end.saturating_sub(addresses.start);
            builder.add_function(addresses.start, size, name, SymbolKind::Function);
        }
    }

    /// The source of the instruction that has a byte at an address, innermost first.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let offset = address.wrapping_sub(self.start);
        let after = self.instructions.partition_point(|it| u64::from(it.offset) <= offset);
        let placed = self.instructions[..after].last();
        let placed = placed.filter(|it| offset.wrapping_sub(it.offset.into()) < it.length.into());
        let (mut next, mut frames) = (placed.map(|it| it.place), Vec::new());
        while let Some(number) = next
            && let Some(place) = self.places.get(number as usize)
            && let Some(function) = self.functions.get(place.function as usize)
        {
            frames.push(function.frame(place.line));
            next = place.caller.filter(|&caller| caller < number);
        }
        if frames.is_empty() {
            frames.extend(self.function.iter().map(|function| function.source.frame(None)));
        }
        frames
    }

    pub(crate) fn frame_rule(&self, architecture: Architecture, address: u64) -> Option<FrameRule> {
        let frame = self.function.as_ref()?.frame.filter(|frame| frame.from <= address)?;
        self.has_frame(architecture, frame, address).then(|| FrameRule {
            base: architecture.stack_pointer(),
            offset: frame.size.into(),
            return_address: Some(-8),
            frame_pointer: Some(-16),
        })
    }

    /// A function gives up its frame a few instructions before each of its returns.
    fn has_frame(&self, architecture: Architecture, frame: FixedFrame, address: u64) -> bool {
        const RUN_UP: u64 = 96;
        let start = frame.from.max(self.start).max(address.saturating_sub(RUN_UP) & !3);
        let (mut at, mut is_built) = (start, true);
        while let Some(code) = self.bytes_at(at) {
            let step = architecture.step(code, at);
            at = at.saturating_add(step.map_or(1, |step| step.length.into()));
            if at > address || at == u64::MAX {
                return is_built;
            }
            let Some(step) = step else { continue };
            let moves_stack = step.effects().any(
                |effect| matches!(effect, Effect::Set { to, .. } if to == architecture.stack_pointer()),
            );
            let ends_block = matches!(step.flow, Flow::Stop | Flow::Jump(_) | Flow::IndirectJump);
            is_built = ends_block || is_built && !moves_stack;
        }
        false
    }
}
