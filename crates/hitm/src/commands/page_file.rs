//! The flags that write a page, which `report` and `diff` share.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files::staged::{Staged, Target};
use crate::html;
use crate::html::source::Sources;
use crate::input::Input;
use crate::terminal::output;

#[derive(clap::Args)]
pub struct PageFlags {
    /// Write one page that needs no other file; - prints it
    #[arg(long, value_name = "OUT", conflicts_with_all = ["json", "markdown"])]
    html: Option<PathBuf>,
    /// Quote no source in the page. Otherwise it has lines of files under the current folder
    #[arg(long, requires = "html")]
    no_source: bool,
    /// Replace OUT even if it is not a page that hitm wrote
    #[arg(long, requires = "html")]
    force: bool,
}

/// Where a page goes, and what it may quote.
pub struct PageFile {
    file: Option<Staged>,
    sources: Sources,
}

impl PageFlags {
    /// What must not be replaced is refused here, before any time is spent on a recording.
    ///
    /// The last of the `inputs` is the one whose source is at hand.
    pub fn prepare(&self, inputs: &[&Input]) -> Result<Option<PageFile>> {
        let Some(path) = &self.html else { return Ok(None) };
        let stored = Vec::from_iter(inputs.iter().map(|input| input.stored()));
        let stage = || Staged::new(Target::made_from(&stored, path, html::PAGE, self.force)?);
        let file = (path != Path::new("-")).then(stage).transpose()?;
        let recorded =
            stored.last().and_then(|file| file.as_ref()?.metadata().ok()?.modified().ok());
        let sources = if self.no_source { Sources::default() } else { Sources::here(recorded) };
        Ok(Some(PageFile { file, sources }))
    }
}

impl PageFile {
    pub fn write(mut self, page: impl FnOnce(&mut Sources) -> String) -> Result<()> {
        let page = page(&mut self.sources);
        let Some(file) = self.file else {
            return output::plain(|out| out.write_all(page.as_bytes()));
        };
        file.file().write_all(page.as_bytes()).with_context(|| file.cannot_write())?;
        Staged::publish(&[file])
    }
}
