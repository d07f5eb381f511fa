//! The sources under a folder, and which of them a compiler's path means.

use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{File, Syntax, Token};
use crate::obstacle::{Obstacle, Result};

pub struct Folder {
    root: PathBuf,
    files: Vec<File>,
}

impl Folder {
    pub fn open(root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let walk = WalkDir::new(&root).min_depth(1).sort_by_file_name().into_iter();
        let files = walk.filter_entry(may_hold_source).flatten().filter_map(|entry| {
            let (syntax, is_link) = (Syntax::of(entry.path())?, entry.path_is_symlink());
            // What a link within the folder leads to is listed under its own name.
            let is_listed = entry.path().is_file()
                && !(is_link && entry.path().canonicalize().ok()?.starts_with(&root));
            is_listed.then(|| File::new(&root, entry.relative_path().into(), syntax, is_link))
        });
        Ok(Self { files: files.collect(), root })
    }

    pub fn files(&self, syntax: Syntax) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| file.syntax == syntax)
    }

    pub fn mentions(&self, syntax: Syntax, word: &str) -> Vec<Token<'_>> {
        self.files(syntax).flat_map(|file| file.mentions(word)).collect()
    }

    /// Whether a file is there, by its path from the folder.
    pub fn has(&self, path: &Path) -> bool {
        self.root.join(path).exists()
    }

    /// The file at a compiler's path, if that exists and lies outside the folder.
    pub fn outside(&self, compiled: &str) -> Option<File> {
        let path = Path::new(compiled).canonicalize().ok()?;
        let syntax =
            Syntax::of(&path).filter(|_| path.is_file() && !path.starts_with(&self.root))?;
        Some(File::new(&self.root, path, syntax, true))
    }

    /// The file at a compiler's path. If nothing is there, the program was built elsewhere, and it
    /// is the one file whose path ends most like it.
    pub fn find(&self, compiled: &str) -> Result<&File> {
        let outside = || Obstacle::new(format!("{compiled} is not under the current folder"));
        if let Ok(path) = self.root.join(compiled).canonicalize() {
            let path = path.strip_prefix(&self.root).map_err(|_| outside())?;
            let unread = || Obstacle::new(format!("{compiled} is not among the folder's sources"));
            return self.files.iter().find(|file| file.path == path).ok_or_else(unread);
        }
        let likeness = |file: &File| {
            file.name().rsplit('/').zip(compiled.rsplit('/')).take_while(|it| it.0 == it.1).count()
        };
        let best =
            self.files.iter().map(likeness).max().filter(|&it| it > 0).ok_or_else(outside)?;
        match Vec::from_iter(self.files.iter().filter(|file| likeness(file) == best))[..] {
            [file] => Ok(file),
            _ => Err(Obstacle::new(format!("several files could be {compiled}"))),
        }
    }
}

/// Hidden folders and caches, such as Cargo's `target`, hold copies at most.
fn may_hold_source(entry: &DirEntry) -> bool {
    let is_skipped = || entry.is_hidden() || entry.path().join("CACHEDIR.TAG").exists();
    !(entry.file_type().is_dir() && is_skipped())
}
