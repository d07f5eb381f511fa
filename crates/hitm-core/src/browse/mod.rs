//! Other ways into a [`Report`](crate::report::Report), for those who browse it.

mod functions;
mod subject;

pub use functions::{Reader, Writer, readers};
pub use subject::{ByteUse, Subject};
