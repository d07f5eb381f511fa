//! Decoded instructions, linked to those that can run before and after them.

use std::ops::Range;

use hashbrown::HashMap;
use hitm_symbols::Binary;
use hitm_symbols::instruction::{Architecture, Decision, Effect, Flow, Registers, Step};
use hitm_symbols::module::ModuleId;

/// Code is searched for jumps in aligned blocks of this size.
const BLOCK: u64 = 1024;
/// How many blocks on either side of an instruction are searched for jumps to it.
const NEAR_BLOCKS: u64 = 2;
/// x86 decoding that starts inside an instruction falls into step within a few of them.
const RUN_UP: u64 = 64;
/// The most instructions of padding that can lie unused between two of code.
const MOST_PADDING: usize = 16;
/// The workers forget what they have decoded once they hold this many instructions together, or
/// each the fewest. They hold as many blocks as that over this.
const MOST_INSNS: usize = 160_000;
const FEWEST_INSNS: usize = 8_000;
const INSNS_PER_BLOCK: usize = 4;

/// Where instructions are read from.
pub trait CodeBytes {
    /// The bytes from an address on, as far as they are at hand.
    fn bytes_at(&self, address: u64) -> Option<&[u8]>;
}

impl CodeBytes for Binary {
    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        Some(self.machine_code(address)?.1)
    }
}

/// A binary's code. Addresses are those that it was linked for.
#[derive(Clone, Copy)]
pub(super) struct Image<'a> {
    pub module: ModuleId,
    pub architecture: Architecture,
    pub code: &'a dyn CodeBytes,
}

/// An instruction's position in [`CodeGraph`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct InsnId(u32);

/// One instruction. Its links are made when they are first followed.
pub(super) struct Insn {
    pub address: u64,
    pub step: Step,
    pub decision: Decision,
    /// Its first effect, and whether it has more. Few have, and the rest run faster for it.
    pub effect: Option<Effect>,
    pub has_more_effects: bool,
    /// The next instruction, and the one that it jumps to.
    after: [Option<InsnId>; 2],
    /// Its part of [`CodeGraph::entries`].
    entries: Option<Range<u32>>,
    written_in_loop: Option<Registers>,
}

/// One way to reach an instruction.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub from: InsnId,
    pub by_jump: bool,
}

#[derive(Default)]
struct Block {
    /// Where its instructions start, from the start of the block.
    starts: Vec<u16>,
    /// Its direct jumps, as target and source.
    jumps: Vec<(u64, u64)>,
}

/// One worker's instructions. No answer depends on what was asked before.
#[derive(Default)]
pub(super) struct CodeGraph {
    insns: Vec<Insn>,
    entries: Vec<Entry>,
    by_address: HashMap<(ModuleId, u64), InsnId>,
    blocks: HashMap<(ModuleId, u64), Block>,
    /// How many other workers there are.
    pub others: usize,
    /// Whether it has ever run out of room.
    pub has_forgotten: bool,
}

impl std::ops::Index<InsnId> for CodeGraph {
    type Output = Insn;

    #[inline]
    fn index(&self, id: InsnId) -> &Insn {
        &self.insns[id.0 as usize]
    }
}

impl CodeGraph {
    /// Bounds the memory in use. Every [`InsnId`] is void afterwards.
    #[inline]
    pub fn trim(&mut self) {
        let is_over = |insns: usize| insns > FEWEST_INSNS && insns * (self.others + 1) > MOST_INSNS;
        if is_over(self.insns.len()) {
            self.has_forgotten = true;
            self.insns.clear();
            self.entries.clear();
            self.by_address.clear();
        }
        if is_over(self.blocks.len() * INSNS_PER_BLOCK) {
            self.has_forgotten = true;
            self.blocks.clear();
        }
    }

    pub fn at(&mut self, image: Image, address: u64) -> Option<InsnId> {
        if let Some(&id) = self.by_address.get(&(image.module, address)) {
            return Some(id);
        }
        let (bytes, id) = (image.code.bytes_at(address)?, InsnId(self.insns.len() as u32));
        let step = image.architecture.step(bytes, address)?;
        self.insns.push(Insn {
            address,
            step,
            effect: step.effects().next(),
            has_more_effects: step.effects().count() > 1,
            decision: image.architecture.decision(bytes)?,
            after: [None; 2],
            entries: None,
            written_in_loop: None,
        });
        self.by_address.insert((image.module, address), id);
        Some(id)
    }

    /// The next instruction or, given its `target`, the one that this one jumps to.
    #[inline]
    pub fn after(&mut self, image: Image, id: InsnId, target: Option<u64>) -> Option<InsnId> {
        self[id].after[usize::from(target.is_some())].or_else(|| self.link(image, id, target))
    }

    #[cold]
    fn link(&mut self, image: Image, id: InsnId, target: Option<u64>) -> Option<InsnId> {
        let next = self[id].address.wrapping_add(self[id].step.length.into());
        let found = self.at(image, target.unwrap_or(next));
        self.insns[id.0 as usize].after[usize::from(target.is_some())] = found;
        found
    }

    /// Finds the ways to reach an instruction, for [`Self::entries`].
    #[inline]
    pub fn link_entries(&mut self, image: Image, id: InsnId) {
        if self[id].entries.is_none() {
            let (first, found) = (self.entries.len() as u32, self.find_entries(image, id, 0));
            self.entries.extend(found);
            self.insns[id.0 as usize].entries = Some(first..self.entries.len() as u32);
        }
    }

    /// The instruction before, if it can continue here, and the direct jumps from nearby.
    #[inline]
    pub fn entries(&self, id: InsnId) -> &[Entry] {
        let range = self[id].entries.clone().unwrap_or_default();
        &self.entries[range.start as usize..range.end as usize]
    }

    #[cold]
    fn find_entries(&mut self, image: Image, id: InsnId, padding: usize) -> Vec<Entry> {
        let address = self[id].address;
        let home = address / BLOCK;
        let mut sources = Vec::from_iter(self.start_before(image, address).map(|at| (at, false)));
        for number in home.saturating_sub(NEAR_BLOCKS)..=home + NEAR_BLOCKS {
            let jumps = &self.block(image, number).jumps;
            let here = jumps[jumps.partition_point(|jump| jump.0 < address)..].iter();
            sources.extend(here.take_while(|jump| jump.0 == address).map(|jump| (jump.1, true)));
        }
        let entry = |(source, by_jump): (u64, bool)| {
            let from = self.at(image, source)?;
            let Step { flow, length, .. } = self[from].step;
            let falls_here = flow.continues() && source + u64::from(length) == address;
            let is_gap = flow == Flow::Padding
                && padding < MOST_PADDING
                && self.find_entries(image, from, padding + 1).is_empty();
            (by_jump || falls_here && !is_gap).then_some(Entry { from, by_jump })
        };
        sources.into_iter().filter_map(entry).collect()
    }

    /// The call that returns to an address.
    pub fn call_before(&mut self, image: Image, address: u64) -> Option<InsnId> {
        let start = self.start_before(image, address)?;
        self.at(image, start).filter(|&id| {
            let Step { flow, length, .. } = self[id].step;
            matches!(flow, Flow::Call(_)) && start + u64::from(length) == address
        })
    }

    fn start_before(&mut self, image: Image, address: u64) -> Option<u64> {
        let home = address / BLOCK;
        [home, home.checked_sub(1)?].into_iter().find_map(|number| {
            let starts = &self.block(image, number).starts;
            let address_of = |start: &u16| number * BLOCK + u64::from(*start);
            let before = starts.partition_point(|start| address_of(start) < address);
            starts[..before].last().map(address_of)
        })
    }

    fn block(&mut self, image: Image, number: u64) -> &Block {
        let read = || Block::read(image, number).unwrap_or_default();
        self.blocks.entry((image.module, number)).or_insert_with(read)
    }

    /// The registers that may change in the loop which a branch closes by going back to `head`.
    #[inline]
    pub fn written_in_loop(&mut self, image: Image, branch: InsnId, head: u64) -> Registers {
        self[branch].written_in_loop.unwrap_or_else(|| {
            let written = self.written_between(image, head, branch).unwrap_or(Registers(!0));
            *self.insns[branch.0 as usize].written_in_loop.insert(written)
        })
    }

    #[cold]
    fn written_between(&mut self, image: Image, start: u64, last: InsnId) -> Option<Registers> {
        let end = Some(self[last].address).filter(|end| end - start <= BLOCK)?;
        let (mut id, mut written) = (self.at(image, start)?, self[last].step.written);
        while self[id].address < end {
            written.0 |= self[id].step.written.0;
            id = self.after(image, id, None)?;
        }
        Some(written)
    }
}

impl Block {
    fn read(image: Image, number: u64) -> Option<Self> {
        let (start, end) = (number.checked_mul(BLOCK)?, (number + 1).checked_mul(BLOCK)?);
        let (first, bytes) =
            (start.saturating_sub(RUN_UP)..end).step_by(4).find_map(|address| {
                // Bytes that end before the block are those of another segment.
                let bytes = image.code.bytes_at(address)?;
                (bytes.len() as u64 > start.saturating_sub(address)).then_some((address, bytes))
            })?;
        let length = bytes.len().min((end - first) as usize + Architecture::LONGEST_INSTRUCTION);
        let mut block = Self::default();
        image.architecture.sweep(&bytes[..length], first, |address, flow| {
            if (start..end).contains(&address) {
                block.starts.push((address - start) as u16);
                if let Flow::Jump(target) | Flow::Branch(target) = flow {
                    block.jumps.push((target, address));
                }
            }
        });
        block.jumps.sort_unstable();
        Some(block)
    }
}
