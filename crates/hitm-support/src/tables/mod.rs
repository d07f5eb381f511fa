//! Tables for the loops over samples.

pub mod digest;
pub mod id_table;
pub mod interner;
pub mod latencies;
pub mod numbering;
pub mod shared_sums;
pub mod shortlist;
pub mod spilled_sums;
pub mod tally;
pub mod top;
