//! Functions, lines and inlined calls, from each form of DWARF and each language.

use hitm_core::symbols::Problem;

use crate::program::{NESTED, NESTED_FRAMES, Program, problems};

fn assert_names_nested_calls(program: &Program) {
    let symbols = program.symbols();
    assert_eq!(program.deepest(&symbols, "work"), NESTED_FRAMES);
    assert_eq!(problems(&symbols), []);
}

#[test]
fn inlined_calls_come_innermost_first_in_every_kind_of_build() {
    for flags in ["-gdwarf-4", "-gdwarf-5 -no-pie", "-g -gz", "-g -flto", "-g -shared -fPIC"] {
        assert_names_nested_calls(&Program::c(NESTED, flags));
    }
}

#[test]
fn units_are_found_without_an_address_index() {
    let program = Program::c(NESTED, "-g");
    program.run("objcopy --remove-section .debug_aranges program");
    assert_names_nested_calls(&program);
}

#[test]
fn a_file_is_named_by_its_whole_path() {
    let program = Program::c(NESTED, "-g");
    let file = program.symbols().code(&[program.at("main")])[0].frames[0].file.clone();
    assert_eq!(file.as_deref(), program.path("main.c").canonicalize().unwrap().to_str());
}

#[test]
fn discarded_code_does_not_name_the_code_at_low_addresses() {
    let filler = "total++;".repeat(2000);
    let source = format!("{NESTED} void unused(void) {{ {filler} }}");
    let program = Program::c(&source, "-g -ffunction-sections -Wl,--gc-sections");
    assert_names_nested_calls(&program);
    assert_eq!(program.deepest(&program.symbols(), "_start"), ["_start"]);
}

#[test]
fn without_dwarf_the_symbol_is_the_only_frame() {
    let program = Program::c(NESTED, "");
    let symbols = program.symbols();
    assert_eq!(program.deepest(&symbols, "work"), ["work"]);
    assert_eq!(problems(&symbols), [Problem::NoDwarf]);
}

#[test]
fn answers_follow_the_order_of_the_questions() {
    let program = Program::c(NESTED, "-g");
    let places =
        [program.at("work"), program.at("main"), crate::program::at(!0), program.at("work")];
    let code = program.symbols().code(&places);
    let names: Vec<_> = code.iter().map(|code| code.symbol.as_deref()).collect();
    assert_eq!(names, [Some("work"), Some("main"), None, Some("work")]);
}

const RUST: &str = "\
#![no_std]
pub struct Counter(u64);
impl Counter {
    #[inline(always)]
    fn bump(&mut self) { self.0 += 1 }
}
#[inline(never)]
pub fn work(counter: &mut Counter) { counter.bump() }
";

#[test]
fn rust_names_are_qualified_and_have_no_hash() {
    for mangling in ["", "-C symbol-mangling-version=v0"] {
        let script = format!(
            "rustc -g -O --crate-type lib --emit obj {mangling} app.rs; cc -shared app.o -o program"
        );
        let program = Program::build("app.rs", RUST, &script);
        let frames = program.deepest(&program.symbols(), "work").join(", ").replace(['<', '>'], "");
        assert_eq!(frames, "app::Counter::bump app.rs:5, app::work app.rs:8");
    }
}
