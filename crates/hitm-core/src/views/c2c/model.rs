//! The result of [`crate::Recording::c2c`]. Its text is safe to print.

use std::sync::Arc;

use super::{Counter, Counts, Grouping, Metric};
use crate::wording::share;
use crate::{Cpu, Node, Pid, Tid};

/// Everything that `c2c report` shows.
#[derive(Clone, Debug)]
pub struct C2c {
    /// Sums over all memory samples.
    pub totals: Counts,
    /// How many lines had a HITM or a peer load.
    pub shared_lines: u64,
    /// Sums over those lines.
    pub shared: Counts,
    /// The recording's events.
    pub events: Vec<String>,
    /// What the lines are ranked by.
    pub metric: Metric,
    /// What tells a line's rows apart, besides their offset.
    pub grouping: Vec<Grouping>,
    /// The machine's nodes.
    pub nodes: Vec<Node>,
    /// The lines that are shown, in order.
    pub lines: Vec<Line>,
    /// What limits the result.
    pub warnings: Vec<String>,
}

impl C2c {
    /// A line's percentage of the metric.
    pub fn percent_of_metric(&self, line: &Line) -> f64 {
        let counters = self.metric.counters();
        100.0 * share(line.counts.sum(counters), self.totals.sum(counters))
    }
}

/// A cache line, or an aligned pair of them.
#[derive(Clone, Debug)]
pub struct Line {
    /// Its address in its first sample.
    pub address: u64,
    /// Where its memory is.
    pub home: Home,
    /// Sums over all its samples, also those of rows that are not shown.
    pub counts: Counts,
    /// Its rows, by offset.
    pub rows: Vec<Row>,
}

/// Where some samples' memory is.
#[derive(Clone, Debug)]
pub struct Home {
    /// The nodes that hold it, as far as the recording says.
    pub nodes: Vec<Node>,
    /// How many physical lines it had. More than one means that its page moved.
    pub physical_lines: u64,
}

/// The samples of a line that agree in their offset and in [`C2c::grouping`].
/// What they need not agree in is that of the first.
#[derive(Clone, Debug)]
pub struct Row {
    /// The offset in the line.
    pub offset: u64,
    /// Where its memory is.
    pub home: Home,
    /// The process.
    pub pid: Pid,
    /// The thread.
    pub tid: Tid,
    /// The thread's last name.
    pub command: String,
    /// The instruction's address.
    pub ip: u64,
    /// Its names.
    pub code: Arc<RowCode>,
    /// Sums over its samples.
    pub counts: Counts,
    /// Its loads' mean latencies.
    pub cycles: Cycles,
    /// How many CPUs its samples came from.
    pub cpu_count: usize,
    /// Those CPUs by node, in order.
    pub users: Vec<NodeUse>,
    /// Its call chains, the heaviest first.
    pub calls: Vec<Calls>,
}

/// The names of an instruction.
#[derive(Clone, Debug)]
pub struct RowCode {
    /// Its mode and function, such as `[.] main`.
    pub symbol: String,
    /// The program or library.
    pub object: String,
    /// Its place in the source, if that was asked for.
    pub source: Option<String>,
}

/// Mean latencies, or 0 where there is no such load.
#[derive(Clone, Copy, Debug)]
pub struct Cycles {
    /// Of the loads in [`Metric::remote`].
    pub remote: f64,
    /// Of the loads in [`Metric::local`].
    pub local: f64,
    /// Of the loads that are not [`Counter::Transfers`].
    pub other: f64,
}

/// One node's part in a row.
#[derive(Clone, Debug)]
pub struct NodeUse {
    /// The node.
    pub node: Node,
    /// Its CPUs that took samples, in order.
    pub cpus: Vec<Cpu>,
    /// Its percentage of the row's metric, if the row has any.
    pub metric: Option<f64>,
    /// Its percentage of the row's [`Counter::Stores`], if the row has any.
    pub stores: Option<f64>,
}

/// A stretch that some call chains have in common.
#[derive(Clone, Debug)]
pub struct Calls {
    /// Its functions.
    pub frames: Vec<String>,
    /// The period of the chains that pass through it, as a percentage of the line's.
    pub percent: f64,
    /// Whether it holds all of the row's samples.
    pub is_whole_row: bool,
    /// How they go on, the heaviest first.
    pub branches: Vec<Calls>,
}

impl Metric {
    /// The counters whose sum it is.
    pub fn counters(self) -> &'static [Counter] {
        match self {
            Self::Hitms => &[Counter::LocalHitms, Counter::RemoteHitms],
            Self::LocalHitms => &[Counter::LocalHitms],
            Self::RemoteHitms => &[Counter::RemoteHitms],
            Self::Peers => &[Counter::LocalPeers, Counter::RemotePeers],
        }
    }

    /// The counter of local transfers that is shown with it.
    pub fn local(self) -> Counter {
        if self == Self::Peers { Counter::LocalPeers } else { Counter::LocalHitms }
    }

    /// The counter of remote transfers that is shown with it.
    pub fn remote(self) -> Counter {
        if self == Self::Peers { Counter::RemotePeers } else { Counter::RemoteHitms }
    }
}
