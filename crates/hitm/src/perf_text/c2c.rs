//! The five blocks of `c2c report`.

use std::io::{self, Write};

use hitm_core::views::c2c::Counter::*;
use hitm_core::views::c2c::{C2c, Counter, Counts, Grouping, Metric};

use super::c2c_columns::{self, BANNER_COLUMNS, Entry};
pub use super::c2c_columns::{Look, NodeDetail};
use super::calls;
use super::grid::Grid;

/// A label, and the counters that it sums.
type Sum = (&'static str, &'static [Counter]);

const LLC_MISSES: &[Counter] = &[LocalDram, RemoteDram, RemoteHits, RemoteHitms];

const LOADS: &[Sum] = &[
    ("Total records", &[Records]),
    ("Locked Load/Store Operations", &[Locked]),
    ("Load Operations", &[Loads]),
    ("Loads - uncacheable", &[UncacheableLoads]),
    ("Loads - IO", &[IoLoads]),
    ("Loads - Miss", &[LoadMisses]),
    ("Loads - no mapping", &[LoadsWithoutAddress]),
    ("Load Fill Buffer Hit", &[FillBufferHits]),
    ("Load L1D hit", &[L1Hits]),
    ("Load L2D hit", &[L2Hits]),
    ("Load LLC hit", &[LlcHits, LocalHitms]),
    ("Load Local HITM", &[LocalHitms]),
    ("Load Remote HITM", &[RemoteHitms]),
    ("Load Remote HIT", &[RemoteHits]),
    ("Load Local DRAM", &[LocalDram]),
    ("Load Remote DRAM", &[RemoteDram]),
    ("Load MESI State Exclusive", &[Exclusive]),
    ("Load MESI State Shared", &[Shared]),
    ("Load LLC Misses", LLC_MISSES),
    ("Load access blocked by data", &[BlockedByData]),
    ("Load access blocked by address", &[BlockedByAddress]),
    ("Load HIT Local Peer", &[LocalPeers]),
    ("Load HIT Remote Peer", &[RemotePeers]),
];

const MISS_TARGETS: [&str; 4] =
    ["Local DRAM", "Remote DRAM", "Remote cache (HIT)", "Remote cache (HITM)"];

const STORES: &[Sum] = &[
    ("Store Operations", &[Stores]),
    ("Store - uncacheable", &[UncacheableStores]),
    ("Store - no mapping", &[StoresWithoutAddress]),
    ("Store L1D Hit", &[StoreL1Hits]),
    ("Store L1D Miss", &[StoreL1Misses]),
    ("Store No available memory level", &[StoresWithoutLevel]),
    ("No Page Map Rejects", &[Unmapped]),
    ("Unable to parse data source", &[Unparsed]),
];

const ON_SHARED_LINES: &[Sum] = &[
    ("Load HITs on shared lines", &[Loads]),
    ("Fill Buffer Hits on shared lines", &[FillBufferHits]),
    ("L1D hits on shared lines", &[L1Hits]),
    ("L2D hits on shared lines", &[L2Hits]),
    ("LLC hits on shared lines", &[LlcHits, LocalHitms]),
    ("Load hits on peer cache or nodes", &[LocalPeers, RemotePeers]),
    ("Locked Access on shared lines", &[Locked]),
    ("Blocked Access on shared lines", &[BlockedByData, BlockedByAddress]),
    ("Store HITs on shared lines", &[Stores]),
    ("Store L1D hits on shared lines", &[StoreL1Hits]),
    ("Store No available memory level", &[StoresWithoutLevel]),
    ("Total Merged records", &[Transfers, Stores]),
];

fn title(out: &mut dyn Write, title: &str) -> io::Result<()> {
    let rule = "=".repeat(49);
    writeln!(out, "{rule}\n{title:49}\n{rule}")
}

fn labelled(out: &mut dyn Write, label: &str, value: &str) -> io::Result<()> {
    writeln!(out, "  {label:34}: {value}")
}

fn counted(out: &mut dyn Write, label: &str, count: u64) -> io::Result<()> {
    labelled(out, label, &format!("{count:10}"))
}

fn summed(out: &mut dyn Write, sums: &[Sum], counts: &Counts) -> io::Result<()> {
    sums.iter().try_for_each(|(label, counters)| counted(out, label, counts.sum(counters)))
}

/// The first three blocks.
pub fn write_sums(out: &mut dyn Write, c2c: &C2c) -> io::Result<()> {
    title(out, "            Trace Event Information")?;
    summed(out, LOADS, &c2c.totals)?;
    for (target, &counter) in MISS_TARGETS.iter().zip(LLC_MISSES) {
        let percent = c2c.totals.percent_among(counter, LLC_MISSES);
        labelled(out, &format!("LLC Misses to {target}"), &format!("{percent:10.1}%"))?;
    }
    summed(out, STORES, &c2c.totals)?;

    writeln!(out)?;
    title(out, "    Global Shared Cache Line Event Information")?;
    counted(out, "Total Shared Cache Lines", c2c.shared_lines)?;
    summed(out, ON_SHARED_LINES, &c2c.shared)?;

    writeln!(out)?;
    write_details(out, c2c)
}

fn write_details(out: &mut dyn Write, c2c: &C2c) -> io::Result<()> {
    title(out, "                 c2c details")?;
    for (index, event) in c2c.events.iter().enumerate() {
        labelled(out, if index == 0 { "Events" } else { "" }, event)?;
    }
    let metric = match c2c.metric {
        Metric::Hitms => "Total HITMs",
        Metric::LocalHitms => "Local HITMs",
        Metric::RemoteHitms => "Remote HITMs",
        Metric::Peers => "Peer Snoop",
    };
    labelled(out, "Cachelines sort on", metric)?;
    let grouping = c2c.grouping.iter().map(|grouping| match grouping {
        Grouping::Process => ",pid",
        Grouping::Thread => ",tid",
        Grouping::Instruction => ",iaddr",
        Grouping::Object => ",dso",
    });
    labelled(
        out,
        "Cacheline data grouping",
        &String::from_iter(["offset"].into_iter().chain(grouping)),
    )
}

/// The last two blocks.
pub fn write_lines(out: &mut dyn Write, c2c: &C2c, look: Look) -> io::Result<()> {
    let lines = || c2c.lines.iter().enumerate();
    writeln!(out)?;
    title(out, "           Shared Data Cache Line Table")?;
    writeln!(out, "#")?;
    let grid = Grid::new(c2c_columns::of_lines(c2c, look), lines(), false);
    grid.write_heading(out)?;
    lines().try_for_each(|line| grid.write_row(out, line))?;

    writeln!(out)?;
    title(out, "      Shared Cache Line Distribution Pareto")?;
    writeln!(out, "#")?;
    write_pareto(out, c2c, look)
}

/// Banners and rows are in one grid, so that each cell sits under its heading however wide it is.
fn write_pareto(out: &mut dyn Write, c2c: &C2c, look: Look) -> io::Result<()> {
    let entries = c2c.lines.iter().enumerate().flat_map(|(index, line)| {
        let rows = line.rows.iter().map(move |row| Entry::Row(line, row));
        [Entry::Banner(index, line)].into_iter().chain(rows)
    });
    let grid = Grid::new(c2c_columns::of_pareto(c2c, look), entries.clone(), true);
    let rule = format!("  {}\n", "-".repeat(grid.reach(BANNER_COLUMNS)));
    for entry in entries {
        match entry {
            Entry::Banner(index, _) => {
                if index == 0 { grid.write_heading(out) } else { writeln!(out) }?;
                out.write_all(rule.as_bytes())?;
                grid.write_row(out, entry)?;
                out.write_all(rule.as_bytes())?;
            }
            Entry::Row(_, row) => {
                grid.write_row(out, entry)?;
                calls::write(out, &row.calls)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use hitm_core::views::c2c::C2cOptions;
    use hitm_core::views::c2c::Shown::Everything;
    use hitm_core::{ReadOptions, Recording};

    use super::*;

    fn example(metric: Metric, grouping: &[Grouping]) -> C2c {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/server/perf.data");
        let options = C2cOptions {
            metric: Some(metric),
            grouping: grouping.into(),
            shown: Everything,
            double_lines: false,
            source: false,
            call_graph: None,
            symbols: Default::default(),
        };
        let mut c2c = Recording::open(path, ReadOptions::default()).unwrap().c2c(&options).unwrap();
        c2c.lines.truncate(3);
        c2c
    }

    /// The column at which each word ends.
    fn ends(line: &str) -> Vec<usize> {
        let spaced = format!("{line} ").into_bytes();
        (1..spaced.len()).filter(|&at| spaced[at - 1] != b' ' && spaced[at] == b' ').collect()
    }

    #[test]
    fn banners_sit_under_the_heading_in_every_mode_and_for_counts_of_any_width() {
        use {Grouping::*, Metric as M};
        let look = Look {
            node_detail: NodeDetail::Ids,
            full_symbols: false,
            double_lines: false,
            source: false,
        };
        let groupings: [&[Grouping]; 2] = [&[Instruction], &[Process, Thread, Object]];
        let metrics = [M::Hitms, M::LocalHitms, M::RemoteHitms, M::Peers];
        for (metric, grouping) in metrics.iter().flat_map(|&it| groupings.map(|by| (it, by))) {
            let mut c2c = example(metric, grouping);
            let counters =
                [metric.remote(), metric.local(), StoreL1Hits, StoreL1Misses, StoresWithoutLevel];
            for digits in 0..20 {
                let counts = [0, 3, 7, 12, 16].map(|more| 10u64.pow((digits + more) % 20));
                for (counter, count) in counters.into_iter().zip(counts) {
                    c2c.lines[1].counts[counter] = count;
                }
                let mut out = Vec::new();
                write_pareto(&mut out, &c2c, look).unwrap();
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
