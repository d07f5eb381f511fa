//! The objects around a datum, and the level at which two data part.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use hitm_support::text::wording::field_path;
use hitm_symbols::naming::{DataName, FieldKind, Global, Layout};

/// An array of unknown length is taken to be no longer than this.
const LONGEST_ARRAY: i64 = 1 << 40;

/// One of the objects that hold a datum.
#[derive(Clone)]
pub(super) struct Level {
    pub layout: Layout,
    /// Where it may start, counted from the line's start. An unknown index leaves that open.
    starts: RangeInclusive<i64>,
    /// The datum's offset in it, for some index.
    offset: u64,
    /// Its path in the outermost object.
    path: String,
    pub is_element: bool,
}

impl Level {
    /// Where it starts, if that is known.
    pub fn start(&self) -> Option<i64> {
        (self.starts.start() == self.starts.end()).then_some(*self.starts.start())
    }

    fn may_be(&self, other: &Self) -> bool {
        self.layout == other.layout
            && self.starts.start() <= other.starts.end()
            && other.starts.start() <= self.starts.end()
    }

    fn may_hold(&self, other: &Place) -> bool {
        let bytes = *self.starts.start()..self.starts.end() + self.layout.size() as i64;
        bytes.contains(&other.bytes.start.into())
    }

    /// Whether the other can be another object of its type.
    fn may_differ(&self, other: &Self) -> bool {
        let reach = (self.starts.end() - other.starts.start())
            .max(other.starts.end() - self.starts.start());
        self.layout == other.layout && reach >= self.layout.size() as i64
    }
}

/// Where a datum lies.
#[derive(Clone, Default)]
pub(super) struct Place {
    /// Its bytes on the line.
    pub bytes: Range<u16>,
    pub name: Option<Arc<DataName>>,
    pub global: Option<Global>,
    /// From the outermost object inwards.
    pub levels: Vec<Level>,
}

/// What two data that share a line are to each other.
pub(super) enum Relation<'p> {
    /// They are in one struct.
    Members([&'p Level; 2]),
    /// They are in two elements of one array, of which this is one.
    Elements(&'p Place, usize),
    /// They are in two objects that are in no array, as far as is known.
    Neighbours,
    Globals([&'p Global; 2]),
    Unknown,
}

impl Place {
    /// `at` is the offset that `name` is for, and `line` the line's address.
    pub fn new(
        bytes: Range<u16>,
        at: u64,
        name: Option<Arc<DataName>>,
        globals: &[Global],
        line: u64,
    ) -> Self {
        let global = globals.iter().find(|it| it.addresses.contains(&(line + at))).cloned();
        let of_global = global.as_ref().and_then(|global| {
            Some(levels(global.layout.as_ref()?, line + at - global.addresses.start, at, false))
        });
        let of_name = || {
            let name = name.as_ref()?;
            let mut levels = levels(name.layout.as_ref()?, name.offset, at, name.has_unknown_index);
            let root = levels.first_mut()?;
            root.is_element = name.array.as_ref().is_some_and(|it| it.element == root.layout);
            Some(levels)
        };
        let levels = of_global.or_else(of_name).unwrap_or_default();
        Self { bytes, name, global, levels }
    }

    /// Takes the outer object that another datum implies, or the next of its kind, if this datum's
    /// own outermost one is a part of that. Some code sees only a lock or a list's node.
    pub fn widen_by(&mut self, other: &Self) {
        let at = i64::from(self.bytes.start);
        let Some((outer, start)) = other.levels.iter().find_map(|it| Some((it, it.start()?)))
        else {
            return;
        };
        let size = outer.layout.size() as i64;
        let is_inside = (start..start + size).contains(&at);
        let is_own = self.levels.iter().any(|level| level.layout == outer.layout);
        if self.global.is_some() || is_own || size == 0 || outer.layout.members().is_empty() {
            return;
        }
        let mut wider =
            levels(&outer.layout, (at - start).rem_euclid(size) as u64, at as u64, false);
        // Paths stop at a lock, inside which its library knows types of its own.
        let is_same_lock = |root: &Level, level: &Level| {
            root.layout.kind() != FieldKind::Plain
                && root.layout.kind() == level.layout.kind()
                && root.start() == level.start()
        };
        let fits = self
            .levels
            .first()
            .is_none_or(|root| wider.iter().any(|it| it.may_be(root) || is_same_lock(root, it)));
        // Beyond an object lies another of its kind only in an array, or where a type confirms it.
        let is_confirmed = self.levels.first().is_some_and(|it| !it.layout.members().is_empty());
        if fits && (is_inside || outer.is_element || is_confirmed) && !wider.is_empty() {
            wider[0].is_element = outer.is_element;
            self.levels = wider;
        }
    }

    /// The positions of the members of a struct that the datum's bytes reach.
    pub fn members_in(&self, level: &Level) -> Vec<usize> {
        let end = level.offset + if level.start().is_some() { self.reach() } else { 1 };
        let members = level.layout.members().into_iter().enumerate();
        let reached = members.filter(|(_, it)| {
            it.offset < end && (level.offset < it.offset + it.size || it.size == 0)
        });
        reached.map(|(position, _)| position).collect()
    }

    /// A lock's bytes are those of its type, whatever its functions are thought to use.
    fn reach(&self) -> u64 {
        let is_whole = self.levels.last().is_some_and(|it| !it.layout.members().is_empty());
        if is_whole { 1 } else { self.bytes.len() as u64 }
    }

    /// The bytes of the lock that its type says it is.
    pub fn lock(&self) -> Option<Range<i64>> {
        let lock = self.levels.last().filter(|level| level.layout.kind() == FieldKind::Lock)?;
        lock.start().map(|start| start..start + lock.layout.size() as i64)
    }

    /// What the source calls the array that one of its levels is an element of.
    pub fn array_name(&self, depth: usize) -> Option<String> {
        if let Some(java) = self.levels[0].layout.name().filter(|it| it.ends_with("[]")) {
            return Some(java.into());
        }
        let name = self.name.as_ref();
        let variable = self.global.as_ref().map(|it| it.name.as_str());
        let variable = variable.or_else(|| name?.variable.as_deref());
        let path =
            self.levels[..depth].last().map(|it| it.path.as_str()).filter(|it| !it.is_empty());
        let owner = match path {
            Some(_) => variable.or(self.levels[0].layout.name()),
            None => variable.or_else(|| name?.holder.as_deref()),
        };
        Some(field_path(owner, path).trim_end_matches("[]").to_owned()).filter(|it| !it.is_empty())
    }

    /// How many elements that array has, counting those of the arrays around it.
    pub fn array_length(&self, depth: usize) -> Option<u64> {
        let mut counts =
            self.levels[..depth].iter().filter_map(|it| it.layout.elements()).peekable();
        counts.peek()?;
        counts.try_fold(1_u64, |product, (_, count)| product.checked_mul(count?))
    }

    /// `closest` is the nearest pair of conflicting data on the line, if each thread sweeps data
    /// of its own there.
    pub fn relation<'p>(&'p self, other: &'p Self, closest: Option<[&Self; 2]>) -> Relation<'p> {
        if let Some([a, b]) = self.global.as_ref().zip(other.global.as_ref()).map(<[_; 2]>::from)
            && a.addresses != b.addresses
        {
            return Relation::Globals([a, b]);
        }
        let shared = self.levels.iter().enumerate().rev().find_map(|(depth, own)| {
            Some((depth, own, other.levels.iter().find(|level| level.may_be(own))?))
        });
        match shared {
            Some((depth, array, _)) if array.layout.elements().is_some() => {
                let owner = closest.and_then(|[a, b]| a.separate_owner(b, array));
                let is_known = depth + 1 < self.levels.len();
                match owner.and_then(|it| self.levels.iter().position(|own| own.layout == *it)) {
                    Some(owner) => Relation::Elements(self, owner),
                    None if is_known => Relation::Elements(self, depth + 1),
                    None => Relation::Unknown,
                }
            }
            Some((_, own, others)) => Relation::Members([own, others]),
            None => match (self.levels.first(), other.levels.first()) {
                (Some(a), Some(b)) if a.layout == b.layout && (a.is_element || b.is_element) => {
                    Relation::Elements(if a.is_element { self } else { other }, 0)
                }
                (None, None) => Relation::Unknown,
                (Some(a), b) if a.may_hold(other) && b.is_none_or(|b| a.layout != b.layout) => {
                    Relation::Unknown
                }
                (a, Some(b)) if b.may_hold(self) && a.is_none_or(|a| a.layout != b.layout) => {
                    Relation::Unknown
                }
                _ => Relation::Neighbours,
            },
        }
    }

    /// With its index unknown, an array that threads sweep in runs is most likely one for each
    /// thread, if the runs are far enough apart for the rest of a struct to lie between them.
    fn separate_owner(&self, other: &Self, array: &Level) -> Option<&Layout> {
        let depth = self.levels.iter().position(|level| level.layout == array.layout)?;
        let outer = &self.levels[..depth];
        let owner = outer.iter().rfind(|level| level.is_element).or(outer.first())?;
        let may_differ = other.levels.iter().any(|level| owner.may_differ(level));
        (array.start().is_none() && may_differ).then_some(&owner.layout)
    }
}

/// The objects that hold the byte at `offset` in a type, when that is at `at` on the line.
fn levels(layout: &Layout, offset: u64, at: u64, has_unknown_index: bool) -> Vec<Level> {
    let nested = layout.nested_at(offset);
    let (mut levels, mut earlier, mut later) = (Vec::new(), 0_i64, 0_i64);
    for (depth, object) in nested.iter().enumerate().rev() {
        if let Some((element, count)) = object.layout.elements().filter(|_| has_unknown_index) {
            let index = nested.get(depth + 1).map_or(0, |it| it.start - object.start) as i64;
            let last = count.map_or(LONGEST_ARRAY, |it| {
                (it.saturating_sub(1).saturating_mul(element.size())).min(LONGEST_ARRAY as u64)
                    as i64
            });
            (earlier, later) = (earlier + (last - index).max(0), later + index);
        }
        let offset = offset.saturating_sub(object.start);
        let start = at as i64 - offset as i64;
        levels.push(Level {
            layout: object.layout.clone(),
            starts: start - earlier..=start + later,
            offset,
            path: object.path.clone(),
            is_element: object.is_element,
        });
    }
    levels.reverse();
    levels
}
