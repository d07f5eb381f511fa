use super::project::*;

pub const CC: &str = "cc -g -fPIE -pie -Wl,--build-id -std=gnu11 -Wall -Wpedantic -Werror";
const INCLUDES: &str = "#include <stddef.h>\n#include <stdio.h>\n#include <stdlib.h>\n\
    #include <string.h>\n#include <sys/mman.h>\n#include <unistd.h>\n";
const STATS: &str = "struct stats {\n    long in;\n    long out;\n};\n";
const PRINT: &str = r#"printf("%ld %ld\n", s->in, s->out);"#;

/// `probe` has as many objects as given, and `main` has these statements.
fn program(declarations: &str, count: &str, main: &str) -> Project {
    let probe = format!("__attribute__((aligned(64))) struct stats probe{count};");
    let text = format!("{INCLUDES}{declarations}\n{probe}\nint main(void) {{\n{main}\n}}\n");
    Project::new(CC, "main.c", text)
}

fn members(declarations: &str, main: &str) -> Project {
    program(declarations, "", main).record(WORDS)
}

fn elements(declarations: &str, main: &str) -> Project {
    program(declarations, "[4]", main).record(PAIRS)
}

#[test]
fn a_member_is_aligned_where_every_object_gets_the_alignment() {
    let main = "struct stats one = {1, 2}, *s = aligned_alloc(64, sizeof *s); *s = one;";
    let project = members(STATS, &format!("{main} {PRINT}"));
    let aligned = "    long in;\n    /* Avoids false sharing with in. */\n    __attribute__((aligned(64))) long out;\n";
    assert_has(&project.patched(), aligned);
    assert_eq!(project.symbol("probe").count(), 128);
}

#[test]
fn elements_are_aligned_by_their_type() {
    let project = elements("typedef struct stats { long in, out; } stats_t;", "");
    assert_has(&project.patched(), "typedef struct __attribute__((aligned(64))) stats {");
    assert_eq!(project.symbol("probe").count(), 4 * 64);
}

#[test]
fn what_malloc_may_hold_is_padded_and_not_aligned() {
    for (more, allocation) in [
        ("", "struct stats *s = calloc(1, sizeof(struct stats));"),
        ("", "size_t size = 2 * sizeof(struct stats); struct stats *s = calloc(1, size);"),
        ("", "struct stats *s = aligned_alloc(16, sizeof *s); memset(s, 0, sizeof *s);"),
        ("typedef struct stats *handle;", "handle s = calloc(1, sizeof *s);"),
        ("#define NEW(type) calloc(1, sizeof(type))", "struct stats *s = NEW(struct stats);"),
        (
            "#define MAKE(it, type) it = calloc(1, sizeof(type))",
            "struct stats *s; MAKE(s, struct stats);",
        ),
        ("void *get(size_t n) { return calloc(1, n); }", "struct stats *s = get(sizeof *s);"),
        (
            "typedef struct { int id; struct stats own[2]; } server;",
            "server *all = calloc(1, sizeof *all); struct stats *s = all->own;",
        ),
        ("", "struct stats *s = calloc(1, offsetof(struct stats, out) + sizeof(long));"),
        (
            "#define CHECK(it) if (!(it)) abort()",
            "struct stats *s; CHECK(s = calloc(1, sizeof *s));",
        ),
        ("_Alignas(16) struct stats lesser;", "struct stats *s = &lesser;"),
    ] {
        let source = members(&format!("{STATS}{more}"), &format!("{allocation} {PRINT}")).patched();
        assert_has(&source, "    char pad_before_out[56];\n    long out;\n");
    }
}

#[test]
fn padding_shifts_no_positional_initialiser() {
    for (more, value) in [
        ("", "*s = (struct stats){1, 2};"),
        ("", "struct stats flat[] = {{0, 0}, {.in = 1, 2}}; *s = flat[1];"),
        ("#define START {1, 2}", "struct stats first = START; *s = first;"),
        (
            "struct outer { int id; struct stats own; };",
            "struct outer o = {0, {1, 2}}; *s = o.own;",
        ),
    ] {
        let main = format!("struct stats *s = malloc(sizeof *s); {value} {PRINT}");
        let project = members(&format!("{STATS}{more}"), &main);
        assert_has(&project.patched(), "    long long : 64, : 64,");
        assert_eq!(project.symbol("probe").count(), 72);
    }
}

#[test]
fn a_declaration_of_several_members_is_split() {
    let declaration = "struct stats { volatile long in, out, *rest; };";
    let project =
        members(declaration, &format!("struct stats *s = &(struct stats){{1, 2, 0}}; {PRINT}"));
    assert_has(
        &project.patched(),
        "__attribute__((aligned(64))) volatile long out;\n    volatile long *rest;",
    );
    assert_eq!(project.symbol("probe").count(), 128);
}

#[test]
fn members_move_only_where_nothing_relies_on_their_order() {
    let declaration = "struct stats {\n  long in;\n  /* sent */\n  long out; // so far\n  long in2;\n  long out2;\n};";
    let fights = [WORDS, [("probe", 16), ("probe", 24)]];
    let size = |main: &str| {
        let project = program(declaration, "", main).record_all(&fights);
        (project.patched(), project.symbol("probe").count())
    };
    let (source, moved) = size("struct stats *s = &(struct stats){.out = 1}; return s->in;");
    assert_has(
        &source,
        "  long in2;\n  /* sent */\n  /* Avoids false sharing with in and in2. */\n",
    );
    assert_has(&source, " long out; // so far\n  long out2;\n");
    assert_eq!(moved, 128);
    assert_eq!(size("struct stats s = {0, 1, 0, 3}; return s.in2;").1, 256);
    assert_eq!(size("return offsetof(struct stats, in);").1, 256);
    assert_eq!(size("__typeof__(probe) s = {0, 1, 0, 3}; return s.in2;").1, 256);
    let made = "#define MAKE(type, name) type name = {0, 1, 0, 3}\nMAKE(struct stats, s);";
    assert_eq!(size(&format!("{made} return s.in2;")).1, 256);
}

#[test]
fn a_bit_field_is_padded_since_it_cannot_be_aligned() {
    let declaration = "struct stats {\n    long in;\n    int out : 8, more : 8;\n};";
    let source =
        members(declaration, "struct stats s = {1, 2, 3}; printf(\"%d\", s.more);").patched();
    assert_has(&source, ": 64;\n    int out : 8, more : 8;");
}

#[test]
fn an_array_at_the_end_stays_there() {
    let declaration = "struct stats {\n    long in;\n    long out;\n    char name[];\n};";
    let main = "struct stats *s = calloc(1, sizeof *s + 8); strcpy(s->name, \"a\"); puts(s->name);";
    assert_has(&members(declaration, main).patched(), "long out;\n    char name[];\n};");
}

#[test]
fn a_number_that_stands_for_its_size_is_replaced() {
    for (allocation, patched) in [
        ("calloc(1, 16)", "calloc(1, sizeof(struct stats))"),
        ("calloc(argc, 16)", "calloc(argc, sizeof(struct stats))"),
        ("calloc(1, 4096)", "calloc(1, 4096)"),
    ] {
        let main = format!("int argc = 1; struct stats *s = {allocation}; s->out = argc; {PRINT}");
        assert_has(&members(STATS, &main).patched(), patched);
    }
}

#[test]
fn memory_that_may_not_grow_with_the_type_gets_advice() {
    let arena = "static char pool[64]; void *pool_alloc(size_t n) { return pool + 64 - n; }";
    for (more, allocation, reason) in [
        ("", "struct stats *s = malloc(64); s[3].in = 0;", "size that does not follow"),
        ("#define SIZE 16", "struct stats *s = malloc(SIZE);", "size that does not follow"),
        ("", "void *raw = calloc(2, 24); struct stats *s = raw; s++;", "size that does not follow"),
        ("char pool[64];", "struct stats *s = (struct stats *)pool;", "placed in a buffer"),
        ("", "char *raw = malloc(64); struct stats *s = (void *)(raw + 16);", "placed in a buffer"),
        (arena, "struct stats *s = pool_alloc(sizeof *s);", "from an arena"),
        (
            "void use(void *it) { struct stats *s = it; s->in = 0; }",
            "use(calloc(2, sizeof(long))); struct stats *s = &probe;",
            "size that does not follow",
        ),
        (
            "struct job { void *data; } job;",
            "job.data = calloc(2, sizeof(long)); struct stats *s = job.data;",
            "size that does not follow",
        ),
        (
            "void *pair(void) { void *new = calloc(2, sizeof(long)); return new; }",
            "struct stats *s = malloc(sizeof *s); s = pair();",
            "size that does not follow",
        ),
        (
            "void *room; void *slot(void) { return room; }",
            "struct stats *s = slot();",
            "may not grow",
        ),
        (
            "struct outer { struct stats own; };",
            "struct outer *o = malloc(16); struct stats *s = &o->own;",
            "size that does not follow",
        ),
    ] {
        let main = format!("{allocation} s->in = s->out = 0;");
        members(&format!("{STATS}{more}"), &main).assert_left(reason);
    }
}

#[test]
fn a_layout_that_code_relies_on_gets_advice() {
    for (more, main, reason) in [
        ("_Static_assert(sizeof(struct stats) == 16, \"\");", "", "an assertion fixes its size"),
        ("_Static_assert(offsetof(struct stats, out) == 8, \"\");", "", "an assertion fixes"),
        ("typedef char fits[sizeof(struct stats) <= 16 ? 1 : -1];", "", "part of a calculation"),
        ("", "printf(\"%zu\", sizeof probe);", "passed to `printf`"),
        ("", "fwrite(&probe, sizeof probe, 1, stdout);", "used as bytes"),
        ("", "return write(1, &probe, 16);", "used as bytes"),
        (
            "#define PUT(it) fwrite(&it, sizeof it, 1, stdout)\n#define SAVE(it) PUT(it)",
            "SAVE(probe);",
            "as bytes",
        ),
        ("", "char frame[16]; memcpy(frame, &probe, sizeof probe);", "used as bytes"),
        ("", "memset(&probe, 0, 16);", "does not follow"),
        ("", "memset(&probe.in, 0, 2 * sizeof(long));", "a range of its members"),
        ("", "return ((long *)&probe)[1];", "converted to another type"),
        (
            "int sum(const void *it) { const char *bytes = it; return bytes[8]; }",
            "return sum(&probe);",
            "converted to another type",
        ),
        ("", "long *all = &probe.in; return all[1];", "steps from one member"),
        ("", "int words = sizeof probe / sizeof(long); printf(\"%d\", words);", "`printf`"),
        ("", "printf(\"%zu\", offsetof(struct stats, out));", "its layout is printed"),
        ("_Atomic struct stats current;", "", "one atomic value"),
        ("union word { struct stats own; long all[2]; };", "", "in a union"),
        ("struct __attribute__((packed)) frame { char kind; struct stats own; };", "", "packed"),
    ] {
        members(&format!("{STATS}{more}"), main).assert_left(reason);
    }
}

#[test]
fn uses_that_hold_for_any_size_are_no_obstacle() {
    let main =
        "struct stats copy[4]; memset(copy, 0, sizeof copy); memcpy(copy, probe, sizeof probe);
        /* sizeof(struct stats) */ printf(\"sizeof probe %zu\", sizeof probe / sizeof probe[0]);
        printf(\"%zu %zu\", sizeof probe[0].in, sizeof(struct stats *));
        #define LENGTH(all) (sizeof(all) / sizeof((all)[0]))
        printf(\"%zu\", LENGTH(probe));";
    assert_has(&elements(STATS, main).patched(), "aligned(64))) stats {");
}

#[test]
fn a_packed_type_gets_advice_even_if_packing_changes_nothing() {
    for declaration in [
        "struct stats { long in, out; } __attribute__((packed));",
        "#define PACKED __attribute__((packed))\nstruct PACKED stats { long in, out; };",
        "#pragma pack(push, 1)\nstruct stats { long in, out; };\n#pragma pack(pop)",
    ] {
        members(declaration, "").assert_left("packed");
    }
    let ended =
        format!("#pragma pack(push, 1)\nstruct other {{ int a; }};\n#pragma pack(pop)\n{STATS}");
    assert_has(&members(&ended, "").patched(), "aligned(64))) long out;");
}

#[test]
fn shared_memory_is_left_out_unless_asked_for() {
    let main = "struct stats *s = mmap(0, sizeof *s, 3, MAP_SHARED | MAP_ANONYMOUS, -1, 0);";
    let project = members(STATS, &format!("{main} s->out = 1; {PRINT}"));
    project.assert_left("shared memory or a mapped file");
    assert_has(&project.patched_with(&["--shared"]), "aligned(64))) long out;");
}

#[test]
fn members_under_conditions_and_from_macros() {
    let beside = "#define HEAD long in;\nstruct stats {\n    HEAD\n#ifdef TRACE\n    long calls;\n#endif\n    long out;\n};";
    assert_has(&members(beside, "").patched(), "#endif\n    /* Avoids");
    let inside = "#define Both long in, out\nstruct stats {\n    Both;\n};";
    members(inside, "").assert_left("comes from a macro");
    let under = "struct stats {\n    long in;\n#ifndef SMALL\n    long out;\n#else\n    int out;\n#endif\n};";
    members(under, "").assert_left("under `#if`");
    let made = "#define STATS(name) struct name { long in, out; }\nSTATS(stats);";
    members(made, "").assert_left("is not the one that was recorded");
}

#[test]
fn a_declaration_that_has_changed_gets_advice() {
    let project = members(STATS, "");
    let recorded = String::from_utf8(project.read("main.c")).unwrap();
    let mut project = project;
    for (old, new) in [
        ("struct stats {", "\nstruct stats {"),
        ("long out;", "long sent;"),
        ("long out;", "int out;"),
        ("long out;", "long out[8];"),
        ("long out;", "long out; int errors;"),
        ("long in;\n    long out;", "long out;\n    long in;"),
        ("long out;", "_Alignas(64) long out;"),
    ] {
        project = project.with("main.c", recorded.replace(old, new));
        project.assert_left("is not the one that was recorded");
    }
}

#[test]
fn a_member_without_a_name_is_padded() {
    let declaration = "struct stats {\n    long in;\n    union { long out; double rate; };\n};";
    assert_has(&members(declaration, "").patched(), "[56];\n    union {");
}

#[test]
fn the_scalars_of_a_global_array_are_wrapped_if_each_is_used_alone() {
    let counts = |more: &str, main: &str| {
        let text = format!(
            "{INCLUDES}_Alignas(64) long probe[4] = {{0}};\n{more}\nint main(void) {{\n{main}\n}}\n"
        );
        Project::new(CC, "main.c", text).record(WORDS)
    };
    let main = "memset(probe, 0, sizeof probe); probe[1] = 2; add(&probe[probe[1]]);
        for (size_t i = 0; i < sizeof probe / sizeof probe[0]; i++) printf(\"%ld\", 2 * probe[i]);";
    let project = counts("void add(void *it) { long *own = it; *own += 3; }", main);
    assert_has(&project.patched(), "add(&probe[probe[1].value].value);");
    assert_eq!(project.symbol("probe").count(), 4 * 64);
    for (more, main) in [
        ("long next(void *it) { long *all = it; return all[1]; }", "return next(&probe[0]);"),
        ("", "long *it = &probe[0]; return *(it + 1);"),
        ("#define AT(i) probe[i]", "long *it = &AT(0); return it[1];"),
        ("", "long *it = probe; return *it;"),
        ("", "fwrite(&probe[0], 8, 4, stdout);"),
        ("", "long probe[2] = {0}; return probe[1];"),
    ] {
        counts(more, main).assert_left("is used as a whole");
    }
}

#[test]
fn the_scalars_of_a_member_are_padded_where_malloc_holds_them() {
    let declaration = "struct stats {\n    long counts[4];\n    int id;\n};";
    let main = "struct stats *s = malloc(40); *s = probe; s->counts[3] = 1; long counts = s->id;
        printf(\"%ld\", s->counts[3] + counts);";
    let source = members(declaration, main).patched();
    assert_has(&source, "struct counts_slot { long value; char pad[56]; } counts[4];");
    assert_has(&source, "malloc(sizeof(struct stats)); *s = probe; s->counts[3].value = 1;");
    members(declaration, "long *it = &probe.counts[0]; return it[1];").assert_left("as a whole");
    members(declaration, "fwrite(&probe, sizeof probe, 1, stdout);").assert_left("used as bytes");
    members(declaration, "probe = (struct stats){{1, 2}, 3};").assert_left("may list its elements");
    let terminal =
        "#include <termios.h>\nstruct stats { long c_cc[4]; };\nstruct termios terminal;";
    members(terminal, "return terminal.c_cc[1];").assert_left("another name's");
}

#[test]
fn globals_are_aligned_each_on_its_own() {
    let text = "extern long in;\n__attribute__((aligned(16))) long in = 1;\nlong out = 2, spare[2] = {3};\nint main(void) { return in + out - *spare; }\n";
    let project = Project::new(&format!("{CC} -fno-toplevel-reorder"), "main.c", text)
        .record([("in", 0), ("out", 0)]);
    assert_has(&project.patched(), "long out __attribute__((aligned(64))) = 2, spare[2]");
    assert_eq!(["in", "out"].map(|name| project.symbol(name).start % 64), [0, 0]);
}
