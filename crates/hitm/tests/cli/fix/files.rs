//! Which files are patched, and that their bytes and names survive it.

use std::fs;
use std::os::unix::fs::symlink;

use hitm_synth::{Access, Synth};

use super::c::CC;
use super::project::*;
use crate::support::*;

const STATS: &str = "struct stats {\n\tlong in;\n\tlong out;\n};\n";
const MAIN: &str =
    "__attribute__((aligned(64))) struct stats probe;\nint main(void) { return 0; }\n";
const INCLUDE: &str = "#include \"stats.h\"\n";

fn with_header() -> Project {
    Project::new(CC, "main.c", [INCLUDE, MAIN].concat())
}

#[test]
fn with_nothing_to_fix_it_prints_nothing() {
    let private = (1..3).map(|thread| by(thread, Access::load(LINE + 4096 * u64::from(thread))));
    let recording = server(Synth::spe()).repeat(20_000, &Vec::from_iter(private)).to_bytes();
    assert_eq!(refusal(run(&recording, &["fix"]), 0), "");
}

#[test]
fn a_recording_that_cannot_tell_is_not_passed_off_as_clean() {
    let recording = server(Synth::spe()).repeat(2, &[by(1, Access::load(LINE))]).to_bytes();
    assert!(refusal(run(&recording, &["fix"]), 0).contains("samples"));
}

#[test]
fn true_sharing_and_unknown_types_get_advice_and_no_patch() {
    let counter = server(Synth::spe()).repeat(50, &[by(1, pull(LINE)), by(2, Access::store(LINE))]);
    assert_left(run(&counter.to_bytes(), &["fix"]), "true sharing", b"");
    assert_left(run(&false_sharing(Synth::spe()).to_bytes(), &["fix"]), "false sharing", b"");
}

#[test]
fn odd_names_and_bytes_survive_both_tools() {
    let header = b"\xef\xbb\xbf/* caf\xe9 */\r\nstruct stats {\r\n\tlong in;\r\n\tlong out; };";
    let patched = b"\xef\xbb\xbf/* caf\xe9 */\r\nstruct stats {\r\n\tlong in;\r\n\
        \t/* Avoids false sharing with in. */\r\n\t__attribute__((aligned(64))) long out; };";
    let path = "my files/d\u{e9}j\u{e0} 'vu'.h";
    let main = format!("#include \"{path}\"\n{MAIN}");
    let mut project = Project::new(CC, "main.c", main).with(path, header).record(WORDS);
    let diff = project.diff(&[]);
    for tool in [&["patch", "-p1"][..], &["git", "apply"]] {
        project.apply(&diff, tool);
        assert_eq!(
            project.read(path).escape_ascii().to_string(),
            patched.escape_ascii().to_string()
        );
        project = project.with(path, header);
    }
}

#[test]
fn only_files_under_the_current_folder_are_patched() {
    let project = Project::new(CC, "main.c", [STATS, MAIN].concat()).record(WORDS);
    let copy = project.outside.path().join("copy");
    fs::create_dir(&copy).unwrap();
    fs::copy(project.folder.join("main.c"), copy.join("main.c")).unwrap();
    assert_left(project.fix_in(&copy, &[]), "is not under the current folder", b"");
    let from_above = stdout(project.fix_in(project.outside.path(), &[]));
    assert!(
        from_above.starts_with("--- a/project/main.c\n+++ b/project/main.c\n@@"),
        "{from_above}"
    );

    // A program that was built on another machine names a place that is not there.
    fs::remove_dir_all(&project.folder).unwrap();
    assert!(stdout(project.fix_in(&copy, &[])).starts_with("--- a/main.c\n"));
}

#[test]
fn a_link_is_followed_within_the_folder_only() {
    let project = with_header().with("../stats.h", STATS);
    symlink("../stats.h", project.folder.join("stats.h")).unwrap();
    project.record(WORDS).assert_left("is not under the current folder");

    let project = with_header().with("real/stats.h", STATS);
    symlink("real/stats.h", project.folder.join("stats.h")).unwrap();
    assert!(project.record(WORDS).diff(&[]).starts_with(b"--- a/real/stats.h\n"));
}

#[test]
fn every_file_that_sees_a_header_counts_and_no_other() {
    let saves = "void save(struct stats *all) { write(1, all, sizeof *all); }\n";
    let project = with_header().with("stats.h", STATS).record(WORDS);
    let project = project.with("tools/save.c", [INCLUDE, saves].concat());
    project.assert_left(
        "used as bytes, so its layout may be stored, sent or compared (tools/save.c:2)",
    );
    let project = project.with("tools/save.c", [STATS, saves].concat());
    assert!(project.diff(&[]).starts_with(b"--- a/stats.h\n"));
    project
        .with("mirror.rs", "#[repr(C)]\nstruct stats { a: i64 }")
        .assert_left("Rust code declares");
}

#[test]
fn a_generated_file_is_left_alone() {
    let header = ["/* Generated from stats.proto. DO NOT EDIT. */\n", STATS].concat();
    with_header().with("stats.h", header).record(WORDS).assert_left("stats.h is generated");
}

#[test]
fn a_header_that_exports_is_left_alone() {
    let header = [STATS, "#define STATS_API\nSTATS_API void count(struct stats *);\n"].concat();
    with_header().with("stats.h", header).record(WORDS).assert_left("outside this folder");
}
