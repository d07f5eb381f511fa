//! The zstd stream that `perf record -z` spreads over its compressed records.

use zstd::stream::raw::{Decoder, Operation};

use super::input::{BLOCK_BYTES, Part};
use crate::{Error, Result};

/// Samples with stack copies that are mostly zero compress a few hundred times.
const MAX_RATIO: u64 = 2000;
/// Below this size the ratio does not matter.
const ALWAYS_ALLOWED: u64 = 256 << 20;

/// Inflates one part's compressed records into a temporary part. Records can span them.
pub(crate) struct Inflater {
    decoder: Decoder<'static>,
    buffer: Vec<u8>,
    consumed: u64,
    pub output: Part,
    /// The bytes from the first damage on. Each block refers to earlier ones, so all are lost.
    pub undecodable: u64,
}

impl Inflater {
    pub fn new() -> Result<Self> {
        let (decoder, output) = (Decoder::new()?, Part::temporary()?);
        Ok(Self { decoder, buffer: vec![0; BLOCK_BYTES], consumed: 0, output, undecodable: 0 })
    }

    pub fn inflate(&mut self, mut input: &[u8]) -> Result<()> {
        self.consumed += input.len() as u64;
        while self.undecodable == 0 {
            let Ok(step) = self.decoder.run_on_buffers(input, &mut self.buffer) else {
                self.undecodable = 1;
                break;
            };
            input = &input[step.bytes_read..];
            self.output.append(&self.buffer[..step.bytes_written])?;
            if self.output.len > ALWAYS_ALLOWED.max(self.consumed * MAX_RATIO) {
                return Err(Error::Inflates(MAX_RATIO));
            }
            if input.is_empty() && step.bytes_written < self.buffer.len() {
                break;
            }
        }
        self.undecodable += input.len() as u64;
        Ok(())
    }
}
