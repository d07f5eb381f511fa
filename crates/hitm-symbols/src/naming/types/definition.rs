//! A type as its source defines it, and the objects nested in it: what a new layout starts from.

use super::{
    Declaration, FieldKind, Fuel, Label, Language, Layout, Position, Role, Shape, Target, spell,
};

/// A direct member of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeclaredMember {
    /// None for a base class or an anonymous struct or union.
    pub name: Option<String>,
    /// Its offset in the struct.
    pub offset: u64,
    /// Its size. A bit-field has that of the bytes that it touches.
    pub size: u64,
    /// Its type, with any alignment that the member asks for.
    pub layout: Layout,
    /// The line that declares it. Rust's and Go's compilers give none.
    pub line: Option<u32>,
    /// Whether it is a bit-field.
    pub is_bit_field: bool,
    /// Whether it is a base class or the pointer to a virtual table.
    pub is_implicit: bool,
}

/// One of the objects that hold some byte.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Nested {
    /// Its type.
    pub layout: Layout,
    /// Its offset in the outermost object.
    pub start: u64,
    /// Its path there, without indices.
    pub path: String,
    /// Whether it is an element of the object before it.
    pub is_element: bool,
}

impl Layout {
    /// The type's name, without namespaces.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// Where a struct is declared.
    pub fn declared(&self) -> Option<&Declaration> {
        self.0.declared.as_ref()
    }

    /// The language of a struct.
    pub fn language(&self) -> Option<Language> {
        self.0.language
    }

    /// Whether a struct is known to be compiled as C++17 or later, whose `new` honours `alignas`.
    pub fn has_aligned_new(&self) -> bool {
        self.0.has_aligned_new
    }

    /// What the type is for.
    pub fn kind(&self) -> FieldKind {
        self.0.kind
    }

    /// Whether it is a struct or union of the program's, not a lock, an atomic or a wrapper.
    pub fn is_struct(&self) -> bool {
        self.0.is_struct()
    }

    /// Whether it is one of Rust's standard library.
    pub fn is_standard(&self) -> bool {
        self.0.is_standard
    }

    /// Whether it stands for a value that it holds in an unnamed member, as `Mutex<T>` does.
    pub fn is_wrapper(&self) -> bool {
        self.0.role == Role::Wrapper
    }

    /// Whether it ends in an array that may run past its size.
    pub fn is_open_ended(&self) -> bool {
        self.0.is_open_ended
    }

    /// For an array, its element and how many it has.
    pub fn elements(&self) -> Option<(Self, Option<u64>)> {
        let Shape::Array { element, count } = &self.0.shape else { return None };
        Some((Self(element.clone()), count.filter(|_| !self.0.is_open_ended)))
    }

    /// The direct members that take up space, in the order of their declarations.
    pub fn members(&self) -> Vec<DeclaredMember> {
        let Shape::Record(members) = &self.0.shape else { return Vec::new() };
        let mut members = Vec::from_iter(members.iter());
        members.sort_by_key(|member| member.position);
        let declared = members.into_iter().map(|member| DeclaredMember {
            name: member.name.as_deref().filter(|_| !member.is_implicit).map(String::from),
            offset: member.offset,
            size: member.size,
            layout: Self(member.ty.clone()),
            line: member.line,
            is_bit_field: member.is_bit_field,
            is_implicit: member.is_implicit,
        });
        declared.collect()
    }

    /// Whether members lie on top of each other, as in a union or a Rust enum.
    pub fn has_overlap(&self) -> bool {
        let Shape::Record(members) = &self.0.shape else { return false };
        let whole = Vec::from_iter(members.iter().filter(|it| !it.is_bit_field && !it.is_implicit));
        whole.windows(2).any(|pair| pair[1].offset < pair[0].offset + pair[0].size)
    }

    /// Whether a member lacks its type's alignment. Packing that changes nothing does not show.
    pub fn is_packed(&self) -> bool {
        let Shape::Record(members) = &self.0.shape else { return false };
        members.iter().filter(|member| !member.is_bit_field).any(|member| {
            [member.offset, self.size()].iter().any(|it| !it.is_multiple_of(member.ty.align))
        })
    }

    /// The objects that hold a byte, from this one inwards, as far as a lock or an atomic.
    pub fn nested_at(&self, offset: u64) -> Vec<Nested> {
        let target = |offset| Target { offset, stride: 0, size: 1, may_repeat: false };
        let find = |offset| Position::find(&self.0, target(offset), &Fuel::for_one_type());
        let Some(position) = offset.try_into().ok().and_then(find) else { return Vec::new() };
        let path = &position.paths[0];
        let sealed = path.iter().position(|level| level.ty.role == Role::Sealed);
        let nested = (0..sealed.map_or(path.len(), |depth| depth + 1)).map(|depth| Nested {
            layout: Self(path[depth].ty.clone()),
            start: path[depth].start,
            path: spell(&path[..=depth], false),
            is_element: matches!(path[depth].label, Label::Index(_)),
        });
        nested.collect()
    }
}
