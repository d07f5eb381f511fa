//! The objects and fields on a line, and who uses each.

use std::ops::Range;

use hashbrown::HashSet;
use hitm_recording::Tid;
use hitm_support::text::wording::field_path;
use hitm_symbols::naming::{DataName, Field, Layout};

use super::accesses::Entry;
use super::data_names::{FieldKey, Named, Namer, Object, objects};
use super::picture::LineSamples;
use crate::context::Context;
use crate::evidence::kept_access::ProcessAddress;
use crate::report::{AccessUse, Extent, FieldUse, Operation};

/// What lies on a line. Bytes are counted from its start, and cut to it.
pub(crate) struct Placed {
    line_size: u64,
    fields: Vec<(Range<u64>, DataName)>,
    pub extents: Vec<Extent>,
}

/// What lies on the line at `data`, given named accesses to it.
pub(crate) fn of_line<'a>(
    context: Context,
    namer: &mut Namer,
    data: ProcessAddress,
    named: impl Iterator<Item = &'a Named>,
) -> Placed {
    let mut placed =
        Placed { line_size: context.line_size, fields: Vec::new(), extents: Vec::new() };
    for global in namer.globals(data) {
        let in_line = |address: u64| address.wrapping_sub(data.address) as i64;
        let bytes = in_line(global.addresses.start)..in_line(global.addresses.end);
        let known = DataName { variable: Some(global.name), ..DataName::default() };
        placed.add(bytes, global.layout.as_ref(), known);
    }
    if placed.fields.is_empty() {
        for Object { bytes, layout } in objects(named) {
            placed.add(bytes, Some(&layout), DataName { inferred: true, ..DataName::default() });
        }
    }
    placed
}

impl Placed {
    fn cut(&self, byte: i64) -> u64 {
        (byte.max(0) as u64).min(self.line_size)
    }

    /// Adds an object, with what is `known` of it.
    fn add(&mut self, object: Range<i64>, layout: Option<&Layout>, known: DataName) {
        let (bytes, first) = (self.cut(object.start)..self.cut(object.end), self.fields.len());
        match layout {
            Some(layout) => self.add_fields(layout, object.start, &known),
            None if bytes.is_empty() => {}
            None => self.fields.push((bytes.clone(), known)),
        }
        let Some((_, name)) = self.fields.get(first) else { return };
        self.extents.push(Extent {
            offset: bytes.start,
            size: bytes.end.saturating_sub(bytes.start),
            name: name.variable.clone().or(name.type_name.clone()).unwrap_or_default(),
            is_element: false,
            begins: object.start >= 0,
        });
    }

    fn add_fields(&mut self, layout: &Layout, start: i64, known: &DataName) {
        let line_size = self.line_size;
        let in_object = |offset: u64| offset.saturating_add_signed(start.saturating_neg());
        let in_line = |offset: u64| offset.saturating_add_signed(start).min(line_size);
        let bytes_of = |it: &Field| in_line(it.offset)..in_line(it.offset.saturating_add(it.size));
        let mut fields = layout.fields(in_object(0)..in_object(line_size));
        fields.retain(|field| !bytes_of(field).is_empty());

        let before = layout.fields(in_object(0).saturating_sub(line_size)..in_object(0));
        for members in fields.chunk_by(|a, b| element(a) == element(b)) {
            let Some(path) = element(&members[0]) else { continue };
            let offset = bytes_of(&members[0]).start;
            let end = members.iter().map(|it| bytes_of(it).end).fold(offset, u64::max);
            self.extents.push(Extent {
                offset,
                size: end - offset,
                name: field_path(known.variable.as_deref(), Some(path)),
                is_element: true,
                begins: !before.iter().any(|field| element(field) == Some(path)),
            });
        }
        for field in fields {
            let name = layout.name_at(field.offset, u16::try_from(field.size).ok());
            let bytes = bytes_of(&field);
            let name = DataName {
                variable: known.variable.clone(),
                inferred: known.inferred,
                field: Some(field.path).filter(|path| !path.is_empty()),
                ..name.unwrap_or_default()
            };
            self.fields.push((bytes, name));
        }
    }

    /// Who uses each field. If the `listed` accesses are to many lines, they count by field.
    pub fn uses<'a>(
        &self,
        line: &LineSamples,
        listed: impl Iterator<Item = (&'a Entry, &'a AccessUse)>,
        is_one_line: bool,
    ) -> Vec<FieldUse> {
        let listed = Vec::from_iter(listed.map(|(entry, access)| (entry.field_key(), access)));
        let describe = |(bytes, name): &(Range<u64>, DataName)| {
            let key = FieldKey::of(name);
            let is_to_field = |&position: &usize| match &listed[position] {
                (_, AccessUse { offset: Some(offset), size, .. }) if is_one_line => {
                    *offset < bytes.end && bytes.start < offset + u64::from(size.unwrap_or(1))
                }
                (other, _) => key.is_some() && *other == key,
            };
            let accesses = Vec::from_iter((0..listed.len()).filter(is_to_field));
            // Those that do anything but `other`: on this line, and on any.
            let threads = |other: Operation| {
                let mut threads: HashSet<Tid> = line.users(bytes, other).collect();
                let on_line = threads.len();
                let elsewhere = accesses.iter().map(|&at| listed[at].1).filter(|_| !is_one_line);
                threads
                    .extend(elsewhere.filter(|it| it.operation != other).flat_map(|it| &it.tids));
                (on_line as u64, threads.len() as u64)
            };
            let (line_readers, readers) = threads(Operation::Write);
            let (line_writers, writers) = threads(Operation::Read);
            FieldUse {
                offset: bytes.start,
                size: bytes.end - bytes.start,
                readers,
                writers,
                line_readers,
                line_writers,
                accesses,
                variable: name.variable.clone(),
                type_name: name.type_name.clone(),
                field: name.field.clone(),
                inferred: name.inferred,
            }
        };
        self.fields.iter().map(describe).collect()
    }
}

/// The outermost element that a field is part of, such as `slots[3]` for `slots[3].head`.
fn element(field: &Field) -> Option<&str> {
    let (element, rest) = field.path.split_at(field.path.find(']')? + 1);
    (!rest.is_empty()).then_some(element)
}
