//! perf's own views of a recording, with perf's definitions.

pub mod data_src_text;
