//! Tells true sharing from false on one line.
//!
//! Each transfer is held against the other threads that used the line during the same period. A
//! sweep over the periods does that without comparing every pair of threads.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::HashMap;

use super::Context;
use super::cells::Cell;
use super::touch::Spot;

use super::instructions::Instructions;
use crate::timeline::{MappingCursor, Space};
use crate::{AccessKind, Nanos, Tid};

const NONE: u32 = u32::MAX;

/// One thread's use of the line.
struct User {
    tid: Tid,
    /// From its first sample to its last, and then widened. It starts at 1 or later.
    period: (u64, u64),
    samples: u64,
    is_timed: bool,
    writes: bool,
    has_transfer: bool,
    first_use: u32,
}

/// One instruction at one offset.
pub(super) struct Site {
    pub code: Spot,
    pub data: Spot,
    bytes: Range<usize>,
    writes: bool,
    is_skidded: bool,
    is_load: bool,
    samples: u64,
    /// Its only thread, if it has only one.
    tid: Option<Tid>,
    transfer_weight: u64,
    /// The weight of its transfers that are false sharing, and true.
    classed: [u64; 2],
}

/// A cell, in its user's list.
struct Use {
    site: u32,
    next: u32,
    /// The latency of its transfers, or their count if the recording has no latencies.
    transfer_weight: u64,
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

    #[inline]
    fn offer(&mut self, user: &User) {
        if user.tid != self.tid {
            self.end_of_others = self.end_of_others.max(self.end.min(user.period.1));
            self.tid = if user.period.1 > self.end { user.tid } else { self.tid };
            self.end = self.end.max(user.period.1);
        }
    }

    /// Whether another thread's period reaches this one's start.
    #[inline]
    fn reaches(&self, user: &User) -> bool {
        user.period.0 <= if self.tid == user.tid { self.end_of_others } else { self.end }
    }
}

/// Who last touches, and who last writes, some bytes.
#[derive(Clone, Copy)]
struct Presence {
    any: Latest,
    writer: Latest,
}

impl Presence {
    const EMPTY: Self = Self { any: Latest::EMPTY, writer: Latest::EMPTY };

    #[inline]
    fn offer(&mut self, user: &User, writes: bool) {
        self.any.offer(user);
        if writes {
            self.writer.offer(user);
        }
    }

    /// Whether another thread uses the bytes in this one's period, and either of them writes.
    #[inline]
    fn conflicts(&self, user: &User, writes: bool) -> bool {
        if writes { self.any.reaches(user) } else { self.writer.reaches(user) }
    }
}

/// What the transfers of a line turned out to be.
#[derive(Default)]
pub(super) struct Split {
    pub false_weight: u64,
    pub true_weight: u64,
    /// Whether some thread with a transfer used the line at the same time as another.
    pub is_concurrent: bool,
}

/// The threads and instructions on one line. Its tables are reused from line to line.
#[derive(Default)]
pub(super) struct Sharing {
    users: Vec<User>,
    sites: Vec<Site>,
    uses: Vec<Use>,
    user_numbers: HashMap<Tid, u32>,
    site_numbers: HashMap<(Space, u64, u64), u32>,

    by_end: Vec<u32>,
}

impl Sharing {
    pub fn load<'a>(
        &mut self,
        context: Context,
        instructions: &Instructions,
        cells: impl Iterator<Item = &'a Cell>,
    ) {
        self.users.clear();
        self.sites.clear();
        self.uses.clear();
        reset(&mut self.user_numbers);
        reset(&mut self.site_numbers);
        cells.for_each(|cell| self.add(context, cell));
        self.decode_sites(context, instructions);
        for user in &mut self.users {
            user.writes = uses_of(&self.uses, user).any(|one| self.sites[one.site as usize].writes);
            user.period = match user.period {
                (first, last) if user.is_timed && user.samples > 1 => {
                    let mean_gap = (last - first) / (user.samples - 1);
                    (first.saturating_sub(mean_gap).max(1), last.saturating_add(mean_gap).max(1))
                }
                _ => (1, u64::MAX),
            };
        }
        self.users.sort_unstable_by_key(|user| user.period.0);
    }

    #[inline(always)]
    fn add(&mut self, context: Context, cell: &Cell) {
        let (touch, offset) = (&cell.touch, cell.touch.offset(context));
        let is_transfer = touch.source.is_transfer();
        let transfer_weight = cell.tally.cycles.max(cell.tally.count) * u64::from(is_transfer);
        let number =
            *self.site_numbers.entry((touch.space, touch.ip, offset)).or_insert_with(|| {
                self.sites.push(Site {
                    code: Spot { address: touch.ip, ..touch.spot() },
                    data: touch.spot(),
                    bytes: offset as usize..offset as usize + 1,
                    writes: false,
                    is_skidded: false,
                    is_load: false,
                    samples: 0,
                    tid: Some(touch.tid),
                    transfer_weight: 0,
                    classed: [0; 2],
                });
                self.sites.len() as u32 - 1
            });
        let site = &mut self.sites[number as usize];
        (site.code.time, site.data) = (site.code.time.min(touch.time), site.data.min(touch.spot()));
        site.writes |= touch.kind.writes();
        site.is_skidded |= touch.kind.is(AccessKind::SKIDDED);
        site.is_load |= !touch.kind.is(AccessKind::STORE);
        site.samples += cell.tally.count;
        site.tid = site.tid.filter(|&tid| tid == { touch.tid });
        site.transfer_weight += transfer_weight;

        // A sample of no known thread could be any thread's, so it is evidence of nothing.
        let Some(tid) = Tid::known(touch.tid) else { return };
        let user = *self.user_numbers.entry(tid).or_insert_with(|| {
            let period = (Nanos::UNKNOWN.0, 0);
            self.users.push(User {
                tid,
                period,
                samples: 0,
                is_timed: true,
                writes: false,
                has_transfer: false,
                first_use: NONE,
            });
            self.users.len() as u32 - 1
        });
        let user = &mut self.users[user as usize];
        user.period = (user.period.0.min(touch.time.0), user.period.1.max(cell.last.0));
        user.samples += cell.tally.count;
        user.is_timed &= !touch.kind.is(AccessKind::ROUGH_TIME);
        user.has_transfer |= is_transfer;
        self.uses.push(Use { site: number, next: user.first_use, transfer_weight });
        user.first_use = self.uses.len() as u32 - 1;
    }

    /// Without the instruction, a site has one byte: different offsets are different bytes.
    fn decode_sites(&mut self, context: Context, instructions: &Instructions) {
        let mut cursor = MappingCursor::new(context.timeline);
        for site in self.sites.iter_mut().filter(|site| !site.is_skidded) {
            let at = cursor.module_address(site.code.space, site.code.address, site.code.time);
            if let Some(operand) = at.and_then(|at| instructions.operand(at, site.is_load)) {
                site.writes |= operand.writes;
                let end = site.bytes.start + usize::from(operand.size.unwrap_or(1).max(1));
                site.bytes.end = end.min(context.line_size as usize);
            }
        }
    }

    pub fn thread_count(&self) -> usize {
        self.users.len()
    }

    pub fn has_writer(&self) -> bool {
        self.sites.iter().any(|site| site.writes)
    }

    pub fn classify(&mut self) -> Split {
        let Self { users, sites, uses, by_end, .. } = self;
        // Bytes that every site treats alike are one grain.
        let grain = sites
            .iter()
            .fold(0, |bits, site| bits | site.bytes.start | site.bytes.end)
            .trailing_zeros();
        let grains = |site: &Site| site.bytes.start >> grain..site.bytes.end >> grain;
        let grain_count = sites.iter().map(|site| grains(site).end).max().unwrap_or(0);
        let (mut line, mut by_grain) = (Presence::EMPTY, vec![Presence::EMPTY; grain_count]);
        let mut own_writer = vec![Tid::UNKNOWN; grain_count];

        let (mut split, mut started) = (Split::default(), users.iter().peekable());
        for user in in_order_of_end(users, by_end) {
            while let Some(other) = started.next_if(|other| other.period.0 <= user.period.1) {
                line.offer(other, other.writes);
                for site in uses_of(uses, other).map(|one| &sites[one.site as usize]) {
                    by_grain[grains(site)]
                        .iter_mut()
                        .for_each(|grain| grain.offer(other, site.writes));
                }
            }
            split.is_concurrent |= line.any.reaches(user);
            if !line.conflicts(user, user.writes) {
                continue;
            }
            for site in
                uses_of(uses, user).map(|one| &sites[one.site as usize]).filter(|site| site.writes)
            {
                own_writer[grains(site)].fill(user.tid);
            }
            for one in uses_of(uses, user).filter(|one| one.transfer_weight > 0) {
                let site = &mut sites[one.site as usize];
                let is_true = grains(site)
                    .any(|grain| by_grain[grain].conflicts(user, own_writer[grain] == user.tid));
                site.classed[usize::from(is_true)] += one.transfer_weight;
                *if is_true { &mut split.true_weight } else { &mut split.false_weight } +=
                    one.transfer_weight;
            }
        }
        split
    }

    /// Whether a thread with a transfer here is in conflict with a thread on another line.
    pub fn conflicts_with(&mut self, other_line: &Self) -> bool {
        let (mut presence, mut started) = (Presence::EMPTY, other_line.users.iter().peekable());
        in_order_of_end(&self.users, &mut self.by_end).any(|user| {
            while let Some(other) = started.next_if(|other| other.period.0 <= user.period.1) {
                presence.offer(other, other.writes);
            }
            presence.conflicts(user, user.writes)
        })
    }

    /// The site that pays the most, and the one most likely to make it pay. They can be the same.
    ///
    /// `is_true` says which kind of transfer to go by, if any were classed.
    pub fn cause(&self, is_true: Option<bool>) -> [&Site; 2] {
        let order = |site: &Site| Reverse((site.bytes.start, site.code));
        let weight = |site: &Site| {
            is_true.map_or(site.transfer_weight, |is_true| site.classed[usize::from(is_true)])
        };
        let victim = self
            .sites
            .iter()
            .max_by_key(|site| (weight(site), order(site)))
            .expect("a line has a touch");
        let overlaps = |site: &Site| {
            site.bytes.start < victim.bytes.end && victim.bytes.start < site.bytes.end
        };
        let is_other_thread = |site: &Site| site.tid.is_none() || site.tid != victim.tid;
        let rivals = self.sites.iter().filter(|site| {
            is_other_thread(site) && is_true.is_none_or(|is_true| is_true == overlaps(site))
        });
        [
            victim,
            rivals.max_by_key(|site| (site.writes, site.samples, order(site))).unwrap_or(victim),
        ]
    }
}

fn uses_of<'a>(uses: &'a [Use], user: &User) -> impl Iterator<Item = &'a Use> + use<'a> {
    std::iter::successors(uses.get(user.first_use as usize), |one| uses.get(one.next as usize))
}

/// The users that have a transfer.
fn in_order_of_end<'a>(
    users: &'a [User],
    order: &'a mut Vec<u32>,
) -> impl Iterator<Item = &'a User> {
    order.clear();
    order.extend((0..users.len() as u32).filter(|&number| users[number as usize].has_transfer));
    order.sort_unstable_by_key(|&number| users[number as usize].period.1);
    order.iter().map(|&number| &users[number as usize])
}

/// Clearing takes time in proportion to capacity, which one crowded line must not raise for all.
fn reset<K: std::hash::Hash + Eq, V>(map: &mut HashMap<K, V>) {
    map.clear();
    map.shrink_to(1024);
}
