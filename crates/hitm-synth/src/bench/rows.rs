//! What the benchmark measures. A new comparison is one more row, shape or task.
//!
//! In a command, `FILE` is the input, `OUT` a folder and `PAGE` a file to write. `hitm`, `perf` and
//! the library's `examples/report` are the programs under test.

use hitm_synth::Workload::*;

use super::input::Shape::{Dwarf, Padded, Plain, Recorded};
use super::input::{Input, Shape};

/// hitm's command, the rival's, and their input.
pub struct Row(pub &'static str, pub &'static str, pub Input);

pub const REPORT: &str = "hitm report FILE";
pub const VIEW: &str = "hitm view FILE";
const JSON: &str = "hitm report --json FILE";
const DIFF: &str = "hitm diff FILE FILE";
const C2C: &str = "hitm c2c report --stdio -i FILE";
const PERF_C2C: &str = "perf c2c report --stdio -i FILE";
const PERF_REPORT: &str = "perf report --stdio -i FILE";

pub const ROWS: &[Row] = &[
    Row(REPORT, PERF_C2C, Plain(Wide).at(2)),
    Row(JSON, PERF_C2C, Plain(Wide).at(2)),
    Row(C2C, PERF_C2C, Plain(Wide).at(2)),
    Row("examples/report FILE", PERF_C2C, Plain(Wide).at(2)),
    Row(REPORT, PERF_C2C, Padded(Wide).at(2)),
    Row(JSON, PERF_C2C, Padded(Wide).at(2)),
    Row(REPORT, PERF_C2C, Plain(WideX86).at(2)),
    Row(JSON, PERF_C2C, Plain(WideX86).at(2)),
    Row(REPORT, PERF_C2C, Plain(Narrow).at(2)),
    Row(JSON, PERF_C2C, Plain(Narrow).at(2)),
    Row(REPORT, "cat FILE", Plain(Wide).at(10)),
    Row(DIFF, REPORT, Plain(Wide).at(2)),
    Row(VIEW, REPORT, Plain(Wide).at(2)),
    Row("hitm report --html PAGE FILE", REPORT, Plain(Wide).at(2)),
    Row("hitm dump FILE", "perf report -D -i FILE", Plain(Wide).at(1)),
];

/// Each is given to every task.
pub const SHAPES: &[Shape] = &[
    Plain(Wide),
    Plain(WideX86),
    Plain(Narrow),
    Plain(SpeTimer),
    Plain(Zstd),
    Plain(Chains),
    Plain(Instructions),
    Plain(Processes),
    Plain(Mappings),
    Plain(Findings),
    Dwarf,
    Plain(Timer),
    Plain(TimerPlaces),
    Recorded,
];

/// The heading of each task's column.
pub const TASKS: [&str; 7] =
    ["report", "report --json", "c2c report", "mem report", "script", "export", "diff"];

/// For each of [`TASKS`] that suits a shape: hitm's command, and its rival at its fastest.
pub fn commands(shape: Shape) -> [Option<[&'static str; 2]>; TASKS.len()] {
    // Unless it is told otherwise, perf makes several samples of each SPE record.
    let [mem, script] = match shape.has_spe() {
        true => [
            [
                "hitm mem report -s mem,sym --stdio -i FILE",
                "perf mem report --itrace=M -s mem,sym --stdio -i FILE",
            ],
            ["hitm script --itrace=M -i FILE", "perf script --itrace=M -i FILE"],
        ],
        false => [
            [
                "hitm mem report -s mem,sym --stdio -i FILE",
                "perf mem report -s mem,sym --stdio -i FILE",
            ],
            ["hitm script -i FILE", "perf script -i FILE"],
        ],
    };
    let has_memory_samples = !shape.is_timed();
    let analysis = if has_memory_samples { PERF_C2C } else { PERF_REPORT };
    [
        Some([REPORT, analysis]),
        Some([JSON, analysis]),
        has_memory_samples.then_some([C2C, PERF_C2C]),
        has_memory_samples.then_some(mem),
        Some(script),
        Some(["hitm export -o OUT FILE", script[1]]),
        Some([DIFF, REPORT]),
    ]
}
