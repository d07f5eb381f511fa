//! Finds the compiled method or the stub at an address.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use hitm_symbols::instruction::{Architecture, Flow};
use hitm_symbols::jit::{CodeCopy, CompiledFunction, FixedFrame, SourceFunction};

use super::placing::{Placer, decode};
use super::scopes::Scopes;
use super::vm::Vm;

/// Methods are kept apart from stubs, and those that are profiled from those that are not.
const MOST_HEAPS: u32 = 3;
/// A larger method gets a name, and no lines.
const LARGEST_PLACED: u64 = 128 << 10;
/// In the map of a heap's segments, one that is in no block.
const FREE: u8 = 0xff;

/// A `CodeBlob`. It is the same code for as long as it is equal.
#[derive(Clone, PartialEq)]
pub struct Blob {
    pub address: u64,
    pub name: String,
    pub code: Range<u64>,
    /// For a method: the number of its compilation.
    pub compilation: Option<u32>,
}

impl Blob {
    pub fn is_interpreter(&self) -> bool {
        self.name == "Interpreter"
    }
}

impl Vm<'_> {
    /// The addresses that all its generated code is in.
    pub fn code_cache(&self) -> Option<Range<u64>> {
        Some(self.global("CodeCache::_low_bound")?..self.global("CodeCache::_high_bound")?)
    }

    pub fn blob_at(&self, pc: u64) -> Option<Blob> {
        let list = self.pointer(0, "CodeCache::_heaps")?;
        let count: u32 = self.field(list, "GrowableArrayBase::_len")?;
        let heaps = self.pointer(list, "GrowableArray<int>::_data")?;
        let mut heaps =
            (0..count.min(MOST_HEAPS)).filter_map(|number| self.word(heaps, number.into()));
        let address = self.after(heaps.find_map(|heap| self.block_at(heap, pc))?, "HeapBlock")?;
        let code = self.pointer(address, "CodeBlob::_code_begin")?
            ..self.pointer(address, "CodeBlob::_code_end")?;
        let name = self.memory.c_string(self.pointer(address, "CodeBlob::_name")?)?;
        let compilation = match name.as_str() {
            "nmethod" | "native nmethod" => Some(self.field(address, "nmethod::_compile_id")?),
            _ => None,
        };
        code.contains(&pc).then_some(Blob { address, name, code, compilation })
    }

    /// A map has a byte for each segment of a heap, which says how many to go back to its block.
    fn block_at(&self, heap: u64, pc: u64) -> Option<u64> {
        let bound = |space, end| self.pointer(self.place(heap, space)?, end);
        let used = bound("CodeHeap::_memory", "VirtualSpace::_low")?
            ..bound("CodeHeap::_memory", "VirtualSpace::_high")?;
        let map =
            bound("CodeHeap::_segmap", "VirtualSpace::_low").filter(|_| used.contains(&pc))?;
        let size = 1_u64.checked_shl(self.field(heap, "CodeHeap::_log2_segment_size")?)?;
        let mut segment = (pc - used.start) / size;
        loop {
            match self.memory.at(map.checked_add(segment)?)? {
                0 => break,
                FREE => return None,
                back => segment = segment.checked_sub(back.into())?,
            }
        }
        let block = used.start + segment * size;
        (self.field::<u8>(block, "HeapBlock::Header::_used")? != 0).then_some(block)
    }

    /// Adds to a copy the name of its blob, and the source of the instructions at some addresses.
    pub fn name_code(
        &self,
        blob: &Blob,
        addresses: &Range<u64>,
        copy: &mut CodeCopy,
    ) -> Option<()> {
        let source = match blob.compilation {
            Some(_) => {
                let method = self.pointer(blob.address, "CompiledMethod::_method")?;
                self.place_code(blob, method, addresses, copy);
                self.method(method)?.source
            }
            None => {
                SourceFunction { name: format!("JVM {}", blob.name), file: Some("jrt:/".into()) }
            }
        };
        copy.function = Some(CompiledFunction {
            source,
            addresses: blob.code.clone(),
            frame: self.frame_of(blob),
        });
        // It may have been freed meanwhile.
        let is_there = |number| {
            self.memory
                .fresh(self.place(blob.address, "nmethod::_compile_id")?)
                .filter(|it: &u32| *it == number)
        };
        blob.compilation.map_or(Some(()), |number| is_there(number).map(drop))
    }

    fn place_code(
        &self,
        blob: &Blob,
        method: u64,
        addresses: &Range<u64>,
        copy: &mut CodeCopy,
    ) -> Option<()> {
        let size = Some(blob.code.end - blob.code.start).filter(|&size| size <= LARGEST_PLACED)?;
        let architecture = Architecture::of_uname(std::env::consts::ARCH)?;
        let steps =
            decode(architecture, blob.code.start, &self.memory.array(blob.code.start, size)?);
        let known = RefCell::new(HashMap::new());
        let is_trap = |callee| {
            let look_up = || self.blob_at(callee).is_some_and(|it| it.name == "UncommonTrapBlob");
            *known.borrow_mut().entry(callee).or_insert_with(look_up)
        };
        let calls = steps
            .iter()
            .filter(|(_, step)| matches!(step.flow, Flow::Call(to) if !to.is_some_and(is_trap)));
        let returns = Vec::from_iter(calls.map(|(at, step)| at + u64::from(step.length)));
        let scopes = Scopes::read(self, blob, method, &returns)?;
        Placer::new(architecture, &scopes, steps, is_trap).place(addresses, copy);
        Some(())
    }

    fn frame_of(&self, blob: &Blob) -> Option<FixedFrame> {
        let number = |field| u32::try_from(self.field::<i32>(blob.address, field)?).ok();
        let words = number("CodeBlob::_frame_size").filter(|&words| words >= 2)?;
        // A stub that never says when its frame is complete has it by its calls.
        let built = number("CodeBlob::_frame_complete_offset")
            .or(blob.compilation.map_or(Some(1), |_| None))?;
        Some(FixedFrame {
            from: blob.code.start.checked_add(built.into())?,
            size: words.checked_mul(8)?,
        })
    }
}
