//! Names the data and the code of the findings and lines that are listed.

mod accesses;
mod callers;
pub(crate) mod data_names;
pub(crate) mod describe;
mod home;
mod label;
mod layout;
mod objects;
mod picture;
pub(crate) mod profile;
mod title;
pub(crate) mod unnamed;
