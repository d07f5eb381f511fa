//! Changes to source files, in each file's own indentation and line endings, and their diff.

use std::ops::Range;

use diffy::{DiffOptions, PatchFormatter};

use crate::obstacle::{Obstacle, Result};
use crate::source::{File, Syntax, Token};

#[derive(PartialEq)]
struct Edit<'a> {
    file: &'a File,
    bytes: Range<usize>,
    text: Vec<u8>,
}

/// Insertions at one place keep the order in which they were made.
#[derive(Default)]
pub struct Edits<'a>(Vec<Edit<'a>>);

impl<'a> Edits<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn replace(&mut self, file: &'a File, bytes: Range<usize>, text: impl Into<Vec<u8>>) {
        self.0.push(Edit { file, bytes, text: text.into() });
    }

    pub fn before(&mut self, token: Token<'a>, text: impl Into<Vec<u8>>) {
        self.replace(token.file, token.start()..token.start(), text);
    }

    pub fn after(&mut self, token: Token<'a>, text: impl Into<Vec<u8>>) {
        self.replace(token.file, token.end()..token.end(), text);
    }

    /// Adds lines right above a token.
    pub fn lines_before(&mut self, token: Token<'a>, lines: &[String]) {
        self.lines_at(token.file, token.start(), &indentation(token), lines);
    }

    /// Adds lines above a token and the comments that belong to it.
    pub fn lines_above(&mut self, token: Token<'a>, lines: &[String]) {
        let at = token.file.start_of_comments_above(token.start());
        self.lines_at(token.file, at, &indentation(token), lines);
    }

    /// Adds lines below the last in some braces, indented like one of the tokens there.
    pub fn lines_at_end(&mut self, braces: Token<'a>, like: Token<'a>, lines: &[String]) {
        let (file, closing) = (braces.file, braces.end() - 1);
        if file.start_of_indented(closing).is_some() {
            return self.lines_at(file, closing, &indentation(like), lines);
        }
        let ending = file.line_ending(closing);
        let text =
            [ending, &joined(lines, &indentation(like), ending), &file.indentation(braces.start())];
        self.replace(file, with_spaces_before(file, closing), text.concat());
    }

    /// Adds lines below an item that ends in this token.
    pub fn lines_after(&mut self, token: Token<'a>, lines: &[String]) {
        let (file, ending) = (token.file, token.file.line_ending(token.end()));
        let text = joined(lines, &file.indentation(token.start()), ending);
        match file.start_of_next_line(token.end()) {
            Some(start) => self.replace(file, start..start, text),
            None => self.after(token, [ending, &text].concat()),
        }
    }

    /// Replaces what lies between two declarators by `end`, whole lines, and `start` on the next.
    pub fn break_line(
        &mut self,
        like: Token<'a>,
        bytes: Range<usize>,
        end: &str,
        lines: &[String],
        start: &str,
    ) {
        let (ending, indentation) = (like.file.line_ending(bytes.start), indentation(like));
        let text = [end, ending, &joined(lines, &indentation, ending), &indentation, start];
        self.replace(like.file, bytes, text.concat());
    }

    fn lines_at(&mut self, file: &'a File, at: usize, indentation: &str, lines: &[String]) {
        let ending = file.line_ending(at);
        let text = joined(lines, indentation, ending);
        match file.start_of_indented(at) {
            Some(start) => self.replace(file, start..start, text),
            None => {
                self.replace(
                    file,
                    with_spaces_before(file, at),
                    [ending, &text, indentation].concat(),
                );
            }
        }
    }

    /// Fills each stretch with the one that `order` names, and that one's edits.
    pub fn permute(&mut self, file: &'a File, stretches: &[Range<usize>], order: &[usize]) {
        let texts = Vec::from_iter(stretches.iter().map(|stretch| {
            let is_inside = |it: &mut Edit| it.file == file && stretch.contains(&it.bytes.start);
            let inside = Vec::from_iter(self.0.extract_if(.., is_inside));
            applied(file, stretch.clone(), inside.iter().collect())
        }));
        for (stretch, &source) in stretches.iter().zip(order) {
            self.replace(file, stretch.clone(), texts[source].clone());
        }
    }

    /// Takes all of `more`, or none. What is there already is not made twice.
    pub fn merge(&mut self, mut more: Self) -> Result {
        more.0.retain(|edit| !self.0.contains(edit));
        for Edit { file, bytes, .. } in &more.0 {
            let overlaps = |it: &Edit| it.bytes.start < bytes.end && bytes.start < it.bytes.end;
            let reason = if file.is_outside {
                "is a link out of the current folder"
            } else if is_generated(file) {
                "is generated"
            } else if self.0.iter().any(|it| it.file == *file && overlaps(it)) {
                "is changed there by another fix; apply that and record again"
            } else {
                continue;
            };
            return Err(Obstacle::new(format!("{} {reason}", file.name())));
        }
        self.0.append(&mut more.0);
        Ok(())
    }

    pub fn diff(&self) -> Vec<u8> {
        let mut edits = Vec::from_iter(&self.0);
        edits.sort_by_key(|edit| &edit.file.path);
        let mut diff = Vec::new();
        for edits in edits.chunk_by(|a, b| a.file == b.file) {
            let file = edits[0].file;
            let changed = applied(file, 0..file.text().len(), edits.to_vec());
            let patch = DiffOptions::new().create_patch_bytes(file.text(), &changed);
            let mut text = Vec::new();
            let formatter = PatchFormatter::new().suppress_blank_empty(false);
            formatter.write_patch_into(&patch, &mut text).expect("a vector takes all");
            // The library's header takes only UTF-8, and `patch` would cut its names at a space.
            diff.extend(format!("--- {}\n+++ {}\n", label("a", file), label("b", file)).bytes());
            diff.extend(text.splitn(3, |&byte| byte == b'\n').last().unwrap_or_default());
        }
        diff
    }
}

fn applied(file: &File, stretch: Range<usize>, mut edits: Vec<&Edit>) -> Vec<u8> {
    edits.sort_by_key(|edit| (edit.bytes.start, edit.bytes.end));
    let (mut text, mut at) = (Vec::new(), stretch.start);
    for edit in edits {
        text.extend(&file.text()[at..edit.bytes.start.max(at)]);
        text.extend(&edit.text);
        at = edit.bytes.end.max(at);
    }
    text.extend(&file.text()[at..stretch.end]);
    text
}

/// That of the token's line, and a step more if the brackets around it open on that line.
fn indentation(token: Token) -> String {
    let own = token.file.indentation(token.start());
    match token.parent().filter(|parent| parent.line() == token.line()) {
        None => own,
        Some(_) if token.file.syntax == Syntax::Go || own.contains('\t') => own + "\t",
        Some(_) => own + "    ",
    }
}

fn joined(lines: &[String], indentation: &str, ending: &str) -> String {
    let indented =
        |line: &String| [if line.is_empty() { "" } else { indentation }, line, ending].concat();
    lines.iter().map(indented).collect()
}

fn with_spaces_before(file: &File, at: usize) -> Range<usize> {
    at - file.text()[..at].iter().rev().take_while(|&&byte| byte == b' ').count()..at
}

/// By the marks that Go, protoc and Rust's tools agree on.
fn is_generated(file: &File) -> bool {
    let head = file.text().split(|&byte| byte == b'\n').take(5);
    head.map(String::from_utf8_lossy)
        .any(|it| it.contains("DO NOT EDIT") || it.contains("@generated"))
}

/// A path in a header, quoted as Git does unless it is plain.
fn label(side: &str, file: &File) -> String {
    let path = file.path.as_os_str().as_encoded_bytes();
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    let spell = |&byte: &u8| match is_plain(byte) || byte == b' ' {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    let quote = if path.iter().copied().all(is_plain) { "" } else { "\"" };
    format!("{quote}{side}/{}{quote}", String::from_iter(path.iter().map(spell)))
}
