//! What an object holds, by its class and by the types of the pointers that lead to it.
//!
//! A pointer can outlive its object, and then point to the next tenant of the memory. So its type
//! must suit the object's size, its class, and what the code takes it for.

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_recording::objects::{Holder, LiveField, LiveObject};
use hitm_recording::timeline::Space;
use hitm_symbols::naming::{ArrayElement, DataName, FieldKind, Layout, Pointer, is_library_type};

use crate::evidence::kept_access::ProcessAddress;
use crate::names::data_names::{Named, Namer};

/// glibc's allocator adds less than this to a size, and less than a page to one that it maps.
const ROUNDING: u64 = 32;
const OWN_PADDING: u64 = 128;
const SMALLEST_MAPPED: u64 = 128 << 10;
const MAPPED_ROUNDING: u64 = 4096 + ROUNDING;

/// What the debug information says of each object that was asked about.
pub(crate) type KnownObjects = HashMap<(Space, LiveObject), Rc<Types>>;

pub(crate) struct Types {
    class: Option<Layout>,
    /// Each with the address that it holds.
    pointers: Vec<(Pointer, u64)>,
}

/// An access, and its name so far.
pub(super) struct Witness {
    address: u64,
    pub name: Option<Arc<DataName>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Testimony {
    Confirms,
    /// It sees a larger struct, which starts with this one.
    KnowsMore,
    Contradicts,
    Silent,
}

/// Some objects of one type, side by side.
struct Run {
    element: Layout,
    start: u64,
    /// How many there is room for, if they are an array.
    count: Option<u64>,
    is_count_exact: bool,
    /// Whether they use all of the room.
    fills: bool,
}

#[derive(Default)]
pub(super) struct Content {
    pub pointer: Option<Pointer>,
    run: Option<Run>,
}

/// How many bytes may be left over in an allocation of this size.
fn slack(room: u64, is_rounded: bool) -> u64 {
    match (is_rounded, room) {
        (false, _) => 0,
        (true, SMALLEST_MAPPED..) => MAPPED_ROUNDING - 1,
        (true, _) => ROUNDING - 1,
    }
}

impl Witness {
    pub fn of(data: ProcessAddress, named: &Named) -> Self {
        Self { address: data.address, name: named.name.clone() }
    }
}

impl Run {
    fn new(element: Layout, start: u64, object: &LiveObject, may_repeat: bool) -> Option<Self> {
        let (room, size) = (object.end().checked_sub(start)?, element.size());
        let (most, slack) =
            (room.checked_div(size).filter(|&it| it > 0)?, slack(room, object.is_rounded));
        // A program that aligns an array by itself asks for more than that needs.
        let slack = slack + if start > object.start { OWN_PADDING } else { 0 };
        let is_array = may_repeat && !element.is_open_ended() && room % size <= slack;
        let fills = is_array || element.is_open_ended() || room - size <= slack;
        let count = is_array.then_some(most);
        Some(Self { element, start, count, is_count_exact: size > slack, fills })
    }

    /// The index of the element at an address, and the offset in it.
    fn place(&self, address: u64) -> Option<(u64, u64)> {
        let (offset, size) = (address.checked_sub(self.start)?, self.element.size());
        match self.count {
            Some(count) => (offset / size < count).then_some((offset / size, offset % size)),
            None => (offset < size || self.element.is_open_ended()).then_some((0, offset)),
        }
    }

    fn hear(&self, Witness { address, name }: &Witness) -> Testimony {
        let Some((name, seen)) = name.as_ref().and_then(|it| Some((it, it.layout.as_ref()?)))
        else {
            return Testimony::Silent;
        };
        // An array is known by its elements, since code seldom knows their number.
        let (seen, offset) = match seen.elements() {
            Some((element, _)) if element.size() > 0 => {
                (element.clone(), name.offset % element.size())
            }
            _ => (seen.clone(), name.offset),
        };
        let inside =
            self.place(*address).map(|(_, within)| (self.element.nested_at(within), within));
        let is_inside = inside.as_ref().is_some_and(|(nested, within)| {
            let mut alike = nested.iter().filter(|it| it.layout == seen);
            alike.any(|it| name.has_unknown_index || it.start.checked_add(offset) == Some(*within))
        });
        let around = self.start.checked_sub(address.wrapping_sub(offset));
        let is_around = self.element.is_struct()
            && around.is_some_and(|start| {
                let nested = seen.nested_at(start);
                nested.iter().any(|it| it.start == start && it.layout == self.element)
            });
        let is_own = seen.is_struct() && !seen.name().is_some_and(is_library_type);
        match inside {
            _ if is_inside => Testimony::Confirms,
            _ if is_around => Testimony::KnowsMore,
            Some(_) if is_own => Testimony::Contradicts,
            _ => Testimony::Silent,
        }
    }

    fn is_heard(&self, witnesses: &[Witness], testimony: Testimony) -> bool {
        witnesses.iter().any(|witness| self.hear(witness) == testimony)
    }
}

impl Content {
    pub fn type_name(&self) -> Option<&str> {
        self.run.as_ref().filter(|run| run.fills)?.element.name()
    }

    pub fn count(&self) -> Option<u64> {
        self.run.as_ref().filter(|run| run.is_count_exact)?.count
    }

    /// The name of an access of `size` bytes, if this knows better than the access's code.
    pub fn name(&self, witness: &Witness, size: Option<u16>) -> Option<DataName> {
        let pattern = self.pointer.as_ref().map(|pointer| pointer.pattern.clone());
        let Some(run) = &self.run else {
            let is_all = self.pointer.as_ref().is_some_and(|it| !it.is_typed);
            let name =
                DataName { holder: pattern.map(|it| format!("*{it}")), ..DataName::default() };
            return (is_all && witness.name.is_none()).then_some(name);
        };
        let (index, offset) = run.place(witness.address)?;
        // Bytes are what memory of any type is passed around as.
        let is_raw = run.element.size() == 1 && size != Some(1);
        if is_raw || !matches!(run.hear(witness), Testimony::Confirms | Testimony::Silent) {
            return None;
        }
        let name = run.element.name_at(offset, size)?;
        let known_holder = || witness.name.as_ref()?.holder.clone();
        Some(match (run.count, &name.type_name) {
            (None, None) => DataName { holder: Some(format!("*{}", pattern?)), ..name },
            (None, Some(_)) => DataName { holder: pattern, ..name },
            (Some(count), None) => {
                let name = run.element.array(count).name_at(witness.address - run.start, size)?;
                DataName { holder: pattern.or_else(known_holder), ..name }
            }
            // The pattern and the layout are the element's, as in a name that comes from code.
            (Some(count), Some(_)) => {
                let count = run.is_count_exact.then_some(count);
                let element = ArrayElement::new(run.element.clone(), count, index, offset);
                let path = name.field.as_deref().map_or(String::new(), |it| format!(".{it}"));
                DataName {
                    holder: pattern.or_else(known_holder),
                    field: Some(format!("[{index}]{path}")),
                    array: name.array.or(Some(element)),
                    ..name
                }
            }
        })
    }
}

impl Namer<'_> {
    /// `data` is any address in the object's process, at a time when that has the object.
    pub(super) fn content(
        &mut self,
        data: ProcessAddress,
        object: &LiveObject,
        witnesses: &[Witness],
    ) -> Content {
        let types = self.types(data, object);
        let class = types.class.clone().and_then(|class| {
            let is_repeated = object.elements.as_ref().is_some_and(|it| it.size == class.size());
            Run::new(class, object.start, object, is_repeated)
        });
        let of_class = types.class.as_ref().and_then(|class| class.name_at(0, None));
        let of_class = [Witness { address: object.start, name: of_class.map(Arc::new) }];
        let is_heard = |run: &Run, testimony| {
            run.is_heard(witnesses, testimony) || run.is_heard(&of_class, testimony)
        };
        let typed = types.pointers.iter().filter_map(|(pointer, start)| {
            let element = pointer.target.clone()?;
            let first_end = start.saturating_add(element.size());
            let is_beyond = witnesses.iter().any(|witness| witness.address >= first_end);
            let room = object.end().saturating_sub(first_end);
            let is_long = !element.is_struct() && room > slack(room, object.is_rounded);
            // What follows a class with virtual functions may be the rest of a derived one.
            let is_lone_class =
                *start == object.start && object.class.is_some() && object.elements.is_none();
            let may_repeat = pointer.is_sequence || (is_beyond || is_long) && !is_lone_class;
            let run = Run::new(element, *start, object, may_repeat)?;
            let is_confirmed =
                is_heard(&run, Testimony::Confirms) || is_heard(&run, Testimony::KnowsMore);
            let may_be_base = is_lone_class && run.element.is_struct();
            let suits = (is_confirmed || run.fills || may_be_base)
                && !is_heard(&run, Testimony::Contradicts);
            suits.then_some((pointer, run, is_confirmed))
        });
        let mut typed = Vec::from_iter(typed);
        if typed.iter().any(|&(.., is_confirmed)| is_confirmed) {
            typed.retain(|&(.., is_confirmed)| is_confirmed);
        } else if typed.iter().any(|(_, run, _)| run.element != typed[0].1.element) {
            typed.clear();
        }
        let untyped = types.pointers.iter().map(|it| &it.0).find(|it| it.target.is_none());
        let (pointer, run) = match typed.into_iter().next() {
            Some((pointer, run, _)) => (Some(pointer), Some(run)),
            None => (untyped, None),
        };
        let is_derived = |class: &Run| match &run {
            Some(run) => class.element.size() > run.element.size(),
            None => true,
        };
        let run = class.filter(is_derived).or(run);
        Content { pointer: pointer.cloned(), run }
    }

    fn types(&mut self, data: ProcessAddress, object: &LiveObject) -> Rc<Types> {
        let key = (data.space, object.clone());
        if let Some(known) = self.objects.get(&key) {
            return known.clone();
        }
        let pointers = object.holders.iter().filter_map(|holder| {
            Some((self.pointer(data, holder)?, object.start.checked_add(holder.into)?))
        });
        let pointers = pointers.collect();
        let types = Rc::new(Types { pointers, class: self.class(data, object) });
        self.objects.insert(key, types.clone());
        types
    }

    fn pointer(&mut self, data: ProcessAddress, holder: &Holder) -> Option<Pointer> {
        let image = self.images.at(ProcessAddress { address: holder.global, ..data })?;
        let first = self.names.global_pointer(image, holder.global)?;
        holder.steps.iter().try_fold(first, |pointer, step| {
            let target = pointer.target.as_ref()?;
            let (size, slack) = (target.size(), slack(step.room, true));
            let is_whole = step.room >= size && step.room % size <= slack;
            let is_array = !target.is_open_ended()
                && is_whole
                && (pointer.is_sequence || step.offset >= size || step.room - size > slack);
            (step.room >= size).then(|| self.names.next_pointer(pointer, step.offset, is_array))?
        })
    }

    fn class(&mut self, data: ProcessAddress, object: &LiveObject) -> Option<Layout> {
        let (context, class) = (self.context, object.class.as_deref()?);
        if object.is_java() {
            return Some(java_layout(
                object,
                class,
                context.recording.objects.fields(data.space, class),
            ));
        }
        let mut methods = object
            .methods
            .iter()
            .filter_map(|&address| ProcessAddress { address, ..data }.module_address(context));
        let layout = methods.find_map(|method| self.names.class_of_method(method, class));
        // A shared pointer's block is better named by what it counts.
        layout.filter(|layout| !layout.name().is_some_and(is_library_type))
    }
}

fn java_layout(object: &LiveObject, class: &str, fields: &[LiveField]) -> Layout {
    let fields = fields.iter().map(|field| {
        let kind = match field.is_atomic {
            _ if field.name == LiveField::MONITOR => FieldKind::Lock,
            true => FieldKind::Atomic,
            false => FieldKind::Plain,
        };
        (Some(&*field.name), field.offset, Layout::scalar(&field.type_name, field.size, kind))
    });
    let elements = object.elements.iter().filter_map(|it| {
        let count = object.size.checked_sub(it.offset)?.checked_div(it.size)?;
        let element = Layout::scalar(&it.type_name, it.size, FieldKind::Plain);
        Some((None, it.offset, element.array(count)))
    });
    Layout::java_class(class, object.size, fields.chain(elements))
}
