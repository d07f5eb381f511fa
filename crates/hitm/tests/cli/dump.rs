//! `hitm dump`. The tests beside perf compare its text.

use hitm_synth::Synth;
use hitm_synth::spe::{Packet, Record};

use crate::support::*;

#[test]
fn a_chunk_is_shown_with_its_record() {
    let recording =
        server(Synth::spe()).accesses([1, 2].map(|cpu| by(cpu, pull(LINE).home(0)))).to_bytes();
    insta::assert_snapshot!(stdout(run(&recording, &["dump", "--cpu", "2"])));
}

#[test]
fn a_bare_buffer_is_read_wherever_it_starts() {
    let record = Record {
        pc: Some(0x0707_0707),
        operation: Some((1, 0)),
        timestamp: Some(5),
        ..Record::default()
    };
    let buffer = record.to_bytes().repeat(2000);
    for start in [0, 1, 9] {
        let text = stdout(run(&buffer[start..], &["dump"]));
        assert_eq!(
            (text.matches("ARM SPE data").count(), text.matches(" TS 5\n").count()),
            (1, 2000)
        );
    }
    assert!(
        stdout(run(&Packet::encode([Packet::Counter(0, 7)]), &["dump"])).ends_with(" LAT 7 TOT\n")
    );
}

#[test]
fn a_file_without_a_trace_is_an_error() {
    let message = |bytes: &[u8]| refusal(run(bytes, &["dump"]), 1);
    assert!(message(&false_sharing(Synth::x86()).to_bytes()).contains("no Arm SPE trace"));
    for other in [b"Some text.\n".repeat(9), vec![0; 5000]] {
        assert!(message(&other).contains("not a perf recording"));
    }
}

#[test]
fn filters_that_need_decoded_records_are_refused() {
    for flag in ["--pid", "--tid", "--time"] {
        let message =
            refusal(run(&false_sharing(Synth::spe()).to_bytes(), &["dump", flag, "1"]), 2);
        assert!(
            message.contains(flag) && message.contains("--cpu is its only filter"),
            "{message}"
        );
    }
}
