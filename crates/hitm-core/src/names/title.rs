//! What to call a finding and its fields.

use std::collections::BTreeSet;

use hitm_support::text::wording::{count, field_path, nodes};
use hitm_symbols::naming::{DataName, Language};
use hitm_symbols::{brief, shorten, without_package};

use super::idioms::{LONGEST_NAME, is_wrapper, opaque_name};
use crate::advice::Side;
use crate::report::{Usage, Verdict};

/// The most fields in a title.
const MOST_FIELDS: usize = 3;

/// What a title is made of.
pub(crate) struct Subject<'a> {
    pub sides: &'a [Side],
    /// The other data on which much of the time is lost, costliest first.
    pub costly: Vec<&'a DataName>,
    /// The one global that all its lines are in.
    pub variable: Option<&'a str>,
    pub line_count: u64,
}

/// The object that some data is part of.
#[derive(PartialEq)]
enum Owner {
    /// A variable, whose fields follow as they do in source code.
    Variable(String),
    Type(String),
    /// Its members mean nothing to the user.
    Whole(String),
}

impl Subject<'_> {
    /// The finding in a few words.
    pub fn title(&self, usage: &Usage) -> String {
        if usage.verdict == Verdict::RemoteMemory {
            return remote_title(usage);
        }
        let mut sides = Vec::from_iter(self.sides);
        sides.sort_by_key(|side| (side.name().map(|name| name.offset), side.offset()));
        // In true sharing both use the same data, so one name serves.
        if usage.verdict == Verdict::TrueSharing
            && sides.iter().any(|it| self.owner_of(it).is_some())
        {
            sides.retain(|side| self.owner_of(side).is_some());
        }
        let mut parts = Vec::from_iter(sides.iter().map(|side| self.part(side)));
        let is_lock = |side: &&Side| side.is_lock && self.owner_of(side).is_none();
        if let (Verdict::TrueSharing, Some(side)) = (usage.verdict, sides.into_iter().find(is_lock))
        {
            parts = vec![self.part(side)];
        }
        parts.dedup();
        let subject = match &parts[..] {
            [(a, first), (b, second)] if a == b && first.is_some() && second.is_some() => {
                self.fields_of(a, [first, second].into_iter().flatten().cloned().collect())
            }
            [(owner, Some(field))] => self.fields_of(owner, vec![field.clone()]),
            _ => Vec::from_iter(parts.iter().map(|(owner, field)| owner.with(field.as_deref())))
                .join(" / "),
        };
        match self.line_count {
            0 | 1 => subject,
            lines => format!("{subject}, {}", count(lines, "line")),
        }
    }

    fn fields_of(&self, owner: &Owner, mut fields: Vec<String>) -> String {
        let others = self.costly.iter().filter(|name| self.owner(name).as_ref() == Some(owner));
        for field in others.filter_map(|name| self.field(name)) {
            if self.line_count > 1 && fields.len() < MOST_FIELDS && !fields.contains(&field) {
                fields.push(field);
            }
        }
        match (owner, &fields[..]) {
            (_, [only]) => owner.with(Some(only)),
            (Owner::Variable(name), _) if fields[0].starts_with('[') => {
                Vec::from_iter(fields.iter().map(|it| field_path(Some(name), Some(it)))).join(" / ")
            }
            (Owner::Variable(name) | Owner::Type(name), _) => {
                format!("{name}: {}", fields.join(" / "))
            }
            (Owner::Whole(name), _) => name.clone(),
        }
    }

    fn part(&self, side: &Side) -> (Owner, Option<String>) {
        let function = || brief(&side.function);
        match self.owner_of(side) {
            Some(owner @ Owner::Whole(_)) => (owner, None),
            Some(owner) => (owner, side.name().and_then(|name| self.field(name))),
            None if side.is_lock => (Owner::Whole(format!("a lock in {}", function())), None),
            None if self.sides.iter().any(|it| it.is_lock || self.owner_of(it).is_some()) => {
                (Owner::Whole(format!("data in {}", function())), None)
            }
            None => (Owner::Whole(function()), None),
        }
    }

    fn owner_of(&self, side: &Side) -> Option<Owner> {
        self.owner(side.name()?)
    }

    fn owner(&self, name: &DataName) -> Option<Owner> {
        // An index means nothing without its array.
        let is_element = name.field.as_ref().is_some_and(|it| it.starts_with('['));
        let own_variable = name.variable.as_deref().filter(|_| self.line_count == 1 || is_element);
        if let Some(variable) = self.variable.or(own_variable) {
            return Some(Owner::Variable(variable.into()));
        }
        let Some(type_name) = &name.type_name else {
            return Some(Owner::Variable(name.variable_or_holder()?.into()));
        };
        if let Some(whole) = opaque_name(type_name, name.field.as_deref()) {
            return Some(Owner::Whole(whole));
        }
        if name.layout.as_ref().is_some_and(|it| it.language() == Some(Language::Java)) {
            return Some(Owner::Type(without_package(type_name)));
        }
        if let Some((element, array, _)) = element_of(name) {
            let [element, owner] = [element, type_name].map(|it| shorten(it, LONGEST_NAME));
            return Some(Owner::Type(format!("struct {element} in {owner}.{array}")));
        }
        let keyword = if is_wrapper(type_name) { "" } else { "struct " };
        // What points to a lone object says nothing of the other lines.
        let is_lone = !name.inferred && !is_element;
        let holder = name.holder.as_ref().filter(|_| self.line_count == 1 || !is_lone);
        let holder = holder.filter(|holder| **holder != *type_name);
        let place = holder.map(|holder| format!(" in {holder}")).unwrap_or_default();
        Some(Owner::Type(format!("{keyword}{}{place}", shorten(type_name, LONGEST_NAME))))
    }

    fn field(&self, name: &DataName) -> Option<String> {
        match element_of(name).filter(|_| self.variable.is_none()) {
            Some((.., field)) => Some(field.into()),
            None if self.line_count == 1 => name.field.clone(),
            None => name.field_pattern.clone(),
        }
    }
}

/// For a field of some element of an array in a struct: the element's type, the array and the field.
fn element_of(name: &DataName) -> Option<(&str, &str, &str)> {
    let is_some_element = name.has_unknown_index && name.variable.is_none();
    let element = &name.array.as_ref().filter(|_| is_some_element)?.element;
    let (array, field) = name.field_pattern.as_deref()?.rsplit_once("[].")?;
    let is_plain = element.is_struct() && !array.is_empty() && !field.contains('[');
    Some((element.name().filter(|_| is_plain)?, array, field))
}

impl Owner {
    fn with(&self, field: Option<&str>) -> String {
        match (self, field) {
            (Self::Variable(name), _) => field_path(Some(name), field),
            (Self::Type(name), Some(field)) => format!("{name}: {field}"),
            (Self::Type(name) | Self::Whole(name), _) => name.clone(),
        }
    }
}

fn remote_title(usage: &Usage) -> String {
    let all_homes = || {
        BTreeSet::from_iter(usage.routes.iter().filter_map(|route| route.home_node))
            .into_iter()
            .collect()
    };
    let (homes, users) =
        (usage.home_node.map_or_else(all_homes, |node| vec![node]), &usage.user_nodes);
    let place = usage.mapping.as_deref().unwrap_or("unmapped memory");
    match (homes.is_empty(), users.is_empty()) {
        (false, false) => format!("{place}: on {}, read by {}", nodes(&homes), nodes(users)),
        (true, false) => format!("{place}: read by {}", nodes(users)),
        (_, true) => place.into(),
    }
}
