//! Who may read a file, so that what is made from it is open to nobody else.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use rustix::fs::{Mode, fgetxattr};
use rustix::process::umask;

const OWNER: u32 = 0o600;
const GROUP: u32 = 0o060;
const OTHERS: u32 = 0o006;
const READ: u32 = 0o444;

#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    Group(u32),
    Everyone,
}

impl Readers {
    /// Nothing is known of where a pipe's data came from, so it is private.
    pub fn of(file: &File) -> io::Result<Self> {
        let found = file.metadata()?;
        // With an access list, the bits of the mode promise more than the list gives.
        let has_list = fgetxattr(file, "system.posix_acl_access", &mut [0; 0]).is_ok();
        let may_read = |class| found.mode() & class & READ != 0;
        Ok(match () {
            () if !found.is_file() || has_list || !may_read(GROUP) => Self::Owner,
            () if may_read(OTHERS) => Self::Everyone,
            () => Self::Group(found.gid()),
        })
    }

    /// Those who are among both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, fewer) | (fewer, Self::Everyone) => fewer,
            (Self::Group(a), Self::Group(b)) if a == b => self,
            _ => Self::Owner,
        }
    }

    /// Gives a new file the mode and group of the one that it replaces, or else the usual mode,
    /// less what would open it to others than these.
    pub fn confine(self, file: &File, replaced: Option<&Metadata>) -> io::Result<()> {
        let wanted = match replaced {
            Some(it) if fchown(file, None, Some(it.gid())).is_ok() => it.mode(),
            Some(it) => it.mode() & !GROUP,
            None => usual_mode(),
        };
        let allowed = match self {
            Self::Everyone => OWNER | GROUP | OTHERS,
            Self::Group(group) if group == file.metadata()?.gid() => OWNER | GROUP,
            _ => OWNER,
        };
        match file.set_permissions(Permissions::from_mode(wanted & allowed)) {
            // FAT and some network shares give every file one mode, and refuse another.
            Err(error) if is_refusal(&error) => Ok(()),
            result => result,
        }
    }
}

fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported)
}

fn usual_mode() -> u32 {
    // The mask can only be read by setting it.
    let mask = umask(Mode::RWXG | Mode::RWXO);
    umask(mask);
    !mask.bits()
}
