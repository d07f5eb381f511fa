//! The report as text: the answer first.

use std::io::{self, Write};

use hitm_core::report::{Evidence, FieldUse, Finding, Report, SourceUse, Usage, Verdict};
use hitm_core::wording::{count, field_path, file_name, nodes, percent, ranges, share, thousands};

use super::style::{self, ADVICE, FAINT, PLAIN, STRONG};
use super::table::Column::{Left, Names, Right};
use super::table::{Cell, Table};
use super::{paragraph, warnings};

const INDENT: usize = 3;
/// A verdict from fewer transfers than this is pointed out as uncertain.
const FEW_TRANSFERS: u64 = 5;

/// Lists every finding, and goes into the first `explained`.
pub fn write(out: &mut dyn Write, name: &str, report: &Report, explained: usize) -> io::Result<()> {
    paragraph(out, "", PLAIN, &heading(name, report))?;
    write!(out, "{STRONG}")?;
    paragraph(out, "", PLAIN, &report.summary)?;
    write!(out, "{STRONG:#}")?;
    if let Some(timer) = &report.recording.timer {
        let evidence = format!(
            "threads ran together {} of the time. Only those {} count.",
            percent(timer.together),
            count(timer.kept, "sample")
        );
        paragraph(out, "Timer evidence: ", FAINT, &evidence)?;
    }
    warnings(out, &report.warnings)?;
    if let Some(command) = &report.better_recording {
        paragraph(out, "Record again: ", ADVICE, command)?;
    }
    if !report.findings.is_empty() {
        writeln!(out)?;
        overview(&report.findings, report.evidence).write(out, 1)?;
    }
    for (number, finding) in (1..).zip(&report.findings).take(explained) {
        writeln!(out)?;
        explain(out, number, finding, report.evidence)?;
    }
    writeln!(out)?;
    if report.findings.len() > explained {
        writeln!(
            out,
            "{FAINT}--top {} goes into every finding listed.{FAINT:#}",
            report.findings.len()
        )?;
    }
    if !report.totals.sources.is_empty() {
        paragraph(out, "All loads: ", FAINT, &sources(&report.totals.sources))?;
    }
    if report.evidence == Evidence::Hardware && !report.totals.lines.is_empty() {
        let lines = report
            .totals
            .lines
            .iter()
            .map(|(verdict, &lines)| format!("{} {verdict}", thousands(lines)));
        paragraph(out, "Lines with transfers: ", FAINT, &join(lines))?;
    }
    if let [_, ..] = &report.unnamed.files[..] {
        let files = join(report.unnamed.files.iter().map(|file| file_name(file).into()));
        let text = format!(
            "{} of these findings. Naming it takes {files} with DWARF: run `hitm bundle` on the recorded machine, and pass its folder as --symfs",
            percent(report.unnamed.share)
        );
        paragraph(out, "Unnamed data: ", FAINT, &text)?;
    } else if report.unnamed.share > 0.0 {
        paragraph(
            out,
            "Unnamed data: ",
            FAINT,
            &format!("{} of these findings", percent(report.unnamed.share)),
        )?;
    }
    report.notes.iter().try_for_each(|note| paragraph(out, "Note: ", FAINT, note))
}

fn join(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts).join(", ")
}

pub fn heading(name: &str, report: &Report) -> String {
    let recording = &report.recording;
    let samples = match report.totals.samples {
        samples @ ..1_000_000 => count(samples, "sample"),
        samples => format!("{:.1}M samples", samples as f64 / 1e6),
    };
    let parts = [
        recording.processor.clone(),
        recording.cpus.map(|cpus| count(cpus.into(), "CPU")),
        (!recording.nodes.is_empty()).then(|| count(recording.nodes.len() as u64, "node")),
        recording.seconds.map(duration),
        Some(
            recording
                .sampling
                .method
                .iter()
                .fold(samples, |samples, method| format!("{samples} ({method})")),
        ),
    ];
    format!("{name}: {}", join(parts.into_iter().flatten()))
}

pub fn duration(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.1} ms", seconds * 1e3) } else { format!("{seconds:.1} s") }
}

/// What a share is called. A thread also waits for lines that nobody fights over.
fn share_heading(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::Hardware => "cost",
        Evidence::Timer => "waiting",
    }
}

fn overview(findings: &[Finding], evidence: Evidence) -> Table {
    let mut table = Table::new(&[
        ("#", Right),
        (share_heading(evidence), Right),
        ("verdict", Left),
        ("what", Names),
        ("transfers", Right),
        ("remote", Right),
    ]);
    for (number, Finding { what, usage, .. }) in (1..).zip(findings) {
        let transfers = usage.transfers.filter(|_| usage.verdict != Verdict::RemoteMemory);
        table.row([
            number.into(),
            percent(usage.share).into(),
            Cell(usage.verdict.to_string(), style::of_verdict(usage.verdict)),
            what.into(),
            transfers.map_or(String::new(), |transfers| thousands(transfers.total())).into(),
            transfers
                .map_or(String::new(), |transfers| {
                    percent(share(transfers.remote, transfers.total()))
                })
                .into(),
        ]);
    }
    table
}

fn explain(
    out: &mut dyn Write,
    number: usize,
    finding: &Finding,
    evidence: Evidence,
) -> io::Result<()> {
    let usage = &finding.usage;
    let detail = |out: &mut dyn Write, label: &str, style, text: &str| {
        paragraph(out, &format!("{:INDENT$}{label}", ""), style, text)
    };
    paragraph(out, &format!("#{number} "), STRONG, &whereabouts(finding))?;
    accesses(finding, evidence).write(out, INDENT)?;
    if usage.omitted_accesses > 0 {
        detail(
            out,
            "",
            PLAIN,
            &format!("and {} more that cost less", thousands(usage.omitted_accesses)),
        )?;
    }
    if !usage.layout.is_empty() {
        detail(out, &format!("Line {}: ", usage.address), FAINT, &layout(finding))?;
    }
    for access in usage.accesses.iter().filter(|access| access.is_cause) {
        if let Some(callers) = access.callers.first() {
            let chain = callers.chain.join(" < ");
            detail(
                out,
                "Called from: ",
                FAINT,
                &format!(
                    "{} < {chain} ({})",
                    access.function_name(),
                    count(callers.samples, "sample")
                ),
            )?;
        }
    }
    if !usage.sources.is_empty() {
        detail(out, "Served by: ", FAINT, &sources(&usage.sources))?;
    }
    if let Some(true_share) = usage.true_share.filter(|_| usage.verdict == Verdict::Mixed) {
        let split = format!(
            "{} true sharing, {} false, by {}",
            percent(true_share),
            percent(1.0 - true_share),
            if evidence == Evidence::Timer { "waits and writes" } else { "latency" }
        );
        detail(out, "Split: ", FAINT, &split)?;
    }
    if let Some(other) = usage.pair_interference {
        detail(
            out,
            "128-byte pair: ",
            FAINT,
            &format!("other threads use {other} meanwhile, and some cores fetch both lines"),
        )?;
    }
    if let Some(transfers) = usage
        .transfers
        .filter(|transfers| usage.verdict.is_contended() && transfers.total() < FEW_TRANSFERS)
    {
        detail(
            out,
            "Thin evidence: ",
            FAINT,
            &format!(
                "{}; record for longer before acting on it",
                count(transfers.total(), "transfer")
            ),
        )?;
    }
    detail(out, "Try: ", ADVICE, &finding.advice)
}

fn whereabouts(finding @ Finding { usage, line_count, .. }: &Finding) -> String {
    let declared = finding.declared.as_deref().map(file_name);
    let remarks =
        join(declared.into_iter().chain(finding.inferred.then_some("inferred")).map(String::from));
    let remarks = if remarks.is_empty() { remarks } else { format!(" ({remarks})") };
    let type_name = finding.type_name.as_ref().map(|name| format!("struct {name}"));
    let data = Vec::from_iter(type_name.into_iter().chain(finding.variable.clone())).join(" ");
    let mapping = usage.mapping.as_deref().unwrap_or("unmapped memory");
    let place = match usage.mapping_offset {
        _ if usage.verdict == Verdict::RemoteMemory => {
            format!("{} of {mapping}", count(*line_count, "line"))
        }
        _ if !data.is_empty() => {
            format!("{data}{remarks}, {}", file_name(mapping))
        }
        Some(offset) => format!("line {}, at {offset} in {mapping}", usage.address),
        None => format!("line {}, {mapping}", usage.address),
    };
    let inferred = if usage.home_node_inferred { " (inferred)" } else { "" };
    let is_elsewhere = usage.user_nodes.iter().any(|&node| Some(node) != usage.home_node);
    let parts = [
        Some(format!("{place}{}", processes(usage))),
        usage.home_node.map(|node| format!("home node {node}{inferred}")),
        is_elsewhere.then(|| format!("used from {}", nodes(&usage.user_nodes))),
    ];
    join(parts.into_iter().flatten())
}

/// A field's name, without what the finding's heading already says.
fn short_name(
    finding: &Finding,
    variable: Option<&str>,
    type_name: Option<&str>,
    field: Option<&str>,
) -> String {
    let owner = match (variable, type_name) {
        (Some(_), _) if variable == finding.variable.as_deref() => {
            variable.filter(|_| field.is_none())
        }
        (Some(_), _) if finding.line_count == 1 => variable,
        (_, Some(_)) => type_name.filter(|_| type_name != finding.type_name.as_deref()),
        _ => variable,
    };
    field_path(owner, field)
}

fn bytes(offset: u64, size: u64) -> String {
    if size > 1 { format!("{offset}-{}", offset + size - 1) } else { offset.to_string() }
}

/// The fields of the line, with runs of unused ones cut short.
fn layout(finding: &Finding) -> String {
    let is_used = |field: &FieldUse| field.readers + field.writers > 0;
    let describe = |field: &FieldUse| {
        let name = short_name(
            finding,
            field.variable.as_deref(),
            field.type_name.as_deref(),
            field.field.as_deref(),
        );
        let users = [(field.readers, "reader"), (field.writers, "writer")];
        let users = join(
            users
                .into_iter()
                .filter(|(threads, _)| *threads > 0)
                .map(|(threads, noun)| count(threads, noun)),
        );
        let users = if users.is_empty() { users } else { format!(" ({users})") };
        format!("{} {name}{users}", bytes(field.offset, field.size))
    };
    let runs = finding.usage.layout.chunk_by(|a, b| !is_used(a) && !is_used(b));
    let parts = runs.map(|run| match run {
        [first, _, _, .., last] => format!("{} | .. | {}", describe(first), describe(last)),
        _ => Vec::from_iter(run.iter().map(describe)).join(" | "),
    });
    Vec::from_iter(parts).join(" | ")
}

fn processes(usage: &Usage) -> String {
    match &usage.pids[..] {
        [] => String::new(),
        [pid] => format!(" of pid {pid}"),
        pids @ ([_, _] | [_, _, _]) => format!(" of pids {}", ranges(pids.iter().map(|pid| pid.0))),
        pids => format!(" of {} processes", thousands(pids.len() as u64)),
    }
}

fn accesses(finding: &Finding, evidence: Evidence) -> Table {
    let accesses = &finding.usage.accesses;
    // Objects lie differently in their lines, so a finding of many counts bytes in the struct.
    let by_type =
        finding.line_count > 1 && accesses.iter().all(|access| access.type_offset.is_some());
    let mut table = Table::new(&[
        ("bytes", Left),
        ("field", Names),
        ("access", Left),
        ("threads", Right),
        ("samples", Right),
        (share_heading(evidence), Right),
        ("p50/p99 cycles", Right),
        ("code", Names),
    ]);
    for access in accesses {
        let offset = if by_type { access.type_offset } else { access.offset };
        let bytes = offset.map(|offset| bytes(offset, access.size.unwrap_or(1).into()));
        let latency =
            access.p50_cycles.zip(access.p99_cycles).map(|(p50, p99)| format!("{p50}/{p99}"));
        table.row([
            bytes.unwrap_or_default().into(),
            short_name(
                finding,
                access.variable.as_deref(),
                access.type_name.as_deref(),
                access.field.as_deref(),
            )
            .into(),
            access.operation.into(),
            if access.tids.is_empty() { "".into() } else { access.tids.len().into() },
            thousands(access.loads + access.stores).into(),
            if access.share > 0.0 { percent(access.share).into() } else { "".into() },
            latency.unwrap_or_default().into(),
            (&access.code).into(),
        ]);
    }
    table
}

fn sources(sources: &[SourceUse]) -> String {
    join(sources.iter().enumerate().map(|(position, entry)| {
        let state = if entry.modified { " HITM" } else { "" };
        let latency = match entry.mean_cycles {
            0 => String::new(),
            cycles => format!(" ({cycles}{})", if position == 0 { " cycles" } else { "" }),
        };
        format!("{}{state} {}{latency}", entry.source.name(), percent(entry.share))
    }))
}
