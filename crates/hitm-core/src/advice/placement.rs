//! Where remote memory belongs.

use hitm_recording::{Node, Place};

use crate::report::{Advice, SourceUse, Usage};

/// `local_loads` are the loads from a remote mapping that each node's own memory served.
pub(super) fn place(usage: &Usage, local_loads: &[(Node, u64)]) -> Advice {
    // Moving the memory would make these loads remote instead.
    let local_elsewhere = |user| local_loads.iter().filter(move |it| it.0 != user).map(|it| it.1);
    match usage.user_nodes[..] {
        [] => Advice::OneNode,
        [user] if local_elsewhere(user).sum::<u64>() * 2 < usage.samples => {
            Advice::Bind(user, usage.home_node)
        }
        _ if usage.home_node.is_some() => Advice::Interleave,
        _ => Advice::Replicate,
    }
}

/// The share of its loads' time that they would save at the recording's local latency.
pub(super) fn saved_by_binding(usage: &Usage, all_sources: &[SourceUse]) -> Option<f64> {
    let local = all_sources.iter().find(|it| it.source == Place::Dram)?.mean_cycles;
    let loads: u64 = usage.sources.iter().map(|it| it.count).sum();
    let cycles = usage.cycles.filter(|&cycles| cycles > 0)?;
    Some((1.0 - local as f64 * loads as f64 / cycles as f64).max(0.0))
}
