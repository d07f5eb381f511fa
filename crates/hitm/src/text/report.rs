//! The report as text: the answer first.

use std::io::{self, Write};

use hitm_core::report::{Finding, NewLayout, Report, SourceUse, Verdict};
use hitm_support::text::wording::thousands;

use super::{paragraph, remarks, summary, write_table};
use crate::phrases::recording::{self, Listed};
use crate::phrases::{Remark, Subject, layout, story, subject, tables};
use crate::terminal::style::{FAINT, PLAIN};

const INDENT: usize = 3;
/// What a report keeps to unless more is asked for: its lines, and how many go to warnings and notes.
const MOST_LINES: usize = 70;
const MOST_CAVEAT_LINES: usize = 14;
const MOST_NOTE_LINES: usize = 10;
const MOST_EXPLAINED: usize = 5;
/// How many of a finding's costliest accesses are listed, usually and when more is asked for.
const ROWS: usize = 4;
const ALL_ROWS: usize = 12;

/// Lists every finding, and goes into as many as fit, or all if `--top` chose them.
pub fn write(out: &mut dyn Write, listed: &Listed) -> io::Result<()> {
    let Listed { name, report, is_chosen, .. } = listed;
    let limit = |usual| if *is_chosen { usize::MAX } else { usual };
    let (mut head, mut foot) = (Vec::new(), Vec::new());
    paragraph(&mut head, "", PLAIN, &recording::heading(name, report))?;
    summary(&mut head, &report.summary)?;
    some_remarks(&mut head, recording::caveats(report), limit(MOST_CAVEAT_LINES))?;
    if !report.findings.is_empty() {
        writeln!(head)?;
        write_table(&mut head, &tables::findings(&report.findings, report.evidence), 1)?;
    }
    if let Some(left_out) = listed.left_out() {
        paragraph(&mut head, " ", PLAIN, &left_out)?;
    }
    let totals =
        [sources("All loads", &report.totals.sources, listed), recording::line_counts(report)];
    remarks(&mut foot, 0, totals.into_iter().flatten())?;
    some_remarks(&mut foot, recording::footnotes(report), limit(MOST_NOTE_LINES))?;
    out.write_all(&head)?;

    // Two lines are kept for what stands before the foot.
    let mut room = limit(MOST_LINES).saturating_sub(lines(&head) + lines(&foot) + 2);
    let (mut explained, mut laid_out) = (0, Vec::new());
    for finding in report.findings.iter().take(limit(MOST_EXPLAINED)) {
        let mut block = b"\n".to_vec();
        explain(&mut block, explained + 1, finding, listed, &mut laid_out)?;
        let Some(left) = room.checked_sub(lines(&block)) else { break };
        out.write_all(&block)?;
        (room, explained) = (left, explained + 1);
    }
    let all = report.findings.len();
    if explained < all || !foot.is_empty() {
        writeln!(out)?;
    }
    if explained < all {
        writeln!(out, "{FAINT}`--top {all}` goes into every finding listed.{FAINT:#}")?;
    }
    out.write_all(&foot)
}

fn lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}

/// As many as fit some lines, and how many do not.
fn some_remarks(out: &mut Vec<u8>, all: Vec<Remark>, most_lines: usize) -> io::Result<()> {
    let (start, mut left) = (out.len(), all.len() as u64);
    for remark in all {
        let end = out.len();
        remarks(out, 0, [remark])?;
        if end > start && lines(&out[start..]) >= most_lines {
            out.truncate(end);
            return writeln!(out, "{} more did not fit: `--top N` shows all.", thousands(left));
        }
        left -= 1;
    }
    Ok(())
}

fn sources(label: &str, sources: &[SourceUse], listed: &Listed) -> Option<Remark> {
    match listed.is_chosen {
        true => subject::sources(label, sources),
        false => subject::main_sources(label, sources),
    }
}

/// `laid_out` are the new layouts that earlier findings have shown.
fn explain<'a>(
    out: &mut dyn Write,
    number: usize,
    finding @ Finding { usage, what, .. }: &'a Finding,
    listed: &Listed,
    laid_out: &mut Vec<&'a NewLayout>,
) -> io::Result<()> {
    let (it, report): (Subject, &Report) = (finding.into(), &listed.report);
    let title = format!("#{number} {what} ({}, {})", usage.verdict, subject::cost(usage));
    summary(out, &title)?;
    remarks(out, INDENT, story::tell(it).into_iter().chain([subject::advice(finding)]))?;
    for changed in layout::changed_types(finding) {
        if !laid_out.contains(&changed) {
            remarks(out, INDENT, layout::old_and_new(finding, changed))?;
            laid_out.push(changed);
        }
    }
    remarks(out, INDENT, subject::patch(finding))?;

    let (main, rest) = usage.main_folds(if listed.is_chosen { ALL_ROWS } else { ROWS });
    if !main.is_empty() {
        write_table(out, &tables::accesses(it, &main, report.evidence, false), INDENT + 2)?;
    }
    if let Some(omitted) = subject::omitted(usage, &rest) {
        writeln!(out, "{:INDENT$}  {FAINT}{omitted}{FAINT:#}", "")?;
    }
    // The neighbours matter where they are to be parted, unless the new layout has shown them.
    let is_parted = matches!(usage.verdict, Verdict::FalseSharing | Verdict::Mixed)
        && layout::changed_types(finding).is_empty();
    remarks(out, INDENT, layout::line(it).filter(|_| is_parted || listed.is_chosen))?;
    remarks(out, INDENT, subject::facts(it, report))?;
    remarks(out, INDENT, sources("Served by", &usage.sources, listed))
}
