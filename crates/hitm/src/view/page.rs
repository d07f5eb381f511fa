//! Text that scrolls, and the keys that move in any screen.

use ratatui::Frame;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::widgets::Paragraph;

use super::paint;
use crate::phrases::Remark;

/// A place among rows, and the part of them that is on the screen.
#[derive(Default)]
pub struct Cursor {
    pub row: usize,
    top: usize,
    height: usize,
}

impl Cursor {
    pub fn at(row: usize) -> Self {
        Self { row, ..Self::default() }
    }

    /// Obeys a key that moves among `count` rows, and ignores any other.
    pub fn press(&mut self, key: KeyCode, count: usize) {
        let row = match key {
            KeyCode::Up | KeyCode::Char('k') => self.row.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.row + 1,
            KeyCode::PageUp => self.row.saturating_sub(self.height),
            KeyCode::PageDown | KeyCode::Char(' ') => self.row + self.height,
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => count,
            _ => self.row,
        };
        self.row = row.min(count.saturating_sub(1));
    }

    /// The rows to draw. The cursor's is among them: at first, in the middle.
    pub fn window(&mut self, count: usize, height: u16) -> std::ops::Range<usize> {
        let height = usize::from(height).max(1);
        if std::mem::replace(&mut self.height, height) == 0 {
            self.top = self.row.saturating_sub(height / 2);
        }
        self.top = self.top.clamp((self.row + 1).saturating_sub(height), self.row);
        self.top = self.top.min(count.saturating_sub(height));
        self.top..count.min(self.top + height)
    }
}

pub struct Page {
    pub title: String,
    remarks: Vec<Remark>,
    /// On the first line that is shown.
    cursor: Cursor,
    /// How many lines could be the first, as last drawn.
    places: usize,
}

impl Page {
    pub fn new(title: impl Into<String>, remarks: Vec<Remark>) -> Self {
        Self { title: title.into(), remarks, cursor: Cursor::default(), places: 1 }
    }

    pub fn press(&mut self, key: KeyCode) {
        self.cursor.press(key, self.places);
    }

    pub fn has_more(&self) -> bool {
        self.cursor.row + 1 < self.places
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let mut lines = paint::remarks(&self.remarks, area.width);
        self.cursor.height = area.height.into();
        self.places = lines.len().saturating_sub(self.cursor.height) + 1;
        self.cursor.row = self.cursor.row.min(self.places - 1);
        frame.render_widget(Paragraph::new(lines.split_off(self.cursor.row)), area);
    }
}
