//! One finding as text: its story, what to do, and then the evidence.

use std::io::{self, Write};

use hitm_core::report::{Finding, Fold, SourceUse, Verdict};

use super::{remarks, summary, write_table};
use crate::phrases::recording::Listed;
use crate::phrases::{Remark, Subject, layout, names, story, subject, tables};
use crate::terminal::style::FAINT;

const INDENT: usize = 3;
const TABLE_INDENT: usize = 5;
/// How many of a finding's costliest accesses are listed, usually and when more is asked for.
const ROWS: usize = 4;
const ALL_ROWS: usize = 12;
/// How many callers of its code are usually named.
const CALLERS: usize = 2;

pub fn sources(label: &str, sources: &[SourceUse], listed: &Listed) -> Option<Remark> {
    match listed.is_chosen {
        true => subject::sources(label, sources),
        false => subject::main_sources(label, sources),
    }
}

/// The finding at a position. What those at `earlier` positions have said of a fix is not repeated.
pub fn write(
    out: &mut dyn Write,
    listed: &Listed,
    position: usize,
    earlier: &[usize],
) -> io::Result<()> {
    let findings = &listed.report.findings;
    let finding @ Finding { usage, what, .. } = &findings[position];
    let mut advice = subject::advice(finding);
    if let Some(same) =
        earlier.iter().find(|&&it| subject::advice(&findings[it]).text == advice.text)
    {
        advice.text = format!("the same as for #{}.", same + 1);
    }
    let earlier = Vec::from_iter(earlier.iter().map(|&position| &findings[position]));
    let verdict = format!("{}, {}", usage.verdict, subject::cost(usage));
    summary(out, &format!("#{} {what} ({verdict})", position + 1))?;
    remarks(out, INDENT, story::tell(finding.into()).into_iter().chain([advice]))?;
    for changed in layout::changed_types(finding) {
        if !earlier.iter().any(|it| layout::changed_types(it).contains(&changed)) {
            remarks(out, INDENT, layout::old_and_new(finding, changed))?;
        }
    }
    let is_first_patch = earlier.iter().all(|it| subject::patch(it).is_none());
    remarks(out, INDENT, subject::patch(finding).filter(|_| is_first_patch))?;
    evidence(out, finding, listed)
}

fn evidence(out: &mut dyn Write, finding: &Finding, listed: &Listed) -> io::Result<()> {
    let (Listed { report, is_chosen, .. }, Finding { usage, takers, .. }) = (listed, finding);
    let it = Subject::from(finding);
    let (main, rest) = usage.main_folds(if *is_chosen { ALL_ROWS } else { ROWS });
    // How a lock's own code goes about it is no help. Who takes it is.
    let is_about_lock = usage.verdict == Verdict::TrueSharing && main.iter().all(Fold::is_lock);
    let lists_takers = is_about_lock && !takers.is_empty() && !is_chosen;
    let (table, omitted) = if lists_takers {
        let (first, others) = takers.split_at(ROWS.min(takers.len()));
        (tables::takers(first, report.evidence), subject::other_takers(finding, others))
    } else {
        let mut table = tables::accesses(it, &main, report.evidence, false);
        // The layout above counts from the type's start, which need not be the line's.
        let is_named = |fold: &Fold| !names::of_fold(it, fold).is_empty();
        if !is_chosen && !layout::changed_types(finding).is_empty() && main.iter().all(is_named) {
            table.rows[1..].iter_mut().for_each(|row| row[0].0.clear());
        }
        (table, subject::omitted(usage, &rest))
    };
    write_table(out, &table, TABLE_INDENT)?;
    if let Some(omitted) = omitted {
        writeln!(out, "{:TABLE_INDENT$}{FAINT}{omitted}{FAINT:#}", "")?;
    }

    // The neighbours matter where they are to be parted, unless the new layout has shown them.
    let is_parted = matches!(usage.verdict, Verdict::FalseSharing | Verdict::Mixed)
        && layout::changed_types(finding).is_empty();
    remarks(out, INDENT, layout::line(it).filter(|_| is_parted || *is_chosen))?;
    let facts = match is_chosen {
        true => subject::all_facts(it, report),
        false => subject::facts(it, report, subject::callers(it, CALLERS).take(1)),
    };
    remarks(out, INDENT, facts.into_iter().chain(sources("Served by", &usage.sources, listed)))
}
