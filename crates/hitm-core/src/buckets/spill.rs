//! The temporary files that hold the blocks for which memory has no room.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::packing;
use super::plain::Plain;
use crate::{Error, Result};

/// Writing this much at once takes half the time of writing its blocks one by one.
const RUN_BYTES: usize = 1 << 20;
/// Writes to one file take turns, so the threads have several.
const FILES: usize = 8;

/// Where a block is.
pub(super) struct Spilled {
    run: RunId,
    start: u32,
    bytes: u32,
}

#[derive(Clone, Copy, Default)]
struct RunId {
    file: u32,
    number: u32,
}

impl RunId {
    fn start(self) -> u64 {
        u64::from(self.number) * RUN_BYTES as u64
    }
}

/// One thread's blocks that go to a file together.
#[derive(Default)]
pub(super) struct Run {
    id: RunId,
    bytes: Vec<u8>,
    /// Of this run or an earlier one.
    failure: Option<io::Error>,
}

/// The files have no names, so they are gone however the process ends.
#[derive(Default)]
pub(super) struct Spill {
    files: [OnceLock<io::Result<File>>; FILES],
    run_counts: [AtomicU32; FILES],
}

/// Closing a large file takes long enough to share among the threads.
impl Drop for Spill {
    fn drop(&mut self) {
        let files = Vec::from_iter(self.files.iter_mut().filter_map(OnceLock::take));
        if files.len() > 1 {
            files.into_par_iter().for_each(drop);
        }
    }
}

impl Spill {
    /// The block can be read once its run is finished.
    pub fn add(&self, run: &mut Run, block: &[u8]) -> Spilled {
        if run.bytes.len() + block.len() > RUN_BYTES {
            // All of it is written, so that the page cache can keep it as one piece.
            run.bytes.resize(RUN_BYTES, 0);
            self.write(run);
        }
        if run.bytes.is_empty() {
            let file = rayon::current_thread_index().unwrap_or(0) % FILES;
            run.id =
                RunId { file: file as u32, number: self.run_counts[file].fetch_add(1, Relaxed) };
            run.bytes.reserve_exact(RUN_BYTES);
        }
        let start = run.bytes.len() as u32;
        run.bytes.extend_from_slice(block);
        Spilled { run: run.id, start, bytes: block.len() as u32 }
    }

    /// Reports any write of the thread's that failed.
    pub fn finish(&self, mut run: Run) -> Result<()> {
        if !run.bytes.is_empty() {
            self.write(&mut run);
        }
        run.failure.map_or(Ok(()), |error| Err(Error::Temporary(error)))
    }

    fn write(&self, run: &mut Run) {
        let written =
            self.file(run.id).and_then(|file| file.write_all_at(&run.bytes, run.id.start()));
        run.failure = run.failure.take().or(written.err());
        run.bytes.clear();
    }

    /// Replaces `values` with a block's. `buffer` is only room to work in.
    pub fn load<T: Plain>(
        &self,
        block: &Spilled,
        buffer: &mut Vec<u8>,
        values: &mut Vec<T>,
    ) -> Result<()> {
        buffer.resize(block.bytes as usize, 0);
        let at = block.run.start() + u64::from(block.start);
        self.file(block.run)
            .and_then(|file| file.read_exact_at(buffer, at))
            .map_err(Error::Temporary)?;
        packing::unpack(buffer, values);
        Ok(())
    }

    fn file(&self, run: RunId) -> io::Result<&File> {
        let file = self.files[run.file as usize].get_or_init(tempfile::tempfile);
        file.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
