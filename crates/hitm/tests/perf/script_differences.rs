//! Each way in which `hitm script` departs from `perf script`, with what both print.

use hitm_synth::data_src::{HIT, LOAD};
use hitm_synth::sample_type::READ;
use hitm_synth::spe::{Options, Record, aux, events};
use hitm_synth::{
    Access, Event, Machine, Mapping, Source, Step, Switches, Synth, Task, TimeConv, feature, midr,
};

use crate::support::Case;

const THREAD: Task = Task::new(100, 100, 0);
const WEIGHTS: &str = "--itrace=M -F weight";
const THREADS: &str = "--itrace=M -F tid";

fn server(synth: Synth) -> Synth {
    synth.process(100, "server").thread(100, 101, "worker")
}

fn spe(options: Options) -> Synth {
    server(Synth::spe_with(options))
}

/// The lines, with single spaces, joined by commas. A run that fails gives `fails`.
fn both_of(recording: &[u8], flags: &str) -> [String; 2] {
    let (case, args) = (Case::of_bytes(flags, recording), format!("script {flags}"));
    [case.try_perf(&args).unwrap_or("fails".into()), case.hitm(&args)].map(|text| {
        let lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
        Vec::from_iter(lines).join(", ")
    })
}

fn both(synth: Synth, flags: &str) -> [String; 2] {
    both_of(&synth.to_bytes(), flags)
}

/// The part of `data_src` that starts with `label`.
fn both_parts(synth: Synth, access: Access, label: &str) -> [String; 2] {
    let texts = both(server(synth).access(access), "--itrace=M -F data_src");
    texts.map(|text| text.split('|').find(|part| part.starts_with(label)).unwrap().into())
}

/// A load whose latency tells it from the others.
fn load(cycles: u16) -> Vec<u8> {
    let record = Record {
        pc: Some(0x1000),
        context: Some(100),
        operation: Some((1, 0)),
        total_latency: Some(cycles),
        address: Some(0x4000),
        timestamp: Some(TimeConv::LONG.ticks(2 * Synth::START) + u64::from(cycles)),
        ..Record::default()
    };
    record.to_bytes()
}

#[test]
#[ignore = "needs perf"]
fn a_core_that_perf_has_no_table_for_keeps_its_peer_loads() {
    let synth = Synth::spe().machine(Machine::arm(midr::NEOVERSE_N3));
    let load = Access::load(64).source(Source::PeerCore);
    assert_eq!(both_parts(synth, load, "SNP"), ["SNP N/A", "SNP N/A or Peer"]);
}

#[test]
#[ignore = "needs perf"]
fn a_load_without_a_data_source_gets_its_level_from_its_events() {
    let load = Access::load(64).source(Source::Absent);
    let load = load.edit(|record| record.events = Some(events::L1D_ACCESS | events::L1D_REFILL));
    assert_eq!(both_parts(Synth::spe(), load, "LVL"), ["LVL L1 hit", "LVL L1 miss"]);
}

#[test]
#[ignore = "needs perf"]
fn another_cluster_of_a_hip12_is_not_remote() {
    let values = |source| {
        let synth = Synth::spe().machine(Machine::arm(midr::HISILICON_HIP12));
        both_parts(synth, Access::load(64).source(Source::Spe(source)), "")
    };
    assert_eq!(values(4), ["8688088042 ", "8688080842 "]);
    assert_eq!(values(5), ["8688808042 ", "8688800842 "]);
}

#[test]
#[ignore = "needs perf"]
fn vector_arithmetic_calls_and_returns_are_no_memory_accesses() {
    let others = [
        Access::load(0).edit(|record| record.operation = Some((0, 0x08))),
        Access::load(0).edit(|record| record.operation = Some((2, 0x08))),
        Access::load(0).edit(|record| record.operation = Some((2, 0x10))),
    ];
    for other in others {
        let events = both(server(Synth::spe()).access(other), "--itrace=Mi1i -F event");
        assert_eq!(events, ["memory:, instructions:", "instructions:"]);
    }
}

#[test]
#[ignore = "needs perf"]
fn level_seven_is_named() {
    let load = Access::load(64).source(Source::DataSrc(LOAD | HIT | 7 << 33));
    assert_eq!(both_parts(Synth::x86(), load, "LVL"), ["LVL Unknown level 7 hit", "LVL L0 hit"]);
}

#[test]
#[ignore = "needs perf"]
fn samples_are_in_time_order_after_the_clock_jumps_back() {
    let synth = server(Synth::spe()).step(Step::Trace(THREAD, [3, 1, 2].map(load).concat()));
    assert_eq!(both(synth, WEIGHTS), ["3, 1, 2", "1, 2, 3"]);
}

#[test]
#[ignore = "needs perf"]
fn per_task_switches_name_the_thread_that_runs() {
    let synth = spe(Options { context: false, ..Options::default() }).switches(Switches::PerTask);
    let synth = synth.accesses([100, 101, 100].map(|tid| Access::load(64).by(100, tid)));
    assert_eq!(both(synth, THREADS), ["-1, 100, 101", "100, 101, 100"]);
}

#[test]
#[ignore = "needs perf"]
fn samples_before_the_first_switch_have_their_thread() {
    let options = Options { context: false, ..Options::default() };
    let early = Record { context: None, ..early_load() }.to_bytes();
    let synth = spe(options).switches(Switches::CpuWide).step(Step::Trace(THREAD, early));
    // The first switch record takes the CPU from the idle thread.
    assert_eq!(both(synth.access(Access::load(64)), THREADS), ["-1, 100", "0, 100"]);
}

fn early_load() -> Record {
    let timestamp = Some(TimeConv::LONG.ticks(Synth::START));
    Record { pc: Some(0x1000), operation: Some((1, 0)), timestamp, ..Record::default() }
}

#[test]
#[ignore = "needs perf"]
fn a_pipe_loses_no_later_chunks() {
    // The exit is the first record with a later time than the first chunk's, and drains its queue.
    let round = |synth: Synth, cycles| {
        let synth = synth.access(Access::load(64).latency(cycles)).exit(100, 101);
        synth.step(Step::Raw(Vec::new())).exit(100, 101).step(Step::Raw(Vec::new()))
    };
    let synth = (1..=4).fold(spe(Options { chunk_size: 1, ..Options::default() }), round);
    assert_eq!(both_of(&synth.to_pipe_bytes(), WEIGHTS), ["1", "1, 2, 3, 4"]);
}

#[test]
#[ignore = "needs perf"]
fn a_record_with_a_bad_byte_is_dropped_and_not_split() {
    let mut damaged = load(2);
    damaged.insert(19, 0x07);
    let synth =
        server(Synth::spe()).step(Step::Trace(THREAD, [load(1), damaged, load(3)].concat()));
    assert_eq!(both(synth, "--itrace=i1i -F weight"), ["1, 2, 0, 3", "1, 3"]);
}

#[test]
#[ignore = "needs perf"]
fn a_packet_that_two_chunks_share_is_read_whole() {
    let synth = spe(Options::default().cut_every(64));
    let synth = synth.step(Step::Trace(THREAD, [1, 2].map(load).concat()));
    assert_eq!(both(synth, "--itrace=M -F addr"), ["4000, 0", "4000, 4000"]);
}

#[test]
#[ignore = "needs perf"]
fn a_record_cut_by_data_loss_lends_nothing_to_the_next() {
    let without_latency = Record { timestamp: Some(1 << 26), ..early_load() }.to_bytes();
    let synth = server(Synth::spe()).steps([
        Step::Trace(THREAD, [&load(1), &load(2)[..19]].concat()),
        Step::Aux(THREAD, aux::TRUNCATED | aux::PARTIAL),
        Step::Trace(THREAD, without_latency),
    ]);
    assert_eq!(both(synth, WEIGHTS), ["1, 2", "1, 0"]);
}

#[test]
#[ignore = "needs perf"]
fn a_chunk_that_starts_inside_a_record_makes_no_sample_of_it() {
    let synth =
        server(Synth::spe()).step(Step::Chunk(THREAD, 9, [&load(1)[9..], &load(2)].concat()));
    assert_eq!(both(synth, "--itrace=M -F ip"), ["0, 1000", "1000"]);
}

#[test]
#[ignore = "needs perf"]
fn overlapping_snapshots_list_each_record_once() {
    let snapshot = |loads: [u16; 2]| Step::Chunk(THREAD, 0, loads.map(load).concat());
    let synth = server(Synth::spe()).steps([snapshot([1, 2]), snapshot([2, 3])]);
    assert_eq!(both(synth, WEIGHTS), ["1, 2, 2, 3", "1, 2, 3"]);
}

#[test]
#[ignore = "needs perf"]
fn a_per_thread_trace_with_times_and_context_packets_is_read() {
    let synth = spe(Options { per_thread: true, ..Options::default() }).access(Access::load(64));
    assert_eq!(both(synth, THREADS), ["fails", "100"]);
}

#[test]
#[ignore = "needs perf"]
fn a_trace_without_times_uses_its_context_packets_and_has_no_extra_sample() {
    let synth = spe(Options { timestamps: false, sample_time: false, ..Options::default() });
    let synth = synth.access(Access::load(64).by(100, 101));
    assert_eq!(both(synth, "--itrace=i1i -F tid,ip"), ["-1 0, -1 400000", "101 400000"]);
}

#[test]
#[ignore = "needs perf"]
fn a_trace_without_a_clock_is_read() {
    let synth = server(Synth::spe().time_conv(None)).access(Access::load(64));
    assert_eq!(both(synth, THREADS), ["fails", "100"]);
}

#[test]
#[ignore = "needs perf"]
fn records_without_timestamps_have_the_time_of_their_stretch_and_their_names() {
    let synth = spe(Options { timestamps: false, ..Options::default() });
    let synth = synth.at(3 * Synth::START).access(Access::load(64));
    let [perf, hitm] = both(synth, "--itrace=M -F comm,time");
    assert!(perf.starts_with(":100 "), "{perf}");
    assert_eq!(hitm, "server 3.000001:");
}

#[test]
#[ignore = "needs perf"]
fn a_mapping_holds_samples_from_just_before_its_record() {
    let synth = server(Synth::spe()).access(Access::load(64).pc(0x1000));
    let synth = synth.map(100, Mapping::code("/bin/late", 0x1000, 0x1000));
    assert_eq!(both(synth, "--itrace=M -F ip,dso"), ["1000 ([unknown])", "1000 (/bin/late)"]);
}

#[test]
#[ignore = "needs perf"]
fn names_cannot_steer_the_terminal() {
    let synth = Synth::x86().process(100, "a\x1b[2J").access(Access::load(64));
    assert_eq!(both(synth, "-F comm"), ["a\x1b[2J", r"a\u{1b}[2J"]);
}

#[test]
#[ignore = "needs perf"]
fn a_sample_that_reads_its_counters_shows_its_own_period() {
    let event = Event { read_format: 0b100, ..Event::loads().with(READ) };
    let synth = server(Synth::x86().events([event])).at(5000).access(Access::load(64));
    assert_eq!(both(synth, "-F period"), ["5000", "4096"]);
}

#[test]
#[ignore = "needs perf"]
fn a_branch_keeps_its_flags_when_it_is_conditional_or_in_a_transaction() {
    let flags = |edit| {
        both(server(Synth::spe()).access(Access::load(0).edit(edit)), "--itrace=b -F flags,tid")
    };
    assert_eq!(flags(|record| record.operation = Some((2, 0x3))), ["100 bro", "100 return"]);
    let in_transaction =
        |record: &mut Record| (record.operation, record.events) = (Some((2, 0)), Some(1 << 16));
    assert_eq!(flags(in_transaction), ["100 jmp ()", "100 jmp (x)"]);
}

#[test]
#[ignore = "needs perf"]
fn the_letter_i_needs_no_period() {
    let synth = server(Synth::spe()).access(Access::load(64));
    assert_eq!(both(synth, "--itrace=i -F event"), ["fails", "instructions:"]);
}

#[test]
#[ignore = "needs perf"]
fn samples_of_one_time_are_listed_by_cpu() {
    let at =
        |time, cpu| [Step::At(2 * Synth::START + time), Step::Access(Access::load(64).on(cpu))];
    let synth = server(Synth::spe())
        .steps([at(0, 0), at(40, 1), at(80, 0), at(80, 1), at(120, 1), at(120, 0)].concat());
    let [perf, hitm] = both(synth, "--itrace=M -F cpu");
    assert_eq!(hitm, "[000], [001], [000], [001], [000], [001]");
    assert_ne!(perf, hitm);
}

#[test]
#[ignore = "needs perf"]
fn an_event_that_the_file_does_not_name_goes_by_its_numbers() {
    let synth = Synth::x86().events([Event::cycles()]).without_feature(feature::EVENT_DESC);
    let [perf, hitm] = both(server(synth).access(Access::load(64)), "-F event");
    assert!(perf.starts_with("cycles"), "{perf}");
    assert_eq!(hitm, "type 0, config 0x0:");
}

#[test]
#[ignore = "needs perf"]
fn a_file_that_is_cut_off_is_listed_up_to_the_cut() {
    let whole = server(Synth::x86()).repeat(500, &[Access::load(64)]).to_bytes();
    let [perf, hitm] = both_of(&whole[..20_000], "-F tid");
    assert_eq!(perf, "fails");
    assert!(hitm.starts_with("100, 100, "), "{hitm}");
}

const KERNEL: u64 = 0xffff_ffff_8100_0000;

/// The code of a sample at `ip`, once the address `from` has become `to` wherever it is recorded.
/// The sample's mark of user or kernel code stays as it was.
fn both_after_moving(ip: u64, from: u64, to: u64) -> [String; 2] {
    let synth = server(Synth::x86().map_kernel(Mapping::kernel(KERNEL, 1 << 20)));
    let synth = synth.map(100, Mapping::code("/bin/server", 0x1000, 0x1000));
    let mut bytes = synth.access(Access::load(64).pc(ip)).to_bytes();
    while let Some(at) = bytes.windows(8).position(|word| word == from.to_le_bytes()) {
        bytes[at..at + 8].copy_from_slice(&to.to_le_bytes());
    }
    both_of(&bytes, "--symfs . -F ip,dso")
}

#[test]
#[ignore = "needs perf"]
fn code_is_found_by_its_address_however_its_sample_is_marked() {
    let (in_user, in_kernel) = (0x1234_5678_9abc, KERNEL + 0x1234);
    assert_eq!(
        both_after_moving(in_user, in_user, KERNEL),
        ["ffffffff81000000 ([unknown])", "ffffffff81000000 ([kernel.kallsyms])"]
    );
    assert_eq!(
        both_after_moving(in_kernel, in_kernel, 0x1000),
        ["1000 ([unknown])", "1000 (/bin/server)"]
    );
}

#[test]
#[ignore = "needs perf"]
fn the_code_of_a_32_bit_kernel_has_no_name() {
    assert_eq!(
        both_after_moving(KERNEL, KERNEL, 0xc100_0000),
        ["c1000000 ([kernel.kallsyms])", "c1000000 ([unknown])"]
    );
}
