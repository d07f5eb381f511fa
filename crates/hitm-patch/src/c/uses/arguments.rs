//! Follows an object into the macros and untyped functions that it is passed to.

use super::sizes::measured;
use super::{ALLOCATING, CONVERTED, INDIFFERENT, LONGEST_TRAIL, ON_BYTES, SERIALISED, Search};
use crate::c::functions::{Parameter, copy_of, uses_in};
use crate::c::syntax::{callee, final_name, is_cast};
use crate::obstacle::{Result, forbid};
use crate::source::{Syntax, Token};

impl<'a> Search<'a, '_> {
    /// Follows an argument of the family into a macro, or a function that takes any type.
    pub(super) fn follow_call(
        &mut self,
        name: Token<'a>,
        position: usize,
        is_pointer: bool,
        trail: usize,
    ) -> Result {
        if trail > LONGEST_TRAIL || !self.followed.insert((name.text(), position, is_pointer)) {
            return Ok(());
        }
        if !name.resembles(INDIFFERENT) && !name.resembles(ALLOCATING) {
            for parameter in Parameter::of(self.family.folder, name, position) {
                self.follow_parameter(&parameter, is_pointer, trail)?;
            }
        }
        let defined = self.family.folder.mentions(Syntax::C, name.text()).into_iter();
        for parameters in
            defined.filter(|it| it.is_after("define")).filter_map(|it| it.next_if("("))
        {
            let Some(parameter) = parameters.items().get(position).map(|it| it[0].text()) else {
                continue;
            };
            let is_whole =
                |tokens: &[Token]| final_name(tokens).is_some_and(|it| it.text() == parameter);
            for token in parameters.following().flat_map(Token::all) {
                if let Some(measured) = token.next().filter(|_| token.is("sizeof")).map(measured) {
                    let is_through = measured.iter().any(|it| it.is("* ["));
                    if is_whole(&measured) && is_through == is_pointer {
                        self.follow_size(token, trail)?;
                    }
                } else if token.is("{")
                    && (token.is_after("=") || token.previous().is_some_and(is_cast))
                {
                    self.found.has_positional_initialisers |= self.may_be_positional(token, true);
                } else if let Some(inner) = callee(token) {
                    for at in (0..).zip(token.items()).filter(|it| is_whole(&it.1)).map(|it| it.0) {
                        self.follow_call(inner, at, is_pointer, trail + 1)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn follow_parameter(
        &mut self,
        parameter: &Parameter<'a>,
        is_pointer: bool,
        trail: usize,
    ) -> Result {
        let Some(open) = parameter.open_type() else { return Ok(()) };
        let is_foreign = |target: &[Token]| {
            target.last().is_some_and(|it| it.is("*"))
                && target.iter().any(|it| it.resembles("char byte u8 int long short double float"))
                && self.family.spelled(target).is_none()
        };
        for mention in uses_in(parameter.body, parameter.name).filter(|it| !it.is_before(". ->")) {
            let cast = mention.preceding().find(|it| !it.is("&")).filter(|it| is_cast(*it));
            let named_cast = mention.parent().and_then(callee).filter(|it| it.resembles("_cast"));
            let targets = [
                cast.map(Token::children),
                named_cast.map(|it| it.until(">")),
                copy_of(mention).map(|it| it.since("; { ,")),
            ];
            forbid(
                targets.iter().flatten().any(|it| is_foreign(it)).then_some(mention),
                CONVERTED,
            )?;
            let call = mention.parent().and_then(|it| Some((callee(it)?, it.items())));
            let Some((function, items)) = call else { continue };
            forbid(Some(function).filter(|it| it.is(ON_BYTES) && items.len() > 1), SERIALISED)?;
            if let Some(at) = items.iter().position(|it| final_name(it) == Some(mention)) {
                self.follow_call(function, at, is_pointer, trail + 1)?;
            }
        }
        let is_whole = |sizeof: &Token| {
            let measured = sizeof.next().map(measured).unwrap_or_default();
            final_name(&measured).is_some_and(|it| it.text() == parameter.name.text())
        };
        let sizes = parameter.body.all().filter(|it| it.is("sizeof") && !open.is("void"));
        sizes.filter(is_whole).try_for_each(|it| self.follow_size(it, trail))
    }
}
