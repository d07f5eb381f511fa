//! Reads a report that was saved as JSON.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::UTF_8;
use hitm_core::report::{Report, SCHEMA};
use hitm_core::{LineSize, printable};
use serde_json::Value;

use crate::input::Input;

const NOT_A_REPORT: &str = "it is not a whole report from `hitm report --json`";

/// The report, or none if the input is not JSON. Keys that a later version added are ignored.
pub fn report(input: &mut Input) -> Result<Option<Report>> {
    let Some(mut file) = input.peek()? else { return Ok(None) };
    let mut bytes = Vec::new();
    (&file).take(4096).read_to_end(&mut bytes)?;
    if !resembles_report(&UTF_8.decode(&bytes).0) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes)?;
    let mut value: Value = serde_json::from_str(&UTF_8.decode(&bytes).0).context(NOT_A_REPORT)?;
    if let Some(schema) = value["schema"].as_u64().filter(|&schema| schema > SCHEMA.into()) {
        bail!(
            "it is a report of schema {schema}, and this hitm reads schema {SCHEMA}; update hitm"
        );
    }
    make_printable(&mut value);
    let report: Report = serde_json::from_value(value).context(NOT_A_REPORT)?;
    report.recording.line_size.try_into().ok().and_then(LineSize::new).context(NOT_A_REPORT)?;
    let filter = input.filter();
    ensure!(
        filter.is_empty() || report.recording.filter == Some(filter.to_string()),
        "filters cannot be applied to a saved report, and it was not saved with these"
    );
    Ok(Some(report))
}

/// Other text in front, such as from a log, makes it a bad report and not a bad recording.
fn resembles_report(start: &str) -> bool {
    start.trim_start().starts_with('{') || (start.contains("\"schema\"") && !start.contains('\0'))
}

/// A report's text is safe to print, but a file can hold anything.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(&text),
        Value::Array(values) => values.iter_mut().for_each(make_printable),
        Value::Object(map) => map.values_mut().for_each(make_printable),
        _ => {}
    }
}
