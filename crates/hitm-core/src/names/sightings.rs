//! The callers with which samples saw the costliest lines, from call chains or a timer's stacks.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use hitm_recording::container::field;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::{Location, MappingCursor};
use hitm_recording::timer::{CALLERS, Scope, Timer, TimerSample};
use hitm_recording::{Access, Result, Sample};
use hitm_support::buckets::Buckets;
use hitm_support::tables::spilled_sums::{OpenSums, SpilledSums};
use hitm_support::tables::top::Top;
use hitm_symbols::module::ModuleAddress;
use rayon::prelude::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::context::Context;
use crate::evidence::gathered::Gathered;
use crate::evidence::hardware::gather::is_usable;
use crate::evidence::kept_access::{KeptAccess, ProcessAddress};
use crate::findings::code_key::CodeKey;
use crate::report::Evidence;
use crate::verdicts::judged::{CandidateLine, Judged};

/// Callers are counted on no more lines than this.
const MOST_LINES: usize = 1 << 14;
/// Of more sightings than this, the commonest are kept.
const MOST_SIGHTINGS: usize = 1 << 17;

/// An instruction, and the last byte of each call that it ran under, innermost first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Site {
    pub code: CodeKey,
    pub calls: [Option<CodeKey>; CALLERS],
}

impl Site {
    pub fn calls(&self) -> impl Iterator<Item = CodeKey> + Clone {
        self.calls.into_iter().flatten()
    }

    /// As far as they are in modules.
    pub fn returns(&self) -> Vec<ModuleAddress> {
        let calls = self.calls().map_while(CodeKey::module_address);
        calls.map(|call| ModuleAddress { offset: call.offset.wrapping_add(1), ..call }).collect()
    }
}

/// A position among all sites. These are in order, so that those of one instruction are together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SiteId(u32);

/// The samples of one site at one offset of one line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Sighting {
    line: u32,
    pub offset: u16,
    pub site: SiteId,
    pub samples: u32,
}

#[derive(Default)]
pub(crate) struct Sightings {
    sites: Vec<Site>,
    /// In order.
    all: Vec<Sighting>,
    /// The same by site. Few reports need them so.
    by_site: OnceLock<Vec<Sighting>>,
    /// Each line's part of `all`, unless that is empty.
    by_line: HashMap<Location, Range<u32>>,
    /// The start of each line.
    lines: Vec<ProcessAddress>,
}

impl std::ops::Index<SiteId> for Sightings {
    type Output = Site;

    fn index(&self, id: SiteId) -> &Site {
        &self.sites[id.0 as usize]
    }
}

impl Sightings {
    /// Reads the recording once more if it shows callers, for the `listed` lines and the costliest
    /// candidates.
    pub fn collect(
        context: Context,
        gathered: &Gathered,
        listed: impl FnOnce() -> Vec<Judged>,
        candidates: &Buckets<CandidateLine>,
    ) -> Result<Self> {
        let Some(source) = Source::of(context, gathered) else { return Ok(Self::default()) };
        let mut top = Top::new(MOST_LINES);
        for bucket in 0..BUCKETS {
            candidates
                .read(bucket, |block| block.iter().for_each(|it| top.offer(it.line, || ())))?;
        }
        let lines = Vec::from_iter(top.into_sorted().into_iter().map(|it| it.0).chain(listed()));
        if lines.is_empty() {
            return Ok(Self::default());
        }
        let numbers = HashMap::from_iter(lines.iter().map(Judged::location).zip(0..));
        Ok(Self::of(commonest(&source.count(context, &numbers)?)?, &lines))
    }

    fn of(counts: Vec<(Seen, u64)>, lines: &[Judged]) -> Self {
        let mut sites = Vec::from_iter(counts.iter().map(|(seen, _)| seen.site()));
        sites.par_sort_unstable();
        sites.dedup();
        sites.shrink_to_fit();
        let sighting = |(seen, samples): (Seen, u64)| {
            let own = seen.site();
            Sighting {
                line: seen.line,
                offset: seen.offset as u16,
                site: SiteId(sites.partition_point(|&other| other < own) as u32),
                samples: samples.min(u32::MAX.into()) as u32,
            }
        };
        let mut all: Vec<_> = counts.into_par_iter().map(sighting).collect();
        all.sort_unstable();
        let mut end = 0;
        let by_line = HashMap::from_iter(all.chunk_by(|a, b| a.line == b.line).map(|own| {
            let start = end;
            end += own.len() as u32;
            (lines[own[0].line as usize].location(), start..end)
        }));
        let lines = lines.iter().map(|line| line.data).collect();
        Self { sites, all, by_site: OnceLock::new(), by_line, lines }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn on(&self, line: Location) -> &[Sighting] {
        let range = self.by_line.get(&line).cloned().unwrap_or_default();
        &self.all[range.start as usize..range.end as usize]
    }

    pub fn at(&self, context: Context, data: ProcessAddress) -> &[Sighting] {
        let (on_line, offset) = (self.on(data.line(context)), data.address % context.line_size);
        let before = |offset| on_line.partition_point(|it| u64::from(it.offset) < offset);
        &on_line[before(offset)..before(offset + 1)]
    }

    pub fn data(&self, sighting: &Sighting) -> ProcessAddress {
        let line = self.lines[sighting.line as usize];
        ProcessAddress { address: line.address + u64::from(sighting.offset), ..line }
    }

    /// For each line on which an instruction was seen, its commonest site there and the data. The
    /// lines on which it was seen least come first.
    pub fn lines_of(&self, code: CodeKey) -> Vec<(SiteId, ProcessAddress)> {
        let by_site = self.by_site.get_or_init(|| {
            let mut all = self.all.clone();
            all.sort_unstable_by_key(|it| it.site);
            all
        });
        let later = &by_site[by_site.partition_point(|it| self[it.site].code < code)..];
        let mut own = Vec::from_iter(later.iter().take_while(|it| self[it.site].code == code));
        own.sort_unstable();
        let lines = own.chunk_by(|a, b| a.line == b.line).filter_map(|own| {
            let commonest = own.iter().max_by_key(|it| it.samples)?;
            let samples: u64 = own.iter().map(|it| u64::from(it.samples)).sum();
            Some(((samples, Reverse(commonest.line)), (commonest.site, self.data(commonest))))
        });
        let mut lines = Vec::from_iter(lines);
        lines.sort_unstable_by_key(|(rank, _)| *rank);
        lines.into_iter().map(|(_, line)| line).collect()
    }
}

/// Which samples show callers.
#[derive(Clone, Copy)]
enum Source<'a> {
    MemorySamples,
    Timer(&'a Timer<'a>),
}

impl<'a> Source<'a> {
    fn of(context: Context, gathered: &'a Gathered) -> Option<Self> {
        let recording = context.recording;
        let mut events = recording.events().iter();
        let has_own = context.evidence == Evidence::Hardware
            && !recording.has_spe()
            && events.any(|it| recording.is_memory_event(it) && it.attr.samples(field::CALLCHAIN));
        has_own.then_some(Self::MemorySamples).or(gathered.timer.as_ref().map(Self::Timer))
    }

    fn count<'c>(self, context: Context<'c>, lines: &'c HashMap<Location, u32>) -> Result<Counts> {
        const STAGE: &str = "reading callers";
        let counts = Counts::default();
        let new_counter = || Counter {
            context,
            lines,
            cursor: MappingCursor::new(context.timeline),
            counts: &counts,
            open: OpenSums::default(),
        };
        let of_memory = |counter: &mut Counter, sample: Sample| {
            if let (Sample::Record(record), Some(access)) =
                (sample, sample.access().filter(is_usable))
            {
                // The chain starts with the sample's own address.
                counter.add(&access, record.call_chain().filter(|&it| it != 0).skip(1));
            }
        };
        let of_timer = |counter: &mut Counter, sample: TimerSample| {
            for (access, returns) in sample.accesses.iter().zip(sample.callers) {
                counter.add(access, returns.iter().copied());
            }
        };
        let (counters, _) = match self {
            Self::MemorySamples => context.recording.scan(STAGE, new_counter, of_memory)?,
            Self::Timer(timer) => timer.scan(STAGE, Scope::Callers, new_counter, of_timer)?,
        };
        counters.into_iter().try_for_each(|counter| counts.finish(counter.open))?;
        Ok(counts)
    }
}

/// A site at an offset of a line, as plain words.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Seen {
    line: u32,
    offset: u32,
    code: [u64; 2],
    calls: [[u64; 2]; CALLERS],
}

impl Seen {
    const NO_CALL: [u64; 2] = [u64::MAX, 0];

    fn site(&self) -> Site {
        let calls = self.calls.map(|call| (call != Self::NO_CALL).then(|| CodeKey::of_words(call)));
        Site { code: CodeKey::of_words(self.code), calls }
    }
}

type Counts = SpilledSums<Seen, u64>;

fn commonest(counts: &Counts) -> Result<Vec<(Seen, u64)>> {
    let top = Mutex::new(Top::new(MOST_SIGHTINGS));
    let offer = |(): &mut (), counts: &HashMap<Seen, u64>| {
        // Among equals the choice is by lot, or the last lines would have all.
        let lot = |seen: &Seen| FixedState::default().hash_one(seen.as_bytes());
        let keys =
            Vec::from_iter(counts.iter().map(|(seen, &samples)| (samples, lot(seen), *seen)));
        let top = &mut top.lock().expect("no holder panics");
        keys.into_iter().for_each(|key| top.offer(key, || ()));
    };
    counts.visit(|| (), offer)?;
    let top = top.into_inner().expect("no holder panics").into_sorted();
    Ok(top.into_iter().map(|((samples, _, seen), ())| (seen, samples)).collect())
}

/// One worker's way into the counts.
struct Counter<'a> {
    context: Context<'a>,
    lines: &'a HashMap<Location, u32>,
    cursor: MappingCursor<'a>,
    counts: &'a Counts,
    open: OpenSums<Seen, u64>,
}

impl Counter<'_> {
    fn add(&mut self, access: &Access, returns: impl Iterator<Item = u64>) {
        let (context, access) = (self.context, KeptAccess::of(self.context, access));
        let Some(&line) = self.lines.get(&access.line(context)) else { return };
        let mut code =
            |address| CodeKey::of(&mut self.cursor, ProcessAddress { address, ..access.data() });
        // A call is just before its return address.
        let mut calls = returns.filter_map(|address| address.checked_sub(1));
        let calls =
            std::array::from_fn(|_| calls.next().map_or(Seen::NO_CALL, |it| code(it).words()));
        if calls[0] != Seen::NO_CALL {
            let (code, offset) = (code(access.ip).words(), access.offset(context) as u32);
            self.counts.add(&mut self.open, Seen { line, offset, code, calls }, 1);
        }
    }
}
