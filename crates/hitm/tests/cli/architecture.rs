//! Modules depend on each other only as `docs/architecture.md` says.
//!
//! A use is a path in the code, followed through re-exports. Calls of methods are not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::iter::Peekable;
use std::path::Path;

use crate::support::root;

#[test]
fn a_module_of_the_library_uses_only_those_before_it() {
    assert_eq!(backward_uses("hitm-core"), [""; 0]);
}

#[test]
fn a_module_of_the_command_uses_only_those_before_it() {
    assert_eq!(backward_uses("hitm"), [""; 0]);
}

#[test]
fn the_files_of_a_folder_use_each_other_without_a_cycle() {
    let cycles = ["hitm-core", "hitm", "hitm-synth"].map(uses_in_cycles).concat();
    assert!(cycles.is_empty(), "these uses go round:\n{}", cycles.join("\n"));
}

/// Each use of a module that comes later in the crate's table.
fn backward_uses(package: &str) -> Vec<String> {
    let (source, order) = (Source::of(package), documented_order(package));
    let modules = source.0.keys().filter_map(|module| module.first());
    assert_eq!(BTreeSet::from_iter(&order), modules.collect(), "the table of {package}");
    let position = |module: &String| order.iter().position(|listed| listed == module);
    let uses = source.uses().into_keys().filter(|(folder, ..)| folder.is_empty());
    let backward = uses.filter(|(_, user, used)| user != OWN && position(user) < position(used));
    backward.map(|(_, user, used)| format!("{user} uses {used}")).collect()
}

/// The modules in the first column of the crate's table, in reading order.
fn documented_order(package: &str) -> Vec<String> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once(&format!("| Modules of `{package}` |")).unwrap();
    let cells = table.lines().skip(2).map_while(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2).map(String::from)).collect()
}

/// The uses that are left after taking away, again and again, those at either end of a chain.
fn uses_in_cycles(package: &str) -> Vec<String> {
    let mut uses = Source::of(package).uses();
    let mut count = usize::MAX;
    while uses.len() < count {
        count = uses.len();
        let ends = uses.keys().cloned().map(|(at, user, used)| ((at.clone(), user), (at, used)));
        let (users, useds): (BTreeSet<_>, BTreeSet<_>) = ends.unzip();
        uses.retain(|(at, user, used), _| {
            useds.contains(&(at.clone(), user.clone()))
                && users.contains(&(at.clone(), used.clone()))
        });
    }
    let describe = |((folder, user, used), names)| {
        format!("{package}/{folder}: {user} uses {names:?} of {used}")
    };
    uses.into_iter().map(describe).collect()
}

/// The parts of a path such as `a::b`.
type Names = Vec<String>;

/// Stands for a folder's `mod.rs`, or the crate's root.
const OWN: &str = "mod";

/// By module: the paths in its code, and whether each is in a `use`.
#[derive(Default)]
struct Source(BTreeMap<Names, Vec<(Names, bool)>>);

impl Source {
    fn of(package: &str) -> Self {
        let mut source = Self::default();
        source.read(&root().join("crates").join(package).join("src"), &[]);
        source
    }

    fn read(&mut self, folder: &Path, parent: &[String]) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let module = match path.file_stem().unwrap().to_str().unwrap() {
                "tests" => continue,
                "mod" | "lib" | "main" => parent.to_vec(),
                name => [parent, &[name.into()]].concat(),
            };
            if path.is_dir() {
                self.read(&path, &module);
            } else if path.extension() == Some("rs".as_ref()) {
                let paths = paths_in(&fs::read_to_string(path).unwrap());
                self.0.entry(module).or_default().extend(paths);
            }
        }
    }

    /// By folder, and two of the files or folders in it: the names that one uses of the other.
    fn uses(&self) -> BTreeMap<(String, String, String), BTreeSet<String>> {
        let mut uses = BTreeMap::<_, BTreeSet<_>>::new();
        for (user, paths) in &self.0 {
            let is_imported = |name| paths.iter().any(|(it, is_use)| *is_use && it.ends_with(name));
            for (path, _) in paths.iter().filter(|(it, is_use)| *is_use || !is_imported(&it[..1])) {
                let Some(used) = self.home(user, path).filter(|used| used != user) else {
                    continue;
                };
                let depth = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
                let entry = |module: &Names| module.get(depth).cloned().unwrap_or(OWN.into());
                let key = (user[..depth].join("/"), entry(user), entry(&used));
                uses.entry(key).or_default().extend(path.last().cloned());
            }
        }
        uses
    }

    /// The module that defines what a path in `module` names, unless that is in another crate.
    fn home(&self, module: &[String], path: &[String]) -> Option<Names> {
        let Some((name, rest)) = path.split_first() else { return Some(module.to_vec()) };
        let child = [module, &path[..1]].concat();
        let is_import = |(import, is_use): &&(Names, bool)| {
            *is_use && import.last() == Some(name) && import.first() != Some(name)
        };
        match name.as_str() {
            "crate" => self.home(&[], rest),
            "super" => self.home(module.split_last()?.1, rest),
            "self" => self.home(module, rest),
            _ if self.0.contains_key(&child) => self.home(&child, rest),
            _ => match self.0[module].iter().find(is_import) {
                Some((import, _)) => {
                    self.home(module, &[import, rest].concat()).filter(|home| home != module)
                }
                None => Some(module.to_vec()),
            },
        }
    }
}

/// The paths in a file, outside comments and tests, and whether each is in a `use`.
fn paths_in(text: &str) -> Vec<(Names, bool)> {
    let text = text.replace("pub(in crate::", "pub(in ");
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    let code = lines.flat_map(|line| line.split("//").next().unwrap().chars().chain(['\n']));
    let is_word = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let spaced =
        String::from_iter(code.map(|c| if is_word(c) { c.into() } else { format!(" {c} ") }));
    let (mut words, mut paths) = (spaced.split_whitespace().peekable(), Vec::new());
    while words.peek().is_some() {
        let is_use = words.next_if_eq(&"use").is_some();
        let found = read_paths("", &mut words).into_iter().filter(|path| path.len() > 1);
        paths.extend(found.map(|path| (path, is_use)));
    }
    paths
}

/// Reads one word, or a tree such as `a::{b, c::d}`.
fn read_paths<'a>(prefix: &str, words: &mut Peekable<impl Iterator<Item = &'a str>>) -> Vec<Names> {
    let path = format!("{prefix}{}", words.next().unwrap());
    if !path.ends_with("::") || words.next_if_eq(&"{").is_none() {
        return vec![path.split("::").map(String::from).collect()];
    }
    let mut paths = Vec::new();
    while words.next_if_eq(&"}").is_none() {
        paths.extend(read_paths(&path, words));
        while words.next_if(|&word| word != "}").is_some_and(|word| word != ",") {}
    }
    paths
}
