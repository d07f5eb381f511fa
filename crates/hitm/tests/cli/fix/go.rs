use super::project::*;

const GO: &str = "go build -ldflags=-B=0x0123456789abcdef";
const STATS: &str = "type stats struct {\n\tin  int64\n\tout int64\n}\n";

fn program(declarations: &str, probe: &str, main: &str) -> Project {
    let head = "package main\n\nimport \"fmt\"\n\n";
    let main =
        format!("func main() {{\n\tfmt.Println(&probe != nil)\n\tkept = &probe\n\t{main}\n}}\n");
    Project::new(
        GO,
        "main.go",
        format!("{head}{declarations}\nvar probe {probe}\nvar kept *{probe}\n\n{main}"),
    )
}

#[test]
#[ignore = "needs Go"]
fn elements_are_padded_and_literals_get_their_keys() {
    let more = "\ntype table map[string][]*stats\n\nfunc first() stats { return stats{1, 2} }\n";
    let main = r#"all := table{"a": {{3, 4}, {out: 5}}}
	fmt.Println(first().out, all["a"][0].out, [...]stats{1: {6, 7}}[1].out, len(all))"#;
    let fight = [("main.probe", 0), ("main.probe", 16)];
    let project = program(&[STATS, more].concat(), "[4]stats", main).record(fight);
    let source = project.patched();
    assert_has(
        &source,
        "\tout int64\n\t// Avoids false sharing with neighbouring objects.\n\t_   [64]byte\n}",
    );
    assert_has(&source, "{{in: 3, out: 4}, {out: 5}}");
}

#[test]
#[ignore = "needs Go"]
fn fields_are_parted_unless_the_padding_would_show() {
    let fight = [("main.probe", 0), ("main.probe", 8)];
    let mut project =
        program("type stats struct {\n\tin, out int64 `json:\"-\"`\n}\n", "stats", "")
            .record(fight);
    let recorded = String::from_utf8(project.read("main.go")).unwrap();
    for (more, reason) in [
        ("func f() { fmt.Println(probe) }", "printed"),
        ("func f(all []stats) { for _, s := range all { fmt.Printf(\"%v\", s) } }", "printed"),
        ("type server struct{ own stats }\nfunc (s *server) f() { log.Print(*s) }", "printed"),
        (
            "func get() (*stats, error) { return nil, nil }\nfunc f() { s, _ := get(); fmt.Print(s) }",
            "printed",
        ),
        ("func show(v any) {}\nfunc f() { all := make([]stats, 1); show(all[0]) }", "printed"),
        ("func f() { var it interface{} = probe; fmt.Print(it) }", "printed"),
        ("func f(c chan stats) { fmt.Print(<-c) }", "printed"),
        ("func show[T any](it T) { fmt.Print(it) }\nfunc f() { show(probe) }", "printed"),
        ("func f(w io.Writer) { binary.Write(w, binary.BigEndian, &probe) }", "encoded"),
        ("var size = unsafe.Sizeof(stats{})", "measured"),
        ("func f(b []byte) int64 { return (*stats)(unsafe.Pointer(&b[0])).in }", "`unsafe`"),
        ("type wire struct{ in, out int64 }", "the same fields"),
    ] {
        project = project.with("main.go", format!("{recorded}{more}\n"));
        project.assert_left(reason);
    }
    let source = project.with("main.go", recorded).patched();
    assert_has(
        &source,
        "\tin      int64 `json:\"-\"`\n\t// Avoids false sharing with in.\n\t_       [56]byte\n\tout     int64 `json",
    );
}

#[test]
#[ignore = "needs Go"]
fn globals_of_plain_types_and_of_types_without_names_are_padded() {
    let text = "package main\n\nimport \"fmt\"\n\nvar counts [8]int64\nvar stats struct{ in, mid, out int64 }\n\n\
        func main() {\n\tfor i := range counts {\n\t\tcounts[i] += stats.out + int64(len(counts))\n\t\tstats.out++\n\t}\n\tfmt.Println(counts[7])\n}\n";
    let fights =
        [("main.counts", 0), ("main.stats", 0)].map(|(name, at)| [(name, at), (name, at + 8)]);
    let project = Project::new(GO, "main.go", text).record_all(&fights);
    assert_has(&project.patched(), "fmt.Println(counts[7].value)");
    assert_eq!(["main.counts", "main.stats"].map(|name| project.symbol(name).count()), [512, 80]);
}

#[test]
#[ignore = "needs Go"]
fn globals_are_embedded_between_padding_if_only_their_methods_are_used() {
    let text = "package main\n\nimport \"sync/atomic\"\n\nvar hitsIn, hitsOut, hitsRest atomic.Int32\n\n\
        func main() { println(hitsIn.Add(1), hitsOut.Add(2), hitsRest.Add(3)) }\n";
    let names = ["main.hitsIn", "main.hitsOut", "main.hitsRest"];
    // A line may end between one pair, but not between both.
    let fights = [names[0], names[2]].map(|name| [(name, 0), (names[1], 0)]);
    let project = Project::new(GO, "main.go", text).record_all(&fights);
    let project =
        project.with("more.go", "package main\n\nfunc f() { hitsOut := 1; g(hitsOut) }\n");
    project.assert_left("cannot be told from another name's");
    let project = project.with("more.go", "package main\n");
    assert_has(&project.patched(), "\t_ [60]byte\n\tatomic.Int32\n\t_ [60]byte\n}");
    assert_eq!(names.map(|name| project.symbol(name).count()), [124; 3]);
}
