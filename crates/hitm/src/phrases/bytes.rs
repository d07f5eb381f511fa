//! A line or a finding, and where its bytes are.

use std::ops::Range;

use hitm_core::report::{AccessUse, Finding, Fold, Marks, Usage};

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

impl Subject<'_> {
    /// How many lines it covers.
    pub fn line_count(self) -> u64 {
        self.finding.map_or(1, |finding| finding.line_count)
    }

    /// The bytes of some of its accesses. Objects lie differently in their lines, so a finding of
    /// many counts bytes in the struct.
    pub fn bytes(self, fold: &Fold) -> String {
        let is_typed = |access: &AccessUse| access.type_offset.is_some();
        let by_type = self.line_count() > 1 && self.usage.accesses.iter().any(is_typed);
        spans(&fold.spans(|access| if by_type { access.type_offset } else { access.offset }))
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
