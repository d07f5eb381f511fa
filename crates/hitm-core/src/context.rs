use hitm_recording::container::field;
use hitm_recording::{Recording, Timeline};
use hitm_support::budget;
use hitm_symbols::Symbols;

use crate::options::ReportOptions;
use crate::report::Evidence;

/// What every stage needs.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub recording: &'a Recording,
    pub timeline: &'a Timeline,
    pub symbols: &'a Symbols,
    pub options: &'a ReportOptions,
    pub line_size: u64,
    pub evidence: Evidence,
}

impl Context<'_> {
    /// Some cores fetch 64-byte lines in aligned pairs. This is the address bit that tells a
    /// pair's lines apart, or 0 if lines have another size.
    pub fn pair_bit(self) -> u64 {
        self.line_size & 64
    }

    /// A value that only hardware can measure.
    pub fn measured<T>(self, value: T) -> Option<T> {
        (self.evidence == Evidence::Hardware).then_some(value)
    }

    /// Past this many bytes, kept samples go to a temporary file. `taken` are held beside them.
    pub fn access_budget(self, taken: usize) -> usize {
        /// Its open blocks and tables, and what the allocator holds for it.
        const WORKER: usize = 7 << 20;
        // Of a huge recording, most go there anyway, and the later stages need the room.
        let huge = self.recording.sample_bytes().saturating_sub(6 << 30) as usize / 64;
        let mut events = self.recording.events().iter();
        let has_callers = events.any(|it| it.attr.samples(field::CALLCHAIN | field::STACK_USER));
        let taken = taken + huge + usize::from(has_callers) * budget::CALLERS;
        let taken =
            taken + WORKER * rayon::current_num_threads() + self.timeline.approximate_size();
        budget::REPORT.saturating_sub(taken).max(budget::LIST)
    }
}
