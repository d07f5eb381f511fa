//! Parts a struct's fields, and keeps its literals, its patterns and its `Debug` output whole.

use hitm_core::report::Arrangement;
use hitm_core::symbols::naming::Layout;

use super::item::{Field, STANDARD_DERIVES, Struct, is_public};
use super::uses::implementation;
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, Obstacle, Result, forbid};
use crate::reason;
use crate::request::Request;
use crate::source::{Syntax, Token, list, outside_angles, spelling};

pub fn divide<'a>(
    request: &Request<'a>,
    item: &Struct<'a>,
    layout: &Layout,
    new: &Arrangement,
    edits: &mut Edits<'a>,
) -> Result {
    forbid(
        Some(item.name).filter(|_| !item.body.is("{")),
        "a new field would renumber those of the tuple",
    )?;
    let derives = item.derives();
    let other = derives.iter().copied().find(|it| !it.is(STANDARD_DERIVES));
    forbid(other, "a new field would change what it derives")?;
    let is_open = item.is_public()
        && item.fields.iter().all(|it| is_public(&it.tokens))
        && !item.has_attribute("non_exhaustive");
    forbid(
        (is_open && super::is_in_library(request, item.name.file)).then_some(item.name),
        EXPORTED,
    )?;

    let recorded = layout.members();
    let field = |position: usize| {
        let mut fields = item.fields.iter();
        fields.find(|field| Some(field.recorded_name(0)) == recorded[position].name)
    };
    let order = new.members.iter().filter_map(|it| Some(field(it.position)?.tokens[0].start()));
    if !order.is_sorted() {
        return Err(Obstacle::disagreement(&item.name.place()));
    }
    let line = item.name.file.unused_name(&format!("{}Line", item.name.text()));
    let is_private = item
        .fields
        .iter()
        .any(|field| !field.is_conditional() && !field.tokens.iter().any(|it| it.is("pub")));
    let visibility = if is_private { "" } else { "pub(crate) " };
    let mut added = Vec::new();
    for (index, placed) in new.members.iter().enumerate().filter(|it| it.1.is_aligned) {
        let Some(next) = field(placed.position) else { continue };
        let name = item
            .name
            .file
            .unused_name(&format!("_line_for_{}", next.recorded_name(0).trim_start_matches('_')));
        let why = reason::before(new, index, |position| Some(field(position)?.name?.text()));
        edits.lines_above(
            next.tokens[0],
            &[format!("// {why}"), format!("{visibility}{name}: [{line}; 0],")],
        );
        added.push(name);
    }

    let mut marker =
        vec!["/// An empty array of these starts a cache line, and takes no room.".to_owned()];
    let inherited =
        Vec::from_iter(derives.iter().filter(|it| !it.is("Debug Default")).map(|it| it.text()));
    marker.extend((!inherited.is_empty()).then(|| format!("#[derive({})]", inherited.join(", "))));
    let alignment = format!("align({})", request.distance);
    marker.extend([
        format!("#[repr({alignment})]"),
        format!("{visibility}struct {line};"),
        String::new(),
    ]);
    edits.lines_above(item.first(), &marker);
    let why = "// `C` keeps the fields in this order, on the lines that they are given.";
    edits.lines_before(
        item.visibility_or_keyword(),
        &[why.into(), format!("#[repr(C, {alignment})]")],
    );
    if let Some(&debug) = derives.iter().find(|it| it.is("Debug")) {
        spell_out_debug(item, debug, edits)?;
    }
    complete_literals(request, item, &added, edits)
}

/// The derived one would print the new fields.
fn spell_out_debug<'a>(item: &Struct<'a>, debug: Token<'a>, edits: &mut Edits<'a>) -> Result {
    let attribute =
        debug.parent().and_then(Token::parent).filter(|it| it.is("[") && !debug.is_after("::"));
    let is_plain = !item.has_attribute("cfg")
        && !item.fields.iter().any(Field::is_conditional)
        && !item.name.until("{").iter().any(|it| it.is("?"));
    let unwritten = || Obstacle::at(debug, "a new field would change what `Debug` prints");
    let attribute = attribute.filter(|_| is_plain).ok_or_else(unwritten)?;
    let (file, head) = (debug.file, debug_head(item).ok_or_else(unwritten)?);
    let derived = match (debug.previous(), debug.next().and_then(Token::next)) {
        (_, Some(next)) => debug.start()..next.start(),
        (Some(comma), None) => comma.start()..debug.end(),
        (None, None) => {
            let start = attribute.previous().unwrap_or(attribute).start();
            let line = file.start_of_indented(start).zip(file.start_of_next_line(attribute.end()));
            line.map_or(start..attribute.end(), |(start, end)| start..end)
        }
    };
    edits.replace(file, derived, "");

    let name = item.name.text();
    let mut lines = vec![
        String::new(),
        "// As if derived, without the fields that start a cache line.".into(),
        head,
        "    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {".into(),
        format!("        f.debug_struct(\"{name}\")"),
    ];
    let printed = |field: &Field| {
        Some(format!(
            "            .field(\"{}\", &self.{})",
            field.recorded_name(0),
            field.name?.text()
        ))
    };
    lines.extend(item.fields.iter().filter_map(printed));
    lines.extend(["            .finish()", "    }", "}"].map(String::from));
    edits.lines_after(item.body, &lines);
    Ok(())
}

/// `impl<T: Debug> Debug for Name<T> {`, with the struct's own bounds.
fn debug_head(item: &Struct) -> Option<String> {
    const DEBUG: &str = "::core::fmt::Debug";
    let (name, end) = (item.name.text(), item.name.with_arguments());
    let inside = item.name.following().skip(1).take_while(|it| it.start() < end.start());
    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for mut parameter in list(&Vec::from_iter(inside)) {
        let default = outside_angles(&parameter).into_iter().find(|it| it.is("="));
        parameter.retain(|it| default.is_none_or(|sign| it.start() < sign.start()));
        let own = *parameter.iter().find(|it| !it.is("const"))?;
        // A field of an associated type would need a bound of its own.
        if item.body.all().any(|it| it.text() == own.text() && it.is_before(":: as")) {
            return None;
        }
        let bound = match parameter.len() {
            _ if !own.is_word() || own.is_after("const") => String::new(),
            1 => format!(": {DEBUG}"),
            _ => format!(" + {DEBUG}"),
        };
        parameters.push(format!("{}{bound}", spelling(&parameter)?));
        arguments.push(own.text());
    }
    let angled = |list: String| if list.is_empty() { list } else { format!("<{list}>") };
    let [parameters, arguments] = [parameters.join(", "), arguments.join(", ")].map(angled);
    let clauses = list(&end.until("{"));
    let clauses = Option::<Vec<_>>::from_iter(clauses.iter().map(|it| spelling(it)))?.join(", ");
    Some(format!(
        "{} {{",
        format!("impl{parameters} {DEBUG} for {name}{arguments} {clauses}").trim_end()
    ))
}

/// Adds the new fields wherever all the old ones are listed. `name: []` is a pattern too.
fn complete_literals<'a>(
    request: &Request<'a>,
    item: &Struct<'a>,
    added: &[String],
    edits: &mut Edits<'a>,
) -> Result {
    let always = item
        .fields
        .iter()
        .filter(|it| !it.is_conditional())
        .find_map(|it| it.name)
        .unwrap_or(item.name);
    let mut lists = Vec::from_iter(
        request.folder.mentions(Syntax::Rust, always.text()).into_iter().filter_map(Token::parent),
    );
    lists.dedup();
    let mut done = vec![item.body];
    for braces in lists.into_iter().filter(|&it| lists_all(item, it)) {
        let Some(path) = constructed(braces).filter(|_| !done.contains(&braces)) else { continue };
        done.push(braces);
        let implemented = |body: Token<'a>| {
            body.since("; {").into_iter().find(|it| implementation(*it) == Some(body))
        };
        let name = if path.is("Self") {
            braces.ancestors().find_map(implemented).unwrap_or(path)
        } else {
            path
        };
        let declarations = request
            .folder
            .mentions(Syntax::Rust, name.text())
            .into_iter()
            .filter(|&it| is_declaration(it));
        let others = Vec::from_iter(declarations.filter(|it| {
            *it != item.name
                && it.following().find(|it| it.is("{ ;")).is_some_and(|it| lists_all(item, it))
        }));
        match (name.text() == item.name.text(), &others[..]) {
            (true, []) => add_fields(braces, added, edits),
            (false, [_, ..]) => {}
            (true, _)
                if name.file != item.name.file && others.iter().any(|it| it.file == name.file) => {}
            (true, _)
                if name.file == item.name.file && others.iter().all(|it| it.file != name.file) =>
            {
                add_fields(braces, added, edits)
            }
            _ => return Err(Obstacle::at(path, "it may be built or matched under another name")),
        }
    }
    // A macro may list the fields by repetition.
    let mentions = request.folder.mentions(Syntax::Rust, item.name.text()).into_iter();
    let selves = mentions
        .clone()
        .filter_map(implementation)
        .flat_map(Token::all)
        .filter(|it| it.is("Self") && !it.is_after("->"));
    let mut bodies = mentions
        .filter(|it| implementation(*it).is_none() && !it.is_after("->"))
        .chain(selves)
        .filter_map(|it| it.next_if("{"));
    forbid(
        bodies.find(|it| !done.contains(it) && it.children().iter().any(|it| it.is("$"))),
        "a macro lists its fields",
    )
}

/// Whether braces list all of the struct's fields and nothing else, so no `..` either.
fn lists_all(item: &Struct, braces: Token) -> bool {
    let children = braces.children();
    let starts_item = |it: &&Token| it.previous().is_none() || it.is_after(", [ ref mut pub (");
    let is_listed = |field: &Field| {
        let mut names = children
            .iter()
            .filter(starts_item)
            .filter(|it| it.next().is_none() || it.is_before(", :"));
        names.any(|it| Some(it.text()) == field.name.map(Token::text))
    };
    let has_rest =
        children.iter().any(|it| it.is("..") && (it.previous().is_none() || it.is_after(",")));
    let is_foreign = |it: &Token| {
        it.is_before(":")
            && (it.previous().is_none() || it.is_after(","))
            && !item
                .fields
                .iter()
                .any(|field| field.name.is_some_and(|name| name.text() == it.text()))
    };
    braces.is("{")
        && !has_rest
        && !children.iter().any(is_foreign)
        && item.fields.iter().all(|it| it.is_conditional() || is_listed(it))
}

/// The last word of the path before a literal or a pattern.
fn constructed(braces: Token) -> Option<Token> {
    let mut name = braces.previous()?;
    if name.is(">") {
        name = name.opening_angle()?.previous().filter(|it| it.is("::"))?.previous()?;
    }
    (name.is_word()
        && !is_declaration(name)
        && !braces.since("; {").iter().any(|it| it.is("struct union")))
    .then_some(name)
}

/// Of a struct, or of an enum's variant.
fn is_declaration(name: Token) -> bool {
    name.is_after("struct union")
        || name.parent().is_some_and(|it| it.since("; {").iter().any(|it| it.is("enum")))
}

fn add_fields<'a>(braces: Token<'a>, added: &[String], edits: &mut Edits<'a>) {
    let children = braces.children();
    let (Some(&first), Some(&last)) = (children.first(), children.last()) else { return };
    let is_on_lines =
        braces.file.start_of_indented(braces.end() - 1).is_some() && first.line() > braces.line();
    if last.is(",") && is_on_lines {
        edits.lines_at_end(
            braces,
            first,
            &Vec::from_iter(added.iter().map(|name| format!("{name}: [],"))),
        );
    } else {
        let last = if last.is(",") { last.previous().unwrap_or(last) } else { last };
        edits.after(last, String::from_iter(added.iter().map(|name| format!(", {name}: []"))));
    }
}
