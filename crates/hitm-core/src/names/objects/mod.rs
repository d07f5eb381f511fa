//! Names accesses by the objects that the recorder found at their addresses.

mod content;
mod site;

use std::borrow::Cow;
use std::sync::Arc;

use hitm_recording::objects::LiveObject;
use hitm_recording::{Nanos, PAGE_SIZE, TimeSpan};

use super::data_names::{Named, Namer};
use crate::context::Context;
use crate::evidence::kept_access::ProcessAddress;
use crate::report::{Address, HeapObject};
pub(super) use content::KnownObjects;
use content::{Content, Witness};

/// No allocator's objects are closer together.
const SMALLEST_OBJECT: usize = 8;
const MOST_CALLERS: usize = 3;

/// The accesses of one instruction to one address.
#[derive(Clone, Copy)]
pub(crate) struct Visits {
    /// The address, and the time of the first.
    pub data: ProcessAddress,
    /// The time of the last, if that is known.
    pub last: Option<Nanos>,
    /// When the instruction accessed any of a finding's lines.
    pub anywhere: TimeSpan,
}

impl Visits {
    pub fn at(data: ProcessAddress) -> Self {
        Self { data, last: None, anywhere: TimeSpan::default() }
    }

    fn object(self, context: Context<'_>) -> Option<Cow<'_, LiveObject>> {
        let (objects, ProcessAddress { space, address, time }) =
            (&context.recording.objects, self.data);
        match self.last {
            // The few accesses to one line of many may all have come before the first look.
            Some(last) => objects.during(space, address, time..=last).or_else(|| {
                let (first, last) = self.anywhere.ends()?;
                objects.during(space, address, first..=last)
            }),
            None => objects.around(space, address, time),
        }
    }
}

/// The objects that some accesses are to, each with the positions of its own.
fn group(
    context: Context<'_>,
    accesses: impl Iterator<Item = Visits>,
) -> Vec<(Cow<'_, LiveObject>, Vec<usize>)> {
    let mut groups = Vec::<(Cow<LiveObject>, Vec<usize>)>::new();
    for (position, visits) in accesses.enumerate() {
        let Some(object) = visits.object(context) else { continue };
        match groups.iter_mut().find(|group| group.0 == object) {
            Some(group) => group.1.push(position),
            None => groups.push((object, vec![position])),
        }
    }
    groups
}

impl Namer<'_> {
    /// Names the accesses to one line. Where the code tells otherwise, its name stays.
    pub fn name_by_objects<'n>(&mut self, accesses: impl Iterator<Item = (Visits, &'n mut Named)>) {
        let context = self.context;
        if context.recording.objects.is_empty() {
            return;
        }
        let mut accesses = Vec::from_iter(accesses);
        for (object, own) in group(context, accesses.iter().map(|access| access.0)) {
            let witnesses = own.iter().map(|&at| Witness::of(accesses[at].0.data, accesses[at].1));
            let witnesses = Vec::from_iter(witnesses);
            let content = self.content(accesses[own[0]].0.data, &object, &witnesses);
            for (at, witness) in own.into_iter().zip(witnesses) {
                let named = &mut accesses[at].1;
                let name = content.name(&witness, named.size);
                named.name = name.map(|it| Arc::new(self.as_users_say(it, &[]))).or(witness.name);
            }
        }
    }

    /// The objects on a line, given the accesses to it.
    pub fn objects_on_line(
        &mut self,
        line: ProcessAddress,
        accesses: &[(Visits, &Named)],
    ) -> Vec<HeapObject> {
        let context = self.context;
        if context.recording.objects.is_empty() {
            return Vec::new();
        }
        let used = group(context, accesses.iter().map(|access| access.0));
        let first = accesses.iter().map(|(visits, _)| visits.data.time).min().unwrap_or(line.time);
        let last = accesses.iter().filter_map(|(visits, _)| visits.last).max();
        let addresses = line.address..line.address.saturating_add(context.line_size);
        let everywhere = addresses.step_by(SMALLEST_OBJECT).map(|address| Visits {
            last,
            ..Visits::at(ProcessAddress::new(line.space, address, first))
        });
        let others = group(context, everywhere).into_iter().map(|(object, _)| (object, Vec::new()));
        let mut listed = Vec::<HeapObject>::new();
        for (object, own) in used.into_iter().chain(others) {
            let overlaps = |it: &HeapObject| {
                it.start.0 < object.end() && object.start < it.start.0.saturating_add(it.size)
            };
            if !listed.iter().any(overlaps) {
                let witnesses =
                    own.iter().map(|&at| Witness::of(accesses[at].0.data, accesses[at].1));
                let content = self.content(line, &object, &Vec::from_iter(witnesses));
                listed.push(describe(context, line, &object, content, !own.is_empty()));
            }
        }
        listed.sort_by_key(|object| object.start);
        listed
    }
}

fn describe(
    context: Context,
    line: ProcessAddress,
    object: &LiveObject,
    content: Content,
    is_used: bool,
) -> HeapObject {
    let mut code = site::own_code(context, line, &object.site).into_iter();
    let (allocated, allocated_at) = code.next().unzip();
    HeapObject {
        start: Address(object.start),
        size: object.size,
        size_is_exact: !object.is_rounded,
        alignment: 1 << (object.start | PAGE_SIZE).trailing_zeros(),
        class: object.class.clone(),
        type_name: content.type_name().map(String::from),
        count: content.count(),
        global: content.pointer.map(|pointer| pointer.name),
        allocated,
        allocated_at: allocated_at.flatten(),
        allocated_from: code.take(MOST_CALLERS).map(|(label, _)| label).collect(),
        is_used,
    }
}
