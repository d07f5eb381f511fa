//! What must not change a result, on recordings drawn from a fixed seed.

use hitm_synth::{Access, Random, Source, Synth};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::*;

/// What a thread does to the line in one visit.
#[derive(Clone, Copy, Debug)]
enum Pattern {
    OwnCounters,
    OwnStores,
    ReadBesideWriter,
    OneCounter,
    OneAtomic,
    /// Only the first thread uses the line.
    Private,
}

impl Pattern {
    const ALL: [Self; 6] = [
        Self::OwnCounters,
        Self::OwnStores,
        Self::ReadBesideWriter,
        Self::OneCounter,
        Self::OneAtomic,
        Self::Private,
    ];

    fn verdict(self) -> Value {
        match self {
            Self::OwnCounters | Self::OwnStores | Self::ReadBesideWriter => "false-sharing".into(),
            Self::OneCounter | Self::OneAtomic => "true-sharing".into(),
            Self::Private => Value::Null,
        }
    }

    fn access(self, line: u64, thread: u32, writes: bool) -> Access {
        let own = line + 8 * u64::from(thread);
        let access = match (self, writes) {
            (Self::OwnCounters, false) => pull(own),
            (Self::OwnCounters | Self::OwnStores, _) => Access::store(own),
            (Self::ReadBesideWriter, _) if thread == 1 => Access::store(line),
            (Self::ReadBesideWriter, _) => pull(line + 8),
            (Self::OneCounter, false) => pull(line),
            (Self::OneCounter, true) => Access::store(line),
            (Self::OneAtomic, _) => Access::atomic(line).source(Source::PeerCore).latency(100),
            (Self::Private, false) => return by(1, Access::load(line)),
            (Self::Private, true) => return by(1, Access::store(line)),
        };
        by(thread, access)
    }

    fn accesses(self, line: u64, threads: u64, count: usize, random: &mut Random) -> Vec<Access> {
        let one = |_| self.access(line, 1 + random.below(threads) as u32, random.percent(50));
        (0..count).map(one).collect()
    }
}

fn pattern() -> impl Strategy<Value = Pattern> {
    proptest::sample::select(&Pattern::ALL[..])
}

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(12);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn stray_accesses_never_flip_a_verdict(
        pattern in pattern(),
        threads in 2..8_u64,
        count in 100..4000_usize,
        seed in any::<u64>(),
    ) {
        let mut random = Random(seed);
        let mut accesses = pattern.accesses(LINE, threads, count, &mut random);
        for _ in 0..count / 100 {
            let address = LINE + 8 * random.below(8);
            let stray = match random.below(3) {
                0 => Access::store(address),
                1 => Access::load(address),
                _ if matches!(pattern, Pattern::Private) => Access::store(address),
                _ => pull(address),
            };
            let stray = by(1 + random.below(7) as u32, stray);
            accesses.insert(random.below(count as u64) as usize, stray);
        }
        let report = report(&server(Synth::spe()).accesses(accesses));
        prop_assert_eq!(&report["findings"][0]["verdict"], &pattern.verdict());
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_outcome_is_the_same_for_any_top_jobs_and_format(
        lines in proptest::collection::vec((pattern(), 1..4_u64, 1..600_usize), 0..4),
        work in 0..3000_usize,
        seed in any::<u64>(),
    ) {
        let mut random = Random(seed);
        let mut synth = server(Synth::spe()).repeat(1 + work, &[by(7, Access::load(LINE))]);
        for (number, (pattern, threads, count)) in (1..).zip(lines) {
            let accesses = pattern.accesses(LINE + 0x1000 * number, threads, count, &mut random);
            synth = synth.accesses(accesses.into_iter().map(|it| Access { pc: it.pc + 0x100 * number, ..it }));
        }
        let recording = synth.to_bytes();
        let whole = report_with(&recording, &["--jobs", "1"]);
        prop_assert!(whole == report_with(&recording, &["--jobs", "5"]));
        let first = report_with(&recording, &["--top", "1"]);
        for key in ["outcome", "better_recording", "totals"] {
            prop_assert_eq!(&first[key], &whole[key]);
        }
        let summary = first["summary"].as_str().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let page = folder.path().join("report.html");
        stdout(run(&recording, &["report", "--top", "1", "--html", page.to_str().unwrap()]));
        for output in [stdout(run(&recording, &["report", "--top", "1"])), std::fs::read_to_string(page).unwrap()] {
            prop_assert!(words(&output).contains(summary), "no {summary:?} in {output}");
        }
    }
}
