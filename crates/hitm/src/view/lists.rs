//! The lists of the browser: findings, lines, accesses, readers and writers.

use std::collections::BTreeSet;

use hitm_core::report::{Fold, Report, Usage};
use hitm_core::symbols::brief;
use hitm_support::text::wording::{count, percent, thousands};

use super::details::{Item, written_bytes};
use super::functions::{self, Reader};
use super::list::List;
use crate::phrases::{Remark, Subject, join, names, recording, subject, tables};
use crate::terminal::table::Column::{Left, Names, Right, Spare};
use crate::terminal::table::Table;

/// How many names of its data a line's row has.
const NAMES_PER_LINE: usize = 3;

pub fn findings<'a>(heading: &str, report: &'a Report) -> List<'a> {
    let lead = [heading, &report.summary].map(|text| Remark::new("", text));
    let lead = lead.into_iter().chain(recording::caveats(report)).collect();
    let items = report.findings.iter().enumerate();
    let items = items.map(|(position, finding)| Item::Finding(position, finding.into()));
    let table = tables::findings(&report.findings, report.evidence);
    List::new("Findings".into(), lead, table, items.collect())
}

pub fn all_lines(report: &Report) -> List<'_> {
    let (listed, all) = (report.lines.len() as u64, report.totals.lines.values().sum());
    let lead = match all {
        0 => report.summary.clone(),
        _ if listed < all => {
            format!("{} of {}; --top lists more.", thousands(listed), count(all, "line"))
        }
        _ => format!("{}, costliest first.", count(all, "line")),
    };
    let lead = [Remark::new("", lead)].into_iter().chain(recording::caveats(report)).collect();
    lines("Lines".into(), lead, report.lines.iter().map(Subject::from).collect(), report)
}

/// The list that an item opens into. One access opens into code instead.
pub fn inside<'a>(item: &Item<'a>, report: &'a Report) -> Option<List<'a>> {
    Some(match item {
        Item::Finding(position, finding) => of_finding(*position, *finding, report),
        Item::Lines(subject) => folds(what(*subject), *subject, report),
        Item::Reader(reader) => writers(reader, report),
        Item::Writer(writer) => {
            let lead = format!(
                "Lines that {} waits on and {} writes.",
                brief(writer.reader.function),
                brief(writer.function)
            );
            let shared = writer.reader.lines.iter().map(|&line| line.into()).collect();
            lines(brief(writer.function), vec![Remark::new("", lead)], shared, report)
        }
        Item::Accesses(_, fold) if fold.accesses().len() == 1 => return None,
        Item::Accesses(subject, fold) => {
            let each = fold.accesses().iter().map(|&access| access.into()).collect();
            let lead = Remark::new("", "A row for each instruction and offset.");
            accesses(brief(fold.costliest().function_name()), vec![lead], *subject, each, report)
        }
    })
}

fn of_finding<'a>(position: usize, finding: Subject<'a>, report: &'a Report) -> List<'a> {
    let own = report.lines.iter().filter(|line| line.finding == Some(position));
    let subjects = Vec::from_iter([finding].into_iter().chain(own.map(Subject::from)));
    let (title, listed) = (format!("#{}", position + 1), subjects.len() as u64 - 1);
    if finding.line_count() == 1 || listed == 0 {
        return folds(title, finding, report);
    }
    let mut lead = Vec::from_iter(finding.finding.map(|it| Remark::new("", &it.what)));
    if listed < finding.line_count() {
        lead.push(Remark::new("", format!("{listed} of its lines are listed; --top lists more.")));
    }
    lines(title, lead, subjects, report)
}

fn what(subject: Subject) -> String {
    match subject.finding {
        Some(finding) => format!("all {}", count(finding.line_count, "line")),
        None => subject.usage.address.to_string(),
    }
}

/// The names of the data on a line, or else of its memory.
fn data(line: &Usage) -> String {
    let (main, _) = line.main_folds(NAMES_PER_LINE);
    let names = main.iter().map(|fold| names::of_fold(line.into(), fold));
    let mut seen = BTreeSet::new();
    let mut names = names.filter(|name| !name.is_empty() && seen.insert(name.clone()));
    let shown = join(names.by_ref().take(NAMES_PER_LINE));
    match names.next() {
        Some(_) => shown + ", ..",
        None if shown.is_empty() => line.mapping.clone().unwrap_or_default(),
        None => shown,
    }
}

fn lines<'a>(
    title: String,
    lead: Vec<Remark>,
    subjects: Vec<Subject<'a>>,
    report: &Report,
) -> List<'a> {
    let mut table = tables::overview(("line", Left), "data", report.evidence);
    table.columns.last_mut().into_iter().for_each(|remote| *remote = Spare);
    for &subject in &subjects {
        let data = if subject.finding.is_some() { String::new() } else { data(subject.usage) };
        table.row(tables::overview_row(what(subject), &data, subject.usage));
    }
    List::new(title, lead, table, subjects.into_iter().map(Item::Lines).collect())
}

fn folds<'a>(title: String, it: Subject<'a>, report: &Report) -> List<'a> {
    let omitted = subject::omitted(it.usage, &[]).map(|text| format!("These, {text}."));
    let lead = [subject::whereabouts(it, report).text].into_iter().chain(omitted);
    let lead = lead.map(|text| Remark::new("", text)).collect();
    accesses(title, lead, it, it.usage.folds(), report)
}

fn accesses<'a>(
    title: String,
    lead: Vec<Remark>,
    it: Subject<'a>,
    folds: Vec<Fold<'a>>,
    report: &Report,
) -> List<'a> {
    let table = tables::accesses(it, &folds, report.evidence, true);
    let costliest = (0..folds.len()).min_by(|&a, &b| folds[b].share().total_cmp(&folds[a].share()));
    let items = folds.into_iter().map(|fold| Item::Accesses(it, fold)).collect();
    List::new(title, lead, table, items).at(costliest.unwrap_or(0))
}

pub fn readers(report: &Report) -> List<'_> {
    let readers = functions::readers(report);
    let mut table = Table::new(&[
        (tables::share_heading(report.evidence), Right),
        ("reader", Names),
        ("lines", Right),
        ("samples", Right),
        ("transfers", Right),
        ("remote", Right),
    ]);
    for Reader { function, share, transfers, samples, lines } in &readers {
        let cells = [
            percent(*share).into(),
            brief(function).into(),
            lines.len().into(),
            thousands(*samples).into(),
        ];
        table.row(cells.into_iter().chain(tables::transfer_cells(*transfers)));
    }
    let lead = match readers[..] {
        [] => "No listed line is contended.",
        _ => "Functions that wait on the listed contended lines.",
    };
    let items = readers.into_iter().map(Item::Reader).collect();
    List::new("Functions".into(), vec![Remark::new("", lead)], table, items)
}

fn writers<'a>(reader: &Reader<'a>, report: &Report) -> List<'a> {
    let writers = reader.writers();
    let mut table = Table::new(&[
        (tables::share_heading(report.evidence), Right),
        ("writer", Names),
        ("bytes", Left),
        ("lines", Right),
        ("writes", Right),
    ]);
    for writer in &writers {
        table.row([
            percent(writer.reader.share).into(),
            brief(writer.function).into(),
            written_bytes(writer).into(),
            writer.reader.lines.len().into(),
            thousands(writer.writes).into(),
        ]);
    }
    let lead = format!(
        "The writers that {} waits for. A line with several counts for each.",
        brief(reader.function)
    );
    let items = writers.into_iter().map(Item::Writer).collect();
    List::new(brief(reader.function), vec![Remark::new("", lead)], table, items)
}
