//! The objects that a function's instructions touch.
//!
//! Debug information says which registers hold which variables, but compilers keep most addresses
//! in temporaries that it never mentions. So the function is run on types instead of data, until
//! what is known at each branch target stops changing.

mod arguments;
mod graph;
mod machine;
mod multiples;
mod state;
mod value;

use std::rc::Rc;

use hashbrown::HashMap;

use super::sources::{Catalog, Function};
use super::types::{Fuel, TypeId};
use crate::code::Variable;
use crate::instruction::Register;
pub(super) use arguments::{Argument, ArgumentUses};
use graph::Graph;
use machine::Machine;
use state::State;
use value::Value;
pub(super) use value::{Base, gcd};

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
    pub variable: Option<Rc<Variable>>,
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
        let graph = Graph::new(image, &function.code)?;
        let fuel = Fuel::new(FUEL);
        let mut machine = Machine::new(function, &graph, catalog, &fuel)?;
        let starts = settle(&graph, &mut machine, &fuel)?;
        let mut function = Self::default();
        for (block, mut state) in graph.blocks.iter().zip(starts) {
            machine.run(block, &mut state, Some(&mut function));
        }
        fuel.spend(0).map(|()| function)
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
