//! The tutorial's loop, on this machine.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::home::{Home, Recorder};
use crate::support::{self, root, stdout};

/// With fewer samples of threads running together, `diff` may rightly decline to call anything fixed.
const ENOUGH_SAMPLES: usize = 1000;
pub const ATTEMPTS: usize = 5;

/// How many samples come, in perf's listing, between two of another thread that ran all the while.
fn samples_together(home: &Home, recording: &str) -> usize {
    let listing =
        stdout(home.perf(&format!("script -F tid,time -i {recording}")).output().unwrap());
    let samples = Vec::from_iter(listing.lines().map(|line| {
        let (tid, time) = line.trim_matches([' ', ':']).split_once(' ').unwrap();
        (tid, time.trim().parse::<f64>().unwrap())
    }));
    let is_between = |it: &&[(&str, f64)]| it[0].0 != it[1].0 && it[2].1 - it[0].1 < 150e-6;
    samples.windows(3).filter(is_between).count()
}

/// hitm has no say in this, or its faults would skip the test.
pub fn ran_together(home: &Home, recording: &str) -> bool {
    samples_together(home, recording) >= ENOUGH_SAMPLES
}

/// Whether the threads ran together.
fn build_and_record(home: &Home, source: &str, recording: &str) -> bool {
    fs::write(home.0.path().join("counters.c"), source).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-O2", "-g", "-pthread", "-Wl,--build-id", "counters.c", "-o", "counters"]);
    stdout(cc.current_dir(&home.0).output().unwrap());
    (0..ATTEMPTS).any(|_| {
        stdout(
            home.record(Recorder::Timer, &format!("-o {recording} -- ./counters"))
                .output()
                .unwrap(),
        );
        ran_together(home, recording)
    })
}

fn report(home: &Home, recording: &str) -> Value {
    support::json(home.hitm(&format!("report --json {recording}")).output().unwrap())
}

#[test]
#[ignore = "needs perf"]
fn false_sharing_is_found_and_then_gone_after_a_rebuild_at_the_same_path() {
    let Some(home) = Home::new() else { return };
    let source = fs::read_to_string(root().join("examples/counters/counters.c")).unwrap();
    let fixed = source.replace("atomic_long sent", "_Alignas(64) atomic_long sent");
    if !build_and_record(&home, &source, "before.data")
        || !build_and_record(&home, &fixed, "after.data")
    {
        return eprintln!("skipped, since the threads hardly ran together");
    }

    let [before, after] = ["before.data", "after.data"].map(|name| report(&home, name));
    assert_eq!(before["evidence"], "timer");
    assert_eq!(support::each(&before["findings"], "verdict"), json!(["false-sharing"]));
    let functions = support::each(&before["findings"][0]["accesses"], "function");
    assert_eq!(functions, json!(["receiver", "sender"]));
    assert_eq!(after["findings"], json!([]));
    let diff = support::json(home.hitm("diff --json before.data after.data").output().unwrap());
    assert_eq!(support::each(&diff["changes"], "status"), json!(["fixed"]), "{diff}");
}
