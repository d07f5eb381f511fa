//! Functions that GCC found to be the same as another.
//!
//! It keeps a copy of the other's code for one whose address is taken, and describes that copy's
//! variables without saying where any of them is. They are where the other has its own.

use std::ops::Range;

use super::DwarfSource;
use crate::dwarf::{Entry, Scan, UnitId, has_code};
use crate::elf::Elf;
use crate::naming::sources::{Function, Pointee, Pointer, TypeSource};
use crate::naming::types::TypeId;

impl<'a> DwarfSource<'a> {
    /// The function with this name and code, from the one that it was merged with.
    pub(super) fn read_merged(
        &mut self,
        image: &Elf,
        name: &str,
        code: Range<u64>,
    ) -> Option<Function> {
        let id = self.dwarf.unit_id_at(code.start)?;
        let own = self.without_code(id, name)?;
        let index = self.index(id)?;
        let mut twins = index.functions().filter(|(other, _)| is_same_code(image, other, &code));
        let (other, twin) = twins.next()?;
        let twin = self.entry(id, twin.offset)?;
        let (ours, theirs) =
            (self.pointee_types(&own)?, self.pointee_types(&self.origins(&twin).last()?)?);
        let described = self.read_function(twin)?;
        let size = |ty: &TypeId| self.types[*ty].size;
        // Only their sizes tell which type stands for which.
        let counterpart = |theirs_ty: TypeId| {
            let mut alike = ours.iter().filter(|it| size(it) == size(&theirs_ty));
            let is_clear = theirs.iter().filter(|it| size(it) == size(&theirs_ty)).eq([&theirs_ty]);
            alike.next().copied().filter(|_| is_clear && alike.next().is_none())
        };
        let moved = |address: u64| address.wrapping_sub(other.start).wrapping_add(code.start);
        let pointers = described.pointers.into_iter().filter_map(|pointer| {
            let to = Pointee::of_type(counterpart(pointer.to.ty)?);
            Some(Pointer {
                code: moved(pointer.code.start)..moved(pointer.code.end),
                to,
                ..pointer
            })
        });
        Some(Function {
            pointers: pointers.collect(),
            code: vec![code],
            language: described.language,
            ..Function::default()
        })
    }

    /// The one function of a unit that has this name, and neither code nor inlined copies.
    fn without_code(&self, id: UnitId, name: &str) -> Option<Entry<'a>> {
        let (unit, mut found) = (self.dwarf.unit(id)?, None);
        let mut scan = self.dwarf.checked(Scan::new(&unit))?;
        while let Some((depth, abbreviation)) = self.dwarf.checked(scan.next())? {
            let is_function = depth == 1 && abbreviation.tag() == gimli::DW_TAG_subprogram;
            if is_function
                && !has_code(abbreviation)
                && self.dwarf.checked(scan.read_name())? == Some(name.as_bytes())
                && ![gimli::DW_AT_declaration, gimli::DW_AT_inline]
                    .iter()
                    .any(|&it| scan.entry().has(it))
                && found.replace(scan.entry().clone()).is_some()
            {
                return None;
            }
        }
        found
    }

    /// The distinct types that a function's parameters and variables point to.
    fn pointee_types(&mut self, function: &Entry<'a>) -> Option<Vec<TypeId>> {
        let mut scan = self.dwarf.checked(Scan::within(&function.unit, function.die.offset()))?;
        let mut types = Vec::new();
        while let Some((_, abbreviation)) = self.dwarf.checked(scan.next())? {
            self.spend(1 + types.len())?;
            if matches!(abbreviation.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
            {
                let key = self.key(self.dwarf.checked(scan.read())?, gimli::DW_AT_type);
                let pointee = key.and_then(|key| self.pointee(key));
                types.extend(pointee.filter(|ty| !types.contains(ty)));
            }
        }
        Some(types)
    }
}

/// Whether two functions have the same instructions. Those that refer to a place outside them
/// differ in their bytes, and those that refer to one inside differ in the place.
fn is_same_code(image: &Elf, first: &Range<u64>, second: &Range<u64>) -> bool {
    let same_length = |offset: u64| {
        let [a, b] = [first.start, second.start].map(|start| {
            let bytes = image.bytes_at(start + offset)?;
            let step = image.architecture()?.step(bytes, start + offset)?;
            Some((bytes.get(..step.length.into())?, step))
        });
        let (a, b) = a.zip(b)?;
        (a.0 == b.0 || a.1 == b.1).then_some(u64::from(a.1.length)).filter(|&length| length > 0)
    };
    let len = first.end - first.start;
    let mut offsets = std::iter::successors(Some(0), |&offset| Some(offset + same_length(offset)?));
    len == second.end - second.start && offsets.find(|&offset| offset >= len) == Some(len)
}
