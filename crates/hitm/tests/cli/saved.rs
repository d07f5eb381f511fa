//! Reports that were saved as JSON, shown again.

use std::path::{Path, PathBuf};

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::support::*;

const FORMATS: [&[&str]; 3] = [&[], &["--markdown"], &["--html", "-"]];

fn shown(path: &Path, format: &[&str]) -> String {
    stdout(hitm().arg("report").args(format).arg(path).output().unwrap())
}

/// Reports of real runs. The folder's README says how each was recorded.
pub fn programs() -> [PathBuf; 5] {
    ["c-server", "cpp-library", "rust", "go", "java"]
        .map(|name| root().join(format!("crates/hitm/tests/cli/programs/{name}.json")))
}

#[test]
fn real_programs_read_well() {
    for path in programs() {
        let mut command = hitm();
        command.current_dir(path.parent().unwrap()).arg("report").arg(path.file_name().unwrap());
        let text = stdout(command.output().unwrap());
        assert!(text.lines().count() <= 70 && text.lines().all(|it| it.width() <= 100), "{text}");
        insta::assert_snapshot!(path.file_stem().unwrap().to_str().unwrap(), text);
    }
}

#[test]
fn a_saved_report_reads_as_its_recording_does() {
    let recording = Path::new("examples/server/perf.data");
    let saved = file_of(shown(recording, &["--json"]).as_bytes());
    for format in &FORMATS[..2] {
        let [first, again] = [recording, saved.path()].map(|path| shown(path, format));
        let body = |text: &str| text.split_once("(Arm SPE)").unwrap().1.to_owned();
        assert_eq!(body(&again), body(&first));
    }
    let one = shown(saved.path(), &["--top", "1"]);
    assert!(one.contains("The costliest of 3 findings wastes 47%") && !one.contains("#2"), "{one}");
}

#[test]
fn a_report_of_the_first_release_is_shown_in_every_format() {
    for format in FORMATS {
        let text = shown(Path::new("crates/hitm/tests/cli/saved-report.json"), format);
        assert!(text.contains("That slows"), "{text}");
    }
}

/// Sets every whole number under these keys.
fn set(value: &mut Value, keys: &[&str], number: u64) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(|value| set(value, keys, number)),
        Value::Object(map) => map.iter_mut().for_each(|(key, value)| match value.is_u64() {
            true if keys.contains(&key.as_str()) => *value = number.into(),
            _ => set(value, keys, number),
        }),
        _ => {}
    }
}

#[test]
fn absurd_numbers_in_a_saved_report_do_no_harm() {
    let saved = shown(Path::new("examples/server/perf.data"), &["--json"]);
    let places = ["offset", "type_offset", "group", "line"];
    let counts = ["loads", "stores", "local", "remote", "count", "cycles", "omitted_accesses"];
    for (keys, number) in [
        (&places[..], u32::MAX.into()),
        (&places[..3], u64::MAX),
        (&["size"], 0),
        (&counts, u64::MAX),
    ] {
        let mut report: Value = serde_json::from_str(&saved).unwrap();
        set(&mut report, keys, number);
        let file = file_of(report.to_string().as_bytes());
        for format in FORMATS {
            assert!(shown(file.path(), format).contains("conn_is_open"));
        }
    }
    let file = file_of(saved.replace(r#""line_size":64"#, r#""line_size":0"#).as_bytes());
    let message = refusal(hitm().arg("report").arg(file.path()).output().unwrap(), 1);
    assert!(message.contains("not a whole report"), "{message}");
}
