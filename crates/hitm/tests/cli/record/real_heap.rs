//! The objects that are found in a running process, beside what that process says of them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use hitm_synth::{Access, Arch, Event, Mapping, Step, Synth, sample_type, spe};
use serde_json::{Value, json};

use super::home::{Home, Recorder};
use super::machines::{Machine, NEOVERSE_V2, fixture};
use crate::support::{self, IS_ARM, each, pull, stdout};

/// The start and size of each object that the program printed, by its name.
type Truth = BTreeMap<String, [u64; 2]>;

fn home() -> Option<Home> {
    let flags = "-O1 -g -pthread -Wl,--build-id -o objects";
    Home::new().inspect(|home| home.build("c++", flags, "objects.cpp"))
}

fn truth(printed: &str) -> Truth {
    let objects = printed.lines().map(|line| {
        let [name, start, size] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        (name.into(), [start, size].map(|number| number.parse().unwrap()))
    });
    objects.collect()
}

/// Starts the program, and waits for its first so many objects.
fn started(home: &Home, arguments: &[&str], objects: usize) -> (Child, Truth) {
    let mut program = Command::new(home.path("objects"));
    program.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut program = program.spawn().unwrap();
    let lines = BufReader::new(program.stdout.as_mut().unwrap()).lines().take(objects);
    let truth = truth(&Vec::from_iter(lines.map(Result::unwrap)).join("\n"));
    (program, truth)
}

fn notes(home: &Home) -> Vec<Value> {
    let file = fs::read(home.path("perf.data")).unwrap();
    let starts =
        (0..file.len()).step_by(4).filter(|&at| file[at..].starts_with(b"HITMNOTE\x01\0\0\0\x03"));
    let read =
        |at: usize| serde_json::Deserializer::from_slice(&file[at + 16..]).into_iter().next();
    starts.map(|at| read(at).unwrap().unwrap()).collect()
}

/// The last note of the object at some start. None that overlaps it may have other bounds.
#[track_caller]
fn noted(notes: &[Value], [start, size]: [u64; 2]) -> Option<&Value> {
    let overlapping = notes.iter().filter(|note| {
        let [own_start, own_size] =
            ["start", "size"].map(|it| note["object"][it].as_u64().unwrap());
        let overlaps = own_start < start + size && start < own_start + own_size;
        // A mapped chunk ends with its page, and an aligned one may keep what it did not skip.
        let rounding = if size >= 1 << 20 { 4096 + (1 << 16) } else { 32 };
        let rounding = if note["object"]["is_rounded"] == true { rounding } else { 1 };
        let is_right = own_start == start && (size..size + rounding).contains(&own_size);
        assert!(is_right || !overlaps, "{note} for {size} bytes at {start}");
        overlaps
    });
    Vec::from_iter(overlapping).pop().map(|note| &note["object"])
}

#[track_caller]
fn assert_all_held(home: &Home, truth: &Truth) {
    let notes = notes(home);
    assert_eq!(truth.len(), 8);
    for (name, &place) in truth {
        let object = noted(&notes, place).unwrap_or_else(|| panic!("no note of {name}"));
        assert!(object["holders"][0]["global"].is_u64(), "{name}: {object}");
    }
    assert_eq!(noted(&notes, truth["account"]).unwrap()["class"], "shop::Savings");
}

fn record(home: &Home, recorder: Recorder, flags: &str) -> Truth {
    truth(&home.assert_recorded(home.record(recorder, flags).output().unwrap()))
}

#[test]
#[ignore = "needs perf and a C++ compiler"]
fn every_kind_of_chunk_is_found_by_either_recorder_in_notes_that_perf_skips() {
    let Some(home) = home() else { return };
    // The notes must outlive thinning, and on a slow machine the default rate fills no megabyte.
    for (recorder, flags) in [(Recorder::Perf, ""), (Recorder::Timer, "--max-size 1M -F 10000")] {
        assert_all_held(&home, &record(&home, recorder, &format!("{flags} -- ./objects")));
    }
    assert!(
        fs::read(home.path("perf.data"))
            .unwrap()
            .rchunks(16)
            .next()
            .unwrap()
            .starts_with(b"HITMTHIN")
    );

    let (mut program, truth) = started(&home, &["all", "60"], 8);
    let flags = format!("-p {} --duration 1", program.id());
    let output = home.record(Recorder::Timer, &flags).output().unwrap();
    program.kill().and_then(|()| program.wait()).unwrap();
    home.assert_recorded(output);
    assert_all_held(&home, &truth);
}

#[test]
#[ignore = "needs perf and a C++ compiler"]
fn reuse_corruption_forks_and_execs_give_no_wrong_object() {
    let Some(home) = home() else { return };
    // These objects are brief enough to fall between two bursts of the default rate.
    let steadily =
        |mode: &str| record(&home, Recorder::Timer, &format!("-F 10000 ./objects {mode}"));
    let truth = steadily("reuse 0.3");
    assert_eq!(truth["savings"], truth["loan"]);
    let mut tenants = notes(&home);
    tenants.retain(|note| note["object"]["start"] == truth["loan"][0]);
    let (first, last) = (&tenants[0], tenants.last().unwrap());
    let seen =
        [first, last].map(|it| json!([it["object"]["class"], it["object"]["holders"].is_array()]));
    assert_eq!(seen, [json!(["shop::Savings", true]), json!(["shop::Loan", false])]);

    let truth = steadily("corrupt 0.4");
    assert_eq!(noted(&notes(&home), truth["plain"]), None);

    let mut truth = steadily("fork-and-exec 0.4");
    let before = truth.remove("before").unwrap();
    assert_all_held(&home, &truth);
    let of_before = notes(&home).into_iter().filter(|note| note["object"]["start"] == before[0]);
    let pids = std::collections::BTreeSet::from_iter(of_before.map(|note| note["pid"].as_u64()));
    assert_eq!(pids.len(), 2);
}

#[test]
#[ignore = "needs perf and a C++ compiler"]
fn the_preloaded_library_gives_the_source_line_under_any_allocator() {
    let Some(home) = home() else { return };
    home.build("cc", "-O1 -fno-builtin -shared -fPIC -o bump.so", "bump.c");
    let with_bump = |flags: &str| {
        let words = format!("{flags} -- /bin/sh -c");
        let mut record = home.record(Recorder::Timer, &words);
        let output = record.arg("LD_PRELOAD=\"$LD_PRELOAD ./bump.so\" ./objects").output();
        truth(&home.assert_recorded(output.unwrap()))
    };
    with_bump("");
    assert_eq!(notes(&home), [Value::Null; 0]);
    let truth = with_bump("--allocations -F 10000");
    let notes = notes(&home);
    for (name, &place) in &truth {
        assert!(noted(&notes, place).is_some_and(|it| it["site"][0].is_u64()), "{name}");
    }

    let report = support::json(home.hitm("report --json").output().unwrap());
    if report["recording"]["timer"]["kept"].as_u64() < Some(2000) {
        return eprintln!("partly skipped, since the threads hardly ran together");
    }
    let lines = report["lines"].as_array().unwrap().iter();
    let objects = Vec::from_iter(lines.flat_map(|line| line["objects"].as_array().unwrap()));
    let source = fs::read_to_string(fixture("objects.cpp")).unwrap();
    for (name, global) in [("plain", "plain"), ("account", "account"), ("server", "server->queues")]
    {
        let line = source.lines().position(|it| it.ends_with(&format!("// line: {name}"))).unwrap();
        let object = objects.iter().find(|it| it["global"] == global).expect(global);
        assert_eq!(object["allocated"], format!("use_all objects.cpp:{}", line + 1));
    }
}

#[test]
#[ignore = "needs perf and a C++ compiler"]
fn the_preloaded_library_changes_neither_the_heaps_layout_nor_its_failures() {
    let Some(home) = home() else { return };
    home.build("c++", "-shared -fPIC -o objects.so", "objects.cpp");
    home.compile("host");
    let with_and_without = |command: &str| {
        let flags = ["", "--allocations"].map(|flag| format!("{flag} -- {command}"));
        flags.map(|flags| stdout(home.record(Recorder::Timer, &flags).output().unwrap()))
    };
    let in_pages =
        |printed: String| Vec::from_iter(truth(&printed).values().map(|it| it[0] % 4096));
    let [without, with] = with_and_without("./objects all 0").map(in_pages);
    assert_eq!(without, with);
    assert_eq!(with_and_without("./objects too-much"), ["0\nrefused\ncaught\n"; 2]);
    assert_eq!(with_and_without("./host"), ["0 no error\n0\nrefused\ncaught\n"; 2]);
}

#[test]
#[ignore = "needs perf and a C++ compiler"]
fn the_slow_timer_between_chunks_of_an_spe_trace_finds_the_traces_object() {
    const SECOND: u64 = 1_000_000_000;
    let Some(home) = home() else { return };
    let (mut program, truth) = started(&home, &["wait"], 2);
    let (pid, [start, _], [code, _]) = (program.id(), truth["plain"], truth["code"]);
    let mut events = spe::Options::default().events();
    let timer = Event::timer(if IS_ARM { Arch::Aarch64 } else { Arch::X86_64 });
    events.push(timer.without(sample_type::DATA_SRC));
    let slow = Access::load(0).by(pid, pid).pc(code).event(events.len() - 1);
    // In perf's order, X0 is the first register and RDI the sixth.
    let mut registers = vec![0; 33];
    (registers[0], registers[5]) = (start, start);
    let slow = Access { registers, ..slow };
    let round = [pull(start).by(pid, pid).on(1), Access::store(start + 8).by(pid, pid + 1).on(2)];
    let synth = Synth::spe().events(events).process(pid, "objects").thread(pid, pid + 1, "second");
    let synth = synth.map(pid, Mapping::anonymous(start & !4095, 4096));
    // Raw bytes have the trace so far written first.
    let synth = synth.repeat(5, &round).step(Step::Raw(Vec::new())).repeat(20, &[slow]);
    synth.step(Step::Tick(SECOND / 100)).repeat(50, &round).write(home.path("spe.data")).unwrap();

    let machine = Machine::arm(2, NEOVERSE_V2).with_spe(0);
    let mut record = machine.hitm("record", "");
    let output = record.env("RECORDING", home.path("spe.data")).args(["/bin/sleep", "1"]).output();
    program.kill().and_then(|()| program.wait()).unwrap();
    stdout(output.unwrap());
    let report = support::report_with(&fs::read(machine.path("perf.data")).unwrap(), &[]);
    assert_eq!(report["evidence"], "hardware");
    assert_eq!(each(&report["findings"][0]["objects"], "start"), json!([format!("{start:#x}")]));
}
