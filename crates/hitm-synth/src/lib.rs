//! Writes synthetic perf recordings for tests and benchmarks.
//!
//! A [`Synth`] describes a machine and what happened on it, in time order. The same description
//! can be written as an Arm SPE trace or as x86 sample records, in any of perf's containers.
//!
//! ```
//! use hitm_synth::{Access, Mapping, Source, Synth};
//!
//! let bytes = Synth::spe()
//!     .process(7, "server")
//!     .thread(7, 8, "worker")
//!     .map(7, Mapping::anonymous(0x4000, 0x1000))
//!     .access(Access::store(0x4000).by(7, 7).on(0))
//!     .access(Access::load(0x4008).by(7, 8).on(1).source(Source::PeerCore).latency(90))
//!     .to_bytes();
//! assert!(bytes.starts_with(b"PERFILE2"));
//! ```
//!
//! This crate shares no code with the reader, so that the two cannot share a mistake. It panics
//! on a description that the format cannot hold.

mod access;
mod binary;
mod container;
pub mod data_src;
mod event;
pub mod example;
pub mod feature;
mod machine;
mod mapping;
pub mod midr;
mod output;
mod random;
mod recorder;
mod sample;
pub mod sample_type;
pub mod spe;
mod spe_record;
mod step;
mod synth;
mod time_conv;
mod wire;
mod workload;

pub use access::{Access, Op, Physical, Source, Task};
pub use binary::{Binary, Instruction};
pub use container::Compression;
pub use event::Event;
pub use machine::{Arch, Machine, Node};
pub use mapping::{Backing, Mapping};
pub use random::Random;
pub use step::{Step, Switches};
pub use synth::Synth;
pub use time_conv::TimeConv;
pub use workload::Workload;
