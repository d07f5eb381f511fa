//! What must be apart in one type, and the smallest layout that achieves it.

use std::collections::VecDeque;

use hitm_symbols::naming::{DeclaredMember, Layout};

use crate::report::{Arrangement, PlacedMember};

/// `malloc` ignores any greater alignment.
const ALLOCATOR_ALIGNMENT: u64 = 16;

/// What must not share a line, in the objects of one type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Partition {
    /// The type.
    pub layout: Layout,
    /// For each of [`Layout::members`], its group. One that is in none may lie anywhere.
    pub groups: Vec<Option<usize>>,
    /// Which other objects must stay off its lines.
    pub neighbours: Neighbours,
    /// The member that holds a lock or an atomic across two lines. Only alignment mends that.
    pub crossing: Option<usize>,
    /// How many bytes keep two things apart.
    pub distance: u64,
    /// Whether all the objects that were seen are in global variables.
    pub is_global: bool,
    /// For each member, whether it was seen in use.
    pub(super) used: Vec<bool>,
}

/// The objects beside one that must stay off its lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Neighbours {
    /// None.
    #[default]
    Harmless,
    /// Those that get the same treatment, so that padding at the end of each is enough.
    Alike,
    /// Whatever lies before or after it.
    Any,
}

/// What a new layout may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// Change the order of the members, if that saves bytes.
    pub may_reorder: bool,
    /// Count on every object getting the alignment of a line. Without that it pads, by enough for
    /// any place that the type's present alignment allows.
    pub may_align: bool,
}

impl Partition {
    /// Whether members must be apart from each other, and not just from the object's neighbours.
    pub fn divides_members(&self) -> bool {
        let mut groups = self.groups.iter().flatten();
        groups.next().is_some_and(|first| groups.any(|group| group != first))
    }

    /// The layout as it is.
    pub fn today(&self) -> Arrangement {
        let place = |(position, member): (usize, DeclaredMember)| PlacedMember {
            name: member
                .name
                .or(member.layout.name().map(String::from))
                .unwrap_or("unnamed".into()),
            position,
            offset: member.offset,
            size: member.size,
            group: self.groups[position],
            ..PlacedMember::default()
        };
        let mut members = Vec::from_iter(self.layout.members().into_iter().enumerate().map(place));
        members.sort_by_key(|member| member.offset);
        let (size, alignment) = (self.layout.size(), self.layout.alignment());
        Arrangement { size, alignment, members, padding_at_end: 0 }
    }

    /// The smallest layout that the rules allow. If it [divides members](Self::divides_members), it
    /// has them in the order of their declarations, as C does, unless another order is smaller.
    pub fn arrange(&self, rules: Rules) -> Arrangement {
        let (declared, mut members) = (self.layout.members(), self.today().members);
        if !self.divides_members() && self.crossing.is_none() {
            return self.place(members, &declared, rules);
        }
        members.sort_by_key(|member| member.position);
        let in_order = self.place(members.clone(), &declared, rules);
        let is_plain = |it: &DeclaredMember| it.name.is_some() && !it.is_bit_field;
        if !rules.may_reorder || !declared.iter().all(is_plain) {
            return in_order;
        }
        let movable = members.len() - usize::from(self.layout.is_open_ended());
        self.gather_groups(&mut members[..movable]);
        let mut spaced = members.clone();
        self.space_groups(&mut spaced[..movable]);
        let reordered = [members, spaced].map(|members| self.place(members, &declared, rules));
        let smaller = |best: Arrangement, other: Arrangement| {
            if other.size < best.size { other } else { best }
        };
        reordered.into_iter().fold(in_order, smaller)
    }

    /// Moves the members that are in no group between gathered groups, where they serve as padding.
    /// The first stays first, since C programs cast between a struct and that.
    fn space_groups(&self, members: &mut [PlacedMember]) {
        let Some((first, others)) = members.split_first_mut() else { return };
        let (mut free, grouped): (VecDeque<_>, VecDeque<_>) =
            others.iter().cloned().partition(|it| it.group.is_none());
        let (mut order, mut group) = (Vec::new(), first.group);
        for member in grouped {
            let mut gap = if group.is_some() && group != member.group { 0 } else { self.distance };
            while gap < self.distance
                && let Some(filler) = free.pop_front()
            {
                gap += filler.size;
                order.push(filler);
            }
            group = member.group;
            order.push(member);
        }
        order.extend(free);
        others.clone_from_slice(&order);
    }

    /// Moves each member up to the first of its group. One without stays behind its predecessor.
    fn gather_groups(&self, members: &mut [PlacedMember]) {
        members.sort_by_cached_key(|member| {
            let group = self.groups[..=member.position].iter().rev().find(|it| it.is_some());
            group.and_then(|group| self.groups.iter().position(|other| other == group))
        });
    }

    fn place(
        &self,
        mut members: Vec<PlacedMember>,
        declared: &[DeclaredMember],
        Rules { may_align, .. }: Rules,
    ) -> Arrangement {
        let alignment = self.layout.alignment().max(if may_align { self.distance } else { 1 });
        let step = if may_align { self.distance } else { alignment.min(ALLOCATOR_ALIGNMENT) };
        // The first offset that is on a later line than the bytes before `end`, wherever they lie.
        let clear_of = |end: u64| end.saturating_sub(1) / step * step + self.distance;
        let pads_neighbours = !may_align && self.neighbours != Neighbours::Harmless;
        let pads_front =
            pads_neighbours && (self.neighbours == Neighbours::Any || self.layout.is_open_ended());
        let (mut end, mut shift) = (0_u64, 0_u64);
        // Where each group ends so far.
        let mut ends = Vec::<(usize, u64)>::new();
        let mut front = pads_front.then_some(self.distance.saturating_sub(step));
        for member in &mut members {
            let own = &declared[member.position];
            let is_packed = own.is_bit_field || own.is_implicit || self.layout.is_packed();
            let alignment = if is_packed { 1 } else { own.layout.alignment() };
            let natural = match is_packed || self.layout.has_overlap() {
                true => own.offset.wrapping_add(shift),
                false => end.next_multiple_of(alignment),
            };
            let others = ends.iter().filter(|it| member.group.is_some_and(|own| own != it.0));
            let clear = others.map(|it| clear_of(it.1)).max().unwrap_or(0);
            let clear = clear.max(front.take_if(|_| !own.is_implicit).unwrap_or(0));
            let starts_group =
                ends.last().is_some_and(|it| member.group.is_some_and(|own| own != it.0));
            member.is_aligned = may_align
                && (starts_group && natural <= clear || self.crossing == Some(member.position));
            member.offset = match member.is_aligned {
                true => natural.next_multiple_of(self.distance),
                false => natural.max(clear.next_multiple_of(alignment)),
            };
            if !member.is_aligned && member.offset > natural {
                member.padding_before = member.offset - end.min(natural);
            }
            (end, shift) =
                (end.max(member.offset + own.size), member.offset.wrapping_sub(own.offset));
            ends.extend(member.group.map(|group| (group, end)));
        }
        let mut size = end.max(self.layout.size()).next_multiple_of(alignment);
        let mut padding_at_end = 0;
        if pads_neighbours && !self.layout.is_open_ended() {
            let are_uses_known = self.divides_members();
            let used = members
                .iter()
                .map(|it| (it, &declared[it.position]))
                .filter(|(it, own)| match are_uses_known {
                    true => self.used[it.position],
                    false => !is_padding(own),
                })
                .map(|it| it.0);
            let first = used.clone().map(|it| it.offset).min().filter(|_| !pads_front);
            let last = used.map(|it| it.offset + it.size).max().unwrap_or(size);
            let needed = clear_of(last).saturating_sub(first.unwrap_or(0));
            if needed > size {
                size = needed.next_multiple_of(alignment);
                padding_at_end = size - if members.is_empty() { self.layout.size() } else { end };
            }
        }
        Arrangement { size, alignment, members, padding_at_end }
    }
}

fn is_padding(member: &DeclaredMember) -> bool {
    let name = member.name.as_deref().map(|name| name.trim_start_matches('_'));
    member.layout.elements().is_some()
        && name.is_some_and(|it| it.is_empty() || it.starts_with("pad"))
}
