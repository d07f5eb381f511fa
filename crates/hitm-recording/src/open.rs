//! From a file to a [`Recording`].

use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use hitm_support::Progress;
use hitm_symbols::SampledCode;

use crate::container::Index;
use crate::objects::LiveObjects;
use crate::spe::{Cores, SourceTable};
use crate::{
    Error, Filter, LineSize, Nanos, Recording, Result, Selection, Stream, TimeSpan, Timeline,
};

/// How to read a recording.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Which samples every pass over it sees.
    pub filter: Filter,
    /// The SPE source table to use instead of each core's own.
    pub core: Option<&'static SourceTable>,
    /// The size of a cache line, instead of the recorded machine's.
    pub line_size: Option<LineSize>,
    /// Where to report progress.
    pub progress: Arc<Progress>,
}

impl Recording {
    /// Opens a perf.data file, a `--threads` folder, a named pipe or a bare SPE buffer.
    pub fn open(path: impl AsRef<Path>, options: ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            let file = File::open(path.join("data")).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => Error::NotARecording,
                _ => Error::Io(error),
            })?;
            return Self::read(file, Some(path), options);
        }
        let folder = path.with_file_name(".");
        Self::read(File::open(path)?, path.ends_with("data").then_some(&folder), options)
    }

    /// Reads from an open file or pipe, such as standard input.
    pub fn from_file(file: File, options: ReadOptions) -> Result<Self> {
        Self::read(file, None, options)
    }

    fn read(file: File, folder: Option<&Path>, options: ReadOptions) -> Result<Self> {
        let mut index = Index::build(file, folder, &options.progress)?;
        let mut machine = index.features.machine;
        let (mut streams, mut cores) = (Vec::new(), Cores::default());
        if let Some(metadata) = &index.spe {
            machine.arch.get_or_insert_with(|| "aarch64".into());
            cores = Cores::new(
                metadata,
                &machine,
                index.buffers.values().map(|buffer| buffer.cpu),
                options.core,
            );
            for buffer in index.buffers.into_values() {
                streams.push(Stream::Trace(buffer.join(&mut index.side_band, &index.parts)?));
            }
            // For those that read whole streams side by side.
            streams.sort_by_key(|stream| Reverse(stream.len()));
        }
        streams.extend(index.sample_extents.into_iter().map(Stream::Records));
        let (timeline, doubts) =
            Timeline::build(index.side_band.history, &index.features.build_ids);
        let objects = LiveObjects::new(std::mem::take(&mut index.notes.objects), &timeline);
        let mut recording = Self {
            format: index.format,
            compressed: index.compressed,
            parts: index.parts,
            record_extents: index.record_extents,
            line_size: options.line_size.unwrap_or_else(|| machine.line_size_or_usual()),
            machine,
            events: index.events,
            streams,
            tasks: Vec::new(),
            timeline,
            switches: index.side_band.switches,
            notes: index.notes,
            objects,
            spe: index.spe,
            cores,
            clock: index.clock,
            has_foreign_context_ids: false,
            record_counts: index.record_counts,
            losses: index.side_band.losses,
            damage: index.damage,
            selection: None,
            progress: options.progress,
        };
        recording.tasks = recording.plan_tasks()?;
        recording.has_foreign_context_ids = recording.finds_foreign_context_ids()?;
        doubts.map_or(Ok(()), |doubts| recording.settle(doubts))?;
        let copies = recording.timeline.add_copies(std::mem::take(&mut recording.notes.code));
        recording.timeline.sampled_code =
            Arc::new(SampledCode { copies, ..recording.survey_code()? });
        if !options.filter.is_empty() {
            recording.selection = Some(Selection::new(options.filter, || recording.time_span())?);
        }
        Ok(recording)
    }

    fn time_span(&self) -> Result<(Nanos, Nanos)> {
        let (spans, _) =
            self.scan("timing", TimeSpan::default, |span, sample| span.add(sample.time()))?;
        let span = spans.into_iter().fold(TimeSpan::default(), TimeSpan::union);
        Ok(span.ends().unwrap_or((Nanos(0), Nanos(0))))
    }
}
