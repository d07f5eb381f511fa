//! Reads `perf.data`: from the container, through the timeline of threads and mappings, to samples.
//!
//! `hitm-core` re-exports the part that other programs should use.

mod bundle;
pub mod container;
mod error;
mod filter;
pub mod line_filter;
mod model;
pub mod objects;
mod open;
mod overview;
mod recording;
pub mod spe;
mod stream;
mod surveys;
pub mod timeline;
pub mod timer;

pub use bundle::Bundle;
pub use container::{
    CodeNote, Event, Format, UNFINISHED_MARK, appended_notes_mark, size_limit_mark, thinning_mark,
};
pub use error::{Error, Result};
pub use filter::options::{Filter, Numbers, Times};
pub use filter::selection::Selection;
pub use model::access::{Access, AccessKind};
use model::address::PointerTags;
pub use model::address::{PAGE_SIZE, is_kernel};
use model::constants::kernel_constants;
pub use model::damage::{Damage, DecodeFaults};
pub use model::data_src::{self, DataSrc};
use model::dialect::{Dialect, Meaning};
pub use model::ids::{Cpu, Nanos, Node, Pid, Tid};
pub use model::losses::Losses;
use model::machine::MAX_CPUS;
pub use model::machine::{LineSize, Machine};
pub use model::source::{Place, Source};
pub use model::time_span::TimeSpan;
pub use open::ReadOptions;
pub use overview::info::{EventInfo, Info};
pub use overview::no_samples::{RECORD_COMMAND, no_memory_samples};
pub use overview::sampling::Sampling;
pub use recording::Recording;
pub use stream::{InFile, RecordSample, Sample, SpeSample, Stream, StreamReader, Stretch, Visitor};
pub use timeline::Timeline;
