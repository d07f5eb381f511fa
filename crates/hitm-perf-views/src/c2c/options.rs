//! What can be asked of `c2c report`.

use hitm_recording::Recording;
use hitm_support::budget::per_thread;

use super::counts::Counter;
use crate::CallGraph;
use crate::names::labels::{Labels, Naming};

/// What lines are ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// All HITMs.
    Hitms,
    /// HITMs within a node.
    LocalHitms,
    /// HITMs between nodes.
    RemoteHitms,
    /// All peer loads.
    Peers,
}

impl Metric {
    /// The counters whose sum it is.
    pub(super) fn counters(self) -> &'static [Counter] {
        match self {
            Self::Hitms => &[Counter::LocalHitms, Counter::RemoteHitms],
            Self::LocalHitms => &[Counter::LocalHitms],
            Self::RemoteHitms => &[Counter::RemoteHitms],
            Self::Peers => &[Counter::LocalPeers, Counter::RemotePeers],
        }
    }

    /// The counters of a banner, and of the shares in its rows.
    pub(super) fn of_banner(self) -> [Counter; 5] {
        use Counter::{StoreL1Hits, StoreL1Misses, StoresWithoutLevel};
        [self.remote(), self.local(), StoreL1Hits, StoreL1Misses, StoresWithoutLevel]
    }

    /// The counters that order rows which have as much of it.
    pub(super) fn then_by(self) -> &'static [Counter] {
        match self {
            Self::LocalHitms => &[Counter::RemoteHitms],
            Self::RemoteHitms => &[Counter::LocalHitms],
            Self::Hitms | Self::Peers => &[],
        }
    }

    /// The counter of local transfers that is shown with it.
    pub(super) fn local(self) -> Counter {
        if self == Self::Peers { Counter::LocalPeers } else { Counter::LocalHitms }
    }

    /// The counter of remote transfers that is shown with it.
    pub(super) fn remote(self) -> Counter {
        if self == Self::Peers { Counter::RemotePeers } else { Counter::RemoteHitms }
    }
}

/// Something that tells a line's rows apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// The process.
    Process,
    /// The thread.
    Thread,
    /// The instruction's address.
    Instruction,
    /// The program or library that holds the instruction.
    Object,
}

/// Which lines and rows to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shown {
    /// None: only the sums are wanted.
    Nothing,
    /// Lines with a thousandth of the metric, and their rows that store or add to it.
    #[default]
    Contended,
    /// All.
    Everything,
}

/// What to count, and how to show it.
#[derive(Clone, Debug, Default)]
pub struct C2cOptions {
    /// Without one, it is peer loads on Arm, unless there are only HITMs, and HITMs elsewhere.
    pub metric: Option<Metric>,
    /// What tells rows apart, besides their offset.
    pub grouping: Vec<Grouping>,
    /// Which lines and rows to show.
    pub shown: Shown,
    /// Whether to treat an aligned pair of lines as one.
    pub double_lines: bool,
    /// Whether to find each row's place in the source.
    pub source: bool,
    /// How to show call chains, if at all.
    pub call_graph: Option<CallGraph>,
    /// Where names come from.
    pub naming: Naming,
    /// What to say of the nodes that used a row: 0 their IDs, 1 their shares, more their CPUs.
    pub node_detail: u8,
    /// Whether symbols and source lines keep their whole length.
    pub full_symbols: bool,
}

/// What every stage after `gather` needs.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub recording: &'a Recording,
    pub options: &'a C2cOptions,
    pub labels: &'a Labels<'a>,
    pub metric: Metric,
    pub line_size: u64,
    /// About how many bytes the lines may take. The result does not depend on it.
    pub budget: usize,
}

impl Context<'_> {
    /// The bytes for one thread's table of lines, rows or chains.
    pub fn table_budget(self) -> usize {
        per_thread(self.budget / 4)
    }
}
