//! Work on the threads of the current rayon pool.

mod in_turn;
mod joint;
mod spool;
mod workers;

pub use in_turn::{Flush, format_in_turn, format_long_in_turn, make_in_turn};
pub use joint::Joint;
pub use spool::Spool;
pub use workers::{merge_sums, share_tasks};
