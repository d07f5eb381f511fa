//! What to call a finding and its fields.

use std::collections::BTreeSet;

use hitm_support::text::wording::{count, field_path, nodes};
use hitm_symbols::naming::DataName;

use crate::advice::Side;
use crate::report::{Usage, Verdict};

/// The finding in a few words. `variable` is the one global that all its lines are in.
pub(crate) fn title(
    usage: &Usage,
    sides: &[Side],
    variable: Option<&str>,
    line_count: u64,
) -> String {
    if usage.verdict == Verdict::RemoteMemory {
        return remote_title(usage);
    }
    let mut sides = Vec::from_iter(sides);
    sides.sort_by_key(|side| (side.name().map(|name| name.offset), side.offset()));
    let names = Vec::from_iter(sides.iter().filter_map(|side| side.name()));
    let owner = |name: &DataName| match (variable, &name.variable, &name.type_name) {
        (Some(variable), ..) => Some(variable.to_owned()),
        (_, Some(variable), _) if line_count == 1 => Some(variable.clone()),
        (_, _, Some(type_name)) => Some(match &name.holder {
            Some(holder) => format!("struct {type_name} in {holder}"),
            None => format!("struct {type_name}"),
        }),
        _ => name.variable_or_holder().map(String::from),
    };
    let field = |name: &DataName| {
        if line_count == 1 { name.field.clone() } else { name.field_pattern.clone() }
    };
    let whole = |side: &&Side| match side.name().and_then(|name| Some((owner(name)?, field(name))))
    {
        Some((owner, Some(field))) if owner.starts_with("struct ") => format!("{owner}: {field}"),
        Some((owner, field)) => field_path(Some(&owner), field.as_deref()),
        None => side.function.clone(),
    };
    let neighbours = match names[..] {
        [a, b] if owner(a) == owner(b) && field(a) != field(b) => (owner(a), field(a), field(b)),
        _ => (None, None, None),
    };
    let subject = match neighbours {
        (Some(owner), Some(a), Some(b)) => format!("{owner}: {a} / {b}"),
        _ => {
            let mut parts = Vec::from_iter(sides.iter().map(whole));
            parts.dedup();
            parts.join(" / ")
        }
    };
    if line_count > 1 { format!("{subject}, {}", count(line_count, "line")) } else { subject }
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
