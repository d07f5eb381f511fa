//! Results as text of at most [`WIDTH`] columns.

pub mod diff;
mod finding;
pub mod info;
pub mod report;

use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::phrases::Remark;
use crate::terminal::style::{PLAIN, STRONG, WARNING};
use crate::terminal::table::{Cell, Table};
use crate::terminal::wrap::wrap;

/// Narrow enough to paste into a commit message or a review.
const WIDTH: usize = 100;

/// Writes `text` after a styled label, with later lines lined up under the first.
pub fn paragraph(out: &mut dyn Write, label: &str, style: Style, text: &str) -> io::Result<()> {
    let mut lead = format!("{style}{label}{style:#}");
    for line in wrap(text, WIDTH - label.width()) {
        writeln!(out, "{lead}{line}")?;
        lead = " ".repeat(label.width());
    }
    Ok(())
}

fn remarks(
    out: &mut dyn Write,
    indent: usize,
    remarks: impl IntoIterator<Item = Remark>,
) -> io::Result<()> {
    remarks.into_iter().try_for_each(|remark| {
        paragraph(
            out,
            &format!("{:indent$}{}", "", remark.lead()),
            remark.tone.style(),
            &remark.text,
        )
    })
}

/// The result in a sentence or two, which stands out.
fn summary(out: &mut dyn Write, text: &str) -> io::Result<()> {
    write!(out, "{STRONG}")?;
    paragraph(out, "", PLAIN, text)?;
    write!(out, "{STRONG:#}")
}

fn warnings(out: &mut dyn Write, warnings: &[String]) -> io::Result<()> {
    warnings.iter().try_for_each(|warning| paragraph(out, "Warning: ", WARNING, warning))
}

fn write_table(out: &mut dyn Write, table: &Table, indent: usize) -> io::Result<()> {
    let widths = table.widths(WIDTH - indent);
    for line in (0..table.rows.len()).flat_map(|row| table.lines(row, &widths)) {
        write!(out, "{:indent$}", "")?;
        line.iter().try_for_each(|Cell(text, style)| write!(out, "{style}{text}{style:#}"))?;
        writeln!(out)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::table::Column::*;

    fn lines_of(name: &str) -> Vec<String> {
        let mut table =
            Table::new(&[("n", Right), ("none", Left), ("spare", Spare), ("name", Names)]);
        table.row([12.into(), "".into(), 7.into(), name.into()]);
        let mut out = anstream::StripStream::new(Vec::new());
        write_table(&mut out, &table, 3).unwrap();
        String::from_utf8(out.into_inner()).unwrap().lines().map(String::from).collect()
    }

    #[test]
    fn long_names_wrap_at_spaces_and_empty_columns_vanish() {
        let (function, place) = ("界".repeat(40), "some_source_file.cc:12");
        let wanted = [
            "    n  spare  name",
            &format!("   12      7  {function}"),
            &format!("{:14}{place}", ""),
        ];
        assert_eq!(lines_of(&format!("{function} {place}")), wanted);
    }

    #[test]
    fn a_column_goes_before_a_word_is_broken() {
        let mut table = Table::new(&[("bytes", Left), ("field", Names), ("code", Names)]);
        table.row(["0-7".into(), "f".repeat(20).into(), "c".repeat(20).into()]);
        table.expendable = vec![0];
        assert_eq!([table.widths(49), table.widths(48)], [[5, 20, 20], [0, 20, 20]]);
    }

    #[test]
    fn spare_figures_go_before_a_name_is_broken_where_its_parts_meet() {
        let (class, method) = ("C".repeat(60), "m".repeat(60));
        let wanted = ["    n  name", &format!("   12  {class}::"), &format!("{:7}{method}", "")];
        assert_eq!(lines_of(&format!("{class}::{method}")), wanted);
    }
}
