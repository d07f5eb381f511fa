//! One sampled operation.

use super::{Packet, PacketKind};
use crate::AccessKind;

/// Bits of the events packet.
pub mod event {
    /// The operation was not on a mispredicted path.
    pub const RETIRED: u64 = 1 << 1;
    /// It looked in the first-level cache.
    pub const L1_ACCESS: u64 = 1 << 2;
    /// It missed there.
    pub const L1_REFILL: u64 = 1 << 3;
    /// It looked in a TLB.
    pub const TLB_ACCESS: u64 = 1 << 4;
    /// It missed the TLBs.
    pub const TLB_WALK: u64 = 1 << 5;
    /// The branch was not taken.
    pub const NOT_TAKEN: u64 = 1 << 6;
    /// The branch was mispredicted.
    pub const MISPREDICTED: u64 = 1 << 7;
    /// It looked in the last-level cache.
    pub const LLC_ACCESS: u64 = 1 << 8;
    /// It missed there.
    pub const LLC_MISS: u64 = 1 << 9;
    /// It went to another socket.
    pub const REMOTE: u64 = 1 << 10;
    /// It ran in a transaction.
    pub const IN_TRANSACTION: u64 = 1 << 16;
    /// It looked in the second-level cache.
    pub const L2_ACCESS: u64 = 1 << 19;
    /// It missed there.
    pub const L2_MISS: u64 = 1 << 20;
    /// The line was modified.
    pub const MODIFIED: u64 = 1 << 21;
    /// The line had just been fetched.
    pub const RECENTLY_FETCHED: u64 = 1 << 22;
    /// Another cache supplied the line.
    pub const SNOOPED: u64 = 1 << 23;
}

/// What a record can hold. Any field may be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// The instruction's address, with its exception level in bits 62:61.
    Pc,
    /// A branch's target, laid out as [`Self::Pc`].
    Target,
    /// The data's virtual address, with its tag.
    Virtual,
    /// The data's physical address, with flags in the top byte.
    Physical,
    /// The target of the branch before, laid out as [`Self::Pc`].
    PreviousTarget,
    /// Cycles from dispatch to completion.
    TotalLatency,
    /// Cycles from dispatch to issue.
    IssueLatency,
    /// Cycles spent translating the address.
    TranslationLatency,
    /// The issue latency on another clock.
    AlternateIssueLatency,
    /// CONTEXTIDR, in which Linux keeps the thread ID.
    Context,
    /// The operation's subclass bits.
    Operation,
    /// The [`event`] bits.
    Events,
    /// Where the data came from, in the core's own encoding.
    DataSource,
    /// The system counter.
    Timestamp,
}

pub(super) const FIELDS: usize = Field::Timestamp as usize + 1;

impl Field {
    /// The field that a packet fills, if hitm knows it.
    #[inline]
    pub(super) fn of(packet: &Packet) -> Option<Self> {
        Some(match (packet.kind, packet.index) {
            (PacketKind::Address, 0) => Self::Pc,
            (PacketKind::Address, 1) => Self::Target,
            (PacketKind::Address, 2) => Self::Virtual,
            (PacketKind::Address, 3) => Self::Physical,
            (PacketKind::Address, 4) => Self::PreviousTarget,
            (PacketKind::Counter, 0) => Self::TotalLatency,
            (PacketKind::Counter, 1) => Self::IssueLatency,
            (PacketKind::Counter, 2) => Self::TranslationLatency,
            (PacketKind::Counter, 4) => Self::AlternateIssueLatency,
            (PacketKind::Context, 0 | 1) => Self::Context,
            (PacketKind::Operation, _) => Self::Operation,
            (PacketKind::Events, _) => Self::Events,
            (PacketKind::DataSource, _) => Self::DataSource,
            (PacketKind::Timestamp, _) => Self::Timestamp,
            _ => return None,
        })
    }
}

/// The operation-type packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// 0 for other operations, 1 for memory accesses, 2 for branches.
    pub class: u8,
    /// The subclass.
    pub bits: u8,
}

impl Operation {
    const MEMORY: u8 = 1;

    /// What it did to memory, if it is a memory access.
    #[inline]
    pub fn access_kind(self) -> Option<AccessKind> {
        (self.class == Self::MEMORY).then_some(ACCESS_KINDS[usize::from(self.bits)])
    }
}

/// By subclass. Bit 2 means "atomic" only in the extended subclass. Atomics that return a value are
/// encoded as loads, and the rest as stores.
static ACCESS_KINDS: [AccessKind; 256] = {
    let (mut kinds, mut bits) = ([AccessKind::LOAD; _], 0);
    while bits < kinds.len() {
        kinds[bits] = AccessKind::LOAD
            .with(AccessKind::STORE, bits & 1 != 0)
            .with(AccessKind::ATOMIC, bits & 0xe6 == 0x06);
        bits += 1;
    }
    kinds
};

/// Any `u8` offset leaves room for a word, so reading a field needs no bounds check.
pub(super) type Window = [u8; 256 + 8];

/// Where a record's fields are in a [`Window`].
#[derive(Clone, Default)]
pub(super) struct Layout {
    offsets: [u8; FIELDS],
    /// Selects the field's bytes from the word at its offset. Zero for an absent field.
    pub masks: [u64; FIELDS],
    pub class: u8,
}

impl Layout {
    pub fn set(&mut self, field: Field, offset: u8, len: u8) {
        self.offsets[field as usize] = offset;
        self.masks[field as usize] = u64::MAX >> (64 - 8 * len);
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.masks[field as usize] != 0
    }
}

/// One record. Its fields are read from the trace only when asked for.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) window: &'a Window,
    pub(super) layout: &'a Layout,
}

impl Record<'_> {
    /// A field's payload.
    #[inline]
    pub fn get(&self, field: Field) -> Option<u64> {
        self.has(field).then_some(self.get_or_zero(field))
    }

    /// Whether it has a field.
    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.layout.has(field)
    }

    /// A field's payload, or 0 if it is absent.
    #[inline]
    pub fn get_or_zero(&self, field: Field) -> u64 {
        self.word(field as usize) & self.layout.masks[field as usize]
    }

    /// The word that starts with the payload of the field with this number.
    #[inline]
    pub(super) fn word(&self, field: usize) -> u64 {
        let at = usize::from(self.layout.offsets[field]);
        let word = self.window[at..].first_chunk().expect("a window has room for any offset");
        u64::from_le_bytes(*word)
    }

    /// What it did to memory, if it is a memory access.
    #[inline]
    pub(crate) fn access_kind(&self) -> Option<AccessKind> {
        // Without an operation packet the class is 0, and without an events packet it retired.
        let operation = Operation {
            class: self.layout.class,
            bits: self.word(Field::Operation as usize) as u8,
        };
        let unset_events =
            !self.word(Field::Events as usize) & self.layout.masks[Field::Events as usize];
        Some(
            operation
                .access_kind()?
                .with(AccessKind::SPECULATIVE, unset_events & event::RETIRED != 0),
        )
    }

    /// The kind of operation.
    #[inline]
    pub fn operation(&self) -> Option<Operation> {
        self.get(Field::Operation)
            .map(|bits| Operation { class: self.layout.class, bits: bits as u8 })
    }
}
