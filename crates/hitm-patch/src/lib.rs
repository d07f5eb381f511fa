//! Turns the fixes of a [`Report`] into one unified diff of the source under a folder.
//!
//! The patch is meant to compile, and to leave what the program computes as it is. Where the source
//! gives reason to doubt either, the fix is left out, with its [`Obstacle`]. No file is written.

mod c;
mod edits;
mod go;
mod obstacle;
mod reason;
mod request;
mod rust;
mod source;

use std::io;
use std::path::Path;

use hitm_core::report::{Array, Report};
use hitm_core::symbols::naming::Language;

use crate::edits::Edits;
pub use crate::obstacle::Obstacle;
use crate::obstacle::Result;
use crate::request::{Done, Request, Subject};
use crate::source::Folder;

/// What a patch may include.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Types in shared memory or a mapped file too.
    pub includes_shared: bool,
}

/// A diff, and what is and is not in it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Patch {
    /// For `patch -p1` and `git apply`, in the folder. It is empty if nothing changes.
    pub diff: Vec<u8>,
    /// Each type and global that a fix would change.
    pub changes: Vec<Change>,
}

/// A type or a global that a fix would change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// Its name.
    pub name: String,
    /// The positions in [`Report::findings`] of those that call for it.
    pub findings: Vec<usize>,
    /// Whether it lies in shared memory or a mapped file.
    pub is_shared: bool,
    /// Where the diff changes it and how, in a few words, or why it does not.
    pub result: std::result::Result<String, Obstacle>,
}

impl Patch {
    /// Needs a report that was made from a recording: a saved one lacks the types' definitions.
    pub fn new(report: &Report, folder: &Path, options: Options) -> io::Result<Self> {
        let subjects = subjects(report);
        if subjects.is_empty() {
            return Ok(Self::default());
        }
        let folder = Folder::open(folder)?;
        let (mut edits, mut changes) = (Edits::default(), Vec::new());
        let mut changed = Vec::new();
        for (subject, positions) in subjects {
            let findings = Vec::from_iter(positions.iter().map(|&at| &report.findings[at]));
            let is_shared = findings.iter().filter_map(|it| it.fix.as_ref()).any(|it| it.is_shared);
            let Some(fix) = &findings[0].fix else { continue };
            let request = Request { folder: &folder, findings, distance: fix.distance, options };
            let result = match is_shared && !options.includes_shared {
                true => Err(Obstacle::new(obstacle::SHARED)),
                false => edit(&request, subject, fix.language),
            };
            let result = result.and_then(|done| {
                if done.edits.is_empty() {
                    return Err(Obstacle::new("its declaration already has what it can be given"));
                }
                // The instances of a generic type have one declaration.
                if !changed.contains(&done.declaration) {
                    edits.merge(done.edits)?;
                    changed.push(done.declaration);
                }
                Ok(format!("{}: {}", done.declaration.place(), done.summary))
            });
            changes.push(Change { name: subject.name(), findings: positions, is_shared, result });
        }
        Ok(Self { diff: edits.diff(), changes })
    }
}

/// What the fixes change, each once, with the findings that call for it.
fn subjects(report: &Report) -> Vec<(Subject<'_>, Vec<usize>)> {
    let mut subjects = Vec::<(Subject, Vec<usize>)>::new();
    for (position, finding) in report.findings.iter().enumerate() {
        let Some(fix) = &finding.fix else { continue };
        let types = fix.layout.iter().filter_map(|it| {
            let partition = it.partition.as_ref()?;
            (fix.arrays.is_empty() || partition.is_own())
                .then_some(Subject::Type(&it.type_name, partition))
        });
        let arrays = fix.arrays.iter().map(|array| match array {
            Array::Global(global) => Subject::Elements(global),
            Array::Member(owner, position) => Subject::MemberElements(owner, *position),
        });
        for subject in types.chain(arrays).chain(fix.globals.iter().map(Subject::Global)) {
            match subjects.iter_mut().find(|known| known.0 == subject) {
                Some((_, findings)) => findings.push(position),
                None => subjects.push((subject, vec![position])),
            }
        }
    }
    subjects
}

fn edit<'a>(
    request: &Request<'a>,
    subject: Subject,
    language: Option<Language>,
) -> Result<Done<'a>> {
    use Language::*;
    match (subject, subject.language().or(language)) {
        (Subject::Type(_, it), _) if it.layout.is_packed() => Err(Obstacle::new(obstacle::PACKED)),
        (Subject::MemberElements(it, _), _) if it.is_packed() => {
            Err(Obstacle::new(obstacle::PACKED))
        }
        (Subject::Type(_, it), _) if !it.is_own() => Err(Obstacle::new(obstacle::NOT_OWN)),
        (Subject::Type(_, it), Some(C | Cpp)) => c::lay_out(request, it),
        (Subject::Type(_, it), Some(Rust)) => rust::lay_out(request, it),
        (Subject::Type(_, it), Some(Go)) => go::lay_out(request, it),
        (Subject::Global(it), Some(C | Cpp)) => c::align_global(request, it),
        (Subject::Global(it), Some(Rust)) => rust::align_static(request, it),
        (Subject::Global(it), Some(Go)) => go::pad_global(request, it),
        (Subject::Elements(it), Some(C | Cpp)) => c::wrap_elements(request, it),
        (Subject::Elements(it), Some(Rust)) => rust::wrap_elements(request, it),
        (Subject::Elements(it), Some(Go)) => go::pad_elements(request, it),
        (Subject::MemberElements(owner, at), Some(C | Cpp)) => {
            c::wrap_member_elements(request, owner, at)
        }
        (Subject::MemberElements(..), _) => {
            Err(Obstacle::new("each use of it would have to change"))
        }
        _ => Err(Obstacle::new("it is not declared in C, C++, Rust or Go with debug information")),
    }
}
