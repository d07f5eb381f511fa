//! The library that `--allocations` preloads. It is built from `library.c` beside this file.

use std::env;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::NamedTempFile;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.so"));
/// How its file's name starts.
pub const FILE_NAME: &str = "libhitm-allocations";

/// Has a command and its descendants load the library, ahead of any that the user preloads.
pub fn preload(command: &mut Command) -> Result<()> {
    let before = |variable: &str, mut first: OsString| {
        if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
            first.extend([":".into(), rest]);
        }
        (variable.to_owned(), first)
    };
    // AddressSanitizer would refuse to run after another library.
    let sanitizer = before("ASAN_OPTIONS", "verify_asan_link_order=0".into());
    command.envs([before("LD_PRELOAD", install()?.into()), sanitizer]);
    Ok(())
}

/// Puts the library in the user's cache. It stays there, since a daemon that the command has left
/// behind would complain of its absence in every program that it starts.
fn install() -> Result<PathBuf> {
    const REMEDY: &str = "set XDG_CACHE_HOME to another folder";
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = cache.context("--allocations needs a folder; set XDG_CACHE_HOME")?.join("hitm");
    let mut version = DefaultHasher::new();
    version.write(LIBRARY);
    let path = std::path::absolute(folder.join(format!("{FILE_NAME}-{:x}.so", version.finish())))?;
    let is_special = |byte: &u8| b" :$".contains(byte);
    ensure!(
        !path.as_os_str().as_encoded_bytes().iter().any(is_special),
        "LD_PRELOAD cannot name a file in {}; {REMEDY}",
        folder.display()
    );
    if fs::read(&path).ok().as_deref() != Some(LIBRARY) {
        let failure = || format!("cannot write {} ({REMEDY})", path.display());
        write(&folder, &path).with_context(failure)?;
    }
    let is_barred = statvfs(&path)?.f_flag.contains(StatVfsMountFlags::NOEXEC);
    ensure!(!is_barred, "no code may run from {}; {REMEDY}", folder.display());
    Ok(path)
}

fn write(folder: &Path, path: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(LIBRARY)?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.persist(path)?;
    Ok(())
}
