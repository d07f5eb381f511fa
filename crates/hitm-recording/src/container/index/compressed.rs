//! The zstd stream that `perf record -z` spreads over its compressed records.

use hitm_support::packed;
use hitm_support::parallel::Spool;
use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use crate::container::Part;
use crate::{Error, Result};

/// Samples with large stack copies really compress thousands of times. But even the longest, of
/// 64 KiB, takes a few bytes for its time and for what it repeats.
const MAX_RATIO: u64 = (64 << 10) / 4;
/// Below this size the ratio does not matter.
const ALWAYS_ALLOWED: u64 = 256 << 20;

/// Inflates one part's compressed records into a temporary part. Records can span them.
///
/// Each block refers to earlier ones, so only one thread can decode. Another writes meanwhile.
pub(crate) struct Inflater {
    decoder: Decoder<'static>,
    output: Spool<Part, Error>,
    consumed: u64,
    inflated: u64,
    /// The bytes from the first damage on, all of which are lost.
    pub undecodable: u64,
}

impl Inflater {
    pub fn new() -> Result<Self> {
        let output = Spool::new(Part::temporary()?, Part::append)?;
        Ok(Self { decoder: Decoder::new()?, output, consumed: 0, inflated: 0, undecodable: 0 })
    }

    pub fn inflate(&mut self, input: &[u8]) -> Result<()> {
        self.consumed += input.len() as u64;
        let mut input = InBuffer::around(input);
        while self.undecodable == 0 && !self.output.has_failed() {
            let piece = &mut self.output.piece;
            let (before, read) = (piece.len(), input.pos());
            match self.decoder.run(&mut input, &mut OutBuffer::around_pos(piece, before)) {
                Err(error) if packed::is_damage(&error) => {
                    piece.truncate(before);
                    input.set_pos(read);
                    self.undecodable = 1;
                    break;
                }
                step => step?,
            };
            self.inflated += (piece.len() - before) as u64;
            if !is_believable(self.consumed, self.inflated) {
                return Err(Error::Inflates(MAX_RATIO));
            }
            if !self.output.pass_on() && input.pos() == input.src.len() {
                break;
            }
        }
        self.undecodable += (input.src.len() - input.pos()) as u64;
        Ok(())
    }

    /// All that was inflated.
    pub fn finish(self) -> Result<Part> {
        self.output.finish()
    }
}

fn is_believable(compressed: u64, inflated: u64) -> bool {
    inflated <= ALWAYS_ALLOWED.max(compressed * MAX_RATIO)
}

#[cfg(test)]
mod tests {
    use super::is_believable;

    #[test]
    fn samples_with_the_largest_stack_copies_are_believed_and_a_run_of_zeros_is_not() {
        let ratio = |plain: &[u8]| {
            plain.len() as u64 / zstd::bulk::compress(plain, 9).unwrap().len() as u64
        };
        let mut samples = vec![0; 16 << 20];
        let zeros = ratio(&samples);
        for (number, sample) in (0u64..).zip(samples.chunks_mut(65_528)) {
            sample[..8].copy_from_slice(&(number * 100_003).to_le_bytes());
        }
        let stacks = ratio(&samples);
        assert!(stacks > 2000 && is_believable(1 << 20, stacks << 20), "{stacks}");
        assert!(!is_believable(1 << 20, zeros << 20), "{zeros}");
    }
}
