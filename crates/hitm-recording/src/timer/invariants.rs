//! Addresses and pointers that are the same in every sample which shows them.
//!
//! A load can overwrite the only register that held its address, and a pointer that was read from
//! memory cannot be worked out again. Other samples may have caught either.

use std::cmp::Reverse;
use std::ops::AddAssign;

use hashbrown::HashMap;
use hitm_support::parallel::merge_sums;

use super::origin::Origin;
use super::walk::FoundAccess;
use crate::timeline::Space;
use crate::{Recording, Tid};

/// A pointer that swaps between two buffers gives this many equal samples in under 1% of runs.
const LEAST_SAMPLES: u32 = 8;
/// How many of the busiest instructions have their pointers traced to a variable.
const MOST_TRACED: usize = 1024;

/// The least and greatest of some values.
#[derive(Clone, Copy)]
struct Spread {
    least: u64,
    greatest: u64,
    count: u32,
}

impl Default for Spread {
    fn default() -> Self {
        Self { least: u64::MAX, greatest: 0, count: 0 }
    }
}

impl Spread {
    #[inline]
    fn of(value: Option<u64>) -> Self {
        value.map_or(Self::default(), |value| Self { least: value, greatest: value, count: 1 })
    }

    /// Adds values that may come from the same samples.
    fn widen(&mut self, other: Self) {
        let count = self.count.max(other.count);
        *self += other;
        self.count = count;
    }

    fn constant(self) -> Option<u64> {
        (self.least == self.greatest && self.count >= LEAST_SAMPLES).then_some(self.least)
    }
}

impl AddAssign for Spread {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.least = self.least.min(other.least);
        self.greatest = self.greatest.max(other.greatest);
        self.count = self.count.saturating_add(other.count);
    }
}

/// What one instruction did in one thread.
#[derive(Default)]
struct Seen {
    addresses: Spread,
    loaded: Spread,
}

impl AddAssign for Seen {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.addresses += other.addresses;
        self.loaded += other.loaded;
    }
}

/// What samples showed, on its way to [`Invariants`].
#[derive(Default)]
pub(super) struct Observations(HashMap<(Space, Tid, u64), Seen>);

impl Observations {
    #[inline]
    pub fn add(&mut self, space: Space, tid: Tid, found: &[FoundAccess]) {
        for (position, access) in found.iter().enumerate() {
            if access.address.is_none() {
                continue;
            }
            // The rounds of a loop in one sample count once.
            let earlier = found[..position].iter().filter(|it| it.ip == access.ip);
            let once = |value: fn(&FoundAccess) -> Option<u64>| {
                let is_again = earlier.clone().any(|it| value(it).is_some());
                let spread = Spread::of(value(access));
                Spread { count: if is_again { 0 } else { spread.count }, ..spread }
            };
            *self.0.entry((space, tid, access.ip)).or_default() +=
                Seen { addresses: once(|it| it.address), loaded: once(|it| it.loaded) };
        }
    }

    pub fn merge(&mut self, other: Self) {
        merge_sums(&mut self.0, other.0);
    }

    /// `origin` gives the variable, at its run-time address, behind an instruction's access.
    pub fn add_to(
        self,
        Invariants { addresses, pointers, .. }: &mut Invariants,
        mut origin: impl FnMut(Space, u64) -> Option<Origin>,
    ) {
        // One sample can show a pointer at its load and at each use, but is of only one thread.
        let mut by_thread = HashMap::<_, Spread>::default();
        let mut busiest = Vec::from_iter(self.0);
        busiest.sort_unstable_by_key(|(key, seen)| (Reverse(seen.addresses.count), *key));
        for (rank, (key @ (space, tid, ip), seen)) in busiest.into_iter().enumerate() {
            let Spread { least, greatest, count } = seen.addresses;
            addresses.extend(seen.addresses.constant().map(|address| (key, address)));
            if least == greatest {
                by_thread.entry(((space, least), tid)).or_default().widen(seen.loaded);
            }
            if let Some(origin) = (rank < MOST_TRACED).then(|| origin(space, ip)).flatten() {
                let base = |address: u64| address.wrapping_sub(origin.displacement as u64);
                let bases = Spread { least: base(least), greatest: base(greatest), count };
                by_thread.entry(((space, origin.variable), tid)).or_default().widen(bases);
            }
        }
        let mut kept = HashMap::<_, Spread>::default();
        for ((variable, _), spread) in by_thread {
            *kept.entry(variable).or_default() += spread;
        }
        pointers.extend(kept.into_iter().filter_map(|(key, kept)| Some((key, kept.constant()?))));
    }
}

#[derive(Default)]
pub(super) struct Invariants {
    addresses: HashMap<(Space, Tid, u64), u64>,
    pointers: HashMap<(Space, u64), u64>,
    /// `None` where threads with different bases had one ID.
    thread_bases: HashMap<(Space, Tid), Option<u64>>,
}

impl Invariants {
    /// Those that the recorder noted.
    pub fn noted_in(recording: &Recording) -> Self {
        let mut invariants = Self::default();
        for note in &recording.notes.thread_bases {
            let (space, base) = (recording.timeline.space(note.pid, note.time), note.base);
            let known = invariants.thread_bases.entry((space, note.tid)).or_insert(Some(base));
            known.take_if(|known| *known != base);
            // The ABI has a thread's base at that very address, for code that needs a pointer.
            invariants.pointers.insert((space, base), base);
        }
        invariants
    }
}

/// The invariants as one thread sees them, for where a sample's own registers do not say.
pub(super) struct OtherSamples<'a>(pub &'a Invariants, pub Space, pub Tid);

impl OtherSamples<'_> {
    /// The one address that an instruction accesses.
    #[inline]
    pub fn address(&self, ip: u64) -> Option<u64> {
        self.0.addresses.get(&(self.1, self.2, ip)).copied()
    }

    /// Where the thread's own storage is.
    pub fn thread_base(&self) -> Option<u64> {
        *self.0.thread_bases.get(&(self.1, self.2))?
    }

    /// The one pointer that is kept at an address.
    #[inline]
    pub fn pointer(&self, at: u64) -> Option<u64> {
        self.0.pointers.get(&(self.1, at)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_counts_once_however_many_instructions_show_the_pointer() {
        const VARIABLE: u64 = 0x4100;
        const POINTER: u64 = 0x4200;
        let space = Space::KERNEL;
        let pointer_after = |samples_by_thread: &[u32]| {
            let mut observations = Observations::default();
            for (tid, &count) in (1..).zip(samples_by_thread) {
                let always = |value| Spread { count, ..Spread::of(Some(value)) };
                let load = Seen { addresses: always(VARIABLE), loaded: always(POINTER) };
                let used = || Seen { addresses: always(POINTER), loaded: Spread::default() };
                let code = (0..).zip([load, used(), used()]);
                observations.0.extend(code.map(|(ip, seen)| ((space, Tid(tid), ip), seen)));
            }
            let mut invariants = Invariants::default();
            let origin = |_, ip| (ip > 0).then_some(Origin { variable: VARIABLE, displacement: 0 });
            observations.add_to(&mut invariants, origin);
            OtherSamples(&invariants, space, Tid(9)).pointer(VARIABLE)
        };
        assert_eq!(pointer_after(&[7]), None);
        assert_eq!(pointer_after(&[8]), Some(POINTER));
        assert_eq!(pointer_after(&[4, 4]), Some(POINTER));
    }
}
