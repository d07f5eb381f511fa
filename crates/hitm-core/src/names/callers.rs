//! Who calls the code that touches a line, from call chains or from a timer's stacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashMap;
use hitm_recording::container::field;
use hitm_recording::timeline::{Location, MappingCursor};
use hitm_recording::timer::{CALLERS, Scope, Timer, TimerSample};
use hitm_recording::{Access, Result, Sample};
use hitm_support::parallel::merge_sums;
use hitm_symbols::module::ModuleAddress;

use super::label::label_of;
use crate::context::Context;
use crate::evidence::gathered::Gathered;
use crate::evidence::hardware::gather::is_usable;
use crate::evidence::kept_access::{KeptAccess, ProcessAddress};
use crate::findings::code_key::CodeKey;
use crate::report::{Callers, Evidence};

const CHAINS_PER_ACCESS: usize = 3;

/// A timer beside hardware samples stands for a row's callers if it saw the row this often.
const AMPLE_SIGHTINGS: u64 = 8;

/// The callers of one row.
#[derive(Default)]
pub(crate) struct Chains {
    /// Each with the last byte of the call that starts it.
    pub commonest: Vec<(Option<ModuleAddress>, Callers)>,
    /// How often a timer beside hardware samples saw the row, with callers or without.
    sightings: Option<u64>,
}

impl Chains {
    /// Whether no other caller is likely, for a row of so many samples.
    pub fn are_all(&self, samples: u64) -> bool {
        let listed: u64 = self.commonest.iter().map(|(_, callers)| callers.samples).sum();
        listed == self.sightings.map_or(samples, |sightings| sightings.max(AMPLE_SIGHTINGS))
    }
}

type Chain = [Option<CodeKey>; CALLERS];

/// The row of a report that shows an access, by the number of its line or finding, its instruction
/// and its offset. A lock's or an atomic's function has other callers at each offset.
type Rows = HashMap<(usize, CodeKey, u64), usize>;

/// Which samples show callers.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    MemorySamples,
    Timer(&'a Timer<'a>),
}

impl<'a> Source<'a> {
    pub fn of(context: Context, gathered: &'a Gathered) -> Option<Self> {
        let recording = context.recording;
        let mut events = recording.events().iter();
        let has_own = context.evidence == Evidence::Hardware
            && !recording.has_spe()
            && events.any(|it| recording.is_memory_event(it) && it.attr.samples(field::CALLCHAIN));
        has_own.then_some(Self::MemorySamples).or(gathered.timer.as_ref().map(Self::Timer))
    }
}

type Counts = HashMap<(usize, Chain), u64>;

struct Counter<'a> {
    context: Context<'a>,
    wanted: &'a HashMap<Location, Vec<usize>>,
    rows: &'a Rows,
}

impl Counter<'_> {
    fn add(&self, counts: &mut Counts, access: &Access, returns: impl Iterator<Item = u64>) {
        let (context, access) = (self.context, KeptAccess::of(self.context, access));
        let Some(numbers) = self.wanted.get(&access.line(context)) else { return };
        let mut cursor = MappingCursor::new(context.timeline);
        let mut code =
            |address| CodeKey::of(&mut cursor, ProcessAddress { address, ..access.data() });
        // A call is just before its return address.
        let mut calls = returns.filter_map(|address| address.checked_sub(1));
        let mut chain: Chain = std::array::from_fn(|_| calls.next().map(&mut code));
        let (own, offset) = (code(access.ip), access.offset(context));
        // Beyond the program's outermost function, a runtime only starts the thread.
        let frames = [Some(own)].into_iter().chain(chain).flatten().enumerate();
        if let Some((last, _)) = frames.filter(|it| !is_runtime(context, it.1)).last() {
            chain[last..].fill(None);
        }
        for &number in numbers {
            if let Some(&row) = self.rows.get(&(number, own, offset)) {
                *counts.entry((row, chain)).or_default() += 1;
            }
        }
    }

    fn count(&self, source: Source) -> Result<Counts> {
        const STAGE: &str = "reading callers";
        let of_memory = |counts: &mut Counts, sample: Sample| {
            if let (Sample::Record(record), Some(access)) =
                (sample, sample.access().filter(is_usable))
            {
                // The chain starts with the sample's own address.
                self.add(counts, &access, record.call_chain().filter(|&it| it != 0).skip(1));
            }
        };
        let of_timer = |counts: &mut Counts, sample: TimerSample| {
            for (access, returns) in sample.accesses.iter().zip(sample.callers) {
                self.add(counts, access, returns.iter().copied());
            }
        };
        let (workers, _) = match source {
            Source::MemorySamples => self.context.recording.scan(STAGE, Counts::new, of_memory)?,
            Source::Timer(timer) => timer.scan(STAGE, Scope::Callers, Counts::new, of_timer)?,
        };
        let mut counts = Counts::new();
        workers.into_iter().for_each(|worker| merge_sums(&mut counts, worker));
        Ok(counts)
    }
}

pub(super) fn is_runtime(context: Context, code: CodeKey) -> bool {
    const RUNTIMES: [&str; 5] = ["libc.so", "libc-2.", "libpthread", "libstdc++", "ld-musl"];
    let name = || context.timeline.module_path(code.module_address()?.module).file_name()?.to_str();
    name().is_some_and(|name| RUNTIMES.iter().any(|runtime| name.starts_with(runtime)))
}

/// The commonest callers of each of `rows`. Their numbers are those that `wanted` gives to lines.
pub(crate) fn collect(
    context: Context,
    source: Source,
    wanted: &HashMap<Location, Vec<usize>>,
    rows: &Rows,
) -> Result<BTreeMap<usize, Chains>> {
    if rows.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut counts = Vec::from_iter(Counter { context, wanted, rows }.count(source)?);
    let mut callers = BTreeMap::<_, Chains>::new();
    if context.evidence == Evidence::Hardware && matches!(source, Source::Timer(_)) {
        for &((row, _), count) in &counts {
            *callers.entry(row).or_default().sightings.get_or_insert(0) += count;
        }
    }
    counts.retain(|((_, chain), _)| chain[0].is_some());
    counts.sort_unstable_by_key(|&((row, chain), count)| (row, Reverse(count), chain));
    let by_row = counts.chunk_by(|a, b| a.0.0 == b.0.0);
    let commonest = Vec::from_iter(by_row.flat_map(|chains| chains.iter().take(CHAINS_PER_ACCESS)));

    let places: Vec<ModuleAddress> = commonest
        .iter()
        .flat_map(|((_, chain), _)| chain)
        .filter_map(|code| code.as_ref()?.module_address())
        .collect();
    let names: HashMap<_, _> = places.iter().zip(context.symbols.code(&places)).collect();
    let label = |code: CodeKey| {
        label_of(context, code, code.module_address().map_or(&[], |at| &names[&at].frames))
    };
    for &((row, chain), samples) in commonest {
        callers.entry(row).or_default().commonest.push((
            chain[0].and_then(CodeKey::module_address),
            Callers { samples, chain: chain.into_iter().flatten().map(label).collect() },
        ));
    }
    Ok(callers)
}
