//! Which variable, struct and field an access is to.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use hitm_recording::PAGE_SIZE;
use hitm_support::tables::top::Top;
use hitm_symbols::module::ModuleAddress;
use hitm_symbols::naming::{ArrayElement, DataName, DataNames, FieldKind, Global, Layout};

use super::by_callers::Answers;
use super::idioms::{is_specific, is_wrapper, plain};
use super::objects::{KnownObjects, Visits};
use super::sightings::{Sighting, Sightings};
use crate::context::Context;
use crate::evidence::instructions::Instructions;
use crate::evidence::kept_access::ProcessAddress;
use crate::findings::images::Images;

/// Each inference reads a function's DWARF and code, so only the costliest instructions get one.
const MOST_INFERRED: usize = 1024;

/// A name for the bytes at an offset in a line.
#[derive(Clone)]
pub(crate) struct Named {
    pub offset: u64,
    pub size: Option<u16>,
    pub name: Option<Arc<DataName>>,
}

/// What is the same for a field in every object of its type.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FieldKey {
    /// The type or, for data that is no struct, the variable.
    owner: String,
    path: Option<String>,
}

impl FieldKey {
    pub fn of(name: &DataName) -> Option<Self> {
        let owner = name.type_name.as_deref().or(name.variable_or_holder())?;
        Some(Self { owner: owner.into(), path: name.field_pattern.clone() })
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }
}

/// An object that overlaps a line.
pub(crate) struct Object {
    /// Its bytes, counted from the start of the line.
    pub bytes: Range<i64>,
    pub layout: Layout,
}

impl Named {
    /// The object that a name other than a global's implies, if the name tells where that starts.
    fn object(&self) -> Option<Object> {
        let name =
            self.name.as_ref().filter(|name| !name.has_unknown_index && name.variable.is_none())?;
        let (layout, start) =
            (name.layout.clone()?, (self.offset as i64).checked_sub_unsigned(name.offset)?);
        Some(Object { bytes: start..start.checked_add_unsigned(layout.size())?, layout })
    }

    /// Its field's bytes, counted from the start of the line.
    fn field_bytes(&self) -> Option<Range<i64>> {
        let name = self.name.as_ref()?;
        let in_line =
            |offset: u64| offset.wrapping_sub(name.offset).wrapping_add(self.offset) as i64;
        Some(in_line(name.field_bytes.start)..in_line(name.field_bytes.end))
    }

    /// What it tells of another access to its line: one to the same lock or atomic, or to the
    /// same element of an array whose index is unknown.
    fn name_for(&self, other: &Self) -> Option<DataName> {
        let name = self.name.as_deref().filter(|name| name.inferred)?;
        let distance = other.offset as i64 - self.offset as i64;
        let offset = name.offset.checked_add_signed(distance)?;
        let in_element = |array: &ArrayElement| array.offset.checked_add_signed(distance);
        let mut array = name.array.clone();
        if let Some(array) = &mut array {
            array.offset = in_element(array).filter(|&it| it < array.element.size())?;
        }
        if name.kind != FieldKind::Plain && name.field_bytes.contains(&offset) {
            return Some(DataName { offset, array, ..name.clone() });
        }
        let layout = name.layout.as_ref().filter(|_| name.has_unknown_index && array.is_some())?;
        let found = layout.name_at(offset, other.size)?;
        let (variable, holder) = (name.variable.clone(), name.holder.clone());
        let (field, has_unknown_index, inferred) = (found.field_pattern.clone(), true, true);
        let array = found.array.clone().map(|mut array| {
            array.index = None;
            array
        });
        Some(DataName { variable, holder, field, has_unknown_index, inferred, array, ..found })
    }
}

impl Object {
    fn name_of(&self, access: &Named) -> Option<DataName> {
        let offset = Some(access.offset as i64).filter(|it| self.bytes.contains(it))?;
        let name = self.layout.name_at((offset - self.bytes.start) as u64, access.size)?;
        Some(plain(DataName { inferred: true, ..name }))
    }

    /// Whether an access takes some of its bytes for a struct that it has no room for.
    fn is_contradicted_by(&self, access: &Named) -> bool {
        let own = access.name.as_deref().filter(|it| it.variable.is_none() && is_specific(it));
        own.zip(self.name_of(access)).is_some_and(|(own, implied)| {
            let is_in_buffer = implied.array.as_ref().is_some_and(|it| it.element.size() == 1);
            !is_in_buffer && !implied.holds(own) && !own.holds(&implied)
        })
    }
}

/// The outermost objects that some accesses to one line imply. Objects that contradict each
/// other, as when memory was reused, are left out.
pub(crate) fn objects<'a>(accesses: impl Iterator<Item = &'a Named>) -> Vec<Object> {
    let accesses = Vec::from_iter(accesses);
    let mut all = Vec::from_iter(accesses.iter().filter_map(|access| access.object()));
    all.sort_by_key(|object| (object.bytes.start, std::cmp::Reverse(object.bytes.end)));
    all.dedup_by(|inner, outer| match inner.bytes == outer.bytes {
        true => inner.layout == outer.layout,
        false => inner.bytes.end <= outer.bytes.end,
    });
    let overlapping = |a: &Object| {
        all.iter().filter(|b| a.bytes.start < b.bytes.end && b.bytes.start < a.bytes.end).count()
    };
    let is_clear = Vec::from_iter(all.iter().map(|object| {
        overlapping(object) == 1 && !accesses.iter().any(|it| object.is_contradicted_by(it))
    }));
    all.into_iter()
        .zip(is_clear)
        .filter_map(|(object, is_clear)| is_clear.then_some(object))
        .collect()
}

/// Names accesses to one line by the objects that the others imply.
///
/// A lock is taken in a library that knows nothing of the struct around it, and a list's code sees
/// only its own node. The program's accesses to the same line tell the rest.
pub(crate) fn name_by_neighbours(accesses: &mut [&mut Named]) {
    name_by_fields(accesses);
    for object in objects(accesses.iter().map(|access| &**access)) {
        for access in accesses.iter_mut() {
            let Some(name) = object.name_of(access) else { continue };
            let (implied, layout) =
                (Named { name: Some(Arc::new(name)), ..access.clone() }, &object.layout);
            let is_better = match access.name.as_deref() {
                Some(own) if own.variable.is_some() || own.layout.as_ref() == Some(layout) => false,
                Some(own) if own.type_name.is_some() => {
                    access.field_bytes() == implied.field_bytes()
                }
                _ => true,
            };
            if is_better {
                **access = implied;
            }
        }
    }
}

/// Names accesses by others to the same field or element, where all those agree.
fn name_by_fields(accesses: &mut [&mut Named]) {
    let merit = |access: &Named| {
        let name = access.name.as_deref().filter(|name| FieldKey::of(name).is_some())?;
        Some((is_specific(name), name.type_name.as_deref().is_some_and(is_wrapper)))
    };
    let mut known =
        Vec::from_iter(accesses.iter().filter_map(|it| Some((merit(it)?, (**it).clone()))));
    known.dedup_by(|a, b| (a.1.offset, &a.1.name) == (b.1.offset, &b.1.name));
    known.sort_by_key(|(merit, _)| std::cmp::Reverse(*merit));
    for access in accesses {
        let own = merit(access);
        let better =
            known.iter().filter(|(merit, _)| Some(*merit) > own && own < Some((true, false)));
        let mut names = better.filter_map(|(merit, other)| Some((merit, other.name_for(access)?)));
        let Some((best, name)) = names.next() else { continue };
        if names.all(|(merit, other)| merit < best || FieldKey::of(&other) == FieldKey::of(&name)) {
            access.name = Some(Arc::new(name));
        }
    }
}

/// The bytes of a field that is a lock, counted from the access.
fn lock_bytes(name: &DataName) -> Option<Range<i64>> {
    let from_access = |byte: u64| i16::try_from(byte.checked_signed_diff(name.offset)?).ok();
    let (start, end) = (from_access(name.field_bytes.start)?, from_access(name.field_bytes.end)?);
    (name.kind == FieldKind::Lock).then_some(start.into()..end.into())
}

pub(crate) struct Namer<'a> {
    pub(super) context: Context<'a>,
    instructions: &'a Instructions<'a>,
    pub(super) names: DataNames<'a>,
    pub(super) images: Images<'a>,
    pub(super) objects: KnownObjects,
    pub sightings: Arc<Sightings>,
    pub(super) answers: Answers,
    allowed: HashSet<ModuleAddress>,
    inferred: HashMap<(ModuleAddress, u64), Option<Arc<DataName>>>,
}

impl<'a> Namer<'a> {
    pub fn new(context: Context<'a>, instructions: &'a Instructions<'a>) -> Self {
        Self {
            context,
            instructions,
            names: DataNames::new(context.symbols),
            sightings: Arc::default(),
            answers: Answers::default(),
            images: Images::new(context.timeline),
            objects: KnownObjects::new(),
            allowed: HashSet::new(),
            inferred: HashMap::new(),
        }
    }

    /// Lets the costliest of some instructions be used for inference, up to a share of the limit.
    pub fn allow(
        &mut self,
        costs: impl IntoIterator<Item = (ModuleAddress, u64)>,
        share_of_limit: usize,
    ) {
        let most = (MOST_INFERRED / share_of_limit).min(MOST_INFERRED - self.allowed.len());
        let mut costliest = Top::new(most);
        for (at, cost) in costs.into_iter().filter(|(at, _)| !self.allowed.contains(at)) {
            costliest.offer((cost, Reverse(at)), || at);
        }
        self.allowed.extend(costliest.into_sorted().into_iter().map(|(_, at)| at));
    }

    /// The instructions that inference may use.
    pub fn allowed(&self) -> &HashSet<ModuleAddress> {
        &self.allowed
    }

    /// Does on all threads most of what it takes to name some instructions' accesses.
    pub fn prepare(&mut self, accesses: impl IntoIterator<Item = (ModuleAddress, ProcessAddress)>) {
        let mut wanted = HashSet::new();
        for (code, data) in accesses {
            if self.allowed.contains(&code)
                && !wanted.contains(&code)
                && self.instructions.any_operand(code).is_some()
                && !self.is_global(data)
            {
                wanted.insert(code);
            }
        }
        self.names.prepare(Vec::from_iter(wanted));
    }

    /// `code` is the instruction, if the sample's address is exactly that.
    pub fn name(&mut self, code: Option<ModuleAddress>, data: ProcessAddress) -> Named {
        let operand = code.and_then(|at| self.instructions.any_operand(at));
        let size = operand.and_then(|operand| operand.size);
        let global =
            self.images.at(data).and_then(|image| self.names.global(image, data.address, size));
        let name = global
            .map(plain)
            .map(Arc::new)
            .or_else(|| self.infer(code.filter(|_| operand.is_some())?, data));
        Named { offset: data.address % self.context.line_size, size, name }
    }

    /// Names the two accesses of one line that explain it.
    pub fn name_pair(
        &mut self,
        code: [Option<ModuleAddress>; 2],
        data: [ProcessAddress; 2],
    ) -> [Named; 2] {
        let mut pair = [0, 1].map(|side| self.name(code[side], data[side]));
        name_by_neighbours(&mut pair.each_mut());
        self.name_by_objects(data.map(Visits::at).into_iter().zip(&mut pair));
        pair
    }

    /// Names a pair that has no name of its own by what else was seen on its line, as its rows will be.
    pub fn name_by_line(&mut self, pair: &mut [Named; 2], data: ProcessAddress) {
        const MOST_ASKED: usize = 8;
        let sightings = self.sightings.clone();
        let mut seen = Vec::from_iter(sightings.on(data.line(self.context)));
        seen.sort_by_key(|it| std::cmp::Reverse(it.samples));
        let others = seen.into_iter().take(MOST_ASKED);
        let name =
            |it: &Sighting| self.name(sightings[it.site].code.module_address(), sightings.data(it));
        let mut others = Vec::from_iter(others.map(name));
        name_by_neighbours(&mut Vec::from_iter(pair.iter_mut().chain(&mut others)));
    }

    pub(super) fn is_global(&mut self, data: ProcessAddress) -> bool {
        self.images.at(data).is_some_and(|it| self.names.global(it, data.address, None).is_some())
    }

    /// The lock that an address is in, if a global's type says so.
    pub fn global_lock(&mut self, data: ProcessAddress) -> Option<Range<i64>> {
        lock_bytes(&self.names.global(self.images.at(data)?, data.address, None)?)
    }

    /// The lock that an instruction accesses, if the types that it works on say so.
    pub fn inferred_lock(
        &mut self,
        code: ModuleAddress,
        data: ProcessAddress,
    ) -> Option<Range<i64>> {
        lock_bytes(&self.names.infer(code, data.address)?)
    }

    /// How far into its function's first argument an instruction accesses.
    pub fn offset_in_argument(&mut self, code: ModuleAddress) -> Option<u64> {
        self.names.offset_in_first_argument(code)
    }

    /// The variables that overlap a line.
    pub fn globals(&mut self, line: ProcessAddress) -> Vec<Global> {
        let addresses = line.address..line.address.saturating_add(self.context.line_size);
        self.images
            .at(line)
            .map(|image| self.names.globals_in(image, addresses))
            .unwrap_or_default()
    }

    fn infer(&mut self, code: ModuleAddress, data: ProcessAddress) -> Option<Arc<DataName>> {
        self.allowed.get(&code)?;
        // An inference depends on no more of the address than its offset in a page.
        let key = (code, data.address % PAGE_SIZE);
        let own = self.inferred.get(&key).cloned().unwrap_or_else(|| {
            let name = self.names.infer(code, data.address);
            let name = name.map(|name| Arc::new(self.as_users_say(name, &[code])));
            self.inferred.insert(key, name.clone());
            name
        });
        self.name_by_callers(code, data, own.as_deref()).or(own)
    }
}
