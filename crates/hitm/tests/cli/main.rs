//! Runs the `hitm` command as its users do, on recordings that the tests build.

mod c2c;
mod containers;
mod damage;
mod diff;
mod dump;
mod export;
mod identity;
mod mem;
mod names;
mod record;
mod reference;
mod script;
mod sources;
mod support;
mod text;
#[cfg(target_arch = "x86_64")]
mod timer;
mod trace;
mod verdicts;
