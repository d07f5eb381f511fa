//! The flags of every command that reads a recording, and opening it.

use std::fs::File;
use std::io::{self, IsTerminal, Seek};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use hitm_core::spe::SourceTable;
use hitm_core::symbols::SymbolPaths;
use hitm_core::{Filter, LineSize, Numbers, Progress, ReadOptions, Recording, Times, printable};

use crate::terminal::progress;

/// Threads take time to start and memory to run, so past a few each must have this much to read.
const FEW_JOBS: usize = 16;
const BYTES_PER_JOB: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Input {
    /// The recording: a file, a `perf record --threads` folder, or - for standard input
    /// [default: perf.data]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,
    #[command(flatten)]
    flags: ReadFlags,
    /// What [`Self::peek`] took from a pipe.
    #[arg(skip)]
    copy: Option<File>,
}

/// How to read a recording, whichever it is.
#[derive(Clone, clap::Args)]
pub struct ReadFlags {
    /// Use only these processes, such as 4711,4712
    #[arg(long, value_name = "PIDS", help_heading = "Filters")]
    pid: Option<Numbers>,
    /// Use only these threads
    #[arg(long, value_name = "TIDS", help_heading = "Filters")]
    tid: Option<Numbers>,
    /// Use only these CPUs, such as 0-3,8
    #[arg(short = 'C', long, value_name = "CPUS", help_heading = "Filters")]
    cpu: Option<Numbers>,
    /// Use only this time: START,STOP in seconds on perf's clock, or shares such as 10%-50%
    #[arg(long, help_heading = "Filters")]
    time: Option<Times>,

    /// Look for binaries under DIR, which stands for the recorded machine's root
    #[arg(long, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(symfs), help_heading = "Names")]
    symfs: Option<PathBuf>,
    /// The recorded kernel's image
    #[arg(short = 'k', long, value_name = "FILE", help_heading = "Names")]
    vmlinux: Option<PathBuf>,
    /// A copy of the recorded machine's /proc/kallsyms
    #[arg(long, value_name = "FILE", help_heading = "Names")]
    kallsyms: Option<PathBuf>,
    /// Ask this debuginfod server for files that are missing. Without it, only the local cache is read
    #[arg(long, value_name = "URL", help_heading = "Names")]
    debuginfod: Vec<String>,

    /// The size of a cache line [default: the recorded machine's]
    #[arg(long, value_name = "BYTES", value_parser = line_size, help_heading = "Reading")]
    line_size: Option<LineSize>,
    /// The SPE data-source table: common, ampereone, hisilicon, or a core such as neoverse-v2
    /// [default: each CPU's own]
    #[arg(long, value_name = "NAME", help_heading = "Reading")]
    core: Option<&'static SourceTable>,
    /// How many threads to use [default: one per CPU, and at most 16 for a small file]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "Reading")]
    jobs: Option<u16>,
}

/// perf lets the folder's layout follow a comma.
fn symfs(path: PathBuf) -> Result<PathBuf, &'static str> {
    match path.to_str().and_then(|text| text.rsplit_once(',')) {
        Some((folder, "hierarchy")) => Ok(folder.into()),
        Some((_, "flat")) => Err(
            "a flat layout is not supported; put each file at its recorded path under the folder",
        ),
        _ => Ok(path),
    }
}

fn line_size(text: &str) -> Result<LineSize, &'static str> {
    text.parse().ok().and_then(LineSize::new).ok_or("expected a power of two from 16 to 256")
}

fn usual_jobs(cpus: usize, bytes: Option<u64>) -> usize {
    bytes.map_or(cpus, |bytes| cpus.min(FEW_JOBS.max((bytes / BYTES_PER_JOB) as usize)))
}

impl Input {
    pub fn new(file: PathBuf, flags: ReadFlags) -> Self {
        Self { file: Some(file), input: None, flags, copy: None }
    }

    fn path(&self) -> &Path {
        self.file.as_deref().or(self.input.as_deref()).unwrap_or(Path::new("perf.data"))
    }

    fn is_stdin(&self) -> bool {
        self.path() == Path::new("-")
    }

    /// Whether it names a regular file.
    pub fn is_file(&self) -> bool {
        !self.is_stdin() && self.path().is_file()
    }

    /// What to call the recording in output.
    pub fn name(&self) -> String {
        if self.is_stdin() {
            "standard input".into()
        } else {
            printable(self.path().as_os_str().as_encoded_bytes())
        }
    }

    /// Where to look for names. A mistyped path is an error, since it would only lose names quietly.
    pub fn symbol_paths(&self) -> Result<SymbolPaths> {
        for (flag, path) in [
            ("--symfs", &self.flags.symfs),
            ("--vmlinux", &self.flags.vmlinux),
            ("--kallsyms", &self.flags.kallsyms),
        ] {
            if let Some(path) = path {
                path.metadata().with_context(|| format!("{flag} {}", path.display()))?;
            }
        }
        Ok(SymbolPaths {
            symfs: self.flags.symfs.clone(),
            vmlinux: self.flags.vmlinux.clone(),
            kallsyms: self.flags.kallsyms.clone(),
            debuginfod_urls: self.flags.debuginfod.clone(),
            ..SymbolPaths::default()
        })
    }

    /// Opens the recording and runs `work` on it, with the threads asked for and a progress bar.
    pub fn read<T: Send, E: Into<anyhow::Error>>(
        &self,
        work: impl FnOnce(&Recording) -> Result<T, E> + Send,
    ) -> Result<T> {
        let work = |recording: &Recording| work(recording).map_err(Into::into);
        let progress = Arc::new(Progress::default());
        progress::show_during(&progress, || self.run(progress.clone(), work))
    }

    /// The same without the bar, for work that prints as it goes.
    pub fn stream<T: Send>(&self, work: impl FnOnce(&Recording) -> Result<T> + Send) -> Result<T> {
        self.run(Arc::default(), work)
    }

    fn run<T: Send>(
        &self,
        progress: Arc<Progress>,
        work: impl FnOnce(&Recording) -> Result<T> + Send,
    ) -> Result<T> {
        self.threads()?.install(|| work(&self.open(progress)?)).with_context(|| self.name())
    }

    /// As many threads as the user allows.
    pub fn threads(&self) -> Result<rayon::ThreadPool> {
        let cpus = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        // A folder or a pipe can hold any amount.
        let file =
            self.stored().filter(|_| !self.path().is_dir()).and_then(|it| it.metadata().ok());
        let bytes = file.filter(|it| it.is_file()).map(|it| it.len());
        let jobs = self.flags.jobs.map_or(usual_jobs(cpus, bytes), usize::from);
        rayon::ThreadPoolBuilder::new().num_threads(jobs).build().context("cannot start threads")
    }

    fn open(&self, progress: Arc<Progress>) -> Result<Recording> {
        let ReadFlags { core, line_size, .. } = self.flags;
        let options = ReadOptions { filter: self.filter(), core, line_size, progress };
        if self.is_stdin() || self.copy.is_some() {
            return Ok(Recording::from_file(self.open_file()?, options)?);
        }
        Ok(Recording::open(self.existing_path()?, options)?)
    }

    pub fn filter(&self) -> Filter {
        let ReadFlags { pid, tid, cpu, time, .. } = self.flags.clone();
        Filter { pids: pid, tids: tid, cpus: cpu, times: time }
    }

    /// For a list of CPUs that came before the subcommand, and so gives way to a later one.
    pub fn default_to_cpus(&mut self, cpus: Option<Numbers>) {
        self.flags.cpu = self.flags.cpu.take().or(cpus);
    }

    pub fn count_times_from_first_sample(&mut self) {
        if let Some(Times::Absolute(periods)) = &self.flags.time {
            self.flags.time = Some(Times::SinceFirst(periods.clone()));
        }
    }

    fn existing_path(&self) -> Result<&Path> {
        ensure!(
            self.path().try_exists()?,
            "no such file; name a recording, or make one with `hitm record`"
        );
        Ok(self.path())
    }

    fn open_file(&self) -> Result<File> {
        if let Some(mut copy) = self.copy.as_ref() {
            copy.rewind()?;
            return Ok(copy.try_clone()?);
        }
        if self.is_stdin() {
            ensure!(
                !io::stdin().is_terminal(),
                "it is a terminal; pipe `perf record -o -` into it, or name a file"
            );
            return Ok(io::stdin().as_fd().try_clone_to_owned()?.into());
        }
        Ok(File::open(self.existing_path()?)?)
    }

    /// The regular file that holds the recording or its header, if there is one.
    pub fn stored(&self) -> Option<File> {
        if self.is_stdin() {
            return self.open_file().ok();
        }
        let places = [self.path().into(), self.path().join("data")];
        File::open(places.iter().find(|place| place.is_file())?).ok()
    }

    /// The file, unless it is a folder, for a look before it is read. A pipe is copied first.
    pub fn peek(&mut self) -> Result<Option<File>> {
        let mut file = self.open_file()?;
        let kind = file.metadata()?.file_type();
        if kind.is_fifo() || self.is_stdin() {
            let copy = tempfile::tempfile().map_err(hitm_core::Error::Temporary)?;
            io::copy(&mut file, self.copy.insert(copy))?;
            return self.open_file().map(Some);
        }
        Ok(kind.is_file().then_some(file))
    }
}

#[cfg(test)]
mod tests {
    use super::usual_jobs;

    #[test]
    fn a_large_recording_gets_every_cpu() {
        let sizes = [Some(1 << 20), Some(1 << 30), Some(8 << 30), None];
        assert_eq!(sizes.map(|bytes| usual_jobs(192, bytes)), [16, 64, 192, 192]);
        assert_eq!(sizes.map(|bytes| usual_jobs(2, bytes)), [2; 4]);
    }
}
