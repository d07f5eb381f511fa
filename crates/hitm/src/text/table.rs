//! Columns that fit the page.

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::WIDTH;
use super::style::{FAINT, PLAIN};

pub const GAP: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Left,
    Right,
    /// Left-aligned names, which are shortened if the table is too wide.
    Names,
}

pub struct Cell(pub String, pub Style);

impl<T: ToString> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(text.to_string(), PLAIN)
    }
}

pub struct Table {
    pub columns: Vec<Column>,
    /// The headings, then the rows.
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(headings: &[(&str, Column)]) -> Self {
        let cells = headings.iter().map(|(heading, _)| Cell((*heading).into(), FAINT));
        Self {
            columns: headings.iter().map(|(_, column)| *column).collect(),
            rows: vec![cells.collect()],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// A column with nothing under its heading is left out.
    pub fn write(&self, out: &mut dyn Write, indent: usize) -> io::Result<()> {
        let widths = self.widths(WIDTH - indent);
        for row in &self.rows {
            let (mut line, mut owed) = (String::new(), " ".repeat(indent));
            let cells = row.iter().zip(&self.columns).zip(&widths).filter(|(_, width)| **width > 0);
            for ((Cell(text, style), &column), &width) in cells {
                let text = elide(text, width);
                let padding = " ".repeat(width - text.width());
                let (before, after) =
                    if column == Column::Right { (&*padding, "") } else { ("", &*padding) };
                owed += before;
                // Spaces are written only once text follows, so that no line ends in them.
                if !text.is_empty() {
                    line += &format!("{}{style}{text}{style:#}", std::mem::take(&mut owed));
                }
                owed += &format!("{after}{GAP}");
            }
            writeln!(out, "{line}")?;
        }
        Ok(())
    }

    /// Each column's width within `room`, or 0 for one that is left out.
    pub fn widths(&self, room: usize) -> Vec<usize> {
        self.widths_of(|_| true, room)
    }

    /// The same, for only some kinds of column.
    pub fn widths_of(&self, is_wanted: impl Fn(Column) -> bool, room: usize) -> Vec<usize> {
        let width_of = |column: usize| {
            let widest = self.rows[1..].iter().map(|row| row[column].0.width()).max().unwrap_or(0);
            if widest == 0 || !is_wanted(self.columns[column]) {
                0
            } else {
                widest.max(self.rows[0][column].0.width()).min(room)
            }
        };
        let mut widths = Vec::from_iter((0..self.columns.len()).map(width_of));
        let gaps = widths.iter().filter(|&&width| width > 0).count().saturating_sub(1) * GAP.len();
        for _ in room..widths.iter().sum::<usize>() + gaps {
            let names = widths
                .iter_mut()
                .zip(&self.columns)
                .filter(|(_, column)| **column == Column::Names);
            names
                .map(|(width, _)| width)
                .max()
                .into_iter()
                .for_each(|width| *width = width.saturating_sub(1));
        }
        widths
    }
}

/// Drops the middle of text that is too wide, since names differ most at their ends.
pub fn elide(text: &str, width: usize) -> String {
    const MARK: &str = "..";
    if text.width() <= width {
        return text.into();
    }
    let take = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> String {
        chars
            .take_while(|c| {
                room.checked_sub(c.width().unwrap_or(0).max(1))
                    .inspect(|&left| room = left)
                    .is_some()
            })
            .collect()
    };
    let room = width.saturating_sub(MARK.len());
    let (head, tail) =
        (take(&mut text.chars(), room / 3), take(&mut text.chars().rev(), room - room / 3));
    format!("{head}{}{}", &MARK[..width.min(MARK.len())], String::from_iter(tail.chars().rev()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_give_way_and_empty_columns_vanish() {
        let mut table =
            Table::new(&[("n", Column::Right), ("none", Column::Left), ("name", Column::Names)]);
        table.row([12.into(), "".into(), format!("start{}end", "界".repeat(80)).into()]);
        let mut out = anstream::StripStream::new(Vec::new());
        table.write(&mut out, 3).unwrap();
        let text = String::from_utf8(out.into_inner()).unwrap();
        let lines = Vec::from_iter(text.lines());
        assert_eq!(lines[0], "    n  name");
        assert!(lines[1].starts_with("   12  start界") && lines[1].ends_with("界end"), "{text}");
        assert!((WIDTH - 2..=WIDTH).contains(&lines[1].width()), "{text}");
    }
}
