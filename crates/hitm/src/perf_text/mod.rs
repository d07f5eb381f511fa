//! Results in perf's layouts, which scripts parse.

pub mod c2c;
mod c2c_columns;
mod calls;
pub mod dump;
mod grid;
pub mod mem;
pub mod script;
