use super::project::*;

const RUSTC: &str = "rustc --edition=2021 -g -Dwarnings -Adead_code -Anon_upper_case_globals";
const STATS: &str = "struct Stats {\n    received: u64,\n    sent: u64,\n}\n";
const VALUE: &str = "Stats { received: 1, sent: 2 }";

/// `probe` is of this type and value, at the start of a line.
fn program(items: &str, probe: (&str, &str), main: &str) -> Project {
    let (spelled, value) = probe;
    let probe = format!(
        "#[repr(align(64))]\nstruct Line<T>(T);\n#[no_mangle]\n#[link_section = \".data\"]\nstatic probe: Line<{spelled}> = Line({value});"
    );
    let main = format!("fn main() {{\n    std::hint::black_box(&probe);\n    {main}\n}}\n");
    Project::new(RUSTC, "main.rs", format!("{items}\n{probe}\n{main}"))
}

fn fields(items: &str, main: &str) -> Project {
    program(items, ("Stats", VALUE), main).record(WORDS)
}

fn elements(items: &str) -> Project {
    program(items, ("[Stats; 4]", &format!("[const {{ {VALUE} }}; 4]")), "").record(PAIRS)
}

#[test]
fn an_element_is_aligned() {
    let project = elements(&format!("/// Counts.\n#[derive(Debug)]\n{STATS}"));
    assert_has(&project.patched(), "objects.\n#[repr(align(64))]\nstruct Stats {");
    assert_eq!(project.symbol("probe").count(), 4 * 64);
}

#[test]
fn a_type_of_the_standard_library_gets_no_layout() {
    let project = program("", ("std::ops::Range<u64>", "1..2"), "").record(WORDS);
    project.assert_left("`Range<u64>` is a library's");
}

#[test]
fn a_mutex_is_aligned_by_what_it_guards() {
    let value = format!("[const {{ Mutex::new({VALUE}) }}; 4]");
    let project =
        program(&format!("use std::sync::Mutex;\n{STATS}"), ("[Mutex<Stats>; 4]", &value), "");
    let project = project.record([("probe", 8), ("probe", 32)]);
    assert_has(&project.patched(), "#[repr(align(64))]\nstruct Stats {");
}

#[test]
fn fields_are_parted_and_literals_patterns_and_debug_follow() {
    let more = "struct Other { received: u64, sent: u64 }
impl Stats {
    fn new(sent: u64) -> Self {
        Self {
            sent,
            received: 0,
        }
    }
}";
    let main = r#"let Stats { received, sent: _ } = Stats { sent: 3, ..Stats::new(4) };
    let Stats { sent, .. } = Stats::default().clone();
    let other = Other { received, sent };
    println!("{:?} {:#?} {} {}", probe.0, Stats::new(5), other.sent, probe.0 == Stats::new(2));"#;
    let project =
        fields(&format!("#[derive(Clone, Debug, Default, PartialEq)]\n{STATS}{more}"), main);
    assert_has(
        &project.patched(),
        "    // Avoids false sharing with received.\n    _line_for_sent: [StatsLine; 0],\n",
    );
    assert_eq!(project.symbol("probe").count(), 128);
}

#[test]
fn a_generic_struct_prints_what_it_did() {
    let items = "#[derive(Debug)]\nstruct Stats<T: Copy = u64, const N: usize = 1> where T: Eq {\n    received: T,\n    sent: [T; N],\n}";
    let probe = ("Stats", "Stats { received: 1, sent: [2] }");
    let source = program(items, probe, r#"println!("{:?}", probe.0);"#).record(WORDS).patched();
    assert_has(
        &source,
        "impl<T: Copy + ::core::fmt::Debug, const N: usize> ::core::fmt::Debug for Stats<T, N> where T: Eq {",
    );
}

#[test]
fn the_atomics_of_a_static_array_are_wrapped() {
    let text = "use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
const ZERO: AtomicU64 = AtomicU64::new(0);
static COUNTS: [AtomicU64; 4] = [ZERO; 4];
fn main() {
    COUNTS[COUNTS.len() - 1].store(2, Relaxed);
    println!(\"{:?}\", COUNTS.iter().collect::<Vec<_>>());
}
";
    let project = Project::new(&format!("{RUSTC} -Csymbol-mangling-version=v0"), "main.rs", text);
    project.build();
    let at = project.symbol("COUNTS").start % 16;
    let project = project.record([("COUNTS", at), ("COUNTS", at + 8)]);
    assert_has(&project.patched(), "[Aligned64<AtomicU64>; 4] = [const { Aligned64(ZERO) }; 4];");
}

#[test]
fn a_layout_that_code_relies_on_gets_advice() {
    elements(&format!("#[repr(C)]\n{STATS}")).assert_left("`repr` promises");
    let project = elements(STATS);
    let recorded = String::from_utf8(project.read("main.rs")).unwrap();
    let mut project = project;
    for (more, reason) in [
        ("#[repr(C, packed)] struct Frame(u8, [Stats; 2]);", "packed"),
        ("const _: () = assert!(std::mem::size_of::<Stats>() == 16);", "its size or layout"),
        ("impl Stats { fn bytes(self) -> [u8; 16] { unsafe { transmute(self) } } }", "as bytes"),
        ("fn place(room: *mut u8) -> *mut Stats { room.cast() }", "placed in memory"),
        ("fn length() -> usize { size_of_val(&probe) }", "as bytes"),
        (
            "fn raw<T>(it: &T) -> *const u8 { (it as *const T).cast() } fn f(it: &Stats) { raw(it); }",
            "as bytes",
        ),
        ("extern \"C\" { fn count(stats: *mut Stats); }", "foreign code"),
    ] {
        project = project.with("main.rs", format!("{recorded}{more}"));
        project.assert_left(reason);
    }
    project
        .with("main.rs", recorded.replace("sent: u64", "sent: u64, lost: u64"))
        .assert_left("is not the one");
}

#[test]
fn a_new_field_that_would_show_gets_advice() {
    let project = fields(STATS, "");
    let recorded = String::from_utf8(project.read("main.rs")).unwrap();
    let mut project = project;
    for (more, reason) in [
        ("#[derive(serde::Serialize)]", "what it derives"),
        ("#[derive(Hash)]", "what it derives"),
        ("#[pin_project]", "a macro rewrites"),
        ("type Alias = Stats; const A: Alias = Alias { received: 0, sent: 0 };", "another name"),
        ("macro_rules! zeros { ($($f:ident),*) => { Stats { $($f: 0),* } } }", "a macro lists"),
    ] {
        project = project.with("main.rs", format!("{more}\n{recorded}"));
        project.assert_left(reason);
    }
    let public = "pub struct Stats { pub received: u64, pub sent: u64 }";
    project
        .with("main.rs", recorded.replace(STATS, ""))
        .with("lib.rs", public)
        .assert_left("outside this folder");
}

#[test]
fn statics_are_wrapped_and_their_uses_follow() {
    let text = "use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
/// What came in.
static RECEIVED: AtomicU64 = AtomicU64::new(1);
static SENT: AtomicU64 = AtomicU64::new(2);
fn main() {
    println!(\"{} {}\", RECEIVED.fetch_add(1, Relaxed), SENT.fetch_add(1, Relaxed));
    static ALL: [&AtomicU64; 2] = [&RECEIVED, &SENT];
    println!(\"{ALL:?} {:?}\", SENT);
}
";
    let names = ["RECEIVED", "SENT"];
    let project = Project::new(&format!("{RUSTC} -Csymbol-mangling-version=v0"), "main.rs", text);
    let project = project.record(names.map(|name| (name, 0)));
    let project = project.with("all.rs", r#"fn show() { println!("{RECEIVED:?} {SENT:?}") }"#);
    project.assert_left("is used as a whole");
    let project = project.with("all.rs", "use crate::{RECEIVED, SENT};");
    assert_has(
        &project.patched(),
        "static SENT: Aligned64<AtomicU64> = Aligned64(AtomicU64::new(2));",
    );
    assert_eq!(names.map(|name| project.symbol(name).count()), [64, 64]);
}
