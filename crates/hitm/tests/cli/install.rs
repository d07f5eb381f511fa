//! Completions and manual pages.

use std::fs;

use crate::support::*;

#[test]
fn completions_know_the_flags_of_nested_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = stdout(hitm().args(["completions", shell]).output().unwrap());
        assert!(script.contains("full-symbols") && script.contains("symfs"), "{shell}");
    }
}

#[test]
fn nested_commands_get_manual_pages_with_their_flags_and_examples() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("man/man1");
    stdout(hitm().arg("man").arg(&folder).output().unwrap());
    let page = |name| fs::read_to_string(folder.join(name)).unwrap().replace('\\', "");
    assert!(page("hitm.1").contains("hitm-report(1)"));
    let nested = page("hitm-c2c-report.1");
    assert!(nested.contains("--symfs") && nested.contains("hitm c2c report --stdio"), "{nested}");

    let message = refusal(hitm().arg("man").arg(folder.join("hitm.1")).output().unwrap(), 1);
    assert!(message.contains("cannot write the pages"), "{message}");
}
