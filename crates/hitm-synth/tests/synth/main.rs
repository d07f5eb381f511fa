//! Tests of the writer. Those that run perf are ignored by default; `PERF` names the program.

mod generated;
mod packets;
mod perf;
