//! The temporary files that hold the blocks for which memory has no room.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::{Plain, packing};

/// A temporary file could not be written or read.
#[derive(Debug, thiserror::Error)]
#[error("cannot use a temporary file ({0}); point TMPDIR at a folder with free space")]
pub struct TemporaryFileError(pub io::Error);

/// The result of work that can fail only at a temporary file.
pub type Result<T> = std::result::Result<T, TemporaryFileError>;

/// Writing a long run at once takes half the time of writing its blocks one by one. Many threads
/// make do with shorter ones.
fn run_bytes() -> usize {
    ((2 << 20) / rayon::current_num_threads().next_power_of_two()).clamp(64 << 10, 1 << 20)
}

/// Writes to one file take turns, so the threads have several.
const FILES: usize = 8;

/// Where a block is, in one word, since a huge recording has millions: from the top its start, its
/// length and its file.
pub(super) struct Spilled(u64);

impl Spilled {
    const MOST_BYTES: u64 = 1 << 14;

    fn new(file: usize, start: u64, bytes: usize) -> Self {
        assert!((bytes as u64) < Self::MOST_BYTES, "blocks are small");
        Self((start * Self::MOST_BYTES + bytes as u64) * FILES as u64 + file as u64)
    }

    /// Its file, its start and its length.
    fn place(&self) -> (usize, u64, usize) {
        let (rest, file) = (self.0 / FILES as u64, self.0 % FILES as u64);
        (file as usize, rest / Self::MOST_BYTES, (rest % Self::MOST_BYTES) as usize)
    }
}

/// One thread's blocks that go to a file together.
#[derive(Default)]
pub(super) struct Run {
    file: usize,
    start: u64,
    room: usize,
    bytes: Vec<u8>,
    /// Of this run or an earlier one.
    failure: Option<io::Error>,
}

/// The files have no names, so they are gone however the process ends.
#[derive(Default)]
pub(super) struct Spill {
    files: [OnceLock<io::Result<File>>; FILES],
    /// Where the next run goes in each.
    ends: [AtomicU64; FILES],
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
        if !run.bytes.is_empty() && run.bytes.len() + block.len() > run.room {
            // All of it is written, so that the page cache can keep it as one piece.
            run.bytes.resize(run.room, 0);
            self.write(run);
        }
        if run.bytes.is_empty() {
            run.file = rayon::current_thread_index().unwrap_or(0) % FILES;
            run.room = run_bytes();
            run.start = self.ends[run.file].fetch_add(run.room as u64, Relaxed);
            run.bytes.reserve_exact(run.room);
        }
        let start = run.start + run.bytes.len() as u64;
        run.bytes.extend_from_slice(block);
        Spilled::new(run.file, start, block.len())
    }

    /// Reports any write of the thread's that failed.
    pub fn finish(&self, mut run: Run) -> Result<()> {
        if !run.bytes.is_empty() {
            self.write(&mut run);
        }
        run.failure.map_or(Ok(()), |error| Err(TemporaryFileError(error)))
    }

    fn write(&self, run: &mut Run) {
        let written = self.file(run.file).and_then(|file| file.write_all_at(&run.bytes, run.start));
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
        let (file, start, bytes) = block.place();
        buffer.resize(bytes, 0);
        let read = self.file(file).and_then(|file| file.read_exact_at(buffer, start));
        read.map_err(TemporaryFileError)?;
        packing::unpack(buffer, values);
        Ok(())
    }

    fn file(&self, number: usize) -> io::Result<&File> {
        temporary_file(&self.files[number])
    }
}

/// A file that is made when it is first needed.
pub(crate) fn temporary_file(file: &OnceLock<io::Result<File>>) -> io::Result<&File> {
    let file = file.get_or_init(tempfile::tempfile);
    file.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))
}
