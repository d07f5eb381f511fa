//! What instructions do to registers and to control flow.

use hitm_symbols::instruction::{Architecture, Effect, Flow, Register, Step, Sum};

const PC: u64 = 0x1_0000;

fn register(register: Option<Register>) -> String {
    register.map_or("0".into(), |register| format!("r{}", register.0))
}

fn sum(sum: Sum) -> String {
    let index = sum.index.map(|term| {
        let cut = format!(":{}{}", if term.signed { 's' } else { 'u' }, term.bits);
        format!("r{}{}*{}", term.register.0, if term.bits < 64 { &cut } else { "" }, term.scale)
    });
    let terms = sum.base.map(|base| register(Some(base))).into_iter().chain(index);
    Vec::from_iter(terms.chain([sum.constant.to_string()])).join("+")
}

/// The address, the effects, the other registers written, and the flow.
fn brief(step: Step) -> String {
    let mut parts =
        Vec::from_iter(step.access.map(|it| format!("[{}]", it.address.map_or("?".into(), sum))));
    let mut explained = Vec::new();
    for effect in step.effects() {
        let (to, value) = match effect {
            Effect::Set { to, sum: value, narrow } => {
                (to, sum(value) + if narrow { ":32" } else { "" })
            }
            Effect::And { to, from, mask } => (to, format!("r{}&{mask:#x}", from.0)),
            Effect::MultiplyAdd { to, base, factors: [a, b], .. } => {
                (to, format!("{}+r{}*r{}", register(base), a.register.0, b.register.0))
            }
            Effect::Select { to, from } => (to, from.map(register).join("|")),
            Effect::Load { to, offset } => (to, format!("m{offset}")),
            Effect::ThreadPointer { to } => (to, "tp".into()),
            Effect::AddLoaded { to } => (to, format!("r{}+m0", to.0)),
            Effect::Store { from, offset } => {
                parts.push(format!("m{offset}={}", register(from)));
                continue;
            }
        };
        assert!(step.written.contains(to));
        explained.push(to);
        parts.push(format!("r{}={value}", to.0));
    }
    let others = step.written.iter().filter(|it| !explained.contains(it));
    parts.extend(others.map(|it| format!("r{}=?", it.0)));
    parts.extend((step.flow != Flow::Next).then(|| format!("{:x?}", step.flow)));
    parts.join(" ")
}

#[test]
fn x86_64_steps() {
    let cases: [(&str, &[u8], &str); 16] = [
        ("mov rdi, [rdi+8]", b"\x48\x8b\x7f\x08", "[r5+8] r5=m0"),
        ("mov [rax+rcx*8-8], rbx", b"\x48\x89\x5c\xc8\xf8", "[r0+r2*8+-8] m0=r3"),
        ("mov eax, [rip+10]", b"\x8b\x05\x0a\0\0\0", "[65552] r0=?"),
        ("lea rdx, [rip+9]", b"\x48\x8d\x15\x09\0\0\0", "r1=65552"),
        ("movsxd rsi, esi", b"\x48\x63\xf6", "r4=r4:s32*1+0"),
        ("mov al, 1", b"\xb0\x01", "r0=?"),
        ("xor eax, eax", b"\x31\xc0", "r0=0:32"),
        ("sub rsp, 24", b"\x48\x83\xec\x18", "r7=r7+-24"),
        ("shl rax, 4", b"\x48\xc1\xe0\x04", "r0=r0*16+0"),
        ("and rax, -64", b"\x48\x83\xe0\xc0", "r0=r0&0xffffffffffffffc0"),
        ("add rax, [rdi]", b"\x48\x03\x07", "[r5+0] r0=r0+m0"),
        ("cmove rax, rdx", b"\x48\x0f\x44\xc2", "r0=r0|r1"),
        ("push rbx", b"\x53", "[r7+-8] r7=r7+-8 m0=r3"),
        ("lock cmpxchg [rdi], rsi", b"\xf0\x48\x0f\xb1\x37", "[r5+0] r0=?"),
        ("call [rax]", b"\xff\x10", "[r0+0] Call(None)"),
        ("jne .", b"\x75\xfe", "Branch(10000)"),
    ];
    for (text, code, expected) in cases {
        let step = Architecture::X86_64.step(code, PC).unwrap();
        assert_eq!((brief(step).as_str(), step.length.into()), (expected, code.len()), "{text}");
    }
    assert_eq!(Architecture::X86_64.step(b"\x48\x8b", PC), None);
}

#[test]
fn aarch64_steps() {
    for (text, word, expected) in [
        ("ldr x0, [x0, #16]", 0xf940_0800_u32, "[r0+16] r0=m0"),
        ("ldr w0, [x1], #4", 0xb840_4420, "[r1+0] r1=r1+4 r0=?"),
        ("ldr x0, [x1, w2, sxtw #3]", 0xf862_d820, "[r1+r2:s32*8+0] r0=m0"),
        ("stp x29, x30, [sp, #-32]!", 0xa9be_7bfd, "[r31+-32] m0=r29 m8=r30 r31=r31+-32"),
        ("str xzr, [x1]", 0xf900_003f, "[r1+0] m0=0"),
        ("stlxr w2, x0, [x1]", 0xc802_fc20, "[r1+0] r2=?"),
        ("casal x0, x1, [x2]", 0xc8e0_fc41, "[r2+0] r0=m0"),
        ("ldaddal w0, w3, [x1]", 0xb8e0_0023, "[r1+0] r3=?"),
        ("ld1b {z0.b}, p0/z, [x1]", 0xa400_a020, "[?]"),
        ("adrp x0, .+4096", 0xb000_0000, "r0=69632"),
        ("mov x19, x0", 0xaa00_03f3, "r19=r0+0"),
        ("mov w0, #-1", 0x1280_0000, "r0=-1:32"),
        ("add x0, x1, x2, lsl #3", 0x8b02_0c20, "r0=r1+r2*8+0"),
        ("sbfiz x0, x1, #4, #32", 0x937c_7c20, "r0=r1:s32*16+0"),
        ("and x0, x1, #0xff0", 0x927c_1c20, "r0=r1&0xff0"),
        ("smaddl x0, w1, w2, x3", 0x9b22_0c20, "r0=r3+r1*r2"),
        ("csel x0, x1, xzr, eq", 0x9a9f_0020, "r0=r1|0"),
        ("cmp x0, #1", 0xf100_041f, ""),
        ("fmov x0, d1", 0x9e66_0020, "r0=?"),
        ("fmov d0, x1", 0x9e67_0020, ""),
        ("cbz x0, .-4", 0xb4ff_ffe0, "Branch(fffc)"),
        ("bl .+8", 0x9400_0002, "r30=? Call(Some(10008))"),
        ("ret", 0xd65f_03c0, "Stop"),
    ] {
        let step = Architecture::Aarch64.step(&word.to_le_bytes(), PC).unwrap();
        assert_eq!(brief(step), expected, "{text}");
    }
}

proptest::proptest! {
    #[test]
    fn any_bytes_decode_to_a_step_that_agrees_with_the_operand(code: [u8; 15], pc: u64) {
        for architecture in [Architecture::Aarch64, Architecture::X86_64] {
            if let Some(step) = architecture.step(&code, pc) {
                brief(step);
                assert_eq!(step.access.map(|it| it.operand), architecture.operand(&code));
            }
        }
    }
}
