//! Looks for code to which a blank field would show: `fmt` prints one, and `binary` writes it.
//!
//! Values are followed by their names alone, which errs towards finding too much.

use std::collections::HashSet;

use super::declaration::{Struct, fields, is_type_name};
use crate::obstacle::{Result, forbid};
use crate::source::{File, Token};

/// Parts of the names of library functions that look at all of a value's fields.
const REFLECTING: &str = "print errorf fatal panic log info debug warn error dump appendf";
const REFLECTING_PACKAGES: &str = "binary unsafe reflect slog spew";
/// Functions that take any value, and only keep it.
const KEEPING: &str = "Store Put Swap CompareAndSwap";

pub fn check<'a>(files: &[&'a File], item: &Struct<'a>) -> Result {
    let tokens = || files.iter().flat_map(|file| file.tokens());
    let spell = |body: Token| {
        String::from_iter(
            fields(body).iter().flat_map(|it| [it.name.text(), it.type_start.text(), ";"]),
        )
    };
    let is_twin =
        |it: &Token| it.is_after("struct") && *it != item.body && spell(*it) == spell(item.body);
    forbid(
        tokens().find(is_twin),
        "another struct has the same fields, and may be converted to it",
    )?;

    let mut values = Values { types: HashSet::from([item.name.text()]), ..Values::default() };
    if !is_type_name(item.name) {
        values.shared.insert(item.name.text());
        values.types.clear();
    }
    while tokens().fold(false, |has_grown, token| values.learn(token) | has_grown) {}
    let takes_any = |it: &Token| {
        it.is_word()
            && it.since(";").first().is_some_and(|it| it.is("func"))
            && it.next_if("( [").is_some_and(|it| it.has("any interface"))
    };
    // A generic function shows a value only if it hands that to one that does.
    let is_plain_generic = |it: &Token| {
        let body = it.following().filter(|it| it.is("{")).take(1);
        it.is_before("[")
            && !body
                .flat_map(Token::all)
                .any(|it| it.resembles(REFLECTING) || it.is(REFLECTING_PACKAGES))
    };
    let own = tokens().filter(|it| takes_any(it) && !is_plain_generic(it));
    let own = HashSet::<&str>::from_iter(own.map(Token::text));
    for arguments in tokens().filter(|it| it.is("(")) {
        let Some(function) = arguments.previous().filter(|it| !is_declared_function(*it)) else {
            continue;
        };
        let package = function.previous().filter(|it| it.is(".")).and_then(Token::previous);
        let reflects = function.resembles(REFLECTING)
            || package.is_some_and(|it| it.is(REFLECTING_PACKAGES))
            || own.contains(function.text()) && !function.is(KEEPING);
        let is_shown = || arguments.items().iter().any(|it| values.carries(it));
        forbid(
            (reflects && is_shown()).then_some(function),
            "it may be printed, encoded or measured whole, and padding would show",
        )?;
        let is_measured = function.is("Offsetof")
            && arguments
                .children()
                .last()
                .is_some_and(|last| item.fields.iter().any(|it| it.name.text() == last.text()));
        let is_raw = arguments.has("unsafe")
            && function.is("(")
            && function.all().any(|it| values.types.contains(it.text()));
        forbid((is_measured || is_raw).then_some(arguments), "`unsafe` code relies on its layout")?;
    }
    Ok(())
}

fn is_declared_function(name: Token) -> bool {
    name.parent().is_none() && name.since("; =").first().is_some_and(|it| it.is("func"))
}

/// What holds the struct, or leads to it.
#[derive(Default)]
struct Values<'a> {
    types: HashSet<&'a str>,
    /// Fields, functions and globals.
    shared: HashSet<&'a str>,
    /// Each with the function that it is in.
    local: HashSet<(&'a str, Place<'a>)>,
}

type Place<'a> = (&'a std::path::Path, usize);

impl<'a> Values<'a> {
    /// Adds what this token shows to hold the struct, and says whether that is news.
    fn learn(&mut self, token: Token<'a>) -> bool {
        let mut names = Vec::new();
        let mut has_grown = false;
        if token.is(":= =") {
            let value = token
                .following()
                .take_while(|it| !(it.is(";") || it.is("{") && is_in_header(token)));
            let value = Vec::from_iter(value.filter(|it| !it.is("range")));
            if value.split(|it| it.is(",")).any(|it| self.carries(it)) {
                let left = token.since("; { for if switch var case");
                let targets = match token.since(";")[..] {
                    // The names come before any type.
                    [keyword, ref rest @ ..] if keyword.is("var") => {
                        rest.iter().copied().filter(|it| it.is_after("var ,")).collect()
                    }
                    _ => Vec::from_iter(left.split(|it| it.is(",")).filter_map(final_name)),
                };
                // The first variable of a range is an index, unless it is over a channel.
                let is_index = token.is_before("range")
                    && (targets.len() == 2 || !token.file.has_text("chan "));
                names.extend(targets.into_iter().skip(is_index.into()));
            }
        } else if token.is_word() && self.types.contains(token.text()) && !token.is_before("{ .")
            || token.is_before("{") && self.types.contains(token.text()) && token.parent().is_none()
        {
            let inner = [token]
                .into_iter()
                .chain(token.ancestors().take_while(|it| it.is("[") || it.is_after("struct")));
            for part in inner {
                let head = part.since("; , = :=");
                let is_pointer_field =
                    token.is_after("*") && token.parent().is_some_and(|it| it.is_after("struct"));
                match head.iter().find(|it| is_type_name(**it)) {
                    Some(_) if is_pointer_field => {}
                    Some(name) => has_grown |= self.types.insert(name.text()),
                    None => names.extend(declared_with(part, &head)),
                }
            }
        }
        for name in names.into_iter().filter(|it| !it.is("_ err ok")) {
            has_grown |= match place(name) {
                Some(place) if !name.is_after(".") => self.local.insert((name.text(), place)),
                _ => self.shared.insert(name.text()),
            };
        }
        has_grown
    }

    /// Whether an expression's value may hold the struct.
    fn carries(&self, expression: &[Token<'a>]) -> bool {
        if expression.iter().any(|it| it.is("func == != +") || it.is("-") && !it.is_after("<")) {
            return false;
        }
        let Some(name) = final_name(expression) else {
            return expression.iter().any(|it| it.is("(") && self.carries(&it.children()));
        };
        let is_asserted = expression.last().is_some_and(|it| {
            it.is_after(".") && it.all().any(|it| self.types.contains(it.text()))
        });
        let inside = || {
            expression
                .last()
                .into_iter()
                .flat_map(|it| it.items())
                .any(|it| self.carries(it.rsplit(|it| it.is(":")).next().unwrap_or_default()))
        };
        let is_built =
            name.is("make new append any") || expression.last().is_some_and(|it| it.is("{"));
        is_asserted
            || is_built && inside()
            || self.types.contains(name.text())
            || self.shared.contains(name.text())
            || !name.is_after(".")
                && place(name).is_some_and(|place| self.local.contains(&(name.text(), place)))
    }
}

fn final_name<'a>(expression: &[Token<'a>]) -> Option<Token<'a>> {
    expression.iter().copied().rfind(|it| it.is_word())
}

/// Whether the braces that follow open a block, and no literal.
fn is_in_header(token: Token) -> bool {
    token.is_before("range") || token.since("; {").iter().any(|it| it.is("if for switch"))
}

/// The variables, parameters, fields or function that are declared with the type that `head` leads to.
fn declared_with<'a>(part: Token<'a>, head: &[Token<'a>]) -> Vec<Token<'a>> {
    let results = part.parent().filter(|it| it.is("(") && it.is_after("(")).map(|it| it.since(";"));
    let signature = results.as_deref().unwrap_or(head);
    if signature.first().is_some_and(|it| it.is("func")) {
        return Vec::from_iter(
            signature
                .iter()
                .copied()
                .find(|it| it.is_word() && !it.is("func"))
                .filter(|it| it.is_before("( [")),
        );
    }
    let is_field = part.parent().is_some_and(|it| it.is_after("struct"));
    let Some(last) = head
        .iter()
        .copied()
        .find(|it| !it.is("var"))
        .filter(|it| it.is_word() && !it.is_before(".") && !it.is("map chan return case"))
    else {
        return Vec::from_iter(is_field.then_some(part));
    };
    let earlier =
        std::iter::successors(Some(last), |it| it.previous().filter(|it| it.is(","))?.previous());
    earlier
        .take_while(|it| *it == last || it.previous().is_none() || it.is_after(", ; var"))
        .collect()
}

/// The function that a variable or a parameter is in.
fn place(name: Token) -> Option<Place> {
    let outermost = name
        .ancestors()
        .last()
        .filter(|_| !name.parent().is_some_and(|it| it.is_after("struct")))?;
    let keyword = outermost.since(";").first().copied().filter(|it| it.is("func"))?;
    Some((&name.file.path, keyword.start()))
}
