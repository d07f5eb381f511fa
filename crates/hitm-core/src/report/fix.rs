//! The change that a finding calls for: what it gains, what it costs, and the new layout.

use hitm_symbols::naming::{Declaration, Language, Layout};
use serde::{Deserialize, Serialize};

use crate::advice::{Partition, is_own};

/// What to change. Findings in one type have the same layout, and each its own gain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fix {
    /// The shape of the change.
    pub kind: FixKind,
    /// The share of the finding's cost that should go, from 0 to 1.
    pub removes: f64,
    /// The share that would stay as true sharing.
    pub remains: f64,
    /// How many bytes it adds to each object.
    pub bytes_added: u64,
    /// How many objects grow: the length of their array, or else about how many were seen.
    pub objects: u64,
    /// How many bytes it adds to them all.
    pub bytes_added_in_all: u64,
    /// The program's language.
    pub language: Option<Language>,
    /// How many bytes keep two things apart: the line size, or twice that.
    pub distance: u64,
    /// Whether the data is in shared memory or a mapped file, so that its other users must follow.
    pub is_shared: bool,
    /// The types that change.
    pub layout: Vec<NewLayout>,
    /// The globals to align, the written ones first.
    pub globals: Vec<AlignedGlobal>,
    /// The arrays whose elements are to be wrapped, being scalars or a library's type.
    /// Saved reports lack them.
    #[serde(skip)]
    pub arrays: Vec<Array>,
}

impl Fix {
    /// Whether it is of a kind that `hitm fix` patches unasked, if the source allows.
    pub fn may_be_patched(&self) -> bool {
        let is_open = |new: &NewLayout| {
            new.partition.as_ref().is_none_or(|it| is_own(&it.layout) && !it.layout.is_packed())
        };
        let is_wrapped = |array: &Array| {
            matches!(array, Array::Global(_))
                || matches!(self.language, Some(Language::C | Language::Cpp))
        };
        (self.layout.iter().any(is_open)
            || !self.globals.is_empty()
            || self.arrays.iter().any(is_wrapped))
            && !self.is_shared
            && self.language != Some(Language::Java)
    }

    /// Counts the growth of one more kind of object.
    pub(crate) fn add_bytes(&mut self, each: u64, objects: u64) {
        self.bytes_added = self.bytes_added.max(each);
        self.objects += objects;
        self.bytes_added_in_all =
            self.bytes_added_in_all.saturating_add(each.saturating_mul(objects));
    }
}

/// The shape of a fix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FixKind {
    /// Put groups of a struct's fields on lines of their own.
    Layout,
    /// Keep neighbouring elements or allocations apart.
    PadObjects,
    /// Give each thread a block or a copy of an array.
    Blocks,
    /// Align globals that the linker put side by side.
    AlignGlobals,
    /// Align a lock or an atomic that lies across two lines.
    AlignCrossing,
    /// Test a flag before storing to it.
    TestBeforeStore,
    /// Pass a reference, and so leave a pointer's count alone.
    PassReference,
    /// Write one lock or counter less often. No layout helps.
    Shard,
    /// Move data apart whose types are unknown.
    Separate,
    /// Put memory on the node that uses it.
    Place,
    /// Make a recording that tells more.
    RecordAgain,
    /// Nothing: the gain is negligible.
    #[default]
    Leave,
}

/// A type's layout today and after the fix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NewLayout {
    /// The type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The file and line that declare it.
    pub declared: Option<String>,
    /// Today.
    pub before: Arrangement,
    /// After the fix.
    pub after: Arrangement,
    /// What `after` has to achieve, for laying it out under other rules. Saved reports lack it.
    #[serde(skip)]
    pub partition: Option<Partition>,
}

/// Where a type's direct members lie.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Arrangement {
    /// The type's size.
    pub size: u64,
    /// Its alignment.
    pub alignment: u64,
    /// By offset.
    pub members: Vec<PlacedMember>,
    /// The bytes of new padding after the last member.
    pub padding_at_end: u64,
}

/// A member in an [`Arrangement`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlacedMember {
    /// Its name, or the type of one that has none.
    pub name: String,
    /// Its position among today's declarations.
    pub position: usize,
    /// Its offset.
    pub offset: u64,
    /// Its size.
    pub size: u64,
    /// Members of different groups must not share a line. One that is in none may lie anywhere.
    pub group: Option<usize>,
    /// Whether it is newly aligned, to start a line.
    pub is_aligned: bool,
    /// The bytes of new padding before it.
    pub padding_before: u64,
}

/// Where an array is declared.
#[derive(Clone, Debug, PartialEq)]
pub enum Array {
    /// It is a global.
    Global(AlignedGlobal),
    /// It is the one at this position among a struct's [members](Layout::members).
    Member(Layout, usize),
}

/// A global that is to start a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AlignedGlobal {
    /// Its name.
    pub name: String,
    /// Its size.
    pub size: u64,
    /// Whether it is written. One that is only read is aligned so that it follows none that is.
    pub is_written: bool,
    /// Where it is declared. Saved reports lack it.
    #[serde(skip)]
    pub declared: Option<Declaration>,
    /// Its type. Saved reports lack it.
    #[serde(skip)]
    pub layout: Option<Layout>,
}
