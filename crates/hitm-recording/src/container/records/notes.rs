//! What hitm's own recorder adds to the kernel's records.
//!
//! A note is a record of the obsolete type `EVENT_TYPE`, which perf skips. Its body is
//! [`MAGIC`], a version, a kind, and that kind's fields. In a file that perf wrote, the notes
//! come after perf's last section instead, where it does not look.

use super::size_limit::MARK_SIZE;
use crate::container::{Fields, Part, RecordHeader, until_nul};
use crate::objects::ObjectNote;
use crate::{CodeNote, Nanos, Pid, Result, Tid};

const MAGIC: &[u8] = b"HITMNOTE";
const APPENDED_MAGIC: &[u8] = b"HITMMORE";
const VERSION: u32 = 1;
const BURST: u32 = 1;
const THREAD_BASE: u32 = 2;

/// Where an x86-64 thread's own storage is: the base of its FS segment.
pub struct ThreadBase {
    pub pid: Pid,
    pub tid: Tid,
    /// Some time at which the thread ran the program that this holds for.
    pub time: Nanos,
    pub base: u64,
}

#[derive(Default)]
pub struct Notes {
    /// The times at which the timer and the switch records were turned on or off, in no order.
    pub burst_bounds: Vec<u64>,
    pub thread_bases: Vec<ThreadBase>,
    pub code: Vec<CodeNote>,
    pub objects: Vec<ObjectNote>,
}

/// What follows so many bytes of notes at the end of a file. Only the size limit's mark follows it.
pub fn appended_notes_mark(len: u64) -> Vec<u8> {
    [APPENDED_MAGIC, &len.to_le_bytes()].concat()
}

impl Notes {
    /// Takes in a record's body. `None` means that it is a note, and malformed.
    pub fn read(&mut self, body: &[u8]) -> Option<()> {
        let Some(mut from) = body.strip_prefix(MAGIC).map(Fields) else { return Some(()) };
        match (from.u32()?, from.u32()?) {
            (VERSION, BURST) => self.burst_bounds.extend([from.u64()?, from.u64()?]),
            (VERSION, THREAD_BASE) => self.thread_bases.push(ThreadBase {
                pid: Pid(from.u32()?),
                tid: Tid(from.u32()?),
                time: Nanos(from.u64()?),
                base: from.u64()?,
            }),
            (VERSION, ObjectNote::KIND) => {
                self.objects.push(ObjectNote::from_bytes(until_nul(from.0))?)
            }
            (VERSION, CodeNote::KIND) => self.code.push(CodeNote::read(from.0)?),
            _ => {}
        }
        Some(())
    }

    /// Takes in the notes at the end of a file, if it has any, and counts the malformed ones.
    pub fn read_appended(&mut self, file: &Part) -> Result<u64> {
        let end = file.len.saturating_sub(2 * MARK_SIZE);
        let mark = file.section(end, MARK_SIZE)?.unwrap_or_default();
        let Some(len) = mark.strip_prefix(APPENDED_MAGIC).and_then(|it| Fields(it).u64()) else {
            return Ok(0);
        };
        let Some(start) = end.checked_sub(len) else { return Ok(1) };
        let (notes, mut malformed) = (file.section(start, len)?.unwrap_or_default(), 0);
        let mut rest = &notes[..];
        while let Some(header) = RecordHeader::of(rest)
            && let Some(body) = rest.get(RecordHeader::SIZE..header.len())
        {
            malformed += u64::from(self.read(body).is_none());
            rest = &rest[header.len()..];
        }
        Ok(malformed + u64::from(!rest.is_empty()))
    }
}
