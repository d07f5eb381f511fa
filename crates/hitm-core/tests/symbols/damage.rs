//! Damaged files cost names, and nothing else.

use hitm_core::module::ModuleId;
use hitm_core::symbols::Problem;
use object::{Object, ObjectSection};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::program::{NESTED, Program, at, problems};

fn overwrite(program: &Program, section: &str, offset: u64, with: &[u8]) {
    let start = program.elf().section_by_name(section).unwrap().file_range().unwrap().0 + offset;
    let mut bytes = program.bytes.clone();
    bytes[start as usize..][..with.len()].copy_from_slice(with);
    program.write("program", bytes);
}

fn assert_damaged(program: &Program, frames: &[&str], reason: &str) {
    let symbols = program.symbols();
    assert_eq!(program.deepest(&symbols, "work"), frames);
    let problems = problems(&symbols);
    assert!(
        matches!(&problems[..], [Problem::Damaged { cause, .. }] if cause.contains(reason)),
        "{problems:?}"
    );
}

#[test]
fn bad_dwarf_leaves_the_symbols() {
    let program = Program::c(NESTED, "-g");
    overwrite(&program, ".debug_info", 4, &[0x77]);
    assert_damaged(&program, &["work"], "bad DWARF");
}

#[test]
fn a_compressed_section_cannot_claim_any_size() {
    let program = Program::c(NESTED, "-g -gz");
    overwrite(&program, ".debug_info", 8, &(1_u64 << 40).to_le_bytes());
    assert_damaged(&program, &["work"], "claim to hold");
}

#[test]
fn a_cut_off_or_foreign_file_is_noted_with_the_cause() {
    let program = Program::c(NESTED, "-g");
    program.write("program", &program.bytes[..program.bytes.len() / 2]);
    assert_damaged(&program, &[], "section header");
    program.write("program", "#!/bin/sh\n");
    assert_damaged(&program, &[], "not an ELF file");
}

#[test]
fn random_damage_never_panics() {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for flags in ["-g -shared -fPIC", "-gdwarf-4 -gz"] {
        let program = Program::c(NESTED, flags);
        let mut places = [program.all_of("work"), program.all_of("main")].concat();
        places.extend([0, u64::MAX].map(at));
        // Most of the file is padding, which nothing reads.
        let targets: Vec<_> =
            (0..program.bytes.len() - 8).filter(|&i| program.bytes[i] != 0).collect();
        let mut noticed = 0;
        for _ in 0..1000 {
            let mut bytes = program.bytes.clone();
            for _ in 0..random.random_range(1..12) {
                let target = targets[random.random_range(0..targets.len())];
                match random.random_range(0..4) {
                    0 => bytes[target..target + 8].fill(0xff),
                    1 => bytes[target + random.random_range(0..8)] = random.random(),
                    _ => bytes[target] = random.random(),
                }
            }
            program.write("program", bytes);
            let symbols = program.symbols();
            assert_eq!(symbols.code(&places).len(), places.len());
            symbols.operand(places[0]);
            symbols.files(ModuleId(0));
            noticed += usize::from(!symbols.notes().is_empty());
        }
        assert!(noticed > 100, "the damage should reach the parsers");
    }
}
