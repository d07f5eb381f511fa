//! What a table is made of, in any format.

use anyhow::Result;
use serde::Serialize;

/// Columns may be added within a version, but none changes its meaning.
pub(super) const SCHEMA_VERSION: i32 = 1;

/// A column's name, and how to read it from a row.
pub struct Column<'a, R>(pub(super) &'static str, pub(super) Cell<'a, R>);

pub(super) enum Cell<'a, R> {
    Bool(fn(&R) -> Option<bool>),
    Int(fn(&R) -> Option<i32>),
    /// A count, or a word of bits. Not every engine has bit operations for unsigned numbers.
    Long(fn(&R) -> Option<u64>),
    Address(fn(&R) -> Option<u64>),
    Double(fn(&R) -> Option<f64>),
    Text(fn(&R) -> Option<&str>),
    /// A text that outlives the rows, which share few.
    Name(fn(&R) -> Option<&'a str>),
    List(fn(&R) -> &[String]),
    /// The same text in every row.
    Constant(Option<&'a str>),
}

/// Passes on the rows of a part of a table, some at a time. Each thread has a reader of its own.
pub trait ReadPart<P, R>: FnMut(P, &mut dyn FnMut(&[R])) -> Result<()> {}

impl<P, R, F: FnMut(P, &mut dyn FnMut(&[R])) -> Result<()>> ReadPart<P, R> for F {}

/// What the JSON report calls a variant of an enum.
pub(super) fn json_name(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().expect("a variant without data is a string").into()
}
