//! A report and a comparison as Markdown.

use hitm_synth::{Access, Mapping, Synth};

use crate::support::*;

#[test]
fn the_example_suits_a_pull_request() {
    let output = hitm().args(["report", "--markdown", "examples/server/perf.data"]).output();
    insta::assert_snapshot!(stdout(output.unwrap()));
}

/// What is left of a line without its code spans, which end at a fence as long as their first.
fn outside_code(mut line: &str) -> String {
    let mut outside = String::new();
    while let Some(start) = line.find('`') {
        let inside = line[start..].trim_start_matches('`');
        let fence = &line[start..line.len() - inside.len()];
        outside += &line[..start];
        line = inside.split_once(fence).expect("a span is closed").1;
    }
    outside + line
}

#[test]
fn names_become_no_markup_link_or_mention() {
    let name = "/dev/shm/a|b\\|c ` <img src=x> [d](e) @team #12 *f* www.example.org `` g";
    let synth = server(Synth::spe())
        .map(PID, Mapping::named(name, 0x8000, 0x1000))
        .map(PID, Mapping::code(name, 0x1000, 0x1000))
        .repeat(50, &[by(1, pull(0x8000)), by(2, Access::store(0x8008))]);
    let text = stdout(run(&synth.to_bytes(), &["report", "--markdown"]));
    assert!(text.contains("<img src=x> [d](e) @team"), "{text}");
    for line in text.lines().map(outside_code) {
        for markup in ["<img", "](", "@team", "#12", "*f*", "www."] {
            assert!(!line.contains(markup), "{markup} in {line}");
        }
    }
    for table in text.split("\n\n").filter(|block| block.starts_with('|')) {
        let columns =
            Vec::from_iter(table.lines().map(|row| row.replace("\\|", "").matches('|').count()));
        assert!(columns.iter().all(|&it| it == columns[0]), "{table}");
    }
}

#[test]
fn a_comparison_goes_into_what_got_worse_and_still_fails_the_gate() {
    let work = |synth: Synth| synth.repeat(3000, &[by(7, Access::load(LINE + 0x8000).latency(10))]);
    let before = file_of(&work(server(Synth::spe())).to_bytes());
    let after = file_of(&work(false_sharing(Synth::spe())).to_bytes());
    let mut command = hitm();
    command.args(["diff", "--markdown", "--fail-above", "5"]).args([before.path(), after.path()]);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(3));
    let text = String::from_utf8(output.stdout).unwrap();
    for part in ["### hitm: 1 new.", "| 1 | new |", "(new: false sharing, ", "**Try:** "] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}
