//! Recordings that are large in one way, and so take the paths that keep memory bounded.

use hitm_synth::{Access, Event, Mapping, Random, Source, Step, Synth, Task, sample_type};
use serde_json::{Value, json};

use crate::support::*;

/// The report, which must be the same on one thread and on several.
fn steady_report(recording: &[u8]) -> Value {
    let report = report_with(recording, &["--jobs", "1"]);
    assert!(report == report_with(recording, &["--jobs", "3"]));
    report
}

#[test]
fn one_address_in_very_many_processes_is_as_many_lines() {
    const PROCESSES: u32 = 9000;
    let steps = (0..PROCESSES).flat_map(|number| {
        let pid = 1000 + 2 * number;
        let (reader, writer) = (Task::new(pid, pid, 1), Task::new(pid, pid + 1, 2));
        let store = Access::store(LINE + 8 * u64::from(number % 2)).task(writer);
        let accesses = rounds(4, &[pull(LINE).latency(100 + number).task(reader), store]);
        let start = [Step::Exec(reader, "job".into()), Step::Fork(reader, writer)];
        start.into_iter().chain(accesses.into_iter().map(Step::Access))
    });
    let report = steady_report(&Synth::spe().steps(steps).to_bytes());
    let half = PROCESSES / 2;
    assert_eq!(report["totals"]["lines"], json!({"false-sharing": half, "true-sharing": half}));
    assert_eq!(report["lines"][0]["pids"], json!([1000 + 2 * (PROCESSES - 1)]));
}

#[test]
fn a_cause_is_summed_over_all_its_lines_among_thousands_of_others() {
    const CAUSES: u64 = 6000;
    let accesses = (0..4 * CAUSES).flat_map(|line| {
        let (address, cause) = (LINE + 128 * line, line % CAUSES);
        let load = by(1, pull(address).latency(100 + cause as u32)).pc(0x8000 + 4 * cause);
        [load, by(2, Access::store(address + 8))]
    });
    let report = steady_report(&server(Synth::spe()).accesses(accesses).to_bytes());
    assert_eq!(report["totals"]["findings"], CAUSES);
    let findings = &report["findings"];
    assert_eq!(each(findings, "line_count"), json!(vec![4; 100]));
    assert_eq!(
        each(findings, "cycles"),
        Value::from_iter((0..100).map(|rank| 4 * (99 + CAUSES - rank)))
    );
}

#[test]
fn of_very_many_instructions_on_a_line_the_costliest_are_listed_and_all_are_counted() {
    const READERS: u64 = 36_000;
    let accesses = (0..READERS).flat_map(|reader| {
        // The cheapest is alone on its byte.
        let load = pull(LINE + 32 * u64::from(reader == 0)).latency(100 + reader as u32);
        [by(1, load).pc(0x10_0000 + 4 * reader), by(2, Access::store(LINE + 8))]
    });
    let report = steady_report(&server(Synth::spe()).accesses(accesses).to_bytes());
    for usage in [&report["lines"][0], &report["findings"][0]] {
        let (listed, omitted) = (usage["accesses"].as_array().unwrap(), &usage["omitted_accesses"]);
        assert!(listed.len() < READERS as usize / 2, "{}", listed.len());
        assert_eq!(listed.len() as u64 + omitted.as_u64().unwrap(), READERS + 1);
        assert!(listed.iter().any(|access| access["cycles"] == 99 + READERS));
        assert!(listed.iter().any(|access| access["stores"] == READERS));
        assert_eq!(usage["samples"], 2 * READERS);
        let bytes = usage["picture"]["bytes"].as_str().unwrap().as_bytes();
        assert!(bytes[32] == bytes[0] && bytes[32] != bytes[33], "{}", usage["picture"]);
    }
}

#[test]
fn the_commonest_caller_is_counted_exactly_among_very_many_others() {
    const ROUNDS: u64 = 75_000;
    let accesses = (0..ROUNDS).flat_map(|round| {
        let caller = if round % 100 == 0 { 0x8000 } else { 0x10_0000 + 8 * round };
        [
            by(1, pull(LINE)).callers(&[caller]),
            by(2, Access::store(LINE + 8)).callers(&[0x10_0004 + 8 * round]),
        ]
    });
    let events = [Event::loads(), Event::stores()].map(|event| event.with(sample_type::CALLCHAIN));
    let report = steady_report(&server(Synth::x86().events(events)).accesses(accesses).to_bytes());
    assert_eq!(report["findings"][0]["accesses"][0]["callers"][0]["samples"], ROUNDS / 100);
}

#[test]
fn hot_lines_are_judged_like_quiet_ones() {
    let far = |address| Access::load(address).source(Source::RemoteDram).latency(500);
    let round = [
        by(1, pull(LINE)),
        by(2, Access::store(LINE + 8)),
        by(3, pull(LINE + 8).latency(60)),
        by(4, pull(LINE + 64)),
        by(5, far(LINE + 0x1000)),
    ];
    let judged = |rounds: u64| {
        let report =
            steady_report(&server(Synth::spe()).repeat(rounds as usize, &round).to_bytes());
        let essence = |usage: &Value| {
            let cycles = usage["cycles"].as_u64().unwrap() as f64 / rounds as f64;
            let true_percent = usage["true_share"].as_f64().map(|share| (100.0 * share).round());
            json!([usage["verdict"], true_percent, usage["pair_interference"], cycles])
        };
        ["lines", "findings"]
            .map(|list| Vec::from_iter(report[list].as_array().unwrap().iter().map(essence)))
    };
    let quiet = judged(50);
    assert_eq!(quiet[1].len(), 3, "{quiet:?}");
    assert_eq!(judged(6000), quiet);
}

#[test]
fn samples_that_move_to_a_temporary_file_give_the_same_report() {
    // So many jobs leave little memory for the kept samples, and such samples hardly pack.
    const MANY_JOBS: [&str; 4] = ["report", "--json", "--jobs", "20"];
    let mut random = Random(1);
    let accesses = (0..600_000).map(|_| {
        let (line, thread) = (random.below(300), 1 + random.below(4));
        let address = LINE + 128 * line + if line % 2 == 0 { 0 } else { 8 * thread };
        let access = if random.percent(50) { pull(address) } else { Access::store(address) };
        let access = by(thread as u32, access).latency(100 + random.below(1 << 20) as u32);
        access.pc(Random(random.below(16)).below(1 << 46)).period(1 + random.below(1 << 20))
    });
    let events = [Event::loads(), Event::stores()].map(|event| event.frequency(4000));
    let recording = file_of(&server(Synth::x86().events(events)).accesses(accesses).to_bytes());
    let run = |flags: &[&str], temporary: &str| {
        hitm().args(flags).arg(recording.path()).env("TMPDIR", temporary).output().unwrap()
    };
    let message = refusal(run(&MANY_JOBS, "/nonexistent"), 1);
    assert!(message.contains("cannot use a temporary file"), "{message}");
    let in_memory = json(run(&["report", "--json", "--jobs", "1"], "/nonexistent"));
    assert_eq!(in_memory["totals"]["lines"], json!({"false-sharing": 150, "true-sharing": 150}));
    assert!(in_memory == json(run(&MANY_JOBS, env!("CARGO_TARGET_TMPDIR"))));
}

#[test]
fn long_runs_of_samples_hide_neither_other_records_nor_damage() {
    const STRETCHES: u64 = 8;
    const ROUNDS: usize = 4000;
    let synth = (0..STRETCHES).fold(server(Synth::x86()), |synth, file| {
        let mapping = Mapping::named("/data/table", 0x1000_0000, 4096).inode(file + 1);
        let round = [by(1, pull(0x1000_0000)), by(2, Access::store(0x1000_0008))];
        synth.map(PID, mapping).repeat(ROUNDS, &round)
    });
    let (mut bytes, all) = (synth.to_bytes(), 2 * ROUNDS as u64 * STRETCHES);
    let report = steady_report(&bytes);
    assert_eq!(report["totals"]["samples"], all);
    assert_eq!(report["totals"]["lines"], json!({"false-sharing": STRETCHES}));

    bytes[3 << 20..][..4096].fill(0);
    let report = steady_report(&bytes);
    assert!((all - 60..all - 30).contains(&report["totals"]["samples"].as_u64().unwrap()));
    assert_warns(&report, "skipped");
}
