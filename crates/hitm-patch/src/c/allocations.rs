//! Finds where a type's objects get their memory, and whether that grows and is aligned with it.

use hitm_core::symbols::naming::Layout;

use super::family::Family;
use super::functions::{arguments_for, definitions, is_call_of};
use super::syntax::{self, callee, final_name, is_cast, operand, stripped};
use super::uses::{ALLOCATING, Reliance};
use crate::edits::Edits;
use crate::obstacle::{Obstacle, Result, SHARED, forbid};
use crate::request::Request;
use crate::source::{Syntax, Token};

const SYSTEM_ALLOCATORS: &str = "malloc calloc realloc reallocarray aligned_alloc memalign \
    posix_memalign valloc _mm_malloc alloca mmap new";
/// Parts of the names of functions and macros that hand back a pointer which they were given.
const HANDING_BACK: &str =
    "getspecific bsearch memset memcpy atomic __sync container_of entry launder assume_aligned";
const BYTE_TYPES: &str = "char uint8_t int8_t u8 byte";
const FIXED_SIZE: &str = "it is allocated with a size that does not follow the type's";
const BUFFER: &str = "it is placed in a buffer whose size may not follow the type's";
/// How many functions or variables a pointer is followed through.
const LONGEST_TRAIL: usize = 4;

pub struct Allocations<'a> {
    /// Whether every object would get the alignment of a line, if its type asked for that.
    pub gives_alignment: bool,
    /// The numbers that stand for its size in allocations, and whether each must be exact.
    numbers: Vec<(Token<'a>, bool)>,
}

impl<'a> Allocations<'a> {
    pub fn of(
        request: &Request<'a>,
        family: &Family<'a>,
        reliance: &Reliance<'a>,
        layout: &Layout,
    ) -> Result<Self> {
        let found = Self { gives_alignment: true, numbers: Vec::new() };
        let mut search =
            Search { request, family, reliance, layout, found, has_new: false, unknown: None };
        for &arguments in &reliance.sized_calls {
            search.judge_call(arguments)?;
        }
        for token in family.files.iter().flat_map(|file| file.tokens()) {
            search.look_at(token)?;
        }
        search.finish()
    }

    /// Puts `sizeof` in the place of each number that is too small now.
    pub fn enlarge(&self, size: u64, family: &Family<'a>, edits: &mut Edits<'a>) -> Result {
        for &(number, is_exact) in &self.numbers {
            if is_exact || number.number() < Some(size) {
                let body = family.records[0].body;
                let is_defined = match number.file == body.file {
                    true => body.end() < number.start(),
                    false => body.file.is_header() && family.files.contains(&number.file),
                };
                let name = family
                    .spelling()
                    .filter(|_| is_defined)
                    .ok_or_else(|| Obstacle::at(number, FIXED_SIZE))?;
                edits.replace(number.file, number.bytes(), format!("sizeof({name})"));
            }
        }
        Ok(())
    }
}

struct Search<'a, 'f> {
    request: &'f Request<'a>,
    family: &'f Family<'a>,
    reliance: &'f Reliance<'a>,
    layout: &'f Layout,
    found: Allocations<'a>,
    has_new: bool,
    /// A function that yields pointers to it from nobody knows where.
    unknown: Option<Token<'a>>,
}

impl<'a> Search<'a, '_> {
    fn finish(mut self) -> Result<Allocations<'a>> {
        let Family { templates, records, .. } = self.family;
        let is_allocated = self.has_new
            || !templates.is_empty()
            || !self.reliance.sized_calls.is_empty()
            || !self.found.numbers.is_empty();
        if !is_allocated {
            forbid(self.unknown, "it comes from a function whose memory may not grow with it")?;
            let is_member = |name: Token| {
                name.parent().is_some_and(|it| records.iter().any(|record| record.body == it))
            };
            let mut declared = self.family.holders().map(|it| it.declarator);
            let has_variable = declared.any(|it| it.indirection == 0 && !is_member(it.name));
            forbid(
                (!has_variable).then_some(records[0].keyword),
                "no variable or allocation of it is under the current folder",
            )?;
        }
        let uses_new = self.has_new || templates.iter().any(|it| !it.is("array"));
        let has_own_new = || {
            self.family.folder.mentions(Syntax::C, "new").iter().any(|it| it.is_after("operator"))
        };
        // The frame of a coroutine gets no more alignment than `malloc` gives.
        let has_coroutines = self
            .family
            .files
            .iter()
            .any(|it| ["co_await", "co_yield"].iter().any(|word| it.has_text(word)));
        self.found.gives_alignment &= templates.iter().all(|it| Family::is_standard(*it))
            && !has_coroutines
            && self.unknown.is_none()
            && (!uses_new || self.layout.has_aligned_new() && !has_own_new());
        Ok(self.found)
    }

    fn look_at(&mut self, token: Token<'a>) -> Result {
        let family = self.family;
        let pointed_to = |tokens: &[Token]| {
            family.spelled(tokens).filter(|it| it.indirection == 1).map(|it| it.is_own)
        };
        let pointer = |name: Token| {
            family.holder(name).filter(|it| it.declarator.indirection == 1).map(|it| it.is_own)
        };
        let (is_own, value) = match token.text() {
            "=" => {
                let target = token.preceding().find(|it| !it.is("["));
                let is_declared = |it: &Token| {
                    family.holder(*it).is_some_and(|holder| holder.declarator.name == *it)
                };
                let is_through = |it: &Token| {
                    !is_declared(it) && token.since("; { ,").first().is_some_and(|it| it.is("*"))
                };
                let is_element = |it: &Token| {
                    it.is_before("[")
                        && family.holder(*it).is_some_and(|it| !it.declarator.name.is_before("["))
                };
                let is_reference = |it: &Token| {
                    family.holder(*it).is_some_and(|it| it.declarator.name.is_after("& >"))
                };
                let target =
                    target.filter(|it| !is_through(it) && !is_element(it) && !is_reference(it));
                (target.and_then(pointer), token.until("; ,"))
            }
            "return" => {
                let head =
                    syntax::function_around(token).map(|it| it.since("; {")).unwrap_or_default();
                let name = head
                    .iter()
                    .find(|it| it.is_word() && it.is_before("(") && family.holder(**it).is_some());
                (
                    name.filter(|it| !it.is_after("& >")).and_then(|it| pointer(*it)),
                    token.until(";"),
                )
            }
            "(" if is_cast(token) => {
                (pointed_to(&token.children()), token.next().map(operand).unwrap_or_default())
            }
            "static_cast" | "reinterpret_cast" => {
                let value = token.with_arguments().next_if("(");
                (
                    value.and_then(|_| pointed_to(&token.until("("))),
                    value.map(Token::children).unwrap_or_default(),
                )
            }
            "posix_memalign" => {
                let Some(arguments) = token.next_if("(") else { return Ok(()) };
                let target = arguments.items().first().and_then(|it| final_name(it));
                (target.and_then(pointer), vec![token, arguments])
            }
            "new" if family.is_cpp => {
                let place = token.next_if("(").filter(|it| !it.has("nothrow"));
                let spelled = token.next_if("(").unwrap_or(token).until("; , ( { [");
                let Some(name) = family.spelled(&spelled).filter(|it| it.indirection == 0) else {
                    return Ok(());
                };
                self.has_new = true;
                let Some(place) = place else { return Ok(()) };
                self.found.gives_alignment &= family.holder_of(&place.children()).is_some();
                (Some(name.is_own), place.children())
            }
            _ => return Ok(()),
        };
        is_own.map_or(Ok(()), |is_own| self.follow(value, is_own, 0))
    }

    /// Sees where the memory comes from that an expression points to.
    fn follow(&mut self, value: Vec<Token<'a>>, is_own: bool, trail: usize) -> Result {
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

    /// The number that stands for the size of one object, and whether it is multiplied by a count.
    fn size_among(&self, function: Token<'a>, arguments: Token<'a>) -> Option<(Token<'a>, bool)> {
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

    /// Notes whether an allocating call gives the alignment, and fails if its memory is limited.
    fn judge_call(&mut self, arguments: Token<'a>) -> Result {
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
