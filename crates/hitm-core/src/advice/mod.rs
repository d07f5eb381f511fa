//! What to change, for each finding: solves each type once, and then advises.
//!
//! The judge says which datum makes which miss. [`place`] finds the level at which two such data
//! part, [`remedy`] what would end their conflict, and [`types`] one layout for each type.

mod groups;
mod line;
mod partition;
mod place;
mod placement;
mod remedy;
mod separate;
mod sharing;
mod side;
mod types;

use hitm_recording::Node;
use hitm_recording::timeline::Location;
use hitm_symbols::naming::{FieldKind, Language};

use crate::context::Context;
use crate::evidence::kept_access::ProcessAddress;
use crate::findings::images::Images;
use crate::names::data_names::Namer;
use crate::report::{Advice, Finding, Fix, FixKind, SourceUse, Verdict};
use crate::verdicts::conflicts::LineConflicts;
use line::Line;
pub(crate) use partition::is_own;
pub use partition::{Neighbours, Partition, Rules};
use remedy::{Extent, Remedy};
pub(crate) use side::Side;
use types::{Solution, Types};

/// A change that saves less than this share of all time is not worth making.
const NEGLIGIBLE: f64 = 0.005;
/// A separation that removes less than this share of a finding is no answer to it.
const LEAST_REMOVED: f64 = 0.1;
/// So many of a finding's lines are looked at, costliest first.
const MOST_LINES: usize = 64;

/// What is known of a finding beyond what it shows.
pub(crate) struct Clues<'a> {
    /// Its costliest line, and the two accesses that explain that.
    pub line: ProcessAddress,
    pub sides: Option<[Side; 2]>,
    /// Those of its lines whose conflicts were kept.
    pub drawn: Vec<(Location, &'a LineConflicts)>,
    /// For remote memory: the loads that each node's own memory served.
    pub local_loads: Vec<(Node, u64)>,
}

/// A contended finding on its way to a fix.
struct Case<'a> {
    lines: Vec<Line<'a>>,
    /// Each with the share of all time that its conflict costs.
    remedies: Vec<(Remedy, f64)>,
}

/// Gives each finding its advice and its fix. `all_sources` are the recording's.
pub(crate) fn advise(
    context: Context,
    namer: &mut Namer,
    findings: &mut [Finding],
    clues: &[Clues],
    all_sources: &[SourceUse],
) {
    let cases = findings.iter().zip(clues).map(|(it, clues)| Case::new(context, namer, it, clues));
    let cases = Vec::from_iter(cases);
    let solutions = solve(context, findings, &cases);
    let all_lines = Vec::from_iter(cases.iter().flat_map(|case| &case.lines));
    for ((finding, clues), case) in findings.iter_mut().zip(clues).zip(&cases) {
        let usage = &finding.usage;
        let mut fix = Fix {
            kind: FixKind::RecordAgain,
            remains: usage.true_share.unwrap_or(0.0),
            language: language(finding, case),
            distance: distance(context, finding),
            is_shared: is_shared(context, finding, clues.line),
            ..Fix::default()
        };
        let crossing = |fix: &mut Fix| {
            sharing::align_crossing(fix, &case.lines, &all_lines, context.line_size)
        };
        let has_split_atomic =
            case.lines.iter().flat_map(Line::data).any(|it| it.0.is_split_atomic);
        let split_atomic = has_split_atomic.then(|| crossing(&mut fix)).flatten();
        finding.advice = split_atomic.unwrap_or_else(|| match usage.verdict {
            Verdict::Mixed if usage.true_share.is_none() => Advice::RecordLonger,
            Verdict::FalseSharing | Verdict::Mixed | Verdict::TrueSharing => {
                let sides = clues.sides.as_ref();
                sharing::pass_reference(&mut fix, finding, &case.lines)
                    .or_else(|| sharing::test_before_store(&mut fix, finding, &case.lines))
                    .or_else(|| separation(&mut fix, finding, case, &solutions, sides))
                    .or_else(|| crossing(&mut fix))
                    .unwrap_or_else(|| {
                        sharing::shard(
                            &mut fix,
                            finding,
                            &case.lines,
                            sides.into_iter().flatten().any(is_lock),
                        )
                    })
            }
            Verdict::RemoteMemory => {
                let advice = placement::place(usage, &clues.local_loads);
                let saved = placement::saved_by_binding(usage, all_sources);
                fix.kind = FixKind::Place;
                fix.removes = saved.filter(|_| matches!(advice, Advice::Bind(..))).unwrap_or(0.0);
                advice
            }
            Verdict::WriterUnseen if context.recording.sampling().latency_filter_drops_stores => {
                Advice::RecordUnfiltered
            }
            Verdict::WriterUnseen => Advice::RecordEverything,
            Verdict::OneThread => {
                (fix.kind, fix.removes) = (FixKind::Separate, 1.0);
                Advice::AlignToPair
            }
            Verdict::ReadOnly | Verdict::Stray | Verdict::Unknown => Advice::RecordThreads,
        });
        finding.fix = Some(fix);
    }
    leave_trifles(findings);
}

impl<'a> Case<'a> {
    fn new(context: Context, namer: &mut Namer, finding: &Finding, clues: &Clues<'a>) -> Self {
        let mut drawn = clues.drawn.clone();
        drawn.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight));
        drawn.truncate(MOST_LINES);
        let mut lines =
            Vec::from_iter(drawn.into_iter().map(|(at, uses)| Line::new(context, namer, at, uses)));
        let has_conflict = lines.iter().any(|line| !line.uses.conflicts.is_empty());
        let is_split = finding.usage.true_share.is_some();
        let needs_conflict = is_split && finding.usage.verdict != Verdict::TrueSharing;
        if let Some(sides) = &clues.sides
            && (lines.is_empty() || needs_conflict && !has_conflict)
        {
            lines.push(Line::of_sides(context, namer, clues.line, sides));
        }
        let all: f64 = lines.iter().map(|line| line.weight).sum();
        lines.iter_mut().for_each(|line| line.weight *= finding.usage.share.max(1e-9) / all);
        let extent = Extent::of(finding, context.line_size);
        // The conflicts of a line that is mostly true sharing are mostly noise.
        let remedies = lines.iter().filter(|_| needs_conflict).flat_map(|line| {
            let costs = line.uses.conflicts.iter().map(|pair| line.weight * f64::from(pair.share));
            remedy::remedies(line, extent).into_iter().zip(costs)
        });
        Self { remedies: remedies.collect(), lines }
    }
}

fn solve(context: Context, findings: &[Finding], cases: &[Case]) -> Vec<Solution> {
    let mut types = Types::default();
    for (finding, case) in findings.iter().zip(cases) {
        let distance = distance(context, finding);
        for (remedy, cost) in &case.remedies {
            match remedy {
                Remedy::Members(layout, members) => {
                    types.entry(layout, distance).add_conflict(members, *cost)
                }
                Remedy::Objects(all) => {
                    all.iter().for_each(|it| {
                        types.entry(&it.layout, distance).add_outer_conflict(it, *cost)
                    });
                }
                _ => {}
            }
        }
    }
    for (finding, case) in findings.iter().zip(cases).filter(|it| !it.1.lines.is_empty()) {
        let stands_for = finding.line_count as f64 / case.lines.len() as f64;
        types.observe(&case.lines, context.line_size, stands_for.max(1.0));
    }
    types.solve()
}

fn separation(
    fix: &mut Fix,
    finding: &Finding,
    case: &Case,
    solutions: &[Solution],
    sides: Option<&[Side; 2]>,
) -> Option<Advice> {
    let is_false = finding.usage.verdict == Verdict::FalseSharing;
    // Unless the verdict is plain, there must be two data to part.
    if !is_false && case.remedies.is_empty() {
        return None;
    }
    let attempt = |remedies: &[(Remedy, f64)]| {
        let mut tried = Fix { removes: 1.0 - fix.remains, ..fix.clone() };
        let by = separate::separate(&mut tried, remedies, solutions, sides);
        (tried.removes >= LEAST_REMOVED).then_some((tried, by))
    };
    let by;
    (*fix, by) = attempt(&case.remedies).or_else(|| is_false.then(|| attempt(&[]))?)?;
    let Fix { distance, language, removes, remains, is_shared, .. } = *fix;
    Some(Advice::Separate { by, distance, language, removes, remains, is_shared })
}

/// A change to a type saves what it does in all the findings that have it.
fn leave_trifles(findings: &mut [Finding]) {
    let own_gain =
        |finding: &Finding| finding.usage.share * finding.fix.as_ref().map_or(0.0, |it| it.removes);
    let types = |finding: &Finding| {
        Vec::from_iter(
            finding.fix.iter().flat_map(|fix| &fix.layout).map(|it| it.type_name.clone()),
        )
    };
    let mut gains = hashbrown::HashMap::<String, f64>::new();
    for finding in &*findings {
        types(finding)
            .into_iter()
            .for_each(|name| *gains.entry(name).or_default() += own_gain(finding));
    }
    for finding in findings.iter_mut().filter(|it| matches!(it.advice, Advice::Separate { .. })) {
        let gain = types(finding).iter().map(|name| gains[name]).fold(own_gain(finding), f64::max);
        if let Some(fix) = finding.fix.as_mut().filter(|_| gain < NEGLIGIBLE) {
            let Fix { remains, language, distance, is_shared, .. } = *fix;
            *fix = Fix { remains, language, distance, is_shared, ..Fix::default() };
            finding.advice = Advice::Leave { gain };
        }
    }
}

fn is_lock(side: &Side) -> bool {
    side.is_lock || side.name().is_some_and(|name| name.kind == FieldKind::Lock)
}

/// Of the servers' cores, only Intel's are known to fetch the other line of a pair on each miss.
fn distance(context: Context, finding: &Finding) -> u64 {
    let cpuid = context.recording.machine().cpuid.as_deref();
    let fetches_pairs = cpuid.is_some_and(|it| it.starts_with("GenuineIntel"));
    context.line_size << u8::from(fetches_pairs && finding.usage.pair_interference.is_some())
}

/// That of its types, or else of its code.
fn language(finding: &Finding, case: &Case) -> Option<Language> {
    let places = case.lines.iter().flat_map(|line| &line.places);
    let mut own_types = places.flat_map(|it| &it.levels).filter(|it| it.layout.is_struct());
    own_types.find_map(|level| level.layout.language()).or_else(|| {
        let accesses = finding.usage.accesses.iter();
        // The C library's frames say nothing of the program that calls it.
        let frames = accesses.flat_map(|it| it.inlined_into.iter().rev().chain([&it.frame]));
        let languages =
            Vec::from_iter(frames.filter_map(|it| Language::of_file(it.file.as_deref()?)));
        languages.iter().find(|&&it| it != Language::C).or(languages.first()).copied()
    })
}

/// Whether a layout's users may be other programs, now or later.
fn is_shared(context: Context, finding: &Finding, line: ProcessAddress) -> bool {
    let Some(mapping) = line.mapping(context) else { return false };
    let is_program = Images::new(context.timeline).at(line).is_some();
    let is_file = finding.usage.mapping.as_deref().is_some_and(|path| {
        path.starts_with('/')
            && !["/dev/zero", "/anon_hugepage"].iter().any(|it| path.starts_with(it))
    });
    !hitm_recording::is_kernel(line.address)
        && (mapping.shared || finding.usage.pids.len() > 1 || is_file && !is_program)
}
