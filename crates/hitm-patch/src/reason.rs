//! The comments that say why a patch adds what it does.
//!
//! They hold only words of the source itself, so no text of a recording can end one.

use hitm_core::report::Arrangement;

pub const NEIGHBOURS: &str = "Avoids false sharing with neighbouring objects.";
pub const VARIABLES: &str = "Avoids false sharing with neighbouring variables.";
pub const ELEMENTS: &str = "Avoids false sharing with neighbouring elements.";
pub const CROSSING: &str = "Keeps this within one cache line.";
const MOST_NAMES: usize = 3;

/// For what goes before the member at `index`. `name` finds a member by its declared position.
pub fn before<'a>(
    layout: &Arrangement,
    index: usize,
    name: impl Fn(usize) -> Option<&'a str>,
) -> String {
    let group = layout.members[index].group;
    let earlier = layout.members[..index].iter().rev().filter(|it| it.group.is_some());
    let rivals = earlier.filter(|it| it.group != group);
    let mut names = Vec::from_iter(rivals.filter_map(|it| name(it.position)).take(MOST_NAMES));
    names.reverse();
    match names[..] {
        [] => NEIGHBOURS.into(),
        [only] => format!("Avoids false sharing with {only}."),
        [ref others @ .., last] => {
            format!("Avoids false sharing with {} and {last}.", others.join(", "))
        }
    }
}
