//! A table to move in, search and sort, above the details of its selected row.

use std::cmp::Ordering;
use std::collections::VecDeque;

use hitm_core::report::Report;
use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::details::Item;
use super::page::Cursor;
use super::paint;
use crate::phrases::Remark;
use crate::terminal::table::{Column, Table};

/// The rows that a table keeps, however much there is to say of one.
const FEWEST_ROWS: usize = 7;

#[derive(Default)]
pub struct List<'a> {
    pub title: String,
    /// What stands above the table.
    lead: Vec<Remark>,
    table: Table,
    /// One for each row of the table.
    items: Vec<Item<'a>>,
    /// The positions in `items` that pass the search, in order.
    shown: Vec<usize>,
    cursor: Cursor,
    pub search: String,
    sorted_by: Option<usize>,
    is_reversed: bool,
    names_only: bool,
}

impl<'a> List<'a> {
    pub fn new(title: String, lead: Vec<Remark>, table: Table, items: Vec<Item<'a>>) -> Self {
        Self { title, lead, table, shown: (0..items.len()).collect(), items, ..Self::default() }
    }

    pub fn at(self, row: usize) -> Self {
        Self { cursor: Cursor::at(row), ..self }
    }

    pub fn selected(&self) -> Option<&Item<'a>> {
        Some(&self.items[*self.shown.get(self.cursor.row)?])
    }

    pub fn press(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char('o') => {
                let widths = self.table.widths(usize::MAX);
                let first = self.sorted_by.map_or(0, |column| column + 1);
                self.sorted_by = (first..widths.len()).find(|&column| widths[column] > 0);
                self.is_reversed = false;
                self.arrange();
            }
            KeyCode::Char('O') => {
                self.is_reversed ^= true;
                self.arrange();
            }
            KeyCode::Char('s') => self.names_only ^= true,
            _ => self.cursor.press(key, self.shown.len()),
        }
    }

    pub fn edit_search(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.search);
        self.arrange();
    }

    fn arrange(&mut self) {
        let (rows, wanted) = (&self.table.rows[1..], self.search.to_lowercase());
        let passes = |&row: &usize| {
            let mut texts = rows[row].iter().map(|cell| &*cell.0).chain(self.items[row].names());
            texts.any(|text| text.to_lowercase().contains(&wanted))
        };
        self.shown = (0..rows.len()).filter(passes).collect();
        if let Some(column) = self.sorted_by {
            let kind = self.table.columns[column];
            self.shown.sort_by(|&a, &b| compare(kind, &rows[a][column].0, &rows[b][column].0));
        }
        if self.is_reversed {
            self.shown.reverse();
        }
        self.cursor = Cursor::default();
    }

    /// The search, the order and the place in the list.
    pub fn status(&self) -> String {
        let search = (!self.search.is_empty()).then(|| format!("/{}", self.search));
        let order = self.sorted_by.map(|column| format!("by {}", self.table.rows[0][column].0));
        let reversed = self.is_reversed.then(|| "reversed".into());
        let place = format!("{}/{}", self.shown.len().min(self.cursor.row + 1), self.shown.len());
        Vec::from_iter([search, order, reversed, Some(place)].into_iter().flatten()).join("  ")
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, report: &Report) {
        let lead = clipped(paint::remarks(&self.lead, area.width), area.height / 4, "i");
        let details = self.selected().map_or(Vec::new(), |item| {
            let mut lines = vec![paint::rule(&item.title(), area.width)];
            lines.extend(paint::remarks(&item.details(report), area.width));
            lines
        });
        // The split does not depend on the selected row, so that the table stays still.
        let room = usize::from(area.height).saturating_sub(lead.len());
        let (most, widths) = ((room / 2).max(FEWEST_ROWS + 1), self.widths(area));
        let rows = (0..self.table.rows.len()).flat_map(|row| self.table.lines(row, &widths));
        let rows = (rows.take(most).count() + 1).min(most);
        let heights = [lead.len(), rows].map(|height| Constraint::Length(height as u16));
        let [top, middle, bottom] =
            Layout::vertical([heights[0], heights[1], Constraint::Fill(1)]).areas(area);
        frame.render_widget(Paragraph::new(lead), top);
        frame.render_widget(Paragraph::new(self.table_lines(middle)), middle);
        frame.render_widget(Paragraph::new(clipped(details, bottom.height, "e")), bottom);
    }

    fn widths(&self, area: Rect) -> Vec<usize> {
        let is_wanted = |column| !self.names_only || column == Column::Names;
        self.table.widths_of(is_wanted, usize::from(area.width).saturating_sub(2))
    }

    fn table_lines(&mut self, area: Rect) -> Vec<Line<'static>> {
        let widths = self.widths(area);
        let mut lines = paint::table_row(&self.table, 0, &widths, false);
        let height = area.height.saturating_sub(lines.len() as u16);
        let mut rows = VecDeque::new();
        for row in self.cursor.window(self.shown.len(), height) {
            let is_selected = row == self.cursor.row;
            rows.push_back(paint::table_row(
                &self.table,
                self.shown[row] + 1,
                &widths,
                is_selected,
            ));
            // Wrapped rows above the selected one must not push it off the screen.
            while is_selected && rows.len() > 1 && rows.iter().flatten().count() > height.into() {
                rows.pop_front();
            }
        }
        lines.extend(rows.into_iter().flatten());
        if self.shown.is_empty() && !self.items.is_empty() {
            lines.push("  No row has that text. Esc shows them all.".into());
        }
        lines
    }
}

/// Cuts lines to a height, and names the key that shows the rest.
fn clipped(mut lines: Vec<Line<'static>>, height: u16, key: &str) -> Vec<Line<'static>> {
    if lines.len() > height.into() {
        lines.truncate(usize::from(height).saturating_sub(1));
        lines.push(format!("... {key} shows the rest").dim().into());
    }
    lines
}

/// Amounts go from the greatest down. Offsets, addresses and names go up. Blanks come last.
fn compare(column: Column, a: &str, b: &str) -> Ordering {
    let by_number = number(a).total_cmp(&number(b));
    a.is_empty().cmp(&b.is_empty()).then(match column {
        Column::Right | Column::Spare => by_number.reverse(),
        Column::Left | Column::Names => by_number.then_with(|| a.cmp(b)),
    })
}

/// The number that a cell starts with, as in `1,204`, `8-11`, `0x40` and `>99%`, or else 0.
fn number(cell: &str) -> f64 {
    if let Some(digits) = cell.strip_prefix("0x") {
        let digits = digits.split(|c: char| !c.is_ascii_hexdigit()).next().unwrap_or_default();
        return u64::from_str_radix(digits, 16).unwrap_or(0) as f64;
    }
    let digits = cell.trim_start_matches(['<', '>']).replace(',', "");
    let digits = digits.split(|c: char| !c.is_ascii_digit() && c != '.').next();
    let value: f64 = digits.and_then(|digits| digits.parse().ok()).unwrap_or(0.0);
    match cell.chars().next() {
        Some('<') => value.next_down(),
        Some('>') => value.next_up(),
        _ => value,
    }
}
