//! Findings by variable, struct and field, their advice, and bundles.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use hitm_synth::sample_type::{CALLCHAIN, DATA_SRC, STACK_USER};
use hitm_synth::{Access, Arch, Event, Mapping, Synth};
use serde_json::{Value, json};

use crate::program::{BASE, Program};
use crate::support::*;

impl Program {
    pub fn with_flags(flags: &[&str]) -> Self {
        Self::build("names.c", flags)
    }

    pub fn new() -> Self {
        Self::with_flags(&["-g"])
    }

    fn finding(&self, accesses: &[Access]) -> Value {
        report(&self.start().repeat(10, accesses))["findings"][0].take()
    }

    pub fn conn_traffic(&self) -> [Access; 2] {
        [self.read(1, "get_flags", LINE + 4), self.write(2, "set_refs", LINE)]
    }
}

fn advice(finding: &Value) -> &str {
    finding["advice"].as_str().unwrap()
}

#[test]
fn a_field_that_fits_a_hole_on_another_line_is_moved_there() {
    let program = Program::new();
    let finding = program.finding(&program.conn_traffic());
    assert_eq!(finding["what"], "struct conn: refs / flags");
    assert_eq!(
        json!([finding["type"], finding["fields"], finding["inferred"]]),
        json!(["conn", ["flags", "refs"], true])
    );
    assert!(
        advice(&finding).contains("Move `flags` after `peer`. Its size stays the same."),
        "{}",
        advice(&finding)
    );
    let after = &finding["fix"]["layout"][0]["after"]["members"];
    assert_eq!(each(after, "name"), json!(["refs", "peer", "flags", "state", "id"]));
    let layout = &finding["layout"];
    assert_eq!(
        [each(layout, "field"), each(layout, "readers"), each(layout, "writers")],
        [json!(["refs", "flags", "peer"]), json!([0, 1, 0]), json!([1, 0, 0])]
    );
}

#[test]
fn a_global_is_named_however_far_the_heap_has_grown_from_it() {
    const GROWTH: u64 = 1 << 17;
    let program = Program::new();
    let large = program.binary.symbol("large").unwrap();
    let (count, start) =
        (BASE + large.start + (1 << 16), (BASE + large.start).next_multiple_of(4096));
    let synth = (1..=64).fold(program.start(), |synth, steps| {
        synth.map(PID, Mapping::named("[heap]", start, steps * GROWTH))
    });
    let fight = |address| [by(1, pull(address)), by(2, Access::store(address + 4))];
    let heap = (0..2000).flat_map(|line| fight(start + 60 * GROWTH + 128 * line));
    let report = report(&synth.accesses(heap).repeat(3, &fight(count)));
    assert_eq!(each(&report["findings"], "variable"), json!([null, "large"]));
}

#[test]
fn without_a_hole_the_advice_states_the_growth() {
    let program = Program::new();
    let stats = program.at("stats");
    let finding =
        program.finding(&[program.read(1, "peek", stats), program.write(2, "poke", stats + 8)]);
    assert_eq!(
        json!([finding["what"], finding["variable"], finding["inferred"]]),
        json!(["stats: hits / misses", "stats", false])
    );
    assert!(advice(&finding).contains("It grows from 16 to 128 bytes."), "{finding}");
}

#[test]
fn array_elements_are_aligned_at_a_stated_price() {
    let program = Program::new();
    let line = |at| [program.read(1, "peek", at), program.write(2, "poke", at + 8)];
    let finding =
        program.finding(&[line(program.at("slots")), line(program.at("slots") + 64)].concat());
    assert_eq!(json!([finding["what"], finding["line_count"]]), json!(["slots[], 2 lines", 2]));
    assert!(advice(&finding).starts_with("give each `long int` in `slots` a line"), "{finding}");
    let alone = program.finding(&line(program.at("slots")));
    assert!(
        advice(&alone).contains("Each grows from 8 to 64 bytes, which adds 896 bytes for 16."),
        "{alone}"
    );
}

#[test]
fn the_elements_of_an_array_are_not_both_padded_and_said_to_gain_nothing_from_it() {
    let program = Program::new();
    let line = |at, gap| [program.read(1, "peek", at), program.write(2, "poke", at + gap)];
    let slots = program.at("slots");
    let finding = program.finding(&[line(slots, 8), line(slots + 64, 0)].concat());
    assert_eq!(json!([finding["verdict"], finding["line_count"]]), json!(["mixed", 2]));
    assert!(advice(&finding).starts_with("give each `long int` in `slots` a line"), "{finding}");
}

#[test]
fn ten_thousand_cheap_objects_rank_first_together_whichever_code_touches_them() {
    let program = Program::new();
    let (read, writes) = (
        program.read(1, "get_flags", 0),
        ["set_refs", "clear_refs"].map(|name| program.write(2, name, 0)),
    );
    let objects = (0..10_000).flat_map(|number| {
        let address = LINE + 256 * number + 16 * (number % 3);
        [
            Access { address: address + 4, ..read.clone() },
            Access { address, ..writes[number as usize % 2].clone() },
        ]
    });
    let dear = [
        program.read(3, "peek", program.at("stats")),
        program.write(4, "poke", program.at("stats")),
    ];
    let report = report(&program.start().accesses(objects).repeat(500, &dear));
    assert_eq!(
        each(&report["findings"], "what"),
        json!(["struct conn: refs / flags, 10,000 lines", "stats.hits"])
    );
    assert_eq!(each(&report["findings"][0]["accesses"], "type_offset"), json!([0, 0, 4]));
    assert!(advice(&report["findings"][1]).starts_with("padding will not help: shard or batch it"));
}

#[test]
fn an_access_by_code_without_types_is_named_by_its_neighbour() {
    let program = Program::new();
    let finding =
        program.finding(&[program.read(1, "get_owner", LINE), program.write(2, "poke", LINE + 8)]);
    assert_eq!(finding["what"], "struct node: owner / lock");
}

#[test]
fn the_tenants_of_reused_memory_lend_each_other_no_names() {
    let program = Program::new();
    let fight = [program.read(1, "peek", LINE + 8), program.write(2, "poke", LINE + 8)];
    let node = [by(1, Access::load(LINE)).pc(program.at("get_owner"))];
    let types = |synth: Synth| {
        let report = report(&synth);
        let [accesses, layout] =
            ["accesses", "layout"].map(|key| each(&report["findings"][0][key], "type"));
        json!([
            accesses.as_array().unwrap().last(),
            layout.as_array().unwrap().contains(&json!("node"))
        ])
    };
    let together = program.start().repeat(20, &[&fight[..], &node].concat());
    assert_eq!(types(together), json!(["node", true]));
    assert_eq!(types(program.start().repeat(20, &node).repeat(20, &fight)), json!([null, false]));

    // Both types hold byte 8, and take turns too quickly for times to tell.
    let conn = [by(1, Access::load(LINE + 4)).pc(program.at("get_flags"))];
    let in_turns = program.start().repeat(20, &[&fight[..], &node, &conn].concat());
    assert_eq!(types(in_turns), json!([null, false]));
}

#[test]
fn all_lines_of_one_type_and_verdict_are_one_finding() {
    let program = Program::new();
    let shared = |function, at| [program.read(1, function, at), program.write(2, "poke", at)];
    let round = [shared("get_flags", LINE + 4), shared("get_id", LINE + 80)].concat();
    let findings = report(&program.start().repeat(30, &round))["findings"].take();
    assert_eq!(each(&findings, "what"), json!(["struct conn: flags / id, 2 lines"]));
}

#[test]
fn busy_stores_do_not_crowd_out_the_loads_that_pay() {
    let stores = (0..200).map(|at| by(2, Access::store(LINE + 8)).pc(0x40_0000 + 4 * at));
    let loads = (0..10).map(|at| by(1, pull(LINE)).pc(0x50_0000 + 4 * at));
    let round = Vec::from_iter(rounds(8, &Vec::from_iter(stores)).into_iter().chain(loads));
    let finding = report(&server(Synth::x86()).repeat(4, &round))["findings"][0].take();
    let accesses = finding["accesses"].as_array().unwrap();
    assert_eq!(accesses.iter().filter(|it| it["operation"] == "read").count(), 10);
    assert!(finding["omitted_accesses"].as_u64() > Some(100));
}

#[test]
fn the_heap_is_known_by_its_place_though_its_record_has_no_name() {
    const PROGRAM: u64 = 0x40_0000;
    let mapping_at = |start: u64| {
        let synth =
            Synth::x86().process(PID, "server").thread(PID, PID + 1, "a").thread(PID, PID + 2, "b");
        let synth = synth.map(PID, Mapping::code("/bin/server", PROGRAM, 0x1000));
        let synth = synth.map(PID, Mapping::anonymous(start, 0x2_1000));
        let round = [by(1, pull(start)), by(2, Access::store(start))];
        report(&synth.repeat(30, &round))["findings"][0]["mapping"].take()
    };
    assert_eq!(mapping_at(PROGRAM + 0x1c00_0000), "heap");
    // The end of `.bss`, and what `mmap` gives.
    assert_eq!([PROGRAM + 0x1000, 0x7f00_0000_0000].map(mapping_at), ["anonymous memory"; 2]);
}

#[test]
fn an_address_that_the_type_rules_out_gets_its_mapping_and_offset_instead() {
    let program = Program::new();
    let finding = program
        .finding(&[program.read(1, "get_flags", LINE + 8), program.write(2, "poke", LINE + 32)]);
    assert_eq!(
        json!([finding["type"], finding["mapping"], finding["mapping_offset"]]),
        json!([null, "heap", "0x4000"])
    );
}

#[test]
fn a_sample_that_may_be_of_the_next_instruction_infers_nothing() {
    const PRECISE_IP_1: u64 = 1 << 15;
    let program = Program::new();
    let events = [Event::loads(), Event::stores()]
        .map(|event| Event { flags: event.flags | PRECISE_IP_1, ..event });
    let report =
        report(&program.load(Synth::x86().events(events)).repeat(10, &program.conn_traffic()));
    assert_eq!(report["findings"][0]["what"], "set_refs / get_flags");
    assert_eq!(each(&report["lines"][0]["accesses"], "size"), json!([null, null]));
}

#[test]
fn the_anonymous_end_of_bss_is_named() {
    let program = Program::new();
    let count = program.at("large") + (1 << 16);
    let synth = program.start().map(PID, Mapping::anonymous((count & !0xfff) - 0x2000, 0x3000));
    let report = report(
        &synth.repeat(10, &[program.read(1, "peek", count), program.write(2, "poke", count)]),
    );
    assert_eq!(report["findings"][0]["what"], "large.count");
}

#[test]
fn the_symbol_table_alone_names_variables_and_the_report_says_what_is_missing() {
    let program = Program::with_flags(&[]);
    let stats = [
        program.read(3, "peek", program.at("stats")),
        program.write(4, "poke", program.at("stats") + 8),
    ];
    let report = report(&program.start().repeat(30, &stats).repeat(10, &program.conn_traffic()));
    assert_eq!(each(&report["findings"], "what"), json!(["stats", "set_refs / get_flags"]));
    assert_eq!(report["unnamed"], json!({"share": 0.25, "files": [program.path], "missing": []}));
}

#[test]
fn callers_are_shown_where_samples_have_call_chains() {
    let program = Program::new();
    let events = [Event::loads(), Event::stores()].map(|event| event.with(CALLCHAIN));
    let [read, write] = program.conn_traffic();
    let synth = program
        .load(Synth::x86().events(events))
        .repeat(10, &[read, write.callers(&[program.at("caller") + 5])]);
    let callers = &report(&synth)["findings"][0]["accesses"][0]["callers"];
    assert_eq!(callers, &json!([{"samples": 10, "chain": ["caller names.c:36"]}]));
    assert!(
        stdout(run(&synth.to_bytes(), &["report"]))
            .contains("Called from: set_refs < caller names.c:36\n")
    );
}

#[test]
fn a_helper_without_types_is_named_by_what_its_caller_passed() {
    let program = Program::with_flags(&["-g", "-fno-semantic-interposition"]);
    let events = [Event::loads(), Event::stores()].map(|event| event.with(CALLCHAIN));
    let write = program.write(2, "poke", LINE + 8).callers(&[program.at("after_poke")]);
    let synth = program
        .load(Synth::x86().events(events))
        .repeat(10, &[program.read(1, "peek", LINE + 8), write]);
    assert_eq!(report(&synth)["findings"][0]["fields"], json!(["lock"]));
}

#[test]
fn a_timer_beside_hardware_samples_names_a_helpers_data_once_it_has_seen_the_address() {
    let program = Program::with_flags(&["-g", "-fno-semantic-interposition"]);
    let timer = Event::timer(if IS_ARM { Arch::Aarch64 } else { Arch::X86_64 });
    let events = [Event::loads(), Event::stores(), timer.with(STACK_USER).without(DATA_SRC)];
    let write = program.write(2, "poke", LINE + 8);
    let (mut registers, caller) = (vec![LINE + 8; 33], program.at("after_poke"));
    registers[30] = caller;
    let in_helper = Access { registers, stack: vec![caller], ..write.clone().event(2) };
    let synth = program.load(Synth::x86().events(events));
    let synth = synth.repeat(5, &[program.read(1, "peek", LINE + 8), write]);
    let fields = |samples| {
        let synth = synth.clone().accesses(vec![in_helper.clone(); samples]);
        report(&synth)["findings"][0]["fields"].clone()
    };
    assert_eq!([fields(0), fields(1)], [json!(["word"]), json!(["lock"])]);
}

#[test]
fn a_bundle_names_the_data_once_the_binary_is_gone() {
    let program = Program::new();
    let bytes = program.start().repeat(10, &program.conn_traffic()).to_bytes();
    let (expected, bundle) = (report_with(&bytes, &[]), program.folder.path().join("bundle"));
    let bundle = bundle.to_str().unwrap();
    assert!(stdout(run(&bytes, &["bundle", "-o", bundle])).starts_with("1 file"));
    assert!(refusal(run(&bytes, &["bundle", "-o", bundle]), 1).contains("already exists"));
    fs::remove_file(&program.path).unwrap();
    let types = [&expected, &report_with(&bytes, &[])].map(|it| each(&it["findings"], "type"));
    assert_eq!(types, [json!(["conn"]), json!([null])]);
    assert_eq!(report_with(&bytes, &["--symfs", bundle]), expected);
}

#[test]
fn a_recorded_path_cannot_lead_out_of_the_bundle() {
    let program = Program::new();
    let climbing = format!("/../../../..{}", program.path.display());
    let synth = server(Synth::x86())
        .map(PID, Mapping::code(&climbing, 0x1000, 0x1000))
        .access(by(1, pull(LINE)));
    let outer = tempfile::tempdir().unwrap();
    let bundle = outer.path().join("a/b/c/d/bundle");
    stdout(run(&synth.to_bytes(), &["bundle", "-o", bundle.to_str().unwrap()]));
    assert!(bundle.join(program.path.strip_prefix("/").unwrap()).is_file());
    assert_eq!(fs::read_dir(outer.path().join("a")).unwrap().count(), 1);
}

#[test]
#[ignore = "needs root, for chroot, and a static C library"]
fn a_bundle_takes_files_from_a_running_containers_root() {
    let program = Program::new();
    let root = program.folder.path();
    fs::write(
        root.join("wait.c"),
        "#include <unistd.h>\nint main(void) { char c; write(1, \"\", 1); read(0, &c, 1); }",
    )
    .unwrap();
    stdout(
        Command::new("cc")
            .args(["-static", "wait.c", "-o", "wait"])
            .current_dir(root)
            .output()
            .unwrap(),
    );
    let piped = std::process::Stdio::piped;
    let mut inside = Command::new("chroot")
        .arg(root)
        .arg("/wait")
        .stdin(piped())
        .stdout(piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(inside.stdout.as_mut().unwrap(), &mut [0]).unwrap();

    let pid = inside.id();
    let synth =
        program.binary.load(Synth::x86().process(pid, "wait"), pid, "/names.so", BASE).unwrap();
    let bytes = synth.access(pull(LINE).by(pid, pid).pc(program.at("peek"))).to_bytes();
    let bundle = root.join("bundle");
    let made = run(&bytes, &["bundle", "-o", bundle.to_str().unwrap()]);
    inside.wait().unwrap();
    stdout(made);
    assert_eq!(
        report_with(&bytes, &["--symfs", bundle.to_str().unwrap()])["lines"][0]["accesses"][0]["function"],
        "peek"
    );
}

#[test]
#[ignore = "needs root, for a mount namespace"]
fn a_bundle_takes_files_from_a_private_mount_of_any_process_that_still_runs() {
    let program = Program::new();
    let mount = tempfile::tempdir().unwrap();
    let piped = std::process::Stdio::piped;
    let mut unshare = Command::new("unshare");
    unshare.args(["--mount", "sh", "-c", r#"mount --bind "$0" "$1" && echo && read -r _"#]);
    unshare.arg(program.folder.path()).arg(mount.path()).stdin(piped()).stdout(piped());
    let mut gone = Command::new("true").spawn().unwrap();
    let mut inside = unshare.spawn().unwrap();
    std::io::Read::read_exact(inside.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    gone.wait().unwrap();

    let path = mount.path().join("names.so");
    let synth = [gone.id(), inside.id()].into_iter().fold(Synth::x86(), |synth, pid| {
        let synth = synth.process(pid, "sh");
        let synth = program.binary.load(synth, pid, path.to_str().unwrap(), BASE).unwrap();
        synth.access(pull(LINE).by(pid, pid).pc(program.at("peek")))
    });
    let bundle = program.folder.path().join("bundle");
    let (bytes, bundle) = (synth.to_bytes(), bundle.to_str().unwrap());
    let made = run(&bytes, &["bundle", "-o", bundle]);
    inside.wait().unwrap();
    stdout(made);
    assert_eq!(
        stdout(run(&bytes, &["script", "-F", "ip,sym", "--symfs", bundle])).matches("peek").count(),
        2
    );
}

#[test]
fn perfs_cache_is_found_where_its_configuration_puts_it() {
    let program = Program::new();
    let bytes = program.start().repeat(10, &program.conn_traffic()).to_bytes();
    let home = program.folder.path();
    stdout(run(&bytes, &["bundle", "-o", home.join("bundle").to_str().unwrap()]));
    fs::rename(home.join("bundle/usr/lib/debug"), home.join("my cache")).unwrap();
    fs::remove_file(&program.path).unwrap();
    let recording = file_of(&bytes);
    let is_named = |variable, value: PathBuf| {
        let mut script = hitm();
        script.env(variable, value).args(["script", "-F", "ip,sym", "-i"]).arg(recording.path());
        stdout(script.output().unwrap()).contains("get_flags")
    };
    assert!(!is_named("HOME", home.into()));
    let cache = home.join("my cache");
    let cache = cache.display();
    for config in [
        format!("[buildid]\n\tdir = {cache}\n"),
        format!(
            "\u{feff}# mine\r\n[colors]\r\n top = red, default\r\n[BuildID]\r\n dir=\"{cache}\"\r\n"
        ),
        format!("[buildid]\ndir = /old\n[tui]\ndir = /other\n[buildid]\ndir = {cache} # moved"),
    ] {
        fs::write(home.join(".perfconfig"), &config).unwrap();
        assert!(is_named("HOME", home.into()), "{config}");
        assert!(is_named("PERF_CONFIG", home.join(".perfconfig")), "{config}");
    }
}
