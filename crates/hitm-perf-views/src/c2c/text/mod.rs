//! The five blocks of `c2c report`.

mod columns;
mod tables;

use std::io::{self, Write};

use hitm_support::text::wording::share;

use super::counts::Counter::*;
use super::counts::{Counter, Counts};
use super::{C2c, Grouping, Metric, Shown};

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

impl C2c {
    /// Writes the text of `perf c2c report --stdio`.
    pub fn write(&self, out: &mut (dyn Write + Send)) -> io::Result<()> {
        write_sums(out, self)?;
        write_details(out, self)?;
        if self.options.shown == Shown::Nothing { Ok(()) } else { tables::write(out, self) }
    }
}

fn write_sums(out: &mut dyn Write, c2c: &C2c) -> io::Result<()> {
    title(out, "            Trace Event Information")?;
    summed(out, LOADS, &c2c.totals)?;
    for (target, &counter) in MISS_TARGETS.iter().zip(LLC_MISSES) {
        let percent = 100.0 * share(c2c.totals[counter], c2c.totals.sum(LLC_MISSES));
        labelled(out, &format!("LLC Misses to {target}"), &format!("{percent:10.1}%"))?;
    }
    summed(out, STORES, &c2c.totals)?;

    writeln!(out)?;
    title(out, "    Global Shared Cache Line Event Information")?;
    counted(out, "Total Shared Cache Lines", c2c.shared.lines)?;
    summed(out, ON_SHARED_LINES, &c2c.shared.counts)?;
    writeln!(out)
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
    let grouping = c2c.options.grouping.iter().map(|grouping| match grouping {
        Grouping::Process => ",pid",
        Grouping::Thread => ",tid",
        Grouping::Instruction => ",iaddr",
        Grouping::Object => ",dso",
    });
    labelled(out, "Cacheline data grouping", &format!("offset{}", String::from_iter(grouping)))
}
