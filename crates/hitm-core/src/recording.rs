//! The library's way in.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use hitm_recording::{Error, ReadOptions, Result};

use crate::analysis::analyse;
use crate::findings::listing::Listing;
use crate::options::ReportOptions;
use crate::report::Report;

/// A recording that has been indexed. Its samples are decoded anew on each pass over it.
///
/// It adds the analysis to the reader that it dereferences to.
pub struct Recording(hitm_recording::Recording);

impl Deref for Recording {
    type Target = hitm_recording::Recording;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Recording {
    /// Opens a perf.data file, a `--threads` folder, a named pipe or a bare SPE buffer.
    pub fn open(path: impl AsRef<Path>, options: ReadOptions) -> Result<Self> {
        hitm_recording::Recording::open(path, options).map(Self)
    }

    /// Reads from an open file or pipe, such as standard input.
    pub fn from_file(file: File, options: ReadOptions) -> Result<Self> {
        hitm_recording::Recording::from_file(file, options).map(Self)
    }

    /// Finds the contended lines, on all threads of the current rayon pool.
    ///
    /// The result is the same for any number of threads.
    pub fn report(&self, options: &ReportOptions) -> Result<Report> {
        analyse(self, options, |analysis| analysis.report(Listing::Balanced))
    }

    /// Visits every finding, costliest first, without holding them all in memory.
    ///
    /// Each report lists the next [`ReportOptions::findings`] of them, so that must not be 0. Its
    /// summary, warnings and notes are for those. There is always a first. No report lists lines.
    pub fn report_in_pages<E: From<Error>>(
        &self,
        options: &ReportOptions,
        visit: impl FnMut(Report) -> Result<(), E>,
    ) -> Result<(), E> {
        analyse(self, options, |analysis| analysis.pages(visit))
    }
}
