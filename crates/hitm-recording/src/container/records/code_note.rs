//! The note that holds generated code.

use std::ops::Range;

use hitm_symbols::jit::CodeCopy;
use serde::{Deserialize, Serialize};

/// Says what code a process had at some addresses, until a later note says otherwise.
///
/// Its fields are stored in order, in postcard's wire format. Other fields need another kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeNote {
    /// The process.
    pub pid: u32,
    /// From when it holds, in nanoseconds.
    pub since: u64,
    /// Where it holds. The copy may reach further, to show what leads there.
    pub addresses: Range<u64>,
    /// The code, or `None` if it is no longer known.
    pub copy: Option<CodeCopy>,
}

impl CodeNote {
    /// Its kind among notes.
    pub const KIND: u32 = 32;
    /// Leaves room in a record for the headers.
    const LARGEST: usize = 65_000;

    /// What to store, unless no record has room for it.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        Some(postcard::to_slice(self, &mut [0; Self::LARGEST]).ok()?.to_vec())
    }

    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
