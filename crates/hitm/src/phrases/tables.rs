//! The tables of findings and of accesses.

use hitm_core::Node;
use hitm_core::report::{Evidence, Finding, Fold, Taker, Transfers, Usage, Verdict};
use hitm_support::text::wording::{percent, share, thousands};

use super::subject::{cost, is_weak};
use super::{Subject, names};
use crate::terminal::style;
use crate::terminal::table::Column::{Left, Names, Right, Spare};
use crate::terminal::table::{Cell, Column, Table};

/// What a share is called. A thread also waits for lines that nobody fights over.
pub fn share_heading(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::Hardware => "cost",
        Evidence::Timer => "waiting",
    }
}

/// The cells under `transfers` and `remote`.
pub fn transfer_cells(transfers: Option<Transfers>) -> [Cell; 2] {
    let remote =
        transfers.filter(|it| it.remote > 0).map(|it| percent(share(it.remote, it.total())));
    [transfers.map(|it| thousands(it.total())), remote].map(|it| it.unwrap_or_default().into())
}

/// A table for [`overview_row`]s, with these first and fourth columns.
pub fn overview(label: (&str, Column), what: &str, evidence: Evidence) -> Table {
    Table::new(&[
        label,
        (share_heading(evidence), Right),
        ("verdict", Left),
        (what, Names),
        ("transfers", Right),
        ("remote", Right),
    ])
}

/// One row for each finding, in order.
pub fn findings(findings: &[Finding], evidence: Evidence) -> Table {
    let mut table = overview(("#", Right), "what", evidence);
    for (number, Finding { what, usage, .. }) in (1..).zip(findings) {
        table.row(overview_row(number, what, usage));
    }
    table
}

/// The row of a finding or a line: a label, cost, verdict, what, transfers and remote.
pub fn overview_row(label: impl Into<Cell>, what: &str, usage: &Usage) -> Vec<Cell> {
    let verdict = Cell(verdict(usage), style::of_verdict(usage.verdict));
    let transfers = usage.transfers.filter(|_| usage.verdict != Verdict::RemoteMemory);
    let cells = [label.into(), cost(usage).into(), verdict, what.into()];
    cells.into_iter().chain(transfer_cells(transfers)).collect()
}

/// The verdict, marked if its evidence is weak.
pub fn verdict(usage: &Usage) -> String {
    format!("{}{}", usage.verdict, if is_weak(usage) { " (weak)" } else { "" })
}

/// One row for each fold, in order. The source line and the latency are those of its costliest access.
pub fn accesses(subject: Subject, folds: &[Fold], evidence: Evidence, has_latency: bool) -> Table {
    let mut table = Table::new(&[
        ("bytes", Left),
        ("field", Names),
        ("access", Left),
        ("threads", Right),
        ("samples", Spare),
        (share_heading(evidence), Right),
        ("p50/p99", Spare),
        ("code", Names),
    ]);
    // The threads, and then the bytes.
    table.expendable = vec![3, 0];
    for fold in folds {
        let (access, threads) = (fold.costliest(), fold.threads().len());
        let latency = access.p50_cycles.zip(access.p99_cycles).filter(|_| has_latency);
        table.row([
            subject.bytes(fold).into(),
            names::of_fold(subject, fold).into(),
            operation(fold).into(),
            if threads == 0 { "".into() } else { threads.into() },
            // A timer sample counts for each access near it, so their sum means little.
            if evidence == Evidence::Timer { "".into() } else { thousands(fold.samples()).into() },
            if fold.share() > 0.0 { percent(fold.share()).into() } else { "".into() },
            latency.map(|(p50, p99)| format!("{p50}/{p99}")).unwrap_or_default().into(),
            (names::code(&access.code) + if fold.is_code_inferred() { "?" } else { "" }).into(),
        ]);
    }
    table
}

/// One row for each function that takes a lock.
pub fn takers(takers: &[Taker], evidence: Evidence) -> Table {
    let mut table = Table::new(&[(share_heading(evidence), Right), ("taken in", Names)]);
    takers
        .iter()
        .for_each(|it| table.row([percent(it.share).into(), names::code(&it.code).into()]));
    table
}

/// What some accesses do. Those to a lock all serve to take or release it.
pub fn operation(fold: &Fold) -> String {
    if fold.is_lock() { "lock".into() } else { fold.operation().to_string() }
}

/// What a route's end is called.
pub fn node(node: Option<Node>) -> String {
    node.map_or("unknown node".into(), |node| format!("node {node}"))
}
