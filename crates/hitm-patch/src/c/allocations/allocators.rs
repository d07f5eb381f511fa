//! What an allocating call gives: its size, its alignment, and room to grow.

use super::{LONGEST_TRAIL, SYSTEM_ALLOCATORS, Search};
use crate::c::functions::definitions;
use crate::c::syntax::{callee, stripped};
use crate::c::uses::ALLOCATING;
use crate::obstacle::{Result, SHARED, forbid};
use crate::source::{Syntax, Token};

impl<'a> Search<'a, '_> {
    /// The number that stands for the size of one object, and whether it is multiplied by a count.
    pub(super) fn size_among(
        &self,
        function: Token<'a>,
        arguments: Token<'a>,
    ) -> Option<(Token<'a>, bool)> {
        let mut items = arguments.items();
        let size = match function.text() {
            "calloc" => items.concat(),
            "reallocarray" => items.get(1..)?.concat(),
            "_mm_malloc" => items.into_iter().next()?,
            "mmap" => items.into_iter().nth(1)?,
            _ => items.pop()?,
        };
        if self.layout.is_open_ended() || size.iter().any(|it| it.is("+ - / <<")) {
            return None;
        }
        let factors = Vec::from_iter(size.into_iter().filter(|it| !it.is("* 1")));
        let exact =
            Vec::from_iter(factors.iter().filter(|it| it.number() == Some(self.layout.size())));
        match (&factors[..], &exact[..]) {
            ([only], _) if only.number() >= Some(self.layout.size()) && !self.is_indexed() => {
                Some((*only, false))
            }
            (_, [exact]) => Some((**exact, true)),
            _ => None,
        }
    }

    /// Whether any pointer to the type is used as one to an array.
    fn is_indexed(&self) -> bool {
        let tokens = self.family.files.iter().flat_map(|file| file.tokens());
        let mut stepped = tokens.filter(|it| {
            it.is_word()
                && (it.is_before("[ + ++ +=") || it.is_after("++ +") && !it.is_before("-> ."))
        });
        stepped.any(|it| {
            self.family.holder(it).is_some_and(|it| {
                it.declarator.indirection == 1 && !it.declarator.name.is_before("[")
            })
        })
    }

    /// Notes whether an allocating call gives the alignment, and fails if its memory is limited.
    pub(super) fn judge_call(&mut self, arguments: Token<'a>) -> Result {
        let Some(function) = callee(arguments) else { return Ok(()) };
        let is_private = arguments.has("MAP_PRIVATE") && arguments.has("MAP_ANONYMOUS MAP_ANON");
        let is_shared = function.resembles("shm ftruncate") || function.is("mmap") && !is_private;
        forbid((is_shared && !self.request.options.includes_shared).then_some(function), SHARED)?;
        let alignment = match function.text() {
            "aligned_alloc" | "memalign" => arguments.items().into_iter().next(),
            "posix_memalign" | "_mm_malloc" => arguments.items().into_iter().nth(1),
            _ => None,
        };
        let is_enough = |tokens: Vec<Token>| match tokens[..] {
            [only] => self.constant(only) >= Some(self.request.distance),
            [word, of] => {
                word.resembles("alignof") && self.family.spelled(&of.children()).is_some()
            }
            _ => false,
        };
        self.found.gives_alignment &=
            function.is("mmap ftruncate shmget shmat valloc") || alignment.is_some_and(is_enough);
        let has_room = is_shared || self.reaches_system(function, &mut Vec::new());
        forbid(
            (!has_room).then_some(function),
            "it is allocated from an arena that may not grow with it",
        )
    }

    /// A number, or the least that a macro is defined as.
    fn constant(&self, token: Token) -> Option<u64> {
        let defined = self
            .family
            .folder
            .mentions(Syntax::C, token.text())
            .into_iter()
            .filter(|it| it.is_after("define"));
        let value = |name: Token| match stripped(name.until(";"))[..] {
            [only] => only.number(),
            _ => None,
        };
        token.number().or_else(|| defined.map(value).min()?)
    }

    /// Whether a function gets its memory from the system. One that is defined elsewhere is a library's.
    fn reaches_system(&self, function: Token<'a>, seen: &mut Vec<&'a str>) -> bool {
        if function.is(SYSTEM_ALLOCATORS) {
            return true;
        }
        if seen.contains(&function.text()) || seen.len() > 16 * LONGEST_TRAIL {
            return false;
        }
        seen.push(function.text());
        let bodies = definitions(self.family.folder, function);
        let mut called = bodies.iter().flat_map(|it| it.1.all()).filter(|it| {
            it.is_word() && it.is_before("(") && it.resembles(ALLOCATING)
                || it.is(SYSTEM_ALLOCATORS) && (self.family.is_cpp || !it.is("new"))
        });
        (bodies.is_empty() && function.resembles(ALLOCATING))
            || called.any(|it| self.reaches_system(it, seen))
    }
}
