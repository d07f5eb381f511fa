//! Works out which line each access of a compiled method is from.
//!
//! The stops before and after an instruction bound the bytecode that it can be from. Within those
//! bounds, it is from what uses memory in the same way.

use std::collections::HashMap;
use std::ops::Range;

use hitm_symbols::instruction::{
    Access, Architecture, Effect, Flow, MemoryOperand, Register, Step,
};
use hitm_symbols::jit::{CodeCopy, InlinedPlace, PlacedInstruction};

use super::methods::{FieldPlace, Use};
use super::scopes::{Path, Scopes};

/// How many instructions are searched for a stop, for a trap's call, and for an address's parts.
const MOST_TO_STOP: usize = 200;
const MOST_TO_TRAP: usize = 24;
const MOST_TO_ADDRESS: usize = 4;
/// Among more uses than this, none is looked for. Of more that fit, only the callers are compared.
const MOST_USES: usize = 2048;
const MOST_RIVALS: usize = 16;
/// An array's length follows a header of either size.
const LENGTHS: [i64; 2] = [12, 16];

/// Methods and their lines, outermost first.
type Lines = Vec<(u64, Option<u32>)>;

#[derive(Clone, Copy)]
struct Stop<'a> {
    path: &'a Path,
    /// A call that was not inlined. What it does is not in this code.
    is_call: bool,
}

/// An access, with its address as bytecode would see it.
struct Shape {
    operand: MemoryOperand,
    offset: i64,
    is_indexed: bool,
}

impl Shape {
    /// How surely a use of memory is this access, where 0 is best. `None` if it cannot be.
    fn rank(&self, used: Use) -> Option<u8> {
        let MemoryOperand { size, writes, reads, atomic } = self.operand;
        let goes = |is_write| !atomic && if is_write { writes } else { reads && !writes };
        // A lock is in its object's first word, or in a monitor whose address is tagged with a 2.
        let is_lock =
            !self.is_indexed && size == Some(8) && (self.offset == 0 || self.offset % 8 == 6);
        match used {
            Use::Field { place, writes } if goes(writes) && !self.is_indexed => match place {
                Some(FieldPlace { offset, sizes: [least, most] }) => {
                    let size = size.filter(|_| i64::from(offset) == self.offset)?;
                    // A load may be of only the part that is needed.
                    let is_part = size < least && !writes;
                    if is_part { Some(2) } else { (least..=most).contains(&size).then_some(0) }
                }
                None => Some(3),
            },
            Use::Element { writes } if goes(writes) => Some(if self.is_indexed { 0 } else { 1 }),
            Use::Length if goes(false) && !self.is_indexed && LENGTHS.contains(&self.offset) => {
                Some(1)
            }
            Use::Monitor if is_lock => Some(0),
            Use::Call { has_run: true, is_concurrent: true, .. } if atomic => Some(1),
            Use::Call { has_run, .. } => Some(if has_run { 2 } else { 3 }),
            _ => None,
        }
    }
}

pub struct Placer<'a> {
    architecture: Architecture,
    scopes: &'a Scopes,
    steps: Vec<(u64, Step)>,
    /// By address: the first step that jumps there.
    jumps: HashMap<u64, usize>,
    /// By step: the stop that it is, or whose trap it can branch to.
    stops: Vec<Option<Stop<'a>>>,
}

impl<'a> Placer<'a> {
    /// `steps` are the whole method's. `is_trap` tells whether a call leaves it for the interpreter.
    pub fn new(
        architecture: Architecture,
        scopes: &'a Scopes,
        steps: Vec<(u64, Step)>,
        is_trap: impl Fn(u64) -> bool,
    ) -> Self {
        let jumps =
            steps.iter().enumerate().rev().filter_map(|(number, (_, step))| match step.flow {
                Flow::Jump(target) | Flow::Branch(target) => Some((target, number)),
                _ => None,
            });
        let mut placer =
            Self { architecture, scopes, jumps: jumps.collect(), steps, stops: Vec::new() };
        placer.stops =
            Vec::from_iter((0..placer.steps.len()).map(|number| placer.stop_at(number, &is_trap)));
        placer
    }

    fn number_of(&self, address: u64) -> Option<usize> {
        self.steps.binary_search_by_key(&address, |&(at, _)| at).ok()
    }

    fn stop_at(&self, number: usize, is_trap: impl Fn(u64) -> bool) -> Option<Stop<'a>> {
        let after =
            |&(at, step): &(u64, Step)| self.scopes.stops.get(&(at + u64::from(step.length)));
        let is_call = |(_, step): &(u64, Step)| matches!(step.flow, Flow::Call(_));
        let (at, step) = self.steps[number];
        let call_at = |target| {
            let mut there = self.steps[self.number_of(target)?..].iter().take(MOST_TO_TRAP);
            there
                .find(|(_, step)| !matches!(step.flow, Flow::Next | Flow::Padding))
                .filter(|it| is_call(it))
        };
        let traps =
            |(_, step): &&(u64, Step)| matches!(step.flow, Flow::Call(Some(to)) if is_trap(to));
        let path = match (step.flow, self.scopes.null_checks.get(&at)) {
            (Flow::Call(_), _) => after(&(at, step)),
            (Flow::Branch(target), _) => after(call_at(target).filter(traps)?),
            (_, Some(&handler)) => after(call_at(handler)?),
            _ if self.steps[..number].last().is_some_and(is_call) => None,
            _ => self.scopes.stops.get(&at),
        };
        Some(Stop { path: path?, is_call: is_call(&(at, step)) })
    }

    fn stop_before(&self, mut number: usize) -> Option<Stop<'a>> {
        for _ in 0..MOST_TO_STOP {
            let falls_here = number.checked_sub(1).filter(|&it| self.steps[it].1.flow.continues());
            number = falls_here.or_else(|| self.jumps.get(&self.steps[number].0).copied())?;
            if let Some(stop) = self.stops[number] {
                return Some(stop);
            }
        }
        None
    }

    /// Each loop is taken to go round once more.
    fn stop_after(&self, mut number: usize) -> Option<Stop<'a>> {
        let mut last_loop = 0;
        for _ in 0..MOST_TO_STOP {
            let (at, step) = *self.steps.get(number)?;
            number = match step.flow {
                Flow::Jump(target) => self.number_of(target)?,
                Flow::Branch(target) if target <= at && at > last_loop => {
                    last_loop = at;
                    self.number_of(target)?
                }
                flow => flow.continues().then_some(number + 1)?,
            };
            if let Some(stop) = self.stops.get(number)? {
                return Some(*stop);
            }
        }
        None
    }

    /// The position among the uses of the first at or after a path.
    fn first_from(&self, path: &[(u64, u32)]) -> usize {
        self.scopes.uses.partition_point(|it| it.0[..] < *path)
    }

    fn first_past(&self, path: &[(u64, u32)]) -> usize {
        self.scopes.uses.partition_point(|it| it.0[..] < *path || it.0.starts_with(path))
    }

    /// The uses in the innermost loop that holds two stops.
    fn loop_around(&self, one: &Path, other: &Path) -> Option<Range<usize>> {
        let shared = one.iter().zip(other).take_while(|(a, b)| a == b).count();
        (0..one.len().min(other.len()).min(shared + 1)).rev().find_map(|depth| {
            let ((method, position), (other_method, other_position)) = (one[depth], other[depth]);
            let loops =
                self.scopes.methods[&method].loops.iter().filter(|_| method == other_method);
            let holding = loops.filter(|it| it.contains(&position) && it.contains(&other_position));
            let innermost = holding.min_by_key(|it| it.end() - it.start())?;
            let at = |position| [&one[..depth], &[(method, position)]].concat();
            Some(self.first_from(&at(*innermost.start()))..self.first_past(&at(*innermost.end())))
        })
    }

    /// The uses between an instruction's stops, and those of the loop that it is in.
    fn bounds(&self, number: usize) -> ([Range<usize>; 2], Option<Range<usize>>) {
        let (before, after, all) = (
            self.stops[number].or_else(|| self.stop_before(number)),
            self.stop_after(number),
            self.scopes.uses.len(),
        );
        let start = before.map_or(0, |it| {
            if it.is_call { self.first_past(it.path) } else { self.first_from(it.path) }
        });
        let end = after.map_or(all, |it| {
            if it.is_call { self.first_from(it.path) } else { self.first_past(it.path) }
        });
        let stops = before.or(after).zip(after.or(before));
        let around = stops.and_then(|(one, other)| self.loop_around(one.path, other.path));
        // If the second stop is not the later, a loop has gone round.
        if before.zip(after).is_some_and(|(before, after)| after.path <= before.path) {
            let whole = around.clone().unwrap_or(0..all);
            return ([start..whole.end.max(start), whole.start.min(end)..end], around);
        }
        ([start..end.max(start), 0..0], around)
    }

    /// `None` for the stack, the thread's own data and the VM's, which no bytecode names.
    fn shape(&self, number: usize) -> Option<Shape> {
        let [thread, heap_base] = match self.architecture {
            Architecture::X86_64 => [15, 12].map(Register),
            Architecture::Aarch64 => [28, 27].map(Register),
        };
        let Access { address, operand, .. } = self.steps[number].1.access?;
        let mut sum = address.filter(|sum| !sum.is_pc_relative)?;
        if [Some(thread), Some(self.architecture.stack_pointer())].contains(&sum.base) {
            return None;
        }
        // A compressed reference is an index from the heap's base.
        let is_indexed = |base: Option<Register>, has_index: bool| {
            has_index && base.is_some_and(|it| it != heap_base)
        };
        let mut shape = Shape {
            operand,
            offset: sum.constant,
            is_indexed: is_indexed(sum.base, sum.index.is_some()),
        };
        // The ordered accesses of AArch64 take no offset, so that is added before.
        for (_, step) in self.steps[..number].iter().rev().take(MOST_TO_ADDRESS) {
            let Some(base) = sum.base.filter(|&base| step.written.contains(base)) else { continue };
            let Some(set) = step.effects().find_map(|effect| match effect {
                Effect::Set { to, sum, narrow: false } if to == base && sum.base.is_some() => {
                    Some(sum)
                }
                _ => None,
            }) else {
                break;
            };
            sum = set;
            shape.offset = shape.offset.wrapping_add(sum.constant);
            shape.is_indexed |= is_indexed(sum.base, sum.index.is_some());
        }
        Some(shape)
    }

    fn lines(&self, path: &[(u64, u32)]) -> Lines {
        path.iter()
            .map(|&(method, position)| (method, self.scopes.methods[&method].line(position)))
            .collect()
    }

    /// What is certain of the source of a call or an access.
    fn source(&self, number: usize) -> Option<Lines> {
        if let Some(Stop { path, is_call: true }) = self.stops[number] {
            return Some(self.lines(path));
        }
        let shape = self.shape(number)?;
        let (between, around) = self.bounds(number);
        let ranked = |part: Range<usize>| {
            let uses = self.scopes.uses[part].iter();
            uses.filter_map(|(path, used)| Some((shape.rank(*used)?, path)))
        };
        // An access that checks for null is most often the very one that needed the check.
        if let Some(Stop { path, .. }) = self.stops[number] {
            let own = ranked(self.first_from(path)..self.first_past(path)).filter(|it| it.0 == 0);
            if let Some(lines) = own.map(|(_, path)| self.lines(path)).reduce(agreed) {
                return Some(lines);
            }
        }
        if between.iter().map(Range::len).sum::<usize>() > MOST_USES {
            return None;
        }
        let near = between.into_iter().flat_map(ranked);
        let best = near.clone().map(|(rank, _)| rank).min();
        // In a loop that was unrolled, the stops can be of different rounds. So a use elsewhere in
        // it that fits better cannot be ruled out.
        let far = around.filter(|it| it.len() <= MOST_USES).into_iter().flat_map(ranked);
        let best_far =
            far.clone().map(|(rank, _)| rank).min().filter(|&far| best.is_none_or(|it| far < it));
        let rivals =
            near.filter(|it| Some(it.0) == best).chain(far.filter(|it| Some(it.0) == best_far));
        let rivals = Vec::from_iter(rivals.map(|(_, path)| path));
        if rivals.len() <= MOST_RIVALS {
            return rivals.into_iter().map(|path| self.lines(path)).reduce(agreed);
        }
        let (first, last) = (rivals.iter().min()?, rivals.iter().max()?);
        let shared = first.iter().zip(*last).take_while(|(a, b)| a == b).count();
        Some(self.lines(&first[..shared]))
    }

    /// Adds the sources of the instructions at some addresses to their copy.
    pub fn place(&self, addresses: &Range<u64>, copy: &mut CodeCopy) {
        let (mut functions, mut places) = (HashMap::new(), HashMap::new());
        let inside = self.steps.iter().enumerate().filter(|(_, (at, _))| addresses.contains(at));
        for (number, &(at, step)) in inside {
            let mut caller = None;
            for (method, line) in self.source(number).unwrap_or_default() {
                let source = &self.scopes.methods[&method].source;
                // As in a stack trace, the classes that only pass a call on to a lambda are left out.
                if source.file.is_none() && source.name.contains("$$Lambda") {
                    continue;
                }
                let function = *functions
                    .entry(method)
                    .or_insert_with(|| add(&mut copy.functions, source.clone()));
                let place = InlinedPlace { function, line, caller };
                caller = Some(*places.entry(place).or_insert_with(|| add(&mut copy.places, place)));
            }
            let offset = (at - copy.start) as u32;
            copy.instructions.extend(caller.map(|place| PlacedInstruction {
                offset,
                length: step.length,
                place,
            }));
        }
    }
}

/// The instructions of some code, each with its address.
pub fn decode(architecture: Architecture, start: u64, code: &[u8]) -> Vec<(u64, Step)> {
    let (mut steps, mut offset) = (Vec::new(), 0);
    while offset < code.len() {
        let at = start + offset as u64;
        let step = architecture.step(&code[offset..], at);
        steps.extend(step.map(|step| (at, step)));
        offset += step.map_or(1, |step| usize::from(step.length));
    }
    steps
}

fn add<T>(list: &mut Vec<T>, value: T) -> u32 {
    list.push(value);
    list.len() as u32 - 1
}

/// The frames that two sources share, outside and inside the method in which they part.
fn agreed(one: Lines, other: Lines) -> Lines {
    let outer = one.iter().zip(&other).take_while(|(a, b)| a == b).count();
    let (rest, other_rest) = (&one[outer..], &other[outer..]);
    let inner = rest.iter().rev().zip(other_rest.iter().rev()).take_while(|(a, b)| a == b).count();
    let (middle, inside) = rest.split_at(rest.len() - inner);
    let parting =
        middle.first().filter(|it| other_rest.first().is_some_and(|other| other.0 == it.0));
    one[..outer]
        .iter()
        .copied()
        .chain(parting.map(|it| (it.0, None)))
        .chain(inside.iter().copied())
        .collect()
}

#[cfg(test)]
mod tests;
