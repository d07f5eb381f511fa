//! Whole SPE records.

use super::Packet;

const ADDRESS_BITS: u64 = (1 << 56) - 1;
const NON_SECURE: u64 = 1 << 63;
const PADDED_SIZE: usize = 64;

/// One sampled operation. A field that is `None` has no packet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// The instruction's address. One with the top bit set is written as EL2.
    pub pc: Option<u64>,
    /// The thread, as CONTEXTIDR_EL2.
    pub context: Option<u32>,
    /// The class and details of the operation.
    pub operation: Option<(u8, u8)>,
    /// Bits from [`events`](super::events).
    pub events: Option<u64>,
    /// Cycles until it issued.
    pub issue_latency: Option<u16>,
    /// Cycles until it completed.
    pub total_latency: Option<u16>,
    /// The data's virtual address, with its tag.
    pub address: Option<u64>,
    /// Cycles spent translating that address.
    pub translation_latency: Option<u16>,
    /// The data's physical address.
    pub physical: Option<u64>,
    /// A branch's target.
    pub target: Option<u64>,
    /// The target of the branch before.
    pub previous_target: Option<u64>,
    /// The data source.
    pub source: Option<u16>,
    /// Further packets, written just before the last.
    pub extra: Vec<Packet>,
    /// The counter's value. Without one, an end packet closes the record.
    pub timestamp: Option<u64>,
}

impl Record {
    /// Its packets, the closing one included.
    pub fn packets(&self) -> impl Iterator<Item = Packet> {
        let fields = [
            self.pc.map(|pc| Packet::Address(0, instruction(pc))),
            self.context.map(|tid| Packet::Context(1, tid)),
            self.operation.map(|(class, details)| Packet::Operation(class, details)),
            self.events.map(|bits| Packet::Events(bits, size_for(bits).max(2))),
            self.issue_latency.map(|cycles| Packet::Counter(1, cycles)),
            self.total_latency.map(|cycles| Packet::Counter(0, cycles)),
            self.address.map(|address| Packet::Address(2, address)),
            self.translation_latency.map(|cycles| Packet::Counter(2, cycles)),
            self.physical.map(|address| Packet::Address(3, address | NON_SECURE)),
            self.target.map(|pc| Packet::Address(1, instruction(pc))),
            self.previous_target.map(|pc| Packet::Address(4, instruction(pc))),
            self.source.map(|source| Packet::DataSource(source.into(), size_for(source.into()))),
        ];
        let last = self.timestamp.map_or(Packet::End, Packet::Timestamp);
        fields.into_iter().flatten().chain(self.extra.iter().copied()).chain([last])
    }

    /// Appends its bytes, with padding up to a multiple of 64 if `padded`.
    pub fn append_to(&self, out: &mut Vec<u8>, padded: bool) {
        let start = out.len();
        self.packets().for_each(|packet| packet.append_to(out));
        if padded {
            out.resize(start + (out.len() - start).next_multiple_of(PADDED_SIZE), 0);
        }
    }

    /// Its bytes, unpadded.
    pub fn to_bytes(&self) -> Vec<u8> {
        Packet::encode(self.packets())
    }
}

fn instruction(address: u64) -> u64 {
    let exception_level = if address >> 63 == 1 { 2 } else { 0 };
    address & ADDRESS_BITS | exception_level << 61 | NON_SECURE
}

/// The smallest payload size that holds `value`.
fn size_for(value: u64) -> u8 {
    ((value | 1).ilog2() as u8 / 8 + 1).next_power_of_two()
}
