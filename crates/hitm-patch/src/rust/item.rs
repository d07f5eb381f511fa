//! A struct's declaration.

use hitm_core::symbols::naming::Layout;

use crate::obstacle::{PACKED, Result, forbid};
use crate::source::{Token, list};

/// Attributes that make no code.
const INERT: &str = "doc derive repr cfg cfg_attr allow expect warn deny forbid must_use \
    non_exhaustive deprecated rustfmt clippy";
pub const STANDARD_DERIVES: &str = "Clone Copy Debug Default PartialEq Eq PartialOrd Ord";

pub struct Struct<'a> {
    pub name: Token<'a>,
    /// Its attributes, its visibility and `struct`.
    head: Vec<Token<'a>>,
    pub body: Token<'a>,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    /// With its attributes and its type.
    pub tokens: Vec<Token<'a>>,
    /// None in a tuple struct.
    pub name: Option<Token<'a>>,
}

impl<'a> Struct<'a> {
    pub fn named(name: Token<'a>) -> Option<Self> {
        let after = name.with_arguments();
        let body = after
            .next_if("(")
            .or_else(|| after.following().find(|it| it.is("{ ;")).filter(|it| it.is("{")))?;
        let field = |tokens: Vec<Token<'a>>| {
            let name = tokens.iter().copied().find(|it| it.is_before(":") && body.is("{"));
            Field { tokens, name }
        };
        let fields = list(&body.children()).into_iter().map(field).collect();
        Some(Self { name, head: head(name), body, fields })
    }

    /// Whether it has the recorded fields, and asks for no more alignment than was recorded.
    pub fn agrees_with(&self, layout: &Layout) -> bool {
        let recorded = Vec::from_iter(
            layout.members().into_iter().map(|member| member.name.unwrap_or_default()),
        );
        let names = Vec::from_iter(
            self.fields.iter().enumerate().map(|(at, field)| field.recorded_name(at)),
        );
        let is_known =
            |(name, field): (&String, &Field)| recorded.contains(name) || field.may_be_absent();
        let certain = attributes(&self.head)
            .filter(|it| it.children().first().is_some_and(|it| it.is("repr")));
        let mut alignments = certain.flat_map(Token::all).filter_map(Token::number);
        recorded.iter().all(|name| names.contains(name))
            && names.iter().zip(&self.fields).all(is_known)
            && alignments.all(|it| it <= layout.alignment())
            && !self.name.ancestors().any(|it| it.previous().is_some_and(|it| it.is_after("!")))
    }

    pub fn visibility_or_keyword(&self) -> Token<'a> {
        self.head.iter().copied().find(|it| it.is("pub struct")).unwrap_or(self.name)
    }

    pub fn first(&self) -> Token<'a> {
        self.head.first().copied().unwrap_or(self.name)
    }

    pub fn is_public(&self) -> bool {
        is_public(&self.head)
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        attributes(&self.head).any(|it| it.has(name))
    }

    /// The names of the traits that it derives.
    pub fn derives(&self) -> Vec<Token<'a>> {
        let lists = attributes(&self.head).flat_map(Token::all).filter(|it| it.is_after("derive"));
        lists.flat_map(Token::items).filter_map(|mut path| path.pop()).collect()
    }

    pub fn check_attributes(&self) -> Result {
        check_representation(self.name)?;
        // With a derive macro, others are taken to be its helpers.
        let has_helpers = self.derives().iter().any(|it| !it.is(STANDARD_DERIVES));
        let mut names = attributes(&self.head).filter_map(|it| it.children().first().copied());
        forbid(names.find(|it| !it.is(INERT) && !has_helpers), "a macro rewrites its declaration")
    }
}

impl Field<'_> {
    /// As in the debug information.
    pub fn recorded_name(&self, position: usize) -> String {
        self.name.map_or(position.to_string(), |name| name.text().trim_start_matches("r#").into())
    }

    pub fn is_conditional(&self) -> bool {
        attributes(&self.tokens).any(|it| it.has("cfg"))
    }

    /// The debug information omits what has no size.
    fn may_be_absent(&self) -> bool {
        let is_empty = |it: &Token| match it.text() {
            "(" => it.children().is_empty(),
            "[" => it.children().last().is_some_and(|it| it.is("0")),
            _ => it.is("PhantomData PhantomPinned RandomState") && !it.is_before("::"),
        };
        let parent = self.tokens[0].parent();
        let generics = parent.map(|body| body.since("struct")).unwrap_or_default();
        let is_parameter = self.tokens.last().is_some_and(|last| {
            last.is_after(":") && generics.iter().any(|it| it.text() == last.text())
        });
        self.is_conditional()
            || self.tokens.last().is_some_and(is_empty)
            || is_parameter
            || self.tokens.iter().any(|it| it.is("PhantomData"))
    }
}

/// The attributes, the visibility and the keyword before an item's name.
pub fn head(name: Token) -> Vec<Token> {
    let mut tokens = name.since("; {");
    let inner = tokens.iter().rposition(|it| it.is("[") && it.is_after("!"));
    tokens.drain(..inner.map_or(0, |at| at + 1));
    tokens
}

/// Whether it is `pub` without a limit.
pub fn is_public(tokens: &[Token]) -> bool {
    tokens.iter().any(|it| it.is("pub") && !it.is_before("("))
}

fn attributes<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = Token<'a>> {
    tokens.iter().copied().filter(|it| it.is("[") && it.is_after("#"))
}

/// Fails if the type of this name promises a layout.
pub fn check_representation(name: Token) -> Result {
    let head = head(name);
    let asked =
        Vec::from_iter(attributes(&head).flat_map(Token::all).filter(|it| it.is_after("repr")));
    forbid(asked.iter().copied().find(|it| it.has("packed")), PACKED)?;
    let promise = asked.into_iter().find(|it| it.has("C transparent"));
    forbid(promise, "`repr` promises its layout, or that of a type that holds it, to other code")
}
