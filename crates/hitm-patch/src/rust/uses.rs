//! Looks for code that relies on a struct's size, its alignment or its bytes.

use super::item::check_representation;
use crate::obstacle::{Result, forbid};
use crate::source::{Folder, Syntax, Token};

/// Types that keep their argument elsewhere, and so do not grow with it.
const HANDLES: &str =
    "Box Vec VecDeque Arc Rc Weak NonNull AtomicPtr HashMap BTreeMap PhantomData Sender Receiver";
const MEASURES: &str = "size_of align_of offset_of assert_eq_size assert_eq_align";
/// What may measure or reinterpret a value without naming its type.
const ON_BYTES: &str = "transmute transmute_copy size_of_val align_to align_to_mut";
/// Where raw memory comes from or goes.
const RAW_MEMORY: &str =
    "malloc calloc mmap from_size_align from_size_align_unchecked u8 c_void c_char extern";

pub fn check<'a>(folder: &'a Folder, name: Token<'a>) -> Result {
    let mut family = vec![name.text()];
    let mut done = 0;
    while let Some(&word) = family.get(done) {
        done += 1;
        for mention in folder.mentions(Syntax::Rust, word) {
            let selves = implementation(mention)
                .into_iter()
                .flat_map(Token::all)
                .filter(|it| it.is("Self self"));
            [mention].into_iter().chain(selves).try_for_each(|it| check_mention(folder, it))?;
            if let Some(holder) = holder(mention).filter(|it| !family.contains(&it.text())) {
                forbid(
                    Some(holder).filter(|it| it.is_after("union")),
                    "it lies in a union, over other data",
                )?;
                check_representation(holder)?;
                family.push(holder.text());
            }
        }
    }
    Ok(())
}

/// The body of the `impl` whose type this is.
pub fn implementation(name: Token) -> Option<Token> {
    let head = name.since("; {");
    let is_last = name.with_arguments().is_before("{ where");
    let is_implemented =
        is_last && head.iter().any(|it| it.is("impl")) && !head.iter().any(|it| it.is("fn"));
    name.following().find(|it| it.is("{")).filter(|_| is_implemented)
}

fn check_mention<'a>(folder: &'a Folder, mention: Token<'a>) -> Result {
    let around = [mention].into_iter().chain(mention.ancestors()).take_while(|it| !it.is("{"));
    let named = |it: Token<'a>| match it.opening_angle() {
        Some(angle) => angle.preceding().nth(1),
        None => it.parent()?.preceding().nth(1),
    };
    let is_held = !mention.is_after("& mut const")
        && !mention.opening_angle().is_some_and(|it| it.is_after(HANDLES));
    let measure = around.filter_map(named).find(|it| it.is(MEASURES) && is_held);
    forbid(measure, "its size or layout is part of a calculation or an assertion")?;

    let is_function = |it: &Token| it.is("{") && it.since("; {").iter().any(|it| it.is("fn"));
    let outermost = mention.ancestors().take_while(|it| !it.is("{")).last().unwrap_or(mention);
    let own_body = outermost.following().find(|it| it.is("{ ;")).filter(is_function);
    let Some(body) = own_body.or_else(|| mention.ancestors().find(is_function)) else {
        let is_foreign =
            |it: &Token| it.is("{") && it.preceding().take(2).any(|it| it.is("extern"));
        return forbid(mention.ancestors().find(is_foreign), "foreign code is given it");
    };
    let function = with_signature(body);
    // A generic function that it calls may be given the value.
    let called =
        function.iter().filter(|it| it.is_word() && it.is_before("(") && !it.is_after(". :: fn"));
    let generic = called
        .flat_map(|it| folder.mentions(Syntax::Rust, it.text()))
        .filter(|it| it.is_after("fn") && it.is_before("<"))
        .filter_map(|it| it.following().find(|it| it.is("{ ;")))
        .map(with_signature);
    let found = on_bytes(&function).or_else(|| generic.into_iter().find_map(|it| on_bytes(&it)));
    forbid(found, "it may be used as bytes, or placed in memory that is not made for it")
}

fn with_signature(body: Token) -> Vec<Token> {
    body.since("; {").into_iter().chain([body]).flat_map(Token::all).collect()
}

fn on_bytes<'a>(function: &[Token<'a>]) -> Option<Token<'a>> {
    let is_address = |star: &Token| {
        let next = star.following().take_while(|it| !it.is("; ,")).find(|it| it.is("as"));
        next.is_some_and(|it| it.is_before("usize"))
    };
    let is_cast = |it: &Token| it.is("cast") || it.is("*") && it.is_after("as") && !is_address(it);
    let is_raw = function.iter().any(|it| it.is(RAW_MEMORY));
    function.iter().copied().find(|it| it.is(ON_BYTES) || is_raw && is_cast(it))
}

/// The name of the type, alias or static that holds this one in itself.
fn holder(mention: Token) -> Option<Token> {
    let mut part = mention;
    loop {
        let mut angles = std::iter::successors(part.opening_angle(), |it| it.opening_angle());
        let path = part
            .preceding()
            .take_while(|it| it.is("::") || it.is_before("::"))
            .last()
            .unwrap_or(part);
        let is_pointed_to =
            path.is_after("& mut const") || path.previous().is_some_and(|it| it.is_after("&"));
        if is_pointed_to || angles.any(|it| it.is_after(HANDLES)) {
            return None;
        }
        let head = part.since("; {");
        let declared = head.iter().find(|it| {
            it.is_after("struct enum union type static") && it.is_word() && !it.is("mut")
        });
        if declared.is_some() || head.iter().any(|it| it.is("fn impl let")) {
            return declared.copied();
        }
        part = part.parent()?;
    }
}
