//! A struct's declaration.

use hitm_core::symbols::naming::Layout;

use crate::source::Token;

pub struct Struct<'a> {
    pub name: Token<'a>,
    pub body: Token<'a>,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    /// All of its declaration, which may declare others too.
    pub tokens: Vec<Token<'a>>,
    /// An embedded field has its type's.
    pub name: Token<'a>,
    pub type_start: Token<'a>,
}

impl<'a> Struct<'a> {
    pub fn named(name: Token<'a>) -> Option<Self> {
        let keyword =
            name.next_if("[").unwrap_or(name).next_if("struct").filter(|_| is_type_name(name))?;
        let body = keyword.next_if("{")?;
        Some(Self { name, body, fields: fields(body) })
    }

    /// The type without a name of `var name struct {...}`, or of an array of such.
    pub fn of_variable(body: Token<'a>) -> Option<Self> {
        let keyword = body.previous().filter(|it| it.is("struct") && body.is("{"))?;
        let name = keyword.preceding().find(|it| !it.is("["))?;
        let is_declared =
            (name.is_after("var") || is_global(name)) && body.next().is_none_or(|it| it.is(";"));
        is_declared.then(|| Self { name, body, fields: fields(body) })
    }

    /// Its fields in the places of [`Layout::members`], if they are the recorded ones.
    pub fn recorded(&self, layout: &Layout) -> Option<Vec<&Field<'a>>> {
        let mut recorded =
            layout.members().into_iter().map(|it| it.name.unwrap_or_default()).peekable();
        let mut matched = Vec::new();
        for field in self.fields.iter().filter(|field| !field.is_empty()) {
            recorded.next_if(|name| name == field.name.text())?;
            matched.push(field);
        }
        recorded.next().is_none().then_some(matched)
    }
}

impl Field<'_> {
    /// The debug information omits what has no size.
    fn is_empty(&self) -> bool {
        let inside = |it: Token| it.children().into_iter().map(Token::text).collect::<String>();
        let is_empty_array = self.type_start.is("[") && inside(self.type_start) == "0";
        let is_empty_struct = self.type_start.is("struct")
            && self.type_start.next().is_some_and(|it| inside(it).is_empty());
        is_empty_array
            || is_empty_struct
            || self.tokens.iter().any(|it| it.is("noCopy NoCopy noCmp HostLayout align64"))
    }

    /// How many columns lie between the start of its names and its type.
    pub fn name_width(&self) -> usize {
        let (first, start) = (self.tokens[0], self.type_start);
        let names = String::from_utf8_lossy(&first.file.text()[first.start()..start.start()]);
        if first.line() == start.line() { names.chars().count() } else { 0 }
    }
}

/// Whether `type` declares this word.
pub fn is_type_name(name: Token) -> bool {
    let starts_line = name.previous().is_none() || name.is_after(";");
    name.is_after("type")
        || starts_line && name.parent().is_some_and(|it| it.is("(") && it.is_after("type"))
}

/// Whether `var` declares this word outside any function.
pub fn is_global(name: Token) -> bool {
    let before = name.since(";");
    let is_listed =
        |tokens: &[Token]| tokens.chunks(2).all(|it| it.last().is_some_and(|it| it.is(",")));
    match name.parent() {
        None => {
            before.split_first().is_some_and(|(first, rest)| first.is("var") && is_listed(rest))
        }
        Some(group) => group.parent().is_none() && group.is_after("var") && is_listed(&before),
    }
}

pub fn fields(body: Token) -> Vec<Field> {
    let (children, mut fields) = (body.children(), Vec::new());
    for tokens in children.split(|it| it.is(";")).filter(|it| !it.is_empty()) {
        let untagged =
            Vec::from_iter(tokens.iter().copied().filter(|it| !it.text().starts_with(['"', '`'])));
        let embedded = match untagged[..] {
            [name] => Some(name),
            [name, arguments] if arguments.is("[") => Some(name),
            [first, second, ..] if first.is("*") || second.is(".") => {
                untagged.iter().copied().rfind(|it| it.is_word())
            }
            _ => None,
        };
        let count = 1 + tokens.iter().skip(1).step_by(2).take_while(|it| it.is(",")).count();
        match (embedded, tokens.get(2 * count - 1)) {
            (Some(name), _) => {
                fields.push(Field { tokens: tokens.into(), name, type_start: tokens[0] })
            }
            (None, Some(&type_start)) => {
                let names = tokens.iter().step_by(2).take(count);
                fields.extend(names.map(|&name| Field { tokens: tokens.into(), name, type_start }));
            }
            (None, None) => {}
        }
    }
    fields
}
