//! `hitm record` and `hitm doctor`, on made-up machines and on this one.

mod doctor;
mod events;
mod files;
mod home;
pub mod machines;
mod perf_flags;
mod real_endings;
mod real_heap;
mod real_jit;
mod real_options;
mod real_perf;
mod real_targets;
mod real_timer;
