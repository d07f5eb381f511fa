//! Thread-local variables, under each of the ways that code finds them.

use super::fields;
use crate::program::Program;

const SOURCE: &str = "
    struct counts { long hits, misses; char tags[8]; };
    __thread long first = 1;
    __thread struct counts exported;
    static __thread struct counts own;
    __thread _Alignas(64) char last[3];
    void miss(void) { exported.misses++; }
    long hit(void) { return ++own.hits; }
    void tag(long i) { exported.tags[i] = 1; }
    int main(void) { return 0; }";

fn assert_named(compiler: &str, flags: &[&str]) {
    for flags in flags {
        let script = format!("{compiler} -O2 -g {flags} main.c -o program");
        let program = Program::build("main.c", SOURCE, &script);
        let named = ["miss", "tag"].map(|function| fields(&program, function));
        assert_eq!(named, ["exported counts misses", "exported counts tags[]"], "{script}");
        assert_eq!(fields(&program, "hit"), "own counts hits", "{script}");
    }
}

const FLAGS: [&str; 4] =
    ["-fPIE -pie", "-static", "-fPIC -shared", "-fPIC -shared -ftls-model=initial-exec"];

#[test]
fn they_are_named_in_programs_and_libraries() {
    assert_named("cc", &FLAGS);
}

#[test]
#[ignore = "needs gcc-aarch64-linux-gnu"]
fn they_are_named_on_aarch64() {
    assert_named("aarch64-linux-gnu-gcc", &FLAGS);
}
