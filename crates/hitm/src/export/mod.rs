//! Tables for other programs to query. `docs/export.md` describes them.

mod column;
mod csv;
pub mod findings;
#[cfg(feature = "parquet")]
mod parquet;
pub mod samples;

use anyhow::{Context, Result};
use column::{Column, Encoder};

use crate::staged::Staged;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[cfg(feature = "parquet")]
    #[default]
    Parquet,
    #[cfg_attr(not(feature = "parquet"), default)]
    Csv,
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
