//! The disassembly around an instruction, and the text of source files.

use std::io::Read;
use std::path::Path;

use hitm_support::text::printable;

use crate::binary::Binary;
use crate::code::Frame;
use crate::files::{decoded, open_regular};
use crate::lookup::Symbols;
use crate::module::ModuleAddress;

/// How many bytes of a long function are listed on each side of the instruction.
const REACH: u64 = 2048;
/// A function that starts further back than this is not decoded from its start.
const LONGEST_RUN_UP: u64 = 1 << 20;
/// The rest of a larger source file is left unread.
const MOST_SOURCE_BYTES: u64 = 32 << 20;
const TAB_STOP: usize = 4;

/// One row of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// Where it is.
    pub place: ModuleAddress,
    /// Its address in the binary, as `objdump` gives it.
    pub address: u64,
    /// Its assembly language, safe to print.
    pub text: String,
    /// Its function and source line, then those that it was inlined into.
    pub frames: Vec<Frame>,
}

impl Symbols {
    /// The instruction at an address, among the nearby ones of its function.
    ///
    /// It is empty if the code is not at hand.
    pub fn disassemble(&self, at: ModuleAddress) -> Vec<Instruction> {
        let found = self.binary(at.module).and_then(|binary| around(binary, at));
        let mut listing = found.unwrap_or_default();
        let places = Vec::from_iter(listing.iter().map(|instruction| instruction.place));
        for (instruction, code) in listing.iter_mut().zip(self.code(&places)) {
            instruction.frames = code.frames;
        }
        listing
    }

    /// The lines of a [`Frame::file`], safe to print: from under `symfs`, or else this machine.
    pub fn source(&self, file: &str) -> Option<Vec<String>> {
        source_lines(&self.search.recorded(file)).or_else(|| source_lines(Path::new(file)))
    }
}

/// The lines of a source file, safe to print.
pub fn source_lines(path: &Path) -> Option<Vec<String>> {
    let mut bytes = Vec::new();
    open_regular(path)?.ok()?.take(MOST_SOURCE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(decoded(&bytes).lines().map(without_tabs).collect())
}

fn around(binary: &Binary, at: ModuleAddress) -> Option<Vec<Instruction>> {
    let target = binary.address(at.offset)?;
    let (before, after) = match binary.table().find(target) {
        Some(function) => (function.offset, function.size.saturating_sub(function.offset)),
        None => (0, REACH),
    };
    let end = target.saturating_add(after.clamp(1, REACH));
    let decode_from = |start: u64| {
        let (architecture, code) = binary.machine_code(start)?;
        let (mut listing, mut address) = (Vec::new(), start);
        while address < end {
            let rest = &code[(address - start) as usize..];
            let Some((text, length)) = architecture.text(rest, address) else { break };
            if address >= target.saturating_sub(REACH) {
                let offset = at.offset.wrapping_add(address.wrapping_sub(target));
                let (place, text) = (ModuleAddress { offset, ..at }, printable(text));
                listing.push(Instruction { place, address, text, frames: Vec::new() });
            }
            address = address.saturating_add(length as u64);
        }
        // Data among x86 code can put the decoder out of step.
        listing.iter().any(|instruction| instruction.place == at).then_some(listing)
    };
    let start = Some(before).filter(|&it| it <= LONGEST_RUN_UP).map(|before| target - before);
    start.and_then(decode_from).or_else(|| decode_from(target))
}

fn without_tabs(line: &str) -> String {
    let (mut text, mut column) = (String::new(), 0);
    for (number, part) in line.split('\t').map(printable).enumerate() {
        let padding = if number == 0 { 0 } else { TAB_STOP - column % TAB_STOP };
        column += padding + part.chars().count();
        text.extend([" ".repeat(padding), part]);
    }
    text
}
