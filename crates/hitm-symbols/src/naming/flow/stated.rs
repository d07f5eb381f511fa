//! What debug information says about the registers at each instruction.

use super::TracedAccess;
use super::graph::Graph;
use super::machine::{Machine, value_of};
use super::state::State;
use super::value::{Base, Lattice, Value};
use crate::instruction::{Register, Sum};
use crate::naming::sources::{Catalog, Function};
use crate::naming::types::Fuel;

/// More variables of unrelated types in one register settle nothing.
const MOST_RIVALS: usize = 8;

/// A pointer that a variable puts in a register.
#[derive(Clone, Copy)]
pub(super) struct Stated {
    pub register: Register,
    pub value: Value,
    pub trust: Trust,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trust {
    /// It holds from here on.
    Full,
    /// A variable of another type has the register too, as two fields of one struct may.
    Disputed,
    /// It holds for an access here, but not on the paths that lead on.
    Passing,
}

/// A list for each of the graph's instructions.
pub(super) fn list(
    function: &Function,
    graph: &Graph,
    catalog: &mut Catalog<'_>,
    fuel: &Fuel,
) -> Option<Vec<Vec<Stated>>> {
    let mut all = vec![Vec::<Stated>::new(); graph.instructions.len()];
    for pointer in &function.pointers {
        let value = value_of(pointer.to.clone(), catalog).shifted(pointer.offset);
        let trust = if pointer.is_passing { Trust::Passing } else { Trust::Full };
        let (register, indices) = (pointer.register, graph.indices_in(&pointer.code));
        let lattice = Lattice { types: catalog.source.types(), fuel };
        fuel.spend(indices.len())?;
        // Neighbouring instructions mostly have the same rival, so the last result is kept.
        let (mut last_rival, mut last_result) = (value, Some(value));
        for held in all.get_mut(indices).unwrap_or_default() {
            let is_rival = |it: &Stated| {
                it.register == register && (it.trust == Trust::Passing) == pointer.is_passing
            };
            let merged = held.iter_mut().filter(|it| is_rival(it)).find_map(|rival| {
                if last_rival != rival.value {
                    (last_rival, last_result) = (rival.value, lattice.better(rival.value, value));
                }
                last_result.map(|better| rival.value = better)
            });
            if merged.is_some() {
                continue;
            }
            let rivals = held.iter().filter(|it| is_rival(it)).count();
            held.extend((rivals < MOST_RIVALS).then_some(Stated { register, value, trust }));
            if rivals > 0 && trust == Trust::Full {
                held.iter_mut().filter(|it| is_rival(it)).for_each(|it| it.trust = Trust::Disputed);
            }
        }
    }
    Some(all)
}

impl Machine<'_, '_> {
    /// Adds what debug information says about the registers before an instruction.
    pub(super) fn apply_stated(&mut self, index: usize, state: &mut State) {
        for position in 0..self.stated[index].len() {
            let Stated { register, value, trust } = self.stated[index][position];
            let found = state[register];
            if found == value
                || trust == Trust::Passing
                || register == self.architecture.stack_pointer()
            {
                continue;
            }
            if trust == Trust::Full {
                self.learn(found, value);
            }
            let lattice = Lattice { types: self.catalog.source.types(), fuel: self.fuel };
            let refined =
                *self.refined.entry((found, value)).or_insert_with(|| lattice.refine(found, value));
            // Only an object that holds each of the rivals outlasts their dispute.
            let holds = found.is_address() && refined.base == found.base;
            state[register] = match trust {
                Trust::Disputed if holds => found,
                Trust::Disputed => Value::UNKNOWN,
                _ => refined,
            };
        }
    }

    /// The address of an access whose base is unknown, if it lies in one alone of the objects that
    /// are said to be there.
    pub(super) fn stated_address(&self, index: usize, sum: Sum, state: &State) -> Option<Value> {
        let base = sum.base.filter(|&base| !state[base].is_address())?;
        let index_value = sum.index.map_or(Value::ZERO, |term| state[term.register].scaled(term));
        let stated = self.stated[index].iter().filter(|it| it.register == base);
        let types = self.catalog.source.types();
        let is_inside = |it: &Value| match it.base {
            Base::Object(ty) => (it.offset as u64) < types[ty].size,
            _ => false,
        };
        let addresses = stated.map(|it| it.value.plus(index_value).shifted(sum.constant));
        let mut inside = addresses.filter(is_inside);
        inside.next().filter(|_| inside.next().is_none())
    }

    /// The pointer that a case of a Go type switch loads from the interface's slot. The case's
    /// scope includes its test, so it counts only if it is followed at once.
    pub(super) fn asserted(&mut self, address: Value, code: u64, to: Register) -> Option<Value> {
        let slot = address.exactly(Base::Frame).filter(|_| self.graph.goes_through(code, to))?;
        self.fuel.spend(self.function.locals.len() / 16)?;
        let types = self.catalog.source.types();
        let mut here = self.function.locals.iter().filter(|it| {
            (it.base, it.offset) == (None, slot)
                && it.code.contains(&code)
                && !types[it.ty].is_record()
        });
        let ty = here.next().filter(|_| here.next().is_none())?.ty;
        let at = Value::exact(Base::Object(ty), 0);
        self.pointer_in(&TracedAccess { ty, at, variable: None, size: None })
    }
}
