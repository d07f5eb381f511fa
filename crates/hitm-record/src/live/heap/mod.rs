//! The objects that `malloc` and `new` have made at hot addresses, and how long each stays there.
//!
//! Nothing tells when memory is freed. So an object is looked at again and again, and is only
//! noted for the time between looks that saw the same.

mod allocator;
mod chunks;
mod classes;
mod glibc;
mod holders;
mod pages;
mod table;

use std::collections::{BTreeMap, HashMap};

use hitm_recording::Nanos;
use hitm_recording::objects::{Holder, LiveObject, ObjectNote};

use super::{Look, Notes, Process, Region, Runtime};
use allocator::{Allocator, Found};
use holders::Pointers;
pub use pages::Pages;

/// All objects in the aligned bytes around a hot address are taken, whatever the size of a line.
const BLOCK: u64 = 128;
const MOST_NEW_BLOCKS: usize = 16;
const MOST_TENANTS: usize = 2048;
const MOST_REMEMBERED: usize = 1 << 14;
/// In nanoseconds: between looks at a hot object, between those at a cold one, and until a block is
/// searched again for objects that it did not have.
const HOT_INTERVAL: u64 = 200_000_000;
const COLD_INTERVAL: u64 = 2_000_000_000;
const SHORTEST_RETRY: u64 = 100_000_000;
const LONGEST_RETRY: u64 = 4_000_000_000;
/// The globals are searched no more often than this, in nanoseconds.
const SEARCH_INTERVAL: u64 = 500_000_000;
/// A heap that is in use can look broken for a moment.
const MOST_DOUBTS: u8 = 3;

/// An object that is being watched.
struct Tenant {
    note: ObjectNote,
    /// The `until` of its last note in the file.
    noted_until: u64,
    next_look: u64,
    last_hot: u64,
    doubts: u8,
    /// Whether a search of the globals has been made while it was there.
    is_searched: bool,
}

#[derive(Default)]
pub struct Heap {
    allocator: Allocator,
    /// By their start. None overlap.
    tenants: BTreeMap<u64, Tenant>,
    /// By block: when it may be searched again, and how long the wait for that is.
    searched: HashMap<u64, (u64, u64)>,
    /// A hot block that the chunks have not yet been followed to.
    far_block: Option<u64>,
    pointers: Option<Pointers>,
    /// The holders that went on pointing to each address when its object was gone.
    dangling: HashMap<u64, Vec<Holder>>,
}

impl Tenant {
    fn write(&mut self, notes: &mut Notes) {
        if self.note.until.0 > self.noted_until {
            self.noted_until = self.note.until.0;
            notes.object(&self.note);
        }
    }

    /// It is still there. A recorder that is killed leaves a note for at least half of its time.
    fn extend(&mut self, now: u64, notes: &mut Notes) {
        let age = now.saturating_sub(self.note.since.0);
        let idle = now.saturating_sub(self.last_hot);
        self.next_look = now + HOT_INTERVAL.min(age / 8).max(COLD_INTERVAL.min(idle / 4));
        (self.note.until, self.doubts) = (Nanos(now), 0);
        if age >= 2 * (self.noted_until - self.note.since.0).max(HOT_INTERVAL) {
            self.write(notes);
        }
    }
}

impl Runtime for Heap {
    fn look(&mut self, process: &Process, look: &Look, notes: &mut Notes) {
        let pages = &mut Pages::new(process);
        let mut new = Vec::new();
        let is_heap = |&address: &u64| process.region(address).is_some_and(Region::may_be_heap);
        for address in look.data.iter().copied().filter(is_heap) {
            let below =
                self.tenants.range_mut(..address.saturating_add(8)).next_back().map(|(_, it)| it);
            let tenant = below.filter(|tenant| address < tenant.note.object.end());
            let is_known = tenant.map(|tenant| tenant.last_hot = look.now).is_some();
            let block = address - address % BLOCK;
            let is_due = self.searched.get(&block).is_none_or(|retry| retry.0 <= look.now);
            if is_due && !is_known && !new.contains(&block) && new.len() < MOST_NEW_BLOCKS {
                new.push(block);
            }
        }
        // New objects and old take turns, so that neither kind starves the other.
        let mut due = Vec::from_iter(self.tenants.iter().map(|(&start, it)| (it.next_look, start)));
        due.retain(|&(next_look, _)| next_look <= look.now || look.is_last);
        due.sort_unstable();
        new.retain(|_| self.allocator.detect(pages, look.now));
        // A long walk through a heap comes last, and gets the time that is left.
        let hurried = &Look { deadline: 0, ..*look };
        for turn in (0..due.len().max(new.len())).take_while(|&it| it == 0 || look.has_time()) {
            if let Some(&(_, start)) = due.get(turn) {
                self.look_again(pages, start, hurried, notes);
            }
            if let Some(&block) = new.get(turn)
                && !self.search_block(pages, block, hurried, notes)
            {
                self.searched.entry(block).or_insert((0, SHORTEST_RETRY)).0 =
                    look.now + HOT_INTERVAL;
                self.far_block = self.far_block.or(Some(block));
            }
        }
        if let Some(block) = self.far_block
            && look.has_time()
            && self.search_block(pages, block, look, notes)
        {
            self.far_block = None;
        }
        if look.is_last {
            self.tenants.values_mut().for_each(|tenant| tenant.write(notes));
        }
    }
}

impl Heap {
    /// Says whether there was time for it.
    fn search_block(
        &mut self,
        pages: &mut Pages,
        block: u64,
        look: &Look,
        notes: &mut Notes,
    ) -> bool {
        let mut address = block;
        loop {
            match self.allocator.first_object_in(pages, address..block + BLOCK, look) {
                Found::Later => return false,
                Found::Free | Found::Unsure => break,
                Found::Object(object) => {
                    address = object.end();
                    self.admit(pages, object, look, notes);
                }
            }
        }
        if self.searched.len() >= MOST_REMEMBERED {
            self.searched.clear();
        }
        let (retry, wait) = self.searched.entry(block).or_insert((0, SHORTEST_RETRY / 2));
        *wait = LONGEST_RETRY.min(2 * *wait);
        *retry = look.now + *wait;
        true
    }

    fn admit(&mut self, pages: &mut Pages, object: LiveObject, look: &Look, notes: &mut Notes) {
        let below = self.tenants.range(..object.end()).rev().map(|(_, it)| &it.note.object);
        let rivals = Vec::from_iter(below.take_while(|rival| rival.end() > object.start));
        if rivals.iter().any(|rival| is_same(rival, &object)) {
            return;
        }
        let gone = Vec::from_iter(rivals.iter().map(|rival| rival.start));
        if self.tenants.len() >= MOST_TENANTS {
            let coldest = self.tenants.iter().min_by_key(|(_, tenant)| tenant.last_hot);
            let coldest = coldest.filter(|(_, it)| it.last_hot + COLD_INTERVAL < look.now);
            let Some((&coldest, _)) = coldest else { return };
            self.tenants.remove(&coldest).iter_mut().for_each(|tenant| tenant.write(notes));
        }
        gone.into_iter().for_each(|start| self.evict(pages, start, notes));
        let (pid, now) = (pages.process.pid, look.clock.now());
        let note = ObjectNote { pid, since: Nanos(now), until: Nanos(now), object };
        let (noted_until, next_look, last_hot) = (now, now, now);
        let tenant =
            Tenant { note, noted_until, next_look, last_hot, doubts: 0, is_searched: false };
        self.tenants.insert(tenant.note.object.start, tenant);
    }

    /// The object has been freed.
    fn evict(&mut self, pages: &mut Pages, start: u64, notes: &mut Notes) {
        let Some(mut tenant) = self.tenants.remove(&start) else { return };
        tenant.write(notes);
        let mut holders = tenant.note.object.holders;
        holders.retain(|holder| holders::leads_to(pages, holder, start));
        if !holders.is_empty() && self.dangling.len() < MOST_REMEMBERED {
            self.dangling.entry(start).or_default().extend(holders);
        }
    }

    fn look_again(&mut self, pages: &mut Pages, start: u64, look: &Look, notes: &mut Notes) {
        let Some(tenant) = self.tenants.get_mut(&start) else { return };
        let known = &tenant.note.object;
        let found = self.allocator.successor(pages, known, look);
        let mut holders = known.holders.clone();
        holders.retain(|holder| holders::leads_to(pages, holder, start));
        // Of two objects of one size, only their holders may differ.
        let is_abandoned = holders.is_empty() && !known.holders.is_empty();
        match found {
            Found::Later => {}
            Found::Unsure if tenant.doubts < MOST_DOUBTS => tenant.doubts += 1,
            Found::Object(object) if is_same(known, &object) && !is_abandoned => {
                tenant.note.object.holders = holders;
                if !tenant.is_searched {
                    self.find_holders(pages, start, look);
                }
                self.tenants.entry(start).and_modify(|tenant| tenant.extend(look.now, notes));
            }
            found => {
                self.evict(pages, start, notes);
                found.object().into_iter().for_each(|it| self.admit(pages, it, look, notes));
            }
        }
    }

    fn find_holders(&mut self, pages: &mut Pages, start: u64, look: &Look) {
        let Some(tenant) = self.tenants.get_mut(&start) else { return };
        let since = tenant.note.since.0;
        self.pointers.take_if(|old| old.time < since && old.time + SEARCH_INTERVAL < look.now);
        let pointers = self.pointers.get_or_insert_with(|| Pointers::search(pages, look));
        let mut is_complete = pointers.time >= since;
        let mut holders = pointers.holders(&tenant.note.object, |address| {
            let found = self.allocator.first_in(pages, address..address + 1, look);
            is_complete &= !matches!(found, Found::Later);
            found.object().map(|outer| outer.start..outer.end())
        });
        let dangling = self.dangling.get(&start).map_or(&[][..], Vec::as_slice);
        holders.retain(|it| holders::leads_to(pages, it, start) && !dangling.contains(it));
        tenant.is_searched = is_complete || !holders.is_empty();
        tenant.note.object.holders = holders;
    }
}

fn is_same(known: &LiveObject, seen: &LiveObject) -> bool {
    known.is_like(seen) && known.site == seen.site
}
