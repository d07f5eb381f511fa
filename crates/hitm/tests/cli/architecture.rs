//! Modules depend on each other only as `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::root;

#[test]
fn a_module_of_the_library_uses_only_those_before_it() {
    assert_eq!(backward_uses("hitm-core", "lib.rs"), [""; 0]);
}

#[test]
fn a_module_of_the_command_uses_only_those_before_it() {
    assert_eq!(backward_uses("hitm", "main.rs"), [""; 0]);
}

/// Each use of a module that comes later in the crate's table.
fn backward_uses(package: &str, crate_root: &str) -> Vec<String> {
    let source = root().join("crates").join(package).join("src");
    let (order, homes) = (documented_order(package), reexports(&source.join(crate_root)));
    let mut modules = BTreeMap::new();
    for path in source.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if !path.ends_with(crate_root) {
            modules.insert(path.file_stem().unwrap().to_str().unwrap().to_owned(), code_in(&path));
        }
    }
    assert_eq!(BTreeSet::from_iter(&order), modules.keys().collect(), "the table of {package}");
    let mut backward = BTreeSet::new();
    for (position, module) in order.iter().enumerate() {
        for name in modules[module].split("crate::").skip(1).flat_map(first_names) {
            let used = homes.get(&name).unwrap_or(&name);
            if order[position + 1..].contains(used) {
                backward.insert(format!("{module} uses {used}"));
            }
        }
    }
    backward.into_iter().collect()
}

/// The modules in the first column of the crate's table, in reading order.
fn documented_order(package: &str) -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once(&format!("| Modules of `{package}` |")).unwrap();
    let cells = table.lines().skip(2).map_while(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2).map(String::from)).collect()
}

/// The module of each name that the crate's root exports again.
fn reexports(crate_root: &Path) -> BTreeMap<String, String> {
    let code = code_in(crate_root);
    let statements = code.split("pub use ").skip(1).map(|rest| rest.split(';').next().unwrap());
    let homes = statements.flat_map(|path| {
        let (module, names) = (path.split("::").next().unwrap(), path.rsplit("::").next().unwrap());
        first_names(names).into_iter().map(move |name| (name, module.into()))
    });
    homes.collect()
}

/// The code of a file or folder, without comments and tests.
fn code_in(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code_in(&entry.unwrap().path())).collect();
    }
    if path.extension() != Some("rs".as_ref()) || path.ends_with("tests.rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    lines.map(|line| line.split("//").next().unwrap().to_owned() + "\n").collect()
}

/// The `a` of a text that starts with `a::b`, or the `a` and `d` of `{a::{b, c}, d}`.
fn first_names(text: &str) -> Vec<String> {
    let name_at = |at: usize| -> String {
        text[at..].trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    if !text.starts_with('{') {
        return vec![name_at(0)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, c) in text.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (0, _) => break,
            (1, '{' | ',') => names.push(name_at(at + 1)),
            _ => {}
        }
    }
    names
}
