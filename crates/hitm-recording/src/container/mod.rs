//! The perf.data container: its header, events, optional sections and records.
//!
//! What is public here is for programs that print records as perf does.

mod attr;
mod event;
mod features;
mod fields;
mod growing;
mod header;
mod index;
mod input;
mod records;

pub use attr::Attr;
pub(crate) use event::Events;
pub use event::{Event, Trailer};
pub use fields::{Fields, until_nul, words};
pub use growing::GrowingFile;
pub use header::{Format, UNFINISHED_MARK};
pub(crate) use index::build::Index;
pub use index::build::TraceChunk;
pub use index::queue::Queue;
pub(crate) use index::queue::TracePiece;
pub(crate) use index::walk::{Walk, WalkStep};
pub use input::Extent;
pub(crate) use input::{BLOCK_BYTES, Part};
pub use records::code_note::CodeNote;
pub use records::header::{RecordHeader, RecordKind, misc};
pub(crate) use records::notes::Notes;
pub use records::notes::appended_notes_mark;
pub use records::sample::field;
pub(crate) use records::sample::{BRANCH_HW_INDEX, SampleLayout};
pub use records::size_limit::{size_limit_mark, thinning_mark};
