//! One finding: its story first, and then the evidence.

use hitm_core::report::{Finding, Report};
use maud::{Markup, html};

use super::source::Sources;
use super::text::{self, Name, Prose, remarks};
use super::{charts, layout, line};
use crate::phrases::{story, subject, tables};

/// How many of a finding's costliest accesses are listed.
pub const ROWS: usize = 10;

/// The way from a row of the table to its section.
pub fn link(number: usize, name: Name) -> Markup {
    html! { a href={ "#finding-" (number) } { (name) } }
}

/// A finding that is gone has no `sources` to quote, and needs no fix.
pub fn section(
    number: usize,
    status: Markup,
    finding @ Finding { usage, .. }: &Finding,
    report: &Report,
    sources: Option<&mut Sources>,
) -> Markup {
    let (it, (main, rest)) = (finding.into(), usage.main_folds(ROWS));
    let has_latency = main.iter().any(|fold| fold.costliest().p50_cycles.is_some());
    html! {
        section.card.finding id={ "finding-" (number) } {
            .lead {
                header {
                    h2 { span.faint { "#" (number) " " } (Name(&finding.what)) }
                    span.badges { (status) (text::verdict(usage)) }
                    span.share { (subject::cost(usage)) " " small.faint { (tables::share_heading(report.evidence)) } }
                    a.back href={ "#row-" (number) } { "↑ table" }
                }
                @if let Some(story) = story::tell(it) { p.story { (Prose(&story.text)) } }
                @if sources.is_some() { (remarks([subject::advice(finding)].into_iter().chain(subject::patch(finding)))) }
            }
            (line::picture(it, report.recording.line_size))
            @if sources.is_some() { (layout::old_and_new(finding)) }
            @if !main.is_empty() {
                figure.accesses {
                    figcaption { "Accesses" small { "by field and function" @if has_latency { "; p50/p99 is the costliest one's latency in cycles" } } }
                    (text::table(&tables::accesses(it, &main, report.evidence, true)))
                    @if let Some(omitted) = subject::omitted(usage, &rest) { p.fact { (omitted) } }
                }
            }
            @if let Some(sources) = sources { (sources.excerpts(it, &main)) }
            (remarks(subject::all_facts(it, report)))
            (line::owners(it, report.recording.seconds))
            .charts {
                (charts::sources(&usage.sources))
                (charts::over_time(&usage.over_time, report.recording.seconds))
                @if report.recording.nodes.len() != 1 { (charts::routes(usage)) }
            }
        }
    }
}
