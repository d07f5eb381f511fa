//! C++ classes, which compilers define in full only beside their virtual table or constructor.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use gimli::UnitOffset;
use hashbrown::HashMap;
use hitm_support::parallel::Joint;

use crate::dwarf::{ByUnit, Dwarf, Entry, Scan, Unit, UnitId, is_record};
use crate::naming::types::{Language, TypeKey};

/// The hash of a name and of the namespaces and classes around it.
type QualifiedName = u64;

#[derive(Default)]
pub(super) struct Definitions {
    /// The first definition of each class, from a pass over all units.
    defined: Joint<HashMap<QualifiedName, (UnitId, UnitOffset)>>,
    declared: ByUnit<HashMap<UnitOffset, QualifiedName>>,
}

impl Definitions {
    /// The definition of a class that is only declared. In C, code cannot use such a type.
    pub fn of(&self, declaration: &Entry<'_>, dwarf: &Dwarf<'_>) -> Option<TypeKey> {
        let unit = &declaration.unit;
        let list = || Some(HashMap::from_iter(dwarf.checked(classes(unit, false))?).into());
        let name = *self.declared.get(unit.id, list)?.get(&declaration.die.offset())?;
        let read = |number| {
            let id = dwarf.unit_id(number);
            (id, dwarf.visit(id, |unit| classes(unit, true)).unwrap_or_default())
        };
        let add = |defined: &mut HashMap<_, _>, (id, list): (_, Vec<_>)| {
            for (offset, name) in list {
                let first = defined.entry(name).or_insert((id, offset));
                *first = (id, offset).min(*first);
            }
        };
        let defined = self.defined.get(dwarf.unit_count(), read, add, |_| ());
        defined.get(&name).map(|&(unit, offset)| TypeKey::Dwarf(unit, offset))
    }
}

/// The classes of a C++ unit that other units can refer to: its definitions, or its declarations.
fn classes(
    unit: &Arc<Unit<'_>>,
    are_defined: bool,
) -> gimli::Result<Vec<(UnitOffset, QualifiedName)>> {
    let mut classes = Vec::new();
    let mut scan = Scan::new(unit)?;
    // The names of the scopes that are open, from the unit inwards.
    let mut scopes = Vec::new();
    while let Some((depth, abbreviation)) = scan.next()? {
        let tag = abbreviation.tag();
        scopes.truncate(depth);
        if depth == 0 && scan.read()?.language() != Some(Language::Cpp) {
            break;
        } else if depth == 0 {
            scopes.push(0);
        } else if scopes.len() == depth && (is_record(tag) || tag == gimli::DW_TAG_namespace) {
            let is_declaration =
                abbreviation.attributes().iter().any(|it| it.name() == gimli::DW_AT_declaration);
            let is_wanted = is_record(tag) && is_declaration != are_defined;
            if (is_wanted || abbreviation.has_children())
                && let Some(name) = scan.read_name()?
            {
                let name = FixedState::default().hash_one((scopes[depth - 1], name));
                scopes.push(name);
                classes.extend(is_wanted.then_some((scan.entry().die.offset(), name)));
            }
        } else {
            scan.skip_children(abbreviation)?;
        }
    }
    Ok(classes)
}
