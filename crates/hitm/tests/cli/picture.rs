//! A line's bytes and owners, and accesses folded into a story.

use hitm_synth::{Access, Synth};
use serde_json::json;

use crate::program::Program;
use crate::support::*;

fn marks(set: &[(usize, char)]) -> String {
    (0..64).map(|byte| set.iter().find(|it| it.0 == byte).map_or('.', |it| it.1)).collect()
}

/// Hundreds of instructions read byte 0 and write byte 8, so that no list has room for the one store
/// of thread 103 to byte 40, which thread 101 reads.
pub fn with_an_unlisted_write() -> Synth {
    let round = |number: u64| {
        let read = by(1, pull(LINE)).pc(0x2000 + 4 * (number % 600));
        let write = by(2, Access::store(LINE + 8)).pc(0x4000 + 4 * (number % 600));
        [read, write, by(1, pull(LINE + 40))]
    };
    let synth = server(Synth::spe()).accesses((0..2400).flat_map(round));
    synth.access(by(3, Access::store(LINE + 40)))
}

#[test]
fn the_picture_has_the_accesses_that_are_not_listed() {
    let finding = &report(&with_an_unlisted_write())["findings"][0];
    assert!(!each(&finding["accesses"], "tids").to_string().contains("103"));
    let picture = &finding["picture"];
    assert_eq!(picture["bytes"], marks(&[(0, 'r'), (8, 'W'), (40, 'W')]));
    let by_thread = [marks(&[(0, 'r'), (40, 'r')]), marks(&[(8, 'W')]), marks(&[(40, 'W')])];
    assert_eq!(each(&picture["threads"], "bytes"), json!(by_thread));
}

#[test]
fn a_finding_of_many_lines_pictures_only_its_costliest() {
    let on = |line, offset| [by(1, pull(line)), by(2, Access::store(line + offset))];
    let synth = server(Synth::spe()).repeat(30, &on(LINE, 8)).repeat(90, &on(LINE + 0x1000, 16));
    for top in ["1", "100"] {
        let finding = &report_with(&synth.to_bytes(), &["--top", top])["findings"][0];
        assert_eq!(json!([finding["line_count"], finding["samples"]]), json!([2, 240]));
        assert_eq!(finding["picture"]["bytes"], marks(&[(0, 'r'), (16, 'W')]));
    }
}

#[test]
fn a_thread_owns_the_line_in_the_slices_in_which_it_writes() {
    let with = |writer| [by(1, pull(LINE)), by(writer, Access::store(LINE + 8))];
    let synth = server(Synth::spe()).repeat(200, &with(2)).repeat(600, &with(3));
    let threads = &report(&synth)["findings"][0]["picture"]["threads"];
    let run = |letters: &str, slices| letters.repeat(slices);
    let wanted = [run("r", 40), run("W", 10) + &run(".", 30), run(".", 10) + &run("W", 30)];
    assert_eq!(each(threads, "over_time"), json!(wanted));
}

#[test]
fn free_writes_never_hide_the_reads_that_pay() {
    let writes =
        (0..40).map(|number| by(2, Access::store(LINE + 8 + number)).pc(0x3000 + 4 * number));
    let round = Vec::from_iter(writes.chain([by(1, pull(LINE))]));
    let text = stdout(run(&server(Synth::spe()).repeat(50, &round).to_bytes(), &["report"]));
    let words = words(&text);
    assert!(words.contains("That slows the thread that reads byte 0 in `0x1010`"), "{text}");
    assert!(
        words.contains(" 0 read 1 50 ") && words.contains("more accesses, which did not wait"),
        "{text}"
    );
}

#[test]
fn every_object_on_the_costliest_line_is_shown_with_its_own_users() {
    let program = Program::new();
    let on = |node| [program.read(1, "get_owner", node), program.write(2, "poke", node + 8)];
    let nodes = [0, 16, 32, 0x1000].into_iter().flat_map(|offset| on(LINE + offset));
    let synth = program.start().repeat(40, &Vec::from_iter(nodes));
    let finding = &report(&synth)["findings"][0];
    assert_eq!(finding["line_count"], 2);
    assert_eq!(each(&finding["picture"]["objects"], "offset"), json!([0, 16, 32]));
    assert_eq!(each(&finding["layout"], "line_writers"), json!([0, 1, 0, 1, 0, 1]));
}

#[test]
fn the_elements_of_an_array_are_one_row_for_each_function() {
    let program = Program::new();
    let slot = |number: u32| program.at("slots") + 8 * u64::from(number);
    let round = (1..4)
        .flat_map(|it| [program.read(it, "peek", slot(it)), program.write(it, "poke", slot(it))]);
    let synth = program.start().repeat(40, &Vec::from_iter(round));
    let text = words(&stdout(run(&synth.to_bytes(), &["report"])));
    for part in [
        "3 threads write `slots[1-3]` in `poke`",
        "8-31 slots[1-3] read 3 120",
        "Line: 0-7,32-63 slots[0,4-7] | 8-31 slots[1-3] (1 writer each)",
    ] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    assert!(!text.contains("New:"), "a scalar has no layout: {text}");
}

fn told(synth: &Synth) -> String {
    words(&stdout(run(&synth.to_bytes(), &["report"])))
}

#[test]
fn the_story_has_both_writers_though_their_stores_cost_nothing() {
    let side = |thread, offset, code| {
        [pull(LINE + offset).pc(code), Access::store(LINE + offset).pc(code + 4)]
            .map(|access| by(thread, access))
    };
    let text =
        told(&server(Synth::spe()).repeat(50, &[side(1, 0, 0x1100), side(2, 8, 0x1200)].concat()));
    for part in
        ["One thread writes byte ", ", and another writes byte ", "and the thread that reads byte "]
    {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn writers_that_also_read_their_counter_are_no_bystanders() {
    let count = Access { op: hitm_synth::Op::Atomic, ..pull(LINE) };
    let round = [1, 2].map(|it| [by(it, pull(LINE)).pc(0x1100), by(it, count.clone())]);
    let text = told(&server(Synth::spe()).repeat(200, round.as_flattened()));
    assert!(text.contains("(true sharing") && text.contains("also to read byte 0"), "{text}");
}

#[test]
fn readers_in_the_writers_own_function_are_told_of() {
    let program = Program::new();
    let read = |thread| program.read(thread, "swap", LINE);
    let after_the_load = program.at("swap") + if IS_ARM { 4 } else { 3 };
    let write = by(1, Access::store(LINE)).pc(after_the_load);
    let text = told(&program.start().repeat(200, &[write, read(2), read(3)]));
    assert!(text.contains("That slows 2 others that read it there"), "{text}");
}
