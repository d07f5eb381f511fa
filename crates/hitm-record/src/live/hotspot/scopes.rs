//! What the compiler kept of a compiled method's source.
//!
//! It keeps a position in each inlined method only where a thread can stop: at calls, at polls for
//! safepoints, and at the traps that leave the compiled code.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use super::code_cache::Blob;
use super::methods::{Method, Use};
use super::numbers::Numbers;
use super::vm::Vm;

/// Compilers stop inlining far earlier.
const DEEPEST: usize = 64;
/// Beyond this many, a call that left no trace stands for all that its callee does.
const MOST_UNTRACED: usize = 128;

/// A method's address and a position in it, and the same in each method inlined there.
/// Paths sort in the order of the bytecode.
pub type Path = Vec<(u64, u32)>;

#[derive(Default)]
pub struct Scopes {
    /// By the address of a poll, or the one after a call.
    pub stops: BTreeMap<u64, Path>,
    /// By the address of an access that stands for a check for null: where its fault leads.
    pub null_checks: BTreeMap<u64, u64>,
    pub methods: BTreeMap<u64, Method>,
    /// Each use of memory in each inlined method, in order.
    pub uses: Vec<(Path, Use)>,
}

impl Scopes {
    /// `returns` are the addresses after the calls that are left in the code.
    pub fn read(vm: &Vm, blob: &Blob, root: u64, returns: &[u64]) -> Option<Self> {
        let offset = |field| blob.address.checked_add(vm.field::<u32>(blob.address, field)?.into());
        let size = |part: &Range<u64>| part.end.checked_sub(part.start);
        let methods = offset("nmethod::_metadata_offset")?
            ..vm.pointer(blob.address, "CompiledMethod::_scopes_data_begin")?;
        let stream = methods.end..offset("nmethod::_scopes_pcs_offset")?;
        let stops = stream.end..offset("nmethod::_dependencies_offset")?;
        let methods = vm.memory.array::<u64>(methods.start, size(&methods)? / 8)?;
        let stream = vm.memory.array::<u8>(stream.start, size(&stream)?)?;
        let mut scopes = Self::default();
        // Each `PcDesc` starts with its offsets in the code and in the stream, where 0 is none.
        for [pc, scope, ..] in vm.memory.array::<[u32; 4]>(stops.start, size(&stops)? / 16)? {
            if scope != 0 {
                let path = read_path(&stream, scope, &methods, vm.version)?;
                scopes.stops.insert(blob.code.start.checked_add(pc.into())?, path);
            }
        }
        // The pairs of offsets follow their number.
        let checks =
            offset("nmethod::_nul_chk_table_offset")?..offset("nmethod::_nmethod_end_offset")?;
        if let [count, pairs @ ..] = &vm.memory.array::<u32>(checks.start, size(&checks)? / 4)?[..]
        {
            let address = |offset: u32| blob.code.start.wrapping_add(offset.into());
            let pairs = pairs.as_chunks().0.iter().take(*count as usize);
            scopes.null_checks =
                pairs.map(|&[access, handler]| (address(access), address(handler))).collect();
        }
        for &method in scopes.stops.values().flatten().map(|(method, _)| method).chain([&root]) {
            if let Entry::Vacant(entry) = scopes.methods.entry(method) {
                entry.insert(vm.method(method)?);
            }
        }
        scopes.list_uses(root, returns, |method| vm.method(method));
        Some(scopes)
    }

    /// A call that has left neither a call nor a stop in the code was inlined without a trace.
    pub fn list_uses(&mut self, root: u64, returns: &[u64], read: impl Fn(u64) -> Option<Method>) {
        let levels = self
            .stops
            .values()
            .flat_map(|path| (0..path.len()).map(|depth| (&path[..depth], path[depth].0)));
        let traced = BTreeSet::from_iter(levels.chain([(&[][..], root)]));
        let with_stops = BTreeSet::from_iter(traced.iter().map(|&(call, _)| call));
        let left =
            BTreeSet::from_iter(returns.iter().filter_map(|address| self.stops.get(address)));
        let mut inlined =
            VecDeque::from_iter(traced.iter().map(|&(call, method)| (call.to_vec(), method)));
        let mut untraced = 0;
        while let Some((call, method)) = inlined.pop_front() {
            for (position, used) in self.methods[&method].uses.clone() {
                let path = [&call[..], &[(method, position)]].concat();
                match used {
                    Use::Call { .. } if with_stops.contains(&path[..]) => continue,
                    Use::Call { callee: Some(callee), .. }
                        if untraced < MOST_UNTRACED && !left.contains(&path) =>
                    {
                        untraced += 1;
                        if !self.methods.contains_key(&callee) {
                            self.methods.extend(read(callee).map(|method| (callee, method)));
                        }
                        if self.methods.contains_key(&callee) {
                            inlined.push_back((path, callee));
                            continue;
                        }
                    }
                    _ => {}
                }
                self.uses.push((path, used));
            }
        }
        self.uses.sort_by(|a, b| a.0.cmp(&b.0));
    }
}

/// A scope starts with that of its caller, its method counted from 1, and its position plus 1.
fn read_path(stream: &[u8], mut scope: u32, methods: &[u64], version: u32) -> Option<Path> {
    let mut path = Path::new();
    while scope != 0 {
        let mut numbers =
            Numbers::new(stream.get(scope as usize..).filter(|_| path.len() < DEEPEST)?, version);
        scope = numbers.unsigned()?;
        let method = *methods.get(numbers.unsigned()?.checked_sub(1)? as usize)?;
        path.push((method, numbers.unsigned()?.saturating_sub(1)));
    }
    path.reverse();
    Some(path)
}
