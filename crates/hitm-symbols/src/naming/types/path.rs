//! The ways down from a type to the bytes at an offset. Unions and bit-fields give several.

use std::cell::Cell;
use std::fmt::Write;
use std::sync::Arc;

use super::{LARGEST_TYPE, Member, Shape, Type, TypeKey};

const MOST_PATHS: usize = 64;

/// A limit on work, so that no input takes long.
pub(crate) struct Fuel(Cell<usize>);

impl Fuel {
    pub fn new(amount: usize) -> Self {
        Self(Cell::new(amount))
    }

    /// Enough for one question about any real type.
    pub fn for_one_type() -> Self {
        Self::new(1 << 18)
    }

    pub fn spend(&self, amount: usize) -> Option<()> {
        self.0.set(self.0.get().saturating_sub(amount));
        (self.0.get() > 0).then_some(())
    }
}

/// How a level is reached from the one above.
#[derive(Clone, Copy)]
pub(crate) enum Label<'t> {
    Root,
    Member(&'t Member),
    Index(u64),
}

/// An object on the way down.
#[derive(Clone, Copy)]
pub(crate) struct Level<'t> {
    pub ty: &'t Arc<Type>,
    pub label: Label<'t>,
    /// Its offset in the outermost object.
    pub start: u64,
}

impl Level<'_> {
    pub fn size(&self) -> u64 {
        match self.label {
            Label::Member(member) => member.size,
            _ => self.ty.size,
        }
    }

    pub fn is_bit_field(&self) -> bool {
        matches!(self.label, Label::Member(member) if member.is_bit_field)
    }

    pub fn name(&self) -> Option<&str> {
        match self.label {
            Label::Member(member) => member.name.as_deref(),
            _ => None,
        }
    }

    /// Whether two paths that agree above this level also agree on it.
    pub fn is(&self, other: &Self) -> bool {
        match (self.label, other.label) {
            (Label::Member(a), Label::Member(b)) => std::ptr::eq(a, b),
            _ => true,
        }
    }
}

/// Levels from the outermost object to a scalar, or to a record that has only padding there.
pub(crate) type Path<'t> = Vec<Level<'t>>;

/// The last level of a path, which is never empty.
pub(crate) fn leaf<'p, 't>(path: &'p [Level<'t>]) -> &'p Level<'t> {
    &path[path.len() - 1]
}

/// A position in a type.
pub(crate) struct Position<'t> {
    pub paths: Vec<Path<'t>>,
    pub offset: u64,
    pub unknown_index: UnknownIndex,
}

/// What an unknown index chooses among.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum UnknownIndex {
    None,
    /// Whole objects of the type.
    Objects,
    /// The elements of an array in the object.
    Elements,
}

/// The bytes at `offset` plus an unknown multiple of `stride`.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub offset: i64,
    pub stride: u64,
    pub size: u64,
    /// Whether the object may be one of an array, as it may when only a pointer is known.
    pub may_repeat: bool,
}

impl<'t> Position<'t> {
    /// Finds a target, unless it lies outside the type or its stride suits no array.
    pub fn find(root: &'t Arc<Type>, target: Target, fuel: &Fuel) -> Option<Self> {
        let Target { offset, stride, size, may_repeat } = target;
        let repeats = may_repeat && root.size > 0 && !root.is_open_ended;
        // What lies a fixed distance outside a struct is as often its container or its payload
        // as another of its kind.
        let is_another = match stride {
            0 => !root.is_record() && offset as u64 >= root.size,
            _ if stride == root.size => true,
            _ => {
                stride.is_multiple_of(root.size)
                    && (!root.is_record() || (offset as u64) < root.size)
            }
        };
        let (offset, unknown_index) = match (repeats && is_another, stride) {
            (true, _) => (offset.rem_euclid(root.size as i64), UnknownIndex::Objects),
            (false, 0) => (offset, UnknownIndex::None),
            (false, _) => (offset, UnknownIndex::Elements),
        };
        let offset = u64::try_from(offset)
            .ok()
            .filter(|&it| it < if root.is_open_ended { LARGEST_TYPE } else { root.size })?;
        let mut walk = Walk { offset, size, fuel, path: Vec::new(), paths: Vec::new() };
        walk.down(Level { ty: root, label: Label::Root, start: 0 })?;
        let mut paths = walk.paths;
        if unknown_index == UnknownIndex::Elements {
            paths.retain(|path| path.iter().any(|level| is_walked_by(level.ty, stride)));
        }
        (!paths.is_empty()).then_some(Self { paths, offset, unknown_index })
    }

    /// Whether an object of this type starts here.
    pub fn starts(&self, ty: &Type) -> bool {
        self.paths.iter().flatten().any(|level| level.start == self.offset && level.ty.is_same(ty))
    }

    /// Whether it is in a vector or a slice.
    pub fn is_in_sequence(&self) -> bool {
        self.paths.iter().all(|path| path.iter().any(|level| level.ty.is_sequence))
    }

    /// What the pointers that start here point to.
    pub fn pointees(&self) -> impl Iterator<Item = Option<TypeKey>> {
        self.paths.iter().map(|path| leaf(path)).filter_map(|leaf| match leaf.ty.shape {
            Shape::Pointer(target) if leaf.start == self.offset => Some(target),
            _ => None,
        })
    }
}

fn is_walked_by(ty: &Type, stride: u64) -> bool {
    matches!(&ty.shape, Shape::Array { element, .. }
        if stride.is_multiple_of(element.size) && (stride < ty.size || ty.is_open_ended))
}

struct Walk<'t, 'f> {
    offset: u64,
    size: u64,
    fuel: &'f Fuel,
    path: Path<'t>,
    paths: Vec<Path<'t>>,
}

impl<'t> Walk<'t, '_> {
    fn down(&mut self, level: Level<'t>) -> Option<()> {
        let found = self.paths.len();
        let within = self.offset.saturating_sub(level.start);
        self.path.push(level);
        match &level.ty.shape {
            Shape::Array { element, .. } if element.size > 0 => {
                let index = within / element.size;
                let start = level.start + index * element.size;
                self.down(Level { ty: element, label: Label::Index(index), start })?;
            }
            Shape::Record(members) => {
                self.fuel.spend(members.len())?;
                for (index, member) in members.iter().enumerate() {
                    // One access reads all the bit-fields in its bytes.
                    let reach = if member.is_bit_field && self.size <= 8 { self.size } else { 1 };
                    let is_endless = member.ty.is_open_ended && index + 1 == members.len();
                    if member.offset < within + reach.max(1)
                        && (within < member.offset + member.size || is_endless)
                    {
                        let start = level.start + member.offset;
                        self.down(Level { ty: &member.ty, label: Label::Member(member), start })?;
                    }
                }
            }
            _ => {}
        }
        if self.paths.len() == found {
            self.fuel.spend(self.path.len()).filter(|()| found < MOST_PATHS)?;
            self.paths.push(self.path.clone());
        }
        self.path.pop();
        Some(())
    }
}

/// The text of a path below its first level.
pub(crate) fn spell(path: &[Level<'_>], with_indices: bool) -> String {
    let mut text = String::new();
    for level in &path[1..] {
        let _ = match (level.label, level.name()) {
            (Label::Index(index), _) if with_indices => write!(text, "[{index}]"),
            (Label::Index(_), _) => write!(text, "[]"),
            (_, Some(name)) if text.is_empty() => write!(text, "{name}"),
            (_, Some(name)) => write!(text, ".{name}"),
            (_, None) => Ok(()),
        };
    }
    text
}
