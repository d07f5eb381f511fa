//! One module for each command: its flags, and what it calls.

pub mod info;
pub mod report;
