//! How much of the findings' cost has no name for its data, and what would supply one.

use hashbrown::HashMap;
use hitm_symbols::Problem;
use hitm_symbols::module::ModuleKind;

use super::library::is_library_binary;
use crate::context::Context;
use crate::report::{Finding, Unnamed, Verdict};

pub(crate) fn sum(context: Context, findings: &[Finding]) -> Unnamed {
    let on_lines = findings.iter().filter(|finding| finding.usage.verdict != Verdict::RemoteMemory);
    let (mut all, mut unnamed, mut by_module) = (0.0, 0.0, HashMap::<&str, f64>::new());
    for access in on_lines.flat_map(|finding| &finding.usage.accesses) {
        all += access.share;
        if access.variable.is_none() && access.type_name.is_none() {
            unnamed += access.share;
            access
                .module
                .iter()
                .for_each(|module| *by_module.entry(module).or_default() += access.share);
        }
    }
    let notes = context
        .symbols
        .notes()
        .into_iter()
        .filter(|note| !matches!(note.problem, Problem::Unverified { .. }))
        // No file has the types of generated code.
        .filter(|note| !matches!(note.module.kind, ModuleKind::Jit { .. }));
    let notes = Vec::from_iter(notes.filter(|note| by_module.contains_key(&*note.module.name())));
    let mut files = Vec::from_iter(notes.iter().map(|note| note.module.name()));
    files.sort_by(|a, b| by_module[&**b].total_cmp(&by_module[&**a]).then(a.cmp(b)));
    files.dedup();
    let is_missing = |file: &&String| {
        use Problem::*;
        notes.iter().filter(|note| note.module.name() == **file).any(|note| {
            matches!(
                note.problem,
                NotFound | BuildIdDiffers { .. } | Contradicted { .. } | MissingDwarf { .. }
            )
        })
    };
    let missing = Vec::from_iter(files.iter().filter(is_missing).cloned());
    // What a library's code touches is mostly its caller's.
    files.retain(|file| !is_library_binary(file) || missing.contains(file));
    Unnamed { share: if all > 0.0 { unnamed / all } else { 0.0 }, files, missing }
}
