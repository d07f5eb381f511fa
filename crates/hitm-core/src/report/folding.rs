//! Accesses as a reader thinks of them: by field and function, and by who writes and who reads.
//!
//! It follows from the listed accesses alone, so it is not part of the JSON.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Range;

use hitm_recording::Tid;
use hitm_support::text::wording::ranges;

use super::{AccessUse, Operation, Usage, Verdict, opaque_name};

/// A share that is too small to list.
pub const TRIFLE: f64 = 0.001;
/// A part of a finding is worth a mention from this share of its cost, or of its writes.
const NOTABLE: f64 = 0.05;

/// Some accesses to the same data. There is at least one, and the costliest comes first.
#[derive(Clone, Debug)]
pub struct Fold<'a>(Vec<&'a AccessUse>);

/// Who makes a line move, and who else pays for it. Each fold is of one field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parties<'a> {
    /// The functions that write, with their reads of the same field or of any lock. The likeliest cause
    /// comes first, and then any of other threads.
    pub writers: Vec<Fold<'a>>,
    /// The functions that only read a field, costliest first.
    pub readers: Vec<Fold<'a>>,
}

impl Usage {
    /// A fold for each field and function, by offset and then by cost.
    pub fn folds(&self) -> Vec<Fold<'_>> {
        let singles = self.accesses.iter().map(Fold::from);
        let mut folds =
            merged(singles, |a, b| is_same_data(a, b) && a.function_name() == b.function_name());
        for of_field in folds.chunk_by_mut(|a, b| is_same_data(a.costliest(), b.costliest())) {
            of_field.sort_by(|a, b| b.share().total_cmp(&a.share()));
        }
        folds
    }

    /// The `most` costliest folds, and those that cause the cost. Busy writers fill what room is
    /// left, since a store costs its own thread nothing. The rest are the second list.
    pub fn main_folds(&self, most: usize) -> (Vec<Fold<'_>>, Vec<Fold<'_>>) {
        let folds = self.folds();
        let all_writes: f64 = folds.iter().map(|fold| fold.writes() as f64).sum();
        let is_costly =
            |it: &Fold| it.share() > 0.0 && it.share() >= TRIFLE.min(self.share * NOTABLE);
        let is_busy = |it: &Fold| it.writes() > 0 && it.writes() as f64 >= all_writes * NOTABLE;
        let mut ranked = Vec::from_iter((0..folds.len()).filter(|&at| is_costly(&folds[at])));
        ranked.sort_by(|&a, &b| folds[b].share().total_cmp(&folds[a].share()));
        let mut writers = Vec::from_iter((0..folds.len()).filter(|&at| is_busy(&folds[at])));
        writers.sort_by(|&a, &b| by_blame(&folds[a], &folds[b]));

        let mut shown = BTreeSet::from_iter(ranked.into_iter().take(most));
        shown.extend((0..folds.len()).filter(|&at| folds[at].is_cause()));
        shown.extend(writers.first());
        for writer in writers {
            shown.extend(Some(writer).filter(|_| shown.len() < most));
        }
        let (main, rest): (Vec<_>, Vec<_>) =
            folds.into_iter().enumerate().partition(|it| shown.is_empty() || shown.contains(&it.0));
        [main, rest].map(|folds| folds.into_iter().map(|it| it.1).collect()).into()
    }

    /// The share of the accesses that are not listed.
    pub fn omitted_share(&self) -> f64 {
        let listed: f64 = self.accesses.iter().map(|access| access.share).sum();
        // What is left of two equal sums is only their rounding.
        Some(self.share - listed)
            .filter(|&it| self.omitted_accesses > 0 && it > 1e-9)
            .unwrap_or(0.0)
    }

    /// The writers and readers that are worth a mention.
    pub fn parties(&self) -> Parties<'_> {
        let (writers, readers): (Vec<_>, Vec<_>) = self
            .folds()
            .into_iter()
            .partition(|fold| fold.operation() != Operation::Read || fold.is_lock());
        let [mut writers, mut readers] =
            [writers, readers].map(|folds| merged(folds.into_iter(), is_same_data));
        let is_notable = |fold: &Fold| fold.is_cause() || fold.share() > self.share * NOTABLE;
        writers.sort_by(by_blame);
        let all_writes: f64 = writers.iter().map(|fold| fold.writes() as f64).sum();
        let first = writers.first().map(Fold::writers).unwrap_or_default();
        // Its stores may cost nothing, but the story is half told without the other side's writer.
        let rival = writers.iter().skip(1).position(|fold| {
            let (threads, is_busy) = (fold.writers(), fold.writes() as f64 >= all_writes * NOTABLE);
            let is_other = threads.is_disjoint(&first) || first.len() == 1;
            is_other && !threads.is_subset(&first) && (is_busy || is_notable(fold))
        });
        let rival = rival.filter(|_| self.verdict != Verdict::TrueSharing);
        rival.inspect(|rival| writers[1..rival + 2].rotate_right(1));
        let mut position = 0;
        writers.retain(|fold| {
            position += 1;
            position <= 1 + usize::from(rival.is_some()) || is_notable(fold)
        });
        readers.sort_by(|a, b| b.share().total_cmp(&a.share()));
        readers.retain(is_notable);
        Parties { writers, readers }
    }
}

/// The likeliest to take the line from others comes first.
fn by_blame(a: &Fold, b: &Fold) -> Ordering {
    let is_blamed =
        |it: &Fold| it.0.iter().any(|it| it.is_cause && it.operation != Operation::Read);
    (is_blamed(b), b.writes()).cmp(&(is_blamed(a), a.writes()))
}

/// Joins the folds in which any two accesses belong together.
fn merged<'a>(
    folds: impl Iterator<Item = Fold<'a>>,
    belong: impl Fn(&AccessUse, &AccessUse) -> bool,
) -> Vec<Fold<'a>> {
    let mut all = Vec::<Fold>::new();
    for mut fold in folds {
        let mut place = all.len();
        for at in (0..all.len()).rev() {
            if all[at].0.iter().any(|a| fold.0.iter().any(|b| belong(a, b))) {
                fold.0.splice(..0, all.remove(at).0);
                place = at;
            }
        }
        all.insert(place, fold);
    }
    let rank = |it: &AccessUse| it.loads.saturating_add(it.stores);
    for Fold(accesses) in &mut all {
        accesses.sort_by(|a, b| b.share.total_cmp(&a.share).then(rank(b).cmp(&rank(a))));
    }
    all
}

/// The elements of an array are one field. Data without a name is known by its bytes, by its code,
/// or by being a lock.
fn is_same_data(a: &AccessUse, b: &AccessUse) -> bool {
    if let Some(whole) = a.opaque_name() {
        return b.opaque_name() == Some(whole);
    }
    if a.variable.is_some() || a.type_name.is_some() {
        let [first, second] = [a, b].map(|it| outside_indices(it.field.as_deref().unwrap_or("")));
        return (&a.variable, &a.type_name) == (&b.variable, &b.type_name) && first.eq(second);
    }
    let end = |it: &AccessUse| it.offset.map(|at| at.saturating_add(it.size.unwrap_or(1).into()));
    let overlap = a.offset < end(b) && b.offset < end(a);
    let is_unnamed = b.variable.is_none() && b.type_name.is_none();
    is_unnamed
        && (overlap
            || (a.is_lock && b.is_lock)
            || a.offset.is_none()
            || (a.ip, &a.code) == (b.ip, &b.code))
}

impl AccessUse {
    /// What its data is called, if that is inside a library's object and in no variable.
    pub fn opaque_name(&self) -> Option<String> {
        let type_name = self.type_name.as_ref().filter(|_| self.variable.is_none())?;
        opaque_name(type_name, self.field.as_deref())
    }
}

fn outside_indices(path: &str) -> impl Iterator<Item = &str> {
    path.split(['[', ']']).step_by(2)
}

/// One path for several that differ only in their indices, such as `slots[0-3].head`.
pub fn merged_path(paths: &[&str]) -> Option<String> {
    /// More runs of indices than this are left out.
    const MOST_RUNS: usize = 3;
    let first = paths.first()?;
    if !paths.iter().all(|path| outside_indices(path).eq(outside_indices(first))) {
        return None;
    }
    if paths.iter().all(|path| path == first) {
        return Some((*first).into());
    }
    let parts = first.split(['[', ']']).enumerate().map(|(position, part)| {
        if position % 2 == 0 {
            return part.into();
        }
        let indices = paths.iter().map(|path| path.split(['[', ']']).nth(position)?.parse().ok());
        let indices = indices.collect::<Option<BTreeSet<u32>>>().map(ranges);
        format!("[{}]", indices.filter(|it| it.split(',').count() <= MOST_RUNS).unwrap_or_default())
    });
    Some(parts.collect())
}

impl<'a> From<&'a AccessUse> for Fold<'a> {
    fn from(access: &'a AccessUse) -> Self {
        Self(vec![access])
    }
}

impl<'a> Fold<'a> {
    /// A fold for each field that some accesses touch, whatever their functions.
    pub fn by_field(accesses: impl Iterator<Item = &'a AccessUse>) -> Vec<Self> {
        merged(accesses.map(Fold::from), is_same_data)
    }

    /// Its accesses, costliest first.
    pub fn accesses(&self) -> &[&'a AccessUse] {
        &self.0
    }

    /// The first of those.
    pub fn costliest(&self) -> &'a AccessUse {
        self.0[0]
    }

    /// As [`Usage::share`].
    pub fn share(&self) -> f64 {
        self.0.iter().map(|access| access.share).sum()
    }

    /// How many samples it has.
    pub fn samples(&self) -> u64 {
        samples(self.0.iter())
    }

    fn writing(&self) -> impl Iterator<Item = &&'a AccessUse> {
        self.0.iter().filter(|access| access.operation != Operation::Read)
    }

    fn writes(&self) -> u64 {
        samples(self.writing())
    }

    /// Whether its data is a lock.
    pub fn is_lock(&self) -> bool {
        self.costliest().is_lock
    }

    /// Whether no sample showed that its function made any of its accesses.
    pub fn is_code_inferred(&self) -> bool {
        self.0.iter().all(|access| access.code_inferred)
    }

    fn is_cause(&self) -> bool {
        self.0.iter().any(|access| access.is_cause)
    }

    /// What its accesses do between them.
    pub fn operation(&self) -> Operation {
        let any = |operation| self.0.iter().any(|access| access.operation == operation);
        match self.0.iter().map(|access| access.operation).max().unwrap_or_default() {
            Operation::Write if any(Operation::Read) => Operation::Update,
            strongest => strongest,
        }
    }

    /// Its threads, as far as they are known.
    pub fn threads(&self) -> BTreeSet<Tid> {
        self.0.iter().flat_map(|access| &access.tids).copied().collect()
    }

    /// Those that write.
    pub fn writers(&self) -> BTreeSet<Tid> {
        self.writing().flat_map(|access| &access.tids).copied().collect()
    }

    /// Its functions, costliest first, without those that have hardly any of its cost or samples.
    pub fn functions(&self) -> Vec<&'a str> {
        let is_same = |a: &AccessUse, b: &AccessUse| a.function_name() == b.function_name();
        let mut parts = merged(self.0.iter().copied().map(Fold::from), is_same);
        parts.sort_by(|a, b| b.share().total_cmp(&a.share()));
        let is_notable = |(position, part): &(usize, &Fold)| {
            *position == 0
                || part.share() > self.share() * NOTABLE
                || part.samples() as f64 > self.samples() as f64 * NOTABLE
        };
        parts
            .iter()
            .enumerate()
            .filter(is_notable)
            .map(|it| it.1.costliest().function_name())
            .collect()
    }

    /// The path of its field, with the indices of all its accesses.
    pub fn field(&self) -> Option<String> {
        merged_path(&Vec::from_iter(self.0.iter().filter_map(|access| access.field.as_deref())))
    }

    /// The runs of bytes that it touches, given where each access starts.
    pub fn spans(&self, start: impl Fn(&AccessUse) -> Option<u64>) -> Vec<Range<u64>> {
        let span = |it: &&AccessUse| {
            start(it).map(|start| start..start.saturating_add(it.size.unwrap_or(1).into()))
        };
        let mut spans = Vec::from_iter(self.0.iter().filter_map(span));
        spans.sort_by_key(|span| span.start);
        // The words of a lock that no sample touched are still part of it.
        let gap = if self.is_lock() { 8 } else { 0 };
        spans.dedup_by(|next, kept| {
            let is_joined = next.start <= kept.end.saturating_add(gap);
            kept.end = if is_joined { kept.end.max(next.end) } else { kept.end };
            is_joined
        });
        spans
    }
}

fn samples<'a>(accesses: impl Iterator<Item = &'a &'a AccessUse>) -> u64 {
    accesses.flat_map(|access| [access.loads, access.stores]).fold(0, u64::saturating_add)
}
