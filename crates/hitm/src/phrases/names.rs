//! Data and code, in as few words as still name them.

use hitm_core::report::{AccessUse, FieldUse, Fold, opaque_name};
use hitm_core::symbols::{brief, shorten, without_package};
use hitm_support::text::wording::field_path;

use super::Subject;

/// A longer type loses its template arguments, from the innermost outwards.
const LONG_TYPE: usize = 32;

/// A name in a sentence.
pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "'"))
}

/// A type without its namespace or package.
pub fn of_type(name: &str) -> String {
    unqualified(&without_package(name))
}

/// A type or a variable, without its namespace.
pub fn unqualified(name: &str) -> String {
    let path = &name[..name.find(['<', '(', '[']).unwrap_or(name.len())];
    let start = path.rfind("::").map_or(0, |at| at + 2);
    let own_name = path[start..].chars().count();
    match name[path.len()..].starts_with('<') {
        true => shorten(&name[start..], LONG_TYPE.max(own_name + "<…>".len())),
        false => name[start..].into(),
    }
}

/// A field's name, without what the subject's heading already says.
fn short_name(subject: Subject, [variable, type_name, field]: [&Option<String>; 3]) -> String {
    let of_library = type_name.as_ref().filter(|_| variable.is_none());
    if let Some(whole) = of_library.and_then(|it| opaque_name(it, field.as_deref())) {
        return whole;
    }
    let stands_alone = field.as_ref().is_some_and(|field| !field.starts_with('['));
    let is_in_heading = subject.finding.is_some_and(|finding| match variable {
        Some(_) if finding.variable == *variable => true,
        Some(_) if subject.line_count() == 1 => false,
        // A heading that names two types does not say whose a field is.
        _ => {
            let causes = finding.usage.accesses.iter().filter(|access| access.is_cause);
            let mut types = causes.map(|it| &it.type_name).filter(|it| it.is_some());
            type_name.is_some()
                && finding.type_name == *type_name
                && types.all(|it| it == type_name)
        }
    });
    let owner = match variable {
        _ if is_in_heading && stands_alone => None,
        Some(_) if !stands_alone || subject.line_count() == 1 => {
            variable.as_deref().map(unqualified)
        }
        _ => type_name.as_deref().map(of_type).or(variable.as_deref().map(unqualified)),
    };
    match owner {
        None if !stands_alone => String::new(),
        _ => field_path(owner.as_deref(), field.as_deref()),
    }
}

pub fn of_field(subject: Subject, field: &FieldUse) -> String {
    short_name(subject, [&field.variable, &field.type_name, &field.field])
}

pub fn of_access(subject: Subject, access: &AccessUse) -> String {
    of_fold(subject, &access.into())
}

pub fn of_fold(subject: Subject, fold: &Fold) -> String {
    let access = fold.costliest();
    short_name(subject, [&access.variable, &access.type_name, &fold.field()])
}

/// A function, which may be followed by its file and line.
pub fn code(label: &str) -> String {
    let is_place = |it: &str| it.rsplit_once(':').is_some_and(|it| it.1.parse::<u64>().is_ok());
    match label.rsplit_once(' ').filter(|(_, place)| is_place(place)) {
        Some((function, place)) => format!("{} {place}", brief(function)),
        None => brief(label),
    }
}
