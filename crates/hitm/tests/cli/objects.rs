//! The names that come from the recorder's notes of heap objects.

use hitm_synth::{Access, Op, Step, Synth};
use serde_json::{Value, json};

use crate::program::Program;
use crate::support::*;

/// The accesses of [`fight`] take this long.
const SPAN: u64 = 60_000_000;
const START: u64 = 2 * Synth::START;

fn record(version: u32, payload: &[u8]) -> Vec<u8> {
    let mut body =
        [&b"HITMNOTE"[..], &version.to_le_bytes(), &3_u32.to_le_bytes(), payload].concat();
    body.resize(body.len().next_multiple_of(8).max(72), 0);
    [&65_u32.to_le_bytes()[..], &[0; 2], &(8 + body.len() as u16).to_le_bytes(), &body].concat()
}

/// A note of an object that was seen between two percentages of the span.
fn seen(object: Value, [since, until]: [u64; 2]) -> Vec<u8> {
    let [since, until] = [since, until].map(|percent| START + SPAN * percent / 100);
    let note = json!({"pid": PID, "since": since, "until": until, "object": object});
    record(1, note.to_string().as_bytes())
}

fn note(object: Value) -> Vec<u8> {
    seen(object, [5, 95])
}

fn held(program: &Program, global: &str, start: u64, size: u64) -> Value {
    let holders = [json!({"global": program.at(global)})];
    json!({"start": start, "size": size, "is_rounded": true, "holders": holders})
}

fn fight(program: &Program, round: [Access; 2]) -> Synth {
    program.start().at(START).step(Step::Tick(SPAN / 60)).repeat(30, &round)
}

/// One thread writes and another reads, in code without types.
fn untyped(program: &Program, written: u64, read: u64) -> Synth {
    fight(program, [program.write(1, "put", written), program.read(2, "get", read)])
}

fn finding(synth: &Synth, notes: &[Vec<u8>]) -> Value {
    report(&synth.clone().step(Step::Raw(notes.concat())))["findings"][0].take()
}

fn program() -> Program {
    Program::build("objects.c", &["-g"])
}

#[test]
fn an_element_is_named_by_the_global_that_points_to_its_array() {
    let (program, lock) = (program(), if IS_ARM { 48 } else { 40 });
    let (start, synth) = (LINE - 12 * lock, untyped(&program, LINE, LINE + lock));
    let finding = finding(&synth, &[note(held(&program, "item_locks", start, 100 * lock + 8))]);
    assert_eq!(each(&finding["accesses"], "variable"), json!(["item_locks", "item_locks"]));
    assert_eq!(each(&finding["accesses"], "field"), json!(["[12]", "[13]"]));
    let object = &finding["objects"][0];
    assert_eq!(
        json!([object["start"], object["type"], object["count"], object["global"]]),
        json!([format!("{start:#x}"), "pthread_mutex_t", 100, "item_locks"])
    );
}

#[test]
fn two_allocations_in_a_line_get_their_fields_from_the_pointers_to_them() {
    let program = program();
    let mut second = held(&program, "workers", LINE + 32, 24);
    second["holders"][0]["steps"] = json!([{"offset": 3 * 48 + 8, "room": 8 * 48 + 8}]);
    let notes = [note(held(&program, "inbox", LINE, 24)), note(second)];
    let finding = finding(&untyped(&program, LINE, LINE + 40), &notes);
    assert_eq!(each(&finding["accesses"], "type"), json!(["queue", "queue"]));
    assert_eq!(each(&finding["accesses"], "field"), json!(["head", "tail"]));
    let objects = &finding["objects"];
    assert_eq!(each(objects, "global"), json!(["inbox", "workers[3].queue"]));
    assert_eq!(each(objects, "is_used"), json!([true, true]));
    assert_eq!(each(objects, "alignment"), json!([4096, 32]));
}

#[test]
fn functions_that_the_compiler_merged_each_keep_their_own_types() {
    let program = Program::build("objects.c", &["-g", "-falign-loops=1"]);
    for (function, field) in [("wait_for_head", "head"), ("wait_for_price", "price")] {
        let round = [program.read(1, function, LINE), program.write(2, "put", LINE + 8)];
        assert_eq!(finding(&fight(&program, round), &[])["accesses"][0]["field"], field);
    }
}

#[test]
fn a_pointer_that_has_outlived_its_object_names_nothing() {
    let program = program();
    let typed = [program.write(1, "set_price", LINE), program.read(2, "get", LINE + 8)];
    let other_type = finding(&fight(&program, typed), &[note(held(&program, "inbox", LINE, 24))]);
    assert_eq!(each(&other_type["accesses"], "field"), json!(["price", "count"]));
    assert_eq!(each(&other_type["objects"], "global"), json!([null]));
    let too_small = [note(held(&program, "workers", LINE, 24))];
    let too_small = finding(&untyped(&program, LINE, LINE + 8), &too_small);
    assert_eq!(each(&too_small["accesses"], "type"), json!([null, null]));
    assert_eq!(each(&too_small["objects"], "global"), json!([null]));
}

#[test]
fn an_object_names_only_the_accesses_of_its_own_time() {
    let program = program();
    let synth = untyped(&program, LINE, LINE + 8);
    let [inbox, outbox] = ["inbox", "outbox"].map(|global| held(&program, global, LINE, 24));
    let larger = held(&program, "workers", LINE, 56);
    let globals = |notes: &[Vec<u8>]| {
        let finding = finding(&synth, notes);
        let is_named = finding["accesses"][0]["type"].is_string();
        json!([each(&finding["objects"], "global"), is_named])
    };
    let extended = [seen(inbox.clone(), [5, 10]), seen(inbox.clone(), [5, 70])];
    assert_eq!(globals(&extended), json!([["inbox"], true]));
    for times in [[5, 30], [110, 500]] {
        assert_eq!(globals(&[seen(inbox.clone(), times)]), json!([[], false]), "{times:?}");
    }
    let first = seen(inbox, [0, 70]);
    assert_eq!(globals(&[first.clone(), seen(larger, [75, 95])]), json!([[], false]));
    assert_eq!(globals(&[first, seen(outbox, [75, 95])]), json!([[null], false]));
}

#[test]
fn an_allocation_is_named_by_its_source_line_also_from_a_bundle() {
    let program = program();
    let object = json!({"start": LINE, "size": 16, "site": [program.at("set_price") + 1]});
    // No sample is in the program.
    let synth = fight(&program, [by(1, pull(LINE)), by(2, Access::store(LINE + 8))]);
    let bytes = synth.step(Step::Raw(note(object))).to_bytes();
    let bundle = program.folder.path().join("bundle");
    stdout(run(&bytes, &["bundle", "-o", bundle.to_str().unwrap()]));
    std::fs::remove_file(&program.path).unwrap();
    let report = report_with(&bytes, &["--symfs", bundle.to_str().unwrap()]);
    assert_eq!(
        each(&report["findings"][0]["objects"], "allocated"),
        json!(["set_price objects.c:27"])
    );
}

#[test]
fn notes_are_also_read_after_perfs_last_section_and_bad_ones_cost_only_names() {
    let program = program();
    let file = untyped(&program, LINE, LINE + 8).to_bytes();
    let appended = |notes: Vec<u8>, len: u64| {
        let marks = [&b"HITMMORE"[..], &len.to_le_bytes(), b"HITMSIZE", &[0; 8]].concat();
        let report = report_with(&[&file[..], &notes, &marks].concat(), &[]);
        let is_damaged = report["warnings"].to_string().contains("malformed");
        json!([each(&report["findings"][0]["objects"], "class"), is_damaged])
    };
    let whole = |notes: Vec<u8>| appended(notes.clone(), notes.len() as u64);
    let hostile =
        note(json!({"start": LINE, "size": u64::MAX, "class": "a\u{1b}[2Jb", "later": 1}));
    let read = whole(hostile.clone());
    assert!(read[0][0].as_str().is_some_and(|it| it.ends_with("[2Jb") && !it.contains('\u{1b}')));
    assert_eq!(whole(record(2, b"of a later version")), json!([[], false]));
    assert_eq!(whole(record(1, b"{\"pid\":")), json!([[], true]));
    assert_eq!(appended(hostile, u64::MAX), json!([[], true]));
}

fn told(synth: &Synth, notes: &[Vec<u8>]) -> String {
    words(&stdout(run(&synth.clone().step(Step::Raw(notes.concat())).to_bytes(), &["report"])))
}

/// A Java object whose fields have eight bytes each, and follow the header.
fn java(class: &str, start: u64, fields: &[&str]) -> Value {
    let field = |(number, name): (u64, _)| json!({"name": name, "type_name": "long", "offset": 8 * number, "size": 8});
    let fields = Vec::from_iter((0..).zip(["<monitor>"].iter().chain(fields)).map(field));
    json!({"start": start, "size": 8 * fields.len(), "class": class, "fields": fields})
}

#[test]
fn javas_locks_are_called_what_their_users_call_them() {
    let program = program();
    let round = [1, 2].map(|it| Access { op: Op::Atomic, ..program.read(it, "get", LINE + 8) });
    for (class, start, title, story) in [
        (
            "java.util.concurrent.locks.ReentrantLock.NonfairSync",
            LINE,
            "ReentrantLock",
            "a `ReentrantLock`",
        ),
        ("monitor of com.shop.Till", LINE + 8, "monitor of Till", "the monitor of `Till`"),
    ] {
        let text = told(&fight(&program, round.clone()), &[note(java(class, start, &["state"]))]);
        for part in [
            format!("#1 {title} (true"),
            format!("take {story} in"),
            format!("Where: {title}, heap"),
        ] {
            assert!(text.contains(&part), "no {part} in {text}");
        }
    }
}

#[test]
fn a_java_array_beside_another_object_is_given_room_and_no_annotation() {
    let mut array = java("long[]", LINE + 16, &["length"]);
    (array["size"], array["elements"]) =
        (json!(32), json!({"type_name": "long", "offset": 16, "size": 8}));
    let notes = [note(java("com.shop.Meter", LINE, &["counts"])), note(array)];
    let text = told(&untyped(&program(), LINE + 32, LINE + 8), &notes);
    for part in ["reads `Meter.counts`", "unused at both ends of this array"] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    assert!(
        ["@Contended", "struct", "com.shop.Meter."].iter().all(|it| !text.contains(it)),
        "{text}"
    );
}

#[test]
fn fields_of_two_types_each_have_their_owner() {
    let notes =
        [note(java("Sent", LINE, &["packets"])), note(java("Lost", LINE + 16, &["packets"]))];
    let text = told(&untyped(&program(), LINE + 8, LINE + 24), &notes);
    for part in ["writes `Sent.packets`", "reads `Lost.packets`"] {
        assert!(text.contains(part), "no {part} in {text}");
    }
}
