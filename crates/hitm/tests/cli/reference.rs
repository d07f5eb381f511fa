//! Checks against real recordings from other projects, which are not in this repository.
//!
//! `$HITM_RECORDINGS` is their folder.

use std::fs;
use std::path::PathBuf;

use hitm_core::spe::{Core, Packet, PacketKind};
use serde_json::{Value, json};

use crate::support::*;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("HITM_RECORDINGS").expect("HITM_RECORDINGS is set")).join(name)
}

/// The rows of a table, after its heading.
fn rows(name: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(path(name)).unwrap();
    let rows =
        Vec::from_iter(text.lines().skip(1).map(|row| row.split('\t').map(String::from).collect()));
    assert!(rows.len() > 10);
    rows
}

fn json_of(command: &str, name: &str) -> Value {
    json(hitm().args([command, "--json"]).arg(path(name)).output().unwrap())
}

#[test]
#[ignore = "needs $HITM_RECORDINGS"]
fn every_recording_has_its_stated_sample_count() {
    for row in rows("SOURCES.tsv") {
        assert_eq!(json_of("info", &row[0])["samples"].to_string(), row[6], "{}", row[0]);
    }
}

#[test]
#[ignore = "needs $HITM_RECORDINGS"]
fn real_packets_decode_to_their_stated_values() {
    for row in rows("spe/packets.tsv") {
        let bytes =
            Vec::from_iter(row[2].split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()));
        let (mut at, mut texts) = (0, Vec::new());
        while let Some(packet) = Packet::decode(&bytes[at..], at as u64) {
            at += usize::from(packet.len);
            texts.extend(
                (packet.kind != PacketKind::Padding)
                    .then(|| packet.text(&Core::of(None)).to_string().trim().to_owned()),
            );
        }
        assert_eq!((texts.join("; "), at), (row[4].clone(), bytes.len()), "{}", row[2]);
    }
}

#[test]
#[ignore = "needs $HITM_RECORDINGS"]
fn the_word_count_program_is_contended_until_it_is_fixed() {
    let line =
        json_of("report", "mem/c2c-coffeelake-wordcount-false-sharing.data")["lines"][0].take();
    assert_eq!(
        json!([line["address"], line["transfers"]["local"], line["verdict"]]),
        json!(["0x643765f2a280", 295, "mixed"])
    );
    let fixed = json_of("report", "mem/c2c-coffeelake-wordcount-fixed.data");
    assert_eq!((&fixed["totals"]["samples"], &fixed["lines"]), (&json!(1277), &json!([])));
}
