//! Gives every line that saw a transfer its verdict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Context;
use super::cells::{Block, Cell, CellTable, Cells, Line};
use super::gather::Gathered;
use super::instructions::Instructions;
use super::remote::{Area, CodeUses, RemoteUse, RemoteUses};
use super::sharing::{Sharing, Split};
use super::tally;
use super::touch::Spot;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::BUCKETS;
use crate::report::{Transfers, Verdict};
use crate::timeline::{Location, MappingCursor, Memory};
use crate::workers::share_tasks;
use crate::{Nanos, Node, Place, Result, Source, Tid};

const SUSPECT_BUDGET: usize = 16 << 20;

/// A line and its verdict. The order is that of cost, with a full tie-break.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Judged {
    pub cycles: u64,
    pub transfers: u64,
    /// Negated, so that among equals the lowest address ranks first.
    offset: u64,
    memory: Memory,
    bucket: u32,
    verdict: u16,
    has_pair_interference: u16,
    /// The line's start in the lowest pid.
    pub spot: Spot,
    pub false_weight: u64,
    pub true_weight: u64,
}

impl Judged {
    pub fn location(&self) -> Location {
        Location { memory: self.memory, offset: !self.offset }
    }

    pub fn bucket(&self) -> usize {
        self.bucket as usize
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::ALL[usize::from(self.verdict)]
    }

    pub fn has_pair_interference(&self) -> bool {
        self.has_pair_interference != 0
    }
}

/// A line that belongs in a finding, and the two accesses that best explain it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Suspect {
    pub line: Judged,
    /// The instruction that pays the most, then the one that makes it pay.
    pub code: [Spot; 2],
    pub data: [Spot; 2],
    pub is_skidded: [u32; 2],
}

pub(super) struct Judgement {
    /// In the buckets of their touches.
    pub suspects: Buckets<Suspect>,
    /// Costliest first.
    pub top_lines: Vec<Judged>,
    pub remote: (HashMap<Area, RemoteUse>, CodeUses),
    counts: [u64; Verdict::ALL.len()],
}

impl Judgement {
    pub fn line_counts(&self) -> BTreeMap<Verdict, u64> {
        Verdict::ALL.into_iter().zip(self.counts).filter(|(_, count)| *count > 0).collect()
    }
}

pub(super) fn judge(context: Context, gathered: &Gathered) -> Result<Judgement> {
    let (suspects, remote_code) = (Buckets::new(SUSPECT_BUDGET), CodeUses::new());
    context.recording.progress.begin("judging lines", BUCKETS as u64);
    let new_worker = || {
        let judge = Judge::new(context, &gathered.instructions, &remote_code);
        (CellTable::new(context), judge, BucketWriter::default())
    };
    let workers = share_tasks(BUCKETS, new_worker, |(table, judge, writer), bucket| {
        let mut keep = |suspect| suspects.push(writer, bucket, suspect);
        table.group(&gathered.touches, bucket, |block| match block {
            Block::Single(line) => judge.judge_lines(bucket, [line], &mut keep),
            Block::Pair(lines) => judge.judge_lines(bucket, lines, &mut keep),
        })?;
        context.recording.progress.advance(1);
        Ok(())
    })?;

    let (mut top, mut areas, mut counts) = (Vec::new(), HashMap::new(), [0; Verdict::ALL.len()]);
    for (_, judge, writer) in workers {
        suspects.finish(writer)?;
        top.extend(judge.top);
        tally::merge(&mut areas, judge.remote.into_areas());
        counts.iter_mut().zip(judge.counts).for_each(|(sum, count)| *sum += count);
    }
    top.sort_unstable();
    let mut top_lines =
        Vec::from_iter(top.into_iter().take(context.options.lines).map(|Reverse((_, line))| line));
    top_lines.sort_unstable_by(|a, b| b.cmp(a));
    Ok(Judgement { suspects, top_lines, remote: (areas, remote_code), counts })
}

/// What can be said of a line without looking at bytes or periods.
struct Outline<'a> {
    location: Location,
    cells: Cells<'a>,
    /// The line in the lowest pid, at its first sample there.
    spot: Spot,
    last: Nanos,
    cycles: u64,
    transfers: Transfers,
    /// Transfers that could as well have come from the other socket's memory.
    other_socket_transfers: u64,
    has_remote_dram: bool,
    has_write: bool,
    has_unknown_thread: bool,
    /// Its thread, if it has one and that is known.
    only_thread: Option<Tid>,
    /// The node of all its users, if that is one known node.
    only_node: Option<Node>,
}

fn is_other_socket(cell: &Cell) -> bool {
    cell.touch.source == Source::transfer(Place::OtherSocket)
}

fn is_remote_dram(cell: &Cell) -> bool {
    cell.touch.source == Source::at(Place::RemoteDram)
}

impl<'a> Outline<'a> {
    #[inline(always)]
    fn of(context: Context, (location, cells): Line<'a>) -> Self {
        let first = &cells.clone().next().expect("a line has a cell").touch;
        let mut outline = Self {
            location,
            cells: cells.clone(),
            spot: Spot { address: first.address & !(context.line_size - 1), ..first.spot() },
            last: first.time,
            cycles: 0,
            transfers: Transfers::default(),
            other_socket_transfers: 0,
            has_remote_dram: false,
            has_write: false,
            has_unknown_thread: false,
            only_thread: Tid::known(first.tid),
            only_node: first.node.known(),
        };
        for cell @ Cell { touch, tally, .. } in cells {
            let spot = Spot { address: touch.address & !(context.line_size - 1), ..touch.spot() };
            outline.spot = outline.spot.lower(spot, context);
            outline.last = outline.last.max(cell.last);
            outline.cycles += tally.cycles;
            outline.transfers += tally::transfers(touch.source, tally.count);
            outline.other_socket_transfers += tally.count * u64::from(is_other_socket(cell));
            outline.has_remote_dram |= is_remote_dram(cell);
            outline.has_write |= touch.kind.writes();
            outline.has_unknown_thread |= { touch.tid } == Tid::UNKNOWN;
            outline.only_thread = outline.only_thread.filter(|&tid| tid == { touch.tid });
            outline.only_node = outline.only_node.filter(|&node| node == touch.node);
        }

        outline
    }

    /// The verdict of a line on which no transfer could be classed. `sharing` is given if it has
    /// several threads.
    #[inline(always)]
    fn uncontended_verdict(
        &self,
        context: Context,
        cursor: &mut MappingCursor,
        sharing: Option<(&Sharing, &Split)>,
    ) -> Verdict {
        // Tables are often filled and then protected, so the protection at the end is what counts.
        let mapping = cursor.mapping(self.spot.space, self.spot.address, self.last);
        let has_write = sharing.map_or(self.has_write, |(sharing, _)| sharing.has_writer());

        let is_on_one_node = self.only_node.is_some()
            || self.only_thread.is_some()
                && self.cells.clone().all(|cell| { cell.touch.node } == Node::UNKNOWN);
        match sharing {
            _ if !has_write
                && mapping.is_some_and(|mapping| context.timeline.is_read_only(mapping)) =>
            {
                Verdict::ReadOnly
            }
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

impl Split {
    /// A kind names the line if it has 80% of the weight.
    pub fn verdict(&self) -> Option<Verdict> {
        match (self.false_weight, self.true_weight) {
            (0, 0) => None,
            (false_weight, true_weight) if false_weight / 4 >= true_weight => {
                Some(Verdict::FalseSharing)
            }
            (false_weight, true_weight) if true_weight / 4 >= false_weight => {
                Some(Verdict::TrueSharing)
            }
            _ => Some(Verdict::Mixed),
        }
    }
}

/// One worker's tables and results.
struct Judge<'a> {
    instructions: &'a Instructions<'a>,
    cursor: MappingCursor<'a>,
    context: Context<'a>,
    /// One for each line of a pair.
    sharing: [Sharing; 2],
    /// The lines to list, contended ones first, with the least deserving on top.
    top: BinaryHeap<Reverse<(bool, Judged)>>,
    remote: RemoteUses<'a>,
    counts: [u64; Verdict::ALL.len()],
}

impl<'j> Judge<'j> {
    fn new(
        context: Context<'j>,
        instructions: &'j Instructions<'j>,
        remote_code: &'j CodeUses,
    ) -> Self {
        Self {
            instructions,
            cursor: MappingCursor::new(context.timeline),
            context,
            sharing: Default::default(),
            top: BinaryHeap::new(),
            remote: RemoteUses::new(context, remote_code),
            counts: [0; _],
        }
    }

    /// Judges a line, or the two lines of a pair.
    #[inline(always)]
    fn judge_lines<const N: usize>(
        &mut self,
        bucket: usize,
        lines: [Line; N],
        keep: &mut impl FnMut(Suspect),
    ) {
        let outlines = lines.map(
            #[inline(always)]
            |line| Outline::of(self.context, line),
        );
        // Most blocks have one thread, and need no look at bytes and periods.
        let is_private = outlines[0].only_thread.is_some()
            && outlines[0].only_thread == outlines[N - 1].only_thread;
        let is_loaded = !is_private && outlines.iter().any(|outline| outline.transfers.total() > 0);
        for (sharing, outline) in self.sharing.iter_mut().zip(&outlines).filter(|_| is_loaded) {
            sharing.load(self.context, self.instructions, outline.cells.clone());
        }
        for (side, outline) in outlines.iter().enumerate() {
            if outline.transfers.total() == 0 {
                self.add_remote(outline, None);
                continue;
            }
            let has_pair_interference =
                N > 1 && is_loaded && self.sharing[side].conflicts_with(&self.sharing[1 - side]);
            self.judge_line(bucket, outline, is_loaded.then_some(side), has_pair_interference)
                .into_iter()
                .for_each(&mut *keep);
        }
    }

    /// `side` says which of `self.sharing` holds the line, if one does.
    #[inline(always)]
    fn judge_line(
        &mut self,
        bucket: usize,
        outline: &Outline,
        side: Option<usize>,
        has_pair_interference: bool,
    ) -> Option<Suspect> {
        let split = side.map(|side| self.sharing[side].classify()).unwrap_or_default();
        let verdict = split.verdict().unwrap_or_else(|| {
            let sharing = side.map(|side| (&self.sharing[side], &split));
            outline.uncontended_verdict(self.context, &mut self.cursor, sharing)
        });
        let judged = Judged {
            cycles: outline.cycles,
            transfers: outline.transfers.total(),
            offset: !outline.location.offset,
            memory: outline.location.memory,
            bucket: bucket as u32,
            verdict: verdict as u16,
            has_pair_interference: has_pair_interference.into(),
            spot: outline.spot,
            false_weight: split.false_weight,
            true_weight: split.true_weight,
        };
        self.counts[verdict as usize] += 1;
        self.offer(judged, self.context.options.lines);

        let is_true = match verdict {
            _ if verdict.is_contended() => Some(verdict == Verdict::TrueSharing),
            Verdict::WriterUnseen | Verdict::Unknown => None,
            Verdict::OneThread if has_pair_interference => None,
            _ => {
                self.add_remote(outline, Some(verdict));
                return None;
            }
        };
        let cause = self.sharing[side?].cause(is_true);
        Some(Suspect {
            line: judged,
            code: cause.map(|site| site.code),
            data: cause.map(|site| site.data),
            is_skidded: cause.map(|site| site.is_skidded.into()),
        })
    }

    #[inline(always)]
    fn offer(&mut self, line: Judged, most: usize) {
        let entry = Reverse((line.verdict().is_contended(), line));
        if self.top.len() < most {
            self.top.push(entry);
        } else if let Some(mut least) = self.top.peek_mut().filter(|least| entry < **least) {
            *least = entry;
        }
    }

    /// Adds what a line that is in no other finding pays for being on another node.
    #[inline(always)]
    fn add_remote(&mut self, outline: &Outline, verdict: Option<Verdict>) {
        // A thread that moves between sockets pulls its own data across, which placement cannot fix.
        let blames_memory = matches!(verdict, Some(Verdict::RemoteMemory | Verdict::ReadOnly));
        if !(outline.has_remote_dram || blames_memory && outline.other_socket_transfers > 0) {
            return;
        }
        let is_remote =
            |cell: &&Cell| is_remote_dram(cell) || blames_memory && is_other_socket(cell);
        let others = outline
            .cells
            .clone()
            .filter(|cell| verdict == Some(Verdict::RemoteMemory) && !is_remote(cell));
        let other_cycles = others.map(|cell| cell.tally.cycles).sum();
        let area = Area::at(&mut self.cursor, outline.spot);
        self.remote.add_line(
            area,
            outline.spot,
            outline.cells.clone().filter(is_remote),
            other_cycles,
        );
    }
}
