//! Where the page goes.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::output;
use crate::staged::Staged;

/// How a recording starts, in either byte order.
const RECORDING_MAGICS: [&[u8; 8]; 2] = [b"PERFILE2", b"2ELIFREP"];

pub enum Destination {
    StandardOutput,
    File(PathBuf),
}

impl Destination {
    /// Refuses what must not be replaced, before any time is spent on the recording.
    pub fn new(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::StandardOutput);
        }
        let name = path.display();
        let Ok(found) = path.metadata() else { return Ok(Self::File(path.into())) };
        ensure!(found.is_file(), "{name} is not a regular file; `--html -` prints the page");
        let mut start = [0; 8];
        let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        ensure!(
            !(is_read && RECORDING_MAGICS.contains(&&start)),
            "{name} is a recording; --html takes the name of the page to write"
        );
        // A link keeps pointing to the page.
        Ok(Self::File(path.canonicalize().with_context(|| name.to_string())?))
    }

    pub fn write(self, page: &str) -> Result<()> {
        let Self::File(path) = self else {
            return output::plain(|out| out.write_all(page.as_bytes()));
        };
        let staged = Staged::new(path)?;
        staged.file().write_all(page.as_bytes()).with_context(|| staged.cannot_write())?;
        Staged::publish([staged])
    }
}
