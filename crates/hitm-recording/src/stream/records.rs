//! Reads a stretch of sample records.

use hitm_support::tables::digest;
use hitm_support::tables::shortlist::Shortlist;

use super::visitor::Visitor;
use super::{RecordSample, Sample};
use crate::container::{BLOCK_BYTES, Extent, RecordHeader, RecordKind, SampleLayout, field};
use crate::{DataSrc, DecodeFaults, Dialect, Error, Meaning, PointerTags, Recording, Result};

/// A core reports a few dozen `data_src` values, and working one out takes many branches.
struct Meanings(Box<[(DataSrc, Dialect, Option<Meaning>); Self::SLOTS]>);

impl Meanings {
    const SLOTS: usize = 1024;

    #[inline]
    fn of(&mut self, word: DataSrc, dialect: Dialect) -> Option<Meaning> {
        let slot = &mut self.0[digest::slot(word.0.wrapping_add(dialect as u64), Self::SLOTS)];
        if (slot.0 != word) | (slot.1 != dialect) {
            *slot = (word, dialect, dialect.meaning(word));
        }
        slot.2
    }
}

pub(super) struct RecordReader<'a> {
    recording: &'a Recording,
    rest: Extent,
    tags: PointerTags,
    meanings: Meanings,
    /// The event and layout of the last sample whose event has no fixed one.
    own_layout: Option<(usize, SampleLayout)>,
    malformed: u64,
}

impl<'a> RecordReader<'a> {
    pub fn new(recording: &'a Recording, extent: Extent) -> Self {
        let meanings = Meanings(Box::new([(DataSrc(0), Dialect::Usual, None); _]));
        Self {
            recording,
            rest: extent,
            tags: recording.machine.pointer_tags(),
            meanings,
            own_layout: None,
            malformed: 0,
        }
    }

    /// Returns how many bytes it read.
    #[inline]
    pub fn next_block(
        &mut self,
        buffer: &mut Vec<u8>,
        visitor: &mut impl Visitor,
    ) -> Result<usize> {
        let len = self.rest.len.min(BLOCK_BYTES as u64) as usize;
        buffer.resize(buffer.len().max(len), 0);
        self.recording.read_extent(self.rest, &mut buffer[..len])?;

        let used = self.visit_records(&buffer[..len], visitor);
        // The index found whole records here, and a block holds the longest that there can be.
        if used == 0 && len > 0 {
            return Err(Error::Changed);
        }
        self.rest.take(used as u64);
        Ok(used)
    }

    /// Returns where the whole records end.
    #[inline(always)]
    pub fn visit_records(&mut self, bytes: &[u8], visitor: &mut impl Visitor) -> usize {
        let (mut used, mut chosen) = (0, Shortlist::default());
        while record_at(bytes, used).is_some() {
            let batch = chosen.fill(
                #[inline(always)]
                || {
                    loop {
                        let (at, (header, body)) = (used, record_at(bytes, used)?);
                        used += header.len();
                        if header.kind() == RecordKind::SAMPLE {
                            match self.sample(header, body) {
                                Some(sample) => return Some((at, visitor.see(sample))),
                                None => self.malformed += 1,
                            }
                        }
                    }
                },
            );
            for (at, key) in batch.select(|key| visitor.select(key)) {
                let Some((header, body)) = record_at(bytes, at) else { continue };
                if let Some(sample) = self.sample(header, body) {
                    visitor.visit(sample, key);
                }
            }
        }
        used
    }

    /// `None` if the record does not fit its event.
    #[inline(always)]
    fn sample<'s>(&'s mut self, header: RecordHeader, body: &'s [u8]) -> Option<Sample<'s>> {
        let (event_index, event) = self.recording.events.of_sample(body)?;
        let layout = match &event.fixed_layout {
            Some(layout) => (layout.len == body.len()).then_some(layout)?,
            None => {
                let fits = |(index, layout): &(usize, SampleLayout)| {
                    *index == event_index
                        && layout.len == body.len()
                        && SampleLayout::follows_from_length(&event.attr)
                };
                if !self.own_layout.as_ref().is_some_and(fits) {
                    self.own_layout = Some((event_index, SampleLayout::of(&event.attr, body)?));
                }
                &self.own_layout.as_ref()?.1
            }
        };
        let data_src = layout.find(field::DATA_SRC, body).and_then(|mut from| from.u64());
        let meaning = self.meanings.of(DataSrc(data_src.unwrap_or(0)), event.dialect);
        Some(Sample::Record(RecordSample {
            event_index,
            event,
            header,
            body,
            layout,
            tags: self.tags,
            meaning,
        }))
    }

    pub fn faults(&self) -> DecodeFaults {
        DecodeFaults { malformed_samples: self.malformed, ..DecodeFaults::default() }
    }
}

#[inline]
fn record_at(bytes: &[u8], at: usize) -> Option<(RecordHeader, &[u8])> {
    let record = bytes.get(at..)?;
    let header = RecordHeader::of(record)?;
    Some((header, record.get(RecordHeader::SIZE..header.len())?))
}
