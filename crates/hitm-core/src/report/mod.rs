//! The result of an analysis. Every output is a rendering of it, and it is the JSON schema.
//!
//! All text in it is safe to print.

mod advice;
mod caveat;
mod fix;
mod folding;
mod objects;
mod outcome;
mod picture;
mod separation;
mod summary;
mod usage;
mod verdict;

use std::collections::BTreeMap;

use hitm_recording::{Losses, Node, Sampling};
pub use hitm_symbols::Frame;
pub use hitm_symbols::naming::Language;
use serde::{Deserialize, Serialize, Serializer};

pub use crate::advice::{Neighbours, Partition, Rules};
pub use crate::names::idioms::opaque_name;
pub use advice::Advice;
pub use caveat::Caveat;
pub use fix::{AlignedGlobal, Arrangement, Array, Fix, FixKind, NewLayout, PlacedMember};
pub use folding::{Fold, Parties, TRIFLE, merged_path};
pub use objects::HeapObject;
pub use outcome::{BlindSpot, Outcome};
pub use picture::{Extent, FunctionLane, Mark, Marks, Picture, ThreadLane};
pub use separation::{Growth, Separation};
pub(crate) use summary::{waiting, waste};
pub use usage::*;
pub use verdict::{EvidenceKind, Strength, Support, Verdict};

/// The version of the JSON form. Keys may be added within a version.
pub const SCHEMA: u32 = 1;

/// What the cores fight over in one recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// See [`SCHEMA`].
    pub schema: u32,
    /// What the results rest on.
    pub evidence: Evidence,
    /// What each `share` is a measure of.
    #[serde(default)]
    pub cost: CostMeasure,
    /// Whether contention was found and, if not, what that is worth.
    pub outcome: Outcome,
    /// Why the recording cannot tell, if that is the outcome.
    #[serde(default)]
    pub blind_spot: Option<BlindSpot>,
    /// The outcome in a sentence or two.
    pub summary: String,
    /// How to make a recording that can tell more, if this one is not enough.
    pub better_recording: Option<String>,
    /// The recording.
    pub recording: Overview,
    /// What was lost, damaged or assumed.
    pub warnings: Vec<Caveat>,
    /// What else a reader should know.
    pub notes: Vec<Caveat>,
    /// Sums over all memory samples.
    pub totals: Totals,
    /// What the findings' data could not be named for.
    pub unnamed: Unnamed,
    /// The causes, costliest first.
    pub findings: Vec<Finding>,
    /// Lines that are contended or saw a transfer, costliest first. Contended ones are chosen before any other.
    pub lines: Vec<Usage>,
}

/// The part of the listed findings that has no variable or type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unnamed {
    /// Its share of the cost of their listed accesses.
    pub share: f64,
    /// The binaries that would name it if they, or their DWARF, were at hand. Costliest first.
    pub files: Vec<String>,
    /// Those of them whose recorded build is not at hand.
    #[serde(default)]
    pub missing: Vec<String>,
}

/// What a report rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Evidence {
    /// Memory samples, in which the hardware says where each load was served.
    Hardware,
    /// Timer samples, whose registers show what threads waited for, but not why. There are no
    /// cycles, transfers or sources, and each share is one of [`TimerSamples::kept`].
    Timer,
}

/// What the shares in a report measure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CostMeasure {
    /// All sampled latency, as in a saved report that does not say.
    #[default]
    Latency,
    /// The latency above that of a hit, weighted by each sample's period.
    TimeLost,
}

/// What a recording's timer samples had to show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimerSamples {
    /// Those taken while another thread was running, or by a thread whose atomic crosses the end of
    /// a line. No others are used.
    pub kept: u64,
    /// How much of the time threads really ran together, as a share of all samples.
    pub together: f64,
    /// The kept samples that waited for an access whose address was recovered.
    pub with_address: u64,
    /// Those that waited for an access whose address was lost.
    pub without_address: u64,
    /// Those in code that could not be read.
    pub without_code: u64,
    /// The part of those that has the kernel's registers, but lacks its code.
    #[serde(default)]
    pub in_unread_kernel: u64,
}

impl TimerSamples {
    /// The kept samples, apart from the kernel's where its code is not at hand. A recording that
    /// leaves the kernel out has the same.
    pub(crate) fn searched(&self) -> u64 {
        self.kept.saturating_sub(self.in_unread_kernel)
    }

    /// Whether most of those are in code that could not be read.
    pub(crate) fn is_mostly_unread(&self) -> bool {
        self.without_code.saturating_sub(self.in_unread_kernel) > self.searched() / 2
    }
}

/// The machine and how it was sampled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// The machine's name.
    pub hostname: Option<String>,
    /// Its processor or cores.
    pub processor: Option<String>,
    /// How many CPUs were online.
    pub cpus: Option<u32>,
    /// Its NUMA nodes.
    pub nodes: Vec<Node>,
    /// The size of a cache line in bytes.
    pub line_size: u64,
    /// The time from the first memory sample to the last.
    pub seconds: Option<f64>,
    /// How memory accesses were sampled.
    pub sampling: Sampling,
    /// What was dropped while recording.
    pub losses: Losses,
    /// Whether the end of the run is missing, through a size limit or an incomplete file.
    #[serde(default)]
    pub cut_short: bool,
    /// The filters that samples had to pass, as flags.
    pub filter: Option<String>,
    /// For timer evidence, what the samples had to show.
    pub timer: Option<TimerSamples>,
}

/// Sums over all memory samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// Memory or timer samples, each once.
    pub samples: u64,
    /// Those that the hardware reported as loads, or kept timer samples that waited for one.
    pub loads: u64,
    /// Likewise, stores.
    pub stores: u64,
    /// Those of either kind that were atomic.
    pub atomics: u64,
    /// Operations that never retired. They are in no other count.
    pub speculative: u64,
    /// The summed latency of loads and atomics.
    pub cycles: Option<u64>,
    /// Loads and atomics that another core's cache served.
    pub transfers: Option<Transfers>,
    /// Where loads and atomics were served.
    pub sources: Vec<SourceUse>,
    /// How many lines are contended or saw a transfer, by verdict.
    pub lines: BTreeMap<Verdict, u64>,
    /// How many findings there are, listed or not.
    pub findings: u64,
}

macro_rules! serialize_as_displayed {
    ($($name:ty),*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}
serialize_as_displayed!(Address, Advice, Caveat, Marks);
