//! What limits a report, as values and in words.

use std::fmt;

use hitm_support::text::wording::{count, percent, thousands};
use hitm_symbols::ModuleNote;
use serde::Deserialize;

/// A warning or a note. It displays as a sentence, and JSON holds that.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
#[non_exhaustive]
pub enum Caveat {
    /// One of the reader's own warnings, about what was lost, damaged or could not be decoded.
    Input(String),
    /// A binary or a debug file is missing, wrong or unverified.
    Module(ModuleNote),
    /// Only the samples that pass the filters were used.
    Filtered,
    /// So many lines have no verdict, since their samples have no threads.
    NoThreads(u64),
    /// The processor does not report modified lines.
    NoModifiedLines,
    /// Every core is taken to be of the first one's kind.
    OnlyFirstCore,
    /// What a core's data sources do not tell apart.
    CoreQuirk(String),
    /// There are several processes, and not the mappings of their data.
    NoDataMappings,
    /// Only misses have a latency.
    OnlyMissLatencies,
    /// No sample has a latency.
    NoLatencies,
    /// Loads of under so many cycles were dropped while recording.
    FastLoadsDropped(u64),
    /// So were stores.
    FastAccessesDropped(u64),
    /// So many samples have no data address.
    WithoutAddress(u64),
    /// So many operations never retired.
    Speculative(u64),
    /// So many samples are at the latency counter's limit.
    Saturated(u64),
    /// The timer took only so many samples a second.
    SlowTimer(u64),
    /// This share of the timer's samples is in this file, whose build is not at hand.
    UnreadBinary(f64, String),
    /// This share is in a JVM's interpreter.
    Interpreted(f64),
    /// This share is in generated code that has no copy.
    GeneratedCode(f64),
    /// This share is in the kernel, whose code is not at hand, or in its modules.
    UnreadKernel(f64),
    /// This share is in the kernel, or in 32-bit or unmapped code.
    OutsideBinaries(f64),
    /// This share waits at this place in the code, for an address that no register kept.
    LostAddress(f64, String),
    /// Addresses were recovered from this file, which no build ID vouches for.
    UnverifiedAddresses(String),
    /// A timer's shares are of waiting.
    WaitingIsNoGain,
    /// A sentence from a saved report.
    Saved(String),
}

impl From<String> for Caveat {
    fn from(text: String) -> Self {
        Self::Saved(text)
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Caveat::*;
        let blind = |share: &f64| format!("{} of the samples show no addresses", percent(*share));
        let dropped = |what, cycles| {
            format!("a latency filter dropped {what} of under {cycles} cycles while recording")
        };
        f.write_str(&match self {
            Input(text) | CoreQuirk(text) | Saved(text) => text.clone(),
            Module(note) => note.to_string(),
            Filtered => "only samples that pass the filters were used, so a line's other users may be missing".into(),
            NoThreads(lines) => format!("no verdict for {}: the recording does not say which threads ran", count(*lines, "line")),
            NoModifiedLines => "AMD Zen 3 never reports a line as modified, so transfers inside a node cannot be counted".into(),
            OnlyFirstCore => "the recording identifies only its first CPU; on a machine with mixed cores, sources are unreliable".into(),
            NoDataMappings => "it was made without -d, so lines that processes share may be missed".into(),
            OnlyMissLatencies => "only loads that missed the first-level cache have a latency, so costs, means and percentiles are of those alone".into(),
            NoLatencies => "the samples have no latencies, so costs are estimates from counts of transfers".into(),
            FastLoadsDropped(cycles) => dropped("loads", cycles),
            FastAccessesDropped(cycles) => dropped("loads and stores", cycles),
            WithoutAddress(samples) => format!("{} without a data address: in the totals, but on no line", count(*samples, "sample")),
            Speculative(samples) => format!("{} left out", count(*samples, "speculative operation")),
            Saturated(samples) => format!("{} at the latency counter's limit: the real cost is higher", count(*samples, "sample")),
            SlowTimer(rate) => format!("at {} samples a second, threads that take turns can look like rivals; use 10,000", thousands(*rate)),
            UnreadBinary(share, file) => format!("{}: that takes the very build of {file} that ran, for x86-64 or AArch64. Pass it with --symfs, or record again", blind(share)),
            Interpreted(share) => format!("{}: they are in Java methods that were not compiled yet", blind(share)),
            GeneratedCode(share) => format!("{}: they are in generated code that the recording has no copy of", blind(share)),
            UnreadKernel(share) => format!("{}: they are in the kernel. Outside its modules, --vmlinux gives them", blind(share)),
            OutsideBinaries(share) => format!("{}: they are in the kernel, or in 32-bit or unmapped code", blind(share)),
            LostAddress(share, place) => format!("{} of the samples wait at {place}, for an address that no register kept", percent(*share)),
            UnverifiedAddresses(file) => format!("the recording has no build ID for {file}; if that has changed since, every address from it is wrong"),
            WaitingIsNoGain => "a share of waiting is no promise of a speed-up: measure the fix".into(),
        })
    }
}
