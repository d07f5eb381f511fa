//! Results in perf's layouts, which scripts parse.

pub mod c2c;
mod c2c_columns;
mod calls;
mod grid;
pub mod mem;
