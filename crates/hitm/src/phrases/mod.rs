//! What the text, the browser, the page and Markdown all say about a report.
//!
//! In a sentence, names and commands stand between backticks.

mod bytes;
pub mod changes;
pub mod layout;
pub mod names;
pub mod recording;
pub mod story;
pub mod subject;
pub mod tables;

use std::borrow::Cow;
use std::fmt::Display;

use anstyle::Style;
pub use bytes::Subject;

use crate::terminal::style::{ADVICE, FAINT, WARNING};

/// A sentence with a label, such as `Try: move flags off this line`.
pub struct Remark {
    pub label: String,
    pub tone: Tone,
    pub text: String,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Fact,
    Warning,
    Advice,
}

impl Tone {
    pub fn style(self) -> Style {
        match self {
            Self::Fact => FAINT,
            Self::Warning => WARNING,
            Self::Advice => ADVICE,
        }
    }
}

impl Remark {
    pub fn new(label: impl Into<String>, text: impl Display) -> Self {
        Self { label: label.into(), tone: Tone::Fact, text: text.to_string() }
    }

    fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    /// The label as it stands before the text.
    pub fn lead(&self) -> String {
        if self.label.is_empty() { String::new() } else { format!("{}: ", self.label) }
    }
}

pub fn join(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts).join(", ")
}

/// `a`, `a and b`, `a, b and 3 more`.
pub fn some_of(mut parts: Vec<String>, most: usize) -> String {
    if parts.len() > most {
        let rest = parts.drain(most..).count();
        parts.push(format!("{rest} more"));
    }
    match parts.pop() {
        Some(last) if !parts.is_empty() => format!("{} and {last}", parts.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// The parts of a sentence, each with whether it is code. Backticks that do not pair are text.
pub fn parts(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let are_paired = text.matches('`').count().is_multiple_of(2);
    text.split(move |c| c == '`' && are_paired).zip([false, true].into_iter().cycle())
}

/// Text of bounded length, for outputs that have a largest size.
pub fn clipped(text: &str) -> Cow<'_, str> {
    const LONGEST: usize = 2000;
    match text.split_at(text.floor_char_boundary(LONGEST)) {
        (all, "") => all.into(),
        (start, _) => format!("{start}…").into(),
    }
}
