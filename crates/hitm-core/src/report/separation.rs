//! The ways to get data onto different lines, in the idiom of each language.

use hitm_support::text::wording::{size, thousands};
use hitm_symbols::naming::Language;

/// So many names are spelt out.
const MOST_NAMES: usize = 4;

/// A way to get things onto different lines.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Separation {
    /// Part each thread's bytes from the others'.
    Threads,
    /// Part these two.
    Accesses(String, String),
    /// Lay a struct out in groups.
    Groups {
        /// The struct.
        type_name: String,
        /// The members of each that are in use.
        groups: Vec<Vec<String>>,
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
        type_name: String,
        /// The array that they are in.
        array: Option<String>,
        /// Whether the program can change the type. A scalar or a library's type needs a wrapper.
        is_own_type: bool,
        /// Whether it takes padding, for want of alignment.
        is_padded: bool,
        /// The price.
        growth: Growth,
    },
    /// Align globals.
    Globals {
        /// Those that are written.
        written: Vec<String>,
        /// Those that are only read, and would otherwise still follow one that is written.
        read: Vec<String>,
        /// The most bytes that it adds.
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
}

impl Separation {
    pub(super) fn in_words(&self, line: u64, language: Option<Language>) -> String {
        use Language::*;
        let aligned = aligner(language, line).unwrap_or_default();
        match self {
            Self::Threads => format!(
                "keep what each thread writes here at least {line} bytes from what the others use."
            ),
            Self::Accesses(a, b) => format!("keep {a} and {b} at least {line} bytes apart."),
            Self::Groups { type_name, groups, are_objects_apart, is_padded, growth } => {
                let spelt = groups.iter().map(|names| match &names[..] {
                    [] => "the rest".into(),
                    _ => format!("{{{}}}", few(names).join(", ")),
                });
                let how = match language {
                    Some(Java) => format!(
                        "Mark the written ones `@Contended` (it needs `-XX:-RestrictContended`), or keep them in superclasses with {line} bytes of `long` fields between"
                    ),
                    Some(Go) => "Put a `_ [N]byte` between the groups".into(),
                    Some(Rust) => format!("Put each written group in a struct with {aligned}"),
                    _ if *is_padded => {
                        "Pad between the groups, since `malloc` aligns to no line".into()
                    }
                    _ => format!("Start each group with {aligned}"),
                };
                let apart =
                    if *are_objects_apart && *is_padded { ", and after the last" } else { "" };
                let spelt = Vec::from_iter(spelt).join(" | ");
                format!(
                    "split `{type_name}` over lines as `{spelt}`. {how}{apart}. {}",
                    growth.in_words()
                )
            }
            Self::Objects { type_name, array, is_own_type, is_padded, growth } => {
                let added = growth.to - growth.from;
                let how = match (language, is_own_type) {
                    (Some(Java), true) => {
                        "mark the class `@Contended` (it needs `-XX:-RestrictContended`)".into()
                    }
                    (Some(Java), false) => format!(
                        "use only every {}th element",
                        line.div_ceil(growth.from.max(1)).max(4)
                    ),
                    (Some(Go), true) => format!("end it with `_ [{added}]byte`"),
                    (Some(Go), false) => {
                        format!("wrap it in a struct that ends with `_ [{added}]byte`")
                    }
                    (Some(Rust), false) => {
                        format!("wrap it in a struct with {aligned}, such as `CachePadded`")
                    }
                    (_, false) => format!("wrap it in a struct with {aligned}"),
                    (_, true) if *is_padded => "pad it, since `malloc` aligns to no line".into(),
                    (_, true) => format!("give the type {aligned}"),
                };
                let within = array.as_ref().map(|it| format!(" in `{it}`")).unwrap_or_default();
                format!(
                    "give each `{type_name}`{within} a line of its own: {how}. {}",
                    growth.in_words()
                )
            }
            Self::Globals { written, read, bytes } => {
                let all = [&written[..], read].concat();
                let how = match language {
                    Some(Go) => format!(
                        "Put {} in a struct with `_ [{line}]byte` at both ends",
                        listed(written)
                    ),
                    Some(Rust) => format!("Wrap {} in a struct with {aligned}", listed(written)),
                    _ if all.len() == 2 => format!("Align both with {aligned}"),
                    _ => format!("Align each with {aligned}"),
                };
                format!(
                    "only the linker put {} on one line. {how}. That adds at most {}.",
                    listed(&all),
                    size(*bytes)
                )
            }
            Self::Blocks { array, is_owned } => {
                let array = array.as_ref().map_or("this array".into(), |it| format!("`{it}`"));
                let worker = if language == Some(Go) { "goroutine" } else { "thread" };
                match is_owned {
                    true => format!(
                        "give each {worker} one block of {array} that starts and ends on a multiple of {line} bytes, or a private copy to merge at the end. That needs hardly any more memory."
                    ),
                    false => format!(
                        "give each {worker} a private copy of {array}, and merge the copies at the end."
                    ),
                }
            }
        }
    }
}

impl Growth {
    fn in_words(self) -> String {
        let Self { from, to, objects } = self;
        match (to - from, objects) {
            (0, _) => "Its size stays the same.".into(),
            (_, 0 | 1) => format!("It grows from {} to {} bytes.", thousands(from), thousands(to)),
            (added, _) => format!(
                "Each grows from {} to {} bytes, which adds {} for {}.",
                thousands(from),
                thousands(to),
                size(added.saturating_mul(objects)),
                thousands(objects)
            ),
        }
    }
}

/// How a language asks for an alignment, if it can.
pub(super) fn aligner(language: Option<Language>, line: u64) -> Option<String> {
    match language {
        Some(Language::Go | Language::Java) => None,
        Some(Language::Rust) => Some(format!("`#[repr(align({line}))]`")),
        Some(Language::Cpp) => Some(format!("`alignas({line})`")),
        Some(_) => Some(format!("`_Alignas({line})`")),
        None => Some(format!("an alignment of {line}")),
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
