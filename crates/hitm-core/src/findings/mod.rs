//! From judged lines to findings: one for each cause, ranked by time lost.

pub(crate) mod attribution;
mod cause_key;
pub(crate) mod causes;
pub(crate) mod code_key;
pub(crate) mod images;
pub(crate) mod listing;
pub(crate) mod pages;
pub(crate) mod pool;
pub(crate) mod ranking;
pub(crate) mod remote;
