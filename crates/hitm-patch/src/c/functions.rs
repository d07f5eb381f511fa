//! The ways that a value takes through functions: into a parameter, along a body, and back.

use super::syntax::{self, callee, final_name, function_around, is_cast};
use crate::source::{Folder, Syntax, Token, list};

/// Parts of the names of functions that start a thread, with their last argument.
pub const STARTING: &str = "pthread_create thrd_create thread_create";

/// A parameter of a function that is defined in the folder.
pub struct Parameter<'a> {
    pub name: Token<'a>,
    /// With its type.
    pub tokens: Vec<Token<'a>>,
    pub body: Token<'a>,
}

impl<'a> Parameter<'a> {
    /// The one at this position, in each function that a call may mean.
    pub fn of(folder: &'a Folder, function: Token<'a>, position: usize) -> Vec<Self> {
        let parameter = |(name, body): (Token<'a>, Token<'a>)| {
            let tokens = list(&name.next_if("(")?.children()).into_iter().nth(position)?;
            let name =
                *tokens.iter().take_while(|it| !it.is("=")).filter(|it| it.is_word()).last()?;
            body.is("{").then_some(Self { name, tokens, body })
        };
        definitions(folder, function).into_iter().filter_map(parameter).collect()
    }

    /// The word for its type, if that stands for any: `void`, `auto` or a template's parameter.
    pub fn open_type(&self) -> Option<Token<'a>> {
        let is_declared = |it: &Token| it.is_after("class typename") && it.is_before(", > =");
        let is_open = |word: &Token| {
            word.is("void auto") || word.file.mentions(word.text()).iter().any(is_declared)
        };
        self.tokens.iter().copied().filter(|it| it.is_word()).find(is_open)
    }
}

/// The names and bodies of the functions or macros that a word may mean.
pub fn definitions<'a>(folder: &'a Folder, function: Token<'a>) -> Vec<(Token<'a>, Token<'a>)> {
    let mentions = folder.mentions(Syntax::C, function.text()).into_iter();
    let mut found =
        Vec::from_iter(mentions.filter_map(|it| Some((it, syntax::definition_of(it)?))));
    if found.iter().any(|it| it.0.file == function.file) {
        found.retain(|it| it.0.file == function.file);
    }
    found
}

/// What calls pass for a word that names a `void *` parameter, or what its thread is started with.
pub fn arguments_for<'a>(folder: &'a Folder, word: Token<'a>) -> Vec<Vec<Token<'a>>> {
    let Some(brackets) = function_around(word).and_then(Token::previous) else { return Vec::new() };
    let is_it = |item: &Vec<Token>| {
        item.iter().any(|it| it.is("void")) && item[item.len() - 1].text() == word.text()
    };
    let Some((function, position)) = callee(brackets).zip(brackets.items().iter().position(is_it))
    else {
        return Vec::new();
    };
    let is_local = syntax::statement_before(function).iter().any(|it| it.is("static"));
    let mut mentions = folder.mentions(Syntax::C, function.text());
    mentions.retain(|it| function_around(*it).is_some() && (!is_local || it.file == word.file));
    let argument = |mention: Token<'a>| match mention.next_if("(") {
        Some(arguments) => arguments.items().into_iter().nth(position),
        None => mention.parent().filter(|it| is_call_of(*it, STARTING))?.items().pop(),
    };
    mentions.into_iter().filter_map(argument).collect()
}

pub fn is_call_of(brackets: Token, parts: &str) -> bool {
    callee(brackets).is_some_and(|it| it.resembles(parts))
}

/// The later mentions of a local variable or a parameter.
pub fn uses_in<'a>(body: Token<'a>, variable: Token<'a>) -> impl Iterator<Item = Token<'a>> {
    body.all().filter(move |it| {
        it.start() > variable.start() && it.text() == variable.text() && !it.is_after(". ->")
    })
}

/// Whether a pointer is used here to reach another object than the one that it points to.
pub fn is_stepped(pointer: Token) -> bool {
    let is_converted = pointer.previous().is_some_and(is_cast) && pointer.next().is_none();
    let pointer =
        pointer.parent().filter(|it| is_converted && callee(*it).is_none()).unwrap_or(pointer);
    pointer.is_before("[ ++ --")
        || !pointer.is_after("*") && (pointer.is_before("+ - += -=") || pointer.is_after("++ --"))
}

/// The variable that is set to just this word, converted or not.
pub fn copy_of(word: Token) -> Option<Token> {
    let around = [word].into_iter().chain(word.ancestors().take_while(|it| it.is("(")));
    let mut signs = around.filter_map(|it| it.preceding().find(|it| it.is("= ; , {")));
    let sign = signs.next().filter(|it| it.is("="))?;
    let value = syntax::stripped(sign.until("; ,"));
    let is_whole = final_name(&value) == Some(word) && !value[0].is("*");
    sign.previous().filter(|it| is_whole && it.is_word())
}
