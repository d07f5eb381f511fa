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

use super::catalog::Catalog;
use super::path::Fuel;
use super::source::Function;
use super::types::TypeId;
use crate::instruction::Register;
use crate::symbols::table::Variable;
pub(super) use arguments::{Argument, ArgumentAccesses, argument_accesses};
use graph::Graph;
use machine::Machine;
use state::State;
pub(super) use value::{Value, gcd};

/// RAX and RDX, or X0 and X1. Other registers are either kept by a call or not read after it.
const RESULTS: [Register; 2] = [Register(0), Register(1)];

/// In instructions run, and in members and locals looked at.
const FUEL: usize = 1 << 26;

/// After this many rounds, nothing that was forgotten at a block is learnt again.
const FREE_ROUNDS: usize = 4;

/// The object that an instruction touches.
#[derive(Clone)]
pub(super) struct Touch {
    pub ty: TypeId,
    /// The place in the object.
    pub at: Value,
    pub variable: Option<Variable>,
    pub size: Option<u16>,
}

/// A pointer that a direct call passes.
pub(super) struct Passed {
    pub return_address: u64,
    pub callee: u64,
    pub register: Register,
    pub touch: Touch,
}

/// What is known of a function's accesses and calls, in order of address.
#[derive(Default)]
pub(super) struct Touches {
    accesses: Vec<(u64, Touch)>,
    passed: Vec<Passed>,
}

impl Touches {
    pub fn of(function: &Function, catalog: &mut Catalog<'_>) -> Option<Self> {
        let image = catalog.image?;
        let graph = Graph::new(image, &function.code)?;
        let fuel = Fuel::new(FUEL);
        let mut machine = Machine::new(function, &graph, catalog, &fuel)?;
        let starts = settle(&graph, &mut machine, &fuel)?;
        let mut touches = Self::default();
        for (block, mut state) in graph.blocks.iter().zip(starts) {
            machine.run(block, &mut state, Some(&mut touches));
        }
        fuel.spend(0).map(|()| touches)
    }

    pub fn at(&self, code: u64) -> Option<&Touch> {
        Some(&self.accesses[self.accesses.binary_search_by_key(&code, |it| it.0).ok()?].1)
    }

    pub fn passed(&self, return_address: u64, register: Register) -> Option<&Passed> {
        let first = self.passed.partition_point(|it| it.return_address < return_address);
        let mut call =
            self.passed[first..].iter().take_while(|it| it.return_address == return_address);
        call.find(|passed| passed.register == register)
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
            predecessors.iter().for_each(|&from| state.join(&ends[from], &machine.comparison()));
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
