//! Puts a report into the terms of timer evidence, and says what that evidence is worth.

use std::cmp::Reverse;

use super::census::Census;
use crate::analysis::context::Context;
use crate::module::{ModuleId, ModuleKind};
use crate::report::{Evidence, Outcome, Report, TimerSamples, Usage};
use crate::symbols::Problem;
use crate::timer::Sight;
use crate::wording::{count, percent, share, thousands};

/// With fewer kept samples, a line that holds 2% of them is too thin to be reported.
const ENOUGH_SAMPLES: u64 = 1000;
/// With longer periods, in nanoseconds, threads that take turns cannot be told from rivals.
const LONGEST_SOUND_PERIOD: u64 = 200_000;
/// A blind spot is mentioned if it holds this share of the kept samples.
const NOTABLE_SHARE: f64 = 0.02;

const RECORD_AGAIN: &str = "hitm record -- COMMAND";

pub(in crate::analysis) fn restate(context: Context, census: &Census, report: &mut Report) {
    let blind = |is_cause: fn(&Sight) -> bool| {
        census.blind.iter().filter(|it| is_cause(it.0)).map(|it| it.1).sum()
    };
    let timer = TimerSamples {
        kept: census.kept,
        together: share(census.kept, census.samples),
        with_address: census.loads + census.stores,
        without_address: blind(|sight| matches!(sight, Sight::LostAddress(_))),
        without_code: blind(|sight| !matches!(sight, Sight::LostAddress(_))),
    };
    report.evidence = Evidence::Timer;
    remove_hardware_terms(census, report);
    (report.outcome, report.summary, report.better_recording) = conclude(&timer, report);
    (report.warnings, report.notes) = caveats(context, census, report);
    report.recording.timer = Some(timer);
}

fn remove_hardware_terms(census: &Census, report: &mut Report) {
    let totals = &mut report.totals;
    (totals.samples, totals.loads) = (census.samples, census.loads);
    (totals.stores, totals.atomics) = (census.stores, census.atomics);
    (totals.cycles, totals.transfers, totals.sources) = Default::default();

    // Any other verdict is a statement about transfers.
    let listed = report.findings.len();
    for position in report.lines.iter_mut().filter_map(|line| line.finding.as_mut()) {
        let before = &report.findings[..*position];
        *position = before.iter().filter(|finding| finding.usage.verdict.is_contended()).count();
    }
    report.findings.retain(|finding| finding.usage.verdict.is_contended());
    totals.findings -= (listed - report.findings.len()) as u64;
    totals.lines.retain(|verdict, _| verdict.is_contended());
    report.lines.retain(|line| line.verdict.is_contended());

    let findings = report.findings.iter_mut().map(|finding| &mut finding.usage);
    for Usage { cycles, transfers, sources, routes, over_time, accesses, .. } in
        findings.chain(&mut report.lines)
    {
        (*cycles, *transfers, *sources, *routes, *over_time) = Default::default();
        for access in accesses {
            (access.cycles, access.p50_cycles, access.p99_cycles, access.transfers) =
                Default::default();
        }
    }
}

/// The outcome, the sentence that states it, and a better record command if one would help.
fn conclude(timer: &TimerSamples, report: &Report) -> (Outcome, String, Option<String>) {
    let (listed, all) = (report.findings.len() as u64, report.totals.findings);
    if !report.totals.lines.is_empty() {
        let waiting = percent(report.findings.iter().map(|finding| finding.usage.share).sum());
        let summary = match listed {
            0 => format!("{}.", count(all, "finding")),
            _ if listed == all => {
                format!("Threads wait on {} in {waiting} of the samples.", count(all, "finding"))
            }
            _ => format!(
                "Threads wait on the {listed} listed of {} findings in {waiting} of the samples.",
                thousands(all)
            ),
        };
        return (Outcome::Contended, summary, None);
    }
    let cannot_tell = |reason| {
        let summary = format!("This recording cannot tell whether lines are contended: {reason}.");
        (Outcome::CannotTell, summary, None)
    };
    if timer.without_code * 2 > timer.kept {
        cannot_tell("most samples are in code that could not be read")
    } else if timer.kept < ENOUGH_SAMPLES && report.totals.samples >= 2 * ENOUGH_SAMPLES {
        cannot_tell("its threads hardly ever ran at the same time")
    } else if timer.kept < ENOUGH_SAMPLES {
        let summary =
            "No contended line was seen, but there are too few samples. Record for longer.";
        (Outcome::TooFewSamples, summary.into(), Some(RECORD_AGAIN.into()))
    } else {
        let summary = "No contended line was seen. Timer samples cannot prove that there is none.";
        (Outcome::CannotTell, summary.into(), None)
    }
}

/// The warnings and the notes.
fn caveats(context: Context, census: &Census, report: &Report) -> (Vec<String>, Vec<String>) {
    let (mut warnings, mut notes) = (report.warnings.clone(), report.notes.clone());
    if census.period > LONGEST_SOUND_PERIOD {
        warnings.push(format!(
            "at {} samples a second, threads that take turns can look like rivals; use 10,000",
            thousands(1_000_000_000 / census.period)
        ));
    }
    let mut blind = Vec::from_iter(census.blind.iter().map(|(&sight, &count)| (sight, count)));
    blind.sort_unstable_by_key(|&(sight, count)| (Reverse(count), sight));
    let shares = blind.into_iter().map(|(sight, count)| (sight, share(count, census.kept)));
    for (sight, share) in shares.take_while(|it| it.1 >= NOTABLE_SHARE) {
        let samples = format!("{} of the samples", percent(share));
        match sight {
            Sight::NoBinary(module) => {
                warnings.push(format!("{samples} show no addresses: {}", unread(context, module)));
            }
            Sight::LostAddress(at) => {
                let symbol = context.symbols.symbol(at);
                let place = match symbol {
                    Some(symbol) => format!("{}+{:#x}", symbol.name, symbol.offset),
                    None => format!("{}+{:#x}", path(context, at.module), at.offset),
                };
                notes.push(format!(
                    "{samples} wait at {place}, for an address that no register kept"
                ));
            }
            Sight::Elsewhere | Sight::Clear => notes.push(format!(
                "{samples} show no addresses: they are in the kernel, or in 32-bit or unmapped code"
            )),
        }
    }
    // A wrong binary gives wrong addresses here, and not only wrong names.
    for note in context.symbols.notes() {
        if matches!(note.problem, Problem::Unverified { .. })
            && note.module.kind == ModuleKind::File
        {
            notes.retain(|text| *text != note.to_string());
            warnings.push(format!(
                "the recording has no build ID for {}; if that has changed since, every address \
                 from it is wrong",
                path(context, note.id)
            ));
        }
    }
    if !report.findings.is_empty() {
        notes.push("a share of waiting is no promise of a speed-up: measure the fix".into());
    }
    (warnings, notes)
}

fn path(context: Context, module: ModuleId) -> String {
    context.timeline.module(module).name()
}

fn unread(context: Context, module: ModuleId) -> String {
    match context.timeline.module(module).kind {
        ModuleKind::Jit { .. } => "they are in generated code, which is not decoded".into(),
        _ => format!(
            "that takes the very build of {} that ran, for x86-64 or AArch64. Pass it with \
             --symfs, or record again",
            path(context, module)
        ),
    }
}
