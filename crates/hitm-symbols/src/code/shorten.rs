//! Names of functions and types, cut to a width with the least loss of meaning.

/// What standard libraries add to names, and what a programmer writes instead.
const NOISE: [(&str, &str); 7] = [
    ("(anonymous namespace)::", ""),
    ("[abi:cxx11]", ""),
    ("std::__cxx11::", "std::"),
    ("std::__1::", "std::"),
    ("basic_string<char, std::char_traits<char>, std::allocator<char> >", "string"),
    (", alloc::alloc::Global>", ">"),
    ("go.shape.", ""),
];

/// C++ template arguments that are nearly always the defaults.
const DEFAULT_ARGUMENTS: [&str; 5] = [
    ", std::allocator<",
    ", std::default_delete<",
    ", std::equal_to<",
    ", std::hash<",
    ", std::less<",
];

/// Arguments nested deeper than this are elided all at once.
const DEEPEST_SHOWN: usize = 6;

/// A C, C++, Rust or Go name of a function or type, in at most `width` characters.
///
/// Default allocators, Go import paths and the like always go. Then, only until the name fits,
/// go the qualifiers of its arguments, the arguments from the innermost outwards, its own
/// qualifiers, and its end.
pub fn shorten(name: &str, width: usize) -> String {
    let fits = |name: &str| name.chars().count() <= width;
    let mut name = tidied(name);
    if !fits(&name) {
        name = with_bare_arguments(&without_trait(&name));
    }
    for depth in (0..=DEEPEST_SHOWN).rev() {
        if !fits(&name) {
            name = elided_below(&name, depth);
        }
    }
    let outermost =
        nesting(&name).filter(|&(at, _, depth)| depth == 0 && name[at..].starts_with("::"));
    let starts: Vec<usize> = outermost.map(|(at, ..)| at + 2).collect();
    // A closure's name means nothing without its function's.
    let starts = starts.into_iter().filter(|&start| !name[start..].starts_with('{'));
    let mut tail = &name[..];
    for start in starts {
        if !fits(tail) {
            tail = &name[start..];
        }
    }
    match fits(tail) {
        true => tail.into(),
        false => tail.chars().take(width.saturating_sub(1)).chain(['…']).take(width).collect(),
    }
}

/// A function as its author would call it: with its class, but without namespaces or template
/// arguments. No word is cut.
pub fn brief(function: &str) -> String {
    // The slash in the name of a Java lambda is no import path.
    let name = if function.contains('$') { function.into() } else { tidied(function) };
    let name = without_arguments(&without_trait(&name));
    if let Some((outer, closure)) = name.split_once("::{") {
        // The source line tells a function's closures apart.
        let kind =
            closure.trim_start_matches('{').split(['(', '#', '}']).next().unwrap_or_default();
        let outer = &outer[class_start(outer).unwrap_or(0)..];
        let method = outer.split_once("::").filter(|_| outer.starts_with(char::is_lowercase));
        return format!("{}::{{{kind}}}", method.map_or(outer, |it| it.1));
    }
    let start = if name.contains("::") { class_start(&name) } else { receiver_start(&name) };
    name[start.unwrap_or(0)..].into()
}

/// A Java class without its package, and any other type as it is. Go's have at most one dot
/// outside an import path, and keep it.
pub fn without_package(name: &str) -> String {
    // A monitor's name ends with a class.
    let (words, type_name) = name.split_at(name.rfind(' ').map_or(0, |space| space + 1));
    let is_package = |part: &&str| {
        part.starts_with(char::is_lowercase)
            && part.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let package = Vec::from_iter(type_name.split('.').take_while(is_package));
    let class = type_name.get(package.iter().map(|part| part.len() + 1).sum()..);
    let class = class.filter(|it| package.len() > 1 && it.starts_with(char::is_uppercase));
    [words, class.unwrap_or(type_name)].concat()
}

fn without_arguments(name: &str) -> String {
    let (mut bare, mut is_argument) = (String::new(), false);
    for (at, c, depth) in nesting(name) {
        if depth == 0 && !is_argument && matches!(c, '<' | '[') {
            let is_operator = bare.trim_end_matches('<').ends_with("operator");
            let follows_name = bare.ends_with(|c: char| c.is_alphanumeric() || "_: ".contains(c));
            is_argument = follows_name && !is_operator && !name[at..].starts_with("[]");
            if is_argument {
                bare.truncate(bare.trim_end_matches([':', ' ']).len());
                continue;
            }
        }
        match is_argument {
            true => is_argument = depth > 0,
            false => bare.push(c),
        }
    }
    bare
}

/// Where the last two parts of a C++ or Rust path start.
fn class_start(name: &str) -> Option<usize> {
    let path = name.split_once('(').map_or(name, |(path, _)| path);
    path.rmatch_indices("::").nth(1).map(|(at, _)| at + 2)
}

/// Where the type of a Go or Java method starts, after its package.
fn receiver_start(name: &str) -> Option<usize> {
    let (path, _) = name.split([' ', '+']).next()?.rsplit_once('.')?;
    let mut starts = [0].into_iter().chain(path.match_indices('.').map(|(at, _)| at + 1));
    starts.find(|&at| path[at..].starts_with(|c: char| c == '(' || c.is_uppercase()))
}

/// Each character with its byte offset and the number of brackets around it.
fn nesting(name: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let mut depth = 0_usize;
    name.char_indices().map(move |(at, c)| {
        let before = &name[..at];
        let is_operator = || {
            let rest =
                before.strip_suffix(c).or_else(|| before.strip_suffix("<=")).unwrap_or(before);
            rest.ends_with("operator") || (c == '>' && before.ends_with('-'))
        };
        let outside = depth;
        match c {
            '<' | '>' if is_operator() => {}
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (at, c, depth.min(outside))
    })
}

/// The length of `text` up to and with the bracket that closes its first.
fn bracketed_length(text: &str) -> Option<usize> {
    nesting(text).find(|&(_, c, depth)| c == '>' && depth == 0).map(|(at, ..)| at + 1)
}

fn tidied(name: &str) -> String {
    // Most names have none of these, which `contains` tells far sooner than a search for the place.
    let mut name = name.to_owned();
    for (long, short) in NOISE {
        if name.contains(long) {
            name = name.replace(long, short);
        }
    }
    for argument in DEFAULT_ARGUMENTS {
        while name.contains(argument)
            && let Some(start) = name.find(argument)
            && let Some(length) = bracketed_length(&name[start..])
        {
            name.replace_range(start..start + length, "");
        }
    }
    let is_go = name.contains('/') && !name.contains([' ', ':']);
    if is_go { without_import_paths(&name) } else { name.replace(" >", ">") }
}

/// Go escapes the dots in a package's own name.
fn without_import_paths(name: &str) -> String {
    let parts = name.split_inclusive(['[', ']', ',', '*', '(']);
    parts.flat_map(|part| part.rsplit('/').next()).collect::<String>().replace("%2e", ".")
}

/// Turns Rust's `<Type as Trait>::method` and `<Type>::method` into `Type::method`.
fn without_trait(name: &str) -> String {
    let Some(end) = name.starts_with('<').then(|| bracketed_length(name)).flatten() else {
        return name.into();
    };
    let mut inside = nesting(&name[..end]).filter(|&(_, _, depth)| depth == 1);
    let cast = inside.find(|&(at, ..)| name[at..].starts_with(" as "));
    [&name[1..cast.map_or(end - 1, |(at, ..)| at)], &name[end..]].concat()
}

fn with_bare_arguments(name: &str) -> String {
    let mut bare = String::new();
    for (_, c, depth) in nesting(name) {
        bare.push(c);
        if let Some(qualified) = bare.strip_suffix("::").filter(|_| depth > 0) {
            let rest = qualified.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
            if rest.len() < qualified.len() {
                bare.truncate(rest.len());
            }
        }
    }
    bare
}

fn elided_below(name: &str, shown: usize) -> String {
    let mut short = String::new();
    for (_, c, depth) in nesting(name) {
        if depth <= shown {
            short.push(c);
        } else if !short.ends_with('…') {
            short.push('…');
        }
    }
    short
}
