//! Gives every line that saw a transfer its verdict.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashMap;

use super::context::Context;
use super::gather::Gathered;
use super::grouping::{Block, Grouping, Line};
use super::instructions::Instructions;
use super::judged::{Judged, Suspect};
use super::outline::Outline;
use super::remote::{Area, CodeUses, RemoteUse, RemoteUses};
use super::shared_sums::{Adder, SharedSums};
use super::sharing::Sharing;
use super::touch::Spot;
use crate::buckets::{BucketWriter, Buckets};
use crate::line_filter::BUCKETS;
use crate::module::ModuleAddress;
use crate::report::Verdict;
use crate::timeline::MappingCursor;
use crate::workers::{merge_sums, share_tasks};
use crate::{Result, Tid};

const SUSPECT_BUDGET: usize = 8 << 20;

pub(super) type CodeCosts = SharedSums<ModuleAddress, u64>;

pub(super) struct Judgement {
    /// In the buckets of their touches.
    pub suspects: Buckets<Suspect>,
    /// Costliest first.
    pub top_lines: Vec<Judged>,
    /// The instruction that pays the most on the costliest suspect line.
    pub costliest_code: Option<Spot>,
    /// The cost of the suspect lines that each instruction helps to explain.
    pub code_costs: CodeCosts,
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
    let code_costs = CodeCosts::new();
    context.recording.progress.begin("judging lines", BUCKETS as u64);
    let new_worker = || {
        let judge = Judge::new(context, &gathered.instructions, &remote_code, &code_costs);
        (Grouping::new(context), judge, BucketWriter::default())
    };
    let order = gathered.touches.largest_first(BUCKETS);
    let workers = share_tasks(BUCKETS, new_worker, |(table, judge, writer), task| {
        let bucket = order[task];
        let mut keep = |suspect| suspects.push(writer, bucket, suspect);
        table.group(&gathered.touches, bucket, &mut |block| match block {
            Block::Single(line) => judge.judge_lines(bucket, [line], &mut keep),
            Block::Pair(lines) => judge.judge_lines(bucket, lines, &mut keep),
        })?;
        context.recording.progress.advance(1);
        Ok(())
    })?;

    let costliest = workers.iter().filter_map(|(_, judge, _)| judge.costliest).max();
    let costliest_code = costliest.map(|(_, code)| code);
    let (mut top, mut areas, mut counts) = (Vec::new(), HashMap::new(), [0; Verdict::ALL.len()]);
    for (_, judge, writer) in workers {
        suspects.finish(writer)?;
        top.extend(judge.top);
        merge_sums(&mut areas, judge.remote.into_areas());
        counts.iter_mut().zip(judge.counts).for_each(|(sum, count)| *sum += count);
    }
    top.sort_unstable();
    let mut top_lines =
        Vec::from_iter(top.into_iter().take(context.options.lines).map(|Reverse((_, line))| line));
    top_lines.sort_unstable_by(|a, b| b.cmp(a));
    Ok(Judgement {
        suspects,
        top_lines,
        costliest_code,
        code_costs,
        remote: (areas, remote_code),
        counts,
    })
}

/// One worker's tables and results.
struct Judge<'a> {
    instructions: &'a Instructions<'a>,
    cursor: MappingCursor<'a>,
    code_cursor: MappingCursor<'a>,
    context: Context<'a>,
    /// One for each line of a pair.
    sharing: [Sharing; 2],
    /// The lines to list, contended ones first, with the least deserving on top.
    top: BinaryHeap<Reverse<(bool, Judged)>>,
    /// No line below this verdict and cost can join them.
    least_listed: (bool, u64),
    costliest: Option<(Judged, Spot)>,
    code_costs: Adder<'a, ModuleAddress, u64>,
    remote: RemoteUses<'a>,
    counts: [u64; Verdict::ALL.len()],
}

impl<'j> Judge<'j> {
    fn new(
        context: Context<'j>,
        instructions: &'j Instructions<'j>,
        remote_code: &'j CodeUses,
        code_costs: &'j CodeCosts,
    ) -> Self {
        Self {
            instructions,
            cursor: MappingCursor::new(context.timeline),
            code_cursor: MappingCursor::new(context.timeline),
            least_listed: if context.options.lines == 0 { (true, u64::MAX) } else { (false, 0) },
            costliest: None,
            code_costs: code_costs.adder(),
            context,
            sharing: Default::default(),
            top: BinaryHeap::new(),
            remote: RemoteUses::new(remote_code),
            counts: [0; _],
        }
    }

    /// Judges a line, or the two lines of a pair.
    #[inline(always)]
    fn judge_lines<const N: usize>(
        &mut self,
        bucket: usize,
        mut lines: [Line; N],
        keep: &mut impl FnMut(Suspect),
    ) {
        let context = self.context;
        let outlines: [_; N] = std::array::from_fn(
            #[inline(always)]
            |side| lines[side].outline(context),
        );
        // Most blocks have one thread, and need no look at bytes and periods.
        let is_private = outlines[0].only_thread != Tid::UNKNOWN
            && outlines[0].only_thread == outlines[N - 1].only_thread;
        let is_loaded = !is_private && outlines.iter().any(|outline| self.needs_details(outline));
        if is_loaded {
            for (sharing, line) in self.sharing.iter_mut().zip(&mut lines) {
                line.move_into(context, sharing);
                sharing.finish(context, self.instructions, &mut self.code_cursor);
            }
        }
        for (side, (line, outline)) in lines.iter().zip(&outlines).enumerate() {
            if outline.transfers.total() == 0 {
                self.add_remote(line, outline, None);
            } else if is_loaded {
                let has_pair_interference =
                    N > 1 && self.sharing[side].conflicts_with(&self.sharing[1 - side]);
                self.judge_shared(bucket, line, outline, side, has_pair_interference)
                    .into_iter()
                    .for_each(&mut *keep);
            } else {
                let verdict = outline.uncontended_verdict(context, &mut self.cursor, None);
                self.count(Judged::new(bucket, line.location, outline, verdict));
                self.add_remote(line, outline, Some(verdict));
            }
        }
    }

    /// For a line in a block with several threads.
    fn needs_details(&mut self, outline: &Outline) -> bool {
        // What the other line of its pair does to remote memory matters only if it is listed.
        let is_minor =
            outline.only_thread != Tid::UNKNOWN && (false, outline.cycles) < self.least_listed;
        outline.transfers.total() > 0
            && !(is_minor
                && outline.uncontended_verdict(self.context, &mut self.cursor, None)
                    == Verdict::RemoteMemory)
    }

    /// `side` says which of `self.sharing` holds the line.
    #[inline(never)]
    fn judge_shared(
        &mut self,
        bucket: usize,
        line: &Line,
        outline: &Outline,
        side: usize,
        has_pair_interference: bool,
    ) -> Option<Suspect> {
        let split = self.sharing[side].classify();
        let verdict = split.verdict().unwrap_or_else(|| {
            outline.uncontended_verdict(
                self.context,
                &mut self.cursor,
                Some((&self.sharing[side], &split)),
            )
        });
        let judged = Judged::new(bucket, line.location, outline, verdict)
            .classed(&split, has_pair_interference);
        self.count(judged);

        let is_true = match verdict {
            _ if verdict.is_contended() => Some(verdict == Verdict::TrueSharing),
            Verdict::WriterUnseen | Verdict::Unknown => None,
            Verdict::OneThread if has_pair_interference => None,
            _ => {
                self.add_remote(line, outline, Some(verdict));
                return None;
            }
        };
        let cause = self.sharing[side].cause(is_true);
        self.costliest = self.costliest.max(Some((judged, cause[0].code)));
        let suspect = Suspect {
            line: judged,
            code: cause.map(|site| site.code),
            data: cause.map(|site| site.data),
            is_skidded: cause.map(|site| site.is_skidded.into()),
        };
        for at in suspect.exact_code(&mut self.code_cursor).into_iter().flatten() {
            self.code_costs.add(at, judged.cycles + judged.transfers);
        }
        Some(suspect)
    }

    #[inline(always)]
    fn count(&mut self, line: Judged) {
        self.counts[line.verdict() as usize] += 1;
        let is_contended = line.verdict().is_contended();
        if (is_contended, line.cycles) >= self.least_listed {
            self.offer((is_contended, line));
        }
    }

    #[inline(never)]
    fn offer(&mut self, entry: (bool, Judged)) {
        if self.top.len() < self.context.options.lines {
            self.top.push(Reverse(entry));
        } else if let Some(mut least) = self.top.peek_mut() {
            self.least_listed = (least.0.0, least.0.1.cycles);
            if entry > least.0 {
                least.0 = entry;
            }
        }
    }

    /// Adds what a line that is in no other finding pays for being on another node.
    #[inline(always)]
    fn add_remote(&mut self, line: &Line, outline: &Outline, verdict: Option<Verdict>) {
        // A thread that moves between sockets pulls its own data across, which placement cannot fix.
        let blames_memory = matches!(verdict, Some(Verdict::RemoteMemory | Verdict::ReadOnly));
        if !(outline.has_remote_dram || blames_memory && outline.other_socket_transfers > 0) {
            return;
        }
        let area = Area::at(&mut self.cursor, outline.spot);
        let (mut sums, mut far_cycles) = (self.remote.of(area), 0);
        line.for_each_far_load(
            self.context,
            &mut self.code_cursor,
            #[inline(always)]
            |load, tally| {
                if blames_memory || !load.is_transfer() {
                    far_cycles += tally.cycles;
                    sums.add_load(load, tally);
                }
            },
        );
        let is_all_remote = verdict == Some(Verdict::RemoteMemory);
        sums.add_line(outline.spot, if is_all_remote { outline.cycles } else { far_cycles });
    }
}
