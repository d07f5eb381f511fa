//! The table of lines, and the Pareto table of their rows.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use hitm_support::parallel::{Flush, format_long_in_turn};
use hitm_support::sorting::{Batch, Decoder};
use hitm_support::text::put::Put;

use super::columns::{self, BANNER_COLUMNS, Entry};
use super::title;
use crate::c2c::C2c;
use crate::c2c::chains::RowCalls;
use crate::c2c::model::{LINES, PARETO, Row, SharedLine, is_row};
use crate::layout::grid::{Grid, Widths};

/// A task ends once its rows have so many bytes of call chains, whose text is twenty times as long.
const TASK_CHAIN_BYTES: u64 = 16 << 10;

pub fn write(out: &mut (dyn Write + Send), c2c: &C2c) -> io::Result<()> {
    let tables = Tables { c2c, lines: Widths::default(), pareto: Widths::default() };
    c2c.lines.survey(PARETO, |batch| tables.fit(&tables.decode(batch.records())))?;

    writeln!(out)?;
    title(out, "           Shared Data Cache Line Table")?;
    write!(out, "#\n{}", Grid::new(columns::of_lines(c2c), &tables.lines, None).heading())?;
    c2c.lines.format(LINES, out, |batch, text| {
        let lines = tables.decode(batch.records());
        let grid = Grid::new(columns::of_lines(c2c), &tables.lines, None);
        (batch.start..)
            .zip(lines.iter().filter_map(Item::line))
            .for_each(|line| grid.add_row(text, line));
    })?;

    writeln!(out)?;
    title(out, "      Shared Cache Line Distribution Pareto")?;
    writeln!(out, "#")?;
    let format = |Task { batch, records, first_line }, text: &mut _, flush: Flush| {
        let items = tables.decode(batch.records().take(records.end).skip(records.start));
        tables.add_pareto(first_line, &items, text, flush)
    };
    c2c.lines.in_batches(PARETO, |batches| {
        let mut lines = 0;
        let tasks = batches.flat_map(|batch| tables.tasks(batch, &mut lines));
        format_long_in_turn(tasks, format, |text| out.write_all(text))
    })
}

/// What a record holds.
enum Item<'a> {
    Line(SharedLine<'a>),
    Row(Row<'a>, Option<RowCalls>),
}

impl<'a> Item<'a> {
    fn line(&self) -> Option<&SharedLine<'a>> {
        if let Self::Line(line) = self { Some(line) } else { None }
    }
}

/// Some records of the Pareto table, and how many lines come before them.
struct Task {
    batch: Arc<Batch>,
    records: Range<usize>,
    first_line: usize,
}

/// The widths of the two tables, which take their records a batch at a time.
struct Tables<'a> {
    c2c: &'a C2c,
    lines: Widths,
    pareto: Widths,
}

impl Tables<'_> {
    fn calls(&self, row: Decoder) -> Option<RowCalls> {
        self.c2c.calls.as_ref().map(|_| RowCalls::of(row))
    }

    fn decode<'r>(&self, records: impl Iterator<Item = Decoder<'r>>) -> Vec<Item<'r>> {
        let decode = |mut record| match is_row(&mut record) {
            true => Item::Row(Row::decode(record, &self.c2c.options.grouping), self.calls(record)),
            false => Item::Line(record.value()),
        };
        records.map(decode).collect()
    }

    /// Cuts the next batch into tasks, and counts its lines.
    fn tasks(&self, batch: Batch, lines: &mut usize) -> Vec<Task> {
        let (batch, mut tasks, mut bytes) = (Arc::new(batch), Vec::<Task>::new(), 0);
        for (at, mut record) in batch.records().enumerate() {
            match tasks.last_mut().filter(|_| bytes < TASK_CHAIN_BYTES) {
                Some(task) => task.records.end += 1,
                None => {
                    tasks.push(Task {
                        batch: batch.clone(),
                        records: at..at + 1,
                        first_line: *lines,
                    });
                    bytes = 0;
                }
            }
            match is_row(&mut record) {
                true => bytes += self.calls(record).map_or(0, |calls| calls.chains.len),
                false => *lines += 1,
            }
        }
        tasks
    }

    fn fit(&self, items: &[Item]) {
        let last = self.c2c.lines.len(LINES).saturating_sub(1);
        let lines = items.iter().filter_map(Item::line).map(|line| (last, line));
        self.lines.fit(&columns::of_lines(self.c2c), lines);
        let entries = items.iter().map(|item| match item {
            Item::Line(line) => Entry::Banner(last, line),
            Item::Row(row, _) => Entry::Row(row),
        });
        // The last column is ragged.
        let columns = columns::of_pareto(self.c2c);
        self.pareto.fit(&columns[..columns.len() - 1], entries);
    }

    /// Banners and rows are in one grid, so that each cell sits under its heading however wide it is.
    fn add_pareto(
        &self,
        mut index: usize,
        items: &[Item],
        text: &mut Vec<u8>,
        flush: Flush,
    ) -> io::Result<()> {
        let grid = Grid::new(columns::of_pareto(self.c2c), &self.pareto, None);
        let rule = format!("  {}\n", "-".repeat(grid.reach(BANNER_COLUMNS)));
        for item in items {
            match item {
                Item::Line(line) => {
                    if index == 0 { text.put(grid.heading()) } else { text.put("\n") }.put(&rule);
                    grid.add_row(text, Entry::Banner(index, line));
                    text.put(&rule);
                    index += 1;
                }
                Item::Row(row, own) => {
                    grid.add_row(text, Entry::Row(row));
                    if let Some((calls, own)) = self.c2c.calls.as_ref().zip(*own) {
                        calls.draw(own, text, flush).map_err(io::Error::other)?;
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hitm_recording::{ReadOptions, Recording};

    use super::*;
    use crate::c2c::{C2cOptions, Grouping, Metric, Shown};

    fn example(metric: Metric, grouping: &[Grouping]) -> (C2c, Batch) {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/server/perf.data");
        let options = C2cOptions {
            metric: Some(metric),
            grouping: grouping.into(),
            shown: Shown::Everything,
            ..C2cOptions::default()
        };
        let c2c =
            C2c::new(&Recording::open(path, ReadOptions::default()).unwrap(), options).unwrap();
        let mut first = None;
        let take = |batches: &mut (dyn Iterator<Item = Batch> + Send)| {
            first = batches.next();
            Ok(())
        };
        c2c.lines.in_batches(PARETO, take).unwrap();
        (c2c, first.unwrap())
    }

    /// The column at which each word ends.
    fn ends(line: &str) -> Vec<usize> {
        let spaced = format!("{line} ").into_bytes();
        (1..spaced.len()).filter(|&at| spaced[at - 1] != b' ' && spaced[at] == b' ').collect()
    }

    #[test]
    fn banners_sit_under_the_heading_in_every_mode_and_for_counts_of_any_width() {
        use Grouping::*;
        use Metric as M;
        let groupings: [&[Grouping]; 2] = [&[Instruction], &[Process, Thread, Object]];
        let metrics = [M::Hitms, M::LocalHitms, M::RemoteHitms, M::Peers];
        for (metric, grouping) in metrics.iter().flat_map(|&it| groupings.map(|by| (it, by))) {
            let (c2c, batch) = example(metric, grouping);
            for digits in 0..20 {
                let tables =
                    Tables { c2c: &c2c, lines: Widths::default(), pareto: Widths::default() };
                // Three lines with a row each, of which the second gets other counts.
                let mut shown = tables.decode(batch.records());
                shown.dedup_by_key(|item| item.line().is_some());
                shown.truncate(6);
                let Item::Line(line) = &mut shown[2] else { unreachable!() };
                let counts = [0, 3, 7, 12, 16].map(|more| 10u64.pow((digits + more) % 20));
                for (counter, count) in metric.of_banner().into_iter().zip(counts) {
                    line.counts.0[counter as usize] = count;
                }
                let mut out = Vec::new();
                shown.chunks(1).for_each(|batch| tables.fit(batch));
                tables.add_pareto(0, &shown, &mut out, &mut |_| ()).unwrap();
                let text = String::from_utf8(out).unwrap();
                let lines = Vec::from_iter(text.lines());
                let columns = &ends(lines[2])[1..=BANNER_COLUMNS];
                assert!(columns.iter().all(|end| ends(lines[1]).contains(end)), "{text}");
                let is_rule = |line: &str| line.starts_with("  --") && line.len() == columns[6];
                let banners = lines.windows(3).filter(|it| is_rule(it[0]) && is_rule(it[2]));
                let banners = Vec::from_iter(banners.map(|lines| lines[1]));
                assert_eq!(
                    Vec::from_iter(banners.iter().map(|it| ends(it))),
                    [columns; 3],
                    "{text}"
                );
                let shown = banners[1].split_whitespace().skip(1).take(5);
                assert!(shown.eq(counts.map(|count| count.to_string())), "{text}");
            }
        }
    }
}
