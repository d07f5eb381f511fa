//! The call chains of a row, drawn as perf draws them: as a tree or a list.

use hitm_support::parallel::Flush;
use hitm_support::text::put::Put;

use super::chains::{Chain, RowChains};
use super::options::{CallGraph, Measure, Style};
use crate::layout::cell::as_cell;

const MARGIN: &str = "            ";
/// What follows the bar, or the lack of one, at each level.
const STEP: &str = "          ";

/// How to draw chains.
#[derive(Clone, Copy)]
pub struct Drawing<'a> {
    pub graph: CallGraph,
    /// What stands between the columns of the rows.
    pub separator: Option<&'a str>,
    /// Whether a single trunk loses its first function, as in perf when rows start with theirs.
    pub cuts_trunk: bool,
}

impl Drawing<'_> {
    /// Adds the text for the chains of one row. `whole` is the period that stands for 100%.
    pub fn draw(self, mut names: RowChains, whole: u128, text: &mut Vec<u8>, flush: Flush) {
        if self.graph.from_caller {
            names.reverse();
        }
        let (chains, indent) = (names.sorted(), MARGIN.into());
        let row = Group::of(&chains).period;
        let mut tree = Tree { drawing: self, names: &names, whole, row, indent, text, flush };
        match self.graph.style {
            Style::Graph | Style::Fractal => tree.add_tree(&chains),
            Style::Flat | Style::Folded => tree.add_list(&chains),
        }
    }
}

/// Some sorted chains that start alike, and their sums.
#[derive(Clone, Copy)]
struct Group<'c> {
    chains: &'c [Chain<'c>],
    period: u128,
    samples: u64,
}

impl<'c> Group<'c> {
    fn of(chains: &'c [Chain]) -> Self {
        let period = chains.iter().map(|chain| chain.period).sum();
        Self { chains, period, samples: chains.iter().map(|chain| chain.samples).sum() }
    }

    /// The frames that all of them start with.
    fn common(self) -> &'c [u32] {
        let (first, last) = (self.chains[0].frames, self.chains[self.chains.len() - 1].frames);
        &first[..first.iter().zip(last).take_while(|(a, b)| a == b).count()]
    }
}

/// How some chains go on from their first `depth` frames.
struct Fork<'c> {
    depth: usize,
    /// The heaviest first. The last of a fractal can have no chains, and stands for the rest.
    branches: Vec<Group<'c>>,
    /// The period that their percentages are of.
    whole: u128,
}

/// One row's chains on their way into text.
struct Tree<'a> {
    drawing: Drawing<'a>,
    names: &'a RowChains<'a>,
    /// The periods that they are measured against.
    whole: u128,
    row: u128,
    indent: Vec<u8>,
    text: &'a mut Vec<u8>,
    flush: Flush<'a>,
}

impl Tree<'_> {
    /// How sorted chains that agree in their first `depth` frames go on. Near the root, which
    /// includes the end of a single trunk, a fractal's percentages are of the whole row.
    fn fork<'c>(&self, chains: &'c [Chain], depth: usize, near_root: bool) -> Fork<'c> {
        let going_on = &chains[chains.partition_point(|chain| chain.frames.len() <= depth)..];
        let groups = going_on.chunk_by(|a, b| a.frames[depth] == b.frames[depth]);
        if self.drawing.graph.style != Style::Fractal {
            return Fork { depth, branches: self.shown(groups, self.whole), whole: self.whole };
        }
        let parent = Group::of(if near_root { chains } else { going_on });
        let mut branches = self.shown(groups, Group::of(going_on).period);
        let rest = branches.iter().fold(Group { chains: &[], ..parent }, |rest, shown| Group {
            period: rest.period.saturating_sub(shown.period),
            samples: rest.samples - shown.samples,
            ..rest
        });
        branches.extend(Some(rest).filter(|_| !branches.is_empty() && rest.period > 0));
        Fork { depth, branches, whole: parent.period }
    }

    /// The groups that have a large enough share of a period, the heaviest first.
    fn shown<'c>(
        &self,
        groups: impl Iterator<Item = &'c [Chain<'c>]>,
        whole: u128,
    ) -> Vec<Group<'c>> {
        let mut groups = Vec::from_iter(groups.map(Group::of));
        if !groups.is_empty() && self.drawing.graph.threshold > 0.0 {
            let least = self.drawing.graph.least_period(whole);
            groups.retain(|group| group.period >= least);
        }
        groups.sort_unstable_by(|a, b| {
            let by_name = || self.names.order(a.chains[0].frames, b.chains[0].frames);
            b.period.cmp(&a.period).then_with(by_name)
        });
        groups
    }

    fn add_amount(&mut self, Group { period, samples, .. }: Group, whole: u128) -> &mut Vec<u8> {
        match self.drawing.graph.measure {
            Measure::Percent => {
                self.text.fixed(100.0 * period as f64 / whole.max(1) as f64, 2).put("%")
            }
            Measure::Period => self.text.show(period),
            Measure::Count => self.text.decimal(samples, 0),
        }
    }

    /// Ends the open line with the first frame, and adds a line for each of the others.
    fn add_frames(&mut self, frames: &[u32]) {
        for (index, &frame) in frames.iter().enumerate() {
            self.text.put(if index == 0 { &[][..] } else { &self.indent });
            self.text.put(&*as_cell(&self.names.name(frame), self.drawing.separator)).put("\n");
        }
        (self.flush)(self.text);
    }

    fn add_tree(&mut self, chains: &[Chain]) {
        let (mut fork, mut has_trunk) = (self.fork(chains, 0, true), false);
        // A single trunk needs no percentage.
        if let [trunk] = fork.branches[..]
            && trunk.period == self.row
        {
            let frames = &trunk.common()[self.drawing.cuts_trunk.into()..];
            has_trunk = !frames.is_empty();
            if has_trunk {
                self.indent.put("   ");
                self.text.put(MARGIN).put("|\n").put(MARGIN).put("---");
                self.add_frames(frames);
            }
            fork = self.fork(trunk.chains, trunk.common().len(), true);
        }
        self.add_branches(&fork);
        self.text.extend((has_trunk || !fork.branches.is_empty()).then_some(b'\n'));
    }

    fn add_branches(&mut self, &Fork { depth, ref branches, whole }: &Fork) {
        for (index, &branch) in branches.iter().enumerate() {
            let (bar, level) =
                (if index + 1 == branches.len() { " " } else { "|" }, self.indent.len());
            if branch.chains.is_empty() {
                self.text.put(&self.indent).put(bar).put("--");
                self.add_amount(branch, whole).put("--[...]\n");
                continue;
            }
            self.text.put(&self.indent).put("|").put(STEP).put("\n");
            self.text.put(&self.indent).put(bar).put("--");
            self.add_amount(branch, whole).put("--");
            self.indent.put(bar).put(STEP);
            let (common, near_root) = (branch.common(), depth == 0 && branch.period == self.row);
            self.add_frames(&common[depth..]);
            self.add_branches(&self.fork(branch.chains, common.len(), near_root));
            self.indent.truncate(level);
        }
    }

    /// Adds each distinct one of some sorted chains.
    fn add_list(&mut self, chains: &[Chain]) {
        let Drawing { graph, separator, .. } = self.drawing;
        self.indent = vec![b' '; 16];
        let groups = chains.chunk_by(|a, b| a.frames == b.frames);
        for group in self.shown(groups.filter(|it| !it[0].frames.is_empty()), self.whole) {
            let frames = group.chains[0].frames;
            if graph.style == Style::Folded {
                self.add_amount(group, self.whole);
                for (index, &frame) in frames.iter().enumerate() {
                    self.text.put(if index == 0 { " " } else { separator.unwrap_or(";") });
                    self.text.put(&*as_cell(&self.names.name(frame), separator));
                }
                (self.flush)(self.text);
            } else {
                // perf's flat list counts a chain together with those that go on from its end.
                let from = &chains[chains.partition_point(|it| it.frames < frames)..];
                let counted = &from[..from.partition_point(|it| it.frames.starts_with(frames))];
                self.text.spaces(11);
                self.add_amount(Group::of(counted), self.whole).put("\n");
                self.text.put(&self.indent);
                self.add_frames(frames);
            }
            self.text.put("\n");
        }
    }
}
