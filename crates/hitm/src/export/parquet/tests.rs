//! The library's reader must find in our pages what was put there.

use hitm_support::tables::digest::scramble;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use parquet::record::Field;

use super::Cell::*;
use super::*;

struct Row {
    word: Option<u64>,
    texts: Vec<String>,
}

const NAMES: [&str; 4] = ["", "load", "loads", "store"];

fn columns() -> Vec<Column<'static, Row>> {
    vec![
        Column("bool", Bool(|row: &Row| Some(row.word? % 2 == 1))),
        Column("int", Int(|row| Some(row.word? as i32))),
        Column("long", Long(|row| row.word)),
        Column("time_ns", Long(|row| row.word)),
        Column("address", Address(|row| row.word)),
        Column("double", Double(|row| Some(row.word? as f64))),
        Column("text", Text(|row| Some(row.texts.first()?))),
        Column("name", Name(|row| Some(NAMES[row.word? as usize % 4]))),
        Column("constant", Constant(Some("host"))),
        Column("list", List(|row| &row.texts)),
    ]
}

fn is_cell(cell: &Cell<Row>, row: &Row, read: &Field) -> bool {
    let text = |text: &str| Field::Str(text.into());
    let expected = match (cell, read) {
        (Bool(get), _) => get(row).map(Field::Bool),
        (Int(get), _) => get(row).map(Field::Int),
        (Long(get), _) => get(row).map(|it| Field::Long(it as i64)),
        (Address(get), _) => get(row).map(Field::ULong),
        (Double(get), _) => get(row).map(Field::Double),
        (Text(get), _) => get(row).map(text),
        (Name(get), _) => get(row).map(text),
        (Constant(value), _) => value.map(text),
        (List(get), Field::ListInternal(list)) => {
            return list.elements() == Vec::from_iter(get(row).iter().map(|it| text(it)));
        }
        (List(_), _) => return false,
    };
    expected.unwrap_or(Field::Null) == *read
}

/// Stretches of nulls, of one value and of values of every width, with and without gaps.
fn row(number: u64) -> Row {
    let (stretch, random) = (number / 300, scramble(number));
    let word = match stretch % 4 {
        0 => None,
        1 => Some(stretch),
        2 => Some(random >> (stretch / 4 % 64)),
        _ => Some(random >> (63 - stretch / 4 % 64)).filter(|_| random % 3 > 0),
    };
    Row { word, texts: (0..random % 3).map(|it| format!("{}", random % 50 + it)).collect() }
}

#[test]
fn every_cell_and_bound_is_read_back() {
    let groups =
        [0..1, 1..300, 300..301, 301..40_000, 600..665].map(|it| Vec::from_iter(it.map(row)));
    let (file, columns) = (tempfile::tempfile().unwrap(), columns());
    let mut writer = begin(&file, &columns).unwrap();
    let mut open = OpenGroup::new(writer.schema_descr(), &columns);
    for rows in &groups {
        rows.chunks(250).for_each(|rows| open.add(rows));
        append(&mut writer, &open.close().unwrap()).unwrap();
    }
    assert!(open.close().is_none());
    writer.close().unwrap();

    let reader = SerializedFileReader::new(file).unwrap();
    let read = Vec::from_iter(reader.get_row_iter(None).unwrap().map(Result::unwrap));
    assert_eq!(read.len(), groups.iter().map(Vec::len).sum::<usize>());
    for (row, read) in groups.iter().flatten().zip(read) {
        for (Column(name, cell), (_, field)) in columns.iter().zip(read.get_column_iter()) {
            assert!(is_cell(cell, row, field), "{name} of {:?} is {field}", row.word);
        }
    }
    for (rows, group) in groups.iter().zip(reader.metadata().row_groups()) {
        let words = || rows.iter().filter_map(|row| row.word);
        let (ints, longs) = (|| words().map(|it| it as i32), || words().map(|it| it as i64));
        let [least, most] = [words().min(), words().max()].map(|it| Some(it? as i64));
        let nulls = Some((rows.len() - words().count()) as u64);
        let signed = Statistics::int64(longs().min(), longs().max(), None, nulls, false);
        let expected = [
            Statistics::int32(ints().min(), ints().max(), None, nulls, false),
            signed.clone(),
            signed,
            Statistics::int64(least, most, None, nulls, false),
        ];
        let bounds = |it: &Statistics| {
            let bytes = [it.min_bytes_opt(), it.max_bytes_opt()].map(|it| it.map(<[u8]>::to_vec));
            (bytes, it.null_count_opt())
        };
        for (expected, column) in expected.iter().zip(&group.columns()[1..]) {
            assert_eq!(bounds(column.statistics().unwrap()), bounds(expected));
        }
    }
}
