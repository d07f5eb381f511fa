//! C++ classes, which compilers define in full only beside their virtual table or constructor.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use gimli::UnitOffset;
use hashbrown::HashMap;
use rayon::prelude::*;

use crate::dwarf::{Dwarf, Entry, Scan, Unit, UnitId, is_record};
use crate::naming::types::{Language, TypeKey};

/// The hash of a name and of the namespaces and classes around it.
type QualifiedName = u64;

#[derive(Default)]
pub(super) struct Definitions {
    /// The first definition of each class, from a pass over all units.
    defined: Option<HashMap<QualifiedName, (UnitId, UnitOffset)>>,
    declared: HashMap<UnitId, HashMap<UnitOffset, QualifiedName>>,
}

impl Definitions {
    /// The definition of a class that is only declared. In C, code cannot use such a type.
    pub fn of(&mut self, declaration: &Entry<'_>, dwarf: &Dwarf<'_>) -> Option<TypeKey> {
        let unit = &declaration.unit;
        let declared =
            || HashMap::from_iter(dwarf.checked(classes(unit, false)).unwrap_or_default());
        let declared = self.declared.entry(unit.id).or_insert_with(declared);
        let name = declared.get(&declaration.die.offset())?;
        let defined = self.defined.get_or_insert_with(|| all_defined(dwarf));
        defined.get(name).map(|&(unit, offset)| TypeKey::Dwarf(unit, offset))
    }
}

fn all_defined(dwarf: &Dwarf<'_>) -> HashMap<QualifiedName, (UnitId, UnitOffset)> {
    let units: Vec<_> = dwarf.unit_ids().collect();
    let mut defined = HashMap::default();
    // Units repeat each other's classes, so only a few lists are held at once.
    for batch in units.chunks(4 * rayon::current_num_threads()) {
        let read = |&id| (id, dwarf.visit(id, |unit| classes(unit, true)));
        for (id, list) in batch.par_iter().map(read).collect::<Vec<_>>() {
            for (offset, name) in list.into_iter().flatten() {
                defined.entry(name).or_insert((id, offset));
            }
        }
    }
    defined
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
