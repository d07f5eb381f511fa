//! The objects that a function's instructions touch.
//!
//! Debug information says which registers hold which variables, but compilers keep most addresses
//! in temporaries that it never mentions. So the function is run on types instead of data, until
//! what is known at each branch target stops changing.

mod allocations;
mod arguments;
mod calls;
mod graph;
mod machine;
mod multiples;
mod slots;
mod state;
mod stated;
mod value;

use std::sync::Arc;

use hashbrown::HashMap;

use super::sources::{Callee, Catalog, Function};
use super::types::{Fuel, TypeId};
use crate::code::Variable;
use crate::elf::GotSlot;
use crate::instruction::{Flow, Register};
pub(super) use arguments::{Argument, ArgumentUses};
use graph::{Decoded, Graph};
use machine::Machine;
use state::State;
pub(super) use value::{Base, Value, gcd};

/// In instructions run, and in members and locals looked at.
const FUEL: usize = 1 << 26;

/// After this many rounds, nothing that was forgotten at a block is learnt again.
const FREE_ROUNDS: usize = 4;

/// The object that an instruction touches.
#[derive(Clone)]
pub(crate) struct TracedAccess {
    pub ty: TypeId,
    /// The place in the object.
    pub at: Value,
    pub variable: Option<Arc<Variable>>,
    pub size: Option<u16>,
}

/// What is known of a function's accesses and calls.
#[derive(Default)]
pub(crate) struct Accesses {
    /// By the address of the instruction.
    pub touched: HashMap<u64, TracedAccess>,
    /// The pointers that calls are passed, by return address and register.
    pub passed: HashMap<(u64, Register), TracedAccess>,
    /// The return address of each call.
    pub returns: Vec<u64>,
}

impl Accesses {
    pub fn of(function: &Function, catalog: &mut Catalog<'_>) -> Option<Self> {
        let image = catalog.image?;
        let graph = Graph::new(image, &function.code, |call| identify(call, function, catalog))?;
        let fuel = Fuel::new(FUEL);
        let mut machine = Machine::new(function, &graph, catalog, &fuel)?;
        let run = |machine: &mut Machine<'_, '_>| {
            let starts = settle(&graph, machine, &fuel)?;
            let mut found = Self::default();
            machine.lessons.clear();
            for (block, mut state) in graph.blocks.iter().zip(starts) {
                machine.run(block, &mut state, Some(&mut found));
            }
            fuel.spend(0).map(|()| found)
        };
        let found = run(&mut machine)?;
        if machine.type_allocations() { run(&mut machine) } else { Some(found) }
    }
}

/// Finds a call's callee, also where it goes through the global offset table.
fn identify(call: &mut Decoded, function: &Function, catalog: &mut Catalog<'_>) {
    let slot = call.step.access.and_then(|it| it.address).filter(|it| it.is_pc_relative);
    match slot.and_then(|slot| catalog.got_slot(slot.constant as u64)) {
        Some(GotSlot::Address(entry)) => call.step.flow = Flow::Call(Some(entry)),
        Some(GotSlot::Import(symbol)) => {
            let name = catalog.image.and_then(|image| image.import_name(symbol));
            call.callee = name.map_or(Callee::Ordinary, |name| Callee::named(&name));
        }
        _ => {}
    }
    if function.dead_ends.contains(&call.address.wrapping_add(call.step.length.into())) {
        call.callee = Callee::NeverReturns;
    } else if let Flow::Call(Some(entry)) = call.step.flow {
        call.callee = catalog.callee_at(entry);
    }
}

/// The state at the start of each block.
fn settle(graph: &Graph, machine: &mut Machine<'_, '_>, fuel: &Fuel) -> Option<Vec<State>> {
    let order = graph.order();
    let mut ranks = vec![0; order.len()];
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    let mut starts = vec![State::unreached(); order.len()];
    let mut ends = starts.clone();
    for round in 0.. {
        let mut is_settled = true;
        for &block in &order {
            let mut state = match block == graph.entry {
                _ if round >= FREE_ROUNDS => starts[block].clone(),
                true => machine.entry_state(),
                false => State::unreached(),
            };
            let mut predecessors = graph.blocks[block].predecessors.clone();
            predecessors.sort_unstable_by_key(|&block| ranks[block]);
            fuel.spend(Register::COUNT * predecessors.len())?;
            predecessors.iter().for_each(|&from| state.join(&ends[from], &machine.lattice()));
            if round > 0 && state == starts[block] {
                continue;
            }
            is_settled = false;
            starts[block].clone_from(&state);
            machine.run(&graph.blocks[block], &mut state, None);
            ends[block] = state;
        }
        if is_settled {
            break;
        }
    }
    Some(starts)
}
