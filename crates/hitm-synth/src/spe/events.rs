//! Bits of an events packet.

/// The operation was not merely speculative.
pub const RETIRED: u64 = 1 << 1;
/// It looked in the first cache.
pub const L1D_ACCESS: u64 = 1 << 2;
/// It missed the first cache.
pub const L1D_REFILL: u64 = 1 << 3;
/// It looked in a TLB.
pub const TLB_ACCESS: u64 = 1 << 4;
/// It missed the TLBs.
pub const TLB_WALK: u64 = 1 << 5;
/// It looked in the last-level cache.
pub const LLC_ACCESS: u64 = 1 << 8;
/// It missed the last-level cache.
pub const LLC_MISS: u64 = 1 << 9;
/// It went to another socket.
pub const REMOTE_ACCESS: u64 = 1 << 10;
/// The line was modified.
pub const MODIFIED: u64 = 1 << 21;
/// The line was already on its way.
pub const RECENTLY_FETCHED: u64 = 1 << 22;
/// Another cache served it.
pub const SNOOPED: u64 = 1 << 23;
