//! One module for each command: its flags, and what it calls.

pub mod doctor;
pub mod info;
pub mod record;
pub mod report;
