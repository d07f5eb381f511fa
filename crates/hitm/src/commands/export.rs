use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use hitm_core::symbols::SymbolPaths;
use hitm_core::{Error, Recording, ReportOptions, printable};
use hitm_perf_views::rows::{Rows, Summary};
use hitm_support::text::wording::count;

use crate::export::{Format, Table, findings, samples};
use crate::files::staged::{Staged, Target};
use crate::input::Input;
use crate::terminal::output;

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
    /// Replace files of the tables' names even if hitm did not export them
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let symbols = self.input.symbol_paths()?;
        let targets = [self.target("samples")?, self.target("findings")?];
        let (warnings, news) =
            self.input.read(|recording| self.export(recording, symbols, targets))?;
        output::warn(&warnings);
        output::tell(&news);
        Ok(())
    }

    fn target(&self, table: &str) -> Result<Target> {
        let path = self.output.join(format!("{table}.{}", self.format.extension()));
        Target::made_from(&[self.input.stored()], &path, self.format.kind(), self.force)
    }

    /// Returns the warnings, and what was written.
    fn export(
        &self,
        recording: &Recording,
        symbols: SymbolPaths,
        targets: [Target; 2],
    ) -> Result<(Vec<String>, String)> {
        let host = self.host.as_ref().map(printable).or(recording.machine().hostname.clone());
        let (host, folder) = (host.as_deref(), &self.output);
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let [sample_file, finding_file] = targets.map(Staged::new);
        let (sample_file, finding_file) = (sample_file?, finding_file?);

        let summary = self.write_samples(recording, &symbols, host, &sample_file)?;
        ensure!(summary.rows > 0, "it has no samples to export");

        // Each thread's allocator still holds what the samples' pages took.
        rayon::broadcast(|_| mimalloc::collect(true));
        let columns = findings::columns(host);
        let mut table = Table::new(self.format, &finding_file, &columns)?;
        let (found, warnings) = write_findings(recording, symbols, &summary, &mut table)?;
        table.finish()?;
        Staged::publish(&[sample_file, finding_file])?;

        let (samples, findings) = (count(summary.rows, "sample"), count(found, "finding"));
        Ok((warnings, format!("wrote {samples} and {findings} to {}", folder.display())))
    }

    fn write_samples(
        &self,
        recording: &Recording,
        symbols: &SymbolPaths,
        host: Option<&str>,
        file: &Staged,
    ) -> Result<Summary> {
        let rows = Rows::new(recording, symbols);
        let pass = rows.pass()?;
        let columns = samples::columns(host);
        let mut table = Table::new(self.format, file, &columns)?;
        table.write(recording.stretches(self.format.part_rows()), || {
            let mut reader = pass.reader();
            move |stretch, visit: &mut dyn FnMut(&[_])| Ok(reader.read(&stretch, visit)?)
        })?;
        table.finish().map(|()| pass.summary())
    }
}

/// Returns how many there were, and the warnings.
fn write_findings(
    recording: &Recording,
    symbols: SymbolPaths,
    samples: &Summary,
    table: &mut Table<findings::Row>,
) -> Result<(u64, Vec<String>)> {
    let options = ReportOptions {
        lines: 0,
        findings: findings::BATCH_ROWS,
        symbols,
        ..ReportOptions::default()
    };
    let (mut written, mut warnings) = (0, samples.warnings.clone());
    let result = recording.report_in_pages(&options, |report| {
        let texts = report.warnings.iter().map(ToString::to_string);
        warnings.extend(Vec::from_iter(texts.filter(|text| !warnings.contains(text))));
        let rows = findings::rows(report, written, samples.mean_period);
        written += rows.len() as u64;
        table.write(vec![&rows[..]], || {
            |rows, visit: &mut dyn FnMut(&[_])| {
                visit(rows);
                Ok(())
            }
        })
    });
    let Err(error) = result else { return Ok((written, warnings)) };
    let why = match error.downcast_ref() {
        Some(Error::NoMemorySamples(_)) => "it has no memory samples, and so no findings".into(),
        Some(Error::TimerWithoutTimes) => format!("no findings: {error}"),
        _ => return Err(error),
    };
    Ok((0, [&samples.warnings[..], &[why]].concat()))
}
