//! The report as people read it.

use hitm_synth::{Access, Mapping, Synth};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::program::Program;
use crate::support::*;

const EXAMPLE: &str = "examples/server/perf.data";

#[test]
fn the_example_reads_well() {
    insta::assert_snapshot!(stdout(hitm().args(["report", EXAMPLE]).output().unwrap()));
}

#[test]
fn accesses_have_their_width_source_line_and_inlined_callers() {
    let report = json(hitm().args(["report", "--json", EXAMPLE]).output().unwrap());
    let accesses = report["findings"][0]["accesses"].as_array().unwrap();
    let read = accesses.iter().find(|access| access["operation"] == "read").unwrap();
    assert_eq!(
        json!([read["function"], read["size"], read["line"]]),
        json!(["conn_is_open", 4, 46])
    );
    assert_eq!(each(&read["inlined_into"], "function"), json!(["dispatch"]));
}

#[test]
fn a_binary_of_another_build_names_nothing() {
    let code = |id: &[u8]| Mapping::code("examples/server/server", 0x1000, 0x1000).build_id(id);
    let synth = false_sharing(Synth::spe()).map(PID, code(&[7; 20]));
    let report = report(&synth);
    assert_eq!(each(&report["lines"][0]["accesses"], "function"), json!([null, null]));
    assert_warns(&report, "was not used");
}

#[test]
fn hostile_and_long_names_stay_text_within_the_page() {
    let name = format!("/dev/shm/\x1b]0;owned\x07\u{9b}2J{}", "界x".repeat(120));
    let synth = server(Synth::spe())
        .thread(PID, PID + 1, "\x1b[31m")
        .map(PID, Mapping::named(&name, 0x8000, 0x1000));
    let synth = synth.map(PID, Mapping::code(&name, 0x1000, 0x1000));
    let bytes = synth.repeat(9, &[by(1, pull(0x8000)), by(2, Access::store(0x8008))]).to_bytes();
    let text = stdout(run(&bytes, &["report"]));
    assert!(text.contains(r"\u{1b}]0;owned"), "{text}");
    assert!(text.lines().all(|line| line.width() <= 100), "{text}");
    for output in [text, stdout(run(&bytes, &["report", "--json"]))] {
        assert!(!output.chars().any(|c| c.is_control() && c != '\n'), "{output}");
    }
}

#[test]
fn colour_is_for_terminals() {
    let is_coloured = |command: &mut std::process::Command| {
        stdout(command.args(["report", EXAMPLE]).output().unwrap()).contains('\x1b')
    };
    assert!(!is_coloured(&mut hitm()));
    assert!(is_coloured(hitm().env("CLICOLOR_FORCE", "1")));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    for flags in [&[][..], &["--json"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = hitm().args(["report", EXAMPLE]).args(flags).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]));
    }
}

#[test]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let message = refusal(hitm().args(["report", EXAMPLE]).stdout(full).output().unwrap(), 1);
    assert!(message.contains("cannot write the output"), "{message}");
}

/// A finding for each count, with that many rounds. Each has many accesses, in a file of its own.
fn findings_of(rounds: impl IntoIterator<Item = usize>) -> Vec<u8> {
    let mut synth = server(Synth::spe());
    for (number, count) in (1..).zip(rounds) {
        let (line, code) = (LINE + 0x1000 * number, 0x1000_0000 * number);
        let round = (0..8).flat_map(|at| {
            [by(1, pull(line + at)).pc(code + 8 * at), by(2, Access::store(line + 32)).pc(code + 4)]
        });
        let file = Mapping::code(&format!("/lib/{number}.so"), code, 0x1000);
        synth = synth
            .map(PID, file.build_id(&[number as u8; 20]))
            .repeat(count, &Vec::from_iter(round));
    }
    synth.to_bytes()
}

#[test]
fn the_usual_report_has_at_most_70_lines_and_top_lifts_that() {
    let recording = findings_of([20; 14]);
    let text = stdout(run(&recording, &["report"]));
    assert!((55..=70).contains(&text.lines().count()), "{text}");
    for part in ["\n#1 ", "4 more findings are not listed: `--top 14`", "more did not fit"] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    let all = stdout(run(&recording, &["report", "--top", "14"]));
    assert!(all.contains("\n#14 ") && !all.contains("did not fit"), "{all}");
}

#[test]
fn trifles_are_counted_and_not_listed() {
    let recording = findings_of([3000, 2, 2]);
    let text = stdout(run(&recording, &["report"]));
    for part in ["The costliest of 3 findings", "2 more findings, each under 0.1%, are not listed"]
    {
        assert!(text.contains(part) && !text.contains("#2"), "no {part} in {text}");
    }
    assert!(stdout(run(&recording, &["report", "--top", "3"])).contains("\n#3 "));
}

#[test]
fn a_bundle_is_suggested_only_for_a_file_that_is_not_here() {
    let text = words(&stdout(run(&findings_of([20]), &["report"])));
    assert!(text.contains("Run `hitm bundle` on the recorded machine"), "{text}");
    let program = Program::with_flags(&[]);
    let local = program.start().repeat(10, &program.conn_traffic());
    let text = words(&stdout(run(&local.to_bytes(), &["report"])));
    assert!(text.contains("build it with -g") && !text.contains("bundle"), "{text}");
}
