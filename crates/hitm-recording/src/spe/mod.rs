//! Arm's Statistical Profiling Extension: packets, records and each core's data sources.

mod clock;
mod cores;
mod decoder;
mod metadata;
mod packet;
mod payloads;
mod record;
mod shape;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use clock::Clock;
pub use cores::assignment::Cores;
pub(crate) use cores::encoding::PerfEncoding;
pub(crate) use cores::sources::SourceMap;
pub use cores::table::{Core, Midr, SourceTable};
pub(crate) use decoder::{Decoder, Placement, Sink, starts_with_field, starts_with_record};
pub(crate) use metadata::Metadata;
pub(crate) use packet::is_piece_of_trace;
pub use packet::{Packet, PacketKind};
pub use payloads::Payloads;
pub use record::{Field, Operation, Record, event};

/// The bit of an SPE event's `config` that asks for timestamps.
pub(crate) const TS_ENABLE: u64 = 1;
/// The one that asks for physical addresses.
pub(crate) const PA_ENABLE: u64 = 2;
