//! Names, sentences and tables. Each is escaped, and has a largest size.

use hitm_core::report::Usage;
use maud::{Markup, PreEscaped, Render, html};

use crate::phrases::{Remark, Tone, clipped, parts, subject};
use crate::terminal::table::{Column, Table};
use crate::terminal::wrap::parts_of_name;

const MOST_REMARKS: usize = 100;

/// A name from a recording or a binary. A line breaks first where its parts meet.
pub struct Name<'a>(pub &'a str);

impl Render for Name<'_> {
    fn render_to(&self, page: &mut String) {
        for (position, part) in parts_of_name(&clipped(self.0)).enumerate() {
            PreEscaped(if position > 0 { "<wbr>" } else { "" }).render_to(page);
            part.render_to(page);
        }
    }
}

/// A sentence, with what stands between backticks set as code.
pub struct Prose<'a>(pub &'a str);

impl Render for Prose<'_> {
    fn render(&self) -> Markup {
        html! {
            @for (part, is_code) in parts(&clipped(self.0)) {
                @if is_code { code { (Name(part)) } } @else { (part) }
            }
        }
    }
}

pub fn remarks(remarks: impl IntoIterator<Item = Remark>) -> Markup {
    let remarks = Vec::from_iter(remarks);
    let class = |tone| match tone {
        Tone::Fact => "fact",
        Tone::Warning => "warning",
        Tone::Advice => "advice",
    };
    html! {
        .remarks {
            @for remark in remarks.iter().take(MOST_REMARKS) {
                p.(class(remark.tone)) { b { (remark.lead()) } (Prose(&remark.text)) }
            }
            @if remarks.len() > MOST_REMARKS {
                p.fact { "and " (remarks.len() - MOST_REMARKS) " more, which " code { "--json" } " has" }
            }
        }
    }
}

/// A verdict or a status, in its colour.
pub fn badge(word: impl ToString) -> Markup {
    let word = word.to_string();
    html! { span.badge.(word.replace(' ', "-")) { (word) } }
}

pub fn verdict(usage: &Usage) -> Markup {
    html! { (badge(usage.verdict)) @if subject::is_weak(usage) { " " (badge("weak")) } }
}

/// The cells of a row, each with its heading for screens too narrow for columns. `dress` may
/// give other content for a cell, by its heading and its text.
pub fn cells(
    table: &Table,
    row: usize,
    widths: &[usize],
    dress: impl Fn(&str, Name) -> Option<Markup>,
) -> Markup {
    html! {
        @for ((cell, column, _), (heading, ..)) in table.cells(row, widths).zip(table.cells(0, widths)) {
            td class=[class(column)] data-heading=(heading.0) {
                @match dress(&heading.0, Name(&cell.0)) {
                    Some(content) => (content),
                    None if column == Column::Names => (Name(&cell.0)),
                    None => (cell.0),
                }
            }
        }
    }
}

fn class(column: Column) -> Option<&'static str> {
    match column {
        Column::Left => None,
        Column::Right | Column::Spare => Some("number"),
        Column::Names => Some("name"),
    }
}

pub fn headings(table: &Table, widths: &[usize]) -> Markup {
    html! {
        @for (cell, column, _) in table.cells(0, widths) { th class=[class(column)] scope="col" { (cell.0) } }
    }
}

pub fn table(table: &Table) -> Markup {
    let widths = table.widths(usize::MAX);
    html! {
        table.stacks {
            thead { tr { (headings(table, &widths)) } }
            tbody { @for row in 1..table.rows.len() { tr { (cells(table, row, &widths, |_, _| None)) } } }
        }
    }
}
