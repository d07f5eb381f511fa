//! Wraps each element of an array of scalars, atomics or locks in a struct that fills a line.

use hitm_core::report::AlignedGlobal;
use hitm_core::symbols::naming::Layout;

use super::functions::{Parameter, STARTING, copy_of, is_call_of, is_stepped, uses_in};
use super::globals::{head, is_declared};
use super::syntax::{
    Dialect, Record, callee, function_around, is_attribute, is_cast, statement_before,
};
use super::{Growing, padding};
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, NAMESAKE, Obstacle, Result, USED_WHOLE, forbid};
use crate::reason;
use crate::request::{Done, Request};
use crate::source::{Folder, Syntax, Token, list, spelling};

const STORAGE: &str = "static inline mutable";
const NOT_PLAIN: &str = "its declaration is not that of one plain array";
/// Parts of the names of functions that use just the one object that they are pointed to.
const ON_ONE: &str = "atomic __sync _lock unlock mutex spin pthread_cond sem_ mtx_";
const MEMBER: &str = ".value";
/// How many copies of a pointer are followed.
const LONGEST_TRAIL: usize = 4;

pub fn wrap_elements<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let name = request.declaration(global, is_declared)?;
    let is_local = head(name).iter().any(|it| it.is("static")) && !name.file.is_header();
    forbid((!is_local && request.is_in_shared_library()).then_some(name), EXPORTED)?;
    forbid(name.parent().filter(|it| Record::with_body(*it).is_some()), NOT_PLAIN)?;
    let mut mentions = match function_around(name) {
        Some(body) => uses_in(body, name).collect(),
        None if is_local => name.file.mentions(name.text()),
        None => request.folder.mentions(Syntax::C, name.text()),
    };
    mentions.retain(|it| !it.is_after(". ->"));
    let dialect = Dialect::by_name(name.file);
    let edits = wrap(request.folder, name, &mentions, dialect, |spelled| {
        format!("{} {spelled} value;", dialect.alignment(request.distance))
    })?;
    Ok(Done::wrapped(name, edits))
}

pub fn wrap_member_elements<'a>(
    request: &Request<'a>,
    owner: &Layout,
    position: usize,
) -> Result<Done<'a>> {
    let Growing { definition, family, reliance, allocations, may_align } =
        Growing::find(request, owner)?;
    let (record, recorded) = (definition.record, &owner.members()[position]);
    // An array of one element may run on.
    let is_bounded = recorded.layout.elements().is_none_or(|it| it.1 > Some(1));
    let name = definition.members[position].as_ref().and_then(|it| it.name);
    let name = name.filter(|it| is_bounded && it.is_compiled_with(record.body));
    let name = name.ok_or_else(|| Obstacle::at(record.keyword, NOT_PLAIN))?;
    let mut mentions = family.mentions(name.text());
    let is_in_record = |it: &Token| it.parent().and_then(Record::with_body).is_some();
    mentions.retain(|it| family.is_cpp || it.is_after(". ->") || is_in_record(it));
    // A library's struct may have a member of this name.
    let is_foreign = |it: &Token| {
        let owner = it.preceding().skip(1).find(|it| !it.is("[") && callee(*it).is_none());
        let owner = owner.filter(|_| it.is_after(". ->")).filter(|it| !it.is("this ,"));
        owner.is_some_and(|it| family.holder(it).or_else(|| family.holder_of(&[it])).is_none())
    };
    forbid(mentions.iter().copied().find(is_foreign), NAMESAKE)?;
    let has_constructor =
        record.tag.is_some_and(|tag| record.body.has(tag.text())) && family.is_cpp;
    let is_listed = reliance.has_positional_initialisers && !has_constructor;
    forbid(is_listed.then_some(name), "an initialiser may list its elements")?;
    let dialect = Dialect::of(name.file, family.is_cpp);
    let mut edits = wrap(request.folder, name, &mentions, dialect, |spelled| match may_align {
        true => format!("{} {spelled} value;", dialect.alignment(request.distance)),
        false => {
            let bytes = request.distance.saturating_sub(recorded.layout.alignment());
            format!(
                "{spelled} value; {}",
                padding((!family.is_cpp).then(|| "pad".into()), bytes).join(" ")
            )
        }
    })?;
    // No element is smaller than a byte.
    let most = recorded.size.saturating_mul(request.distance).saturating_add(owner.size());
    allocations.enlarge(most, &family, &mut edits)?;
    Ok(Done::wrapped(name, edits))
}

/// `members` makes the body of the wrapper from the element's type.
fn wrap<'a>(
    folder: &'a Folder,
    name: Token<'a>,
    mentions: &[Token<'a>],
    dialect: Dialect,
    members: impl Fn(&str) -> String,
) -> Result<Edits<'a>> {
    let stem = format!("{}_slot", name.text().trim_end_matches('_'));
    let head = head(name);
    if head.iter().any(|it| it.text().starts_with(&stem)) {
        return Err(Obstacle::disagreement(&name.place()));
    }
    let element = element_type(name, &head).unwrap_or_default();
    let spelled = spelling(&element).ok_or_else(|| Obstacle::at(name, NOT_PLAIN))?;

    let mut edits = Edits::default();
    for &mention in mentions.iter().filter(|it| **it != name) {
        let selected =
            selections(folder, mention).ok_or_else(|| Obstacle::at(mention, USED_WHOLE))?;
        selected.into_iter().for_each(|it| edits.after(it, MEMBER));
    }
    let wrapper = name.file.unused_name(&stem);
    let mut lines = vec![dialect.comment(reason::ELEMENTS)];
    let mut spelled = format!("struct {wrapper} {{ {} }}", members(spelled));
    if !name.is_before("[") {
        // No type can be defined among a template's arguments.
        lines.push(std::mem::replace(&mut spelled, wrapper) + ";");
    }
    edits.lines_before(head[0], &lines);
    edits.replace(name.file, element[0].start()..element[element.len() - 1].end(), spelled);
    Ok(edits)
}

/// The `T` of `T name[N]` or `std::array<T, N> name`, if nothing but zeros initialises it.
fn element_type<'a>(name: Token<'a>, head: &[Token<'a>]) -> Option<Vec<Token<'a>>> {
    // An alignment that stays on the array must not be less than its new type's.
    let is_alignment =
        |it: Token| it.is("alignas _Alignas") && it.next().is_some_and(|it| it.has("64 128"));
    let is_specifier = |it: &&Token| {
        it.is(STORAGE) || is_alignment(**it) || it.previous().is_some_and(is_alignment)
    };
    let spelled = Vec::from_iter(head.iter().skip_while(is_specifier).copied());
    let is_odd = |it: &Token| {
        it.is(STORAGE) || it.is("extern const constexpr template ( { [") || it.is_before("(")
    };
    let is_attribute_kept = |it: &Token| it.is("__attribute__") || it.is_after("__attribute__");
    let mut rest = name.next_if("[").unwrap_or(name).until(";");
    rest.retain(|it| !is_attribute_kept(it));
    let is_zero = rest.iter().flat_map(|it| it.all()).all(|it| it.is("= { 0"));
    let has_macro = spelled.len() > 1 && is_attribute(spelled[0]) && !spelled[0].is("_Atomic");
    if spelled.iter().any(is_odd) || !is_zero || has_macro || name.is_after("::") {
        return None;
    }
    match spelled[..] {
        _ if name.is_before("[") => {
            Some(spelled).filter(|it| list(it).len() == 1 && !name.is_after(","))
        }
        [library, _, array, _, ref arguments @ .., _] if library.is("std") && array.is("array") => {
            list(arguments).into_iter().next()
        }
        _ => None,
    }
}

/// The tokens after which a use of the array selects the member, if wrapping leaves its meaning.
fn selections<'a>(folder: &'a Folder, array: Token<'a>) -> Option<Vec<Token<'a>>> {
    if is_counted_or_cleared(array) {
        return Some(Vec::new());
    }
    // The start of `a->b[i].array`.
    let mut start = array;
    for token in array.preceding() {
        if !(token.is(". -> ::")
            || start.is(". -> :: [") && (token.is_word() || token.is("[ ("))
            || start.is("(") && callee(start).is_some())
        {
            break;
        }
        start = token;
    }
    if start.is_after(":") && array.next().is_none() {
        return loop_variables(start);
    }
    let index = array.next_if("[").filter(|it| !it.has(":"))?;
    let before = statement_before(array);
    let is_type = |it: &Token| it.is_word() && !it.is("return else do");
    let is_pointer = array.is_after("*")
        && (index.children().is_empty()
            || array.parent().is_none_or(|it| it.is("{") || function_around(array).is_none())
                && !array.ancestors().any(|it| it.is("#"))
                && before.iter().all(|it| is_type(it) || it.is("* :: < >")));
    let is_namesake = is_pointer || array.previous().is_some_and(|it| is_type(&it));
    let is_measured = [start].into_iter().chain(array.parent()).any(|it| it.is_after("sizeof"));
    let whole = array.parent().filter(|it| {
        start.previous().is_none() && index.next().is_none() && it.is("(") && callee(*it).is_none()
    });
    let and = whole.unwrap_or(start).previous().filter(|it| it.is("&"));
    let is_binary = |and: &Token| {
        and.previous().is_some_and(|it| {
            it.is_word() && !it.is("return")
                || it.is("[")
                || it.is("(") && !is_cast(it)
                || it.number().is_some()
        })
    };
    let address = and.filter(|it| !is_binary(it));
    let is_safe = address.is_none_or(|_| {
        whole.unwrap_or(index).next().is_none_or(|it| it.is(", ;")) && stays(folder, array, 0)
    });
    (is_safe && !has_address_by_alias(folder, array) && !is_namesake && !is_measured)
        .then_some(vec![index])
}

/// Whether a macro or a reference stands for the element, and the address of that is taken.
fn has_address_by_alias(folder: &Folder, array: Token) -> bool {
    let directive = array.ancestors().find(|it| it.is("#")).into_iter().flat_map(Token::children);
    let macros = directive.filter(|it| it.is_after("define"));
    let mut uses = Vec::from_iter(macros.flat_map(|it| folder.mentions(Syntax::C, it.text())));
    let reference = copy_of(array).filter(|it| it.is_after("&")).zip(function_around(array));
    uses.extend(reference.into_iter().flat_map(|(name, body)| uses_in(body, name)));
    uses.iter().any(|it| it.is_after("&"))
}

/// `a.size()`, `sizeof a / sizeof a[0]` and `memset(a, 0, sizeof a)` hold for any element.
fn is_counted_or_cleared(array: Token) -> bool {
    let name = array.text();
    let plain = |tokens: Vec<Token>| {
        let all = tokens.into_iter().flat_map(Token::all).filter(|it| !it.is("("));
        String::from_iter(all.map(Token::text))
    };
    let is_cleared = array.ancestors().any(|it| {
        is_call_of(it, "memset") && plain(it.children()) == format!("{name},0,sizeof{name}")
    });
    let is_counted = [array].into_iter().chain(array.parent()).any(|it| {
        let term = plain([it.since("; , = <"), vec![it], it.until("; ,")].concat());
        ["[0", ""]
            .iter()
            .zip(["", "*"])
            .any(|(index, star)| term == format!("sizeof{name}/sizeof{star}{name}{index}"))
    });
    is_cleared || is_counted || array.next_if(".").is_some_and(|it| it.is_before("size"))
}

/// The uses of `it` in `for (auto &it : array)`.
fn loop_variables(array: Token) -> Option<Vec<Token>> {
    let brackets = array.parent().filter(|it| it.is_after("for") && it.has("auto"))?;
    let variable = array.previous()?.previous().filter(|it| it.is_word())?;
    let body = brackets.next_if("{").map_or_else(|| brackets.until(";"), |it| vec![it]);
    let is_simple = !body.iter().any(|it| it.is("if for while do switch"));
    let uses = Vec::from_iter(body.into_iter().flat_map(|it| uses_in(it, variable)));
    let is_plain = |it: &Token| {
        !it.previous().is_some_and(|it| it.is_word() && !it.is("return else") || it.is("& ["))
    };
    (is_simple && uses.iter().all(is_plain)).then_some(uses)
}

/// Whether a pointer to one element, which `word` ends in, never leads to another.
fn stays<'a>(folder: &'a Folder, word: Token<'a>, trail: usize) -> bool {
    let keeps = |variable: Token<'a>, body: Token<'a>| {
        trail < LONGEST_TRAIL
            && uses_in(body, variable).all(|it| {
                let is_read = it.is_before("->")
                    || it.preceding().find(|it| !is_cast(*it)).is_some_and(|it| it.is("*"));
                !is_stepped(it) && (is_read || stays(folder, it, trail + 1))
            })
    };
    if let Some(copy) = copy_of(word) {
        let is_local = copy.is_after("* const auto");
        return function_around(copy).is_some_and(|body| is_local && keeps(copy, body));
    }
    let Some(call) = word.ancestors().take_while(|it| it.is("(")).find(|it| callee(*it).is_some())
    else {
        return word.is_after("return") && trail > 0;
    };
    let items = call.items();
    let position = items.iter().position(|it| it[it.len() - 1].end() >= word.end());
    let target = match is_call_of(call, STARTING) {
        true => items.iter().rev().nth(1).and_then(|it| it.last().copied()).zip(Some(0)),
        false => callee(call).zip(position),
    };
    let Some((function, position)) = target else { return false };
    match &Parameter::of(folder, function, position)[..] {
        [] => function.resembles(ON_ONE),
        parameters => parameters.iter().all(|it| keeps(it.name, it.body)),
    }
}
