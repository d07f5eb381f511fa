//! The columns of `c2c report`'s two tables, with perf's headings and least widths.

use hitm_support::text::put::Put;
use hitm_support::text::wording::share;

use crate::c2c::counts::Counter;
use crate::c2c::counts::Counter::*;
use crate::c2c::model::{Row, RowCode, SharedLine};
use crate::c2c::{C2c, Grouping, Metric};
use crate::layout::grid::{Column, Side};

/// How many of the Pareto table's columns a banner has.
pub const BANNER_COLUMNS: usize = 7;
/// Symbols and source lines are cut here without `--full-symbols`.
const NAME_WIDTH: usize = 30;
/// A line with its index.
type Listed<'a> = (usize, &'a SharedLine<'a>);

/// A row of the Pareto table.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Banner(usize, &'a SharedLine<'a>),
    Row(&'a Row<'a>),
}

fn percent(text: &mut Vec<u8>, value: f64) -> &mut Vec<u8> {
    text.fixed(value, 2).put("%")
}

fn address(text: &mut Vec<u8>, value: u64) -> &mut Vec<u8> {
    text.put("0x").hex(value, 0)
}

pub fn of_lines(c2c: &C2c) -> Vec<Column<'_, Listed<'_>>> {
    let sum = |heading, width, counters: &'static [Counter]| {
        Column::new(heading, width, move |(_, line): Listed, text| {
            text.decimal(line.counts.sum(counters), 0)
        })
    };
    let title = match c2c.options.double_lines {
        true => "------- Double-Cacheline -------",
        false => "----------- Cacheline ----------",
    };
    let (above, heading) = match c2c.metric {
        Metric::Hitms => ("Tot", "Hitm"),
        Metric::LocalHitms => ("Lcl", "Hitm"),
        Metric::RemoteHitms => ("Rmt", "Hitm"),
        Metric::Peers => ("Peer", "Snoop"),
    };
    let metric = c2c.metric.counters();
    let part = |line: &SharedLine| 100.0 * share(line.counts.sum(metric), c2c.totals.sum(metric));
    let mut columns = vec![
        Column::new("Index", 5, |(index, _): Listed, text| text.decimal(index as u64, 0)),
        Column::new("Address", 18, |it: Listed, text| address(text, it.1.address)).under(title, 3),
        Column::new("Node", 4, |it: Listed, text| text.put(it.1.home.nodes)),
        Column::new("PA cnt", 6, |it: Listed, text| text.decimal(it.1.home.physical_lines, 0)),
        Column::new(heading, 7, move |it: Listed, text| percent(text, part(it.1))).under(above, 1),
    ];
    let (title, [local, remote], both) = match c2c.metric {
        Metric::Peers => ("------- Load Peer -------", ["Local", "Remote"], Metric::Peers),
        _ => ("------- Load Hitm -------", ["LclHitm", "RmtHitm"], Metric::Hitms),
    };
    columns.extend([
        sum("Total", 7, both.counters()).under(title, 3),
        sum(local, 7, &both.counters()[..1]),
        sum(remote, 7, &both.counters()[1..]),
        sum("records", 7, &[Records]).under("Total", 1),
        sum("Loads", 7, &[Loads]).under("Total", 1),
        sum("Stores", 7, &[Stores]).under("Total", 1),
        sum("L1Hit", 7, &[StoreL1Hits]).under("--------- Stores --------", 3),
        sum("L1Miss", 7, &[StoreL1Misses]),
        sum("N/A", 7, &[StoresWithoutLevel]),
        sum("FB", 7, &[FillBufferHits]).under("----- Core Load Hit -----", 3),
        sum("L1", 7, &[L1Hits]),
        sum("L2", 7, &[L2Hits]),
        sum("LclHit", 8, &[LlcHits]).under("- LLC Load Hit --", 2),
        sum("LclHitm", 7, &[LocalHitms]),
        sum("RmtHit", 8, &[RemoteHits]).under("- RMT Load Hit --", 2),
        sum("RmtHitm", 7, &[RemoteHitms]),
        sum("Lcl", 8, &[LocalDram]).under("--- Load Dram ----", 2),
        sum("Rmt", 8, &[RemoteDram]),
    ]);
    columns
}

/// A column that is empty in banners.
fn of_rows<'a>(
    heading: &str,
    width: usize,
    cell: impl for<'t> Fn(&Row, &'t mut Vec<u8>) -> &'t mut Vec<u8> + 'a,
) -> Column<'a, Entry<'a>> {
    Column::new(heading, width, move |entry, text| match entry {
        Entry::Banner(..) => text,
        Entry::Row(row) => cell(row, text),
    })
}

fn names<'a>(column: Column<'a, Entry<'a>>) -> Column<'a, Entry<'a>> {
    column.aligned(Side::Right, Side::Left)
}

pub fn of_pareto(c2c: &C2c) -> Vec<Column<'_, Entry<'_>>> {
    let has = |grouping| c2c.options.grouping.contains(&grouping);
    let (has_code, is_peers) = (has(Grouping::Instruction), c2c.metric == Metric::Peers);
    let [remote, local] =
        if is_peers { ["rmt peer", "lcl peer"] } else { ["rmt hitm", "lcl hitm"] };
    let widest = if c2c.options.full_symbols { usize::MAX } else { NAME_WIDTH };
    let of_code = |heading, name: fn(&RowCode) -> &str| {
        names(of_rows(heading, 0, move |row, text| text.put(name(&c2c.codes[row.code as usize]))))
    };
    let cycles =
        |heading, kind: usize| of_rows(heading, 8, move |it, text| text.fixed(it.cycles[kind], 0));
    let thread =
        of_rows("Tid", 0, |it, text| text.show(format_args!("{:>7}:{}", it.tid, it.command)));
    let mut columns = Vec::from(banner_columns(c2c.metric));
    let mut add = |is_shown: bool, column| columns.extend(is_shown.then_some(column));
    add(true, of_rows("Node", 4, |row, text| text.put(row.home.nodes)));
    add(true, of_rows("PA cnt", 6, |row, text| text.decimal(row.home.physical_lines, 0)));
    add(has(Grouping::Process), of_rows("Pid", 7, |row, text| text.show(row.pid)));
    add(has(Grouping::Thread), names(thread));
    add(has_code, of_rows("Code address", 18, |row, text| address(text, row.ip)));
    add(true, cycles(remote, 0).under("---------- cycles ----------", 3));
    add(true, cycles(local, 1));
    add(true, cycles("load", 2));
    let records = of_rows("records", 7, |row, text| text.decimal(row.records, 0));
    add(true, records.under("Total", 1));
    add(true, of_rows("cnt", 8, |row, text| text.decimal(row.cpu_count as u64, 0)).under("cpu", 1));
    add(has_code, of_code("Symbol", |code| &code.symbol).at_most(widest));
    add(has_code || has(Grouping::Object), of_code("Object", |it| &it.object).under("Shared", 1));
    add(has_code && c2c.options.source, of_code("Source:Line", |it| &it.source).at_most(widest));
    add(true, users(c2c).aligned(Side::Left, Side::Left));
    columns
}

fn banner_columns<'a>(metric: Metric) -> [Column<'a, Entry<'a>>; BANNER_COLUMNS] {
    let part = |heading, number: usize| {
        Column::new(heading, 7, move |entry, text| match entry {
            Entry::Banner(_, line) => text.decimal(line.counts[metric.of_banner()[number]], 0),
            Entry::Row(row) => percent(text, share(100 * row.parts[number].0, row.parts[number].1)),
        })
    };
    let (title, remote, local) = match metric {
        Metric::Peers => ("-- Peer Snoop --", "Rmt", "Lcl"),
        _ => ("----- HITM -----", "RmtHitm", "LclHitm"),
    };
    let number = Column::new("Num", 5, |entry, text| match entry {
        Entry::Banner(index, _) => text.decimal(index as u64, 0),
        Entry::Row(..) => text,
    });
    let offset = Column::new("Offset", 18, |entry, text| match entry {
        Entry::Banner(_, line) => address(text, line.address),
        Entry::Row(row) => address(text, row.offset),
    });
    [
        number,
        part(remote, 0).under(title, 2),
        part(local, 1),
        part("L1 Hit", 2).under("------- Store Refs ------", 3),
        part("L1 Miss", 3),
        part("N/A", 4),
        offset.under("--------- Data address ---------", 3),
    ]
}

fn users(c2c: &C2c) -> Column<'_, Entry<'_>> {
    let heading = match (c2c.options.node_detail, c2c.metric) {
        (0, _) => "Node",
        (1, Metric::Peers) => "Node{cpus %peers %stores}",
        (1, _) => "Node{cpus %hitms %stores}",
        _ => "Node{cpu list}",
    };
    of_rows(heading, 0, |row, text| text.put(row.users))
}
