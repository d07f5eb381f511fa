//! The one walk over a recording's records, which notes where the samples and traces are.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;

use hashbrown::HashMap;
use hitm_support::Progress;
use hitm_support::text::printable;
use zerocopy::FromBytes;
use zerocopy::little_endian::{U32, U64};

use super::compressed::Inflater;
use super::queue::Queue;
use super::scout::ScoutedWalk;
use super::walk::WalkStep;
use crate::container::features::Features;
use crate::container::records::sideband::SideBand;
use crate::container::records::size_limit;
use crate::container::{
    Attr, Events, Extent, Fields, Notes, Part, RecordHeader, RecordKind, header, until_nul, words,
};
use crate::spe::{self, Clock, Metadata};
use crate::{Cpu, Damage, Format, Result, Tid};

/// Sample records are decoded in tasks of about this size.
const TASK_BYTES: u64 = 2 << 20;
const AUXTRACE_ARM_SPE: u32 = 4;
const EVENT_UPDATE_NAME: u64 = 2;

#[derive(FromBytes)]
#[repr(C)]
struct AuxtraceFields {
    size: U64,
    offset: U64,
    reference: U64,
    idx: U32,
    tid: U32,
    cpu: U32,
}

/// The data of one AUXTRACE record.
#[derive(Clone, Copy)]
pub struct TraceChunk {
    /// Where it is in the file.
    pub extent: Extent,
    /// Its position in its buffer's stream.
    pub offset: u64,
    /// What perf noted to order it among other chunks.
    pub reference: u64,
    /// Its buffer's number.
    pub index: u32,
}

#[derive(Default)]
pub(crate) struct Index {
    pub format: Format,
    pub compressed: bool,
    pub parts: Vec<Part>,
    pub events: Events,
    pub features: Features,
    /// Each holds only whole records, and starts and ends with a sample.
    pub sample_extents: Vec<Extent>,
    /// All records of each part.
    pub record_extents: Vec<Extent>,
    pub buffers: BTreeMap<u32, Queue>,
    pub spe: Option<Metadata>,
    pub clock: Option<Clock>,
    pub side_band: SideBand,
    pub notes: Notes,
    pub record_counts: HashMap<RecordKind, u64>,
    pub damage: Damage,
    /// Whether nothing but whole records lies after the last sample extent.
    extent_is_open: bool,
    /// The size of its files as perf wrote them, without the sections at the end.
    written: u64,
}

impl Index {
    /// Indexes a recording. `folder` is where the other files of a `--threads` recording would be.
    pub fn build(file: File, folder: Option<&Path>, progress: &Progress) -> Result<Self> {
        let mut damage = Damage::default();
        let part = Part::receive(file, progress, &mut damage, |start| Format::of(start).map(drop))?;
        let format = Format::of(&part.section(0, part.len.min(4096))?.unwrap_or_default())?;
        let mut index = Self { format, damage, ..Self::default() };
        if format == Format::RawSpe {
            let extent = Extent { part: 0, at: 0, len: part.len };
            let chunk = TraceChunk { extent, offset: 0, reference: 0, index: 0 };
            index.buffers.insert(0, Queue::new(Cpu::UNKNOWN, Tid::UNKNOWN, vec![chunk]));
            index.spe = Some(Metadata::default());
            index.parts.push(part);
            return Ok(index);
        }
        let records = header::read(&part, &mut index)?;
        index.add_part(part, records, progress)?;
        // A recording that was killed has no section to say that it is a folder.
        let may_be_folder = index.features.is_directory || index.damage.lacks_sections();
        if let Some(folder) = folder.filter(|_| may_be_folder) {
            index.add_thread_files(folder, progress)?;
        }
        if index.spe.is_none() && index.holds_spe()? {
            index.spe = Some(Metadata::default());
            index.damage.sections.insert("SPE metadata");
        }
        index.damage.thread_files_missing =
            index.features.is_directory && index.format != Format::Directory;
        index.damage.malformed_records += index.notes.read_appended(&index.parts[0])?;
        let (command_line, launch) =
            (&index.features.machine.command_line, &index.side_band.launch);
        index.damage.thinned_to = size_limit::thinned_to(&index.parts[0])?;
        index.damage.size_limit =
            size_limit::reached(&index.parts[0], command_line, launch, index.written)?;
        for (event, name) in index.events.list.iter_mut().zip(&index.features.event_names) {
            event.name.clone_from(name);
        }
        index.events.assign_dialects(&index.features.machine);
        let side_band = &mut index.side_band;
        side_band.switches.finish(std::mem::take(&mut side_band.switch_writer))?;
        Ok(index)
    }

    /// Whether its traces start like SPE, for when the record that says so is lost.
    fn holds_spe(&self) -> Result<bool> {
        let Some(Extent { part, at, len }) =
            self.buffers.values().next().map(|buffer| buffer.chunks[0].extent)
        else {
            return Ok(false);
        };
        Ok(self.parts[part as usize]
            .section(at, len.min(4096))?
            .is_some_and(|start| spe::starts_with_record(&start)))
    }

    fn add_thread_files(&mut self, folder: &Path, progress: &Progress) -> Result<()> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let name = path.file_name().and_then(|name| name.to_str()?.strip_prefix("data."));
            if let Some(number) =
                name.and_then(|n| n.parse::<u32>().ok()).filter(|_| path.is_file())
            {
                files.insert(number, path);
            }
        }
        for path in files.values() {
            self.format = Format::Directory;
            let part = Part::new(File::open(path)?)?;
            let records = 0..part.len;
            self.add_part(part, records, progress)?;
        }
        Ok(())
    }

    fn add_part(&mut self, part: Part, records: Range<u64>, progress: &Progress) -> Result<()> {
        self.written += records.end;
        let inflater = self.walk(&part, records, progress)?;
        self.parts.push(part);
        if let Some(inflater) = inflater {
            let (undecodable, output) = (inflater.undecodable, inflater.finish()?);
            self.compressed = true;
            self.damage.undecodable_bytes += undecodable;
            self.damage.undecodable_from_start |= undecodable > 0 && output.len == 0;
            // perf never compresses twice, so whatever claims to be is not inflated further.
            if let Some(nested) = self.walk(&output, 0..output.len, progress)? {
                self.damage.undecodable_bytes += nested.finish()?.len;
            }
            self.parts.push(output);
        }
        Ok(())
    }

    fn walk(
        &mut self,
        part: &Part,
        range: Range<u64>,
        progress: &Progress,
    ) -> Result<Option<Inflater>> {
        progress.begin("indexing", range.end - range.start);
        let (mut reported, mut inflater) = (range.start, None);
        self.record_extents.push(self.extent(range.clone()));
        let mut walk = ScoutedWalk::new(part, range);
        self.extent_is_open = false;
        while let Some(step) = walk.next(&self.events)? {
            match step {
                WalkStep::Samples { range, count } => self.add_samples(range, count),
                WalkStep::Record { header, bytes, payload } => {
                    *self.record_counts.entry(header.kind()).or_default() += 1;
                    self.extent_is_open &= payload.is_empty();
                    if let Some(data) = compressed_data(header, bytes) {
                        inflater = Some(inflater.map_or_else(Inflater::new, Ok)?);
                        inflater.iter_mut().try_for_each(|inflater| inflater.inflate(data))?;
                    } else if self.read_record(header, bytes, payload).is_none() {
                        self.damage.malformed_records += 1;
                    }
                }
                WalkStep::Garbage(range) => {
                    self.damage.skip(range);
                    self.extent_is_open = false;
                }
                WalkStep::Unfinished => self.damage.ends_inside_record = true,
            }
            if walk.position() - reported >= TASK_BYTES {
                progress.advance(walk.position() - reported);
                reported = walk.position();
            }
        }
        Ok(inflater)
    }

    fn extent(&self, range: Range<u64>) -> Extent {
        Extent::of(self.parts.len() as u32, range)
    }

    fn add_samples(&mut self, range: Range<u64>, count: u64) {
        *self.record_counts.entry(RecordKind::SAMPLE).or_default() += count;
        match self.sample_extents.last_mut() {
            Some(last) if self.extent_is_open && range.start - last.at < TASK_BYTES => {
                last.len = range.end - last.at;
            }
            _ => self.sample_extents.push(self.extent(range)),
        }
        self.extent_is_open = true;
    }

    /// Takes in a record that is neither a sample nor compressed. `None` means that it is malformed.
    fn read_record(
        &mut self,
        header: RecordHeader,
        bytes: &[u8],
        payload: Range<u64>,
    ) -> Option<()> {
        let mut body = Fields(&bytes[RecordHeader::SIZE..]);
        match header.kind() {
            RecordKind::ATTR => {
                let size = Fields(body.0.get(4..)?).u32()?.max(Attr::FIRST_SIZE as u32);
                self.events.add(body.bytes(size.into())?, words(body.0))?;
            }
            RecordKind::FEATURE => self.features.read(body.u64()?, Some(body.0), &mut self.damage),
            RecordKind::EVENT_TYPE => self.notes.read(body.0)?,
            RecordKind::BUILD_ID => self.features.read_build_ids(Fields(bytes))?,
            RecordKind::EVENT_UPDATE => {
                if let (EVENT_UPDATE_NAME, id) = (body.u64()?, body.u64()?) {
                    self.events.with_id(id)?.name = printable(until_nul(body.0));
                }
            }
            RecordKind::TIME_CONV => {
                self.clock = Some(Clock::read(&Vec::from_iter(words(body.0)))?)
            }
            RecordKind::AUXTRACE_INFO => {
                if body.u64()? as u32 == AUXTRACE_ARM_SPE {
                    let metadata = Metadata::read(&Vec::from_iter(words(body.0)));
                    self.start_spe(metadata.clone().unwrap_or_default());
                    metadata?;
                }
            }
            RecordKind::AUXTRACE => self.add_chunk(&body.read()?, payload),
            _ => self.side_band.read(header, body.0, &self.events)?,
        }
        Some(())
    }

    fn start_spe(&mut self, metadata: Metadata) {
        let attrs = || self.events.list.iter().map(|event| &event.attr);
        let mut spe_attrs = attrs().filter(|attr| metadata.is_spe_pmu(attr.kind.get()));
        let is_timed = spe_attrs.all(|attr| attr.config.get() & spe::TS_ENABLE != 0);
        self.side_band.needs_stretches =
            !is_timed || self.clock.is_none() || !attrs().any(Attr::context_switch);
        self.spe = Some(metadata);
    }

    fn add_chunk(&mut self, fields: &AuxtraceFields, payload: Range<u64>) {
        let chunk = TraceChunk {
            extent: self.extent(payload),
            offset: fields.offset.get(),
            reference: fields.reference.get(),
            index: fields.idx.get(),
        };
        self.damage.short_trace_chunks += u64::from(chunk.extent.len < fields.size.get());
        let (cpu, tid) = (Cpu(fields.cpu.get()), Tid(fields.tid.get()));
        self.buffers
            .entry(chunk.index)
            .or_insert(Queue::new(cpu, tid, Vec::new()))
            .chunks
            .push(chunk);
    }
}

fn compressed_data(header: RecordHeader, record: &[u8]) -> Option<&[u8]> {
    let mut body = Fields(&record[RecordHeader::SIZE..]);
    match header.kind() {
        RecordKind::COMPRESSED => Some(body.0),
        // This kind is padded, so it states its length. A wrong one shows as undecodable data.
        RecordKind::COMPRESSED2 => body.u64().map(|len| body.bytes(len).unwrap_or(body.0)),
        _ => None,
    }
}
