//! The pieces of C and C++ that can be told without expanding macros.

use crate::source::{File, Token, list, outside_angles};

const QUALIFIERS: &str = "const volatile restrict _Atomic mutable final";
const ATTRIBUTES: &str = "__attribute__ __attribute alignas _Alignas __declspec";
/// Words that take brackets and call nothing.
const KEYWORDS: &str = "if while for switch return else do case";

/// How a file spells a comment and an alignment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Cpp,
    C11,
    /// C of any age, or a header that C++ may include.
    Gnu,
}

impl Dialect {
    pub fn of(file: &File, is_cpp: bool) -> Self {
        let is_c11 = ["stdatomic.h", "_Atomic", "_Alignas"].iter().any(|it| file.has_text(it));
        let is_only_cpp = !file.has_ending("h")
            || ["::", "namespace ", "class "].iter().any(|it| file.has_text(it));
        match is_cpp {
            true if is_only_cpp => Self::Cpp,
            false if is_c11 && !file.is_header() => Self::C11,
            _ => Self::Gnu,
        }
    }

    /// For a global, whose language is not recorded.
    pub fn by_name(file: &File) -> Self {
        Self::of(file, !file.has_ending("c") && !file.has_ending("h"))
    }

    pub fn comment(self, text: &str) -> String {
        if self == Self::Cpp { format!("// {text}") } else { format!("/* {text} */") }
    }

    pub fn alignment(self, bytes: u64) -> String {
        match self {
            Self::Cpp => format!("alignas({bytes})"),
            Self::C11 => format!("_Alignas({bytes})"),
            Self::Gnu => format!("__attribute__((aligned({bytes})))"),
        }
    }

    /// What follows `struct`. C has no standard way, and older compilers take no mixture.
    pub fn alignment_of_type(self, bytes: u64, keyword: Token) -> String {
        let is_standard = self == Self::Cpp && !keyword.is_before("__attribute__");
        if is_standard { self } else { Self::Gnu }.alignment(bytes)
    }
}

/// The definition of a struct, a class or a union.
#[derive(Clone, Copy, PartialEq)]
pub struct Record<'a> {
    pub keyword: Token<'a>,
    pub tag: Option<Token<'a>>,
    pub body: Token<'a>,
}

impl<'a> Record<'a> {
    pub fn with_body(body: Token<'a>) -> Option<Self> {
        let head = outside_angles(&body.is("{").then(|| body.since("; { ="))?);
        let at = head.iter().rposition(|it| it.is("struct class union") && !it.is_after("enum"))?;
        let named = Vec::from_iter(head[at + 1..].iter().copied().take_while(|it| !it.is(":")));
        let is_name = |it: &&Token| it.is_word() && !it.is(QUALIFIERS) && !it.is_before("(");
        // `struct a f(void) {` and `struct a *f(void) {` are functions.
        let is_in_head = |it: &Token| match it.text() {
            "(" => it.previous().is_some_and(is_attribute),
            text => it.is_word() || text == "[" || text == "::",
        };
        let tag = named.iter().rfind(is_name).copied();
        let is_function =
            tag.is_some_and(|tag| named.iter().any(|it| it.is("(") && it.start() > tag.start()));
        (named.iter().all(is_in_head) && !is_function).then_some(Self {
            keyword: head[at],
            tag,
            body,
        })
    }

    /// The tokens around its body that may hold its attributes.
    pub fn attributes(self) -> Vec<Token<'a>> {
        [self.keyword.until("{"), self.body.until("; = ,")].concat()
    }

    pub fn is_packed(self) -> bool {
        let mut around = self.attributes().into_iter().flat_map(Token::all);
        let is_marked = around.any(|it| it.resembles("packed") && Some(it) != self.tag);
        let pragmas =
            self.body.file.mentions("pack").into_iter().filter(|it| it.is_after("pragma"));
        let mut stack = vec![false];
        for setting in pragmas.filter(|it| it.start() < self.body.end()).filter_map(Token::next) {
            let outer = stack.pop().unwrap_or(false);
            if setting.has("push") {
                stack.extend([outer, outer || setting.items().len() > 1]);
            } else if !setting.has("pop") {
                stack.push(!setting.children().is_empty());
            }
        }
        is_marked || stack.last() == Some(&true)
    }
}

/// Whether a word is an attribute's, or by its spelling a macro that may stand for one.
pub fn is_attribute(word: Token) -> bool {
    let text = word.text();
    let is_macro = text.len() > 2 && !text.contains(char::is_lowercase) || text.starts_with("__");
    word.is(ATTRIBUTES) || word.is_word() && (is_macro || word.resembles("attribute"))
}

/// The tokens of a statement that come before this one.
pub fn statement_before(token: Token) -> Vec<Token> {
    let mut before = token.since("; {");
    let label = before.iter().rposition(|it| it.is(":") && it.is_after("public private protected"));
    before.drain(..label.map_or(0, |at| at + 1));
    before
}

/// `[[...]]` has to come first in a declaration.
pub fn after_standard_attributes(first: Token) -> Token {
    [first].into_iter().chain(first.following()).find(|it| !it.is("[")).unwrap_or(first)
}

/// The alignments that some tokens ask for, where they are plain numbers, and else none.
pub fn alignments<'a>(tokens: &[Token<'a>]) -> Vec<(Token<'a>, Option<u64>)> {
    let words =
        tokens.iter().flat_map(|it| it.all()).filter(|it| it.is("alignas _Alignas aligned"));
    let value = |brackets: Token| match brackets.children()[..] {
        [only] => only.number(),
        _ => None,
    };
    words.filter_map(|word| Some((word, value(word.next_if("(")?)))).collect()
}

/// One of the names that a declaration declares.
#[derive(Clone, Copy)]
pub struct Declarator<'a> {
    pub name: Token<'a>,
    /// How many `*` it has. A reference counts as one.
    pub indirection: usize,
    /// The first token of what it is set to.
    pub initialiser: Option<Token<'a>>,
}

/// What is declared after the last token of a type.
pub fn declarators(type_end: Token) -> Vec<Declarator> {
    let is_parameter = type_end.parent().is_some_and(|it| it.is("(") && !it.is_after("for"));
    let rest = type_end.following().take_while(|it| !it.is(if is_parameter { "; ," } else { ";" }));
    let mut found = Vec::new();
    // A function's body ends the declaration.
    let rest = Vec::from_iter(rest.take_while(|it| !it.previous().is_some_and(is_function_body)));
    for item in list(&rest) {
        let Some(declarator) = declarator(&item) else { break };
        found.push(declarator);
    }
    found
}

fn is_function_body(token: Token) -> bool {
    let has_result = || {
        let head = token.since("; { =");
        head.iter().any(|it| it.is("->") && it.is_after("( const noexcept"))
            && head.iter().any(|it| it.is("auto"))
    };
    let ends_head = |it: Token| {
        it.is("( const override noexcept final") && !is_cast(it)
            // A constructor's last initialiser.
            || it.is("{") && it.previous().is_some_and(|it| it.is_word() && it.is_after(": ,"))
    };
    token.is("{")
        && (token.previous().is_some_and(ends_head) || has_result())
        && Record::with_body(token).is_none()
}

fn declarator<'a>(tokens: &[Token<'a>]) -> Option<Declarator<'a>> {
    let end = tokens.iter().position(|it| it.is("= { :")).unwrap_or(tokens.len());
    let initialiser = tokens.get(end).and_then(|it| {
        if it.is("{") { Some(*it) } else { it.next_if("{").or(it.next().filter(|_| it.is("="))) }
    });
    let mut indirection = 0;
    for (at, &token) in tokens[..end].iter().enumerate() {
        let has_more = || {
            tokens[at + 1..end].iter().any(|it| it.is("* &") || it.is_word() && !is_attribute(*it))
        };
        let is_decoration = token.is(QUALIFIERS)
            || token.is(ATTRIBUTES)
            || token.is("::")
            || token.is_before("::")
            || token.is("(") && token.previous().is_some_and(is_attribute) && at > 0;
        if token.is("* & &&") {
            indirection += 1;
        } else if token.is("(") && token.children().first().is_some_and(|it| it.is("* &")) {
            let inner = declarator(&token.children())?;
            return Some(Declarator {
                indirection: indirection + inner.indirection,
                initialiser,
                ..inner
            });
        } else if is_decoration {
            continue;
        } else if !token.is_word() {
            return None;
        } else if !is_attribute(token) || !has_more() {
            return Some(Declarator { name: token, indirection, initialiser });
        }
    }
    None
}

/// Whether brackets hold a type, and stand before what they convert.
pub fn is_cast(brackets: Token) -> bool {
    let is_type = |inside: Vec<Token>| {
        inside.first().is_some_and(|it| it.is_word())
            && inside.iter().all(|it| it.is_word() || it.is("* :: < > ["))
    };
    brackets.is("(")
        && callee(brackets).is_none()
        && !brackets.is_after("if while for switch >")
        && brackets
            .next()
            .is_some_and(|it| it.is_word() || it.is("( { & *") || it.number().is_some())
        && is_type(brackets.children())
}

/// The function or macro whose arguments these brackets hold.
pub fn callee(brackets: Token) -> Option<Token> {
    let mut name = brackets.previous().filter(|_| brackets.is("("))?;
    if name.is(">") {
        name = name.opening_angle()?.previous()?;
    }
    let is_defined = name.is_after("define") && name.end() < brackets.start();
    (name.is_word() && !name.is(KEYWORDS) && !is_defined).then_some(name)
}

/// An expression without the casts and brackets around it.
pub fn stripped<'a>(mut tokens: Vec<Token<'a>>) -> Vec<Token<'a>> {
    loop {
        tokens = match tokens[..] {
            [only] if only.is("(") => only.children(),
            [cast, ref rest @ ..] if is_cast(cast) && !rest.is_empty() => rest.to_vec(),
            [cast, .., operand]
                if cast.text().ends_with("_cast") && callee(operand) == Some(cast) =>
            {
                operand.children()
            }
            _ => return tokens,
        };
    }
}

/// The operand that starts here, as of a cast or `sizeof`: prefixes, a name, and what selects in it.
pub fn operand(first: Token) -> Vec<Token> {
    let mut tokens = vec![first];
    for token in first.following() {
        let last = tokens[tokens.len() - 1];
        if !(last.is("* & . -> ::") || token.is(". -> :: ( [") || is_cast(last)) {
            break;
        }
        tokens.push(token);
    }
    tokens
}

/// The variable, member or function that an expression ends in, through elements and pointers.
pub fn final_name<'a>(expression: &[Token<'a>]) -> Option<Token<'a>> {
    let tokens = operand(*stripped(expression.to_vec()).first()?);
    let is_accessor = |it: &Token| it.is("data get") && it.is_after(".") && it.is_before("(");
    match tokens.iter().rfind(|it| it.is_word() && !is_accessor(it)) {
        Some(name) => Some(*name),
        None => final_name(&tokens.iter().find(|it| it.is("("))?.children()),
    }
}

/// The body of the function that a token is in.
pub fn function_around(token: Token) -> Option<Token> {
    token.ancestors().filter(|it| is_function_body(*it)).last()
}

/// The body of the function whose name this is, or what the macro stands for.
pub fn definition_of(name: Token) -> Option<Token> {
    if name.is_after("define") {
        return name.parent();
    }
    let body = name.next_if("(")?.following().find(|it| it.is("{ ;"))?;
    (is_function_body(body) && function_around(name).is_none()).then_some(body)
}
