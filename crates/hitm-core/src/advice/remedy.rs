//! What would end each conflict on a line.

use hashbrown::HashSet;
use hitm_symbols::naming::{FieldKind, Global, Language, Layout};

use super::line::Line;
use super::partition::{Neighbours, is_own};
use super::place::{Place, Relation};
use super::separate::aligned;
use crate::report::{Array, Finding, Operation, Separation};

/// Scalars are one for each thread or task only in an array with at most so many for each thread.
const SCALARS_PER_THREAD: u64 = 8;
/// Padding every struct of an array is cheap enough up to this many.
const FEW_ELEMENTS: u64 = 64;

#[derive(Clone, PartialEq)]
pub(super) enum Remedy {
    /// Put two sets of a struct's members, by position, into different groups.
    Members(Layout, [Vec<usize>; 2]),
    /// Keep the objects of one or two types apart from their neighbours.
    Objects(Vec<Padded>),
    /// Align two globals, each of which may be written.
    Globals([(Global, bool); 2]),
    /// Change who uses which part of an array, or when.
    Blocks(Separation),
    /// The types are unknown, or cannot be changed.
    Unknown,
}

#[derive(Clone, PartialEq)]
pub(super) struct Padded {
    pub layout: Layout,
    pub neighbours: Neighbours,
    /// The array that they are in, and its length.
    pub array: Option<String>,
    pub length: Option<u64>,
    /// The size of the library's type that holds it.
    pub wrapper_size: Option<u64>,
    /// What declares their array, if their type is not the program's to change.
    pub declared: Option<Array>,
}

/// A finding's extent, which tells one scalar for each thread from runs of them.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    bytes: u64,
    lines: u64,
    threads: u64,
    /// Whether its readers are other threads than its writers.
    is_handed_on: bool,
}

impl Extent {
    pub fn of(finding: &Finding, line_size: u64) -> Self {
        let threads = |is_one: fn(Operation) -> bool| {
            let accesses = finding.usage.accesses.iter().filter(|it| is_one(it.operation));
            HashSet::<_>::from_iter(accesses.flat_map(|access| &access.tids))
        };
        let (readers, writers) =
            (threads(|it| it == Operation::Read), threads(|it| it != Operation::Read));
        let (lines, threads) = (finding.line_count, readers.union(&writers).count() as u64);
        let is_handed_on = !readers.is_empty() && readers.is_disjoint(&writers) && lines >= threads;
        Self { bytes: lines * line_size, lines, threads, is_handed_on }
    }
}

/// One for each of a line's conflicts.
pub(super) fn remedies(line: &Line, extent: Extent) -> Vec<Remedy> {
    let are_in_other_elements =
        |a: &Place, b: &Place| matches!(a.relation(b, None), Relation::Elements(..));
    let (is_swept, is_owned) = (line.is_swept(are_in_other_elements), line.is_owned());
    let closest = line.closest_conflict().filter(|_| is_swept && is_owned);
    let is_in_written_array = |datum: usize| {
        let root = line.places[datum].levels.first().map(|level| &level.layout);
        let is_same = |it: &Place| it.levels.first().map(|level| &level.layout) == root;
        root.is_some_and(is_java_array) && line.writes_to(|_, place| is_same(place)) > 0.0
    };
    let remedy = |data: [usize; 2]| {
        let [a, b] = data.map(|datum| &line.places[datum]);
        match a.relation(b, closest) {
            Relation::Members([own, _]) if is_java_array(&own.layout) => {
                Remedy::Blocks(Separation::Headroom)
            }
            Relation::Members([own, _]) if is_librarys(&own.layout) => in_library(&own.layout),
            Relation::Members([own, other])
                if own.layout.is_struct() && !own.layout.has_overlap() =>
            {
                Remedy::Members(own.layout.clone(), [a.members_in(own), b.members_in(other)])
            }
            Relation::Members(_) | Relation::Unknown => Remedy::Unknown,
            Relation::Elements(place, depth) => {
                let (element, length) = (&place.levels[depth].layout, place.array_length(depth));
                let is_between = |a: &Place, b: &Place| {
                    let relation = a.relation(b, closest);
                    matches!(relation, Relation::Elements(it, depth) if it.levels[depth].layout == *element)
                };
                // Runs inside one object for each thread do not sweep the objects.
                let is_owner = closest.is_some() && place.levels[depth].start().is_none();
                let is_swept = !is_owner && line.is_swept(is_between);
                let array = place.array_name(depth);
                // A program's own array of a library's type has about one for each thread.
                let is_inner =
                    place.global.is_none() && (is_swept || extent.lines > extent.threads);
                if is_inner && is_librarys(element) {
                    return in_library(element);
                }
                let needs_blocks = if element.elements().is_some() {
                    true
                } else if element.kind() == FieldKind::Lock {
                    false
                } else if element.kind() == FieldKind::Plain && !element.members().is_empty() {
                    let meet_only_at_ends = extent.lines < extent.threads;
                    is_swept
                        && is_owned
                        && meet_only_at_ends
                        && length.is_none_or(|it| it > FEW_ELEMENTS)
                } else {
                    let scalars = extent.bytes / element.size().max(1);
                    is_swept || extent.lines > 1 && scalars > SCALARS_PER_THREAD * extent.threads
                };
                match needs_blocks {
                    true if extent.is_handed_on => Remedy::Blocks(Separation::Batches { array }),
                    true => Remedy::Blocks(Separation::Blocks { array, is_owned }),
                    false => Remedy::Objects(vec![Padded {
                        array,
                        length,
                        declared: declared_array(place, depth).filter(|_| !is_own(element)),
                        ..padded(element, Neighbours::Alike)
                    }]),
                }
            }
            Relation::Globals(globals) => {
                let is_written = |global: &Global| {
                    line.writes_to(|_, place| place.global.as_ref() == Some(global)) > 0.0
                };
                Remedy::Globals(globals.map(|global| (global.clone(), is_written(global))))
            }
            Relation::Neighbours if data.iter().any(|&it| is_in_written_array(it)) => {
                Remedy::Blocks(Separation::Headroom)
            }
            Relation::Neighbours => neighbours([a, b]),
        }
    };
    line.uses.conflicts.iter().map(|pair| remedy(pair.data)).collect()
}

/// The global or the member that is the array of the element at `depth`.
fn declared_array(place: &Place, depth: usize) -> Option<Array> {
    let outer = &place.levels[..depth.checked_sub(1)?];
    match outer.iter().rfind(|it| !it.layout.is_wrapper()) {
        None => Some(Array::Global(aligned(place.global.as_ref()?, true))),
        Some(owner) if is_own(&owner.layout) => {
            Some(Array::Member(owner.layout.clone(), *place.members_in(owner).first()?))
        }
        Some(_) => None,
    }
}

fn is_librarys(layout: &Layout) -> bool {
    layout.is_struct() && !is_own(layout)
}

fn in_library(layout: &Layout) -> Remedy {
    Remedy::Blocks(Separation::Library { type_name: layout.name().map(String::from) })
}

/// Its length lies before its elements, as a member.
fn is_java_array(layout: &Layout) -> bool {
    layout.language() == Some(Language::Java) && layout.name().is_some_and(|it| it.ends_with("[]"))
}

fn neighbours(places: [&Place; 2]) -> Remedy {
    let roots = places.map(|place| place.levels.first().map(|level| &level.layout));
    let own = Vec::from_iter(roots.into_iter().flatten().filter(|it| own_type(it).is_some()));
    match (&own[..], roots) {
        ([a, b], _) if a == b => Remedy::Objects(vec![padded(a, Neighbours::Alike)]),
        ([a, b], _) => {
            Remedy::Objects(vec![padded(a, Neighbours::Alike), padded(b, Neighbours::Alike)])
        }
        ([one], _) => Remedy::Objects(vec![padded(one, Neighbours::Any)]),
        (_, [Some(a), Some(b)]) if a == b && (a.kind() == FieldKind::Lock || a.is_struct()) => {
            Remedy::Objects(vec![padded(a, Neighbours::Alike)])
        }
        _ => Remedy::Unknown,
    }
}

fn padded(layout: &Layout, neighbours: Neighbours) -> Padded {
    let (layout, neighbours, wrapper_size) = match own_type(layout) {
        Some(inner) if inner != *layout => (inner, Neighbours::Any, Some(layout.size())),
        _ => (layout.clone(), neighbours, None),
    };
    Padded { layout, neighbours, array: None, length: None, wrapper_size, declared: None }
}

/// The program's own struct that a type is, or that it wraps as `Mutex<T>` does.
fn own_type(layout: &Layout) -> Option<Layout> {
    if is_own(layout) && !is_java_array(layout) {
        return Some(layout.clone());
    }
    let members = if layout.is_wrapper() { layout.members() } else { Vec::new() };
    members.iter().filter(|it| it.name.is_none()).find_map(|member| own_type(&member.layout))
}
