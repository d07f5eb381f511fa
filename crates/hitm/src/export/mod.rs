//! Tables for other programs to query. `docs/export.md` describes them.

mod column;
mod csv;
pub mod findings;
#[cfg(feature = "parquet")]
mod parquet;
pub mod samples;

use std::fs::File;

use anyhow::{Context, Result};

use crate::files::replacing::{FileKind, start_of};
use crate::files::staged::Staged;
use column::{Column, ReadPart};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    #[cfg(feature = "parquet")]
    #[default]
    Parquet,
    #[cfg_attr(not(feature = "parquet"), default)]
    Csv,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            #[cfg(feature = "parquet")]
            Self::Parquet => "parquet",
            Self::Csv => "csv",
        }
    }

    pub fn kind(self) -> FileKind {
        let recognises = match self {
            #[cfg(feature = "parquet")]
            Self::Parquet => parquet::is_exported,
            Self::Csv => has_exported_headings,
        };
        FileKind { name: "a table that hitm exported", recognises }
    }

    /// About how many rows each part of a table should have.
    pub fn part_rows(self) -> u64 {
        match self {
            #[cfg(feature = "parquet")]
            Self::Parquet => parquet::PART_ROWS,
            Self::Csv => csv::PART_ROWS,
        }
    }
}

/// A table that is being written.
pub struct Table<'a, R> {
    file: &'a Staged,
    columns: &'a [Column<'a, R>],
    #[cfg(feature = "parquet")]
    parquet: Option<parquet::Writer<'a>>,
}

impl<'a, R> Table<'a, R> {
    pub fn new(format: Format, file: &'a Staged, columns: &'a [Column<'a, R>]) -> Result<Self> {
        let failed = || file.cannot_write();
        Ok(match format {
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                let parquet = Some(parquet::Writer::new(file, columns).with_context(failed)?);
                Self { file, columns, parquet }
            }
            Format::Csv => {
                csv::write_headings(file.file(), columns).with_context(failed)?;
                Self {
                    file,
                    columns,
                    #[cfg(feature = "parquet")]
                    parquet: None,
                }
            }
        })
    }

    /// Adds the rows of some parts in order. Threads of the current pool read and encode one each.
    pub fn write<P: Send, F: ReadPart<P, R>>(
        &mut self,
        parts: Vec<P>,
        new_reader: impl Fn() -> F + Sync,
    ) -> Result<()> {
        #[cfg(feature = "parquet")]
        if let Some(parquet) = &mut self.parquet {
            return parquet.write(self.columns, parts, new_reader);
        }
        csv::write(self.file, self.columns, parts, new_reader)
    }

    pub fn finish(self) -> Result<()> {
        #[cfg(feature = "parquet")]
        if let Some(parquet) = self.parquet {
            parquet.finish().with_context(|| self.file.cannot_write())?;
        }
        Ok(())
    }
}

/// Columns are only ever added, so an earlier release's are all among today's.
fn has_exported_headings(file: &File) -> bool {
    let (samples, findings) = (samples::columns(None), findings::columns(None));
    let known = Vec::from_iter(samples.iter().map(|it| it.0).chain(findings.iter().map(|it| it.0)));
    start_of(file).split_once('\n').is_some_and(|(headings, _)| {
        headings.starts_with("schema_version,host,core,")
            && headings.split(',').all(|heading| known.contains(&heading))
    })
}
