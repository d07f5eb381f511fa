//! A loop as the compiler lays it out for AArch64, where no VM is at hand.

use hitm_symbols::jit::SourceFunction;

use super::super::methods::Method;
use super::*;

const START: u64 = 0x1000;
const RUN: u64 = 1;
const GETTER: u64 = 2;

const LOOP: [u32; 10] = [
    0x9100_4021, // add x1, x1, #16
    0xc8df_fc22, // ldar x2, [x1]
    0x9100_6061, // add x1, x3, #24
    0xc89f_fc22, // stlr x2, [x1]
    0x8b25_cc81, // add x1, x4, w5, sxtw #3
    0xf900_0822, // str x2, [x1, #16]
    0xb940_0c62, // ldr w2, [x3, #12]
    0xf941_a388, // ldr x8, [x28, #832]
    0xb940_011f, // ldr wzr, [x8], the poll
    0x17ff_fff7, // b to the start
];

fn field(offset: u32, size: u16, writes: bool) -> Use {
    Use::Field { place: Some(FieldPlace { offset, sizes: [size; 2] }), writes }
}

/// Each use has a line of its own, which is its position.
fn method(name: &str, uses: &[(u32, Use)]) -> Method {
    let source = SourceFunction { name: name.into(), file: Some("A.java".into()) };
    let lines = Vec::from_iter((0..100).map(|position| (position, position)));
    Method { source, lines, uses: uses.into(), loops: vec![10..=50], ..Method::default() }
}

/// The frames of the four accesses, for a method with these uses.
fn placed(uses: &[(u32, Use)]) -> [String; 4] {
    let mut scopes = Scopes::default();
    scopes.stops.insert(START + 4 * 8, vec![(RUN, 50)]);
    scopes.methods.insert(RUN, method("run", uses));
    scopes.list_uses(RUN, &[], |_| Some(method("get", &[(1, field(16, 8, false))])));
    let bytes = LOOP.map(u32::to_le_bytes).concat();
    let steps = decode(Architecture::Aarch64, START, &bytes);
    let mut copy = CodeCopy { start: START, bytes, ..CodeCopy::default() };
    Placer::new(Architecture::Aarch64, &scopes, steps, |_| false).place(&(0..u64::MAX), &mut copy);
    [1, 3, 5, 6].map(|number| {
        let frames = copy.frames(START + 4 * number).into_iter();
        let frames = frames.map(|it| format!("{}:{}", it.function.unwrap(), it.line.unwrap_or(0)));
        Vec::from_iter(frames).join(" ")
    })
}

#[test]
fn an_access_has_the_line_of_the_one_use_in_its_loop_that_fits() {
    let uses = [
        (5, field(24, 8, true)),
        (11, Use::Call { has_run: true, is_concurrent: false, callee: Some(GETTER) }),
        (12, field(24, 8, true)),
        (13, field(16, 8, true)),
        (14, Use::Element { writes: true }),
        (15, field(12, 4, false)),
        (60, field(12, 4, false)),
    ];
    assert_eq!(placed(&uses), ["get:1 run:11", "run:12", "run:14", "run:15"]);
}

#[test]
fn two_uses_that_fit_alike_leave_the_line_open() {
    let unknown = Use::Call { has_run: true, is_concurrent: false, callee: None };
    let uses = [(12, field(24, 8, true)), (13, field(24, 8, true)), (14, unknown)];
    assert_eq!(placed(&uses), ["run:14", "run:0", "run:14", "run:14"]);
}
