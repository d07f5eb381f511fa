//! The start of a perf.data file, and the sections that it points to.

use std::ops::Range;

use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::event::Events;
use super::features::Features;
use super::fields::{Fields, words};
use super::input::Part;
use crate::damage::Damage;
use crate::{Error, Result, spe};

/// A pipe recording starts with only the magic number and this size.
const PIPE_HEADER_SIZE: u64 = 16;

#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
struct Section {
    offset: U64,
    size: U64,
}

#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct FileHeader {
    magic: [u8; 8],
    size: U64,
    attr_size: U64,
    attrs: Section,
    data: Section,
    event_types: Section,
    features: [u8; 32],
}

/// How a recording is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// A file with a header and optional sections.
    File,
    /// A stream, as `perf record -o -` writes it.
    Pipe,
    /// A folder, as `perf record --threads` writes it.
    Directory,
    /// A bare buffer of SPE packets.
    RawSpe,
}

impl Format {
    /// Tells the format from a file's first bytes.
    pub(crate) fn of(start: &[u8]) -> Result<Self> {
        let mut fields = Fields(start);
        match (fields.bytes(8), fields.u64()) {
            _ if start.is_empty() => Err(Error::Empty),
            (Some(b"2ELIFREP"), _) => Err(Error::BigEndian),
            // Before perf 3.4 the magic number was the same in both byte orders.
            (Some(b"PERFFILE"), Some(size)) if size.swap_bytes() < size => Err(Error::BigEndian),
            (Some(b"PERFILE2" | b"PERFFILE"), Some(PIPE_HEADER_SIZE)) => Ok(Self::Pipe),
            (Some(b"PERFILE2" | b"PERFFILE"), _) => Ok(Self::File),
            _ if spe::starts_with_record(start) || spe::is_piece_of_trace(start) => {
                Ok(Self::RawSpe)
            }
            _ => Err(Error::NotARecording),
        }
    }
}

/// Reads the events and optional sections, and returns where the records are.
pub(crate) fn read(
    part: &Part,
    format: Format,
    events: &mut Events,
    features: &mut Features,
    damage: &mut Damage,
) -> Result<Range<u64>> {
    if format == Format::Pipe {
        return Ok(PIPE_HEADER_SIZE..part.len);
    }
    let mut header = FileHeader::new_zeroed();
    if part.len < size_of::<FileHeader>() as u64 {
        return Err(Error::Header("the file ends inside it"));
    }
    part.read_at(header.as_mut_bytes(), 0)?;
    read_events(part, &header, events)?;

    let (start, size) = (header.data.offset.get(), header.data.size.get());
    if !(size_of::<FileHeader>() as u64..=part.len).contains(&start) {
        return Err(Error::Header("it puts the records outside the file"));
    }
    let end = start.saturating_add(size);
    if size == 0 {
        damage.unfinished = true;
        return Ok(start..part.len);
    }
    if end > part.len {
        damage.cut_off_bytes = end - part.len;
        return Ok(start..part.len);
    }
    read_features(part, &header, end, features, damage)?;
    Ok(start..end)
}

fn read_events(part: &Part, header: &FileHeader, events: &mut Events) -> Result<()> {
    let unreadable = || Error::Header("the list of events is unreadable");
    let table = part.section(header.attrs.offset.get(), header.attrs.size.get())?;
    let table = table.filter(|table| !table.is_empty()).ok_or_else(unreadable)?;
    let entry_size = header.attr_size.get() as usize;
    if entry_size == 0 || table.len() % entry_size != 0 {
        return Err(unreadable());
    }
    // The lists of IDs do not overlap, so together they fit in the file.
    let mut id_bytes_left = part.len;
    for entry in table.chunks_exact(entry_size) {
        let (attr, ids) = Section::read_from_suffix(entry).map_err(|_| unreadable())?;
        let ids = part.section(ids.offset.get(), ids.size.get().min(id_bytes_left))?;
        let ids = ids.unwrap_or_default();
        id_bytes_left -= ids.len() as u64;
        events.add(attr, words(&ids)).ok_or_else(unreadable)?;
    }
    Ok(())
}

fn read_features(
    part: &Part,
    header: &FileHeader,
    table_at: u64,
    features: &mut Features,
    damage: &mut Damage,
) -> Result<()> {
    let present =
        (0..256u64).filter(|bit| header.features[*bit as usize / 8] >> (bit % 8) & 1 != 0);
    for (position, feature) in (0..).zip(present) {
        let Some(name) = Features::name_if_used(feature) else { continue };
        let entry = part.section(table_at + position * 16, 16)?;
        let bytes = match entry.and_then(|entry| Section::read_from_bytes(&entry).ok()) {
            Some(section) => part.section(section.offset.get(), section.size.get())?,
            None => None,
        };
        if bytes.and_then(|bytes| features.read(feature, &bytes)).is_none() {
            damage.sections.insert(name);
        }
    }
    Ok(())
}
