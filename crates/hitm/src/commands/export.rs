use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use hitm_core::symbols::SymbolPaths;
use hitm_core::views::rows::Rows;
use hitm_core::wording::count;
use hitm_core::{Error, Recording, ReportOptions, printable};

use crate::export::{Format, findings, samples};
use crate::input::Input;
use crate::output;
use crate::staged::Staged;

/// Write every sample and every finding as tables, for DuckDB, Spark or a spreadsheet
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hitm export -o tables\n  \
    duckdb -c \"SELECT function, sum(latency) FROM 'tables/samples.parquet' GROUP BY 1\"")]
pub struct Args {
    /// The folder for the two tables, samples and findings. It is made if need be
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The tables' format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// What to put in the host column [default: the recorded machine's name]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let symbols = self.input.symbol_paths()?;
        let (warnings, news) = self.input.read(|recording| self.export(recording, symbols))?;
        output::warn(&warnings);
        output::tell(&news);
        Ok(())
    }

    /// Returns the warnings, and what was written.
    fn export(&self, recording: &Recording, symbols: SymbolPaths) -> Result<(Vec<String>, String)> {
        let host = self.host.as_ref().map(printable).or(recording.machine().hostname.clone());
        let (host, folder) = (host.as_deref(), &self.output);
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let stage =
            |table| Staged::new(folder.join(format!("{table}.{}", self.format.extension())));
        let (sample_file, finding_file) = (stage("samples")?, stage("findings")?);

        let summary = {
            let (rows, columns) = (Rows::new(recording, &symbols), samples::columns(host));
            let mut table = self.format.writer(&sample_file, &columns)?;
            let summary = rows.for_each_batch(samples::BATCH_ROWS, |rows| table.write(rows))?;
            table.finish()?;
            summary
        };
        ensure!(summary.rows > 0, "it has no samples to export");

        let options =
            ReportOptions { lines: 0, findings: usize::MAX, symbols, ..ReportOptions::default() };
        let report = match recording.report(&options) {
            Err(Error::NoMemorySamples(_)) => None,
            report => Some(report?),
        };
        let rows = report.as_ref().map_or(Vec::new(), |it| findings::rows(it, summary.mean_period));
        let columns = findings::columns(host);
        let mut table = self.format.writer(&finding_file, &columns)?;
        table.write(&rows)?;
        table.finish()?;
        Staged::publish([sample_file, finding_file])?;

        let (samples, findings) =
            (count(summary.rows, "sample"), count(rows.len() as u64, "finding"));
        let no_report = || ["it has no memory samples, and so no findings".into()];
        let warnings = match &report {
            Some(report) => report.warnings.clone(),
            None => [&summary.warnings[..], &no_report()].concat(),
        };
        Ok((warnings, format!("wrote {samples} and {findings} to {}", folder.display())))
    }
}
