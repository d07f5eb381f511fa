//! perf reads back what was described.

use std::path::Path;
use std::process::Command;

use hitm_synth::sample_type::*;
use hitm_synth::spe::{Metadata, Options, aux};
use hitm_synth::*;

const ROUNDS: usize = 500;
const READER: Task = Task::new(7, 8, 5);

fn contention(synth: Synth) -> Synth {
    let load = Access::load(0x4008).task(READER).source(Source::PeerCore).latency(90).home(1);
    synth
        .build_id("/bin/server", &[0xab; 20])
        .map_kernel(Mapping::kernel(0xffff_8000_8000_0000, 1 << 20))
        .process(7, "server")
        .thread(7, 8, "worker")
        .map(7, Mapping::code("/bin/server", 0x40_0000, 0x1000).build_id(&[0xab; 20]))
        .map(7, Mapping::named("/dev/shm/pool", 0x4000, 0x1000).inode(3).shared())
        .repeat(ROUNDS, &[Access::store(0x4000).by(7, 7).home(1), load])
        .exit(7, 8)
}

/// perf's output and messages, with runs of spaces collapsed.
fn perf_on(path: &Path, arguments: &str) -> String {
    let output = Command::new(std::env::var_os("PERF").unwrap_or("perf".into()))
        .env("DEBUGINFOD_URLS", "")
        .args(arguments.split(' '))
        .arg("-i")
        .arg(path)
        .output()
        .expect("perf can be run");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "perf {arguments}: {text}");
    text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn perf(bytes: &[u8], arguments: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    perf_on(file.path(), arguments)
}

const SCRIPT: &str = "script --itrace=M -F comm,tid,addr,weight,phys_addr";

#[track_caller]
fn assert_all_loads(script: &str) {
    let loads = script.matches("worker 8 4008 90 1080004008").count();
    assert_eq!(loads, ROUNDS, "{script:.600}");
}

#[test]
#[ignore = "needs perf"]
fn every_container_holds_the_same_samples() {
    for plain in [Synth::spe(), Synth::x86()].map(contention) {
        let packed = [Compression::Original, Compression::Aligned];
        for synth in packed.map(|kind| plain.clone().compressed(kind)).iter().chain([&plain]) {
            assert_all_loads(&perf(&synth.to_bytes(), SCRIPT));
            assert_all_loads(&perf(&synth.to_pipe_bytes(), SCRIPT));
        }
    }
}

#[test]
#[ignore = "needs perf"]
fn directories_hold_the_same_samples() {
    for synth in [Synth::x86(), Synth::x86().compressed(Compression::Aligned)] {
        let directory = tempfile::tempdir().unwrap();
        contention(synth).write_directory(&directory, 3).unwrap();
        assert_all_loads(&perf_on(directory.path(), SCRIPT));
    }
}

#[test]
#[ignore = "needs perf"]
fn every_sample_field_is_in_its_place() {
    for read_format in [0b0_0100, 0b1_0111, 0b1_1111] {
        let all = Event::loads().with((1 << 24) - 1).without(WEIGHT);
        let loads = Event { read_format, branch_sample_type: 1 << 3 | 1 << 17, ..all };
        let stores = Event { read_format, ..Event::stores().without(WEIGHT_STRUCT).with(WEIGHT) };
        let bytes = contention(Synth::x86().events([loads, stores])).to_bytes();
        assert_all_loads(&perf(&bytes, &format!("{SCRIPT} -G")));
    }
}

#[test]
#[ignore = "needs perf"]
fn every_kind_of_trace_names_the_thread() {
    let usual = Options::default();
    for synth in [
        Synth::spe_with(Options { padded: true, ..usual }.cut_every(640)),
        Synth::spe_with(Options { metadata: Metadata::V1, chunk_size: 100, ..usual }),
        Synth::spe_with(Options { context: false, ..usual }).switches(Switches::CpuWide),
        Synth::spe().switches(Switches::PerTask).time_conv(Some(TimeConv::SHORT)),
        Synth::spe_with(Options::per_thread()),
    ] {
        assert_all_loads(&perf(&contention(synth).to_bytes(), SCRIPT));
    }
}

#[test]
#[ignore = "needs perf"]
fn traces_keep_their_times() {
    let synth = Synth::spe().process(100, "server").at(2_000_000_040).access(Access::load(64));
    assert!(perf(&synth.to_bytes(), "script --itrace=M --ns -F time").contains("2.000000040"));
}

#[test]
#[ignore = "needs perf"]
fn reports_find_the_line_and_its_node() {
    for synth in [Synth::spe(), Synth::x86()] {
        let bytes = contention(synth).to_bytes();
        assert!(perf(&bytes, "c2c report --stdio").contains("0x4000 1 1000 100.00% 500 500 0"));
        assert!(perf(&bytes, "mem report --stdio").contains("pool"));
    }
}

#[test]
#[ignore = "needs perf"]
fn the_header_describes_the_machine() {
    let bytes = contention(Synth::spe().machine(Machine::neoverse_v2().topology(&[1, 8], 3)));
    let header = perf(&bytes.to_bytes(), "report --header-only -I");
    for fact in ["arch : aarch64", "node8 cpu list : 3-5", "L1 Data 64K [5]", "min_latency=0"] {
        assert!(header.contains(fact), "{fact} in {header}");
    }
    assert!(perf(&bytes.to_bytes(), "buildid-list").contains("abab /bin/server"));
}

#[test]
#[ignore = "needs perf"]
fn losses_are_recorded() {
    let losses =
        [Step::Lost(READER, 11), Step::LostSamples(READER, 12), Step::Aux(READER, aux::TRUNCATED)];
    let dump = perf(&contention(Synth::spe()).steps(losses).to_bytes(), "report -D");
    for fact in ["lost:11", "lost samples :12", "flags: 0x1 [T]", "DATA-SOURCE 9"] {
        assert!(dump.contains(fact), "{fact}");
    }
}

#[test]
#[ignore = "needs perf"]
fn chunk_offsets_leave_out_the_padding() {
    let steps = [Step::Trace(READER, vec![0; 30]), Step::Chunk(READER, 0x500, vec![0; 9])];
    let synth = Synth::spe_with(Options::default().cut_every(13)).steps(steps);
    let dump = perf(&synth.to_bytes(), "report -D");
    for (size, offset) in [(16, 13), (8, 26), (16, 0x500)] {
        let chunk = format!("PERF_RECORD_AUXTRACE size: {size:#x} offset: {offset:#x} ");
        assert!(dump.contains(&chunk), "{chunk}");
    }
}
