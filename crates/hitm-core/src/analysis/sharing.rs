//! Tells true sharing from false on one line.
//!
//! Each transfer is held against the other threads that used the line during the same period. A
//! sweep over the periods does that without comparing every pair of threads.

use std::cmp::Reverse;
use std::ops::Range;

use super::context::Context;
use super::grains::Grains;
use super::instructions::Instructions;
use super::numbering::Numbering;
use super::presence::{Presence, User};
use super::touch::{Spot, Touch};
use crate::digest::Digest;
use crate::report::Verdict;
use crate::timeline::MappingCursor;
use crate::{AccessKind, Nanos, Tid};

/// One instruction at one offset.
pub(super) struct Site {
    pub code: Spot,
    pub data: Spot,
    bytes: Range<usize>,
    touched: Grains,
    written: Grains,
    writes: bool,
    pub is_skidded: bool,
    is_load: bool,
    samples: u64,
    /// One of its threads.
    tid: Tid,
    has_several_threads: bool,
    transfer_weight: u64,
    /// The weight of its transfers that are false sharing, and true.
    classed: [u64; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct SiteKey {
    ip: u64,
    /// The space, and then the offset.
    place: u64,
}

impl Digest for SiteKey {
    #[inline(always)]
    fn digest(self) -> u64 {
        self.ip ^ self.place << 30
    }
}

/// A line's first touches each get a [`Use`], since merging them costs more time than it saves.
const UNMERGED_USES: usize = 4096;

/// Some touches, by the numbers of their site and their user.
struct Use {
    site: u32,
    user: u32,
    /// The latency of their transfers, or their count if the recording has no latencies.
    transfer_weight: u64,
}

/// What the transfers of a line turned out to be.
#[derive(Default)]
pub(super) struct Split {
    pub false_weight: u64,
    pub true_weight: u64,
    /// Whether some thread with a transfer used the line at the same time as another.
    pub is_concurrent: bool,
}

impl Split {
    /// A kind names the line if it has 80% of the weight.
    pub fn verdict(&self) -> Option<Verdict> {
        match (self.false_weight, self.true_weight) {
            (0, 0) => None,
            (false_weight, true_weight) if false_weight / 4 >= true_weight => {
                Some(Verdict::FalseSharing)
            }
            (false_weight, true_weight) if true_weight / 4 >= false_weight => {
                Some(Verdict::TrueSharing)
            }
            _ => Some(Verdict::Mixed),
        }
    }
}

/// The threads and instructions on one line. Its tables are reused from line to line.
#[derive(Default)]
pub(super) struct Sharing {
    users: Vec<User>,
    sites: Vec<Site>,
    uses: Vec<Use>,
    user_numbers: Numbering<u64>,
    site_numbers: Numbering<SiteKey>,
    use_numbers: Numbering<u64>,
    /// Users by the start of their periods, and those with a transfer by the end.
    by_start: Vec<(u64, u32)>,
    by_end: Vec<(u64, u32)>,
    /// It has a place for each grain.
    by_grain: Vec<Presence>,
}

impl Sharing {
    pub fn clear(&mut self) {
        self.users.clear();
        self.sites.clear();
        self.uses.clear();
        self.user_numbers.clear();
        self.site_numbers.clear();
        self.use_numbers.clear();
    }

    /// Prepares for questions, once all touches are added.
    pub fn finish(
        &mut self,
        context: Context,
        instructions: &Instructions,
        code_cursor: &mut MappingCursor,
    ) {
        self.decode_sites(context, instructions, code_cursor);
        self.find_grains();
        self.by_start.clear();
        self.by_end.clear();
        for (number, user) in (0..).zip(&mut self.users) {
            user.period = match user.period {
                (first, last) if user.is_timed && user.samples > 1 => {
                    let mean_gap = (last - first) / (user.samples - 1);
                    (first.saturating_sub(mean_gap).max(1), last.saturating_add(mean_gap).max(1))
                }
                _ => (1, u64::MAX),
            };
            self.by_start.push((user.period.0, number));
            self.by_end.extend(user.has_transfer.then_some((user.period.1, number)));
        }
        self.by_start.sort_unstable_by_key(|entry| entry.0);
        self.by_end.sort_unstable_by_key(|entry| entry.0);
    }

    fn find_grains(&mut self) {
        let size = self
            .sites
            .iter()
            .fold(0, |bits, site| bits | site.bytes.start | site.bytes.end)
            .trailing_zeros();
        let count = self.sites.iter().map(|site| site.bytes.end >> size).max().unwrap_or(0);
        self.by_grain.clear();
        self.by_grain.resize(count, Presence::EMPTY);
        for site in &mut self.sites {
            (site.bytes.start >> size..site.bytes.end >> size)
                .for_each(|grain| site.touched.insert(grain));
            site.written = if site.writes { site.touched } else { Grains::default() };
        }
        for one in &self.uses {
            let (site, user) = (&self.sites[one.site as usize], &mut self.users[one.user as usize]);
            user.touched.extend(&site.touched);
            user.written.extend(&site.written);
        }
    }

    #[inline(always)]
    pub fn add(&mut self, context: Context, touch: &Touch) {
        let offset = touch.offset(context);
        let is_transfer = touch.source.is_transfer();
        let transfer_weight = u64::from(touch.latency).max(1) * u64::from(is_transfer);
        let number = self
            .site_numbers
            .number(SiteKey { ip: touch.ip, place: u64::from(touch.space.number()) << 8 | offset });
        if number == self.sites.len() {
            self.sites.push(Site {
                code: touch.code(),
                data: touch.spot(),
                bytes: offset as usize..offset as usize + 1,
                touched: Grains::default(),
                written: Grains::default(),
                writes: false,
                is_skidded: false,
                is_load: false,
                samples: 0,
                tid: touch.tid,
                has_several_threads: false,
                transfer_weight: 0,
                classed: [0; 2],
            });
        }
        let site = &mut self.sites[number];
        site.code.time = Nanos::min(site.code.time, touch.time);
        site.data.address = u64::min(site.data.address, touch.address);
        site.writes |= touch.kind.writes();
        site.is_skidded |= touch.kind.is(AccessKind::SKIDDED);
        site.is_load |= !touch.kind.is(AccessKind::STORE);
        site.samples += 1;
        site.has_several_threads |= site.tid != { touch.tid };
        site.transfer_weight += transfer_weight;

        // A sample of no known thread could be any thread's, so it is evidence of nothing.
        let Some(tid) = Tid::known(touch.tid) else { return };
        let user = self.user_numbers.number(tid.0.into());
        if user == self.users.len() {
            let period = (Nanos::UNKNOWN.0, 0);
            self.users.push(User {
                tid,
                period,
                samples: 0,
                is_timed: true,
                has_transfer: false,
                touched: Grains::default(),
                written: Grains::default(),
                has_conflict: false,
                contested: Grains::default(),
            });
        }
        self.add_use(Use { site: number as u32, user: user as u32, transfer_weight });
        let user = &mut self.users[user];
        user.period = (user.period.0.min(touch.time.0), user.period.1.max(touch.time.0));
        user.samples += 1;
        user.is_timed &= !touch.kind.is(AccessKind::ROUGH_TIME);
        user.has_transfer |= is_transfer;
    }

    #[inline(always)]
    fn add_use(&mut self, one: Use) {
        if self.uses.len() >= UNMERGED_USES {
            let key = u64::from(one.site) << 32 | u64::from(one.user);
            let position = UNMERGED_USES + self.use_numbers.number(key);
            if let Some(same) = self.uses.get_mut(position) {
                return same.transfer_weight += one.transfer_weight;
            }
        }
        self.uses.push(one);
    }

    /// Without the instruction, a site has one byte: different offsets are different bytes.
    fn decode_sites(
        &mut self,
        context: Context,
        instructions: &Instructions,
        cursor: &mut MappingCursor,
    ) {
        let places = self.sites.iter().filter_map(|site| site.code.module_address_by(cursor));
        places.for_each(|at| instructions.prepare(at));
        for site in &mut self.sites {
            site.data.time = site.code.time;
            let at = site.code.module_address_by(cursor);
            if let Some(operand) = at
                .filter(|_| !site.is_skidded)
                .and_then(|at| instructions.operand(at, site.is_load))
            {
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
        let mut split = Split { is_concurrent: self.sweep(), ..Split::default() };
        for one in &self.uses {
            let (site, user) = (&mut self.sites[one.site as usize], &self.users[one.user as usize]);
            let is_true = site.touched.overlaps(&user.contested);
            site.classed[usize::from(is_true)] +=
                one.transfer_weight * u64::from(user.has_conflict);
        }
        for site in &self.sites {
            split.false_weight += site.classed[0];
            split.true_weight += site.classed[1];
        }
        split
    }

    /// Finds each user's conflicts, and returns whether any shares its period.
    fn sweep(&mut self) -> bool {
        let (mut line, by_grain) = (Presence::EMPTY, &mut self.by_grain);
        let (mut is_concurrent, mut started) = (false, self.by_start.iter().peekable());
        for &(end, number) in &self.by_end {
            while let Some(&(_, other)) = started.next_if(|(start, _)| *start <= end) {
                let other = &self.users[other as usize];
                line.offer(other, other.writes());
                other
                    .touched
                    .for_each(|grain| by_grain[grain].offer(other, other.written.contains(grain)));
            }
            let (user, mut contested) = (&mut self.users[number as usize], Grains::default());
            user.touched.for_each(|grain| {
                if by_grain[grain].conflicts(user, user.written.contains(grain)) {
                    contested.insert(grain);
                }
            });
            (user.has_conflict, user.contested) = (line.conflicts(user, user.writes()), contested);
            is_concurrent |= line.meets(user);
        }
        is_concurrent
    }

    /// Whether a thread with a transfer here is in conflict with a thread on another line.
    pub fn conflicts_with(&self, other_line: &Self) -> bool {
        let (mut presence, mut started) = (Presence::EMPTY, other_line.by_start.iter().peekable());
        self.by_end.iter().any(|&(end, number)| {
            while let Some(&(_, other)) = started.next_if(|(start, _)| *start <= end) {
                let other = &other_line.users[other as usize];
                presence.offer(other, other.writes());
            }
            let user = &self.users[number as usize];
            presence.conflicts(user, user.writes())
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
        let is_other_thread = |site: &Site| {
            site.has_several_threads || victim.has_several_threads || site.tid != victim.tid
        };
        let rivals = self.sites.iter().filter(|site| {
            is_other_thread(site) && is_true.is_none_or(|is_true| is_true == overlaps(site))
        });
        [
            victim,
            rivals.max_by_key(|site| (site.writes, site.samples, order(site))).unwrap_or(victim),
        ]
    }
}
