//! The lines of the user's code that make a finding's accesses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hitm_core::report::{AccessUse, Fold, Frame, Taker};
use hitm_core::symbols::source_lines;
use hitm_support::text::wording::percent;
use maud::{Markup, html};

use super::text::Name;
use crate::phrases::{Subject, clipped, join, names, tables};

/// How many lines of a finding are quoted, and how many around each.
const MOST_PLACES: usize = 6;
const CONTEXT: usize = 2;
const MOST_TAKERS: usize = 4;
/// A class file gives its source's path only from the root of its packages.
const JAVA_ROOTS: [&str; 3] = ["", "src/main/java", "src"];

/// What a line of source does.
enum Act<'a> {
    Takes(&'a Taker),
    Accesses(&'a AccessUse),
}

/// The files that a page may quote. By default there are none.
#[derive(Default)]
pub struct Sources {
    folder: Option<PathBuf>,
    recorded: Option<SystemTime>,
    files: BTreeMap<String, Option<File>>,
}

struct File {
    /// From the folder.
    path: String,
    lines: Vec<String>,
    is_newer: bool,
}

impl Sources {
    /// Those under the current folder. `recorded` is when the recording was written.
    pub fn here(recorded: Option<SystemTime>) -> Self {
        Self { folder: std::fs::canonicalize(".").ok(), recorded, ..Self::default() }
    }

    /// A binary chooses its paths, so neither a link out of the folder nor a hidden file is read.
    fn read(&self, file: &str) -> Option<File> {
        let roots = if file.ends_with(".java") { &JAVA_ROOTS[..] } else { &[""] };
        let path = roots.iter().find_map(|root| Path::new(root).join(file).canonicalize().ok())?;
        let inside = path.strip_prefix(self.folder.as_ref()?).ok()?;
        if inside.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) {
            return None;
        }
        let changed = path.metadata().and_then(|it| it.modified()).ok();
        Some(File {
            path: hitm_core::printable(inside.as_os_str().as_encoded_bytes()),
            lines: source_lines(&path)?,
            is_newer: self.recorded.zip(changed).is_some_and(|(recorded, it)| it > recorded),
        })
    }

    fn file(&mut self, file: &str) -> Option<&File> {
        self.folder.as_ref()?;
        if !self.files.contains_key(file) {
            self.files.insert(file.into(), self.read(file));
        }
        self.files[file].as_ref()
    }

    pub fn excerpts(&mut self, it: Subject, folds: &[Fold]) -> Markup {
        let mut accesses = Vec::from_iter(folds.iter().flat_map(Fold::accesses).copied());
        accesses.sort_by(|a, b| b.is_cause.cmp(&a.is_cause).then(b.share.total_cmp(&a.share)));
        // Who takes a lock tells more than the wrappers that they call.
        accesses.retain(|access| !access.is_lock || it.takers().is_empty());
        let takers = it.takers().iter().map(|taker| (Some(&taker.frame), Act::Takes(taker)));
        let accesses = accesses.into_iter().map(|it| (own_frame(it), Act::Accesses(it)));
        let mut places = BTreeMap::<&str, BTreeMap<usize, Vec<Act>>>::new();
        for (frame, act) in takers.take(MOST_TAKERS).chain(accesses) {
            let Some(Frame { file: Some(file), line: Some(line @ 1..), .. }) = frame else {
                continue;
            };
            let row = *line as usize - 1;
            let is_quoted = places.get(&**file).is_some_and(|rows| rows.contains_key(&row));
            let has_room = places.values().map(BTreeMap::len).sum::<usize>() < MOST_PLACES;
            if is_quoted || (has_room && self.file(file).is_some_and(|it| row < it.lines.len())) {
                places.entry(file).or_default().entry(row).or_default().push(act);
            }
        }
        let quoted =
            places.iter().filter_map(|(file, rows)| Some((self.files[*file].as_ref()?, rows)));
        html! { @for (file, rows) in quoted { (excerpt(it, file, rows)) } }
    }
}

fn own_frame(access: &AccessUse) -> Option<&Frame> {
    let mut frames = access.own_frame.iter().chain([&access.frame]).chain(&access.inlined_into);
    frames.find(|frame| frame.function.as_deref() == Some(access.function_name()))
}

fn excerpt(it: Subject, file: &File, places: &BTreeMap<usize, Vec<Act>>) -> Markup {
    let around =
        |&row: &usize| row.saturating_sub(CONTEXT)..file.lines.len().min(row + CONTEXT + 1);
    let rows = Vec::from_iter(BTreeSet::from_iter(places.keys().flat_map(around)));
    let is_text = |row: &usize| places.contains_key(row) || !file.lines[*row].trim().is_empty();
    let runs = rows
        .chunk_by(|a, b| a + 1 == *b)
        .filter_map(|run| run.get(run.iter().position(is_text)?..=run.iter().rposition(is_text)?));
    html! {
        figure.source {
            figcaption {
                code { (Name(&file.path)) }
                @if file.is_newer { small { "changed since the recording, so lines may have moved" } }
            }
            @for run in runs {
                .excerpt { @for row in run {
                    @let accesses = places.get(row);
                    .hot[accesses.is_some()] {
                        span.faint { (row + 1) }
                        code { (clipped(&file.lines[*row])) }
                        @if let Some(accesses) = accesses { small { (Name(&note(it, accesses))) } }
                    }
                } }
            }
        }
    }
}

/// `read flags, 34%`.
fn note(it: Subject, acts: &[Act]) -> String {
    let (mut accesses, mut lock, mut share) = (Vec::new(), None, 0.0);
    for act in acts {
        match *act {
            Act::Takes(taker) => {
                (lock, share) = (Some("takes the lock".into()), share + taker.share)
            }
            Act::Accesses(access) => {
                accesses.push(access);
                share += access.share;
            }
        }
    }
    let folds = Fold::by_field(accesses.into_iter());
    let acts = folds.iter().map(|fold| match names::of_fold(it, fold) {
        // The line may as well release it.
        name if fold.is_lock() && !name.is_empty() => name,
        name => format!("{} {name}", tables::operation(fold)),
    });
    let acts = lock.into_iter().chain(acts.map(|act| act.trim_end().into()));
    join(acts.chain((share > 0.0).then(|| percent(share))))
}
