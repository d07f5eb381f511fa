//! perf's own views of a recording, with perf's definitions.

pub mod data_src_text;
mod in_turn;
mod time_order;

pub use in_turn::in_turn;
pub use time_order::TimeOrder;
