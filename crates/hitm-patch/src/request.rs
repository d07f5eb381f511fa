//! What each language's patcher is given, and what it hands back.

use std::path::Path;

use hitm_core::report::{AlignedGlobal, Arrangement, Finding, Partition, Rules};
use hitm_core::symbols::naming::{Language, Layout};
use hitm_support::text::wording::field_path;

use crate::Options;
use crate::edits::Edits;
use crate::obstacle::{LIBRARY_TYPE, Obstacle, Result};
use crate::source::{File, Folder, Syntax, Token};

/// What is to change.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject<'a> {
    Type(&'a str, &'a Partition),
    Global(&'a AlignedGlobal),
    /// Those of a global array.
    Elements(&'a AlignedGlobal),
    /// Those of the array at this position among a struct's members.
    MemberElements(&'a Layout, usize),
}

impl Subject<'_> {
    pub fn name(self) -> String {
        match self {
            Self::Type(name, _) => name.into(),
            Self::Global(global) | Self::Elements(global) => global.name.clone(),
            Self::MemberElements(owner, position) => {
                field_path(owner.name(), owner.members()[position].name.as_deref())
            }
        }
    }

    pub fn language(self) -> Option<Language> {
        match self {
            Self::Type(_, partition) => partition.layout.language(),
            Self::MemberElements(owner, _) => owner.language(),
            Self::Global(global) | Self::Elements(global) => match &global.declared {
                Some(declared) => {
                    Syntax::of(Path::new(&*declared.file)).map(|syntax| match syntax {
                        Syntax::C => Language::C,
                        Syntax::Rust => Language::Rust,
                        Syntax::Go => Language::Go,
                    })
                }
                // Go places no variable, but names its package.
                None => global.name.contains('.').then_some(Language::Go),
            },
        }
    }
}

pub struct Request<'a> {
    pub folder: &'a Folder,
    /// Those that call for the change.
    pub findings: Vec<&'a Finding>,
    /// How many bytes keep two things apart.
    pub distance: u64,
    pub options: Options,
}

impl<'a> Request<'a> {
    /// The source files of the code that was sampled, as the compiler named them.
    fn sampled_paths(&self) -> Vec<&'a str> {
        let accesses = self.findings.iter().flat_map(|finding| &finding.usage.accesses);
        let frames = accesses.flat_map(|it| it.inlined_into.iter().chain([&it.frame]));
        let mut paths = Vec::from_iter(frames.filter_map(|frame| frame.file.as_deref()));
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// The name of a global in its declaration, which is the mention on its line that passes the test.
    pub fn declaration(
        &self,
        global: &AlignedGlobal,
        test: impl Fn(Token<'a>) -> bool,
    ) -> Result<Token<'a>> {
        let unplaced = || Obstacle::new("the debug information does not say where it is declared");
        let declared = global.declared.as_ref().ok_or_else(unplaced)?;
        let (file, line) = (self.folder.find(&declared.file)?, declared.line as usize);
        let mut mentions = file.mentions(bare(&global.name)).into_iter();
        let found = mentions.find(|&it| it.line() == line && test(it));
        found.ok_or_else(|| Obstacle::disagreement(&format!("{}:{line}", file.name())))
    }

    /// Fails if sampled code lies outside the folder, in a file that passes the test.
    pub fn forbid_outside(&self, test: impl Fn(&File) -> bool) -> Result {
        let mut files = self.sampled_paths().into_iter().filter_map(|it| self.folder.outside(it));
        files.find(test).map_or(Ok(()), |file| {
            Err(Obstacle::new(format!("{} is not under the current folder", file.name())))
        })
    }

    /// Whether the folder's code was sampled in a shared library.
    pub fn is_in_shared_library(&self) -> bool {
        self.findings.iter().flat_map(|finding| &finding.usage.accesses).any(|access| {
            let module = access.module.as_deref().unwrap_or_default();
            let frame = access.inlined_into.last().unwrap_or(&access.frame);
            (module.ends_with(".so") || module.contains(".so."))
                && frame.file.as_ref().is_some_and(|path| self.folder.find(path).is_ok())
        })
    }

    /// For Rust and Go, whose debug information places no type: the one declaration of that name
    /// which agrees with the recording or, of several, the one nearest to the sampled code.
    pub fn choose(
        &self,
        named: &[Token<'a>],
        agrees: impl Fn(Token<'a>) -> bool,
    ) -> Result<Token<'a>> {
        let first = named.first().ok_or_else(|| Obstacle::new(LIBRARY_TYPE))?;
        let paths = self.sampled_paths().into_iter();
        let sampled = Vec::from_iter(paths.filter_map(|path| self.folder.find(path).ok()));
        let nearness = |name: Token| {
            let is_beside = sampled.iter().any(|it| it.path.parent() == name.file.path.parent());
            (sampled.contains(&name.file), is_beside)
        };
        let agreeing = Vec::from_iter(named.iter().copied().filter(|&name| agrees(name)));
        // Once the right one is patched, its twin in another program must not take its place.
        let is_outdone = |it: Token| named.iter().any(|&other| nearness(other) > nearness(it));
        let is_alone = agreeing.len() == 1 && sampled.is_empty();
        match Vec::from_iter(agreeing.into_iter().filter(|&it| is_alone || !is_outdone(it)))[..] {
            [only] => Ok(only),
            [] => {
                let nearest = named.iter().find(|&&it| !is_outdone(it)).unwrap_or(first);
                Err(Obstacle::disagreement(&nearest.place()))
            }
            [one, other, ..] => Err(Obstacle::new(format!(
                "it could be the declaration at {} or that at {}",
                one.place(),
                other.place()
            ))),
        }
    }
}

/// The edits for one type or global.
pub struct Done<'a> {
    pub declaration: Token<'a>,
    pub edits: Edits<'a>,
    pub summary: String,
}

impl<'a> Done<'a> {
    pub fn laid_out(
        declaration: Token<'a>,
        edits: Edits<'a>,
        old: u64,
        new: &Arrangement,
        rules: Rules,
    ) -> Self {
        let how = if rules.may_align { "aligned" } else { "padded" };
        Self { declaration, edits, summary: format!("{how}, from {old} to {} bytes", new.size) }
    }

    pub fn wrapped(declaration: Token<'a>, edits: Edits<'a>) -> Self {
        Self { declaration, edits, summary: "each element has a line of its own".into() }
    }

    pub fn aligned(declaration: Token<'a>, edits: Edits<'a>, distance: u64) -> Self {
        Self { declaration, edits, summary: format!("aligned to {distance} bytes") }
    }
}

/// A type's or a global's name without its package, its scope or its type arguments.
pub fn bare(name: &str) -> &str {
    let stem = name.split(['<', '[']).next().unwrap_or(name);
    stem.rsplit(['.', ':']).next().unwrap_or(stem)
}
