//! What makes a line contended, how its cost is split, and when a recording clears a program.

use hitm_synth::{Access, Event, Machine, Mapping, Op, Random, Source, Step, Synth, spe};
use serde_json::{Value, json};

use crate::support::*;

/// The verdict and the kind of evidence of each finding.
#[track_caller]
fn findings(synth: Synth) -> Value {
    let report = report(&synth);
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|it| json!([it["verdict"], it["evidence"]["kind"]])).collect()
}

/// A server with enough private work to be cleared.
fn busy(synth: Synth) -> Synth {
    server(synth).repeat(2000, &[by(7, Access::load(LINE + 0x8000))])
}

fn count_up(thread: u32, address: u64) -> [Access; 2] {
    [by(thread, pull(address)), by(thread, Access::store(address))]
}

fn own_counters() -> Vec<Access> {
    [count_up(1, LINE), count_up(2, LINE + 8)].concat()
}

#[test]
fn a_monitor_or_a_reset_leaves_private_counters_falsely_shared() {
    for visit in [by(3, pull(LINE)), by(2, Access::store(LINE))] {
        let stretch = [rounds(50, &own_counters()), vec![visit]].concat();
        let synth = server(Synth::spe()).repeat(5, &stretch);
        assert_eq!(findings(synth), json!([["false-sharing", "transfers"]]));
    }
}

#[test]
fn tasks_that_change_threads_still_share_falsely() {
    let swapped = [count_up(2, LINE), count_up(1, LINE + 8)].concat();
    for stretches in [4, 100] {
        let both = [rounds(30, &own_counters()), rounds(30, &swapped)].concat();
        let synth = server(Synth::spe()).repeat(stretches, &both);
        assert_eq!(findings(synth), json!([["false-sharing", "transfers"]]));
    }
}

#[test]
fn a_miss_that_also_fetches_freshly_written_data_is_true_sharing() {
    let reader = [by(1, pull(LINE + 8)), by(1, Access::load(LINE)).pc(0x2000)];
    let round = [&reader[..], &[by(2, Access::store(LINE))]].concat();
    let synth = server(Synth::spe()).repeat(50, &round);
    assert_eq!(findings(synth), json!([["true-sharing", "transfers"]]));
}

#[test]
fn a_counter_that_is_reached_through_a_constant_is_truly_shared() {
    let visit = |thread| {
        [pull(LINE + 8), Access::load(LINE), Access::store(LINE)].map(|access| by(thread, access))
    };
    for (threads, count) in [(2, 50), (2, 3000), (7, 50)] {
        let round = Vec::from_iter((1..=threads).flat_map(visit));
        let synth = server(Synth::spe()).repeat(count, &round);
        assert_eq!(findings(synth), json!([["true-sharing", "transfers"]]), "{threads}, {count}");
    }
}

#[test]
fn counters_that_threads_pick_at_random_are_shared_in_both_ways() {
    let mut random = Random(3);
    let mut add = |_| {
        let add = Access::atomic(LINE + 8 * random.below(8)).source(Source::PeerCore).latency(100);
        by(1 + random.below(7) as u32, add)
    };
    let report = report(&server(Synth::spe()).accesses((0..1500).map(&mut add)));
    // Seven turns of others lie between two of a thread's own, so half of its misses would stay.
    let true_share = report["findings"][0]["true_share"].as_f64().unwrap();
    assert!((0.4..0.6).contains(&true_share), "{true_share}");
}

#[test]
fn threads_that_share_counters_in_pairs_do_so_truly_whichever_samples_lie_closest() {
    let add = |thread: u32| {
        let counter = LINE + 8 * u64::from(thread % 3);
        by(thread, Access::atomic(counter).source(Source::PeerCore).latency(100))
    };
    let synth = server(Synth::spe()).repeat(100, &Vec::from_iter((1..=6).map(add)));
    assert_eq!(findings(synth), json!([["true-sharing", "transfers"]]));
}

#[test]
fn a_line_without_a_sampled_miss_joins_the_finding_of_its_code() {
    let lines = |accesses: Vec<Access>| {
        let same_code =
            accesses.into_iter().map(|it| Access { pc: 4 * it.op as u64 + 0x2000, ..it });
        report(&busy(Synth::spe()).accesses(same_code))["totals"]["lines"].clone()
    };
    let store = |thread| by(thread, Access::store(LINE + 0x1000 + 8 * u64::from(thread)));
    let thin = vec![store(1), store(2), store(1)];
    assert_eq!(lines(thin.clone()), json!({}));
    assert_eq!(lines([rounds(50, &own_counters()), thin].concat()), json!({"false-sharing": 2}));
}

#[test]
fn the_false_and_mixed_lines_of_one_cause_are_one_finding_that_is_judged_by_their_sum() {
    let on = |line, true_latency| {
        let atomic = || Access::atomic(line).source(Source::PeerCore).latency(true_latency);
        [by(1, atomic()), by(2, atomic()), by(3, pull(line + 8).latency(1016))]
    };
    for (false_rounds, verdict) in [(20, "mixed"), (200, "false-sharing")] {
        let synth = server(Synth::x86()).repeat(50, &on(LINE, 316));
        let report = report(&synth.repeat(false_rounds, &on(LINE + 0x1000, 36)));
        assert_eq!(report["totals"]["lines"], json!({"false-sharing": 1, "mixed": 1}));
        assert_eq!(each(&report["findings"], "verdict"), json!([verdict]));
        assert_eq!(report["findings"][0]["line_count"], 2);
    }
}

#[test]
fn true_sharing_is_blamed_on_data_that_is_written() {
    let (constant, count) = (pull(LINE + 8).pc(0x2000), Access::load(LINE));
    let round = [by(1, constant), by(1, count), by(2, Access::store(LINE))];
    let report = report(&server(Synth::spe()).repeat(100, &round));
    let accesses = report["findings"][0]["accesses"].as_array().unwrap().iter();
    let causes = accesses.filter(|access| access["is_cause"] == true).map(|it| &it["offset"]);
    assert_eq!(report["findings"][0]["verdict"], "true-sharing");
    assert_eq!(causes.max_by_key(|offset| offset.as_u64()), Some(&json!(0)));
}

#[test]
fn a_line_that_is_only_handed_on_is_not_contended() {
    let turn = |thread| {
        let work = [by(thread, Access::load(LINE)), by(thread, Access::store(LINE))];
        [vec![by(thread, pull(LINE))], rounds(100, &work)].concat()
    };
    let report = report(&busy(Synth::spe()).accesses([turn(1), turn(2)].concat()));
    assert_eq!([&report["outcome"], &report["findings"]], [&json!("none-found"), &json!([])]);
}

#[test]
fn one_stray_transfer_is_no_finding() {
    let stray = [by(2, Access::store(LINE + 8)), by(1, pull(LINE))];
    let report = report(&busy(Synth::spe()).accesses(stray));
    assert_eq!([&report["outcome"], &report["findings"]], [&json!("none-found"), &json!([])]);
    assert_eq!(report["totals"]["lines"], json!({"stray": 1}));
}

#[test]
fn sparse_samples_need_not_show_a_thread_coming_back() {
    let reads = (2..7).map(|thread| by(thread, pull(LINE)));
    let once_each = Vec::from_iter([by(1, Access::store(LINE))].into_iter().chain(reads));
    let with = |period| {
        let events = [Event::loads(), Event::stores()].map(|it| Event { period, ..it });
        findings(server(Synth::x86().events(events)).accesses(once_each.clone()))
    };
    assert_eq!([with(100), with(4000)], [json!([]), json!([["true-sharing", "transfers"]])]);
}

#[test]
fn a_line_whose_samples_all_meet_on_one_datum_keeps_its_verdict_beside_others_of_its_code() {
    let add = |thread, address| {
        by(thread, Access::atomic(address).source(Source::PeerCore).latency(100)).pc(0x2000)
    };
    let synth = server(Synth::spe()).repeat(100, &[add(1, LINE), add(2, LINE + 8)]);
    let report = report(&synth.repeat(2, &[add(1, LINE + 0x1000), add(2, LINE + 0x1000)]));
    assert_eq!(report["totals"]["lines"], json!({"false-sharing": 1, "true-sharing": 1}));
}

#[test]
fn a_few_stray_transfers_among_few_samples_clear_nothing() {
    let outcome = |hits| {
        let strays = [1, 2].map(|thread| by(thread, pull(LINE + 0x1000 * u64::from(thread))));
        let work = [by(7, Access::load(LINE + 0x8000).latency(4))];
        report(&server(Synth::spe()).repeat(hits, &work).accesses(strays))["outcome"].clone()
    };
    assert_eq!([outcome(1500), outcome(6000)], ["cannot-tell", "none-found"]);
}

#[test]
fn the_few_conflicts_of_a_start_up_make_no_finding() {
    let densely = |period| {
        let synth =
            Synth::x86().events([Event::loads(), Event::stores()].map(|it| Event { period, ..it }));
        findings(busy(synth).repeat(20, &own_counters()))
    };
    assert_eq!([densely(1), densely(1000)], [json!([]), json!([["false-sharing", "transfers"]])]);
}

#[test]
fn the_loader_binding_functions_is_not_contention() {
    let with_writer_in = |path| {
        let synth = busy(Synth::spe()).map(PID, Mapping::code(path, 0x7000_0000, 0x1000));
        findings(
            synth.repeat(20, &[by(1, pull(LINE)), by(2, Access::store(LINE + 8)).pc(0x7000_0000)]),
        )
    };
    assert_eq!(with_writer_in("/lib/ld-linux-aarch64.so.1"), json!([]));
    assert_eq!(with_writer_in("/lib/libother.so"), json!([["false-sharing", "transfers"]]));
}

#[test]
fn lines_are_found_without_a_transfer() {
    let twice = |access: fn(u64) -> Vec<Access>, second| {
        let of = |thread, address| access(address).into_iter().map(move |it| by(thread, it));
        let round = Vec::from_iter(of(1, LINE).chain(of(2, second)));
        findings(busy(Synth::spe()).repeat(100, &round))
    };
    let store = |address| vec![Access::store(address)];
    let far_atomic = |address| vec![Access::new(Op::AtomicStore, address).latency(120)];
    let snooped = |address| {
        vec![Access::load(address).source(Source::SystemCache).latency(220), Access::store(address)]
    };
    assert_eq!(twice(store, LINE + 8), json!([["false-sharing", "writes"]]));
    assert_eq!(twice(far_atomic, LINE), json!([["true-sharing", "slow-accesses"]]));
    assert_eq!(twice(snooped, LINE + 8), json!([["false-sharing", "slow-accesses"]]));
    // Loads that all hit show that the stores of two threads only seem to alternate.
    assert_eq!(
        twice(|address| vec![Access::load(address), Access::store(address)], LINE + 8),
        json!([])
    );
}

#[test]
fn the_cost_of_a_line_that_is_only_written_is_marked_as_an_estimate() {
    let round = [by(1, Access::store(LINE)), by(2, Access::store(LINE + 8))];
    let synth = busy(Synth::spe()).repeat(100, &round);
    let finding = &report(&synth)["findings"][0];
    assert_eq!([&finding["cycles"], &finding["transfers"]["local"]], [0, 0]);
    assert_eq!(finding["evidence"]["cost_is_estimate"], true);
    assert!(finding["share"].as_f64() > Some(0.1), "{finding}");
    assert!(stdout(run(&synth.to_bytes(), &["report"])).contains(" ~"));
}

#[test]
fn fast_hits_and_the_wait_to_issue_cost_nothing() {
    let other = LINE + 0x1000;
    let stack = [count_up(3, other), count_up(4, other + 8)].concat();
    let stack = [stack, rounds(1000, &[by(3, Access::load(other).latency(10))])].concat();
    let stalled =
        |access: Access| access.latency(900).edit(|record| record.issue_latency = Some(880));
    let queued =
        [count_up(5, other + 0x1000).map(stalled), count_up(6, other + 0x1008).map(stalled)];
    let synth = server(Synth::spe()).repeat(20, &stack).repeat(40, &queued.concat());
    let report = report(&synth.repeat(100, &own_counters()));
    assert_eq!(report["findings"][0]["address"], "0x104000");
    let cycles = each(&report["findings"], "cycles");
    assert!(cycles[0].as_u64() < cycles[1].as_u64().min(cycles[2].as_u64()), "{cycles}");
}

#[test]
fn each_sample_counts_for_its_own_period() {
    let events = [Event::loads(), Event::stores()].map(|event| event.frequency(4000));
    let rare = [count_up(3, LINE + 0x1000), count_up(4, LINE + 0x1008)].concat();
    let weighted = |accesses: Vec<Access>, period| {
        Vec::from_iter(accesses.into_iter().map(|it| it.period(period)))
    };
    let synth = server(Synth::x86().events(events))
        .repeat(100, &weighted(own_counters(), 1000))
        .repeat(20, &weighted(rare, 20_000));
    let shares = each(&report(&synth)["findings"], "share");
    // Of each 100 cycles, 84 are lost.
    assert_eq!(shares, json!([0.672, 0.168]));
}

#[test]
fn too_few_samples_for_a_split_take_no_side() {
    let read = by(1, pull(LINE));
    let rival = by(2, Access::atomic(LINE + 8));
    let round = [rival.clone(), read.clone(), rival.clone(), read.clone(), rival, read];
    let finding = &report(&server(Synth::spe()).accesses(round))["findings"][0];
    assert_eq!([&finding["verdict"], &finding["true_share"]], [&json!("mixed"), &Value::Null]);
    assert_eq!(finding["evidence"]["strength"], "weak");
    assert!(finding["advice"].as_str().unwrap().starts_with("record for longer"), "{finding}");
}

#[test]
fn threads_that_interleave_are_seen_without_timestamps() {
    let synth = server(Synth::spe_with(spe::Options { timestamps: false, ..Default::default() }));
    for count in [50, 3000] {
        let synth = synth.clone().repeat(count, &own_counters());
        assert_eq!(findings(synth), json!([["false-sharing", "transfers"]]));
    }
}

#[test]
fn a_partner_outside_the_recording_leaves_the_result_open() {
    let shared = Mapping::named("/dev/shm/ring", 0x8000, 0x1000).shared().read_only();
    for address in [LINE, 0x8000] {
        let synth =
            busy(Synth::x86()).map(PID, shared.clone()).repeat(100, &[by(1, pull(address))]);
        let report = report(&synth);
        assert_eq!(report["outcome"], "cannot-tell");
        assert_eq!(report["better_recording"], "hitm record -a -- COMMAND");
    }
    let moving = (0..100).map(|turn| by(1, pull(LINE)).on(turn / 2 % 4));
    assert_eq!(report(&busy(Synth::x86()).accesses(moving))["outcome"], "none-found");
}

#[test]
fn transfers_that_never_meet_on_a_line_leave_the_result_open() {
    let spread =
        (0..500).map(|line| by(1 + line % 4, pull(LINE + 0x1_0000 + 128 * u64::from(line))));
    let report = report(&busy(Synth::spe()).accesses(spread));
    assert_eq!([&report["outcome"], &report["findings"]], [&json!("cannot-tell"), &json!([])]);
}

#[test]
fn processes_without_data_mappings_are_not_cleared() {
    const MMAP_DATA: u64 = 1 << 17;
    let outcome = |flags: fn(u64) -> u64| {
        let events =
            [Event::loads(), Event::stores()].map(|it| Event { flags: flags(it.flags), ..it });
        let report = report(&busy(Synth::x86().events(events)).process(PID + 50, "other"));
        (report["outcome"].clone(), report["summary"].to_string().contains("-d"))
    };
    assert_eq!(outcome(|flags| flags | MMAP_DATA), (json!("none-found"), false));
    assert_eq!(outcome(|flags| flags & !MMAP_DATA), (json!("cannot-tell"), true));
}

#[test]
fn a_table_on_the_other_socket_is_remote_memory_whether_or_not_it_is_written() {
    for write_percent in [0, 30] {
        let mut random = Random(7);
        let table = (0..8000).map(|_| {
            let address = LINE + 0x1_0000 + 8 * random.below(8 * 2000);
            let (thread, source) =
                random.weighted(&[(1, (1, Source::Dram)), (1, (5, Source::OtherSocket))]);
            let load = Access::load(address).source(source).latency(400);
            by(thread, if random.percent(write_percent) { Access::store(address) } else { load })
                .home(0)
        });
        let synth = server(Synth::spe().machine(Machine::neoverse_v2())).accesses(table);
        let report = report(&synth);
        assert_eq!(each(&report["findings"], "verdict"), json!(["remote-memory"]));
        assert!(report["findings"][0]["share"].as_f64() > Some(0.4), "{}", report["findings"][0]);
    }
}

#[test]
fn ibs_says_that_its_latencies_cover_only_misses() {
    let report = report(&false_sharing(Synth::x86().machine(Machine::amd(25, 0x11))));
    assert!(report["summary"].to_string().contains("of sampled cache misses"), "{report}");
    assert!(report["notes"].to_string().contains("percentiles"), "{report}");
}

#[test]
fn threads_on_one_cpu_do_not_contend() {
    let round = [by(1, Access::store(LINE)), by(2, Access::store(LINE + 8)).on(1)];
    assert_eq!(report(&busy(Synth::x86()).repeat(500, &round))["outcome"], "none-found");
}

#[test]
fn bursts_of_stores_that_alternate_quickly_are_contended() {
    let burst = |thread: u32| {
        let store = Step::Access(by(thread, Access::store(LINE + 8 * u64::from(thread))));
        [Step::Tick(2), store.clone(), store.clone(), Step::Tick(200), store]
    };
    let synth = busy(Synth::x86()).steps((0..400).flat_map(|turn| burst(1 + turn % 2)));
    assert_eq!(findings(synth), json!([["false-sharing", "writes"]]));
}

#[test]
fn stores_alone_show_contention_with_or_without_times() {
    let round = [by(1, Access::store(LINE)), by(2, Access::store(LINE + 8))];
    let untimed = Synth::spe_with(spe::Options { timestamps: false, ..Default::default() });
    for (synth, count) in [(Synth::x86(), 100), (untimed, 60_000)] {
        let synth = server(synth).repeat(count, &round);
        assert_eq!(findings(synth), json!([["false-sharing", "writes"]]));
    }
}

#[test]
fn no_program_is_cleared_while_something_unseen_moves_its_lines() {
    let load = |source| by(1, Access::load(LINE).source(source).latency(200).home(1));
    let slot = |line| {
        [vec![by(1, pull(line))], rounds(10, &[by(1, Access::load(line).latency(10))])].concat()
    };
    let card = |turn: u32| by(1 + turn / 4 % 2, Access::store(LINE + 128 * u64::from(turn % 4)));
    for accesses in [
        rounds(1000, &[load(Source::OtherSocket), by(1, Access::store(LINE))]),
        rounds(1000, &[load(Source::SystemCache)]),
        (1..500).flat_map(|line| slot(LINE + 0x1_0000 + 128 * line)).collect(),
        (0..32).map(card).collect(),
    ] {
        assert_eq!(report(&busy(Synth::spe()).accesses(accesses))["outcome"], "cannot-tell");
    }
}

#[test]
fn a_few_loads_from_memory_do_not_hide_lines_that_two_sockets_fight_over() {
    let far = |line| by(5, Access::load(line + 8).source(Source::OtherSocket).latency(500).home(0));
    let lines = (0..100).flat_map(|number| {
        let line = LINE + 0x1_0000 + 128 * number;
        let cold = by(1, Access::load(line + 0x10_0000).source(Source::Dram).home(0));
        [rounds(12, &[by(1, Access::store(line).home(0)), far(line)]), vec![cold]].concat()
    });
    let synth = server(Synth::spe()).accesses(lines);
    assert_eq!(findings(synth), json!([["false-sharing", "transfers"]]));
}

#[test]
fn a_report_that_lists_nothing_still_counts_its_findings() {
    let report = report_with(&false_sharing(Synth::spe()).to_bytes(), &["--top", "0"]);
    assert_eq!([&report["outcome"], &report["summary"]], ["contended", "1 finding."]);
}

#[test]
fn stores_with_a_far_longer_period_do_not_outweigh_measured_transfers() {
    let events = [Event::loads(), Event::stores()].map(|event| event.frequency(4000));
    let round = [by(1, pull(LINE).period(10)), by(2, Access::store(LINE + 8).period(100_000))];
    let synth = server(Synth::x86().events(events)).repeat(100, &round);
    assert_eq!(findings(synth), json!([["false-sharing", "transfers"]]));
}

#[test]
fn a_thread_that_had_left_before_another_came_is_no_rival() {
    let synth = (0..20).fold(server(Synth::spe()), |synth, generation| {
        let round = [0, 1].map(|slot| {
            let add = Access::atomic(LINE + 8 * u64::from(slot)).source(Source::PeerCore);
            add.latency(100).by(PID, 200 + 2 * generation + slot).on(slot).pc(0x1000)
        });
        synth.repeat(20, &round)
    });
    assert_eq!(each(&report(&synth)["findings"], "true_share"), json!([0.0]));
}
