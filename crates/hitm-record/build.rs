//! Builds the library that `hitm record --allocations` preloads, for the binary to carry.

use std::env;
use std::path::PathBuf;

const SOURCE: &str = "src/allocations/library.c";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("library.so");
    let mut compiler = cc::Build::new().opt_level(2).debug(false).get_compiler().to_command();
    // Exceptions pass through `operator new`. Binding all symbols at once keeps the loader out of
    // later calls, and an unwinder of its own shares no lock with the program's.
    compiler.args(["-shared", "-fPIC", "-fexceptions", "-fno-builtin", "-static-libgcc"]);
    compiler
        .args(["-Wl,-z,now,--build-id,--exclude-libs,ALL", "-o"])
        .arg(output)
        .args([SOURCE, "-ldl"]);
    let status = compiler.status().expect("cannot run the C compiler");
    assert!(status.success(), "cannot compile {SOURCE}");
}
