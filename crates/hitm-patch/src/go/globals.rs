//! Pads a global, by embedding its type in a struct that its methods show through.

use hitm_core::report::AlignedGlobal;

use super::{files_that_see, is_exported, is_importable, is_package_of, may_mean};
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, Obstacle, Result, forbid};
use crate::reason;
use crate::request::{Done, Request, bare};
use crate::source::{Syntax, Token};

pub fn pad_global<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let mut named = request.folder.mentions(Syntax::Go, bare(&global.name));
    named.retain(|&it| is_global(it) && is_package_of(it.file, &global.name));
    if named.is_empty() {
        return Err(Obstacle::new("it is not declared under the current folder"));
    }
    let name = request.choose(&named, |it| !it.is_before("struct"))?;
    request.forbid_outside(|file| file.mentions(name.text()).into_iter().any(is_global))?;
    forbid(Some(name).filter(|it| is_exported(*it) && is_importable(it.file)), EXPORTED)?;

    let unembedded = "only a struct can pad it, and it is used as a whole";
    let declaration = [name.since("; var"), vec![name], name.until(";")].concat();
    let (names, library) = match declaration[..] {
        [ref names @ .., library, dot, _]
            if library.is("atomic sync")
                && dot.is(".")
                && !names.iter().any(|it| it.is("= [ *")) =>
        {
            (names, library)
        }
        _ => return Err(Obstacle::at(name, unembedded)),
    };
    // All the names of one declaration get the new type.
    for &each in names.iter().filter(|it| it.is_word()) {
        let files = files_that_see(request.folder, each).into_iter();
        let mut uses =
            files.flat_map(|file| file.mentions(each.text())).filter(|&it| may_mean(it, each));
        forbid(uses.find(|it| !it.is_before(".")), unembedded)?;
    }
    let (file, last) = (name.file, declaration[declaration.len() - 1]);
    let (ending, indentation) = (file.line_ending(name.start()), file.indentation(name.start()));
    let alignment = global.layout.as_ref().map_or(1, |layout| layout.alignment());
    let padding = format!("_ [{}]byte", request.distance.saturating_sub(alignment));
    let lines = [
        &format!("// {}", reason::VARIABLES),
        &padding,
        &format!("{}.{}", library.text(), last.text()),
        &padding,
    ];
    let body = String::from_iter(lines.map(|line| format!("{indentation}\t{line}{ending}")));
    let mut edits = Edits::default();
    edits.replace(
        file,
        library.start()..last.end(),
        format!("struct {{{ending}{body}{indentation}}}"),
    );
    Ok(Done { declaration: name, edits, summary: "padded on both sides".into() })
}

fn is_global(name: Token) -> bool {
    let before = name.since(";");
    let is_listed =
        |tokens: &[Token]| tokens.chunks(2).all(|it| it.last().is_some_and(|it| it.is(",")));
    match name.parent() {
        None => {
            before.split_first().is_some_and(|(first, rest)| first.is("var") && is_listed(rest))
        }
        Some(group) => group.parent().is_none() && group.is_after("var") && is_listed(&before),
    }
}
