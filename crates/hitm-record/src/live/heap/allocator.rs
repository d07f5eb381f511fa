//! The allocation at an address, by all that can tell.

use std::ops::Range;

use hitm_recording::objects::LiveObject;

use super::classes::Classes;
use super::glibc::Glibc;
use super::pages::Pages;
use super::table::Table;
use crate::live::{Look, Region};

/// If neither kind was there, it is looked for again after this many nanoseconds.
const RETRY: u64 = 100_000_000;

/// What is at an address.
pub enum Found {
    Object(LiveObject),
    /// The allocator's own memory.
    Free,
    /// It is no memory that is understood, or it changed while it was read.
    Unsure,
    /// There was no time to tell.
    Later,
}

impl Found {
    pub fn rounded(bytes: Range<u64>) -> Self {
        let (start, size) = (bytes.start, bytes.end - bytes.start);
        Self::Object(LiveObject { start, size, is_rounded: true, ..LiveObject::default() })
    }

    pub fn object(self) -> Option<LiveObject> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }
}

#[derive(Default)]
pub struct Allocator {
    glibc: Option<Glibc>,
    table: Option<Table>,
    classes: Classes,
    next_detection: u64,
}

impl Allocator {
    /// Whether any object can be found. A process that has only just started may have no heap yet.
    pub fn detect(&mut self, pages: &mut Pages, now: u64) -> bool {
        if self.glibc.is_none() && now >= self.next_detection {
            // What is hot in a Java VM is its own, and would be searched for in vain.
            let is_java = pages.process.maps.iter().any(|it| it.file_name_starts_with("libjvm."));
            self.glibc = Glibc::detect(pages).filter(|_| !is_java);
            self.next_detection = now + RETRY;
            self.table = self.table.take().or_else(|| Table::detect(pages));
        }
        self.glibc.is_some() || self.table.is_some()
    }

    /// The first allocation that overlaps some bytes of one page, without its class.
    pub fn first_in(&mut self, pages: &mut Pages, bytes: Range<u64>, look: &Look) -> Found {
        if bytes.is_empty() || !pages.process.region(bytes.start).is_some_and(Region::may_be_heap) {
            return Found::Free;
        }
        let found =
            self.glibc.as_mut().map_or(Found::Unsure, |it| it.first_in(pages, &bytes, look));
        match (found, &self.table) {
            (Found::Object(chunk), Some(table)) => match table.at(pages, chunk.start) {
                // The bytes that rounding added are part of no object.
                Some(it) if it.end() <= bytes.start => {
                    self.first_in(pages, chunk.end()..bytes.end, look)
                }
                logged => Found::Object(logged.filter(|it| it.size <= chunk.size).unwrap_or(chunk)),
            },
            (found @ (Found::Unsure | Found::Later), Some(table)) => {
                table.first_in(pages, &bytes).map_or(found, Found::Object)
            }
            (found, _) => found,
        }
    }

    /// The same, with its class.
    pub fn first_object_in(&mut self, pages: &mut Pages, bytes: Range<u64>, look: &Look) -> Found {
        let found = self.first_in(pages, bytes, look);
        self.with_class(pages, found)
    }

    /// What is now where an object was.
    pub fn successor(&mut self, pages: &mut Pages, object: &LiveObject, look: &Look) -> Found {
        let table = self.table.as_ref().filter(|_| !object.is_rounded);
        match table.and_then(|table| table.at(pages, object.start)) {
            Some(logged) => self.with_class(pages, Found::Object(logged)),
            None => self.first_object_in(pages, object.start..object.start + 1, look),
        }
    }

    fn with_class(&mut self, pages: &mut Pages, mut found: Found) -> Found {
        if let Found::Object(object) = &mut found {
            self.classes.describe(pages, object);
        }
        found
    }
}
