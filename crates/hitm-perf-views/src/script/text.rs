//! Samples as `perf script` prints them.

use std::borrow::Cow;

use hashbrown::HashMap;
use hitm_support::text::put::Put;
use prefetch_index::prefetch_index;

use super::columns::Column::*;
use super::columns::Columns;
use super::entry::{Entry, TEXT, THREAD};
use super::event::ScriptEvent;
use super::{EventSample, Script, Since};
use crate::names::code::CodeName;
use crate::names::data_src;
use crate::names::labels::page_size;

/// Enough to make the hand-over between threads cheap, and few enough to stay in a core's cache.
const TASK_ENTRIES: usize = 512;
/// perf cuts the `data_src` field here.
const LONGEST_DATA_SRC: usize = 99;

pub(super) struct Printer<'a> {
    script: &'a Script<'a>,
    /// What the next task's times are counted from.
    origin: Origin,
    name_width: usize,
    /// perf pads each `data_src` field to the longest so far.
    data_src_width: usize,
    /// For the values in the current batch.
    data_src_texts: HashMap<u64, String>,
}

/// Some samples that can be printed apart from the others.
pub(super) struct Task<'a> {
    entries: &'a [Entry],
    data_src_width: usize,
    origin: Origin,
}

/// The time that others are counted from, or 0 while no line has had one.
#[derive(Clone, Copy)]
struct Origin(u64);

impl Origin {
    /// The time to show for the next line.
    #[inline]
    fn next(&mut self, since: Since, entry: &Entry) -> u64 {
        let time = entry.time.known().map_or(0, |time| time.0);
        if since == Since::Boot {
            return time;
        }
        let origin = if self.0 == 0 { time } else { self.0 };
        self.0 = if since == Since::PreviousLine && time > 0 { time } else { origin };
        time.saturating_sub(origin)
    }
}

fn samples(entries: &[Entry]) -> impl Iterator<Item = &[Entry]> {
    entries.chunk_by(|_, next| !next.is_sample())
}

/// Whether an entry with its parts is a record that is no sample.
#[inline]
fn is_side_record(entry: &[Entry]) -> bool {
    matches!(entry, [_, .., last] if last.first_event == TEXT)
}

impl<'a> Printer<'a> {
    pub fn new(script: &'a Script) -> Self {
        let name_width = script.events.iter().map(|event| event.name.len()).max().unwrap_or(0);
        let (origin, data_src_texts) = (Origin(0), HashMap::new());
        Self { script, origin, name_width, data_src_width: 0, data_src_texts }
    }

    /// Cuts the next batch into tasks.
    pub fn plan<'b>(&mut self, mut batch: &'b [Entry]) -> Vec<Task<'b>> {
        let shows_data_src = self.script.events.iter().any(|event| event.columns.has(DataSrc));
        let (since, mut tasks) = (self.script.options.since, Vec::new());
        self.data_src_texts.clear();
        while !batch.is_empty() {
            let end = (TASK_ENTRIES..batch.len()).find(|&at| batch[at].is_sample());
            let entries;
            (entries, batch) = batch.split_at(end.unwrap_or(batch.len()));
            tasks.push(Task { entries, data_src_width: self.data_src_width, origin: self.origin });
            if since != Since::Boot {
                samples(entries).for_each(|it| _ = self.origin.next(since, &it[0]));
            }
            if shows_data_src {
                self.learn_data_sources(entries);
            }
        }
        tasks
    }

    fn learn_data_sources(&mut self, entries: &[Entry]) {
        for sample in samples(entries).filter(|it| !is_side_record(it)) {
            let word = sample[0].data_src;
            if !self.script.lines(sample).next().is_some_and(|it| it.event.columns.has(DataSrc)) {
                continue;
            }
            self.data_src_texts.entry(word).or_insert_with(|| {
                let mut text = format!("{word:16x} {}", data_src::all(word));
                text.truncate(LONGEST_DATA_SRC);
                self.data_src_width = self.data_src_width.max(text.len());
                text
            });
        }
    }

    pub fn write(&self, task: &Task, out: &mut Vec<u8>) {
        let (mut start, mut code, mut data_src_width) =
            (Vec::new(), Vec::new(), task.data_src_width);
        let (since, mut origin) = (self.script.options.since, task.origin);
        let (timeline, cursor) =
            (self.script.recording.timeline(), &mut self.script.names.cursor());
        // Names lie all over memory. In a loop of their own, the waits for them overlap.
        let own_names = Vec::from_iter(samples(task.entries).map(|sample| {
            let Entry { ip, pid, time, first_event, .. } = sample[0];
            let columns = self.script.events.get(first_event as usize)?.columns;
            (columns.has(Sym) && !is_side_record(sample)).then(|| {
                let name = cursor.at(timeline.space(pid, time), ip, time);
                name.symbol.inspect(|symbol| prefetch_index(symbol.name.as_bytes(), 0));
                name
            })
        }));
        for (sample, own_name) in samples(task.entries).zip(own_names) {
            let entry = &sample[0];
            let time = origin.next(since, entry);
            if is_side_record(sample) {
                // perf's own records have no event and no thread.
                if let Some(thread) = Entry::text(&sample[1..], THREAD) {
                    let event = &self.script.events[entry.first_event as usize];
                    self.start(entry, event, || String::from_utf8_lossy(&thread), time, out);
                }
                out.put(Entry::text(&sample[1..], TEXT).unwrap_or_default());
                continue;
            }
            let space = timeline.space(entry.pid, entry.time);
            let name = &mut |address| match own_name {
                Some(name) if address == entry.ip => name,
                _ => cursor.at(space, address, entry.time),
            };
            for (number, line) in self.script.lines(sample).enumerate() {
                let columns = line.event.columns;
                // These parts are the same in all of a sample's lines.
                if number == 0 || since == Since::PreviousLine {
                    start.clear();
                    code.clear();
                    let thread = || self.script.names.thread(entry.tid, entry.time);
                    let time = if number == 0 { time } else { 0 };
                    self.start(entry, line.event, thread, time, &mut start);
                    if columns.has(Period) {
                        start.decimal(entry.period, 10).put(" ");
                    }
                    self.code(entry, line, name, &mut code);
                }
                out.put(&start);
                self.event_and_address(line, name, out);
                if columns.has(DataSrc) {
                    let text = &self.data_src_texts[&entry.data_src];
                    data_src_width = data_src_width.max(text.len());
                    out.left(text, data_src_width);
                }
                weights(entry, columns, out);
                out.put(&code);
                branches(line, name, out);
                pages(entry, line, out);
                out.put("\n");
            }
        }
    }

    fn start<'t>(
        &self,
        entry: &Entry,
        event: &ScriptEvent,
        thread: impl FnOnce() -> Cow<'t, str>,
        time: u64,
        out: &mut Vec<u8>,
    ) {
        let columns = event.columns;
        if columns.has(Comm) {
            let width = if event.shows_call_chain { 0 } else { 16 };
            out.right(&thread(), width).put(" ");
        }
        match (columns.has(Pid), columns.has(Tid)) {
            (true, true) => {
                let end = id(out, entry.pid.0, 7).put("/").len() + 7;
                let len = id(out, entry.tid.0, 0).len();
                out.spaces(end.saturating_sub(len) + 1)
            }
            (true, false) => id(out, entry.pid.0, 7).put(" "),
            (false, true) => id(out, entry.tid.0, 7).put(" "),
            (false, false) => out,
        };
        if columns.has(Cpu) {
            match entry.cpu.known() {
                Some(cpu) => out.put("[").number::<10>(cpu.0.into(), 3, b'0').put("] "),
                None => out.put("[-01] "),
            };
        }
        if columns.has(Time) {
            let nanos = time % 1_000_000_000;
            let (fraction, digits) =
                if self.script.options.nanoseconds { (nanos, 9) } else { (nanos / 1000, 6) };
            out.decimal(time / 1_000_000_000, 5).put(".");
            out.number::<10>(fraction, digits, b'0').put(": ");
        }
    }

    fn event_and_address(
        &self,
        line: EventSample,
        name: &mut impl FnMut(u64) -> CodeName<'a>,
        out: &mut Vec<u8>,
    ) {
        let columns = line.event.columns;
        if columns.has(Event) {
            out.right(&line.event.name, self.name_width).put(": ");
        }
        if columns.has(Flags) {
            out.put("  ").left(&line.branch.summary(), 21).put(" ");
        }
        if columns.has(Addr) && line.event.names_address {
            named(line.address, name, columns, out);
        } else if columns.has(Addr) {
            out.hex(line.address, 16);
        }
    }

    fn code(
        &self,
        entry: &Entry,
        line: EventSample,
        name: &mut impl FnMut(u64) -> CodeName<'a>,
        out: &mut Vec<u8>,
    ) {
        let (columns, last_frames) = (line.event.columns, &self.script.options.last_frames);
        if line.event.shows_call_chain {
            for frame in Entry::frames(line.parts) {
                named(frame, name, columns, out.put("\n\t"));
                if last_frames
                    .iter()
                    .any(|last| name(frame).symbol.is_some_and(|it| it.name == last))
                {
                    break;
                }
            }
            out.put("\n");
        } else if columns.has(Ip) {
            named(entry.ip, name, columns, out.put(" "));
        }
    }
}

/// `name` says what holds an address of the sample's process.
fn named<'a>(
    address: u64,
    name: &mut impl FnMut(u64) -> CodeName<'a>,
    columns: Columns,
    out: &mut Vec<u8>,
) {
    out.hex(address, 16);
    if !columns.has(Sym) && !columns.has(Dso) {
        return;
    }
    let name = name(address);
    match name.symbol {
        _ if !columns.has(Sym) => &mut *out,
        Some(symbol) if columns.has(Symoff) => {
            out.put(" ").put(symbol.name).put("+0x").hex(symbol.offset, 0)
        }
        Some(symbol) => out.put(" ").put(symbol.name),
        None => out.put(" [unknown]"),
    };
    if columns.has(Dso) {
        object(name, out);
    }
}

fn branches<'a>(line: EventSample, name: &mut impl FnMut(u64) -> CodeName<'a>, out: &mut Vec<u8>) {
    let columns = line.event.columns;
    for branch in line.branches().filter(|_| columns.has(Brstack)) {
        for (lead, address) in [(" 0x", branch.ip), ("/0x", branch.target)] {
            out.put(lead).hex(address, 0);
            if columns.has(Dso) {
                object(name(address), out);
            }
        }
        out.show(branch.branch).put(" ");
    }
}

/// A process or thread ID, which perf prints as signed.
fn id(out: &mut Vec<u8>, id: u32, width: usize) -> &mut Vec<u8> {
    out.signed((id as i32).into(), width)
}

fn object(name: CodeName, out: &mut Vec<u8>) {
    out.put(" (").put(name.object.map_or("[unknown]", |object| object.1)).put(")");
}

fn weights(entry: &Entry, columns: Columns, out: &mut Vec<u8>) {
    let [instruction, retire] = entry.latencies.map(u64::from);
    for (column, value) in [(Weight, entry.weight), (InsLat, instruction), (RetireLat, retire)] {
        if columns.has(column) {
            out.decimal(value, 16);
        }
    }
}

fn pages(entry: &Entry, line: EventSample, out: &mut Vec<u8>) {
    let columns = line.event.columns;
    if columns.has(PhysAddr) {
        out.hex(line.physical, 16);
    }
    for (which, column) in [DataPageSize, CodePageSize].into_iter().enumerate() {
        if columns.has(column) {
            out.put(" ").put(page_size(entry.page_sizes()[which]));
        }
    }
}
