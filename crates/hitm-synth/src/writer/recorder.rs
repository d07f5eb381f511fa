//! Plays the parts of the kernel and `perf record`: turns steps into records.
//!
//! Records wait in one ring for each CPU and are written ring by ring, so a file is in time order
//! only within a CPU, as a real one is.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::format::container::Sink;
use crate::format::sample::Stamp;
use crate::format::wire::{Put, build, kind, misc};
use crate::{Access, Event, Op, Step, Switches, Synth, Task, TimeConv, spe};

const RING_WATERMARK: usize = 256 << 10;
const AUXTRACE_SIZE: u64 = 48;
/// Nanoseconds between a switch-out, its switch-in and the step that follows.
const SWITCH_TIME: u64 = 40;

/// The trace of one CPU or thread.
struct Queue {
    index: u32,
    /// Whoever added to it last.
    task: Task,
    /// Trace that is not in the file yet.
    pending: Vec<u8>,
    /// The stream offset of `pending`.
    offset: u64,
    /// The stream offset up to which AUX records have been written.
    announced: u64,
}

pub(crate) struct Recorder<'a, W> {
    synth: &'a Synth,
    events: &'a [Event],
    main: &'a mut Sink<W>,
    /// The data files of a directory, among which the rings are dealt.
    data_files: &'a mut [Sink<W>],
    now: u64,
    tick: u64,
    rings: Vec<Vec<u8>>,
    running: Vec<Option<Task>>,
    queues: BTreeMap<u32, Queue>,
    chunk_positions: Vec<u64>,
}

impl<'a, W: Write> Recorder<'a, W> {
    pub fn new(
        synth: &'a Synth,
        events: &'a [Event],
        main: &'a mut Sink<W>,
        data_files: &'a mut [Sink<W>],
    ) -> Self {
        let cpus = synth.machine.cpus() as usize;
        Self {
            synth,
            events,
            main,
            data_files,
            now: Synth::START,
            tick: Synth::TICK,
            rings: vec![Vec::new(); cpus],
            running: vec![None; cpus],
            queues: BTreeMap::new(),
            chunk_positions: Vec::new(),
        }
    }

    /// Writes the description's own steps, then `more`. Returns the body of the AUXTRACE feature.
    pub fn record(mut self, more: impl IntoIterator<Item = Step>) -> io::Result<Vec<u8>> {
        let synth = self.synth;
        if let Some(time_conv) = synth.time_conv {
            self.main.record(kind::TIME_CONV, &time_conv.body())?;
        }
        if let Some(options) = synth.spe {
            self.main.record(kind::AUXTRACE_INFO, &options.info(&synth.machine))?;
        }
        synth.steps.iter().try_for_each(|step| self.step(step))?;
        more.into_iter().try_for_each(|step| self.step(&step))?;
        let tasks: Vec<_> = self.queues.values().map(|queue| queue.task).collect();
        tasks.into_iter().try_for_each(|task| self.drain_queue(task, 1))?;
        self.finish_round()?;
        let entries = self.chunk_positions.iter().flat_map(|&position| [position, AUXTRACE_SIZE]);
        Ok(build(|out| out.u64(self.chunk_positions.len() as u64).u64s(entries)))
    }

    fn step(&mut self, step: &Step) -> io::Result<()> {
        match step {
            Step::At(time) => self.now = *time,
            Step::Tick(tick) => self.tick = *tick,
            Step::Access(access) => self.access(access)?,
            Step::Comm(task, name) => self.comm(*task, name, 0),
            Step::Exec(task, name) => self.comm(*task, name, misc::COMM_EXEC),
            Step::Fork(parent, child) => self.lifetime(kind::FORK, *parent, *child),
            Step::Exit(task) => self.lifetime(kind::EXIT, *task, *task),
            Step::Map(task, mapping) => {
                let (kind, misc, body) = mapping.record(*task);
                self.side_band(*task, kind, misc, body);
            }
            Step::Run(task) => self.run(*task),
            Step::Sleep(task) => self.switch(task.cpu, None),
            Step::Burst(times) => {
                self.note(1, &[times.start, times.end].map(u64::to_le_bytes).concat())?
            }
            &Step::ThreadBase(Task { pid, tid, .. }, base) => {
                let words = [u64::from(tid) << 32 | u64::from(pid), self.now, base];
                self.note(2, &words.map(u64::to_le_bytes).concat())?;
            }
            Step::Note(kind, payload) => self.note(*kind, payload)?,
            &Step::Lost(task, count) => {
                let id = self.stamp(0, task, self.now).id;
                self.report(task, self.now, kind::LOST, [id, count]);
            }
            &Step::LostSamples(task, n) => self.report(task, self.now, kind::LOST_SAMPLES, [n]),
            Step::Aux(task, flags) => self.announce(*task, *flags, self.now),
            Step::Trace(task, bytes) => self.trace(*task, |out| out.extend(bytes))?,
            Step::Chunk(task, offset, bytes) => {
                self.drain_queue(*task, 1)?;
                let queue = self.queue(*task);
                (queue.offset, queue.announced) = (*offset, *offset);
                self.write_chunk(*task, bytes)?;
            }
            Step::Raw(bytes) => {
                self.finish_round()?;
                self.main.plain(bytes)?;
            }
        }
        if !matches!(step, Step::At(_) | Step::Tick(_)) {
            self.now += self.tick;
        }
        if self.rings.iter().any(|ring| ring.len() >= RING_WATERMARK) {
            self.finish_round()?;
        }
        Ok(())
    }

    fn stamp(&self, event: usize, task: Task, time: u64) -> Stamp {
        Stamp { task, time, id: self.synth.machine.event_ids(event).start + u64::from(task.cpu) }
    }

    /// Puts a record of the event at `event`, with its trailer, in the task's ring.
    fn emit(&mut self, event: usize, task: Task, time: u64, header: (u32, u16), mut body: Vec<u8>) {
        self.events[event].put_trailer(&mut body, self.stamp(event, task, time));
        self.rings[task.cpu as usize].record(header.0, header.1, &body);
    }

    /// Emits a record of plain words about the first event.
    fn report<const N: usize>(&mut self, task: Task, time: u64, kind: u32, words: [u64; N]) {
        self.emit(0, task, time, (kind, 0), build(|out| out.u64s(words)));
    }

    fn tracking_event(&self) -> usize {
        self.events.iter().position(|event| event.flags & Event::TRACKING != 0).unwrap_or(0)
    }

    fn side_band(&mut self, task: Task, kind: u32, misc: u16, body: Vec<u8>) {
        self.emit(self.tracking_event(), task, self.now, (kind, misc), body);
    }

    fn comm(&mut self, task: Task, name: &str, misc: u16) {
        let body = build(|out| out.u32(task.pid).u32(task.tid).name(name));
        self.side_band(task, kind::COMM, misc, body);
    }

    fn lifetime(&mut self, kind: u32, parent: Task, task: Task) {
        let body = build(|out| {
            out.u32(task.pid).u32(parent.pid).u32(task.tid).u32(parent.tid).u64(self.now)
        });
        self.side_band(parent, kind, 0, body);
    }

    /// Writes one of the notes of hitm's recorder.
    fn note(&mut self, kind: u32, payload: &[u8]) -> io::Result<()> {
        let mut body = b"HITMNOTE".to_vec();
        body.u32(1).u32(kind).extend(payload);
        body.resize(body.len().next_multiple_of(8).max(72), 0);
        self.main.record(kind::HEADER_EVENT_TYPE, &body)
    }

    fn run(&mut self, task: Task) {
        self.switch(task.cpu, Some(task));
    }

    /// Writes the switch records, if any, that give a CPU to `next` just before now.
    fn switch(&mut self, cpu: u32, next: Option<Task>) {
        let Some(switches) = self.synth.switches else { return };
        let previous = std::mem::replace(&mut self.running[cpu as usize], next);
        if previous == next {
            return;
        }
        let [left, entered] = [2, 1].map(|n| self.now.saturating_sub(n * SWITCH_TIME));
        let event = self.tracking_event();
        match switches {
            Switches::CpuWide => {
                let [previous, task] =
                    [previous, next].map(|it| it.unwrap_or(Task::new(0, 0, cpu)));
                let naming = |other: Task| build(|out| out.u32(other.pid).u32(other.tid));
                let header = |misc| (kind::SWITCH_CPU_WIDE, misc);
                self.emit(event, previous, left, header(misc::SWITCH_OUT), naming(task));
                self.emit(event, task, entered, header(0), naming(previous));
            }
            Switches::PerTask => {
                if let Some(previous) = previous {
                    // A task's event stops with it, which closes a stretch of the trace.
                    if self.synth.spe.is_some() {
                        self.announce(previous, 0, left);
                    }
                    self.emit(event, previous, left, (kind::SWITCH, misc::SWITCH_OUT), Vec::new());
                }
                if let Some(task) = next {
                    self.emit(event, task, entered, (kind::SWITCH, 0), Vec::new());
                }
            }
        }
    }

    fn access(&mut self, access: &Access) -> io::Result<()> {
        let (machine, task) = (&self.synth.machine, access.task);
        self.run(task);
        if let (Some(options), None) = (self.synth.spe, access.event) {
            let clock = self.synth.time_conv.unwrap_or(TimeConv::SHORT);
            let mut record = spe::cores::of(access, machine);
            record.context = options.context.then_some(task.tid + options.host_tid_offset);
            record.timestamp = options.timestamps.then(|| clock.ticks(self.now));
            (access.edit)(&mut record);
            return self.trace(task, |out| record.append_to(out, options.padded));
        }
        let event = access.event.unwrap_or_else(|| self.usual_event(access.op));
        let physical = access.physical_on(machine).unwrap_or(0);
        let body = self.events[event].sample(access, self.stamp(event, task, self.now), physical);
        self.rings[task.cpu as usize].record(kind::SAMPLE, misc::mode_of(access.pc), &body);
        Ok(())
    }

    fn usual_event(&self, op: Op) -> usize {
        let name = if matches!(op, Op::Load | Op::Atomic) { "mem-loads," } else { "mem-stores" };
        self.events.iter().position(|event| event.name.contains(name)).unwrap_or(0)
    }

    fn options(&self) -> spe::Options {
        self.synth.spe.expect("only an SPE recording has a trace")
    }

    fn queue(&mut self, task: Task) -> &mut Queue {
        let (key, index) = match self.options().per_thread {
            true => (task.tid, self.queues.len() as u32),
            false => (task.cpu, task.cpu),
        };
        let empty = Queue { index, task, pending: Vec::new(), offset: 0, announced: 0 };
        self.queues.entry(key).or_insert(empty)
    }

    fn trace(&mut self, task: Task, append: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let queue = self.queue(task);
        queue.task = task;
        append(&mut queue.pending);
        self.drain_queue(task, self.options().chunk_size)
    }

    /// Writes an AUX record for the trace that none covers yet, if there is anything to say.
    fn announce(&mut self, task: Task, flags: u64, time: u64) {
        let queue = self.queue(task);
        let head = queue.offset + queue.pending.len() as u64;
        let start = std::mem::replace(&mut queue.announced, head);
        if head > start || flags != 0 {
            self.report(task, time, kind::AUX, [start, head - start, flags]);
        }
    }

    /// Writes chunks of the task's queue while it holds at least `least` bytes.
    fn drain_queue(&mut self, task: Task, least: usize) -> io::Result<()> {
        let options = self.options();
        let most = if options.cut_records { options.chunk_size } else { usize::MAX };
        while self.queue(task).pending.len() >= least {
            self.announce(task, 0, self.now);
            let pending = &mut self.queue(task).pending;
            let chunk: Vec<u8> = pending.drain(..most.min(pending.len())).collect();
            self.write_chunk(task, &chunk)?;
        }
        Ok(())
    }

    fn write_chunk(&mut self, task: Task, bytes: &[u8]) -> io::Result<()> {
        self.drain_rings()?;
        let (tid, cpu) =
            if self.options().per_thread { (task.tid, u32::MAX) } else { (u32::MAX, task.cpu) };
        let queue = self.queue(task);
        let size = bytes.len().next_multiple_of(8);
        let body = build(|out| {
            out.u64s([size as u64, queue.offset, 0]).u32(queue.index).u32(tid).u32(cpu).u32(0)
        });
        queue.offset += bytes.len() as u64;
        self.chunk_positions.push(self.main.position);
        self.main.record(kind::AUXTRACE, &body)?;
        self.main.plain(bytes)?;
        self.main.plain(&[0; 8][..size - bytes.len()])
    }

    fn drain_rings(&mut self) -> io::Result<()> {
        for (cpu, ring) in self.rings.iter_mut().enumerate() {
            match cpu.checked_rem(self.data_files.len()) {
                Some(file) => self.data_files[file].ring(ring)?,
                None => self.main.ring(ring)?,
            }
            ring.clear();
        }
        Ok(())
    }

    fn finish_round(&mut self) -> io::Result<()> {
        self.drain_rings()?;
        // The threads that write a directory do not keep in step, so it has no rounds.
        if self.data_files.is_empty() {
            self.main.record(kind::FINISHED_ROUND, &[])?;
        }
        Ok(())
    }
}
