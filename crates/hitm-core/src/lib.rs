//! Finds cache-line contention in Linux perf recordings.

pub mod instruction;
pub mod module;
mod printable;
pub mod symbols;

pub use printable::printable;
