//! Colours, columns, and writing to a terminal.

pub mod output;
pub mod progress;
pub mod style;
pub mod table;
pub mod wrap;
