use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hitm man ~/.local/share/man/man1")]
pub struct Args {
    /// The folder to write them in. It is made if need be, and hitm's older pages are replaced
    folder: PathBuf,
}

impl Args {
    pub fn run(self, hitm: Command) -> Result<()> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(hitm, &self.folder))
            .with_context(|| format!("cannot write the pages in {}", self.folder.display()))
    }
}
