//! The table with a row for each sample.

use std::sync::LazyLock;

use hitm_core::spe::{Field, Operation};
use hitm_core::{AccessKind, Place, Source};
use hitm_perf_views::rows::Row;

use super::column::Cell::*;
use super::column::{Column, SCHEMA_VERSION, json_name};

pub fn columns<'a>(host: Option<&'a str>) -> Vec<Column<'a, Row<'a>>> {
    let mut columns = vec![
        Column("schema_version", Int(|_| Some(SCHEMA_VERSION))),
        Column("host", Constant(host)),
        Column("core", Name(|row: &Row| row.core)),
        Column("event", Name(|row| row.event)),
        Column("period", Long(|row| row.period)),
        Column("time_ns", Long(|row| Some(row.time.known()?.0))),
        Column("cpu", Int(|row| Some(row.cpu.known()?.0 as i32))),
        Column("node", Int(|row| Some(row.node.known()?.0.into()))),
        Column("pid", Int(|row| Some(row.pid.known()?.0 as i32))),
        Column("tid", Int(|row| Some(row.tid.known()?.0 as i32))),
        Column("thread", Name(|row| row.thread)),
        Column("ip", Address(|row| row.ip)),
        Column("function", Name(|row| Some(row.code.symbol?.name))),
        Column("function_offset", Long(|row| Some(row.code.symbol?.offset))),
        Column("module", Name(|row| Some(row.code.object?.1))),
        Column("module_offset", Address(|row| Some(row.code.object?.0.offset))),
        Column("build_id", Name(|row| row.build_id)),
        Column("operation", Name(operation)),
        Column("atomic", Bool(|row| Some(row.access?.0.is(AccessKind::ATOMIC)))),
        Column("speculative", Bool(|row| Some(row.is_speculative()))),
        Column("latency", Long(|row| row.latency.map(u64::from))),
        Column("address", Address(|row| row.address)),
        Column("mapping", Name(|row| Some(row.mapping?.1))),
        Column("mapping_offset", Address(|row| Some(row.mapping?.0.offset))),
        Column("physical_address", Address(|row| row.physical)),
        Column("home_node", Int(|row| Some(row.home_node.known()?.0.into()))),
        Column("source", Name(|row| Some(place_name(source(row)?.place())))),
        Column("transfer", Bool(Row::is_transfer)),
        Column("remote", Bool(|row| Some(source(row)?.is_remote()))),
        Column("modified", Bool(|row| Some(source(row)?.is_modified()))),
        Column("data_src", Long(|row| Some(row.data_src?.0))),
    ];
    columns.extend(of_spe());
    columns
}

fn of_spe<'a>() -> [Column<'a, Row<'a>>; 18] {
    use Field::*;
    [
        Column("raw_source", Long(|row| row.spe.get(DataSource))),
        Column("events", Long(|row| row.spe.get(Events))),
        Column("issue_latency", Long(|row| row.spe.get(IssueLatency))),
        Column("translation_latency", Long(|row| row.spe.get(TranslationLatency))),
        Column("alternate_issue_latency", Long(|row| row.spe.get(AlternateIssueLatency))),
        Column("operation_class", Int(|row| Some(row.spe.operation()?.class.into()))),
        Column("operation_bits", Int(|row| Some(row.spe.operation()?.bits.into()))),
        Column("operation_words", Name(|row| Some(operation_words(row.spe.operation()?)))),
        Column("exception_level", Int(|row| row.spe.exception_level(Pc).map(i32::from))),
        Column("non_secure", Bool(|row| Some(row.spe.top_byte(Pc)? >= 0x80))),
        Column("target", Address(|row| row.spe.address(Target))),
        Column("target_level", Int(|row| row.spe.exception_level(Target).map(i32::from))),
        Column("previous_target", Address(|row| row.spe.address(PreviousTarget))),
        Column(
            "previous_target_level",
            Int(|row| row.spe.exception_level(PreviousTarget).map(i32::from)),
        ),
        Column("address_tag", Int(|row| row.spe.top_byte(Virtual).map(i32::from))),
        Column("physical_flags", Int(|row| row.spe.top_byte(Physical).map(i32::from))),
        Column("context", Long(|row| row.spe.get(Context))),
        Column("timestamp", Long(|row| row.spe.get(Timestamp))),
    ]
}

fn operation<'a>(row: &Row) -> Option<&'a str> {
    match row.access {
        Some((kind, _)) => Some(if kind.is(AccessKind::STORE) { "store" } else { "load" }),
        None => Some(if row.spe.operation()?.class == 2 { "branch" } else { "other" }),
    }
}

fn source(row: &Row) -> Option<Source> {
    Some(row.access?.1).filter(|&source| source != Source::UNKNOWN)
}

fn place_name(place: Place) -> &'static str {
    static NAMES: LazyLock<[String; Place::ALL.len()]> =
        LazyLock::new(|| Place::ALL.map(json_name));
    &NAMES[place as usize]
}

fn operation_words(Operation { class, bits }: Operation) -> &'static str {
    static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let all = (0..4).flat_map(|class| (0..=u8::MAX).map(move |bits| Operation { class, bits }));
        all.map(|operation| operation.to_string()).collect()
    });
    &WORDS[usize::from(class) << 8 | usize::from(bits)]
}
