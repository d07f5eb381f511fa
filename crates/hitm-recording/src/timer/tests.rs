//! Address recovery against every register state of a real AArch64 program, from qemu-user.
//!
//! The true addresses come from objdump's text and qemu's registers, and not from our decoder.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use hitm_symbols::instruction::Architecture::Aarch64;
use hitm_symbols::module::{Module, ModuleId, ModuleKind};
use hitm_symbols::{SymbolPaths, Symbols};

use super::code::{CodeGraph, Image};
use super::invariants::{Invariants, OtherSamples};
use super::origin::origin;
use super::registers::{RegisterLayout, State};
use super::walk::{AHEAD, BEHIND, Memory, Scope, Walker};
use crate::Tid;
use crate::timeline::Space;

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The program counter, and X0 to SP, before each instruction that ran.
fn trace(program: &Path) -> Vec<(u64, Vec<u64>)> {
    let log = program.with_extension("log");
    let mut qemu = Command::new("qemu-aarch64");
    // qemu renamed this setting in version 8.1.
    qemu.envs([("QEMU_SINGLESTEP", "1"), ("QEMU_ONE_INSN_PER_TB", "1")]);
    output(qemu.args(["-d", "cpu,nochain", "-D"]).args([&log, program]));
    let state = |text: &str| {
        let words = text.split_whitespace().take(33).map(|word| word.rsplit('=').next().unwrap());
        let mut values = words.map(|word| u64::from_str_radix(word, 16).unwrap());
        (values.next().unwrap(), values.collect())
    };
    fs::read_to_string(log).unwrap().split(" PC=").skip(1).map(state).collect()
}

/// Each instruction's text, by address.
fn disassemble(program: &Path) -> HashMap<u64, String> {
    let mut objdump = Command::new("aarch64-linux-gnu-objdump");
    let text = output(objdump.args(["-d", "--no-show-raw-insn"]).arg(program));
    let lines = text.lines().filter_map(|line| line.trim().split_once(":\t"));
    lines.map(|(at, text)| (u64::from_str_radix(at, 16).unwrap(), text.into())).collect()
}

/// The value of an operand such as `[x1, w2, sxtw #3]`.
fn true_address(text: &str, registers: &[u64]) -> Option<u64> {
    let (operand, _) = text.split_once(", [")?.1.split_once(']')?;
    let mut parts = operand.split(", ");
    let mut value = || {
        let part = parts.next()?;
        Some(match part.split_at(1) {
            ("#", number) => number.parse::<i64>().unwrap() as u64,
            ("x" | "w", number) => registers[number.parse::<usize>().unwrap()],
            _ => registers[31],
        })
    };
    let (base, index, extension) = (value()?, value().unwrap_or(0), parts.next().unwrap_or("lsl"));
    let index = match &extension[..3] {
        "sxt" => index as i32 as u64,
        "uxt" => index as u32 as u64,
        _ => index,
    };
    let shift = extension.split_once('#').map_or(0, |(_, shift)| shift.parse().unwrap());
    Some(base.wrapping_add(index << shift))
}

#[derive(Debug, Default)]
struct Score {
    states: usize,
    /// States just after an access, and those in which it was named with its address.
    stalls: usize,
    recovered: usize,
    /// Accesses with an address, and those that the program made nowhere near the sample.
    found: usize,
    unmade: usize,
    /// Whether a hoisted pointer was traced to its variable.
    has_origin: bool,
}

fn score(compiler: &str) -> Score {
    let folder = tempfile::tempdir().unwrap();
    let [source, path] = ["accesses.c", "accesses"].map(|name| folder.path().join(name));
    fs::write(&source, include_str!("accesses.c")).unwrap();
    let mut words = compiler.split(' ');
    let mut cc = Command::new(words.next().unwrap());
    output(cc.args(words).args(["-static", "-nostartfiles", "-o"]).args([&path, &source]));
    let (states, text) = (trace(&path), disassemble(&path));
    let truth =
        Vec::from_iter(states.iter().map(|(pc, values)| (*pc, true_address(&text[pc], values))));

    let module = Module { path, build_id: None, kind: ModuleKind::File };
    let symbols = Symbols::new(&[module], &SymbolPaths::default());
    let binary = symbols.binary(ModuleId(0)).unwrap();
    let image = Image { module: ModuleId(0), architecture: Aarch64, code: binary };
    let (mut walker, invariants, mut score) =
        (Walker::default(), Invariants::default(), Score::default());
    for (now, (pc, values)) in states.iter().enumerate().skip(1) {
        let (mut state, layout) = (State::default(), RegisterLayout::new(Aarch64, u32::MAX.into()));
        state.load(&layout, &Vec::from_iter(values.iter().map(|value| value.to_le_bytes())));
        let others = OtherSamples(&invariants, Space::KERNEL, Tid(1));
        walker
            .walk(
                image,
                *pc,
                &mut state,
                Scope::All,
                &mut Memory { others, stack: Default::default() },
            )
            .unwrap();
        score.states += 1;
        score.stalls += usize::from(truth[now - 1].1.is_some());
        let near = &truth[now.saturating_sub(2 * BEHIND)..truth.len().min(now + AHEAD)];
        for it in walker.found.iter().filter(|it| it.address.is_some()) {
            let seen = (it.ip, it.address);
            if it.is_stall {
                assert_eq!(seen, truth[now - 1], "{compiler}: {}", text[&it.ip]);
                score.recovered += 1;
            }
            score.found += 1;
            score.unmade += usize::from(!near.contains(&seen));
        }
    }
    let mut code = CodeGraph::default();
    let origins = text.keys().filter_map(|&pc| origin(&mut code, image, pc));
    let mut variables = origins.filter_map(|origin| binary.table().find(origin.variable));
    Score { has_origin: variables.any(|it| (it.name, it.offset) == ("current", 0)), ..score }
}

#[test]
#[ignore = "needs qemu-user, gcc-aarch64-linux-gnu and clang"]
fn aarch64_addresses_are_those_that_the_program_used() {
    for compiler in [
        "aarch64-linux-gnu-gcc -O2",
        "aarch64-linux-gnu-gcc -O3 -march=armv8.2-a",
        "aarch64-linux-gnu-gcc -Os -mno-outline-atomics",
        "aarch64-linux-gnu-gcc -O0",
        "clang --target=aarch64-linux-gnu -O2 -mcpu=neoverse-n1",
    ] {
        let score = score(compiler);
        println!("{compiler}: {score:?}");
        assert!(score.stalls > 500 && score.has_origin, "{compiler}: {score:?}");
        assert!(score.recovered * 100 >= score.stalls * 75, "{compiler}: {score:?}");
        assert!(score.unmade * 100 <= score.found, "{compiler}: {score:?}");
    }
}
