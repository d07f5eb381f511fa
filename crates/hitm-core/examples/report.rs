//! Prints what the cores fight over in a recording.
//!
//! Usage: `report RECORDING`.

use std::error::Error;

use hitm_core::{ReadOptions, Recording, ReportOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: report RECORDING")?;
    let recording = Recording::open(path, ReadOptions::default())?;
    let report = recording.report(&ReportOptions { findings: 5, ..ReportOptions::default() })?;
    println!("{}", report.summary);
    for finding in &report.findings {
        println!("{:?}: {}", finding.usage.verdict, finding.what);
    }
    report.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(())
}
