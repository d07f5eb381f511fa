//! Recordings of real binaries' code: the benchmark's, which `docs/performance.md` describes.

pub(crate) mod binary;
pub mod example;
mod generator;
pub(crate) mod random;

use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::sample_type::{CALLCHAIN, STACK_USER};
use crate::{Arch, Binary, Compression, Event, Machine, Step, Synth, spe};
use generator::{CPUS, CPUS_PER_NODE, Generator};

/// A benchmark workload, on 64 CPUs and two nodes, with 30% stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Workload {
    /// SPE: mostly private data and a 16 GiB table, with 5% on 5,000 shared lines.
    Wide,
    /// The accesses of `wide`, as x86 sample records.
    WideX86,
    /// SPE: everything on 100 shared lines.
    Narrow,
    /// Timer samples on AArch64, each just after an access of `wide`, with two shared lines.
    Timer,
    /// The same after 65,536 instructions, in place of 1,024.
    TimerPlaces,
    /// `wide`, with a timer sample and its stack for every 64 SPE records.
    SpeTimer,
    /// `wide-x86`, compressed.
    Zstd,
    /// The accesses of `narrow` on x86, with call chains 16 deep of which few are alike.
    Chains,
    /// `narrow`, with any of 32,768 instructions on any line.
    Instructions,
    /// `narrow` in memory that 100,000 processes share.
    Processes,
    /// SPE: a new mapping for every ten records, at 1,000 addresses, each with a contended line.
    Mappings,
    /// SPE: a line with instructions of its own, and so a finding, for every 40 records.
    Findings,
}

impl Workload {
    /// The instruction set of the library that it needs.
    pub fn arch(self) -> Arch {
        match self {
            Self::WideX86 | Self::Zstd | Self::Chains => Arch::X86_64,
            _ => Arch::Aarch64,
        }
    }

    /// Whether it has only timer samples.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::Timer | Self::TimerPlaces)
    }

    /// Writes `records` accesses made by code in `library`. Only SPE records can be `padded`.
    pub fn write(
        self,
        out: impl Write + Seek,
        library: &Path,
        records: u64,
        padded: bool,
        seed: u64,
    ) -> Result<()> {
        let binary = Binary::open(library)?;
        ensure!(binary.arch()? == self.arch(), "{} is not {:?}", library.display(), self.arch());
        let synth = self.recorder(spe::Options { padded, ..Default::default() });
        let machine = synth.machine.clone().topology(&[0, 1], CPUS_PER_NODE as u32);
        let path = library.canonicalize()?;
        let path = path.to_str().context("the library's path is not UTF-8")?;
        let mut generator = Generator::new(self, &binary, records, seed)?;
        let synth = generator.start(synth.machine(machine), &binary, path)?;
        Ok(synth.stream(out, (0..records).flat_map(|record| generator.steps(record)))?)
    }

    /// How it is recorded.
    fn recorder(self, options: spe::Options) -> Synth {
        let timer = Event::timer(Arch::Aarch64);
        // The lowest threshold that Intel allows, since the workloads have L1 hits.
        let memory = [Event::loads_from(3), Event::stores()];
        match self {
            // Each CPU's turn comes once a period.
            Self::Timer | Self::TimerPlaces => Synth::x86()
                .machine(Machine::neoverse_v2())
                .events([timer])
                .step(Step::Tick(Event::TIMER_PERIOD / CPUS)),
            Self::SpeTimer => Synth::spe_with(options)
                .events([options.events(), vec![timer.with(STACK_USER)]].concat()),
            Self::WideX86 => Synth::x86().events(memory),
            Self::Zstd => Synth::x86().events(memory).compressed(Compression::Aligned),
            Self::Chains => Synth::x86().events(memory.map(|event| event.with(CALLCHAIN))),
            _ => Synth::spe_with(options),
        }
    }
}
