//! A type's new layout beside the old.

use hitm_core::report::{Arrangement, Finding, NewLayout};
use hitm_support::text::wording::{file_name, share};
use maud::{Markup, html};

use super::text::Name;
use crate::phrases::layout::{self, Run};
use crate::phrases::names;

/// Groups take this many colours in turn. Their numbers tell them apart.
const COLOURS: usize = 4;

pub fn old_and_new(finding: &Finding) -> Markup {
    html! {
        @for changed in layout::changed_types(finding) {
            figure.layouts {
                figcaption {
                    span { "The new layout of " code { (Name(&names::of_type(&changed.type_name))) } }
                    @if let Some(declared) = &changed.declared { small { (Name(file_name(declared))) } }
                }
                .sides { @for (label, it) in layout::sides(finding, changed) { (side(label, changed, it)) } }
                @if changed.after.members.iter().any(|member| member.group.is_some_and(|it| it > 0)) {
                    p.fact { "Members of different groups must not share a line." }
                }
            }
        }
    }
}

fn class(run: &Run) -> String {
    match run.group {
        Some(group) => format!("group-{}", group % COLOURS),
        None if run.members.is_empty() => "padding".into(),
        None => "anywhere".into(),
    }
}

/// A bar, to the same scale on both sides, and its parts in words.
fn side(label: &str, changed: &NewLayout, arrangement: &Arrangement) -> Markup {
    let (runs, scale) = (layout::runs(arrangement), changed.before.size.max(changed.after.size));
    let percent = |bytes: u64| format!("{:.2}%", share(bytes.min(scale), scale) * 100.0);
    html! {
        div {
            p { b { (label) } " " span.faint { (layout::size(changed, arrangement)) } }
            .scale aria-hidden="true" {
                @for run in &runs {
                    @let width = run.bytes.end.saturating_sub(run.bytes.start);
                    i.(class(run)) style={ "left:" (percent(run.bytes.start)) ";width:" (percent(width)) } {}
                }
            }
            table { @for run in &runs { tr.(class(run)) {
                td.number { (run.place()) }
                td.name { i {} (Name(&run.name())) }
                td.faint { @if let Some(group) = run.group { "group " (group.saturating_add(1)) } }
            } } }
        }
    }
}
