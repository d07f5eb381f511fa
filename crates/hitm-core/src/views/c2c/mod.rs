//! `perf c2c report`: the lines that saw HITMs or peer loads, and who used them.
//!
//! 1. `gather` sums all samples, and keeps those on lines that saw a transfer.
//! 2. `lines` sums those by line, and then by row for the lines that are shown.
//! 3. `calls` reads the rows' call chains, if there are any.
//! 4. `describe` names the rows.

mod calls;
mod counts;
mod describe;
mod gather;
mod lines;
mod mapped;
mod model;

pub use counts::{Counter, Counts};
pub use model::{C2c, Calls, Cycles, Home, Line, NodeUse, Row, RowCode};

use super::labels::Labels;
use crate::symbols::SymbolPaths;
use crate::{Recording, Result};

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    /// None: only the sums are wanted.
    Nothing,
    /// Lines with a thousandth of the metric, and their rows that store or add to it.
    Contended,
    /// All.
    Everything,
}

/// How to show call chains.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallGraph {
    /// Whether chains start at the outermost caller, and not at the sampled function.
    pub from_caller: bool,
    /// Branches with a lower percentage are left out.
    pub threshold: f64,
}

/// What to count, and where to find names.
#[derive(Clone, Debug)]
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
    /// Where binaries and debug files are.
    pub symbols: SymbolPaths,
}

/// What every stage needs.
#[derive(Clone, Copy)]
struct Context<'a> {
    recording: &'a Recording,
    options: &'a C2cOptions,
    line_size: u64,
}

impl Recording {
    /// Counts as `perf c2c report` does, on all threads of the current rayon pool.
    ///
    /// The result is the same for any number of threads.
    #[doc(hidden)]
    pub fn c2c(&self, options: &C2cOptions) -> Result<C2c> {
        let line_size = self.line_size().bytes() << u32::from(options.double_lines);
        let context = Context { recording: self, options, line_size };
        let gathered = gather::gather(context)?;
        let metric = options.metric.unwrap_or_else(|| self.usual_metric(&gathered.totals));
        let summed = lines::sum(context, metric, &gathered)?;
        let labels = Labels::new(&self.timeline, &options.symbols);
        let calls = calls::of_rows(context, &labels, &summed.lines)?;
        let lines = describe::describe(context, &labels, metric, summed.lines, calls);

        let mut warnings = self.warnings(&gathered.faults, gathered.all_samples);
        warnings.extend(labels.warnings());
        warnings.extend(why_no_nodes(&lines).map(String::from));
        let recorded = self.events().iter().map(|event| event.name.clone());
        let nodes = &self.machine.nodes;
        Ok(C2c {
            totals: gathered.totals,
            shared_lines: summed.shared_lines,
            shared: summed.shared,
            events: recorded.chain(self.spe.as_ref().map(|_| super::SPE_EVENT.into())).collect(),
            metric,
            grouping: options.grouping.clone(),
            nodes: if nodes.is_empty() { vec![describe::ONLY_NODE] } else { nodes.clone() },
            lines,
            warnings,
        })
    }

    fn usual_metric(&self, totals: &Counts) -> Metric {
        let is_arm = matches!(self.machine.arch.as_deref(), Some("aarch64" | "arm64"));
        let has = |metric: Metric| totals.sum(metric.counters()) > 0;
        if is_arm && (has(Metric::Peers) || !has(Metric::Hitms)) {
            Metric::Peers
        } else {
            Metric::Hitms
        }
    }
}

fn why_no_nodes(lines: &[Line]) -> Option<&'static str> {
    if lines.is_empty() || lines.iter().any(|line| !line.home.nodes.is_empty()) {
        None
    } else if lines.iter().all(|line| line.home.physical_lines == 0) {
        Some("Node is N/A: the samples have no physical addresses; record with --phys-data")
    } else {
        Some("Node is N/A: the recording does not say which node holds which memory")
    }
}
