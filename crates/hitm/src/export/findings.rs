//! The table with a row for each finding of a report.

use std::collections::BTreeSet;

use hitm_core::report::{AccessUse, Finding, Report};

use super::Cell::*;
use super::{Column, SCHEMA_VERSION, json_name};

pub struct Row<'a> {
    report: &'a Report,
    finding: &'a Finding,
    period: Option<f64>,
    rank: usize,
    evidence: String,
    verdict: String,
    functions: Vec<String>,
    /// The first of the accesses that stand for the finding.
    first: Option<&'a AccessUse>,
}

pub fn rows(report: &Report, period: Option<f64>) -> Vec<Row<'_>> {
    let rows = (1..).zip(&report.findings).map(|(rank, finding)| {
        let accesses = &finding.usage.accesses;
        let has_cause = accesses.iter().any(|access| access.is_cause);
        let mut causes = accesses.iter().filter(|access| access.is_cause || !has_cause);
        let functions =
            BTreeSet::from_iter(causes.clone().filter_map(|it| it.frame.function.clone()));
        Row {
            report,
            finding,
            period,
            rank,
            evidence: json_name(report.evidence),
            verdict: json_name(finding.usage.verdict),
            functions: functions.into_iter().collect(),
            first: causes.next(),
        }
    });
    rows.collect()
}

pub fn columns<'a, 'r>(host: Option<&'a str>) -> Vec<Column<'a, Row<'r>>> {
    vec![
        Column("schema_version", Int(|_| Some(SCHEMA_VERSION))),
        Column("host", Constant(host)),
        Column("core", Text(|row: &Row| row.report.recording.processor.as_deref())),
        Column("evidence", Text(|row| Some(&row.evidence))),
        Column("period", Double(|row| row.period)),
        Column("seconds", Double(|row| row.report.recording.seconds)),
        Column("rank", Long(|row| Some(row.rank as u64))),
        Column("verdict", Text(|row| Some(&row.verdict))),
        Column("contended", Bool(|row| Some(row.finding.usage.verdict.is_contended()))),
        Column("what", Text(|row| Some(&row.finding.what))),
        Column("variable", Text(|row| row.finding.variable.as_deref())),
        Column("type", Text(|row| row.finding.type_name.as_deref())),
        Column("fields", List(|row| &row.finding.fields)),
        Column("functions", List(|row| &row.functions)),
        Column("module", Text(|row| row.first?.module.as_deref())),
        Column("build_id", Text(|row| row.first?.build_id.as_deref())),
        Column("share", Double(|row| Some(row.finding.usage.share))),
        Column("true_share", Double(|row| row.finding.usage.true_share)),
        Column("cycles", Long(|row| row.finding.usage.cycles)),
        Column("local_transfers", Long(|row| Some(row.finding.usage.transfers?.local))),
        Column("remote_transfers", Long(|row| Some(row.finding.usage.transfers?.remote))),
        Column("samples", Long(|row| Some(row.finding.usage.samples))),
        Column("line_count", Long(|row| Some(row.finding.line_count))),
        Column("address", Address(|row| Some(row.finding.usage.address.0))),
        Column("mapping", Text(|row| row.finding.usage.mapping.as_deref())),
        Column("home_node", Int(|row| Some(row.finding.usage.home_node?.0.into()))),
        Column("advice", Text(|row| Some(&row.finding.advice))),
    ]
}
