//! What is said of a line or a finding.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hitm_core::report::{
    AccessUse, Callers, Evidence, EvidenceKind, Finding, Fold, Report, SourceUse, Strength, TRIFLE,
    Taker, Usage, Verdict, opaque_name,
};
use hitm_core::symbols::brief;
use hitm_core::symbols::naming::Language;
use hitm_support::text::wording::{count, file_name, nodes, percent, ranges, share, thousands};

use super::{Remark, Subject, Tone, join, names, some_of};

/// How many sources fit one line of text.
const MAIN_SOURCES: usize = 3;
const MOST_TAKERS: usize = 4;
/// So much of a lock's cost may be missing from its takers without a word.
const NOTABLE_REST: f64 = 0.1;

/// What the data is, and where.
pub fn whereabouts(subject @ Subject { usage, finding }: Subject, report: &Report) -> Remark {
    let mapping = usage.mapping.as_deref().unwrap_or("unmapped memory");
    let is_global = finding.is_some_and(|finding| finding.variable.is_some());
    let place = match (finding.and_then(data), usage.mapping_offset) {
        _ if finding.is_some() && usage.verdict == Verdict::RemoteMemory => {
            format!("{} of {mapping}", count(subject.line_count(), "line"))
        }
        // The loader maps globals that start as zero from no file.
        (Some(data), _) if mapping == "anonymous memory" && is_global => {
            format!("{data}, a global")
        }
        (Some(data), _) => format!("{data}, {}", file_name(mapping)),
        _ if subject.line_count() > 1 => {
            format!("line {} and others, {}", usage.address, file_name(mapping))
        }
        (_, Some(offset)) => format!("line {}, at {offset} in {mapping}", usage.address),
        (_, None) => format!("line {}, {mapping}", usage.address),
    };
    let inferred = if usage.home_node_inferred { " (inferred)" } else { "" };
    let is_elsewhere = usage.user_nodes.iter().any(|&node| Some(node) != usage.home_node);
    let nodes = [
        usage.home_node.map(|node| format!("home node {node}{inferred}")),
        is_elsewhere.then(|| format!("used from {}", nodes(&usage.user_nodes))),
    ];
    let nodes = nodes.into_iter().flatten().filter(|_| report.recording.nodes.len() != 1);
    Remark::new("Where", join([format!("{place}{}", processes(usage))].into_iter().chain(nodes)))
}

pub fn is_java(finding: &Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.language == Some(Language::Java))
}

fn data(finding: &Finding) -> Option<String> {
    let of_library = finding.type_name.as_ref().filter(|_| finding.variable.is_none());
    if let Some(whole) = of_library.and_then(|name| opaque_name(name, None)) {
        return Some(whole);
    }
    let declared = finding.declared.as_deref().map(file_name);
    let type_name = finding.type_name.as_deref().map(|name| match names::of_type(name) {
        // Arrays and a library's templates are declared with no such word.
        short if short.ends_with([']', '>']) => short,
        _ if is_java(finding) => format!("class {name}"),
        short => format!("struct {short}"),
    });
    let mut names = finding.variable.clone().into_iter().chain(type_name);
    let data = names.next()?;
    let remarks = join(names.chain(
        declared.into_iter().chain(finding.inferred.then_some("inferred")).map(String::from),
    ));
    Some(if remarks.is_empty() { data } else { format!("{data} ({remarks})") })
}

fn processes(usage: &Usage) -> String {
    match &usage.pids[..] {
        [] => String::new(),
        [pid] => format!(" of pid {pid}"),
        pids @ ([_, _] | [_, _, _]) => format!(" of pids {}", ranges(pids.iter().map(|pid| pid.0))),
        pids => format!(" of {} processes", thousands(pids.len() as u64)),
    }
}

/// The first allocations on the line that are used.
fn objects(usage: &Usage) -> impl Iterator<Item = Remark> {
    let used = usage.objects.iter().filter(|object| object.is_used);
    let all = used.clone().count();
    (1..).zip(used).take(2).map(move |(number, object)| match all {
        1 => Remark::new("Object", object),
        _ => Remark::new(format!("Object {number} of {all} in the line"), object),
    })
}

/// What a table of accesses leaves out, given the folds that it lacks.
pub fn omitted(usage: &Usage, rest: &[Fold]) -> Option<String> {
    let accesses = rest.iter().map(|fold| fold.accesses().len() as u64);
    let accesses = accesses.fold(usage.omitted_accesses, u64::saturating_add);
    let share = rest.iter().map(Fold::share).sum::<f64>() + usage.omitted_share();
    let (is_free, share) = (share == 0.0, percent(share));
    match accesses {
        0 => None,
        1 if is_free => Some("and 1 more access, which did not wait".into()),
        _ if is_free => {
            Some(format!("and {} more accesses, which did not wait", thousands(accesses)))
        }
        1 => Some(format!("and 1 more access, at {share}")),
        _ => Some(format!("and {} more accesses, {share} in all", thousands(accesses))),
    }
}

/// Up to `most` of the callers beyond an access's own code, if there are any.
pub fn called_from(access: &AccessUse, callers: &Callers, most: usize) -> Option<Remark> {
    let inlined = [&access.frame].into_iter().chain(&access.inlined_into).filter_map(|frame| {
        let place = frame.file.as_deref().zip(frame.line);
        let place = place.map(|(file, line)| format!(" {}:{line}", file_name(file)));
        Some(format!("{}{}", frame.function.as_ref()?, place.unwrap_or_default()))
    });
    let levels = Vec::from_iter(inlined.chain(callers.chain.iter().cloned()));
    let own = levels.iter().position(|level| *level == access.code);
    let outer = &levels[own.map_or(levels.len() - callers.chain.len(), |own| own + 1)..];
    let function = brief(access.function_name());
    // A compiler may split a function into a part that calls the rest.
    let outer = outer.iter().map(|level| names::code(level));
    let outer = Vec::from_iter(outer.skip_while(|it| it.split(' ').next() == Some(&function)));
    let mut text = format!("{function} < {}", outer[..most.min(outer.len())].join(" < "));
    // The count may be of a timer's samples, so it is only for weighing one chain against another.
    if most == usize::MAX {
        text += &format!(" ({})", count(callers.samples, "sample"));
    }
    (!outer.is_empty()).then(|| Remark::new("Called from", text))
}

/// Who takes a lock.
pub fn takers(subject: Subject) -> Option<Remark> {
    let takers = subject.takers().iter();
    let each = takers
        .map(|it| format!("{} ({})", names::quoted(&names::code(&it.code)), percent(it.share)));
    (each.len() > 0).then(|| Remark::new("Taken in", some_of(each.collect(), MOST_TAKERS)))
}

/// What a table of a lock's takers leaves out, given those that it lacks.
pub fn other_takers(Finding { usage, takers, .. }: &Finding, rest: &[Taker]) -> Option<String> {
    let sum = |takers: &[Taker]| takers.iter().map(|taker| taker.share).sum::<f64>();
    let locks = usage.accesses.iter().filter(|access| access.is_lock);
    let unknown = locks.map(|access| access.share).sum::<f64>() - sum(takers);
    let parts = [
        (!rest.is_empty())
            .then(|| format!("and {} more, {} in all", rest.len(), percent(sum(rest)))),
        (unknown >= TRIFLE.max(usage.share * NOTABLE_REST))
            .then(|| format!("and {} elsewhere, or with no known caller", percent(unknown))),
    ];
    Some(join(parts.into_iter().flatten())).filter(|text| !text.is_empty())
}

/// The commonest way to each function that causes a finding, commonest first. A lock has its takers.
pub fn callers(subject: Subject, most: usize) -> impl Iterator<Item = Remark> {
    let causes = subject.usage.accesses.iter();
    let causes = causes.filter(|it| it.is_cause && (!it.is_lock || subject.takers().is_empty()));
    let mut causes = Vec::from_iter(causes.filter_map(|it| Some((it, it.callers.first()?))));
    causes.sort_by_key(|(_, callers)| Reverse(callers.samples));
    let mut seen = BTreeSet::new();
    causes.retain(|(access, _)| seen.insert(access.function_name()));
    causes.into_iter().filter_map(move |(access, callers)| called_from(access, callers, most))
}

pub fn source_name(entry: &SourceUse) -> String {
    format!("{}{}", entry.source.name(), if entry.modified { " HITM" } else { "" })
}

pub fn sources(label: &str, sources: &[SourceUse]) -> Option<Remark> {
    let parts = sources.iter().enumerate().map(|(position, entry)| {
        let latency = match entry.mean_cycles {
            0 => String::new(),
            cycles => format!(" ({cycles}{})", if position == 0 { " cycles" } else { "" }),
        };
        format!("{} {}{latency}", source_name(entry), percent(entry.share))
    });
    (!sources.is_empty()).then(|| Remark::new(label, join(parts)))
}

/// The same, with only the sources that have most of the loads and of their time.
pub fn main_sources(label: &str, all: &[SourceUse]) -> Option<Remark> {
    let mut main = all.to_vec();
    let cycles = all.iter().map(|entry| entry.cycles).fold(0, u64::saturating_add);
    let weight = |entry: &SourceUse| entry.share + share(entry.cycles, cycles);
    main.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    let rest = main.split_off(MAIN_SOURCES.min(main.len()));
    main.sort_by_key(|entry| entry.source);
    let mut remark = sources(label, &main)?;
    if !rest.is_empty() {
        remark.text += &format!(", others {}", percent(rest.iter().map(|it| it.share).sum()));
    }
    Some(remark)
}

pub fn is_weak(usage: &Usage) -> bool {
    usage.evidence.is_some_and(|support| support.strength == Strength::Weak)
}

/// What qualifies the verdict.
fn qualifications(usage: &Usage, evidence: Evidence) -> impl Iterator<Item = Remark> {
    let split = (usage.verdict == Verdict::Mixed).then(|| {
        let measure = if evidence == Evidence::Timer { "waits and writes" } else { "time lost" };
        let text = usage.true_share.map_or("too few samples to tell".into(), |share| {
            format!("{} true sharing, {} false, by {measure}", percent(share), percent(1.0 - share))
        });
        Remark::new("Split", text)
    });
    // No distance helps true sharing.
    let pair = usage.pair_interference.filter(|_| usage.verdict != Verdict::TrueSharing);
    let pair = pair.map(|other| {
        let text = format!("other threads use {other} meanwhile, and some cores fetch both lines");
        Remark::new("128-byte pair", text)
    });
    let kind = usage.evidence.and_then(|support| {
        let text = match support.kind {
            EvidenceKind::SlowAccesses => "accesses are slow while other threads write the line",
            EvidenceKind::Writes if support.cost_is_estimate => {
                "threads write the line in alternation; the cost is an estimate from how often"
            }
            EvidenceKind::Writes => "threads write the line in alternation",
            _ => return None,
        };
        Some(Remark::new("Evidence", text))
    });
    let weak = usage.evidence.filter(|_| is_weak(usage)).map(|support| {
        let conflicts = count(support.conflicts, "sampled conflict");
        Remark::new("Weak evidence", format!("{conflicts}; record for longer before acting on it"))
            .toned(Tone::Warning)
    });
    [split, pair, kind, weak].into_iter().flatten()
}

/// A cost, with a `~` if it is an estimate.
pub fn cost(usage: &Usage) -> String {
    let is_estimate = usage.evidence.is_some_and(|support| support.cost_is_estimate);
    format!("{}{}", if is_estimate { "~" } else { "" }, percent(usage.share))
}

/// What is said after the accesses, with these callers.
pub fn facts(
    subject: Subject,
    report: &Report,
    callers: impl Iterator<Item = Remark>,
) -> Vec<Remark> {
    let facts = [whereabouts(subject, report)].into_iter().chain(objects(subject.usage));
    facts.chain(callers).chain(qualifications(subject.usage, report.evidence)).collect()
}

/// The same, where there is room for all.
pub fn all_facts(subject: Subject, report: &Report) -> Vec<Remark> {
    facts(subject, report, takers(subject).into_iter().chain(callers(subject, usize::MAX)))
}

pub fn advice(finding: &Finding) -> Remark {
    Remark::new("Try", &finding.advice).toned(Tone::Advice)
}

/// The way to a patch, if the fix is of a kind that one can make.
pub fn patch(finding: &Finding) -> Option<Remark> {
    let text = "`hitm fix`, run in the source's folder, prints one where it is safe";
    finding.fix.as_ref()?.may_be_patched().then(|| Remark::new("Patch", text).toned(Tone::Advice))
}
