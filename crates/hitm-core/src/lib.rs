//! Finds cache-line contention in Linux perf recordings.

pub mod module;
mod printable;

pub use printable::printable;
