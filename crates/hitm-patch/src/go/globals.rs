//! Pads a global, or each of its elements, by a struct around its type.

use hitm_core::report::AlignedGlobal;

use super::declaration::is_global;
use super::{files_that_see, is_exported, is_importable, is_package_of, may_mean};
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, NAMESAKE, Obstacle, Result, USED_WHOLE, forbid};
use crate::reason;
use crate::request::{Done, Request, bare};
use crate::source::{Syntax, Token, spelling};

pub fn pad_global<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let variable = Variable::find(request, global)?;
    let edits = variable.wrap(&variable.spelled, &variable.uses, false)?;
    Ok(Done { declaration: variable.name, edits, summary: "padded on both sides".into() })
}

pub fn pad_elements<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let variable = Variable::find(request, global)?;
    let element = match &variable.spelled[..] {
        [length, element @ ..] if length.is("[") => element,
        _ => return Err(Obstacle::at(variable.name, "its type is not spelled as an array")),
    };
    let mut indices = Vec::new();
    for &mention in &variable.uses {
        let is_counted = mention.parent().is_some_and(|it| it.is_after("len cap"))
            && mention.next().is_none()
            || mention.is_after("range") && !mention.since("for").iter().any(|it| it.is(","));
        match mention.next_if("[").filter(|it| !it.has(":")) {
            Some(index) => indices.push(index),
            None => forbid((!is_counted).then_some(mention), USED_WHOLE)?,
        }
    }
    Ok(Done::wrapped(variable.name, variable.wrap(element, &indices, true)?))
}

struct Variable<'a> {
    name: Token<'a>,
    spelled: Vec<Token<'a>>,
    /// Those of all the names in its declaration, since all get the new type.
    uses: Vec<Token<'a>>,
    padding: u64,
}

impl<'a> Variable<'a> {
    fn find(request: &Request<'a>, global: &AlignedGlobal) -> Result<Self> {
        let mut named = request.folder.mentions(Syntax::Go, bare(&global.name));
        named.retain(|&it| is_global(it) && is_package_of(it.file, &global.name));
        if named.is_empty() {
            return Err(Obstacle::new("it is not declared under the current folder"));
        }
        let name = request.choose(&named, |it| !it.until(";").iter().any(|it| it.has("_")))?;
        request.forbid_outside(|file| file.mentions(name.text()).into_iter().any(is_global))?;

        let declaration = [name.since("; var"), vec![name], name.until(";")].concat();
        let count = 1 + declaration.iter().skip(1).step_by(2).take_while(|it| it.is(",")).count();
        let (names, spelled) = declaration.split_at((2 * count - 1).min(declaration.len()));
        let has_value = spelled.is_empty() || spelled.iter().any(|it| it.is("="));
        forbid(has_value.then_some(name), "only a struct can pad it, and it starts with a value")?;
        let mut uses = Vec::new();
        for &each in names.iter().step_by(2) {
            forbid(Some(each).filter(|it| is_exported(*it) && is_importable(it.file)), EXPORTED)?;
            let files = files_that_see(request.folder, each).into_iter();
            let mentions = files.flat_map(|file| file.mentions(each.text()));
            uses.extend(mentions.filter(|&it| may_mean(it, each)));
        }
        let alignment = global.layout.as_ref().map_or(1, |layout| layout.alignment());
        let padding = request.distance.saturating_sub(alignment);
        Ok(Self { name, spelled: spelled.to_vec(), uses, padding })
    }

    /// `uses` are the last tokens of the expressions that have the type.
    fn wrap(
        &self,
        spelled: &[Token<'a>],
        uses: &[Token<'a>],
        is_element: bool,
    ) -> Result<Edits<'a>> {
        let (file, mut edits) = (self.name.file, Edits::default());
        let long = || Obstacle::at(self.name, "its type is spelled over several lines");
        let inner = spelling(spelled).ok_or_else(long)?;
        // The methods of an embedded type show through.
        let is_embedded = matches!(spelled, [library, _, _] if library.is("atomic sync"))
            && uses.iter().all(|it| it.is_before("."));
        if !is_embedded {
            let namesake = self.uses.iter().copied().find(|it| may_declare(*it));
            forbid(namesake, NAMESAKE)?;
            uses.iter().for_each(|it| edits.after(*it, ".value"));
        }
        let (blank, field) = if is_embedded { ("_", "") } else { ("_    ", "value ") };
        let (padding, field) =
            (format!("{blank} [{}]byte", self.padding), format!("{field}{inner}"));
        let lines = match is_element {
            true => vec![field, format!("// {}", reason::ELEMENTS), padding],
            false => vec![format!("// {}", reason::VARIABLES), padding.clone(), field, padding],
        };
        let at = self.name.start();
        let (ending, indentation) = (file.line_ending(at), file.indentation(at));
        let body =
            String::from_iter(lines.iter().map(|line| format!("{indentation}\t{line}{ending}")));
        let bytes = spelled[0].start()..spelled[spelled.len() - 1].end();
        edits.replace(file, bytes, format!("struct {{{ending}{body}{indentation}}}"));
        Ok(edits)
    }
}

/// Whether a word may be a new variable, a parameter, a field, a method, a key or a label.
fn may_declare(word: Token) -> bool {
    let mut rest = word.following().skip_while(|it| it.is(",") || it.is_after(",") && it.is_word());
    let mut around =
        word.ancestors().take_while(|it| it.is("( [") || it.is_after("struct interface"));
    let is_in_type = around.any(|it| {
        it.is("{")
            || it.is_after("var const type")
            || it.since("; {").iter().any(|it| it.is("func"))
    });
    is_in_type
        || word.is_after("var const type")
        || word.parent().is_none() && word.since("; =").iter().any(|it| it.is("func"))
        || rest.next().is_some_and(|it| it.is(":= :") || it.is_word())
}
