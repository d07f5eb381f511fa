//! `hitm diff`, on recordings and on saved reports.

use std::process::{Output, Stdio};

use hitm_synth::{Access, Mapping, Source, Synth};
use serde_json::{Value, json};

use crate::size_limit::with_command_line;
use crate::support::{
    LINE, PID, by, each, file_of, hitm, json, pull, refusal, report, report_with, root, server,
    stdout,
};

const SAVED: &str = "crates/hitm/tests/cli/saved-report.json";

/// A run in which cause `n` has `transfers[n]` transfers, beside `work` private loads.
fn run_at(base: u64, transfers: &[usize], work: usize) -> Synth {
    let synth = server(Synth::spe()).map(PID, Mapping::code("/bin/server", base, 0x1_0000));
    let private = Access::load(LINE + 0x8000).source(Source::L2).latency(20);
    let synth = synth.repeat(work, &[by(3, private).pc(base)]);
    (1..).zip(transfers).fold(synth, |synth, (number, &count)| {
        let (line, code) = (LINE + base % 0x1_0000 + 0x100 * number, base + 0x100 * number);
        synth.repeat(
            count,
            &[by(1, pull(line)).pc(code), by(2, Access::store(line + 8)).pc(code + 4)],
        )
    })
}

fn run(transfers: &[usize], work: usize) -> Vec<u8> {
    run_at(0x4000_0000, transfers, work).to_bytes()
}

fn compare(before: &[u8], after: &[u8], flags: &[&str]) -> Output {
    let files = [file_of(before), file_of(after)];
    hitm().arg("diff").args(flags).args(files.iter().map(|file| file.path())).output().unwrap()
}

#[track_caller]
fn statuses(before: &[u8], after: &[u8]) -> Value {
    each(&json(compare(before, after, &["--json"]))["changes"], "status")
}

fn gate(before: &[u8], after: &[u8], limit: &str) -> Option<i32> {
    compare(before, after, &["--fail-above", limit]).status.code()
}

/// A saved report whose findings are about the given functions and fields of one struct.
fn named(recording: &[u8], names: &[(&str, [&str; 2])]) -> Value {
    let mut report = report_with(recording, &[]);
    for (finding, (function, fields)) in
        report["findings"].as_array_mut().unwrap().iter_mut().zip(names)
    {
        finding["what"] = format!("struct conn: {}", fields.join(" / ")).into();
        for (access, field) in finding["accesses"].as_array_mut().unwrap().iter_mut().zip(fields) {
            (access["function"], access["code"]) = (json!(function), json!(function));
            if !field.is_empty() {
                (access["type"], access["field"]) = (json!("conn"), json!(field));
            }
        }
    }
    report
}

fn bytes(report: &Value) -> Vec<u8> {
    serde_json::to_vec_pretty(report).unwrap()
}

#[test]
fn fixing_one_finding_leaves_the_others_unchanged_though_their_shares_grow() {
    assert_eq!(
        statuses(&run(&[3000, 300], 3000), &run(&[0, 300], 3000)),
        json!(["fixed", "unchanged"])
    );
    assert_eq!(
        statuses(&run(&[0, 300], 3000), &run(&[3000, 300], 3000)),
        json!(["new", "unchanged"])
    );
}

#[test]
fn addresses_and_the_number_of_samples_do_not_matter() {
    let longer = run_at(0x7000_1000, &[2000, 1000], 15000).to_bytes();
    assert_eq!(statuses(&run(&[400, 200], 3000), &longer), json!(["unchanged", "unchanged"]));
}

#[test]
fn a_change_counts_only_beyond_sampling_noise() {
    let change = |before, after| statuses(&run(&[before], 3000), &run(&[after], 3000));
    assert_eq!(change(300, 600), json!(["worse"]));
    assert_eq!(change(600, 300), json!(["better"]));
    for (before, after) in [(10, 20), (3000, 3300), (12, 8), (6, 12)] {
        assert_eq!(change(before, after), json!(["unchanged"]), "{before} to {after}");
    }
    assert_eq!([change(3, 0), change(0, 3)], [json!([]), json!([])]);
}

#[test]
fn findings_are_matched_by_data_and_else_by_code() {
    let recording = run(&[500], 3000);
    let cases = [
        (
            ("get", ["slots[1].refs", "flags"]),
            ("renamed", ["slots[7].refs", "flags"]),
            json!(["unchanged"]),
        ),
        (("get", ["", ""]), ("get.constprop.0", ["refs", "flags"]), json!(["unchanged"])),
        (("get", ["refs", "flags"]), ("get", ["head", "tail"]), json!(["moved"])),
        (("get", ["refs", "flags"]), ("put", ["refs", "tail"]), json!(["moved"])),
        (("get", ["refs", "flags"]), ("put", ["head", "tail"]), json!(["new", "fixed"])),
    ];
    for (before, after, expected) in cases {
        let reports = [before, after].map(|names| bytes(&named(&recording, &[names])));
        assert_eq!(statuses(&reports[0], &reports[1]), expected, "{before:?} to {after:?}");
    }
}

#[test]
fn a_cause_that_splits_in_two_is_still_one() {
    let name = ("get", ["refs", "flags"]);
    let (whole, split) =
        (named(&run(&[1000], 3000), &[name]), named(&run(&[500, 500], 3000), &[name; 2]));
    assert_eq!(statuses(&bytes(&whole), &bytes(&split)), json!(["unchanged"]));
}

#[test]
fn code_without_symbols_is_not_called_fixed_when_it_shifts() {
    let (before, after) = (run(&[500], 3000), run(&[0, 500], 3000));
    assert_eq!(statuses(&before, &after), json!(["unknown", "unknown"]));
    assert_eq!(gate(&before, &after, "5"), Some(1));
    assert_eq!(statuses(&before, &run(&[0, 20], 3000)), json!(["fixed", "unknown"]));
}

/// A run of its own process, in which a lock's two accesses have the keys of `code`. The third
/// access on its line is by the function `beside`, or else has those keys too.
fn lock(pid: u32, code: &Value, beside: Option<&str>) -> Vec<u8> {
    let line = LINE + 0x100;
    let synth = run_at(0x4000_0000, &[500], 3000).repeat(100, &[by(2, Access::store(line + 40))]);
    let mut report = report(&synth);
    let finding = &mut report["findings"][0];
    finding["pids"] = json!([pid]);
    for access in finding["accesses"].as_array_mut().unwrap() {
        let own = beside.filter(|_| access["is_cause"] == false);
        let keys = own.map_or(code.clone(), |function| json!({"function": function}));
        keys.as_object().unwrap().iter().for_each(|(key, value)| access[key] = value.clone());
        if access["function"].is_string() {
            access["code"] = access["function"].clone();
        }
    }
    bytes(&report)
}

#[test]
fn two_locks_are_not_one_for_sharing_a_librarys_code_or_type() {
    let libc = "/usr/lib/x86_64-linux-gnu/libc.so.6";
    let libraries = [
        json!({"module": libc}),
        json!({"module": libc, "function": "_int_malloc"}),
        json!({"function": "___pthread_mutex_lock", "type": "pthread_mutex_t", "field": "lock"}),
        json!({"function": "__aarch64_ldadd8_acq_rel"}),
        json!({"function": "std::sys::sync::mutex::futex::Mutex::lock_contended"}),
        json!({"function": "<alloc::sync::Arc<T> as core::clone::Clone>::clone"}),
        json!({"function": "sync.(*Mutex).lockSlow", "type": "sync.Mutex", "field": "state"}),
        json!({"function": "runtime.chansend", "type": "runtime.hchan", "field": "lock"}),
        json!({"function": "native_queued_spin_lock_slowpath", "type": "qspinlock",
            "ip": "0xffffffff81000000"}),
        json!({"operation": "atomic"}),
    ];
    for code in &libraries {
        let (one, other) = (lock(1, code, None), lock(2, code, None));
        assert_eq!(statuses(&one, &other), json!(["unknown", "unknown"]), "{code}");
        assert_eq!([gate(&one, &other, "5"), gate(&one, &one, "5")], [Some(1), Some(0)], "{code}");

        let cache = lock(1, code, Some("look_up"));
        assert_eq!(statuses(&cache, &lock(2, code, Some("append"))), json!(["new", "fixed"]));
        assert_eq!(statuses(&cache, &lock(2, code, Some("look_up"))), json!(["unchanged"]));
    }
}

#[test]
fn two_globals_of_one_type_hold_two_locks() {
    let of = |variable: &str| {
        let keys = json!({"type": "table", "field": "lock", "variable": variable, "is_lock": true});
        let mut report: Value = serde_json::from_slice(&lock(1, &keys, None)).unwrap();
        report["findings"][0]["variable"] = variable.into();
        bytes(&report)
    };
    assert_eq!(statuses(&of("users"), &of("orders")), json!(["new", "fixed"]));
    assert_eq!(statuses(&of("users"), &of("users")), json!(["unchanged"]));
}

#[test]
fn a_lock_is_known_by_its_struct_its_variable_or_the_function_that_inlined_it() {
    let function = "pthread_mutex_lock";
    let kinds: [&dyn Fn(&str) -> Value; 3] = [
        &|name| json!({"function": function, "type": name, "field": "lock"}),
        &|name| json!({"function": function, "type": "pthread_mutex_t", "variable": name}),
        &|name| json!({"function": "sync.(*Mutex).Lock", "inlined_into": [{"function": name}]}),
    ];
    for keys in kinds {
        let (cache, journal) = (lock(1, &keys("cache"), None), lock(2, &keys("journal"), None));
        assert_eq!(statuses(&cache, &journal), json!(["new", "fixed"]), "{}", keys(""));
        assert_eq!(gate(&cache, &journal, "5"), Some(3));
        assert_eq!(statuses(&cache, &lock(2, &keys("cache"), None)), json!(["unchanged"]));
    }
}

#[test]
fn a_report_is_compared_only_with_one_that_was_made_alike() {
    let recording = run(&[500, 500], 3000);
    let choices = [["--time", "0%-70%"], ["--cpu", "1,3"], ["--tid", "103"], ["--line-size", "32"]];
    for flags in choices {
        let saved = bytes(&report_with(&recording, &flags));
        for (before, after) in [(&recording, &saved), (&saved, &recording)] {
            let statuses = statuses(before, after);
            let is_neutral = |status: &Value| status == "unknown" || status == "unchanged";
            let all = statuses.as_array().unwrap();
            assert!(all.len() >= 2 && all.iter().all(is_neutral), "{flags:?}: {statuses}");
            assert_eq!(gate(before, after, "50"), Some(1), "{flags:?}");
        }
    }
    let flags = ["--cpu", "1-3", "--fail-above", "5"];
    let saved = bytes(&report_with(&run(&[500], 3000), &["--cpu", "3,2,1"]));
    let gate = |after: &[u8]| compare(&saved, after, &flags).status.code();
    assert_eq!([gate(&run(&[500], 3000)), gate(&recording)], [Some(0), Some(3)]);
}

/// A report without the keys that the first release did not write.
fn as_first_saved(mut report: Value) -> Vec<u8> {
    let recording = report["recording"].as_object_mut().unwrap();
    assert!(recording.remove("filter").and(recording.remove("cut_short")).is_some());
    bytes(&report)
}

#[test]
fn the_first_releases_words_tell_that_a_report_is_of_part_of_a_run() {
    let (before, after) = (run(&[500], 3000), report_with(&run(&[], 1500), &[]));
    assert_eq!(statuses(&before, &as_first_saved(after.clone())), json!(["fixed"]));
    let said = [
        (
            "notes",
            "only samples that pass the filters were used, so a line's other users may be missing",
        ),
        ("warnings", "the file is cut off: 1.0 MiB of records are lost"),
    ];
    for (key, words) in said {
        let mut after = after.clone();
        after[key] = json!([words]);
        let after = as_first_saved(after);
        assert_eq!(statuses(&before, &after), json!(["unknown"]), "{words}");
        assert_eq!([gate(&before, &after, "5"), gate(&after, &after, "5")], [Some(1); 2]);
    }
}

/// A report of one finding, whose share is of the time lost or, as in the first release, of latency.
fn costed(transfers: usize, is_time_lost: bool) -> Value {
    let mut report = named(&run(&[transfers], 3000), &[("get", ["refs", "flags"])]);
    let total = report["totals"]["cycles"].as_f64().unwrap();
    let finding = &mut report["findings"][0];
    let latency = finding["cycles"].as_f64().unwrap() / total;
    if is_time_lost {
        finding["share"] = json!(latency / 3.0);
        report["cost"] = "time-lost".into();
    } else {
        (finding["share"], finding["evidence"]) = (json!(latency), Value::Null);
        finding["verdict"] = "true-sharing".into();
        report.as_object_mut().unwrap().remove("cost");
    }
    report
}

#[test]
fn the_first_releases_shares_and_verdicts_are_not_held_against_todays() {
    let first = bytes(&costed(500, false));
    for (transfers, status) in [(500, "unchanged"), (1000, "worse"), (250, "better")] {
        assert_eq!(statuses(&first, &bytes(&costed(transfers, true))), json!([status]));
    }
    let mut wider = costed(1000, true);
    wider["findings"][0]["line_count"] = 2.into();
    assert_eq!(statuses(&first, &bytes(&wider)), json!(["unknown"]));
}

#[test]
fn a_line_that_is_only_written_counts_by_its_conflicts() {
    let written = |conflicts: u64| {
        let mut report = costed(100, true);
        report["totals"]["cycles"] = 60_000.into();
        let finding = &mut report["findings"][0];
        (finding["cycles"], finding["transfers"]) = (json!(0), json!({"local": 0, "remote": 0}));
        finding["share"] = json!(conflicts as f64 / (conflicts + 600) as f64);
        finding["evidence"] = json!({
            "kind": "writes", "conflicts": conflicts, "strength": "firm", "cost_is_estimate": true,
        });
        bytes(&report)
    };
    let mut clean = report_with(&run(&[], 3000), &[]);
    clean["cost"] = "time-lost".into();
    assert_eq!(gate(&bytes(&clean), &written(600), "5"), Some(3));
    assert_eq!(statuses(&written(600), &bytes(&clean)), json!(["fixed"]));
    assert_eq!(statuses(&written(600), &written(1800)), json!(["worse"]));
    assert_eq!(statuses(&written(600), &written(620)), json!(["unchanged"]));

    clean.as_object_mut().unwrap().remove("cost");
    assert_eq!(statuses(&bytes(&clean), &written(600)), json!(["unknown"]));
    assert_eq!(gate(&bytes(&clean), &written(600), "5"), Some(1));
}

#[test]
fn a_run_that_cannot_tell_passes_no_gate_even_if_it_has_transfers() {
    let mut after = report_with(&run(&[], 3000), &[]);
    (after["outcome"], after["totals"]["transfers"]["local"]) = (json!("cannot-tell"), json!(400));
    assert_eq!(statuses(&run(&[500], 3000), &bytes(&after)), json!(["unknown"]));
    assert_eq!(gate(&run(&[], 3000), &bytes(&after), "5"), Some(1));
}

#[test]
fn a_recording_that_was_cut_short_never_passes_and_proves_a_fix_only_if_it_is_as_long() {
    let cut = |transfers, work| {
        with_command_line(run_at(0x4000_0000, transfers, work), "perf record --max-size=1K")
            .to_bytes()
    };
    let before = run(&[500], 3000);
    assert_eq!(statuses(&before, &cut(&[], 2000)), json!(["unknown"]));
    assert_eq!(statuses(&before, &cut(&[20], 2000)), json!(["unknown"]));
    assert_eq!(statuses(&before, &cut(&[], 4000)), json!(["fixed"]));
    assert_eq!(gate(&run(&[], 3000), &cut(&[500], 1500), "5"), Some(3));

    let saved = bytes(&report_with(&cut(&[500], 3000), &[]));
    let cut_off = &before[..before.len() * 3 / 4];
    for partial in [&cut(&[500], 3000), &saved, cut_off] {
        assert_eq!([gate(&before, partial, "5"), gate(partial, &before, "5")], [Some(1); 2]);
    }
}

#[test]
fn a_finding_that_fell_off_the_list_is_not_fixed() {
    let top = |transfers, most| bytes(&report_with(&run(transfers, 3000), &["--top", most]));
    let before = run(&[500, 480], 3000);
    assert_eq!(statuses(&before, &top(&[500, 480], "1")), json!(["unknown", "unchanged"]));
    assert_eq!(statuses(&before, &top(&[500, 480], "0")), json!(["unknown", "unknown"]));
    assert_eq!(statuses(&top(&[500, 480], "1"), &before), json!(["unknown", "unchanged"]));
    assert_eq!(
        statuses(&run(&[500, 4000], 3000), &top(&[500, 100], "1")),
        json!(["better", "unchanged"])
    );
    assert_eq!(gate(&before, &top(&[500, 480], "0"), "5"), Some(1));
}

#[test]
fn a_run_that_could_not_show_contention_proves_no_fix() {
    let only_stores = server(Synth::spe()).repeat(3000, &[by(1, Access::store(LINE))]).to_bytes();
    let before = run(&[500], 3000);
    assert_eq!(statuses(&before, &only_stores), json!(["unknown"]));
    assert_eq!(gate(&before, &only_stores, "5"), Some(1));
    assert_eq!(statuses(&run(&[100], 3000), &run(&[], 50)), json!(["unknown"]));
    assert_eq!(gate(&before, &run(&[], 50), "5"), Some(1));
}

#[test]
fn the_gate_does_not_pass_new_transfers_whose_writer_was_not_sampled() {
    let readers =
        run_at(0x4000_0000, &[], 3000).repeat(300, &[by(1, pull(LINE)), by(2, pull(LINE))]);
    assert_eq!(gate(&run(&[], 3000), &readers.to_bytes(), "5"), Some(1));
}

#[test]
fn costs_under_different_latency_filters_are_not_compared() {
    let mut filtered = report_with(&run(&[500], 300), &[]);
    filtered["recording"]["sampling"]["latency_filter"] = 30.into();
    assert_eq!(statuses(&run(&[500], 3000), &bytes(&filtered)), json!(["unknown"]));
}

#[test]
fn the_gate_counts_only_what_is_new_or_worse() {
    // The second cause loses 16% of the later run's memory time.
    let (before, after) = (run(&[600], 3000), run(&[600, 300], 3000));
    assert_eq!([gate(&before, &after, "15"), gate(&before, &after, "17")], [Some(3), Some(0)]);
    assert_eq!([gate(&after, &before, "0"), gate(&after, &after, "0")], [Some(0), Some(0)]);
    assert_eq!(gate(&before, &after, "101"), Some(2));
}

/// A saved timer report of 10,000 kept samples, with one finding unless `stalls` is 0.
fn timer(stalls: usize, unreadable: u64) -> Vec<u8> {
    let mut report = named(&run(&[stalls.min(100)], 3000), &[("get", ["refs", "flags"])]);
    report["evidence"] = "timer".into();
    report["totals"]["cycles"] = Value::Null;
    report["recording"]["timer"] = json!({
        "kept": 10_000, "together": 1.0, "with_address": 1000, "without_address": unreadable,
        "without_code": 0,
    });
    for finding in report["findings"].as_array_mut().unwrap() {
        (finding["cycles"], finding["transfers"]) = (Value::Null, Value::Null);
        (finding["samples"], finding["share"]) = (stalls.into(), (stalls as f64 / 1e4).into());
    }
    bytes(&report)
}

#[test]
fn timer_findings_must_change_by_more_and_be_in_plain_sight() {
    let cases = [
        (timer(3000, 0), timer(0, 0), "fixed"),
        (timer(0, 0), timer(3000, 0), "new"),
        (timer(1000, 0), timer(5000, 0), "worse"),
        (timer(3000, 0), timer(4000, 0), "unchanged"),
        (timer(400, 0), timer(0, 0), "unchanged"),
        (timer(3000, 0), timer(0, 3000), "unknown"),
    ];
    for (number, (before, after, status)) in cases.iter().enumerate() {
        assert_eq!(statuses(before, after), json!([status]), "case {number}");
    }
}

#[test]
fn what_cannot_be_compared_gets_one_clear_message() {
    let recording = run(&[500], 3000);
    let saved = bytes(&report(&run_at(0x4000_0000, &[500], 3000)));
    let cases: [(&[u8], &[&str], &str); 6] = [
        (&timer(3000, 0), &[], "one has hardware samples and the other timer samples"),
        (br#"{"schema": 2, "findings": {}}"#, &[], "schema 2, and this hitm reads schema 1"),
        (&saved[..saved.len() / 2], &[], "not a whole report"),
        (br#"{"schema": 1}"#, &[], "missing field"),
        (b"text", &[], "not a perf recording"),
        (&saved, &["--cpu", "1-3"], "filters cannot be applied to a saved report"),
    ];
    for (after, flags, words) in cases {
        let message = refusal(compare(&recording, after, flags), 1);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_saved_report_opens_with_a_byte_order_mark_or_as_utf16() {
    let recording = run(&[500], 3000);
    let marked = format!("\u{feff}{}\r\n", report_with(&recording, &[]));
    let [little, big] = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|order| Vec::from_iter(marked.encode_utf16().flat_map(order)));
    for saved in [marked.as_bytes(), &little, &big] {
        assert_eq!(statuses(saved, &recording), json!(["unchanged"]));
    }
    let printed = stdout(crate::support::run(&recording, &["report", "--json"]));
    let logged = format!("+ hitm report --json\n{printed}");
    assert!(refusal(compare(logged.as_bytes(), &recording, &[]), 1).contains("not a whole report"));
}

/// The fixture is never regenerated: users keep such files as baselines.
#[test]
fn a_report_saved_by_the_first_release_still_opens_even_from_a_pipe() {
    let mut cat = std::process::Command::new("cat");
    let mut cat = cat.arg(root().join(SAVED)).stdout(Stdio::piped()).spawn().unwrap();
    let output =
        hitm().args(["diff", "--json", SAVED, "-"]).stdin(cat.stdout.take().unwrap()).output();
    cat.wait().unwrap();
    let changes = &json(output.unwrap())["changes"];
    assert_eq!(each(changes, "status"), json!(["unchanged"]));
    assert_eq!(changes[0]["before"]["verdict"], "false-sharing");
}

#[test]
fn the_text_puts_regressions_first_and_keeps_saved_text_harmless() {
    let [refs, queue, stats] =
        [("get", ["refs", "flags"]), ("push", ["head", "tail"]), ("count", ["hits", "misses"])];
    let before = named(&run(&[2000, 600, 300], 9000), &[refs, queue, stats]);
    let after = named(
        &run(&[900, 600, 4], 9000),
        &[stats, ("push", ["head", "size"]), ("log", ["\x1b[2J", "level"])],
    );
    let folder = tempfile::tempdir().unwrap();
    for (name, report) in [("before.json", before), ("after.json", after)] {
        std::fs::write(folder.path().join(name), bytes(&report)).unwrap();
    }
    let output = hitm().args(["diff", "before.json", "after.json"]).current_dir(&folder).output();
    insta::assert_snapshot!(stdout(output.unwrap()));
}
