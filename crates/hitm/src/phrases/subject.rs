//! What is said of a line or a finding.

use hitm_core::report::{
    AccessUse, Callers, Evidence, EvidenceKind, Finding, Fold, Report, SourceUse, Strength, Usage,
    Verdict,
};
use hitm_core::symbols::brief;
use hitm_support::text::wording::{count, file_name, nodes, percent, ranges, share, thousands};

use super::{Remark, Subject, Tone, join, names};

/// How many sources fit one line of text.
const MAIN_SOURCES: usize = 3;

/// What the data is, and where.
pub fn whereabouts(subject @ Subject { usage, finding }: Subject, report: &Report) -> Remark {
    let mapping = usage.mapping.as_deref().unwrap_or("unmapped memory");
    let place = match (finding.and_then(data), usage.mapping_offset) {
        _ if finding.is_some() && usage.verdict == Verdict::RemoteMemory => {
            format!("{} of {mapping}", count(subject.line_count(), "line"))
        }
        (Some(data), _) => format!("{data}, {}", file_name(mapping)),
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

fn data(finding: &Finding) -> Option<String> {
    let declared = finding.declared.as_deref().map(file_name);
    let type_name =
        finding.type_name.as_ref().map(|name| format!("struct {}", names::unqualified(name)));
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

pub fn called_from(access: &AccessUse, callers: &Callers) -> Remark {
    let chain = callers.chain.iter().map(|caller| names::code(caller));
    let own = names::code(&access.code);
    // The user's own frame may itself be one of the callers.
    let inner = chain.clone().position(|caller| caller == own).map_or(0, |position| position + 1);
    let outer = chain.skip(inner);
    let chain = Vec::from_iter([brief(access.function_name())].into_iter().chain(outer));
    let samples = count(callers.samples, "sample");
    Remark::new("Called from", format!("{} ({samples})", chain.join(" < ")))
}

/// The commonest way to each function that causes a finding.
fn callers(usage: &Usage) -> Vec<Remark> {
    let causes = usage.accesses.iter().filter(|access| access.is_cause);
    let mut causes = Vec::from_iter(causes.filter_map(|it| Some((it, it.callers.first()?))));
    causes.sort_by_key(|(access, it)| (access.function_name(), std::cmp::Reverse(it.samples)));
    causes.dedup_by_key(|(access, _)| access.function_name());
    let remarks = causes.into_iter().map(|(access, callers)| called_from(access, callers));
    remarks.filter(|remark| remark.text.contains(" < ")).take(2).collect()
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

/// What every output says after the accesses.
pub fn facts(subject @ Subject { usage, .. }: Subject, report: &Report) -> Vec<Remark> {
    let facts =
        [whereabouts(subject, report)].into_iter().chain(objects(usage)).chain(callers(usage));
    facts.chain(qualifications(usage, report.evidence)).collect()
}

pub fn advice(finding: &Finding) -> Remark {
    Remark::new("Try", &finding.advice).toned(Tone::Advice)
}

/// The way to a patch, if the fix is of a kind that one can make.
pub fn patch(finding: &Finding) -> Option<Remark> {
    finding
        .fix
        .as_ref()?
        .may_be_patched()
        .then(|| Remark::new("Patch", "run `hitm fix` in the source's folder").toned(Tone::Advice))
}
