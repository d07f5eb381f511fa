//! The report as text: the answer first.

use std::io::{self, Write};

use hitm_support::text::wording::thousands;

use super::finding::{self, sources};
use super::{paragraph, remarks, summary, write_table};
use crate::phrases::recording::{self, Listed};
use crate::phrases::{Remark, tables};
use crate::terminal::style::{FAINT, PLAIN};

/// What a report keeps to unless more is asked for: its lines, and how many go to warnings and notes.
const MOST_LINES: usize = 70;
const MOST_CAVEAT_LINES: usize = 14;
const MOST_NOTE_LINES: usize = 10;
const MOST_EXPLAINED: usize = 5;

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
    let totals = [
        sources("All loads", &report.totals.sources, listed),
        recording::line_counts(report).filter(|_| *is_chosen || report.findings.is_empty()),
    ];
    remarks(&mut foot, 0, totals.into_iter().flatten())?;
    some_remarks(&mut foot, recording::footnotes(report), limit(MOST_NOTE_LINES))?;
    out.write_all(&head)?;

    // Two lines are kept for what stands before the foot.
    let mut room = limit(MOST_LINES).saturating_sub(lines(&head) + lines(&foot) + 2);
    let (mut explained, all) = (0, report.findings.len());
    while explained < all.min(limit(MOST_EXPLAINED)) {
        let mut block = b"\n".to_vec();
        finding::write(&mut block, listed, explained)?;
        let Some(left) = room.checked_sub(lines(&block)) else { break };
        out.write_all(&block)?;
        (room, explained) = (left, explained + 1);
    }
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
