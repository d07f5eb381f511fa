//! Works out the accesses around one sample, by running its instructions backwards and forwards.
//!
//! Only what the sampled registers decide is followed, so a store that seldom runs is seldom seen,
//! however near it lies.

use hitm_symbols::instruction::{
    Access, Decision, Effect, Flow, MemoryOperand, Register, SegmentBase, Step,
};

use super::code::{CodeGraph, Entry, Image, Insn, InsnId};
use super::invariants::OtherSamples;
use super::registers::{State, Value};
use super::stack::Stack;

/// The most instructions to follow back from a sample, and on from it.
pub(super) const BEHIND: usize = 8;
pub(super) const AHEAD: usize = 32;

/// Which of a sample's accesses to work out.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The one that it waited for, which takes a fraction of the time.
    Stall,
    /// Also those just before and after.
    All,
    /// Those, and the callers of each.
    Callers,
}

/// What is known of memory around one sample.
pub(super) struct Memory<'a> {
    pub others: OtherSamples<'a>,
    pub stack: Stack<'a>,
}

/// A call or a return after the sample.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// How many accesses were found before it.
    pub found: usize,
    /// A call's run-time return address.
    pub returns_to: Option<u64>,
}

/// An access that the thread had just made, or was about to.
#[derive(Clone, Copy)]
pub(super) struct FoundAccess {
    /// The instruction's run-time address.
    pub ip: u64,
    pub address: Option<u64>,
    pub operand: MemoryOperand,
    /// Whether it is the access that the sample waited for.
    pub is_stall: bool,
    /// The 8 bytes that it loaded, if a register still held them.
    pub loaded: Option<u64>,
}

impl FoundAccess {
    pub fn is_split_atomic(&self, line_size: u64) -> bool {
        let end = |address| address % line_size + u64::from(self.operand.size.unwrap_or(1));
        self.operand.atomic && self.address.is_some_and(|address| end(address) > line_size)
    }
}

/// One worker's decoded code, and its tables for one sample at a time.
#[derive(Default)]
pub(super) struct Walker {
    pub code: CodeGraph,
    /// The instructions that led to the sample, latest first, and the start of each in `results`.
    behind: Vec<(InsnId, usize)>,
    /// What they left in registers, where that is known.
    results: Vec<(Register, Value)>,
    /// The calls entered since the sample, with the stack pointer before each.
    calls: Vec<(InsnId, Option<Value>)>,
    pub found: Vec<FoundAccess>,
    pub turns: Vec<Turn>,
}

impl Walker {
    /// Fills [`Self::found`] for a sample at the linked address `pc`.
    /// Returns `None` if there is no instruction there.
    pub fn walk(
        &mut self,
        image: Image,
        pc: u64,
        state: &mut State,
        scope: Scope,
        memory: &mut Memory,
    ) -> Option<()> {
        self.found.clear();
        self.turns.clear();
        self.code.trim();
        let (sampled, flags) = (self.code.at(image, pc)?, state.flags);
        self.rewind(image, sampled, state, scope);
        self.replay(image, state, memory);
        if scope != Scope::Stall {
            state.flags = flags.or(state.flags);
            self.run_on(image, sampled, state, memory);
        }
        Some(())
    }

    fn rewind(&mut self, image: Image, mut id: InsnId, state: &mut State, scope: Scope) {
        self.behind.clear();
        self.results.clear();
        while self.behind.len() < BEHIND {
            let Some(previous) = self.came_from(image, id, state) else { break };
            let insn = &self.code[previous];
            self.behind.push((previous, self.results.len()));
            for register in insn.step.written.iter() {
                self.results.extend(state.get(register).map(|value| (register, value)));
            }
            state.undo(insn);
            if scope == Scope::Stall && self.behind.len() == 1 && is_settled(insn, state) {
                break;
            }
            id = previous;
        }
    }

    /// The instruction that ran before this one, if the registers leave only one that can have.
    #[inline]
    fn came_from(&mut self, image: Image, id: InsnId, state: &State) -> Option<InsnId> {
        self.code.link_entries(image, id);
        let mut only = None;
        for position in 0..self.code.entries(id).len() {
            let entries = self.code.entries(id);
            let entry = entries[position];
            // Looking further costs time, so it is done only where a stall is at stake.
            let is_at_stake = entries.len() > 1
                && self.behind.is_empty()
                && self.code[entries[0].from].step.access.is_some();
            let is_possible = match state.takes(&self.code[entry.from].decision) {
                Some(is_taken) => is_taken == entry.by_jump,
                None => !is_at_stake || self.last_branch_agrees(image, entry, state) != Some(false),
            };
            if is_possible && only.replace(entry.from).is_some() {
                return None;
            }
        }
        // What a called function did is unknown.
        only.filter(|&only| !matches!(self.code[only].step.flow, Flow::Call(_)))
    }

    /// Whether the last branch on the way in by `entry` would have gone that way.
    fn last_branch_agrees(
        &mut self,
        image: Image,
        mut entry: Entry,
        state: &State,
    ) -> Option<bool> {
        let mut state = state.clone();
        for _ in 0..BEHIND {
            self.code.link_entries(image, entry.from);
            let &[earlier] = self.code.entries(entry.from) else { return None };
            let (insn, before) = (&self.code[entry.from], &self.code[earlier.from]);
            match insn.step.flow {
                Flow::Call(_) => return None,
                Flow::Branch(_) => {
                    if let Decision::Compares(_) = before.decision {
                        state.undo(before);
                        state.apply(before, |_| None);
                    }
                    return Some(state.takes(&insn.decision)? == entry.by_jump);
                }
                _ => state.undo(insn),
            }
            entry = earlier;
        }
        None
    }

    /// An interrupt is taken once the instruction in progress is done, so that is the one before
    /// the sample. A comparison with memory and its branch finish as one, and a fence waits for
    /// the last store.
    fn stalled(&self, image: Image) -> usize {
        let insn = |position: usize| self.behind.get(position).map(|&(id, _)| &self.code[id]);
        if insn(0).is_some_and(|last| last.step.is_fence) {
            let stack = Some(image.architecture.stack_pointer());
            let is_shared_store = |access: Access| {
                access.operand.writes && access.address.is_none_or(|it| it.base != stack)
            };
            let mut accesses = self.behind.iter().map(|&(id, _)| self.code[id].step.access);
            return accesses.position(|it| it.is_some_and(is_shared_store)).unwrap_or(0);
        }
        let is_fused = insn(0).zip(insn(1)).is_some_and(|(last, before)| {
            matches!(last.decision, Decision::Branches(_))
                && before.decision == Decision::ChangesFlags
        });
        is_fused.into()
    }

    /// Runs up to the sample again. This finds the addresses that instructions overwrote.
    fn replay(&mut self, image: Image, state: &mut State, memory: &mut Memory) {
        let stalled = self.stalled(image);
        // Before the last store, the stack may have held something else.
        let reads = |&&(id, _): &&_| self.code[id].step.access.is_none_or(|it| !it.operand.writes);
        let since_store =
            if memory.stack.is_empty() { 0 } else { self.behind.iter().take_while(reads).count() };
        while let Some((id, first_result)) = self.behind.pop() {
            memory.stack.trust(self.behind.len() < since_store);
            let is_seen = self.execute(id, state, memory);
            let results = &self.results[first_result..];
            results.iter().for_each(|&(register, value)| state.set(register, value));
            if let Some(found) = self.found.last_mut().filter(|_| is_seen) {
                found.is_stall = self.behind.len() == stalled;
                found.loaded = loaded_register(&self.code[id].step)
                    .and_then(|to| results.iter().find(|result| result.0 == to))
                    .map(|result| result.1.bits);
            }
            self.results.truncate(first_result);
        }
    }

    fn run_on(&mut self, image: Image, sampled: InsnId, state: &mut State, memory: &mut Memory) {
        self.calls.clear();
        let (mut id, mut pc) = (sampled, self.code[sampled].address);
        // The stack is read, and the function left, only to reach a first access. Going on from
        // there shows many data in one sample, which the judge takes for true sharing.
        let mut shows_nothing = self.found.iter().all(|it| memory.stack.is_near(it.address));
        memory.stack.trust(shows_nothing);
        for _ in 0..AHEAD {
            let is_leaving =
                shows_nothing && self.code[id].step.flow == Flow::Stop && self.calls.is_empty();
            let way_out = is_leaving.then(|| self.way_out(image, state, &memory.stack)).flatten();
            if self.execute(id, state, memory) && shows_nothing {
                shows_nothing =
                    self.found.last().is_some_and(|it| memory.stack.is_near(it.address));
                if !shows_nothing {
                    memory.stack.trust(false);
                }
            }
            let insn = &self.code[id];
            let target = match insn.step.flow {
                Flow::Next | Flow::Padding => None,
                Flow::Jump(target) => Some(target),
                Flow::Branch(target) => match state.takes(&insn.decision) {
                    Some(is_taken) => is_taken.then_some(target),
                    // The loop that the sample is in goes round again, or has before. Either way
                    // it accesses the addresses that it does not change.
                    None if (target..=insn.address).contains(&pc) => {
                        state.forget(self.code.written_in_loop(image, id, target));
                        memory.stack.trust(false);
                        Some(target)
                    }
                    None => return,
                },
                Flow::Call(Some(target)) => {
                    let stack = state.get(image.architecture.stack_pointer());
                    self.calls.push((id, stack));
                    let next = insn.address.wrapping_add(insn.step.length.into());
                    let returns_to = Some(next.wrapping_add(state.bias));
                    self.turns.push(Turn { found: self.found.len(), returns_to });
                    move_stack(image, state, stack, pushed_by_call(image));
                    Some(target)
                }
                Flow::Stop => {
                    let Some((call, stack)) = self.calls.pop().or(way_out) else { return };
                    if is_leaving {
                        pc = self.code[call].address;
                    }
                    self.turns.push(Turn { found: self.found.len(), returns_to: None });
                    move_stack(image, state, stack, 0);
                    id = call;
                    None
                }
                Flow::Call(None) | Flow::IndirectJump => return,
            };
            let Some(next) = self.code.after(image, id, target) else { return };
            id = next;
        }
    }

    /// For a return from a function that the sample is in: the call, if that is in the same
    /// binary, and the stack pointer before it.
    fn way_out(
        &mut self,
        image: Image,
        state: &State,
        stack: &Stack,
    ) -> Option<(InsnId, Option<Value>)> {
        let top = state.get(image.architecture.stack_pointer());
        let address = match image.architecture.link_register() {
            Some(register) => image.architecture.unsigned(state.get(register)?.bits),
            None => stack.current(top?.bits)?,
        };
        let linked = address.wrapping_sub(state.bias);
        image.code.bytes_at(linked)?;
        let before =
            top.map(|top| Value { bits: top.bits.wrapping_add(pushed_by_call(image)), ..top });
        Some((self.code.call_before(image, linked)?, before))
    }

    /// Moves past an instruction, and says whether it found an access.
    fn execute(&mut self, id: InsnId, state: &mut State, memory: &mut Memory) -> bool {
        let (insn, Memory { others, stack }) = (&self.code[id], memory);
        let with_base = insn.step.access.as_ref().and_then(|access| match access.segment {
            None => Some((access, 0)),
            Some(SegmentBase::Fs) => Some((access, others.thread_base()?)),
            Some(SegmentBase::Gs) => None,
        });
        let Some((access, base)) = with_base else {
            state.apply(insn, |_| None);
            return false;
        };
        let ip = insn.address.wrapping_add(state.bias);
        let computed = access.address.as_ref().and_then(|sum| state.sum(sum));
        let address = computed.map(|it| it.bits.wrapping_add(base)).or_else(|| others.address(ip));
        let operand = access.operand;
        self.found.push(FoundAccess { ip, address, operand, is_stall: false, loaded: None });
        state.apply(insn, |offset| {
            let address = address?.wrapping_add(offset.into());
            let inferred = || Some(Value { bits: others.pointer(address)?, is_inferred: true });
            stack.current(address).map(Value::exact).or_else(inferred)
        });
        if let Some(address) = address.filter(|_| operand.writes) {
            stack.overwrite(address, operand.size);
        }
        true
    }
}

/// Whether going further back can add nothing about a stall at this instruction.
#[inline]
fn is_settled(insn: &Insn, before: &State) -> bool {
    match &insn.step.access {
        _ if insn.step.is_fence => false,
        Some(access) => access.address.as_ref().is_none_or(|sum| before.sum(sum).is_some()),
        None => !matches!(insn.decision, Decision::Branches(_)),
    }
}

fn loaded_register(step: &Step) -> Option<Register> {
    step.effects().find_map(|effect| match effect {
        Effect::Load { to, offset: 0 } => Some(to),
        _ => None,
    })
}

fn pushed_by_call(image: Image) -> u64 {
    if image.architecture.link_register().is_some() { 0 } else { 8 }
}

fn move_stack(image: Image, state: &mut State, from: Option<Value>, down: u64) {
    if let Some(from) = from {
        let bits = from.bits.wrapping_sub(down);
        state.set(image.architecture.stack_pointer(), Value { bits, ..from });
    }
}
