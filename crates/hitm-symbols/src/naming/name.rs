//! The name of some bytes, as a programmer would write it.

use std::ops::Range;
use std::sync::Arc;

use hitm_support::text::wording::field_path;

use super::holder::Holder;
use super::types::{
    Fuel, Label, Level, Path, Position, Role, Shape, Target, Type, UnknownIndex, leaf, spell,
};
use super::{Declaration, FieldKind, Layout};

/// How many of the members that share some bytes are listed.
const MOST_ALTERNATIVES: usize = 3;

/// What is known about the bytes of one access.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataName {
    /// The global or thread-local variable.
    pub variable: Option<String>,
    /// What leads to the array that the code steps through, or to data that is in no struct:
    /// a field such as `Pool.stats`, or a variable such as `hist`. A field or a global that points
    /// to a lone object has a star, as in `*Pool.count`.
    pub holder: Option<String>,
    /// The outermost struct. A lone scalar, lock or atomic has only a [`Self::field_type`].
    pub type_name: Option<String>,
    /// The path in the variable or struct, such as `slots[3].head`. An unknown index is `[]`.
    /// Bit-fields and members of an anonymous union that share the bytes are joined by `|`.
    pub field: Option<String>,
    /// The path with every index left out, such as `slots[].head`.
    pub field_pattern: Option<String>,
    /// The type at the end of the path, such as `uint64_t` or `pthread_mutex_t`.
    pub field_type: Option<String>,
    /// What the field is for, as far as its type tells.
    pub kind: FieldKind,
    /// Whether the name comes from the instruction rather than from the address.
    pub inferred: bool,
    /// The access's offset in the outermost object: the one that [`Self::layout`] describes,
    /// or else the variable.
    pub offset: u64,
    /// The field's bytes in that object.
    pub field_bytes: Range<u64>,
    /// Whether the path has an unknown index. The offsets then hold for some element, not
    /// necessarily the one accessed, so they do not tell where the object starts.
    pub has_unknown_index: bool,
    /// The innermost array on the path, or the array of structs that the code steps through.
    pub array: Option<ArrayElement>,
    /// Where the outermost struct, or else the variable, is declared.
    pub declared: Option<Declaration>,
    /// The outermost object's layout.
    pub layout: Option<Layout>,
}

/// An element of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArrayElement {
    /// The layout of each element, which has its size.
    pub element: Layout,
    /// The number of elements.
    pub count: Option<u64>,
    /// Which one this is.
    pub index: Option<u64>,
    /// The access's offset in it.
    pub offset: u64,
}

impl ArrayElement {
    /// One whose index is known.
    pub fn new(element: Layout, count: Option<u64>, index: u64, offset: u64) -> Self {
        Self { element, count, index: Some(index), offset }
    }
}

impl DataName {
    /// What to call the data as a whole, where a struct does not say: its variable, or its holder.
    pub fn variable_or_holder(&self) -> Option<&str> {
        self.variable.as_deref().or(self.holder.as_deref().filter(|_| self.type_name.is_none()))
    }

    /// Adds what led to the object, where that says more than its type does.
    pub(super) fn held_by(mut self, holder: &Holder, is_element: bool) -> Self {
        let is_array = is_element || self.field.as_ref().is_some_and(|it| it.starts_with('['));
        if is_array || self.type_name.is_none() {
            self.holder = Some(holder.describe(is_array || self.field.is_some()));
        }
        if is_element && self.type_name.is_none() {
            for path in [&mut self.field, &mut self.field_pattern] {
                *path = Some(field_path(Some("[]"), path.as_deref()));
            }
        }
        self
    }

    /// Names an access that is only thought to be at a place, if its size suits what lies there.
    pub(super) fn inferred(mut place: Position<'_>, size: u64) -> Option<Self> {
        let offset = place.offset;
        // Vector instructions take several elements at once. A few bytes may be a cast instead.
        let each = place.paths[0][0].ty.size;
        let is_run = place.unknown_index == UnknownIndex::Objects && (each > 1 || size >= 16);
        place.paths.retain(|path| suits(path, offset, size, is_run));
        (!place.paths.is_empty()).then(|| Self { inferred: true, ..Self::of(place, size) })
    }

    fn of(place: Position<'_>, size: u64) -> Self {
        let paths = likeliest(place.paths, place.offset, size);
        let whole = common(paths.iter().map(Vec::as_slice));
        let path = unwrapped(visible(whole));
        let (root, last) = (&path[0], leaf(path));
        let is_exact = place.unknown_index != UnknownIndex::Elements;
        let is_forked = paths.len() > 1 && last.ty.role != Role::Sealed;
        let choice = is_forked.then(|| alternatives(&paths, whole)).flatten();
        let field = |with_indices| {
            let text = spell(path, with_indices);
            let dot = if text.is_empty() { "" } else { "." };
            let text = choice.as_ref().map_or(text.clone(), |it| format!("{text}{dot}{}", it.0));
            Some(text).filter(|text| !text.is_empty())
        };
        let bytes = choice.as_ref().map_or(last.start..last.start + last.size(), |it| it.1.clone());
        let owner = owner(path);
        let offset = place.offset.saturating_sub(root.start);
        let stepped = (place.unknown_index == UnknownIndex::Objects).then(|| ArrayElement {
            element: Layout(whole[0].ty.clone()),
            count: None,
            index: None,
            offset: place.offset,
        });
        Self {
            variable: None,
            holder: None,
            type_name: owner.and_then(|ty| ty.name.as_deref()).map(String::from),
            field: field(is_exact),
            field_pattern: field(false),
            field_type: last.ty.name.as_deref().filter(|_| choice.is_none()).map(String::from),
            kind: last.ty.kind,
            inferred: false,
            offset,
            field_bytes: bytes.start.saturating_sub(root.start)..bytes.end - root.start,
            has_unknown_index: !is_exact,
            array: innermost_array(path, place.offset, is_exact).or(stepped),
            declared: owner.and_then(|ty| ty.declared.clone()),
            layout: Some(Layout(root.ty.clone())),
        }
    }
}

/// Whether a compiler would make this access to the field at the end of a path.
fn suits(path: &[Level<'_>], offset: u64, size: u64, is_run: bool) -> bool {
    let (root, leaf) = (&path[0], leaf(path));
    let end = offset + size;
    let is_data = !leaf.ty.is_record();
    // Wide accesses take in several fields, and narrow ones test part of one.
    let is_inside = end <= leaf.start + leaf.size();
    let is_wide = offset == leaf.start && (is_run || end <= root.ty.size || root.ty.is_open_ended);
    is_data && (leaf.is_bit_field() || is_inside || is_wide)
}

/// Of the members of a union, those that the access fits exactly, or else all that have data there.
fn likeliest(mut paths: Vec<Path<'_>>, offset: u64, size: u64) -> Vec<Path<'_>> {
    let rank = |path: &Path<'_>| {
        let leaf = leaf(path);
        (!leaf.ty.is_record(), leaf.start == offset && leaf.size() == size)
    };
    if !paths.iter().any(|path| leaf(path).is_bit_field()) {
        let best = paths.iter().map(rank).max();
        paths.retain(|path| Some(rank(path)) == best);
    }
    paths
}

/// The part of a path that ends at its first lock, atomic or handle.
fn visible<'p, 't>(path: &'p [Level<'t>]) -> &'p [Level<'t>] {
    let sealed = path.iter().position(|level| level.ty.role == Role::Sealed);
    sealed.map_or(path, |depth| &path[..=depth])
}

/// The path from the struct inside any wrappers, so that `Arc<T>` and `&T` give the same names.
fn unwrapped<'p, 't>(path: &'p [Level<'t>]) -> &'p [Level<'t>] {
    let is_wrapping =
        |pair: &&[Level<'_>]| pair[0].ty.role == Role::Wrapper && pair[1].name().is_none();
    let inside = &path[path.windows(2).take_while(is_wrapping).count()..];
    if inside[0].ty.is_struct() { inside } else { path }
}

/// The outermost struct, which may be a wrapper that has fields of its own.
fn owner<'t>(path: &[Level<'t>]) -> Option<&'t Arc<Type>> {
    let owns = |(depth, level): &(usize, &Level<'t>)| {
        level.ty.is_struct() || path.get(depth + 1).is_some_and(|it| it.name().is_some())
    };
    path.iter().enumerate().find(owns).map(|(_, level)| level.ty)
}

/// The names and bytes of the members at which paths part, unless their union has a name.
fn alternatives(paths: &[Path<'_>], shared: &[Level<'_>]) -> Option<(String, Range<u64>)> {
    let first_named =
        |path: &Path<'_>| (shared.len()..path.len()).find(|&at| path[at].name().is_some());
    let named: Vec<_> =
        paths.iter().filter_map(|path| Some((first_named(path)?, &path[..]))).collect();
    let members = named.chunk_by(|(a, one), (b, other)| one[*a].name() == other[*b].name());
    let members: Vec<_> =
        members.map(|member| visible(common(member.iter().map(|it| it.1)))).collect();
    let ends = || members.iter().map(|path| leaf(path));
    if leaf(shared).name().is_some() && !ends().any(Level::is_bit_field) {
        return None;
    }
    let bytes =
        ends().map(|end| end.start).min()?..ends().map(|end| end.start + end.size()).max()?;
    let mut names: Vec<_> =
        members.iter().map(|path| spell(&path[shared.len() - 1..], false)).collect();
    names.retain(|name| !name.is_empty());
    if names.len() > MOST_ALTERNATIVES {
        names.splice(MOST_ALTERNATIVES.., ["...".into()]);
    }
    (!names.is_empty()).then(|| (names.join("|"), bytes))
}

/// The levels that some paths from one object share.
fn common<'p, 't>(paths: impl Iterator<Item = &'p [Level<'t>]>) -> &'p [Level<'t>] {
    let shared = |a: &'p [Level<'t>], b: &[Level<'t>]| {
        &a[..a.iter().zip(b).take_while(|(a, b)| a.is(b)).count()]
    };
    paths.reduce(shared).unwrap_or_default()
}

fn innermost_array(path: &[Level<'_>], offset: u64, is_exact: bool) -> Option<ArrayElement> {
    path.windows(2).rev().find_map(|pair| match (&pair[0].ty.shape, pair[1].label) {
        (Shape::Array { element, count }, Label::Index(index)) => Some(ArrayElement {
            element: Layout(element.clone()),
            count: count.filter(|_| !pair[0].ty.is_open_ended),
            index: is_exact.then_some(index),
            offset: offset.saturating_sub(pair[1].start),
        }),
        _ => None,
    })
}

impl Layout {
    /// Names an access at an offset in such an object, for instance one on the same line as a
    /// named access, made by code that has no types.
    pub fn name_at(&self, offset: u64, size: Option<u16>) -> Option<DataName> {
        let size = size.map_or(1, u64::from);
        let target = Target { offset: offset.try_into().ok()?, stride: 0, size, may_repeat: false };
        Some(DataName::of(Position::find(&self.0, target, &Fuel::for_one_type())?, size))
    }
}
