//! Go programs without DWARF or symbols, named from their runtime's own table.

use hitm_symbols::Problem;

use crate::program::{Program, deepest, problems};

const SOURCE: &str = "\
package main

var total int

func store(n int) {
	total = n
}

func twice(n int) {
	store(2 * n)
}

//go:noinline
func work(n int) {
	twice(n)
}

func main() { work(total) }
";

/// The program is described as it was before it was stripped.
fn program(architecture: &str) -> Program {
    let script = format!("GOARCH={architecture} go build -ldflags=-w -o program main.go");
    Program::build("main.go", SOURCE, &script)
}

#[test]
#[ignore = "needs Go"]
fn a_stripped_program_has_its_functions_lines_and_inlined_calls() {
    let frames = ["main.store main.go:6", "main.twice main.go:10", "main.work main.go:15"];
    for architecture in ["amd64", "arm64"] {
        let program = program(architecture);
        assert_eq!(program.deepest(&program.symbols(), "main.work"), frames);
        program.run(&format!("GOARCH={architecture} go build -ldflags='-s -w' -o program main.go"));
        let symbols = program.symbols();
        assert_eq!(program.deepest(&symbols, "main.work"), frames);
        assert_eq!(symbols.symbol(program.at("runtime.main")).unwrap().name, "runtime.main");
        assert!(problems(&symbols).contains(&Problem::NoGoTypes));
        assert!(!problems(&symbols).contains(&Problem::NoSymbols));
    }
}

#[test]
#[ignore = "needs Go"]
fn a_damaged_table_costs_only_names() {
    let program = program("amd64");
    let (work, table) =
        (program.all_of("main.work"), program.at("runtime.pclntab").offset as usize);
    let named = (0..72).filter(|byte| {
        let mut bytes = program.bytes.clone();
        bytes[table + byte] ^= 0x55;
        program.write("program", bytes);
        let frames = deepest(&program.symbols(), &work);
        assert!(frames.last().unwrap().starts_with("main.work"));
        frames.len() == 3
    });
    assert!((1..72).contains(&named.count()));
}
