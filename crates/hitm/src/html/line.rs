//! A cache line byte by byte and over time, with a lane for each function and thread.

use std::ops::Range;

use hitm_core::report::{Extent, Mark, Marks, Picture, ThreadLane, Usage};
use hitm_core::symbols::brief;
use hitm_support::text::wording::{count, ranges, thousands};
use maud::{Markup, Render, html};
use unicode_width::UnicodeWidthStr;

use super::text::Name;
use crate::phrases::layout::{self, Field};
use crate::phrases::recording::duration;
use crate::phrases::{Subject, clipped, names};

const MARKS_ON_THE_RULER: u64 = 8;
/// A finding's line has no more fields than bytes, unless unions overlap them.
const MOST_FIELDS: usize = 256;

pub fn picture(it: Subject, line_size: u64) -> Markup {
    let (marks, mut fields) = (it.marks(line_size), layout::fields(it));
    fields.truncate(MOST_FIELDS);
    if marks.is_none() && fields.is_empty() {
        return html! {};
    }
    let (step, picture) = (line_size / MARKS_ON_THE_RULER, it.usage.picture.as_ref());
    let ruler = html! {
        @for start in (0..MARKS_ON_THE_RULER).map(|mark| mark * step) {
            span style=(columns(start..start + step, line_size)) { (start) }
        }
    };
    html! {
        figure.line style={ "--cells:" (line_size) } {
            figcaption { (caption(it)) small { "at " (it.usage.address.to_string()) } (legend("written", "only read")) }
            (lane("ruler", "byte", ruler))
            (allocations(it.usage, line_size))
            // Plain variables are their own fields.
            @if let (Some(picture), true) = (picture, it.usage.layout.iter().any(|it| it.field.is_some())) { (objects(picture, line_size)) }
            @if !fields.is_empty() { (lane("boxes", "field", field_boxes(it, &fields, line_size))) }
            @if let Some(marks) = &marks { (lane("all", "all samples", bars(marks))) }
            (key(&fields))
            @if let Some(picture) = picture { (users(picture)) }
            @if marks.is_some() && it.usage.accesses.iter().any(|access| access.size.is_none()) {
                p.fact { "Where an instruction is unknown, only its first byte is marked." }
            }
        }
    }
}

fn caption(it: Subject) -> String {
    match it.line_count() {
        1 => "The cache line".into(),
        lines => format!("The costliest of {}", count(lines, "line")),
    }
}

fn legend(written: &str, read: &str) -> Markup {
    html! {
        span.legend {
            span { i.written {} (written) } span { i.read {} (read) } span { i.unseen {} "no sample" }
        }
    }
}

fn lane(class: &str, label: impl Render, track: Markup) -> Markup {
    html! { .lane.(class) { span.who { (label) } .track { (track) } } }
}

fn columns(cells: Range<u64>, all: u64) -> String {
    format!("grid-column:{}/{}", cells.start.min(all - 1) + 1, cells.end.min(all) + 1)
}

fn bars(marks: &Marks) -> Markup {
    html! {
        @for (cells, mark) in marks.runs() {
            i.(if mark == Mark::Written { "written" } else { "read" })
                style=(columns(cells, marks.0.len() as u64)) {}
        }
    }
}

/// A box with a name, or with what stands `instead` wherever the name does not fit.
fn labelled(class: &str, cells: Range<u64>, all: u64, name: &str, instead: &str) -> Markup {
    let name = clipped(name);
    let style =
        format!("{};--long:{};--short:{}", columns(cells, all), name.width(), instead.len());
    html! { span.box.(class) style=(style) title=(name) { b { (name) } u { (instead) } } }
}

/// The heap's own bounds, which hold where no type is known.
fn allocations(usage: &Usage, line_size: u64) -> Markup {
    let boxes = html! {
        @for object in usage.objects.iter().take(MOST_FIELDS) {
            @let in_line = |address: u64| address.saturating_sub(usage.address.0);
            @let bytes = in_line(object.start.0)..in_line(object.start.0.saturating_add(object.size));
            @let class = if object.start >= usage.address { "begins" } else { "continues" };
            (labelled(class, bytes, line_size, &count(object.size, "byte"), ""))
        }
    };
    html! { @if !usage.objects.is_empty() { (lane("boxes objects", "allocation", boxes)) } }
}

/// Where objects begin, and the elements of their arrays.
fn objects(picture: &Picture, line_size: u64) -> Markup {
    let band = |label, are_elements| {
        let extents = picture.objects.iter().filter(|it| it.is_element == are_elements);
        let boxes = Vec::from_iter(extents.take(MOST_FIELDS).map(
            |Extent { offset, size, name, begins, .. }| {
                let index = name.rfind('[').filter(|_| are_elements).map_or("", |at| &name[at..]);
                let (class, bytes) = (
                    if *begins { "begins" } else { "continues" },
                    *offset..offset.saturating_add(*size),
                );
                labelled(class, bytes, line_size, &names::of_type(name), &clipped(index))
            },
        ));
        html! { @if !boxes.is_empty() { (lane("boxes objects", label, html! { @for it in boxes { (it) } })) } }
    };
    html! { (band("object", false)) (band("element", true)) }
}

/// What stands for a field in a box that is too small for its name: `a` to `z`, then `aa`.
fn letter(position: usize) -> String {
    let last = char::from(b'a' + (position % 26) as u8);
    (position / 26).checked_sub(1).map(letter).unwrap_or_default() + &last.to_string()
}

fn field_boxes(it: Subject, fields: &[Field], line_size: u64) -> Markup {
    let mut places = Vec::from_iter(fields.iter().enumerate().flat_map(|(position, field)| {
        field.places.iter().map(move |place| (layout::bytes_of(place), position, *place))
    }));
    // Of the members of a union, one has the box: a used one if there is any.
    places.sort_by_key(|(bytes, position, _)| (fields[*position].users.is_empty(), bytes.start));
    let mut taken = Vec::<Range<u64>>::new();
    places.retain(|(bytes, ..)| {
        let is_free = taken.iter().all(|it| it.end <= bytes.start || bytes.end <= it.start);
        taken.extend(is_free.then(|| bytes.clone()));
        is_free && bytes.start < line_size
    });
    places.dedup_by(|(next, other, place), (kept, position, _)| {
        let is_joined = other == position && next.start == kept.end && layout::is_opaque(place);
        kept.end = if is_joined { next.end } else { kept.end };
        is_joined
    });
    html! {
        @for (bytes, position, place) in places {
            @let path = names::of_field(it, place);
            @let name = path.rsplit_once('.').filter(|it| !it.1.is_empty() && !layout::is_opaque(place)).map_or(&*path, |it| it.1);
            @let class = if fields[position].users.is_empty() { "unused" } else { "used" };
            (labelled(class, bytes, line_size, name, &letter(position)))
        }
    }
}

fn key(fields: &[Field]) -> Markup {
    html! {
        @if !fields.is_empty() {
            ul.key {
                @for (position, field) in fields.iter().enumerate() {
                    li.unused[field.users.is_empty()] {
                        u { (letter(position)) }
                        span { code { (Name(&field.name)) } " " (field.bytes()) @if !field.users.is_empty() { ", " (field.users) } }
                    }
                }
            }
        }
    }
}

fn users(picture: &Picture) -> Markup {
    let mut alike = Vec::<Vec<&ThreadLane>>::new();
    for thread in &picture.threads {
        match alike.iter_mut().find(|threads| threads[0].bytes == thread.bytes) {
            Some(threads) => threads.push(thread),
            None => alike.push(vec![thread]),
        }
    }
    html! {
        .lanes {
            @for it in &picture.functions { (lane("function", html! { code { (Name(&brief(&it.function))) } }, bars(&it.bytes))) }
        }
        .lanes {
            @for threads in alike { (lane("thread", Name(&label(&threads, picture)), bars(&threads[0].bytes))) }
            (other_threads(picture))
        }
    }
}

/// A name that all threads have tells none apart.
fn label(threads: &[&ThreadLane], picture: &Picture) -> String {
    let name =
        threads[0].name.as_ref().filter(|_| threads.iter().all(|it| it.name == threads[0].name));
    let name = name.filter(|_| picture.threads.iter().any(|it| it.name != threads[0].name));
    let who = match ranges(threads.iter().map(|thread| thread.tid.0)) {
        tid if threads.len() == 1 => format!("thread {tid}"),
        tids if tids.contains(',') => count(threads.len() as u64, "thread"),
        tids => format!("threads {tids}"),
    };
    name.map_or(who.clone(), |name| format!("{who} ({name})"))
}

fn other_threads(picture: &Picture) -> Markup {
    let rest = picture.thread_count.saturating_sub(picture.threads.len() as u64);
    html! { @if rest > 0 { p.fact { "These are the busiest of " (thousands(picture.thread_count)) " threads." } } }
}

/// Which thread owned the line when.
pub fn owners(it @ Subject { usage, .. }: Subject, seconds: Option<f64>) -> Markup {
    let Some((picture, seconds)) = usage.picture.as_ref().zip(seconds) else { return html! {} };
    let threads = Vec::from_iter(picture.threads.iter().filter(|it| !it.over_time.0.is_empty()));
    html! {
        @if let Some(first) = threads.first() {
            figure.owners style={ "--cells:" (first.over_time.0.len()) } {
                figcaption {
                    "Who owned the " @if it.line_count() > 1 { "costliest " } "line when"
                    (legend("owned it, to write", "read it"))
                }
                @for &thread in &threads { (lane("thread", Name(&label(&[thread], picture)), bars(&thread.over_time))) }
                (lane("axis", "", html! { span { "0" } span { (duration(seconds)) } }))
                p.fact { "Where a writer shares a column with others, the line changed hands in that time." }
                (other_threads(picture))
            }
        }
    }
}
