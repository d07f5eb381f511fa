//! ELF files: their sections, symbols and relocations.

mod file;
mod got;
mod headers;
pub(crate) mod plt;
pub(crate) mod relocatable;
mod relocations;
mod symbols;
mod unpack;

pub use file::{Elf, build_id_of, exports_of};
pub(crate) use got::GotSlot;
pub(crate) use headers::{Section, build_id_note};
