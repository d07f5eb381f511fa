//! Aligns a global variable of C or C++.

use hitm_core::report::AlignedGlobal;

use super::syntax::{Dialect, Record, after_standard_attributes, alignments, statement_before};
use crate::edits::Edits;
use crate::obstacle::{Obstacle, Result, forbid};
use crate::reason;
use crate::request::{Done, Request};
use crate::source::{Syntax, Token, list};

pub fn align_global<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let mut name = request.declaration(global, is_declared)?;
    if head(name).iter().any(|it| it.is("extern")) {
        name = definition(request, name)?;
    }

    let changed = || Obstacle::disagreement(&name.place());
    let declaration = [head(name), vec![name], name.until(";")].concat();
    let items = list(&declaration);
    let own = items.iter().find(|item| item.contains(&name)).ok_or_else(changed)?;
    let shared = items[0].iter().take_while(|it| !it.is("= { [") && it.start() < name.start());
    let around = Vec::from_iter(shared.chain(own).copied().filter(|it| !it.is("{")));
    if alignments(&around)
        .iter()
        .any(|it| it.0.is_compiled_with(name) && it.1 >= Some(request.distance))
    {
        return Err(changed());
    }
    let section = around.iter().flat_map(|it| it.all()).find(|it| it.is("section __section__"));
    forbid(section, "it lies in a section of its own, whose layout may matter")?;

    let dialect = Dialect::by_name(name.file);
    let (mut edits, first) = (Edits::default(), declaration[0]);
    edits.lines_before(first, &[dialect.comment(reason::VARIABLES)]);
    let is_alone =
        items.len() == 1 && !declaration.iter().any(|it| Record::with_body(*it).is_some());
    // What stands on an earlier line may be a macro that is no part of the declaration.
    if is_alone && first.line() == name.line() && !first.is("template extern") {
        edits.before(after_standard_attributes(first), dialect.alignment(request.distance) + " ");
    } else {
        // Only behind its own declarator does an alignment hold for one name alone.
        let last = name.following().take_while(|it| it.is("[")).last().unwrap_or(name);
        edits.after(last, format!(" {}", Dialect::Gnu.alignment(request.distance)));
    }
    Ok(Done::aligned(name, edits, request.distance))
}

/// The tokens of its declaration that come before a name, with any struct that it defines.
pub fn head(name: Token) -> Vec<Token> {
    let mut tokens = statement_before(name);
    let before = tokens.first().unwrap_or(&name).previous();
    let continues = |it: &Token| it.is_before(",") || Record::with_body(*it).is_some();
    if let Some(braces) = before.filter(|it| it.is("{") && continues(it)) {
        tokens.splice(..0, head(braces).into_iter().chain([braces]));
    }
    tokens
}

pub fn is_declared(name: Token) -> bool {
    name.previous()
        .is_some_and(|it| it.is_word() && !it.is("return struct else") || it.is("* , > { ::"))
        && name.next().is_some_and(|it| it.is("; , = [ { (") || it.is_word())
        && name.ancestors().all(|it| it.is("{"))
}

/// The debug information may give the place of an `extern` declaration.
fn definition<'a>(request: &Request<'a>, external: Token<'a>) -> Result<Token<'a>> {
    let mentions = request.folder.mentions(Syntax::C, external.text()).into_iter();
    let is_outermost =
        |it: &Token| it.ancestors().all(|it| it.since("; {").iter().any(|it| it.is("namespace")));
    let defines =
        |it: &Token| is_declared(*it) && !head(*it).iter().any(|it| it.is("extern static ="));
    match Vec::from_iter(mentions.filter(is_outermost).filter(defines))[..] {
        [only] => Ok(only),
        _ => Err(Obstacle::at(external, "it has no single definition under the current folder")),
    }
}
