//! perf's tables: a heading of comment lines, then columns two spaces apart.

use std::borrow::Cow;
use std::io::{self, Write};

use rayon::prelude::*;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::output;
use crate::put::Put;

const GAP: &str = "  ";
/// How many rows a thread formats at a time.
const ROWS_AT_ONCE: usize = 512;

/// Which side of its column something is written at.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
}

/// A column whose cells are made from rows of type `R`.
pub struct Column<'a, R> {
    /// The line above the heading, and how many columns it spans.
    above: (String, usize),
    heading: String,
    width: usize,
    widest: usize,
    heading_side: Side,
    cell_side: Side,
    cell: Box<dyn Fn(R) -> Cow<'a, str> + Sync + 'a>,
}

impl<'a, R> Column<'a, R> {
    /// A right-aligned column of at least `width`.
    pub fn new<T: Into<Cow<'a, str>>>(
        heading: impl Into<String>,
        width: usize,
        cell: impl Fn(R) -> T + Sync + 'a,
    ) -> Self {
        let heading = heading.into();
        Self {
            above: (String::new(), 1),
            width: width.max(heading.len()),
            heading,
            widest: usize::MAX,
            heading_side: Side::Right,
            cell_side: Side::Right,
            cell: Box::new(move |row| cell(row).into()),
        }
    }

    pub fn under(self, title: impl Into<String>, span: usize) -> Self {
        Self { above: (title.into(), span), ..self }
    }

    pub fn aligned(self, heading_side: Side, cell_side: Side) -> Self {
        Self { heading_side, cell_side, ..self }
    }

    /// Longer cells lose their end.
    pub fn at_most(self, widest: usize) -> Self {
        Self { widest, ..self }
    }

    fn text(&self, row: R) -> Cow<'a, str> {
        let mut text = (self.cell)(row);
        if text.len() > self.widest {
            let mut used = 0;
            text.to_mut().retain(|c| {
                used += c.width().unwrap_or(0);
                used <= self.widest
            });
        }
        text
    }
}

/// Columns that are each as wide as their widest cell.
pub struct Grid<'a, R> {
    columns: Vec<Column<'a, R>>,
    /// Replaces the gap, and the indent too.
    separator: Option<&'a str>,
}

impl<'a, R: Copy + Send + Sync> Grid<'a, R> {
    /// The last column does not grow if `is_ragged`.
    pub fn new(
        mut columns: Vec<Column<'a, R>>,
        rows: impl Iterator<Item = R>,
        is_ragged: bool,
    ) -> Self {
        let measured = columns.len().saturating_sub(is_ragged.into());
        let rows = Vec::from_iter(rows);
        for column in &mut columns[..measured] {
            let widths =
                rows.par_iter().with_min_len(ROWS_AT_ONCE).map(|&row| width(&column.text(row)));
            column.width = column.width.max(widths.max().unwrap_or(0));
        }
        Self { columns, separator: None }
    }

    pub fn separated_by(self, separator: Option<&'a str>) -> Self {
        Self { separator, ..self }
    }

    /// How far the first `count` columns reach, without the indent.
    pub fn reach(&self, count: usize) -> usize {
        span_width(&self.columns[..count])
    }

    pub fn write_heading(&self, out: &mut dyn Write) -> io::Result<()> {
        let gap = self.separator.unwrap_or(GAP);
        if self.columns.iter().any(|column| !column.above.0.is_empty()) {
            writeln!(out, "# {}", self.titles().join(gap))?;
        }
        let headings = self
            .columns
            .iter()
            .map(|column| padded(&column.heading, column.width, column.heading_side));
        writeln!(out, "# {}", Vec::from_iter(headings).join(gap))?;
        if self.separator.is_none() {
            let dots = self.columns.iter().map(|column| ".".repeat(column.width));
            writeln!(out, "# {}\n#", Vec::from_iter(dots).join(GAP))?;
        }
        Ok(())
    }

    fn titles(&self) -> Vec<String> {
        let (mut titles, mut rest) = (Vec::new(), &self.columns[..]);
        while let Some(Column { above: (title, span), .. }) = rest.first() {
            let width = span_width(&rest[..*span]);
            titles.push(if title.ends_with('-') {
                format!("{title:-<width$}")
            } else {
                padded(title, width, Side::Right)
            });
            rest = &rest[*span..];
        }
        titles
    }

    pub fn write_row(&self, out: &mut dyn Write, row: R) -> io::Result<()> {
        let mut text = Vec::with_capacity(256);
        self.add_row(&mut text, row);
        out.write_all(&text)
    }

    /// Formats the rows on all threads.
    pub fn write_rows(&self, out: impl Write + Send, rows: &[R]) -> io::Result<()> {
        let parts = Vec::from_iter(rows.chunks(ROWS_AT_ONCE));
        output::in_parallel_to(out, &parts, |rows, text| {
            rows.iter().for_each(|&row| self.add_row(text, row))
        })
    }

    fn add_row(&self, text: &mut Vec<u8>, row: R) {
        let (start, last) = (text.len(), self.columns.len() - 1);
        for (index, column) in self.columns.iter().enumerate() {
            text.put(
                self.separator.map_or(GAP, |separator| if index == 0 { "" } else { separator }),
            );
            let is_open = index == last && column.cell_side == Side::Left;
            let width = if is_open { 0 } else { column.width };
            pad(text, &column.text(row), width, column.cell_side);
        }
        text.truncate(start + text[start..].trim_ascii_end().len());
        text.push(b'\n');
    }
}

fn span_width<R>(columns: &[Column<R>]) -> usize {
    columns.iter().map(|column| column.width + GAP.len()).sum::<usize>() - GAP.len()
}

fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

fn pad(line: &mut Vec<u8>, text: &str, to: usize, side: Side) {
    let missing = to.saturating_sub(width(text));
    let (before, after) = if side == Side::Left { (0, missing) } else { (missing, 0) };
    line.spaces(before).put(text).spaces(after);
}

fn padded(text: &str, to: usize, side: Side) -> String {
    let mut line = Vec::new();
    pad(&mut line, text, to, side);
    String::from_utf8_lossy(&line).into()
}
