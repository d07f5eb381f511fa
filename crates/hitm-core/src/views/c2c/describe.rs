//! Turns sums into the lines and rows that are shown.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::calls::RowCalls;
use super::lines::{LineSums, RowSums, Site, code_of};
use super::{Context, Counter, Cycles, Grouping, Home, Line, Metric, NodeUse, Row, RowCode};
use crate::machine::is_kernel;
use crate::views::labels::{self, Labels};
use crate::wording::share;
use crate::{Cpu, Machine, Nanos, Node};

/// A machine whose recording has no topology is taken to have this one node.
pub(super) const ONLY_NODE: Node = Node(0);

pub(super) fn describe(
    context: Context,
    labels: &Labels,
    metric: Metric,
    lines: Vec<LineSums>,
    calls: RowCalls,
) -> Vec<Line> {
    let (machine, timeline) = (context.recording.machine(), labels.timeline);
    let site = |row: &RowSums| (row.first.ip, code_of(timeline, &row.first));
    let sites = HashSet::<_>::from_iter(lines.iter().flat_map(|line| &line.rows).map(site));
    let names = name_sites(context, labels, Vec::from_iter(sites));
    let describe_line = |line: LineSums| {
        let mut rows = Vec::from_iter(line.rows.into_iter().map(|row| {
            let [remote, local, other] = row.latencies.map(|it| share(it.cycles, it.count));
            let tid = row.first.tid;
            Row {
                offset: row.key.offset,
                home: home(machine, &row.physical_lines),
                pid: row.first.pid(timeline),
                tid,
                command: labels::command(timeline.thread_name(tid, Nanos::UNKNOWN), tid),
                ip: row.first.ip,
                code: names[&site(&row)].clone(),
                cycles: Cycles { remote, local, other },
                cpu_count: row.cpus.len(),
                users: users(machine, metric, &row),
                calls: calls.get(&(line.location, row.key)).cloned().unwrap_or_default(),
                counts: row.counts,
            }
        }));
        rows.sort_by(|a, b| row_order(metric, &context.options.grouping, a, b));
        let address = line.first.address & !(context.line_size - 1);
        Line { address, home: home(machine, &line.physical_lines), counts: line.counts, rows }
    };
    lines.into_par_iter().map(describe_line).collect()
}

fn name_sites(context: Context, labels: &Labels, sites: Vec<Site>) -> HashMap<Site, Arc<RowCode>> {
    let has_code = context.options.grouping.contains(&Grouping::Instruction);
    let sources = (has_code && context.options.source)
        .then(|| labels.source_lines(&Vec::from_iter(sites.iter().map(|site| site.1))));
    let name = |(index, (ip, at)): (usize, Site)| {
        let function = labels.symbol(at).map(|symbol| symbol.name);
        let names = RowCode {
            symbol: labels::marked(
                labels::mode(is_kernel(ip)),
                function,
                at.map_or(ip, |at| at.offset),
            ),
            object: labels.object(at.map(|at| at.module)),
            source: sources.as_ref().map(|sources| sources[index].clone()),
        };
        ((ip, at), Arc::new(names))
    };
    sites.into_par_iter().enumerate().map(name).collect()
}

fn home(machine: &Machine, physical_lines: &BTreeSet<u64>) -> Home {
    // Address 0 stands for none, so ask about the line's second byte.
    let nodes = physical_lines.iter().filter_map(|line| machine.node_of_memory(line + 1).known());
    Home {
        nodes: Vec::from_iter(BTreeSet::from_iter(nodes)),
        physical_lines: physical_lines.len() as u64,
    }
}

fn users(machine: &Machine, metric: Metric, row: &RowSums) -> Vec<NodeUse> {
    let node_of = |cpu: Cpu| match machine.nodes[..] {
        [] => Some(ONLY_NODE),
        _ => machine.node_of_cpu(cpu).known(),
    };
    let mut cpus = Vec::from_iter(row.cpus.iter().filter_map(|it| Some((node_of(it.cpu)?, it))));
    cpus.sort_by_key(|(node, _)| *node);
    let percent = |part: u64, counters| match row.counts.sum(counters) {
        0 => None,
        whole => Some(share(100 * part, whole)),
    };
    let by_node = cpus.chunk_by(|a, b| a.0 == b.0).map(|cpus| NodeUse {
        node: cpus[0].0,
        cpus: cpus.iter().map(|(_, it)| it.cpu).collect(),
        metric: percent(cpus.iter().map(|(_, it)| it.metric).sum(), metric.counters()),
        stores: percent(cpus.iter().map(|(_, it)| it.stores).sum(), &[Counter::Stores]),
    });
    by_node.collect()
}

/// perf's order, down to its processes that descend where all else ascends.
fn row_order(metric: Metric, grouping: &[Grouping], a: &Row, b: &Row) -> Ordering {
    let then_by: &[Counter] = match metric {
        Metric::LocalHitms => &[Counter::RemoteHitms],
        Metric::RemoteHitms => &[Counter::LocalHitms],
        Metric::Hitms | Metric::Peers => &[],
    };
    let weight = |row: &Row| (row.counts.sum(metric.counters()), row.counts.sum(then_by));
    let order = a.offset.cmp(&b.offset).then_with(|| weight(b).cmp(&weight(a)));
    let order = grouping.iter().fold(order, |order, grouping| {
        order.then_with(|| match grouping {
            Grouping::Process => b.pid.cmp(&a.pid),
            Grouping::Thread => a.tid.cmp(&b.tid),
            Grouping::Instruction => a.ip.cmp(&b.ip),
            Grouping::Object => {
                let is_unknown = |row: &Row| row.code.object == labels::NO_OBJECT;
                (is_unknown(a), &a.code.object).cmp(&(is_unknown(b), &b.code.object))
            }
        })
    });
    order.then((a.ip, a.tid).cmp(&(b.ip, b.tid)))
}
