//! Numbers for call chains, so that a chain is one more fact of a sample.

use hitm_recording::Sample;
use hitm_support::sorting::Encode;
use hitm_support::tables::interner::ValueNumbers;

use crate::calls::frames::FrameWriter;

/// About what a chain takes besides its frames.
const CHAIN_BYTES: usize = 24;

/// The chains of one thread's entries. It is emptied together with them.
pub(super) struct ChainTable<'a> {
    writer: FrameWriter<'a>,
    budget: usize,
    numbers: ValueNumbers,
    bytes: Vec<u8>,
    /// Where each chain starts in the bytes, and then where they end.
    bounds: Vec<usize>,
}

impl<'a> ChainTable<'a> {
    pub fn new(writer: FrameWriter<'a>, budget: usize) -> Self {
        let (numbers, bytes) = Default::default();
        Self { writer, budget, numbers, bytes, bounds: vec![0] }
    }

    pub fn number(&mut self, sample: Sample) -> u64 {
        let Self { writer, numbers, bytes, bounds, .. } = self;
        let start = bytes.len();
        match sample {
            Sample::Record(sample) => writer.add(bytes, sample),
            Sample::Spe(_) => _ = bytes.number(0),
        }
        let kept = |number: u32| &bytes[bounds[number as usize]..bounds[number as usize + 1]];
        let number = numbers.number(&bytes[start..], kept);
        if number as usize + 1 == bounds.len() {
            bounds.push(bytes.len());
        } else {
            bytes.truncate(start);
        }
        number.into()
    }

    pub fn frames(&self, number: u64) -> &[u8] {
        &self.bytes[self.bounds[number as usize]..self.bounds[number as usize + 1]]
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() + CHAIN_BYTES * self.bounds.len() > self.budget
    }

    pub fn clear(&mut self) {
        self.numbers = ValueNumbers::default();
        self.bytes.clear();
        self.bounds.truncate(1);
    }
}
