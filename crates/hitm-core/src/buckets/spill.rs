//! The temporary files that hold the blocks for which memory has no room.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{Plain, packing};
use crate::{Error, Result};

/// Writing this much at once takes half the time of writing its blocks one by one.
const RUN_BYTES: usize = 1 << 20;
/// Writes to one file take turns, so the threads have several.
const FILES: usize = 8;

/// Where a block is.
pub(super) struct Spilled {
    run: RunId,
    start: u32,
    bytes: u16,
    count: u16,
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

impl Spill {
    /// The block can be read once its run is finished.
    pub fn add<T: Plain>(&self, run: &mut Run, values: &[T]) -> Spilled {
        if run.bytes.len() + packing::most_bytes::<T>(values.len()) > RUN_BYTES {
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
        let start = run.bytes.len();
        packing::pack(values, &mut run.bytes);
        let bytes = (run.bytes.len() - start) as u16;
        Spilled { run: run.id, start: start as u32, bytes, count: values.len() as u16 }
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
        buffer.resize(block.bytes.into(), 0);
        let at = block.run.start() + u64::from(block.start);
        self.file(block.run)
            .and_then(|file| file.read_exact_at(buffer, at))
            .map_err(Error::Temporary)?;
        packing::unpack(buffer, block.count.into(), values);
        Ok(())
    }

    fn file(&self, run: RunId) -> io::Result<&File> {
        let file = self.files[run.file as usize].get_or_init(tempfile::tempfile);
        file.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
