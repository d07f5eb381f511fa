//! Reads a stretch of sample records.

use super::sample::Meaning;
use super::{RecordSample, Sample};
use crate::damage::DecodeFaults;
use crate::data_src::DataSrc;
use crate::perf::input::{BLOCK_BYTES, Extent};
use crate::perf::record::{RecordHeader, RecordKind};
use crate::perf::sample::{SampleLayout, field};
use crate::{Error, Recording, Result};

/// A core reports a few dozen `data_src` values, and working one out takes many branches.
struct Meanings(Box<[(DataSrc, Meaning); 1024]>);

impl Meanings {
    #[inline]
    fn of(&mut self, data_src: DataSrc) -> Meaning {
        let slot = &mut self.0[(data_src.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as usize];
        if slot.0 != data_src {
            *slot = (data_src, data_src.kind().map(|kind| (kind, data_src.source())));
        }
        slot.1
    }
}

pub(super) struct RecordReader<'a> {
    recording: &'a Recording,
    rest: Extent,
    meanings: Meanings,
    malformed: u64,
}

impl<'a> RecordReader<'a> {
    pub fn new(recording: &'a Recording, extent: Extent) -> Self {
        let meanings = Meanings(Box::new([(DataSrc(0), None); _]));
        Self { recording, rest: extent, meanings, malformed: 0 }
    }

    /// Returns how many bytes it read.
    #[inline]
    pub fn next_block(
        &mut self,
        buffer: &mut Vec<u8>,
        mut visit: impl FnMut(Sample),
    ) -> Result<usize> {
        let len = self.rest.len.min(BLOCK_BYTES as u64) as usize;
        buffer.resize(buffer.len().max(len), 0);
        self.recording.parts[self.rest.part as usize].read_at(&mut buffer[..len], self.rest.at)?;

        let (events, tags) = (&self.recording.events, self.recording.machine.pointer_tags());
        let mut rest = &buffer[..len];
        while let Some(header) = RecordHeader::of(rest) {
            let Some(body) = rest.get(RecordHeader::SIZE..header.len()) else { break };
            rest = &rest[header.len()..];
            if header.kind() != RecordKind::SAMPLE {
                continue;
            }
            let own_layout;
            let Some((event_index, event)) = events.of_sample(body) else {
                self.malformed += 1;
                continue;
            };
            let layout = match &event.fixed_layout {
                Some(layout) => Some(layout).filter(|layout| layout.len == body.len()),
                None => {
                    own_layout = SampleLayout::of(&event.attr, body);
                    own_layout.as_ref()
                }
            };
            let Some(layout) = layout else {
                self.malformed += 1;
                continue;
            };
            let data_src = layout.find(field::DATA_SRC, body).and_then(|mut from| from.u64());
            let meaning = self.meanings.of(DataSrc(data_src.unwrap_or(0)));
            visit(Sample::Record(RecordSample {
                event_index,
                event,
                header,
                body,
                layout,
                tags,
                meaning,
            }));
        }
        // The index found whole records here, and a block holds the longest that there can be.
        let used = len - rest.len();
        if used == 0 && len > 0 {
            return Err(Error::Changed);
        }
        self.rest.take(used as u64);
        Ok(used)
    }

    pub fn faults(&self) -> DecodeFaults {
        DecodeFaults { malformed_samples: self.malformed, ..DecodeFaults::default() }
    }
}
