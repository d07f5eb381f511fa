//! The objects that `hitm record` found at hot addresses, while their process ran.

mod note;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use hashbrown::{HashMap, HashSet};

use crate::timeline::Space;
use crate::{Nanos, Timeline};
pub use note::{Elements, Holder, LiveField, LiveObject, ObjectNote, Step};

/// One object, and the time for which it is known to have been at its address.
struct Tenancy {
    space: Space,
    since: u64,
    until: u64,
    object: LiveObject,
    /// The highest end of this object and of those before it in its space.
    highest_end: u64,
}

/// All of a recording's objects.
#[derive(Default)]
pub struct LiveObjects {
    /// By space, address and time.
    tenancies: Vec<Tenancy>,
    fields: HashMap<(Space, String), Vec<LiveField>>,
}

impl LiveObjects {
    pub(crate) fn new(notes: Vec<ObjectNote>, timeline: &Timeline) -> Self {
        let mut all = Self::default();
        for ObjectNote { pid, since, until, mut object } in notes {
            let (space, fields) = (timeline.space(pid, since), std::mem::take(&mut object.fields));
            if let Some(class) = object.class.clone().filter(|_| !fields.is_empty()) {
                all.fields.insert((space, class), fields);
            }
            let (since, until) = (since.0, until.0.max(since.0));
            all.tenancies.push(Tenancy { space, since, until, object, highest_end: 0 });
        }
        // A JVM allocates its monitors, and knows more of them than its allocator does.
        let java = all.tenancies.iter().filter(|it| it.object.is_java());
        let java = HashSet::<_>::from_iter(java.map(|it| (it.space, it.object.start)));
        all.tenancies
            .retain(|it| it.object.is_java() || !java.contains(&(it.space, it.object.start)));
        // A later note replaces those that began with it.
        all.tenancies.sort_by_key(|it| (it.space, it.object.start, it.since, !it.until));
        all.tenancies.dedup_by_key(|it| (it.space, it.object.start, it.since));
        for space in all.tenancies.chunk_by_mut(|a, b| a.space == b.space) {
            let mut highest = 0;
            for tenancy in space {
                highest = tenancy.object.end().max(highest);
                tenancy.highest_end = highest;
            }
        }
        all
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tenancies.is_empty()
    }

    fn tenants(&self, space: Space, address: u64) -> impl Iterator<Item = &Tenancy> + Clone {
        let after =
            self.tenancies.partition_point(|it| (it.space, it.object.start) <= (space, address));
        let below = self.tenancies[..after].iter().rev();
        let near = below.take_while(move |it| it.space == space && it.highest_end > address);
        near.filter(move |it| it.object.end() > address)
    }

    /// Whether any was ever seen at an address.
    #[inline]
    pub fn has_any(&self, space: Space, address: u64) -> bool {
        !self.is_empty() && self.tenants(space, address).next().is_some()
    }

    /// The object that was seen at an address for most of some time, if no other was.
    pub fn during(
        &self,
        space: Space,
        address: u64,
        times: RangeInclusive<Nanos>,
    ) -> Option<Cow<'_, LiveObject>> {
        let (first, last) = (times.start().0, times.end().0.max(times.start().0));
        let tenants =
            self.tenants(space, address).filter(|it| it.since <= last && first <= it.until);
        let overlaps = tenants.clone().map(|it| it.until.min(last) - it.since.max(first));
        let covered = overlaps.fold(0, u64::saturating_add);
        in_common(tenants).filter(|_| covered >= (last - first) / 2)
    }

    /// The object at an address at one moment. The first accesses to an object come before it is
    /// found, so one that never had a rival reaches as far again beyond the time when it was seen.
    pub fn around(&self, space: Space, address: u64, time: Nanos) -> Option<Cow<'_, LiveObject>> {
        self.during(space, address, time..=time).or_else(|| {
            let tenants = self.tenants(space, address);
            let is_near = tenants.clone().any(|Tenancy { since, until, object, .. }| {
                let reach = if object.is_java() { 0 } else { until - since };
                (since.saturating_sub(reach)..=until.saturating_add(reach)).contains(&time.0)
            });
            in_common(tenants).filter(|_| is_near)
        })
    }

    /// Each object, with its space and a time at which it was there.
    pub(crate) fn all(&self) -> impl Iterator<Item = (Space, Nanos, &LiveObject)> {
        self.tenancies.iter().map(|it| (it.space, Nanos(it.since), &it.object))
    }

    /// The fields of a class, if its runtime told them.
    pub fn fields(&self, space: Space, class: &str) -> &[LiveField] {
        self.fields.get(&(space, class.to_owned())).map_or(&[], Vec::as_slice)
    }
}

/// What is true of all of some tenants, if they have one place and class.
fn in_common<'a>(mut tenants: impl Iterator<Item = &'a Tenancy>) -> Option<Cow<'a, LiveObject>> {
    let first = Cow::Borrowed(&tenants.next()?.object);
    tenants.try_fold(first, |mut common, Tenancy { object, .. }| {
        if *common != *object {
            let common = Some(common.to_mut()).filter(|it| it.is_like(object))?;
            common.holders.retain(|holder| object.holders.contains(holder));
            if common.site != object.site {
                common.site.clear();
            }
        }
        Some(common)
    })
}
