//! The table with a row for each finding of a report.

use std::collections::BTreeSet;

use hitm_core::report::{AccessUse, Finding, Report};
use hitm_support::text::wording::share;

use super::column::Cell::*;
use super::column::{Column, SCHEMA_VERSION, json_name};

/// How many findings are described at a time, at up to 50 kB each.
pub const BATCH_ROWS: usize = 2048;

pub struct Row {
    finding: Finding,
    core: Option<String>,
    seconds: Option<f64>,
    period: Option<f64>,
    rank: u64,
    latency_share: f64,
    evidence_kind: Option<String>,
    evidence: String,
    verdict: String,
    advice: String,
    functions: Vec<String>,
}

impl Row {
    fn first(&self) -> Option<&AccessUse> {
        telling_accesses(&self.finding).next()
    }
}

/// The accesses that stand for a finding.
fn telling_accesses(finding: &Finding) -> impl Iterator<Item = &AccessUse> {
    let accesses = &finding.usage.accesses;
    let has_cause = accesses.iter().any(|access| access.is_cause);
    accesses.iter().filter(move |access| access.is_cause || !has_cause)
}

/// `earlier` findings came before the report's.
pub fn rows(report: Report, earlier: u64, period: Option<f64>) -> Vec<Row> {
    let rows = (earlier + 1..).zip(report.findings).map(|(rank, finding)| {
        let functions = telling_accesses(&finding).filter_map(|it| it.frame.function.clone());
        Row {
            core: report.recording.processor.clone(),
            seconds: report.recording.seconds,
            period,
            rank,
            latency_share: (finding.usage.cycles.zip(report.totals.cycles))
                .map_or(finding.usage.share, |(cycles, all)| share(cycles, all)),
            evidence_kind: finding.usage.evidence.map(|support| json_name(support.kind)),
            evidence: json_name(report.evidence),
            verdict: json_name(finding.usage.verdict),
            advice: finding.advice.to_string(),
            functions: BTreeSet::from_iter(functions).into_iter().collect(),
            finding,
        }
    });
    rows.collect()
}

pub fn columns(host: Option<&str>) -> Vec<Column<'_, Row>> {
    vec![
        Column("schema_version", Int(|_| Some(SCHEMA_VERSION))),
        Column("host", Constant(host)),
        Column("core", Text(|row: &Row| row.core.as_deref())),
        Column("evidence", Text(|row| Some(&row.evidence))),
        Column("period", Double(|row| row.period)),
        Column("seconds", Double(|row| row.seconds)),
        Column("rank", Long(|row| Some(row.rank))),
        Column("verdict", Text(|row| Some(&row.verdict))),
        Column("contended", Bool(|row| Some(row.finding.usage.verdict.is_contended()))),
        Column("what", Text(|row| Some(&row.finding.what))),
        Column("variable", Text(|row| row.finding.variable.as_deref())),
        Column("type", Text(|row| row.finding.type_name.as_deref())),
        Column("fields", List(|row| &row.finding.fields)),
        Column("functions", List(|row| &row.functions)),
        Column("module", Text(|row| row.first()?.module.as_deref())),
        Column("build_id", Text(|row| row.first()?.build_id.as_deref())),
        Column("share", Double(|row| Some(row.latency_share))),
        Column("true_share", Double(|row| row.finding.usage.true_share)),
        Column("cycles", Long(|row| row.finding.usage.cycles)),
        Column("local_transfers", Long(|row| Some(row.finding.usage.transfers?.local))),
        Column("remote_transfers", Long(|row| Some(row.finding.usage.transfers?.remote))),
        Column("samples", Long(|row| Some(row.finding.usage.samples))),
        Column("line_count", Long(|row| Some(row.finding.line_count))),
        Column("address", Address(|row| Some(row.finding.usage.address.0))),
        Column("mapping", Text(|row| row.finding.usage.mapping.as_deref())),
        Column("home_node", Int(|row| Some(row.finding.usage.home_node?.0.into()))),
        Column("advice", Text(|row| Some(&row.advice))),
        Column("time_lost", Double(|row| Some(row.finding.usage.share))),
        Column("evidence_kind", Text(|row| row.evidence_kind.as_deref())),
        Column("conflicts", Long(|row| Some(row.finding.usage.evidence?.conflicts))),
    ]
}
