//! Files and folders that appear under their names only when they are whole.
//!
//! While it is written, a file has no name at all, so nothing is left however hitm ends.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, CWD, linkat};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::{Builder, TempPath, tempfile_in};

/// A link cannot replace a file, so what is whole gets such a name for the moment before a rename.
const DRAFT_PREFIX: &str = ".hitm-";

/// A file that is still being written.
pub struct Staged {
    file: File,
    path: PathBuf,
}

impl Staged {
    pub fn new(path: PathBuf) -> Result<Self> {
        ensure!(!path.is_dir(), "{} is a folder", path.display());
        let file = tempfile_in(parent(&path)?);
        Ok(Self { file: file.with_context(|| format!("cannot create {}", path.display()))?, path })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// What to say in front of a failure.
    pub fn cannot_write(&self) -> String {
        format!("cannot write {}", self.path.display())
    }

    /// Replaces the earlier files once all the new ones are on the disk.
    pub fn publish<const N: usize>(files: [Self; N]) -> Result<()> {
        for staged in &files {
            staged.file.sync_all().with_context(|| staged.cannot_write())?;
        }
        let drafts = files.iter().map(|it| it.draft().with_context(|| it.cannot_write()));
        for (draft, staged) in drafts.collect::<Result<Vec<_>>>()?.into_iter().zip(&files) {
            draft.persist(&staged.path).map_err(io::Error::from).context(staged.cannot_write())?;
        }
        Ok(())
    }

    fn draft(&self) -> Result<TempPath> {
        let folder = parent(&self.path)?;
        let draft =
            Builder::new().prefix(DRAFT_PREFIX).make_in(folder, |it| name(&self.file, it))?;
        Ok(draft.into_temp_path())
    }
}

/// A new folder, for its owner alone, whose files are still being written.
pub struct StagedFolder {
    /// Each with its path inside.
    files: Vec<(PathBuf, File)>,
    path: PathBuf,
}

impl StagedFolder {
    pub fn new(path: &Path) -> Result<Self> {
        fs::create_dir_all(parent(path)?)?;
        // Every file stays open until the end, and the usual limit is only 1,024. If it cannot be
        // raised, most folders still fit.
        let limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        Ok(Self { files: Vec::new(), path: path.into() })
    }

    /// Copies a file to a relative path, and returns its size.
    pub fn copy(&mut self, source: &Path, inside: &Path) -> Result<u64> {
        let mut file = tempfile_in(parent(&self.path)?)?;
        let bytes = io::copy(&mut File::open(source)?, &mut file)?;
        self.files.push((inside.into(), file));
        Ok(bytes)
    }

    /// The files go into a fresh folder, so no link can lead out of it.
    pub fn publish(self) -> Result<()> {
        let private = Permissions::from_mode(0o700);
        let draft = Builder::new()
            .prefix(DRAFT_PREFIX)
            .permissions(private)
            .tempdir_in(parent(&self.path)?)?;
        for (inside, file) in self.files {
            let target = draft.path().join(inside);
            fs::create_dir_all(parent(&target)?)?;
            name(&file, &target)?;
        }
        Ok(fs::rename(draft.path(), self.path)?)
    }
}

fn parent(path: &Path) -> Result<PathBuf> {
    Ok(path::absolute(path)?.parent().context("it needs a name")?.into())
}

/// Gives an unnamed file a name that nothing has yet. Where the file system has no `O_TMPFILE`, as
/// on NFS, the file was unlinked and cannot be linked again, so its bytes are copied.
fn name(mut file: &File, path: &Path) -> io::Result<()> {
    let open = format!("/proc/self/fd/{}", file.as_raw_fd());
    linkat(CWD, open, CWD, path, AtFlags::SYMLINK_FOLLOW).or_else(|_| {
        let mut copy = File::create_new(path)?;
        let copied = file.rewind().and_then(|()| io::copy(&mut file, &mut copy));
        copied.and_then(|_| copy.sync_all()).inspect_err(|_| drop(fs::remove_file(path)))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let mut unlinked = tempfile::NamedTempFile::new_in(&folder).unwrap().into_file();
        unlinked.write_all(b"whole").unwrap();
        let path = folder.path().join("table");
        Staged::publish([Staged { file: unlinked, path: path.clone() }]).unwrap();
        assert_eq!(fs::read(path).unwrap(), b"whole");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
