//! Runs instructions on what is known about their operands.

use hashbrown::HashMap;

use super::graph::{Block, Decoded, Graph};
use super::multiples::Multiples;
use super::state::{RESULTS, State};
use super::value::{Base, Lattice, Value};
use super::{Accesses, TracedAccess};
use crate::instruction::{
    Access, Architecture, Effect, Flow, Register, Registers, SegmentBase, Sum, Term,
};
use crate::naming::holder::Holder;
use crate::naming::sources::{Catalog, Function, Local, Pointee};
use crate::naming::types::{Fuel, TypeId, TypeKey};

pub(super) struct Machine<'m, 'a> {
    function: &'m Function,
    graph: &'m Graph,
    catalog: &'m mut Catalog<'a>,
    architecture: Architecture,
    fuel: &'m Fuel,
    /// For each instruction, the pointers that debug information puts in registers.
    stated: Vec<Vec<(Register, Value)>>,
    refined: HashMap<(Value, Value), Value>,
    /// The pointer at each place in an object that has been read.
    loaded: HashMap<(TypeId, Value), Option<Value>>,
}

impl<'m, 'a> Machine<'m, 'a> {
    pub fn new(
        function: &'m Function,
        graph: &'m Graph,
        catalog: &'m mut Catalog<'a>,
        fuel: &'m Fuel,
    ) -> Option<Self> {
        let mut stated = vec![Vec::new(); graph.instructions.len()];
        for pointer in &function.pointers {
            let value = value_of(pointer.to.clone(), catalog).shifted(pointer.offset);
            let lattice = Lattice { types: catalog.source.types(), fuel };
            let indices = graph.indices_in(&pointer.code);
            fuel.spend(indices.len())?;
            // Neighbouring instructions mostly have the same rival, so the last result is kept.
            let (mut last_rival, mut last_result) = (value, value);
            for held in stated.get_mut(indices).unwrap_or_default() {
                match held.iter_mut().find(|(register, _)| *register == pointer.register) {
                    // Variables of unrelated types in one register leave its type in doubt.
                    Some((_, rival)) => {
                        if last_rival != *rival {
                            last_rival = *rival;
                            last_result = lattice.better(*rival, value).unwrap_or(Value::UNKNOWN);
                        }
                        *rival = last_result;
                    }
                    None => held.push((pointer.register, value)),
                }
            }
        }
        let architecture = catalog.image?.architecture()?;
        let (refined, loaded) = Default::default();
        Some(Self { function, graph, catalog, architecture, fuel, stated, refined, loaded })
    }

    pub fn lattice(&self) -> Lattice<'_> {
        Lattice { types: self.catalog.source.types(), fuel: self.fuel }
    }

    pub fn entry_state(&self) -> State {
        let return_address = if self.architecture == Architecture::X86_64 { 8 } else { 0 };
        let mut state = State::unknown();
        state[self.architecture.stack_pointer()] = Value::exact(Base::Frame, -return_address);
        state
    }

    /// Takes a state from the start of a block to its end, listing the objects touched if asked.
    pub fn run(&mut self, block: &Block, state: &mut State, mut found: Option<&mut Accesses>) {
        let mut multiples = Multiples::new();
        for index in block.instructions.clone() {
            let Decoded { address, step } = &self.graph.instructions[index];
            self.apply_stated(index, state);
            if let Some(found) = &mut found {
                found.touched.extend(self.traced(index, state).map(|traced| (*address, traced)));
                if let Flow::Call(_) = step.flow {
                    let after = address.wrapping_add(step.length.into());
                    found.returns.push(after);
                    // Go's first argument is in RAX.
                    for &register in self.architecture.arguments().iter().chain(&RESULTS[..1]) {
                        let passed = self.object_at(state[register], *address, state);
                        found.passed.extend(passed.map(|it| ((after, register), it)));
                    }
                }
            }
            self.execute(index, state);
            if let Some((register, factor)) = multiples.follow(step)
                && state[register].base == Base::Zero
                && (1..factor).contains(&state[register].stride)
            {
                state[register] = Value::multiple_of(factor);
            }
        }
    }

    /// Adds what debug information says about the registers before an instruction.
    fn apply_stated(&mut self, index: usize, state: &mut State) {
        let lattice = Lattice { types: self.catalog.source.types(), fuel: self.fuel };
        for &(register, stated) in &self.stated[index] {
            let found = state[register];
            if found != stated && register != self.architecture.stack_pointer() {
                let refine = || lattice.refine(found, stated);
                state[register] = *self.refined.entry((found, stated)).or_insert_with(refine);
            }
        }
    }

    /// The object that an instruction's access lies in.
    fn traced(&mut self, index: usize, state: &State) -> Option<TracedAccess> {
        let Decoded { address: code, step } = &self.graph.instructions[index];
        // While the frame grows or shrinks, its variables are not where they are said to be.
        let access =
            step.access.filter(|_| !step.written.contains(self.architecture.stack_pointer()))?;
        let traced = self.object_at(self.address(access, state), *code, state)?;
        Some(TracedAccess { size: access.operand.size, ..traced })
    }

    fn execute(&mut self, index: usize, state: &mut State) {
        self.fuel.spend(1 + self.stated[index].len());
        let Decoded { address: code, step } = &self.graph.instructions[index];
        let address = step.access.map_or(Value::UNKNOWN, |access| self.address(access, state));
        let mut results = [None; 3];
        for (result, effect) in results.iter_mut().zip(step.effects()) {
            *result = self.result(effect, address, *code, state);
        }
        if let Some(offset) = address.exactly(Base::Frame)
            && let Some(access) = step.access.filter(|access| access.operand.writes)
        {
            state.overwrite(offset, access.operand.size.map_or(i64::MAX, i64::from));
            for effect in step.effects() {
                if let Effect::Store { from, offset: within } = effect {
                    state.store(offset.wrapping_add(within.into()), held(from, state));
                }
            }
        }
        step.written.iter().for_each(|register| state[register] = Value::UNKNOWN);
        for (register, value) in results.into_iter().flatten() {
            state[register] = value;
            // Whoever gets a slot's address may put anything there.
            if let Some(offset) = value.exactly(Base::Frame)
                && !self.is_frame_register(register)
            {
                state.overwrite(offset, 1);
            }
        }
        if let Flow::Call(callee) = step.flow {
            let after = code.wrapping_add(step.length.into());
            let result = self.function.results.get(&after).copied();
            let result = result.or_else(|| self.catalog.source.result_of(callee?, *code));
            // An unknown call that comes first is a tracing hook, which keeps every register.
            if result.is_some() || index != self.graph.blocks[self.graph.entry].instructions.start {
                self.call(result, state);
            }
        }
    }

    fn is_frame_register(&self, register: Register) -> bool {
        let frame_pointer = if self.architecture == Architecture::X86_64 { 6 } else { 29 };
        register == self.architecture.stack_pointer() || register.0 == frame_pointer
    }

    fn call(&mut self, result: Option<TypeKey>, state: &mut State) {
        let all = Registers(u32::MAX).iter().filter(|&it| !self.is_frame_register(it));
        for register in all.filter(|it| self.function.has_many_results || RESULTS.contains(it)) {
            state[register] = Value::UNKNOWN;
        }
        state.forget_constants();
        let source = &mut self.catalog.source;
        state[RESULTS[0]] = Value::pointer_to(result.and_then(|result| source.pointee(result)));
    }

    fn result(
        &mut self,
        effect: Effect,
        address: Value,
        code: u64,
        state: &State,
    ) -> Option<(Register, Value)> {
        Some(match effect {
            Effect::Set { to, sum, narrow } => (to, self.sum(sum, narrow, state)),
            Effect::And { to, from, mask } => match state[from].base {
                Base::Zero if mask != 0 => (to, Value::multiple_of(1 << mask.trailing_zeros())),
                _ => return None,
            },
            Effect::MultiplyAdd { to, base, factors: [a, b], narrow } => {
                let times = |term: Term, by: Term| {
                    let scale = by.of(state[by.register].exactly(Base::Zero)?);
                    let scale = scale.checked_mul(term.scale)?;
                    Some(state[term.register].scaled(Term { scale, ..term }))
                };
                let product = times(a, b).or_else(|| times(b, a)).unwrap_or(Value::UNKNOWN);
                (to, cut(held(base, state).plus(product), narrow))
            }
            Effect::Select { to, from: [a, b] } => {
                (to, self.lattice().join(held(a, state), held(b, state)))
            }
            Effect::Load { to, offset } => {
                (to, self.load(address.shifted(offset.into()), code, state))
            }
            Effect::AddLoaded { to } => (to, state[to].plus(self.load(address, code, state))),
            Effect::Store { .. } => return None,
        })
    }

    fn address(&self, access: Access, state: &State) -> Value {
        match (access.address, access.segment) {
            (Some(sum), None) => self.sum(sum, false, state),
            // A per-CPU variable is linked at its offset in each CPU's area.
            (Some(sum @ Sum { base: None, index: None, .. }), Some(SegmentBase::Gs)) => {
                Value::exact(Base::Image, sum.constant)
            }
            _ => Value::UNKNOWN,
        }
    }

    fn sum(&self, sum: Sum, narrow: bool, state: &State) -> Value {
        let index = sum.index.map_or(Value::ZERO, |term| state[term.register].scaled(term));
        let registers = held(sum.base, state).plus(index);
        if sum.is_pc_relative || (!registers.is_address() && self.catalog.is_address(sum.constant))
        {
            return registers.plus(Value::exact(Base::Image, sum.constant));
        }
        cut(registers.shifted(sum.constant), narrow)
    }

    /// The 8 bytes at an address.
    fn load(&mut self, address: Value, code: u64, state: &State) -> Value {
        let got_entry = address.exactly(Base::Image).and_then(|at| self.catalog.got_entry(at));
        if let Some(variable) = got_entry {
            return Value::exact(Base::Image, variable);
        }
        let typed = self.object_at(address, code, state).and_then(|it| self.pointer_in(&it));
        match (address.exactly(Base::Frame), typed) {
            (Some(offset), None) => state.slot(offset),
            (Some(offset), Some(typed)) => self.lattice().refine(state.slot(offset), typed),
            _ if address == Value::UNREACHED => address,
            _ => typed.unwrap_or(Value::UNKNOWN),
        }
    }

    /// The pointer that is stored at a place in an object.
    fn pointer_in(&mut self, TracedAccess { ty, at, .. }: &TracedAccess) -> Option<Value> {
        *self.loaded.entry((*ty, *at)).or_insert_with(|| {
            let outer = at.holder.map(|number| self.catalog.holders.get(number));
            let pointee = self.catalog.source.pointee_at(*ty, at.target(8), outer, self.fuel)?;
            Some(value_of(pointee, self.catalog))
        })
    }

    fn object_at(&mut self, address: Value, code: u64, state: &State) -> Option<TracedAccess> {
        let (ty, offset, holder, variable) = match address.base {
            Base::Object(ty) => (ty, address.offset, address.holder, None),
            Base::Frame => {
                let (local, offset) = self.local_at(address.offset, code, state)?;
                let holder = local.name.clone().map(|name| self.catalog.holders.number(name));
                (local.ty, offset, holder, None)
            }
            Base::Image => {
                let symbol = self.catalog.variable_at(address.offset as u64)?;
                let offset = address.offset.wrapping_sub(symbol.addresses.start as i64);
                let holder = self.catalog.holders.number(Holder::global(&symbol.name));
                (self.catalog.describe(&symbol, Some(code))?.ty, offset, Some(holder), Some(symbol))
            }
            Base::Zero | Base::Unreached => return None,
        };
        Some(TracedAccess { ty, at: Value { offset, holder, ..address }, variable, size: None })
    }

    /// The variable in the frame at an offset, and the offset in it. Variables may share a slot.
    fn local_at(&self, offset: i64, code: u64, state: &State) -> Option<(&'m Local, i64)> {
        self.fuel.spend(self.function.locals.len() / 16)?;
        let place = |local: &'m Local| {
            let base =
                local.base.map_or(Some(0), |register| state[register].exactly(Base::Frame))?;
            let within =
                u64::try_from(offset.checked_sub(base)?.checked_sub(local.offset)?).ok()?;
            let at = local.bytes.start.checked_add(within).filter(|&at| at < local.bytes.end)?;
            Some((local, at as i64))
        };
        let live = self.function.locals.iter().filter(|local| local.code.contains(&code));
        let found: Vec<_> = live.filter_map(place).collect();
        let types = self.catalog.source.types();
        let &(largest, at) = found.iter().rev().max_by_key(|(it, _)| types[it.ty].size)?;
        let agrees = |(it, _): &(&Local, i64)| {
            !types[it.ty].is_record() || types[it.ty].is_same(&types[largest.ty])
        };
        found.iter().all(agrees).then_some((largest, at))
    }
}

fn value_of(Pointee { ty, stride, holder }: Pointee, catalog: &mut Catalog<'_>) -> Value {
    let holder = holder.map(|holder| catalog.holders.number(holder));
    Value { base: Base::Object(ty), offset: 0, stride, holder }
}

fn held(register: Option<Register>, state: &State) -> Value {
    register.map_or(Value::ZERO, |register| state[register])
}

/// A result that is cut to 32 bits is no address.
fn cut(value: Value, narrow: bool) -> Value {
    let low_half = Term { register: Register(0), bits: 32, signed: false, scale: 1 };
    if narrow { value.scaled(low_half) } else { value }
}
