//! `hitm dump` prints the chunks as `perf report -D` does, byte for byte.

use hitm_synth::spe::{Options, Packet};
use hitm_synth::{Machine, Random, Step, Synth, Task, midr};

use crate::recordings::{self, Variety};
use crate::support::Case;

/// The chunks with their records, without the time and CPU that perf puts in front of each record.
fn chunks_in(dump: &str) -> String {
    let is_packet = |line: &str| line.starts_with(".  ") && line.get(11..13) == Some(": ");
    let lines =
        dump.lines().filter_map(|line| match line.find(" [0x30]: PERF_RECORD_AUXTRACE size") {
            Some(at) => Some(&line[line[..at].rfind(' ').map_or(0, |space| space + 1)..]),
            None => (is_packet(line) || line.starts_with(". ... ARM SPE")).then_some(line),
        });
    Vec::from_iter(lines).join("\n")
}

fn both(case: &Case) -> [String; 2] {
    [case.perf("report -D"), case.hitm("dump")].map(|dump| chunks_in(&dump))
}

#[track_caller]
fn assert_agree(name: &str, synth: &Synth) {
    let case = Case::new(name, synth);
    let [perf, hitm] = both(&case);
    case.assert_same(&perf, &hitm);
}

fn trace(synth: Synth, bytes: Vec<u8>) -> Synth {
    synth.step(Step::Trace(Task::new(100, 100, 0), bytes))
}

#[test]
#[ignore = "needs perf"]
fn random_records_read_the_same_on_every_core() {
    for (name, midr) in recordings::CORES.into_iter().chain([("N1", midr::NEOVERSE_N1)]) {
        assert_agree(name, &recordings::spe(midr, Variety::Everything));
    }
}

#[test]
#[ignore = "needs perf"]
fn every_packet_reads_the_same() {
    let is_defined = |bits: &u8| bits & 0xf8 == 0 || bits & 0x09 == 0x08;
    let others = (0..=255).filter(is_defined).map(|bits| Packet::Operation(0, bits));
    let operations =
        (1..4).flat_map(|class| (0..=255).map(move |bits| Packet::Operation(class, bits)));
    let mut random = Random(1);
    let rest = (0..32).flat_map(|index| {
        let (word, size) = (random.below(u64::MAX), 1 << (index % 4));
        let packets = [
            Packet::Address(index, word),
            Packet::ExtendedAddress(index, word),
            Packet::Counter(index, word as u16),
            Packet::Context(index % 4, word as u32),
            Packet::Events(word, size),
            Packet::DataSource(word, size),
            Packet::Timestamp(word),
            Packet::End,
        ];
        packets.into_iter().chain(vec![Packet::Padding; index.into()])
    });
    let bytes = Packet::encode(others.chain(operations).chain(rest));
    assert_agree("whole", &trace(Synth::spe().machine(Machine::arm(midr::NEOVERSE_N1)), bytes));
}

#[test]
#[ignore = "needs perf"]
fn bad_bytes_and_cut_packets_read_the_same() {
    let mut random = Random(1);
    // These would start the two packets that differ.
    let is_kept = |byte: &u8| !matches!(byte, 0x20..=0x23 | 0x48);
    let bytes = Vec::from_iter((0..100_000).map(|_| random.below(256) as u8).filter(is_kept));
    assert_agree("one chunk", &trace(Synth::spe(), bytes.clone()));
    assert_agree("cut", &trace(Synth::spe_with(Options::per_thread().cut_every(333)), bytes));
}

#[test]
#[ignore = "needs perf"]
fn an_undefined_operation_shows_its_bits_where_perf_repeats_the_line_before() {
    let bytes = Packet::encode([Packet::Counter(0, 7), Packet::Operation(0, 0x10)]);
    let [perf, hitm] = both(&Case::new("operation", &trace(Synth::spe(), bytes)));
    assert_eq!(perf.matches("LAT 7 TOT").count(), 2);
    assert!(hitm.contains(" OP-TYPE 0x10 (0)"), "{hitm}");
}

#[test]
#[ignore = "needs perf"]
fn alignment_counts_from_the_start_of_the_buffer_and_not_of_the_file() {
    let packets = [Packet::End, Packet::Alignment(3), Packet::Counter(0, 7), Packet::Address(0, 0)];
    let bytes = Packet::encode(packets);
    let dumps = [0, 8].map(|filler| {
        let record = [68, 0, 0, 0, 0, 0, 8, 0][..filler].to_vec();
        let mut bytes = bytes.clone();
        // What an alignment packet steps over need not be zero.
        bytes[3..16].fill(0x01);
        both(&Case::new("alignment", &trace(Synth::spe().step(Step::Raw(record)), bytes)))
    });
    let ends = |tool: usize| dumps.each_ref().map(|dumps| dumps[tool].matches("END").count());
    assert_ne!(ends(0), [1, 1]);
    assert_eq!(ends(1), [1, 1]);
}
