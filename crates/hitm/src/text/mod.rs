//! Results as text of at most [`WIDTH`] columns.

pub mod diff;
pub mod info;
pub mod report;
pub mod style;
pub mod table;

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

/// Narrow enough to paste into a commit message or a review.
pub const WIDTH: usize = 100;

/// Writes `text` after a styled label, with later lines lined up under the first.
pub fn paragraph(out: &mut dyn Write, label: &str, style: Style, text: &str) -> io::Result<()> {
    let mut lead = format!("{style}{label}{style:#}");
    for line in wrap(text, WIDTH - label.width()) {
        writeln!(out, "{lead}{line}")?;
        lead = " ".repeat(label.width());
    }
    Ok(())
}

pub fn wrap(text: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options = textwrap::Options::new(width);
    textwrap::wrap(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

pub fn warnings(out: &mut dyn Write, warnings: &[String]) -> io::Result<()> {
    warnings.iter().try_for_each(|warning| paragraph(out, "Warning: ", style::WARNING, warning))
}
