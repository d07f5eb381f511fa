//! Follows a type's `sizeof` to where it is used.

use super::{
    ALLOCATING, ASSERTING, INDIFFERENT, LONGEST_TRAIL, ON_BYTES, ON_RANGES, SERIALISED, Search,
};
use crate::c::syntax::{self, callee, final_name, is_cast, operand};
use crate::obstacle::{Obstacle, Result, forbid};
use crate::source::Token;

/// Parts of the names of functions that only calculate with a size.
const ARITHMETIC: &str = "size align round max min _cast";

impl<'a> Search<'a, '_> {
    pub(super) fn measures_family(&self, sizeof: Token) -> bool {
        let Some(first) = sizeof.next() else { return false };
        let measured = measured(first);
        let is_expression = measured.iter().any(|it| it.is(". ->"))
            || measured.first().is_some_and(|it| it.is("*"));
        if let Some(name) = self.family.spelled(&measured).filter(|_| !is_expression) {
            return name.indirection == 0;
        }
        if final_name(&measured).is_some_and(|it| it.is("this")) {
            return self.is_in_own_method(sizeof);
        }
        let Some(name) = final_name(&measured) else { return false };
        self.family.holder(name).is_some_and(|holder| {
            let steps = measured
                .iter()
                .filter(|it| it.is("*") || it.is("[") && it.start() > name.start())
                .count();
            let declared = holder.declarator;
            let dimensions = declared.name.following().take_while(|it| it.is("[")).count();
            declared.indirection == 0 || steps >= declared.indirection + dimensions
        })
    }

    /// Whether a `sizeof` is one of two that give an array's length.
    fn is_in_count(&self, sizeof: Token) -> bool {
        let term = [sizeof.since("; , = ? :"), vec![sizeof], sizeof.until("; , ? :")].concat();
        let name = |it: Token| final_name(&measured(it.next()?)).map(|it| it.text().to_owned());
        term.iter().filter(|it| it.is("/")).any(|slash| {
            let whole = slash.preceding().take(4).find(|it| it.is("sizeof"));
            let part = slash.next().and_then(|it| it.all().take(2).find(|it| it.is("sizeof")));
            whole.zip(part).is_some_and(|(whole, part)| {
                [whole, part].contains(&sizeof)
                    && (name(whole) == name(part)
                        || self.measures_family(whole) && self.measures_family(part))
            })
        })
    }

    /// Sees where the size at `token` goes, and fails unless any size would do there.
    pub(super) fn follow_size(&mut self, token: Token<'a>, trail: usize) -> Result {
        if self.is_in_count(token) {
            return Ok(());
        }
        for part in token.ancestors().take_while(|it| !it.is("{ #")) {
            let Some(function) = callee(part) else { continue };
            let is_assertion = function.resembles(ASSERTING) && !function.resembles(ALLOCATING);
            forbid(is_assertion.then_some(function), "an assertion fixes its size")?;
            if function.resembles(INDIFFERENT)
                || function.is(ON_RANGES) && !function.resembles("memcpy memmove")
            {
                return Ok(());
            }
            if function.resembles("memcpy memmove") {
                let is_between_objects =
                    part.items().iter().take(2).all(|it| self.family.holder_of(it).is_some());
                return forbid((!is_between_objects).then_some(function), SERIALISED);
            }
            if function.resembles(ALLOCATING) || function.is("new") || self.yields_pointer(function)
            {
                self.found.sized_calls.push(part);
                return Ok(());
            }
            forbid(function.is(ON_BYTES).then_some(function), SERIALISED)?;
            if !function.resembles(ARITHMETIC) {
                return Err(Obstacle::at(
                    function,
                    &format!("its size is passed to `{}`", function.text()),
                ));
            }
        }
        let unknown = || Obstacle::at(token, "its size is part of a calculation");
        let outermost =
            [token].into_iter().chain(token.ancestors()).take_while(|it| !it.is("{")).last();
        let sign = outermost.and_then(|it| {
            it.preceding().take_while(|it| !it.is("; { ,")).find(|it| it.is("= +="))
        });
        let variable = sign
            .and_then(Token::previous)
            .filter(|it| it.is_word() && !it.is_after(". ->") && trail < LONGEST_TRAIL);
        let (variable, body) = variable.zip(syntax::function_around(token)).ok_or_else(unknown)?;
        let end = outermost.and_then(|it| it.until(";").pop().or(Some(it))).map_or(0, Token::end);
        let later = body
            .all()
            .filter(|it| it.start() >= end && it.text() == variable.text() && !it.is_after(". ->"));
        for mention in Vec::from_iter(later.filter(|it| !it.is_before("= +="))) {
            self.follow_size(mention, trail + 1)?;
        }
        Ok(())
    }

    /// Whether a call's result becomes a pointer to something of the family.
    fn yields_pointer(&self, function: Token) -> bool {
        let Some(before) = function.preceding().find(|it| !it.is_word() && !it.is(". -> ::"))
        else {
            return false;
        };
        let is_converted = is_cast(before) && self.family.spelled(&before.children()).is_some();
        let target = before.is("=").then(|| before.preceding().find(|it| !it.is("["))).flatten();
        is_converted || target.is_some_and(|it| self.family.holder(it).is_some())
    }
}

/// What follows `sizeof`.
pub(super) fn measured(first: Token) -> Vec<Token> {
    if first.is("(") { first.children() } else { operand(first) }
}
