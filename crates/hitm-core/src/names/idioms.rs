//! Calls the standard libraries' data what their users call it.

use hitm_symbols::naming::{DataName, FieldKind, Layout, is_library_type};
use hitm_symbols::{shorten, without_package};

use super::library::{is_called_lock, is_library_source};

/// Longer names of types lose their arguments.
pub(super) const LONGEST_NAME: usize = 40;

/// Rust's types that keep a lock or a count beside a value.
const WRAPPERS: [&str; 4] = ["Mutex<", "RwLock<", "Arc<", "Rc<"];

/// How the counts of `shared_ptr` are called in libstdc++ and libc++.
const COUNTS: [(&str, &str); 4] = [
    ("_M_use_count", "use_count"),
    ("_M_weak_count", "weak_count"),
    ("__shared_owners_", "use_count"),
    ("__shared_weak_owners_", "weak_count"),
];

/// What comes before the counted type, in the names of their types and functions.
const COUNTED: [&str; 6] = [
    "shared_ptr<",
    "weak_ptr<",
    "_Sp_counted_ptr_inplace<",
    "_Sp_counted_ptr<",
    "__shared_ptr_emplace<",
    "__shared_ptr_pointer<",
];

/// How the types of containers' nodes begin.
const NODES: [(&str, &str); 7] = [
    ("_List_node", "std::list"),
    ("__list_node", "std::list"),
    ("_Fwd_list_node", "std::forward_list"),
    ("_Hash_node", "std::unordered_map or set"),
    ("__hash_node", "std::unordered_map or set"),
    ("_Rb_tree_node", "std::map or set"),
    ("__tree_node", "std::map or set"),
];

/// How the types of a JVM's locks begin.
const MONITOR: &str = "monitor of ";
const JAVA_LOCKS: &str = "java.util.concurrent.locks.";

/// Whether a name tells which of the program's data it is, so that no caller can tell better.
pub(crate) fn is_specific(name: &DataName) -> bool {
    let in_library = name.declared.as_ref().is_some_and(|it| is_library_source(&it.file));
    let is_own = |ty: &str| !is_library_type(ty) && !is_called_lock(ty) && !is_wrapper(ty);
    name.variable.is_some() || (!in_library && name.type_name.as_deref().is_some_and(is_own))
}

pub(crate) fn is_lock(name: &DataName) -> bool {
    let is_lock_type = |it: &str| is_called_lock(it) || java_lock(it).is_some();
    name.kind == FieldKind::Lock || name.type_name.as_deref().is_some_and(is_lock_type)
}

/// The lock that a class of the JDK's is, or keeps the state of.
fn java_lock(type_name: &str) -> Option<&str> {
    type_name.strip_prefix(JAVA_LOCKS)?.split('.').next().filter(|class| class.ends_with("Lock"))
}

/// What users call a library's object, if its fields mean nothing to them.
pub fn opaque_name(type_name: &str, field: Option<&str>) -> Option<String> {
    if type_name.starts_with(MONITOR) {
        return Some(without_package(type_name));
    }
    let is_private = field.is_some_and(|path| path.starts_with("_M_"));
    let node = container_of(type_name).map(|container| format!("nodes of a {container}"));
    node.or_else(|| java_lock(type_name).map(String::from))
        .or_else(|| is_private.then(|| format!("std::{}", shorten(type_name, LONGEST_NAME))))
}

/// Whether it is a lock or a count that is named by the type which it guards or counts.
pub(crate) fn is_wrapper(type_name: &str) -> bool {
    type_name.starts_with("shared_ptr<") || WRAPPERS.iter().any(|it| type_name.starts_with(it))
}

/// The container that a type is a node of. Its code sees one node as several types.
pub(crate) fn container_of(type_name: &str) -> Option<&'static str> {
    NODES.iter().find(|(start, _)| type_name.starts_with(start)).map(|(_, container)| *container)
}

/// A path up to the first member that is a library's business.
pub(crate) fn without_private_members(path: &str) -> &str {
    let end = if path.starts_with("_M_") { Some(0) } else { path.find("._M_") };
    &path[..end.unwrap_or(path.len())]
}

/// Whether all that is known of some data is its place in one of the library's classes.
fn is_private(name: &DataName) -> bool {
    name.field.as_deref().is_some_and(|path| path.starts_with("_M_"))
}

/// Folds a library's members into the user's variable, names the parts of a wrapper that is in no
/// struct, and drops an index that is of nothing.
pub(crate) fn plain(mut name: DataName) -> DataName {
    let is_held = name.variable.is_some() || name.holder.is_some();
    if is_held && is_private(&name) {
        name.type_name = None;
    }
    let index = if name.variable.is_none() && name.array.is_some() { "[]" } else { "" };
    for path in [&mut name.field, &mut name.field_pattern] {
        let folded = path.as_deref().map(|path| match without_private_members(path) {
            "" if is_held => index,
            "" => path.split('.').next().unwrap_or(path),
            kept => kept,
        });
        *path = folded.filter(|it| !it.is_empty()).map(String::from);
    }
    if name.type_name.is_some() || name.variable.is_some() {
        return name;
    }
    let (whole, part) = match name.kind {
        FieldKind::Lock => (name.field_type.as_deref(), "lock"),
        _ => (name.layout.as_ref().and_then(Layout::name), "value"),
    };
    if let Some(wrapper) = whole.filter(|it| is_wrapper(it) && name.offset < wrapper_size(&name)) {
        name.type_name = Some(wrapper.into());
        (name.field, name.field_pattern) = (Some(part.into()), Some(part.into()));
    } else if name.holder.is_none() {
        (name.field, name.field_pattern) = (None, None);
    }
    name
}

/// 0 for a handle, which only points to the wrapper.
fn wrapper_size(name: &DataName) -> u64 {
    let size = name.layout.as_ref().map_or(0, Layout::size);
    let is_handle = name.kind != FieldKind::Lock && name.field_bytes == (0..size);
    if is_handle { 0 } else { size }
}

/// What users call a field, if it is one of the counts of a `shared_ptr`.
pub(crate) fn count_in(name: &DataName) -> Option<&'static str> {
    let field = name.field.as_deref().filter(|_| name.variable.is_none())?;
    COUNTS.iter().find(|(member, _)| field == *member).map(|(_, count)| *count)
}

/// The type that a `shared_ptr` counts, if the name of a type or a function gives it.
pub(crate) fn counted_by(name: &str) -> Option<String> {
    let name = shorten(name, usize::MAX);
    // An argument of some other template, such as a vector's, need not be the one at work.
    let (class, arguments) = name.split_at(name.find('<')? + 1);
    COUNTED.iter().find(|it| class.ends_with(*it))?;
    let mut depth = 0;
    let end = arguments.find(|letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        depth < 0 || (depth == 0 && letter == ',')
    })?;
    let counted = arguments[..end].trim_end_matches(['*', ' ']);
    let counted = counted.trim_start_matches("const ").trim_end_matches(" const");
    let qualifiers = counted[..counted.find('<').unwrap_or(counted.len())].rfind("::");
    Some(counted[qualifiers.map_or(0, |end| end + 2)..].into())
}

pub(crate) fn as_count(name: &DataName, count: &str, counted: &str) -> DataName {
    DataName {
        type_name: Some(format!("shared_ptr<{counted}>")),
        field: Some(count.into()),
        field_pattern: Some(count.into()),
        kind: FieldKind::Atomic,
        declared: None,
        ..name.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::counted_by;

    #[test]
    fn the_counted_type_is_the_first_argument_of_the_pointers_own_class() {
        for (name, counted) in [
            (
                "std::__shared_ptr<app::Config const, (__gnu_cxx::_Lock_policy)2>::~__shared_ptr",
                "Config",
            ),
            ("std::__1::shared_ptr<Table<int, long> >::shared_ptr", "Table<int, long>"),
            ("_Sp_counted_ptr<Config*, (_Lock_policy)2>", "Config"),
        ] {
            assert_eq!(counted_by(name).as_deref(), Some(counted));
        }
        assert_eq!(counted_by("std::vector<std::shared_ptr<Config> >::clear"), None);
    }
}
