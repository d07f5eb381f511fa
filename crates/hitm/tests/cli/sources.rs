//! Each core's data sources.

use hitm_synth::{Access, Machine, Source, Synth, midr, spe};
use serde_json::{Value, json};

use crate::support::*;

const UNKNOWN_CORE: u64 = 0x510f_0010;

fn on(machine: Machine) -> Synth {
    server(Synth::spe().machine(machine))
}

fn raw(number: u32, source: u16) -> Access {
    by(number, Access::load(LINE).source(Source::Spe(source)).latency(10 * u32::from(source) + 1))
}

fn sources(report: &Value) -> Value {
    each(&report["totals"]["sources"], "source")
}

#[test]
fn every_source_keeps_its_own_count_and_latency() {
    let report = report(
        &on(Machine::neoverse_v2())
            .accesses([0, 8, 9, 9, 10, 11, 12, 13, 14].map(|source| raw(1, source))),
    );
    let places = [
        "l1",
        "l2",
        "peer-core",
        "local-cluster",
        "peer-cluster",
        "system-cache",
        "dram",
        "other-socket",
    ];
    assert_eq!(sources(&report), json!(places));
    assert_eq!(
        each(&report["totals"]["sources"], "cycles"),
        json!([1, 81, 182, 101, 121, 111, 141, 131])
    );
    assert_eq!(report["totals"]["transfers"], json!({"local": 4, "remote": 1}));
    assert_eq!(report["lines"][0]["sources"], report["totals"]["sources"]);
}

#[test]
fn each_cpu_uses_its_own_cores_table() {
    let machine = Machine::neoverse_v2().core(2, midr::AMPERE_ONE).core(3, midr::HISILICON_HIP12);
    let report = report(&on(machine).accesses([raw(1, 9), raw(2, 9), raw(3, 9)]));
    assert_eq!(sources(&report), json!(["l2", "peer-core", "remote-dram"]));
}

#[test]
fn a_hisilicon_transfer_counts_once_at_any_level() {
    let report = report(
        &on(Machine::arm(midr::HISILICON_HIP12))
            .accesses((0..=9).chain(16..=18).map(|source| raw(1, source))),
    );
    assert_eq!(report["totals"]["transfers"], json!({"local": 6, "remote": 2}));
}

#[test]
fn an_absent_source_is_no_transfer_where_zero_would_be_one() {
    let absent = by(1, Access::load(LINE)).edit(|record| record.source = None);
    let report = report(&on(Machine::arm(midr::AMPERE_ONE)).repeat(5, &[absent, raw(1, 0)]));
    assert_eq!(report["totals"]["transfers"]["local"], 5);
}

#[test]
fn relatives_of_arms_cores_take_the_common_table_and_say_so() {
    for core in [midr::NEOVERSE_N3, midr::COBALT_100, 0x410f_dff0] {
        let report = report(&on(Machine::arm(core)).access(raw(1, 9)));
        assert_eq!(sources(&report), json!(["peer-core"]));
        assert_warns(&report, "common one is assumed");
    }
}

#[test]
fn an_unknown_core_shows_its_raw_sources_and_what_events_say() {
    let snooped = raw(1, 9).edit(|record| record.events = Some(1 << 1 | 1 << 21 | 1 << 23));
    let bytes = on(Machine::arm(UNKNOWN_CORE)).repeat(3, &[raw(1, 9), snooped]).to_bytes();
    let report = report_with(&bytes, &[]);
    assert_eq!(report["totals"]["transfers"]["local"], 3);
    assert_warns(&report, "core 0x510f0010 are unknown");
    assert_warns(&report, "0x9: 6");

    let told = report_with(&bytes, &["--core", "neoverse-v2"]);
    assert_eq!((&told["totals"]["transfers"]["local"], &told["warnings"]), (&json!(6), &json!([])));
    assert!(
        refusal(run(&bytes, &["report", "--core", "z80"]), 2)
            .contains("common, ampereone, hisilicon")
    );
}

#[test]
fn old_metadata_takes_the_core_from_the_header() {
    let synth = Synth::spe_with(spe::Options { metadata: spe::Metadata::V1, ..Default::default() });
    let report = report(&server(synth.machine(Machine::arm(midr::AMPERE_ONE))).access(raw(1, 0)));
    assert_eq!(sources(&report), json!(["peer-core"]));
    assert_warns(&report, "only its first CPU");
}

#[test]
fn a_per_thread_trace_of_mixed_cores_trusts_no_table() {
    let machine = Machine::neoverse_v2().core(2, midr::AMPERE_ONE);
    let report = report(
        &server(Synth::spe_with(spe::Options::per_thread()).machine(machine)).access(raw(1, 9)),
    );
    assert_eq!(report["totals"]["transfers"]["local"], 0);
    assert_warns(&report, "a mix of cores");
}
