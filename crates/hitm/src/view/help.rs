//! The keys. Where `perf c2c report` or `perf report` has one for the job, it is theirs.

use super::page::Page;
use crate::phrases::Remark;

const KEYS: [(&str, &str); 16] = [
    ("Up Down j k", "move; also PgUp PgDn Space Home End g G"),
    ("Enter d Right", "open the row: finding, line, access, code"),
    ("q Esc Left", "go back; on a first screen, q quits"),
    ("Tab", "switch between findings, lines and functions"),
    ("a", "source and disassembly of the row's costliest access"),
    ("f", "in the code, show the source of the next inlined function"),
    ("e +", "all details of the row, with call chains"),
    ("n", "the row's samples by user node and home node"),
    ("/", "keep the rows that have some text; Esc shows all again"),
    ("o", "sort by the next column"),
    ("O", "sort the other way"),
    ("s", "give names the whole width"),
    ("i", "the recording, its warnings and its notes"),
    ("? h F1", "this help"),
    ("Ctrl-Z", "suspend"),
    ("Q Ctrl-C", "quit"),
];

pub fn page() -> Page {
    let remark = |(keys, job)| Remark::new(format!("{keys:>14}"), job);
    Page::new("Keys", KEYS.map(remark).into())
}
