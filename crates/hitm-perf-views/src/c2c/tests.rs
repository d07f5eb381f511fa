//! Lines are exact however little memory they get.

use hitm_recording::ReadOptions;
use hitm_support::budget;
use hitm_synth::{Access, Event, Source, Synth, sample_type};

use super::*;
use crate::CallGraph;
use counts::Counter;

const LINE_COUNT: u64 = 1500;
/// Too small for even two lines of a bucket.
const SMALL_BUDGET: usize = 4 << 10;
/// The lines from here on have a thousandth of the transfers.
const FIRST_HOT: u64 = LINE_COUNT - 200;

fn address(line: u64) -> u64 {
    0x10_0000 + 64 * line
}

/// Each line has a store and a transfer, or ten transfers if it is hot, from two callers.
fn recording() -> Recording {
    let events = [Event::loads(), Event::stores()].map(|event| event.with(sample_type::CALLCHAIN));
    let loads = (0..10).flat_map(|round| {
        (if round == 0 { 0 } else { FIRST_HOT }..LINE_COUNT).map(move |line| {
            let load = Access::load(address(line)).source(Source::PeerCore).pc(0x4000);
            load.by(7, 8).on(1).callers(&[0x10_0000 + 2 * line + round % 2])
        })
    });
    let stores =
        (0..LINE_COUNT).map(|line| Access::store(address(line) + 8).pc(0x5000).by(7, 9).on(2));
    let synth = Synth::x86().events(events).process(7, "server").accesses(loads.chain(stores));
    let file = tempfile::NamedTempFile::new().unwrap();
    synth.write(&file).unwrap();
    Recording::open(&file, ReadOptions::default()).unwrap()
}

/// Each line's index and address, then its rows' records and code, then their callers.
fn lines(shown: Shown, call_graph: Option<CallGraph>, memory_budget: usize) -> Vec<String> {
    let grouping = vec![Grouping::Instruction];
    let options = C2cOptions { grouping, shown, call_graph, ..C2cOptions::default() };
    let c2c = C2c::within(memory_budget, &recording(), options).unwrap();
    assert_eq!((c2c.shared.lines, c2c.shared.counts[Counter::Stores]), (LINE_COUNT, LINE_COUNT));
    let mut text = Vec::new();
    c2c.write(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    let pareto = text.split_once("Distribution Pareto").unwrap().1.lines();
    let mut lines = Vec::<(String, Vec<_>, Vec<_>)>::new();
    for line in pareto.filter(|line| !line.starts_with('#') && line.contains("0x")) {
        let last = lines.last_mut();
        match Vec::from_iter(line.split_whitespace())[..] {
            [index, _, _, _, _, _, address] => {
                lines.push((format!("{index} {address}"), vec![], vec![]))
            }
            [.., records, _, "[.]", code, _, _] => {
                last.unwrap().1.push((records.parse::<u64>().unwrap(), &code[14..]))
            }
            _ => last.unwrap().2.extend(line.find("0x1").map(|at| &line[at..])),
        }
    }
    lines.iter().map(|(line, rows, callers)| format!("{line} {rows:?} {callers:?}")).collect()
}

#[test]
fn each_line_has_its_place_its_rows_and_its_own_chains_whatever_the_budget() {
    for (shown, count) in
        [(Shown::Contended, LINE_COUNT - FIRST_HOT), (Shown::Everything, LINE_COUNT)]
    {
        for graph in [None, Some(CallGraph::default())] {
            let order = (FIRST_HOT..LINE_COUNT).chain(0..FIRST_HOT);
            let expected = Vec::from_iter((0..count).zip(order).map(|(index, line)| {
                let loads = if line < FIRST_HOT { 1 } else { 10 };
                let callers = (0..graph.map_or(0, |_| loads.min(2)))
                    .map(|round| format!("{:#x}", 0x10_0000 + 2 * line + round));
                let (address, callers) = (address(line), Vec::from_iter(callers));
                format!(r#"{index} {address:#x} [({loads}, "4000"), (1, "5000")] {callers:?}"#)
            }));
            for budget in [SMALL_BUDGET, budget::VIEW] {
                assert_eq!(lines(shown, graph, budget), expected);
            }
        }
    }
}

#[test]
fn a_line_with_more_rows_than_fit_in_memory_has_them_all_in_order() {
    const ROWS: u64 = 3000;
    let load = |turn: u64| {
        Access::load(address(0)).source(Source::PeerCore).pc(0x4000 + 4 * (turn % ROWS))
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    Synth::x86().accesses((0..2 * ROWS).map(load)).write(&file).unwrap();
    let recording = Recording::open(&file, ReadOptions::default()).unwrap();
    let options = C2cOptions { grouping: vec![Grouping::Instruction], ..C2cOptions::default() };
    let (c2c, mut rows) = (C2c::within(SMALL_BUDGET, &recording, options).unwrap(), Vec::new());
    let add = |record: &[u8]| {
        let mut record = hitm_support::sorting::Decoder(record);
        let row =
            model::is_row(&mut record).then(|| model::Row::decode(record, &c2c.options.grouping));
        rows.extend(row.map(|row| (row.ip, row.records)));
    };
    c2c.lines.for_each(model::PARETO, &recording.progress, add).unwrap();
    assert_eq!(rows, Vec::from_iter((0..ROWS).map(|row| (0x4000 + 4 * row, 2))));
}
