//! Which screen is shown, and what a key does to that.

use hitm_core::report::Report;
use hitm_core::symbols::{Symbols, brief};
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::code::Code;
use super::list::List;
use super::page::Page;
use super::{details, help, lists};
use crate::phrases::{Remark, recording, subject};

const NO_CODE: &str =
    "The code is not at hand: pass the recorded binary with --symfs or --vmlinux.";

/// The list to open with.
pub enum Start {
    Findings,
    Lines,
}

enum Screen<'a> {
    List(List<'a>),
    Code(Code<'a>),
    Page(Page),
}

pub struct Browser<'a> {
    heading: String,
    report: &'a Report,
    symbols: &'a Symbols,
    /// The screens opened from findings, from lines and from functions. Each starts with its list.
    tabs: [Vec<Screen<'a>>; 3],
    tab: usize,
    is_typing: bool,
    notice: Option<&'static str>,
    is_open: bool,
}

impl<'a> Browser<'a> {
    pub fn new(
        name: &str,
        report: &'a Report,
        symbols: &'a Symbols,
        start: Start,
        notice: Option<&'static str>,
    ) -> Self {
        let heading = recording::heading(name, report);
        let lists =
            [lists::findings(&heading, report), lists::all_lines(report), lists::readers(report)];
        let (tabs, tab) = (lists.map(|list| vec![Screen::List(list)]), start as usize);
        Self { heading, report, symbols, tabs, tab, is_typing: false, notice, is_open: true }
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    fn screen(&mut self) -> &mut Screen<'a> {
        self.tabs[self.tab].last_mut().expect("a tab keeps its first screen")
    }

    pub fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) {
        self.notice = None;
        if modifiers.contains(KeyModifiers::CONTROL) {
            self.is_open = code != KeyCode::Char('c');
        } else if !self.search(code) {
            self.command(code);
        }
    }

    /// Obeys a key if it starts, edits or ends a search.
    fn search(&mut self, key: KeyCode) -> bool {
        let was_typing = self.is_typing;
        let Screen::List(list) = self.screen() else { return false };
        match key {
            KeyCode::Char(c) if was_typing => list.edit_search(|text| text.push(c)),
            KeyCode::Backspace if was_typing => list.edit_search(|text| _ = text.pop()),
            KeyCode::Esc if was_typing || !list.search.is_empty() => {
                list.edit_search(String::clear)
            }
            KeyCode::Char('/') => list.edit_search(String::clear),
            KeyCode::Enter if was_typing => {}
            _ => {
                self.is_typing = false;
                return false;
            }
        }
        self.is_typing = !matches!(key, KeyCode::Esc | KeyCode::Enter);
        true
    }

    fn command(&mut self, key: KeyCode) {
        let is_first = self.tabs[self.tab].len() == 1;
        let opened = match key {
            KeyCode::Char('q') | KeyCode::Esc | KeyCode::Left if !is_first => {
                return drop(self.tabs[self.tab].pop());
            }
            KeyCode::Char('q' | 'Q') => return self.is_open = false,
            KeyCode::Tab => return self.tab = (self.tab + 1) % self.tabs.len(),
            KeyCode::BackTab => return self.tab = (self.tab + 2) % self.tabs.len(),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => Some(Screen::Page(help::page())),
            KeyCode::Char('i') => Some(Screen::Page(self.about())),
            _ => self.open(key),
        };
        match (opened, self.screen()) {
            (Some(Screen::Page(new)), Screen::Page(old)) => *old = new,
            (Some(screen), _) => self.tabs[self.tab].push(screen),
            (None, Screen::List(list)) => list.press(key),
            (None, Screen::Code(code)) => code.press(key),
            (None, Screen::Page(page)) => page.press(key),
        }
    }

    /// The screen that a key opens from the selected row.
    fn open(&mut self, key: KeyCode) -> Option<Screen<'a>> {
        let Screen::List(list) = self.tabs[self.tab].last()? else { return None };
        let item = list.selected()?;
        let page = |title, remarks| Some(Screen::Page(Page::new(title, remarks)));
        match key {
            KeyCode::Char('e' | '+') => return page(item.title(), item.details(self.report)),
            KeyCode::Char('n') => return page("nodes".into(), details::routes(item.usage()?)),
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('d') => {
                if let Some(list) = lists::inside(item, self.report) {
                    return Some(Screen::List(list));
                }
            }
            KeyCode::Char('a') => {}
            _ => return None,
        }
        let code = item.costliest().and_then(|(it, access)| Code::new(self.symbols, it, access));
        self.notice = code.is_none().then_some(NO_CODE);
        code.map(Screen::Code)
    }

    fn about(&self) -> Page {
        let report = self.report;
        let mut remarks = Vec::from([&self.heading, &report.summary].map(|it| Remark::new("", it)));
        remarks.extend(recording::host(report));
        remarks.extend(recording::caveats(report));
        remarks.extend(subject::sources("All loads", &report.totals.sources));
        remarks.extend(recording::line_counts(report));
        remarks.extend(recording::footnotes(report));
        Page::new("Recording", remarks)
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [top, body, bottom] = Layout::vertical(rows).areas(frame.area());
        frame.render_widget(self.title_bar(top.width), top);
        let report = self.report;
        let (keys, status) = match self.screen() {
            Screen::List(list) => {
                list.draw(frame, body, report);
                ("Enter open  a code  Tab switch  / search  o sort  ? help", list.status())
            }
            Screen::Code(code) => {
                code.draw(frame, body);
                ("f next inlined function  q back  ? help", String::new())
            }
            Screen::Page(page) => {
                page.draw(frame, body);
                ("q back", if page.has_more() { "more below" } else { "" }.into())
            }
        };
        let keys =
            if self.is_typing { "Type to search. Enter keeps it, Esc clears it." } else { keys };
        let status = if self.notice.is_some() { String::new() } else { format!(" {status}") };
        let columns = [Constraint::Fill(1), Constraint::Length(status.width().min(60) as u16)];
        let [left, right] = Layout::horizontal(columns).areas(bottom);
        frame.render_widget(self.notice.map_or(keys.dim(), |notice| notice.yellow().bold()), left);
        frame.render_widget(status.bold(), right);
    }

    /// The tabs, and the way from the current one to the screen.
    fn title_bar(&self, width: u16) -> Line<'static> {
        let tabs = self.tabs.iter().enumerate().map(|(tab, screens)| match screens[0].title() {
            title if tab == self.tab => format!("[{title}]").bold().reversed(),
            title => format!(" {title} ").dim(),
        });
        let mut bar = Line::from_iter(tabs);
        let way = self.tabs[self.tab][1..].iter().map(|screen| format!(" > {}", screen.title()));
        let (mut way, room) = (Vec::from_iter(way), usize::from(width).saturating_sub(bar.width()));
        // The earliest steps give way, each as a whole.
        for step in 0..way.len().saturating_sub(1) {
            if way.concat().width() > room {
                way[step] = if step == 0 { " > ..".into() } else { String::new() };
            }
        }
        bar.push_span(way.concat().bold());
        bar
    }
}

impl Screen<'_> {
    fn title(&self) -> String {
        match self {
            Self::List(list) => list.title.clone(),
            Self::Code(code) => brief(code.access.function_name()),
            Self::Page(page) => page.title.clone(),
        }
    }
}
