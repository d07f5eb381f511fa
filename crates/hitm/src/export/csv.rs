//! A table as CSV. Text is always quoted, and an absent value is nothing at all.

use std::fs::File;
use std::io::{self, Write};

use anyhow::{Context, Result};
use hitm_support::budget;
use hitm_support::parallel::{Flush, make_in_turn};
use hitm_support::text::formula::is_formula;
use hitm_support::text::put::Put;

use super::column::{Cell, Column, ReadPart};
use crate::files::staged::Staged;

pub const PART_ROWS: u64 = 4096;
/// More would only wait for the file.
const MOST_THREADS: usize = 3;

pub fn write_headings<R>(mut file: &File, columns: &[Column<R>]) -> io::Result<()> {
    let names = Vec::from_iter(columns.iter().map(|column| column.0));
    file.write_all((names.join(",") + "\n").as_bytes())
}

pub fn write<R, P: Send, F: ReadPart<P, R>>(
    file: &Staged,
    columns: &[Column<R>],
    parts: Vec<P>,
    new_reader: impl Fn() -> F + Sync,
) -> Result<()> {
    let new_maker = || {
        let mut read = new_reader();
        move |part, text: &mut Vec<u8>, flush: Flush| {
            read(part, &mut |rows| {
                rows.iter().for_each(|row| line(columns, row, text));
                if text.len() > budget::EXPORT / MOST_THREADS {
                    flush(text);
                }
            })
        }
    };
    let write = |text: &[u8]| file.file().write_all(text).with_context(|| file.cannot_write());
    make_in_turn(parts, MOST_THREADS, new_maker, write)
}

fn line<R>(columns: &[Column<R>], row: &R, out: &mut Vec<u8>) {
    for Column(_, cell) in columns {
        match *cell {
            Cell::Bool(get) => get(row).map(|it| out.put(if it { "true" } else { "false" })),
            Cell::Int(get) => get(row).map(|it| out.signed(it.into(), 0)),
            Cell::Long(get) => get(row).map(|it| out.signed(it as i64, 0)),
            // A spreadsheet would round it as a number.
            Cell::Address(get) => get(row).map(|it| out.put("0x").hex(it, 0)),
            Cell::Double(get) => get(row).map(|it| out.show(it)),
            Cell::Text(get) => get(row).map(|it| text(it, out)),
            Cell::Name(get) => get(row).map(|it| text(it, out)),
            Cell::List(get) => Some(text(&serde_json::json!(get(row)).to_string(), out)),
            Cell::Constant(value) => value.map(|it| text(it, out)),
        };
        out.put(",");
    }
    out.pop();
    out.put("\n");
}

fn text<'a>(text: &str, out: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
    out.put(if is_formula(text) { "\"'" } else { "\"" });
    if text.contains('"') { out.put(text.replace('"', "\"\"")) } else { out.put(text) }.put("\"")
}
