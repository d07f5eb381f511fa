//! A line or a finding, and where its bytes are.

use std::ops::Range;

use hitm_core::report::{Finding, Fold, Marks, Taker, Usage};

/// A line, or all lines of a finding.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub usage: &'a Usage,
    /// The finding, if it is one.
    pub finding: Option<&'a Finding>,
}

impl<'a> From<&'a Finding> for Subject<'a> {
    fn from(finding: &'a Finding) -> Self {
        Self { usage: &finding.usage, finding: Some(finding) }
    }
}

impl<'a> From<&'a Usage> for Subject<'a> {
    fn from(usage: &'a Usage) -> Self {
        Self { usage, finding: None }
    }
}

impl<'a> Subject<'a> {
    /// Who takes its lock, if it is about one.
    pub fn takers(self) -> &'a [Taker] {
        self.finding.map_or(&[], |finding| &finding.takers)
    }

    /// How many lines it covers.
    pub fn line_count(self) -> u64 {
        self.finding.map_or(1, |finding| finding.line_count)
    }

    /// The bytes of some of its accesses. Objects lie differently in their lines, so a finding of
    /// many counts bytes in its struct, and has none for other data.
    pub fn bytes(self, fold: &Fold) -> String {
        let access = fold.costliest();
        let is_named = access.variable.is_some() || access.type_name.is_some();
        let has_any_element = access.field.as_ref().is_some_and(|field| field.contains("[]"));
        match self.finding.filter(|finding| finding.line_count > 1) {
            Some(Finding { type_name: None, .. }) if !is_named => {
                spans(&fold.spans(|it| it.offset))
            }
            Some(finding) if finding.type_name == access.type_name && !has_any_element => {
                spans(&fold.spans(|it| it.type_offset))
            }
            Some(_) => String::new(),
            None => spans(&fold.spans(|it| it.offset)),
        }
    }

    /// What is done to each byte of the line.
    ///
    /// A saved report may have no picture. Its listed accesses stand in if they are all of one line's.
    pub fn marks(self, line_size: u64) -> Option<Marks> {
        let Usage { picture, accesses, omitted_accesses, .. } = self.usage;
        if let Some(picture) = picture {
            return Some(picture.bytes.clone());
        }
        let touched = accesses.iter().map(|access| {
            Some((Fold::from(access).spans(|it| it.offset).pop()?, access.operation))
        });
        let touched: Vec<_> = touched.collect::<Option<_>>()?;
        (self.line_count() == 1 && *omitted_accesses == 0)
            .then(|| Marks::of(line_size, touched.into_iter()))
    }
}

/// `8`, `0-7`, `0-7,32-39`, `0-7,..`.
pub fn spans(spans: &[Range<u64>]) -> String {
    let span = |it: &Range<u64>| match it.end.saturating_sub(it.start) {
        0 | 1 => it.start.to_string(),
        _ => format!("{}-{}", it.start, it.end - 1),
    };
    match spans {
        [first, _, _, ..] => format!("{},..", span(first)),
        _ => Vec::from_iter(spans.iter().map(span)).join(","),
    }
}
