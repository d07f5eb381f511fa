//! Gives keys to the literals that list a struct's fields in order, which any new field would break.

use super::declaration::{Struct, is_type_name};
use super::may_mean;
use crate::edits::Edits;
use crate::obstacle::{Result, forbid};
use crate::source::{File, Token};

pub fn add_keys<'a>(files: &[&'a File], item: &Struct<'a>, edits: &mut Edits<'a>) -> Result {
    // Each name, and how many arrays, slices or maps lie between it and the struct.
    let mut names = vec![(item.name, 0)];
    let mut done = 0;
    while let Some(&(name, depth)) = names.get(done) {
        done += 1;
        let mentions = files.iter().flat_map(|file| file.mentions(name.text()));
        for mention in mentions.filter(|&it| may_mean(it, name)) {
            forbid(is_type_name(mention).then_some(mention), "another type has its name")?;
            let (start, layers) = containers(mention);
            let end = mention.next_if("[").unwrap_or(mention);
            let alias = start
                .preceding()
                .find(|it| !it.is("=") && !it.is("["))
                .filter(|it| is_type_name(*it));
            let defined = start
                .is("[")
                .then_some(start)
                .and_then(|it| it.previous())
                .filter(|it| is_type_name(*it));
            if let Some(alias) =
                alias.or(defined).filter(|it| names.iter().all(|known| known.0 != *it))
            {
                names.push((alias, depth + layers));
            } else if let Some(braces) = end.next_if("{").filter(|_| !is_result(start)) {
                key(braces, depth + layers, item, edits)?;
            } else if let Some(brackets) = mention.parent().filter(|it| it.is("[")) {
                let braces =
                    brackets.following().take_while(|it| !it.is("; , =")).find(|it| it.is("{"));
                let elided = braces
                    .filter(|_| !is_result(brackets.previous().unwrap_or(brackets)))
                    .and_then(|it| elements(it, true).pop());
                forbid(elided, "a literal may list its fields without naming it")?;
            }
        }
    }
    Ok(())
}

/// Where a type such as `[]map[string]*pkg.T` starts, and how many containers it has.
fn containers(name: Token) -> (Token, usize) {
    let (mut start, mut layers) = (name, 0);
    for token in name.preceding() {
        let is_parameters = token.is("[")
            && token.previous().is_some_and(is_type_name)
            && token.children().len() > 1;
        if is_parameters || !(token.is("[ * . map") || token.is_before(".")) {
            break;
        }
        (start, layers) = (token, layers + usize::from(token.is("[")));
    }
    (start, layers)
}

/// Whether the braces after this type are a function's body.
fn is_result(start: Token) -> bool {
    start.is_after("(")
}

/// The literals among some braces' values, or keys too, that leave out their type.
fn elements(braces: Token, includes_keys: bool) -> Vec<Token> {
    let is_elided = |it: &Token| it.is("{") && (it.previous().is_none() || it.is_after(", :"));
    braces
        .children()
        .into_iter()
        .filter(|it| is_elided(it) && (includes_keys || !it.is_before(":")))
        .collect()
}

fn key<'a>(braces: Token<'a>, depth: usize, item: &Struct<'a>, edits: &mut Edits<'a>) -> Result {
    if depth > 0 {
        return elements(braces, false)
            .into_iter()
            .try_for_each(|it| key(it, depth - 1, item, edits));
    }
    let values = braces.items();
    if values.is_empty() || braces.children().iter().any(|it| it.is(": ;")) {
        return Ok(());
    }
    let has_names =
        values.len() == item.fields.len() && !item.fields.iter().any(|it| it.name.is("_"));
    forbid(
        (!has_names).then_some(braces),
        "a literal lists its fields in order, and cannot name them",
    )?;
    for (value, field) in values.iter().zip(&item.fields) {
        edits.before(value[0], format!("{}: ", field.name.text()));
    }
    Ok(())
}
