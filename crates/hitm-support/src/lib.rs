//! What hitm's crates share that knows nothing of recordings: threads, tables, temporary files and
//! text.

pub mod buckets;
pub mod budget;
pub mod packed;
pub mod parallel;
mod progress;
pub mod shelf;
pub mod sorting;
pub mod tables;
pub mod text;

pub use progress::Progress;
