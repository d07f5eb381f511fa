//! Types as they lie in memory, whether DWARF or BTF described them.

mod definition;
pub(super) mod idioms;
mod language;
mod layout;
mod path;

use std::sync::Arc;

use hashbrown::HashMap;

use crate::dwarf::UnitId;
pub use definition::{DeclaredMember, Nested};
pub use language::Language;
pub use layout::{Field, Layout};
pub(super) use path::{Fuel, Label, Level, Path, Position, Target, UnknownIndex, leaf, spell};

/// Real types nest far less deeply by value. Deeper ones are loops.
pub(crate) const DEEPEST_TYPE: usize = 64;

/// Each level of a type may have a typedef and a qualifier too.
pub(crate) const DEEPEST_ENTRY: usize = 3 * DEEPEST_TYPE;

/// Keeps sums of sizes and offsets far from overflow.
pub(crate) const LARGEST_TYPE: u64 = 1 << 48;

/// Where a type is described.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TypeKey {
    Dwarf(UnitId, gimli::UnitOffset),
    Btf(u32),
}

/// An index into [`Types`], for values that are copied often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeId(usize);

/// A type with all that it holds by value. What it points to is read on demand.
#[derive(Clone, Debug)]
pub(crate) struct Type {
    pub name: Option<Arc<str>>,
    pub size: u64,
    pub align: u64,
    pub kind: FieldKind,
    pub role: Role,
    pub shape: Shape,
    pub declared: Option<Declaration>,
    pub language: Option<Language>,
    /// Whether `new` gives it any alignment that it asks for.
    pub has_aligned_new: bool,
    /// Whether it ends in an array that may run past its size.
    pub is_open_ended: bool,
    /// Whether it points to an array of elements, as a vector or a slice does.
    pub is_sequence: bool,
    /// Whether it is one of Rust's standard library, whose members have ordinary names.
    pub is_standard: bool,
    /// How many levels it has below it.
    pub depth: usize,
    /// A hash of the module and entry that describe a record, which several sources may have read.
    pub origin: Option<u64>,
}

/// How a type shows in a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// Paths stop here: its members are a library's business.
    Sealed,
    /// It stands for the value that it wraps.
    Wrapper,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// `void`, a function, or a type that is only declared.
    Opaque,
    Scalar,
    Pointer(Option<TypeKey>),
    /// A struct, class or union, with its members in order of offset.
    Record(Arc<[Member]>),
    Array {
        element: Arc<Type>,
        count: Option<u64>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    /// None for base classes, anonymous members and the contents of wrappers.
    pub name: Option<Arc<str>>,
    pub offset: u64,
    pub size: u64,
    pub is_bit_field: bool,
    /// Whether it is a base class or the pointer to a virtual table.
    pub is_implicit: bool,
    /// Its place among the declarations.
    pub position: usize,
    pub line: Option<u32>,
    pub ty: Arc<Type>,
}

impl Member {
    /// A member at an offset in bits, with the width that a bit-field has.
    pub fn new(name: Option<Arc<str>>, ty: Arc<Type>, bit: u64, width: Option<u64>) -> Self {
        let size = width.map_or(ty.size, |width| (bit % 8).saturating_add(width).div_ceil(8));
        let (offset, size) = ((bit / 8).min(LARGEST_TYPE), size.min(LARGEST_TYPE));
        let is_bit_field = width.is_some();
        Self { name, offset, size, is_bit_field, is_implicit: false, position: 0, line: None, ty }
    }
}

impl Type {
    pub fn new(name: Option<Arc<str>>, size: u64, shape: Shape) -> Self {
        Self {
            name,
            size: size.min(LARGEST_TYPE),
            align: 1 << size.max(1).trailing_zeros().min(4),
            kind: FieldKind::Plain,
            role: Role::Ordinary,
            shape,
            declared: None,
            language: None,
            has_aligned_new: false,
            is_open_ended: false,
            is_sequence: false,
            is_standard: false,
            depth: 0,
            origin: None,
        }
    }

    pub fn opaque() -> Self {
        Self::new(None, 0, Shape::Opaque)
    }

    pub fn array(element: Arc<Self>, count: Option<u64>) -> Self {
        let size = element.size.saturating_mul(count.unwrap_or(0));
        let (align, depth) = (element.align, element.depth + 1);
        let array = Self::new(None, size, Shape::Array { element, count });
        Self { align, depth, is_open_ended: count.is_none_or(|count| count <= 1), ..array }
    }

    pub fn record(name: Option<Arc<str>>, size: u64, mut members: Vec<Member>) -> Self {
        members.iter_mut().enumerate().for_each(|(position, it)| it.position = position);
        members.sort_by_key(|member| member.offset);
        // A member whose type is only declared is no hole.
        let mut next = size.min(LARGEST_TYPE);
        for member in members.iter_mut().rev() {
            if matches!(member.ty.shape, Shape::Opaque) {
                member.size = next.saturating_sub(member.offset);
            }
            next = member.offset;
        }
        members.retain(|it| it.size > 0 || it.ty.is_open_ended);
        let mut record = Self::new(name, size, Shape::Opaque);
        let whole = || members.iter().filter(|member| !member.is_bit_field);
        let natural = members.iter().map(|member| member.ty.align).max().unwrap_or(1);
        let is_packed = !size.is_multiple_of(natural)
            || whole().any(|member| !member.offset.is_multiple_of(member.ty.align));
        record.align = if is_packed { 1 } else { natural };
        record.depth = members.iter().map(|member| member.ty.depth + 1).max().unwrap_or(0);
        record.is_open_ended = members.last().is_some_and(|last| last.ty.is_open_ended);
        idioms::adapt(&mut record, &mut members);
        record.shape = Shape::Record(members.into());
        record
    }

    /// This type under a typedef. A struct that has a name of its own keeps it.
    pub fn aliased(&self, name: Option<Arc<str>>) -> Self {
        let mut alias = self.clone();
        let Some(name) = name else { return alias };
        let is_known = idioms::recognise(&mut alias, &name);
        if is_known || !self.is_record() || self.name.is_none() {
            alias.name = Some(name);
        }
        alias
    }

    /// Applies an alignment that the source asked for.
    pub fn align_to(&mut self, align: Option<u64>) {
        let align = align.filter(|&align| align.is_power_of_two() && align < LARGEST_TYPE);
        self.align = align.unwrap_or(self.align);
    }

    pub fn is_record(&self) -> bool {
        matches!(self.shape, Shape::Record(_))
    }

    /// Whether it is a struct that a programmer would name as the owner of a field.
    pub fn is_struct(&self) -> bool {
        self.is_record() && self.role == Role::Ordinary
    }

    /// Whether two descriptions, perhaps from different units, are of one type.
    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.shape, &other.shape) {
            (Shape::Record(a), Shape::Record(b)) => {
                Arc::ptr_eq(a, b)
                    || (self.origin.is_some() && self.origin == other.origin)
                    || (self.name.is_some() && self.name == other.name && self.size == other.size)
            }
            (Shape::Array { element: a, .. }, Shape::Array { element: b, .. }) => {
                self.size == other.size && a.is_same(b)
            }
            (Shape::Scalar, Shape::Scalar) => self.size == other.size,
            (Shape::Pointer(a), Shape::Pointer(b)) => a == b || self.name == other.name,
            _ => false,
        }
    }
}

/// The types of one module that have been read.
#[derive(Default)]
pub(crate) struct Types {
    ids: HashMap<TypeKey, Option<TypeId>>,
    all: Vec<Arc<Type>>,
}

impl Types {
    /// The outcome of an earlier attempt to read a type. One that is under way counts as failed,
    /// which ends loops.
    pub fn begin(&mut self, key: TypeKey) -> Option<Option<TypeId>> {
        let known = self.ids.get(&key).copied();
        self.ids.entry(key).or_default();
        known
    }

    pub fn finish(&mut self, key: TypeKey, ty: Type) -> Option<TypeId> {
        let id = (ty.depth <= DEEPEST_TYPE).then_some(TypeId(self.all.len()))?;
        self.all.push(Arc::new(ty));
        self.ids.insert(key, Some(id));
        Some(id)
    }
}

impl std::ops::Index<TypeId> for Types {
    type Output = Arc<Type>;

    fn index(&self, id: TypeId) -> &Arc<Type> {
        &self.all[id.0]
    }
}

/// What a field is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FieldKind {
    /// Any other data.
    #[default]
    Plain,
    /// An atomic type or a reference count.
    Atomic,
    /// A mutex, spin lock or the like.
    Lock,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Declaration {
    /// The file's path, as the compiler saw it.
    pub file: Arc<str>,
    /// The line.
    pub line: u32,
}
