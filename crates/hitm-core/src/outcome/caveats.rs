//! Which warnings and notes a report needs.

use std::cmp::Reverse;

use hashbrown::HashSet;
use hitm_recording::Recording;
use hitm_recording::timer::Resolution;
use hitm_support::text::wording::share;
use hitm_symbols::module::ModuleKind;
use hitm_symbols::{ModuleNote, Problem};

use crate::context::Context;
use crate::evidence::gathered::{Counted, Gathered};
use crate::evidence::hardware::sums::Sums;
use crate::evidence::timer::census::Census;
use crate::names::library::is_library_binary;
use crate::report::Caveat::*;
use crate::report::{AccessUse, Caveat, Evidence, TRIFLE, Totals, Usage, Verdict};

/// With longer periods, in nanoseconds, threads that take turns cannot be told from rivals.
const LONGEST_SOUND_PERIOD: u64 = 200_000;
/// A blind spot is mentioned if it holds this share of the kept samples.
const NOTABLE_SHARE: f64 = 0.02;

const NO_FILES: [&str; 3] = ["//anon", "[heap]", "[stack"];

/// The warnings, and the notes.
pub(crate) fn list<'a>(
    context: Context,
    gathered: &Gathered,
    totals: &Totals,
    shown: impl Iterator<Item = &'a Usage>,
) -> (Vec<Caveat>, Vec<Caveat>) {
    let Context { recording, symbols, evidence, .. } = context;
    let of_input = recording.warnings(&gathered.faults, gathered.all_samples);
    let mut caveats = Vec::from_iter(of_input.into_iter().map(Input));
    caveats.extend(recording.selection.is_some().then_some(Filtered));
    // Other modules were opened only in case they were needed, except that a timer needs them all.
    let shown = Vec::from_iter(shown);
    let files = shown.iter().flat_map(|usage| {
        usage.accesses.iter().map(|access| &access.module).chain([&usage.mapping])
    });
    let files: HashSet<&String> = files.flatten().collect();
    let notes = symbols.notes().into_iter();
    let notes = notes.filter(|it| evidence == Evidence::Timer || files.contains(&it.module.name()));
    let notes = notes.filter(|note| {
        !matches!(note.problem, Problem::NoSymbols | Problem::NoDwarf)
            || would_name(&note.module.name(), &shown)
    });
    // A stray word on a stack can pass for a return address in memory that no file holds.
    let notes = notes.filter(|ModuleNote { module, .. }| {
        module.kind != ModuleKind::File || !NO_FILES.iter().any(|it| module.name().starts_with(it))
    });
    match &gathered.counted {
        Counted::Memory(sums) => {
            caveats.extend(of_hardware(recording, sums, totals).chain(notes.map(Module)));
        }
        Counted::Timer(census) => {
            // A wrong binary gives wrong addresses here, and not only wrong names.
            let (unverified, others): (Vec<_>, Vec<_>) = notes.partition(is_unverified_file);
            caveats.extend(others.into_iter().map(Module).chain(of_timer(context, census)));
            caveats.extend(unverified.iter().map(|note| UnverifiedAddresses(note.module.name())));
            caveats.extend((totals.findings > 0).then_some(WaitingIsNoGain));
        }
    }
    caveats.into_iter().partition(is_warning)
}

/// Whether a file's debug information could add a name that matters.
fn would_name(file: &str, shown: &[&Usage]) -> bool {
    let lacks_name = |access: &AccessUse| {
        let has_source = access.own_frame.as_ref().is_some_and(|frame| frame.file.is_some());
        !has_source || (access.variable.is_none() && access.type_name.is_none())
    };
    let accesses = shown.iter().flat_map(|usage| &usage.accesses);
    let mut own = accesses.filter(|access| access.module.as_deref() == Some(file));
    let least = if is_library_binary(file) { NOTABLE_SHARE } else { 0.0 };
    let would_help = |access: &AccessUse| match is_library_binary(file) {
        // It has the names of neither the program's locks nor their takers.
        true => access.own_frame.is_none() && access.share >= least,
        false => (access.is_cause || access.share >= TRIFLE) && lacks_name(access),
    };
    own.any(would_help)
        || shown.iter().any(|it| it.mapping.as_deref() == Some(file) && it.share >= least)
}

fn is_unverified_file(note: &ModuleNote) -> bool {
    matches!(note.problem, Problem::Unverified { .. }) && note.module.kind == ModuleKind::File
}

/// Whether it may have changed the results, and not only how to read them.
fn is_warning(caveat: &Caveat) -> bool {
    match caveat {
        Module(note) => note.is_fault(),
        Input(_) | NoThreads(_) | NoModifiedLines | OnlyFirstCore | NoDataMappings => true,
        SlowTimer(_) | UnreadBinary(..) | GeneratedCode(_) | UnverifiedAddresses(_) => true,
        _ => false,
    }
}

fn of_hardware(
    recording: &Recording,
    sums: &Sums,
    totals: &Totals,
) -> impl Iterator<Item = Caveat> {
    let (sampling, any) = (recording.sampling(), |count: u64| (count > 0).then_some(count));
    let dropped =
        if sampling.latency_filter_drops_stores { FastAccessesDropped } else { FastLoadsDropped };
    let caveats = [
        totals.lines.get(&Verdict::Unknown).copied().map(NoThreads),
        recording.machine().is_zen3().then_some(NoModifiedLines),
        recording.cores.are_from_one_cpu.then_some(OnlyFirstCore),
        recording.may_hide_shared_memory().then_some(NoDataMappings),
        sampling.latency_covers_only_misses.then_some(OnlyMissLatencies),
        sampling.latency_filter.map(dropped),
        (totals.cycles == Some(0) && totals.loads > 0).then_some(NoLatencies),
        any(sums.without_address).map(WithoutAddress),
        any(totals.speculative).map(Speculative),
        any(sums.saturated).filter(|_| recording.has_spe()).map(Saturated),
    ];
    caveats
        .into_iter()
        .chain(recording.cores().map(|it| Some(CoreQuirk(it.table?.caveat?.into()))))
        .flatten()
}

fn of_timer(context: Context, census: &Census) -> impl Iterator<Item = Caveat> {
    let mut blind = Vec::from_iter(census.blind.iter().map(|(&why, &count)| (Reverse(count), why)));
    blind.sort_unstable();
    let shares = blind.into_iter().map(|(Reverse(count), why)| (share(count, census.kept), why));
    let module = move |id| context.timeline.module(id);
    let blind = shares.take_while(|it| it.0 >= NOTABLE_SHARE).map(move |(share, why)| match why {
        Resolution::NoBinary(id) => match module(id).kind {
            ModuleKind::Jit { .. } if context.symbols.is_interpreter(id) => Interpreted(share),
            ModuleKind::Jit { .. } => GeneratedCode(share),
            _ => UnreadBinary(share, module(id).name()),
        },
        Resolution::LostAddress(at) => {
            let symbol = context.symbols.symbol(at).map(|it| (it.name.to_string(), it.offset));
            let (name, offset) = symbol.unwrap_or_else(|| (module(at.module).name(), at.offset));
            LostAddress(share, format!("{name}+{offset:#x}"))
        }
        Resolution::NoKernelCode => UnreadKernel(share),
        Resolution::Elsewhere | Resolution::Resolved => OutsideBinaries(share),
    });
    let is_slow = census.period > LONGEST_SOUND_PERIOD;
    is_slow.then(|| SlowTimer(1_000_000_000 / census.period)).into_iter().chain(blind)
}
