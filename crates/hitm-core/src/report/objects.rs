//! The objects on a line, as they were found in the running process.

use std::fmt;

use hitm_support::text::wording::{count, thousands};
use hitm_symbols::{Frame, without_package};
use serde::{Deserialize, Serialize};

use super::Address;

/// One allocation, or one object of a managed heap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeapObject {
    /// Its first byte.
    pub start: Address,
    /// Its bytes.
    pub size: u64,
    /// Whether that is what the program asked for, and not what the allocator rounded it up to.
    pub size_is_exact: bool,
    /// The largest power of two, up to 4,096, that its start is a multiple of.
    pub alignment: u64,
    /// The Java class, or the C++ class whose virtual table is at its start.
    pub class: Option<String>,
    /// Its type, or that of its elements, by the debug information.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// How many elements it has room for, if it is an array and its size tells.
    pub count: Option<u64>,
    /// The pointer that leads to it from a global variable, such as `threads[3].queue`.
    pub global: Option<String>,
    /// The program's own code that allocated it, with `hitm record --allocations`.
    pub allocated: Option<String>,
    /// That code's function, full path and line.
    pub allocated_at: Option<Frame>,
    /// Its nearest callers in the program's own code, innermost first, where they were recorded.
    pub allocated_from: Vec<String>,
    /// Whether an access that is listed falls in it.
    pub is_used: bool,
}

impl fmt::Display for HeapObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { start, alignment, .. } = self;
        write!(f, "{} at {start}, aligned to {alignment}", count(self.size, "byte"))?;
        match (&self.type_name, self.count, &self.class) {
            (Some(name), Some(count), _) => write!(f, ": {} of `{name}`", thousands(count))?,
            (Some(name), None, _) | (None, _, Some(name)) => {
                write!(f, ": `{}`", without_package(name))?
            }
            (None, _, None) => {}
        }
        self.global.iter().try_for_each(|global| write!(f, ", held by `{global}`"))?;
        self.allocated.iter().try_for_each(|code| write!(f, ", allocated in `{code}`"))?;
        self.allocated_from.iter().take(1).try_for_each(|code| write!(f, " from `{code}`"))
    }
}
