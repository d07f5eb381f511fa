//! The allocation at an address, by all that can tell.

use std::ops::Range;

use hitm_recording::objects::LiveObject;

use super::classes::Classes;
use super::glibc::Glibc;
use super::pages::Pages;
use super::table::Table;
use crate::live::Look;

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
            // A Java VM's own notes say more of what it allocates.
            let is_java = pages.process.maps.iter().any(|it| it.file_name_starts_with("libjvm."));
            self.glibc = Glibc::detect(pages).filter(|_| !is_java);
            self.next_detection = now + RETRY;
            self.table = self.table.take().or_else(|| Table::detect(pages));
        }
        self.glibc.is_some() || self.table.is_some()
    }

    /// Only where it is, and who made it.
    pub fn allocation(&mut self, pages: &mut Pages, address: u64, look: &Look) -> Found {
        if !pages.process.region(address).is_some_and(|region| region.may_be_heap()) {
            return Found::Free;
        }
        let chunk = self.glibc.as_mut().map_or(Found::Unsure, |it| it.find(pages, address, look));
        let logged = self.table.as_ref().and_then(|table| table.find(pages, address));
        match (chunk, logged) {
            (Found::Object(chunk), Some(logged)) if logged.start == chunk.start => {
                Found::Object(logged)
            }
            (Found::Unsure | Found::Later, Some(logged)) => Found::Object(logged),
            // The bytes that rounding added are part of no object.
            (Found::Object(chunk), None) if self.is_logged(pages, chunk.start) => Found::Free,
            (chunk, _) => chunk,
        }
    }

    fn is_logged(&self, pages: &mut Pages, start: u64) -> bool {
        let logged = self.table.as_ref().and_then(|table| table.find(pages, start));
        logged.is_some_and(|object| object.start == start)
    }

    /// The allocation, with its class.
    pub fn object(&mut self, pages: &mut Pages, address: u64, look: &Look) -> Found {
        let mut found = self.allocation(pages, address, look);
        if let Found::Object(object) = &mut found {
            self.classes.describe(pages, object);
        }
        found
    }
}
