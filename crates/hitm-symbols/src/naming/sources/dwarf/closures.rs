//! What a closure of Rust has captured. DWARF does not list it among the closure's parameters.

use gimli::UnitOffset;

use super::DwarfSource;
use crate::dwarf::{Entry, Scan};
use crate::naming::types::TypeKey;

impl<'a> DwarfSource<'a> {
    /// The struct of a closure's captures, if the function is one.
    pub(super) fn captures_of(&self, function: &Entry<'a>) -> Option<TypeKey> {
        let closure = self.origins(function).find(|it| it.has(gimli::DW_AT_name))?;
        let number = self.name(&closure)?.strip_prefix(b"{closure#")?;
        let found = sibling(&closure, &[b"{closure_env#", number].concat());
        Some(TypeKey::Dwarf(closure.unit.id, self.dwarf.checked(found)??))
    }
}

/// The struct of this name that has the same parent as an entry.
fn sibling(entry: &Entry<'_>, name: &[u8]) -> gimli::Result<Option<UnitOffset>> {
    let mut scan = Scan::new(&entry.unit)?;
    // For each level that is open, the struct that has been seen there.
    let (mut seen, mut own_depth) = (Vec::new(), None);
    while let Some((depth, abbreviation)) = scan.next()? {
        if own_depth.is_some_and(|own| depth < own) {
            break;
        }
        seen.resize(depth + 1, None);
        match abbreviation.tag() {
            gimli::DW_TAG_structure_type if scan.read_name()? == Some(name) => {
                seen[depth] = Some(scan.entry().die.offset());
            }
            gimli::DW_TAG_subprogram if scan.read()?.die.offset() == entry.die.offset() => {
                own_depth = Some(depth);
            }
            _ => {}
        }
    }
    Ok(own_depth.and_then(|depth| seen[depth]))
}
