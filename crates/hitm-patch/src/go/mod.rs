//! Go. It has no way to ask for an alignment, so blank fields pad.

mod declaration;
mod globals;
mod literals;
mod uses;

pub use globals::{pad_elements, pad_global};
use hitm_core::report::{Partition, Rules};
use hitm_core::symbols::naming::Layout;

use self::declaration::{Field, Struct, is_type_name};
use crate::edits::Edits;
use crate::obstacle::{EXPORTED, NEEDS_ALIGNMENT, Obstacle, Result, forbid};
use crate::reason;
use crate::request::{Done, Request, bare};
use crate::source::{File, Folder, Syntax, Token};

const RULES: Rules = Rules { may_reorder: false, may_align: false };

pub fn lay_out<'a>(request: &Request<'a>, partition: &Partition) -> Result<Done<'a>> {
    if partition.crossing.is_some() {
        return Err(Obstacle::new(NEEDS_ALIGNMENT));
    }
    let layout = &partition.layout;
    let item = find(request, layout)?;
    let name = item.name;
    let fields = item.recorded(layout).ok_or_else(|| Obstacle::disagreement(&name.place()))?;

    let is_open = is_exported(name) && item.fields.iter().all(|it| is_exported(it.name));
    forbid(
        (is_open && is_importable(name.file) || item.body.has("HostLayout")).then_some(name),
        EXPORTED,
    )?;
    let files = files_that_see(request.folder, name);
    uses::check(&files, &item)?;
    let mut edits = Edits::default();
    if is_type_name(name) {
        literals::add_keys(&files, &item, &mut edits)?;
    }

    let new = partition.arrange(RULES);
    for (index, placed) in new.members.iter().enumerate().filter(|it| it.1.padding_before > 0) {
        let why = reason::before(&new, index, |position| Some(fields[position].name.text()));
        pad_before(fields[placed.position], &why, placed.padding_before, &mut edits)?;
    }
    if let Some(last) = item.fields.last().filter(|_| new.padding_at_end > 0) {
        edits.lines_at_end(
            item.body,
            last.tokens[0],
            &padding(last, reason::NEIGHBOURS, new.padding_at_end),
        );
    }
    Ok(Done::laid_out(name, edits, layout.size(), &new, RULES))
}

fn find<'a>(request: &Request<'a>, layout: &Layout) -> Result<Struct<'a>> {
    let declared = |file: &'a File| match layout.name() {
        Some(qualified) if !is_package_of(file, qualified) => Vec::new(),
        Some(name) => file.mentions(bare(name)).into_iter().filter_map(Struct::named).collect(),
        None => {
            let bodies = file.mentions("struct").into_iter().filter_map(Token::next);
            bodies
                .filter_map(Struct::of_variable)
                .filter(|it| it.recorded(layout).is_some())
                .collect()
        }
    };
    let mut items = Vec::from_iter(request.folder.files(Syntax::Go).flat_map(declared));
    let agrees = |item: &Struct| item.recorded(layout).is_some();
    let names = Vec::from_iter(items.iter().map(|it| it.name));
    let name =
        request.choose(&names, |name| items.iter().any(|it| it.name == name && agrees(it)))?;
    request.forbid_outside(|file| {
        file.mentions(name.text()).into_iter().filter_map(Struct::named).any(|it| agrees(&it))
    })?;
    items.retain(|it| it.name == name);
    Ok(items.remove(0))
}

fn pad_before<'a>(field: &Field<'a>, why: &str, bytes: u64, edits: &mut Edits<'a>) -> Result {
    let (first, lines) = (field.tokens[0], padding(field, why, bytes));
    let Some(comma) = field.name.previous().filter(|it| it.is(",")) else {
        edits.lines_above(first, &lines);
        return Ok(());
    };
    // `a, b int` becomes two fields, each with the type and the tag.
    let rest = field.type_start.start()..field.tokens[field.tokens.len() - 1].end();
    let rest = str::from_utf8(&first.file.text()[rest]).ok().filter(|it| !it.contains('\n'));
    let rest =
        rest.ok_or_else(|| Obstacle::at(first, "it shares a declaration that cannot be split"))?;
    let gap = |name: Token| {
        " ".repeat(field.name_width().saturating_sub(name.text().chars().count()).max(1))
    };
    let end = comma.previous().map(gap).unwrap_or_default() + rest;
    edits.break_line(first, comma.start()..field.name.start(), &end, &lines, "");
    if field.name.next() == Some(field.type_start) {
        edits.replace(first.file, field.name.end()..field.type_start.start(), gap(field.name));
    }
    Ok(())
}

/// With its type in the column of a neighbour's, as `gofmt` puts it.
fn padding(neighbour: &Field, why: &str, bytes: u64) -> Vec<String> {
    vec![
        format!("// {why}"),
        format!("{:width$}[{bytes}]byte", "_ ", width = neighbour.name_width()),
    ]
}

fn package(file: &File) -> Option<&str> {
    Some(file.tokens().next().filter(|it| it.is("package"))?.next()?.text())
}

/// A type is recorded with its package's import path, which ends in its folder or its name.
fn is_package_of(file: &File, qualified: &str) -> bool {
    let path = qualified.split('[').next().and_then(|it| it.rsplit_once('.')).map_or("", |it| it.0);
    let last = path.rsplit('/').next().unwrap_or(path);
    package(file) == Some(last)
        || path.contains('/') && package(file) != Some("main")
        || file.is_in_folder(last)
}

fn is_exported(name: Token) -> bool {
    name.text().starts_with(char::is_uppercase)
}

fn is_importable(file: &File) -> bool {
    package(file) != Some("main") && !file.is_in_folder("internal")
}

/// The files of its package that declare no other of that name and, if any may import it, the rest.
fn files_that_see<'a>(folder: &'a Folder, name: Token<'a>) -> Vec<&'a File> {
    let own = name.file;
    let has_namesake = |file: &File| {
        file.mentions(name.text()).iter().any(|it| it.is_after("type var") && it.parent().is_none())
    };
    let imports = |file: &File| {
        package(own)
            .is_some_and(|it| it != "main" && file.mentions(it).iter().any(|it| it.is_before(".")))
            || own
                .path
                .parent()
                .and_then(|it| it.file_name()?.to_str())
                .is_some_and(|it| file.has_text(&format!("/{it}\"")))
    };
    let sees = |file: &&File| match file.path.parent() == own.path.parent() {
        true => *file == own || !has_namesake(file),
        false => imports(file),
    };
    folder.files(Syntax::Go).filter(sees).collect()
}

/// Whether a word can be the name that another declares: in its package alone, elsewhere after a dot.
fn may_mean(word: Token, name: Token) -> bool {
    let is_inside = word.file.path.parent() == name.file.path.parent()
        && package(word.file) == package(name.file);
    word.text() == name.text() && word != name && word.is_after(".") != is_inside
}
