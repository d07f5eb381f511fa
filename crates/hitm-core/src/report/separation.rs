//! The ways to get data onto different lines, in the idiom of each language.

use hitm_support::text::wording::{size, thousands};
use hitm_symbols::naming::Language;
use hitm_symbols::without_package;

/// So many names are spelt out.
const MOST_NAMES: usize = 4;
/// The JVM ignores the annotation outside its own classes, unless it is given the flag.
const CONTENDED: &str = "`@Contended` (and run with `-XX:-RestrictContended`)";

/// A way to get things onto different lines.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Separation {
    /// Part each thread's bytes from the others', in a variable if that is known.
    Threads(Option<String>),
    /// Part these two.
    Accesses(String, String),
    /// Lay a struct out in groups.
    Groups {
        /// The struct.
        type_name: Option<String>,
        /// The members of each that are in use.
        groups: Vec<Vec<String>>,
        /// Busy members that change places, each with the one that it then follows.
        moves: Vec<[String; 2]>,
        /// Whether its objects must be apart from each other too.
        are_objects_apart: bool,
        /// Whether it takes padding, for want of alignment.
        is_padded: bool,
        /// The price.
        growth: Growth,
    },
    /// Give each object of a type lines of its own.
    Objects {
        /// The type.
        type_name: Option<String>,
        /// The array that they are in.
        array: Option<String>,
        /// Whether the program can change the type. A scalar or a library's type needs a wrapper.
        is_own_type: bool,
        /// Whether it takes padding, for want of alignment.
        is_padded: bool,
        /// The price.
        growth: Growth,
    },
    /// Give a type the alignment that it already asks for.
    Allocations {
        /// The type.
        type_name: Option<String>,
    },
    /// Hand an array's elements from writer to reader a line at a time.
    Batches {
        /// The array.
        array: Option<String>,
    },
    /// Use a library's type less, since the program cannot lay it out.
    Library {
        /// The type.
        type_name: Option<String>,
    },
    /// Keep a Java array's elements off the lines of its length and of its neighbours.
    Headroom,
    /// Align globals.
    Globals {
        /// Those that are written.
        written: Vec<String>,
        /// Those that are only read, and would otherwise still follow one that is written.
        read: Vec<String>,
        /// Those of a library, which the program cannot align.
        foreign: Vec<String>,
        /// About how many bytes it adds.
        bytes: u64,
    },
    /// Give each thread a part or a copy of an array.
    Blocks {
        /// The array.
        array: Option<String>,
        /// Whether each element already has one writer.
        is_owned: bool,
    },
}

/// How objects grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Growth {
    /// The bytes of each today.
    pub from: u64,
    /// After the change.
    pub to: u64,
    /// How many there are.
    pub objects: u64,
    /// Whether the sizes are those of what wraps each, as a `Mutex` does.
    pub is_of_wrapper: bool,
}

impl Separation {
    pub(super) fn in_words(&self, line: u64, language: Option<Language>) -> String {
        use Language::*;
        let to = alignment(language, line);
        let quoted = |name: &Option<String>, otherwise: &str| {
            name.as_ref().map_or(otherwise.into(), |it| format!("`{it}`"))
        };
        let class = |name: &Option<String>, otherwise| {
            quoted(&name.as_deref().map(without_package), otherwise)
        };
        match self {
            Self::Threads(variable) => {
                let place = variable.as_ref().map_or("here".into(), |it| format!("in `{it}`"));
                format!(
                    "keep what each thread writes {place} at least {line} bytes from what the others use."
                )
            }
            Self::Accesses(a, b) => format!("keep {a} and {b} at least {line} bytes apart."),
            Self::Groups { type_name, groups, moves, are_objects_apart, is_padded, growth } => {
                let spelt = groups.iter().map(|names| match &names[..] {
                    [] => "the rest".into(),
                    _ => format!("{{{}}}", few(names).join(", ")),
                });
                let last = if *are_objects_apart { " and after the last" } else { "" };
                let how = match language {
                    Some(Java) => format!(
                        "Mark each written group {CONTENDED}, or part the groups by superclasses with {line} bytes of `long` fields"
                    ),
                    Some(Go) => format!("Put `_ [{}]byte` between the groups{last}", line - 8),
                    Some(Rust) => {
                        format!("Put each written group in a struct that is aligned to {to}")
                    }
                    _ if *is_padded => {
                        format!("Pad between the groups{last}, since `malloc` aligns to no line")
                    }
                    _ => format!("Align the first of each group to {to}"),
                };
                let (name, spelt) =
                    (class(type_name, "this struct"), Vec::from_iter(spelt).join(" | "));
                let moves = Vec::from_iter(
                    moves.iter().map(|[member, before]| format!("`{member}` after `{before}`")),
                );
                let how = match (few(&moves).join(", "), *is_padded && growth.from == growth.to) {
                    (moves, _) if moves.is_empty() || matches!(language, Some(Java | Rust)) => how,
                    (moves, true) => format!("Move {moves}"),
                    (moves, false) => format!("Move {moves}. {how}"),
                };
                format!("split {name} over lines as `{spelt}`. {how}. {}", growth.in_words())
            }
            Self::Objects { type_name, array, is_own_type, is_padded, growth } => {
                let added = growth.to - growth.from;
                let how = match (language, is_own_type) {
                    (Some(Java), true) => format!("mark the class {CONTENDED}"),
                    (Some(Java), false) if array.is_some() => {
                        format!("use one element in {}", line.div_ceil(growth.from.max(1)))
                    }
                    (Some(Java), false) => {
                        "extend it by a class that has eight `long` fields".into()
                    }
                    (Some(Go), true) => format!("end it with `_ [{added}]byte`"),
                    (Some(Go), false) => {
                        format!("wrap it in a struct that ends with `_ [{added}]byte`")
                    }
                    (_, false) => format!("wrap it in a struct that is aligned to {to}"),
                    (_, true) if *is_padded => "pad it, since `malloc` aligns to no line".into(),
                    (_, true) => format!("align the type to {to}"),
                };
                let within = array.as_ref().map(|it| format!(" in `{it}`")).unwrap_or_default();
                format!(
                    "give each {}{within} a line of its own: {how}. {}",
                    class(type_name, "struct"),
                    growth.in_words()
                )
            }
            Self::Allocations { type_name } => format!(
                "{} asks for an alignment that its allocation does not give. Allocate it with `aligned_alloc`, or with the `new` of C++17.",
                quoted(type_name, "this struct")
            ),
            Self::Globals { written, read, foreign, bytes } => {
                let all = [&written[..], read, foreign].concat();
                let how = match language {
                    Some(Go) => format!(
                        "Put {} in a struct of its own, with `_ [{line}]byte` at both ends",
                        each_of(written)
                    ),
                    Some(Rust) => {
                        format!("Wrap {} in a struct of its own, aligned to {to}", each_of(written))
                    }
                    _ if !foreign.is_empty() => format!(
                        "Wrap {} in a struct of its own, aligned to {to}",
                        each_of(&all[..all.len() - foreign.len()])
                    ),
                    _ => format!("Align {} to {to}", if all.len() == 2 { "both" } else { "each" }),
                };
                let price = match bytes {
                    0 => String::new(),
                    _ => format!(" That adds about {}.", size(*bytes)),
                };
                format!("only the linker put {} on one line. {how}.{price}", listed(&all))
            }
            Self::Blocks { array, is_owned } => {
                let array = quoted(array, "this array");
                let worker = if language == Some(Go) { "goroutine" } else { "thread" };
                match is_owned {
                    true => format!(
                        "give each {worker} one block of {array} that starts and ends on a multiple of {line} bytes, or a private copy to merge at the end. Blocks need hardly any more memory."
                    ),
                    false => format!(
                        "give each {worker} a private copy of {array}, and merge the copies at the end."
                    ),
                }
            }
            Self::Library { type_name } => format!(
                "{} is a library's, so you cannot pad it. Go through it less often, with a batch of work each time, or use a type that keeps its threads apart.",
                class(type_name, "this type")
            ),
            Self::Headroom => format!(
                "leave {line} bytes unused at both ends of this array. Every bounds check reads the length before its elements, and other objects lie next to it."
            ),
            Self::Batches { array } => format!(
                "the reader of {} follows its writer within a line. Hand elements over in batches of {line} bytes or more.",
                quoted(array, "this array")
            ),
        }
    }
}

impl Growth {
    fn in_words(self) -> String {
        let Self { from, to, objects, is_of_wrapper } = self;
        let with = if is_of_wrapper { ", with what wraps it," } else { "" };
        match (to - from, objects) {
            (0, _) => "Its size stays the same.".into(),
            (_, 0 | 1) => {
                format!("It{with} grows from {} to {} bytes.", thousands(from), thousands(to))
            }
            (added, _) => format!(
                "Each{with} grows from {} to {} bytes, which adds {} for {}.",
                thousands(from),
                thousands(to),
                size(added.saturating_mul(objects)),
                thousands(objects)
            ),
        }
    }
}

/// An alignment, and how a language asks for it if it can.
pub(super) fn alignment(language: Option<Language>, line: u64) -> String {
    match language {
        Some(Language::Rust) => format!("{line} bytes (`#[repr(align({line}))]`)"),
        Some(Language::Cpp) => format!("{line} bytes (`alignas({line})`)"),
        Some(Language::C) => format!("{line} bytes (`_Alignas({line})`)"),
        _ => format!("{line} bytes"),
    }
}

fn few(names: &[String]) -> Vec<String> {
    match names.len().checked_sub(MOST_NAMES).filter(|&more| more > 1) {
        Some(more) => [&names[..MOST_NAMES], &[format!("{more} more")]].concat(),
        None => names.to_vec(),
    }
}

/// "`a`, `b` and `c`".
pub(super) fn listed(names: &[String]) -> String {
    let mut names = few(&Vec::from_iter(names.iter().map(|name| format!("`{name}`"))));
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}

fn each_of(names: &[String]) -> String {
    format!("{}{}", if names.len() > 1 { "each of " } else { "" }, listed(names))
}
