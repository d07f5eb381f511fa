//! The disassembly around an access, and the source of the selected instruction.

use hashbrown::HashMap;
use hitm_core::report::{AccessUse, Frame};
use hitm_core::symbols::{Instruction, Symbols};
use hitm_support::text::wording::percent;
use ratatui::crossterm::event::KeyCode;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::details::place;
use super::page::Cursor;
use super::paint;
use crate::phrases::{Subject, join, names};

/// From this width on, the source stands beside the disassembly.
const WIDE: u16 = 150;

pub struct Code<'a> {
    symbols: &'a Symbols,
    subject: Subject<'a>,
    pub access: &'a AccessUse,
    listing: Vec<Instruction>,
    cursor: Cursor,
    /// Whose source is shown: 0 for the outermost function, 1 for one inlined into that.
    depth: usize,
    sources: HashMap<String, Option<Vec<String>>>,
}

impl<'a> Code<'a> {
    /// Nothing if the access's code is not at hand.
    pub fn new(symbols: &'a Symbols, subject: Subject<'a>, access: &'a AccessUse) -> Option<Self> {
        let listing = symbols.disassemble(access.place?);
        let row = listing.iter().position(|it| Some(it.place) == access.place)?;
        let is_own = |frame: &Frame| frame.function.as_deref() == Some(access.function_name());
        let depth = listing[row].frames.iter().rev().position(is_own).unwrap_or(0);
        let (cursor, sources) = (Cursor::at(row), HashMap::new());
        Some(Self { symbols, subject, access, listing, cursor, depth, sources })
    }

    fn frames(&self) -> &[Frame] {
        &self.listing[self.cursor.row].frames
    }

    pub fn press(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char('f') if self.depth + 1 < self.frames().len() => self.depth += 1,
            KeyCode::Char('f') => self.depth = 0,
            _ => self.cursor.press(key, self.listing.len()),
        }
    }

    pub fn draw(&mut self, frame: &mut ratatui::Frame, area: Rect) {
        let halves = [Constraint::Fill(1); 2];
        let [source, listing] = match area.width {
            WIDE.. => Layout::horizontal(halves).spacing(2).areas(area),
            _ => Layout::vertical(halves).areas(area),
        };
        frame.render_widget(Paragraph::new(self.source_lines(source)), source);
        frame.render_widget(Paragraph::new(self.listing_lines(listing)), listing);
    }

    fn source_lines(&mut self, area: Rect) -> Vec<Line<'static>> {
        let frames = self.frames();
        let shown = frames.get(frames.len().saturating_sub(self.depth + 1));
        let Some(frame @ Frame { file: Some(file), line: Some(line @ 1..), .. }) = &shown.cloned()
        else {
            return vec![
                paint::rule("source", area.width),
                "No DWARF gives this instruction a line.".into(),
            ];
        };
        let mut lines = vec![paint::rule(&place(frame), area.width)];
        let source = self.sources.entry(file.clone()).or_insert_with(|| self.symbols.source(file));
        let row = *line as usize - 1;
        match source {
            Some(text) if row < text.len() => {
                for at in Cursor::at(row).window(text.len(), area.height.saturating_sub(1)) {
                    let spans = vec![format!("{:>5}  ", at + 1).dim(), text[at].clone().into()];
                    lines.push(paint::selectable(spans, at == row));
                }
            }
            Some(_) => lines.push("The file has changed: it has no such line.".into()),
            None => lines.push("The file is not on this machine, nor under --symfs.".into()),
        }
        lines
    }

    fn listing_lines(&mut self, area: Rect) -> Vec<Line<'static>> {
        let function = self.frames().last().and_then(|frame| frame.function.as_deref());
        let mut lines = vec![paint::rule(function.unwrap_or("disassembly"), area.width)];
        for row in self.cursor.window(self.listing.len(), area.height.saturating_sub(1)) {
            let Instruction { address, text, .. } = &self.listing[row];
            let (share, remark) = self.annotation(&self.listing[row]).unwrap_or_default();
            let spans = vec![
                format!("{share:>5}  ").bold(),
                format!("{address:x}  ").dim(),
                format!("{text:<30}  ").into(),
                remark.bold(),
            ];
            lines.push(paint::selectable(spans, row == self.cursor.row));
        }
        lines
    }

    /// The cost of an instruction's accesses to the subject, and what they do.
    fn annotation(&self, instruction: &Instruction) -> Option<(String, String)> {
        let accesses = self.subject.usage.accesses.iter();
        let accesses = accesses.filter(|access| access.place == Some(instruction.place));
        let operation = accesses.clone().next()?.operation;
        let share: f64 = accesses.clone().map(|access| access.share).sum();
        let names = accesses.map(|access| names::of_access(self.subject, access));
        let remark = format!("; {operation} {}", join(names.filter(|name| !name.is_empty())));
        Some((if share > 0.0 { percent(share) } else { String::new() }, remark))
    }
}
