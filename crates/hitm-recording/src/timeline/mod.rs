//! Which threads, address spaces and mappings existed when.
//!
//! The timeline is built once and never changes, so samples can be looked up in any order.

mod copies;
mod cursor;
mod images;
mod lookup;
mod mapping;
mod memory;
mod ranges;
mod replay;
mod switches;
mod versions;

pub use cursor::MappingCursor;
pub use lookup::Timeline;
pub use mapping::Mapping;
pub use memory::{Location, Memory, Region, Space};
pub(crate) use ranges::RangeSet;
pub(crate) use replay::doubts::{Comparisons, Doubts, View};
pub(crate) use replay::history::{Change, History};
pub(crate) use replay::map_record::{FileId, MapRecord};
pub(crate) use switches::{Schedule, Switch};
