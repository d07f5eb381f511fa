//! What the user asks to see.

use super::columns::ColumnChoice;
use super::itrace::Itrace;
use crate::symbols::SymbolPaths;

/// What to list.
#[derive(Clone, Debug, Default)]
pub struct ScriptOptions {
    /// The fields of each line.
    pub columns: ColumnChoice,
    /// The samples to make of SPE records.
    pub itrace: Itrace,
    /// Whether to leave out call chains.
    pub hide_call_chains: bool,
    /// Where to look for names.
    pub symbols: SymbolPaths,
}
