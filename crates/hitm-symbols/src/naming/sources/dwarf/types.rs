//! Type entries.

use std::sync::Arc;

use gimli::Operation;

use super::DwarfSource;
use crate::dwarf::{Entry, is_pointer, is_record};
use crate::naming::FieldKind;
use crate::naming::sources::TypeSource;
use crate::naming::types::{DEEPEST_ENTRY, DEEPEST_TYPE, Member, Role, Shape, Type, idioms};

impl<'a> DwarfSource<'a> {
    /// The type that an entry's type attribute refers to, which is `void` without one.
    fn inner(&mut self, entry: &Entry<'a>, depth: usize) -> Option<Arc<Type>> {
        let key = self.key(entry, gimli::DW_AT_type);
        key.map_or_else(|| Some(Arc::new(Type::opaque())), |key| self.held(key, depth))
    }

    pub(super) fn read_type(&mut self, entry: &Entry<'a>, depth: usize) -> Option<Type> {
        let is_declared = is_record(entry.die.tag()) && entry.has(gimli::DW_AT_declaration);
        let elsewhere = self.key(entry, gimli::DW_AT_signature);
        if let Some(definition) = elsewhere
            .or_else(|| is_declared.then(|| self.shared.definitions.of(entry, &self.dwarf))?)
        {
            return self.held(definition, depth).map(Arc::unwrap_or_clone);
        }
        let name = self.name(entry).and_then(idioms::type_name);
        let size = entry.number(gimli::DW_AT_byte_size);
        Some(match entry.die.tag() {
            tag if is_pointer(tag) => {
                let size = size.unwrap_or(entry.unit.get().encoding().address_size.into());
                let name = idioms::type_name(&self.pointer_name(entry));
                Type::new(name, size, Shape::Pointer(self.key(entry, gimli::DW_AT_type)))
            }
            _ if is_declared => Type::new(name, 0, Shape::Opaque),
            tag if is_record(tag) => {
                let mut members = Vec::new();
                self.add_members(entry, depth, &mut members)?;
                let record = Type::record(name, size.unwrap_or(0), members);
                let declared = entry.declaration();
                self.spend(declared.as_ref().map_or(0, |it| it.file.len()))?;
                let has_aligned_new = self.has_aligned_new(entry).unwrap_or(false);
                Type { declared, language: self.language(entry), has_aligned_new, ..record }
            }
            gimli::DW_TAG_typedef => self.inner(entry, depth)?.aliased(name),
            gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type => Type::clone(&*self.inner(entry, depth)?),
            gimli::DW_TAG_atomic_type => {
                let inner = Type::clone(&*self.inner(entry, depth)?);
                Type { kind: FieldKind::Atomic, role: Role::Sealed, ..inner }
            }
            gimli::DW_TAG_array_type => self.read_array(entry, depth)?,
            _ => match size {
                Some(size) => Type::new(name, size, Shape::Scalar),
                None => Type::opaque(),
            },
        })
    }

    fn read_array(&mut self, entry: &Entry<'a>, depth: usize) -> Option<Type> {
        let mut array = self.inner(entry, depth)?;
        let children = self.children(entry)?;
        let dimensions = children.iter().filter(|it| it.die.tag() == gimli::DW_TAG_subrange_type);
        for dimension in dimensions.rev().take(DEEPEST_TYPE + 1) {
            let last = dimension.number(gimli::DW_AT_upper_bound);
            let count = dimension.number(gimli::DW_AT_count).or(last.map(|it| it.wrapping_add(1)));
            array = Arc::new(Type::array(array, count));
        }
        Some(Arc::unwrap_or_clone(array))
    }

    /// The variants of a Rust enum overlap, as the members of a union do.
    fn add_members(
        &mut self,
        of: &Entry<'a>,
        depth: usize,
        members: &mut Vec<Member>,
    ) -> Option<()> {
        for child in self.children(of).filter(|_| depth < DEEPEST_ENTRY)? {
            match child.die.tag() {
                gimli::DW_TAG_variant_part | gimli::DW_TAG_variant => {
                    self.add_members(&child, depth + 1, members)?;
                }
                gimli::DW_TAG_member | gimli::DW_TAG_inheritance
                    if !child.has(gimli::DW_AT_declaration) =>
                {
                    members.extend(self.read_member(&child, depth));
                }
                _ => {}
            }
        }
        Some(())
    }

    fn read_member(&mut self, entry: &Entry<'a>, depth: usize) -> Option<Member> {
        let mut ty = self.inner(entry, depth)?;
        if let Some(align) = entry.number(gimli::DW_AT_alignment).filter(|&it| it != ty.align) {
            Arc::make_mut(&mut ty).align_to(Some(align));
        }
        let width = entry.number(gimli::DW_AT_bit_size);
        let mut bit = member_offset(entry)?.checked_mul(8)?;
        if let Some(offset) = entry.number(gimli::DW_AT_data_bit_offset) {
            bit = offset;
        } else if let Some(from_top) = entry.die.attr(gimli::DW_AT_bit_offset) {
            // Before version 5, bits were counted from the top of their storage unit.
            let from_top = from_top.udata_value().or(from_top.sdata_value().map(|it| it as u64))?;
            let storage = entry.number(gimli::DW_AT_byte_size).unwrap_or(ty.size).checked_mul(8)?;
            bit = bit.checked_add(storage)?.wrapping_sub(from_top).checked_sub(width?)?;
        }
        Some(Member {
            is_implicit: entry.die.tag() == gimli::DW_TAG_inheritance
                || entry.has(gimli::DW_AT_artificial),
            line: entry.number(gimli::DW_AT_decl_line).and_then(|line| line.try_into().ok()),
            ..Member::new(self.name(entry).and_then(idioms::member_name), ty, bit, width)
        })
    }
}

/// A virtual base class has no fixed offset.
fn member_offset(entry: &Entry<'_>) -> Option<u64> {
    let Some(location) = entry.die.attr(gimli::DW_AT_data_member_location) else { return Some(0) };
    let Some(expression) = location.exprloc_value() else { return location.udata_value() };
    match expression.operations(entry.unit.get().encoding()).next() {
        Ok(Some(Operation::PlusConstant { value })) => Some(value),
        _ => None,
    }
}
