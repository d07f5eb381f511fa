//! The page of a comparison.

use hitm_core::diff::{Change, Side, Status};
use maud::{Markup, html};

use super::source::Sources;
use super::text::{self, Prose, remarks};
use super::{Frame, charts, finding, terms};
use crate::phrases::changes::{self, Comparison};

/// `sources` are those of the later run. The earlier run's have changed since.
pub fn page(
    comparison @ Comparison { names, diff, .. }: &Comparison,
    sources: &mut Sources,
) -> String {
    let listed = comparison.listed();
    let table = changes::table(&listed, diff.evidence);
    let widths = table.widths(usize::MAX);
    let usages = listed.iter().filter_map(|change| Some(&comparison.finding(change)?.0.usage));
    let sides = listed.iter().flat_map(|change| change.before.iter().chain(&change.after));
    let costliest = sides.map(|side| side.share).fold(0.0, f64::max);
    let frame = Frame {
        title: &format!("{} against {}", names[1], names[0]),
        header: html! {
            p.faint { b.brand { "hitm" } " What changed" }
            h1 { (Prose(&diff.summary)) }
            (remarks(comparison.headings().into_iter().chain(comparison.warnings()).chain(terms::limits(diff.evidence))))
        },
        headings: text::headings(&table, &widths),
        under_table: html! {
            .rest { (remarks(comparison.notes())) }
            (terms::of_changes(&listed))
            (terms::explained(usages, diff.evidence))
        },
        last: html! {},
    };
    frame.around(listed.iter().enumerate().map(|(position, &change)| {
        let number = position + 1;
        let shown = comparison.finding(change).filter(|_| change.status != Status::Unchanged);
        let share = |cell: text::Name, side: &Option<Side>| {
            html! { (cell.0) (charts::bar(side.as_ref().map_or(0.0, |side| side.share / costliest))) }
        };
        let cells = text::cells(&table, number, &widths, |heading, cell| match heading {
            "change" => Some(text::badge(change.status)),
            "before" => Some(share(cell, &change.before)),
            "after" => Some(share(cell, &change.after)),
            "verdict" => comparison.finding(change).map(|(it, _)| text::verdict(&it.usage)),
            "what" if shown.is_some() => Some(finding::link(number, cell)),
            _ => None,
        });
        let section = shown.map(|(it, report)| {
            let sources = change.after.as_ref().map(|_| &mut *sources);
            finding::section(number, status(change), it, report, sources)
        });
        (html! { tr id={ "row-" (number) } { (cells) } }, section.unwrap_or_default())
    }))
}

fn status(change: &Change) -> Markup {
    html! {
        (text::badge(change.status))
        @if change.after.is_none() { small.faint { "as it was before" } }
    }
}
