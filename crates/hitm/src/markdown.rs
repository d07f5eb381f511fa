//! A report or a comparison as GitHub's Markdown, for a pull request.
//!
//! Any word but a plain one is set as code, so that no name becomes markup, a link or a mention.

use hitm_core::diff::Status;
use hitm_core::report::{Finding, Report};

use crate::phrases::changes::{self, Comparison};
use crate::phrases::recording::{self, Listed};
use crate::phrases::{Remark, Subject, Tone, clipped, layout, parts, story, subject, tables};
use crate::terminal::table::{Column, Table};

/// GitHub refuses a comment of more than 65,536 characters. Findings are explained up to this size.
const MOST_BYTES: usize = 60_000;
const MOST_EXPLAINED: usize = 5;
const ROWS: usize = 8;

pub fn report(listed @ Listed { name, report, is_chosen, .. }: &Listed) -> String {
    let mut blocks = vec![
        format!("### hitm: {}", prose(&report.summary)),
        prose(&recording::heading(name, report)),
    ];
    blocks.extend(recording::caveats(report).iter().map(remark));
    blocks.push(table(&tables::findings(&report.findings, report.evidence)));
    blocks.extend(listed.left_out().as_deref().map(prose));
    let most = if *is_chosen { usize::MAX } else { MOST_EXPLAINED };
    let findings = (1..).zip(&report.findings).take(most);
    let findings = findings.map(|(number, finding)| explain(number, "", finding, report));
    document(blocks, findings, recording::footnotes(report))
}

pub fn diff(comparison: &Comparison) -> String {
    let listed = comparison.listed();
    let mut blocks = vec![format!("### hitm: {}", prose(&comparison.diff.summary))];
    blocks.push(list(comparison.headings()));
    blocks.extend(comparison.warnings().map(|warning| remark(&warning)));
    blocks.push(table(&changes::table(&listed, comparison.diff.evidence)));
    let regressions =
        (1..).zip(&listed).filter(|it| matches!(it.1.status, Status::New | Status::Worse));
    let findings = regressions.take(MOST_EXPLAINED).filter_map(|(number, change)| {
        let (finding, report) = comparison.finding(change)?;
        Some(explain(number, &format!("{}: ", change.status), finding, report))
    });
    document(blocks, findings, comparison.notes())
}

/// Some blocks, as many of the findings as fit, and the notes.
fn document(
    mut blocks: Vec<String>,
    findings: impl Iterator<Item = String>,
    notes: Vec<Remark>,
) -> String {
    let notes = if notes.is_empty() { String::new() } else { format!("---\n\n{}", list(notes)) };
    let mut size = notes.len() + blocks.iter().map(String::len).sum::<usize>();
    for finding in findings {
        size += finding.len();
        if size > MOST_BYTES {
            blocks.push("There is no room to go into more findings.".into());
            break;
        }
        blocks.push(finding);
    }
    blocks.push(notes);
    paragraphs(blocks) + "\n"
}

fn paragraphs(mut blocks: Vec<String>) -> String {
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

fn explain(number: usize, status: &str, finding: &Finding, report: &Report) -> String {
    let (it, usage): (Subject, _) = (finding.into(), &finding.usage);
    let (what, verdict) =
        (code(&finding.what), format!("{}, {}", usage.verdict, subject::cost(usage)));
    let mut blocks =
        vec![format!("#### {number}. {what} ({})", prose(&format!("{status}{verdict}")))];
    blocks.extend(story::tell(it).iter().chain([&subject::advice(finding)]).map(remark));
    let layouts =
        layout::changed_types(finding).into_iter().flat_map(|it| layout::old_and_new(finding, it));
    blocks.push(list(layouts.map(as_code).chain(subject::patch(finding))));

    let (main, rest) = usage.main_folds(ROWS);
    let facts = layout::line(it).map(as_code).into_iter().chain(subject::all_facts(it, report));
    blocks.extend([
        "<details><summary>Accesses</summary>".into(),
        table(&tables::accesses(it, &main, report.evidence, false)),
        subject::omitted(usage, &rest).as_deref().map(prose).unwrap_or_default(),
        list(facts.chain(subject::sources("Served by", &usage.sources))),
        "</details>".into(),
    ]);
    paragraphs(blocks)
}

fn as_code(remark: Remark) -> Remark {
    Remark { text: crate::phrases::names::quoted(&remark.text), ..remark }
}

fn remark(Remark { label, tone, text }: &Remark) -> String {
    match (label.is_empty(), tone) {
        (true, _) => prose(text),
        (_, Tone::Fact) => format!("{label}: {}", prose(text)),
        (_, Tone::Warning | Tone::Advice) => format!("**{label}:** {}", prose(text)),
    }
}

fn list(remarks: impl IntoIterator<Item = Remark>) -> String {
    Vec::from_iter(remarks.into_iter().map(|it| format!("- {}", remark(&it)))).join("\n")
}

fn table(table: &Table) -> String {
    if table.rows.len() == 1 {
        return String::new();
    }
    let widths = table.widths(usize::MAX);
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let row = |row| {
        let cells = table.cells(row, &widths).map(|(cell, column, _)| match column {
            _ if row == 0 => cell.0.clone(),
            // A bar ends its cell even inside code, and parsers differ on a backslash before it.
            Column::Names => code(&cell.0).replace("\\|", "\\ |").replace('|', "\\|"),
            _ => escaped(&cell.0),
        });
        line(cells.collect())
    };
    let rule =
        table.cells(0, &widths).map(|it| if it.1.is_figure() { "--:" } else { "---" }.into());
    let head = [row(0), line(rule.collect())];
    Vec::from_iter(head.into_iter().chain((1..table.rows.len()).map(row))).join("\n")
}

fn prose(text: &str) -> String {
    let (text, mut markdown) = (clipped(text), String::new());
    for (part, is_code) in parts(&text).filter(|(part, _)| !part.is_empty()) {
        let part = match is_code {
            true => code(part),
            false => Vec::from_iter(part.split(' ').map(word)).join(" "),
        };
        // The fences of two spans must not run together.
        let would_join = markdown.ends_with('`') && part.starts_with('`');
        markdown.extend([if would_join { " " } else { "" }, &part]);
    }
    markdown.trim_start().into()
}

fn word(text: &str) -> String {
    let opened = text.trim_start_matches('(');
    let core = opened.trim_end_matches(['.', ',', ';', ':', ')']);
    let is_word = core.chars().all(|c| c.is_alphanumeric() || "'-".contains(c));
    let is_figure = core.chars().all(|c| c.is_ascii_digit() || ".,%<>~/".contains(c));
    // GitHub links `GH-1` to an issue.
    match (is_word && !core.starts_with("--") && !core.to_lowercase().contains("gh-")) || is_figure
    {
        true => escaped(text),
        false => [&text[..text.len() - opened.len()], &code(core), &opened[core.len()..]].concat(),
    }
}

/// For plain words and figures.
fn escaped(text: &str) -> String {
    text.replace('<', "\\<").replace('>', "\\>").replace('~', "\\~")
}

fn code(text: &str) -> String {
    let text = clipped(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    if text.is_empty() { String::new() } else { format!("{fence}{space}{text}{space}{fence}") }
}
