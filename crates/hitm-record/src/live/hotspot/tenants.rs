//! For how long each object is known to have been at its address.

use std::collections::{BTreeMap, HashMap};

use hitm_recording::Nanos;
use hitm_recording::objects::{LiveField, LiveObject, ObjectNote};

use super::heap::{Heap, Object};
use super::vm::Vm;
use crate::live::{Clock, Look, Notes};

/// All are forgotten beyond this many, and found again if they are still hot.
const MOST_TENANTS: usize = 1 << 12;
/// So many of the hottest addresses are looked at even if that costs the next look its time.
const ALWAYS_FOUND: usize = 8;
/// In more nanoseconds than this, an old object may have made way for others and been replaced.
const LONGEST_UNSEEN: u64 = 500_000_000;
/// A note is repeated once its time has grown by this part, so that the notes stay few.
const PART_UNNOTED: u64 = 8;

/// The time between two collections.
#[derive(Clone, Copy)]
pub struct Epoch {
    collections: u32,
    /// The first and the last time at which it was seen to last.
    since: u64,
    until: u64,
}

struct Tenant {
    object: Object,
    /// When it was last found.
    epoch: Epoch,
    /// It is made when it is first written.
    note: Option<ObjectNote>,
    since: u64,
    noted_until: u64,
}

#[derive(Default)]
pub struct Tenants {
    epoch: Option<Epoch>,
    /// By start. They do not overlap.
    found: BTreeMap<u64, Tenant>,
    /// What has been noted of each class.
    classes: HashMap<String, Vec<LiveField>>,
}

impl Tenant {
    /// Whether an object that has just been found has been at this one's address ever since.
    fn goes_on_as(&self, object: &Object, now: Epoch) -> bool {
        // After one collection it has been seen on both sides. Only young objects move in most.
        let collections = now.collections.wrapping_sub(self.epoch.collections);
        let is_recent = now.until.saturating_sub(self.epoch.until) <= LONGEST_UNSEEN;
        (&self.object.bytes, self.object.class) == (&object.bytes, object.class)
            && (collections <= 1 || self.object.is_old && object.is_old && is_recent)
    }

    fn write(&mut self, notes: &mut Notes) {
        if let Some(note) = self.note.as_mut().filter(|_| self.epoch.until > self.noted_until) {
            (note.until, self.noted_until) = (Nanos(self.epoch.until), self.epoch.until);
            notes.object(note);
            note.object.fields.clear();
        }
    }
}

impl Tenants {
    /// Finds and notes the objects at a look's addresses. `began` is the process's first sample.
    pub fn look(&mut self, vm: &Vm, heap: &Heap, look: &Look, began: u64, notes: &mut Notes) {
        if let Some(epoch) = self.see_epoch(vm, heap, look.clock, began) {
            let mut objects = Vec::<Object>::new();
            let due = look
                .data
                .iter()
                .enumerate()
                .take_while(|it| it.0 < ALWAYS_FOUND || look.has_time());
            for (_, &address) in due {
                if !objects.iter().any(|it| it.bytes.contains(&address)) {
                    objects.extend(
                        self.still_at(vm, heap, address, epoch).or_else(|| heap.find(vm, address)),
                    );
                }
            }
            // What is read during a collection may be anything.
            if heap.collector.collections(vm) == Some(epoch.collections) {
                objects.into_iter().for_each(|object| self.keep(vm, heap, object, epoch, notes));
            }
        }
        if self.found.len() > MOST_TENANTS {
            self.forget(notes);
        }
    }

    /// Brings all notes up to date.
    pub fn forget(&mut self, notes: &mut Notes) {
        std::mem::take(&mut self.found).values_mut().for_each(|tenant| tenant.write(notes));
    }

    pub fn see_epoch(&mut self, vm: &Vm, heap: &Heap, clock: Clock, began: u64) -> Option<Epoch> {
        let until = clock.now();
        let collections = heap.collector.collections(vm)?;
        let since = match self.epoch {
            Some(epoch) if epoch.collections == collections => epoch.since,
            _ if collections == 0 => began,
            _ => clock.now(),
        };
        Some(*self.epoch.insert(Epoch { collections, since, until: until.max(since) }))
    }

    /// Spares the search back through a large array.
    fn still_at(&self, vm: &Vm, heap: &Heap, address: u64, now: Epoch) -> Option<Object> {
        let (&start, Tenant { object, epoch, .. }) = self.found.range(..=address).next_back()?;
        // An epoch's first look has addresses from before it, where only the dead may be left.
        let is_current = epoch.collections == now.collections && epoch.until > epoch.since;
        let header = heap.starting_at(
            vm,
            Some(start).filter(|_| is_current && object.bytes.contains(&address))?,
        )?;
        Some(object.clone()).filter(|it| (&it.bytes, it.class) == (&header.bytes, header.class))
    }

    fn keep(&mut self, vm: &Vm, heap: &Heap, object: Object, epoch: Epoch, notes: &mut Notes) {
        let start = object.bytes.start;
        if !self.found.get(&start).is_some_and(|tenant| tenant.goes_on_as(&object, epoch)) {
            let since = self.evict(&object, epoch, notes);
            let tenant =
                Tenant { object: object.clone(), epoch, note: None, since, noted_until: since };
            self.found.insert(start, tenant);
        }
        let Some(tenant) = self.found.get_mut(&start) else { return };
        (tenant.object, tenant.epoch) = (object, epoch);
        if epoch.until.saturating_sub(tenant.noted_until)
            > (tenant.noted_until - tenant.since) / PART_UNNOTED
        {
            if tenant.note.is_none() {
                let described =
                    heap.describe(vm, &tenant.object).and_then(|it| brief(it, &mut self.classes));
                let (pid, since) = (vm.memory.process.pid, Nanos(tenant.since));
                tenant.note =
                    described.map(|object| ObjectNote { pid, since, until: since, object });
            }
            tenant.write(notes);
        }
    }

    /// Drops those that an object overlaps, and returns from when it is sure to have been there.
    fn evict(&mut self, object: &Object, epoch: Epoch, notes: &mut Notes) -> u64 {
        // A monitor is made and freed at any time.
        let mut since = if object.is_monitor { epoch.until } else { epoch.since };
        while let Some((&start, last)) = self.found.range_mut(..object.bytes.end).next_back()
            && last.object.bytes.end > object.bytes.start
        {
            last.write(notes);
            // G1 also reuses a region that its marking has found to be all dead.
            if last.epoch.collections == epoch.collections {
                since = epoch.until;
            }
            self.found.remove(&start);
        }
        since
    }
}

/// An object without the fields that the recording already has. Two loaders can each have a class
/// of one name, and then only the first is named.
fn brief(
    mut object: LiveObject,
    classes: &mut HashMap<String, Vec<LiveField>>,
) -> Option<LiveObject> {
    let name = object.class.clone()?;
    match classes.get(&name) {
        Some(noted) => (*noted == std::mem::take(&mut object.fields)).then_some(object),
        None => {
            classes.insert(name, object.fields.clone());
            Some(object)
        }
    }
}
