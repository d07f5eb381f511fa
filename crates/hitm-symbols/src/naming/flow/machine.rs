//! Runs instructions on what is known about their operands.

use hashbrown::HashMap;

use super::graph::{Block, Decoded, Graph};
use super::multiples::Multiples;
use super::slots::Slots;
use super::state::{RESULTS, State};
use super::stated::{self, Stated};
use super::value::{Base, Lattice, Value};
use super::{Accesses, TracedAccess};
use crate::elf::GotSlot;
use crate::instruction::{Access, Architecture, Effect, Flow, Register, SegmentBase, Sum, Term};
use crate::naming::holder::Holder;
use crate::naming::sources::{Catalog, Function, Local, Pointee};
use crate::naming::types::{Fuel, Language, TypeId};

pub(super) struct Machine<'m, 'a> {
    pub function: &'m Function,
    pub graph: &'m Graph,
    pub catalog: &'m mut Catalog<'a>,
    pub architecture: Architecture,
    pub fuel: &'m Fuel,
    /// For each instruction, the pointers that debug information puts in registers.
    pub stated: Vec<Vec<Stated>>,
    pub refined: HashMap<(Value, Value), Value>,
    /// The pointer at each place in an object that has been read.
    loaded: HashMap<(TypeId, Value), Option<Value>>,
    slots: Slots<'m>,
    /// What each call of an allocator returns, by its index.
    pub allocations: HashMap<usize, Value>,
    /// The types that this run has seen new memory get.
    pub lessons: Vec<(usize, Value)>,
}

impl<'m, 'a> Machine<'m, 'a> {
    pub fn new(
        function: &'m Function,
        graph: &'m Graph,
        catalog: &'m mut Catalog<'a>,
        fuel: &'m Fuel,
    ) -> Option<Self> {
        let stated = stated::list(function, graph, catalog, fuel)?;
        let architecture = catalog.image?.architecture()?;
        let (refined, loaded, allocations, lessons) = Default::default();
        Some(Self {
            function,
            graph,
            catalog,
            architecture,
            fuel,
            stated,
            refined,
            loaded,
            slots: Slots::new(&function.locals),
            allocations,
            lessons,
        })
    }

    pub fn lattice(&self) -> Lattice<'_> {
        Lattice { types: self.catalog.source.types(), fuel: self.fuel }
    }

    pub fn entry_state(&self) -> State {
        let return_address = if self.architecture == Architecture::X86_64 { 8 } else { 0 };
        let mut state = State::unknown();
        state[self.architecture.stack_pointer()] = Value::exact(Base::Frame, -return_address);
        if let Some(ty) = self.function.result_in_memory
            && !self.catalog.is_clone(self.function.code[0].start)
        {
            for register in self.result_registers() {
                state[register] = Value::exact(Base::Object(ty), 0);
            }
        }
        // Only a closure that is called through a table is sure to get a pointer to its captures.
        if let Some(ty) = self.function.captures
            && self.catalog.image.is_some_and(|it| it.is_in_table(self.function.code[0].start))
        {
            let is_second = self.function.result_in_memory.is_some()
                && self.architecture == Architecture::X86_64;
            let register = self.architecture.arguments()[usize::from(is_second)];
            state[register] = Value::exact(Base::Object(ty), 0);
        }
        state
    }

    /// The registers that may point to the memory for a result. On AArch64 that is X8, but LLVM
    /// makes it an ordinary first argument where it knows every caller.
    fn result_registers(&self) -> Vec<Register> {
        let first = self.architecture.arguments()[0];
        let entry = self.graph.blocks[self.graph.entry].instructions.start;
        let may_be_first = self.function.language == Some(Language::Rust)
            && !self.graph.may_use(Register(8))
            && self.stated[entry].iter().all(|it| it.register != first);
        match self.architecture {
            Architecture::X86_64 => vec![first],
            Architecture::Aarch64 if may_be_first => vec![Register(8), first],
            Architecture::Aarch64 => vec![Register(8)],
        }
    }

    /// Takes a state from the start of a block to its end, listing the objects touched if asked.
    pub fn run(&mut self, block: &Block, state: &mut State, mut found: Option<&mut Accesses>) {
        let mut multiples = Multiples::new();
        for index in block.instructions.clone() {
            let Decoded { address, step, .. } = &self.graph.instructions[index];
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

    /// The object that an instruction's access lies in.
    fn traced(&mut self, index: usize, state: &State) -> Option<TracedAccess> {
        let Decoded { address: code, step, .. } = &self.graph.instructions[index];
        // While the frame grows or shrinks, its variables are not where they are said to be.
        let access =
            step.access.filter(|_| !step.written.contains(self.architecture.stack_pointer()))?;
        let traced = self.object_at(self.address(index, access, state), *code, state)?;
        Some(TracedAccess { size: access.operand.size, ..traced })
    }

    fn execute(&mut self, index: usize, state: &mut State) {
        self.fuel.spend(1 + self.stated[index].len());
        let Decoded { address: code, step, .. } = &self.graph.instructions[index];
        let address =
            step.access.map_or(Value::UNKNOWN, |access| self.address(index, access, state));
        let mut results = [None; 3];
        for (result, effect) in results.iter_mut().zip(step.effects()) {
            *result = self.result(effect, address, *code, state);
        }
        for effect in step.effects() {
            if let Effect::Store { from: Some(from), offset } = effect
                && let Base::Allocation(_) = state[from].base
                && let Some(place) = self.object_at(address.shifted(offset.into()), *code, state)
                && let Some(typed) = self.pointer_in(&place)
            {
                self.learn(state[from], typed);
            }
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
            self.call(index, callee, state);
        }
    }

    pub fn is_frame_register(&self, register: Register) -> bool {
        let frame_pointer = if self.architecture == Architecture::X86_64 { 6 } else { 29 };
        register == self.architecture.stack_pointer() || register.0 == frame_pointer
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
                let address = address.shifted(offset.into());
                let loaded = self.load(address, code, state);
                let is_open = !loaded.is_address() && self.function.language == Some(Language::Go);
                let asserted = is_open.then(|| self.asserted(address, code, to)).flatten();
                (to, asserted.unwrap_or(loaded))
            }
            Effect::AddLoaded { to } => (to, state[to].plus(self.load(address, code, state))),
            Effect::ThreadPointer { to } => (to, self.catalog.thread_pointer()),
            Effect::Store { .. } => return None,
        })
    }

    fn address(&self, index: usize, access: Access, state: &State) -> Value {
        match (access.address, access.segment) {
            (Some(sum), None) => self
                .stated_address(index, sum, state)
                .unwrap_or_else(|| self.sum(sum, false, state)),
            (Some(sum), Some(SegmentBase::Fs)) => {
                let index = sum.index.map_or(Value::ZERO, |it| state[it.register].scaled(it));
                self.catalog
                    .thread_pointer()
                    .shifted(sum.constant)
                    .plus(held(sum.base, state))
                    .plus(index)
            }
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
        match address.exactly(Base::Image).and_then(|at| self.catalog.got_slot(at as u64)) {
            Some(GotSlot::Address(variable)) => return Value::exact(Base::Image, variable as i64),
            Some(GotSlot::ThreadDistance(offset)) => return self.catalog.thread_distance(offset),
            // On x86-64 the thread pointer points to itself.
            _ if self.architecture == Architecture::X86_64
                && address == self.catalog.thread_pointer() =>
            {
                return address;
            }
            _ => {}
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
    pub fn pointer_in(&mut self, TracedAccess { ty, at, .. }: &TracedAccess) -> Option<Value> {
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
            Base::Zero | Base::Unreached | Base::Allocation(_) => return None,
        };
        Some(TracedAccess { ty, at: Value { offset, holder, ..address }, variable, size: None })
    }

    /// The variable in the frame at an offset, and the offset in it. Variables may share a slot.
    fn local_at(&mut self, offset: i64, code: u64, state: &State) -> Option<(&'m Local, i64)> {
        let found = self.slots.at(offset, code, state, self.fuel)?;
        let types = self.catalog.source.types();
        let &(largest, at) = found.iter().rev().max_by_key(|(it, _)| types[it.ty].size)?;
        let agrees = |(it, _): &(&Local, i64)| {
            !types[it.ty].is_record() || types[it.ty].is_same(&types[largest.ty])
        };
        found.iter().all(agrees).then_some((largest, at))
    }
}

pub(super) fn value_of(
    Pointee { ty, stride, holder }: Pointee,
    catalog: &mut Catalog<'_>,
) -> Value {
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
