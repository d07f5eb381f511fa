use std::io::Cursor;
use std::path::Path;

use hitm_synth::{Workload, example};

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

fn workload(workload: Workload, seed: u64) -> anyhow::Result<Vec<u8>> {
    let mut out = Cursor::new(Vec::new());
    workload.write(&mut out, &root().join(example::BINARY), 1_000, false, seed)?;
    Ok(out.into_inner())
}

#[test]
fn the_bundled_recording_is_current() {
    let committed = std::fs::read(root().join(example::RECORDING)).unwrap();
    let current = example::server(root()).unwrap().to_bytes();
    assert!(committed == current, "run `cargo run -p hitm-synth -- example`");
}

#[test]
fn the_seed_decides_a_workload() {
    let [first, again, other] = [1, 1, 2].map(|seed| workload(Workload::Wide, seed).unwrap());
    assert!(first == again && first != other);
}

#[test]
fn a_library_for_another_architecture_is_refused() {
    let error = workload(Workload::WideX86, 1).unwrap_err();
    assert!(error.to_string().ends_with("is not X86_64"), "{error}");
}
