//! Generated code on this machine: that of `jit.c`, and that of the JDK in `$JAVA_HOME`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use super::home::{Home, Recorder, wait_until};
use super::machines::fixture;
use super::real_timer::{ATTEMPTS, ran_together};
use crate::support::{self, each, stdout};

fn jdk_tool(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("JAVA_HOME").expect("JAVA_HOME is set")).join("bin").join(name)
}

/// With the default of 8, a line may end between the two fields of a `Connection`.
const ALIGNED: &str = "-XX:ObjectAlignmentInBytes=16";

fn java_home() -> Option<Home> {
    let home = Home::new()?;
    let mut javac = Command::new(jdk_tool("javac"));
    stdout(javac.arg("-d").arg(home.path("")).arg(fixture("Sharing.java")).output().unwrap());
    Some(home)
}

fn record_java(home: &Home, words: &str) -> Command {
    let mut hitm = home.record(Recorder::Timer, "--");
    hitm.arg(jdk_tool("java")).args(words.split_whitespace());
    hitm
}

fn report(home: &Home, flags: &str) -> Value {
    support::json(home.hitm(&format!("report --json {flags}")).output().unwrap())
}

/// What a recording printed, unless the threads never ran together.
fn together(home: &Home, record: impl Fn() -> Output) -> Option<Output> {
    let found = (0..ATTEMPTS).map(|_| record()).find(|output| {
        assert!(output.status.success(), "{output:?}");
        ran_together(home, "perf.data")
    });
    found.or_else(|| {
        eprintln!("skipped, since the threads hardly ran together");
        None
    })
}

fn messages(output: &Output) -> &str {
    str::from_utf8(&output.stderr).unwrap()
}

/// Asserts that the first finding is of a type and a field, and mostly on the lines of `kind`.
#[track_caller]
fn assert_names(report: &Value, kind: &str, type_name: &str, fields: &[&str]) {
    let (finding, source) =
        (&report["findings"][0], fs::read_to_string(fixture("Sharing.java")).unwrap());
    assert_eq!(finding["type"], type_name, "{kind}: {finding}");
    let accesses = finding["accesses"].as_array().unwrap();
    for field in fields {
        assert!(accesses.iter().any(|access| access["field"] == *field), "{kind}: {finding}");
    }
    let is_marked = |access: &&Value| {
        let line = access["code"].as_str().unwrap().split_once(" Sharing.java:");
        let line =
            line.and_then(|(_, number)| source.lines().nth(number.parse::<usize>().ok()? - 1));
        let marks = line.and_then(|line| line.split_once("// "));
        marks.is_some_and(|(_, kinds)| kinds.split(", ").any(|it| it == kind))
    };
    let share = |access: &Value| access["share"].as_f64().unwrap();
    let marked: f64 = accesses.iter().filter(is_marked).map(share).sum();
    assert!(2.0 * marked > accesses.iter().map(share).sum(), "{kind}: {finding}");
}

#[test]
#[ignore = "needs perf and a JDK"]
fn java_fields_elements_and_locks_have_their_names_and_lines() {
    let Some(home) = java_home() else { return };
    let wide = "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers";
    let moving = format!("-XX:+UseG1GC -Xmn2m {ALIGNED}");
    let sync = "java.util.concurrent.locks.ReentrantLock.NonfairSync";
    let cases: [(&str, &str, &str, &[&str]); _] = [
        ("-XX:+UseG1GC", "statics", "Sharing.Totals.class", &["hits", "misses"]),
        (&moving, "moving", "Sharing.Connection", &["opened", "closed"]),
        ("-XX:+UseG1GC", "large-array", "long[]", &["[3000000]"]),
        ("-XX:+UseG1GC", "synchronized", "monitor of Sharing.Account", &["<monitor>"]),
        ("-XX:+UseSerialGC", "array", "long[]", &["[40]"]),
        (wide, "lock", sync, &[]),
    ];
    for (flags, kind, type_name, fields) in cases {
        let record =
            || record_java(&home, &format!("{flags} Sharing {kind} 1200")).output().unwrap();
        if together(&home, record).is_some() {
            assert_names(&report(&home, ""), kind, type_name, fields);
        }
    }
    if together(&home, || record_java(&home, "Sharing padded 800").output().unwrap()).is_some() {
        let found = report(&home, "");
        assert!(!each(&found["findings"], "type").to_string().contains("Padded"), "{found}");
    }
}

#[test]
#[ignore = "needs perf and a JDK"]
fn java_that_is_joined_late_and_then_killed_keeps_its_names() {
    let Some(home) = java_home() else { return };
    let record = || {
        let mut java = Command::new(jdk_tool("java"));
        java.arg("-cp").arg(home.path("")).args([ALIGNED, "Sharing", "fields", "60000"]);
        let mut java = java.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(java.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        _ = fs::remove_file(home.path("perf.data"));
        let mut hitm = home.record(Recorder::Timer, &format!("-p {}", java.id()));
        let hitm = hitm.stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| home.size() > 4 << 20);
        java.kill().and_then(|()| java.wait()).unwrap();
        hitm.wait_with_output().unwrap()
    };
    if let Some(output) = together(&home, record) {
        assert!(!messages(&output).contains("not named"), "{output:?}");
        assert_names(&report(&home, ""), "fields", "Sharing.Connection", &["opened", "closed"]);
    }
}

#[test]
#[ignore = "needs perf and a JDK"]
fn java_with_another_collector_gets_a_message_and_only_its_methods_named() {
    let Some(home) = java_home() else { return };
    let record = || record_java(&home, "-XX:+UseParallelGC Sharing atomic 800").output().unwrap();
    let Some(output) = together(&home, record) else { return };
    assert!(messages(&output).contains("objects are not named: the JVM has -XX:+UseParallelGC"));
    let finding = &report(&home, "")["findings"][0];
    assert_eq!((&finding["verdict"], &finding["type"]), (&json!("true-sharing"), &Value::Null));
    assert!(
        each(&finding["accesses"], "code").to_string().contains("Sharing.number Sharing.java:")
    );
}

#[test]
#[ignore = "needs perf"]
fn other_generated_code_is_decoded_and_named_by_its_map() {
    let Some(home) = Home::new() else { return };
    home.compile("jit");
    for (version, message) in [("11", "is of JDK 11"), ("17", "a heap of an unknown kind")] {
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", &format!("-DVERSION={version}"), "-o"])
            .arg(home.path("libjvm.so"));
        stdout(cc.arg(fixture("jit.c")).output().unwrap());
        let preload =
            format!("-- /usr/bin/env LD_PRELOAD={} ./jit", home.path("libjvm.so").display());
        let Some(output) =
            together(&home, || home.record(Recorder::Timer, &preload).output().unwrap())
        else {
            return;
        };
        assert!(messages(&output).contains(message), "{output:?}");
        let printed = stdout(output);
        let (pid, map) = printed.split_once('\n').unwrap();
        fs::create_dir_all(home.path("root/tmp")).unwrap();
        fs::write(home.path(&format!("root/tmp/perf-{pid}.map")), map).unwrap();
        let finding = &report(&home, "--symfs root")["findings"][0];
        assert_eq!(finding["verdict"], "false-sharing");
        assert_eq!(finding["accesses"][0]["function"], "generated_bump");
    }
}
