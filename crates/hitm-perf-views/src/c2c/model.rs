//! A line that is shown, and its rows. Their text is safe to print.
//!
//! Each is a record of its own, since there can be too many of either for memory.

use hitm_recording::{Pid, Tid};
use hitm_support::sorting::{Decoder, Encode};
use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::options::Grouping;
use crate::names::labels::NO_OBJECT;

/// The sorted lists: one of the lines, and one in which each line's rows follow it.
pub const LINES: usize = 0;
pub const PARETO: usize = 1;

/// What decides a line's place: its metric, which descends, then its process and its address, and
/// last the two words of its location.
#[derive(Clone, Copy)]
pub struct Rank(pub [u64; 5]);

impl Rank {
    /// Starts a record afresh.
    fn start(self, is_row: bool, record: &mut Vec<u8>) -> &mut Vec<u8> {
        let [metric, rest @ ..] = self.0;
        record.clear();
        rest.into_iter().fold(record.descending(metric), Encode::number).number(is_row.into())
    }
}

/// Reads what a record starts with, and says whether it is a row's.
pub fn is_row(record: &mut Decoder) -> bool {
    record.descending();
    (0..4).for_each(|_| _ = record.number());
    record.number() != 0
}

/// A cache line, or an aligned pair of them.
#[derive(Serialize, Deserialize)]
pub struct SharedLine<'a> {
    /// Its address in its first sample.
    pub address: u64,
    #[serde(borrow)]
    pub home: Home<'a>,
    /// Sums over all its samples, also those of rows that are not shown.
    pub counts: Counts,
}

impl SharedLine<'_> {
    pub fn encode(&self, rank: Rank, record: &mut Vec<u8>) {
        rank.start(false, record).value(self);
    }
}

/// Where some samples' memory is.
#[derive(Serialize, Deserialize)]
pub struct Home<'a> {
    /// The nodes that hold it, as far as the recording says.
    pub nodes: &'a [u8],
    /// More than one means that its page moved.
    pub physical_lines: u64,
}

/// The samples of a line that agree in a key. What they need not agree in is that of the first.
#[derive(Serialize, Deserialize)]
pub struct Row<'a> {
    pub offset: u64,
    #[serde(borrow)]
    pub home: Home<'a>,
    pub pid: Pid,
    pub tid: Tid,
    /// The thread's last name, if rows are told apart by thread.
    pub command: &'a str,
    pub ip: u64,
    /// The number of its [`RowCode`].
    pub code: u32,
    pub records: u64,
    /// For each counter of a banner, its own count and its line's.
    pub parts: [(u64, u64); 5],
    /// The mean latencies of remote transfers, local transfers and other loads, or 0.
    pub cycles: [f64; 3],
    pub cpu_count: usize,
    /// The text for the nodes that use it.
    pub users: &'a [u8],
}

impl<'a> Row<'a> {
    /// Writes it so that it follows its line, in perf's order of rows, down to its processes that
    /// descend where all else ascends. `weights` descend, and `object` names its module.
    pub fn encode(
        &self,
        (rank, weights): (Rank, [u64; 2]),
        grouping: &[Grouping],
        object: impl Fn() -> String,
        record: &mut Vec<u8>,
    ) {
        rank.start(true, record).number(self.offset).descending(weights[0]).descending(weights[1]);
        for grouping in grouping {
            match grouping {
                Grouping::Process => record.descending(self.pid.0.into()),
                Grouping::Thread => record.number(self.tid.0.into()),
                Grouping::Instruction => record.number(self.ip),
                Grouping::Object => record.number((object() == NO_OBJECT).into()).text(&object()),
            };
        }
        record.number(self.ip).number(self.tid.0.into()).value(self);
    }

    /// Reads on from where [`is_row`] ends.
    pub fn decode(mut record: Decoder<'a>, grouping: &[Grouping]) -> Self {
        _ = (record.number(), record.descending(), record.descending());
        for grouping in grouping {
            match grouping {
                Grouping::Process => _ = record.descending(),
                Grouping::Thread | Grouping::Instruction => _ = record.number(),
                Grouping::Object => _ = (record.number(), record.text()),
            }
        }
        _ = (record.number(), record.number());
        record.value()
    }
}

/// The names of an instruction.
pub struct RowCode {
    /// Its mode and function, such as `[.] main`.
    pub symbol: String,
    pub object: String,
    /// Its place in the source, if that was asked for.
    pub source: String,
}
