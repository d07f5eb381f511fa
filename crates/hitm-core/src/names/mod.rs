//! Names the data and the code of the findings and lines that are listed.

mod accesses;
mod by_callers;
mod callers;
mod crowding;
pub(crate) mod data_names;
pub(crate) mod describe;
mod home;
pub(crate) mod idioms;
mod label;
mod layout;
pub(crate) mod library;
pub(crate) mod objects;
mod picture;
pub(crate) mod profile;
mod reach;
pub(crate) mod sightings;
pub(crate) mod summing;
mod tenants;
mod title;
pub(crate) mod unnamed;
