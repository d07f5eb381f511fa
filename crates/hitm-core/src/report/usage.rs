//! Findings and lines: who uses which bytes, and at what cost.

use std::fmt;
use std::ops::AddAssign;

use hitm_recording::{Node, Pid, Place, Tid};
use hitm_symbols::Frame;
use hitm_symbols::module::ModuleAddress;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::advice::Advice;
use super::fix::Fix;
use super::objects::HeapObject;
use super::picture::Picture;
use super::verdict::{Support, Verdict};

/// The lines with one cause, or the remote use of one mapping.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// What it is about, in a few words.
    pub what: String,
    /// The global variable.
    pub variable: Option<String>,
    /// The outermost struct.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The one or two fields that cause it, sorted and without indices. Those that are not of
    /// `type` start with their own type or variable.
    pub fields: Vec<String>,
    /// The file and line that declare the type or variable.
    pub declared: Option<String>,
    /// Whether the names come from the code, and not from the address.
    pub inferred: bool,
    /// How many lines it covers.
    pub line_count: u64,
    /// If it is about a lock, the functions that take it, costliest first.
    #[serde(default)]
    pub takers: Vec<Taker>,
    /// What to change.
    pub advice: Advice,
    /// The same as data, with its gain and its price. Reports saved before it was added lack it.
    #[serde(default)]
    pub fix: Option<Fix>,
    /// How its lines are used. The address, mapping and pair are those of the costliest.
    #[serde(flatten)]
    pub usage: Usage,
}

/// How a line, or all lines of a finding, are used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// The line's address in the lowest of `pids`.
    pub address: Address,
    /// For a line of a listed finding, that finding's position in [`super::Report::findings`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<usize>,
    /// Why it moves.
    pub verdict: Verdict,
    /// The share of its cost that is true sharing, if that can be told. The rest is false.
    pub true_share: Option<f64>,
    /// What shows that it is contended, if it is.
    #[serde(default)]
    pub evidence: Option<Support>,
    /// The time lost on it, over the time of all sampled accesses. It is no share of run time.
    /// For timer evidence, the share of kept samples that waited for it.
    pub share: f64,
    /// The summed latency of the loads and atomics.
    pub cycles: Option<u64>,
    /// Those that another core's cache served.
    pub transfers: Option<Transfers>,
    /// How many samples touched it.
    pub samples: u64,
    /// The processes that use it, sorted.
    pub pids: Vec<Pid>,
    /// The memory that holds it: a file, `heap`, `stack`, `anonymous memory` or `kernel memory`.
    pub mapping: Option<String>,
    /// Its offset in that file or mapping.
    pub mapping_offset: Option<Address>,
    /// The node whose memory holds it, if one node holds nearly all.
    pub home_node: Option<Node>,
    /// Whether that comes from anything but a physical address.
    pub home_node_inferred: bool,
    /// The nodes whose CPUs use it, sorted.
    pub user_nodes: Vec<Node>,
    /// Its samples by the node of the user and of the memory.
    pub routes: Vec<Route>,
    /// Where its loads and atomics were served.
    pub sources: Vec<SourceUse>,
    /// Its transfers in equal slices of the recording. Empty if that is not known.
    pub over_time: Vec<u64>,
    /// The other line of its aligned 128 bytes, if another thread uses that at the same time and
    /// either writes. Cores that fetch lines in pairs then fight over both.
    pub pair_interference: Option<Address>,
    /// The fields on the line, in order, as far as they are known.
    pub layout: Vec<FieldUse>,
    /// The objects on the line that were found while recording, by address.
    #[serde(default)]
    pub objects: Vec<HeapObject>,
    /// What all samples show of the line. Remote memory has none.
    #[serde(default)]
    pub picture: Option<Picture>,
    /// By offset, then cost.
    pub accesses: Vec<AccessUse>,
    /// How many cheaper accesses of a finding are not listed.
    pub omitted_accesses: u64,
}

/// A field on a line, and who uses it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldUse {
    /// Its first byte on the line.
    pub offset: u64,
    /// How many of its bytes are on the line.
    pub size: u64,
    /// The global variable.
    pub variable: Option<String>,
    /// The outermost struct.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The path inside it.
    pub field: Option<String>,
    /// Whether the names come from the code, and not from the address.
    pub inferred: bool,
    /// How many threads read it: on this line, or in a listed access to another of the finding's.
    pub readers: u64,
    /// How many write it.
    pub writers: u64,
    /// How many read it on this line.
    #[serde(default)]
    pub line_readers: u64,
    /// How many write it on this line.
    #[serde(default)]
    pub line_writers: u64,
    /// The positions of the listed accesses to it in [`Usage::accesses`].
    #[serde(default)]
    pub accesses: Vec<usize>,
}

/// A function of the user's that takes a lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Taker {
    /// The function and the line at which it does so, in a few words.
    pub code: String,
    /// The same in full.
    #[serde(flatten)]
    pub frame: Frame,
    /// What its taking and releasing cost, as [`Usage::share`].
    pub share: f64,
}

/// One way in which some code was reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Callers {
    /// How many samples had this chain.
    pub samples: u64,
    /// The nearest callers, innermost first.
    pub chain: Vec<String>,
}

/// The samples from one node's CPUs to one node's memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    /// The CPU's node.
    pub user_node: Option<Node>,
    /// The memory's node.
    pub home_node: Option<Node>,
    /// How many samples.
    pub samples: u64,
    /// The summed latency of their loads and atomics.
    pub cycles: u64,
}

/// The samples of one instruction at one offset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AccessUse {
    /// The offset in the line. Remote memory is listed by instruction alone.
    pub offset: Option<u64>,
    /// How many bytes the instruction touches.
    pub size: Option<u16>,
    /// What the instruction does.
    pub operation: Operation,
    /// Whether it is one of the two that a finding's lines are grouped by.
    pub is_cause: bool,
    /// The threads, sorted, with a 0 for the idle thread of each CPU. Empty for remote memory.
    pub tids: Vec<Tid>,
    /// Up to eight distinct names of those threads, sorted.
    pub thread_names: Vec<String>,
    /// Samples that the hardware reported as loads, or timer samples near this load.
    pub loads: u64,
    /// Likewise, stores.
    pub stores: u64,
    /// Samples of either kind that were atomic.
    pub atomics: u64,
    /// As [`Usage::share`].
    pub share: f64,
    /// The summed latency of the loads and atomics.
    pub cycles: Option<u64>,
    /// Their median latency.
    pub p50_cycles: Option<u32>,
    /// Their 99th percentile.
    pub p99_cycles: Option<u32>,
    /// Those that another core's cache served.
    pub transfers: Option<Transfers>,
    /// The instruction's address in one of the processes.
    pub ip: Address,
    /// The build ID of the file that holds it.
    pub build_id: Option<String>,
    /// The file that holds it.
    pub module: Option<String>,
    /// Its offset in that file, or its address in the kernel or in generated code.
    pub module_offset: Option<Address>,
    /// The same place, for [`hitm_symbols::Symbols`] of the recording's modules.
    #[serde(skip)]
    pub place: Option<ModuleAddress>,
    /// The innermost function and its source line.
    #[serde(flatten)]
    pub frame: Frame,
    /// The functions that it was inlined into, innermost first.
    pub inlined_into: Vec<Frame>,
    /// The best short name for the code: the first frame in the user's own source, be that one of
    /// the instruction's or of its commonest caller's.
    pub code: String,
    /// That frame, if there is one and it has a name.
    #[serde(default)]
    pub own_frame: Option<Frame>,
    /// Whether that is the caller of like accesses, as no sample showed this one's.
    #[serde(default)]
    pub code_inferred: bool,
    /// Whether the data is a lock.
    #[serde(default)]
    pub is_lock: bool,
    /// Its commonest callers, if the samples have call chains.
    pub callers: Vec<Callers>,
    /// The global variable.
    pub variable: Option<String>,
    /// The outermost struct.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The path inside it.
    pub field: Option<String>,
    /// The offset in that struct.
    pub type_offset: Option<u64>,
    /// Whether the names of the data come from the code, and not from the address.
    pub inferred: bool,
}

impl AccessUse {
    /// [`Self::code`] without its file and line.
    pub fn function_name(&self) -> &str {
        let frames = self.own_frame.iter().chain([&self.frame]).chain(&self.inlined_into);
        let named = frames
            .filter_map(|frame| frame.function.as_deref())
            .filter(|name| self.code.starts_with(name));
        named.max_by_key(|name| name.len()).unwrap_or(&self.code)
    }
}

/// What an instruction does to the data.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    /// It only reads.
    #[default]
    Read,
    /// It only writes.
    Write,
    /// It does both, but not as one step.
    Update,
    /// It does both as one step.
    Atomic,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Update => "update",
            Self::Atomic => "atomic",
        })
    }
}

/// Loads and atomics that another core's cache served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Transfers {
    /// From the same node.
    pub local: u64,
    /// From another node.
    pub remote: u64,
}

impl Transfers {
    /// Both together.
    pub fn total(self) -> u64 {
        self.local.saturating_add(self.remote)
    }
}

impl AddAssign for Transfers {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.local += other.local;
        self.remote += other.remote;
    }
}

/// The loads and atomics that one source served.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceUse {
    /// Where.
    pub source: Place,
    /// Whether these count as transfers.
    pub transfer: bool,
    /// Whether the hardware said that the line was modified.
    pub modified: bool,
    /// How many.
    pub count: u64,
    /// Their share of all in the same list.
    pub share: f64,
    /// Their summed latency.
    pub cycles: u64,
    /// Their mean latency.
    pub mean_cycles: u64,
}

/// An address or offset. It is hexadecimal text in JSON, where numbers lose bits above 2^53.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(pub u64);

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        u64::from_str_radix(text.trim_start_matches("0x"), 16).map(Self).map_err(de::Error::custom)
    }
}
