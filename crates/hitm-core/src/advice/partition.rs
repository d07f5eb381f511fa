//! What must be apart in one type, and the smallest layout that achieves it.

use std::collections::{BTreeMap, BTreeSet};

use hitm_symbols::naming::{DeclaredMember, Layout, is_library_type};

use crate::report::{Arrangement, PlacedMember};

/// `malloc` ignores any greater alignment.
const ALLOCATOR_ALIGNMENT: u64 = 16;
/// Other orders are tried in structs of at most so many members.
const MOST_REORDERED: usize = 256;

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

    /// Whether the program can change the type.
    pub fn is_own(&self) -> bool {
        is_own(&self.layout)
    }

    /// The layout as it is.
    pub fn today(&self) -> Arrangement {
        let declared = self.layout.members();
        let members =
            by_offset(&declared).into_iter().map(|it| self.member(&declared, it)).collect();
        let (size, alignment) = (self.layout.size(), self.layout.alignment());
        named(Arrangement { size, alignment, members, padding_at_end: 0 }, &declared)
    }

    /// The smallest layout that the rules allow. If it [divides members](Self::divides_members), it
    /// has them in the order of their declarations, as C does, unless another order is smaller.
    pub fn arrange(&self, rules: Rules) -> Arrangement {
        let declared = self.layout.members();
        let mut order = match self.divides_members() || self.crossing.is_some() {
            true => Vec::from_iter(0..declared.len()),
            false => by_offset(&declared),
        };
        let is_tied = |it: &DeclaredMember| it.name.is_none() || it.is_bit_field;
        let fixed = declared.iter().rposition(is_tied).map_or(0, |last| last + 1);
        let may_reorder = rules.may_reorder && declared.len() <= MOST_REORDERED;
        let mut best = self.place(&order, &declared, rules);
        let groups = BTreeSet::from_iter(
            self.groups.iter().flatten().filter(|_| may_reorder && self.divides_members()),
        );
        for &group in groups {
            for other in self.moves(&order.clone(), group, fixed) {
                let arrangement = self.place(&other, &declared, rules);
                if arrangement.size < best.size {
                    (order, best) = (other, arrangement);
                }
            }
        }
        named(best, &declared)
    }

    /// The orders that have a group's busy members together, at each place among the others. That
    /// finds a hole for them, or cold members to serve as padding. The first member stays first,
    /// since C programs cast between a struct and that. So do the
    /// `fixed` first ones.
    fn moves(
        &self,
        order: &[usize],
        group: usize,
        fixed: usize,
    ) -> impl Iterator<Item = Vec<usize>> + use<> {
        let flexible = usize::from(self.layout.is_open_ended());
        let is_moved = |&member: &usize| {
            self.groups[member] == Some(group)
                && self.used[member]
                && (fixed..order.len().saturating_sub(flexible)).contains(&member)
        };
        let (moved, others): (Vec<_>, Vec<_>) = order.iter().copied().partition(is_moved);
        let places =
            if moved.contains(&0) { 0..1 } else { fixed.max(1)..others.len() + 1 - flexible };
        places.map(move |at| [&others[..at], &moved, &others[at..]].concat())
    }

    fn member(&self, declared: &[DeclaredMember], position: usize) -> PlacedMember {
        let (DeclaredMember { offset, size, .. }, group) =
            (&declared[position], self.groups[position]);
        PlacedMember { position, offset: *offset, size: *size, group, ..PlacedMember::default() }
    }

    fn place(&self, order: &[usize], declared: &[DeclaredMember], rules: Rules) -> Arrangement {
        let alignment =
            self.layout.alignment().max(if rules.may_align { self.distance } else { 1 });
        let step = if rules.may_align { self.distance } else { alignment.min(ALLOCATOR_ALIGNMENT) };
        // The first offset that is on a later line than the bytes before `end`, wherever they lie.
        let clear_of = |end: u64| end.saturating_sub(1) / step * step + self.distance;
        let pads_neighbours = !rules.may_align && self.neighbours != Neighbours::Harmless;
        let pads_front =
            pads_neighbours && (self.neighbours == Neighbours::Any || self.layout.is_open_ended());
        let mut front = pads_front.then_some(self.distance.saturating_sub(step));
        let (is_packed, has_overlap) = (self.layout.is_packed(), self.layout.has_overlap());
        let (mut end, mut shift, mut last_group) = (0_u64, 0_u64, None);
        let mut group_ends = BTreeMap::<usize, u64>::new();
        let mut members = Vec::from_iter(order.iter().map(|&it| self.member(declared, it)));
        for member in &mut members {
            let own = &declared[member.position];
            let is_header =
                own.is_implicit || own.name.as_ref().is_some_and(|it| it.starts_with('<'));
            let is_tied = own.is_bit_field || is_header || is_packed;
            let alignment = if is_tied { 1 } else { own.layout.alignment() };
            let natural = match is_tied || has_overlap {
                true => own.offset.wrapping_add(shift),
                false => end.next_multiple_of(alignment),
            };
            let is_other = |group: usize| member.group.is_some_and(|own| own != group);
            let others = group_ends.iter().filter(|it| is_other(*it.0)).map(|it| clear_of(*it.1));
            let clear = others
                .chain(front.take_if(|_| !is_header).map(|bytes| natural + bytes))
                .max()
                .unwrap_or(0);
            member.is_aligned = rules.may_align
                && own.layout.alignment() < self.distance
                && (last_group.is_some_and(is_other) && natural <= clear
                    || self.crossing == Some(member.position));
            member.offset = match member.is_aligned {
                true => natural.next_multiple_of(self.distance),
                false => natural.max(clear.next_multiple_of(alignment)),
            };
            if !member.is_aligned && member.offset > natural {
                member.padding_before = member.offset - end.min(natural);
            }
            (end, shift) =
                (end.max(member.offset + own.size), member.offset.wrapping_sub(own.offset));
            group_ends.extend(member.group.map(|group| (group, end)));
            last_group = member.group.or(last_group);
        }
        let end = if members.is_empty() { self.layout.size() } else { end };
        let size = end.max(self.layout.size()).next_multiple_of(alignment);
        let are_uses_known = self.divides_members();
        let busy = members.iter().filter(|member| match are_uses_known {
            true => self.used[member.position],
            false => !is_padding(&declared[member.position]),
        });
        let first = busy.clone().map(|it| it.offset).min().filter(|_| !pads_front).unwrap_or(0);
        let last = busy.map(|it| it.offset + it.size).max().unwrap_or(end);
        // Elements that each lie within one line today must not come to lie across two.
        let fitted =
            Some(size).filter(|&it| it.is_power_of_two() && it < self.distance && !are_uses_known);
        let needed =
            clear_of(last).saturating_sub(first).next_multiple_of(fitted.unwrap_or(alignment));
        match pads_neighbours && !self.layout.is_open_ended() && needed > size {
            true => Arrangement { size: needed, alignment, members, padding_at_end: needed - end },
            false => Arrangement { size, alignment, members, padding_at_end: 0 },
        }
    }
}

fn by_offset(declared: &[DeclaredMember]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..declared.len());
    order.sort_by_key(|&position| declared[position].offset);
    order
}

fn named(mut arrangement: Arrangement, declared: &[DeclaredMember]) -> Arrangement {
    for member in &mut arrangement.members {
        let own = &declared[member.position];
        member.name = own.name.as_deref().or(own.layout.name()).unwrap_or("unnamed").into();
    }
    arrangement
}

fn is_padding(member: &DeclaredMember) -> bool {
    let name = member.name.as_deref().map(|name| name.trim_start_matches('_'));
    member.layout.elements().is_some()
        && name.is_some_and(|it| it.is_empty() || it.starts_with("pad"))
}

/// Whether the program can change a type, as it cannot a scalar or what its language supplies.
pub(crate) fn is_own(layout: &Layout) -> bool {
    // A library's atomic is no struct, so one such as `AtomicStats` is the program's.
    let is_supplied = |name: &str| {
        is_library_type(name) && !name.to_ascii_lowercase().starts_with("atomic")
            || name.starts_with("java.")
    };
    let is_systems = |file: &str| {
        file.starts_with("/usr/include/")
            || ["/include/c++/", "-linux-gnu/include/"].iter().any(|it| file.contains(it))
    };
    layout.is_struct()
        && !layout.is_standard()
        && !layout.name().is_some_and(is_supplied)
        && !layout.declared().is_some_and(|place| is_systems(&place.file))
}
