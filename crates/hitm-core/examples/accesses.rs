//! Lists the memory accesses of a recording, one stream after another.
//!
//! Usage: `accesses RECORDING`.

use std::error::Error;
use std::io::{self, BufWriter, Write};

use hitm_core::{Access, ReadOptions, Recording, Sample};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: accesses RECORDING")?;
    let recording = Recording::open(path, ReadOptions::default())?;
    let mut out = BufWriter::new(io::stdout().lock());
    let mut block = Vec::new();
    for number in 0..recording.stream_count() {
        let mut stream = recording.stream(number)?;
        while stream.next_block(|sample: Sample| block.extend(sample.access()))? {
            for access in block.drain(..) {
                let Access { address, ip, latency, .. } = access;
                let thread = recording.timeline().thread_name(access.tid, access.time);
                let thread = thread.unwrap_or("?");
                let verb = if access.kind.writes() { "writes" } else { "reads" };
                let origin = if access.is_transfer() { ", from another core" } else { "" };
                writeln!(out, "{thread} {verb} {address:#x} at {ip:#x}, {latency} cycles{origin}")?;
            }
        }
    }
    Ok(out.flush()?)
}
