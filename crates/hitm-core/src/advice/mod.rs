//! What to change, for each finding.

mod partition;
mod separation;
mod side;

use hitm_recording::Node;
use hitm_symbols::naming::FieldKind;

use crate::context::Context;
use crate::report::{Advice, Separation, Usage, Verdict};
pub use partition::{Neighbours, Partition, Rules};
pub(crate) use separation::UsedField;
pub(crate) use side::Side;

/// `local_loads` are the loads from a remote mapping that each node's own memory served.
pub(crate) fn advise(
    context: Context,
    usage: &Usage,
    sides: Option<&[Side; 2]>,
    used: &[UsedField],
    local_loads: &[(Node, u64)],
) -> Advice {
    let distance = context.line_size << u8::from(usage.pair_interference.is_some());
    let separate = |remains| {
        let sides = sides.filter(|[a, b]| a.offset() != b.offset());
        let by = sides.map_or(Separation::Threads, |it| separation::choose(it, used, distance));
        Advice::Separate { by, distance, remains }
    };
    let is_lock =
        |side: &Side| side.is_lock || side.name().is_some_and(|name| name.kind == FieldKind::Lock);
    match usage.verdict {
        Verdict::FalseSharing => separate(None),
        Verdict::TrueSharing if sides.into_iter().flatten().any(is_lock) => Advice::SplitLock,
        Verdict::TrueSharing => Advice::Shard,
        Verdict::Mixed if usage.true_share.is_none() => Advice::RecordLonger,
        Verdict::Mixed => separate(usage.true_share),
        Verdict::RemoteMemory => place(usage, local_loads),
        Verdict::WriterUnseen if context.recording.sampling().latency_filter_drops_stores => {
            Advice::RecordUnfiltered
        }
        Verdict::WriterUnseen => Advice::RecordEverything,
        Verdict::OneThread => Advice::AlignToPair,
        Verdict::ReadOnly | Verdict::Stray | Verdict::Unknown => Advice::RecordThreads,
    }
}

fn place(usage: &Usage, local_loads: &[(Node, u64)]) -> Advice {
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
