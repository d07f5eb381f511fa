//! The user's source, as trees of tokens.
//!
//! No grammar is applied. C and C++ do not parse until their macros are expanded, and what Rust's
//! macros enclose does not either, but a use of a type inside a macro counts like any other.

mod file;
mod folder;
mod lexer;
mod token;

pub use file::{File, Syntax};
pub use folder::Folder;
pub use token::{Token, list, outside_angles, spelling};
