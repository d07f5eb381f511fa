//! What Rust's DWARF tells of its standard library, apart from the members of its types.

use std::sync::Arc;

use super::DwarfSource;
use crate::dwarf::Entry;
use crate::naming::types::{Language, Shape, Type, TypeKey};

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
        let children = self.children(entry)?;
        let parameter =
            children.iter().find(|it| it.die.tag() == gimli::DW_TAG_template_type_parameter)?;
        point_to(ty, self.key(parameter, gimli::DW_AT_type)?);
        Some(())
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
