//! Judges each line by its own samples. [`crate::findings::pool`] has the last word on contention.

use hashbrown::HashMap;
use hitm_recording::line_filter::BUCKETS;
use hitm_recording::timeline::{Location, MappingCursor};
use hitm_recording::{Error, Result, Tid};
use hitm_support::buckets::{BucketWriter, Buckets};
use hitm_support::budget;
use hitm_support::parallel::{merge_sums, share_tasks};
use hitm_support::tables::shared_sums::{Adder, SharedSums};
use hitm_symbols::module::ModuleAddress;

use super::conflicts::{DrawnLines, SURE_SHARE};
use super::excerpt::Weighted;
use super::grouping::{Block, GroupedLine, Grouping};
use super::history::{Decoder, History};
use super::judged::{CandidateLine, Judged, verdict_of};
use super::line_list::LineList;
use super::locks::Locks;
use super::outline::{Outline, Protection};
use super::ownership::{Ownership, Proof, REPEATED_TRANSFERS};
use super::split::Splitter;
use crate::context::Context;
use crate::evidence::cost::Cost;
use crate::evidence::gathered::Gathered;
use crate::findings::remote::{Area, CodeUses, RemoteUse, RemoteUses};
use crate::report::{Evidence, EvidenceKind, Verdict};

/// With more samples than this and no conflict, a line has shown that it has none.
const FEW_SAMPLES: u64 = 8;
/// With fewer than this, a line's writes may just not have been sampled.
const SOME_SAMPLES: u64 = 32;
/// The loader binds each function once, which takes its line from every thread that calls one.
const START_UP_CONFLICTS: u32 = 64;

pub(crate) type CodeCosts = SharedSums<ModuleAddress, Cost>;

pub(crate) struct Judgement {
    /// In the buckets of their accesses.
    pub candidates: Buckets<CandidateLine>,
    /// All other lines.
    pub lines: LineList,
    /// The cost of the candidate lines that each instruction helps to explain.
    pub code_costs: CodeCosts,
    pub drawn: DrawnLines,
    pub remote: (HashMap<Area, RemoteUse>, CodeUses),
}

pub(crate) fn judge(context: Context, gathered: &Gathered, locks: &Locks) -> Result<Judgement> {
    let (candidates, remote_code) = (Buckets::new(budget::LIST), CodeUses::new());
    let code_costs = CodeCosts::new();
    context.recording.progress.begin("judging lines", BUCKETS as u64);
    let new_worker = || {
        let judge = Judge::new(context, gathered, locks, &remote_code, &code_costs);
        (Grouping::new(context), judge, BucketWriter::default())
    };
    let order = gathered.accesses.largest_first(BUCKETS);
    let workers = share_tasks(BUCKETS, new_worker, |(table, judge, writer), task| {
        let bucket = order[task];
        let mut keep = |candidate| candidates.push(writer, bucket, candidate);
        table.group(&gathered.accesses, bucket, &mut |block| match block {
            Block::Single(line) => judge.judge_lines(bucket, [line], &mut keep),
            Block::Pair(lines) => judge.judge_lines(bucket, lines, &mut keep),
        })?;
        context.recording.progress.advance(1);
        Ok::<_, Error>(())
    })?;

    let (mut lines, mut areas) = (LineList::new(context.options.lines), HashMap::new());
    let mut drawn = DrawnLines::default();
    for (_, judge, writer) in workers {
        drawn.absorb(judge.drawn);
        candidates.finish(writer)?;
        lines.absorb(judge.lines);
        merge_sums(&mut areas, judge.remote.into_areas());
    }
    Ok(Judgement { candidates, lines, code_costs, drawn, remote: (areas, remote_code) })
}

/// One worker's tables and results.
struct Judge<'a> {
    context: Context<'a>,
    gathered: &'a Gathered<'a>,
    cursor: MappingCursor<'a>,
    decoder: Decoder<'a>,
    excerpt: Weighted,
    /// One for each line of a pair.
    histories: [History; 2],
    ownership: Ownership,
    splitter: Splitter,
    drawn: DrawnLines,
    lines: LineList,
    code_costs: Adder<'a, ModuleAddress, Cost>,
    remote: RemoteUses<'a>,
}

/// What a line's outline says.
#[derive(Clone, Copy, PartialEq)]
enum Glance {
    /// It has no transfer, and cannot be contended.
    Quiet,
    Settled(Verdict),
    /// Its history has to tell.
    Open,
}

impl<'j> Judge<'j> {
    fn new(
        context: Context<'j>,
        gathered: &'j Gathered<'j>,
        locks: &'j Locks,
        remote_code: &'j CodeUses,
        code_costs: &'j CodeCosts,
    ) -> Self {
        let (instructions, cursor) = (&gathered.instructions, MappingCursor::new(context.timeline));
        Self {
            context,
            gathered,
            cursor: MappingCursor::new(context.timeline),
            decoder: Decoder { context, instructions, locks, cursor },
            excerpt: Weighted::default(),
            histories: Default::default(),
            ownership: Ownership::default(),
            splitter: Splitter::default(),
            drawn: DrawnLines::default(),
            lines: LineList::new(context.options.lines),
            code_costs: code_costs.adder(),
            remote: RemoteUses::new(remote_code),
        }
    }

    /// Judges a line, or the two lines of a pair.
    #[inline(always)]
    fn judge_lines<const N: usize>(
        &mut self,
        bucket: usize,
        mut lines: [GroupedLine; N],
        keep: &mut impl FnMut(CandidateLine),
    ) {
        let context = self.context;
        let outlines: [_; N] = std::array::from_fn(
            #[inline(always)]
            |side| lines[side].outline(context),
        );
        let glances: [_; N] = std::array::from_fn(
            #[inline(always)]
            |side| self.glance(lines[side].location, &outlines[side]),
        );
        if glances.contains(&Glance::Open) {
            for (history, line) in self.histories.iter_mut().zip(&mut lines) {
                line.copy_into(&mut self.excerpt);
                history.fill(&mut self.decoder, line.location, &self.excerpt);
            }
        }
        for (side, (line, outline)) in lines.iter().zip(&outlines).enumerate() {
            match glances[side] {
                Glance::Quiet => self.add_remote(line, outline, None),
                Glance::Settled(verdict) => {
                    self.lines.add(Judged::new(bucket, line.location, outline, verdict));
                    self.add_remote(line, outline, Some(verdict));
                }
                Glance::Open => {
                    let candidate = self.examine(bucket, line, outline, side, N > 1);
                    candidate.into_iter().for_each(&mut *keep);
                }
            }
        }
    }

    #[inline(always)]
    fn glance(&mut self, line: Location, outline: &Outline) -> Glance {
        if self.gathered.survey.has_split_atomic(line) {
            return Glance::Open;
        }
        let is_private = outline.only_thread != Tid::UNKNOWN;
        if outline.transfers == 0 {
            let may_be_contended =
                self.context.evidence == Evidence::Timer || !is_private && outline.has_write;
            return if may_be_contended { Glance::Open } else { Glance::Quiet };
        }
        let cursor = &mut self.cursor;
        let is_uncached =
            || self.gathered.is_uncached(self.context, Area::at(cursor, outline.data));
        if outline.is_remote_memory(self.context, is_uncached) {
            let is_read_only = !outline.has_write
                && outline.protection(self.context, &mut self.cursor) != Protection::Writable;
            Glance::Settled(if is_read_only { Verdict::ReadOnly } else { Verdict::RemoteMemory })
        } else if is_private
            && outline.samples > FEW_SAMPLES
            && outline.transfers < REPEATED_TRANSFERS.into()
            && outline.protection(self.context, &mut self.cursor) == Protection::Writable
        {
            // A thread that stays on its CPU has had the line from someone.
            Glance::Settled(if outline.is_on_one_cpu() {
                Verdict::Stray
            } else {
                Verdict::OneThread
            })
        } else {
            Glance::Open
        }
    }

    /// `side` says which of the histories is the line's.
    #[inline(never)]
    fn examine(
        &mut self,
        bucket: usize,
        line: &GroupedLine,
        outline: &Outline,
        side: usize,
        is_paired: bool,
    ) -> Option<CandidateLine> {
        let has_pair_interference =
            is_paired && self.histories[side].conflicts_with(&self.histories[1 - side]);
        self.ownership.follow(&self.histories[side]);
        let (history, ownership) = (&self.histories[side], &self.ownership);
        let proof = match self.context.evidence {
            Evidence::Hardware => ownership.evidence(history, outline.with_carried().cost.0 as f32),
            Evidence::Timer => ownership.evidence_of_waits(history),
        };
        let has_split_atomic = self.gathered.survey.has_split_atomic(line.location);
        let verdict = match proof.conflicts {
            0 if has_split_atomic && history.thread_count() == 1 => Verdict::OneThread,
            0 => self.uncontended_verdict(outline, side, has_pair_interference),
            _ => Verdict::Stray,
        };
        let (history, ownership) = (&self.histories[side], &self.ownership);
        let is_start_up =
            proof.conflicts < START_UP_CONFLICTS && history.is_written_by_loader(self.context);
        let proof =
            if is_start_up { Proof { conflicts: 0, estimate: 0.0, ..proof } } else { proof };
        let outline = &if proof.conflicts > 0 {
            self.lines.uncounted += outline.carried.0;
            outline.with_carried()
        } else {
            self.lines.doubtful += ownership.doubtful_writes();
            *outline
        };
        let is_thin = match verdict {
            _ if is_start_up || has_split_atomic => false,
            _ if outline.transfers == 0 && ownership.may_hide_misses() => true,
            Verdict::Stray => {
                outline.transfers > 0
                    || ownership.has_conflict()
                    || proof.kind == EvidenceKind::Waits
            }
            Verdict::WriterUnseen => history.thread_count() > 1 && outline.samples < SOME_SAMPLES,
            _ => false,
        };
        let mut judged = Judged::new(bucket, line.location, outline, verdict)
            .with_pair_interference(has_pair_interference)
            .with_split_atomic(has_split_atomic);
        if proof.conflicts == 0 && !is_thin && !(judged.is_notable() && judged.has_moved()) {
            let verdict = Some(verdict).filter(|_| outline.transfers > 0);
            verdict.inspect(|_| self.lines.add(judged));
            self.add_remote(line, outline, verdict);
            return None;
        }
        if proof.conflicts == 0 && is_thin {
            self.add_remote(line, outline, None);
        }
        let cost = outline.cost + Cost(proof.estimate as u64);
        let share = cost.share_of(self.gathered.time.max(cost));
        let history = &mut self.histories[side];
        let split = self.splitter.split(history, proof.write_price, share);
        if proof.conflicts > 0 || is_thin {
            judged = judged.with_proof(&proof, split);
        }
        self.drawn.offer(
            (bucket, line.location),
            history,
            if has_split_atomic { share.max(SURE_SHARE) } else { share },
            self.context.line_size,
        );
        let is_true =
            (judged.weighed > 0).then(|| verdict_of(judged.true_share) == Verdict::TrueSharing);
        let cause = history.cause(is_true);
        for at in cause.iter().filter_map(|site| site.exact) {
            self.code_costs.add(at, judged.cost + Cost(1));
        }
        Some(CandidateLine {
            line: judged,
            code: cause.map(|site| site.code),
            data: cause.map(|site| site.data),
            is_skidded: cause.map(|site| site.is_skidded.into()),
            is_lock: cause.map(|site| site.is_lock.into()),
        })
    }

    /// Why a line moves, if it is not contended.
    fn uncontended_verdict(
        &mut self,
        outline: &Outline,
        side: usize,
        has_pair_interference: bool,
    ) -> Verdict {
        let (history, ownership) = (&self.histories[side], &self.ownership);
        let is_written = history.has_writer();
        let is_repeated = outline.transfers >= REPEATED_TRANSFERS.into();
        let is_shared = history.thread_count() > 1;
        match outline.protection(self.context, &mut self.cursor) {
            Protection::ReadOnly if !is_written => Verdict::ReadOnly,
            Protection::ReadOnlyHere if !is_written && !ownership.has_steady_victim => {
                Verdict::ReadOnly
            }
            _ if outline.may_be_remote_memory() && !is_written => Verdict::RemoteMemory,
            _ if outline.has_unknown_thread && outline.transfers > 0 => Verdict::Unknown,
            _ if has_pair_interference && !is_shared && is_repeated => Verdict::OneThread,
            _ if ownership.has_steady_victim || is_repeated && is_shared && !is_written => {
                Verdict::WriterUnseen
            }
            _ if ownership.has_conflict() || outline.samples <= FEW_SAMPLES => Verdict::Stray,
            _ if is_shared && !is_written => Verdict::Stray,
            _ => Verdict::OneThread,
        }
    }

    /// Adds what a line that is in no other finding pays for being on another node.
    #[inline(always)]
    fn add_remote(&mut self, line: &GroupedLine, outline: &Outline, verdict: Option<Verdict>) {
        // A thread that moves between sockets pulls its own data across, which placement cannot fix.
        let blames_memory = matches!(verdict, Some(Verdict::RemoteMemory | Verdict::ReadOnly));
        if !(outline.has_remote_dram || blames_memory && outline.far_transfers > 0) {
            return;
        }
        let area = Area::at(&mut self.cursor, outline.data);
        let (mut sums, mut far_cost) = (self.remote.of(area), Cost(0));
        line.for_each_far_load(
            self.context,
            &mut self.decoder.cursor,
            #[inline(always)]
            |load, loads| {
                if blames_memory || !load.is_transfer() {
                    far_cost += loads.cost;
                    sums.add_load(load, loads);
                }
            },
        );
        sums.add_line(outline.data, far_cost);
    }
}
