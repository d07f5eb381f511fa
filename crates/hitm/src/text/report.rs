//! The report as text: the answer first.

use std::io::{self, Write};

use hitm_core::report::Finding;
use hitm_support::text::wording::thousands;

use super::finding::{self, sources};
use super::{paragraph, remarks, summary, write_table};
use crate::phrases::recording::{self, Listed};
use crate::phrases::{Remark, subject, tables};
use crate::terminal::style::{FAINT, PLAIN};

/// What a report keeps to unless more is asked for: its lines, and how many go to warnings and notes.
const MOST_LINES: usize = 70;
const MOST_CAVEAT_LINES: usize = 14;
const MOST_NOTE_LINES: usize = 10;
const MOST_EXPLAINED: usize = 5;
const WORTH_A_PATCH: f64 = 0.01;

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
    let room = MOST_LINES.saturating_sub(lines(&head) + lines(&foot) + 2);
    let (explained, body) = if *is_chosen {
        (report.findings.len(), explain(listed, &Vec::from_iter(0..report.findings.len()))?)
    } else {
        explain_within(listed, room)?
    };
    out.write_all(&body)?;
    let all = report.findings.len();
    if explained < all || !foot.is_empty() {
        writeln!(out)?;
    }
    if explained < all {
        writeln!(out, "{FAINT}`--top {all}` goes into every finding listed.{FAINT:#}")?;
    }
    out.write_all(&foot)
}

/// How many findings fit some lines, and their text. The costliest that a patch can mend comes
/// second in line, since it is the one to act on first.
fn explain_within(listed: &Listed, room: usize) -> io::Result<(usize, Vec<u8>)> {
    let findings = &listed.report.findings;
    let is_worth_a_patch =
        |it: &Finding| it.usage.share >= WORTH_A_PATCH && subject::patch(it).is_some();
    let mendable = findings.iter().position(is_worth_a_patch);
    let mut order = Vec::from_iter(0..findings.len());
    // Other lines of the same data have much the same story.
    let data = |it: &'_ Finding| (it.variable.clone(), it.type_name.clone(), it.fields.clone());
    let is_repeat = |position: usize| {
        let is_named =
            findings[position].variable.is_some() || !findings[position].fields.is_empty();
        is_named && findings[..position].iter().any(|it| data(it) == data(&findings[position]))
    };
    order.retain(|&at| !(is_repeat(at) && subject::is_weak(&findings[at].usage)));
    order
        .sort_by_key(|&at| (at > 0 && Some(at) != mendable, Some(at) != mendable && is_repeat(at)));
    let (mut chosen, mut text) = (Vec::new(), Vec::new());
    for position in order.into_iter().take(MOST_EXPLAINED) {
        let mut more = [&chosen[..], &[position]].concat();
        more.sort_unstable();
        match explain(listed, &more)? {
            longer if lines(&longer) <= room => (chosen, text) = (more, longer),
            _ if position > 0 && Some(position) == mendable => {}
            _ => break,
        }
    }
    Ok((chosen.len(), text))
}

fn explain(listed: &Listed, positions: &[usize]) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    for (done, &position) in positions.iter().enumerate() {
        writeln!(text)?;
        finding::write(&mut text, listed, position, &positions[..done])?;
    }
    Ok(text)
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
