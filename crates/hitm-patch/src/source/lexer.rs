//! Splits C, C++, Rust or Go into words, literals, punctuation and comments.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::Syntax;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// `>>` is left in two, since it more often closes two lists of type arguments.
const OPERATORS: [&str; 23] = [
    "...", "..", "->", "::", "==", "!=", "<=", ">=", ":=", "=>", "&&", "||", "++", "--", "+=",
    "-=", "*=", "/=", "%=", "|=", "&=", "^=", "<<",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string, a character or a lifetime.
    Quoted,
    Punctuation,
    Comment,
    LineEnd,
}

pub struct Lexer<'a> {
    text: &'a [u8],
    syntax: Syntax,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], syntax: Syntax) -> Self {
        let at = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Self { text, syntax, at }
    }

    fn measure(&self, rest: &[u8]) -> (Kind, usize) {
        match (self.syntax, rest) {
            (_, [b'\n', ..]) => (Kind::LineEnd, 1),
            (_, [b'/', b'/', ..]) => (Kind::Comment, self.line_comment(rest)),
            (_, [b'/', b'*', ..]) => (Kind::Comment, self.block_comment(rest)),
            (Syntax::Go, [b'`', inside @ ..]) => (Kind::Quoted, 1 + through(inside, b"`")),
            (Syntax::Rust, [b'\'', name @ ..]) if is_lifetime(name) => {
                (Kind::Quoted, 1 + word(name))
            }
            (_, [b'"' | b'\'', ..]) => (Kind::Quoted, self.quoted(rest)),
            (_, [b'0'..=b'9', ..]) => (Kind::Number, number(rest)),
            _ if word(rest) > 0 => match self.raw_string(rest.split_at(word(rest))) {
                Some(length) => (Kind::Quoted, length),
                None if self.syntax == Syntax::Rust && rest.starts_with(b"r#") => {
                    (Kind::Word, 2 + word(&rest[2..]))
                }
                None => (Kind::Word, word(rest)),
            },
            _ => {
                let operator = OPERATORS.iter().find(|it| rest.starts_with(it.as_bytes()));
                (Kind::Punctuation, operator.map_or(1, |it| it.len()))
            }
        }
    }

    fn line_comment(&self, rest: &[u8]) -> usize {
        let is_continued =
            |end: usize| self.syntax == Syntax::C && rest[..end].trim_ascii_end().ends_with(b"\\");
        memchr::memchr_iter(b'\n', rest).find(|&end| !is_continued(end)).unwrap_or(rest.len())
    }

    fn block_comment(&self, rest: &[u8]) -> usize {
        let (mut at, mut depth) = (2, 1);
        while depth > 0 && at < rest.len() {
            match rest[at..] {
                [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
                [b'/', b'*', ..] if self.syntax == Syntax::Rust => {
                    (at, depth) = (at + 2, depth + 1)
                }
                _ => at += 1,
            }
        }
        at
    }

    /// Outside Rust it ends with its line, as an apostrophe in `#error` or `#if 0` must.
    fn quoted(&self, rest: &[u8]) -> usize {
        let mut at = 1;
        loop {
            match rest[at..] {
                [] => return at,
                [b'\n', ..] if self.syntax != Syntax::Rust => return at,
                [b'\\', b'\r', b'\n', ..] => at += 3,
                [b'\\', _, ..] => at += 2,
                [quote, ..] if quote == rest[0] => return at + 1,
                _ => at += 1,
            }
        }
    }

    fn raw_string(&self, (prefix, rest): (&[u8], &[u8])) -> Option<usize> {
        let (opening, closing) = match (self.syntax, prefix) {
            (Syntax::Rust, b"r" | b"br" | b"cr") => {
                let hashes = rest.iter().position(|&byte| byte != b'#')?;
                (rest[hashes] == b'"').then(|| (hashes + 1, [b"\"", &rest[..hashes]].concat()))?
            }
            (Syntax::C, b"R" | b"LR" | b"uR" | b"UR" | b"u8R") if rest.starts_with(b"\"") => {
                let bracket = memchr(b'(', rest)?;
                (bracket + 1, [b")", &rest[1..bracket], b"\""].concat())
            }
            _ => return None,
        };
        Some(prefix.len() + opening + through(&rest[opening..], &closing))
    }
}

impl Iterator for Lexer<'_> {
    type Item = (Kind, Range<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.at += match &self.text[self.at..] {
                [] => return None,
                [b' ' | b'\t' | b'\r' | b'\x0b' | b'\x0c', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'\\', b'\r', b'\n', ..] => 3,
                rest => {
                    let (start, (kind, length)) = (self.at, self.measure(rest));
                    self.at += length;
                    return Some((kind, start..self.at));
                }
            };
        }
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn word(rest: &[u8]) -> usize {
    rest.iter().take_while(|&&byte| is_in_word(byte)).count()
}

fn number(rest: &[u8]) -> usize {
    let mut at = word(rest);
    while let [b'.' | b'\'', digit, ..] = rest[at..]
        && digit.is_ascii_hexdigit()
        && (rest[at] == b'\'' || digit.is_ascii_digit())
    {
        at += 1 + word(&rest[at + 1..]);
    }
    at
}

fn is_lifetime(name: &[u8]) -> bool {
    word(name) > 0 && name.get(word(name)) != Some(&b'\'')
}

fn through(rest: &[u8], closing: &[u8]) -> usize {
    memmem::find(rest, closing).map_or(rest.len(), |at| at + closing.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str, syntax: Syntax) -> Vec<&str> {
        let words = Lexer::new(text.as_bytes(), syntax).filter(|it| it.0 == Kind::Word);
        words.map(|it| &text[it.1]).collect()
    }

    #[test]
    fn no_word_is_found_in_a_comment_or_a_literal() {
        let c = "\u{feff}a R\"x(b)\" c)x\" d 1'000 '\"' // e \\\n f\n/* /* */ g \"\\\"h\" don't\ni";
        assert_eq!(words(c, Syntax::C), ["a", "d", "g", "don", "i"]);
        let rust = "&'a b '}' r#\"c\"d\"# /* /* */ e */ r#type \"f\ng\" 0..h '\\''";
        assert_eq!(words(rust, Syntax::Rust), ["b", "r#type", "h"]);
        assert_eq!(words("a `b\\` c // d \\\ne", Syntax::Go), ["a", "c", "e"]);
    }

    #[test]
    fn text_may_end_anywhere() {
        let text = b"r#\"a\"# R\"x(b)x\" '\\'' \"\\\r\n\" /* */ 1'0.5 `c` \\\n";
        for syntax in [Syntax::C, Syntax::Rust, Syntax::Go] {
            for end in 0..text.len() {
                assert!(Lexer::new(&text[..end], syntax).all(|it| it.1.end <= end));
            }
        }
    }
}
