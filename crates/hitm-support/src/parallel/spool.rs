//! Writing beside a decoder that only one thread can run.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

/// Bytes are written in pieces of this size, of which so many can wait.
const PIECE_BYTES: usize = 512 << 10;
const PIECES: usize = 4;

/// Writes to a sink on a thread of its own. Filling a file's pages can take as long as decoding.
pub struct Spool<S, E> {
    /// The next bytes to write. Fill it no further than its capacity.
    pub piece: Vec<u8>,
    filled: SyncSender<Vec<u8>>,
    emptied: Receiver<Vec<u8>>,
    writer: JoinHandle<Result<S, E>>,
}

impl<S: Send + 'static, E: Send + 'static> Spool<S, E> {
    /// It fails if no thread can be started.
    pub fn new(mut sink: S, write: fn(&mut S, &[u8]) -> Result<(), E>) -> io::Result<Self> {
        let ((filled, to_write), (written, emptied)) =
            (mpsc::sync_channel::<Vec<u8>>(PIECES), mpsc::channel());
        let writer = thread::Builder::new().spawn(move || {
            for mut piece in to_write {
                write(&mut sink, &piece)?;
                piece.clear();
                _ = written.send(piece);
            }
            Ok(sink)
        })?;
        Ok(Self { piece: Vec::with_capacity(PIECE_BYTES), filled, emptied, writer })
    }

    /// Whether a write has failed. [`Self::finish`] gives the reason.
    pub fn has_failed(&self) -> bool {
        self.writer.is_finished()
    }

    /// Passes the piece on if it is full, and returns whether it was.
    pub fn pass_on(&mut self) -> bool {
        let is_full = self.piece.len() == self.piece.capacity();
        if is_full {
            let next = self.emptied.try_recv().unwrap_or_else(|_| Vec::with_capacity(PIECE_BYTES));
            _ = self.filled.send(std::mem::replace(&mut self.piece, next));
        }
        is_full
    }

    /// The sink, once all is written.
    pub fn finish(self) -> Result<S, E> {
        _ = { self.filled }.send(self.piece);
        self.writer.join().expect("the writer does not panic")
    }
}
