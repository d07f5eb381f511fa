//! What to call a finding, and what to try.

use std::collections::BTreeSet;

use super::Context;
use crate::Node;
use crate::report::{AccessUse, Operation, Usage, Verdict};
use crate::wording::{count, percent, ranges};

/// The finding in a few words.
pub(super) fn title(usage: &Usage, line_count: u64) -> String {
    if usage.verdict == Verdict::RemoteMemory {
        let (homes, users) = (home_nodes(usage), &usage.user_nodes);
        let place = usage.mapping.as_deref().unwrap_or("unmapped memory");
        return match (homes.is_empty(), users.is_empty()) {
            (false, false) => format!("{place}: on {}, read by {}", nodes(&homes), nodes(users)),
            (true, false) => format!("{place}: read by {}", nodes(users)),
            (_, true) => place.into(),
        };
    }
    let mut functions = Vec::from_iter(causes(usage).map(function));
    functions.dedup();
    let code = functions.join(" / ");
    if line_count > 1 { format!("{code}, {}", count(line_count, "line")) } else { code }
}

/// `local_loads` are the loads from a remote mapping that each node's own memory served.
pub(super) fn advise(context: Context, usage: &Usage, local_loads: &[(Node, u64)]) -> String {
    let separate = || separate(usage, context.line_size);
    match usage.verdict {
        Verdict::FalseSharing => format!("{}.", separate()),
        Verdict::TrueSharing => "padding will not help: shard or batch it, so that threads write it less often.".into(),
        Verdict::Mixed => format!(
            "{}. That leaves the {} that is true sharing: shard or batch it.",
            separate(),
            percent(usage.true_share.unwrap_or(0.0))
        ),
        Verdict::RemoteMemory => place(usage, local_loads),
        Verdict::WriterUnseen if context.recording.sampling().latency_filter_drops_stores => {
            "record without the latency filter, which drops most stores, to see whether anything writes here.".into()
        }
        Verdict::WriterUnseen => "record for longer to see whether anything writes here. If nothing does, this is harmless.".into(),
        Verdict::OneThread => "align this data to 128 bytes, away from what other threads use in the next line.".into(),
        Verdict::ReadOnly | Verdict::Unknown => "record with --switch-events, so that each sample has its thread.".into(),
    }
}

fn causes(usage: &Usage) -> impl Iterator<Item = &AccessUse> {
    usage.accesses.iter().filter(|access| access.is_cause)
}

/// The code's name without its file and line.
fn function(access: &AccessUse) -> &str {
    let frames = std::iter::once(&access.frame).chain(&access.inlined_into);
    let named = frames
        .filter_map(|frame| frame.function.as_deref())
        .filter(|name| access.code.starts_with(name));
    named.max_by_key(|name| name.len()).unwrap_or(&access.code)
}

fn separate(usage: &Usage, line_size: u64) -> String {
    let distance = if usage.pair_interference.is_some() { 2 * line_size } else { line_size };
    let describe = |access: &AccessUse| {
        let verb = if access.operation == Operation::Read { "reads" } else { "writes" };
        format!("what {} {verb} at byte {}", function(access), access.offset.unwrap_or(0))
    };
    match Vec::from_iter(causes(usage))[..] {
        [first, second] => format!(
            "keep {} and {} at least {distance} bytes apart",
            describe(first),
            describe(second)
        ),
        _ => format!(
            "keep what each thread writes here at least {distance} bytes from what the others use"
        ),
    }
}

fn home_nodes(usage: &Usage) -> Vec<Node> {
    let all = || {
        BTreeSet::from_iter(usage.routes.iter().filter_map(|route| route.home_node))
            .into_iter()
            .collect()
    };
    usage.home_node.map_or_else(all, |node| vec![node])
}

fn nodes(nodes: &[Node]) -> String {
    let list = ranges(nodes.iter().map(|node| node.0.into()));
    format!("node{} {list}", if nodes.len() == 1 { "" } else { "s" })
}

fn place(usage: &Usage, local_loads: &[(Node, u64)]) -> String {
    let user = match usage.user_nodes[..] {
        [] => return "keep these threads and this memory on one node (numactl --cpunodebind, --membind).".into(),
        [user] => Some(user),
        _ => None,
    };
    // Moving the memory would make these loads remote instead.
    let local_elsewhere: u64 =
        local_loads.iter().filter(|(node, _)| Some(*node) != user).map(|(_, loads)| loads).sum();
    match user {
        Some(user) if local_elsewhere * 2 < usage.samples => {
            let or_move = usage.home_node.map(|home| format!(", or run them on node {home}")).unwrap_or_default();
            format!("bind it to node {user} (numactl --membind={user}), or let the threads there touch it first{or_move}.")
        }
        _ if usage.home_node.is_some() => "several nodes use it, so moving it only shifts the cost. Split it by node, \
            each part touched first by its users, or interleave it (numactl --interleave=all) to spread the load."
            .into(),
        _ => "several nodes use it. Split it by node, each part touched first by its users, or keep a copy on each node.".into(),
    }
}
