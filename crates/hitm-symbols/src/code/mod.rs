//! What code is called: symbol tables, frames, and the spelling of names.

mod demangle;
mod shorten;
mod table;

pub use demangle::demangle;
pub(crate) use demangle::{c_string, demangled};
pub use shorten::{brief, shorten, without_package};
pub(crate) use table::{
    Binding, PAGE, StoredName, SymbolKind, TableBuilder, TableRow, Variable, to_end_of_next_page,
};
pub use table::{Symbol, SymbolTable};

/// What is known about one code address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Code {
    /// The symbol that holds the address.
    pub symbol: Option<String>,
    /// The innermost function, then those that it was inlined into. Without DWARF this is one
    /// frame for the symbol, and without a symbol it is empty.
    pub frames: Vec<Frame>,
}

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Frame {
    /// The function, demangled.
    pub function: Option<String>,
    /// The source file's path, as the compiler saw it.
    pub file: Option<String>,
    /// The line of the instruction or, in outer frames, of the inlined call.
    pub line: Option<u32>,
}
