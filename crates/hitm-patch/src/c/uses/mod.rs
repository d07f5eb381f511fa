//! Looks for code that relies on a type's size, its bytes or the order of its members.

mod arguments;
mod sizes;

use std::collections::HashSet;

use super::family::Family;
use super::functions::{is_stepped, uses_in};
use super::members::Definition;
use super::syntax::{self, callee, is_cast, operand};
use crate::obstacle::{Result, forbid};
use crate::source::Token;

/// Parts of the names of functions that take a size and work with any.
const INDIFFERENT: &str = "memset zero sort search free munmap madvise mlock delete";
pub const ALLOCATING: &str = "alloc memalign mmap shm sbrk ftruncate";
/// The functions that take memory as bytes, to or from the outside or for a comparison.
const ON_BYTES: &str = "read write pread pwrite fread fwrite send sendto recv recvfrom ioctl \
    setsockopt getsockopt msgsnd msgrcv mq_send mq_receive memcmp bcmp";
const ON_RANGES: &str =
    "memset bzero explicit_bzero memcpy memmove __builtin_memset __builtin_memcpy";
const SERIALISED: &str = "it is used as bytes, so its layout may be stored, sent or compared";
const CONVERTED: &str =
    "a pointer to it is converted to another type's, which may rely on its layout";
const STEPS: &str = "code steps from one member to the next";
const ASSERTING: &str = "assert bug_on check";
/// How many variables a size is followed through.
const LONGEST_TRAIL: usize = 4;

/// What the code relies on, short of what forbids any change.
#[derive(Default)]
pub struct Reliance<'a> {
    pub has_positional_initialisers: bool,
    /// Whether a pointer to it is converted to one to its first member, or the reverse.
    pub has_casts: bool,
    has_offsets: bool,
    /// The arguments of the calls that allocate by its size.
    pub sized_calls: Vec<Token<'a>>,
}

impl<'a> Reliance<'a> {
    pub fn of(family: &Family<'a>, definition: &Definition<'a>) -> Result<Self> {
        let mut search =
            Search { family, definition, found: Self::default(), followed: HashSet::new() };
        for token in family.files.iter().flat_map(|file| file.tokens()) {
            search.look_at(token)?;
        }
        let objects = family
            .holders()
            .filter(|it| it.declarator.indirection == 0 && !it.declarator.name.is_before("("));
        let mut values = objects.filter_map(|it| Some((it.declarator.initialiser?, it.is_own)));
        search.found.has_positional_initialisers |=
            values.any(|(value, is_own)| search.may_be_positional(value, is_own));
        Ok(search.found)
    }

    pub fn is_on_order(&self) -> bool {
        self.has_positional_initialisers || self.has_casts || self.has_offsets
    }
}

struct Search<'a, 'f> {
    family: &'f Family<'a>,
    definition: &'f Definition<'a>,
    found: Reliance<'a>,
    /// The arguments of [`Self::follow_call`] so far.
    followed: HashSet<(&'a str, usize, bool)>,
}

impl<'a> Search<'a, '_> {
    fn look_at(&mut self, token: Token<'a>) -> Result {
        match token.text() {
            "sizeof" if self.measures_family(token) => self.follow_size(token, 0),
            "offsetof" | "__builtin_offsetof" | "alignof" | "_Alignof" | "__alignof__" => {
                let items = token.next_if("(").map(Token::items).unwrap_or_default();
                if items.first().and_then(|it| self.family.spelled(it)).is_none() {
                    return Ok(());
                }
                self.found.has_offsets |= token.resembles("offsetof");
                let mut calls = token.ancestors().filter_map(|it| Some((callee(it)?, it)));
                if let Some((function, arguments)) =
                    calls.next().filter(|_| token.resembles("offsetof"))
                {
                    if function.resembles(ALLOCATING) {
                        self.found.sized_calls.push(arguments);
                        return Ok(());
                    }
                    forbid(
                        Some(function).filter(|it| it.resembles("print")),
                        "its layout is printed",
                    )?;
                }
                let is_compared = token.is_after("== != < <=")
                    || token.next().is_some_and(|it| it.is_before("== != < <="));
                forbid(
                    assertion_around(token).or(is_compared.then_some(token)),
                    "an assertion fixes its layout",
                )
            }
            // What is declared so is not followed.
            "typeof" | "__typeof__" | "__typeof" | "decltype" => {
                let value = token.next().map(Token::children).unwrap_or_default();
                self.found.has_positional_initialisers |= self.family.holder_of(&value).is_some();
                Ok(())
            }
            "=" if self.is_member_address(&token.until("; ,")) => {
                let pointer = token.previous().filter(|it| !it.is_after(". ->"));
                let Some((pointer, body)) = pointer.zip(syntax::function_around(token)) else {
                    return Ok(());
                };
                forbid(uses_in(body, pointer).find(|it| is_stepped(*it)), STEPS)
            }
            "reinterpret_cast" | "bit_cast" => {
                let Some(brackets) = token.with_arguments().next_if("(") else { return Ok(()) };
                let target = token.until("(");
                let is_made_of_bytes =
                    token.is("bit_cast") && self.family.spelled(&target).is_some();
                forbid(is_made_of_bytes.then_some(token), SERIALISED)?;
                self.check_cast(token, &target, &brackets.children())
            }
            "(" if is_cast(token) => self.look_at_cast(token),
            "(" => match callee(token) {
                Some(function) => {
                    let arguments = token.items();
                    self.check_call(function, &arguments)?;
                    let is_family = |it: &Vec<Token>| {
                        self.family.spelled(it).is_some() || self.family.holder_of(it).is_some()
                    };
                    let positions = Vec::from_iter(
                        (0..arguments.len()).filter(|&at| is_family(&arguments[at])),
                    );
                    positions.into_iter().try_for_each(|at| {
                        self.follow_call(function, at, self.is_pointer(&arguments[at]), 0)
                    })
                }
                None => {
                    let steps = self.is_member_address(&token.children()) && token.is_before("[ +");
                    forbid(steps.then_some(token), STEPS)
                }
            },
            _ => Ok(()),
        }
    }

    fn is_pointer(&self, argument: &[Token]) -> bool {
        let held = self.family.holder_of(argument).map(|it| it.declarator.indirection);
        let indirection = held.or(self.family.spelled(argument).map(|it| it.indirection));
        argument[0].is("&")
            || indirection > Some(0)
                && !argument[0].is("*")
                && !argument[argument.len() - 1].is("[")
    }

    fn look_at_cast(&mut self, cast: Token<'a>) -> Result {
        let (target, Some(value)) = (cast.children(), cast.next()) else { return Ok(()) };
        if value.is("{") {
            let name = self.family.spelled(&target);
            self.found.has_positional_initialisers |=
                name.is_some_and(|it| self.may_be_positional(value, it.is_own));
        } else if target.last().is_some_and(|it| it.is("*")) {
            self.check_cast(cast, &target, &operand(value))?;
        }
        Ok(())
    }

    fn check_cast(&mut self, cast: Token<'a>, target: &[Token<'a>], value: &[Token<'a>]) -> Result {
        let Some(holder) = self.family.holder_of(value) else { return Ok(()) };
        if target.iter().any(|it| it.is("void uintptr_t intptr_t size_t"))
            || holder.declarator.indirection > 1
        {
            return Ok(());
        }
        let first = self.definition.members.first().and_then(Option::as_ref);
        let named = target.iter().rfind(|it| it.is_word() && !it.is("const volatile"));
        // A pointer to a first member that is a number reaches the others too.
        let is_first = first.zip(named).is_some_and(|(first, named)| {
            first.declaration.iter().any(|it| it.text() == named.text() && Some(*it) != first.name)
                && !named.resembles("char int long short double float atomic size_t")
        });
        self.found.has_casts |= is_first;
        let is_known = is_first || self.family.spelled(target).is_some();
        forbid((!is_known).then_some(cast), CONVERTED)
    }

    fn check_call(&self, function: Token<'a>, arguments: &[Vec<Token<'a>>]) -> Result {
        if !function.is(ON_BYTES) && !function.is(ON_RANGES)
            || syntax::definition_of(function).is_some()
        {
            return Ok(());
        }
        let is_object = |it: &Vec<Token>| {
            self.family.holder_of(it).is_some_and(|it| it.declarator.indirection <= 1)
        };
        let Some((length, pointers)) = arguments.split_last() else { return Ok(()) };
        let sizes =
            Vec::from_iter(length.iter().flat_map(|it| it.all()).filter(|it| it.is("sizeof")));
        if pointers.iter().any(|it| self.is_member_address(it)) && function.is(ON_RANGES) {
            let is_one_member = sizes.len() == 1
                && length.len() == syntax::operand(sizes[0].next().unwrap_or(sizes[0])).len() + 1;
            forbid(
                (!is_one_member).then_some(function),
                "a range of its members is cleared or copied as one",
            )?;
        }
        if !pointers.iter().any(is_object) {
            return Ok(());
        }
        let is_copy = function.resembles("memcpy memmove");
        let is_foreign = function.is(ON_BYTES) && arguments.len() > 1
            || is_copy && !pointers.iter().all(is_object);
        forbid(is_foreign.then_some(function), SERIALISED)?;
        let is_sized = !sizes.is_empty() || self.has_sized_variable(length);
        forbid(
            (!is_sized).then_some(function),
            "it is cleared or copied by a size that does not follow the type's",
        )
    }

    /// Whether a length has a variable that is set from a `sizeof` in the same function.
    fn has_sized_variable(&self, length: &[Token]) -> bool {
        length.iter().filter(|it| it.is_word()).any(|word| {
            let body = syntax::function_around(*word).into_iter().flat_map(Token::all);
            let mut values =
                body.filter(|it| it.text() == word.text()).filter_map(|it| it.next_if("="));
            values.any(|it| it.until(";").iter().any(|it| it.has("sizeof")))
        })
    }

    fn is_member_address(&self, expression: &[Token]) -> bool {
        match syntax::stripped(expression.to_vec())[..] {
            [and, ref owner @ .., dot, member] if and.is("&") && dot.is(". ->") => {
                let name = owner.iter().rfind(|it| it.is_word());
                self.definition.has_member(member)
                    && name.is_some_and(|it| self.family.holder(*it).is_some())
            }
            [and, member] => {
                and.is("&")
                    && self.family.is_cpp
                    && self.definition.has_member(member)
                    && self.is_in_own_method(member)
            }
            _ => false,
        }
    }

    fn is_in_own_method(&self, token: Token) -> bool {
        let is_own = |body: Token| {
            body.since("; {").iter().any(|it| {
                it.is_before("::") && self.family.own_names().any(|name| name == it.text())
            })
        };
        token
            .ancestors()
            .any(|it| self.family.records.iter().any(|record| record.body == it) || is_own(it))
    }

    /// A macro may stand for any list, and so may a part of a holder's.
    fn may_be_positional(&self, value: Token, is_own: bool) -> bool {
        if !value.is("{") {
            return value.is_word() && self.family.holder(value).is_none();
        }
        let items = value.items();
        let is_zero = items.len() <= 1 && value.all().skip(1).all(|it| it.is("0 {"));
        let is_designated = |item: &Vec<Token>| match item[..] {
            [dot, ..] if dot.is(".") => true,
            [.., inner] if inner.is("{") && item[0].is("{ [") => {
                inner.items().iter().all(|it| it[0].is("."))
            }
            _ => false,
        };
        !(is_zero || is_own && items.iter().all(is_designated))
    }
}

fn assertion_around(token: Token) -> Option<Token> {
    token.ancestors().filter_map(callee).find(|it| it.resembles(ASSERTING))
}
