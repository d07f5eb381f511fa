//! One line, byte by byte and over time.

use std::fmt::{self, Write};
use std::ops::Range;

use hitm_recording::Tid;
use serde::{Deserialize, Serialize};

use super::usage::Operation;

/// What all samples of one line show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Picture {
    /// What is done to each byte. Where an access's width is unknown, only its first is marked.
    pub bytes: Marks,
    /// The objects on the line as far as they are known, and then the elements of their arrays.
    pub objects: Vec<Extent>,
    /// The costliest functions that use it.
    pub functions: Vec<FunctionLane>,
    /// The busiest threads, by ID.
    pub threads: Vec<ThreadLane>,
    /// How many threads use it, listed or not.
    pub thread_count: u64,
}

/// The part of an object, or of an array's element, that lies on a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Extent {
    /// Its first byte on the line.
    pub offset: u64,
    /// How many of its bytes are on the line.
    pub size: u64,
    /// Its variable or type, or an element's path.
    pub name: String,
    /// Whether it is an element.
    pub is_element: bool,
    /// Whether it begins here, and not on an earlier line.
    pub begins: bool,
}

/// What one function does to a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionLane {
    /// As [`super::AccessUse::function_name`].
    pub function: String,
    /// What it does to each byte.
    pub bytes: Marks,
}

/// What one thread does to a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ThreadLane {
    /// The thread.
    pub tid: Tid,
    /// Its name.
    pub name: Option<String>,
    /// Its samples on the line.
    pub samples: u64,
    /// What it does to each byte.
    pub bytes: Marks,
    /// What it does in equal slices of the recording. It owned the line in those in which it wrote.
    /// Empty if the samples have no times.
    pub over_time: Marks,
}

/// What the samples show of one byte, or of one slice of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// Nothing.
    Unseen,
    /// Only reads.
    Read,
    /// A write.
    Written,
}

impl From<Operation> for Mark {
    fn from(operation: Operation) -> Self {
        if operation == Operation::Read { Self::Read } else { Self::Written }
    }
}

/// A row of marks. It displays as a letter for each, `.`, `r` or `W`, and JSON holds those.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub struct Marks(pub Vec<Mark>);

impl Marks {
    /// The marks that some accesses leave on a line.
    pub fn of(line_size: u64, accesses: impl Iterator<Item = (Range<u64>, Operation)>) -> Self {
        let mut marks = vec![Mark::Unseen; line_size as usize];
        for (bytes, operation) in accesses {
            for byte in bytes.start..bytes.end.min(line_size) {
                marks[byte as usize] = marks[byte as usize].max(operation.into());
            }
        }
        Self(marks)
    }

    /// The runs of equal marks, without those that are unseen.
    pub fn runs(&self) -> impl Iterator<Item = (Range<u64>, Mark)> {
        let mut end = 0;
        let runs = self.0.chunk_by(PartialEq::eq).map(move |run| {
            end += run.len() as u64;
            (end - run.len() as u64..end, run[0])
        });
        runs.filter(|(_, mark)| *mark != Mark::Unseen)
    }
}

impl From<String> for Marks {
    fn from(letters: String) -> Self {
        let mark = |letter| match letter {
            'W' => Mark::Written,
            'r' => Mark::Read,
            _ => Mark::Unseen,
        };
        Self(letters.chars().map(mark).collect())
    }
}

impl fmt::Display for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&mark| f.write_char(['.', 'r', 'W'][mark as usize]))
    }
}
