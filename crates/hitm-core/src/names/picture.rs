//! What all samples of one line show, whether or not their accesses are listed.

use std::cmp::Reverse;
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use hashbrown::HashMap;
use hitm_recording::{AccessKind, Nanos, Tid};
use hitm_support::parallel::merge_sums;
use hitm_symbols::module::ModuleAddress;

use super::accesses::Entry;
use super::data_names::{Named, Namer};
use super::profile::{Row, RowKey, TIME_SLICES};
use crate::context::Context;
use crate::evidence::gathered::Gathered;
use crate::evidence::kept_access::{KeptAccess, ProcessAddress};
use crate::evidence::tally::Threads;
use crate::findings::code_key::CodeKey;
use crate::report::{AccessUse, Extent, FunctionLane, Mark, Marks, Operation, Picture, ThreadLane};

const MOST_THREADS: usize = 16;
const MOST_FUNCTIONS: usize = 8;

/// One thread's samples on a line, with a bit for each slice of time in which it read or wrote.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turns {
    samples: u64,
    used: u64,
    wrote: u64,
}

impl Turns {
    #[inline]
    pub fn add(&mut self, access: &KeptAccess, slice: Option<usize>) {
        let bit = slice.map_or(0, |slice| 1 << slice);
        *self += Self { samples: 1, used: bit, wrote: bit * u64::from(access.kind.writes()) };
    }

    fn over_time(self) -> Marks {
        let mark = |slice| match (self.wrote >> slice & 1, self.used >> slice & 1) {
            (1, _) => Mark::Written,
            (_, 1) => Mark::Read,
            _ => Mark::Unseen,
        };
        Marks((0..TIME_SLICES).filter(|_| self.used != 0).map(mark).collect())
    }
}

impl AddAssign for Turns {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.samples += other.samples;
        self.used |= other.used;
        self.wrote |= other.wrote;
    }
}

/// The threads of a line's accesses that have no row, by their bytes and what they do to them.
#[derive(Clone, Default)]
pub(crate) struct Unlisted(HashMap<(Range<u64>, Operation), Threads>);

impl Unlisted {
    pub fn add(&mut self, context: Context, gathered: &Gathered, key: RowKey, access: &KeptAccess) {
        let count = |kind| u64::from(access.kind.is(kind));
        let (stores, atomics) = (count(AccessKind::STORE), count(AccessKind::ATOMIC));
        let is_skidded = access.kind.is(AccessKind::SKIDDED);
        let row = Row { loads: 1 - stores, stores, atomics, is_skidded, ..Row::default() };
        self.0.entry(effect(context, gathered, key, &row)).or_default().insert(access.tid);
    }
}

impl AddAssign for Unlisted {
    fn add_assign(&mut self, other: Self) {
        merge_sums(&mut self.0, other.0);
    }
}

/// Which bytes a row's instruction uses, and how.
fn effect(
    context: Context,
    gathered: &Gathered,
    key: RowKey,
    row: &Row,
) -> (Range<u64>, Operation) {
    let at = key.code.module_address().filter(|_| !row.is_skidded);
    let operand = at.and_then(|at| gathered.instructions.operand(at, row.loads > 0));
    let size = operand.and_then(|operand| operand.size).unwrap_or(1);
    (key.offset..context.line_size.min(key.offset + u64::from(size)), row.operation(operand))
}

/// One instruction at one offset, or all [`Unlisted`] ones that do the same.
struct Touch {
    code: Option<CodeKey>,
    /// The instruction and its data, if the samples' address is exactly that instruction's.
    exact: Option<(ModuleAddress, ProcessAddress)>,
    bytes: Range<u64>,
    operation: Operation,
    threads: Arc<Threads>,
}

/// The samples of one line.
pub(crate) struct LineSamples {
    touches: Vec<Touch>,
    busiest: Vec<(Tid, Turns)>,
    thread_count: u64,
}

impl LineSamples {
    pub fn new(
        context: Context,
        gathered: &Gathered,
        rows: &HashMap<RowKey, Row>,
        unlisted: Unlisted,
        turns: HashMap<Tid, Turns>,
    ) -> Self {
        let listed = rows.iter().map(|(&key, row)| {
            let (bytes, operation) = effect(context, gathered, key, row);
            let exact = key.code.module_address().filter(|_| !row.is_skidded).zip(row.data());
            Touch { code: Some(key.code), exact, bytes, operation, threads: row.tids.clone() }
        });
        let unlisted = unlisted.0.into_iter().map(|((bytes, operation), threads)| Touch {
            code: None,
            exact: None,
            bytes,
            operation,
            threads: threads.into(),
        });
        let mut busiest = Vec::from_iter(turns.into_iter().filter(|it| it.0.known().is_some()));
        let thread_count = busiest.len() as u64;
        busiest.sort_unstable_by_key(|&(tid, turns)| (Reverse(turns.samples), tid));
        busiest.truncate(MOST_THREADS);
        busiest.shrink_to_fit();
        Self { touches: listed.chain(unlisted).collect(), busiest, thread_count }
    }

    /// Names the accesses to further objects of the types that are `known` to be on the line.
    /// Any other type may be that of the memory's earlier tenant.
    pub fn siblings(&self, namer: &mut Namer, known: &[Named]) -> Vec<Named> {
        let layout_of = |named: &Named| named.name.as_ref()?.layout.clone();
        let layouts = Vec::from_iter(known.iter().filter_map(layout_of));
        let exact = self.touches.iter().filter_map(|touch| Some((touch.bytes.start, touch.exact?)));
        let mut exact = Vec::from_iter(
            exact.filter(|(_, (at, _))| !layouts.is_empty() && namer.allowed().contains(at)),
        );
        exact.sort_unstable();
        exact.dedup_by_key(|(offset, _)| *offset);
        let named = exact.into_iter().map(|(_, (at, data))| namer.name(Some(at), data));
        named.filter(|named| layout_of(named).is_some_and(|it| layouts.contains(&it))).collect()
    }

    /// The threads that do anything but `other` to some bytes, with repeats.
    pub fn users(&self, bytes: &Range<u64>, other: Operation) -> impl Iterator<Item = Tid> {
        let touches = self.touches.iter().filter(move |it| {
            it.operation != other && it.bytes.start < bytes.end && bytes.start < it.bytes.end
        });
        touches.flat_map(|it| it.threads.iter()).filter_map(Tid::known).map(Tid::as_recorded)
    }

    pub fn picture<'a>(
        &self,
        context: Context,
        mut objects: Vec<Extent>,
        listed: impl Iterator<Item = (&'a Entry, &'a AccessUse)>,
    ) -> Picture {
        objects.sort_by_key(|it| (it.is_element, it.offset));
        Picture {
            bytes: marks(context, self.touches.iter()),
            objects,
            functions: self.functions(context, listed),
            threads: self.threads(context),
            thread_count: self.thread_count,
        }
    }

    fn threads(&self, context: Context) -> Vec<ThreadLane> {
        let lanes = self.busiest.iter().map(|&(tid, turns)| ThreadLane {
            tid: tid.as_recorded(),
            name: context.timeline.thread_name(tid.as_recorded(), Nanos::UNKNOWN).map(String::from),
            samples: turns.samples,
            bytes: marks(context, self.touches.iter().filter(|it| it.threads.contains(tid))),
            over_time: turns.over_time(),
        });
        let mut lanes = Vec::from_iter(lanes);
        lanes.sort_by_key(|lane| lane.tid);
        lanes
    }

    /// Only the code of listed accesses has a name.
    fn functions<'a>(
        &self,
        context: Context,
        listed: impl Iterator<Item = (&'a Entry, &'a AccessUse)>,
    ) -> Vec<FunctionLane> {
        let mut listed = Vec::from_iter(listed);
        listed.sort_by(|(_, a), (_, b)| {
            b.is_cause.cmp(&a.is_cause).then(b.share.total_cmp(&a.share))
        });
        let mut touches = HashMap::<_, _>::new();
        touches.extend(self.touches.iter().map(|it| ((it.code, it.bytes.start), it)));
        let mut functions = Vec::<(&str, Vec<&Touch>)>::new();
        for (entry, access) in listed {
            let own = entry.offsets().filter_map(|offset| touches.get(&(Some(entry.key), offset)));
            let (own, function) = (Vec::from_iter(own.copied()), access.function_name());
            match functions.iter().position(|it| it.0 == function) {
                Some(known) => functions[known].1.extend(own),
                None if own.is_empty() || functions.len() == MOST_FUNCTIONS => {}
                None => functions.push((function, own)),
            }
        }
        let lanes = functions.into_iter().map(|(function, touches)| FunctionLane {
            function: function.into(),
            bytes: marks(context, touches.into_iter()),
        });
        lanes.collect()
    }
}

fn marks<'a>(context: Context, touches: impl Iterator<Item = &'a Touch>) -> Marks {
    Marks::of(context.line_size, touches.map(|it| (it.bytes.clone(), it.operation)))
}
