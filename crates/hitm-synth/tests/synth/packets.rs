use hitm_synth::spe::{Packet, Record};

#[test]
fn high_indexes_take_the_extended_header() {
    assert_eq!(Packet::encode([Packet::Counter(7, 0x102)]), [0x9f, 2, 1]);
    assert_eq!(Packet::encode([Packet::Counter(25, 0x102)]), [0x23, 0x99, 2, 1]);
}

#[test]
fn alignment_pads_to_its_boundary() {
    assert_eq!(Packet::encode([Packet::End, Packet::Alignment(2)]), [1, 0x22, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn absent_fields_have_no_packets() {
    let record = Record { events: Some(1 << 23), ..Record::default() };
    assert_eq!(record.to_bytes(), [0x62, 0, 0, 0x80, 0, 0x01]);
}
