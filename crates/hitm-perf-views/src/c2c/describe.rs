//! Turns sums into the lines and rows that are shown.

use std::sync::Mutex;

use hitm_recording::timeline::Location;
use hitm_recording::{Machine, Nanos, Node, is_kernel};
use hitm_support::sorting::Pile;
use hitm_support::tables::interner::Interner;
use hitm_support::text::put::Put;
use hitm_support::text::wording::{ranges, share};
use hitm_symbols::module::{ModuleAddress, ModuleId};
use rayon::prelude::*;

use super::chains::Chains;
use super::counts::Counter;
use super::lines::{CpuUse, LineSums, PhysicalLines, RowSums, code_of};
use super::model::{Home, LINES, PARETO, Rank, Row, RowCode, SharedLine};
use super::options::{Context, Grouping, Shown};
use crate::names::labels;

/// What `-N` takes for one node.
const NODE_WIDTH: usize = 21;

/// A machine whose recording has no topology is taken to have this one node.
const ONLY_NODE: Node = Node(0);

/// All that the names of an instruction depend on.
#[derive(PartialEq, Eq, Hash)]
struct Site {
    at: Option<ModuleAddress>,
    /// In its module, or else its address.
    offset: u64,
    in_kernel: bool,
}

/// What the lines so far have had.
#[derive(Default)]
struct Seen {
    sites: Interner<Site>,
    has_nodes: bool,
    has_physical: bool,
}

/// Describes lines on any number of threads.
#[derive(Default)]
pub(super) struct Describer(Mutex<Seen>);

/// One thread's way into the sorted records.
pub(super) struct Records<'a> {
    pub ranking: Pile<'a>,
    /// Where rows go first, if they have call chains.
    pub chains: Option<(&'a Chains<'a>, Pile<'a>)>,
}

impl Describer {
    /// Adds a line, without its rows.
    pub fn add_line(&self, context: Context, line: &LineSums, records: &mut Records) {
        let (mut nodes, mut record) = (Vec::new(), Vec::new());
        let has_nodes =
            add_home_nodes(context.recording.machine(), &line.physical_lines, &mut nodes);
        let home = Home { nodes: &nodes, physical_lines: line.physical_lines.len() };
        let mut seen = self.0.lock().expect("no holder panics");
        seen.has_nodes |= has_nodes;
        seen.has_physical |= home.physical_lines > 0;
        drop(seen);
        let address = line.first.address & !(context.line_size - 1);
        let shown = SharedLine { address, home, counts: line.counts.clone() };
        shown.encode(rank(context, line), &mut record);
        [LINES, PARETO].into_iter().for_each(|list| records.ranking.add(list, &record));
    }

    /// Adds those of some rows that are shown. `lines` has their lines.
    pub fn add_rows(
        &self,
        context: Context,
        lines: &[LineSums],
        rows: &[RowSums],
        records: &mut Records,
    ) {
        let Context { recording, options, labels, metric, .. } = context;
        let rows = Vec::from_iter(rows.iter().filter(|RowSums { counts, .. }| {
            options.shown != Shown::Contended
                || counts[Counter::Stores] + counts.sum(metric.counters()) > 0
        }));
        let sites = Vec::from_iter(rows.iter().map(|RowSums { first, .. }| {
            let at = code_of(labels.timeline, first);
            Site { at, offset: at.map_or(first.ip, |at| at.offset), in_kernel: is_kernel(first.ip) }
        }));
        let mut seen = self.0.lock().expect("no holder panics");
        let codes = Vec::from_iter(sites.into_iter().map(|site| seen.sites.number(site)));
        drop(seen);
        let (mut nodes, mut users, mut record) = (Vec::new(), Vec::new(), Vec::new());
        for (sums, code) in rows.into_iter().zip(codes) {
            let (line, tid) = (&lines[sums.line], sums.first.tid);
            nodes.clear();
            users.clear();
            add_home_nodes(recording.machine(), &sums.physical_lines, &mut nodes);
            add_users(context, sums, &mut users);
            let command = || labels::command(labels.timeline.thread_name(tid, Nanos::UNKNOWN), tid);
            let row = Row {
                offset: sums.key.offset,
                home: Home { nodes: &nodes, physical_lines: sums.physical_lines.len() },
                pid: sums.first.pid(labels.timeline),
                tid,
                command: &options
                    .grouping
                    .contains(&Grouping::Thread)
                    .then(command)
                    .unwrap_or_default(),
                ip: sums.first.ip,
                code,
                records: sums.counts[Counter::Records],
                parts: metric.of_banner().map(|it| (sums.counts[it], line.counts[it])),
                cycles: sums.latencies.map(|it| share(it.cycles, it.count)),
                cpu_count: sums.cpus.len(),
                users: &users,
            };
            let weights = [metric.counters(), metric.then_by()].map(|it| sums.counts.sum(it));
            let object = || labels.object(sums.key.module.map(ModuleId));
            row.encode((rank(context, line), weights), &options.grouping, object, &mut record);
            match &mut records.chains {
                Some((chains, pile)) => {
                    chains.add_row(words(line.location), sums.key, &record, pile)
                }
                None => records.ranking.add(PARETO, &record),
            }
        }
    }

    /// The names of the rows' code by number, and why no line has a node, if none has.
    pub fn finish(self, context: Context) -> (Vec<RowCode>, Option<&'static str>) {
        let Seen { sites, has_nodes, has_physical } =
            self.0.into_inner().expect("no holder panics");
        let why = match has_physical {
            false => "Node is N/A: the samples have no physical addresses; record with --phys-data",
            true => "Node is N/A: the recording does not say which node holds which memory",
        };
        (name_sites(context, sites.into_values()), (!has_nodes).then_some(why))
    }
}

/// What stands for a line in a record.
pub(super) fn words(location: Location) -> [u64; 2] {
    [location.memory.number().into(), location.offset]
}

fn rank(context: Context, LineSums { location, first, counts, .. }: &LineSums) -> Rank {
    // A line of the kernel's has no process.
    let pid = if is_kernel(first.address) {
        0
    } else {
        u64::from(first.pid(context.labels.timeline).0) + 1
    };
    let [memory, offset] = words(*location);
    Rank([counts.sum(context.metric.counters()), pid, first.address, memory, offset])
}

fn name_sites(Context { options, labels, .. }: Context, sites: Vec<Site>) -> Vec<RowCode> {
    let sources = match options.source && options.grouping.contains(&Grouping::Instruction) {
        true => labels.source_lines(&Vec::from_iter(sites.iter().map(|site| site.at))),
        false => vec![String::new(); sites.len()],
    };
    let name = |(Site { at, offset, in_kernel }, source)| {
        let function = labels.symbol(at).map(|symbol| symbol.name);
        let symbol = labels::marked(labels::mode(in_kernel), function, offset);
        RowCode { symbol, object: labels.object(at.map(|at| at.module)), source }
    };
    sites.into_par_iter().zip(sources).map(name).collect()
}

/// Returns whether any is known.
fn add_home_nodes(machine: &Machine, lines: &PhysicalLines, text: &mut Vec<u8>) -> bool {
    // Address 0 stands for none, so ask about the line's second byte.
    let nodes = lines.iter().filter_map(|line| machine.node_of_memory(line + 1).known());
    let mut nodes = Vec::from_iter(nodes.map(|node| u32::from(node.0)));
    nodes.sort_unstable();
    nodes.dedup();
    match nodes[..] {
        [] => text.put("N/A"),
        [node] => text.decimal(node.into(), 0),
        _ => text.put(ranges(nodes.iter().copied())),
    };
    !nodes.is_empty()
}

/// The grid drops the space at the end of the line.
fn add_users(
    Context { recording, options, metric, .. }: Context,
    row: &RowSums,
    text: &mut Vec<u8>,
) {
    let machine = recording.machine();
    let nodes = if machine.nodes.is_empty() { &[ONLY_NODE][..] } else { &machine.nodes };
    for &node in nodes {
        let is_here =
            |it: &&CpuUse| machine.nodes.is_empty() || machine.node_of_cpu(it.cpu) == node;
        let cpus = row.cpus.iter().filter(is_here);
        if cpus.clone().next().is_none() {
            text.spaces(if options.node_detail == 1 { NODE_WIDTH } else { 0 });
            continue;
        }
        let part = |own: fn(&CpuUse) -> u64, counters| match row.counts.sum(counters) {
            0 => "   n/a".into(),
            whole => format!("{:5.1}%", share(100 * cpus.clone().map(own).sum::<u64>(), whole)),
        };
        text.decimal(node.0.into(), 2);
        match options.node_detail {
            0 => &mut *text,
            1 => {
                let (metric, stores) = (
                    part(|it| it.metric, metric.counters()),
                    part(|it| it.stores, &[Counter::Stores]),
                );
                text.show(format_args!("{{{:2} {metric} {stores}}}", cpus.count()))
            }
            _ => text.put("{").put(ranges(cpus.map(|it| it.cpu.0))).put("}"),
        }
        .put(" ");
    }
}
