//! Aligns a static, or each of its elements, by a wrapper.

use hitm_core::report::AlignedGlobal;

use super::item::{head, is_public};
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, NAMESAKE, Obstacle, Result, USED_WHOLE, forbid};
use crate::request::{Done, Request};
use crate::source::{Syntax, Token};

/// Methods that every type has, so that the wrapper's would be called.
const UNIVERSAL: &str = "into try_into borrow type_id deref";

pub fn align_static<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let mut item = Static::find(request, global)?;
    item.wrap(&item.spelled.clone(), &[item.value.clone()], ["", ""])?;
    for mention in item.uses(request)? {
        let member = mention.next_if(".").and_then(Token::next);
        let is_seen_through = member.is_some_and(|it| it.is_word() && !it.is(UNIVERSAL));
        // `Deref` serves no change and no constant.
        if !is_seen_through || item.name.is_after("mut") || is_in_constant(mention) {
            item.edits.after(mention, ".0");
        }
    }
    Ok(Done::aligned(item.name, item.edits, request.distance))
}

pub fn wrap_elements<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let mut item = Static::find(request, global)?;
    let (spelled, value) = match (&item.spelled[..], &item.value[..]) {
        ([spelled], [value]) if spelled.is("[") && value.is("[") => (*spelled, *value),
        _ => return Err(Obstacle::at(item.name, "its value is not a plain array")),
    };
    let repeated = |brackets: Token<'a>| {
        Vec::from_iter(brackets.children().into_iter().take_while(|it| !it.is(";")))
    };
    match repeated(value)[..] {
        ref all if *all == value.children() => {
            item.wrap(&repeated(spelled), &value.items(), ["", ""])
        }
        [word, block] if word.is("const") => {
            item.wrap(&repeated(spelled), &[block.children()], ["", ""])
        }
        // The wrapper is not `Copy`.
        ref one => item.wrap(&repeated(spelled), &[one.to_vec()], ["const { ", " }"]),
    }?;
    for mention in item.uses(request)? {
        let method = mention.next_if(".").and_then(Token::next);
        match (mention.next_if("["), method.and_then(|it| Some((it.text(), it.next_if("(")?)))) {
            (Some(index), _) if !index.has("..") => item.edits.after(index, ".0"),
            (_, Some(("len", _))) => {}
            (_, Some(("iter", call))) if call.is_before(". {") => {
                item.edits.after(call, ".map(|it| &it.0)")
            }
            _ => return Err(Obstacle::at(mention, USED_WHOLE)),
        }
    }
    Ok(Done::wrapped(item.name, item.edits))
}

struct Static<'a> {
    name: Token<'a>,
    spelled: Vec<Token<'a>>,
    value: Vec<Token<'a>>,
    wrapper: String,
    edits: Edits<'a>,
}

impl<'a> Static<'a> {
    /// Its edits start with the wrapper's definition, unless the module has that.
    fn find(request: &Request<'a>, global: &AlignedGlobal) -> Result<Self> {
        let name =
            request.declaration(global, |it| it.is_after("static mut") && it.is_before(":"))?;
        let spelled = name.next().map(|it| it.until("= ;")).unwrap_or_default();
        let sign = spelled.last().and_then(|it| it.next_if("="));
        let value = sign.map(|it| it.until(";")).unwrap_or_default();
        let (file, wrapper) = (name.file, format!("Aligned{}", request.distance));

        let own_head = head(name);
        let is_linked = own_head.iter().any(|it| it.has("no_mangle export_name link_section"));
        let is_exported = is_linked || is_public(&own_head) && super::is_in_library(request, file);
        forbid(is_exported.then_some(name), EXPORTED)?;
        let is_in_macro = name
            .ancestors()
            .any(|it| it.is_after("!") || it.previous().is_some_and(|it| it.is_after("!")));
        forbid(is_in_macro.then_some(name), "a macro declares it")?;
        let mut namesakes = file.mentions(&wrapper);
        namesakes.retain(|it| it.is_after("struct enum type"));
        let is_other = |it: &Token| !it.with_arguments().next().is_some_and(|it| it.has("T"));
        forbid(namesakes.iter().copied().find(is_other), "its wrapper's name is taken")?;

        let mut edits = Edits::default();
        if !namesakes.iter().any(|it| it.parent() == name.parent()) {
            let mut statics = file.mentions("static").into_iter();
            let first = statics.find(|it| it.parent() == name.parent()).unwrap_or(name);
            let start = head(first).first().copied().unwrap_or(first);
            edits.lines_above(start, &definition(&wrapper, request.distance));
        }
        Ok(Self { name, spelled, value, wrapper, edits })
    }

    /// Wraps a type and its values, each of those between `open` and `close`.
    fn wrap(
        &mut self,
        spelled: &[Token<'a>],
        values: &[Vec<Token<'a>>],
        [open, close]: [&str; 2],
    ) -> Result {
        let (wrapper, changed) = (&self.wrapper, || Obstacle::disagreement(&self.name.place()));
        let ends = |tokens: &[Token<'a>]| tokens.first().copied().zip(tokens.last().copied());
        let (first, last) = ends(spelled).filter(|it| !it.0.is(wrapper)).ok_or_else(changed)?;
        self.edits.before(first, format!("{wrapper}<"));
        self.edits.after(last, ">");
        for value in values {
            forbid(
                value.iter().copied().find(|it| it.is(";")),
                "its value is no plain expression",
            )?;
            let (first, last) = ends(value).ok_or_else(changed)?;
            self.edits.before(first, format!("{open}{wrapper}("));
            self.edits.after(last, format!("){close}"));
        }
        Ok(())
    }

    /// Its mentions in expressions.
    fn uses(&self, request: &Request<'a>) -> Result<Vec<Token<'a>>> {
        let name = self.name;
        let is_declaration = |it: &Token| {
            it.is_after("static const struct enum type fn mod trait let")
                || it.is_before(": ::")
                || it.parent().is_some_and(|it| it.since("; {").iter().any(|it| it.is("enum")))
        };
        // Another program in the folder may have a static of this name.
        let files = request.folder.files(Syntax::Rust).filter(|file| {
            *file == name.file
                || !file
                    .mentions(name.text())
                    .iter()
                    .any(|it| it.is_after("static") || it.is_after("mut") && it.is_before(":"))
        });
        let mut uses = Vec::new();
        for file in files {
            let formats = ["}", ":"].map(|end| format!("{{{}{end}", name.text()));
            if formats.iter().any(|it| file.has_text(it)) {
                let is_format = |it: &Token| {
                    it.is_quoted() && formats.iter().any(|format| it.text().contains(format))
                };
                forbid(file.tokens().find(is_format), USED_WHOLE)?;
            }
            uses.extend(
                file.mentions(name.text())
                    .into_iter()
                    .filter(|it| *it != name && !it.is_after(".")),
            );
        }
        let is_imported = |it: Token| {
            [it].into_iter()
                .chain(it.ancestors())
                .any(|it| it.since(";").iter().any(|it| it.is("use")))
        };
        uses.retain(|&it| !is_imported(it) || it.is_before("as"));
        let is_unclear = |it: &Token| is_declaration(it) || is_imported(*it);
        forbid(uses.iter().copied().find(is_unclear), NAMESAKE)?;
        // A macro may take it as a name, where no expression fits.
        let is_macros = |it: &Token| {
            it.parent().is_some_and(|it| it.is_after("!"))
                && !it.is_after("&")
                && !it.is_before(". [")
        };
        let is_known = |it: &Token| {
            let called = it.parent().and_then(|it| it.preceding().nth(1));
            called.is_some_and(|it| it.resembles("print format write assert addr_of"))
        };
        forbid(uses.iter().copied().find(|it| is_macros(it) && !is_known(it)), USED_WHOLE)?;
        Ok(uses)
    }
}

fn is_in_constant(token: Token) -> bool {
    let is_constant = |it: Token| it.since("; {").iter().any(|it| it.is("static const"));
    [token].into_iter().chain(token.ancestors()).any(is_constant)
}

fn definition(name: &str, alignment: u64) -> Vec<String> {
    let text = format!(
        "/// Avoids false sharing, by giving a value cache lines of its own.
#[repr(align({alignment}))]
pub(crate) struct {name}<T>(pub(crate) T);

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
