//! The bytes that each kind of list may take in memory. What is beyond goes to temporary files.

/// The accesses that a report keeps, together with the mappings and the threads' own tables.
pub const REPORT: usize = 128 << 20;
/// The part of that which goes to the commonest call chains, in a recording that has some.
pub const CALLERS: usize = 72 << 20;
/// The rows of one of perf's views, together with the mappings.
pub const VIEW: usize = 160 << 20;
/// The parts of the buckets that all threads are splitting at one time.
pub const PARTS: usize = 32 << 20;
/// Samples, or context switches, that wait to be put in time order.
pub const TIME_ORDER: usize = 16 << 20;
/// Text that waits for its turn to be written.
pub const TEXT: usize = 32 << 20;
/// The rows of an export that wait for their turn to be written.
pub const EXPORT: usize = 96 << 20;
/// A list that is held beside those, such as that of a report's candidate lines.
pub const LIST: usize = 8 << 20;
/// Such a list whose values are short or seldom many.
pub const SHORT_LIST: usize = 4 << 20;

/// One thread's share of a budget, in the current rayon pool.
pub fn per_thread(budget: usize) -> usize {
    budget / rayon::current_num_threads()
}
