//! Follows a pointer back to the memory that it was given.

use super::{FIXED_SIZE, LONGEST_TRAIL, SYSTEM_ALLOCATORS, Search};
use crate::c::functions::{arguments_for, definitions, is_call_of};
use crate::c::syntax::{self, final_name, stripped};
use crate::c::uses::ALLOCATING;
use crate::obstacle::{Obstacle, Result, forbid};
use crate::source::Token;

/// Parts of the names of functions and macros that hand back a pointer which they were given.
const HANDING_BACK: &str =
    "getspecific bsearch memset memcpy atomic __sync container_of entry launder assume_aligned";
const BYTE_TYPES: &str = "char uint8_t int8_t u8 byte";
const BUFFER: &str = "it is placed in a buffer whose size may not follow the type's";

impl<'a> Search<'a, '_> {
    /// Sees where the memory comes from that an expression points to.
    pub(super) fn follow(&mut self, value: Vec<Token<'a>>, is_own: bool, trail: usize) -> Result {
        let value = stripped(value);
        if let Some(at) = value.iter().position(|it| it.is("? =")) {
            return value[at + 1..]
                .split(|it| it.is(":"))
                .try_for_each(|it| self.follow(it.to_vec(), is_own, trail));
        }
        if value.last().is_some_and(|it| it.is("{")) {
            // A compound literal is a variable.
            return Ok(());
        }
        let Some(name) = final_name(&value).filter(|_| !(self.family.is_cpp && value[0].is("new")))
        else {
            return Ok(());
        };
        let is_stepped = value.iter().any(|it| it.is("+ -"));
        if let Some(holder) = self.family.holder(name) {
            // What follows a header is aligned only as the header's size allows.
            self.found.gives_alignment &= !is_stepped || holder.is_own == is_own;
            return Ok(());
        }
        let is_from_member =
            value.iter().any(|it| it.has("offsetof")) && !name.resembles(ALLOCATING);
        if is_from_member || name.is("NULL nullptr this") {
            return Ok(());
        }
        forbid(is_stepped.then_some(name), BUFFER)?;
        match name.with_arguments().next_if("(") {
            Some(arguments) => self.follow_call(name, arguments, is_own, trail),
            None => self.follow_variable(name, value[0].is("&"), is_own, trail),
        }
    }

    fn follow_call(
        &mut self,
        function: Token<'a>,
        arguments: Token<'a>,
        is_own: bool,
        trail: usize,
    ) -> Result {
        let is_sized = |it: Token| self.reliance.sized_calls.contains(&it);
        if arguments.all().any(is_sized)
            || function.resembles(HANDING_BACK)
            || self.family.templates.contains(&function)
        {
            return Ok(());
        }
        if arguments.items().iter().any(|it| self.family.spelled(it).is_some()) {
            // A macro such as `NEW(type, count)`.
            (self.has_new, self.found.gives_alignment) = (true, false);
            return Ok(());
        }
        let has_size = arguments.all().any(|it| it.number() >= Some(self.layout.size()));
        if function.resembles(ALLOCATING) || has_size && !function.is_after(". ->") {
            self.judge_call(arguments)?;
            // A file does not grow with its mapping.
            let is_system = function.is(SYSTEM_ALLOCATORS)
                && (!function.is("mmap") || arguments.has("MAP_ANONYMOUS MAP_ANON"));
            let number = self.size_among(function, arguments).filter(|_| is_own && is_system);
            // Shared memory is attached by the size that it was made with.
            if function.is("shmat") && !self.reliance.sized_calls.is_empty() {
                return Ok(());
            }
            let number = number.ok_or_else(|| Obstacle::at(function, FIXED_SIZE))?;
            if !self.found.numbers.contains(&number) {
                self.found.numbers.push(number);
            }
        } else if !self.family.is_cpp || !function.is_after(". ->") {
            self.unknown.get_or_insert(function);
            let bodies = definitions(self.family.folder, function).into_iter().map(|it| it.1);
            let returns =
                bodies.flat_map(Token::all).filter(|it| it.is("return") && trail < LONGEST_TRAIL);
            for value in returns.map(|it| it.until(";")).filter(|it| is_fresh(it)) {
                self.follow(value, is_own, trail + 1)?;
            }
        }
        Ok(())
    }

    fn follow_variable(
        &mut self,
        name: Token<'a>,
        is_address: bool,
        is_own: bool,
        trail: usize,
    ) -> Result {
        let function = syntax::function_around(name).filter(|_| !name.is_after(". ->"));
        let scope = function
            .into_iter()
            .flat_map(|body| body.since("; {").into_iter().chain([body]))
            .flat_map(Token::all);
        let mut mentions =
            Vec::from_iter(scope.filter(|it| it.text() == name.text() && !it.is_after(". ->")));
        let is_declaration = |it: &Token| {
            it.preceding()
                .find(|it| !it.is("* const"))
                .is_some_and(|it| it.is_word() && !it.is("return"))
        };
        if !mentions.iter().any(is_declaration) {
            let headers = self.family.files.iter().filter(|it| it.is_header() || **it == name.file);
            mentions = headers.flat_map(|file| file.mentions(name.text())).collect();
        }
        let is_bytes = |it: &&Token| {
            it.preceding().find(|it| !it.is("* const")).is_some_and(|it| it.is(BYTE_TYPES))
        };
        let is_array = |it: &&Token| {
            it.is_before("[") && it.previous().is_some_and(|it| it.is_word() && !it.is("return"))
        };
        let is_sized = |it: &&Token| {
            it.next_if("=").is_some_and(|it| {
                it.until(";")
                    .iter()
                    .flat_map(|it| it.all())
                    .any(|it| self.reliance.sized_calls.contains(&it))
            })
        };
        let is_buffer = mentions.iter().any(|it| is_array(&it) || is_bytes(&it) && !is_sized(&it));
        forbid((is_buffer || is_address && !self.family.is_cpp).then_some(name), BUFFER)?;
        if trail >= LONGEST_TRAIL {
            return Ok(());
        }
        if name.is_after(". ->") {
            // Other structs have members of this name, so it counts only for want of anything better.
            let signs =
                mentions.iter().filter(|it| it.is_after(". ->")).filter_map(|it| it.next_if("="));
            let values =
                signs.map(|it| it.until("; ,")).filter(|_| self.reliance.sized_calls.is_empty());
            for value in Vec::from_iter(values.filter(|it| is_fresh(it))) {
                self.follow(value, is_own, trail + 1)?;
            }
        } else {
            for argument in arguments_for(self.family.folder, name) {
                self.follow(argument, is_own, trail + 1)?;
            }
            for sign in mentions.iter().filter_map(|it| it.next_if("=")) {
                self.follow(sign.until("; ,"), is_own, trail + 1)?;
            }
            let filled = mentions
                .iter()
                .filter_map(|it| it.parent())
                .filter(|it| it.is_after("posix_memalign"));
            for arguments in filled {
                self.follow(
                    Vec::from_iter(arguments.previous().into_iter().chain([arguments])),
                    is_own,
                    trail + 1,
                )?;
            }
        }
        Ok(())
    }
}

/// Whether a value is an allocation, or a local variable that is set to one.
fn is_fresh(value: &[Token]) -> bool {
    let allocates = |value: &[Token]| value.iter().any(|it| is_call_of(*it, ALLOCATING));
    let variable = final_name(value).filter(|it| !it.is_after(". ->"));
    let is_set = |name: Token| {
        let body = syntax::function_around(name).into_iter().flat_map(Token::all);
        let mut signs = body.filter(|it| it.text() == name.text()).filter_map(|it| it.next_if("="));
        signs.any(|it| allocates(&it.until(";")))
    };
    allocates(value) || variable.is_some_and(is_set)
}
