//! Aligns a static, by a wrapper that its uses see through.

use hitm_core::report::AlignedGlobal;

use super::item::{head, is_public};
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, Obstacle, Result, forbid};
use crate::request::{Done, Request, bare};
use crate::source::{Syntax, Token};

/// Methods that every type has, so that the wrapper's would be called.
const UNIVERSAL: &str = "into try_into borrow type_id deref";

pub fn align_static<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let unplaced = || Obstacle::new("the debug information does not say where it is declared");
    let declared = global.declared.as_ref().ok_or_else(unplaced)?;
    let (file, line) = (request.folder.find(&declared.file)?, declared.line as usize);
    let changed = || Obstacle::disagreement(&format!("{}:{line}", file.name()));
    let mut mentions = file.mentions(bare(&global.name)).into_iter();
    let name =
        mentions.find(|it| it.line() == line && it.is_after("static mut")).ok_or_else(changed)?;
    let colon = name.next_if(":").ok_or_else(changed)?;
    let spelled = colon.until("= ;");
    let value =
        spelled.last().and_then(|it| it.next_if("=")).map(|it| it.until(";")).unwrap_or_default();
    let ([type_start, ..], [.., type_end], [value_start, ..], [.., value_end]) =
        (&spelled[..], &spelled[..], &value[..], &value[..])
    else {
        return Err(changed());
    };
    let wrapper = format!("Aligned{}", request.distance);
    if type_start.is(&wrapper) {
        return Err(changed());
    }
    check(request, name, &wrapper)?;

    let mut edits = Edits::default();
    let mut statics = file.mentions("static").into_iter().filter(|it| it.parent() == name.parent());
    let first = statics.next().and_then(Token::next).unwrap_or(name);
    if !file
        .mentions(&wrapper)
        .iter()
        .any(|it| it.is_after("struct") && it.parent() == name.parent())
    {
        edits.lines_above(
            head(first).first().copied().unwrap_or(first),
            &definition(&wrapper, request.distance),
        );
    }
    edits.before(*type_start, format!("{wrapper}<"));
    edits.after(*type_end, ">");
    edits.before(*value_start, format!("{wrapper}("));
    edits.after(*value_end, ")");
    Ok(Done::aligned(name, edits, request.distance))
}

fn check(request: &Request, name: Token, wrapper: &str) -> Result {
    let head = head(name);
    let is_linked = head.iter().any(|it| it.has("no_mangle export_name link_section"));
    let is_exported = is_linked || is_public(&head) && super::is_in_library(request, name.file);
    forbid(is_exported.then_some(name), EXPORTED)?;
    let is_in_macro = name
        .ancestors()
        .any(|it| it.is_after("!") || it.previous().is_some_and(|it| it.is_after("!")));
    forbid(is_in_macro.then_some(name), "a macro declares it")?;
    let is_other = |it: &Token| {
        it.is_after("struct enum type") && !it.with_arguments().next().is_some_and(|it| it.has("T"))
    };
    forbid(name.file.mentions(wrapper).into_iter().find(is_other), "its wrapper's name is taken")?;

    let is_imported = |it: Token| {
        [it].into_iter().chain(it.ancestors()).any(|it| it.since(";").iter().any(|it| it.is("use")))
    };
    let is_seen_through = |it: Token| match it.next_if(".").and_then(Token::next) {
        Some(member) => member.is_word() && !member.is(UNIVERSAL),
        None => it.is_before("[") || is_imported(it) && !it.is_before("as"),
    };
    let mentions = request.folder.mentions(Syntax::Rust, name.text()).into_iter();
    let whole = mentions.filter(|it| !it.is_after("static")).find(|&it| !is_seen_through(it));
    forbid(whole, "only a wrapper can align it, and it is used as a whole")?;
    let is_constant = |it: &Token| it.since("; {").iter().any(|it| it.is("static const"));
    let mut uses = request
        .folder
        .mentions(Syntax::Rust, name.text())
        .into_iter()
        .filter(|it| !it.is_after("static"));
    let constant =
        uses.find(|it| [*it].into_iter().chain(it.ancestors()).any(|it| is_constant(&it)));
    forbid(constant, "only a wrapper can align it, and a constant uses it")
}

fn definition(name: &str, alignment: u64) -> Vec<String> {
    let text = format!(
        "/// Avoids false sharing, by giving a static cache lines of its own.
#[repr(align({alignment}))]
pub(crate) struct {name}<T>(T);

impl<T> ::core::ops::Deref for {name}<T> {{
    type Target = T;

    fn deref(&self) -> &T {{
        &self.0
    }}
}}
"
    );
    text.split('\n').map(String::from).collect()
}
