//! The fixes for true sharing, and for data that no padding helps.

use hitm_recording::timeline::Location;
use hitm_symbols::brief;
use hitm_symbols::naming::{DataName, FieldKind};

use super::line::Line;
use super::partition::{Neighbours, Partition};
use super::place::Place;
use super::separate::add_global;
use super::side::spelling;
use super::types::new_layout;
use crate::report::{AccessUse, Advice, Finding, Fix, FixKind, Fold, Operation};
use crate::verdicts::conflicts::Datum;

/// A shape must explain this share of a finding's writes.
const MOST: f64 = 0.6;
const MOST_CALLERS: usize = 2;
/// A byte with so many sampled stores is stored to all the time.
const AGAIN: u32 = 3;

/// The share of the writes on a finding's lines that go to some kind of datum.
fn writes_to(lines: &[Line], is_one: impl Fn(&Datum, &Place) -> bool) -> f64 {
    let weighted = lines.iter().map(|line| line.weight * line.writes_to(&is_one));
    weighted.sum::<f64>() / lines.iter().map(|line| line.weight).sum::<f64>().max(f64::MIN_POSITIVE)
}

/// The places in the user's code that write, costliest first.
fn writers(finding: &Finding, is_one: impl Fn(&AccessUse) -> bool) -> Vec<String> {
    // A function's reads of what it writes are part of the cost, and mostly all of it.
    let mut folds = finding.usage.folds();
    folds.retain(|fold| fold.operation() != Operation::Read);
    let writes = folds.iter().flat_map(Fold::accesses).copied();
    let mut sums = Vec::<(&AccessUse, (f64, u64))>::new();
    // A bare address is no place to start a change.
    for access in writes.filter(|it| is_one(it) && !it.code.contains("+0x")) {
        let cost = (access.share, access.loads + access.stores);
        match sums.iter_mut().find(|it| it.0.function_name() == access.function_name()) {
            Some((_, sum)) => *sum = (sum.0 + cost.0, sum.1 + cost.1),
            None => sums.push((access, cost)),
        }
    }
    sums.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    sums.into_iter()
        .take(MOST_CALLERS)
        .map(|(it, _)| brief_label(it.function_name(), &it.code))
        .collect()
}

fn brief_label(function: &str, code: &str) -> String {
    format!("{}{}", brief(function), code.strip_prefix(function).unwrap_or_default())
}

/// The smart pointer that a name is the count of.
fn counted_by(name: &DataName) -> Option<&str> {
    let names = [&name.type_name, &name.field_type].into_iter().flatten();
    names
        .map(String::as_str)
        .find(|it| ["shared_ptr<", "Arc<"].iter().any(|start| it.starts_with(start)))
}

pub(super) fn pass_reference(fix: &mut Fix, finding: &Finding, lines: &[Line]) -> Option<Advice> {
    // A field that is such a pointer is written too, but not by an atomic operation.
    let count_of = |datum: &Datum, place: &Place| {
        Some(counted_by(place.name.as_ref()?).filter(|_| datum.is_atomic)?.to_owned())
    };
    let share = writes_to(lines, |datum, place| count_of(datum, place).is_some());
    let pointer = lines.iter().flat_map(Line::data).find_map(|it| count_of(it.0, it.1));
    let pointer = pointer.filter(|_| share >= MOST)?;
    (fix.kind, fix.removes, fix.remains) =
        (FixKind::PassReference, share.min(1.0), fix.remains * (1.0 - share).max(0.0));
    Some(Advice::PassReference {
        pointer,
        copied_in: writers(finding, |it| it.operation == Operation::Atomic),
    })
}

/// For bytes that many threads store to and never read: flags, and the cards of a collector.
pub(super) fn test_before_store(
    fix: &mut Fix,
    finding: &Finding,
    lines: &[Line],
) -> Option<Advice> {
    // On x86 a sequentially consistent store is an exchange. A lock would be released elsewhere.
    let writes = finding.usage.accesses.iter().filter(|it| it.operation != Operation::Read);
    let is_set_in_one_place = writes.count() == 1;
    let is_flag = |datum: &Datum, place: &Place| {
        let type_name = place.levels.last().and_then(|it| it.layout.name());
        let is_bool = type_name.is_some_and(|it| it.to_ascii_lowercase().contains("bool"));
        datum.is_only_set && datum.bytes.len() == 1
            || datum.is_atomic && datum.lock.is_none() && is_bool && is_set_in_one_place
    };
    let share = writes_to(lines, is_flag);
    // A byte that one thread keeps to needs padding instead, and bytes that are written once, blocks.
    let is_swept = lines.iter().any(|line| line.is_swept(|_, _| true));
    let is_set_again =
        |datum: &Datum| datum.owner.is_none() || is_swept && datum.write_samples >= AGAIN;
    let set_again = writes_to(lines, |datum, place| is_flag(datum, place) && is_set_again(datum));
    (share >= MOST && 3.0 * set_again >= share).then(|| {
        (fix.kind, fix.removes, fix.remains) =
            (FixKind::TestBeforeStore, share.min(1.0), fix.remains * (1.0 - share).max(0.0));
        Advice::TestBeforeStore {
            set_in: writers(finding, |it| {
                is_set_in_one_place || it.operation == Operation::Write && it.size == Some(1)
            }),
            language: fix.language,
        }
    })
}

/// `all_lines` are those of every finding, since a lock's two lines may be in two.
pub(super) fn align_crossing(
    fix: &mut Fix,
    lines: &[Line],
    all_lines: &[&Line],
    line_size: u64,
) -> Option<Advice> {
    let crossings = lines.iter().filter_map(|line| {
        let (datum, place) =
            line.data().find(|(datum, _)| datum.is_split_atomic).or_else(|| {
                line.data().find(|it| other_half(line, *it, all_lines, line_size).is_some())
            })?;
        // Of two lines that each use moves, the cheaper one goes. A split atomic locks far more.
        let saved = match other_half(line, (datum, place), all_lines, line_size) {
            Some(other) => line.weight.min(other.weight) / (line.weight + other.weight),
            None => 1.0 - fix.remains / 2.0,
        };
        Some((line.weight * saved, datum, place))
    });
    let crossings = Vec::from_iter(crossings);
    let saved = crossings.iter().map(|it| it.0).sum::<f64>()
        / lines.iter().map(|it| it.weight).sum::<f64>();
    let &(_, datum, place) = crossings.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    if saved < 0.1 && !datum.is_split_atomic {
        return None;
    }
    (fix.kind, fix.removes, fix.remains) =
        (FixKind::AlignCrossing, saved.min(1.0), fix.remains.min(1.0 - saved).max(0.0));
    match (place.levels.iter().rfind(|level| level.layout.is_struct()), &place.global) {
        // No compiler splits an atomic, unless its type is packed or its address was cast.
        _ if datum.is_split_atomic => {}
        (Some(level), global) => {
            let partition = Partition {
                layout: level.layout.clone(),
                groups: vec![None; level.layout.members().len()],
                neighbours: Neighbours::Harmless,
                crossing: place.members_in(level).first().copied(),
                distance: line_size,
                is_global: global.is_some(),
                used: Vec::new(),
            };
            let layout = new_layout(&partition, fix.language);
            fix.add_bytes(layout.after.size - layout.before.size, 1);
            fix.layout.push(layout);
        }
        (None, Some(global)) => add_global(fix, global, true),
        (None, None) => {}
    }
    let (is_lock, language) = (!datum.is_split_atomic, fix.language);
    Some(Advice::AlignCrossing {
        name: place.name.as_deref().and_then(spelling),
        is_lock,
        line: line_size,
        language,
    })
}

/// The contended line that holds the rest of a lock, if aligning the lock frees one of the two.
fn other_half<'l>(
    line: &Line,
    (datum, place): (&Datum, &Place),
    all_lines: &[&'l Line],
    line_size: u64,
) -> Option<&'l Line<'l>> {
    let (lock, location) = (place.lock().or(datum.lock.clone())?, line.location?);
    let step = if lock.start < 0 {
        -(line_size as i64)
    } else {
        (lock.end > line_size as i64).then_some(line_size as i64)?
    };
    let next = Location { offset: location.offset.wrapping_add_signed(step), ..location };
    let other = *all_lines.iter().find(|other| other.location == Some(next))?;
    let is_part = |it: &Datum, shift: i64| {
        (lock.start - shift..lock.end - shift).contains(&it.bytes.start.into())
    };
    let uses_lock = other.data().any(|(it, _)| is_part(it, step));
    // What follows the lock moves with it, but what lies before it stays behind.
    let (first, shift) = if step > 0 { (line, 0) } else { (other, step) };
    (uses_lock && first.writes_to(|it, _| !is_part(it, shift)) < 1.0 - MOST).then_some(other)
}

pub(super) fn shard(
    fix: &mut Fix,
    finding: &Finding,
    lines: &[Line],
    has_lock_side: bool,
) -> Advice {
    let is_lock = |datum: &Datum, place: &Place| {
        datum.lock.is_some() || place.name.as_ref().is_some_and(|it| it.kind == FieldKind::Lock)
    };
    let is_lock = has_lock_side || writes_to(lines, is_lock) > 1.0 - MOST;
    let is_only_set =
        writes_to(lines, |datum, _| datum.is_only_set && datum.owner.is_none()) >= MOST;
    let is_update = |it: &&AccessUse| matches!(it.operation, Operation::Atomic | Operation::Update);
    let updates = finding.usage.accesses.iter().filter(is_update);
    let is_updated = updates.map(|it| it.share).sum::<f64>() > MOST * finding.usage.share;
    *fix = Fix {
        kind: FixKind::Shard,
        remains: fix.remains,
        language: fix.language,
        distance: fix.distance,
        is_shared: fix.is_shared,
        ..Fix::default()
    };
    let taker = finding
        .takers
        .first()
        .and_then(|it| Some(brief_label(it.frame.function.as_deref()?, &it.code)));
    let writer = writers(finding, |_| true).into_iter().next();
    match is_lock {
        true => Advice::SplitLock { taken_in: taker.or(writer) },
        false => {
            Advice::Shard { written_in: writer, is_only_set, is_updated, language: fix.language }
        }
    }
}
