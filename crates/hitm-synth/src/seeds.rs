//! Small, valid inputs from which the fuzz targets start.

use std::path::Path;
use std::{fs, io};

use hitm_synth::sample_type::{CALLCHAIN, IDENTIFIER, PHYS_ADDR};
use hitm_synth::{
    Access, Arch, Compression, Event, Mapping, Source, Step, Switches, Synth, Task, spe,
};

const PERF_MAP: &str = "1000 20 JS:*run app.js:3\n0x1100 0x10 _ZN1a1bEv\n1108 4 reused\n";

const KALLSYMS: &str = "\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000100 t schedule
ffffffff81004000 D jiffies
ffffffff81004040 B _end
ffffffffc0100000 t tun_open\t[tun]
ffffffffc0104000 d tun_count\t[tun]
ffffffffc0200000 t bpf_prog_1\t[bpf]
";

/// Writes a folder of seeds for each target.
pub fn write(corpus: &Path) -> io::Result<()> {
    let targets = [
        ("container", recordings().flat_map(|it| [it.to_bytes(), it.to_pipe_bytes()]).collect()),
        ("spe", vec![trace()]),
        ("btf", vec![btf()]),
        ("perf_map", vec![PERF_MAP.into()]),
        ("jitdump", vec![jitdump()]),
        ("kallsyms", vec![KALLSYMS.into()]),
    ];
    for (target, seeds) in targets {
        fs::create_dir_all(corpus.join(target))?;
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("{target}/seed-{number}")), seed)?;
        }
    }
    Ok(())
}

fn accesses() -> [Access; 3] {
    [
        Access::load(0x4000).by(7, 7).on(0).pc(0x1000).source(Source::PeerCore).latency(90),
        Access::store(0x4008).by(7, 8).on(1).pc(0x1004).physical(0x9008),
        Access::atomic(0x4010).by(9, 9).on(2).pc(0x1008).callers(&[0x1100]),
    ]
}

fn recordings() -> impl Iterator<Item = Synth> {
    let detailed = [Event::loads(), Event::stores()];
    let kinds = [
        Synth::spe(),
        Synth::spe_with(spe::Options::per_thread()),
        Synth::spe_with(spe::Options::default().cut_every(72)),
        Synth::spe_with(spe::Options { context: false, ..spe::Options::default() })
            .switches(Switches::CpuWide),
        Synth::spe().compressed(Compression::Original),
        Synth::x86(),
        Synth::x86().events(detailed.map(|event| event.with(CALLCHAIN | IDENTIFIER | PHYS_ADDR))),
        Synth::x86().compressed(Compression::Aligned),
        Synth::x86().events([Event::timer(Arch::X86_64)]),
    ];
    kinds.into_iter().map(|synth| {
        synth
            .build_id("/bin/server", &[1; 20])
            .process(7, "server")
            .thread(7, 8, "worker")
            .map(7, Mapping::named("/bin/server", 0x1000, 0x1000))
            .map(7, Mapping::anonymous(0x4000, 0x1000))
            .fork(7, 9)
            .repeat(4, &accesses())
            .step(Step::Lost(Task::new(7, 8, 1), 3))
            .exit(7, 8)
    })
}

/// A load that another core serves, a store to the same line, and a branch.
fn trace() -> Vec<u8> {
    let load = spe::Record {
        pc: Some(0x1000),
        context: Some(7),
        operation: Some((1, 0)),
        events: Some(0x1e),
        total_latency: Some(90),
        address: Some(0x4000),
        physical: Some(0x9000),
        source: Some(9),
        timestamp: Some(1000),
        ..spe::Record::default()
    };
    let (context, address) = (Some(8), Some(0x4008));
    let store = spe::Record { context, operation: Some((1, 1)), address, ..load.clone() };
    let (pc, target) = (Some(0x1008), Some(0x1000));
    let branch = spe::Record { pc, operation: Some((2, 1)), target, ..spe::Record::default() };
    [load, store, branch].map(|record| record.to_bytes()).concat().repeat(4)
}

/// A struct of most kinds of type, a variable of it and a function that takes it.
fn btf() -> Vec<u8> {
    let strings = b"\0long\0rq\0clock\0next\0runqueue\0tick\0rest\0";
    let types: [&[u32]; 11] = [
        &[1, 1 << 24, 8, 64],
        &[6, 4 << 24 | 3, 256, 9, 1, 0, 15, 3, 64, 34, 7, 128],
        &[0, 2 << 24, 2],
        &[20, 14 << 24, 2, 1],
        &[0, 13 << 24 | 2, 1, 0, 1, 0, 3],
        &[29, 12 << 24, 5],
        &[0, 3 << 24, 0, 8, 1, 30],
        &[34, 8 << 24, 9],
        &[0, 9 << 24, 10],
        &[0, 1 << 31 | 5 << 24 | 2, 8, 9, 1, 3 << 24, 15, 11, 0],
        &[15, 6 << 24 | 1, 4, 9, 0],
    ];
    let size = 4 * types.concat().len() as u32;
    let header = [0x0001_eb9f, 24, 0, size, size, strings.len() as u32];
    header.into_iter().chain(types.concat()).flat_map(u32::to_le_bytes).chain(*strings).collect()
}

/// The lines of a function, its code, and its move to another address.
fn jitdump() -> Vec<u8> {
    let words = |words: &[u64]| words.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let record = |kind: u64, fields: &[u64], tail: &[u8]| {
        let size = (16 + 8 * fields.len() + tail.len()) as u64;
        [words(&[kind | size << 32, 0]), words(fields), tail.into()].concat()
    };
    [
        words(&[0x4a69_5444 | 1 << 32, 40 | 62 << 32, 7 << 32, 0, 0]),
        record(2, &[0x1000, 1, 0x1000, 10], b"A.java\0"),
        record(0, &[0, 0x1000, 0x1000, 4, 9], b"run\0\x90\xf0\x01\x07"),
        record(1, &[0, 0x5000, 0x1000, 0x5000, 4, 9], b""),
    ]
    .concat()
}
