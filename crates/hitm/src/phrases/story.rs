//! Who writes what, and who pays for it.

use std::collections::BTreeSet;

use hitm_core::Tid;
use hitm_core::report::{Fold, Operation, Parties, TRIFLE, Verdict};
use hitm_core::symbols::brief;
use hitm_support::text::wording::{nodes, percent, thousands};

use super::names::{self, quoted};
use super::{Remark, Subject, some_of};

/// A second field's readers are named if they pay this much of what the first's do.
const COMPARABLE: f64 = 0.5;
/// A lock's taker is not named if it costs less than this much of what the first does.
const MINOR: f64 = 0.05;

/// A sentence or two, if there are accesses to tell of.
pub fn tell(it: Subject) -> Option<Remark> {
    let parties = it.usage.parties();
    let sentences = match (it.usage.verdict, &parties.writers[..], parties.readers.first()) {
        (Verdict::RemoteMemory, _, reader) => [remote(it, reader), None],
        (_, [], None) => return None,
        (_, [], Some(reader)) => {
            [Some(act_in_code(it, reader)), Some("no write was sampled".into())]
        }
        (verdict, writers, _) if verdict.is_contended() => {
            [Some(who_writes(it, writers)), who_pays(it, &parties)]
        }
        (_, writers, reader) => {
            [Some(who_writes(it, writers)), reader.map(|reader| act_in_code(it, reader))]
        }
    };
    let sentences = Vec::from_iter(sentences.iter().flatten().map(|it| as_sentence(it)));
    (!sentences.is_empty()).then(|| Remark::new("", sentences.join(" ")))
}

fn as_sentence(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

fn remote(it @ Subject { usage, .. }: Subject, reader: Option<&Fold>) -> Option<String> {
    let users = match &usage.user_nodes[..] {
        [] => "threads".into(),
        users => format!("threads on {}", nodes(users)),
    };
    let home = usage.home_node.map_or("another node".into(), |node| format!("node {node}"));
    Some(format!("{users} load it from the memory of {home}, in {}", code(it, reader?)))
}

fn verb(fold: &Fold) -> &'static str {
    match fold.operation() {
        _ if fold.is_lock() => "take",
        Operation::Read => "read",
        _ => "write",
    }
}

/// The threads that do what its verb says.
fn actors(fold: &Fold) -> BTreeSet<Tid> {
    Some(fold.writers()).filter(|writers| !writers.is_empty()).unwrap_or_else(|| fold.threads())
}

/// `8 threads write refs`.
fn act(it: Subject, fold: &Fold) -> String {
    let (verb, data) = (verb(fold), data(it, fold));
    match actors(fold).len() as u64 {
        0 => format!("threads {verb} {data}"),
        1 => format!("one thread {verb}s {data}"),
        many => format!("{} threads {verb} {data}", thousands(many)),
    }
}

fn act_in_code(it: Subject, fold: &Fold) -> String {
    format!("{} in {}", act(it, fold), code(it, fold))
}

/// A lock's takers tell more than the wrappers that they call.
fn code(it: Subject, fold: &Fold) -> String {
    let takers = it.takers().iter().filter(|taker| taker.share >= it.takers()[0].share * MINOR);
    let takers = Vec::from_iter(takers.map(|it| it.frame.function.as_deref().unwrap_or(&it.code)));
    let functions = if fold.is_lock() && !takers.is_empty() { takers } else { fold.functions() };
    let mut seen = BTreeSet::new();
    let names = functions.into_iter().map(|function| quoted(&brief(function)));
    match &Vec::from_iter(names.filter(|name| seen.insert(name.clone())))[..] {
        [first, second, _, ..] => format!("{first}, {second} and elsewhere"),
        few => few.join(" and "),
    }
}

fn data(it: Subject, fold: &Fold) -> String {
    let (name, bytes) = (names::of_fold(it, fold), it.bytes(fold));
    match it.line_count() {
        _ if fold.costliest().opaque_name().is_some() => in_words(&name),
        _ if !name.is_empty() => quoted(&name),
        1 if fold.is_lock() && it.usage.verdict == Verdict::TrueSharing => "a lock".into(),
        _ if fold.is_lock() => "locks".into(),
        1 if bytes.is_empty() || bytes.ends_with("..") => "the line".into(),
        1 if bytes.contains(['-', ',']) => format!("bytes {bytes}"),
        1 => format!("byte {bytes}"),
        _ => "these lines".into(),
    }
}

/// Of a name such as `monitor of Account`, only the end is code.
fn in_words(name: &str) -> String {
    match [" of a ", " of "].into_iter().find_map(|of| Some((of, name.split_once(of)?))) {
        Some((of, (part, whole))) => format!("the {part}{of}{}", quoted(whole)),
        None => format!("a {}", quoted(name)),
    }
}

fn who_writes(it: Subject, writers: &[Fold]) -> String {
    let (first, place) = (&writers[0], code(it, &writers[0]));
    let Some(second) = writers.get(1) else { return act_in_code(it, first) };
    let (threads, other_threads) = (actors(first), actors(second));
    let (object, is_one) = (data(it, second), threads.len() == 1);
    let is_same = object == data(it, first);
    let more = match threads == other_threads {
        true if is_same => return act_in_code(it, first),
        true if verb(first) == verb(second) => object,
        true => format!("{}{} {object}", verb(second), if is_one { "s" } else { "" }),
        false if is_one && other_threads.len() == 1 => {
            let object = if is_same && object == "these lines" { "them" } else { &object };
            format!("another {}s {object}", verb(second))
        }
        false => act(it, second),
    };
    match code(it, second) {
        same if same == place => format!("{} and {more} in {place}", act(it, first)),
        other => format!("{} in {place}, and {more} in {other}", act(it, first)),
    }
}

fn who_pays(it: Subject, Parties { writers, readers, .. }: &Parties) -> Option<String> {
    let all_writers = BTreeSet::<Tid>::from_iter(writers.iter().flat_map(Fold::writers));
    let writing = all_writers.len();
    let own: f64 = writers.iter().map(Fold::share).sum();
    let readers = Vec::from_iter(readers.iter().filter(|it| it.share() > 0.0).take(2));
    let Some(reader) = readers.first() else {
        return match it.usage.verdict {
            // The others' reads are in the writer's own function, and folded with its writes.
            _ if writing == 1 => match writers[0].threads().len().saturating_sub(1) as u64 {
                0 => None,
                1 => Some("that slows another thread that reads it there".into()),
                many => Some(format!("that slows {} others that read it there", thousands(many))),
            },
            Verdict::FalseSharing => {
                Some("they use different bytes, but take the whole line from each other".into())
            }
            _ => Some("they wait for each other".into()),
        };
    };
    let object = |fold: &Fold| match data(it, fold) {
        name if writers.len() == 1 && name.starts_with('`') && name == data(it, &writers[0]) => {
            "it".into()
        }
        name if name == "these lines" => "them".into(),
        name => name,
    };
    let who = |reader: &Fold| match reader.threads().len() as u64 {
        0 => "the threads that read".into(),
        1 => "the thread that reads".into(),
        many => format!("the {} threads that read", thousands(many)),
    };
    let place = match code(it, reader) {
        same if writers.iter().take(2).all(|writer| code(it, writer) == same) => "there".into(),
        other => format!("in {other}"),
    };
    let read = format!("{} {place} ({})", object(reader), percent(reader.share()));
    // Whoever comes to write pays at its first access to the line, whichever bytes that is to.
    let are_writers = writing > 1 && reader.threads().is_subset(&all_writers);
    if it.usage.verdict == Verdict::TrueSharing && are_writers {
        return Some(match own >= TRIFLE {
            true => format!("they wait for each other ({}), also to read {read}", percent(own)),
            false => format!("they wait for each other to read {read}"),
        });
    }
    let mut slowed = vec![format!("{} {read}", who(reader))];
    let other = readers.get(1).filter(|other| {
        other.share() >= reader.share() * COMPARABLE && data(it, other) != data(it, reader)
    });
    if let Some(other) = other {
        let read = format!("{} ({})", data(it, other), percent(other.share()));
        match other.threads() == reader.threads() {
            true => slowed[0] += &format!(" and {read}"),
            false => slowed.push(format!("{} {read}", who(other))),
        }
    }
    if writing > 1 && own > reader.share() {
        let slowed = some_of(slowed, usize::MAX);
        return Some(format!("they wait for each other ({}), and slow {slowed}", percent(own)));
    }
    if own >= TRIFLE {
        let who = if writing == 1 { "the writer itself" } else { "the writers themselves" };
        slowed.push(format!("{who} ({})", percent(own)));
    }
    let are_elements = it.usage.verdict == Verdict::FalseSharing && object(reader) == "it";
    let though = if are_elements { ", though they use different bytes" } else { "" };
    Some(format!("that slows {}{though}", some_of(slowed, usize::MAX)))
}
