//! The page of a report.

use hitm_core::report::{Finding, Report};
use maud::{Markup, html};

use super::source::Sources;
use super::text::{self, Prose, remarks};
use super::{Frame, charts, finding, terms};
use crate::phrases::recording::{self, Listed};
use crate::phrases::tables;

pub fn page(listed @ Listed { name, report, .. }: &Listed, sources: &mut Sources) -> String {
    let table = tables::findings(&report.findings, report.evidence);
    let widths = table.widths(usize::MAX);
    let has_times = report.findings.iter().any(|finding| !finding.usage.over_time.is_empty());
    let costliest = report.findings.iter().map(|it| it.usage.share).fold(0.0, f64::max);
    let frame = Frame {
        title: name,
        header: html! {
            p.faint { b.brand { "hitm" } " " (Prose(&recording::heading(name, report))) }
            h1 { (Prose(&report.summary)) }
            (remarks(recording::caveats(report).into_iter().chain(terms::limits(report.evidence))))
        },
        headings: html! {
            (text::headings(&table, &widths))
            @if has_times { th.spark scope="col" { "over time" } }
        },
        under_table: html! {
            @if let Some(left_out) = listed.left_out() { p.rest { (Prose(&left_out)) } }
            (terms::explained(report.findings.iter().map(|it| &it.usage), report.evidence))
        },
        last: whole_recording(report),
    };
    frame.around(report.findings.iter().enumerate().map(
        |(position, it @ Finding { usage, .. })| {
            let number = position + 1;
            let cells = text::cells(&table, number, &widths, |heading, cell| match heading {
                "cost" | "waiting" => {
                    Some(html! { (cell.0) (charts::bar(usage.share / costliest)) })
                }
                "verdict" => Some(text::verdict(usage)),
                "what" => Some(finding::link(number, cell)),
                _ => None,
            });
            let row = html! {
                tr id={ "row-" (number) } {
                    (cells)
                    @if has_times { td.spark { (charts::columns(&usage.over_time)) } }
                }
            };
            (row, finding::section(number, html! {}, it, report, Some(sources)))
        },
    ))
}

fn whole_recording(report: &Report) -> Markup {
    let facts = recording::host(report).into_iter().chain(recording::line_counts(report));
    let notes = Vec::from_iter(facts.chain(recording::footnotes(report)));
    html! {
        @if !(notes.is_empty() && report.totals.sources.is_empty()) {
            section.card.whole {
                h2 { "The whole recording" }
                .charts { (charts::sources(&report.totals.sources)) (remarks(notes)) }
            }
        }
    }
}
