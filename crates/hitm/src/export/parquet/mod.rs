//! A table as Parquet. One thread makes each row group.
//!
//! The library writes the file, but not the pages: its column writer takes several times as long.

mod chunk;
mod encodings;
#[cfg(test)]
mod tests;
mod texts;

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use hitm_support::budget;
use hitm_support::parallel::{Flush, make_in_turn};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use super::column::{Cell, Column, ReadPart};
use crate::files::staged::Staged;
use chunk::{Chunk, Encoded, Tools};

/// DuckDB's own row groups have this many rows.
pub const PART_ROWS: u64 = 120 << 10;
/// A part is one row group, unless it is much longer than it should be.
const MOST_GROUP_ROWS: usize = 2 * PART_ROWS as usize;
/// Each holds a row group and its dictionaries.
const MOST_THREADS: usize = 6;
/// Other programs give the schema a name of their own when they write a table anew.
const SCHEMA_NAME: &str = "hitm";

type RowGroup = Vec<Encoded>;

pub fn is_exported(file: &File) -> bool {
    let footer = ParquetMetaDataReader::new().parse_and_finish(file);
    footer.is_ok_and(|footer| footer.file_metadata().schema().name() == SCHEMA_NAME)
}

pub struct Writer<'a> {
    staged: &'a Staged,
    file: SerializedFileWriter<&'a File>,
}

impl<'a> Writer<'a> {
    pub fn new<R>(staged: &'a Staged, columns: &[Column<R>]) -> Result<Self> {
        Ok(Self { staged, file: begin(staged.file(), columns).map_err(cause)? })
    }

    pub fn write<R, P: Send, F: ReadPart<P, R>>(
        &mut self,
        columns: &[Column<R>],
        parts: Vec<P>,
        new_reader: impl Fn() -> F + Sync,
    ) -> Result<()> {
        let schema = &self.file.schema_descr().clone();
        let new_maker = || {
            let (mut read, mut open) = (new_reader(), OpenGroup::new(schema, columns));
            move |part, groups: &mut Vec<RowGroup>, flush: Flush<RowGroup>| {
                read(part, &mut |rows| {
                    open.add(rows);
                    if open.rows >= MOST_GROUP_ROWS {
                        groups.extend(open.close());
                        let held: usize = groups.iter().flatten().map(|it| it.0.len()).sum();
                        if held > budget::EXPORT / MOST_THREADS / 2 {
                            flush(groups);
                        }
                    }
                })?;
                groups.extend(open.close());
                Ok(())
            }
        };
        make_in_turn(parts, MOST_THREADS, new_maker, |groups| {
            let written = groups.iter().try_for_each(|group| append(&mut self.file, group));
            written.map_err(cause).with_context(|| self.staged.cannot_write())
        })
    }

    pub fn finish(self) -> Result<()> {
        self.file.close().map(drop).map_err(cause)
    }
}

struct OpenGroup<'a, R> {
    chunks: Vec<Chunk<'a, R>>,
    tools: Tools,
    rows: usize,
}

impl<'a, R> OpenGroup<'a, R> {
    fn new(schema: &SchemaDescriptor, columns: &'a [Column<'a, R>]) -> Self {
        let chunks = columns.iter().zip(schema.columns());
        let chunks = chunks.map(|(column, described)| Chunk::new(column, described.clone()));
        Self { chunks: chunks.collect(), tools: Tools::new(), rows: 0 }
    }

    fn add(&mut self, rows: &[R]) {
        self.chunks.iter_mut().for_each(|chunk| chunk.add(rows, &mut self.tools));
        self.rows += rows.len();
    }

    /// Starts the next. There is none without rows.
    fn close(&mut self) -> Option<RowGroup> {
        let rows = Some(std::mem::take(&mut self.rows)).filter(|&rows| rows > 0)?;
        Some(self.chunks.iter_mut().map(|chunk| chunk.close(rows, &mut self.tools)).collect())
    }
}

fn begin<'a, R>(
    file: &'a File,
    columns: &[Column<R>],
) -> ParquetResult<SerializedFileWriter<&'a File>> {
    let fields = String::from_iter(columns.iter().map(declaration));
    let schema = parse_message_type(&format!("message {SCHEMA_NAME} {{ {fields} }}"))?;
    SerializedFileWriter::new(file, Arc::new(schema), Arc::new(WriterProperties::default()))
}

fn append(file: &mut SerializedFileWriter<&File>, chunks: &RowGroup) -> ParquetResult<()> {
    let mut group = file.next_row_group()?;
    chunks.iter().try_for_each(|(bytes, closed)| group.append_column(bytes, closed.clone()))?;
    group.close().map(drop)
}

/// The system's error without the library's wrapping.
fn cause(error: ParquetError) -> Error {
    match error {
        ParquetError::External(cause) => Error::from_boxed(cause),
        other => other.into(),
    }
}

fn declaration<R>(Column(name, cell): &Column<R>) -> String {
    match cell {
        Cell::Bool(_) => format!("optional boolean {name};"),
        Cell::Int(_) => format!("optional int32 {name};"),
        Cell::Long(_) => format!("optional int64 {name};"),
        Cell::Address(_) => format!("optional int64 {name} (INTEGER(64, false));"),
        Cell::Double(_) => format!("optional double {name};"),
        Cell::Text(_) | Cell::Name(_) | Cell::Constant(_) => {
            format!("optional binary {name} (STRING);")
        }
        Cell::List(_) => format!(
            "required group {name} (LIST) {{ repeated group list {{ required binary element (STRING); }} }}"
        ),
    }
}
