//! Each way in which a recording can end leaves a file that reads, and says what it lacks.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::home::{Home, Recorder, SPIN, wait_until};
use crate::support::{refusal, stdout};

const BOTH: [Recorder; 2] = [Recorder::Timer, Recorder::Perf];
/// At 10 kHz, it makes megabytes of samples.
const TWO_SECONDS: &str = "(ulimit -t 2; while :; do :; done) || echo finished";

#[test]
#[ignore = "needs perf"]
fn the_duration_ends_the_command_whose_binary_stays_cached_when_overwritten() {
    for recorder in BOTH {
        let Some(home) = Home::new() else { return };
        let shell = home.path("shell");
        assert!(Command::new("cp").arg(SPIN[0]).arg(&shell).status().unwrap().success());
        let mut record = home.record(recorder, "--duration 0.5");
        home.assert_recorded(record.arg(&shell).args(&SPIN[1..]).output().unwrap());
        fs::write(&shell, "the next build").unwrap();
        let builds = home.path(".debug").join(shell.strip_prefix("/").unwrap());
        let cached = fs::read_dir(builds).unwrap().next().unwrap().unwrap().path().join("elf");
        assert!(fs::read(cached).unwrap() == fs::read(SPIN[0]).unwrap());
    }
}

#[test]
#[ignore = "needs perf"]
fn ctrl_c_or_a_signal_to_hitm_alone_leaves_a_whole_file() {
    for (recorder, is_ctrl_c) in BOTH.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let Some(home) = Home::new() else { return };
        let mut record = home.record(recorder, "--duration 60");
        let child = record.args(SPIN).process_group(0).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| home.size() > 100_000);
        match is_ctrl_c {
            true => kill_process_group(Pid::from_child(&child), Signal::INT).unwrap(),
            false => kill_process(Pid::from_child(&child), Signal::TERM).unwrap(),
        }
        home.assert_recorded(child.wait_with_output().unwrap());
        assert!(home.size() < 20 << 20);
    }
}

#[test]
#[ignore = "needs perf"]
fn the_timer_passes_on_the_commands_fate_and_changes_nothing_about_it() {
    let Some(home) = Home::new() else { return };
    // The C library keeps some of the highest signals to itself.
    let signals = "grep -e SigIgn -e SigBlk /proc/self/status | cut -c 18-";
    let state = format!("sh -c 'ulimit -n; ls /proc/self/fd; {signals}'");
    let [alone, recorded] = ["", "$HITM"].map(|it| {
        stdout(home.script(&format!("ulimit -Sn 99; trap '' INT; {it} {state}")).output().unwrap())
    });
    assert_eq!(recorded, alone);
    for (script, status) in [("exit 7", 7), ("kill -KILL $$", 137)] {
        let output = home.record(Recorder::Timer, "/bin/sh -c").arg(script).output().unwrap();
        assert!(refusal(output, status).contains("hitm: wrote"));
    }
    let earlier = fs::read(home.path("perf.data")).unwrap();
    let message = refusal(home.record(Recorder::Timer, "./missing").output().unwrap(), 1);
    assert!(message.contains("nothing was recorded: cannot run ./missing"), "{message}");
    assert!(fs::read(home.path("perf.data")).unwrap() == earlier);
}

#[test]
#[ignore = "needs perf"]
fn a_recorder_that_is_killed_leaves_its_samples_and_its_target() {
    let Some(home) = Home::new() else { return };
    let mut target = Command::new(SPIN[0]).args(&SPIN[1..]).spawn().unwrap();
    let mut record = home.record(Recorder::Timer, &format!("--duration 60 -p {}", target.id()));
    let mut recorder = record.stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| home.size() > 500_000);
    recorder.kill().and_then(|()| recorder.wait()).unwrap();
    let status = target.try_wait().unwrap();
    target.kill().and_then(|()| target.wait()).unwrap();
    assert!(status.is_none() && home.is_cut_short());
    assert!(home.info()["samples"].as_u64() > Some(50) && home.listing("tid").lines().count() > 50);
}

#[test]
#[ignore = "needs perf"]
fn a_file_that_cannot_grow_is_left_readable_and_the_command_runs_on() {
    let Some(home) = Home::new() else { return };
    let script = format!("ulimit -f 1000; $HITM sh -c '{TWO_SECONDS}' >said");
    let message = refusal(home.script(&script).output().unwrap(), 1);
    assert!(message.contains("cannot write perf.data: File too large"), "{message}");
    assert_eq!(fs::read_to_string(home.path("said")).unwrap(), "finished\n");
    assert!(home.is_cut_short() && home.listing("tid").lines().count() > 100);
}

#[test]
#[ignore = "needs perf"]
fn the_timer_thins_the_whole_run_to_the_size_limit() {
    for rate in ["", "-F 10000"] {
        let Some(home) = Home::new() else { return };
        let mut record = home.record(Recorder::Timer, &format!("--max-size 1M {rate} /bin/sh -c"));
        assert_eq!(home.assert_recorded(record.arg(TWO_SECONDS).output().unwrap()), "finished\n");
        let info = home.info();
        let [first, last] = [0, 1].map(|end| info["time_span"][end].as_u64().unwrap());
        assert!(last - first > 1_500_000_000 && home.size() <= 1 << 20, "{info}");
        assert!(info["warnings"].to_string().contains("thinned") && !home.is_cut_short(), "{info}");
        assert_eq!(fs::read_dir(&home.0).unwrap().count(), 2, "the file and the cache");
    }
}

#[test]
#[ignore = "needs perf"]
fn at_a_limit_that_cannot_be_met_by_thinning_sampling_stops_and_the_command_runs_on() {
    for (recorder, limit) in [(Recorder::Timer, "12K"), (Recorder::Perf, "100K")] {
        let Some(home) = Home::new() else { return };
        let mut record = home.record(recorder, &format!("--max-size {limit} /bin/sh -c"));
        assert_eq!(stdout(record.arg(TWO_SECONDS).output().unwrap()), "finished\n");
        let warnings = home.info()["warnings"].to_string();
        assert!(warnings.contains("sampling stopped") && home.size() < 3 << 19, "{warnings}");
    }
}

#[test]
#[ignore = "needs perf"]
fn a_recording_that_passes_the_limit_only_with_perfs_last_buffer_is_whole() {
    let Some(home) = Home::new() else { return };
    // perf writes no sample until hitm asks, its buffer is half full, or the command ends. So the
    // command holds hitm still. The limit leaves room for the records that perf writes at once.
    let script = "read -r _ _ _ hitm _ </proc/$PPID/stat; kill -STOP $hitm; \
        i=0; while [ $i -lt 40000 ]; do i=$((i + 1)); done";
    let mut record = home.record(Recorder::Perf, "--max-size 24K /bin/sh -c");
    let hitm = record.arg(script).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| home.size() > 24 << 10);
    kill_process(Pid::from_child(&hitm), Signal::CONT).unwrap();
    home.assert_recorded(hitm.wait_with_output().unwrap());
    let warnings = home.info()["warnings"].to_string();
    assert!(home.size() > 24 << 10 && !warnings.contains("size limit"), "{}", home.size());
}
