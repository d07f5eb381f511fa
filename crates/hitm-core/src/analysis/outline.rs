//! What can be said of a line without looking at bytes or periods.

use super::context::Context;
use super::sharing::{Sharing, Split};
use super::tally;
use super::touch::{Spot, Touch};
use crate::report::{Transfers, Verdict};
use crate::timeline::MappingCursor;
use crate::{Nanos, Node, Tid};

#[derive(Clone, Copy)]
pub(super) struct Outline {
    /// The line in the lowest pid, at its first sample there.
    pub spot: Spot,
    last: Nanos,
    pub cycles: u64,
    pub transfers: Transfers,
    /// Transfers that could as well have come from the other socket's memory.
    pub other_socket_transfers: u64,
    pub has_remote_dram: bool,
    has_write: bool,
    has_unknown_thread: bool,
    has_known_node: bool,
    /// Unknown unless all its touches have the same.
    pub only_thread: Tid,
    only_node: Node,
}

impl Outline {
    /// The outline of a line with one touch.
    #[inline(always)]
    pub fn of(context: Context, touch: &Touch) -> Self {
        Self {
            spot: Spot { address: touch.address & !(context.line_size - 1), ..touch.spot() },
            last: touch.time,
            cycles: touch.latency.into(),
            transfers: tally::transfers(touch.source, 1),
            other_socket_transfers: touch.is_from_other_socket().into(),
            has_remote_dram: touch.is_from_remote_dram(),
            has_write: touch.kind.writes(),
            has_unknown_thread: { touch.tid } == Tid::UNKNOWN,
            has_known_node: { touch.node } != Node::UNKNOWN,
            only_thread: touch.tid,
            only_node: touch.node,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, context: Context, touch: &Touch) {
        let one = Self::of(context, touch);
        self.spot = self.spot.lower(one.spot, context);
        self.last = self.last.max(one.last);
        self.cycles += one.cycles;
        self.transfers += one.transfers;
        self.other_socket_transfers += one.other_socket_transfers;
        self.has_remote_dram |= one.has_remote_dram;
        self.has_write |= one.has_write;
        self.has_unknown_thread |= one.has_unknown_thread;
        self.has_known_node |= one.has_known_node;
        if self.only_thread != one.only_thread {
            self.only_thread = Tid::UNKNOWN;
        }
        if self.only_node != one.only_node {
            self.only_node = Node::UNKNOWN;
        }
    }

    /// The verdict of a line on which no transfer could be classed. `sharing` is given if it has
    /// several threads.
    #[inline(always)]
    pub fn uncontended_verdict(
        &self,
        context: Context,
        cursor: &mut MappingCursor,
        sharing: Option<(&Sharing, &Split)>,
    ) -> Verdict {
        // Tables are often filled and then protected, so the protection at the end is what counts.
        let mapping = cursor.mapping(self.spot.space, self.spot.address, self.last);
        let is_read_only = mapping.is_some_and(|mapping| context.timeline.is_read_only(mapping));
        let has_write = sharing.map_or(self.has_write, |(sharing, _)| sharing.has_writer());
        let is_on_one_node = self.only_node != Node::UNKNOWN
            || self.only_thread != Tid::UNKNOWN && !self.has_known_node;
        match sharing {
            _ if is_read_only && !has_write => Verdict::ReadOnly,
            _ if is_on_one_node && 2 * self.other_socket_transfers > self.transfers.total() => {
                Verdict::RemoteMemory
            }
            Some((sharing, split))
                if sharing.thread_count() > 1 && (split.is_concurrent || !has_write) =>
            {
                Verdict::WriterUnseen
            }
            _ if self.has_unknown_thread => Verdict::Unknown,
            _ => Verdict::OneThread,
        }
    }
}
