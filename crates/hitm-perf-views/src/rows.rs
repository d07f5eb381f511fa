//! Every sample with all that is known about it, for tables.

use std::sync::Mutex;

use hashbrown::HashMap;
use hitm_recording::spe::{self, Field};
use hitm_recording::timer::{SampleReader, Scope, Timer};
use hitm_recording::{
    AccessKind, Cpu, DataSrc, DecodeFaults, Nanos, Node, Pid, Recording, Result, Sample, Source,
    Stream, Stretch, Tid,
};
use hitm_support::tables::numbering::Numbering;
use hitm_symbols::module::{Module, ModuleAddress, ModuleId};
use hitm_symbols::{Symbol, SymbolPaths, Symbols};

use crate::names::code::{CodeName, CodeNames, NameCursor};
use crate::names::labels::Naming;

/// So many rows stay in a core's cache while each column is read from them.
const STEP_ROWS: usize = 256;

/// One SPE record or sample record. Of a sample record it holds only what every event can have:
/// never registers, stack or raw data.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// The event's name.
    pub event: Option<&'a str>,
    /// The kind of core.
    pub core: Option<&'a str>,
    /// How many operations or events it stands for.
    pub period: Option<u64>,
    /// When it was taken.
    pub time: Nanos,
    /// The CPU.
    pub cpu: Cpu,
    /// The CPU's node.
    pub node: Node,
    /// The process.
    pub pid: Pid,
    /// The thread.
    pub tid: Tid,
    /// The thread's name.
    pub thread: Option<&'a str>,
    /// The instruction's address.
    pub ip: Option<u64>,
    /// What holds the instruction.
    pub code: CodeName<'a>,
    /// The build ID of that module.
    pub build_id: Option<&'a str>,
    /// What it did and where it was served, if it is a memory access or a timer sample that waited
    /// for one.
    pub access: Option<(AccessKind, Source)>,
    /// The data's virtual address without its tag.
    pub address: Option<u64>,
    /// Where in which mapped object the data is, and the object's name.
    pub mapping: Option<(ModuleAddress, &'a str)>,
    /// The data's physical address.
    pub physical: Option<u64>,
    /// The node that has that address.
    pub home_node: Node,
    /// The total latency in cycles.
    pub latency: Option<u32>,
    /// What perf shows as the source of a memory access.
    pub data_src: Option<DataSrc>,
    /// The packets of an SPE record. All are absent in a sample record.
    pub spe: spe::Payloads,
}

impl Row<'_> {
    /// Whether it is a load or an atomic that retired: one whose latency a report counts.
    fn waits(&self) -> bool {
        self.access.is_some_and(|(kind, _)| kind.waits()) && !self.is_speculative()
    }

    /// Whether it is known never to have retired.
    pub fn is_speculative(&self) -> bool {
        self.spe.get(Field::Events).is_some_and(|events| events & spe::event::RETIRED == 0)
    }

    /// Whether a report counts it as a transfer, if it is a memory access that hardware sampled.
    pub fn is_transfer(&self) -> Option<bool> {
        let (_, source) = self.access.filter(|(kind, _)| !kind.is(AccessKind::STALLED))?;
        Some(self.waits() && source.is_transfer())
    }
}

/// What is left to say after all the rows.
pub struct Summary {
    /// How many there were.
    pub rows: u64,
    /// The mean period of those that are loads or atomics that retired, or else of all.
    pub mean_period: Option<f64>,
    /// A sentence for each thing that was lost or damaged.
    pub warnings: Vec<String>,
}

/// Makes the rows of one recording.
pub struct Rows<'a> {
    recording: &'a Recording,
    names: CodeNames<'a>,
    build_ids: HashMap<ModuleId, String>,
    processor: Option<String>,
    spe_event: Option<&'a str>,
    spe_period: Option<u64>,
}

impl<'a> Rows<'a> {
    /// Nothing is read yet.
    pub fn new(recording: &'a Recording, paths: &SymbolPaths) -> Self {
        let build_id =
            |(id, module): (u32, Module)| Some((ModuleId(id), module.build_id?.to_string()));
        let naming = Naming { symbols: paths.clone(), ..Naming::default() };
        let spe_event = recording.events().iter().find(|event| recording.is_spe_event(event));
        Self {
            recording,
            names: CodeNames::new(recording, &naming),
            build_ids: (0..).zip(recording.timeline().modules()).filter_map(build_id).collect(),
            processor: recording.processor(),
            spe_event: spe_event.map(|event| &*event.name),
            spe_period: recording.sampling().period.filter(|&period| period > 0),
        }
    }

    /// Starts the one pass over the rows.
    pub fn pass(&self) -> Result<Pass<'_>> {
        let timer = Timer::survey(self.recording, &self.names.labels.symbols)?;
        self.recording.progress.begin("exporting", self.recording.sample_bytes());
        Ok(Pass { rows: self, timer, sums: Mutex::default() })
    }

    #[inline]
    fn unnamed(&self, stream: &Stream, sample: Sample) -> Row<'_> {
        let core = match stream {
            Stream::Trace(queue) => Some(&*self.recording.cores.core(queue.cpu).name),
            Stream::Records(_) => self.processor.as_deref(),
        };
        let (event, period, spe) = match sample {
            Sample::Spe(sample) => (self.spe_event, self.spe_period, sample.record.into()),
            Sample::Record(sample) => {
                let event = &self.recording.events()[sample.event_index];
                (Some(&*event.name), sample.known_period(), spe::Payloads::default())
            }
        };
        // A sample record has zero where it has nothing.
        let present = |field, value: u64| (value != 0 || spe.get(field).is_some()).then_some(value);
        let ((pid, tid), access) = (sample.task(), sample.access());
        Row {
            event,
            core,
            period,
            time: sample.time(),
            cpu: sample.cpu(),
            node: Node::UNKNOWN,
            pid,
            tid,
            thread: None,
            ip: present(Field::Pc, sample.ip()),
            code: CodeName::default(),
            build_id: None,
            access: access.map(|access| (access.kind, access.source)),
            address: present(Field::Virtual, sample.data_address()),
            mapping: None,
            physical: present(Field::Physical, sample.physical_address()),
            home_node: Node::UNKNOWN,
            latency: present(Field::TotalLatency, sample.weight().into())
                .map(|cycles| cycles as u32),
            data_src: access.map(|_| sample.perf_data_src()),
            spe,
        }
    }

    /// The functions of mapped code are left to [`Functions`].
    fn name<'s>(&'s self, row: &mut Row<'s>, [code, data]: &mut [NameCursor<'s>; 2]) {
        let (timeline, machine) = (self.recording.timeline(), self.recording.machine());
        row.pid = timeline.process_of(row.pid, row.tid, row.time);
        row.thread = timeline.thread_name(row.tid, row.time);
        row.node = machine.node_of_cpu(row.cpu);
        row.home_node = machine.node_of_memory(row.physical.unwrap_or(0));
        let space = timeline.space(row.pid, row.time);
        row.code = row.ip.map_or_else(CodeName::default, |ip| {
            let object = code.mapped_at(space, ip, row.time);
            object
                .map_or_else(|| code.at(space, ip, row.time), |_| CodeName { symbol: None, object })
        });
        row.build_id =
            row.code.object.and_then(|(at, _)| Some(self.build_ids.get(&at.module)?.as_str()));
        row.mapping = row.address.and_then(|address| data.mapped_at(space, address, row.time));
    }
}

/// A pass over the rows, in which threads read each of the recording's stretches once.
pub struct Pass<'a> {
    rows: &'a Rows<'a>,
    timer: Option<Timer<'a>>,
    sums: Mutex<Sums>,
}

#[derive(Default)]
struct Sums {
    rows: u64,
    faults: DecodeFaults,
    /// The sum and the count for the rows that wait, and for the others.
    periods: [(u128, u64); 2],
}

impl Pass<'_> {
    /// One thread's reader.
    pub fn reader(&self) -> RowReader<'_> {
        let cursors = [(); 2].map(|()| self.rows.names.cursor());
        let timer = self.timer.as_ref().map(Timer::reader);
        RowReader {
            rows: self.rows,
            sums: &self.sums,
            timer,
            cursors,
            functions: Functions::default(),
        }
    }

    /// Of the stretches that were read.
    pub fn summary(&self) -> Summary {
        let Sums { rows, ref faults, periods } = *self.sums.lock().expect("no holder panics");
        let mut warnings = self.rows.recording.warnings(faults, rows);
        warnings.extend(self.rows.names.labels.warnings());
        let mean_period = periods.iter().find(|it| it.1 > 0).map(|it| it.0 as f64 / it.1 as f64);
        Summary { rows, mean_period, warnings }
    }
}

/// What one thread keeps from stretch to stretch.
pub struct RowReader<'a> {
    rows: &'a Rows<'a>,
    sums: &'a Mutex<Sums>,
    timer: Option<SampleReader<'a>>,
    cursors: [NameCursor<'a>; 2],
    functions: Functions<'a>,
}

impl<'a> RowReader<'a> {
    /// Visits a stretch's rows in order, a few hundred at a time.
    pub fn read(&mut self, stretch: &Stretch, visit: &mut dyn FnMut(&[Row<'a>])) -> Result<()> {
        let Self { rows, sums, timer, cursors, functions } = self;
        let mut flush = |step: &mut Vec<Row<'a>>| {
            step.iter_mut().for_each(|row| rows.name(row, cursors));
            functions.name(&rows.names.labels.symbols, step);
            let mut sums = sums.lock().expect("no holder panics");
            sums.rows += step.len() as u64;
            for row in step.iter() {
                let (sum, count) = &mut sums.periods[usize::from(!row.waits())];
                *sum += u128::from(row.period.unwrap_or(0));
                *count += u64::from(row.period.is_some());
            }
            drop(sums);
            visit(step);
            step.clear();
        };
        let mut step = Vec::with_capacity(STEP_ROWS);
        let faults = rows.recording.read_stretch(stretch, |stream, sample| {
            let mut row = rows.unnamed(stream, sample);
            let sample = timer.as_mut().and_then(|timer| timer.read(sample, Scope::Stall));
            if let Some(stall) = sample.and_then(|sample| sample.accesses.first()) {
                row.access = Some((stall.kind, stall.source));
                row.address = Some(stall.address);
            }
            step.push(row);
            if step.len() == STEP_ROWS {
                flush(&mut step);
            }
        })?;
        flush(&mut step);
        sums.lock().expect("no holder panics").faults.add(&faults);
        Ok(())
    }
}

/// The functions of the instructions that one thread has met. Each search of a large symbol table
/// misses the cache several times in a row.
#[derive(Default)]
struct Functions<'a> {
    places: Numbering<ModuleAddress>,
    by_place: Vec<Option<Symbol<'a>>>,
}

impl<'a> Functions<'a> {
    const MOST_PLACES: usize = 128 << 10;

    fn name(&mut self, symbols: &'a Symbols, rows: &mut [Row<'a>]) {
        if self.by_place.len() > Self::MOST_PLACES {
            self.places.clear();
            self.by_place.clear();
        }
        let place = |row: &Row| Some(row.code.object.filter(|_| row.code.symbol.is_none())?.0);
        let places = Vec::from_iter(rows.iter().filter_map(place));
        self.places.prepare(&places);
        let numbers = Vec::from_iter(places.into_iter().map(|at| self.places.number(at)));
        let new = &self.places.keys()[self.by_place.len()..];
        self.by_place.extend(new.iter().map(|&at| symbols.symbol(at)));
        for (row, number) in rows.iter_mut().filter(|row| place(row).is_some()).zip(numbers) {
            row.code.symbol = self.by_place[number];
        }
    }
}
