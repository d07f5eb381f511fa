//! The text's styles, remarks and tables, as lines of a screen.

use anstyle::Effects;
use ratatui::style::{Color, Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::phrases::Remark;
use crate::terminal::table::{Cell, Table};
use crate::terminal::wrap::{first_line, wrap};

/// What stands before the selected row, which reverse video alone would lose in a pasted screen.
const CURSOR: &str = ">";

fn converted(style: anstyle::Style) -> Style {
    let effects = [(Effects::BOLD, Modifier::BOLD), (Effects::DIMMED, Modifier::DIM)];
    let effects = effects.into_iter().filter(|it| style.get_effects().contains(it.0));
    let fg = match style.get_fg_color() {
        Some(anstyle::Color::Ansi(color)) => Some(Color::Indexed(color as u8)),
        _ => None,
    };
    Style { fg, add_modifier: effects.map(|it| it.1).collect(), ..Style::new() }
}

/// Remarks, each wrapped under its label.
pub fn remarks(remarks: &[Remark], width: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for remark @ Remark { tone, text, .. } in remarks {
        let mut lead = remark.lead();
        let indent = lead.width();
        for line in wrap(text, usize::from(width).saturating_sub(indent)) {
            let lead = std::mem::replace(&mut lead, " ".repeat(indent));
            let label = Span::styled(lead, converted(tone.style()));
            lines.push(Line::from(vec![label, line.into()]));
        }
    }
    lines
}

/// The lines of a table's row, or of its headings, after a column for the cursor.
pub fn table_row(
    table: &Table,
    row: usize,
    widths: &[usize],
    is_selected: bool,
) -> Vec<Line<'static>> {
    let lines = table.lines(row, widths).into_iter().enumerate().map(|(number, cells)| {
        let spans = cells.into_iter().map(|Cell(text, style)| Span::styled(text, converted(style)));
        let mut line = selectable(spans.collect(), is_selected);
        if number > 0 {
            line.spans[0] = "  ".into();
        }
        line
    });
    lines.collect()
}

/// Puts the cursor's column, two wide, before a row.
pub fn selectable(spans: Vec<Span<'static>>, is_selected: bool) -> Line<'static> {
    let mut line = Line::from(format!("{} ", if is_selected { CURSOR } else { " " }));
    if !is_selected {
        line.extend(spans);
        return line;
    }
    line.extend(spans.into_iter().map(|span| Span::raw(span.content)));
    line.reversed()
}

/// A line across the screen that starts with a title.
pub fn rule(title: &str, width: u16) -> Line<'static> {
    let title = first_line(title, usize::from(width).saturating_sub(4));
    let rest = usize::from(width).saturating_sub(title.width() + 3);
    Line::from(vec!["─ ".dim(), title.bold(), format!(" {}", "─".repeat(rest)).dim()])
}
