//! One module for each command: its flags, and what it calls.

pub mod bundle;
pub mod c2c;
mod call_graph;
pub mod completions;
pub mod diff;
pub mod doctor;
pub mod dump;
pub mod export;
pub mod fix;
pub mod info;
pub mod man;
pub mod mem;
mod page_file;
pub mod record;
mod record_as_perf;
mod record_session;
pub mod report;
pub mod script;
pub mod view;
mod view_flags;
