//! Finds a type's definition, and holds its members against the debug information.

use std::ops::Range;

use hitm_core::symbols::naming::{DeclaredMember, Layout};

use super::syntax::{Record, alignments, is_attribute};
use crate::obstacle::{Obstacle, Result, forbid};
use crate::source::{File, Token, list, outside_angles};

/// A statement with one of these declares no data in the object.
const NO_MEMBER: &str =
    "static typedef using friend template operator static_assert _Static_assert";

pub struct Definition<'a> {
    pub record: Record<'a>,
    /// As [`Layout::members`]. A base class, and what a macro declares, has none.
    pub members: Vec<Option<Member<'a>>>,
}

pub struct Member<'a> {
    /// All of its declaration, which may declare others too.
    pub declaration: Vec<Token<'a>>,
    pub name: Option<Token<'a>>,
    /// The comma before it, if it is not the first there.
    pub comma: Option<Token<'a>>,
}

impl<'a> Definition<'a> {
    pub fn find(file: &'a File, line: usize, layout: &Layout) -> Result<Self> {
        let records = file
            .tokens()
            .filter(|it| it.is("{") && it.line() >= line)
            .filter_map(Record::with_body);
        let is_in_macro = |it: &Record| it.body.ancestors().any(|it| it.is("#"));
        let here =
            Vec::from_iter(records.filter(|it| it.keyword.line() <= line && !is_in_macro(it)));
        let mut agreeing = here.into_iter().filter_map(|record| Self::compare(record, layout));
        let place = || Obstacle::disagreement(&format!("{}:{line}", file.name()));
        let found = agreeing.next().filter(|_| agreeing.next().is_none()).ok_or_else(place)?;
        forbid(Some(found.record.keyword).filter(|it| it.is("union")), "it is a union")?;
        Ok(found)
    }

    fn compare(record: Record<'a>, layout: &Layout) -> Option<Self> {
        let name = layout.name().map(crate::request::bare);
        let mut names = record.tag.into_iter().chain(record.body.until(";"));
        if record.tag.is_some() && !names.any(|it| Some(it.text()) == name) {
            return None;
        }
        let recorded = layout.members();
        let mut members = Vec::from_iter(recorded.iter().map(|_| None));
        let mut unnamed_bits = 0;
        // What a macro declares has the macro's line, and a name that the body lacks.
        let is_made_by = |word: Token, member: &DeclaredMember| {
            let is_alone = word.is_before(";") && (word.previous().is_none() || word.is_after(";"));
            (is_attribute(word) || word.is_word() && is_alone)
                && member.line == Some(word.line() as u32)
                && member.name.as_ref().is_none_or(|name| !record.body.has(name))
        };
        let is_from_macro = |member: &DeclaredMember| {
            record.body.children().iter().any(|&it| is_made_by(it, member))
        };
        for mut declaration in declarations(record.body) {
            // Such a macro may bring its own semicolon.
            while declaration.len() > 1
                && recorded.iter().any(|it| it.name.is_some() && is_made_by(declaration[0], it))
            {
                declaration
                    .drain(..1 + usize::from(declaration[1].is("(") && declaration.len() > 2));
            }
            let is_certain = declaration[0].is_compiled_with(record.body);
            let mut comma = None;
            for item in list(&declaration) {
                let head = Vec::from_iter(
                    outside_angles(&item).into_iter().take_while(|it| !it.is("= :")),
                );
                let is_next = |at: &usize| members[*at].is_none() && !recorded[*at].is_implicit;
                let found = (0..recorded.len())
                    .filter(is_next)
                    .find_map(|at| Some((at, declares(&head, &recorded[at])?)));
                match (found, unnamed_width(&item)) {
                    (Some((at, _)), _) if members[at..].iter().any(Option::is_some) => return None,
                    (Some((at, name)), _) => {
                        members[at] = Some(Member { declaration: declaration.clone(), name, comma })
                    }
                    (None, _) if !is_certain => {}
                    (None, Some(bits)) => unnamed_bits += bits,
                    (None, None) if is_data(&head, comma.is_some()) => return None,
                    (None, None) => break,
                }
                comma = item.last().and_then(|last| last.next_if(","));
            }
        }
        let is_explained = |(member, it): (&Option<Member>, &DeclaredMember)| {
            member.is_some() || it.is_implicit || is_from_macro(it)
        };
        let unused: u64 = layout.holes().iter().map(|hole| hole.end - hole.start).sum();
        let has_room = unnamed_bits / 8
            <= unused + recorded.iter().filter(|it| it.is_bit_field).count() as u64;
        let own = members.iter().flatten().flat_map(|it| it.declaration.clone());
        let asked = alignments(&Vec::from_iter(own.chain(record.keyword.until("{"))));
        let is_aligned = asked
            .iter()
            .all(|it| !it.0.is_compiled_with(record.body) || it.1 <= Some(layout.alignment()));
        (members.iter().zip(&recorded).all(is_explained) && has_room && is_aligned)
            .then_some(Self { record, members })
    }

    /// The whole lines of each member, with its comments, if they can be put in another order.
    pub fn stretches(&self) -> Option<Vec<Range<usize>>> {
        let (body, file) = (self.record.body, self.record.body.file);
        if body.all().skip(1).any(|it| it.is("# { :"))
            || declarations(body).len() != self.members.len()
        {
            return None;
        }
        let stretch = |member: &Option<Member>| {
            let tokens = &member.as_ref()?.declaration;
            let start = file.start_of_indented(file.start_of_comments_above(tokens[0].start()))?;
            Some(start..file.start_of_next_line(tokens.last()?.next_if(";")?.end())?)
        };
        self.members.iter().map(stretch).collect()
    }

    pub fn has_member(&self, name: Token) -> bool {
        self.members.iter().flatten().any(|it| it.name.is_some_and(|it| it.text() == name.text()))
    }

    pub fn unused_name(&self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.record.body.has(&name) {
            name.push('2');
        }
        name
    }
}

/// What all the names in a declaration share, such as `const long` in `const long *a, b`.
pub fn specifiers(declaration: &[Token]) -> Result<String> {
    let (first, items) = (declaration[0], list(declaration));
    let ends_name = |it: &Token| it.is("= : [") || it.is("{") && it.is_before(",");
    let head =
        Vec::from_iter(outside_angles(&items[0]).into_iter().take_while(|it| !ends_name(it)));
    let end = head.iter().find(|it| it.is("* &")).or(head.iter().rfind(|it| it.is_word()));
    let text =
        end.and_then(|end| str::from_utf8(&first.file.text()[first.start()..end.start()]).ok());
    let is_plain = !head.iter().any(|it| it.is("{ (") && !it.is_after("_Atomic"))
        && !head.last().is_some_and(|it| is_attribute(*it));
    let text = text
        .map(str::trim)
        .filter(|text| is_plain && !text.is_empty() && !text.contains(['\n', '/']));
    text.map(String::from)
        .ok_or_else(|| Obstacle::at(first, "it shares a declaration that cannot be split"))
}

/// The statements of a body that may declare data, without their semicolons.
fn declarations(body: Token) -> Vec<Vec<Token>> {
    let (mut all, mut tokens) = (Vec::new(), Vec::<Token>::new());
    for token in body.children() {
        let has_parameters = || {
            let head = outside_angles(&tokens)
                .into_iter()
                .take_while(|it| !it.is("=") || it.is_after("operator"));
            head.into_iter().any(|it| {
                it.is("operator") || it.is("(") && !it.previous().is_some_and(is_attribute)
            })
        };
        let ends_function = token.is("{")
            && !token.is_before(", {")
            && has_parameters()
            && Record::with_body(token).is_none();
        if ends_function || token.is(":") && token.is_after("public private protected") {
            tokens.clear();
        } else if token.is(";") {
            all.push(std::mem::take(&mut tokens));
        } else {
            tokens.push(token);
        }
    }
    all.retain(|tokens| !tokens.is_empty() && !tokens.iter().any(|it| it.is(NO_MEMBER)));
    all
}

/// The name, if this part of a declaration declares that member.
fn declares<'a>(head: &[Token<'a>], member: &DeclaredMember) -> Option<Option<Token<'a>>> {
    let Some(name) = &member.name else {
        let record = Record::with_body(*head.last()?)?;
        return record.tag.is_none().then_some(None);
    };
    let pointers =
        head.iter().filter(|it| it.is("(") && it.children().first().is_some_and(|it| it.is("*")));
    let mut words = head.iter().copied().chain(pointers.flat_map(|it| it.children()));
    let is_on_line = |it: Token| member.line.is_none_or(|line| line as usize == it.line());
    let is_last =
        |it: Token| it.next().is_none_or(|next| next.is("; , = : [ {") || is_attribute(next));
    words
        .find(|&it| {
            it.text() == name
                && is_last(it)
                && !it.is_after("struct union enum class")
                && is_on_line(it)
        })
        .filter(|&it| plain_size(head, it).is_none_or(|size| size == member.size))
        .map(Some)
}

/// The size of a member whose type is spelled with the language's own words and numbers.
fn plain_size(head: &[Token], name: Token) -> Option<u64> {
    let mut words = Vec::from_iter(head.iter().take_while(|it| **it != name).map(|it| it.text()));
    words.retain(|it| !["const", "volatile", "mutable", "signed", "unsigned"].contains(it));
    let size = match words[..] {
        _ if name.is_before(":") => return None,
        ["char" | "bool" | "int8_t" | "uint8_t"] => 1,
        ["short" | "int16_t" | "uint16_t"] => 2,
        ["int" | "float" | "int32_t" | "uint32_t"] => 4,
        ["long" | "double" | "int64_t" | "uint64_t"] | ["long", "long"] => 8,
        _ => return None,
    };
    let mut counts = name.following().take_while(|it| !it.is("; , = {"));
    counts.try_fold(size, |size: u64, count| match count.children()[..] {
        [only] if count.is("[") => size.checked_mul(only.number()?),
        _ => None,
    })
}

/// The width of a bit-field without a name.
fn unnamed_width(item: &[Token]) -> Option<u64> {
    let (colon, width) = (item.iter().position(|it| it.is(":"))?, item.last()?.number()?);
    let is_type =
        |it: &Token| it.is("char short int long signed unsigned") || it.text().ends_with("_t");
    (colon <= 1 && !item[0].is_after(",") || item[..colon].iter().all(is_type)).then_some(width)
}

/// Whether it declares data that takes up room, and so must be in the debug information.
fn is_data(head: &[Token], is_further: bool) -> bool {
    let is_type_only = head.iter().any(|it| it.is("struct class union enum"))
        && (head.len() <= 2
            || head.last().is_some_and(|it| it.is("{"))
            || head[0].is("enum") && head[1].is("class"));
    let is_function =
        head.iter().any(|it| it.is("(") && !it.is_after("_Alignas alignas __attribute__ _Atomic"));
    let is_empty = head.iter().any(|it| {
        it.is("[")
            && (it.children().is_empty() || it.has("no_unique_address") || it.children()[0].is("0"))
    });
    !(is_type_only || is_function || is_empty || head.len() == 1 && !is_further)
}
