//! Files and folders that appear under their names only when they are whole.
//!
//! While it is written, a file has no name at all, so nothing is left however hitm ends.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, CWD, linkat};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::{Builder, TempPath, tempfile_in};

use super::readers::Readers;
use super::replacing::FileKind;

/// A link cannot replace a file, so what is whole gets such a name for the moment before a rename.
const DRAFT_PREFIX: &str = ".hitm-";

/// Where a file may be written, and for whom.
pub struct Target {
    path: PathBuf,
    kind: FileKind,
    force: bool,
    readers: Readers,
}

impl Target {
    pub fn public(path: &Path, kind: FileKind, force: bool) -> Result<Self> {
        kind.ensure_replaceable(path, force)?;
        // A link keeps pointing to the file.
        let path = path.canonicalize().ok().filter(|_| path.is_symlink()).unwrap_or(path.into());
        Ok(Self { path, kind, force, readers: Readers::Everyone })
    }

    /// For a file that tells what the `inputs` hold. If one is no file, as for a pipe, it is private.
    pub fn made_from(
        inputs: &[Option<File>],
        path: &Path,
        kind: FileKind,
        force: bool,
    ) -> Result<Self> {
        let identity = |found: io::Result<Metadata>| found.ok().map(|it| (it.dev(), it.ino()));
        let earlier = identity(path.metadata());
        let mut readers = Readers::Everyone;
        for input in inputs {
            ensure!(
                earlier.is_none()
                    || earlier != input.as_ref().and_then(|it| identity(it.metadata())),
                "{} is the recording that is being read; name another file to write",
                path.display()
            );
            readers = readers.and(input.as_ref().map_or(Ok(Readers::Owner), Readers::of)?);
        }
        Ok(Self { readers, ..Self::public(path, kind, force)? })
    }
}

/// A file that is still being written.
pub struct Staged {
    file: File,
    target: Target,
}

impl Staged {
    pub fn new(target: Target) -> Result<Self> {
        let file = tempfile_in(parent(&target.path)?)
            .with_context(|| format!("cannot create {}", target.path.display()))?;
        Ok(Self { file, target })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// What to say in front of a failure.
    pub fn cannot_write(&self) -> String {
        format!("cannot write {}", self.target.path.display())
    }

    /// Replaces the earlier files once all the new ones are on the disk.
    pub fn publish(files: &[Self]) -> Result<()> {
        for staged in files {
            staged.file.sync_all().with_context(|| staged.cannot_write())?;
        }
        let drafts = files.iter().map(|it| it.draft().with_context(|| it.cannot_write()));
        for (draft, staged) in drafts.collect::<Result<Vec<_>>>()?.into_iter().zip(files) {
            let persisted = draft.persist(&staged.target.path);
            persisted.map_err(io::Error::from).context(staged.cannot_write())?;
        }
        Ok(())
    }

    fn draft(&self) -> Result<TempPath> {
        let Target { ref path, kind, force, readers } = self.target;
        // Another file may have taken the name since the work began.
        kind.ensure_replaceable(path, force)?;
        readers.confine(&self.file, path.metadata().ok().as_ref())?;
        let draft = Builder::new()
            .prefix(DRAFT_PREFIX)
            .make_in(parent(path)?, |it| name(&self.file, it))?;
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
        let mut source = File::open(source)?;
        Readers::of(&source)?.confine(&file, None)?;
        let bytes = io::copy(&mut source, &mut file)?;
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
        let (own, mut options) = (file.metadata()?, File::options());
        let mut copy = options.write(true).create_new(true).mode(0o600).open(path)?;
        let copied = (Readers::Everyone.confine(&copy, Some(&own)))
            .and_then(|()| file.rewind())
            .and_then(|()| io::copy(&mut file, &mut copy));
        copied.and_then(|_| copy.sync_all()).inspect_err(|_| drop(fs::remove_file(path)))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const TABLE: FileKind = FileKind { name: "a table", recognises: |_| false };

    #[test]
    fn a_file_that_cannot_be_linked_is_copied_with_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let mut unlinked = tempfile::NamedTempFile::new_in(&folder).unwrap().into_file();
        unlinked.write_all(b"whole").unwrap();
        let path = folder.path().join("table");
        File::create(&path).unwrap().set_permissions(Permissions::from_mode(0o640)).unwrap();
        let target = Target::public(&path, TABLE, false).unwrap();
        Staged::publish(&[Staged { file: unlinked, target }]).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"whole");
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o640);
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_file_that_appears_during_the_work_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table");
        let staged = Staged::new(Target::public(&path, TABLE, false).unwrap()).unwrap();
        fs::write(&path, "notes").unwrap();
        assert!(Staged::publish(&[staged]).is_err());
        assert_eq!(fs::read(path).unwrap(), b"notes");
    }
}
