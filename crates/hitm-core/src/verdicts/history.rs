//! One line's accesses in the order of time.

use std::cmp::Reverse;
use std::hint::select_unpredictable;
use std::ops::Range;
use std::path::Path;

use hitm_recording::timeline::{Location, MappingCursor};
use hitm_recording::{AccessKind, Cpu, Tid};
use hitm_support::tables::digest::Digest;
use hitm_support::tables::numbering::Numbering;
use hitm_symbols::module::ModuleAddress;

use super::excerpt::Weighted;
use super::locks::{Extent, Locks};
use crate::context::Context;
use crate::evidence::instructions::Instructions;
use crate::evidence::kept_access::{KeptAccess, ProcessAddress};
use crate::report::Evidence;

/// One instruction at one offset.
pub(crate) struct Site {
    pub code: ProcessAddress,
    pub data: ProcessAddress,
    /// The instruction, if the samples give it exactly.
    pub exact: Option<ModuleAddress>,
    /// The datum that it uses: its own bytes, or all of a lock's.
    pub bytes: Range<u16>,
    pub writes: bool,
    pub is_skidded: bool,
    pub is_lock: bool,
    /// Whether it loads, if only to update.
    pub reads: bool,
    pub is_atomic: bool,
    /// How many bytes its instruction accesses, on this line and the next.
    pub size: Option<u16>,
    is_load: bool,
    pub samples: u32,
    /// One of its threads.
    thread: u16,
    has_several_threads: bool,
    /// What it pays for false sharing, and for true.
    pub paid: [f32; 2],
}

impl Site {
    pub fn is_split_atomic(&self, line_size: u64) -> bool {
        self.is_atomic
            && self.data.address % line_size + u64::from(self.size.unwrap_or(1)) > line_size
    }

    pub fn only_thread(&self) -> Option<u16> {
        (!self.has_several_threads).then_some(self.thread)
    }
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

/// What a sample says of its wait for the line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    Hit,
    /// It waited, and the hardware said that another core served it.
    Transfer,
    /// It waited.
    Miss,
    /// Memory served it, so no other core had the line.
    Memory,
    /// A write that the core does not wait for, so that a miss would not show.
    Hidden,
}

/// A sample of a known thread.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub time: u64,
    /// The time that it lost.
    pub cost: f32,
    /// How many accesses it stands for.
    pub weight: f32,
    pub cpu: Cpu,
    /// Threads and sites are numbered from 0.
    pub thread: u16,
    pub site: u16,
    pub writes: bool,
    pub wait: Wait,
}

impl Event {
    #[inline(always)]
    pub fn missed(&self) -> bool {
        matches!(self.wait, Wait::Transfer | Wait::Miss)
    }
}

/// Its tables are reused from line to line.
#[derive(Default)]
pub(crate) struct History {
    pub events: Vec<Event>,
    pub sites: Vec<Site>,
    /// How many of the line's writes and misses each of those here stands for.
    pub scale: f32,
    pub is_of_timer: bool,
    /// How many times as many accesses the hidden writes stand for as their weights say.
    pub write_surplus: f32,
    threads: Numbering<u64>,
    site_numbers: Numbering<SiteKey>,
    order: Vec<(u64, u32)>,
    locks: Vec<Extent>,
}

/// What tells the bytes that an access uses.
pub(crate) struct Decoder<'a> {
    pub context: Context<'a>,
    pub instructions: &'a Instructions<'a>,
    pub locks: &'a Locks,
    pub cursor: MappingCursor<'a>,
}

impl History {
    /// Starts anew.
    pub fn fill(&mut self, decoder: &mut Decoder, line: Location, accesses: &Weighted) {
        self.is_of_timer = decoder.context.evidence == Evidence::Timer;
        self.events.clear();
        self.sites.clear();
        self.threads.clear();
        self.site_numbers.clear();
        let mut order = std::mem::take(&mut self.order);
        order.clear();
        order.extend(
            accesses.iter().zip(0..).map(|((access, _), position)| (access.time.0, position)),
        );
        order.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then_with(|| accesses[a.1 as usize].0.order(&accesses[b.1 as usize].0))
        });
        let (mut telling, mut stand_for, mut has_rough_time) = (0.0, 0.0, false);
        for (access, scale) in order.iter().map(|&(_, position)| &accesses[position as usize]) {
            self.add(decoder.context, access, *scale);
            let is_telling = f64::from(!access.is_quiet());
            (telling, stand_for) =
                (telling + is_telling, stand_for + is_telling * f64::from(*scale));
            has_rough_time |= access.kind.is(AccessKind::ROUGH_TIME);
        }
        self.scale = (stand_for / f64::max(telling, 1.0)) as f32;
        self.order = order;
        self.decode(decoder, line);
        self.events.iter_mut().for_each(|it| it.writes = self.sites[usize::from(it.site)].writes);
        self.write_surplus = 1.0;
        if accesses.iter().any(|(access, _)| access.period != { accesses[0].0.period }) {
            self.level_writes();
        }
        if has_rough_time {
            self.interleave();
        }
    }

    #[inline(always)]
    fn add(&mut self, context: Context, access: &KeptAccess, scale: f32) {
        let offset = access.offset(context);
        let key = SiteKey { ip: access.ip, place: u64::from(access.space.number()) << 8 | offset };
        let (number, tid) = (self.site_numbers.number(key), Tid::known(access.tid));
        let thread = tid.map_or(u16::MAX, |tid| self.threads.number(tid.0.into()) as u16);
        if number == self.sites.len() {
            self.sites.push(Site {
                code: access.code(),
                data: access.data(),
                exact: None,
                bytes: offset as u16..offset as u16 + access.carried.max(1),
                writes: false,
                is_skidded: false,
                is_lock: false,
                reads: false,
                is_atomic: false,
                size: None,
                is_load: false,
                samples: 0,
                thread,
                has_several_threads: false,
                paid: [0.0; 2],
            });
        }
        let site = &mut self.sites[number];
        site.writes |= access.kind.writes();
        site.is_skidded |= access.kind.is(AccessKind::SKIDDED);
        site.is_load |= !access.kind.is(AccessKind::STORE);
        site.is_atomic |= access.kind.is(AccessKind::ATOMIC);
        site.samples += 1;
        site.has_several_threads |= site.thread != thread;
        // A sample of no known thread could be any thread's, so it is evidence of nothing.
        if tid.is_none() {
            return;
        }
        // The kinds of access come in no order, so this must not branch.
        let wait = select_unpredictable(access.kind.is(AccessKind::STORE), Wait::Hidden, Wait::Hit);
        let wait = select_unpredictable(access.is_from_memory(), Wait::Memory, wait);
        let wait = select_unpredictable(access.missed(), Wait::Miss, wait);
        let wait = select_unpredictable(access.source.is_transfer(), Wait::Transfer, wait);
        self.events.push(Event {
            time: access.time.0,
            cost: access.cost().0 as f32 * scale,
            weight: access.period as f32 * scale,
            cpu: access.cpu(),
            thread,
            site: number as u16,
            writes: false,
            wait,
        });
    }

    /// Without the instruction, a site has one byte: different offsets are different bytes.
    fn decode(&mut self, decoder: &mut Decoder, line: Location) {
        let Decoder { context, instructions, locks, ref mut cursor } = *decoder;
        for site in self.sites.iter_mut().filter(|site| !site.is_skidded) {
            site.exact =
                site.code.module_address_by(cursor).inspect(|&at| instructions.prepare(at));
        }
        self.locks.clear();
        self.locks.extend_from_slice(locks.on_line(line));
        for site in &mut self.sites {
            let Some(at) = site.exact else { continue };
            if let Some(operand) = instructions.operand(at, site.is_load) {
                site.writes |= operand.writes;
                (site.reads, site.size) = (operand.reads, operand.size);
                site.is_atomic |= operand.atomic;
                let end = site.bytes.start.saturating_add(operand.size.unwrap_or(1).max(1));
                site.bytes.end = end.min(context.line_size as u16);
            }
            let lock = locks.of_code(at, site.bytes.start.into());
            self.locks.extend(lock.filter(|lock| !self.locks.contains(lock)));
        }
        for site in &mut self.sites {
            let own = i64::from(site.bytes.start)..i64::from(site.bytes.end);
            for lock in self.locks.iter().filter(|it| it.start < own.end && own.start < it.end) {
                let on_line = |byte: i64| byte.clamp(0, context.line_size as i64) as u16;
                site.bytes.start = site.bytes.start.min(on_line(lock.start));
                site.bytes.end = site.bytes.end.max(on_line(lock.end));
                site.is_lock = true;
            }
        }
    }

    /// Intel times only a random few of the loads, so their periods stand for far too few beside
    /// those of stores. Where loads show the line's cost, a store counts for no more than one does.
    fn level_writes(&mut self) {
        const AMPLE_MISSES: f32 = 8.0;
        let (mut misses, mut writes) = ([0.0; 2], [0.0; 2]);
        for event in &self.events {
            let (missed, is_hidden) =
                (f32::from(event.missed()), f32::from(event.wait == Wait::Hidden));
            misses = [misses[0] + missed, misses[1] + missed * event.weight];
            writes = [writes[0] + is_hidden, writes[1] + is_hidden * event.weight];
        }
        let surplus = writes[1] / writes[0].max(1.0) / (misses[1] / misses[0]);
        if misses[0] >= AMPLE_MISSES && surplus > 2.0 {
            self.write_surplus = surplus;
            let hidden = self.events.iter_mut().filter(|event| event.wait == Wait::Hidden);
            hidden.for_each(|event| event.weight /= surplus);
        }
    }

    /// Without exact times, each thread may have used the line throughout.
    fn interleave(&mut self) {
        let mut counts = vec![[0_u64; 2]; self.thread_count()];
        self.events.iter().for_each(|event| counts[usize::from(event.thread)][1] += 1);
        for event in &mut self.events {
            let [done, all] = &mut counts[usize::from(event.thread)];
            event.time = ((2 * *done + 1) << 24) / *all;
            *done += 1;
        }
        self.events.sort_by_key(|event| event.time);
    }

    pub fn thread_count(&self) -> usize {
        self.threads.keys().len()
    }

    pub fn has_writer(&self) -> bool {
        self.sites.iter().any(|site| site.writes)
    }

    pub fn is_written_by_loader(&self, context: Context) -> bool {
        let is_loader = |site: &Site| {
            let path = site.exact.map(|at| context.timeline.module_path(at.module));
            let name = path.and_then(Path::file_name).unwrap_or_default().as_encoded_bytes();
            name.starts_with(b"ld-linux") || name.starts_with(b"ld-2.")
        };
        self.has_writer() && self.sites.iter().filter(|site| site.writes).all(is_loader)
    }

    pub fn tid(&self, thread: u16) -> u64 {
        self.threads.keys()[usize::from(thread)]
    }

    /// The lock that some bytes are in.
    pub fn lock_at(&self, bytes: &Range<u16>) -> Option<Extent> {
        self.locks.iter().find(|lock| lock.contains(&bytes.start.into())).cloned()
    }

    /// Whether, while a thread misses here, another uses a second line, and either writes.
    pub fn conflicts_with(&self, other_line: &Self) -> bool {
        const FEWEST: usize = 3;
        let mut misses = self.events.iter().filter(|event| event.missed());
        let (Some(first), Some(last)) = (misses.next(), misses.next_back()) else { return false };
        let writes = self.events.iter().any(|it| it.writes && it.thread == first.thread);
        let meanwhile = other_line.events.iter().filter(|event| {
            (first.time..=last.time).contains(&event.time)
                && (writes || event.writes)
                && other_line.tid(event.thread) != self.tid(first.thread)
        });
        meanwhile.count() >= FEWEST.max(other_line.events.len() / 50)
    }

    /// The site that pays the most, and the one most likely to make it pay. They can be the same.
    ///
    /// `is_true` says which kind of sharing to go by, if that is known.
    pub fn cause(&self, is_true: Option<bool>) -> [&Site; 2] {
        let order = |site: &Site| Reverse((site.data.address, site.code));
        let paid = |site: &Site| {
            let all = site.paid[0] + site.paid[1];
            // The bits of floats that are not negative are in their order.
            is_true.map_or(all, |is_true| site.paid[usize::from(is_true)]).to_bits()
        };
        // A read of constant data can take the miss for the shared datum beside it.
        let is_written = |site: &Site| {
            self.sites.iter().any(|other| other.writes && overlap(&other.bytes, &site.bytes))
        };
        let payers = self.sites.iter().filter(|site| paid(site) > 0 && is_true == Some(true));
        let payers = payers.filter(|site| is_written(site));
        let by_cost = |site: &&Site| (paid(site), order(site));
        let victim = payers.max_by_key(by_cost).or_else(|| self.sites.iter().max_by_key(by_cost));
        let victim = victim.expect("a line has an access");
        let is_other_thread = |site: &Site| {
            site.has_several_threads || victim.has_several_threads || site.thread != victim.thread
        };
        let rivals = self.sites.iter().filter(|site| {
            is_other_thread(site)
                && is_true.is_none_or(|it| it == overlap(&site.bytes, &victim.bytes))
        });
        let rival = rivals.max_by_key(|site| (site.writes, site.samples, order(site)));
        [victim, rival.unwrap_or(victim)]
    }
}

#[inline(always)]
pub(crate) fn overlap(bytes: &Range<u16>, others: &Range<u16>) -> bool {
    (bytes.start < others.end) & (others.start < bytes.end)
}
