//! The kinds of record, and where their fields are.

pub mod code_note;
pub mod header;
mod launch;
pub mod notes;
pub mod sample;
pub(crate) mod sideband;
pub mod size_limit;
