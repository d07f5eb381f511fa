//! A comparison as text: what got worse comes first.

use std::io::{self, Write};

use super::{paragraph, remarks, summary, write_table};
use crate::phrases::changes::{self, Comparison};

pub fn write(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for heading in comparison.headings() {
        paragraph(out, &format!("{:8}", heading.lead()), heading.tone.style(), &heading.text)?;
    }
    summary(out, &comparison.diff.summary)?;
    remarks(out, 0, comparison.warnings())?;
    let (listed, notes) = (comparison.listed(), comparison.notes());
    if !listed.is_empty() {
        writeln!(out)?;
        write_table(out, &changes::table(&listed, comparison.diff.evidence), 1)?;
    }
    if !notes.is_empty() {
        writeln!(out)?;
    }
    remarks(out, 0, notes)
}
