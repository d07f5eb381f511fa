//! Keeps apart the names of objects that had the same memory in turn, as those on a stack do.

use hitm_recording::TimeSpan;
use hitm_symbols::module::ModuleAddress;

use super::accesses::{Entries, Entry};
use super::data_names::{Named, name_by_neighbours, objects};
use crate::context::Context;

/// With fewer samples, a row shows neither when it ran nor that it ran often.
const TELLING_SAMPLES: u64 = 8;

impl Entry {
    /// When it ran, if that can be told and its memory can have had other tenants.
    fn era(&self) -> Option<TimeSpan> {
        let is_global = self.name().is_some_and(|name| name.variable.is_some() && !name.inferred);
        (!is_global && self.row.loads + self.row.stores >= TELLING_SAMPLES).then_some(self.row.span)
    }

    fn layout_size(&self) -> Option<(&str, u64)> {
        let name = self.name()?;
        Some((name.type_name.as_deref()?, name.layout.as_ref()?.size()))
    }
}

fn are_apart(a: TimeSpan, b: TimeSpan) -> bool {
    a.ends().zip(b.ends()).is_some_and(|(a, b)| a.1 < b.0 || b.1 < a.0)
}

impl Entries {
    /// Marks the rows that ran wholly before or after the costliest, and to no type of its time.
    pub(super) fn mark_other_tenants(&mut self) {
        let Some(era) = self.list.iter().min_by_key(|entry| entry.rank()).and_then(Entry::era)
        else {
            return;
        };
        let is_apart = |entry: &Entry| entry.era().is_some_and(|own| are_apart(own, era));
        let present = self.list.iter().filter(|entry| !is_apart(entry));
        let present = Vec::from_iter(present.filter_map(Entry::layout_size));
        let is_other = |entry: &Entry| {
            is_apart(entry) && entry.layout_size().is_none_or(|it| !present.contains(&it))
        };
        let marks = Vec::from_iter(self.list.iter().map(is_other));
        self.list.iter_mut().zip(marks).for_each(|(entry, mark)| entry.is_other_tenant = mark);
    }
}

/// Names the rows of one line by each other, unless they may be of different tenants.
pub(super) fn share_names(context: Context, line: &mut [Entry]) {
    let implied = objects(line.iter().filter_map(|entry| entry.named.as_ref()));
    let is_in_frame = |entry: &Entry| {
        let is_inside = |offset| implied.iter().any(|it| it.bytes.contains(&(offset as i64)));
        entry.name().is_none()
            && entry.offset.is_some_and(is_inside)
            && entry.exact_code().is_some_and(|at| addresses_own_frame(context, at) == Some(true))
    };
    // Where a function keeps its registers, no other function's variable lives.
    let in_frames = Vec::from_iter(line.iter().map(is_in_frame));
    let rows = line.iter().zip(&in_frames).filter(|(_, is_in_frame)| **is_in_frame);
    if rows.map(|(entry, _)| entry.row.loads + entry.row.stores).sum::<u64>() >= TELLING_SAMPLES {
        return;
    }
    let present = line.iter_mut().zip(in_frames).filter(|it| !it.0.is_other_tenant && !it.1);
    let mut present: Vec<&mut Named> = present.filter_map(|it| it.0.named.as_mut()).collect();
    name_by_neighbours(&mut present);
}

fn addresses_own_frame(context: Context, at: ModuleAddress) -> Option<bool> {
    let binary = context.symbols.binary(at.module)?;
    let (image, address) = (binary.image()?, binary.address(at.offset)?);
    let architecture = image.architecture()?;
    let base = architecture.step(image.bytes_at(address)?, address)?.access?.address?.base?;
    Some(base == architecture.stack_pointer())
}
