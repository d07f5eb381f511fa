//! The columns of `c2c report`'s two tables, with perf's headings and least widths.

use hitm_core::Node;
use hitm_core::views::c2c::Counter::*;
use hitm_core::views::c2c::{C2c, Counter, Grouping, Home, Line, Metric, NodeUse, Row};
use hitm_core::wording::ranges;

use super::grid::{Column, Side};

/// How many of the Pareto table's columns a banner has.
pub const BANNER_COLUMNS: usize = 7;
/// Symbols and source lines are cut here without `--full-symbols`.
const NAME_WIDTH: usize = 30;
/// What `-N` takes for one node.
const NODE_WIDTH: usize = 21;

/// How much the last column says about the nodes that used a row.
#[derive(Clone, Copy)]
pub enum NodeDetail {
    Ids,
    Shares,
    Cpus,
}

/// The flags that shape the tables.
#[derive(Clone, Copy)]
pub struct Look {
    pub node_detail: NodeDetail,
    pub full_symbols: bool,
    pub double_lines: bool,
    pub source: bool,
}

/// A line with its index.
type Listed<'a> = (usize, &'a Line);

/// A row of the Pareto table.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Banner(usize, &'a Line),
    Row(&'a Line, &'a Row),
}

fn percent(value: f64) -> String {
    format!("{value:.2}%")
}

fn home_nodes(home: &Home) -> String {
    match home.nodes[..] {
        [] => "N/A".into(),
        _ => ranges(home.nodes.iter().map(|node| node.0.into())),
    }
}

pub fn of_lines(c2c: &C2c, look: Look) -> Vec<Column<'_, Listed<'_>>> {
    let sum = |heading, width, counters: &'static [Counter]| {
        Column::new(heading, width, move |(_, line): Listed| line.counts.sum(counters).to_string())
    };
    let title = match look.double_lines {
        true => "------- Double-Cacheline -------",
        false => "----------- Cacheline ----------",
    };
    let (above, heading) = match c2c.metric {
        Metric::Hitms => ("Tot", "Hitm"),
        Metric::LocalHitms => ("Lcl", "Hitm"),
        Metric::RemoteHitms => ("Rmt", "Hitm"),
        Metric::Peers => ("Peer", "Snoop"),
    };
    let share = |(_, line): Listed| percent(c2c.percent_of_metric(line));
    let mut columns = vec![
        Column::new("Index", 5, |(index, _): Listed| index.to_string()),
        Column::new("Address", 18, |it: Listed| format!("{:#x}", it.1.address)).under(title, 3),
        Column::new("Node", 4, |it: Listed| home_nodes(&it.1.home)),
        Column::new("PA cnt", 6, |it: Listed| it.1.home.physical_lines.to_string()),
        Column::new(heading, 7, share).under(above, 1),
    ];
    columns.extend(match c2c.metric {
        Metric::Peers => [
            sum("Total", 7, &[LocalPeers, RemotePeers]).under("------- Load Peer -------", 3),
            sum("Local", 7, &[LocalPeers]),
            sum("Remote", 7, &[RemotePeers]),
        ],
        _ => [
            sum("Total", 7, &[LocalHitms, RemoteHitms]).under("------- Load Hitm -------", 3),
            sum("LclHitm", 7, &[LocalHitms]),
            sum("RmtHitm", 7, &[RemoteHitms]),
        ],
    });
    columns.extend([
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
    cell: impl Fn(&Row) -> String + Sync + 'a,
) -> Column<'a, Entry<'a>> {
    Column::new(heading, width, move |entry| match entry {
        Entry::Banner(..) => String::new(),
        Entry::Row(_, row) => cell(row),
    })
}

fn names<'a>(column: Column<'a, Entry<'a>>) -> Column<'a, Entry<'a>> {
    column.aligned(Side::Right, Side::Left)
}

pub fn of_pareto(c2c: &C2c, look: Look) -> Vec<Column<'_, Entry<'_>>> {
    let has = |grouping| c2c.grouping.contains(&grouping);
    let (has_code, is_peers) = (has(Grouping::Instruction), c2c.metric == Metric::Peers);
    let [remote, local] =
        if is_peers { ["rmt peer", "lcl peer"] } else { ["rmt hitm", "lcl hitm"] };
    let widest = if look.full_symbols { usize::MAX } else { NAME_WIDTH };
    let optional = [
        Some(of_rows("Node", 4, |row| home_nodes(&row.home))),
        Some(of_rows("PA cnt", 6, |row| row.home.physical_lines.to_string())),
        has(Grouping::Process).then(|| of_rows("Pid", 7, |row| row.pid.to_string())),
        has(Grouping::Thread)
            .then(|| names(of_rows("Tid", 0, |row| format!("{:>7}:{}", row.tid, row.command)))),
        has_code.then(|| of_rows("Code address", 18, |row| format!("{:#x}", row.ip))),
        Some(
            of_rows(remote, 8, |row| format!("{:.0}", row.cycles.remote))
                .under("---------- cycles ----------", 3),
        ),
        Some(of_rows(local, 8, |row| format!("{:.0}", row.cycles.local))),
        Some(of_rows("load", 8, |row| format!("{:.0}", row.cycles.other))),
        Some(of_rows("records", 7, |row| row.counts[Records].to_string()).under("Total", 1)),
        Some(of_rows("cnt", 8, |row| row.cpu_count.to_string()).under("cpu", 1)),
        has_code
            .then(|| names(of_rows("Symbol", 0, |row| row.code.symbol.clone())).at_most(widest)),
        (has_code || has(Grouping::Object))
            .then(|| names(of_rows("Object", 0, |row| row.code.object.clone())).under("Shared", 1)),
        (has_code && look.source).then(|| {
            let source = |row: &Row| row.code.source.clone().unwrap_or_default();
            names(of_rows("Source:Line", 0, source)).at_most(widest)
        }),
        Some(users(c2c, look.node_detail).aligned(Side::Left, Side::Left)),
    ];
    banner_columns(c2c.metric).into_iter().chain(optional.into_iter().flatten()).collect()
}

fn banner_columns<'a>(metric: Metric) -> [Column<'a, Entry<'a>>; BANNER_COLUMNS] {
    let part = |heading, counter: Counter| {
        Column::new(heading, 7, move |entry| match entry {
            Entry::Banner(_, line) => line.counts[counter].to_string(),
            Entry::Row(line, row) => percent(row.counts.percent_of(&line.counts, counter)),
        })
    };
    let (title, remote, local) = match metric {
        Metric::Peers => ("-- Peer Snoop --", "Rmt", "Lcl"),
        _ => ("----- HITM -----", "RmtHitm", "LclHitm"),
    };
    let number = |entry| match entry {
        Entry::Banner(index, _) => index.to_string(),
        Entry::Row(..) => String::new(),
    };
    let address = |entry| match entry {
        Entry::Banner(_, line) => format!("{:#x}", line.address),
        Entry::Row(_, row) => format!("{:#x}", row.offset),
    };
    [
        Column::new("Num", 5, number),
        part(remote, metric.remote()).under(title, 2),
        part(local, metric.local()),
        part("L1 Hit", StoreL1Hits).under("------- Store Refs ------", 3),
        part("L1 Miss", StoreL1Misses),
        part("N/A", StoresWithoutLevel),
        Column::new("Offset", 18, address).under("--------- Data address ---------", 3),
    ]
}

fn users(c2c: &C2c, detail: NodeDetail) -> Column<'_, Entry<'_>> {
    let heading = match (detail, c2c.metric) {
        (NodeDetail::Ids, _) => "Node",
        (NodeDetail::Shares, Metric::Peers) => "Node{cpus %peers %stores}",
        (NodeDetail::Shares, _) => "Node{cpus %hitms %stores}",
        (NodeDetail::Cpus, _) => "Node{cpu list}",
    };
    of_rows(heading, 0, move |row| {
        let text = |node: &Node| match (row.users.iter().find(|it| it.node == *node), detail) {
            (Some(user), _) => Some(user_text(user, detail)),
            (None, NodeDetail::Shares) => Some(" ".repeat(NODE_WIDTH - 1)),
            (None, _) => None,
        };
        Vec::from_iter(c2c.nodes.iter().filter_map(text)).join(" ")
    })
}

fn user_text(NodeUse { node, cpus, metric, stores }: &NodeUse, detail: NodeDetail) -> String {
    let part = |percent: &Option<f64>| percent.map_or("   n/a".into(), |it| format!("{it:5.1}%"));
    match detail {
        NodeDetail::Ids => format!("{node:2}"),
        NodeDetail::Shares => {
            format!("{node:2}{{{:2} {} {}}}", cpus.len(), part(metric), part(stores))
        }
        NodeDetail::Cpus => format!("{node:2}{{{}}}", ranges(cpus.iter().map(|cpu| cpu.0))),
    }
}
