//! A place in a file's tree of tokens, and the ways from there.

use std::iter::successors;
use std::ops::Range;

use super::File;
use super::file::Node;
use super::lexer::Kind;

/// A token, or brackets with all that they hold.
#[derive(Clone, Copy, PartialEq)]
pub struct Token<'a> {
    pub file: &'a File,
    index: usize,
}

impl<'a> Token<'a> {
    pub(super) fn new(file: &'a File, index: usize) -> Self {
        Self { file, index }
    }

    fn node(self) -> &'a Node {
        &self.file.tree().nodes[self.index]
    }

    fn at(self, index: Option<usize>) -> Option<Self> {
        Some(Self::new(self.file, index?))
    }

    /// Of brackets, the opening one.
    pub fn text(self) -> &'a str {
        match &self.file.text()[self.node().bytes.clone()] {
            [] => ";",
            bytes => str::from_utf8(bytes).unwrap_or("\u{fffd}"),
        }
    }

    /// Whether it is one of these, which are parted by spaces.
    pub fn is(self, texts: &str) -> bool {
        let text = self.text();
        texts.split(' ').any(|it| it == text)
    }

    /// Whether it is a word that has one of these in it, in either case.
    pub fn resembles(self, parts: &str) -> bool {
        let text = self.text().to_ascii_lowercase();
        self.is_word() && parts.split(' ').any(|part| text.contains(part))
    }

    pub fn is_word(self) -> bool {
        self.node().kind == Kind::Word
    }

    pub fn is_quoted(self) -> bool {
        self.node().kind == Kind::Quoted
    }

    /// The value of a whole number in base 10 or 16.
    pub fn number(self) -> Option<u64> {
        let digits = self.text().trim_end_matches(['u', 'U', 'l', 'L']);
        match digits.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => digits.parse().ok().filter(|&it| it == 0 || !digits.starts_with('0')),
        }
    }

    pub fn start(self) -> usize {
        self.node().bytes.start
    }

    pub fn end(self) -> usize {
        self.node().end
    }

    pub fn bytes(self) -> Range<usize> {
        self.start()..self.end()
    }

    pub fn line(self) -> usize {
        self.file.line_of(self.start())
    }

    /// Its file and line.
    pub fn place(self) -> String {
        format!("{}:{}", self.file.name(), self.line())
    }

    /// Whether no `#if` sets the two apart.
    pub fn is_compiled_with(self, other: Self) -> bool {
        self.node().branch == other.node().branch
    }

    pub fn next(self) -> Option<Self> {
        self.at(self.node().next)
    }

    pub fn previous(self) -> Option<Self> {
        self.at(self.node().previous)
    }

    pub fn parent(self) -> Option<Self> {
        self.at(self.node().parent)
    }

    /// The next token, if it is one of these.
    pub fn next_if(self, texts: &str) -> Option<Self> {
        self.next().filter(|it| it.is(texts))
    }

    pub fn is_before(self, texts: &str) -> bool {
        self.next_if(texts).is_some()
    }

    pub fn is_after(self, texts: &str) -> bool {
        self.previous().is_some_and(|it| it.is(texts))
    }

    pub fn following(self) -> impl Iterator<Item = Self> {
        successors(self.next(), |it| it.next())
    }

    /// The nearest first.
    pub fn preceding(self) -> impl Iterator<Item = Self> {
        successors(self.previous(), |it| it.previous())
    }

    /// The tokens after it, up to the first of these.
    pub fn until(self, ends: &str) -> Vec<Self> {
        self.following().take_while(|it| !it.is(ends)).collect()
    }

    /// The tokens before it, from the last of these.
    pub fn since(self, starts: &str) -> Vec<Self> {
        let mut tokens = Vec::from_iter(self.preceding().take_while(|it| !it.is(starts)));
        tokens.reverse();
        tokens
    }

    /// The brackets around it, the nearest first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |it| it.parent())
    }

    pub fn children(self) -> Vec<Self> {
        successors(self.at(self.node().first_child), |it| it.next()).collect()
    }

    /// Itself and all that it holds, at any depth.
    pub fn all(self) -> impl Iterator<Item = Self> {
        let indices = self.index..self.file.tree().nodes.len();
        let rest = indices.map(move |index| Self::new(self.file, index));
        rest.take_while(move |it| *it == self || it.start() < self.end())
    }

    pub fn has(self, texts: &str) -> bool {
        self.all().any(|it| it.is(texts))
    }

    /// What brackets hold, parted by its commas.
    pub fn items(self) -> Vec<Vec<Self>> {
        let children = self.children();
        children.split(|it| it.is(",")).filter(|it| !it.is_empty()).map(Vec::from).collect()
    }

    /// The `>` that closes a `<`.
    pub fn closing_angle(self) -> Option<Self> {
        let mut depth = 1;
        self.following().take_while(|it| !it.is(";")).find(|it| {
            depth += i32::from(it.is("<")) - i32::from(it.is(">"));
            depth == 0
        })
    }

    /// The `<` of the type arguments that it is among, or that it closes.
    pub fn opening_angle(self) -> Option<Self> {
        let mut depth = 1;
        self.preceding().take_while(|it| !it.is("; { =")).find(|it| {
            depth += i32::from(it.is(">")) - i32::from(it.is("<"));
            depth == 0
        })
    }

    /// The last token of a name that may have type arguments.
    pub fn with_arguments(self) -> Self {
        self.next_if("<").and_then(Self::closing_angle).unwrap_or(self)
    }
}

/// The source from the first of some tokens to the last, if that is one line without comments.
pub fn spelling<'a>(tokens: &[Token<'a>]) -> Option<&'a str> {
    let (first, last) = (tokens.first()?, tokens.last()?);
    let text = str::from_utf8(&first.file.text()[first.start()..last.end()]).ok()?;
    (!text.contains(['\n', '/'])).then_some(text)
}

/// Leaves out type arguments, with their angle brackets.
pub fn outside_angles<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let (mut kept, mut hidden_to) = (Vec::new(), 0);
    let end = tokens.last().map_or(0, |last| last.end());
    for &token in tokens {
        if token.start() < hidden_to {
            continue;
        }
        match token.is("<").then(|| token.closing_angle()).flatten().filter(|it| it.end() <= end) {
            Some(closing) => hidden_to = closing.end(),
            None => kept.push(token),
        }
    }
    kept
}

/// Parts tokens by the commas that are not among type arguments.
pub fn list<'a>(tokens: &[Token<'a>]) -> Vec<Vec<Token<'a>>> {
    let outside = outside_angles(tokens);
    let items = tokens.split(|it| it.is(",") && outside.contains(it));
    items.filter(|it| !it.is_empty()).map(Vec::from).collect()
}
