//! Elements of containers, and scalars that only the pointer to them can name.

use std::collections::BTreeSet;

use object::{Object, ObjectSymbol};

use super::touches;
use crate::program::Program;

/// The held data that a function touches, as `holder type field`, sorted and joined.
fn held(program: &Program, function: &str) -> String {
    let names = touches(program, function).into_iter().filter_map(|name| {
        let is_element = name.type_name.is_some() || name.field.is_some();
        assert!(name.holder.is_none() || name.array.is_some() == is_element, "{name:?}");
        Some([Some(name.holder?), name.type_name, name.field].map(|it| it.unwrap_or("-".into())))
    });
    Vec::from_iter(BTreeSet::from_iter(names.map(|name| name.join(" ")))).join(", ")
}

fn c(compiler: &str) -> Program {
    let script = format!("{compiler} -O2 -g main.c -o program");
    Program::build("main.c", include_str!("programs/holders.c"), &script)
}

fn assert_c(compiler: &str) {
    let program = c(compiler);
    for (function, expected) in [
        ("by_parameter", "hist - []"),
        ("by_field", "pool.counts - []"),
        ("lone", "*pool.total - -"),
        ("nested", "pool.rows - [], pool.rows[] - []"),
        ("structs", "pool.slots slot tail"),
        ("unnamed", "points - [].y"),
        ("by_global", "table - []"),
        ("reused", "first - [], second - []"),
    ] {
        assert_eq!(held(&program, function), expected, "{function} by {compiler}");
    }
}

#[test]
fn scalars_are_named_by_the_pointer_to_them() {
    assert_c("cc");
}

#[test]
#[ignore = "needs clang and gcc-aarch64-linux-gnu"]
fn other_compilers_give_the_same_holders() {
    ["clang", "aarch64-linux-gnu-gcc"].into_iter().for_each(assert_c);
}

#[test]
fn a_pointer_from_either_of_two_places_has_no_holder() {
    // Without optimisation the two paths meet before the one access.
    let script = "cc -O0 -g main.c -o program";
    let program = Program::build("main.c", include_str!("programs/holders.c"), script);
    assert!(touches(&program, "either").iter().any(|name| name.array.is_some()));
    assert_eq!(held(&program, "either"), "");
}

#[test]
#[ignore = "needs gcc, clang and gcc-aarch64-linux-gnu"]
fn an_openmp_region_knows_the_pointers_that_it_shares() {
    for compiler in ["gcc", "aarch64-linux-gnu-gcc"] {
        assert_eq!(held(&c(&format!("{compiler} -fopenmp")), "_omp_fn"), "hist - []");
    }
    // The region's code needs no runtime to be read.
    let program = c("clang -Xclang -fopenmp -Wl,--unresolved-symbols=ignore-all");
    assert!(held(&program, ".omp_outlined.").contains("hist - []"));
}

#[test]
#[ignore = "needs g++, clang and g++-aarch64-linux-gnu"]
fn cpp_elements_are_named_by_their_vector_and_captures_by_their_variable() {
    for compiler in ["g++", "clang++", "aarch64-linux-gnu-g++"] {
        let script = format!("{compiler} -O2 -g -pthread main.cpp -o program");
        let program = Program::build("main.cpp", include_str!("programs/holders.cpp"), &script);
        for (function, expected) in [
            ("element", "Pool.stats Stats bytes"),
            ("last", "Pool.stats Stats bytes"),
            ("flag", "Pool.flags - []"),
            ("count", "Pool.counts - []"),
            ("6_M_run", "borrowed - -, borrowed - [], copied - []"),
        ] {
            assert_eq!(held(&program, function), expected, "{function} by {compiler}");
        }
    }
}

#[test]
fn rust_elements_are_named_by_their_vec_or_slice_and_captures_by_their_variable() {
    let script = "rustc --edition 2024 -C opt-level=2 -g main.rs -o program";
    let program = Program::build("main.rs", include_str!("programs/holders.rs"), script);
    assert_eq!(held(&program, "element"), "Pool.stats Stats bytes");
    assert_eq!(held(&program, "first"), "Pool.stats Stats jobs");
    assert_eq!(held(&program, "scalars"), "Pool.counts - [], Pool.flags - []");
    assert_eq!(held(&program, "slice"), "cards - []");
    let through_table = held(&program, "4main4main28_$u7b$$u7b$closure");
    assert_eq!(through_table, "index - -, marks - -, marks - []");
    let symbols =
        program.elf().symbols().map(|it| it.name().unwrap().to_owned()).collect::<Vec<_>>();
    let mut threads = symbols.iter().filter(|name| name.contains("begin_short_backtrace"));
    assert!(threads.any(|name| held(&program, name).ends_with("marks - -, marks - []")));
}

#[test]
#[ignore = "needs Go"]
fn go_elements_are_named_by_their_slice_and_captures_by_their_variable() {
    for architecture in ["amd64", "arm64"] {
        let script = format!("GOARCH={architecture} go build -o program main.go");
        let program = Program::build("main.go", include_str!("programs/holders.go"), &script);
        assert_eq!(held(&program, "main.element"), "main.Pool.stats main.Stats bytes");
        assert_eq!(held(&program, "main.count"), "main.Pool.counts - []");
        assert_eq!(held(&program, "main.closure.func1"), "marks - []");
        assert!(super::fields(&program, "main.closure.func1").contains("main.Stats jobs"));
    }
}
