//! What this machine can sample, and recording it.
//!
//! A [`Request`] on a [`Host`] becomes a [`Plan`], which a [`Session`] carries out. Hardware
//! events are recorded by the installed perf, and the timer by this crate itself.

mod allocations;
mod live;
mod machine;
mod output_file;
mod perf;
mod plan;
mod session;
mod source;
mod timer;

pub use machine::diagnosis::Diagnosis;
pub use machine::host::Host;
pub use output_file::{backup_path, is_worth_keeping};
pub use perf::{Perf, flags as perf_flags};
pub use plan::{Plan, Preference, Rate, Request, Target};
pub use session::{Ending, Notice, Recorded, Session, fate};
pub use source::{Accesses, Code, Source};
