//! A function's instructions and the branches between them.

use std::ops::Range;

use crate::elf::Elf;
use crate::instruction::{Effect, Flow, Register, Step};
use crate::naming::sources::Callee;

/// The largest real functions, which are interpreters, have under half as many.
const MOST_INSTRUCTIONS: usize = 1 << 17;

/// In instructions from a load.
const FARTHEST_USE: usize = 16;

pub(super) struct Decoded {
    pub address: u64,
    pub step: Step,
    pub callee: Callee,
}

/// Instructions that always run together.
#[derive(Default)]
pub(super) struct Block {
    pub instructions: Range<usize>,
    pub predecessors: Vec<usize>,
    successors: Vec<usize>,
}

pub(super) struct Graph {
    /// In order of address.
    pub instructions: Vec<Decoded>,
    /// The last is empty, and stands for wherever indirect jumps lead.
    pub blocks: Vec<Block>,
    pub entry: usize,
}

impl Graph {
    /// Decodes some code, whose first part starts at its entry point. `identify` sees each call.
    pub fn new(
        image: &Elf,
        code: &[Range<u64>],
        identify: impl FnMut(&mut Decoded),
    ) -> Option<Self> {
        let mut instructions = Vec::new();
        for part in code {
            decode(image, part, &mut instructions)?;
        }
        instructions.sort_by_key(|instruction| instruction.address);
        instructions.dedup_by_key(|instruction| instruction.address);
        instructions
            .iter_mut()
            .filter(|it| matches!(it.step.flow, Flow::Call(_)))
            .for_each(identify);
        let mut graph = Self { instructions, blocks: Vec::new(), entry: 0 };
        let entry = graph.index_of(code.first()?.start)?;
        graph.split(entry);
        graph.entry = graph.block_starting_at(entry)?;
        graph.connect();
        Some(graph)
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |it| it.address).ok()
    }

    /// The instructions that start in some code.
    pub fn indices_in(&self, code: &Range<u64>) -> Range<usize> {
        let before = |address| self.instructions.partition_point(|it| it.address < address);
        before(code.start)..before(code.end)
    }

    /// Whether a register's value at the entry may be used as a pointer.
    pub fn may_use(&self, register: Register) -> bool {
        let mut is_seen = vec![false; self.blocks.len()];
        let mut open = vec![self.entry];
        while let Some(block) = open.pop() {
            let Block { instructions, successors, .. } = &self.blocks[block];
            let steps = self.instructions[instructions.clone()].iter().map(|it| &it.step);
            match { steps }.find(|step| {
                reads(step, register)
                    || step.written.contains(register)
                    || matches!(step.flow, Flow::Call(_))
            }) {
                Some(step) if reads(step, register) => return true,
                Some(_) => {}
                None => open.extend(
                    successors.iter().filter(|&&it| !std::mem::replace(&mut is_seen[it], true)),
                ),
            }
        }
        false
    }

    /// Whether an access through a register follows the instruction at an address, before any branch.
    pub fn goes_through(&self, address: u64, register: Register) -> bool {
        let after = self.index_of(address).map_or(&[][..], |it| &self.instructions[it + 1..]);
        let is_base = |step: &Step| step.access.and_then(|it| it.address?.base) == Some(register);
        let is_last = |step: &Step| {
            step.written.contains(register) || !matches!(step.flow, Flow::Next | Flow::Padding)
        };
        let mut steps = after.iter().take(FARTHEST_USE).map(|it| &it.step);
        steps.find(|step| is_base(step) || is_last(step)).is_some_and(is_base)
    }

    /// Every block, each after its predecessors but for those that loop back to it.
    pub fn order(&self) -> Vec<usize> {
        let mut is_seen = vec![false; self.blocks.len()];
        let mut order = Vec::new();
        for root in std::iter::once(self.entry).chain(0..self.blocks.len()) {
            let first = order.len();
            let is_new = !std::mem::replace(&mut is_seen[root], true);
            let mut open =
                Vec::from_iter(is_new.then(|| (root, self.blocks[root].successors.iter())));
            while let Some((block, successors)) = open.last_mut() {
                match successors.find(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
                    Some(&next) => open.push((next, self.blocks[next].successors.iter())),
                    None => {
                        order.push(*block);
                        open.pop();
                    }
                }
            }
            order[first..].reverse();
        }
        order
    }

    fn target_of(&self, index: usize) -> Option<usize> {
        match self.instructions[index].step.flow {
            Flow::Jump(target) | Flow::Branch(target) => self.index_of(target),
            _ => None,
        }
    }

    fn falls_through(&self, index: usize) -> bool {
        let Decoded { address, step, callee } = &self.instructions[index];
        let is_next = |next: &Decoded| next.address == address + u64::from(step.length);
        step.flow.continues()
            && *callee != Callee::NeverReturns
            && self.instructions.get(index + 1).is_some_and(is_next)
    }

    fn block_starting_at(&self, index: usize) -> Option<usize> {
        self.blocks.binary_search_by_key(&index, |block| block.instructions.start).ok()
    }

    /// Makes the blocks. Padding that nothing leads to is in none.
    fn split(&mut self, entry: usize) {
        let count = self.instructions.len();
        let mut is_target = vec![false; count];
        let targets = (0..count).filter_map(|index| self.target_of(index));
        targets.chain([entry]).for_each(|target| is_target[target] = true);
        let (mut is_reached, mut is_open) = (false, false);
        for (index, is_target) in is_target.into_iter().enumerate() {
            let flow = self.instructions[index].step.flow;
            if !is_reached && !is_target && flow == Flow::Padding {
                continue;
            }
            match self.blocks.last_mut().filter(|_| is_open && !is_target) {
                Some(block) => block.instructions.end += 1,
                None => {
                    self.blocks.push(Block { instructions: index..index + 1, ..Block::default() })
                }
            }
            is_reached = self.falls_through(index);
            is_open = is_reached && !matches!(flow, Flow::Branch(_));
        }
        self.blocks.push(Block { instructions: count..count, ..Block::default() });
    }

    /// Jump tables are not read: an indirect jump may lead to any block that nothing else leads to.
    fn connect(&mut self) {
        let hub = self.blocks.len() - 1;
        for block in 0..hub {
            let last = self.blocks[block].instructions.end - 1;
            let next = self.falls_through(last).then_some(last + 1);
            for index in next.into_iter().chain(self.target_of(last)) {
                self.block_starting_at(index).into_iter().for_each(|to| self.add_edge(block, to));
            }
            if self.instructions[last].step.flow == Flow::IndirectJump {
                self.add_edge(block, hub);
            }
        }
        for block in 0..hub {
            // Go comes back from growing its stack to code that only starts the function anew.
            let is_restart = self.blocks[block].successors == [self.entry];
            if block != self.entry && self.blocks[block].predecessors.is_empty() && !is_restart {
                self.add_edge(hub, block);
            }
        }
    }

    fn add_edge(&mut self, from: usize, to: usize) {
        self.blocks[from].successors.push(to);
        self.blocks[to].predecessors.push(from);
    }
}

/// Whether an instruction may take a register as a pointer.
fn reads(step: &Step, register: Register) -> bool {
    let is_source = |effect| match effect {
        Effect::Set { sum, .. } => sum.base == Some(register),
        Effect::Store { from, .. } => from == Some(register),
        _ => false,
    };
    step.access.and_then(|access| access.address?.base) == Some(register)
        || step.effects().any(is_source)
}

fn decode(image: &Elf, code: &Range<u64>, instructions: &mut Vec<Decoded>) -> Option<()> {
    let (architecture, bytes) = (image.architecture()?, image.bytes_at(code.start)?);
    let mut address = code.start;
    while address < code.end
        && let Some(step) =
            architecture.step(bytes.get((address - code.start) as usize..)?, address)
    {
        (instructions.len() < MOST_INSTRUCTIONS).then_some(())?;
        instructions.push(Decoded { address, step, callee: Callee::Ordinary });
        address = address.checked_add(step.length.into())?;
    }
    Some(())
}
