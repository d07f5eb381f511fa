//! Finds where a type's objects get their memory, and whether that grows and is aligned with it.

mod allocators;
mod origins;

use hitm_core::symbols::naming::Layout;

use super::family::Family;
use super::syntax::{self, final_name, is_cast, operand};
use super::uses::Reliance;
use crate::edits::Edits;
use crate::obstacle::{Obstacle, Result, forbid};
use crate::request::Request;
use crate::source::{Syntax, Token};

const SYSTEM_ALLOCATORS: &str = "malloc calloc realloc reallocarray aligned_alloc memalign \
    posix_memalign valloc _mm_malloc alloca mmap new";
const FIXED_SIZE: &str = "it is allocated with a size that does not follow the type's";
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
}
