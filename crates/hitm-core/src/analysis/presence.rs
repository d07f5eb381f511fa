//! Which threads use some bytes during the same period.

use super::grains::Grains;
use crate::Tid;

/// One thread's use of the line.
pub(super) struct User {
    pub tid: Tid,
    /// From its first sample to its last, and then widened. It starts at 1 or later.
    pub period: (u64, u64),
    pub samples: u64,
    pub is_timed: bool,
    pub has_transfer: bool,
    pub touched: Grains,
    pub written: Grains,
    /// Whether another thread uses the line in its period, and either of them writes to it.
    pub has_conflict: bool,
    /// The grains for which the same holds.
    pub contested: Grains,
}

impl User {
    #[inline]
    pub fn writes(&self) -> bool {
        self.written.overlaps(&self.written)
    }
}

/// The latest end among the periods offered, for any one thread left out.
#[derive(Clone, Copy)]
struct Latest {
    end: u64,
    tid: Tid,
    end_of_others: u64,
}

impl Latest {
    const EMPTY: Self = Self { end: 0, tid: Tid::UNKNOWN, end_of_others: 0 };

    /// Each user is offered once.
    #[inline]
    fn offer(&mut self, user: &User) {
        self.end_of_others = self.end_of_others.max(self.end.min(user.period.1));
        self.tid = if user.period.1 > self.end { user.tid } else { self.tid };
        self.end = self.end.max(user.period.1);
    }

    /// Whether another thread's period reaches this one's start.
    #[inline]
    fn reaches(&self, user: &User) -> bool {
        user.period.0 <= if self.tid == user.tid { self.end_of_others } else { self.end }
    }
}

/// Who last touches, and who last writes, some bytes.
#[derive(Clone, Copy)]
pub(super) struct Presence {
    any: Latest,
    writer: Latest,
}

impl Presence {
    pub const EMPTY: Self = Self { any: Latest::EMPTY, writer: Latest::EMPTY };

    #[inline]
    pub fn offer(&mut self, user: &User, writes: bool) {
        self.any.offer(user);
        if writes {
            self.writer.offer(user);
        }
    }

    /// Whether another thread uses the bytes in this one's period.
    #[inline]
    pub fn meets(&self, user: &User) -> bool {
        self.any.reaches(user)
    }

    /// Whether another thread uses the bytes in this one's period, and either of them writes.
    #[inline]
    pub fn conflicts(&self, user: &User, writes: bool) -> bool {
        if writes { self.any.reaches(user) } else { self.writer.reaches(user) }
    }
}
