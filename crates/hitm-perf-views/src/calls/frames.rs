//! A call chain as the bytes of a record, and the names that these stand for.

use std::ops::Range;
use std::sync::Mutex;

use hashbrown::HashMap;
use hitm_recording::timeline::MappingCursor;
use hitm_recording::{RecordSample, Sample};
use hitm_support::budget::per_thread;
use hitm_support::sorting::{Decoder, Encode};
use hitm_support::tables::interner::Interner;
use hitm_symbols::Code;
use hitm_symbols::module::ModuleAddress;

use super::options::CallGraph;
use crate::names::labels::Labels;

/// Stands for a place's number in a frame that has no function. Its address follows.
const UNNAMED: u32 = u32::MAX;
/// How many places the threads together remember the numbers of, and each at least.
const MOST_REMEMBERED: usize = 1 << 19;
const FEWEST_REMEMBERED: usize = 7 << 10;

/// Numbers the places of the frames that are in a function.
pub struct FramePlaces<'a> {
    labels: &'a Labels<'a>,
    graph: CallGraph,
    places: Mutex<Interner<ModuleAddress>>,
}

/// Writes one thread's call chains into records.
pub struct FrameWriter<'a> {
    shared: &'a FramePlaces<'a>,
    cursor: MappingCursor<'a>,
    numbers: HashMap<ModuleAddress, u32>,
}

impl<'a> FramePlaces<'a> {
    pub fn new(labels: &'a Labels, graph: CallGraph) -> Self {
        Self { labels, graph, places: Mutex::default() }
    }

    pub fn writer(&self) -> FrameWriter<'_> {
        let cursor = MappingCursor::new(self.labels.timeline);
        FrameWriter { shared: self, cursor, numbers: HashMap::new() }
    }

    /// Names the places of all chains that were written.
    pub fn into_names(self) -> FrameNames {
        let Self { labels, graph, places } = self;
        let places = places.into_inner().expect("no holder panics").into_values();
        let functions: Vec<Vec<String>> = if graph.inlined {
            let functions = |Code { symbol, frames, .. }| {
                let inlined = frames.split_last().map_or(&[][..], |(_, inner)| inner).iter();
                let inlined = inlined.filter_map(|frame| frame.function.as_ref());
                inlined.map(|name| format!("{name} (inlined)")).chain(symbol).collect()
            };
            labels.symbols.code(&places).into_iter().map(functions).collect()
        } else {
            let function = |at| Vec::from_iter(labels.symbol(Some(at)).map(|it| it.name.into()));
            places.into_iter().map(function).collect()
        };
        FrameNames::new(&functions)
    }
}

impl FrameWriter<'_> {
    /// Appends the frames of a sample that the graph uses, innermost first.
    pub fn add(&mut self, record: &mut Vec<u8>, source: RecordSample) {
        let (graph, sample) = (self.shared.graph, Sample::Record(source));
        let ((pid, tid), time) = (sample.task(), sample.time());
        let space = self.shared.labels.timeline.space_of_thread(pid, tid, time);
        let recorded = source.call_chain().count();
        let used = recorded.min(graph.most_frames);
        record.number(used as u64);
        let skipped = if graph.from_caller { recorded - used } else { 0 };
        for ip in source.call_chain().skip(skipped).take(used) {
            let at = self.cursor.module_address(space, ip, time);
            let known = |at| self.numbers.get(&at).copied().unwrap_or_else(|| self.number(at));
            let number = at.map_or(UNNAMED, known);
            record.extend_from_slice(&number.to_le_bytes());
            if number == UNNAMED {
                record.number(ip);
            }
        }
    }

    #[cold]
    fn number(&mut self, at: ModuleAddress) -> u32 {
        if self.numbers.len() >= per_thread(MOST_REMEMBERED).max(FEWEST_REMEMBERED) {
            self.numbers.clear();
        }
        let number = match self.shared.labels.symbol(Some(at)) {
            Some(_) => self.shared.places.lock().expect("no holder panics").number(at),
            None => UNNAMED,
        };
        *self.numbers.entry(at).or_insert(number)
    }
}

/// What a frame is called.
pub(super) enum Frame {
    /// A position in [`FrameNames::names`].
    Function(u32),
    Address(u64),
}

/// The functions at each place.
pub struct FrameNames {
    /// In order, and each once.
    pub(super) names: Vec<String>,
    /// By place: its part of `functions`, which is innermost first.
    places: Vec<Range<u32>>,
    functions: Vec<u32>,
}

impl FrameNames {
    fn new(by_place: &[Vec<String>]) -> Self {
        let mut names = Vec::from_iter(by_place.iter().flatten());
        names.sort_unstable();
        names.dedup();
        let mut functions = Vec::new();
        let places = by_place.iter().map(|own| {
            let start = functions.len() as u32;
            functions.extend(own.iter().map(|own| names.partition_point(|&it| it < own) as u32));
            start..functions.len() as u32
        });
        Self { places: places.collect(), functions, names: names.into_iter().cloned().collect() }
    }

    /// Visits the frames that come next in a record.
    #[inline]
    pub(super) fn read(&self, record: &mut Decoder, mut visit: impl FnMut(Frame)) {
        for _ in 0..record.number() {
            let number = u32::from_le_bytes(record.bytes(4).try_into().expect("they are four"));
            match self.places.get(number as usize) {
                Some(&Range { start, end }) => {
                    let functions = &self.functions[start as usize..end as usize];
                    functions.iter().for_each(|&function| visit(Frame::Function(function)));
                }
                None => visit(Frame::Address(record.number())),
            }
        }
    }
}
