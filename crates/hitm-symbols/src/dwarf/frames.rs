//! The function and inlined calls at code addresses, from one pass over each unit concerned.

use std::collections::BTreeMap;
use std::sync::Arc;

use gimli::UnitOffset;
use hitm_support::text::printable;
use rayon::prelude::*;

use super::addresses::is_linked;
use super::lines::{self, SourceLine};
use super::{Dwarf, LONGEST_CHAIN, Scan, Unit, UnitId, has_code};
use crate::code::{Frame, demangle, demangled};

const DEEPEST_INLINING: usize = 256;

/// A function, or an inlined call, that holds an address.
#[derive(Clone, Copy)]
struct Scope {
    entry: UnitOffset,
    depth: usize,
    call: SourceLine,
}

/// The frames of each sorted address, innermost first.
pub(crate) fn find(dwarf: &Dwarf<'_>, addresses: &[u64], keep_mangled: bool) -> Vec<Vec<Frame>> {
    let mut by_unit = BTreeMap::<UnitId, Vec<u64>>::new();
    for &address in addresses {
        if let Some(unit) = dwarf.unit_id_at(address) {
            by_unit.entry(unit).or_default().push(address);
        }
    }
    let found = by_unit.into_par_iter().flat_map_iter(|(id, addresses)| {
        let frames = dwarf.visit(id, |unit| Ok(in_unit(dwarf, unit, &addresses, keep_mangled)));
        addresses.into_iter().zip(frames.unwrap_or_default())
    });
    let mut found: BTreeMap<u64, Vec<Frame>> = found.collect();
    addresses.iter().map(|address| found.remove(address).unwrap_or_default()).collect()
}

fn in_unit<'a>(
    dwarf: &Dwarf<'a>,
    unit: &Arc<Unit<'a>>,
    addresses: &[u64],
    keep_mangled: bool,
) -> Vec<Vec<Frame>> {
    let mut locations = vec![None; addresses.len()];
    dwarf.checked(lines::locate(unit.with_lines(), addresses, &mut locations));
    let mut scopes = vec![Vec::new(); addresses.len()];
    if dwarf.checked(find_scopes(unit, addresses, &mut scopes)).is_none() {
        // An inlined call may be missing, which would put its lines in the wrong function.
        scopes.fill(Vec::new());
    }
    let frame = |function, at: SourceLine| Frame {
        function,
        file: at.file.and_then(|file| lines::file_path(unit.with_lines(), file)),
        line: at.line,
    };
    let frames = |(location, scopes): (Option<SourceLine>, Vec<Scope>)| {
        if scopes.is_empty() {
            return Vec::from_iter(location.map(|location| frame(None, location)));
        }
        let mut location = location.unwrap_or_default();
        let outwards = scopes.iter().rev().map(|scope| {
            let function = function_name(dwarf, unit, scope.entry, keep_mangled);
            frame(function, std::mem::replace(&mut location, scope.call))
        });
        outwards.collect()
    };
    locations.into_iter().zip(scopes).map(frames).collect()
}

/// Collects the scopes of each address, outermost first.
fn find_scopes(
    unit: &Arc<Unit<'_>>,
    addresses: &[u64],
    scopes: &mut [Vec<Scope>],
) -> gimli::Result<()> {
    let mut scan = Scan::new(unit)?;
    // The depths of the open scopes that hold some address.
    let mut open = Vec::new();
    let mut unplaced = addresses.len();
    while let Some((depth, abbreviation)) = scan.next()? {
        while open.pop_if(|open| *open >= depth).is_some() {}
        if unplaced == 0 && open.is_empty() {
            break;
        }
        let is_function = abbreviation.tag() == gimli::DW_TAG_subprogram;
        let is_call = abbreviation.tag() == gimli::DW_TAG_inlined_subroutine;
        if is_call && open.is_empty() {
            scan.skip_children(abbreviation)?;
            continue;
        }
        if !(is_function || is_call) || !has_code(abbreviation) {
            continue;
        }
        let entry = scan.read()?;
        let mut call = entry.source_line(gimli::DW_AT_call_file, gimli::DW_AT_call_line);
        call.line.take_if(|line| *line == 0);
        let scope = Scope { entry: entry.die.offset(), depth, call };
        let mut ranges = unit.get().die_ranges(&entry.die)?;
        while let Some(range) = ranges.next()? {
            scan.spend(1)?;
            let range = range.begin..range.end;
            if !is_linked(&range) {
                continue;
            }
            for held in &mut scopes[lines::within(addresses, range)] {
                let is_inside = |outer: &Scope| is_call && outer.depth < depth;
                if held.last().map_or(is_function, is_inside) && held.len() < DEEPEST_INLINING {
                    unplaced -= usize::from(is_function);
                    held.push(scope);
                    open.push(depth);
                }
            }
        }
    }
    Ok(())
}

/// The demangled linkage name, which is qualified, or else the plain name.
fn function_name<'a>(
    dwarf: &Dwarf<'a>,
    unit: &Arc<Unit<'a>>,
    at: UnitOffset,
    keep_mangled: bool,
) -> Option<String> {
    let mut next = Some((unit.clone(), at));
    let mut plain = None;
    let spell = |name| if keep_mangled { Some(printable(name)) } else { demangled(name) };
    for _ in 0..LONGEST_CHAIN {
        let Some((unit, at)) = next else { break };
        let entry = dwarf.entry(unit, at)?;
        let linkage = entry.text(gimli::DW_AT_linkage_name);
        if let Some(name) =
            linkage.or_else(|| entry.text(gimli::DW_AT_MIPS_linkage_name)).and_then(spell)
        {
            return Some(name);
        }
        plain = plain.or_else(|| entry.name());
        next = dwarf.origin(&entry);
    }
    plain.map(demangle)
}
