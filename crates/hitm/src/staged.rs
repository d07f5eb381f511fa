//! Files that appear under their names only when they are whole.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// A file that is still being written. It is removed if it is dropped.
pub struct Staged {
    draft: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    pub fn new(path: PathBuf) -> Result<Self> {
        ensure!(!path.is_dir(), "{} is a folder", path.display());
        let (folder, name) = path.parent().zip(path.file_name()).context("a file needs a name")?;
        // Query engines skip hidden files, should a killed run leave one. The umask still applies.
        let draft = tempfile::Builder::new()
            .prefix(&format!(".{}.", name.display()))
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder);
        Ok(Self {
            draft: draft.with_context(|| format!("cannot create {}", path.display()))?,
            path,
        })
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    /// What to say in front of a failure.
    pub fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// Replaces the earlier files once all the new ones are on the disk.
    pub fn publish<const N: usize>(files: [Self; N]) -> Result<()> {
        for staged in &files {
            staged.file().sync_all().with_context(|| staged.cannot_write())?;
        }
        files.into_iter().try_for_each(|staged| {
            let cannot_write = staged.cannot_write();
            staged.draft.persist(staged.path).map(drop).map_err(|it| it.error).context(cannot_write)
        })
    }
}
