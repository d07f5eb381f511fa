//! A report or a comparison as one page, which runs no script and loads nothing.

mod charts;
pub mod diff;
mod finding;
mod layout;
mod line;
pub mod report;
pub mod source;
mod terms;
mod text;

use hitm_support::text::wording::count;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::files::replacing::{FileKind, start_of};
use crate::phrases::clipped;

pub const PAGE: FileKind = FileKind {
    name: "a page that hitm wrote",
    recognises: |file| {
        let start = start_of(file);
        start.starts_with("<!DOCTYPE html>") && start.contains("href=\"data:,\"><title>hitm: ")
    },
};

/// The page is never larger.
const MOST_BYTES: usize = 5_000_000;
/// Room for the table's own tags, and the sentence about omitted findings.
const SPARE_BYTES: usize = 4096;
/// Should a name ever escape being text, it still could not run or fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// All of a page but its table's rows and the sections that they lead to.
struct Frame<'a> {
    title: &'a str,
    header: Markup,
    headings: Markup,
    under_table: Markup,
    last: Markup,
}

impl Frame<'_> {
    /// The page, with as many of the rows and their sections as fit.
    fn around(&self, mut parts: impl ExactSizeIterator<Item = (Markup, Markup)>) -> String {
        let (all, mut size) = (parts.len(), self.page(html! {}, html! {}).len() + SPARE_BYTES);
        let fitting = parts.by_ref().take_while(|(row, section)| {
            size += row.0.len() + section.0.len();
            size <= MOST_BYTES
        });
        let (rows, sections): (Vec<_>, Vec<_>) = fitting.unzip();
        let omitted = (all - rows.len()) as u64;
        let table = html! {
            @if !rows.is_empty() {
                .card {
                    table.stacks #findings {
                        thead { tr { (self.headings) } }
                        tbody { @for row in rows { (row) } }
                    }
                }
            }
            @if omitted > 0 {
                p.rest { "The page has no room for the last " (count(omitted, "finding")) ". " code { "--json" } " has them all." }
            }
        };
        self.page(table, html! { @for section in sections { (section) } })
    }

    fn page(&self, table: Markup, sections: Markup) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { "hitm: " (clipped(self.title)) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header { (self.header) }
                    main { (table) (self.under_table) (sections) (self.last) }
                    footer.faint { "Written by hitm " (env!("CARGO_PKG_VERSION")) "." }
                }
            }
        };
        page.into_string()
    }
}
