use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hitm_core::wording::{count, size};
use hitm_core::{Bundle, printable};

use crate::input::Input;
use crate::output;
use crate::text::{self, style};

/// Gather the binaries, debug files, kernel symbols and JIT maps that a recording needs
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hitm bundle perf.data -o names        # on the recorded machine\n  hitm report perf.data --symfs names   # anywhere"
)]
pub struct Args {
    /// The folder to make. It must be new or empty
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let folder = printable(self.output.as_os_str().as_encoded_bytes());
        let is_free = !self.output.try_exists()?
            || self.output.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{folder} already exists; name a new or empty folder");
        let paths = self.input.symbol_paths()?;
        let bundle = self.input.read(|recording| recording.bundle(&paths))?;
        let bytes =
            copy(&bundle, &self.output).with_context(|| format!("cannot write {folder}"))?;
        output::text(|out| {
            let files = count(bundle.files.len() as u64, "file");
            writeln!(
                out,
                "{files} ({}) gathered. Pass --symfs {folder} wherever the recording is read.",
                size(bytes)
            )?;
            bundle.notes.iter().try_for_each(|note| {
                text::paragraph(out, "Note: ", style::FAINT, &note.to_string())
            })
        })
    }
}

/// Fills a fresh folder, so no link can lead out of it, and gives that its name when it is whole.
fn copy(bundle: &Bundle, to: &Path) -> Result<u64> {
    let parent = std::path::absolute(to)?.parent().context("it has no parent")?.to_owned();
    fs::create_dir_all(&parent)?;
    // The kernel's symbols give away where it is loaded.
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let draft =
        tempfile::Builder::new().prefix(".hitm-bundle").permissions(private).tempdir_in(parent)?;
    let mut bytes = 0;
    for (inside, source) in &bundle.files {
        let target = draft.path().join(inside);
        fs::create_dir_all(target.parent().unwrap_or(draft.path()))?;
        let copied = File::open(source)
            .and_then(|mut source| io::copy(&mut source, &mut File::create_new(&target)?));
        bytes += copied.with_context(|| format!("copying {}", source.display()))?;
    }
    fs::rename(draft.path(), to)?;
    Ok(bytes)
}
