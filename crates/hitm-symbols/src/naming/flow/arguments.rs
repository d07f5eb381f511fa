//! What a function does with its arguments, as the functions of locks and atomics access them and
//! pass them on. This needs no debug information, and no symbols: the caller's say what was passed.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::state::RESULTS;
use crate::binary::Binary;
use crate::instruction::{Effect, Flow, Register, Step, Sum};

/// The largest lock functions take a tenth of this.
const MOST_STEPS: usize = 1 << 15;

/// A register's value at the function's entry, plus a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Argument {
    pub register: Register,
    pub offset: i32,
}

impl Argument {
    pub fn shifted(self, by: i64) -> Option<Self> {
        Some(Self { offset: self.offset.checked_add(by.try_into().ok()?)?, ..self })
    }
}

type Held = [Option<Argument>; Register::COUNT];

/// The uses of arguments in a function, and in those that it ends by jumping to.
#[derive(Default)]
pub(crate) struct ArgumentUses {
    /// The instructions that touch a fixed offset from one, by their address.
    pub touched: HashMap<u64, Argument>,
    /// Those that a call is given, by its return address and the register.
    pub passed: BTreeMap<(u64, Register), Argument>,
    /// The target of each direct call, by its return address.
    pub called: HashMap<u64, u64>,
}

impl ArgumentUses {
    pub fn of(binary: &Binary, entry: u64) -> Option<Self> {
        let arguments = binary.image()?.architecture()?.arguments();
        let mut uses = Self::default();
        for (address, (step, held)) in settle(binary, entry)? {
            let access = step.access.filter(|access| access.segment.is_none());
            uses.touched.extend(access.and_then(|it| Some((address, value(it.address?, &held)?))));
            if let Flow::Call(target) = step.flow {
                let next = address.wrapping_add(step.length.into());
                uses.called.extend(target.map(|target| (next, target)));
                let passed = |&to: &Register| Some(((next, to), held[usize::from(to.0)]?));
                uses.passed.extend(arguments.iter().filter_map(passed));
            }
        }
        Some(uses)
    }
}

/// Each instruction that direct jumps lead to, and what the registers hold on every way there.
fn settle(binary: &Binary, entry: u64) -> Option<HashMap<u64, (Step, Held)>> {
    let image = binary.image()?;
    let architecture = image.architecture()?;
    let mut first = [None; Register::COUNT];
    for &register in architecture.arguments() {
        first[usize::from(register.0)] = Some(Argument { register, offset: 0 });
    }
    let (mut known, mut open) = (HashMap::<u64, (Step, Held)>::new(), vec![(entry, first)]);
    for _ in 0..MOST_STEPS {
        let Some((address, arriving)) = open.pop() else { return Some(known) };
        let (step, held) = match known.entry(address) {
            Entry::Occupied(place) => {
                let (step, held) = place.into_mut();
                let agreed =
                    std::array::from_fn(|it| held[it].filter(|_| held[it] == arriving[it]));
                if std::mem::replace(held, agreed) == agreed {
                    continue;
                }
                (*step, agreed)
            }
            Entry::Vacant(place) => {
                let step = image.bytes_at(address).and_then(|it| architecture.step(it, address));
                let Some(step) = step else { continue };
                *place.insert((step, arriving))
            }
        };
        let next = step.flow.continues().then(|| address.wrapping_add(step.length.into()));
        // What follows a call that never returns may be another function, with a frame of its own.
        let is_call = matches!(step.flow, Flow::Call(_));
        let next =
            next.filter(|&it| !is_call || binary.frame_rule(it) == binary.frame_rule(address));
        let target = match step.flow {
            Flow::Jump(target) | Flow::Branch(target) => Some(target),
            _ => None,
        };
        let held = after(&step, &held);
        open.extend(target.into_iter().chain(next).map(|address| (address, held)));
    }
    None
}

fn value(sum: Sum, held: &Held) -> Option<Argument> {
    held[usize::from(sum.base?.0)].filter(|_| sum.index.is_none())?.shifted(sum.constant)
}

fn after(step: &Step, before: &Held) -> Held {
    let mut held = *before;
    let results = RESULTS.into_iter().filter(|_| matches!(step.flow, Flow::Call(_)));
    step.written.iter().chain(results).for_each(|register| held[usize::from(register.0)] = None);
    for effect in step.effects() {
        if let Effect::Set { to, sum, narrow: false } = effect {
            held[usize::from(to.0)] = value(sum, before);
        }
    }
    held
}
