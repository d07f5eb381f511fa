//! The fix for a finding's false sharing: which remedies it takes, and what they remove.

use hitm_symbols::naming::Global;

use super::partition::is_own;
use super::remedy::Remedy;
use super::side::Side;
use super::types::Solution;
use crate::report::{AlignedGlobal, Fix, FixKind, Separation};

/// A second remedy is offered from this share of a finding's conflicts.
const WORTHWHILE: f64 = 0.1;

/// One thing to do, whatever conflicts it ends.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// By position among the solutions.
    Type(usize),
    Globals,
    Blocks,
    Unknown,
}

/// Fills in `fix`, whose `removes` starts as the false share, and says how in words.
/// Each remedy comes with the cost of its conflict.
pub(super) fn separate(
    fix: &mut Fix,
    remedies: &[(Remedy, f64)],
    solutions: &[Solution],
    sides: Option<&[Side; 2]>,
) -> Vec<Separation> {
    let needs = Vec::from_iter(remedies.iter().map(|(remedy, _)| steps_for(remedy, solutions)));
    let all: f64 = remedies.iter().map(|it| it.1).sum();
    let cost_of = |is_met: &dyn Fn(&[Step]) -> bool| -> f64 {
        needs.iter().zip(remedies).filter(|it| is_met(it.0)).map(|(_, (_, cost))| cost).sum()
    };
    let mut steps = Vec::new();
    for &step in needs.iter().flatten() {
        if !steps.iter().any(|&(known, _)| known == step) {
            steps.push((step, cost_of(&|needed| needed.contains(&step))));
        }
    }
    steps.sort_by(|a, b| b.1.total_cmp(&a.1));
    // What has no name is mostly more of what has one.
    let has_named =
        steps.iter().any(|&(step, cost)| step != Step::Unknown && cost >= WORTHWHILE * all);
    let chosen = steps.iter().filter(|&&(step, cost)| match has_named {
        true => step != Step::Unknown && cost >= WORTHWHILE * all,
        false => step == Step::Unknown,
    });
    let mut chosen = Vec::from_iter(chosen.map(|it| it.0));
    if all > 0.0 {
        let met =
            cost_of(&|needed| !needed.is_empty() && needed.iter().all(|it| chosen.contains(it)));
        let unnamed = if has_named { cost_of(&|needed| needed == [Step::Unknown]) } else { 0.0 };
        fix.removes *= (met / (all - unnamed)).min(1.0);
    } else {
        chosen = vec![Step::Unknown];
    }
    // The first step gives the kind.
    let mut words = Vec::from_iter(chosen.iter().rev().map(|&step| match step {
        Step::Type(position) => change_type(fix, &solutions[position], remedies),
        Step::Globals => align_globals(fix, remedies.iter().map(|it| &it.0)),
        Step::Blocks => {
            fix.kind = FixKind::Blocks;
            let blocks = remedies.iter().filter_map(|(remedy, cost)| match remedy {
                Remedy::Blocks(words) => Some((words, cost)),
                _ => None,
            });
            let cost_of = |words: &Separation| {
                blocks.clone().filter(|it| *it.0 == *words).map(|it| it.1).sum::<f64>()
            };
            let mut kinds = Vec::from_iter(blocks.clone().map(|it| it.0));
            kinds.dedup();
            let blocks =
                kinds.into_iter().max_by(|a, b| cost_of(a).total_cmp(&cost_of(b))).cloned();
            blocks.expect("a remedy called for blocks")
        }
        Step::Unknown => {
            fix.kind = FixKind::Separate;
            match sides.map(|sides| sides.each_ref().map(Side::describe)) {
                Some([a, b])
                    if a != b
                        && sides.is_some_and(|[a, b]| {
                            a.function != b.function || a.name() != b.name()
                        }) =>
                {
                    Separation::Accesses(a, b)
                }
                _ => Separation::Threads(
                    sides.and_then(|[a, _]| a.name()?.variable_or_holder().map(String::from)),
                ),
            }
        }
    }));
    words.reverse();
    fix.layout.reverse();
    words
}

/// None, if the solver chose to let the conflict stand.
fn steps_for(remedy: &Remedy, solutions: &[Solution]) -> Vec<Step> {
    let step = |layout: &_, is_met: &dyn Fn(&Solution) -> bool| {
        let position = solutions.iter().position(|it| it.partition.layout == *layout)?;
        is_met(&solutions[position]).then_some(Step::Type(position))
    };
    match remedy {
        Remedy::Members(layout, members) => {
            step(layout, &|it| it.parts(members)).into_iter().collect()
        }
        Remedy::Objects(types) => {
            types.iter().filter_map(|it| step(&it.layout, &Solution::parts_neighbours)).collect()
        }
        Remedy::Globals(_) => vec![Step::Globals],
        Remedy::Blocks(_) => vec![Step::Blocks],
        Remedy::Unknown => vec![Step::Unknown],
    }
}

fn change_type(fix: &mut Fix, solution: &Solution, remedies: &[(Remedy, f64)]) -> Separation {
    let padded = remedies.iter().flat_map(|(remedy, _)| match remedy {
        Remedy::Objects(all) => &all[..],
        _ => &[],
    });
    let alike = padded.filter(|it| it.layout == solution.partition.layout && !is_own(&it.layout));
    for array in alike.filter_map(|it| it.declared.clone()) {
        if !fix.arrays.contains(&array) {
            fix.arrays.push(array);
        }
    }
    let (layout, growth, words) = solution.describe(fix.language);
    let divides = solution.partition.divides_members();
    fix.kind = if divides { FixKind::Layout } else { FixKind::PadObjects };
    fix.add_bytes(growth.to - growth.from, growth.objects);
    fix.layout.push(layout);
    words
}

fn align_globals<'r>(fix: &mut Fix, remedies: impl Iterator<Item = &'r Remedy>) -> Separation {
    let pairs = remedies.filter_map(|remedy| match remedy {
        Remedy::Globals(pair) => Some(pair),
        _ => None,
    });
    let mut globals = Vec::from_iter(pairs.flatten());
    globals.sort_by_key(|(global, is_written)| (global.addresses.start, !is_written));
    globals.dedup_by_key(|(global, _)| global.addresses.start);
    globals.sort_by_key(|(_, is_written)| !is_written);
    fix.kind = FixKind::AlignGlobals;
    let is_foreign =
        |(global, _): &&(Global, bool)| global.declared.is_none() && global.name.starts_with("__");
    let (foreign, globals): (Vec<_>, Vec<_>) = match globals.iter().all(is_foreign) {
        true => (Vec::new(), globals),
        false => globals.into_iter().partition(is_foreign),
    };
    let foreign = foreign.into_iter().map(|(global, _)| global.name.clone()).collect();
    globals.into_iter().for_each(|(global, is_written)| add_global(fix, global, *is_written));
    let names = |are_written| {
        let globals = fix.globals.iter().filter(|it| it.is_written == are_written);
        globals.map(|it| it.name.clone()).collect()
    };
    Separation::Globals {
        written: names(true),
        read: names(false),
        foreign,
        bytes: fix.bytes_added_in_all,
    }
}

pub(super) fn add_global(fix: &mut Fix, global: &Global, is_written: bool) {
    let global = aligned(global, is_written);
    fix.add_bytes(global.size.next_multiple_of(fix.distance) - global.size, 1);
    fix.globals.push(global);
}

pub(super) fn aligned(global: &Global, is_written: bool) -> AlignedGlobal {
    let Global { name, declared, layout, addresses, .. } = global.clone();
    AlignedGlobal { name, size: addresses.end - addresses.start, is_written, declared, layout }
}
