//! The user's code and data behind a library's locks and atomics.

use std::process::Command;

use hitm_symbols::instruction::Architecture;
use hitm_synth::sample_type::CALLCHAIN;
use hitm_synth::{Access, Event, Synth};
use serde_json::{Value, json};

use crate::program::{BASE, Program};
use crate::support::*;

const LIBRARY: u64 = 0x7f00_0000_0000;
/// The library works on the second word of a lock.
const WORD: u64 = 4;
const JOURNAL: u64 = LINE + 256;

/// A program, and a C library without symbols.
struct Linked {
    program: Program,
    library: Program,
}

impl Linked {
    fn new() -> Self {
        let mut library = Program::build("helpers.c", &["-DLIBRARY"]);
        let stripped = library.path.with_file_name("libc.so.6");
        stdout(Command::new("strip").arg("-o").args([&stripped, &library.path]).output().unwrap());
        library.path = stripped;
        Self { program: Program::build("helpers.c", &["-g"]), library }
    }

    fn start(&self) -> Synth {
        let events = [Event::loads(), Event::stores()].map(|event| event.with(CALLCHAIN));
        let synth = self.program.load(Synth::x86().events(events));
        self.library.binary.load(synth, PID, self.library.path.to_str().unwrap(), LIBRARY).unwrap()
    }

    fn in_library(&self, symbol: &str) -> u64 {
        self.library.at(symbol) - BASE + LIBRARY
    }

    /// Two threads' accesses to a lock. With no `callers`, they have no call chain.
    fn fight(&self, lock: u64, function: &str, callers: &[&str]) -> Vec<Access> {
        let inner =
            (function == "swap" && !callers.is_empty()).then(|| self.in_library("after_swap"));
        let chain =
            Vec::from_iter(inner.into_iter().chain(callers.iter().map(|it| self.program.at(it))));
        let access = Access { op: hitm_synth::Op::Atomic, ..pull(lock + WORD) };
        let by = |thread| by(thread, access.clone()).pc(self.in_library(function)).callers(&chain);
        vec![by(1), by(2)]
    }

    fn cache(&self) -> Vec<Access> {
        let released = self.fight(LINE, "unlock", &["look_up_released"]);
        [self.fight(LINE, "swap", &["look_up_took"]), released].concat()
    }

    fn journal(&self) -> Vec<Access> {
        self.fight(JOURNAL, "swap", &["wrapper_took", "append_took"])
    }
}

/// The label of the line of `helpers.c` that has some text.
fn line_of(function: &str, text: &str) -> String {
    let line = include_str!("helpers.c").lines().position(|line| line.contains(text)).unwrap();
    format!("{function} helpers.c:{}", line + 1)
}

#[test]
fn each_lock_is_one_finding_with_the_users_code_and_takers() {
    let linked = Linked::new();
    let report = report(&linked.start().repeat(30, &[linked.cache(), linked.journal()].concat()));
    let findings = &report["findings"];
    assert_eq!(
        each(findings, "what"),
        json!(["struct store: cache_lock", "struct store: journal_lock"])
    );
    let [took, released] = ["take(&store->cache", "unlock(&store"].map(|it| line_of("look_up", it));
    assert_eq!(each(&findings[0]["accesses"], "code"), json!([took, released]));
    assert_eq!(each(&findings[0]["accesses"], "is_lock"), json!([true, true]));
    assert_eq!(each(&findings[0]["takers"], "code"), json!([took]));
    assert_eq!(findings[0]["takers"][0]["share"], findings[0]["share"]);

    assert_eq!(findings[1]["accesses"][0]["own_frame"]["function"], "lock_journal");
    assert_eq!(
        each(&findings[1]["takers"], "code"),
        json!([line_of("append", "lock_journal(store)")])
    );
}

#[test]
fn the_gate_fails_when_one_lock_is_fixed_and_another_is_new() {
    let linked = Linked::new();
    let work = rounds(20, &[by(3, Access::load(LINE + 0x8000))]);
    let [before, after] = [linked.cache(), linked.journal()]
        .map(|round| linked.start().repeat(200, &[&round[..], &work].concat()));
    let gate = |before: &[u8], after: &Synth| {
        let (before, after) = (file_of(before), file_of(&after.to_bytes()));
        let mut diff = hitm();
        diff.args(["diff", "--fail-above", "5"]).args([before.path(), after.path()]);
        diff.output().unwrap().status.code()
    };
    assert_eq!([&after, &before].map(|it| gate(&before.to_bytes(), it)), [Some(3), Some(0)]);

    // Reports were once saved with the library's code, no name for the lock, and its callers.
    let mut saved = report(&before);
    for access in saved["findings"][0]["accesses"].as_array_mut().unwrap() {
        let access = access.as_object_mut().unwrap();
        access.retain(|key, _| !["own_frame", "is_lock", "code_inferred"].contains(&key.as_str()));
        access.extend([("type".into(), Value::Null), ("field".into(), Value::Null)]);
        access.insert("code".into(), "libc.so.6+0x1100".into());
    }
    saved["findings"][0]["pids"] = json!([1]);
    let saved = saved.to_string();
    assert_eq!([&after, &before].map(|it| gate(saved.as_bytes(), it)), [Some(3), Some(0)]);
}

#[test]
fn lines_without_callers_are_taken_to_be_like_those_with_few_if_these_agree() {
    let linked = Linked::new();
    let unseen = |callers: [&str; 4]| {
        let seen =
            (1..).zip(callers).flat_map(|(at, it)| linked.fight(LINE + 1024 * at, "swap", &[it]));
        let round = Vec::from_iter(seen.chain(linked.fight(LINE, "swap", &[])));
        let report = report(&linked.start().repeat(20, &round));
        let mut lines = report["lines"].as_array().unwrap().iter();
        let access =
            &lines.find(|it| it["address"] == format!("{LINE:#x}")).unwrap()["accesses"][0];
        json!([
            report["totals"]["findings"],
            access["type"],
            access["own_frame"]["function"],
            access["code_inferred"]
        ])
    };
    assert_eq!(unseen(["insert_took"; 4]), json!([1, "bucket", "insert", true]));
    let mixed = ["insert_took", "insert_took", "insert_took", "look_up_took"];
    assert_eq!(unseen(mixed), json!([3, null, null, false]));
}

#[test]
fn without_any_callers_the_only_call_that_passes_the_lock_is_shown() {
    let linked = Linked::new();
    let mut round = linked.fight(LINE, "swap", &[]);
    round.push(linked.program.read(
        1,
        "reads_hits",
        LINE + size_of::<libc::pthread_mutex_t>() as u64,
    ));
    let access = report(&linked.start().repeat(30, &round))["findings"][0]["accesses"][0].take();
    assert_eq!(
        json!([access["field"], access["code"], access["code_inferred"], access["callers"]]),
        json!(["cache_lock", line_of("look_up", "take(&store->cache"), true, []])
    );
}

#[test]
#[ignore = "needs g++"]
fn the_standard_librarys_members_are_called_what_their_users_call_them() {
    let inline_atomics = if IS_ARM { "-march=armv8.1-a" } else { "-O2" };
    let program = Program::build("helpers.cc", &["-g", "-std=c++17", inline_atomics]);
    let architecture = if IS_ARM { Architecture::Aarch64 } else { Architecture::X86_64 };
    let code = std::fs::read(&program.path).unwrap();
    let step = |at: u64| architecture.step(&code[(at - BASE) as usize..], at).unwrap();
    let mut all = std::iter::successors(Some(program.at("share")), |&at| {
        Some(at + u64::from(step(at).length))
    });
    let counts = all.find(|&at| step(at).access.is_some_and(|it| it.operand.atomic)).unwrap();
    let count = Access { op: hitm_synth::Op::Atomic, ..pull(LINE + 8) };
    let deadline = [program.read(1, "deadline_of", JOURNAL), by(2, Access::store(JOURNAL))];
    let synth = program
        .start()
        .repeat(60, &[1, 2].map(|it| by(it, count.clone()).pc(counts)))
        .repeat(30, &deadline);
    assert_eq!(
        each(&report(&synth)["findings"], "what"),
        json!(["shared_ptr<Config>: use_count", "struct Session: deadline"])
    );
}
