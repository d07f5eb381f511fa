//! Results go to standard output, and errors to standard error.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use hitm_core::printable;
use serde::Serialize;

use crate::text::style::{ERROR, STRONG};

/// Writes text with styles, which are dropped unless it goes to a terminal that wants them.
pub fn text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(anstream::stdout().lock(), write)
}

/// Writes text without styles.
pub fn plain(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    buffered(io::stdout().lock(), write)
}

pub fn json(value: &impl Serialize) -> Result<()> {
    plain(|out| {
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out)
    })
}

fn buffered(out: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    write(&mut out).and_then(|()| out.flush()).context("cannot write the output")
}

/// Says on standard error what is happening.
pub fn tell(news: &str) {
    let _ = writeln!(anstream::stderr(), "{STRONG}hitm:{STRONG:#} {}", printable(news));
}

/// Says on standard error what limits a result whose layout has no place for that.
pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| tell(&format!("warning: {warning}")));
}

pub fn complain(error: &anyhow::Error) {
    // With standard error gone too, the exit status is all that is left to say.
    let _ =
        writeln!(anstream::stderr(), "{ERROR}hitm:{ERROR:#} {}", printable(format!("{error:#}")));
}
