//! The fields on a line, and a type's layout before and after its fix.

use std::ops::Range;

use hitm_core::report::{
    Arrangement, FieldUse, Finding, NewLayout, PlacedMember, merged_path, opaque_name,
};
use hitm_support::text::wording::{count, thousands};

use super::bytes::spans;
use super::{Remark, Subject, join, names, some_of, subject};

/// What stands between the parts of a layout. Text is wrapped there first.
pub const BETWEEN: &str = " | ";
/// How many members of a run are named, if it matters where they lie.
const NAMED_IN_GROUP: usize = 4;
/// A smaller gap between members is not worth a word.
const NOTABLE_GAP: u64 = 16;
const MOST_RUNS_WITH_PADDING: usize = 6;

/// A field on a line, in all the elements or objects there that have it.
pub struct Field<'a> {
    pub name: String,
    pub places: Vec<&'a FieldUse>,
    /// Who uses it, or nothing if no sample shows anyone.
    pub users: String,
}

impl Field<'_> {
    pub fn bytes(&self) -> String {
        let mut runs = Vec::from_iter(self.places.iter().map(|it| bytes_of(it)));
        runs.dedup_by(|next, kept| {
            let is_joined = next.start == kept.end;
            kept.end = if is_joined { next.end } else { kept.end };
            is_joined
        });
        spans(&runs)
    }
}

pub fn bytes_of(field: &FieldUse) -> Range<u64> {
    field.offset..field.offset.saturating_add(field.size)
}

/// The named fields on the line, by their first byte.
pub fn fields(subject: Subject<'_>) -> Vec<Field<'_>> {
    let mut fields = Vec::<(Vec<String>, Vec<&FieldUse>)>::new();
    for place in &subject.usage.layout {
        let name = names::of_field(subject, place);
        let is_same = |(names, places): &&mut (Vec<String>, Vec<&FieldUse>)| {
            let is_alike = is_opaque(place) || is_used(places[0]) == is_used(place);
            is_alike && merged_path(&[&names[0], &name]).is_some()
        };
        match fields.iter_mut().find(is_same) {
            Some((names, places)) => {
                names.push(name);
                places.push(place);
            }
            None if name.is_empty() => {}
            None => fields.push((vec![name], vec![place])),
        }
    }
    let fields = fields.into_iter().map(|(names, places)| Field {
        name: merged_path(&Vec::from_iter(names.iter().map(String::as_str))).unwrap_or_default(),
        users: users(subject, &places),
        places,
    });
    fields.collect()
}

/// Whether a field is one that a JVM puts before those of the class.
fn is_header(field: &str) -> bool {
    field.starts_with('<')
}

/// Whether a field is inside a library's object, which is shown whole.
pub fn is_opaque(FieldUse { variable, type_name, field, .. }: &FieldUse) -> bool {
    let of_library = type_name.as_ref().filter(|_| variable.is_none());
    of_library.is_some_and(|it| opaque_name(it, field.as_deref()).is_some())
}

fn is_used(field: &FieldUse) -> bool {
    field.readers > 0 || field.writers > 0
}

fn users(subject: Subject, places: &[&FieldUse]) -> String {
    let on_line = |it: &&FieldUse| match subject.usage.picture {
        Some(_) => [it.line_readers, it.line_writers],
        None => [it.readers, it.writers],
    };
    let (first, all) = (on_line(&places[0]), places.iter().map(on_line));
    let [readers, writers] = all.clone().fold(first, |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
    let is_even =
        all.clone().all(|it| it[1] == writers && (it[0] == readers || readers <= writers));
    // Writers mostly read as well, which is not worth saying.
    let readers = (readers > writers).then(|| count(readers, "reader"));
    match join(readers.into_iter().chain((writers > 0).then(|| count(writers, "writer")))) {
        users if users.is_empty() && places.iter().any(|it| is_used(it)) => {
            "used on other lines".into()
        }
        users if users.is_empty() || places.len() == 1 || is_opaque(places[0]) => users,
        users if is_even => users + " each",
        users => format!("up to {users} each"),
    }
}

/// The fields of the line, with runs of unused ones cut short.
pub fn line(subject: Subject) -> Option<Remark> {
    let mut fields = fields(subject);
    fields
        .retain(|it| !it.users.is_empty() || !it.places[0].field.as_deref().is_some_and(is_header));
    let runs = fields.chunk_by(|a, b| a.users.is_empty() && b.users.is_empty());
    let parts = runs.map(|run| match run {
        [field] if field.users.is_empty() => format!("{} {}", field.bytes(), field.name),
        [field] => format!("{} {} ({})", field.bytes(), field.name, field.users),
        _ => some_of(
            run.iter().map(|field| format!("{} {}", field.bytes(), field.name)).collect(),
            1,
        ),
    });
    let text = Vec::from_iter(parts).join(BETWEEN);
    let label = if subject.line_count() > 1 { "Costliest line" } else { "Line" };
    (!text.is_empty()).then(|| Remark::new(label, text))
}

/// Neighbouring members that belong together, or padding.
pub struct Run {
    pub bytes: Range<u64>,
    /// Empty for padding.
    pub members: Vec<String>,
    /// Runs of different groups must not share a line.
    pub group: Option<usize>,
}

impl Run {
    pub fn place(&self) -> String {
        spans(std::slice::from_ref(&self.bytes))
    }

    pub fn name(&self) -> String {
        let most = if self.group.is_some() { NAMED_IN_GROUP } else { 2 };
        match self.members.len() {
            0 => "padding".into(),
            all if all <= most + 1 => self.members.join(", "),
            _ => some_of(self.members.clone(), most),
        }
    }
}

pub fn runs(layout: &Arrangement) -> Vec<Run> {
    let end_of = |member: &PlacedMember| member.offset.saturating_add(member.size);
    let is_parted = |end: u64, next: &PlacedMember| {
        let gap = next.offset.saturating_sub(end);
        gap >= NOTABLE_GAP || (gap > 0 && (next.is_aligned || next.padding_before > 0))
    };
    let padding = |bytes| Run { bytes, members: Vec::new(), group: None };
    let (mut runs, mut end) = (Vec::new(), 0);
    for members in layout.members.chunk_by(|a, b| a.group == b.group && !is_parted(end_of(a), b)) {
        let first = &members[0];
        runs.extend(is_parted(end, first).then(|| padding(end..first.offset)));
        end = members.iter().map(end_of).fold(end, u64::max);
        let members = members.iter().map(|it| names::unqualified(&it.name)).collect();
        runs.push(Run { bytes: first.offset..end, members, group: first.group });
    }
    let rest = layout.size.saturating_sub(end);
    let is_padded = rest >= NOTABLE_GAP || (rest > 0 && layout.padding_at_end > 0);
    runs.extend(is_padded.then(|| padding(end..layout.size)));
    runs
}

/// `128 bytes`, with the alignment if the fix changes it.
pub fn size(layout: &NewLayout, arrangement: &Arrangement) -> String {
    match arrangement.alignment {
        same if same == layout.before.alignment => count(arrangement.size, "byte"),
        more => format!("{}, aligned to {}", count(arrangement.size, "byte"), thousands(more)),
    }
}

/// The types that a finding's fix lays out anew. Of one member there is no layout to show.
pub fn changed_types(finding: &Finding) -> Vec<&NewLayout> {
    let members =
        |it: &NewLayout| it.before.members.iter().filter(|member| !is_header(&member.name)).count();
    finding.fix.iter().flat_map(|fix| &fix.layout).filter(|it| members(it) > 1).collect()
}

/// A type's two layouts, with their labels. A JVM places fields as it sees fit.
pub fn sides<'a>(finding: &Finding, layout: &'a NewLayout) -> [(&'static str, &'a Arrangement); 2] {
    let new = if subject::is_java(finding) { "New, roughly" } else { "New" };
    [("Now", &layout.before), (new, &layout.after)]
}

/// A type's layout today, and under it the new one.
pub fn old_and_new(finding: &Finding, layout: &NewLayout) -> [Remark; 2] {
    let is_known = finding.type_name.as_ref() == Some(&layout.type_name);
    let name = match is_known && changed_types(finding).len() == 1 {
        true => String::new(),
        false => format!("{}: ", names::of_type(&layout.type_name)),
    };
    sides(finding, layout).map(|(label, arrangement)| {
        let mut runs = runs(arrangement);
        // With so many parts, the offsets show the padding more clearly than words.
        if runs.len() > MOST_RUNS_WITH_PADDING {
            runs.retain(|run| !run.members.is_empty());
        }
        let runs = Vec::from_iter(runs.iter().map(|run| format!("{} {}", run.place(), run.name())));
        Remark::new(label, format!("{name}{} ({})", runs.join(BETWEEN), size(layout, arrangement)))
    })
}
