//! Who writes what, and who pays for it.

use std::collections::BTreeSet;

use hitm_core::Tid;
use hitm_core::report::{Fold, Parties, TRIFLE, Usage, Verdict};
use hitm_core::symbols::brief;
use hitm_support::text::wording::{nodes, percent, thousands};

use super::names::{self, quoted};
use super::{Remark, Subject, some_of};

/// A second field's readers are named if they pay this much of what the first's do.
const COMPARABLE: f64 = 0.5;

/// A sentence or two, if there are accesses to tell of.
pub fn tell(it: Subject) -> Option<Remark> {
    let parties = it.usage.parties();
    let sentences = match (it.usage.verdict, &parties.writers[..], parties.readers.first()) {
        (Verdict::RemoteMemory, _, reader) => [remote(it.usage, reader), None],
        (_, [], None) => return None,
        (_, [], Some(reader)) => {
            [Some(act(it, reader, "read")), Some("no write was sampled".into())]
        }
        (verdict, writers, _) if verdict.is_contended() => {
            [Some(who_writes(it, writers)), who_pays(it, &parties)]
        }
        (_, writers, reader) => {
            [Some(who_writes(it, writers)), reader.map(|reader| act(it, reader, "read"))]
        }
    };
    let sentences = Vec::from_iter(sentences.iter().flatten().map(|it| as_sentence(it)));
    (!sentences.is_empty()).then(|| Remark::new("", sentences.join(" ")))
}

fn as_sentence(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

fn remote(usage: &Usage, reader: Option<&Fold>) -> Option<String> {
    let users = match &usage.user_nodes[..] {
        [] => "threads".into(),
        users => format!("threads on {}", nodes(users)),
    };
    let home = usage.home_node.map_or("another node".into(), |node| format!("node {node}"));
    Some(format!("{users} load it from the memory of {home}, in {}", functions(reader?)))
}

/// `8 threads write refs in conn_get`.
fn act(it: Subject, fold: &Fold, verb: &str) -> String {
    let threads = if verb == "read" { fold.threads() } else { fold.writers() };
    let subject = match threads.len() as u64 {
        0 => format!("threads {verb}"),
        1 => format!("one thread {verb}s"),
        many => format!("{} threads {verb}", thousands(many)),
    };
    format!("{subject} {}", data_in_functions(it, fold))
}

fn data_in_functions(it: Subject, fold: &Fold) -> String {
    format!("{} in {}", data(it, fold), functions(fold))
}

fn data(it: Subject, fold: &Fold) -> String {
    let (name, bytes) = (names::of_fold(it, fold), it.bytes(fold));
    match it.line_count() {
        _ if !name.is_empty() => quoted(&name),
        1 if bytes.is_empty() || bytes.ends_with("..") => "the line".into(),
        1 if bytes.contains(['-', ',']) => format!("bytes {bytes}"),
        1 => format!("byte {bytes}"),
        _ => "these lines".into(),
    }
}

fn functions(fold: &Fold) -> String {
    let mut seen = BTreeSet::new();
    let names = fold.functions().into_iter().map(|function| quoted(&brief(function)));
    match &Vec::from_iter(names.filter(|name| seen.insert(name.clone())))[..] {
        [first, second, _, ..] => format!("{first}, {second} and elsewhere"),
        few => few.join(" and "),
    }
}

fn who_writes(it: Subject, writers: &[Fold]) -> String {
    let (first, second) = (&writers[0], writers.get(1));
    let start = act(it, first, "write");
    let Some(second) = second else { return start };
    let (threads, other_threads) = (first.writers(), second.writers());
    let has_same_code = functions(first) == functions(second);
    match (threads.len(), other_threads.len()) {
        _ if threads == other_threads && data(it, first) == data(it, second) => start,
        _ if threads == other_threads && has_same_code => {
            let (one, other) = (data(it, first), data(it, second));
            start.replacen(&one, &format!("{one} and {other}"), 1)
        }
        _ if threads == other_threads => format!("{start}, and {}", data_in_functions(it, second)),
        (1, 1) => format!("{start}, and another writes {}", data_in_functions(it, second)),
        _ => format!("{start}, and {}", act(it, second, "write")),
    }
}

fn who_pays(it: Subject, Parties { writers, readers, .. }: &Parties) -> Option<String> {
    let writing = BTreeSet::<Tid>::from_iter(writers.iter().flat_map(Fold::writers)).len();
    let own: f64 = writers.iter().map(Fold::share).sum();
    let readers = Vec::from_iter(readers.iter().filter(|it| it.share() > 0.0).take(2));
    let Some(reader) = readers.first() else {
        return match it.usage.verdict {
            _ if writing == 1 => None,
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
        name => name,
    };
    let who = match reader.threads().len() as u64 {
        0 => "the threads that read".into(),
        1 => "the thread that reads".into(),
        many => format!("the {} threads that read", thousands(many)),
    };
    let (code, cost) = (functions(reader), percent(reader.share()));
    let mut slowed = vec![format!("{who} {} in {code} ({cost})", object(reader))];
    let other = readers.get(1).filter(|other| {
        other.share() >= reader.share() * COMPARABLE && data(it, other) != data(it, reader)
    });
    slowed.extend(
        other.map(|fold| format!("reads of {} ({})", data(it, fold), percent(fold.share()))),
    );
    if writing > 1 && own > reader.share() {
        let slowed = some_of(slowed, usize::MAX);
        return Some(format!("they wait for each other ({}), and slow {slowed}", percent(own)));
    }
    if own >= TRIFLE {
        let who = if writing == 1 { "the writer itself" } else { "the writers themselves" };
        slowed.push(format!("{who} ({})", percent(own)));
    }
    Some(format!("that slows {}", some_of(slowed, usize::MAX)))
}
