//! Runs hitm and perf on the same seeded random recordings. `$PERF` names the perf to use.

mod counts;
mod dump;
mod recordings;
mod script;
mod script_differences;
mod support;
