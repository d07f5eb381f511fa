//! C, as each compiler and format describes it.

use hitm_symbols::naming::{DataNames, FieldKind};

use super::{BIAS, c_program, fields, global, image, text, touches};
use crate::program::Program;

fn optimised() -> Program {
    c_program("cc -O2 -g")
}

fn assert_globals(program: &Program) {
    let named = |symbol, offset, size| text(&global(program, symbol, offset, size));
    assert_eq!(named("config", 8, 4), "config config_t limits.max_age");
    assert_eq!(named("config", 16 + 3 * 24, 8), "config config_t slots[3].head");
    assert_eq!(named("config", 112, 8), "config config_t either.whole");
    assert_eq!(named("config", 116, 4), "config config_t either.halves[1]");
    assert_eq!(named("config", 120, 8), "config config_t left|right");
    assert_eq!(named("config", 128, 1), "config config_t ready|done");
    assert_eq!(named("config", 130, 1), "config config_t count");
    assert_eq!(named("config", 144 + 8, 4), "config config_t lock");
    assert_eq!(named("config", 1, 1), "config config_t -");
    assert_eq!(named("grid", 4 * 7, 4), "grid - [1][2]");
    assert_eq!(named("slots", 24 + 8, 8), "slots slot [1].tail");
    assert_eq!(named("tail", 999_999, 1), "tail - [999999]");
    assert_eq!(named("calls", 0, 8).rsplit('.').next().unwrap(), "calls - -");
}

fn assert_inference(program: &Program) {
    for (function, expected) in [
        ("chase", "- node count, - node next"),
        ("hold", "- node next, - node refs"),
        ("worker", "- slot tail"),
        ("bump", "- slot spare"),
        ("push", "- table slots[].tail"),
        ("miss", "- lanes misses[]"),
        ("through_call", "- node count"),
        ("through_global", "- node count"),
        ("sum", "- slot tail"),
        ("owner", "- node count"),
        ("spilled", "- node count, - node next"),
        ("on_stack", "- slot tail"),
        ("payload", ""),
        ("untyped", ""),
    ] {
        assert_eq!(fields(program, function), expected, "{function}");
    }
}

/// On AArch64, compilers otherwise call a function for each atomic operation.
const INLINE_ATOMICS: &str =
    if cfg!(target_arch = "aarch64") { "-mno-outline-atomics" } else { "" };

fn assert_names(compiler: &str) {
    println!("{compiler}");
    let program = c_program(compiler);
    assert_globals(&program);
    assert_inference(&program);
}

#[test]
fn globals_and_heap_objects_are_named_in_every_form_of_dwarf() {
    for flags in [
        "-O2 -g",
        "-O0 -g",
        "-O2 -gdwarf-4 -no-pie -fno-pie",
        "-O2 -g -gz -fPIC -shared",
        "-O2 -g -gsplit-dwarf",
        "-O2 -gdwarf-4 -fdebug-types-section",
    ] {
        assert_names(&format!("cc {flags} {INLINE_ATOMICS}"));
    }
}

#[test]
#[ignore = "needs clang, lld and gcc-aarch64-linux-gnu"]
fn clang_and_aarch64_give_the_same_names() {
    for compiler in [
        &format!("clang -O2 -g -fuse-ld=lld {INLINE_ATOMICS}"),
        "clang -O2 -g --target=aarch64-linux-gnu -mno-outline-atomics",
        "aarch64-linux-gnu-gcc -O2 -g -march=armv8.2-a",
        "aarch64-linux-gnu-gcc -O2 -g -mno-outline-atomics -fPIC -shared",
    ] {
        assert_names(compiler);
    }
}

#[test]
fn a_field_comes_with_its_place_its_array_and_its_declaration() {
    let name = global(&optimised(), "config", 16 + 2 * 24 + 12, 4);
    assert_eq!(name.field_pattern.unwrap(), "slots[].tail");
    assert_eq!((name.offset, name.field_bytes, name.inferred), (76, 72..80, false));
    let array = name.array.unwrap();
    assert_eq!((array.element.size(), array.count, array.index), (24, Some(4), Some(2)));
    let declared = name.declared.unwrap();
    assert!(declared.file.ends_with("/main.c"));
    assert_eq!(declared.line, 9);
}

#[test]
fn a_layout_lists_fields_and_holes() {
    let layout = global(&optimised(), "config", 0, 1).layout.unwrap();
    let listed = |bytes| {
        let fields = layout.fields(bytes).into_iter();
        fields.map(|field| (field.path, field.offset, field.kind)).collect::<Vec<_>>()
    };
    let plain = |path: &str, offset| (path.into(), offset, FieldKind::Plain);
    assert_eq!(
        listed(8..25),
        [plain("limits.max_age", 8), plain("slots[0].head", 16), plain("slots[0].tail", 24)]
    );
    assert_eq!(
        listed(136..160),
        [("hits".into(), 136, FieldKind::Atomic), ("lock".into(), 144, FieldKind::Lock)]
    );
    assert_eq!(layout.holes(), [1..4, 12..16, 131..136, layout.size() - 6..layout.size()]);
    assert_eq!(layout.alignment(), 8);
}

#[test]
fn the_symbol_table_alone_names_variables_and_their_neighbours() {
    let source = "long a[2] = {1}, b[2] = {2}; int main(void) { return 0; }";
    let program = Program::c(source, "");
    let name = global(&program, "b", 8, 8);
    assert_eq!((text(&name).as_str(), name.offset, name.field_bytes), ("b - -", 8, 0..16));
    let symbols = program.symbols();
    let mut names = DataNames::new(&symbols);
    let start = BIAS + program.symbol("a").0.min(program.symbol("b").0);
    let neighbours = names.globals_in(image(&program), start + 8..start + 24);
    let addresses = neighbours.into_iter().map(|global| global.addresses);
    assert!(addresses.eq([start..start + 16, start + 16..start + 32]));
    assert_eq!(names.global(image(&program), start + (1 << 30), None), None);
    assert_eq!(names.global(image(&program), BIAS - 8, None), None);
    assert_eq!(names.infer(program.at("main"), start), None);
}

#[test]
fn an_address_that_the_type_cannot_have_gets_no_name() {
    let program = optimised();
    let symbols = program.symbols();
    let mut names = DataNames::new(&symbols);
    let mut code = program.all_of("worker").into_iter();
    let access = code.find(|&at| symbols.operand(at).is_some()).unwrap();
    let name = names.infer(access, 0x7000_0018).unwrap();
    assert_eq!((text(&name).as_str(), name.offset, name.inferred), ("- slot tail", 8, true));
    assert_eq!(names.infer(access, 0x7000_001c), None);
}

#[test]
fn an_unknown_index_is_marked_and_its_array_described() {
    let program = optimised();
    for (function, is_unknown) in [("bump", false), ("push", true)] {
        let name = touches(&program, function).remove(0);
        let array = name.array.unwrap();
        assert_eq!((array.element.size(), array.index, array.count), (24, None, None));
        assert_eq!(name.has_unknown_index, is_unknown);
    }
}

/// The names of the accesses in `callee`, when it is called from anywhere in `caller`.
fn from_caller(program: &Program, caller: &str, callee: &str) -> Vec<String> {
    let symbols = program.symbols();
    let mut names = DataNames::new(&symbols);
    let (returns, accesses) = (program.all_of(caller), program.all_of(callee));
    let pairs = returns.iter().flat_map(|&after| accesses.iter().map(move |&at| (at, after)));
    let named = pairs
        .filter_map(|(at, after)| names.infer_from_callers(at, &[after], 0x7000_0010, |_| false));
    let mut named: Vec<_> = named.map(|name| text(&name)).collect();
    named.dedup();
    named
}

#[test]
fn the_caller_names_what_a_function_without_types_was_passed() {
    let source = "struct pool { long size, free, lock; }; void take(int, void *);
        long get(struct pool *pool) { take(1, &pool->free); return pool->size; }
        int main(void) { return 0; }";
    let script = "echo 'void take(int n, long *p) { p[1] += n; } void other(int n, long *p) { p[1] = n; }' >lock.c
        cc -O2 -c lock.c; cc -O2 -g main.c lock.o -o program";
    let program = Program::build("main.c", source, script);
    assert_eq!(from_caller(&program, "get", "take"), ["- pool lock"]);
    assert!(from_caller(&program, "get", "other").is_empty());
}

#[test]
#[ignore = "needs gcc-aarch64-linux-gnu"]
fn the_caller_names_an_aarch64_atomic_that_is_out_of_line() {
    let program = c_program("aarch64-linux-gnu-gcc -O2 -g -moutline-atomics");
    assert_eq!(from_caller(&program, "hold", "__aarch64_ldadd4_acq_rel"), ["- node refs"]);
}

#[test]
fn a_variable_of_no_size_does_not_lend_its_type_to_the_next() {
    let source =
        "struct key {} before = {}; struct pair { long a, b; } pair = {1}; long none[0] = {};
        int main(void) { return 0; }";
    let program = Program::c(source, "-g -O0 -fno-zero-initialized-in-bss");
    assert_eq!(program.symbol("before").0, program.symbol("pair").0);
    assert_eq!(text(&global(&program, "pair", 8, 8)), "pair pair b");
}
