//! Solves each type once, over all the lines and findings that it is in.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use hitm_recording::timeline::Memory;
use hitm_symbols::naming::{DeclaredMember, Language, Layout};

use super::groups::{MemberUse, StructUse};
use super::line::Line;
use super::partition::{Neighbours, Partition, Rules, is_own};
use super::remedy::Padded;
use crate::report::{Arrangement, Growth, NewLayout, Separation};
use crate::verdicts::conflicts::Rate;

/// Conflicts with an object's neighbours count from this share of those in its type.
const NOTABLE: f64 = 0.05;
/// What HotSpot puts on each side of what is `@Contended`.
const CONTENDED_PADDING: u64 = 128;
const RATED_OBJECTS: usize = 8;

type ObjectStart = (Option<Memory>, u64);

/// What is known of the use of one type.
pub(super) struct TypeUse {
    pub layout: Layout,
    members: Vec<DeclaredMember>,
    uses: StructUse,
    /// For the costliest objects, with the member that each rate is of.
    rates: BTreeMap<ObjectStart, Vec<(usize, Rate)>>,
    /// The cost of its conflicts with neighbours, and the costliest of them.
    outer_cost: f64,
    costliest_outer: Option<(f64, Padded)>,
    /// The part of that with objects which get no padding of their own.
    foreign_cost: f64,
    is_on_heap: bool,
    distance: u64,
    /// About how many objects were seen.
    objects: f64,
    length: Option<u64>,
}

#[derive(Default)]
pub(super) struct Types(Vec<TypeUse>);

impl Types {
    pub fn entry(&mut self, layout: &Layout, distance: u64) -> &mut TypeUse {
        let position = self.position(layout).unwrap_or_else(|| {
            self.0.push(TypeUse::new(layout));
            self.0.len() - 1
        });
        let entry = &mut self.0[position];
        entry.distance = entry.distance.max(distance);
        entry
    }

    fn position(&self, layout: &Layout) -> Option<usize> {
        self.0.iter().position(|it| it.layout == *layout)
    }

    /// Adds how some lines use the types that have been entered. Each of them
    /// `stands_for` so many lines.
    pub fn observe(&mut self, lines: &[Line], line_size: u64, stands_for: f64) {
        self.0.iter_mut().for_each(|it| it.observe(lines, line_size, stands_for));
    }

    pub fn solve(self) -> Vec<Solution> {
        self.0.into_iter().map(TypeUse::solve).collect()
    }
}

impl TypeUse {
    fn new(layout: &Layout) -> Self {
        let members = layout.members();
        let pairs = members.windows(2).enumerate();
        let tied = pairs.filter(|(_, it)| it[0].is_bit_field && it[1].is_bit_field);
        let uses = StructUse {
            members: vec![MemberUse::default(); members.len()],
            tied: tied.map(|(position, _)| [position, position + 1]).collect(),
            ..StructUse::default()
        };
        let (outer_cost, costliest_outer, foreign_cost, is_on_heap, distance, objects, length) =
            Default::default();
        Self {
            layout: layout.clone(),
            members,
            uses,
            rates: BTreeMap::new(),
            outer_cost,
            costliest_outer,
            foreign_cost,
            is_on_heap,
            distance,
            objects,
            length,
        }
    }

    pub fn add_conflict(&mut self, [payers, rivals]: &[Vec<usize>; 2], cost: f64) {
        let pairs = payers.iter().flat_map(|&a| rivals.iter().map(move |&b| [a, b]));
        for pair in pairs.filter(|[a, b]| a != b) {
            *self.uses.conflicts.entry(pair).or_default() +=
                cost / (payers.len() * rivals.len()) as f64;
        }
    }

    pub fn add_outer_conflict(&mut self, padded: &Padded, cost: f64) {
        self.outer_cost += cost;
        self.foreign_cost += if padded.neighbours == Neighbours::Any { cost } else { 0.0 };
        let rank = |cost: f64, it: &Padded| (it.array.is_some(), cost);
        if self
            .costliest_outer
            .as_ref()
            .is_none_or(|(most, it)| rank(cost, padded) > rank(*most, it))
        {
            self.costliest_outer = Some((cost, padded.clone()));
        }
    }

    fn observe(&mut self, lines: &[Line], line_size: u64, stands_for: f64) {
        let mut objects = BTreeSet::new();
        for line in lines {
            let mut owners = Vec::new();
            for (datum, place) in line.data() {
                let Some(depth) = place.levels.iter().position(|it| it.layout == self.layout)
                else {
                    continue;
                };
                let level = &place.levels[depth];
                self.is_on_heap |= place.global.is_none();
                self.length = self.length.max(place.array_length(depth));
                let line_start = line.location.map_or(0, |it| it.offset);
                let start = level.start().map(|start| line_start.wrapping_add_signed(start));
                objects.extend(start);
                let owner = datum.owner.or(datum.only_reader);
                let reached = place.members_in(level);
                let weight = line.weight / reached.len() as f64;
                for &position in &reached {
                    let member = &mut self.uses.members[position];
                    member.is_used = true;
                    member.has_guests |= datum.rates.iter().any(|it| Some(it.thread) != owner);
                    let object = start.map(|start| (line.location.map(|it| it.memory), start));
                    if let Some(object) = object.filter(|it| {
                        self.rates.len() < RATED_OBJECTS || self.rates.contains_key(it)
                    }) {
                        self.rates
                            .entry(object)
                            .or_default()
                            .extend(datum.rates.iter().map(|&rate| (position, rate)));
                    }
                    member.writes += weight * f64::from(datum.writes);
                    member.owned_writes +=
                        weight * f64::from(datum.writes) * f64::from(datum.owner.is_some());
                    member.true_cost += weight * f64::from(datum.true_cost);
                    owners.extend(owner.map(|owner| (level.start(), position, owner)));
                }
                for (member, used) in self.members.iter().zip(&mut self.uses.members) {
                    let start = level.start().map(|start| start + member.offset as i64);
                    used.is_seen |= start
                        .is_some_and(|it| it < line_size as i64 && it + member.size as i64 > 0);
                }
            }
            for (a, b) in owners.iter().flat_map(|a| owners.iter().map(move |b| (a, b))) {
                if a.0 == b.0 && a.1 < b.1 {
                    *self.uses.same_owner.entry([a.1, b.1]).or_default() +=
                        if a.2 == b.2 { 1 } else { -1 };
                }
            }
        }
        self.objects = self.objects.max(objects.len() as f64 * stands_for);
    }

    fn solve(mut self) -> Solution {
        self.uses.objects = self.rates.into_values().collect();
        let inner_cost: f64 = self.uses.conflicts.values().sum();
        let groups = match inner_cost > NOTABLE * self.outer_cost {
            true => self.uses.divide(),
            false => vec![None; self.members.len()],
        };
        let objects = self.length.unwrap_or(self.objects.round().max(1.0) as u64);
        let neighbours = match self.outer_cost > NOTABLE * inner_cost {
            true if self.foreign_cost > NOTABLE * (self.outer_cost + inner_cost) => Neighbours::Any,
            true => Neighbours::Alike,
            // One object's last group must not come to lie beside the next one's first.
            false if objects > 1 => Neighbours::Alike,
            false => Neighbours::Harmless,
        };
        let (distance, neighbours) = match self.layout.language() {
            Some(Language::Java) if is_own(&self.layout) => (CONTENDED_PADDING, Neighbours::Any),
            _ => (self.distance, neighbours),
        };
        let (layout, is_global) = (self.layout, !self.is_on_heap);
        let named = |group: usize| {
            let own = self.members.iter().zip(&groups).zip(&self.uses.members);
            let own = own.filter(|((_, it), used)| **it == Some(group) && used.is_used);
            Vec::from_iter(own.filter_map(|((it, _), _)| {
                Some(it.name.as_deref().or(it.layout.name())?.to_owned())
            }))
        };
        let group_names = groups
            .iter()
            .flatten()
            .max()
            .map_or(Vec::new(), |&last| (0..=last).map(named).collect());
        let has_outer = self.outer_cost > NOTABLE * inner_cost;
        Solution {
            partition: Partition {
                layout,
                groups,
                neighbours,
                crossing: None,
                distance,
                is_global,
                used: self.uses.members.iter().map(|it| it.is_used).collect(),
            },
            group_names,
            objects,
            outer: self.costliest_outer.map(|it| it.1).filter(|_| has_outer),
        }
    }
}

/// The one change to a type.
pub(super) struct Solution {
    pub partition: Partition,
    /// The members of each group that were seen in use.
    group_names: Vec<Vec<String>>,
    pub objects: u64,
    /// Its costliest conflict with neighbours, if those count.
    outer: Option<Padded>,
}

impl Solution {
    pub fn parts(&self, [payers, rivals]: &[Vec<usize>; 2]) -> bool {
        let group = |member: &usize| self.partition.groups[*member];
        let are_apart = |a, b| group(a).zip(group(b)).is_some_and(|(a, b)| a != b);
        !payers.is_empty()
            && !rivals.is_empty()
            && payers.iter().all(|a| rivals.iter().all(|b| are_apart(a, b)))
    }

    pub fn parts_neighbours(&self) -> bool {
        self.outer.is_some()
    }

    /// The new layout, and the same for the advice.
    pub fn describe(&self, language: Option<Language>) -> (NewLayout, Growth, Separation) {
        let layout = new_layout(&self.partition, language);
        let (mut from, mut to, distance) =
            (layout.before.size, layout.after.size, self.partition.distance);
        let wrapper = self.outer.as_ref().and_then(|it| it.wrapper_size).filter(|&it| it > from);
        if let Some(wrapper) = wrapper {
            // The wrapper's own members get the line before.
            (from, to) = (wrapper, to + distance);
        }
        let growth = Growth {
            from,
            to: to.max(from),
            objects: self.objects,
            is_of_wrapper: wrapper.is_some(),
        };
        let type_name = self.partition.layout.name().map(String::from);
        let is_padded = layout.after.alignment < distance;
        let separation = if self.partition.divides_members() {
            let (groups, are_objects_apart) = (self.group_names.clone(), self.parts_neighbours());
            let moves = moves(&layout.after, &self.partition.used);
            Separation::Groups { type_name, groups, moves, are_objects_apart, is_padded, growth }
        } else if layout.before.alignment >= distance {
            Separation::Allocations { type_name }
        } else {
            let array = self.outer.as_ref().and_then(|it| it.array.clone());
            let is_own_type = is_own(&self.partition.layout);
            Separation::Objects { type_name, array, is_own_type, is_padded, growth }
        };
        (layout, growth, separation)
    }
}

/// The fewest busy members that must move to give an order, each with the one that it then follows.
fn moves(new: &Arrangement, used: &[bool]) -> Vec<[String; 2]> {
    let members = &new.members;
    // For each member, the best run in today's order that ends in it, and the one before it there.
    let mut runs = Vec::<(usize, Option<usize>)>::new();
    for member in members {
        let earlier = (0..runs.len()).filter(|&at| members[at].position < member.position);
        let before = earlier.max_by_key(|&at| runs[at].0);
        let worth = if used[member.position] { 1 } else { members.len() };
        runs.push((worth + before.map_or(0, |at| runs[at].0), before));
    }
    let last = (0..runs.len()).max_by_key(|&at| runs[at].0);
    let staying = BTreeSet::from_iter(successors(last, |&at| runs[at].1));
    let moved = (1..members.len()).filter(|at| !staying.contains(at));
    moved.map(|at| [at, at - 1].map(|it| members[it].name.clone())).collect()
}

/// Lays a type out by what its language can be sure of without a look at the source.
pub(super) fn new_layout(partition: &Partition, language: Option<Language>) -> NewLayout {
    let layout = &partition.layout;
    let rules = match layout.language().or(language) {
        // Members are constructed in their order.
        Some(Language::Cpp) => Rules { may_reorder: false, may_align: true },
        Some(Language::Rust) => Rules { may_reorder: true, may_align: true },
        Some(Language::Go) => Rules { may_reorder: true, may_align: false },
        Some(Language::Java) => Rules { may_reorder: false, may_align: false },
        _ => Rules { may_reorder: true, may_align: partition.is_global },
    };
    // A library's type gets a wrapper, whose allocation is written anew. So does what crosses a line.
    let may_align = rules.may_align
        || partition.crossing.is_some()
        || layout.alignment() >= partition.distance
        || !layout.is_struct() && !matches!(language, Some(Language::Go | Language::Java));
    NewLayout {
        type_name: layout.name().unwrap_or("unnamed struct").into(),
        declared: layout.declared().map(|place| format!("{}:{}", place.file, place.line)),
        before: partition.today(),
        after: partition.arrange(Rules { may_align, ..rules }),
        partition: Some(partition.clone()),
    }
}
