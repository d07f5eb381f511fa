//! The tutorial's loop, with the perf that `$PERF` names, on this machine.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::real_perf::Home;
use crate::support::{self, root, stdout};

/// With fewer samples of threads running together, the machine is too small or too busy.
const ENOUGH_SAMPLES: u64 = 500;

fn build_and_record(home: &Home, source: &str, recording: &str) {
    fs::write(home.0.path().join("counters.c"), source).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-g", "-pthread", "-Wl,--build-id", "counters.c", "-o", "counters"]);
    stdout(cc.current_dir(&home.0).output().unwrap());
    stdout(home.record(&format!("-o {recording} -- ./counters")).output().unwrap());
}

fn report(home: &Home, recording: &str) -> Value {
    support::json(home.hitm(&format!("report --json {recording}")).output().unwrap())
}

#[test]
#[ignore = "needs perf"]
fn false_sharing_is_found_and_then_gone_after_a_rebuild_at_the_same_path() {
    let Some(home) = Home::new() else { return };
    let source = fs::read_to_string(root().join("examples/counters/counters.c")).unwrap();
    build_and_record(&home, &source, "before.data");
    let fixed = source.replace("atomic_long sent", "_Alignas(64) atomic_long sent");
    build_and_record(&home, &fixed, "after.data");

    let [before, after] = ["before.data", "after.data"].map(|name| report(&home, name));
    let kept = [&before, &after].map(|it| it["recording"]["timer"]["kept"].as_u64().unwrap());
    if kept.iter().any(|&kept| kept < ENOUGH_SAMPLES) {
        return eprintln!("skipped, since the threads hardly ran together: {kept:?} samples");
    }
    assert_eq!(before["evidence"], "timer");
    assert_eq!(support::each(&before["findings"], "verdict"), json!(["false-sharing"]));
    let functions = support::each(&before["findings"][0]["accesses"], "function");
    assert_eq!(functions, json!(["receiver", "sender"]));
    assert_eq!(after["findings"], json!([]));
    let diff = support::json(home.hitm("diff --json before.data after.data").output().unwrap());
    assert_eq!(support::each(&diff["changes"], "status"), json!(["fixed"]), "{diff}");
}
