//! The call chains under a row of `c2c report` or `mem report`.

pub(crate) mod chains;
pub(crate) mod frames;
pub(crate) mod options;
pub(crate) mod tree;
