//! Names for what a lock's or an atomic's function works on, from what its callers passed.

use std::rc::Rc;

use hashbrown::HashMap;

use super::flow::{Argument, ArgumentUses, TracedAccess};
use super::types::Shape;
use super::{DataName, DataNames, FieldKind, Language, Layout};
use crate::elf::Elf;
use crate::instruction::{Flow, Register};
use crate::module::{ModuleAddress, ModuleId};

/// The lengths of a direct call on AArch64 and on x86-64.
const CALL_LENGTHS: [u8; 2] = [4, 5];

/// The C library takes a lock in a helper of a helper.
const DEEPEST_SEARCH: usize = 2;

/// What has been read of functions that are called.
#[derive(Default)]
pub(super) struct Callees {
    /// By the entry point.
    uses: HashMap<(ModuleId, u64), Option<Rc<ArgumentUses>>>,
    /// The entry points that a stub may lead to in some module.
    behind_stubs: HashMap<(ModuleId, u64, ModuleId), Vec<u64>>,
}

/// Where an access is, counted from one argument of a call.
#[derive(Clone, Copy)]
struct Trace {
    argument: Argument,
    /// An indirect call may have led to a function that changed the argument and then jumped on.
    has_indirect_call: bool,
}

impl DataNames<'_> {
    /// Like [`Self::infer`], for code that works on an argument whose type only a caller knows:
    /// a lock function, or the helper that AArch64 compilers call for each atomic operation.
    ///
    /// `returns` are the return addresses, innermost first. The argument is followed outwards
    /// until a name `is_enough`, or else as far as it can be.
    pub fn infer_from_callers(
        &mut self,
        code: ModuleAddress,
        returns: &[ModuleAddress],
        address: u64,
        is_enough: impl Fn(&DataName) -> bool,
    ) -> Option<DataName> {
        let size = self.symbols.operand(code)?.size;
        let (mut best, mut inner, mut trace) = (self.infer(code, address), code, None);
        let mut inner_name = best.clone();
        for (depth, &outer) in returns.iter().enumerate() {
            if best.as_ref().is_some_and(&is_enough) {
                break;
            }
            if depth == 0 || trace.is_some() {
                trace = self.trace(inner, outer, trace);
            }
            let traced = trace.and_then(|Trace { argument, has_indirect_call }| {
                let name = self.name_passed(outer, argument, size, address)?;
                (!has_indirect_call || name.kind != FieldKind::Plain).then_some(name)
            });
            inner_name = traced.or_else(|| self.name_same_lock(outer, &inner_name?, size, address));
            // A caller that sees the data as less than the callee did has only cast it.
            let breadth = |name: &DataName| {
                let has_owner = name.type_name.is_some() || name.variable_or_holder().is_some();
                (name.layout.as_ref().map(Layout::size), has_owner)
            };
            let is_wider =
                |name: &DataName| best.as_ref().is_none_or(|it| breadth(name) >= breadth(it));
            best = inner_name.clone().filter(is_wider).or(best);
            inner = outer;
        }
        best
    }

    /// How far into its function's first argument the instruction at `code` accesses.
    pub fn offset_in_first_argument(&mut self, code: ModuleAddress) -> Option<u64> {
        let binary = self.symbols.binary(code.module)?;
        let (address, first) = (binary.address(code.offset)?, first_argument(binary.image()?)?);
        let uses = self.argument_uses(code.module, binary.table().function(address)?.start)?;
        uses.touched.get(&address).filter(|it| it.register == first)?.offset.try_into().ok()
    }

    /// The calls in the function around `within` that pass what the instruction at `code` accesses
    /// on to it, by their return addresses, and what each of them passes.
    pub fn calls_to(
        &mut self,
        code: ModuleAddress,
        within: ModuleAddress,
        address: u64,
    ) -> Option<Vec<(ModuleAddress, Option<DataName>)>> {
        let at = self.symbols.binary(within.module)?.address(within.offset)?;
        let size = self.symbols.operand(code)?.size;
        let returns = self.accesses_around(within.module, at)?.returns.clone();
        let calls = returns.into_iter().filter_map(|after| {
            let outer = ModuleAddress {
                offset: within.offset.wrapping_add(after).wrapping_sub(at),
                ..within
            };
            let entries = self.called_before(outer, code.module)?;
            let argument =
                entries.into_iter().find_map(|it| self.reach(code, it, DEEPEST_SEARCH))?;
            Some((outer, self.name_passed(outer, argument, size, address)))
        });
        Some(calls.collect())
    }

    /// The argument of a function that it, or one that it calls, accesses at `code`.
    fn reach(&mut self, code: ModuleAddress, entry: u64, depth: usize) -> Option<Argument> {
        let binary = self.symbols.binary(code.module)?;
        let uses = self.argument_uses(code.module, entry)?;
        uses.touched.get(&binary.address(code.offset)?).copied().or_else(|| {
            let deeper = depth.checked_sub(1)?;
            uses.passed.iter().find_map(|(&(after, register), passed)| {
                let inner = self.reach(code, *uses.called.get(&after)?, deeper)?;
                passed.shifted(inner.offset.into()).filter(|_| inner.register == register)
            })
        })
    }

    /// The entry points in a module that the call before an address may lead to, if it is direct.
    /// A stub for another module's function is not: that one has jumped on.
    fn called_before(&mut self, after: ModuleAddress, module: ModuleId) -> Option<Vec<u64>> {
        let (callee, caller) = (self.symbols.binary(module)?, self.symbols.binary(after.module)?);
        let target = direct_call_before(caller.image()?, caller.address(after.offset)?)?;
        let Some(name) = caller.table().stub_name(target) else {
            return Some(Vec::from_iter((module == after.module).then_some(target)));
        };
        let known = self.callees.behind_stubs.entry((after.module, target, module));
        let entries = known.or_insert_with(|| callee.table().functions_named(name));
        (!entries.is_empty()).then(|| entries.clone())
    }

    /// Follows an access out to the call that returns to `outer`. `inner` is the access itself or,
    /// with the trace so far, the return address in the function that was called there.
    fn trace(
        &mut self,
        inner: ModuleAddress,
        outer: ModuleAddress,
        so_far: Option<Trace>,
    ) -> Option<Trace> {
        let callee = self.symbols.binary(inner.module)?;
        let (at, called) = (callee.address(inner.offset)?, self.called_before(outer, inner.module));
        let has_indirect_call = called.is_none() || so_far.is_some_and(|it| it.has_indirect_call);
        let by_symbol = || callee.table().function(at.checked_sub(so_far.is_some().into())?);
        let entries = called.or_else(|| Some(vec![by_symbol()?.start]))?;
        let argument = entries.into_iter().find_map(|entry| {
            let uses = self.argument_uses(inner.module, entry)?;
            let Some(Trace { argument, .. }) = so_far else {
                return uses.touched.get(&at).copied();
            };
            uses.passed.get(&(at, argument.register))?.shifted(argument.offset.into())
        })?;
        Some(Trace { argument, has_indirect_call })
    }

    fn argument_uses(&mut self, module: ModuleId, entry: u64) -> Option<Rc<ArgumentUses>> {
        let binary = self.symbols.binary(module)?;
        let uses = self.callees.uses.entry((module, entry));
        uses.or_insert_with(|| ArgumentUses::of(binary, entry).map(Rc::new)).clone()
    }

    fn name_passed(
        &mut self,
        return_address: ModuleAddress,
        argument: Argument,
        size: Option<u16>,
        address: u64,
    ) -> Option<DataName> {
        let module = return_address.module;
        let after = self.symbols.binary(module)?.address(return_address.offset)?;
        let accesses = self.accesses_around(module, after.checked_sub(1)?)?;
        let passed = accesses.passed.get(&(after, argument.register))?;
        let at = passed.at.shifted(argument.offset.into());
        let traced = TracedAccess { at, size, ..passed.clone() };
        self.name(module, after - 1, &traced, Some(address))
    }

    /// Code that keeps its argument on the stack cannot be traced, as in Go and without
    /// optimisation. If it works on a lone lock, that is the lock which it was passed first.
    fn name_same_lock(
        &mut self,
        return_address: ModuleAddress,
        inner: &DataName,
        size: Option<u16>,
        address: u64,
    ) -> Option<DataName> {
        let lock = inner.layout.as_ref().filter(|it| is_lone_lock(it))?;
        let register = match lock.language() {
            Some(Language::Go) => Register(0),
            _ => first_argument(self.symbols.binary(return_address.module)?.image()?)?,
        };
        let argument = Argument { register, offset: inner.offset.try_into().ok()? };
        let name = self.name_passed(return_address, argument, size, address)?;
        let is_at_start = name.offset.checked_sub(name.field_bytes.start) == Some(inner.offset);
        (is_at_start && name.kind == inner.kind).then_some(name)
    }
}

impl DataName {
    /// Whether another name for the same bytes is of an object that is part of this one's.
    pub fn holds(&self, inner: &Self) -> bool {
        let nested = self.layout.iter().flat_map(|layout| layout.nested_at(self.offset));
        let start = self.offset.checked_sub(inner.offset);
        nested
            .into_iter()
            .any(|it| Some(it.start) == start && Some(&it.layout) == inner.layout.as_ref())
    }
}

/// Whether it is a lock or an atomic, or a struct with nothing but one in it.
fn is_lone_lock(layout: &Layout) -> bool {
    match &layout.0.shape {
        _ if layout.kind() != FieldKind::Plain => true,
        Shape::Record(members) => {
            matches!(&members[..], [only] if is_lone_lock(&Layout(only.ty.clone())))
        }
        _ => false,
    }
}

fn first_argument(image: &Elf) -> Option<Register> {
    Some(image.architecture()?.arguments()[0])
}

/// The target of the call that returns to an address, if that is fixed.
fn direct_call_before(image: &Elf, after: u64) -> Option<u64> {
    CALL_LENGTHS.into_iter().find_map(|length| {
        let start = after.checked_sub(length.into())?;
        let step = image.architecture()?.step(image.bytes_at(start)?, start)?;
        let Flow::Call(target) = step.flow else { return None };
        target.filter(|_| step.length == length)
    })
}
