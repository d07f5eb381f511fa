//! Generated code that a recording holds, for both architectures on either.

use hitm_synth::{Mapping, Step};

use super::*;

const CODE: u64 = 0x7f00_0000_1000;
const CODE_NOTE: u32 = 32;

/// A store to the pointer's word, a fence and a return, each with the offset after it.
struct Volatile {
    arch: Arch,
    bytes: &'static [u8],
    after_store: u64,
    after_fence: u64,
}

/// mov [rdi], rax; lock add dword [rsp - 0x40], 0; ret
const X86: Volatile = Volatile {
    arch: Arch::X86_64,
    bytes: b"\x48\x89\x07\xf0\x83\x44\x24\xc0\x00\xc3",
    after_store: 3,
    after_fence: 9,
};
/// str x2, [x0]; dmb ish; ret
const ARM: Volatile = Volatile {
    arch: Arch::Aarch64,
    bytes: b"\x02\x00\x00\xf9\xbf\x3b\x03\xd5\xc0\x03\x5f\xd6",
    after_store: 4,
    after_fence: 8,
};

fn numbers(numbers: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for mut number in numbers.iter().copied() {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes
}

fn counted(bytes: &[u8]) -> Vec<u8> {
    [&numbers(&[bytes.len() as u64]), bytes].concat()
}

impl Volatile {
    /// A note, spelt out so that its format cannot change unnoticed. The store is in `inner`, on
    /// line 7, which `outer` has inlined on line 30.
    fn note(&self, since: u64, methods: Option<[&str; 2]>) -> Step {
        let end = CODE + self.bytes.len() as u64;
        let mut payload = numbers(&[PID.into(), since, CODE, end, methods.is_some().into()]);
        if let Some(methods) = methods {
            let file = [vec![1], counted(b"a/Main.java")].concat();
            let [outer, inner] =
                methods.map(|name| [counted(name.as_bytes()), file.clone()].concat());
            let function = [&[1], &outer[..], &numbers(&[CODE, end, 0])].concat();
            let places = vec![2, 0, 1, 30, 0, 1, 1, 7, 1, 0];
            let instructions = vec![1, 0, self.after_store as u8, 1];
            let parts = [
                numbers(&[CODE]),
                counted(self.bytes),
                function,
                vec![2],
                outer,
                inner,
                places,
                instructions,
            ];
            payload.extend(parts.concat());
        }
        Step::Note(CODE_NOTE, payload)
    }

    /// Two threads wait at the fence, for stores to neighbouring words.
    fn record(&self) -> Synth {
        let is_arm = self.arch == Arch::Aarch64;
        let machine = if is_arm { Machine::neoverse_v2() } else { Machine::x86() };
        let timer = Event::timer(self.arch).without(sample_type::DATA_SRC);
        let synth = server(Synth::x86().machine(machine).events([timer]));
        let sample = |thread: u32| {
            let (count, pointer, stack) = if is_arm { (33, 0, 31) } else { (20, 5, 7) };
            let mut registers = vec![SECRET; count];
            (registers[pointer], registers[stack]) =
                (LINE + 8 * u64::from(thread), STACK - (u64::from(thread) << 20));
            Access { registers, ..by(thread, Access::load(0)).pc(CODE + self.after_fence) }
        };
        each_period(synth.map(PID, Mapping::anonymous(CODE, 0x1000).prot(7)), |_| {
            [1, 2].map(sample)
        })
    }
}

/// How many samples each function of the first finding has.
fn samples_by_code(report: &Value) -> HashMap<String, u64> {
    let mut samples = HashMap::new();
    for access in report["findings"][0]["accesses"].as_array().unwrap() {
        *samples.entry(access["code"].as_str().unwrap().into()).or_default() +=
            access["stores"].as_u64().unwrap();
    }
    samples
}

#[test]
fn a_copy_gives_addresses_and_frames_and_its_fence_waits_for_its_store() {
    for code in [X86, ARM] {
        let blind = report(&code.record());
        assert_eq!(blind["findings"], json!([]));
        assert_warns(&blind, "generated code");
        let found = report(&code.record().step(code.note(0, Some(["Main.run", "Main.add"]))));
        let finding = &found["findings"][0];
        assert_eq!(
            (&finding["verdict"], &finding["share"]),
            (&json!("false-sharing"), &json!(1.0))
        );
        assert_eq!(
            samples_by_code(&found),
            HashMap::from([("Main.add Main.java:7".into(), 2 * PERIODS)])
        );
        let caller = json!([{ "function": "Main.run", "file": "a/Main.java", "line": 30 }]);
        assert_eq!(finding["accesses"][0]["inlined_into"], caller);
        assert!(!found["notes"].to_string().contains("perf-PID.map"), "{found}");
    }
}

#[test]
fn code_that_takes_turns_at_an_address_keeps_its_own_names() {
    let notes = [
        X86.note(start_of(100), Some(["A.run", "A.add"])),
        X86.note(start_of(600), None),
        X86.note(start_of(1000), Some(["B.run", "B.add\x1b"])),
    ];
    let found = report(&X86.record().steps(notes));
    let mut accesses = Vec::new();
    for finding in found["findings"].as_array().unwrap() {
        accesses.extend(samples_by_code(&json!({ "findings": [finding] })));
    }
    accesses.sort();
    assert_eq!(
        Vec::from_iter(accesses.iter().map(|it| (&it.0[..5], it.1))),
        [("A.add", 1000), ("B.add", 2000)]
    );
    assert!(!accesses[1].0.contains('\x1b'));
}

#[test]
fn a_damaged_note_costs_only_its_code() {
    let Step::Note(kind, payload) = X86.note(0, Some(["A.run", "A.add"])) else { unreachable!() };
    let synth = X86.record();
    // A caller that is its own callee, a function that is not listed, and a length without end.
    for (from_end, byte) in [(5, 1), (9, 9), (1, 9), (4, 0xff)] {
        let mut payload = payload.clone();
        let at = payload.len() - from_end;
        payload[at] = byte;
        let found = report(&synth.clone().step(Step::Note(kind, payload)));
        assert_eq!(found["totals"]["samples"], 2 * PERIODS);
    }
}
