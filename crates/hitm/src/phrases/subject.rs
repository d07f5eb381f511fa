//! What is said of a line or a finding.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hitm_core::report::{
    AccessUse, Callers, Evidence, EvidenceKind, Finding, Fold, Report, SourceUse, Strength, Usage,
    Verdict,
};
use hitm_core::symbols::brief;
use hitm_core::symbols::naming::Language;
use hitm_support::text::wording::{count, file_name, nodes, percent, ranges, share, thousands};

use super::{Remark, Subject, Tone, join, names, some_of};

/// How many sources fit one line of text.
const MAIN_SOURCES: usize = 3;
const MOST_TAKERS: usize = 4;

/// What the data is, and where.
pub fn whereabouts(subject @ Subject { usage, finding }: Subject, report: &Report) -> Remark {
    let mapping = usage.mapping.as_deref().unwrap_or("unmapped memory");
    let place = match (finding.and_then(data), usage.mapping_offset) {
        _ if finding.is_some() && usage.verdict == Verdict::RemoteMemory => {
            format!("{} of {mapping}", count(subject.line_count(), "line"))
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
    let declared = finding.declared.as_deref().map(file_name);
    let type_name = finding.type_name.as_deref().map(names::unqualified).map(|name| match name {
        _ if name.ends_with("[]") => name,
        _ if is_java(finding) => format!("class {name}"),
        _ => format!("struct {name}"),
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
    let share = percent(rest.iter().map(Fold::share).sum::<f64>() + usage.omitted_share());
    match accesses {
        0 => None,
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
    let chain = Vec::from_iter(outer.iter().take(most).map(|level| names::code(level))).join(" < ");
    let mut text = format!("{} < {chain}", brief(access.function_name()));
    // The count is of the whole chain.
    if outer.len() <= most {
        text += &format!(" ({})", count(callers.samples, "sample"));
    }
    (!outer.is_empty()).then(|| Remark::new("Called from", text))
}

/// Who takes a lock.
pub fn takers(subject: Subject) -> Option<Remark> {
    let takers = subject.takers().iter();
    let each = takers.map(|it| format!("{} ({})", names::code(&it.code), percent(it.share)));
    (each.len() > 0).then(|| Remark::new("Taken in", some_of(each.collect(), MOST_TAKERS)))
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
