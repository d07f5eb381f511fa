//! Gives every line that saw a transfer its verdict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Context;
use super::cells::{Cell, CellTable, LineCells};
use super::gather::Gathered;
use super::instructions::Instructions;
use super::remote::{Area, RemoteUse};
use super::sharing::{Sharing, Split};
use super::tally;
use super::touch::Spot;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::BUCKETS;
use crate::report::{Transfers, Verdict};
use crate::timeline::{Location, MappingCursor, Memory};
use crate::workers::share_tasks;
use crate::{Node, Place, Result, Source, Tid};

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
}

pub(super) struct Judgement {
    /// In the buckets of their touches.
    pub suspects: Buckets<Suspect>,
    /// Costliest first.
    pub top_lines: Vec<Judged>,
    pub remote: HashMap<Area, RemoteUse>,
    counts: [u64; Verdict::ALL.len()],
}

impl Judgement {
    pub fn line_counts(&self) -> BTreeMap<Verdict, u64> {
        Verdict::ALL.into_iter().zip(self.counts).filter(|(_, count)| *count > 0).collect()
    }
}

pub(super) fn judge(context: Context, gathered: &Gathered) -> Result<Judgement> {
    let suspects = Buckets::new(SUSPECT_BUDGET);
    context.recording.progress.begin("judging lines", BUCKETS as u64);
    let new_worker = || (CellTable::default(), Judge::new(context, &gathered.instructions));
    let workers = share_tasks(BUCKETS, new_worker, |(table, judge), bucket| {
        table.clear();
        gathered
            .touches
            .read(bucket, |block| block.iter().for_each(|touch| table.add(context, touch)))?;
        for &line in &table.lines {
            if let Some(suspect) = judge.judge_line(context, table, line, bucket) {
                suspects.push(&mut judge.writer, bucket, suspect);
            }
        }
        context.recording.progress.advance(1);
        Ok(())
    })?;

    let mut judgement =
        Judgement { suspects, top_lines: Vec::new(), remote: HashMap::default(), counts: [0; _] };
    let mut top = Vec::new();
    for (_, judge) in workers {
        judgement.suspects.finish(judge.writer)?;
        top.extend(judge.top);
        tally::merge(&mut judgement.remote, judge.remote);
        judgement.counts.iter_mut().zip(judge.counts).for_each(|(sum, count)| *sum += count);
    }
    top.sort_unstable();
    judgement.top_lines =
        top.into_iter().take(context.options.lines).map(|Reverse((_, line))| line).collect();
    judgement.top_lines.sort_unstable_by(|a, b| b.cmp(a));
    Ok(judgement)
}

/// What can be said of a line without looking at bytes or periods.
struct Outline {
    spot: Spot,
    /// When it was last transferred, which is when its mapping's protection matters.
    last_transfer: Option<Spot>,
    cycles: u64,
    transfers: Transfers,
    /// Transfers that could as well have come from the other socket's memory.
    other_socket_transfers: u64,
    has_remote_dram: bool,
    has_write: bool,
    has_unknown_thread: bool,
    is_one_thread: bool,
    /// The node of all its users, if that is one known node.
    only_node: Option<Node>,
}

fn is_other_socket(cell: &Cell) -> bool {
    cell.touch.source == Source::transfer(Place::OtherSocket)
}

fn is_remote_dram(cell: &Cell) -> bool {
    cell.touch.source == Source::at(Place::RemoteDram)
}

impl Outline {
    #[inline]
    fn of<'a>(context: Context, cells: impl Iterator<Item = &'a Cell> + Clone) -> Self {
        let first = cells.clone().next().expect("a line has a touch").touch;
        let mut outline = Self {
            spot: first.spot(),
            last_transfer: None,
            cycles: 0,
            transfers: Transfers::default(),
            other_socket_transfers: 0,
            has_remote_dram: false,
            has_write: false,
            has_unknown_thread: false,
            is_one_thread: true,
            only_node: first.node.known(),
        };
        for cell @ Cell { touch, tally, .. } in cells {
            outline.spot = outline.spot.lower(touch.spot(), context);
            let last = Spot { time: cell.last, ..touch.spot() };
            outline.last_transfer =
                outline.last_transfer.max(touch.source.is_transfer().then_some(last));
            outline.cycles += tally.cycles;
            outline.transfers += tally::transfers(touch.source, tally.count);
            outline.other_socket_transfers += tally.count * u64::from(is_other_socket(cell));
            outline.has_remote_dram |= is_remote_dram(cell);
            outline.has_write |= touch.kind.writes();
            outline.has_unknown_thread |= { touch.tid } == Tid::UNKNOWN;
            outline.is_one_thread &= { touch.tid } == { first.tid };
            outline.only_node = outline.only_node.filter(|&node| node == touch.node);
        }
        outline.spot.address &= !(context.line_size - 1);
        outline
    }

    /// The verdict of a line on which no transfer could be classed. `sharing` is given if it has
    /// several threads.
    fn uncontended_verdict(
        &self,
        context: Context,
        cursor: &mut MappingCursor,
        sharing: Option<(&Sharing, &Split)>,
    ) -> Verdict {
        let mapping =
            self.last_transfer.and_then(|spot| cursor.mapping(spot.space, spot.address, spot.time));
        let has_write = sharing.map_or(self.has_write, |(sharing, _)| sharing.has_writer());
        let is_one_thread = self.is_one_thread && !self.has_unknown_thread;
        let is_on_one_node = self.only_node.is_some()
            || is_one_thread && context.recording.machine().nodes.is_empty();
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
    sharing: Sharing,
    neighbour: Sharing,
    writer: BucketWriter<Suspect>,
    /// The lines to list, contended ones first, with the least deserving on top.
    top: BinaryHeap<Reverse<(bool, Judged)>>,
    remote: HashMap<Area, RemoteUse>,
    counts: [u64; Verdict::ALL.len()],
}

impl<'j> Judge<'j> {
    fn new(context: Context<'j>, instructions: &'j Instructions<'j>) -> Self {
        Self {
            instructions,
            cursor: MappingCursor::new(context.timeline),
            sharing: Sharing::default(),
            neighbour: Sharing::default(),
            writer: BucketWriter::default(),
            top: BinaryHeap::new(),
            remote: HashMap::new(),
            counts: [0; _],
        }
    }

    fn judge_line(
        &mut self,
        context: Context,
        table: &CellTable,
        line: LineCells,
        bucket: usize,
    ) -> Option<Suspect> {
        let cells = table.cells(line);
        let outline = Outline::of(context, cells.clone());
        if outline.transfers.total() == 0 {
            self.add_remote(&outline, None, cells);
            return None;
        }
        let other_half =
            Location { offset: line.location.offset ^ context.pair_bit(), ..line.location };
        let neighbour = table.line(other_half).filter(|_| other_half != line.location);
        let is_loaded = !outline.is_one_thread || outline.has_unknown_thread || neighbour.is_some();
        let mut split = Split::default();
        if is_loaded {
            self.sharing.load(context, self.instructions, cells.clone());
            split = self.sharing.classify();
        }
        let verdict = split.verdict().unwrap_or_else(|| {
            outline.uncontended_verdict(
                context,
                &mut self.cursor,
                is_loaded.then_some((&self.sharing, &split)),
            )
        });
        let has_pair_interference = neighbour.is_some_and(|neighbour| {
            self.neighbour.load(context, self.instructions, table.cells(neighbour));
            self.sharing.conflicts_with(&self.neighbour)
        });
        let judged = Judged {
            cycles: outline.cycles,
            transfers: outline.transfers.total(),
            offset: !line.location.offset,
            memory: line.location.memory,
            bucket: bucket as u32,
            verdict: verdict as u16,
            has_pair_interference: has_pair_interference.into(),
            spot: outline.spot,
            false_weight: split.false_weight,
            true_weight: split.true_weight,
        };
        self.counts[verdict as usize] += 1;
        self.offer(judged, context.options.lines);

        let is_true = match verdict {
            _ if verdict.is_contended() => Some(verdict == Verdict::TrueSharing),
            Verdict::WriterUnseen | Verdict::Unknown => None,
            Verdict::OneThread if has_pair_interference => None,
            _ => {
                self.add_remote(&outline, Some(verdict), cells);
                return None;
            }
        };
        let cause = self.sharing.cause(is_true);
        Some(Suspect {
            line: judged,
            code: cause.map(|site| site.code),
            data: cause.map(|site| site.data),
        })
    }

    fn offer(&mut self, line: Judged, most: usize) {
        let entry = Reverse((line.verdict().is_contended(), line));
        if self.top.len() < most {
            self.top.push(entry);
        } else if let Some(mut least) = self.top.peek_mut().filter(|least| entry < **least) {
            *least = entry;
        }
    }

    /// Adds what a line that is in no other finding pays for being on another node.
    fn add_remote<'a>(
        &mut self,
        outline: &Outline,
        verdict: Option<Verdict>,
        cells: impl Iterator<Item = &'a Cell> + Clone,
    ) {
        // A thread that moves between sockets pulls its own data across, which placement cannot fix.
        let blames_memory = matches!(verdict, Some(Verdict::RemoteMemory | Verdict::ReadOnly));
        if !(outline.has_remote_dram || blames_memory && outline.other_socket_transfers > 0) {
            return;
        }
        let is_remote =
            |cell: &&Cell| is_remote_dram(cell) || blames_memory && is_other_socket(cell);
        let others =
            cells.clone().filter(|cell| verdict == Some(Verdict::RemoteMemory) && !is_remote(cell));
        let other_cycles = others.map(|cell| cell.tally.cycles).sum();
        let area = self.remote.entry(Area::at(&mut self.cursor, outline.spot)).or_default();
        area.add_line(outline.spot, cells.filter(is_remote), other_cycles);
    }
}
