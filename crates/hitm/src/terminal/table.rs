//! Columns that fit the page.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::style::{FAINT, PLAIN};
use super::wrap::{parts_of_name, wrap};

const GAP: &str = "  ";
/// A table that needs narrower names than this is cut by the edge of the screen instead.
const NARROWEST_NAMES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Left,
    Right,
    /// Right-aligned figures, which are left out if that keeps a name or a row in one piece.
    Spare,
    /// Left-aligned names, which are wrapped if the table is too wide.
    Names,
}

impl Column {
    pub fn is_figure(self) -> bool {
        matches!(self, Self::Right | Self::Spare)
    }
}

pub struct Cell(pub String, pub Style);

impl<T: ToString> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(text.to_string(), PLAIN)
    }
}

#[derive(Default)]
pub struct Table {
    pub columns: Vec<Column>,
    /// The headings, then the rows.
    pub rows: Vec<Vec<Cell>>,
    /// The columns to leave out, in this order, rather than break a word.
    pub expendable: Vec<usize>,
}

impl Table {
    pub fn new(headings: &[(&str, Column)]) -> Self {
        let cells = headings.iter().map(|(heading, _)| Cell((*heading).into(), FAINT));
        Self {
            columns: headings.iter().map(|(_, column)| *column).collect(),
            rows: vec![cells.collect()],
            expendable: Vec::new(),
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// A row's cells with their columns and widths, but for the columns that are left out.
    pub fn cells(
        &self,
        row: usize,
        widths: &[usize],
    ) -> impl Iterator<Item = (&Cell, Column, usize)> {
        let cells = self.rows[row].iter().zip(&self.columns).zip(widths);
        cells
            .map(|((cell, &column), &width)| (cell, column, width))
            .filter(|&(.., width)| width > 0)
    }

    /// Each column's width within `room`, or 0 for one that has nothing under its heading.
    pub fn widths(&self, room: usize) -> Vec<usize> {
        self.widths_of(|_| true, room)
    }

    /// The same, for only some kinds of column.
    pub fn widths_of(&self, is_wanted: impl Fn(Column) -> bool, room: usize) -> Vec<usize> {
        let widest = |column: usize, parts: fn(&str) -> usize| {
            let widest = self.rows[1..].iter().map(|row| parts(&row[column].0)).max().unwrap_or(0);
            match widest > 0 && is_wanted(self.columns[column]) {
                true => widest.max(self.rows[0][column].0.width()).min(room),
                false => 0,
            }
        };
        let longest_word = |text: &str| text.split(' ').map(str::width).max().unwrap_or(0);
        let of_kind = |kind| (0..self.columns.len()).filter(move |&at| self.columns[at] == kind);
        let excess = |widths: &[usize]| {
            let gaps = widths.iter().filter(|&&width| width > 0).count().saturating_sub(1);
            (widths.iter().sum::<usize>() + gaps * GAP.len()).saturating_sub(room)
        };
        let mut widths = Vec::from_iter((0..self.columns.len()).map(|at| widest(at, str::width)));
        let mut unbroken = widths.clone();
        of_kind(Column::Names).for_each(|at| unbroken[at] = widest(at, longest_word));
        for spare in of_kind(Column::Spare).rev() {
            if excess(&unbroken) > 0 || (1..=widths[spare] + GAP.len()).contains(&excess(&widths)) {
                (widths[spare], unbroken[spare]) = (0, 0);
            }
        }
        let longest_part = |text: &str| parts_of_name(text).map(str::width).max().unwrap_or(0);
        let parts = Vec::from_iter((0..widths.len()).map(|at| widest(at, longest_part)));
        let mut narrowest = widths.clone();
        of_kind(Column::Names).for_each(|at| narrowest[at] = parts[at]);
        for &at in &self.expendable {
            if excess(&narrowest) > 0 {
                (widths[at], narrowest[at]) = (0, 0);
            }
        }
        for _ in 0..excess(&widths) {
            let names = of_kind(Column::Names).filter(|&at| widths[at] > NARROWEST_NAMES);
            // Where a name must break, a field's path reads better in pieces than a function.
            let slack = |at: usize| {
                let is_path = Some(at) == of_kind(Column::Names).next() && widths[at] > parts[at];
                let is_unbroken = widths[at] > unbroken[at];
                (is_unbroken, is_path && !is_unbroken, widths[at] > parts[at], widths[at])
            };
            if let Some(at) = names.max_by_key(|&at| slack(at)) {
                widths[at] -= 1;
            }
        }
        widths
    }

    /// The lines of a row: for each, its padded cells. Only the last has no spaces after it.
    pub fn lines(&self, row: usize, widths: &[usize]) -> Vec<Vec<Cell>> {
        let cells = self.cells(row, widths);
        let cells = Vec::from_iter(cells.map(|(Cell(text, style), column, width)| {
            let lines = if text.width() > width { wrap(text, width) } else { vec![text.clone()] };
            (lines, *style, column, width)
        }));
        let line = |number: usize| {
            let last =
                cells.iter().rposition(|it| it.0.get(number).is_some_and(|it| !it.is_empty()));
            let shown = cells.iter().enumerate().take(last.map_or(0, |last| last + 1));
            let padded = shown.map(|(position, (lines, style, column, width))| {
                let text = lines.get(number).map_or("", String::as_str);
                let padding = " ".repeat(width.saturating_sub(text.width()));
                let (before, after) =
                    if column.is_figure() { (&*padding, "") } else { ("", &*padding) };
                match Some(position) == last {
                    true => Cell(format!("{before}{text}"), *style),
                    false => Cell(format!("{before}{text}{after}{GAP}"), *style),
                }
            });
            padded.collect()
        };
        (0..cells.iter().map(|it| it.0.len()).max().unwrap_or(0)).map(line).collect()
    }
}
