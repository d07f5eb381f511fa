//! `hitm fix`: each patch is applied, built and run, and each doubt gives advice and no patch.

mod c;
mod cpp;
mod files;
mod go;
mod project;
mod rust;
