//! `perf mem report`: memory samples, grouped by any of their properties and weighed by latency.
//!
//! 1. `facts` says which numbers of a sample the chosen fields need.
//! 2. `gather` sums the samples that agree in those, in one pass.
//! 3. `keys` labels each distinct value once, and ranks the labels.
//! 4. `table` merges the sums that agree in their labels, and sorts them.

mod breakdown;
mod facts;
mod gather;
mod keys;
mod listing;
mod table;

pub use breakdown::Breakdown;
pub use keys::Key;
pub use listing::{Listed, Listing};
pub use table::{Table, Values};

use super::labels::Labels;
use crate::analysis::caveats::no_memory_samples;
use crate::data_src::{DataSrc, op};
use crate::perf::sample::field;
use crate::symbols::SymbolPaths;
use crate::{Recording, Result, Sample};

/// A column of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// Something that the samples of a row agree in.
    Key(Key),
    /// The row's percentage of the table's weight. A sample's weight is its latency, or 1.
    Overhead,
    /// How many samples it has.
    Samples,
    /// Their summed weight.
    Period,
    /// Their mean latency.
    MeanLatency,
    /// Their mean instruction latency.
    MeanInstructionLatency,
    /// Their mean retire or pipeline latency.
    MeanStageLatency,
    /// The least latency that this percentage of them do not exceed.
    Percentile(u8),
    /// Its overhead, split by a part of `data_src`.
    Breakdown(Breakdown),
}

/// Which samples to use, and where to find names.
#[derive(Clone, Debug, Default)]
pub struct MemSelection {
    /// Whether to leave out all but stores.
    pub only_stores: bool,
    /// Whether to leave out all but loads.
    pub only_loads: bool,
    /// Whether to leave out the samples whose code has no symbol.
    pub only_named: bool,
    /// Where binaries and debug files are.
    pub symbols: SymbolPaths,
}

impl MemSelection {
    /// The sample's `data_src`, if it has one and is of a wanted operation.
    #[inline(always)]
    fn data_src(&self, sample: Sample) -> Option<DataSrc> {
        let word = match sample {
            Sample::Spe(_) => Some(sample.perf_data_src()).filter(|word| word.0 != 0)?,
            Sample::Record(record) => record.data_src()?,
        };
        let needed =
            (op::LOAD * u64::from(self.only_loads)) | (op::STORE * u64::from(self.only_stores));
        (word.op() & needed == needed).then_some(word)
    }
}

/// What the tables hold.
#[derive(Clone, Debug)]
pub struct MemOptions {
    /// The columns. Samples are grouped by the keys among them.
    pub columns: Vec<Field>,
    /// What rows are sorted by. Only fields that are among the columns count.
    pub order: Vec<Field>,
    /// Which samples to use.
    pub selection: MemSelection,
}

/// Everything that `mem report` shows. Its text is safe to print.
#[derive(Clone, Debug)]
pub struct Mem {
    /// The recorded machine's architecture, which decides what its further latencies mean.
    pub arch: Option<String>,
    /// How many samples the kernel lost.
    pub lost_samples: u64,
    /// One table for each event that has samples.
    pub tables: Vec<Table>,
    /// What limits the result.
    pub warnings: Vec<String>,
}

impl Recording {
    /// Counts as `perf mem report` does, on all threads of the current rayon pool.
    ///
    /// The result is the same for any number of threads.
    #[doc(hidden)]
    pub fn mem(&self, options: &MemOptions) -> Result<Mem> {
        let layout = facts::Layout::new(options);
        let labels = Labels::new(&self.timeline, &options.selection.symbols);
        let gathered = gather::gather(self, &labels, &layout, &options.selection)?;
        self.require_data_sources(gathered.all_samples, &gathered.faults)?;
        let names = self.events().iter().map(|event| &*event.name).chain([super::SPE_EVENT]);
        let tables = names.enumerate().filter_map(|(event, name)| {
            Table::new(name, gathered.sums(event, &layout), options, &labels)
        });
        let tables = tables.collect();
        let mut warnings = self.warnings(&gathered.faults, gathered.all_samples);
        warnings.extend(labels.warnings());
        let (arch, lost_samples) = (self.machine.arch.clone(), self.losses.samples);
        Ok(Mem { arch, lost_samples, tables, warnings })
    }

    fn require_data_sources(&self, samples: u64, faults: &crate::DecodeFaults) -> Result<()> {
        let has_sources = self.events().iter().any(|event| event.attr.samples(field::DATA_SRC));
        if samples > 0 && (has_sources || self.spe.is_some()) {
            return Ok(());
        }
        Err(no_memory_samples(self, samples, faults))
    }
}
