//! All that grows with a type: its other names, the types that hold it, and the variables, members
//! and functions that are declared with any of them.
//!
//! Names are matched by their spelling and scope alone, which errs towards finding too much.

use std::collections::HashMap;
use std::ops::Range;

use super::syntax::{self, Declarator, Record, alignments, declarators, function_around};
use crate::obstacle::{PACKED, Result, forbid};
use crate::source::{File, Folder, Syntax, Token};

/// Past this many, a type is so central that its uses cannot be vouched for.
const MOST_NAMES: usize = 200;
/// The standard templates that keep their argument elsewhere, and so do not grow with it.
const HANDLES: &str = "vector deque list forward_list map set multimap multiset unordered_map \
    unordered_set queue stack priority_queue unique_ptr shared_ptr weak_ptr make_unique make_shared \
    span function reference_wrapper";
/// Those that hold it in themselves, aligned as it asks.
const WRAPPERS: &str = "array optional pair tuple variant";

const ATOMIC: &str = "it is one atomic value, which must stay small";

/// A name for the type, or for one that holds it.
#[derive(Clone, Copy)]
pub struct TypeName<'a> {
    pub name: Token<'a>,
    is_tag: bool,
    /// How many pointers lead from a value of this type to the object.
    pub indirection: usize,
    /// Whether it means the type itself, and not one that holds it.
    pub is_own: bool,
}

/// A variable, a member or a function's result that is an object of the family, or points to one.
pub struct Holder<'a> {
    pub declarator: Declarator<'a>,
    pub is_own: bool,
    scope: Scope,
}

enum Scope {
    Bytes(Range<usize>),
    Member,
    Everywhere,
}

pub struct Family<'a> {
    pub folder: &'a Folder,
    pub is_cpp: bool,
    /// The type's own definition, and then those that hold it.
    pub records: Vec<Record<'a>>,
    names: Vec<TypeName<'a>>,
    holders: HashMap<&'a str, Vec<Holder<'a>>>,
    /// The files that use any of it.
    pub files: Vec<&'a File>,
    /// The templates that one of the types is an argument of.
    pub templates: Vec<Token<'a>>,
    /// The files that can see the type.
    visible: Vec<&'a File>,
}

impl<'a> Family<'a> {
    pub fn of(folder: &'a Folder, record: Record<'a>, is_cpp: bool) -> Result<Self> {
        let (records, names, holders, files, templates) = Default::default();
        let visible = files_that_see(folder, record);
        let mut family =
            Self { folder, is_cpp, records, names, holders, files, templates, visible };
        family.add_record(record, true)?;
        let mut done = 0;
        while let Some(&name) = family.names.get(done) {
            done += 1;
            forbid(
                (done > MOST_NAMES).then_some(record.keyword),
                "too many types hold it to check them all",
            )?;
            for mention in family.mentions(name.name.text()) {
                if family.is_meant(name, mention) {
                    family.add_mention(name, mention)?;
                }
            }
        }
        let global = family.holders().filter(|it| matches!(it.scope, Scope::Everywhere));
        let uses = Vec::from_iter(global.flat_map(|it| family.mentions(it.declarator.name.text())));
        uses.into_iter().for_each(|it| family.add_file(it.file));
        family.add_deduced();
        family.files.sort_by_key(|file| &file.path);
        Ok(family)
    }

    pub fn mentions(&self, word: &str) -> Vec<Token<'a>> {
        self.visible.iter().flat_map(|file| file.mentions(word)).collect()
    }

    fn is_meant(&self, name: TypeName, mention: Token) -> bool {
        let is_c = mention.file.has_ending("c") || !self.is_cpp && mention.file.has_ending("h");
        let is_visible = name.name.file.is_header()
            || mention.file == name.name.file
            || self.visible.len() == 1
            || !self.records[0].body.file.is_header();
        let is_declared = mention == name.name;
        is_visible
            && !is_declared
            && !mention.is_after(". -> ~")
            && !mention.is_before("::")
            && (!is_c || name.is_tag == mention.is_after("struct union"))
    }

    fn add_file(&mut self, file: &'a File) {
        if !self.files.contains(&file) {
            self.files.push(file);
        }
    }

    fn add_name(&mut self, name: TypeName<'a>) {
        let is_same = |it: &TypeName| {
            it.name.text() == name.name.text()
                && it.is_tag == name.is_tag
                && (it.name.file.is_header() || it.name.file == name.name.file)
        };
        if !self.names.iter().any(is_same) {
            self.names.push(name);
        }
    }

    fn add_record(&mut self, record: Record<'a>, is_own: bool) -> Result {
        if self.records.contains(&record) {
            return Ok(());
        }
        forbid(Some(record.keyword).filter(|_| record.is_packed()), PACKED)?;
        forbid(
            Some(record.keyword).filter(|it| it.is("union")),
            "it lies in a union, over other data",
        )?;
        self.records.push(record);
        self.add_file(record.body.file);
        let name = TypeName {
            name: record.tag.unwrap_or(record.keyword),
            is_tag: true,
            indirection: 0,
            is_own,
        };
        if record.tag.is_some() {
            self.add_name(name);
        } else if let Some(outer) = record
            .keyword
            .parent()
            .and_then(Record::with_body)
            .filter(|_| record.body.is_before(";"))
        {
            self.add_record(outer, false)?;
        }
        self.add_declared(name, record.keyword, record.body)
    }

    fn add_mention(&mut self, mut name: TypeName<'a>, mention: Token<'a>) -> Result {
        self.add_file(mention.file);
        let (mut start, mut end) = (mention, mention.with_arguments());
        while let Some((template, closing)) = template_around(start) {
            if end.following().find(|it| !it.is("const")).is_some_and(|it| it.is("* &")) {
                name.indirection += 1;
            }
            forbid(
                Some(template).filter(|it| it.is("atomic atomic_ref") && name.indirection == 0),
                ATOMIC,
            )?;
            if name.indirection == 0 && !template.text().ends_with("_cast") {
                self.templates.push(template);
            }
            name.indirection += usize::from(template.is(HANDLES));
            name.is_own &= template.is(HANDLES) || template.is("array");
            (start, end) = (template, closing);
        }
        let derived = end.following().find(|it| it.is("{ ;")).and_then(Record::with_body);
        let before = syntax::statement_before(start);
        match (derived, &before[..]) {
            (Some(derived), _)
                if derived.keyword.start() < start.start()
                    && before.iter().any(|it| it.is(":")) =>
            {
                self.add_record(derived, false)
            }
            (_, [.., using, alias, equals] | [using, alias, equals, ..])
                if using.is("using") && equals.is("=") =>
            {
                let indirection = name.indirection + usize::from(end.is_before("*"));
                self.add_name(TypeName { name: *alias, is_tag: false, indirection, ..name });
                Ok(())
            }
            (_, [define, alias] | [define, alias, _])
                if define.is("define") && end.next().is_none() =>
            {
                self.add_name(TypeName { name: *alias, is_tag: false, ..name });
                Ok(())
            }
            _ => self.add_declared(name, start, end),
        }
    }

    /// Adds what is declared with the type from `start` to `end`.
    fn add_declared(&mut self, of: TypeName<'a>, start: Token<'a>, end: Token<'a>) -> Result {
        // `_Atomic(struct a *) b` declares what follows the brackets.
        if let Some(brackets) = start.parent().filter(|it| it.is_after("_Atomic")) {
            let indirection = of.indirection + usize::from(end.is_before("*"));
            return self.add_declared(TypeName { indirection, ..of }, brackets, brackets);
        }
        let before = syntax::statement_before(start);
        let has = |word| before.iter().any(|it| it.is(word));
        let owner = start.parent().and_then(Record::with_body);
        for mut declarator in declarators(end) {
            declarator.indirection += of.indirection;
            let Declarator { name, indirection, .. } = declarator;
            let is_atomic = has("_Atomic") || end.is_before("_Atomic");
            forbid((is_atomic && indirection == 0).then_some(name), ATOMIC)?;
            if has("typedef") {
                self.add_name(TypeName { name, is_tag: false, indirection, ..of });
                continue;
            }
            if let Some(owner) =
                owner.filter(|_| indirection == 0 && !has("static") && !name.is_before("("))
            {
                self.add_record(owner, false)?;
            }
            let scope = match local_scope(start) {
                _ if owner.is_some() => Scope::Member,
                Some(bytes) => Scope::Bytes(bytes),
                None if has("static") && !name.file.is_header() => Scope::Bytes(0..usize::MAX),
                None => Scope::Everywhere,
            };
            self.holders.entry(name.text()).or_default().push(Holder {
                declarator,
                is_own: of.is_own,
                scope,
            });
        }
        Ok(())
    }

    /// Adds the variables that `auto` declares from another holder, or from a type's name.
    fn add_deduced(&mut self) {
        for auto in Vec::from_iter(self.files.iter().flat_map(|it| it.mentions("auto"))) {
            let Some(mut declarator) = declarators(auto).first().copied() else { continue };
            let Some(sign) = declarator.name.next_if("= :") else { continue };
            let value = sign.until(";");
            let named = value.iter().find_map(|it| self.type_name(*it)).map(|it| (it.is_own, 1));
            let held = self.holder_of(&value).map(|it| (it.is_own, declarator.indirection));
            let Some((is_own, indirection)) = named.or(held) else { continue };
            declarator.indirection = indirection;
            let scope = Scope::Bytes(local_scope(auto).unwrap_or(0..usize::MAX));
            self.holders.entry(declarator.name.text()).or_default().push(Holder {
                declarator,
                is_own,
                scope,
            });
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder<'a>> {
        let mut all = Vec::from_iter(self.holders.values().flatten());
        all.sort_by_key(|it| (&it.declarator.name.file.path, it.declarator.name.start()));
        all.into_iter()
    }

    pub fn own_names(&self) -> impl Iterator<Item = &'a str> {
        self.names.iter().filter(|it| it.is_own).map(|it| it.name.text())
    }

    /// How to spell the type itself.
    pub fn spelling(&self) -> Option<String> {
        let own = self.names.first().filter(|it| it.is_own && it.indirection == 0)?;
        Some(format!(
            "{}{}",
            if own.is_tag && !self.is_cpp { "struct " } else { "" },
            own.name.text()
        ))
    }

    pub fn type_name(&self, word: Token) -> Option<TypeName<'a>> {
        self.names
            .iter()
            .copied()
            .find(|it| it.name.text() == word.text() && self.is_meant(*it, word))
    }

    /// The type that these tokens spell, if it is of the family.
    pub fn spelled(&self, tokens: &[Token]) -> Option<TypeName<'a>> {
        let name = tokens.iter().find_map(|it| self.type_name(*it))?;
        let pointers = tokens.iter().filter(|it| it.is("* &") || it.is(HANDLES)).count();
        Some(TypeName { indirection: name.indirection + pointers, ..name })
    }

    pub fn holder(&self, name: Token) -> Option<&Holder<'a>> {
        let is_selected = name.is_after(". ->");
        self.holders.get(name.text())?.iter().rfind(|holder| match &holder.scope {
            _ if holder.declarator.name == name => true,
            Scope::Member => is_selected || self.is_cpp,
            Scope::Everywhere => !is_selected,
            Scope::Bytes(bytes) => {
                !is_selected
                    && name.file == holder.declarator.name.file
                    && bytes.contains(&name.start())
            }
        })
    }

    pub fn holder_of(&self, expression: &[Token]) -> Option<&Holder<'a>> {
        self.holder(syntax::final_name(expression)?)
    }

    /// Whether `alignas` asks for less on something of the family, which would then be an error.
    pub fn has_lesser_alignment(&self, alignment: u64) -> bool {
        let objects = self.holders().map(|it| it.declarator).filter(|it| it.indirection == 0);
        let heads = self.records.iter().map(|it| it.keyword.until("{"));
        let mut asked = heads
            .chain(objects.map(|it| syntax::statement_before(it.name)))
            .flat_map(|it| alignments(&it));
        asked.any(|(word, value)| !word.is("aligned") && value < Some(alignment))
    }

    /// Whether a template is the standard library's, which allocates with `new`.
    pub fn is_standard(template: Token) -> bool {
        let arguments = template.next().into_iter().flat_map(|it| it.until("; = {"));
        let end = template.with_arguments().end();
        let is_foreign = template.previous().is_some_and(|it| it.is("::") && !it.is_after("std"));
        (template.is(HANDLES) || template.is(WRAPPERS))
            && !is_foreign
            && !arguments.take_while(|it| it.end() <= end).any(|it| it.resembles("alloc"))
    }
}

/// A type in a header is seen wherever no other has its name, and any other where it is included.
fn files_that_see<'a>(folder: &'a Folder, record: Record<'a>) -> Vec<&'a File> {
    let own = record.body.file;
    let included = format!("{}\"", own.name().rsplit('/').next().unwrap_or_default());
    let is_tag = |it: Token| {
        it.following()
            .find(|it| it.is("{ ;"))
            .and_then(Record::with_body)
            .is_some_and(|found| found.tag == Some(it))
    };
    let has_namesake = |file: &File| {
        record.tag.is_some_and(|tag| file.mentions(tag.text()).into_iter().any(is_tag))
    };
    let sees = |file: &&File| {
        *file == own || file.has_text(&included) || own.is_header() && !has_namesake(file)
    };
    folder.files(Syntax::C).filter(sees).collect()
}

/// The template that a token is an argument of, and the end of its arguments.
fn template_around(token: Token) -> Option<(Token, Token)> {
    let opening = token.opening_angle()?;
    Some((
        opening.previous().filter(|it| it.is_word() && !it.is("template"))?,
        opening.closing_angle()?,
    ))
}

/// Where a parameter or a local variable can be named.
fn local_scope(token: Token) -> Option<Range<usize>> {
    let around = token.parent()?;
    if around.is("(") {
        let end = around.following().find(|it| it.is("{ ;")).unwrap_or(around);
        return Some(around.start()..end.end());
    }
    (around.is("#") || function_around(token).is_some()).then(|| token.start()..around.end())
}
