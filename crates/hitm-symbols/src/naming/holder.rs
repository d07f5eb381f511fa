//! What to call the pointer or container through which data is reached.

use std::sync::Arc;

use super::types::{Label, Level, Position, Role, idioms};

/// Types that hold themselves would give names without end.
const LONGEST_NAME: usize = 256;

/// A variable or a field that holds a pointer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    /// Such as `hist`, `Pool.stats` or `rows[]`.
    name: Arc<str>,
    /// Whether the pointer is a function's own, so that nobody takes its name for other data.
    is_local: bool,
}

impl Holder {
    pub fn global(name: &str) -> Self {
        Self { name: name.into(), is_local: false }
    }

    /// A function's variable, unless a library or the compiler named it.
    pub fn local(name: &str) -> Option<Self> {
        Some(Self { name: idioms::local_name(name)?.into(), is_local: true })
    }

    /// An element of the array that this points to.
    pub fn element(&self) -> Self {
        self.followed_by("[]")
    }

    /// The holder of the pointer at a place in an object that is called `outer`.
    pub fn of(place: &Position<'_>, outer: Option<&Self>) -> Option<Self> {
        let mut all = place.paths.iter().map(|path| Self::along(path, outer));
        let first = all.next()??;
        let is_agreed = all.all(|other| other.as_ref() == Some(&first));
        (is_agreed && first.name.len() <= LONGEST_NAME).then_some(first)
    }

    /// The innermost struct is named, since every function that uses the field knows that one.
    fn along(path: &[Level<'_>], outer: Option<&Self>) -> Option<Self> {
        let mut holder = outer.cloned();
        for [parent, child] in path.array_windows() {
            let owner = parent.ty.name.as_deref();
            let captured = child.name().and_then(|member| idioms::capture(owner, member));
            holder = match (child.label, owner, child.name()) {
                (Label::Index(_), ..) => holder.as_ref().map(Self::element),
                (Label::Member(member), ..) if member.is_implicit && member.name.is_some() => None,
                _ if parent.ty.role != Role::Ordinary || parent.ty.is_standard => holder,
                _ if captured.is_some() => captured.as_deref().and_then(Self::local),
                (_, _, Some(member)) if idioms::is_reserved(member) => holder,
                (_, Some(owner), Some(member)) if !owner.starts_with('(') => {
                    Some(Self::global(&format!("{owner}.{member}")))
                }
                // OpenMP and clang's lambdas keep their variables in structs without names.
                (_, None, Some(member)) if holder.is_none() => Self::local(member),
                (_, _, Some(member)) => holder.map(|it| it.followed_by(&format!(".{member}"))),
                (_, Some(owner), None) if child.ty.name.is_none() => Some(Self::global(owner)),
                (_, _, None) => holder,
            };
        }
        holder
    }

    fn followed_by(&self, suffix: &str) -> Self {
        Self { name: format!("{}{suffix}", self.name).into(), is_local: false }
    }

    /// What to call the data that it points to, with or without an index or a field after it.
    pub fn describe(&self, has_path: bool) -> String {
        let star = if has_path || self.is_local { "" } else { "*" };
        format!("{star}{}", self.name)
    }
}
