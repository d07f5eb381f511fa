//! One source file: its bytes, lines and comments, and its tokens nested by their brackets.

use std::cell::OnceCell;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use hitm_core::printable;
use memchr::memmem;

use super::Token;
use super::lexer::{Kind, Lexer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// C and C++, which share their headers.
    C,
    Rust,
    Go,
}

impl Syntax {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "c" | "cc" | "cpp" | "cxx" | "c++" | "cu" | "cppm" => Some(Self::C),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            ending => HEADERS.contains(&ending).then_some(Self::C),
        }
    }
}

const HEADERS: [&str; 11] =
    ["h", "hh", "hpp", "hxx", "h++", "cuh", "inc", "inl", "ipp", "tcc", "tpp"];

pub struct File {
    /// Its path from the folder.
    pub path: PathBuf,
    pub syntax: Syntax,
    /// Whether it is a link to a file outside the folder.
    pub is_outside: bool,
    whole_path: PathBuf,
    text: OnceCell<Vec<u8>>,
    tree: OnceCell<Tree>,
}

/// A token. An opening bracket stands for all up to its partner, and `#` for its directive.
pub(super) struct Node {
    pub kind: Kind,
    pub bytes: Range<usize>,
    /// Where the bracket's partner, or else the token, ends.
    pub end: usize,
    pub parent: Option<usize>,
    /// Its neighbours in the same brackets. A directive is the neighbour of none.
    pub previous: Option<usize>,
    pub next: Option<usize>,
    pub first_child: Option<usize>,
    /// Which branch of an `#if` it is in.
    pub branch: usize,
}

#[derive(Default)]
pub(super) struct Tree {
    pub nodes: Vec<Node>,
    comments: Vec<Range<usize>>,
    line_ends: Vec<usize>,
}

impl File {
    pub fn new(root: &Path, path: PathBuf, syntax: Syntax, is_outside: bool) -> Self {
        let (text, tree) = Default::default();
        Self { whole_path: root.join(&path), path, syntax, is_outside, text, tree }
    }

    /// A file that this user cannot read is no part of their build, and counts as empty.
    pub fn text(&self) -> &[u8] {
        self.text.get_or_init(|| fs::read(&self.whole_path).unwrap_or_default())
    }

    pub(super) fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| Nesting::of(self.text(), self.syntax))
    }

    pub fn name(&self) -> String {
        printable(self.path.as_os_str().as_encoded_bytes())
    }

    pub fn has_ending(&self, ending: &str) -> bool {
        self.path.extension().is_some_and(|it| it == ending)
    }

    pub fn is_header(&self) -> bool {
        HEADERS.iter().any(|ending| self.has_ending(ending))
    }

    pub fn is_in_folder(&self, name: &str) -> bool {
        self.path.iter().any(|part| part == name)
    }

    pub fn has_text(&self, text: &str) -> bool {
        memmem::find(self.text(), text.as_bytes()).is_some()
    }

    /// All its tokens, at any depth.
    pub fn tokens(&self) -> impl DoubleEndedIterator<Item = Token<'_>> {
        (0..self.tree().nodes.len()).map(|index| Token::new(self, index))
    }

    pub fn mentions<'a>(&'a self, word: &str) -> Vec<Token<'a>> {
        let found = memmem::find_iter(self.text(), word.as_bytes()).filter_map(|at| {
            self.tree().nodes.binary_search_by_key(&at, |node| node.bytes.start).ok()
        });
        found.map(|index| Token::new(self, index)).filter(|token| token.is(word)).collect()
    }

    /// A name that starts with `wanted`, and that nothing in the file has yet.
    pub fn unused_name(&self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.mentions(&name).is_empty() {
            name.push('2');
        }
        name
    }

    pub fn line_of(&self, at: usize) -> usize {
        self.tree().line_ends.partition_point(|&end| end < at) + 1
    }

    fn line_start(&self, at: usize) -> usize {
        memchr::memrchr(b'\n', &self.text()[..at]).map_or(0, |end| end + 1)
    }

    /// Where the line starts, if there is only white space from there to `at`.
    pub fn start_of_indented(&self, at: usize) -> Option<usize> {
        Some(self.line_start(at)).filter(|&start| self.text()[start..at].trim_ascii().is_empty())
    }

    pub fn indentation(&self, at: usize) -> String {
        let line = self.text()[self.line_start(at)..].iter();
        line.take_while(|byte| matches!(byte, b' ' | b'\t')).map(|&byte| char::from(byte)).collect()
    }

    /// How the line of `at` ends, or the last line that does.
    pub fn line_ending(&self, at: usize) -> &'static str {
        let ends = &self.tree().line_ends;
        let end = ends.get(self.line_of(at) - 1).or(ends.last());
        if end.is_some_and(|&end| self.text()[..end].ends_with(b"\r")) { "\r\n" } else { "\n" }
    }

    /// Where the comments start that stand right above `at`, or else `at`.
    pub fn start_of_comments_above(&self, mut at: usize) -> usize {
        let comments = &self.tree().comments;
        for comment in comments[..comments.partition_point(|it| it.end <= at)].iter().rev() {
            let is_adjacent = self.text()[comment.end..at].trim_ascii().is_empty()
                && self.line_of(at) <= self.line_of(comment.end) + 1;
            if !is_adjacent || self.start_of_indented(comment.start).is_none() {
                break;
            }
            at = comment.start;
        }
        at
    }

    /// Where the next line starts, if only comments follow `at` on its own.
    pub fn start_of_next_line(&self, at: usize) -> Option<usize> {
        let mut rest = Lexer::new(&self.text()[at..], self.syntax);
        let (kind, bytes) = rest.find(|it| it.0 != Kind::Comment)?;
        (kind == Kind::LineEnd).then_some(at + bytes.end)
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A bracket or a directive that is open, or the file itself.
#[derive(Clone, Copy, Default)]
struct Level {
    opener: Option<usize>,
    last: Option<usize>,
}

struct Nesting<'a> {
    text: &'a [u8],
    tree: Tree,
    levels: Vec<Level>,
    /// How many levels lie outside the directive that is being read.
    directive: Option<usize>,
    /// For each open `#if`, its branch and the levels at its start, to which `#else` returns.
    conditions: Vec<(usize, Vec<Level>)>,
}

impl<'a> Nesting<'a> {
    fn of(text: &'a [u8], syntax: Syntax) -> Tree {
        let tree =
            Tree { line_ends: memchr::memchr_iter(b'\n', text).collect(), ..Tree::default() };
        let levels = vec![Level::default()];
        let mut nesting = Self { text, tree, levels, directive: None, conditions: Vec::new() };
        for (kind, bytes) in Lexer::new(text, syntax) {
            match (kind, text[bytes.start]) {
                (Kind::Comment, _) => nesting.tree.comments.push(bytes),
                (Kind::LineEnd, _) if syntax == Syntax::Go => nesting.end_go_line(bytes.start),
                (Kind::LineEnd, _) => nesting.end_directive(bytes.start),
                (_, b'#') if syntax == Syntax::C && nesting.directive.is_none() => {
                    nesting.directive = Some(nesting.levels.len());
                    nesting.levels.push(Level::default());
                    nesting.open(bytes);
                }
                (_, b'(' | b'[' | b'{') => nesting.open(bytes),
                (_, b')') => nesting.close(b'(', bytes.end),
                (_, b']') => nesting.close(b'[', bytes.end),
                (_, b'}') => nesting.close(b'{', bytes.end),
                _ => nesting.add(kind, bytes),
            }
        }
        nesting.end_directive(text.len());
        nesting.tree
    }

    fn add(&mut self, kind: Kind, bytes: Range<usize>) {
        let (nodes, depth) = (&mut self.tree.nodes, self.levels.len() - 1);
        let (index, level) = (nodes.len(), &mut self.levels[depth]);
        let (parent, previous) = (level.opener, level.last.replace(index));
        match (previous, parent) {
            (Some(previous), _) => nodes[previous].next = Some(index),
            (None, Some(parent)) => nodes[parent].first_child = Some(index),
            (None, None) => {}
        }
        let (end, branch) = (bytes.end, self.conditions.last().map_or(0, |it| it.0));
        nodes.push(Node {
            kind,
            bytes,
            end,
            parent,
            previous,
            next: None,
            first_child: None,
            branch,
        });
    }

    fn open(&mut self, bytes: Range<usize>) {
        self.add(Kind::Punctuation, bytes);
        self.levels.push(Level { opener: Some(self.tree.nodes.len() - 1), last: None });
    }

    fn close(&mut self, bracket: u8, end: usize) {
        let nodes = &mut self.tree.nodes;
        let mut open = self.levels.iter().rev().map_while(|level| level.opener).enumerate();
        if let Some((inner, opener)) = open.find(|it| self.text[nodes[it.1].bytes.start] == bracket)
        {
            nodes[opener].end = end;
            self.levels.truncate(self.levels.len() - 1 - inner);
        }
    }

    fn end_directive(&mut self, end: usize) {
        let Some(outside) = self.directive.take() else { return };
        let Some(hash) = self.levels[outside].last else { return };
        self.levels.truncate(outside);
        self.tree.nodes[hash].end = end;
        match self.tree.nodes.get(hash + 1).map(|name| &self.text[name.bytes.clone()]) {
            Some(b"if" | b"ifdef" | b"ifndef") => {
                self.conditions.push((hash + 1, self.levels.clone()))
            }
            Some(b"else" | b"elif" | b"elifdef" | b"elifndef") => {
                let Some((branch, levels)) = self.conditions.last_mut() else { return };
                *branch = hash + 1;
                // Each branch may open or close the same bracket.
                if levels.len() != self.levels.len() {
                    let kept = levels.len().min(self.levels.len());
                    self.levels.truncate(kept);
                    self.levels.extend(&levels[kept..]);
                }
            }
            Some(b"endif") => drop(self.conditions.pop()),
            _ => {}
        }
    }

    /// Go reads a semicolon at the end of a line that could end a statement.
    fn end_go_line(&mut self, at: usize) {
        let Some(last) = self.levels.last().and_then(|level| level.last) else { return };
        let last = &self.tree.nodes[last];
        let ends = matches!(&self.text[last.bytes.clone()], b"(" | b"[" | b"{" | b"++" | b"--");
        if ends || last.kind != Kind::Punctuation {
            self.add(Kind::Punctuation, at..at);
        }
    }
}
