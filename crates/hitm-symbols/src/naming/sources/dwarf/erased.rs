//! Types of standard libraries that keep their contents as bytes, or behind a pointer to bytes.

use std::sync::Arc;

use super::DwarfSource;
use crate::dwarf::{Entry, is_record};
use crate::naming::sources::TypeSource;
use crate::naming::types::{Language, Member, Role, Shape, Type, TypeKey};

/// A real `RawVec` has fewer of both. A damaged one could take without end to search.
const MOST_MEMBERS: usize = 3;
const MOST_LEVELS: usize = 6;

impl<'a> DwarfSource<'a> {
    /// Whether a type or function is one of Rust's standard library.
    pub(super) fn is_standard(&mut self, entry: &Entry<'a>) -> bool {
        self.language(entry) == Some(Language::Rust)
            && self.index(entry.unit.id).is_some_and(|it| it.is_standard(entry.die.offset()))
    }

    /// A `Vec` keeps a pointer to bytes. Only its type parameter says what those are.
    pub(super) fn restore_element_type(&self, entry: &Entry<'a>, ty: &mut Type) -> Option<()> {
        ty.name.as_ref().filter(|name| name.starts_with("RawVec<"))?;
        point_to(ty, self.first_parameter(entry)?);
        Some(())
    }

    /// The nodes of libstdc++'s lists, maps and shared pointers keep their value in such a buffer.
    pub(super) fn restore_stored_type(
        &mut self,
        entry: &Entry<'a>,
        ty: &mut Type,
        depth: usize,
    ) -> Option<()> {
        let name = ty.name.as_deref().filter(|_| is_record(entry.die.tag()))?;
        (name.starts_with("__aligned_membuf<") || name.starts_with("__aligned_buffer<"))
            .then_some(())?;
        let value =
            self.held(self.first_parameter(entry)?, depth).filter(|it| it.size == ty.size)?;
        let stored =
            Type::record(ty.name.clone(), ty.size, vec![Member::new(None, value, 0, None)]);
        *ty = Type { role: Role::Wrapper, ..stored };
        Some(())
    }

    fn first_parameter(&self, entry: &Entry<'a>) -> Option<TypeKey> {
        let children = self.children(entry)?;
        let parameter =
            children.iter().find(|it| it.die.tag() == gimli::DW_TAG_template_type_parameter)?;
        self.key(parameter, gimli::DW_AT_type)
    }
}

/// Changes the target of a type's first pointer, and says whether it has one.
fn point_to(ty: &mut Type, target: TypeKey) -> bool {
    match &mut ty.shape {
        Shape::Pointer(old) => {
            *old = Some(target);
            true
        }
        Shape::Record(members) => {
            Arc::make_mut(members).iter_mut().take(MOST_MEMBERS).any(|member| {
                member.ty.depth < MOST_LEVELS && point_to(Arc::make_mut(&mut member.ty), target)
            })
        }
        _ => false,
    }
}
