//! The benchmark's recordings, each made when it is first needed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use hitm_synth::{Arch, Workload};

/// A recording.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Input {
    pub shape: Shape,
    pub millions: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A workload in libLLVM's code.
    Plain(Workload),
    /// The same with each SPE record padded to 64 bytes.
    Padded(Workload),
    /// `wide-x86` in the code of ceph-osd, which has compressed DWARF.
    Dwarf,
    /// hitm's own timer recording of an export, of whatever size that gives.
    Recorded,
}

impl Shape {
    pub const fn at(self, millions: u64) -> Input {
        Input { shape: self, millions }
    }

    pub fn name(self) -> String {
        match self {
            Self::Plain(workload) => workload_name(workload),
            Self::Padded(workload) => format!("{}-padded", workload_name(workload)),
            Self::Dwarf => "dwarf".into(),
            Self::Recorded => "recorded".into(),
        }
    }

    /// None for a real recording.
    fn workload(self) -> Option<Workload> {
        match self {
            Self::Plain(workload) | Self::Padded(workload) => Some(workload),
            Self::Dwarf => Some(Workload::WideX86),
            Self::Recorded => None,
        }
    }

    pub fn is_timed(self) -> bool {
        self.workload().is_none_or(Workload::is_timed)
    }

    pub fn has_spe(self) -> bool {
        self.workload().is_some_and(|it| it.arch() == Arch::Aarch64 && !it.is_timed())
    }
}

fn workload_name(workload: Workload) -> String {
    workload.to_possible_value().expect("no workload is hidden").get_name().into()
}

impl Input {
    pub fn name(self) -> String {
        format!("{}-{}M", self.shape.name(), self.millions)
    }

    pub fn path(self, dir: &Path) -> PathBuf {
        dir.join(self.name()).with_extension("data")
    }

    /// Makes its file unless that exists, and reads it and its binaries into the page cache.
    pub fn prepare(self, dir: &Path, hitm: &Path) -> Result<PathBuf> {
        let (file, library) = (self.path(dir), dir.join(self.library()));
        if !file.exists() {
            let partial = file.with_extension("partial");
            // It runs in a process of its own, because a child's peak RSS starts from its parent's.
            let status = self.maker(dir, hitm, &partial)?.stdout(Stdio::null()).status()?;
            ensure!(status.success(), "cannot make {}", file.display());
            // Otherwise the kernel would write it back during the first timings.
            File::open(&partial)?.sync_all()?;
            fs::rename(partial, &file)?;
        }
        let beside = fs::read_dir(library.with_file_name("")).into_iter().flatten().flatten();
        for path in beside.map(|entry| entry.path()).chain([file.clone()]) {
            File::open(&path)
                .and_then(|mut file| io::copy(&mut file, &mut io::sink()))
                .with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(file)
    }

    fn library(self) -> &'static str {
        match self.shape.workload().map(Workload::arch) {
            _ if self.shape == Shape::Dwarf => "ceph/ceph-osd",
            Some(Arch::X86_64) => "amd64/libLLVM.so",
            _ => "arm64/libLLVM.so",
        }
    }

    fn maker(self, dir: &Path, hitm: &Path, output: &Path) -> Result<Command> {
        let Some(workload) = self.shape.workload() else {
            let exported = Shape::Plain(Workload::Wide).at(10).prepare(dir, hitm)?;
            let mut record = Command::new(hitm);
            record.args(["record", "--source=timer", "--freq=25000", "--output"]).arg(output);
            record.arg("--").arg(hitm).arg("export").arg(exported);
            record.arg("--output").arg(dir.join("export"));
            return Ok(record);
        };
        let mut write = Command::new(std::env::current_exe()?);
        write.args(["workload", &workload_name(workload), "--records"]);
        write.arg((self.millions * 1_000_000).to_string());
        write.args(matches!(self.shape, Shape::Padded(_)).then_some("--padded"));
        write.arg("--library").arg(dir.join(self.library())).arg("--output").arg(output);
        Ok(write)
    }
}
