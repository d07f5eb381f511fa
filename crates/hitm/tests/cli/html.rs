//! The report as a page.

use std::fs;
use std::process::Command;

use hitm_synth::{Access, Mapping, Synth};
use tempfile::TempDir;

use crate::support::*;

const EXAMPLE: &str = "examples/server/perf.data";
const SYMBOL: &str = r#""><img src=x onerror=alert(1)></style><script>alert(2)</script>&amp;'"#;
const THREAD: &str = r#""><script>//"#;

fn page_of(synth: &Synth, flags: &[&str]) -> String {
    stdout(run(&synth.to_bytes(), &[&["report", "--html", "-"], flags].concat()))
}

fn example_page() -> String {
    stdout(hitm().args(["report", "--html", "-", EXAMPLE]).output().unwrap())
}

/// A page in which a function, a thread and a mapping are named in markup.
fn page_of_markup() -> String {
    let symfs = TempDir::new().unwrap();
    fs::create_dir(symfs.path().join("tmp")).unwrap();
    let map = symfs.path().join(format!("tmp/perf-{PID}.map"));
    fs::write(map, format!("1000 1000 {SYMBOL}\n")).unwrap();
    let synth = server(Synth::spe())
        .thread(PID, PID + 1, THREAD)
        .map(PID, Mapping::code("//anon", 0x1000, 0x1000))
        .map(PID, Mapping::named("/dev/shm/<iframe src=x>", 0x8000, 0x1000))
        .repeat(9, &[by(1, pull(0x8000)), by(2, Access::store(0x8008))])
        .repeat(9, &[by(3, pull(0x8800)), by(4, Access::store(0x8800))]);
    page_of(&synth, &["--symfs", symfs.path().to_str().unwrap()])
}

#[test]
fn the_example_has_its_pictures_and_advice() {
    let page = example_page();
    for part in [
        "struct conn: refs / flags, 48 lines",
        r#"style="grid-column:10/14" title="8-11 flags (8 readers)">flags<"#,
        "refs: atomic by 8 threads",
        "<td>peer cluster</td>",
        "Transfers over time",
        "home: node 0",
        "over lines as",
    ] {
        assert!(page.contains(part), "no {part} in {page}");
    }
}

#[test]
fn names_in_markup_stay_text() {
    let page = page_of_markup();
    for tag in ["<img", "<script", "<iframe"] {
        assert!(!page.contains(tag), "{tag} in {page}");
    }
    for text in ["&quot;&gt;&lt;img src=x", "(&quot;&gt;&lt;script&gt;//)", "&lt;iframe src=x&gt;"]
    {
        assert!(page.contains(text), "no {text} in {page}");
    }
}

#[test]
fn any_number_of_findings_stays_within_five_megabytes() {
    let name = format!("/dev/shm/{}", "\"".repeat(3000));
    let synth = server(Synth::spe()).map(PID, Mapping::named(&name, 0x4000_0000, 0x100_0000));
    let accesses = (0..1000).flat_map(|number| {
        let (line, pc) = (0x4000_0000 + 256 * number, 0x1000 + 8 * number);
        rounds(3, &[by(1, pull(line)).pc(pc), by(2, Access::store(line + 8)).pc(pc + 4)])
    });
    let page = page_of(&synth.accesses(accesses), &["--top", "1000"]);
    assert!((4_900_000..=5_000_000).contains(&page.len()), "{}", page.len());
    assert!(page.contains("The page has no room for the last") && page.ends_with("</html>"));
}

#[test]
fn an_empty_result_says_what_it_is_worth() {
    let page = page_of(&server(Synth::spe()).access(by(1, Access::load(LINE))), &[]);
    assert!(page.contains("Record again") && !page.contains("<details"), "{page}");
}

#[test]
fn the_file_is_replaced_only_by_a_whole_page() {
    let folder = TempDir::new().unwrap();
    let out = folder.path().join("report.html");
    let earlier = page_of(&false_sharing(Synth::spe()), &[]);
    fs::write(&out, &earlier).unwrap();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 4; exec "$@""#, "sh"]);
    limited.arg(hitm().get_program()).args(hitm().get_args());
    limited.current_dir(root()).args(["report", EXAMPLE, "--html"]).arg(&out);
    assert!(refusal(limited.output().unwrap(), 1).contains("cannot write"));
    assert_eq!(fs::read_to_string(&out).unwrap(), earlier);

    stdout(hitm().args(["report", EXAMPLE, "--html"]).arg(&out).output().unwrap());
    assert_eq!(fs::read_to_string(&out).unwrap(), example_page());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
#[ignore = "needs Chromium, and $PYTHON with Playwright"]
fn chromium_opens_a_finding_without_errors_or_requests() {
    let folder = TempDir::new().unwrap();
    let pages = [(example_page(), &["count_request"][..]), (page_of_markup(), &[SYMBOL, THREAD])];
    for (page, texts) in pages {
        let path = folder.path().join("report.html");
        fs::write(&path, page).unwrap();
        let mut check = Command::new(std::env::var_os("PYTHON").expect("$PYTHON"));
        check.arg(root().join("tools/check_page.py")).arg(&path).args(texts);
        stdout(check.output().unwrap());
    }
}
