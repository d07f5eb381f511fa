//! perf's own views of a recording, with perf's definitions.

pub mod c2c;
pub mod data_src_text;
mod in_turn;
mod labels;
pub mod mem;
mod time_order;

pub use in_turn::in_turn;
pub use time_order::TimeOrder;

/// The name of the event that perf makes of SPE's loads and stores.
const SPE_EVENT: &str = "memory";
