//! Wraps each element of a global array of scalars, atomics or locks in an aligned struct.

use hitm_core::report::AlignedGlobal;

use super::functions::{Parameter, STARTING, copy_of, is_call_of, is_stepped, uses_in};
use super::globals::{head, is_declared};
use super::syntax::{Dialect, callee, function_around, is_attribute, is_cast, statement_before};
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, Obstacle, Result, USED_WHOLE, forbid};
use crate::reason;
use crate::request::{Done, Request};
use crate::source::{Folder, Syntax, Token, list, spelling};

const STORAGE: &str = "static inline";
/// Parts of the names of functions that use just the one object that they are pointed to.
const ON_ONE: &str = "atomic __sync lock mutex spin pthread_cond sem_ mtx_";
const MEMBER: &str = ".value";
/// How many copies of a pointer are followed.
const LONGEST_TRAIL: usize = 4;

pub fn wrap_elements<'a>(request: &Request<'a>, global: &AlignedGlobal) -> Result<Done<'a>> {
    let name = request.declaration(global, is_declared)?;
    let wrapper = name.file.unused_name(&format!("{}_slot", name.text()));
    let head = head(name);
    let element = element_type(name, &head)
        .ok_or_else(|| Obstacle::at(name, "its declaration is not that of one plain array"))?;
    let spelled = spelling(&element).filter(|it| !it.contains(&format!("{}_slot", name.text())));
    let spelled = spelled.ok_or_else(|| Obstacle::disagreement(&name.place()))?;

    let is_local = head.iter().any(|it| it.is("static")) && !name.file.is_header();
    forbid((!is_local && request.is_in_shared_library()).then_some(name), EXPORTED)?;
    let mentions = match function_around(name) {
        Some(body) => uses_in(body, name).collect(),
        None if is_local => name.file.mentions(name.text()),
        None => request.folder.mentions(Syntax::C, name.text()),
    };
    let mut edits = Edits::default();
    for mention in mentions.into_iter().filter(|it| *it != name && !it.is_after(". ->")) {
        let selected = selections(request.folder, mention);
        let selected = selected.ok_or_else(|| Obstacle::at(mention, USED_WHOLE))?;
        selected.into_iter().for_each(|it| edits.after(it, MEMBER));
    }

    let dialect = Dialect::by_name(name.file);
    let alignment = dialect.alignment(request.distance);
    let definition = format!("struct {wrapper} {{ {alignment} {spelled} value; }};");
    edits.lines_above(head[0], &[dialect.comment(reason::ELEMENTS), definition]);
    let keyword = if dialect == Dialect::Cpp { "" } else { "struct " };
    let bytes = element[0].start()..element[element.len() - 1].end();
    edits.replace(name.file, bytes, format!("{keyword}{wrapper}"));
    Ok(Done::wrapped(name, edits))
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
    let is_member = name.parent().is_some_and(|it| {
        function_around(name).is_none() && !it.since("; {").iter().any(|it| it.is("namespace"))
    });
    let is_attribute_kept = |it: &Token| it.is("__attribute__") || it.is_after("__attribute__");
    let mut rest = name.next_if("[").unwrap_or(name).until(";");
    rest.retain(|it| !is_attribute_kept(it));
    let is_zero = rest.iter().flat_map(|it| it.all()).all(|it| it.is("= { 0"));
    let has_macro = spelled.len() > 1 && is_attribute(spelled[0]) && !spelled[0].is("_Atomic");
    if spelled.iter().any(is_odd) || is_member || !is_zero || has_macro || name.is_after("::") {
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
    if array.is_after(":") && array.next().is_none() {
        return loop_variables(array);
    }
    let index = array.next_if("[").filter(|it| !it.has(":"))?;
    let before = statement_before(array);
    let is_namesake = array.previous().is_some_and(|it| it.is_word() || it.is("*"))
        && array.parent().is_none_or(|it| it.is("{") || function_around(array).is_none())
        && !array.ancestors().any(|it| it.is("#"))
        && before.iter().all(|it| it.is_word() && !it.is("return else do") || it.is("* :: < >"));
    let is_measured = [array].into_iter().chain(array.parent()).any(|it| it.is_after("sizeof"));
    let whole =
        array.parent().filter(|it| it.children() == [array, index] && callee(*it).is_none());
    let and = whole.unwrap_or(array).previous().filter(|it| it.is("&"));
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
