//! From a stream of packets to records.

use std::mem;

use hitm_support::tables::shortlist::Shortlist;

use super::record::{Field, Layout, Record, Window};
use super::shape::{self, Shape, Shapes};
use super::{Packet, PacketKind};
use crate::Tid;

/// The architecture's limit.
const LONGEST_RECORD: usize = 2048;

/// Whether some bytes start with a whole record, which is how a bare trace buffer is recognised.
pub(crate) fn starts_with_record(bytes: &[u8]) -> bool {
    let mut draft = Draft::new();
    matches!(draft.read(&bytes[leading_zeros(bytes)..], 0), Ending::Terminator) && draft.is_whole()
}

/// Whether some bytes start with a whole record that has a field, and its instruction's address first.
/// Zeros before that could be the end of an earlier record's timestamp.
pub(crate) fn starts_with_field(bytes: &[u8], field: Field) -> bool {
    let mut draft = Draft::new();
    Packet::decode(bytes, 0).is_some_and(|first| Field::of(&first) == Some(Field::Pc))
        && matches!(draft.read(bytes, 0), Ending::Terminator)
        && draft.is_whole()
        && draft.unknown_packets == 0
        && draft.layout.has(field)
}

fn leading_zeros(bytes: &[u8]) -> usize {
    let words = bytes.as_chunks::<8>().0.iter().take_while(|word| **word == [0; 8]).count();
    words * 8 + bytes[words * 8..].iter().take_while(|&&byte| byte == 0).count()
}

/// Where a record stands in its stream.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    /// The position of its end.
    pub end: u64,
    /// For a record without a context packet: the thread in the latest one.
    pub context: Tid,
}

/// Takes decoded records in the steps of a [`Shortlist`].
pub(crate) trait Sink {
    /// Sees every record, and gives a key for `select`.
    fn see(&mut self, record: Record, placement: Placement) -> u64;
    fn select(&self, key: u64) -> bool;
    /// Sees the selected records, in the same order.
    fn visit(&mut self, record: Record, placement: Placement, key: u64);
}

/// A record of a known shape, and where it starts.
#[derive(Clone, Copy, Default)]
struct Found {
    at: u32,
    shape: u8,
}

/// Decodes one trace buffer's stream, a block at a time.
pub(crate) struct Decoder {
    shapes: Shapes,
    draft: Draft,
    context: Tid,
    /// The stream has no sync marker. After damage or a jump, bytes may be the tail of a record,
    /// and payloads may be taken for headers.
    is_lost: bool,
    /// Whether the stretch being skipped is already in `broken_records`.
    is_counted: bool,
    awaits_padding: bool,
    pub broken_records: u64,
    pub unknown_packets: u64,
}

impl Decoder {
    pub fn new() -> Self {
        Self::with_shapes(shape::MOST_SHAPES)
    }

    /// With 0, every record is decoded packet by packet.
    pub(super) fn with_shapes(most_shapes: usize) -> Self {
        Self {
            shapes: Shapes::new(most_shapes),
            context: Tid::UNKNOWN,
            draft: Draft::new(),
            is_lost: true,
            is_counted: false,
            awaits_padding: false,
            broken_records: 0,
            unknown_packets: 0,
        }
    }

    /// Notes that the next bytes do not continue the last ones, of which `rest` were left over.
    pub fn interrupt(&mut self, rest: &[u8]) {
        self.broken_records += u64::from(leading_zeros(rest) < rest.len() && !self.is_counted);
        (self.is_lost, self.is_counted) = (true, false);
    }

    /// Passes each whole record to the sink. `position` is that of `bytes` in the stream.
    ///
    /// Returns how many bytes were used. The rest start a record: pass them again, with more.
    #[inline(always)]
    pub fn decode(&mut self, bytes: &[u8], position: u64, sink: &mut impl Sink) -> usize {
        let (mut at, mut chosen) = (0, Shortlist::default());
        loop {
            let start = at;
            if !self.is_lost {
                at = self.decode_known(bytes, at, position, &mut chosen, sink);
            }
            if at > start {
                continue;
            }
            let Some((len, is_record)) =
                self.decode_packets(&bytes[at..], position.wrapping_add(at as u64))
            else {
                return at;
            };
            at += len;
            if is_record {
                let record = Record { window: &self.draft.window, layout: &self.draft.layout };
                self.context = record.get(Field::Context).map_or(self.context, |id| Tid(id as u32));
                let place =
                    Placement { end: position.wrapping_add(at as u64), context: self.context };
                let key = sink.see(record, place);
                if sink.select(key) {
                    sink.visit(record, place, key);
                }
            }
        }
    }

    /// Decodes a batch of records of known shapes from `at` on, and returns where they end.
    #[inline(always)]
    fn decode_known(
        &mut self,
        bytes: &[u8],
        mut at: usize,
        position: u64,
        chosen: &mut Shortlist<Found>,
        sink: &mut impl Sink,
    ) -> usize {
        let (shapes, context) = (&self.shapes, self.context);
        let place = |at: usize, shape: &Shape| Placement {
            end: position.wrapping_add((at + shape.end) as u64),
            context,
        };
        let batch = chosen.fill(
            #[inline(always)]
            || {
                let window = bytes.get(at..)?.first_chunk()?;
                let (number, len, shape) = shapes.find(window)?;
                let key = sink.see(Record { window, layout: &shape.layout }, place(at, shape));
                let found = Found { at: at as u32, shape: number };
                at += len;
                Some((found, key))
            },
        );
        let record = |Found { at, shape }| {
            let window = bytes[at as usize..].first_chunk().expect("it was there a moment ago");
            Record { window, layout: &shapes.get(shape).layout }
        };
        // Either all shapes have a context packet or none has, so only the last record's can matter.
        let last = batch.last().and_then(|found| record(found).get(Field::Context));
        self.context = last.map_or(context, |id| Tid(id as u32));
        for (found, key) in batch.select(|key| sink.select(key)) {
            sink.visit(record(found), place(found.at as usize, shapes.get(found.shape)), key);
        }
        at
    }

    /// Returns how many bytes to step over, and whether they were a record, now in the draft.
    #[inline(never)]
    fn decode_packets(&mut self, bytes: &[u8], position: u64) -> Option<(usize, bool)> {
        // A little padding before a record is learnt as part of its shape, unless it fills up the
        // one before, whose shape was new.
        let padding = leading_zeros(bytes);
        if padding == bytes.len()
            || padding > shape::LONGEST / 2
            || (mem::take(&mut self.awaits_padding) && padding > 0)
        {
            return (padding > 0).then_some((padding, false));
        }
        let ending = self.draft.read(&bytes[padding..], position.wrapping_add(padding as u64));
        let len = padding + self.draft.len;
        let is_doubted = self.is_lost || self.draft.unknown_packets > 0;
        match ending {
            Ending::Cut => None,
            Ending::Terminator if self.draft.is_whole() || !is_doubted => {
                (self.is_lost, self.is_counted) = (false, false);
                self.unknown_packets += self.draft.unknown_packets;
                self.learn(bytes, padding, len);
                Some((len, true))
            }
            Ending::Terminator | Ending::Broken => {
                self.broken_records += u64::from(!mem::replace(&mut self.is_counted, true));
                self.is_lost = true;
                Some((len, false))
            }
        }
    }

    /// Remembers the shape of the record that starts after `padding` and ends at `end`.
    fn learn(&mut self, bytes: &[u8], padding: usize, end: usize) {
        let Draft { is_aligned, unknown_packets, .. } = self.draft;
        let Some(window) = bytes.first_chunk() else { return };
        if end > shape::LONGEST
            || is_aligned
            || unknown_packets > 0
            || !self.shapes.admits(&self.draft.layout)
            || self.shapes.find(window).is_some()
        {
            return;
        }
        // Cores pad records to a power of two. Such padding is part of this shape, not the next.
        let is_padded =
            padding == 0 && end + leading_zeros(&window[end..]) >= end.next_power_of_two();
        self.awaits_padding = is_padded && !end.is_power_of_two();
        let record = &window[..if is_padded { end.next_power_of_two() } else { end }];
        let (mut layout, mut is_payload) = (Layout::default(), 0u128);
        layout.class = self.draft.layout.class;
        let mut at = padding;
        while let Some(packet) = Packet::decode(&record[at..], 0) {
            at += usize::from(packet.len);
            let start = at - usize::from(packet.payload_len);
            is_payload |= (start..at).fold(0, |bits, byte| bits | 1 << byte);
            if let Some(field) = Field::of(&packet) {
                layout.set(field, start as u8, packet.payload_len);
            }
        }
        self.shapes.add(Shape::new(record, end, is_payload, layout));
    }
}

enum Ending {
    /// A timestamp or an end packet.
    Terminator,
    /// Something that no record holds.
    Broken,
    /// The end of the bytes.
    Cut,
}

/// A record that is being put together from its packets.
struct Draft {
    /// One word for each field.
    window: Window,
    layout: Layout,
    len: usize,
    unknown_packets: u64,
    is_aligned: bool,
}

impl Draft {
    fn new() -> Self {
        Self {
            window: [0; _],
            layout: Layout::default(),
            len: 0,
            unknown_packets: 0,
            is_aligned: false,
        }
    }

    /// Hardware gives every record these, so one without them is a fragment.
    fn is_whole(&self) -> bool {
        self.layout.has(Field::Pc) && self.layout.has(Field::Operation)
    }

    fn read(&mut self, bytes: &[u8], position: u64) -> Ending {
        (self.layout, self.len, self.unknown_packets, self.is_aligned) =
            (Layout::default(), 0, 0, false);
        while self.len < LONGEST_RECORD {
            let at = position.wrapping_add(self.len as u64);
            let Some(packet) = Packet::decode(&bytes[self.len..], at) else { return Ending::Cut };
            let field = Field::of(&packet);
            if field == Some(Field::Pc) && self.layout.has(Field::Pc) {
                // The next record starts here, and this one lost its end.
                return Ending::Broken;
            }
            self.len += usize::from(packet.len);
            if let Some(field) = field {
                let offset = field as usize * 8;
                self.window[offset..offset + 8].copy_from_slice(&packet.payload.to_le_bytes());
                self.layout.set(field, offset as u8, 8);
            }
            match packet.kind {
                PacketKind::End | PacketKind::Timestamp => return Ending::Terminator,
                PacketKind::Bad => return Ending::Broken,
                PacketKind::Operation if packet.index == 3 => return Ending::Broken,
                PacketKind::Operation => self.layout.class = packet.index,
                PacketKind::Unknown => self.unknown_packets += 1,
                PacketKind::Alignment => self.is_aligned = true,
                _ => {}
            }
        }
        Ending::Broken
    }
}
