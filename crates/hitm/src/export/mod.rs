//! Tables for other programs to query. `docs/export.md` describes them.

mod csv;
pub mod findings;
#[cfg(feature = "parquet")]
mod parquet;
pub mod samples;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::staged::Staged;

/// Columns may be added within a version, but none changes its meaning.
const SCHEMA_VERSION: i32 = 1;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[cfg(feature = "parquet")]
    #[default]
    Parquet,
    #[cfg_attr(not(feature = "parquet"), default)]
    Csv,
}

/// A column's name, and how to read it from a row.
pub struct Column<'a, R>(&'static str, Cell<'a, R>);

enum Cell<'a, R> {
    Bool(fn(&R) -> Option<bool>),
    Int(fn(&R) -> Option<i32>),
    /// A count, or a word of bits. Not every engine has bit operations for unsigned numbers.
    Long(fn(&R) -> Option<u64>),
    Address(fn(&R) -> Option<u64>),
    Double(fn(&R) -> Option<f64>),
    Text(fn(&R) -> Option<&str>),
    List(fn(&R) -> &[String]),
    /// The same text in every row.
    Constant(Option<&'a str>),
}

/// Writes a table in one format.
trait Encoder<R> {
    fn write(&mut self, rows: &[R]) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}

/// Writes a table a batch of rows at a time, on all threads of the current pool.
pub struct Writer<'a, R> {
    file: &'a Staged,
    encoder: Box<dyn Encoder<R> + 'a>,
}

impl<R> Writer<'_, R> {
    pub fn write(&mut self, rows: &[R]) -> Result<()> {
        self.encoder.write(rows).with_context(|| self.file.cannot_write())
    }

    pub fn finish(self) -> Result<()> {
        self.encoder.finish().with_context(|| self.file.cannot_write())
    }
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            #[cfg(feature = "parquet")]
            Self::Parquet => "parquet",
            Self::Csv => "csv",
        }
    }

    pub fn writer<'a, R: Sync>(
        self,
        file: &'a Staged,
        columns: &'a [Column<R>],
    ) -> Result<Writer<'a, R>> {
        let start = || -> Result<Box<dyn Encoder<R>>> {
            Ok(match self {
                #[cfg(feature = "parquet")]
                Self::Parquet => Box::new(parquet::Table::new(file.file(), columns)?),
                Self::Csv => Box::new(csv::Table::new(file.file(), columns)?),
            })
        };
        Ok(Writer { file, encoder: start().with_context(|| file.cannot_write())? })
    }
}

/// What the JSON report calls a variant of an enum.
fn json_name(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().expect("a variant without data is a string").into()
}
