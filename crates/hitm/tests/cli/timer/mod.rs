//! Timer evidence, from made-up samples of the code in `timer.s`, or `timer_aarch64.s` on Arm.

mod callers;
mod generated;
mod hidden;
mod together;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use hitm_synth::{Access, Arch, Binary, Event, Machine, Synth, sample_type};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const BASE: u64 = 0x5500_0000_0000;
const SECRET: u64 = 0x5ec2_e75e_c2e7_5ec2;
const STACK: u64 = 0x7fff_0000_0000;
const ZERO_FLAG: u64 = 0x40;
const PERIODS: u64 = 2000;

const SOURCE: &str =
    if IS_ARM { "crates/hitm/tests/cli/timer_aarch64.s" } else { "crates/hitm/tests/cli/timer.s" };

/// A sample: its label, a pointer in RDI or X0, and a count in RCX or X1.
type At = (&'static str, u64, u64);

const OWN_WORK: At = ("in_work", 0, 1000);

struct Program {
    _folder: TempDir,
    path: PathBuf,
    binary: Binary,
    labels: RefCell<HashMap<&'static str, u64>>,
}

impl Program {
    fn new() -> Self {
        Self::linked(&["-shared"])
    }

    fn linked(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("timer.so");
        let mut cc = Command::new("cc");
        cc.args(flags).args(["-Wl,--build-id", SOURCE, "-o"]).arg(&path);
        stdout(cc.current_dir(root()).output().unwrap());
        Self {
            binary: Binary::open(&path).unwrap(),
            path,
            _folder: folder,
            labels: RefCell::default(),
        }
    }

    fn timer(&self) -> Event {
        Event::timer(self.binary.arch().unwrap()).without(sample_type::DATA_SRC)
    }

    /// A recording of these events, up to where the program is loaded.
    fn start(&self, events: &[Event]) -> Synth {
        let machine = if IS_ARM { Machine::neoverse_v2() } else { Machine::x86() };
        self.load(Synth::x86().machine(machine).events(events))
    }

    fn load(&self, synth: Synth) -> Synth {
        self.binary.load(server(synth), PID, self.path.to_str().unwrap(), BASE).unwrap()
    }

    fn address(&self, label: &'static str) -> u64 {
        let find = || BASE.wrapping_add(self.binary.symbol(label).unwrap().start);
        *self.labels.borrow_mut().entry(label).or_insert_with(find)
    }

    fn sample(&self, thread: u32, (label, pointer, count): At) -> Access {
        let registers = registers(pointer, count);
        Access { registers, ..by(thread, Access::load(0)).pc(self.address(label)) }
    }

    /// A sample in a function that `caller` called, with `above` on the stack above that call.
    fn called(&self, thread: u32, at: At, caller: &'static str, above: &[u64]) -> Access {
        let mut sample = Access { stack: above.into(), ..self.sample(thread, at) };
        if IS_ARM {
            // The top bits are a signature.
            sample.registers[30] = 0x2a << 48 | self.address(caller);
        } else {
            sample.stack.insert(0, self.address(caller));
        }
        sample
    }

    /// A recording in which, each period, threads 101 and on are where `samples` says.
    fn record<const N: usize>(&self, samples: impl Fn(u64) -> [Option<At>; N]) -> Synth {
        each_period(self.start(&[self.timer()]), |period| {
            let threads = (1..).zip(samples(period));
            threads.filter_map(|(thread, at)| Some(self.sample(thread, at?)))
        })
    }
}

fn start_of(period: u64) -> u64 {
    2 * Synth::START + period * Event::TIMER_PERIOD
}

fn each_period<I: IntoIterator<Item = Access>>(synth: Synth, samples: impl Fn(u64) -> I) -> Synth {
    (0..PERIODS).fold(synth, |synth, period| synth.at(start_of(period)).accesses(samples(period)))
}

/// The registers in perf's order. Only x86 samples have flags, and those follow from the count.
fn registers(pointer: u64, count: u64) -> Vec<u64> {
    let mut registers = vec![SECRET; if IS_ARM { 33 } else { 20 }];
    if IS_ARM {
        (registers[0], registers[1], registers[31]) = (pointer, count, STACK);
    } else {
        (registers[2], registers[5], registers[7]) = (count, pointer, STACK);
        registers[9] = if count == 0 { ZERO_FLAG } else { 0 };
    }
    registers
}

#[track_caller]
fn verdicts<const N: usize>(samples: impl Fn(u64) -> [At; N]) -> Value {
    let program = Program::new();
    each(&report(&program.record(|period| samples(period).map(Some)))["findings"], "verdict")
}

fn atomic(offset: u64) -> At {
    ("after_atomic", LINE + offset, 1)
}

fn load(offset: u64) -> At {
    ("after_load", LINE + offset, 1)
}

fn neighbours(_: u64) -> [Option<At>; 2] {
    [Some(atomic(0)), Some(atomic(8))]
}

fn now_and_then(period: u64, every: u64, at: At) -> At {
    if period.is_multiple_of(every) { at } else { OWN_WORK }
}

#[test]
fn the_bytes_decide_between_false_sharing_true_sharing_and_none() {
    assert_eq!(verdicts(|_| [atomic(0), atomic(8)]), json!(["false-sharing"]));
    assert_eq!(verdicts(|_| [atomic(0), load(4)]), json!(["true-sharing"]));
    assert_eq!(verdicts(|_| [atomic(0), atomic(64)]), json!([]));
    assert_eq!(verdicts(|_| [load(0), load(8)]), json!([]));
}

/// Timer samples without a data source, which the kernel leaves empty, and without these fields.
fn bare_timer(fields: u64) -> Vec<u8> {
    let timer = Event::timer(Arch::X86_64).without(sample_type::DATA_SRC | fields);
    false_sharing(Synth::x86().events([timer])).to_bytes()
}

#[test]
fn perfs_views_point_to_the_report_that_reads_timer_samples() {
    for view in ["c2c", "mem"] {
        let message = refusal(run(&bare_timer(0), &[view, "report"]), 1);
        assert!(
            message.contains("`hitm report` finds") && !message.contains("record "),
            "{message}"
        );
    }
}

#[test]
fn timer_samples_without_times_are_refused_for_that_reason_and_still_exported() {
    let bytes = bare_timer(sample_type::TIME);
    let message = refusal(run(&bytes, &["report"]), 1);
    assert!(message.contains("have no times") && message.contains("--per-thread"), "{message}");
    let folder = tempfile::tempdir().unwrap();
    let output = run(&bytes, &["export", "-o", folder.path().to_str().unwrap()]);
    assert!(refusal(output, 0).contains("wrote 100 samples and 0 findings"));
}

#[test]
fn a_read_that_takes_the_miss_for_a_shared_write_is_not_called_false_sharing() {
    let both =
        |period: u64| [if period.is_multiple_of(2) { load(8) } else { ("in_work", LINE, 1) }; 2];
    assert_eq!(verdicts(both), json!(["mixed"]));
}

#[test]
fn a_load_that_overwrites_its_base_is_found() {
    let copied = ("after_overwriting_load", LINE, 1);
    assert_eq!(verdicts(|_| [atomic(0), copied]), json!(["false-sharing"]));
    let (reader, writer) = (("after_load_through_pointer", 0, 1), "after_update_through_pointer");
    assert_eq!(verdicts(|_| [(writer, LINE, 1), reader]), json!(["false-sharing"]));
}

#[test]
fn a_pointer_that_changes_is_not_guessed_and_the_loss_is_noted() {
    let program = Program::new();
    let report = report(&program.record(|period| {
        let writer = ("after_update_through_pointer", LINE + period % 2 * 64, 1);
        [Some(writer), Some(("after_load_through_pointer", 0, 1))]
    }));
    assert_eq!(report["findings"], json!([]));
    assert!(report["notes"].to_string().contains("50% of the samples wait at"), "{report}");
}

#[test]
fn a_store_after_other_work_counts_only_when_the_registers_lead_to_it() {
    let every = |rounds: u64| verdicts(|period| [load(8), ("in_work", LINE, 1 + period % rounds)]);
    assert_eq!(every(100), json!(["false-sharing"]));
    assert_eq!(every(100_000), json!([]));
}

#[test]
fn a_store_that_was_jumped_over_is_not_charged() {
    let with = |ecx| verdicts(|_| [load(8), ("after_optional_store", LINE, ecx)]);
    assert_eq!([with(0), with(1)], [json!(["false-sharing"]), json!([])]);
}

#[test]
fn where_paths_join_the_registers_say_which_was_taken() {
    let with = |ecx| verdicts(|_| [load(8), ("after_either_way", LINE, ecx)]);
    assert_eq!([with(1), with(0)], [json!(["false-sharing"]), json!([])]);
}

#[test]
fn bytes_that_pass_from_a_thread_to_its_successor_are_not_shared() {
    let program = Program::new();
    let report = report(&program.record(|period| {
        let is_early = period < PERIODS / 2;
        [Some(atomic(0)), is_early.then_some(atomic(8)), (!is_early).then_some(atomic(8))]
    }));
    assert_eq!(each(&report["findings"], "verdict"), json!(["false-sharing"]));
}

#[test]
fn a_locks_read_of_its_own_kind_is_no_false_sharing() {
    let locking = |period: u64| match period % 3 {
        0 => [atomic(0); 2],
        _ => [("after_read_of_kind", LINE, 1); 2],
    };
    assert_eq!(verdicts(locking), json!(["true-sharing"]));
}

#[test]
fn data_under_a_lock_is_shared_though_no_two_threads_have_it_at_once() {
    let one_holds_it = |period: u64| {
        let mut threads = [atomic(8); 3];
        threads[period as usize % 3] = ("after_optional_store", LINE, 0);
        threads
    };
    assert_eq!(verdicts(one_holds_it), json!(["true-sharing"]));
}

#[test]
fn a_rare_visitor_neither_makes_nor_changes_a_verdict() {
    assert_eq!(verdicts(|period| [atomic(0), now_and_then(period, 100, atomic(8))]), json!([]));
    let watched = |period| [atomic(0), atomic(8), now_and_then(period, 100, load(0))];
    assert_eq!(verdicts(watched), json!(["false-sharing"]));
}

#[test]
fn threads_that_take_turns_are_not_rivals() {
    for length in [2, 4, 200, PERIODS / 2] {
        let turns = |period: u64| match period / length % 2 {
            0 => [atomic(0), OWN_WORK],
            _ => [OWN_WORK, atomic(8)],
        };
        assert_eq!(verdicts(turns), json!([]), "turns of {length} periods");
    }
}

#[test]
fn taking_turns_is_seen_when_threads_run_only_now_and_then() {
    let program = Program::new();
    let in_bursts = program.record(|period| {
        let turns = if period % 4 < 2 { [atomic(0), OWN_WORK] } else { [OWN_WORK, atomic(8)] };
        turns.map(|at| (period % 100 < 12).then_some(at))
    });
    let one_after_another = program.record(|period| {
        [(period % 8 <= 4).then_some(atomic(0)), (period % 8 >= 4).then_some(atomic(8))]
    });
    for recording in [in_bursts, one_after_another] {
        assert_eq!(report(&recording)["findings"], json!([]));
    }
}

#[test]
fn many_lines_that_each_cost_little_are_one_finding() {
    let program = Program::new();
    let report = report(&program.record(|period| {
        [0, 8].map(|offset| {
            let draw = BuildHasherDefault::<DefaultHasher>::new().hash_one((period, offset)) % 125;
            Some(if draw < 25 { atomic(64 * draw + offset) } else { OWN_WORK })
        })
    }));
    assert_eq!(each(&report["findings"], "verdict"), json!(["false-sharing"]));
    assert!(report["findings"][0]["line_count"].as_u64() > Some(20), "{report}");
}

#[test]
fn nothing_is_invented_and_no_register_is_shown() {
    let program = Program::new();
    let recording = program.record(|period| {
        [Some(atomic(0)), (period < PERIODS / 2).then(|| now_and_then(period, 2, atomic(8)))]
    });
    let report = report(&recording);
    assert_eq!([&report["evidence"], &report["outcome"]], ["timer", "contended"]);
    assert_eq!(report["recording"]["timer"]["kept"], PERIODS);
    let line = &report["lines"][0];
    assert_eq!([&line["share"], &line["samples"]], [&json!(0.75), &json!(1500)]);
    for usage in [&report["totals"], &report["findings"][0], line, &line["accesses"][0]] {
        assert!(usage["cycles"].is_null() && usage["transfers"].is_null(), "{usage}");
        assert!(usage["p50_cycles"].is_null(), "{usage}");
        assert!(usage["sources"].as_array().is_none_or(Vec::is_empty), "{usage}");
    }
    let text = stdout(run(&recording.to_bytes(), &["report"]));
    assert!(text.contains("Timer evidence: threads ran together 67% of the time"), "{text}");
    assert!(
        !["transfer", "cycles", "latency", "cost"].iter().any(|it| text.contains(it)),
        "{text}"
    );
    let all = format!("{report}{text}");
    assert!(!all.contains("5ec2e75e") && !all.contains(&SECRET.to_string()));
}

#[test]
fn a_program_is_never_called_clean() {
    let program = Program::new();
    let quiet = report(&program.record(|_| [Some(load(0)), Some(load(8))]));
    assert_eq!(quiet["outcome"], "cannot-tell");
    let alone = report(&program.record(|_| [Some(atomic(0))]));
    assert!(alone["summary"].to_string().contains("hardly ever ran at the same time"), "{alone}");
    let brief = report(&program.record(|period| [(period < 50).then_some(load(0)); 2]));
    assert_eq!(brief["outcome"], "too-few-samples");
}

#[test]
fn a_missing_or_rebuilt_binary_is_explained_and_not_used() {
    let program = Program::new();
    let recording = program.record(neighbours);
    let mut rebuilt = Command::new("cc");
    rebuilt.args(["-shared", "-Wl,--build-id=0x1234", SOURCE, "-o"]);
    stdout(rebuilt.arg(&program.path).current_dir(root()).output().unwrap());
    let after_rebuild = report(&recording);
    assert_warns(&after_rebuild, "is not the recorded build");
    fs::remove_file(&program.path).unwrap();
    for report in [after_rebuild, report(&recording)] {
        assert_eq!([&report["outcome"], &report["findings"]], [&json!("cannot-tell"), &json!([])]);
        assert_warns(&report, "100% of the samples show no addresses");
    }
}

#[test]
fn the_report_is_the_same_for_any_number_of_jobs() {
    let program = Program::new();
    // One small file would be one task, whatever the number of jobs.
    let folder = tempfile::tempdir().unwrap();
    program.record(neighbours).write_directory(&folder, 3).unwrap();
    let report = |jobs| hitm().args(["report", "--json", "-j", jobs]).arg(folder.path()).output();
    let [one, three] = ["1", "3"].map(|jobs| json(report(jobs).unwrap()));
    assert_eq!(each(&one["findings"], "verdict"), json!(["false-sharing"]));
    assert_eq!(one, three);
}
