//! From evidence to a verdict for each line. Start at [`judge`].

pub(crate) mod conflicts;
mod excerpt;
mod grouping;
mod history;
pub(crate) mod judge;
pub(crate) mod judged;
pub(crate) mod line_list;
pub(crate) mod locks;
mod moves;
mod near;
mod outline;
mod ownership;
mod rivals;
mod split;
