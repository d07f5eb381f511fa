//! The report as a page.

use std::fs;
use std::path::Path;
use std::process::Command;

use hitm_synth::{Access, Mapping, Synth};
use tempfile::TempDir;

use crate::picture::with_an_unlisted_write;
use crate::saved::programs;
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
    of_markup(&["--html", "-"])
}

fn of_markup(format: &[&str]) -> String {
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
    let args = [&["report", "--symfs", symfs.path().to_str().unwrap()], format].concat();
    stdout(run(&synth.to_bytes(), &args))
}

#[test]
fn the_example_has_its_pictures_and_advice() {
    let page = example_page();
    let page = page.replace("<wbr>", "");
    for part in [
        "struct conn: refs / flags, 48 lines",
        "8 threads write <code>refs</code> in <code>conn_get</code>",
        "Who owned the costliest line when",
        "Threads use different data that happens to lie in one line",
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
    let page = page_of_markup().replace("<wbr>", "");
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
    assert!(page.contains("Record again") && !page.contains("id=\"finding"), "{page}");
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

/// The example's page, written in some folder from a saved report whose accesses are in some file.
fn page_quoting(folder: &Path, file: &str, flags: &[&str]) -> String {
    let saved = stdout(hitm().args(["report", "--json", EXAMPLE]).output().unwrap());
    let saved = file_of(saved.replace("./examples/server/server.c", file).as_bytes());
    let mut command = hitm();
    command.current_dir(folder).args(["report", "--html", "-"]).args(flags).arg(saved.path());
    stdout(command.output().unwrap())
}

#[test]
fn source_is_quoted_only_from_plain_files_under_the_current_folder() {
    let outer = TempDir::new().unwrap();
    let folder = outer.path().join("project");
    fs::create_dir_all(folder.join("src/main/java/shop")).unwrap();
    let java = "project/src/main/java/shop/Till.java";
    for file in ["outside.c", "project/inside.c", "project/.env", java] {
        fs::write(outer.path().join(file), "if (a <b> c) quoted();\n".repeat(100)).unwrap();
    }
    std::os::unix::fs::symlink("../outside.c", folder.join("link.c")).unwrap();
    let is_quoted =
        |file, flags| page_quoting(&folder, file, flags).contains("a &lt;b&gt; c) quoted");
    let inside = folder.join("inside.c");
    assert!(is_quoted("inside.c", &[]) && is_quoted(inside.to_str().unwrap(), &[]));
    assert!(is_quoted("shop/Till.java", &[]));
    assert!(!is_quoted("inside.c", &["--no-source"]));
    for file in ["../outside.c", "link.c", ".env"] {
        assert!(!is_quoted(file, &[]), "{file}");
    }
}

#[test]
fn a_locks_takers_are_quoted_and_not_the_wrappers_that_they_call() {
    let folder = TempDir::new().unwrap();
    let saved = fs::read_to_string(&programs()[1]).unwrap();
    fs::write(folder.path().join("saved.json"), saved.replace(r#""file":"/"#, r#""file":""#))
        .unwrap();
    for (file, text) in [("db_impl.cc", "taker();\n"), ("port_stdcxx.h", "wrapper();\n")] {
        fs::write(folder.path().join(file), text.repeat(2000)).unwrap();
    }
    let mut command = hitm();
    command.current_dir(folder.path()).args(["report", "--top", "1", "--html", "-", "saved.json"]);
    let page = stdout(command.output().unwrap());
    assert!(
        page.contains("taker();</code><small>takes the lock") && !page.contains("wrapper();"),
        "{page}"
    );
}

/// The page of a comparison in which one finding is new, and the later run's report.
fn comparison() -> (String, String) {
    let work = |synth: Synth| synth.repeat(3000, &[by(7, Access::load(LINE + 0x8000).latency(10))]);
    let before = file_of(&work(server(Synth::spe())).to_bytes());
    let after = work(false_sharing(Synth::spe())).to_bytes();
    let mut command = hitm();
    let page = command
        .args(["diff", "--html", "-"])
        .args([before.path(), file_of(&after).path()])
        .output();
    (stdout(page.unwrap()), stdout(run(&after, &["report", "--json"])))
}

#[test]
fn a_comparison_leads_to_the_findings_that_changed() {
    let (page, _) = comparison();
    for part in [r#"<span class="badge new">"#, r##"href="#finding-1""##, "That slows the thread"] {
        assert!(page.contains(part), "no {part} in {page}");
    }
}

#[test]
fn a_comparison_replaces_neither_of_its_runs() {
    let recording = false_sharing(Synth::spe()).to_bytes();
    let runs = [file_of(&recording), file_of(&recording)];
    for out in &runs {
        let mut command = hitm();
        command.args(["diff", "--force", "--html"]).args([
            out.path(),
            runs[0].path(),
            runs[1].path(),
        ]);
        assert!(refusal(command.output().unwrap(), 1).contains("is being read"));
    }
}

#[test]
#[ignore = "needs Chromium, and $PYTHON with Playwright"]
fn in_chromium_pictures_are_right_links_lead_both_ways_and_nothing_is_cut_off() {
    let both = |of: &dyn Fn(&[&str]) -> String| (of(&["--html", "-"]), of(&["--json"]));
    let of_file = |path: &Path| {
        both(&|format| stdout(hitm().arg("report").args(format).arg(path).output().unwrap()))
    };
    let unlisted = file_of(&with_an_unlisted_write().to_bytes());
    let mut pages = vec![both(&of_markup), comparison()];
    pages.extend([Path::new(EXAMPLE), unlisted.path()].map(of_file));
    pages.extend(programs().iter().map(|path| of_file(path)));

    let folder = TempDir::new().unwrap();
    for (number, (page, report)) in pages.iter().enumerate() {
        fs::write(folder.path().join(format!("{number}.html")), page).unwrap();
        fs::write(folder.path().join(format!("{number}.json")), report).unwrap();
    }
    let mut check = Command::new(std::env::var_os("PYTHON").expect("$PYTHON"));
    stdout(check.arg(root().join("tools/check_page.py")).arg(folder.path()).output().unwrap());
}
