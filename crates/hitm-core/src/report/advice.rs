//! What to change, as values and in words. Code and names stand between backticks.

use std::fmt;

use hitm_recording::Node;
use hitm_support::text::wording::percent;
use hitm_symbols::naming::Language;
use serde::Deserialize;

use super::separation::{Separation, alignment, listed};

/// Less true sharing than this is not worth a word.
const NOTABLE_REMAINDER: f64 = 0.05;

/// What to do about a finding. It displays as a few sentences, and JSON holds those.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
#[non_exhaustive]
pub enum Advice {
    /// Move falsely shared data apart.
    Separate {
        /// How, the most useful step first.
        by: Vec<Separation>,
        /// The bytes that keep two things apart: the line size, or twice that.
        distance: u64,
        /// Whose idiom to use.
        language: Option<Language>,
        /// The share of the cost that should go.
        removes: f64,
        /// The share that is true sharing.
        remains: f64,
        /// Whether the data is in shared memory or a mapped file.
        is_shared: bool,
    },
    /// Change nothing.
    Leave {
        /// The share of all time that a change would save.
        gain: f64,
    },
    /// Align a lock or an atomic that lies across two lines.
    AlignCrossing {
        /// Its name.
        name: Option<String>,
        /// Whether it is a lock.
        is_lock: bool,
        /// The line size.
        line: u64,
        /// Whose idiom to use.
        language: Option<Language>,
    },
    /// Store to a flag only if that changes it.
    TestBeforeStore {
        /// The code that stores.
        set_in: Vec<String>,
        /// Whose idiom to use.
        language: Option<Language>,
    },
    /// Copy a counting pointer less often.
    PassReference {
        /// Its type.
        pointer: String,
        /// The code that changes the count.
        copied_in: Vec<String>,
    },
    /// Write truly shared data less often.
    Shard {
        /// The code that writes it the most.
        written_in: Option<String>,
        /// Whether its writers store to it without reading it.
        is_only_set: bool,
        /// Whether they change it in place, as they would a count.
        is_updated: bool,
        /// Whose idiom to use.
        language: Option<Language>,
    },
    /// Take a lock less often.
    SplitLock {
        /// The code that pays the most to take it.
        taken_in: Option<String>,
    },
    /// Keep one thread's data out of a pair of lines that others use.
    AlignToPair,
    /// Keep memory and its users, whose nodes are unknown, together.
    OneNode,
    /// Bind memory to the first node, or move its users to the second.
    Bind(Node, Option<Node>),
    /// Split or interleave memory that one node holds and several use.
    Interleave,
    /// Split or copy memory that several nodes hold and use.
    Replicate,
    /// The samples are too few to take a side.
    RecordLonger,
    /// A latency filter may have dropped the writes.
    RecordUnfiltered,
    /// The writer may be outside the recording.
    RecordEverything,
    /// The samples have no threads.
    RecordThreads,
    /// The words of a saved report.
    Saved(String),
}

impl From<String> for Advice {
    fn from(text: String) -> Self {
        Self::Saved(text)
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Advice::*;
        let end = match self {
            Separate { by, distance, language, removes, remains, is_shared } => {
                for (number, step) in by.iter().enumerate() {
                    let also = if number > 0 { "Also " } else { "" };
                    write!(f, "{also}{} ", step.in_words(*distance, *language))?;
                }
                write!(f, "That should end {} of the contention", rounded(*removes))?;
                if *remains >= NOTABLE_REMAINDER {
                    write!(f, "; {} is true sharing, and remains", percent(*remains))?;
                }
                match is_shared {
                    true => {
                        ". It is in shared memory or a mapped file: rebuild every program that uses it, and convert what is stored."
                    }
                    false => ".",
                }
            }
            Leave { gain } => {
                return write!(
                    f,
                    "leave it. Moving the data apart would save {} of the sampled time.",
                    percent(*gain)
                );
            }
            AlignCrossing { name, is_lock, line, language } => {
                let (kind, effect) = match is_lock {
                    true => ("lock", "each use moves both"),
                    false => ("atomic", "each operation locks both, even with one thread"),
                };
                let name =
                    name.as_ref().map_or(format!("this {kind}"), |it| format!("the {kind} `{it}`"));
                let to = alignment(*language, *line);
                return match is_lock {
                    true => write!(
                        f,
                        "{name} lies across two lines, so {effect}. Align it to {to}. It stays one lock, so shard or batch it too."
                    ),
                    false => write!(
                        f,
                        "{name} crosses the end of a line, so {effect}. Align it to its size, and pack nothing that holds it."
                    ),
                };
            }
            TestBeforeStore { set_in, language } => {
                let test = match language {
                    Some(Language::Rust) => "if !flag.load(Relaxed) { flag.store(true, Relaxed) }",
                    Some(Language::Go) => "if !flag { flag = true }",
                    _ => "if (flag != value) flag = value",
                };
                return write!(
                    f,
                    "test before storing{}, as in `{test}`. A store takes the line even if it changes nothing, so this helps as often as the value is already set.",
                    places(" in", set_in)
                );
            }
            PassReference { pointer, copied_in } => {
                let reference =
                    match pointer.strip_prefix("Arc<").and_then(|it| it.strip_suffix('>')) {
                        Some(inner) => format!("&{inner}"),
                        None => format!("const {pointer}&"),
                    };
                return write!(
                    f,
                    "pass a reference (`{reference}`) and do not copy the `{pointer}`{}. Each copy and each drop writes its count; padding will not help.",
                    places(" in", copied_in)
                );
            }
            Shard { written_in, is_only_set, is_updated, language } => {
                write!(
                    f,
                    "padding will not help: shard or batch it, so that threads write it less often{}.",
                    places(", above all in", written_in.as_slice())
                )?;
                match language {
                    _ if *is_only_set => {
                        " If the stores mostly change nothing, test before storing."
                    }
                    _ if !is_updated => "",
                    Some(Language::Java) => " For a count, use a `LongAdder`.",
                    Some(Language::Go) => {
                        " For a count, keep one in each goroutine and add them up."
                    }
                    _ => " For a count, keep one in each thread and add them up.",
                }
            }
            SplitLock { taken_in } => {
                return write!(
                    f,
                    "padding will not help: shard or batch it, so that threads take the same lock less often{}.",
                    places(", above all in", taken_in.as_slice())
                );
            }
            AlignToPair => {
                "align this data to 128 bytes, away from what other threads use in the next line."
            }
            OneNode => {
                "keep these threads and this memory on one node (numactl --cpunodebind, --membind)."
            }
            Bind(user, home) => {
                let or_move =
                    home.map(|home| format!(", or run them on node {home}")).unwrap_or_default();
                return write!(
                    f,
                    "bind it to node {user} (numactl --membind={user}), or let the threads there touch it first{or_move}."
                );
            }
            Interleave => {
                "several nodes use it, so moving it only shifts the cost. Split it by node, each part touched first by its users, or interleave it (numactl --interleave=all) to spread the load."
            }
            Replicate => {
                "several nodes use it. Split it by node, each part touched first by its users, or keep a copy on each node."
            }
            RecordLonger => {
                "record for longer before changing anything: these samples cannot tell whether moving the data apart would help."
            }
            RecordUnfiltered => {
                "record without the latency filter, which drops most stores, to see whether anything writes meanwhile."
            }
            RecordEverything => {
                "find its writer: record the whole machine (hitm record -a), or for longer."
            }
            RecordThreads => "record with --switch-events, so that each sample has its thread.",
            Saved(text) => text,
        };
        f.write_str(end)
    }
}

/// An estimate has no second digit to give.
fn rounded(share: f64) -> String {
    match (share * 20.0).round() as u32 * 5 {
        100.. => "nearly all".into(),
        percent => format!("about {percent}%"),
    }
}

fn places(preposition: &str, code: &[String]) -> String {
    if code.is_empty() { String::new() } else { format!("{preposition} {}", listed(code)) }
}
