//! The fix for each shape of contention, with its gain and its price.

use hitm_synth::{Access, Mapping};
use serde_json::{Value, json};

use crate::program::Program;
use crate::support::*;

fn program() -> Program {
    Program::build("advice.c", &["-g"])
}

fn findings(program: &Program, accesses: &[Access]) -> Value {
    report(&program.start().repeat(40, accesses))["findings"].take()
}

/// A store whose line another core has, after the load that shows so.
fn update(program: &Program, thread: u32, function: &str, address: u64) -> [Access; 2] {
    [program.read(thread, "peek", address), program.write(thread, function, address)]
}

#[track_caller]
fn assert_advises(finding: &Value, kind: &str, words: &str) {
    let advice = finding["advice"].as_str().unwrap();
    assert!(
        finding["fix"]["kind"] == kind && advice.contains(words),
        "{}: {advice}",
        finding["fix"]
    );
}

/// Each member's name and offset after the fix.
fn new_offsets(finding: &Value) -> Value {
    let members = finding["fix"]["layout"][0]["after"]["members"].as_array().unwrap();
    members.iter().map(|member| json!([member["name"], member["offset"]])).collect()
}

#[test]
fn a_ring_gets_one_layout_that_keeps_each_end_together() {
    let program = program();
    let [mask, head, known_tail, tail, known_head] =
        [0, 8, 16, 24, 32].map(|at| program.at("ring") + at);
    let hit = |thread, address| by(thread, Access::load(address)).pc(program.at("peek"));
    // Each end misses on its first read, and so gets the others for free.
    let end = |thread, own, known| {
        [
            program.read(thread, "peek", own),
            hit(thread, known),
            hit(thread, mask),
            program.write(thread, "poke", own),
        ]
    };
    let finding =
        &findings(&program, &[end(1, head, known_tail), end(2, tail, known_head)].concat())[0];
    assert_advises(finding, "layout", "`{mask} | {head, known_tail} | {tail, known_head}`");
    assert_eq!(
        new_offsets(finding),
        json!([["mask", 0], ["head", 64], ["known_tail", 72], ["tail", 128], ["known_head", 136]])
    );
    let fix = &finding["fix"];
    assert_eq!(json!([fix["removes"], fix["remains"], fix["bytes_added"]]), json!([1.0, 0.0, 152]));
}

#[test]
fn on_the_heap_a_c_struct_is_padded_for_any_address_and_its_cold_members_serve() {
    let program = program();
    let accesses = [
        program.write(1, "set_hot", LINE),
        program.write(1, "set_warm", LINE + 16),
        program.read(2, "get_limit", LINE + 8),
    ];
    let finding = &findings(&program, &accesses)[0];
    assert_advises(finding, "layout", "`{hot, warm} | {limit}`. Move `limit` after `name`.");
    assert_eq!(
        new_offsets(finding),
        json!([["hot", 0], ["warm", 8], ["name", 16], ["limit", 120], ["later", 128]])
    );
    assert_eq!(finding["fix"]["bytes_added"], 0);
}

#[test]
fn an_element_for_each_thread_is_aligned_and_priced_for_the_whole_array() {
    let program = program();
    let jobs = [1, 2].map(|thread| {
        update(&program, thread, "poke", program.at("jobs") + 16 * u64::from(thread))
    });
    let finding = &findings(&program, jobs.as_flattened())[0];
    assert_advises(
        finding,
        "pad-objects",
        "each `job` in `jobs` a line of its own: align the type",
    );
    let fix = &finding["fix"];
    assert_eq!(
        json!([fix["bytes_added"], fix["objects"], fix["bytes_added_in_all"]]),
        json!([48, 8, 384])
    );
}

#[test]
fn two_allocations_of_different_types_are_both_padded() {
    let program = program();
    let accesses =
        [update(&program, 1, "set_steps", LINE), update(&program, 2, "set_packets", LINE + 32)];
    let finding = &findings(&program, accesses.as_flattened())[0];
    let layouts = finding["fix"]["layout"].as_array().unwrap();
    let mut sizes = Vec::from_iter(
        layouts.iter().map(|it| (it["type"].as_str(), it["after"]["size"].as_u64())),
    );
    sizes.sort();
    assert_eq!(sizes, [(Some("job"), Some(80)), (Some("sender"), Some(64))]);
}

#[test]
fn bins_inside_a_struct_for_each_thread_pad_the_struct() {
    let program = program();
    // The first worker's last bins, and after its id the second's first bins.
    let bins = (0..3).flat_map(|bin| [(1, LINE + 8 * bin), (2, LINE + 32 + 8 * bin)]);
    let accesses = Vec::from_iter(bins.map(|(thread, at)| program.write(thread, "set_bin", at)));
    let report = report(&program.start().repeat(400, &accesses));
    assert_advises(&report["findings"][0], "pad-objects", "each `worker`");
}

#[test]
fn runs_of_scalars_get_blocks_and_a_queue_gets_batches() {
    let program = program();
    let cell = |thread, index: u64| {
        [
            program.read(thread, "get_cell", LINE + 8 * index),
            program.write(thread, "set_cell", LINE + 8 * index),
        ]
    };
    let runs =
        Vec::from_iter((0..4).flat_map(|index| [cell(1, index), cell(2, 4 + index)]).flatten());
    let finding = &findings(&program, &runs)[0];
    assert_advises(finding, "blocks", "one block of `cells`");
    assert_eq!(finding["fix"]["bytes_added"], 0);

    let handed_on = (0..32).flat_map(|index: u64| {
        let line = LINE + index / 4 * 64;
        [
            program.write(1, "set_cell", line + 32 + index % 4 * 8),
            program.read(2, "get_cell", line + index % 4 * 8),
        ]
    });
    assert_advises(&findings(&program, &Vec::from_iter(handed_on))[0], "blocks", "in batches");
}

#[test]
fn a_flag_that_all_set_again_is_tested_first_but_one_for_each_thread_is_padded() {
    let program = program();
    let (flags, set) = (program.at("flags"), |thread, at| program.write(thread, "mark", at));
    let finding =
        |accesses: &[Access]| report(&program.start().repeat(1000, accesses))["findings"][0].take();
    assert_advises(
        &finding(&[set(1, flags), set(2, flags)]),
        "test-before-store",
        "in `mark advice.c:",
    );
    assert_advises(
        &finding(&[set(1, flags), set(2, flags + 1)]),
        "pad-objects",
        "each `char` in `flags`",
    );
}

#[test]
fn a_flag_that_is_set_by_an_exchange_is_tested_first() {
    if IS_ARM {
        // There the store is a plain one.
        return;
    }
    let program = program();
    let set = |thread| by(thread, Access::atomic(program.at("dirty"))).pc(program.at("set_dirty"));
    let report =
        report(&program.start().repeat(1000, &[1, 2].map(|thread| set(thread).latency(900))));
    assert_advises(&report["findings"][0], "test-before-store", "in `set_dirty advice.c:");
}

#[test]
fn a_lock_across_two_lines_is_aligned() {
    let program = program();
    let lock = program.at("pool") + 56;
    let uses = [1, 2].map(|thread| [lock, lock + 8].map(|at| update(&program, thread, "poke", at)));
    let finding = &findings(&program, uses.as_flattened().as_flattened())[0];
    assert_advises(finding, "align-crossing", "`pool.lock` lies across two lines");
    assert_eq!(
        (&finding["fix"]["removes"], new_offsets(finding)),
        (&json!(0.5), json!([["seldom", 0], ["lock", 64]]))
    );
}

#[test]
fn an_atomic_across_two_lines_is_a_finding_with_one_thread() {
    if IS_ARM {
        // There it would fault.
        return;
    }
    let program = program();
    let add = |at| [by(1, Access::atomic(at).latency(900)).pc(program.at("add_one"))];
    let report = report(&program.start().repeat(40, &add(LINE + 60)));
    assert_advises(&report["findings"][0], "align-crossing", "crosses the end of a line");
    assert_eq!(report["findings"][0]["verdict"], "one-thread");
    assert_ne!(report["outcome"], "contended");
    assert_eq!(findings(&program, &add(LINE + 56)), json!([]));
}

#[test]
fn one_counter_is_offered_no_padding_and_a_trifle_is_left() {
    let program = program();
    let counter = [1, 2].map(|thread| update(&program, thread, "poke", program.at("ring")));
    let trifle = [3, 4]
        .map(|thread| update(&program, thread, "set_steps", LINE + 16 * u64::from(thread - 3)));
    let synth =
        program.start().repeat(4000, counter.as_flattened()).repeat(10, trifle.as_flattened());
    let findings = &report(&synth)["findings"];
    assert_advises(&findings[0], "shard", "above all in `poke advice.c:");
    assert_advises(&findings[1], "leave", "leave it");
    assert_eq!([&findings[0]["fix"]["layout"], &findings[1]["fix"]["layout"]], [&json!([]); 2]);
}

#[test]
fn a_type_in_shared_memory_says_that_its_users_must_follow() {
    const SHARED: u64 = 0x7000_0000;
    let program = program();
    let jobs = |at| {
        [1, 2].map(|thread| update(&program, thread, "set_steps", at + 16 * u64::from(thread)))
    };
    let synth =
        program.start().map(PID, Mapping::named("/dev/shm/jobs", SHARED, 4096).inode(7).shared());
    let synth = synth.repeat(40, jobs(SHARED).as_flattened());
    assert_advises(&report(&synth)["findings"][0], "pad-objects", "rebuild every program");
    assert_eq!(findings(&program, jobs(LINE).as_flattened())[0]["fix"]["is_shared"], false);
}
